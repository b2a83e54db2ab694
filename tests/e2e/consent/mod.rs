//! The gate as people and models meet it: approvals, the risk judge, redaction and the audit.

mod audit;
mod bastion_questions;
mod batches;
mod classify;
mod control;
mod dialogs;
mod judge;
mod parts;
mod redaction;
mod redaction_formats;
mod self_approval;
mod settings;

use castellan_lab::Lab;
use serde_json::{Value, json};

use crate::support::{Answer, Client, Home, Scene, merged, two_hosts};

const NEEDS_APPROVAL: &str = "COMMAND_APPROVAL_REQUIRED";
/// A MODIFY that counts its own runs.
const TALLY: &str = "echo ran >> tally";
/// DANGEROUS by its name, which no real program has. On [`with_mkfs`]'s host it is a stub that counts like [`TALLY`].
const MKFS: &str = "mkfs.stub";

fn with_mkfs() -> castellan_lab::LabBuilder {
    Lab::builder().asset(castellan_lab::Asset::new("web-1", "203.0.113.1").program(MKFS, TALLY))
}

fn auto(more: Value) -> Value {
    merged(json!({"permissionMode": "AUTO"}), more)
}

async fn auto_scene() -> Scene {
    Scene::start(two_hosts(), auto(json!({}))).await
}

fn on_web1(command: &str) -> Value {
    json!({"target": "web-1", "command": command})
}

fn file(lab: &Lab, host: &str, name: &str) -> String {
    std::fs::read_to_string(lab.home(host).join(name)).unwrap_or_default()
}

fn runs(lab: &Lab) -> usize {
    file(lab, "web-1", "tally").lines().count()
}

#[track_caller]
fn approval_id(answer: Answer) -> String {
    let answer = answer.fails(NEEDS_APPROVAL);
    assert!(answer.text.contains("[NOT EXECUTED]"), "{}", answer.text);
    answer.string("approvalId").to_owned()
}

/// Runs `command` on web-1 without `confirm`, and gives the id of the approval that it lacks.
async fn refused(client: &Client, command: &str) -> String {
    approval_id(client.call("run", on_web1(command)).await)
}

/// Whether the command line succeeded, and all that it printed.
async fn cli(home: &Home, arguments: &[&str]) -> (bool, String) {
    let output = home.cli(arguments).await;
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

async fn cli_ok(home: &Home, arguments: &[&str]) -> String {
    let (succeeded, printed) = cli(home, arguments).await;
    assert!(succeeded, "{printed}");
    printed
}

async fn waiting_ids(home: &Home) -> Vec<String> {
    let listed = cli_ok(home, &["approve"]).await;
    listed.split_whitespace().filter(|word| word.starts_with("apr_")).map(str::to_owned).collect()
}

fn records(home: &Home, field: &str, value: &str) -> Vec<Value> {
    home.audit().into_iter().filter(|record| record[field] == value).collect()
}

/// On whose word each command that changes something was typed.
fn approvers(home: &Home) -> Vec<String> {
    let ran = records(home, "delivery", "ran").into_iter().filter(|record| record["risk"] != "READ");
    ran.map(|record| record["approvedBy"].as_str().unwrap_or("nobody").to_owned()).collect()
}

/// Enters web-1 under a short `replyWithin`, however slow the machine is.
async fn warm_up(client: &Client) {
    crate::support::patiently("a shell", async {
        while client.call("run", on_web1("true")).await["commandStatus"] != "SUCCESS" {}
    })
    .await;
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
