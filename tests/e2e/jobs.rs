//! Jobs, commands that become jobs, the queue of calls, and every way of stopping.

use futures::future::join_all;
use serde_json::json;

use crate::support::holding::{Beacon, until_file};
use crate::support::{Pending, Scene, merged, two_hosts, unguarded};

async fn on_web_1(config: serde_json::Value) -> (Scene, Beacon) {
    let scene = Scene::start(two_hosts(), merged(unguarded(), config)).await;
    // A short replyWithin may pass before the first entry on a busy machine.
    while scene.run("web-1", "true").await["code"] == "CALL_TIMEOUT" {}
    let beacon = Beacon::on(&scene.lab, "web-1");
    (scene, beacon)
}

fn begin_exec(scene: &Scene, command: &str) -> Pending {
    scene.begin("exec", json!({"command": command, "confirm": true}))
}

fn bastion_saw(scene: &Scene, words: &str) -> bool {
    scene.lab.typed().iter().any(|keys| String::from_utf8_lossy(keys).contains(words))
}

#[tokio::test]
async fn a_job_has_its_own_channel_and_its_end_is_noticed() {
    let (scene, _) = on_web_1(json!({})).await;
    let job = scene.start_job("web-2", &format!("echo one; {}; echo two; (exit 7)", until_file("go"))).await;
    assert_eq!(scene.follow_job(&job, |read| read.output() == "one\n").await["state"], "RUNNING");
    assert_eq!(scene.lab.open_channels(), 2);
    let meanwhile = scene.exec("echo free").await.ok();
    assert_eq!((meanwhile.output(), meanwhile.string("target")), ("free\n", "web-1"));

    std::fs::write(scene.lab.home("web-2").join("go"), "").unwrap();
    // Nobody reads the job, and its channel still goes.
    scene.until("the job's channel to close", |lab| lab.open_channels() == 1).await;
    let end = scene.job_end(&job).await;
    assert_eq!((end.string("state"), &end["exitCode"], end.output()), ("EXITED", &json!(7), "one\ntwo\n"));
    assert_eq!(scene.call("job_stop", json!({"jobId": job})).await.ok()["state"], "EXITED");
    assert_eq!(scene.call("jobs", json!({})).await["jobs"][0]["exitCode"], 7);
    assert_eq!((scene.lab.interrupts(), scene.lab.connections()), (0, 1));
    let records = scene.home.audit().into_iter().filter(|record| record["taskId"] == job.as_str());
    let results: Vec<_> = records.map(|record| record["result"].clone()).filter(|result| result != "PENDING").collect();
    assert_eq!(results, ["RUNNING", "EXITED"]);
}

#[tokio::test]
async fn cursors_count_characters_and_can_be_repeated() {
    let (scene, _) = on_web_1(json!({})).await;
    let job = scene.start_job("web-1", "yes 日志 | head -n 200").await;
    // Waiting with a budget leaves the cursor alone.
    while scene.read_job(&job, json!({"wait": 5, "sinceSeq": 600, "budget": {}})).await["state"] == "RUNNING" {}

    let first = scene.read_job(&job, json!({"maxChars": 300})).await.ok();
    assert_eq!((first.output(), &first["nextSeq"]), ("日志\n".repeat(100).as_str(), &json!(300)));
    assert_eq!(first["partial"], true);
    for _ in 0..2 {
        let again = scene.read_job(&job, json!({"sinceSeq": 1, "maxChars": 200})).await.ok();
        assert_eq!(again.output(), format!("志\n{}", "日志\n".repeat(66)));
        assert_eq!(again["nextSeq"], 201);
    }
    let rest = scene.read_job(&job, json!({})).await.ok();
    assert_eq!((rest.output(), &rest["nextSeq"]), ("日志\n".repeat(100).as_str(), &json!(600)));
    assert_eq!(scene.read_job(&job, json!({})).await.output(), "");
    assert_eq!(scene.read_job(&job, json!({"full": true})).await.output(), "日志\n".repeat(200));
}

#[tokio::test]
async fn an_unfinished_last_line_is_visible_but_half_a_secret_is_not() {
    let (scene, _) = on_web_1(json!({})).await;
    // The `s` could begin a key, so it is not yet part of the log.
    let job = scene.start_job("web-1", "printf '42%% s'; sleep 600").await;
    let read = scene.follow_job(&job, |read| read.text.ends_with("---\n42% s")).await;
    assert_eq!(format!("{}{}", read.output(), read["pending"].as_str().unwrap_or_default()), "42% s");
    scene.call("job_stop", json!({"jobId": job})).await.ok();
    assert_eq!(scene.job_end(&job).await.output(), "42% s");

    std::fs::write(scene.lab.home("web-1").join("half"), "db password=hunter").unwrap();
    let job = scene.start_job("web-1", "cat half; sleep 600").await;
    let read = scene.follow_job(&job, |read| read.text.contains("password=******")).await;
    assert!(!read.data.to_string().contains("hunter"));
}

#[tokio::test]
async fn max_duration_stops_a_job() {
    let (scene, mut beacon) = on_web_1(json!({})).await;
    let arguments = json!({"target": "web-1", "command": beacon.endless(), "maxDuration": 2, "confirm": true});
    let started = scene.call("job_start", arguments).await.ok();
    let process = beacon.lit().await;
    let end = scene.job_end(started.string("jobId")).await;
    assert_eq!((end.string("state"), end.string("commandStatus"), end.output()), ("STOPPED", "TIMEOUT", "ready\n"));
    assert!(!process.is_running());
    assert_eq!(scene.lab.interrupts(), 1);
}

#[tokio::test]
async fn concurrent_stops_share_one_ctrl_c_and_one_verdict() {
    let (scene, mut beacon) = on_web_1(json!({})).await;
    for (number, (prefix, state)) in [("", "STOPPED"), ("trap '' INT; ", "LOST")].into_iter().enumerate() {
        let job = scene.start_job("web-1", &format!("{prefix}{}", beacon.endless())).await;
        beacon.lit().await;
        let interrupt = scene.begin("interrupt", json!({}));
        let mut stops = join_all((0..5).map(|_| scene.call("job_stop", json!({"jobId": job})))).await;
        stops.push(scene.call("job_stop", json!({"jobId": job})).await);
        assert!(stops.iter().all(|stop| stop["state"] == state && stop.text == stops[0].text), "{stops:?}");
        assert_eq!(stops[0].text.contains("may have survived"), state == "LOST");
        let interrupt = interrupt.answer().await;
        assert_eq!((interrupt.string("jobState"), &interrupt["verified"]), (state, &json!(state == "STOPPED")));
        assert_eq!(scene.lab.interrupts(), number + 1);
    }
}

#[tokio::test]
async fn interrupt_stops_the_foreground_first_and_else_the_jobs() {
    let (scene, mut beacon) = on_web_1(json!({})).await;
    let mut jobs = Vec::new();
    for _ in 0..2 {
        scene.start_job("web-1", &beacon.endless()).await;
        jobs.push(beacon.lit().await);
    }
    let foreground = begin_exec(&scene, &beacon.endless());
    let process = beacon.lit().await;

    assert_eq!(scene.call("interrupt", json!({})).await.ok()["mode"], "shell");
    let stopped = foreground.answer().await.fails("COMMAND_INTERRUPTED");
    assert_eq!(stopped.string("delivery"), "ran");
    assert!(!process.is_running() && jobs.iter().all(|job| job.is_running()));

    let second = scene.call("interrupt", json!({})).await.ok();
    assert_eq!((second.string("mode"), &second["jobsStopped"]), ("job", &json!(2)));
    assert!(!jobs.iter().any(|job| job.is_running()));
    assert_eq!(scene.call("interrupt", json!({})).await.ok()["interrupted"], false);
    assert!(!scene.exec("true").await.ok().has_note("restarted"));
    assert_eq!(scene.lab.interrupts(), 3);
}

#[tokio::test]
async fn a_job_belongs_to_its_conversation() {
    let (mut scene, mut beacon) = on_web_1(json!({})).await;
    let job = scene.start_job("web-1", &beacon.endless()).await;
    let process = beacon.lit().await;
    scene.home.env.push(("JUMPSERVER_MCP_SESSION".into(), "other".into()));
    let other = scene.home.serve().await;
    other.read_job(&job, json!({})).await.fails("UNKNOWN_JOB");
    other.call("job_stop", json!({"jobId": job})).await.fails("UNKNOWN_JOB");
    other.call("interrupt", json!({})).await.fails("NOTHING_TO_INTERRUPT");
    other.call("close", json!({})).await.ok();
    assert_eq!(other.call("jobs", json!({})).await["count"], 0);
    assert!(process.is_running());
}

#[tokio::test]
async fn a_job_that_finds_no_host_is_audited_under_its_id() {
    let (scene, _) = on_web_1(json!({})).await;
    scene.call("job_start", json!({"target": "nowhere", "command": "uptime"})).await.fails("ASSET_NOT_FOUND");
    assert!(scene.home.audit().last().unwrap()["taskId"].as_str().unwrap().starts_with("jsjob_"));
}

#[tokio::test]
async fn a_ninth_job_is_refused_until_one_ends() {
    let (scene, mut beacon) = on_web_1(json!({})).await;
    let mut jobs = Vec::new();
    for _ in 0..8 {
        jobs.push(scene.start_job("web-1", &beacon.endless()).await);
        beacon.lit().await;
    }
    let ninth = scene.call("job_start", json!({"target": "web-1", "command": "echo ninth"})).await;
    assert_eq!(ninth.fails("SESSION_BUSY")["delivery"], "not_sent");
    assert!(!bastion_saw(&scene, "ninth") && scene.home.audit().last().unwrap()["taskId"].is_null());
    assert_eq!(scene.call("jobs", json!({})).await["count"], 8);
    scene.exec("true").await.ok();
    scene.call("job_stop", json!({"jobId": jobs[0]})).await.ok();
    scene.start_job("web-1", "echo ninth").await;
}

#[tokio::test]
async fn a_job_that_the_bastion_rejects_is_no_job() {
    let lab = two_hosts().rule("uptime", castellan_lab::RuleAction::Reject);
    let scene = Scene::start(lab, unguarded()).await;
    let refused = scene.call("job_start", json!({"target": "web-1", "command": "uptime"})).await;
    assert_eq!(refused.fails("BASTION_REJECTED")["delivery"], "not_sent");
    assert_eq!(scene.call("jobs", json!({})).await["count"], 0);
}

#[tokio::test]
async fn close_and_disarm_stop_everything() {
    let scene = Scene::start(two_hosts(), merged(unguarded(), json!({"requireArm": true}))).await;
    let mut beacon = Beacon::on(&scene.lab, "web-1");
    for (round, tool) in ["close", "disarm"].into_iter().enumerate() {
        scene.call("arm", json!({"confirm": true})).await.ok();
        let job = scene.start_job("web-1", &beacon.endless()).await;
        let foreground = scene.begin("run", json!({"target": "web-1", "command": beacon.endless(), "confirm": true}));
        let processes = [beacon.lit().await, beacon.lit().await];
        let queued = begin_exec(&scene, "echo queued");

        assert_eq!(scene.call(tool, json!({})).await.ok()["state"], "DISCONNECTED");
        assert!(!processes.iter().any(|process| process.is_running()));
        assert_eq!(scene.read_job(&job, json!({})).await.ok()["state"], "STOPPED");
        foreground.answer().await.fails("COMMAND_INTERRUPTED");
        assert!(queued.answer().await.is_error);
        scene.until("the link to close", |lab| lab.open_channels() + lab.open_connections() == 0).await;
        assert_eq!(scene.lab.interrupts(), 2 * (round + 1));
        assert!(!bastion_saw(&scene, "queued"));
    }
}

#[tokio::test]
async fn with_one_channel_a_job_borrows_the_conversations() {
    let scene = Scene::start(two_hosts().channel_cap(1), unguarded()).await;
    let mut beacon = Beacon::on(&scene.lab, "web-2");
    let before = scene.run("web-1", "mkdir work && cd work").await.ok();
    let job = scene.start_job("web-2", &beacon.endless()).await;
    beacon.lit().await;

    for tool in ["exec", "run", "job_start"] {
        let busy = scene.call(tool, json!({"target": "web-1", "command": "echo meanwhile"})).await;
        assert_eq!(busy.fails("SESSION_BUSY")["busyJobId"], job.as_str());
    }
    assert_eq!(scene.call("job_stop", json!({"jobId": job})).await.ok()["state"], "STOPPED");
    let after = scene.exec("pwd").await.ok();
    assert_eq!((after.string("target"), after.output().trim_end()), ("web-1", before.string("cwd")));
    assert!(after.has_note("restarted") && !bastion_saw(&scene, "meanwhile"));
    assert_eq!(scene.lab.connections(), 1);
}

#[tokio::test]
async fn a_long_command_becomes_a_job_and_keeps_its_shell() {
    let (scene, _) = on_web_1(json!({"replyWithin": 3})).await;
    let long = begin_exec(&scene, &format!("echo begun; {}; kept=yes; echo done", until_file("go")));
    let queued = begin_exec(&scene, "echo queued");
    let long = long.answer().await.ok();
    assert_eq!((long.string("commandStatus"), long.string("delivery"), long.output()), ("RUNNING", "ran", "begun\n"));
    assert!(long.text.contains("Do not repeat"));
    assert_eq!(queued.answer().await["delivery"], "not_sent");
    assert_eq!(scene.exec("echo meanwhile").await.fails("SESSION_BUSY")["busyJobId"], long["jobId"]);

    std::fs::write(scene.lab.home("web-1").join("go"), "").unwrap();
    let end = scene.job_end(long.string("jobId")).await;
    assert_eq!((end.string("state"), &end["exitCode"], end.output()), ("EXITED", &json!(0), "begun\ndone\n"));
    assert_eq!(scene.exec("echo $kept").await.ok().output(), "yes\n");
    assert!(!bastion_saw(&scene, "queued") && !bastion_saw(&scene, "meanwhile"));
}

#[tokio::test]
async fn a_command_that_became_a_job_keeps_its_timeout() {
    let (scene, _) = on_web_1(json!({"replyWithin": 3})).await;
    let long = scene.call("exec", json!({"command": "sleep 600", "timeout": 5, "confirm": true})).await.ok();
    let end = scene.job_end(long.string("jobId")).await;
    assert_eq!((end.string("state"), end.string("commandStatus")), ("STOPPED", "TIMEOUT"));
    assert!(!scene.exec("true").await.ok().has_note("restarted"));
    assert_eq!(scene.lab.interrupts(), 1);
}

#[tokio::test]
async fn a_cancelled_call_is_stopped_or_never_typed() {
    let (scene, mut beacon) = on_web_1(json!({})).await;
    let running = begin_exec(&scene, &beacon.endless());
    let process = beacon.lit().await;
    let (cancelled, kept) = (begin_exec(&scene, "echo cancelled"), begin_exec(&scene, "echo kept"));
    scene.cancel(&cancelled);
    scene.call("status", json!({})).await.ok();
    assert!(process.is_running() && scene.lab.interrupts() == 0);

    scene.cancel(&running);
    assert_eq!(kept.answer().await.ok().output(), "kept\n");
    assert!(!process.is_running() && !bastion_saw(&scene, "cancelled"));
    assert_eq!(scene.lab.interrupts(), 1);
    let stopped = scene.home.audit().into_iter().filter(|record| record["errorCode"] == "COMMAND_INTERRUPTED");
    assert_eq!(stopped.map(|record| record["delivery"].clone()).collect::<Vec<_>>(), ["not_sent", "ran"]);
}

#[tokio::test]
async fn pipelined_calls_run_in_the_order_they_were_sent() {
    let (scene, _) = on_web_1(json!({})).await;
    let calls = (1..=200).map(|number| {
        let tool = if number % 3 == 0 { "run" } else { "exec" };
        // A pattern is compiled on another thread.
        let budget = if number % 7 == 0 { json!({"grep": {"pattern": r"\w+"}}) } else { json!({}) };
        scene.begin(
            tool,
            json!({"target": "web-1", "command": "echo $((count += 1))", "confirm": true, "budget": budget}),
        )
    });
    for (number, call) in (1..).zip(calls.collect::<Vec<_>>()) {
        assert_eq!(call.answer().await.ok().output(), format!("{number}\n"));
    }
}

#[tokio::test]
async fn exec_stays_bound_to_the_target_it_was_sent_for() {
    let (scene, mut beacon) = on_web_1(json!({})).await;
    let wrong = scene.call("exec", json!({"target": "web-2", "command": "echo misplaced"})).await;
    assert_eq!(wrong.fails("TARGET_VERIFICATION_FAILED")["delivery"], "not_sent");

    let holding = begin_exec(&scene, &beacon.endless());
    beacon.lit().await;
    let switch = scene.begin("run", json!({"target": "web-2", "command": "true"}));
    let bound = begin_exec(&scene, "echo misplaced");
    scene.call("interrupt", json!({})).await.ok();
    holding.answer().await.fails("COMMAND_INTERRUPTED");
    switch.answer().await.ok();
    assert_eq!(bound.answer().await.fails("TARGET_VERIFICATION_FAILED")["delivery"], "not_sent");
    assert!(!bastion_saw(&scene, "misplaced"));
}
