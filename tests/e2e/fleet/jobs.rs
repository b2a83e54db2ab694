//! Jobs that take input.

use serde_json::json;

use super::{assert_holds, config, local, web_hosts};
use crate::support::{Answer, Client, Home, Scene};

pub async fn send(client: &Client, home: &Home, job: &Answer, text: &str) -> Answer {
    let sent = client.fleet("job_send", json!({"jobId": job.string("jobId"), "text": text})).await;
    if sent["state"] != "WAITING" {
        return sent;
    }
    assert!(home.cli(&["approve", sent.string("approvalId")]).await.status.success());
    client.read_until(&sent, |read| read["jobId"] != sent["jobId"]).await
}

/// Starts `command` in the background, and reads until it waits at `prompt`.
pub async fn started(client: &Client, home: &Home, arguments: serde_json::Value, prompt: &str) -> Answer {
    let arguments = crate::support::merged(json!({"background": true}), arguments);
    let job = client.approved(home, client.fleet("run", arguments).await).await;
    let is_at_prompt = |read: &Answer| read["prompt"].as_str().is_some_and(|shown| shown.ends_with(prompt));
    if is_at_prompt(&job) { job } else { client.read_until(&job, is_at_prompt).await }
}

async fn takes_input(client: &Client, home: &Home, host: &str) {
    let command = "printf 'Go on? [y/N] '; read -r answer; echo \"got $answer\"; sh -c 'exit 3'";
    let job = started(client, home, json!({"hosts": host, "command": command}), "[y/N]").await;
    assert_holds(&job.text, &["it waits for input (job_send) at: Go on? [y/N]"]);
    let id = job.string("jobId");
    client.fleet("job_send", json!({"jobId": id, "text": "y\nreboot"})).await.fails("COMMAND_NOT_TYPEABLE");

    let asked = client.fleet("job_send", json!({"jobId": id, "text": "yes"})).await;
    assert_eq!(asked["state"], "WAITING", "{}", asked.text);
    let shown = String::from_utf8(home.cli(&["approve", asked.string("approvalId")]).await.stdout).unwrap();
    assert_holds(&shown, &["input for job", "Command: yes", "[UNKNOWN]"]);
    client.read_until(&job, |read| read["state"] == "EXITED").await;
    let whole = client.fleet("job_read", json!({"jobId": id, "sinceSeq": 0})).await;
    assert_eq!((whole.printed(), &whole["hosts"][0]["exitCode"]), ("Go on? [y/N] yes\ngot yes\n", &json!(3)));
    assert!(!whole.text.contains("note:"), "{}", whole.text);

    // Its shell has ended with it, so this line can reach no shell.
    client.fleet("job_send", json!({"jobId": id, "text": "touch late"})).await.fails("COMMAND_NOT_TYPEABLE");
    let sends = home.audit().into_iter().filter(|record| record["operation"] == "job-send");
    let (refused, sent): (Vec<_>, Vec<_>) = sends.partition(|record| record["delivery"] == "not_sent");
    // A line that could not be typed may be a password, so its text is not recorded.
    assert!(refused.len() == 3 && refused.iter().all(|record| record["command"] == format!("input for {id}")));
    assert_eq!(
        sent.iter().map(|record| (&record["command"], &record["delivery"])).collect::<Vec<_>>(),
        [(&json!("yes"), &json!("ran"))]
    );
}

#[tokio::test]
async fn a_question_is_shown_and_answered_with_an_approval() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    takes_input(&client, &home, "local").await;
    let Scene { client, home, lab: _lab } = Scene::start(web_hosts(1), config("FULL_ACCESS", json!({}))).await;
    takes_input(&client, &home, "web-1").await;
}

const TWO_QUESTIONS: &str = "printf 'First? '; read -r one; printf 'Second? '; read -r two; echo \"got $one $two\"";

#[tokio::test]
async fn with_yes_no_the_commands_approval_covers_its_first_answer_and_no_more() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let waiting = client.fleet("run", json!({"hosts": "local", "command": TWO_QUESTIONS, "yesNo": true})).await;
    let shown = String::from_utf8(home.cli(&["approve"]).await.stdout).unwrap();
    assert_holds(&shown, &["approving also lets the agent answer its first question with yes or no, once"]);
    assert!(!home.cli(&["approve", waiting.string("approvalId"), "--for", "30m"]).await.status.success());
    let job = client.approved(&home, waiting).await;
    let send_yes = async || client.fleet("job_send", json!({"jobId": job.string("jobId"), "text": "y"})).await;
    client.read_until(&job, |read| read["prompt"] == "First?").await;
    assert_eq!(send_yes().await["state"], "RUNNING");
    client.read_until(&job, |read| read["prompt"] == "Second?").await;
    assert_eq!(send_yes().await["state"], "WAITING");

    let sent =
        home.audit().into_iter().filter(|record| record["operation"] == "job-send" && record["delivery"] == "ran");
    assert_eq!(Vec::from_iter(sent.map(|record| record["approvedBy"].clone())), ["cli"]);
}

#[tokio::test]
async fn yes_no_covers_no_other_line_and_lifts_no_block() {
    let (home, client) = local("AUTO", json!({})).await;
    let job =
        started(&client, &home, json!({"hosts": "local", "command": TWO_QUESTIONS, "yesNo": true}), "First?").await;
    for text in ["all", "y"] {
        let sent = client.fleet("job_send", json!({"jobId": job.string("jobId"), "text": text})).await;
        assert_eq!(sent["state"], "WAITING", "{text}");
    }
    let detached = json!({"hosts": "local", "command": "true", "yesNo": true, "detach": true});
    client.fleet("run", detached).await.fails("INVALID_ARGUMENT");

    let (_home, client) = local("READ_ONLY", json!({})).await;
    client.fleet("run", json!({"hosts": "local", "command": "cat", "yesNo": true})).await.fails("COMMAND_BLOCKED");
}

#[tokio::test]
async fn a_prompt_that_hides_its_answer_gets_no_line() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let command = format!("read -rsp 'Token: ' token; echo \"$token\" > {}", home.path("work/got").display());
    let job = started(&client, &home, json!({"hosts": "local", "command": command}), "Token:").await;
    send(&client, &home, &job, "open-sesame").await.fails("PASSWORD_PROMPT");
    assert_eq!(client.fleet("job_stop", json!({"jobId": job.string("jobId")})).await.ok()["state"], "STOPPED");
    assert!(!home.path("work/got").exists());
}

#[tokio::test]
async fn only_one_host_takes_a_background_or_detached_job_and_read_only_detaches_none() {
    let Scene { client, home: _home, lab: _lab } = Scene::start(web_hosts(2), config("READ_ONLY", json!({}))).await;
    client
        .fleet("run", json!({"hosts": "web-*", "command": "sleep 1", "background": true}))
        .await
        .fails("INVALID_ARGUMENT");
    client.fleet("run", json!({"hosts": "web-1", "command": "sleep 1", "detach": true})).await.fails("COMMAND_BLOCKED");
    client.fleet("job_read", json!({"jobId": "det_0123456789abcdef"})).await.fails("UNKNOWN_JOB");
}
