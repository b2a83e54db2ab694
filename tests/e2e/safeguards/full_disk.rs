//! Logins and the audit when nothing can be written.

use std::fs;

use castellan_lab::Lab;

use super::*;
use crate::support::sshd::Sshd;

/// A server that can write no file past `blocks` of 512 bytes, anywhere.
async fn serve_on_full_disk(home: &Home, blocks: u32) -> Client {
    let server = home.command(&[]);
    let mut limited = tokio::process::Command::new("/bin/sh");
    limited.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\"")]).arg(server.as_std().get_program());
    limited.env_clear().envs(server.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.current_dir(home.path("")).env("TMPDIR", home.path("")).kill_on_drop(true);
    let client = Client::spawn(limited);
    client.initialize("2025-11-25", json!({})).await;
    client
}

/// With the host key pinned, and a data directory that cannot be made.
fn without_data_directory(lab: &Lab, config: Value) -> Home {
    let mut home = Home::with_lab(lab, merged(json!({"hostFingerprint": lab.fingerprint()}), config));
    fs::write(home.path("data"), "").unwrap();
    let temporary = home.path("");
    set(&mut home, "TMPDIR", temporary.display());
    home
}

#[tokio::test]
async fn no_password_is_sent_while_the_first_key_or_a_failure_cannot_be_saved() {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, json!({}));
    let refused =
        serve_on_full_disk(&home, 0).await.call("connect", json!({})).await.fails("HOST_KEY_STORE_UNREADABLE");
    assert_holds(&refused.text, &["File too large", &lab.fingerprint(), "no credential was sent"]);

    let pinned = Home::with_lab(&lab, json!({"hostFingerprint": lab.fingerprint()}));
    let refused = serve_on_full_disk(&pinned, 0).await.call("connect", json!({})).await.fails("AUTH_FAILED");
    assert_holds(&refused.text, &["cannot be counted", "File too large"]);
    assert_eq!(lab.login_attempts(), 0);
    home.serve().await.call("connect", json!({})).await.ok();
}

#[tokio::test]
async fn without_a_data_directory_logins_work_and_failures_are_still_counted_across_processes() {
    let lab = two_hosts().start().await.unwrap();
    let mut home = without_data_directory(&lab, json!({}));
    home.serve().await.run("web-1", "true").await.ok();
    set(&mut home, "JUMPSERVER_PASSWORD", "wrong-5e1c");
    for _ in 0..4 {
        home.serve().await.run("web-1", "true").await.fails("AUTH_FAILED");
    }
    assert_eq!(lab.login_attempts(), 1 + 2);
}

#[tokio::test]
async fn without_a_data_directory_wrong_codes_are_still_counted_across_processes() {
    let lab = two_hosts().totp("GEZDGNBVGY3TQOJQ").start().await.unwrap();
    let home = without_data_directory(&lab, json!({"mfa": {"command": ["sh", "-c", "echo 0$$"]}}));
    for _ in 0..4 {
        home.serve().await.run("web-1", "true").await.fails("AUTH_FAILED");
    }
    assert_eq!(lab.mfa_attempts(), 2);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_new_ssh_host_key_that_does_not_fit_leaves_no_half_line() {
    let (sshd, home) = (Sshd::start().await, Home::empty());
    home.write_config(&with_ssh(&home, sshd.host_block("web", "StrictHostKeyChecking accept-new")).to_string());
    let before = format!("#{}\n", " ".repeat(460));
    sshd.write("known_hosts", &before);
    serve_on_full_disk(&home, 1).await.run("ssh:web", "true").await.fails("HOST_KEY_STORE_UNREADABLE");
    assert_eq!(sshd.read("known_hosts"), before);
    assert!(!sshd.read("log").contains("Accepted"));
    home.serve().await.run("ssh:web", "true").await.ok();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn lost_audit_records_are_counted_for_the_model_the_console_and_the_log() {
    let (lab, port) = (two_hosts().start().await.unwrap(), ReservedPort::take());
    let config = merged(unguarded(), json!({"auditViewer": {"autoOpen": false}}));
    let home = Home::with_lab(&lab, port.in_config(config)).with_console();
    let client = home.serve().await;
    let mut feed = client.viewer().await.watch("", json!({})).await;
    let log = home.path("data/audit.jsonl");
    std::os::unix::fs::symlink("/dev/full", &log).unwrap();

    let answer = client.run("web-1", "touch made").await.ok();
    assert_holds(&answer.text, &["2 audit record(s) were lost", "No space left"]);
    assert_eq!(answer["auditLostRecords"], 2);
    let status = client.call("status", json!({})).await;
    assert_holds(&status.text, &["2 audit record(s) were lost"]);
    assert_eq!(status["auditLostRecords"], 2);
    feed.until("auditLoss", |message| message["auditLoss"]["records"] == 2 && message["auditLoss"]["ongoing"] == true)
        .await;

    let compared = json!({"targets": ["web-1", "web-2"], "command": "true", "format": "json"});
    let answer = client.call("compare", compared).await;
    assert_eq!(serde_json::from_str::<Value>(&answer.text).unwrap(), answer.data);
    let lost = answer["auditLostRecords"].as_u64().unwrap();

    fs::remove_file(log).unwrap();
    assert!(client.run("web-1", "true").await.ok()["auditWarning"].is_null());
    let [gap, run] = &home.audit()[..] else { panic!("{:#?}", home.audit()) };
    assert_eq!(json!([gap["operation"], gap["lostRecords"], run["sequence"]]), json!(["audit-gap", lost, lost + 1]));
    feed.until("auditLoss", |message| message["auditLoss"]["ongoing"] == false).await;
    assert_holds(&client.call("status", json!({})).await.text, &["notes the gap"]);
    assert_holds(&printed(&home, &["audit", "verify"]).await, &["intact: 2 record(s)"]);
}
