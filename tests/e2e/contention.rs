//! Work that competes for permits, channels, the audit log or the server's attention.

use std::fs::File;

use futures::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::holding::{Beacon, until_file};
use crate::support::shared::{ALICE, WITH_SESSIONS, with_tokens};
use crate::support::sshd::Sshd;
use crate::support::{Home, Scene, eventually, merged, two_hosts, unguarded};

/// Gives the id of an endless job that only reads, once its program runs and its output has been read.
async fn start_following_a_file(scene: &Scene) -> String {
    std::fs::write(scene.lab.home("web-1").join("followed"), "ready\n").unwrap();
    let job = scene.start_job("web-1", "tail -f followed").await;
    scene.follow_job(&job, |read| read.output() == "ready\n").await;
    job
}

fn commands_and_results(records: Vec<Value>) -> Vec<(String, String)> {
    let text = |record: &Value, name: &str| record[name].as_str().unwrap_or_default().to_owned();
    records.iter().map(|record| (text(record, "command"), text(record, "result"))).collect()
}

#[tokio::test]
async fn batch_commands_that_became_jobs_leave_their_permits_to_surveys() {
    let scene = Scene::start(two_hosts(), merged(unguarded(), json!({"maxSessions": 1, "replyWithin": 2}))).await;
    let batch = json!({"tasks": [{"target": "web-1", "commands": ["tail -f /dev/null"], "timeout": 600}]});
    // A short replyWithin may pass before the entry on a busy machine.
    let job = loop {
        if let Some(id) = scene.call("batch", batch.clone()).await["runningJobIds"][0].as_str() {
            break id.to_owned();
        }
    };
    let survey = scene.call("compare", json!({"targets": ["web-1", "web-2"], "command": "echo same"})).await.ok();
    if survey["commandStatus"] == "RUNNING" {
        assert_eq!(scene.job_end(survey.string("jobId")).await["state"], "EXITED");
    }
    assert_eq!(scene.lab.audit().iter().filter(|entry| entry.command == "echo same").count(), 2);
    assert_eq!(scene.read_job(&job, json!({})).await["state"], "RUNNING");
}

#[tokio::test]
async fn a_stop_is_sent_and_answered_while_the_audit_log_is_locked() {
    let scene = Scene::start(two_hosts(), unguarded()).await;
    scene.run("web-1", "true").await.ok();
    let lock = File::open(scene.home.path("data/audit.jsonl.lock")).unwrap();
    lock.lock().unwrap();
    let job = start_following_a_file(&scene).await;
    let stopped = scene.call("job_stop", json!({"jobId": job})).await.ok();
    assert_eq!((stopped.string("state"), scene.lab.interrupts()), ("STOPPED", 1));

    // The log gives a record up after ten seconds, so both are there only if the stop did not wait for that.
    lock.unlock().unwrap();
    scene.run("web-1", "true").await.ok();
    let records = scene.home.audit().into_iter().filter(|record| record["taskId"] == job.as_str());
    assert_eq!(records.map(|record| record["result"].clone()).collect::<Vec<_>>(), ["RUNNING", "STOPPED"]);
}

#[tokio::test]
async fn every_refusal_in_a_batch_is_audited() {
    let scene = Scene::start(two_hosts(), json!({})).await;
    let tasks = json!([
        {"target": "web-1", "commands": ["uptime", "touch a", "rm -rf x"]},
        {"target": "nowhere", "commands": ["id", "uname"]},
    ]);
    scene.call("batch", json!({"tasks": tasks})).await.fails("COMMAND_BLOCKED");
    let expected = [("touch a", "BLOCKED"), ("rm -rf x", "BLOCKED"), ("id", "error"), ("uname", "error")];
    assert_eq!(
        commands_and_results(scene.home.audit()),
        expected.map(|(command, result)| (command.into(), result.into()))
    );
    assert!(scene.home.audit().iter().all(|record| record["delivery"] == "not_sent") && scene.lab.entries().is_empty());
}

#[tokio::test]
async fn an_operators_tool_runs_in_the_home_directory_wherever_the_model_has_gone() {
    let tools = json!([{"name": "where", "command": "pwd", "target": "web-1"}]);
    let scene = Scene::start(two_hosts(), json!({"tools": tools})).await;
    let home = scene.run("web-1", "pwd").await.ok().output().to_owned();
    scene.exec("cd /usr").await.ok();
    assert_eq!(scene.request("tools/call", json!({"name": "where"})).answer().await.ok().output(), home);
    assert_eq!(scene.exec("pwd").await.ok().output(), "/usr\n");
}

#[tokio::test]
async fn stops_are_taken_when_no_other_call_is() {
    for stop in ["interrupt", "job_stop", "close"] {
        let scene = Scene::start(two_hosts(), merged(unguarded(), json!({"replyWithin": 0}))).await;
        let job = start_following_a_file(&scene).await;
        let readers: Vec<_> = (0..512).map(|_| scene.begin("job_read", json!({"jobId": job, "wait": 45}))).collect();
        let refused = scene.begin("status", json!({})).response().await;
        assert_eq!(refused["error"]["message"], "512 calls are already in flight", "{stop}");

        let arguments = if stop == "job_stop" { json!({"jobId": job}) } else { json!({}) };
        scene.call(stop, arguments).await.ok();
        join_all(readers.into_iter().map(|reader| reader.answer())).await;
        assert_eq!(scene.read_job(&job, json!({})).await["state"], "STOPPED", "{stop}");
    }
}

#[tokio::test]
async fn a_command_that_ends_while_the_server_is_paused_has_not_timed_out() {
    let scene = Scene::start(two_hosts(), merged(unguarded(), json!({"local": true}))).await;
    let server = Pid::from_raw(scene.pid() as i32).unwrap();
    for (target, home) in [("web-1", scene.lab.home("web-1")), ("local", scene.home.path(""))] {
        scene.run(target, "true").await.ok();
        // It pauses the server itself, so that the pause is sure to begin before its time limit and to end after it.
        let command =
            format!("kill -STOP {0} && (sh -c 'sleep 7; echo > ~/paused' >/dev/null 2>&1 &) && echo done", scene.pid());
        let running = scene.begin("exec", json!({"command": command, "timeout": 5, "confirm": true}));
        eventually("the pause to pass", || home.join("paused").exists()).await;
        kill_process(server, Signal::CONT).unwrap();
        let answer = running.answer().await.ok();
        assert_eq!((answer.output(), scene.lab.interrupts()), ("done\n", 0), "{target}");
        assert_eq!(scene.home.audit().last().unwrap()["result"], "SUCCESS");
    }
}

#[tokio::test]
async fn an_idle_shell_gives_its_channel_to_another_conversation_and_gets_its_place_back() {
    let lab = two_hosts().channel_cap(2).start().await.unwrap();
    let home = Home::with_lab(&lab, with_tokens(unguarded())).with_token_variables();
    let (daemon, mut beacon) = (home.share().await, Beacon::on(&lab, "web-2"));
    let [idle, busy, third] = [(); 3].map(|()| daemon.connect(ALICE, WITH_SESSIONS));
    let (idle, busy, third) = (idle.await, busy.await, third.await);
    idle.run("web-1", "cd /usr").await.ok();
    let endless = beacon.endless();
    let others = async {
        let process = beacon.lit().await;
        assert_eq!(third.run("web-1", "echo third").await.ok().output(), "third\n");
        let back = idle.call("exec", json!({"command": "pwd"})).await.ok();
        assert!(back.output() == "/usr\n" && back.has_note("restarted") && process.is_running(), "{}", back.text);
        busy.call("interrupt", json!({})).await.ok();
    };
    tokio::join!(busy.run("web-2", &endless), others).0.fails("COMMAND_INTERRUPTED");
}

#[tokio::test]
async fn a_job_does_not_hold_a_shell_that_had_no_channel_to_lend() {
    let lab = two_hosts().channel_cap(4).start().await.unwrap();
    let home = Home::with_lab(&lab, with_tokens(unguarded())).with_token_variables();
    let (daemon, mut idle) = (home.share().await, Vec::new());
    for _ in 0..4 {
        idle.push_mut(daemon.connect(ALICE, WITH_SESSIONS).await).run("web-1", "true").await.ok();
    }
    let newcomer = daemon.connect(ALICE, WITH_SESSIONS).await;
    newcomer.call("job_start", json!({"target": "web-1", "command": "tail -f /dev/null"})).await.ok();
    assert_eq!(newcomer.run("web-1", "echo free").await.ok().output(), "free\n");
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn an_eleventh_conversation_gets_a_shell_on_a_host_that_allows_ten() {
    let (sshd, home) = (Sshd::start().await, Home::empty().with_token_variables());
    sshd.configure("MaxSessions 10");
    home.write_config(&with_tokens(json!({"ssh": sshd.enable(&home, "web")})).to_string());
    let (daemon, mut conversations) = (home.share().await, Vec::new());
    for _ in 0..11 {
        let conversation = conversations.push_mut(daemon.connect(ALICE, WITH_SESSIONS).await);
        conversation.run("ssh:web", "cd /usr").await.ok();
    }
    let mut restarts = Vec::new();
    for conversation in conversations.iter().rev() {
        let answer = conversation.call("exec", json!({"command": "pwd"})).await.ok();
        assert_eq!(answer.output(), "/usr\n");
        restarts.push(answer.has_note("restarted"));
    }
    assert_eq!((restarts, sshd.connections()), ([[false; 10].as_slice(), &[true]].concat(), 1));
}

#[tokio::test]
async fn the_debug_log_says_what_each_call_waits_for_and_shows_no_secret() {
    let lab = two_hosts().start().await.unwrap();
    let mut home = Home::with_lab(&lab, unguarded());
    home.env.push(("CASTELLAN_LOG".to_owned(), "debug".to_owned()));
    let client = home.serve().await;
    let command = format!("PASSWORD=c0rrect-h0rse true; {}", until_file("go"));
    let first = client.begin("run", json!({"target": "web-1", "command": command, "confirm": true}));
    let second = client.begin("run", json!({"target": "web-2", "command": "true"}));
    std::fs::write(lab.home("web-1").join("go"), "").unwrap();
    first.answer().await.ok();
    second.answer().await.ok();

    let (_, log) = client.finish().await;
    for (host, wait) in [("web-2", "waiting for its turn at the shell main"), ("web-1", "the command is running")] {
        let names_all = |line: &str| {
            ["conversation=test", "call=", &format!("host={host}"), wait].iter().all(|part| line.contains(part))
        };
        assert!(log.lines().any(names_all), "{wait}: {log}");
    }
    assert!(log.contains("waiting for the login to the bastion"), "{log}");
    assert!(!log.contains("c0rrect-h0rse") && !log.contains(lab.password()), "{log}");
}
