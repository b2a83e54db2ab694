//! Work that would take many minutes. Other calls are answered meanwhile, and it ends with its call.

use serde_json::{Value, json};

use crate::support::{Answer, Client, Home, Pending, eventually, merged, unguarded};

const LINES: u64 = 400_000;
/// It would match each line but for the word boundary, which only the slowest engine can judge next to Chinese.
const SLOW_PATTERN: &str = r"\b(.?){900}\b\d{5}ms";

/// A server whose shells have `log`, in which every line is 20 characters long, and `line`, which is one long line.
async fn start(config: Value) -> (Home, Client) {
    let home = Home::empty();
    home.write_config(&merged(merged(unguarded(), json!({"local": true})), config).to_string());
    std::fs::write(home.path("log"), "GET /order 耗12345ms\n".repeat(LINES as usize)).unwrap();
    std::fs::write(home.path("line"), "0 ".repeat(1_000_000)).unwrap();
    let client = home.serve().await;
    (home, client)
}

fn grep(pattern: &str) -> Value {
    json!({"budget": {"grep": {"pattern": pattern}}})
}

async fn stored_log(client: &Client) -> String {
    let job = client.start_job("local", "cat log").await;
    client.job_end(&job).await;
    job
}

/// For each thread besides the first, whether it is running, and the clock ticks that it has used.
fn other_threads(client: &Client) -> Vec<(bool, u64)> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", client.pid())).unwrap().flatten();
    let others = threads.filter(|thread| thread.file_name() != *client.pid().to_string());
    let described = others.filter_map(|thread| {
        let stat = std::fs::read_to_string(thread.path().join("stat")).ok()?;
        let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
        Some((fields[0] == "R", fields[11].parse().unwrap()))
    });
    described.collect()
}

async fn assert_idle(client: &Client) {
    let mut idle_looks = 0;
    let stays_idle = || {
        idle_looks = if other_threads(client).iter().any(|(running, _)| *running) { 0 } else { idle_looks + 1 };
        idle_looks == 10
    };
    eventually("the work to stop", stays_idle).await;
}

async fn assert_holds_nobody_up_and_can_be_cancelled(client: &Client, slow: Pending) {
    let ticks = || other_threads(client).iter().map(|(_, ticks)| ticks).sum::<u64>();
    let before = ticks();
    eventually("the work to be under way", || ticks() > before + 50).await;
    let job = client.start_job("local", "echo hi").await;
    assert_eq!(client.job_end(&job).await.output(), "hi\n");
    client.cancel(&slow);
    assert_idle(client).await;
}

/// Going on from where `cut` stopped covers every other line exactly once.
async fn assert_can_go_on(client: &Client, job: &str, cut: &Answer) {
    let report = &cut["budget"]["stdout"];
    let next = report["next_seq"].as_u64().unwrap_or_else(|| panic!("{}", cut.text));
    assert!(cut.has_note(&format!("sinceSeq={next}")), "{}", cut.text);
    assert_idle(client).await;
    client.job_end(job).await;
    let (mut next, mut lines) = (json!(next), report["lines_total"].as_u64().unwrap());
    while next != LINES * 20 {
        let rest = client.read_job(job, merged(grep("^GET "), json!({"sinceSeq": next}))).await.ok();
        lines += rest["budget"]["stdout"]["lines_matched"].as_u64().unwrap();
        next = rest["nextSeq"].clone();
    }
    assert_eq!(lines, LINES);
}

#[tokio::test]
async fn a_search_answers_by_reply_within_with_a_cursor() {
    let (_home, client) = start(json!({"replyWithin": 3})).await;
    let job = stored_log(&client).await;
    let cut = client.read_job(&job, grep(SLOW_PATTERN)).await.ok();
    assert_eq!((&cut["partial"], &cut["nextSeq"]), (&json!(true), &cut["budget"]["stdout"]["next_seq"]));
    assert_can_go_on(&client, &job, &cut).await;
}

#[tokio::test]
async fn a_pattern_on_a_running_command_answers_by_reply_within_with_a_cursor() {
    let (_home, client) = start(json!({"replyWithin": 3})).await;
    client.run("local", "true").await.ok();
    let cut = client.call("exec", merged(grep(SLOW_PATTERN), json!({"command": "cat log"}))).await.ok();
    assert_can_go_on(&client, cut.string("jobId"), &cut).await;
}

#[tokio::test]
async fn a_search_stops_when_it_is_cancelled() {
    let (_home, client) = start(json!({"replyWithin": 0})).await;
    let job = stored_log(&client).await;
    let search = client.begin("job_read", merged(grep(SLOW_PATTERN), json!({"jobId": job})));
    assert_holds_nobody_up_and_can_be_cancelled(&client, search).await;
}

#[tokio::test]
async fn a_pattern_on_a_running_command_stops_when_it_is_cancelled() {
    let (_home, client) = start(json!({"replyWithin": 0})).await;
    let run = client.begin("run", merged(grep(SLOW_PATTERN), json!({"target": "local", "command": "cat log"})));
    assert_holds_nobody_up_and_can_be_cancelled(&client, run).await;
}

#[tokio::test]
async fn a_runbook_pattern_stops_when_it_is_cancelled() {
    let step = json!({"id": "look", "command": "cat line", "expect": {"matches": "(?=.*error)(?=.*disk)"}});
    let (_home, client) = start(json!({"replyWithin": 0, "runbooks": {"slow": {"steps": [step]}}})).await;
    let survey = client.begin("profile_run", json!({"runbook": "slow", "targets": ["local"]}));
    assert_holds_nobody_up_and_can_be_cancelled(&client, survey).await;
    let jobs = client.call("jobs", json!({})).await.ok();
    let stopped = jobs["jobs"].as_array().unwrap().iter().find(|job| job["command"] == "runbook slow").unwrap();
    let report = client.job_end(stopped["jobId"].as_str().unwrap()).await;
    assert!(report.output().contains("the survey was stopped before /(?=.*error)"), "{}", report.text);
}
