//! Calls that a client sends without waiting for answers take effect in the order they were sent.

use serde_json::json;

use crate::support::{Scene, merged, two_hosts, unguarded};

const ENDLESS: &str = "tail -f /dev/null";

#[tokio::test]
async fn an_interrupt_stops_the_call_sent_just_before_it() {
    let scene = Scene::start(two_hosts(), unguarded()).await;
    scene.run("web-1", "true").await.ok();
    // This many commands are judged on another thread.
    let tasks = vec![json!({"target": "web-2", "commands": vec![ENDLESS; 10]}); 5];
    let calls = [
        ("run", json!({"target": "web-1", "command": ENDLESS})),
        ("exec", json!({"command": ENDLESS})),
        ("batch", json!({"tasks": tasks})),
    ];
    for (tool, arguments) in calls.iter().cycle().take(15) {
        let (work, interrupt) = (scene.begin(tool, arguments.clone()), scene.begin("interrupt", json!({})));
        assert_eq!(interrupt.answer().await.ok()["mode"], "shell", "{tool}");
        work.answer().await.fails("COMMAND_INTERRUPTED");
    }
}

#[tokio::test]
async fn a_disarm_undoes_the_arm_sent_just_before_it() {
    let scene = Scene::start(two_hosts(), merged(unguarded(), json!({"requireArm": true}))).await;
    for _ in 0..10 {
        let (arm, disarm) = (scene.begin("arm", json!({"confirm": true})), scene.begin("disarm", json!({})));
        arm.answer().await;
        disarm.answer().await.ok();
        scene.run("web-1", "true").await.fails("JUMPSERVER_NOT_ARMED");
    }
}

#[tokio::test]
async fn listing_assets_keeps_the_shell_of_the_run_sent_just_before_it() {
    let scene = Scene::start(two_hosts(), unguarded()).await;
    for _ in 0..5 {
        scene.call("connect", json!({})).await.ok();
        let run = scene.begin("run", json!({"target": "web-1", "command": "kept=yes", "confirm": true}));
        scene.call("assets", json!({"refresh": true})).await.ok();
        run.answer().await.ok();
        assert_eq!(scene.exec("echo $kept").await.ok().output(), "yes\n");
        scene.call("close", json!({})).await.ok();
    }
}

#[tokio::test]
async fn the_gate_comes_before_the_limit_on_jobs() {
    let scene = Scene::start(two_hosts(), json!({})).await;
    for _ in 0..8 {
        scene.start_job("web-1", ENDLESS).await;
    }
    scene.call("job_start", json!({"target": "web-1", "command": "touch a"})).await.fails("COMMAND_BLOCKED");
    assert_eq!(scene.home.audit().last().unwrap()["result"], "BLOCKED");
}
