//! A call that needs a person waits as a job, and a change on many hosts stops at its first failure.

use serde_json::json;

use super::{assert_holds, config, local, web_hosts};
use crate::support::{Client, Home, Scene};

fn appending(home: &Home) -> String {
    format!("echo ran >> {}", home.path("work/log").display())
}

fn runs(home: &Home) -> usize {
    std::fs::read_to_string(home.path("work/log")).unwrap_or_default().lines().count()
}

async fn pending(home: &Home) -> String {
    String::from_utf8(home.cli(&["approve"]).await.stdout).unwrap()
}

#[tokio::test]
async fn a_waiting_call_runs_once_when_approved_however_often_it_was_sent() {
    let (home, client) = local("AUTO", json!({"approval": "confirm"})).await;
    let arguments =
        json!({"hosts": "local", "command": appending(&home), "reason": "the log is empty", "confirm": true});
    client.fleet("run", arguments).await.fails("INVALID_ARGUMENT");
    let arguments = json!({"hosts": "local", "command": appending(&home), "reason": "the log is empty"});
    let waiting = client.fleet("run", arguments.clone()).await;
    assert_eq!(
        (&waiting["state"], waiting.each("delivery"), waiting.is_error),
        (&json!("WAITING"), json!(["not_sent"]), false)
    );
    let again = client.fleet("run", arguments).await;
    assert_eq!((&again["jobId"], &again["approvalId"]), (&waiting["jobId"], &waiting["approvalId"]));
    assert_holds(&pending(&home).await, &[waiting.string("approvalId"), "the agent's reason: \"the log is empty\""]);
    assert_holds(
        &client.fleet("job_read", json!({})).await.text,
        &[&format!("{}  WAITING  local", waiting.string("jobId"))],
    );

    // The shell is free meanwhile, and the command still runs where it was approved.
    let approved_in = client.run_on("local", "pwd; cd /usr").await.ok().printed().trim().to_owned();
    assert_eq!(runs(&home), 0);
    let answer = client.approved(&home, waiting.clone()).await;
    client.read_until(&waiting, |read| read["ok"] == true && read["state"].is_null()).await;
    assert_eq!(runs(&home), 1, "{}", answer.text);
    assert_eq!(client.run_on("local", "pwd").await.printed(), "/usr\n");

    let audit = home.audit();
    let ran: Vec<_> =
        audit.iter().filter(|record| record["result"] == "SUCCESS" && record["risk"] == "MODIFY").collect();
    assert_eq!(ran.len(), 1);
    assert_eq!([&ran[0]["approvedBy"], &ran[0]["reason"], &ran[0]["cwd"]], ["cli", "the log is empty", &approved_in]);
}

#[tokio::test]
async fn a_denied_or_stopped_call_ends_unsent() {
    let (home, client) = local("AUTO", json!({})).await;
    let waiting = client.run_on("local", &appending(&home)).await;
    assert!(
        home.cli(&["deny", waiting.string("approvalId"), "--reason", "not during the sale"]).await.status.success()
    );
    let denied = client.read_until(&waiting, |read| read["state"].is_null()).await.fails("COMMAND_APPROVAL_REQUIRED");
    assert_holds(&denied.text, &["a person denied this, saying: \"not during the sale\""]);
    assert!(client.run_on("local", &appending(&home)).await.fails("COMMAND_APPROVAL_REQUIRED")["state"].is_null());

    let waiting = client.run_on("local", &format!("{} # again", appending(&home))).await;
    let stopped = client.fleet("job_stop", json!({"jobId": waiting.string("jobId")})).await.ok();
    assert_eq!((&stopped["state"], stopped.each("delivery")), (&json!("STOPPED"), json!(["not_sent"])));
    assert!(!home.cli(&["approve", waiting.string("approvalId")]).await.status.success());

    let left = client.run_on("local", &format!("{} # last", appending(&home))).await;
    assert_eq!(left["state"], "WAITING");
    assert!(client.finish().await.0.success());
    assert_eq!(runs(&home), 0);
    let endings =
        home.audit().into_iter().filter(|record| record["operation"] == "run" && record["delivery"] == "not_sent");
    assert_eq!(endings.count(), 4);
}

#[tokio::test]
async fn a_dialog_is_answered_within_the_call_and_a_dismissed_one_leaves_the_job_waiting() {
    let (home, _) = local("AUTO", json!({})).await;
    let client = Client::spawn(home.command(&[]));
    client.initialize("2025-11-25", json!({"elicitation": {"form": {}}})).await;
    let answered = async |result| {
        let call = client.begin_fleet("run", json!({"hosts": "local", "command": appending(&home)}));
        let question = client.next_other().await;
        client.send(json!({"id": question["id"], "result": result}));
        call.answer().await
    };
    answered(json!({"action": "accept", "content": {"approve": true}})).await.ok();
    assert_eq!(runs(&home), 1);

    let waiting = answered(json!({"action": "cancel"})).await;
    assert_eq!(waiting["state"], "WAITING");
    client.approved(&home, waiting.clone()).await;
    client.read_until(&waiting, |read| read["state"].is_null()).await.ok();
    answered(json!({"action": "decline"})).await.fails("COMMAND_APPROVAL_REQUIRED");
    assert_eq!(runs(&home), 2);
}

#[tokio::test]
async fn a_change_takes_one_approval_and_no_host_starts_after_a_failure() {
    let Scene { client, home, lab } = Scene::start(web_hosts(4), config("AUTO", json!({}))).await;
    let command = "touch ~/changed; test $(uname -n) != web-2";
    let waiting = client.run_on("web-*", command).await;
    let shown = pending(&home).await;
    assert_eq!(shown.matches("apr_").count(), 1);
    assert_holds(&shown, &["4 hosts", "web-1 (203.0.113.1)", "web-4 (203.0.113.4)", command]);

    client.approved(&home, waiting.clone()).await;
    let result = client.read_until(&waiting, |read| read["state"].is_null()).await.fails("COMMAND_EXIT_NONZERO");
    assert_eq!(result.each("outcome"), json!(["applied", "failed", "untouched", "untouched"]));
    assert!(
        result
            .text
            .starts_with("4 hosts: 1 failed, 2 untouched, 1 ok\n== web-2: exit 1\n== 2 hosts, web-3, web-4: untouched"),
        "{}",
        result.text
    );
    assert_eq!(lab.audit().iter().filter(|one| one.command == command).count(), 2);
}

#[tokio::test]
async fn a_host_that_cannot_be_entered_stops_a_change_before_it_starts_and_a_host_named_twice_gets_it_once() {
    let Scene { client, home: _home, lab } = Scene::start(web_hosts(2), config("FULL_ACCESS", json!({}))).await;
    let count = || lab.audit().iter().filter(|one| one.command == "touch ~/changed").count();
    let refused = client.run_on("web-1,web-9,web-2", "touch ~/changed").await.fails("ASSET_NOT_FOUND");
    assert_eq!((refused.each("outcome"), count()), (json!(["untouched", "untouched", "untouched"]), 0));

    let twice = client.run_on("web-1,203.0.113.1", "touch ~/changed").await.ok();
    assert_holds(&twice.text, &["203.0.113.1: the same machine as web-1"]);
    assert_eq!(count(), 1);
}

#[tokio::test]
async fn a_command_does_not_run_without_a_variable_that_a_restart_has_lost() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let set = format!("PLACE={}", home.path("work").display());
    let run = async |command: &str| client.run_approved(&home, json!({"hosts": "local", "command": command})).await;
    run(&set).await.ok();
    run("exit 0").await.ok();
    let refused = run("touch ./${PLACE}made").await.fails("TARGET_VERIFICATION_FAILED");
    assert_holds(&refused.text, &["not_sent", "no longer has $PLACE"]);
    run(&format!("{set}; touch $PLACE/made")).await.ok();
    assert!(home.path("work/made").exists());
    assert_holds(&run("set -eu; true").await.ok().text, &["hold for later commands too"]);
}
