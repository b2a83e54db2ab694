//! Rollbacks and undos that meet trouble of their own.

use super::*;

const STOP: &str = "echo stop >>work/log";
const START: &str = "echo start >>work/log";

async fn change(client: &Client, home: &Home, steps: Value, more: Value) -> Answer {
    client.finished(home, "change", merged(json!({"hosts": "local", "reason": "test", "steps": steps}), more)).await
}

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.path("work").join(name)).unwrap()
}

#[tokio::test]
async fn an_undo_that_fails_does_not_keep_the_earlier_ones_from_running_and_is_not_repeated() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let steps = json!([{"run": STOP, "undo": START}, {"run": "mkdir work/no/such", "undo": "echo try >>work/log; rmdir work/no/such"}]);
    let failed = change(&client, &home, steps.clone(), json!({})).await;
    assert_eq!((failed.each("outcome"), read(&home, "log").as_str()), (json!(["failed"]), "stop\ntry\nstart\n"));
    assert_holds(&client.undo(&home, &failed).await.ok().text, &["unchanged", "the `undo` of step 2 has failed"]);

    fs::remove_file(home.path("work/log")).unwrap();
    let stopped = change(&client, &home, steps, json!({"onFailure": "stop"})).await;
    assert_holds(&client.undo(&home, &stopped).await.text, &["undoing step 2", "again goes on"]);
    client.undo(&home, &stopped).await.ok();
    assert_eq!(read(&home, "log"), "stop\ntry\nstart\n");
}

#[tokio::test]
async fn a_file_that_cannot_be_restored_does_not_keep_the_undo_commands_from_running() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let steps =
        json!([{"run": STOP, "undo": START}, {"path": "work/f", "content": "a\n"}, {"run": "echo b >>work/f; false"}]);
    let failed = change(&client, &home, steps, json!({})).await;
    assert_eq!(
        (failed.each("outcome"), read(&home, "log").as_str(), read(&home, "f").as_str()),
        (json!(["failed"]), "stop\nstart\n", "a\nb\n")
    );
    assert!(
        failed.text.contains("not all files are back: FILE_CHANGED") && !failed.text.contains("goes on"),
        "{}",
        failed.text
    );
}

#[tokio::test]
async fn a_folder_that_a_command_made_is_left_to_its_undo_and_a_cd_does_not_last() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let steps =
        json!([{"run": "cd work && mkdir new", "undo": "rmdir work/new"}, {"path": "work/new/deep/x", "content": "x"}]);
    let changed = change(&client, &home, steps, json!({"check": "cd work/new"})).await.ok();
    assert_holds(client.run_on("local", "ls").await.printed(), &["work"]);
    client.undo(&home, &changed).await.ok();
    assert_eq!(names_in(home.path("work")), [""; 0]);
}

#[tokio::test]
async fn neither_the_backup_limit_nor_a_lost_directory_keeps_files_from_coming_back() {
    let (home, client) = local("FULL_ACCESS", json!({"backups": {"maxMiB": 1}, "transferDirs": ["~"]})).await;
    let file = home.path("data.bin");
    fs::write(&file, noise(600_000, 1)).unwrap();
    fs::write(home.path("new.bin"), noise(600_000, 2)).unwrap();
    client.run_on("local", "cd work").await.ok();
    let changed = change(
        &client,
        &home,
        json!([{"path": file, "localPath": "new.bin"}, {"run": "true", "undo": "true"}]),
        json!({}),
    )
    .await
    .ok();
    client.finish().await;
    fs::remove_dir(home.path("work")).unwrap();
    let client = home.serve().await;
    let undone = client.undo(&home, &changed).await.ok();
    assert!(fs::read(&file).unwrap() == noise(600_000, 1) && undone.text.contains("is gone"), "{}", undone.text);
}

#[tokio::test]
async fn a_change_that_was_applied_again_names_the_one_to_undo() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let written = client.fleet("file_write", on_local("work/f", json!({"content": "a"}))).await.ok();
    let again = client.undo(&home, &client.undo(&home, &written).await.ok()).await.ok();
    assert_holds(&client.undo(&home, &written).await.fails("INVALID_ARGUMENT").text, &[again.string("changeId")]);
    client.undo(&home, &again).await.ok();
    assert_eq!(client.undo(&home, &written).await.ok().each("outcome"), json!(["unchanged"]));
}

#[tokio::test]
async fn what_a_diff_hides_or_an_undo_would_lose_is_said_beforehand() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    fs::write(home.path("work/one"), "x\n").unwrap();
    fs::hard_link(home.path("work/one"), home.path("work/two")).unwrap();
    let steps = json!([{"path": "work/env.sh", "content": "DB_PASSWORD=$(touch${IFS}ran1)\n"}, {"path": "work/two", "remove": true}]);
    assert_holds(
        &change(&client, &home, steps, json!({"dryRun": true})).await.text,
        &["masked value holds shell syntax", "hard link"],
    );
    let same =
        change(&client, &home, json!([{"path": "work/one", "content": "x\n"}]), json!({"check": "false"})).await.ok();
    assert_holds(&same.text, &["the check was not run"]);
    let rewritten = json!([{"path": "work/new", "content": "a\n", "validate": "echo b >>%s"}]);
    assert_holds(
        &change(&client, &home, rewritten, json!({})).await.fails("WRITE_FAILED").text,
        &["validate has altered it"],
    );
    assert_eq!(names_in(home.path("work")), ["one", "two"]);
}
