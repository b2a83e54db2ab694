//! `batch`: when it is parallel, what a refusal costs, and what it leaves alone.

use serde_json::{Value, json};

use super::{HELD, column, fleet, hold, names, reached, refusals, release, whole_job};
use crate::support::{Scene, unguarded};

fn tasks(commands: &[&[&str]]) -> Value {
    let tasks = names(commands.len()).into_iter().zip(commands);
    json!({"tasks": tasks.map(|(target, commands)| json!({"target": target, "commands": commands})).collect::<Value>()})
}

/// The commands among `of` that the bastion saw, in order.
fn seen(scene: &Scene, of: &[&str]) -> Vec<String> {
    scene.lab.audit().into_iter().map(|entry| entry.command).filter(|command| of.contains(&command.as_str())).collect()
}

#[tokio::test]
async fn reads_run_in_parallel_and_leave_the_current_target_alone() {
    let scene = Scene::start(fleet(3), json!({"replyWithin": 0, "commandTimeout": 600})).await;
    scene.run("web-3", "cd /usr").await.ok();
    names(2).iter().for_each(|host| hold(&scene.lab, host));
    let pending = scene.begin("batch", tasks(&[&[HELD, "hostname"], &[HELD, "hostname"], &["cd /"]]));
    // In order, the second host would never be reached while the first is held.
    release(&scene.lab, "web-2").await;
    assert_eq!(scene.exec("pwd").await.ok().output(), "/usr\n");
    release(&scene.lab, "web-1").await;
    assert_eq!(
        column(&pending.answer().await.ok()["results"], "/commands/1/output"),
        json!(["web-1\n", "web-2\n", null])
    );
    assert_eq!(scene.exec("hostname; pwd").await.ok().output(), "web-3\n/usr\n");
}

#[tokio::test]
async fn one_write_puts_the_whole_batch_in_order() {
    let scene = Scene::start(fleet(3), unguarded()).await;
    let order = ["sleep 1", "touch first", "echo second", "echo third"];
    scene.call("batch", tasks(&[&order[..2], &order[2..3], &order[3..]])).await.ok();
    assert_eq!(seen(&scene, &order), order);
}

#[tokio::test]
async fn a_blocked_command_refuses_only_its_own_task() {
    let scene = Scene::start(fleet(3), json!({})).await;
    let answer =
        scene.call("batch", tasks(&[&["false", "hostname"], &["hostname", "touch made"], &["hostname"]])).await;
    let answer = answer.fails("COMMAND_BLOCKED");
    assert_eq!(column(&answer["results"], "/error/code"), json!([null, "COMMAND_BLOCKED", null]));
    assert_eq!(column(&answer["results"][0]["commands"], "/exitCode"), json!([1, 0]));
    assert_eq!(answer["results"][2]["commands"][0]["output"], "web-3\n");
    assert_eq!(refusals(&scene), json!([["web-2", "touch made", "BLOCKED"]]));
    assert!(scene.lab.entries().iter().all(|entry| entry.asset != "web-2"));
}

fn stop_on_error(batch: Value) -> Value {
    crate::support::merged(batch, json!({"stopOnError": true}))
}

#[tokio::test]
async fn with_stop_on_error_nothing_starts_after_a_failure() {
    // A batch of reads would otherwise run in parallel.
    for later in ["touch later", "echo later"] {
        let scene = Scene::start(fleet(3), unguarded()).await;
        let batch = stop_on_error(tasks(&[&["hostname"], &["hostname", "false", later], &[later]]));
        let answer = scene.call("batch", batch).await.fails("COMMAND_EXIT_NONZERO");
        assert_eq!(column(&answer["results"], "/error/code"), json!([null, null, "NOT_RUN"]));
        let commands = &answer["results"][1]["commands"];
        assert_eq!(column(commands, "/error/code"), json!([null, "COMMAND_EXIT_NONZERO", "NOT_RUN"]));
        assert_eq!(column(commands, "/delivery"), json!(["ran", "ran", "not_sent"]));
        assert_eq!(answer["errors"], 1);
        assert!(answer.text.contains("ended the batch at COMMAND_EXIT_NONZERO on web-2"), "{}", answer.text);
        assert_eq!(refusals(&scene), json!([["web-2", later, "error"], ["web-3", later, "error"]]));
        assert!(seen(&scene, &[later]).is_empty() && scene.lab.entries().iter().all(|entry| entry.asset != "web-3"));
    }
}

#[tokio::test]
async fn with_stop_on_error_a_host_that_cannot_be_entered_ends_the_batch() {
    let scene = Scene::start(fleet(2), unguarded()).await;
    let tasks = ["web-1", "nowhere", "web-2"].map(|target| json!({"target": target, "commands": ["touch made"]}));
    let answer = scene.call("batch", stop_on_error(json!({"tasks": tasks}))).await.fails("ASSET_NOT_FOUND");
    assert_eq!(column(&answer["results"], "/error/code"), json!([null, "ASSET_NOT_FOUND", "NOT_RUN"]));
    assert_eq!(seen(&scene, &["touch made"]).len(), 1);
}

#[tokio::test]
async fn with_stop_on_error_a_blocked_command_keeps_the_whole_batch_from_starting() {
    let scene = Scene::start(fleet(3), json!({})).await;
    let batch = stop_on_error(tasks(&[&["hostname"], &["touch made"], &["hostname"]]));
    let answer = scene.call("batch", batch).await.fails("COMMAND_BLOCKED");
    assert_eq!(column(&answer["results"], "/error/code"), json!(["NOT_RUN", "COMMAND_BLOCKED", "NOT_RUN"]));
    assert_eq!(scene.lab.login_attempts(), 0);
}

#[tokio::test]
async fn what_is_untyped_when_the_call_is_answered_never_runs() {
    let scene = Scene::start(fleet(2), crate::support::merged(unguarded(), json!({"replyWithin": 10}))).await;
    hold(&scene.lab, "web-1");
    let pending = scene.begin("batch", tasks(&[&[HELD, "touch late"], &["touch later"]]));
    let running = reached(&scene.lab, "web-1").await;
    let answer = pending.answer().await.fails("CALL_TIMEOUT");
    let commands = &answer["results"][0]["commands"];
    assert_eq!(column(commands, "/delivery"), json!(["ran", "not_sent"]));

    drop(running);
    assert_eq!(whole_job(&scene, commands[0]["jobId"].as_str().unwrap()).await.0, "EXITED");
    scene.until("the worker's shell to close", |lab| lab.open_shells() == 0).await;
    scene.call("close", json!({})).await.ok();
    assert_eq!(seen(&scene, &["touch late", "touch later"]), [""; 0]);
}

#[tokio::test]
async fn a_batch_completes_on_one_channel() {
    let scene = Scene::start(fleet(3).channel_cap(1), json!({})).await;
    scene.run("web-2", "cd /usr").await.ok();
    let answer = scene.call("batch", tasks(&[&["hostname"], &["hostname"], &["hostname"]])).await.ok();
    assert_eq!(column(&answer["results"], "/commands/0/output"), json!(["web-1\n", "web-2\n", "web-3\n"]));
    assert_eq!(scene.exec("hostname; pwd").await.ok().output(), "web-2\n/usr\n");
}
