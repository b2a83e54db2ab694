use std::sync::Arc;

use castellan_transport::{
    BastionLogin, Closure, ConnectError, Dialer, Link, TerminalEvent, TerminalOutput, TerminalSize,
};
use ractor::{Actor, ActorRef};
use tokio::sync::{Semaphore, oneshot};

use self::server::{Event, SIZE, Script, Server, Wire, ed25519, eventually, until_closed, with_password};
use super::Gateway;
use super::GatewayMessage::{self, Connect, Leave, Reconnect};

#[allow(dead_code, reason = "the transport's own tests use the rest")]
#[path = "../../../crates/transport/src/tests/server.rs"]
mod server;

type Answer = Result<Link, ConnectError>;

async fn spawn(login: &BastionLogin) -> ActorRef<GatewayMessage> {
    Actor::spawn(None, Gateway(Dialer::new(login.clone())), ()).await.unwrap().0
}

/// Sends at once; the answer is awaited later.
fn ask(
    gateway: &ActorRef<GatewayMessage>,
    message: fn(oneshot::Sender<Answer>) -> GatewayMessage,
) -> impl Future<Output = Answer> + use<> {
    let (reply, answer) = oneshot::channel();
    assert!(gateway.cast(message(reply)).is_ok());
    async { eventually(answer).await.unwrap() }
}

async fn lose(server: &Server, link: &Link) {
    let mut terminal = link.open_terminal(SIZE).await.unwrap();
    server.set_wire(Wire::Down);
    until_closed(&mut terminal.output).await;
}

#[tokio::test]
async fn callers_share_one_login_and_one_new_login_after_a_loss() {
    let server = Server::start(Script::default()).await;
    let gateway = spawn(&server.login).await;
    let mut earlier = 0;
    for (logins, message) in [(1, Connect as fn(_) -> _), (2, Reconnect)] {
        let links = futures::future::try_join_all((0..10).map(|_| ask(&gateway, message))).await.unwrap();
        let link = ask(&gateway, message).await.unwrap();
        assert!(links.iter().all(|other| other.login_number() == link.login_number()));
        assert!(link.login_number() > earlier);
        assert_eq!(server.passwords(), logins);
        earlier = link.login_number();
        lose(&server, &link).await;
        server.set_wire(Wire::Flowing);
    }
}

#[tokio::test]
async fn reconnecting_gives_up_after_two_tries() {
    let server = Server::start(Script { wire: Wire::Down, ..Script::default() }).await;
    let gateway = spawn(&server.login).await;
    assert!(matches!(ask(&gateway, Reconnect).await, Err(ConnectError::Network { .. })));
    assert_eq!(server.connections(), 2);
}

#[tokio::test]
async fn a_connect_takes_the_place_of_a_try_and_does_not_wait_for_the_next() {
    let server = Server::start(Script { wire: Wire::Down, ..Script::default() }).await;
    let gateway = spawn(&server.login).await;
    let reconnect = ask(&gateway, Reconnect);
    assert!(matches!(ask(&gateway, Connect).await, Err(ConnectError::Network { .. })));
    server.set_wire(Wire::Flowing);
    let link = ask(&gateway, Connect).await.unwrap();
    assert_eq!(reconnect.await.unwrap().login_number(), link.login_number());
    assert_eq!(server.connections(), 2);
}

#[tokio::test]
async fn a_rejected_login_is_not_retried() {
    let server = Server::start(Script::default()).await;
    let gateway = spawn(&with_password(&server.login, "wrong")).await;
    for message in [Connect, Reconnect] {
        assert!(matches!(ask(&gateway, message).await, Err(ConnectError::AuthFailed { .. })));
    }
    assert_eq!((server.connections(), server.passwords()), (1, 1));
}

#[tokio::test]
async fn a_changed_host_key_ends_reconnecting() {
    let server = Server::start(Script::default()).await;
    let gateway = spawn(&server.login).await;
    lose(&server, &ask(&gateway, Connect).await.unwrap()).await;
    server.script.send_replace(Script { keys: vec![ed25519(2)], ..Script::default() });
    for _ in 0..2 {
        assert!(matches!(ask(&gateway, Reconnect).await, Err(ConnectError::HostKeyMismatch { .. })));
    }
    assert_eq!((server.connections(), server.passwords()), (2, 1));
}

#[tokio::test]
async fn after_a_disconnect_only_a_connect_dials() {
    let mut server = Server::start(Script::default()).await;
    let gateway = spawn(&server.login).await;
    let link = ask(&gateway, Connect).await.unwrap();
    let mut terminal = link.open_terminal(SIZE).await.unwrap();
    assert!(gateway.cast(Leave("only".to_owned())).is_ok());
    assert_eq!(until_closed(&mut terminal.output).await.1, Closure::LinkLost);
    server.expect(Event::Disconnected).await;
    assert!(ask(&gateway, Reconnect).await.is_err());
    assert_eq!(server.connections(), 1);
    assert!(ask(&gateway, Connect).await.unwrap().is_alive());
}

#[tokio::test]
async fn a_disconnect_abandons_a_dial_and_closes_its_socket() {
    let mut server = Server::start(Script { answers: Arc::new(Semaphore::new(0)), ..Script::default() }).await;
    let gateway = spawn(&server.login).await;
    let waiting = ask(&gateway, Connect);
    server.expect(Event::Password).await;
    server.set_wire(Wire::Frozen);
    assert!(gateway.cast(Leave("only".to_owned())).is_ok());
    assert!(matches!(waiting.await, Err(ConnectError::Network { .. })));
    server.expect(Event::Disconnected).await;
}

#[tokio::test]
async fn a_killed_gateway_takes_its_link_with_it() {
    let mut server = Server::start(Script::default()).await;
    let gateway = spawn(&server.login).await;
    let link = ask(&gateway, Connect).await.unwrap();
    gateway.kill();
    server.expect(Event::Disconnected).await;
    assert!(!link.is_alive());
}
