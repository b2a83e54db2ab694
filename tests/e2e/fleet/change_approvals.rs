//! A change as a person meets it: in the dialog, in a terminal, and in `castellan undo`.

use std::fs;

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use super::{assert_holds, local};
use crate::support::{Client, Home, at_terminal, at_terminal_while, eventually};

const OLD: &str = "listen = 8080\npassword = hunter2222\npool_size = 2\n";
const NEW: &str = "listen = 8080\npassword = hunter2222\npool_size = 20\n";
const PROMPT: &str = "Approve?";

/// Writes the file, and gives the step that edits it.
fn edit(home: &Home) -> Value {
    fs::write(home.path("work/app.conf"), OLD).unwrap();
    json!({"path": home.path("work/app.conf"), "old": "pool_size = 2", "new": "pool_size = 20"})
}

fn change(steps: Value) -> Value {
    json!({"hosts": "local", "reason": "the pool is full", "steps": steps})
}

fn content(home: &Home) -> String {
    fs::read_to_string(home.path("work/app.conf")).unwrap()
}

fn in_work(home: &Home, program: &str, file: &str) -> String {
    format!("{program} {}", home.path("work").join(file).display())
}

/// Gives the change's id.
async fn applied(client: &Client, steps: Value) -> String {
    client.fleet("change", change(steps)).await.ok().string("changeId").to_owned()
}

async fn printed(home: &Home, arguments: &[&str]) -> String {
    let output = home.cli(arguments).await;
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn the_dialog_shows_a_change_and_says_where_the_rest_of_a_long_one_is() {
    let (home, _) = local("AUTO", json!({})).await;
    let client = Client::spawn(home.command(&[]));
    client.initialize("2025-11-25", json!({"elicitation": {"form": {}}})).await;
    let touch = in_work(&home, "touch", "flag");
    let call = client.begin_fleet("change", change(json!([edit(&home), {"run": touch}])));
    let question = client.next_other().await;
    let text = question["params"]["message"].as_str().unwrap();
    assert!(
        text.starts_with(
            "Allow this change on 1 host, once?\nThe agent's reason: \"the pool is full\"\nRisk: [MODIFY]"
        )
    );
    assert_holds(text, &[&format!("\nNO UNDO for step 2: {touch}\n"), "\n  | -pool_size = 2\n  | +pool_size = 20\n"]);
    assert!(!text.contains("hunter2222") && !text.contains("NOT ALL"), "{text}");
    client.send(json!({"id": question["id"], "result": {"action": "accept", "content": {"approve": true}}}));
    call.answer().await.ok();
    assert_eq!(content(&home), NEW);

    let lines: String = (1..=2000).map(|number| format!("line {number}\n")).collect();
    let call = client.begin_fleet("change", change(json!([{"path": home.path("work/long"), "content": lines}])));
    let question = client.next_other().await;
    let text = question["params"]["message"].as_str().unwrap();
    assert!(text.len() < 7000 && !text.contains("line 2000"), "{text}");
    assert_holds(text, &["\nNOT ALL IS SHOWN: ", " approve apr_"]);
    assert_holds(&printed(&home, &["approve"]).await, &["\n  | +line 1\n", "\n  | +line 2000\n"]);
    client.send(json!({"id": question["id"], "result": {"action": "decline"}}));
    call.answer().await.fails("COMMAND_APPROVAL_REQUIRED");
    assert!(!home.path("work/long").exists());
}

#[tokio::test]
async fn a_terminal_gets_our_colours_and_none_of_a_files() {
    let (mut home, client) = local("AUTO", json!({})).await;
    let step = edit(&home);
    fs::write(home.path("work/app.conf"), format!("{OLD}\x1b[8m\u{9b}2K\u{202e}\n")).unwrap();
    let waiting = client.fleet("change", change(json!([step]))).await;
    let approve = ["approve", waiting.string("approvalId")];
    assert!(!printed(&home, &["approve"]).await.contains('\x1b'));

    let (_, screen) = at_terminal(&home, &approve, PROMPT, &[""]).await;
    assert_holds(&screen, &["\x1b[31m  | -pool_size = 2\x1b[0m", "\x1b[32m  | +pool_size = 20\x1b[0m"]);
    assert_holds(&screen, &["\n  |  ␛[8m<U+009B>2K<U+202E>\r\n"]);

    home.env.push(("NO_COLOR".into(), "1".into()));
    let (is_approved, screen) = at_terminal(&home, &approve, PROMPT, &["y"]).await;
    assert!(is_approved && !screen.contains('\x1b') && screen.contains("  | +pool_size = 20"), "{screen}");
    client.read_until(&waiting, |read| read["state"].is_null()).await.ok();
    assert!(content(&home).starts_with(NEW));
}

#[tokio::test]
async fn call_shows_all_of_a_long_change_before_it_asks() {
    let (home, _) = local("AUTO", json!({})).await;
    let lines: String = (1..=2000).map(|number| format!("line {number}\n")).collect();
    let arguments = json!({"hosts": "local", "path": home.path("work/long"), "content": lines}).to_string();
    let (succeeded, screen) = at_terminal(&home, &["call", "file_write", &arguments], PROMPT, &["y"]).await;
    assert_holds(screen.split(PROMPT).next().unwrap(), &["\x1b[32m  | +line 2000\x1b[0m"]);
    assert!(succeeded, "{screen}");
    assert_eq!(fs::read_to_string(home.path("work/long")).unwrap(), lines);
}

#[tokio::test]
async fn undo_asks_and_restores_whatever_the_agent_is_allowed() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    assert_holds(&printed(&home, &["undo"]).await, &["no changes are kept"]);
    let id = applied(&client, json!([edit(&home)])).await;
    assert!(client.finish().await.0.success());
    let strict = json!({"local": true, "requireArm": true, "permissions": ["read"], "approval": "confirm"});
    home.write_config(&strict.to_string());
    assert_holds(&printed(&home, &["undo"]).await, &[&id, "ended  applied: local", "reason: the pool is full"]);

    let refused = home.cli(&["undo", &id]).await;
    assert!(!refused.status.success());
    assert_holds(&String::from_utf8_lossy(&refused.stderr), &["needs a terminal"]);
    assert_holds(&printed(&home, &["undo", &id, "--dry-run"]).await, &["dry run", "\n-pool_size = 20\n"]);
    let stray = home.cli(&["undo", &id, "--dry-run", "--hosts", "web-9"]).await;
    assert_holds(&String::from_utf8_lossy(&stray.stdout), &["web-9 is none of the hosts"]);
    for answer in ["n", ""] {
        let (succeeded, screen) = at_terminal(&home, &["undo", &id, "--mode", "FULL_ACCESS"], PROMPT, &[answer]).await;
        assert!(!succeeded && screen.contains("not approved, so nothing was taken back"), "{screen}");
    }
    assert_eq!(content(&home), NEW);

    let (succeeded, screen) = at_terminal(&home, &["undo", &id, "--hosts", "local"], PROMPT, &["y"]).await;
    assert_holds(&screen, &[&format!("Allow the undo of {id} on 1 host"), "  | +pool_size = 2\x1b"]);
    assert_eq!((succeeded, content(&home).as_str()), (true, OLD), "{screen}");
    assert_holds(&printed(&home, &["undo"]).await, &[&format!("take back {id}"), "rolled_back: local"]);
    assert!(home.audit().iter().any(|record| record["operation"] == "undo" && record["actor"] == "HUMAN"));
}

#[tokio::test]
async fn undo_refuses_the_models_own_shell_although_that_is_a_terminal() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let id = applied(&client, json!([edit(&home)])).await;
    // In a script, where the gate cannot see the program's name.
    let (program, data) = (env!("CARGO_BIN_EXE_castellan"), home.path("data"));
    let script = format!("'{program}' --data-dir '{}' undo {id} </dev/tty 2>/dev/tty\n", data.display());
    fs::write(home.path("work/script"), script).unwrap();
    let ran = client.run_approved(&home, json!({"hosts": "local", "command": in_work(&home, "sh", "script")})).await;
    assert_holds(&ran.text, &["a process that this server started may not answer for a person"]);
    assert_eq!(content(&home), NEW);

    let (succeeded, screen) = at_terminal(&home, &["undo", &id], PROMPT, &["y"]).await;
    assert_eq!((succeeded, content(&home).as_str()), (true, OLD), "{screen}");
}

#[tokio::test]
async fn ctrl_c_stops_an_undo_and_leaves_nothing_unfinished() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let slow = format!("{}; sleep 600", in_work(&home, "touch", "begun"));
    let last = in_work(&home, "touch", "last");
    let id = applied(&client, json!([{"run": "true", "undo": last}, {"run": "true", "undo": slow}])).await;
    let interrupt = async |process| {
        eventually("the undo command", || home.path("work/begun").exists()).await;
        kill_process(process, Signal::INT).unwrap();
    };
    let (succeeded, screen) = at_terminal_while(&home, &["undo", &id], PROMPT, &["y"], interrupt).await;
    assert!(!succeeded && screen.contains("changeId: "), "{screen}");
    assert!(!home.path("work/last").exists());
    assert_eq!(printed(&home, &["undo"]).await.matches("  ended  ").count(), 2);
}

#[tokio::test]
async fn an_undo_that_cannot_reach_its_host_says_why_and_is_on_record_as_not_done() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let id = applied(&client, json!([edit(&home)])).await;
    home.write_config("{}");
    let (succeeded, screen) = at_terminal(&home, &["undo", &id], PROMPT, &[""; 0]).await;
    assert!(!succeeded && screen.contains("Give it the flags and variables"), "{screen}");
    let history = printed(&home, &["history"]).await;
    let about_it = Vec::from_iter(history.lines().filter(|line| line.contains("undo")));
    assert_eq!(about_it.len(), 2, "{history}");
    assert!(about_it.iter().all(|line| line.contains("a person asked to undo") == line.contains(" ok")), "{history}");
}

#[tokio::test]
async fn a_no_at_the_terminal_of_call_is_final_and_points_to_no_other_way() {
    let (home, _) = local("AUTO", json!({})).await;
    let arguments = json!({"hosts": "local", "path": home.path("work/new"), "content": "a"}).to_string();
    for answer in ["n", ""] {
        let (succeeded, screen) = at_terminal(&home, &["call", "file_write", &arguments], PROMPT, &[answer]).await;
        let after = screen.split(PROMPT).last().unwrap();
        assert!(!succeeded && after.contains("a person denied this"), "{screen}");
        assert!(!after.contains("dialog") && !after.contains("approve apr_") && !after.contains("WARN"), "{screen}");
    }
    assert!(!home.path("work/new").exists());
}

#[tokio::test]
async fn a_change_whose_host_cannot_be_entered_is_on_record_as_failed() {
    let lab = super::web_hosts(2).start().await.unwrap();
    assert!(lab.set_fault("web-2", Some(castellan_lab::Fault::Refused)));
    let home = Home::with_lab(&lab, super::config("FULL_ACCESS", json!({})));
    let write = json!({"hosts": ["web-1", "web-2"], "path": "new", "content": "a"});
    assert!(home.serve().await.fleet("file_write", write).await.is_error);
    assert_holds(&printed(&home, &["history"]).await, &[" failed ", "[ASSET_UNREACHABLE]"]);
}
