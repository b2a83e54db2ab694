//! Starting with no, bad and inherited configuration.

use std::path::PathBuf;

use serde_json::json;

use crate::support::{Home, two_hosts};

#[tokio::test]
async fn with_nothing_configured_tools_say_what_is_missing() {
    let home = Home::empty();
    home.write_config(r#"{"auditViewer": {"enabled": false}}"#);
    let client = home.serve().await;
    let status = client.call("status", json!({})).await.ok();
    assert!(status.text.contains("connection: INCOMPLETE — missing host, username") && status["configured"] == false);
    let refused = client.run("web-1", "uptime").await.fails("CONFIG_INCOMPLETE");
    for part in ["JUMPSERVER_HOST", "JUMPSERVER_PORT", "JUMPSERVER_USERNAME", "JUMPSERVER_PASSWORD", "config.json"] {
        assert!(refused.text.contains(part), "{}", refused.text);
    }
}

#[tokio::test]
async fn a_missing_password_and_a_disabled_bastion_have_their_own_codes() {
    let lab = two_hosts().start().await.unwrap();
    let mut home = Home::with_lab(&lab, json!({}));
    home.env.clear();
    home.serve().await.call("connect", json!({})).await.fails("NOT_CONFIGURED");
    Home::with_lab(&lab, json!({"enabled": false})).serve().await.call("connect", json!({})).await.fails("DISABLED");
    assert_eq!(lab.connections(), 0);
}

#[tokio::test]
async fn status_gives_each_values_source() {
    let lab = two_hosts().start().await.unwrap();
    let mut home = Home::with_lab(&lab, json!({"username": "overridden"}));
    home.env.push(("JUMPSERVER_USERNAME".into(), format!(" {} ", lab.username())));
    let client = home.serve().await;
    let status = client.call("status", json!({})).await.ok();
    assert!(
        status
            .text
            .contains("credential: from env（JUMPSERVER_PASSWORD）\nconnection host: from config\nusername: from env")
    );
    client.call("connect", json!({})).await.ok();
}

#[tokio::test]
async fn a_malformed_or_missing_file_stops_the_start_and_names_the_place() {
    let home = Home::empty();
    home.write_config("{\n  \"password\": \"hunter2-secret\",\n  \"auditViewer\": {\"port\": \"many\"}\n}");
    let output = home.cli(&[]).await;
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && output.stdout.is_empty());
    assert!(
        ["config.json", "auditViewer.port", "3"].iter().all(|part| log.contains(part)) && !log.contains("hunter2"),
        "{log}"
    );
    let output = home.cli(&["--config", "absent.json"]).await;
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("absent.json"));
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn the_files_of_a_jumpserver_mcp_install_load() {
    let samples =
        std::env::var_os("CASTELLAN_REFERENCE_DIR").map(|dir| PathBuf::from(dir).join("jumpserver-samples")).unwrap();
    let lab = two_hosts().start().await.unwrap();
    let mut home = Home::empty();
    let mut config: serde_json::Value =
        serde_json::from_slice(&std::fs::read(samples.join("config.json")).unwrap()).unwrap();
    config["auditViewer"]["enabled"] = false.into();
    home.write_config(&config.to_string());
    home.env.push(("JUMPSERVER_PORT".into(), lab.port().to_string()));
    std::fs::create_dir(home.path("state")).unwrap();
    for name in ["audit.jsonl", "known_hosts.json"] {
        std::fs::write(home.path("state").join(name), std::fs::read(samples.join(name)).unwrap()).unwrap();
    }

    let client = home.serve().await;
    assert_eq!(client.call("status", json!({})).await.ok()["permissionMode"], "AUTO");
    let audit = client.call("audit", json!({"limit": 200})).await.ok();
    assert!(audit.text.contains("entries=15 showing=15 tz=Europe/Lisbon"), "{}", audit.text);
    assert!(
        audit
            .text
            .contains("2026-03-02 08:03:14 | exec | 203.0.113.21 | [READ] | SUCCESS | call=4 | batch=- | df   -h")
    );
    client.run("203.0.113.250", "uptime").await.fails("TARGET_DENIED");
    client.call("connect", json!({})).await.fails("HOST_KEY_MISMATCH");
}

#[tokio::test]
async fn a_deny_entry_that_could_never_match_stops_the_start() {
    let home = Home::empty();
    for (entry, is_refused) in [
        ("web-0?", true),
        ("web-[1-3]", true),
        ("10.0.1.1-10.0.1.9", true),
        ("a，b", true),
        ("[prod] 10.0.1.1-db", false),
    ] {
        home.write_config(&json!({"deniedTargets": [entry]}).to_string());
        let said = String::from_utf8(home.cli(&["--list-tools"]).await.stderr).unwrap();
        assert_eq!(said.contains("deniedTargets[0]: would deny nothing"), is_refused, "{entry}: {said}");
    }
}
