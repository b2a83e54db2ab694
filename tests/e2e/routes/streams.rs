//! Standard error apart from standard output.

use super::*;
use crate::support::Answer;

#[track_caller]
fn streams(answer: &Answer) -> (&str, &str) {
    (answer.output(), answer.string("stderr"))
}

/// What must hold in any shell with a relay.
pub(super) async fn keeps_them_apart(client: &Client, target: &str) {
    let run = async |command: &str| client.run(target, command).await;
    let both = run("kept=yes; echo out; echo err >&2; printf half >&2; false").await;
    assert_eq!((streams(&both), &both["exitCode"]), (("out\n", "err\nhalf"), &json!(1)), "{target}");
    assert!(both.text.ends_with("--- output ---\nout\n--- stderr ---\nerr\nhalf"), "{}", both.text);
    assert_eq!(streams(&run("echo $kept # a comment").await), ("yes\n", ""), "{target}");
    assert_eq!(streams(&run("echo one >&2\necho two").await), ("two\n", "one\n"), "{target}");

    assert_eq!(run("set -e; ! true").await["exitCode"], 1, "{target}");
    assert_eq!(streams(&run("set +e; echo $kept").await), ("yes\n", ""), "{target}");
    let dropped = run("echo first >&2; echo ${unset?is missing}").await;
    assert!(dropped.output().is_empty() && dropped.string("stderr").contains("is missing"), "{}", dropped.text);
    let long = run("head -c 9000 /dev/zero | tr '\\0' e >&2; echo").await;
    assert_eq!(streams(&long), ("\n", &*"e".repeat(9000)), "{target}");
    let numbers: String = (1..=2000).map(|n| format!("{n}\n")).collect();
    let racing = run("(seq 2000 >&2) | seq 2000").await;
    assert_eq!(streams(&racing), (&*numbers, &*numbers), "{target}");

    let slow = json!({"target": target, "command": "echo early >&2; sleep 99", "timeout": 2, "confirm": true});
    let slow = client.call("run", slow).await.fails("COMMAND_TIMEOUT");
    assert_eq!((slow.output().trim(), slow.string("stderr").trim()), ("", "early"), "{target}");
    assert_eq!(streams(&run("wait; echo $kept >&2").await), ("", "yes\n"), "{target}");
    run("set -x").await.ok();
    assert_eq!(run("echo traced").await.output(), "traced\n", "{target}");
    run("set +x").await.ok();
    let last = run("echo last >&2; exit 3").await;
    assert_eq!((streams(&last), &last["exitCode"]), (("", "last\n"), &json!(3)), "{target}");
}

#[tokio::test]
async fn on_this_machine_with_no_temporary_directory() {
    let mut home = local_home(unguarded());
    home.env.push(("TMPDIR".into(), "/nonexistent".into()));
    keeps_them_apart(&home.serve().await, "local").await;
}

#[tokio::test]
#[ignore = "needs other shells"]
async fn in_every_shell_on_a_full_disk_with_and_without_perl() {
    let shells = [&["bash"][..], &["zsh", "-f"], &["dash"], &["busybox", "ash"]];
    let runs = shells.into_iter().flat_map(|shell| [(shell, true), (shell, false)]).map(async |(shell, has_perl)| {
        let name = format!("{}-{has_perl}", shell[0]);
        // As on a full disk, no file can take a byte.
        let full = ["sh", "-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "-"];
        let argv = [&full, shell].concat();
        let mut home = local_home(merged(unguarded(), json!({"spawn": {&name: argv}})));
        if !has_perl {
            std::fs::create_dir(home.path("bin")).unwrap();
            std::os::unix::fs::symlink("/bin/false", home.path("bin/perl")).unwrap();
            home.env.push(("PATH".into(), format!("{}:/usr/bin:/bin", home.path("bin").display())));
        }
        keeps_them_apart(&home.serve().await, &format!("spawn:{name}")).await;
    });
    futures::future::join_all(runs).await;
}

#[tokio::test]
async fn errors_are_masked_budgeted_counted_and_kept() {
    let (_home, client) = unguarded_local().await;
    let masked = client.run("local", "printf 'pass%s=hunter2hunter2\\n' word >&2").await.ok();
    assert!(!masked.data.to_string().contains("hunter2") && masked["masked"] == 1, "{}", masked.text);

    let budget = json!({"grep": {"pattern": "^7777$"}});
    let found = client.call("exec", json!({"command": "seq 50000 >&2", "budget": budget, "confirm": true})).await.ok();
    assert!(found.string("stderr").contains("7777\n"), "{}", found.text);
    assert_eq!(found["budget"]["stderr"]["lines_total"], 50_000);

    let cut = client.exec("echo out; seq 50000 >&2").await.ok();
    assert_eq!((&cut["truncated"], &cut["stderrTotalLines"], cut.output()), (&json!(true), &json!(50_000), "out\n"));
    let first = client.call("job_read", json!({"jobId": cut["jobId"], "maxChars": 200})).await.ok();
    assert!(first.string("stderr").starts_with("1\n2\n") && first["partial"] == true, "{}", first.text);
    let second = client.call("job_read", json!({"jobId": cut["jobId"], "maxChars": 200})).await.ok();
    assert_eq!((second.output(), &second["stderrNextSeq"]), ("", &json!(400)));
    let searched = client.call("job_read", json!({"jobId": cut["jobId"], "budget": budget})).await.ok();
    assert!(searched.string("stderr").contains("7777\n"), "{}", searched.text);
}

#[tokio::test]
async fn batches_keep_them_apart_and_jobs_and_surveys_in_order() {
    let home = local_home(json!({"spawn": {"box": ["sh"]}}));
    let (client, command) = (home.serve().await, "echo out; echo err >&2");
    let batch = client.call("batch", json!({"tasks": [{"target": "local", "commands": [command]}]})).await.ok();
    assert_eq!(batch["results"][0]["commands"][0]["stderr"], "err\n");
    assert!(batch.text.contains("--- stderr ---\nerr"), "{}", batch.text);

    let job = client.call("job_start", json!({"target": "local", "command": command})).await.ok();
    let read = json!({"jobId": job["jobId"], "wait": 45});
    while client.call("job_read", read.clone()).await["state"] == "RUNNING" {}
    assert_eq!(client.call("job_read", json!({"jobId": job["jobId"], "sinceSeq": 0})).await.output(), "out\nerr\n");
    let compared =
        client.call("compare", json!({"targets": ["local", "spawn:box"], "command": "ls /nonexistent"})).await;
    assert!(compared.data.to_string().contains("No such file"), "{}", compared.data);
}

#[tokio::test]
async fn where_they_must_be_merged_the_result_says_so() {
    let (home, client) = unguarded_local().await;
    let detached = client.run("local", "nohup ls /nonexistent").await;
    assert!(detached["stderr"].is_null() && detached.text.contains("merged into the output"), "{}", detached.text);
    assert!(std::fs::read_to_string(home.path("nohup.out")).unwrap().contains("No such file"));

    // With this, no pipe can be opened.
    client.exec("nohup true; eval() { false; }").await.ok();
    let unpiped = client.exec("echo err >&2").await.ok();
    assert!(unpiped.output() == "err\n" && unpiped.text.contains("no working pipe"), "{}", unpiped.text);
}
