//! What is kept of output, and what becomes of it.

use std::path::PathBuf;

use super::*;
use crate::support::patiently;

fn files(home: &Home) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(home.path("data/audit-output")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "out").collect()
}

#[tokio::test]
async fn output_is_kept_redacted_and_private_and_verify_notices_an_edit() {
    let Stage { client, home, lab, _port, .. } =
        Stage::start(json!({"local": true, "toolsets": ["fleet", "jumpserver", "diag"]})).await;
    std::fs::write(lab.home("web-1").join("env"), format!("api_key=hunter2x\n{}\n", lab.password())).unwrap();
    client.run_on("web-1", "cat ~/env").await.ok();
    client.request("tools/call", json!({"name": "system_overview", "arguments": {"target": "web-1"}})).answer().await;
    assert_eq!(home.last_entry().await["what"], "system_overview");
    client.run_on("local", "echo out; echo err >&2").await.ok();
    let shown = home.prints(&["history", id_of(&home.last_entry().await)]).await;
    assert_holds(&shown, &["  out\n", "  err\n"]);

    let [file] = &files(&home)[..] else { panic!("not one file") };
    let stored = std::fs::read_to_string(file).unwrap();
    assert!(stored.starts_with("api_key=******\n******\n"), "{stored:?}");
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    assert_holds(&home.prints(&["audit", "verify"]).await, &["intact", "2 kept output(s)"]);
    std::fs::write(file, stored.replace("err", "ERR")).unwrap();
    let verified = home.cli(&["audit", "verify"]).await;
    assert!(!verified.status.success() && String::from_utf8_lossy(&verified.stdout).contains("output was altered"));
    let shown = home.prints(&["history", id_of(&home.last_entry().await)]).await;
    assert!(shown.contains("[the output was altered") && !shown.contains("ERR"), "{shown}");
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_old_output_makes_room() {
    let Stage { client, home, viewer, lab: _lab, _port } = Stage::start(json!({"recording": {"maxMiB": 1}})).await;
    client.run_on("web-1", "seq 100000").await.ok();
    let first = home.last_entry().await;
    let route = format!("id={}&step={}", id_of(&first), first["steps"][0]["step"]);
    let text = viewer.get(&format!("/api/history/text?{route}")).await.body;
    // `seq` printed 588,895 characters, and an eighth of the limit is kept.
    assert!(
        text.starts_with("1\n2\n")
            && text.ends_with("\n100000\n")
            && text.contains("\n[457823 characters were not kept]\n")
    );
    let found = home.entries(&["--text", "99999"]).await.remove(0);
    let line = viewer.get(&format!("/api/history/output?{route}&from={}&lines=1", found["matches"][0]["line"])).await;
    assert_eq!(line.ok()["lines"], json!(["99999"]));

    for _ in 0..14 {
        client.run_on("web-1", "od -An -tx8 -N 70000 /dev/urandom").await.ok();
    }
    assert!(files(&home).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() <= 1 << 20);
    assert_eq!(viewer.get(&format!("/api/history/output?{route}")).await.ok()["state"], "expired");
    assert_holds(&home.prints(&["audit", "verify"]).await, &["intact", "output(s) have expired"]);
}

#[tokio::test]
async fn with_recording_off_or_failing_commands_run_and_are_on_record() {
    let off = Stage::start(json!({"recording": {"enabled": false}})).await;
    off.client.run_on("web-1", "uptime").await.ok();
    off.client.fleet("file_write", json!({"hosts": "web-1", "path": "~/a", "content": "text"})).await.ok();
    assert!(!off.home.path("data/audit-output").exists() && off.home.entries(&[]).await.len() == 2);

    let failing = Stage::start(json!({})).await;
    std::fs::write(failing.home.path("data/audit-output"), "in the way").unwrap();
    failing.client.run_on("web-1", "uptime").await.ok();
    let entry = failing.home.last_entry().await;
    assert!(entry["status"] == "ok" && entry["steps"][0]["message"].as_str().unwrap().contains("not kept"), "{entry}");
}

#[tokio::test]
async fn a_job_that_runs_when_the_client_leaves_keeps_its_output() {
    let Stage { client, home, viewer, lab: _lab, _port } = Stage::start(json!({})).await;
    let mut feed = viewer.watch("", json!({})).await;
    client.start_job("web-1", "seq 300000; sleep 600").await;
    feed.until("running", |message| message["running"][0]["commands"][0]["chars"] == 1_988_895).await;
    client.finish().await;
    let entry = home.last_entry().await;
    assert_eq!(fields(&entry, "kind status stepCount"), json!(["job", "interrupted", 1]));
    assert!(entry["steps"][0]["outputLines"].as_u64() >= Some(300_000), "{entry}");
}

#[tokio::test]
#[ignore = "needs asciinema"]
async fn the_asciicast_plays_in_asciinema_with_its_pauses() {
    let Stage { client, home, lab: _lab, _port, .. } = Stage::start(json!({})).await;
    client.run_on("web-1", "expr 1 + 1; sleep 0.4; printf '你好\\033]0;title\\007'; false").await;
    let cast = home.prints(&["history", id_of(&home.last_entry().await), "--cast"]).await;
    let events =
        Vec::from_iter(cast.lines().skip(1).map(|line| serde_json::from_str::<(f64, String, String)>(line).unwrap()));
    assert!(events.is_sorted_by(|one, next| one.0 <= next.0));
    // Time only ever adds to a pause, so this holds on any machine.
    assert!(events.iter().rfind(|event| event.2.contains("你好")).unwrap().0 >= 0.4, "{cast}");

    std::fs::write(home.path("one.cast"), cast).unwrap();
    let mut play = home.program("script", &["-qec", "asciinema play --speed 10 one.cast", "/dev/null"]);
    let mut playing = play
        .env("LANG", "C.UTF-8")
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let _keyboard = playing.stdin.take();
    let played = patiently("asciinema", playing.wait_with_output()).await.unwrap();
    let screen = String::from_utf8(played.stdout).unwrap();
    assert!(played.status.success() && !screen.contains("\x1b]"), "{screen:?}");
    assert_holds(&screen, &["@web-1 $ expr 1 + 1", "2\r\n你好", "[failed (exit 1), "]);
}
