//! Plans, waves, failures and stops, on the lab's hosts.

use super::*;
use crate::support::{Scene, eventually};

async fn shop(hosts: usize, mode: &str) -> Scene {
    let scene = Scene::start(web_hosts(hosts), config(mode, json!({}))).await;
    (1..=hosts)
        .for_each(|number| fs::write(scene.lab.home(format!("web-{number}")).join("app.conf"), "pool = 2\n").unwrap());
    scene
}

fn on_each(scene: &Scene, hosts: usize, name: &str) -> Vec<String> {
    (1..=hosts)
        .map(|number| fs::read_to_string(scene.lab.home(format!("web-{number}")).join(name)).unwrap_or_default())
        .collect()
}

/// An edit, and then `commands`.
fn change(commands: Value, more: Value) -> Value {
    let edit = json!({"path": "app.conf", "old": "pool = 2", "new": "pool = 20"});
    let steps: Vec<Value> = [edit].into_iter().chain(commands.as_array().unwrap().iter().cloned()).collect();
    merged(json!({"hosts": "web-*", "reason": "the pool is exhausted", "steps": steps}), more)
}

fn noted(word: &str) -> Value {
    json!({"run": format!("echo {word} >>ran"), "undo": format!("echo un{word} >>ran")})
}

#[tokio::test]
async fn a_dry_run_shows_folded_diffs_in_any_mode_and_changes_nothing() {
    let scene = shop(3, "READ_ONLY").await;
    let planned = scene.fleet("change", change(json!([noted("a")]), json!({"dryRun": true}))).await.ok();
    assert_holds(&planned.text, &["dry run", "MODIFY", "READ_ONLY", "Waves: 1, 1, 1", "+pool = 20", "run echo a"]);
    assert!(planned["changeId"].is_null() && !scene.home.path("data/changes").exists());
    let blocked = scene.fleet("change", change(json!([]), json!({}))).await.fails("COMMAND_BLOCKED");
    assert_holds(&blocked.text, &["give the host the mode AUTO"]);
    assert_eq!(blocked.each("outcome"), json!(["untouched", "untouched", "untouched"]));
    assert_eq!(
        scene.home.audit().last().map(|record| json!([record["operation"], record["result"]])),
        Some(json!(["change", "BLOCKED"]))
    );
    assert_eq!(on_each(&scene, 3, "app.conf"), ["pool = 2\n"; 3]);
}

#[tokio::test]
async fn one_host_that_cannot_take_the_change_fails_the_plan_and_a_denial_sends_nothing() {
    let scene = shop(3, "AUTO").await;
    fs::write(scene.lab.home("web-3").join("app.conf"), "pool = 5\n").unwrap();
    let refused = scene.fleet("change", change(json!([noted("a")]), json!({}))).await.fails("EDIT_REFUSED");
    assert_eq!(refused.each("code"), json!([null, null, "EDIT_REFUSED"]));

    let waiting = scene.fleet("change", change(json!([noted("a")]), json!({"hosts": "web-1,web-2"}))).await;
    assert!(scene.home.cli(&["deny", waiting.string("approvalId")]).await.status.success());
    scene.read_until(&waiting, |read| !read.is_unfinished()).await.fails("COMMAND_APPROVAL_REQUIRED");
    assert_eq!(
        (on_each(&scene, 2, "app.conf"), on_each(&scene, 3, "ran").concat()),
        (vec!["pool = 2\n".to_owned(); 2], String::new())
    );
    for steps in [
        json!([]),
        json!([{"path": "x"}]),
        json!([{"run": "true", "path": "x", "content": "y"}]),
        json!([{"undo": "true"}]),
    ] {
        scene
            .fleet("change", json!({"hosts": "web-1", "reason": "test", "steps": steps}))
            .await
            .fails("INVALID_ARGUMENT");
    }
}

#[tokio::test]
async fn a_failure_starts_no_further_wave_and_undoes_the_commands_that_ran_last_first() {
    let scene = shop(5, "AUTO").await;
    fs::write(scene.lab.home("web-3").join("broken"), "").unwrap();
    let commands = json!([noted("a"), noted("b"), {"run": "! ls broken 2>/dev/null"}, noted("c")]);
    let failed = scene.finished(&scene.home, "change", change(commands.clone(), json!({"waves": [1, 2]}))).await;
    assert_eq!(
        failed.each("outcome"),
        json!(["rolled_back", "rolled_back", "rolled_back", "untouched", "untouched"]),
        "{}",
        failed.text
    );
    assert!(failed.is_error && failed.text.contains("step 4") && failed.text.contains("\nbroken"), "{}", failed.text);
    let whole = "a\nb\nc\nunc\nunb\nuna\n";
    assert_eq!(on_each(&scene, 5, "ran"), [whole, whole, "a\nb\nunb\nuna\n", "", ""]);
    assert_eq!((on_each(&scene, 5, "app.conf"), approvals_given(&scene.home)), (vec!["pool = 2\n".to_owned(); 5], 1));
    assert_eq!(scene.undo(&scene.home, &failed).await.ok().each("outcome"), json!(vec!["unchanged"; 5]));
    let of_change = |record: &&Value| record["batchId"] == failed["changeId"] && record["operation"] == "run";
    assert!(scene.home.audit().iter().filter(of_change).all(|record| record["approvedBy"] == "cli"));

    let stays = json!({"hosts": "web-4,web-3,web-5", "onFailure": "stop"});
    let stopped = scene.finished(&scene.home, "change", change(commands, stays)).await;
    assert_eq!(stopped.each("outcome"), json!(["applied", "failed", "untouched"]));
    assert_eq!(on_each(&scene, 5, "app.conf")[2..], ["pool = 20\n", "pool = 20\n", "pool = 2\n"]);
    scene.finished(&scene.home, "undo", json!({"changeId": stopped["changeId"], "hosts": "web-3"})).await.ok();
    assert_eq!(on_each(&scene, 5, "app.conf")[2..], ["pool = 2\n", "pool = 20\n", "pool = 2\n"]);
    scene.undo(&scene.home, &stopped).await.ok();
    assert_eq!(on_each(&scene, 5, "ran")[2..], ["a\nb\nunb\nuna\n".repeat(2).as_str(), whole, ""]);
}

#[tokio::test]
async fn the_check_is_retried_until_it_passes() {
    let scene = shop(1, "FULL_ACCESS").await;
    let check = json!({"check": "echo x >>tries && test $(wc -l <tries) = 3", "checkTimeout": 600});
    scene.finished(&scene.home, "change", change(json!([]), check)).await.ok();
    assert_eq!(on_each(&scene, 1, "tries"), ["x\nx\nx\n"]);
}

#[tokio::test]
async fn stopping_a_change_rolls_it_back() {
    let scene = shop(2, "AUTO").await;
    let slow = json!([{"run": "echo slow >>ran; sleep 600", "undo": "echo unslow >>ran", "timeout": 900}]);
    let waiting = scene.fleet("change", change(slow, json!({}))).await;
    assert!(scene.home.cli(&["approve", waiting.string("approvalId")]).await.status.success());
    eventually("the slow step", || on_each(&scene, 1, "ran") == ["slow\n"]).await;
    let running = scene.fleet("job_read", json!({"jobId": waiting["jobId"]})).await;
    assert_holds(&running.text, &["applying: web-1", "waiting: web-2"]);
    scene.fleet("undo", json!({"changeId": running["changeId"]})).await.fails("SESSION_BUSY");
    let stopped = scene.fleet("job_stop", json!({"jobId": waiting["jobId"]})).await;
    assert_eq!(stopped.each("outcome"), json!(["rolled_back", "untouched"]), "{}", stopped.text);
    assert_eq!(
        (on_each(&scene, 2, "ran").concat().as_str(), on_each(&scene, 1, "app.conf").concat().as_str()),
        ("slow\nunslow\n", "pool = 2\n")
    );
}

#[tokio::test]
async fn a_change_that_its_server_left_is_reported_at_the_next_start_and_can_be_undone() {
    let Scene { client, home, lab } = shop(2, "FULL_ACCESS").await;
    let ran = lab.home("web-1").join("ran");
    let slow = json!([{"run": "echo slow >>ran; sleep 600", "undo": "echo unslow >>ran", "timeout": 900}]);
    let _pending = client.begin_fleet("change", change(slow, json!({})));
    eventually("the slow step", || ran.exists()).await;
    client.finish().await;

    let client = home.serve().await;
    let id = names_in(home.path("data/changes")).remove(0);
    assert_holds(&client.run_on("web-2", "true").await.text, &[&id, "cut off", "untouched: web-2"]);
    assert_eq!(fs::read_to_string(lab.home("web-1").join("app.conf")).unwrap(), "pool = 20\n");
    client.finished(&home, "undo", json!({"changeId": id})).await.ok();
    assert_eq!(fs::read_to_string(ran).unwrap(), "slow\nunslow\n");
    assert_eq!(fs::read_to_string(lab.home("web-1").join("app.conf")).unwrap(), "pool = 2\n");
    assert!(!client.fleet("hosts", json!({})).await.text.contains(&id));
    assert_holds(&client.finish().await.1, &[&id]);
}

#[tokio::test]
async fn a_host_under_two_names_is_changed_once() {
    let scene = shop(1, "FULL_ACCESS").await;
    let changed = scene.fleet("change", change(json!([noted("a")]), json!({"hosts": "web-1,203.0.113.1"}))).await.ok();
    assert_eq!(
        (changed.each("outcome"), on_each(&scene, 1, "ran").concat().as_str()),
        (json!(["applied", "applied"]), "a\n")
    );
}
