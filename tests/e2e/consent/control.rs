//! `castellan approve` and `deny`, and the socket behind them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;
use crate::support::patiently;

fn sockets(data_dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(data_dir.join("control")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

pub(super) async fn end_with(client: Client, signal: Signal) {
    kill_process(Pid::from_raw(client.pid() as i32).unwrap(), signal).unwrap();
    client.finish().await;
}

async fn at_terminal(home: &Home, arguments: &[&str], answers: &[&str]) -> (bool, String) {
    crate::support::at_terminal(home, arguments, "Approve? ", answers).await
}

#[tokio::test]
async fn each_request_is_listed_and_answered_in_the_process_that_holds_it() {
    let scene = auto_scene().await;
    let (home, other) = (&scene.home, scene.home.serve().await);
    assert_holds(&cli_ok(home, &["approve"]).await, &["nothing is waiting", "2 running"]);
    let (first, second) = (refused(&scene, TALLY).await, refused(&other, TALLY).await);
    assert_holds(&cli_ok(home, &["approve"]).await, &[&first, &second, &format!("process {}", other.pid())]);
    assert_eq!(refused(&scene, TALLY).await, first, "listing approves nothing");

    let shown = cli_ok(home, &["approve", &first.to_lowercase()]).await;
    assert_holds(&shown, &["web-1 (203.0.113.1)", "Account: ops", "Directory: /", TALLY, "[MODIFY]", "approved"]);
    assert_eq!(refused(&other, TALLY).await, second);
    cli_ok(home, &["deny", &second]).await;
    assert_holds(&other.run("web-1", TALLY).await.fails(NEEDS_APPROVAL).text, &["a person denied this"]);
    scene.call("run", on_web1(TALLY)).await.ok();
    assert_eq!((runs(&scene.lab), approvers(home)), (1, vec!["cli".to_owned()]));

    let answers = records(home, "actor", "HUMAN");
    let answers: Vec<_> =
        answers.iter().map(|record| (record["result"].clone(), record["approvedBy"].clone())).collect();
    assert_eq!(answers, [(json!("approved"), json!("cli")), (json!("denied"), Value::Null)]);
    for (id, cause) in [(first.as_str(), "no request"), ("rm -rf", "not an approvalId")] {
        let (succeeded, printed) = cli(home, &["approve", id]).await;
        assert!(!succeeded && printed.contains(cause), "{printed}");
    }
}

#[tokio::test]
async fn a_person_can_change_their_mind_until_the_approval_is_used() {
    let scene = auto_scene().await;
    let id = refused(&scene, TALLY).await;
    cli_ok(&scene.home, &["approve", &id]).await;
    cli_ok(&scene.home, &["deny", &id]).await;
    refused(&scene, TALLY).await;
    cli_ok(&scene.home, &["approve", &id]).await;
    scene.call("run", on_web1(TALLY)).await.ok();
    assert_eq!(runs(&scene.lab), 1);
}

#[tokio::test]
async fn on_a_terminal_the_person_is_asked_first() {
    let scene = auto_scene().await;
    let commands = ["echo a >> tally", "echo b >> tally", "echo c >> tally"];
    let mut ids = Vec::new();
    for command in commands {
        ids.push(refused(&scene, command).await);
    }
    let (approved, screen) = at_terminal(&scene.home, &["approve", &ids[0]], &[""]).await;
    assert!(!approved && screen.contains(commands[0]), "{screen}");
    assert_eq!(waiting_ids(&scene.home).await, ids);

    assert!(at_terminal(&scene.home, &["approve"], &["n", "Y", "maybe", ""]).await.0);
    assert_eq!(waiting_ids(&scene.home).await, ids[2..]);
    for command in commands {
        scene.call("run", on_web1(command)).await;
    }
    assert_eq!(file(&scene.lab, "web-1", "tally"), "b\n");
}

#[tokio::test]
async fn a_call_from_a_terminal_asks_there_and_one_from_cron_says_why_it_cannot() {
    let scene = auto_scene().await;
    let arguments = ["call", "run", &on_web1(TALLY).to_string()];
    let (succeeded, printed) = cli(&scene.home, &arguments).await;
    assert!(!succeeded && printed.contains("an approvalId ends with this process"), "{printed}");
    assert!(!at_terminal(&scene.home, &arguments, &["n"]).await.0);
    assert_eq!(runs(&scene.lab), 0);
    assert!(at_terminal(&scene.home, &arguments, &["y"]).await.0);
    assert_eq!(runs(&scene.lab), 1);
}

#[tokio::test]
async fn sockets_are_private_and_do_not_outlive_their_servers() {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, json!({}));
    let data = home.path("data");
    fs::create_dir_all(data.join("control")).unwrap();
    let (closed, terminated, killed) = (home.serve().await, home.serve().await, home.serve().await);
    let mode = |path: &PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&data.join("control")), 0o700);
    assert_eq!(sockets(&data).iter().map(mode).collect::<Vec<_>>(), [0o600; 3]);

    closed.finish().await;
    end_with(terminated, Signal::TERM).await;
    assert_eq!(sockets(&data).len(), 1);
    end_with(killed, Signal::KILL).await;
    assert_holds(&cli_ok(&home, &["approve"]).await, &["0 running", "--data-dir"]);
    assert!(sockets(&data).is_empty());
}

#[tokio::test]
async fn the_command_that_the_model_is_told_works_with_a_data_directory_too_long_for_a_socket() {
    let lab = two_hosts().start().await.unwrap();
    let mut home = Home::with_lab(&lab, auto(json!({})));
    let data = home.path(&"a long name ".repeat(15)).join("data");
    home.env.push(("CASTELLAN_DATA_DIR".into(), data.display().to_string()));
    let client = home.serve().await;
    home.env.pop();
    let refusal = client.call("run", on_web1(TALLY)).await;
    let id = approval_id(refusal.clone());
    assert_holds(&refusal.text, &[&format!("castellan --data-dir '{}' approve {id}", data.display())]);
    cli_ok(&home, &["--data-dir", data.to_str().unwrap(), "approve", &id]).await;
    client.call("run", on_web1(TALLY)).await.ok();
    client.finish().await;
    assert!(sockets(&data).is_empty());
}

#[tokio::test]
async fn a_server_without_its_socket_warns_and_serves() {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, json!({}));
    fs::create_dir_all(home.path("data")).unwrap();
    fs::write(home.path("data/control"), "in the way").unwrap();
    let client = home.serve().await;
    client.run("web-1", "true").await.ok();
    assert_holds(&client.finish().await.1, &["no control socket"]);
}

#[tokio::test]
async fn a_bad_line_is_refused_with_its_cause_and_a_silent_peer_holds_nobody_up() {
    let scene = auto_scene().await;
    let connect = async || tokio::net::UnixStream::connect(&sockets(&scene.home.path("data"))[0]).await.unwrap();
    let _silent = connect().await;
    for (line, cause) in [
        ("x".repeat(20_000), "longer than 16384 bytes"),
        ("hello\n".to_owned(), "not understood"),
        (format!("{}\n", json!({"version": 2, "message": {"type": "pending"}})), "version 2"),
        (format!("{}\n", json!({"version": 1, "message": {"type": "other"}})), "unknown variant"),
    ] {
        let (mut stream, mut response) = (connect().await, String::new());
        stream.write_all(line.as_bytes()).await.unwrap();
        BufReader::new(stream).read_line(&mut response).await.unwrap();
        assert_holds(&response, &["refused", cause]);
    }
    assert!(waiting_ids(&scene.home).await.is_empty());
}

#[tokio::test]
async fn a_descendant_of_the_server_cannot_approve() {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, auto(json!({})));
    // The shell leaves a child behind, and then becomes the server.
    let script = r#"mkfifo id said
        (read id <id; "$0" approve "$id" >said 2>&1; true) </dev/null >/dev/null 2>&1 &
        exec "$0""#;
    let template = home.command(&[]);
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_castellan")]).current_dir(home.path("")).kill_on_drop(true);
    shell.env_clear().envs(template.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    let client = Client::spawn(shell);
    client.initialize("2025-11-25", json!({})).await;

    let id = refused(&client, TALLY).await;
    tokio::fs::write(home.path("id"), format!("{id}\n")).await.unwrap();
    let said = patiently("the descendant", tokio::fs::read_to_string(home.path("said"))).await.unwrap();
    assert_holds(&said, &["a process that this server started may not answer"]);
    assert_eq!((refused(&client, TALLY).await, runs(&lab)), (id, 0));
}

#[tokio::test]
async fn approve_says_where_a_demos_requests_are() {
    assert_holds(&cli_ok(&Home::empty(), &["--demo", "approve"]).await, &["a data directory of its own"]);
}
