//! Surveys that outlive their call, and every way of stopping one.

use castellan_lab::Lab;
use serde_json::{Value, json};

use super::{HELD, column, fleet, hold, names, reached, release, web, whole_job};
use crate::support::{Pending, Scene, patiently};

/// Three hosts, one at a time: the first answers, the second is held, and the third waits its turn.
async fn held_at_the_second_host(reply_within: u64) -> (Scene, Pending) {
    let lab = Lab::builder().assets([web(1).file("latch", "gathered\n"), web(2), web(3).file("latch", "last\n")]);
    let scene = Scene::start(lab, json!({"replyWithin": reply_within, "commandTimeout": 600})).await;
    hold(&scene.lab, "web-2");
    let pending =
        scene.begin("compare", json!({"targets": names(3), "command": HELD, "concurrency": 1, "format": "json"}));
    (scene, pending)
}

async fn assert_stopped_at_the_second_host(scene: &Scene, result: &Value) {
    assert_eq!((&result["stopped"], &result["results"][0]["lines"]), (&json!(true), &json!(["gathered"])), "{result}");
    assert_eq!(column(&result["results"], "/error/code"), json!([null, "COMMAND_INTERRUPTED", "COMMAND_INTERRUPTED"]));
    scene.until("the workers' shells to close", |lab| lab.open_shells() == 0).await;
    assert_eq!((scene.lab.interrupts(), scene.lab.entries().len()), (1, 2));
    scene.run("web-3", "true").await.ok();
}

#[tokio::test]
async fn a_slow_survey_carries_on_as_a_job() {
    let (scene, pending) = held_at_the_second_host(1).await;
    let answer = pending.answer().await.ok();
    assert_eq!(answer["state"], "RUNNING");
    release(&scene.lab, "web-2").await;
    let (state, output) = whole_job(&scene, answer.string("jobId")).await;
    let result: Value = serde_json::from_str(&output).unwrap();
    assert_eq!((state.as_str(), column(&result["results"], "/lines")), ("EXITED", json!([["gathered"], [], ["last"]])));
}

#[tokio::test]
async fn interrupt_returns_what_was_gathered() {
    let (scene, pending) = held_at_the_second_host(0).await;
    let _running = reached(&scene.lab, "web-2").await;
    assert_eq!(scene.call("interrupt", json!({})).await.ok()["interrupted"], true);
    assert_stopped_at_the_second_host(&scene, &pending.answer().await.ok().data).await;
}

#[tokio::test]
async fn job_stop_keeps_what_was_gathered() {
    let (scene, pending) = held_at_the_second_host(1).await;
    let answer = pending.answer().await.ok();
    let _running = reached(&scene.lab, "web-2").await;
    assert_eq!(scene.call("job_stop", json!({"jobId": answer["jobId"]})).await.ok()["state"], "STOPPED");
    let (_, output) = whole_job(&scene, answer.string("jobId")).await;
    assert_stopped_at_the_second_host(&scene, &serde_json::from_str(&output).unwrap()).await;
}

#[tokio::test]
async fn a_cancelled_call_leaves_what_was_gathered_as_a_job() {
    let (scene, pending) = held_at_the_second_host(0).await;
    let _running = reached(&scene.lab, "web-2").await;
    scene.cancel(&pending);
    // A cancelled call gets no answer, so nothing announces the job.
    let listed = async {
        loop {
            if let Some(id) = scene.call("jobs", json!({})).await["jobs"][0]["jobId"].as_str() {
                return id.to_owned();
            }
        }
    };
    let (state, output) = whole_job(&scene, &patiently("the job", listed).await).await;
    assert_eq!(state, "STOPPED");
    assert_stopped_at_the_second_host(&scene, &serde_json::from_str(&output).unwrap()).await;
}

#[tokio::test]
async fn a_stopped_capture_does_not_replace_the_baseline() {
    let scene = Scene::start(fleet(1).asset(web(2).program("nproc", HELD)), json!({"replyWithin": 0})).await;
    hold(&scene.lab, "web-2");
    let capture = |targets| json!({"name": "b", "targets": targets, "profile": "basic", "overwrite": true});
    scene.call("baseline_capture", capture(names(1))).await.ok();
    let saved = || std::fs::read_to_string(scene.home.path("data/baselines/b.json")).unwrap();
    let before = saved();

    let pending = scene.begin("baseline_capture", capture(names(2)));
    let _running = reached(&scene.lab, "web-2").await;
    scene.call("interrupt", json!({})).await.ok();
    pending.answer().await.fails("COMMAND_INTERRUPTED");
    assert_eq!(saved(), before);
}
