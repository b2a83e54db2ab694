//! A client that stops listening without closing the server's input.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};

use crate::support::holding::Beacon;
use crate::support::shared::{ALICE, sessionless_meta, with_tokens};
use crate::support::{Home, merged, patiently, unguarded};

fn local_home() -> Home {
    let home = Home::empty().with_token_variables();
    home.write_config(&with_tokens(merged(unguarded(), json!({"local": true}))).to_string());
    home
}

fn start(mut command: Command, output: impl Into<Stdio>) -> (Child, ChildStdin) {
    let mut server = command.stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped()).spawn().unwrap();
    let input = server.stdin.take().unwrap();
    (server, input)
}

async fn call(input: &mut ChildStdin, tool: &str, arguments: Value) {
    let params = json!({"name": tool, "arguments": arguments, "_meta": sessionless_meta(&json!({}))});
    let request = json!({"jsonrpc": "2.0", "id": tool, "method": "tools/call", "params": params});
    input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
}

async fn assert_exits_and_says_why(server: Child) {
    let ended = patiently("the server's exit", server.wait_with_output()).await.unwrap();
    let log = String::from_utf8(ended.stderr).unwrap();
    assert!(ended.status.code() == Some(1) && log.contains("standard output was closed"), "{}: {log}", ended.status);
}

#[tokio::test]
async fn work_is_stopped_and_audited_and_the_server_exits() {
    let home = local_home();
    let mut beacon = Beacon::at(home.path("beacon"));
    let (mut server, mut input) = start(home.command(&[]), Stdio::piped());
    call(&mut input, "jumpserver_run", json!({"target": "local", "command": beacon.endless(), "confirm": true})).await;
    let command = beacon.lit().await;
    drop(server.stdout.take());
    if cfg!(not(target_os = "linux")) {
        call(&mut input, "jumpserver_status", json!({})).await;
    }
    assert_exits_and_says_why(server).await;
    assert!(!command.is_running());
    let audit = home.audit();
    assert!(audit.iter().any(|record| record["result"] == "INTERRUPTED"), "{audit:?}");
}

/// Node gives its children sockets, whose end shows only at a write.
#[tokio::test]
async fn a_closed_socket_is_noticed_at_the_first_answer() {
    let home = local_home();
    let (_, closed) = UnixStream::pair().unwrap();
    let (server, mut input) = start(home.command(&[]), OwnedFd::from(closed));
    call(&mut input, "jumpserver_status", json!({})).await;
    assert_exits_and_says_why(server).await;
}

#[tokio::test]
async fn an_attached_process_exits_too() {
    let home = local_home();
    let daemon = home.share().await;
    let mut attach = home.command(&["--attach", &daemon.url]);
    attach.env("CASTELLAN_TOKEN", ALICE);
    let (mut server, mut input) = start(attach, Stdio::piped());
    drop(server.stdout.take());
    call(&mut input, "jumpserver_status", json!({})).await;
    assert_exits_and_says_why(server).await;
}
