//! The transport against a scripted SSH server on loopback.

mod host_keys;
mod logins;
mod server;
mod terminals;

use std::time::Duration;

use super::*;
use server::{Event, SIZE, Script, Server, eventually, until_closed, with_password};

async fn dial(login: &BastionLogin) -> Result<Link, ConnectError> {
    Dialer::new(login.clone()).dial().await
}

async fn assert_echoes(terminal: &mut Terminal) {
    terminal.input.send(b"ping".to_vec());
    assert_eq!(eventually(terminal.output.next()).await, TerminalEvent::Data("ping".into()));
}
