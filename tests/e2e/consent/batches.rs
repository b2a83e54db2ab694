//! A batch's later commands, when an earlier one is not let through.

use castellan_lab::RuleAction;

use super::*;

pub(super) const BACKUP: &str = "echo backup >> tally";
pub(super) const TRUNCATE: &str = "echo truncate >> tally";

pub(super) fn batch_of(commands: &[&str]) -> Value {
    json!({"tasks": [{"target": "web-1", "commands": commands}]})
}

fn confirmed(batch: &Value) -> Value {
    merged(batch.clone(), json!({"confirm": true}))
}

/// The error code of each command of the first task.
pub(super) fn codes(answer: &Answer) -> Value {
    answer["results"][0]["commands"].as_array().unwrap().iter().map(|row| row["error"]["code"].clone()).collect()
}

/// Sends the batch, and gives the ids of the approvals that it lacks.
async fn ask<const N: usize>(client: &Client, home: &Home, batch: &Value) -> [String; N] {
    client.call("batch", batch.clone()).await.fails(NEEDS_APPROVAL);
    waiting_ids(home).await.try_into().unwrap()
}

#[tokio::test]
async fn an_approved_command_does_not_follow_a_denied_one_and_loses_its_approval() {
    for is_in_console in [false, true] {
        let lab = two_hosts().start().await.unwrap();
        let home = Home::with_lab(&lab, auto(json!({}))).with_console();
        let (client, batch) = (home.serve().await, batch_of(&[BACKUP, TRUNCATE, "hostname"]));
        let ids: [_; 2] = ask(&client, &home, &batch).await;
        for (verb, id) in ["deny", "approve"].into_iter().zip(ids) {
            if is_in_console {
                home.operator(&[]).await.post(&format!("/api/approvals/{verb}"), json!({"id": id})).await.ok();
            } else {
                cli_ok(&home, &[verb, &id]).await;
            }
        }
        let answer = client.call("batch", batch).await.fails(NEEDS_APPROVAL);
        assert_eq!(codes(&answer), json!([NEEDS_APPROVAL, "NOT_RUN", null]));
        assert_holds(&answer.text, &["an earlier command of this task was denied"]);
        let [record] = &records(&home, "errorCode", "NOT_RUN")[..] else { panic!("{:#?}", home.audit()) };
        assert_eq!([&record["command"], &record["delivery"]], [TRUNCATE, "not_sent"]);

        refused(&client, TRUNCATE).await;
        assert_eq!(runs(&lab), 0);
    }
}

#[tokio::test]
async fn an_approved_command_waits_for_an_unanswered_one_and_keeps_its_approval() {
    let (scene, batch) = (auto_scene().await, batch_of(&[BACKUP, TRUNCATE]));
    let [backup, truncate] = ask(&scene, &scene.home, &batch).await;
    cli_ok(&scene.home, &["approve", &truncate]).await;
    assert_eq!(codes(&scene.call("batch", batch.clone()).await), json!([NEEDS_APPROVAL, "NOT_RUN"]));
    cli_ok(&scene.home, &["approve", &backup]).await;
    scene.call("batch", batch).await.ok();
    assert_eq!(file(&scene.lab, "web-1", "tally"), "backup\ntruncate\n");
}

#[tokio::test]
async fn confirm_does_not_pass_a_denied_command_and_other_tasks_go_on() {
    let scene = Scene::start(two_hosts(), auto(json!({"approval": "confirm"}))).await;
    cli_ok(&scene.home, &["deny", &refused(&scene, BACKUP).await]).await;
    let tasks = ["web-1", "web-2"].map(|target| json!({"target": target, "commands": [BACKUP, TRUNCATE]}));
    let answer = scene.call("batch", confirmed(&json!({"tasks": tasks}))).await;
    assert_eq!(codes(&answer), json!([NEEDS_APPROVAL, "NOT_RUN"]));
    assert_eq!(["web-1", "web-2"].map(|host| file(&scene.lab, host, "tally")), ["", "backup\ntruncate\n"]);
}

#[tokio::test]
async fn no_write_passes_a_command_that_only_a_person_can_approve() {
    for (mode, code) in [("AUTO", NEEDS_APPROVAL), ("FULL_ACCESS", "NOT_RUN")] {
        let scene = Scene::start(with_mkfs(), json!({"permissionMode": mode})).await;
        let batch = confirmed(&batch_of(&[MKFS, TRUNCATE]));
        for _ in 0..2 {
            assert_eq!(codes(&scene.call("batch", batch.clone()).await), json!([NEEDS_APPROVAL, code]), "{mode}");
        }
        cli_ok(&scene.home, &["approve", &waiting_ids(&scene.home).await[0]]).await;
        scene.call("batch", batch).await.ok();
        assert_eq!(file(&scene.lab, "web-1", "tally"), "ran\ntruncate\n");
    }
}

#[tokio::test]
async fn no_write_follows_a_command_that_the_bastion_rejects() {
    let scene = Scene::start(two_hosts().rule("backup", RuleAction::Reject), crate::support::unguarded()).await;
    let answer = scene.call("batch", batch_of(&[BACKUP, TRUNCATE])).await;
    assert_eq!((codes(&answer), runs(&scene.lab)), (json!(["BASTION_REJECTED", "NOT_RUN"]), 0));
}

#[tokio::test]
async fn with_stop_on_error_an_open_approval_holds_every_host_and_a_denial_ends_the_batch() {
    for (verb, expected) in [("approve", 1), ("deny", 0)] {
        let scene = auto_scene().await;
        let tasks = ["web-1", "web-2"].map(|target| json!({"target": target, "commands": [TALLY]}));
        let batch = json!({"tasks": tasks, "stopOnError": true});
        let [first, second] = ask(&scene, &scene.home, &batch).await;
        cli_ok(&scene.home, &["approve", &second]).await;
        let answer = scene.call("batch", batch.clone()).await.fails(NEEDS_APPROVAL);
        assert_eq!(answer["results"][1]["commands"][0]["error"]["code"], "NOT_RUN");

        cli_ok(&scene.home, &[verb, &first]).await;
        scene.call("batch", batch).await;
        assert_eq!(["web-1", "web-2"].map(|host| file(&scene.lab, host, "tally").lines().count()), [expected; 2]);
    }
}
