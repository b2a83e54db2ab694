//! What the audit holds after real runs, crashes, tampering and a full disk.

use std::fs;

use super::*;
use crate::support::unguarded;

const OLD_LOG: &str = "{\"timestamp\":\"2025-01-01T00:00:00.000Z\",\"operation\":\"exec\",\"result\":\"COMPLETED\"}\n\
                       {\"timestamp\":\"2025-01-01T00:00:01.000Z\",\"operation\":\"close\",\"result\":\"ok\"}\n";

#[tokio::test]
async fn every_refusal_is_one_record() {
    for (config, code, result) in [
        (json!({}), "COMMAND_BLOCKED", "BLOCKED"),
        (auto(json!({"deniedTargets": ["web-1"]})), "TARGET_DENIED", "BLOCKED"),
        (auto(json!({"deniedTargets": ["203.0.113.1"]})), "TARGET_DENIED", "BLOCKED"),
        (auto(json!({"requireArm": true})), "JUMPSERVER_NOT_ARMED", "BLOCKED"),
        (auto(json!({})), NEEDS_APPROVAL, "PENDING"),
    ] {
        let scene = Scene::start(two_hosts(), config.clone()).await;
        let mut calls = vec![
            ("run", on_web1(TALLY)),
            ("job_start", on_web1(TALLY)),
            ("batch", json!({"tasks": [{"target": "web-1", "commands": [TALLY]}]})),
        ];
        if code == "TARGET_DENIED" {
            calls.push(("enter", json!({"target": "web-1"})));
        } else {
            scene.run("web-1", "true").await;
            calls.push(("exec", json!({"command": TALLY})));
        }
        for (tool, arguments) in calls {
            let pending = scene.begin(tool, arguments);
            let id = pending.id.to_string();
            pending.answer().await.fails(code);
            let [record] = &records(&scene.home, "toolCallId", &id)[..] else {
                panic!("{tool} under {config}: {:#?}", scene.home.audit())
            };
            assert_eq!((&record["result"], &record["errorCode"]), (&json!(result), &json!(code)), "{record}");
            assert_eq!(record["approvalResult"], if result == "PENDING" { "pending" } else { "none" });
            assert!(record["refusalReason"].is_string() && record["exitCode"].is_null(), "{record}");
            assert!(record["approvedBy"].is_null(), "{record}");
        }
        assert_eq!(runs(&scene.lab), 0);
    }
}

#[tokio::test]
async fn an_intent_comes_before_its_result_and_survives_a_kill() {
    let Scene { client, home, lab } = Scene::start(two_hosts(), unguarded()).await;
    client.run("web-1", "true").await.ok();
    client.exec("mkfifo started").await.ok();
    let [_, intent, result] = &home.audit()[..] else { panic!("{:#?}", home.audit()) };
    assert_eq!((&intent["operation"], &result["result"]), (&json!("intent"), &json!("SUCCESS")));
    assert!(intent["intentId"].is_string() && intent["intentId"] == result["intentId"]);

    let command = "echo now > started; sleep 100";
    let _running = client.begin("exec", json!({"command": command}));
    tokio::fs::read(lab.home("web-1").join("started")).await.unwrap();
    super::control::end_with(client, rustix::process::Signal::KILL).await;
    let [intent] = &records(&home, "command", command)[..] else { panic!("{:#?}", home.audit()) };
    assert_eq!((&intent["operation"], &intent["target"]), (&json!("intent"), &json!("web-1")));
    assert_holds(&cli_ok(&home, &["audit", "verify"]).await, &["intact", "1 intent(s) with no result", command]);
}

#[tokio::test]
async fn verify_locates_an_edited_a_dropped_and_a_reordered_record() {
    let scene = Scene::start(two_hosts(), json!({})).await;
    for n in 1..=6 {
        scene.run("web-1", &format!("echo {n}")).await.ok();
    }
    assert_holds(&cli_ok(&scene.home, &["audit", "verify"]).await, &["intact: 6 record(s)"]);
    let path = scene.home.path("data/audit.jsonl");
    let log = fs::read_to_string(&path).unwrap();
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    let picked = |order: &[usize]| order.iter().map(|n| lines[n - 1]).collect::<String>();
    for (tampered, finding) in [
        (log.replace("echo 3", "echo 9"), "audit.jsonl:3: this record was edited"),
        (picked(&[1, 2, 3, 5, 6]), "audit.jsonl:4: 1 record(s) missing"),
        (picked(&[1, 3, 2, 4, 5, 6]), "audit.jsonl:3: this record is out of order"),
    ] {
        fs::write(&path, tampered).unwrap();
        let (intact, printed) = cli(&scene.home, &["audit", "verify"]).await;
        assert!(!intact && printed.contains(finding), "{printed}");
    }
}

#[tokio::test]
async fn several_processes_continue_an_old_log_with_a_torn_end() {
    continue_with_a_torn_end(OLD_LOG).await;
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn several_processes_continue_the_reference_log() {
    let reference = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let sample = std::path::Path::new(&reference).join("jumpserver-samples/audit.jsonl");
    continue_with_a_torn_end(&fs::read_to_string(sample).unwrap()).await;
}

async fn continue_with_a_torn_end(old: &str) {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, json!({}));
    let path = home.path("data/audit.jsonl");
    fs::create_dir_all(home.path("data")).unwrap();
    fs::write(&path, format!("{old}{{\"timestamp\":\"20")).unwrap();
    let process = async || {
        let client = home.serve().await;
        for _ in 0..25 {
            client.run("web-1", TALLY).await.fails("COMMAND_BLOCKED");
        }
    };
    tokio::join!(process(), process(), process(), process());
    let total = format!("intact: {} record(s)", old.lines().count() + 100);
    assert_holds(&cli_ok(&home, &["audit", "verify"]).await, &[&total, "1 torn line(s)"]);

    fs::write(&path, fs::read_to_string(&path).unwrap().replacen("\"operation\"", "\"Operation\"", 1)).unwrap();
    let (intact, printed) = cli(&home, &["audit", "verify"]).await;
    assert!(!intact && printed.contains("audit.jsonl:1: the unchained lines"), "{printed}");
}

#[cfg(target_os = "linux")]
async fn on_a_full_disk(config: Value) -> Scene {
    let scene = Scene::start(two_hosts(), config).await;
    fs::create_dir_all(scene.home.path("data")).unwrap();
    std::os::unix::fs::symlink("/dev/full", scene.home.path("data/audit.jsonl")).unwrap();
    scene
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_changes_no_decision() {
    for (config, code) in [
        (json!({}), "COMMAND_BLOCKED"),
        (auto(json!({"approval": "human"})), NEEDS_APPROVAL),
        (merged(unguarded(), json!({"deniedTargets": ["203.0.113.1"]})), "TARGET_DENIED"),
        (merged(unguarded(), json!({"requireArm": true})), "JUMPSERVER_NOT_ARMED"),
    ] {
        let scene = on_a_full_disk(config).await;
        for _ in 0..2 {
            scene.run("web-1", TALLY).await.fails(code);
        }
        assert_eq!(runs(&scene.lab), 0);
        assert_holds(&scene.client.finish().await.1, &["No space left"]);
    }
    let scene = on_a_full_disk(unguarded()).await;
    scene.run("web-1", TALLY).await.ok();
    assert_eq!(runs(&scene.lab), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn with_require_audit_only_reads_run_until_the_log_can_be_written() {
    let scene = on_a_full_disk(merged(unguarded(), json!({"requireAudit": true}))).await;
    scene.run("web-1", "true").await.ok();
    assert_holds(&scene.run("web-1", TALLY).await.fails("AUDIT_UNAVAILABLE").text, &["No space left"]);
    scene.call("job_start", on_web1(TALLY)).await.fails("AUDIT_UNAVAILABLE");
    scene.call("batch", json!({"tasks": [{"target": "web-1", "commands": [TALLY]}]})).await.fails("AUDIT_UNAVAILABLE");
    assert_eq!(runs(&scene.lab), 0);

    fs::remove_file(scene.home.path("data/audit.jsonl")).unwrap();
    scene.run("web-1", TALLY).await.ok();
    assert_eq!((runs(&scene.lab), records(&scene.home, "operation", "intent").len()), (1, 1));
}
