use std::sync::Arc;

use tokio::sync::Semaphore;

use super::server::{FLOOD_BYTES, Wire};
use super::*;

async fn connected(script: Script) -> (Server, Link) {
    let server = Server::start(script).await;
    let link = dial(&server.login).await.unwrap();
    (server, link)
}

#[tokio::test]
async fn input_arrives_in_order_one_packet_a_send_and_the_close_comes_last() {
    let (mut server, link) = connected(Script::default()).await;
    let Terminal { input, output: _output } = link.open_terminal(SIZE).await.unwrap();
    server.expect(Event::Pty("xterm".into(), 160, 50)).await;
    input.send(b"ls".to_vec());
    input.send(b"\r".to_vec());
    input.resize(TerminalSize { columns: 4096, rows: 24 });
    input.send(b"x".to_vec());
    drop(input);
    let data = |text: &str| Event::Data(text.into());
    assert_eq!(server.expect(Event::Close).await, [data("ls"), data("\r"), Event::Resize(4096, 24), data("x")]);
}

#[tokio::test]
async fn a_close_by_the_peer_is_told_from_a_lost_link() {
    let (server, link) = connected(Script::default()).await;
    let (mut closed, mut lost) = (link.open_terminal(SIZE).await.unwrap(), link.open_terminal(SIZE).await.unwrap());
    closed.input.send(b"bye".to_vec());
    assert_eq!(until_closed(&mut closed.output).await, (b"goodbye".to_vec(), Closure::ByPeer));
    assert!(link.is_alive());
    server.set_wire(Wire::Down);
    assert_eq!(until_closed(&mut lost.output).await.1, Closure::LinkLost);
    assert!(!link.is_alive());
    assert_eq!(link.open_terminal(SIZE).await.unwrap_err(), OpenError::Lost);
}

#[tokio::test]
async fn keepalives_find_a_half_open_link() {
    let server = Server::start(Script::default()).await;
    let link = dial(&BastionLogin { keepalive: Duration::from_millis(200), ..server.login.clone() }).await.unwrap();
    let mut terminal = link.open_terminal(SIZE).await.unwrap();
    server.set_wire(Wire::Frozen);
    assert_eq!(until_closed(&mut terminal.output).await.1, Closure::LinkLost);
    assert!(!link.is_alive());
}

#[tokio::test]
async fn an_unread_flood_neither_holds_back_an_interrupt_nor_loses_a_byte() {
    let (mut server, link) = connected(Script::default()).await;
    let mut terminal = link.open_terminal(SIZE).await.unwrap();
    terminal.input.send(b"flood".to_vec());
    eventually(terminal.output.filled()).await;
    terminal.input.send(vec![3]);
    server.expect(Event::Data(vec![3])).await;
    let (output, closure) = until_closed(&mut terminal.output).await;
    assert_eq!((output.len(), closure), (FLOOD_BYTES, Closure::ByPeer));
    assert!(output.chunks(16_384).enumerate().all(|(index, block)| block == [index as u8; 16_384]));
}

#[tokio::test]
async fn a_dropped_output_does_not_stall_its_sibling() {
    let (_server, link) = connected(Script::default()).await;
    let (flooding, mut sibling) = (link.open_terminal(SIZE).await.unwrap(), link.open_terminal(SIZE).await.unwrap());
    flooding.input.send(b"flood".to_vec());
    eventually(flooding.output.filled()).await;
    drop(flooding.output);
    assert_echoes(&mut sibling).await;
}

#[tokio::test]
async fn a_terminal_that_nobody_reads_is_given_up_for_its_sibling() {
    let server = Server::start(Script::default()).await;
    let link = dial(&BastionLogin { keepalive: Duration::from_secs(1), ..server.login.clone() }).await.unwrap();
    let (mut unread, mut sibling) = (link.open_terminal(SIZE).await.unwrap(), link.open_terminal(SIZE).await.unwrap());
    unread.input.send(b"flood".to_vec());
    eventually(unread.output.filled()).await;
    assert_echoes(&mut sibling).await;
    let (kept, closure) = until_closed(&mut unread.output).await;
    assert_eq!(closure, Closure::LinkLost);
    assert!(kept.len() < 1024 * 1024, "{} bytes were buffered", kept.len());
    assert!(link.is_alive());
}

#[tokio::test]
async fn the_channel_cap_refuses_but_a_place_just_freed_is_usable() {
    let (_server, link) = connected(Script { max_channels: 1, ..Script::default() }).await;
    let mut terminal = link.open_terminal(SIZE).await.unwrap();
    assert_eq!(
        link.open_terminal(SIZE).await.unwrap_err(),
        OpenError::Refused { reason: "too many sessions".into(), is_final: false }
    );
    for _ in 0..5 {
        drop(terminal);
        terminal = link.open_terminal(SIZE).await.unwrap();
    }
    assert_echoes(&mut terminal).await;
}

#[tokio::test]
async fn a_cancelled_open_leaves_no_channel() {
    let opens = Arc::new(Semaphore::new(0));
    let (mut server, link) = connected(Script { opens: Arc::clone(&opens), ..Script::default() }).await;
    tokio::select! {
        _ = link.open_terminal(SIZE) => panic!("opened without the server's answer"),
        _ = server.expect(Event::Open) => {}
    }
    opens.add_permits(1);
    assert_eq!(server.expect(Event::Close).await, []);
}

#[tokio::test]
async fn a_declined_pty_is_a_refusal_and_leaves_no_channel() {
    let (mut server, link) = connected(Script { grants_pty: false, ..Script::default() }).await;
    assert!(
        matches!(link.open_terminal(SIZE).await, Err(OpenError::Refused { reason, is_final: true }) if reason.contains("PTY"))
    );
    server.expect(Event::Close).await;
}

#[tokio::test]
async fn the_connection_lasts_until_its_last_terminal_is_dropped() {
    let (mut server, link) = connected(Script::default()).await;
    let mut terminal = link.open_terminal(SIZE).await.unwrap();
    drop(link);
    assert_echoes(&mut terminal).await;
    drop(terminal);
    server.expect(Event::Disconnected).await;
}
