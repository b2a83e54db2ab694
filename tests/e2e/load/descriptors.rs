//! Low limits on open files.

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::shared::{ALICE, Daemon, WITH_SESSIONS, with_tokens};
use crate::support::sshd::Sshd;
use crate::support::{Client, Home, merged, patiently, unguarded};

fn home_with(config: Value) -> Home {
    let home = Home::empty();
    home.write_config(&merged(merged(unguarded(), json!({"local": true, "replyWithin": 0})), config).to_string());
    home
}

async fn serve(home: &Home, ulimit: &str) -> Client {
    let client = Client::spawn(home.command_under(ulimit, &[]));
    client.initialize("2025-11-25", json!({})).await;
    client
}

fn audited_as_run(home: &Home, command: &str) -> usize {
    home.audit().iter().filter(|record| record["command"] == command && record["result"] == "SUCCESS").count()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_soft_limit_is_raised_and_shells_get_the_one_that_was_given() {
    let home = home_with(json!({}));
    let client = serve(&home, "ulimit -n 1024; ulimit -Sn 256").await;
    assert_eq!(client.run("local", "ulimit -Sn; ulimit -Hn").await.ok().output(), "256\n1024\n");
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", client.pid())).unwrap();
    let files = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    assert_eq!(Vec::from_iter(files.split_whitespace()), ["1024", "1024", "files"]);
}

/// The outputs are all kept until their batch is answered.
async fn write_after_big_outputs(limit: usize, outputs: usize) {
    let home = home_with(json!({}));
    std::fs::write(home.path("big"), format!("{}\n", "0 ".repeat(750)).repeat(100)).unwrap();
    let client = serve(&home, &format!("ulimit -n {limit}")).await;
    let mut commands = vec!["cat big"; outputs];
    commands.push("touch made");
    let arguments = json!({"tasks": [{"target": "local", "commands": commands}], "confirm": true});
    let batch = client.begin("batch", arguments).answer_however_late().await;
    assert_eq!(batch["errors"], 0, "{:.500}", batch.text);
    assert!(home.path("made").exists());
    assert_eq!((audited_as_run(&home, "cat big"), audited_as_run(&home, "touch made")), (outputs, 1));

    let jobs = client.call("jobs", json!({})).await.ok();
    let last = jobs["jobs"].as_array().unwrap().iter().rfind(|job| job["command"] == "cat big").unwrap();
    let read = client.read_job(last["jobId"].as_str().unwrap(), json!({"maxChars": 200_000})).await.ok();
    assert!(read.output() == std::fs::read_to_string(home.path("big")).unwrap());
}

#[tokio::test]
async fn big_outputs_hold_no_descriptors_at_a_limit_of_256() {
    write_after_big_outputs(256, 260).await;
}

#[tokio::test]
#[ignore = "writes 165 MB"]
async fn big_outputs_hold_no_descriptors_at_a_limit_of_1024() {
    write_after_big_outputs(1024, 1100).await;
}

/// As many silent connections as the server has descriptors, and what it said to one more.
async fn fill_with_connections(daemon: &Daemon) -> (Vec<TcpStream>, String) {
    let (mut held, mut refusal) = (Vec::new(), String::new());
    let connect = async || TcpStream::connect(("127.0.0.1", daemon.port)).await.unwrap();
    for _ in 0..256 {
        held.push(connect().await);
    }
    patiently("a refusal", connect().await.read_to_string(&mut refusal)).await.unwrap();
    (held, refusal)
}

async fn close_on_both_sides(streams: impl IntoIterator<Item = TcpStream>) {
    for mut stream in streams {
        stream.shutdown().await.unwrap();
        patiently("the server to hang up", stream.read_to_end(&mut Vec::new())).await.unwrap();
    }
}

#[tokio::test]
async fn a_shortage_is_named_and_leaves_the_audit_writable() {
    let config = json!({"spawn": {"other": ["sh"]}, "http": {"requestTimeout": 600}});
    let home = home_with(with_tokens(config)).with_token_variables();
    let daemon = Daemon::spawn(home.command_under("ulimit -n 256", &["--http", "127.0.0.1:0"])).await;
    let remote = daemon.connect(ALICE, WITH_SESSIONS).await;
    remote.run("local", "true").await.ok();
    let capture = json!({"name": "before", "targets": ["spawn:other"], "profile": "basic"});
    remote.call("baseline_capture", capture).await.ok();
    let (mut held, refusal) = fill_with_connections(&daemon).await;
    assert!(refusal.contains("run out of file descriptors"), "{refusal}");
    close_on_both_sides(held.drain(..4)).await;

    remote.run("local", "touch made").await.ok();
    assert_eq!(audited_as_run(&home, "touch made"), 1);
    let job = json!({"target": "spawn:other", "command": "uptime"});
    let refused = remote.call("job_start", job.clone()).await.fails("OUT_OF_DESCRIPTORS");
    assert!(refused.text.contains("its limit is 256"), "{}", refused.text);
    for tool in ["inspect", "topology"] {
        let text = remote.call(tool, json!({"targets": ["spawn:other"]})).await.text;
        assert!(text.contains("not tried: OUT_OF_DESCRIPTORS") && !text.contains("unreachable"), "{text}");
    }
    let drift = remote.call("baseline_compare", json!({"name": "before"})).await;
    assert_eq!(drift["drift"]["hosts"][0]["status"], "incomplete", "{}", drift.data);

    close_on_both_sides(held).await;
    remote.call("job_start", job).await.ok();
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_survey_slows_down_rather_than_lose_hosts() {
    let (sshd, home) = (Sshd::start().await, Home::empty());
    let aliases = Vec::from_iter((0..60).map(|number| format!("web-{number}")));
    let ssh = sshd.enable(&home, &aliases.join(" "));
    let config = json!({"ssh": ssh, "maxSessions": 64, "replyWithin": 0, "connectTimeout": 120, "enterTimeout": 120});
    home.write_config(&config.to_string());
    let client = serve(&home, "ulimit -n 96").await;
    let targets = Vec::from_iter(aliases.iter().map(|alias| format!("ssh:{alias}")));
    let compared = client.call("compare", json!({"targets": targets, "command": "echo same"})).await.ok();
    assert_eq!(audited_as_run(&home, "echo same"), 60, "{}", compared.text);
}
