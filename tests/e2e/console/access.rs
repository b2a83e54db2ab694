//! Who gets in, and with which powers.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::Stage;
use crate::support::{Browser, Client, Home, unguarded};

const UPGRADE: [(&str, &str); 4] = [
    ("Connection", "Upgrade, close"),
    ("Upgrade", "websocket"),
    ("Sec-WebSocket-Version", "13"),
    ("Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="),
];

#[tokio::test]
async fn the_page_is_open_and_the_api_needs_a_token() {
    let stage = Stage::start(json!({})).await;
    let stranger = Browser { token: String::new(), ..stage.viewer.clone() };
    assert_eq!(stranger.get("/ping").await.status, 204);
    let page = stranger.get("/").await;
    assert!(
        page.status == 200 && page.head.contains("content-security-policy: default-src 'none'; script-src 'self';")
    );
    assert!(!page.body.contains(&stage.viewer.token));

    for route in ["access", "terminal", "audit", "audit/export", "settings", "instances", "unknown"] {
        stranger.get(&format!("/api/{route}")).await.refused(403, "TOKEN_INVALID");
    }
    stranger.post("/api/interrupt", json!({})).await.refused(403, "TOKEN_INVALID");
    stranger.request("GET", "/api/ws", &UPGRADE, "").await.refused(403, "TOKEN_INVALID");
    let promoted = Browser { token: stage.viewer.token.replace("view", "operator"), ..stranger.clone() };
    promoted.get("/api/access").await.refused(403, "TOKEN_INVALID");
    assert_eq!(stranger.get(&format!("/api/access?token={}", stage.viewer.token)).await.ok()["role"], "view");
    let keys = std::fs::metadata(stage.home.path("data/console-keys.json")).unwrap();
    assert_eq!(keys.permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_even_with_a_token() {
    let Stage { viewer, client: _client, home: _home, .. } = Stage::start(json!({})).await;
    let own = format!("http://127.0.0.1:{}", viewer.port);
    for foreign in [
        ("Host", &*format!("example.test:{}", viewer.port)),
        ("Host", "127.0.0.1.example.test"),
        ("Origin", "https://example.test"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
    ] {
        for path in ["/", "/api/sessions", "/peer"] {
            viewer.request("GET", path, &[foreign], "").await.refused(403, "FOREIGN_REQUEST");
        }
        viewer.request("POST", "/api/interrupt", &[foreign], "{}").await.refused(403, "FOREIGN_REQUEST");
        viewer
            .request("GET", "/api/ws", &[&UPGRADE[..], &[foreign]].concat(), "")
            .await
            .refused(403, "FOREIGN_REQUEST");
    }
    viewer.request("GET", "/api/sessions", &[("Origin", &own)], "").await.ok();
    let upgraded = viewer.request("GET", "/api/ws", &[&UPGRADE[..], &[("Origin", &own)]].concat(), "").await;
    assert_eq!(upgraded.status, 101);
}

#[tokio::test]
async fn the_models_link_cannot_do_what_is_the_operators() {
    let stage = Stage::start(json!({"permissionMode": "AUTO", "approval": "human"})).await;
    let asked = stage.client.run("web-1", "touch made").await.fails("COMMAND_APPROVAL_REQUIRED");
    let body = json!({"id": asked["approvalId"]});
    for route in [
        "approvals/approve",
        "approvals/deny",
        "changes/undo",
        "audit/archive",
        "console/tabs",
        "accounts/save",
        "accounts/activate",
        "accounts/remove",
    ] {
        stage.viewer.post(&format!("/api/{route}"), body.clone()).await.refused(403, "OPERATOR_REQUIRED");
    }
    stage.client.run("web-1", "touch made").await.fails("COMMAND_APPROVAL_REQUIRED");
    stage.viewer.post("/api/interrupt", json!({})).await.ok();
}

#[tokio::test]
async fn no_tool_gives_out_the_operator_link() {
    let stage = Stage::start(unguarded()).await;
    let operator = stage.home.operator(&[]).await;
    assert_eq!(operator.get("/api/access").await.ok()["role"], "operator");
    stage.client.run("web-1", "echo hello").await.ok();
    let tools = stage.client.request("tools/list", json!({})).response().await;
    for tool in super::list(&tools["result"]["tools"]) {
        let call = stage.client.request("tools/call", json!({"name": tool["name"], "arguments": {}}));
        let response = call.response().await.to_string();
        assert!(!response.contains("=operator.") && !response.contains(&operator.token), "{response}");
    }
    let (_, log) = stage.client.finish().await;
    assert!(!log.contains("token="), "{log}");
}

#[tokio::test]
async fn rotation_ends_view_links_at_once_and_spares_the_operator() {
    let stage = Stage::start(json!({})).await;
    let (operator, feed) = (stage.home.operator(&[]).await, stage.viewer.watch("", json!({})).await);
    let other = stage.home.serve().await;
    let rotated = other.call("console_rotate_token", json!({})).await.ok();
    stage.viewer.get("/api/access").await.refused(403, "TOKEN_INVALID");
    assert_eq!(feed.closed().await, Some(4403));
    Browser::opening(rotated.string("consoleUrl")).get("/api/access").await.ok();
    stage.client.viewer().await.get("/api/access").await.ok();
    operator.get("/api/access").await.ok();

    let renewed = stage.home.operator(&["--revoke"]).await;
    operator.get("/api/access").await.refused(403, "TOKEN_INVALID");
    renewed.get("/api/access").await.ok();
}

#[tokio::test]
async fn links_are_revoked_with_no_server_running() {
    let stage = Stage::start(json!({})).await;
    let operator = stage.home.operator(&[]).await;
    stage.client.finish().await;
    let output = stage.home.cli(&["console", "--revoke"]).await;
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("has ended"), "{output:?}");
    let client = stage.home.serve().await;
    client.viewer().await.get("/api/access").await.ok();
    operator.get("/api/access").await.refused(403, "TOKEN_INVALID");
    stage.viewer.get("/api/access").await.refused(403, "TOKEN_INVALID");
}

#[tokio::test]
async fn an_empty_number_counts_as_absent() {
    let stage = Stage::start(json!({})).await;
    for (route, query) in [("/api/terminal", "since="), ("/api/entries", "since=&limit=")] {
        stage.viewer.get(&format!("{route}?{query}")).await.ok();
        stage.viewer.get(&format!("{route}?since=soon")).await.refused(400, "INVALID_ARGUMENT");
    }
}

#[tokio::test]
async fn an_expired_link_says_so() {
    let stage = Stage::start(json!({})).await;
    // Expiry is rounded down to a whole second.
    let expired = stage.home.operator(&["--valid-for", "1ns"]).await;
    assert!(expired.get("/api/access").await.refused(403, "TOKEN_EXPIRED").head.contains("x-console-token-expired: 1"));
    expired.request("GET", "/api/ws", &UPGRADE, "").await.refused(403, "TOKEN_EXPIRED");
}

#[tokio::test]
async fn bad_requests_get_a_reason() {
    let stage = Stage::start(json!({})).await;
    let viewer = &stage.viewer;
    viewer.post("/api/jobs/stop", json!({"id": "x".repeat(65 * 1024)})).await.refused(413, "BODY_TOO_LARGE");
    viewer.request("POST", "/api/interrupt", &[], "{").await.refused(400, "INVALID_ARGUMENT");
    viewer.post("/api/sessions/close", json!({})).await.refused(400, "INVALID_ARGUMENT");
    viewer.post("/api/interrupt", json!({"sessionId": "other"})).await.refused(404, "NOT_FOUND");
    viewer.get("/api/audit?limit=many").await.refused(400, "INVALID_ARGUMENT");
    viewer.get("/../console-keys.json").await.refused(404, "NOT_FOUND");
}

#[tokio::test]
async fn the_hint_leads_results_until_the_page_is_opened_and_never_leads_json() {
    let stage = Stage::start(json!({})).await;
    let audit = stage.client.call("audit", json!({})).await;
    let link = audit.string("viewer");
    assert!(audit.text.starts_with(&format!("[jumpserver-console] Live console: {link}\n")), "{}", audit.text);
    assert!(audit.text.contains(&format!("\nviewer={link}\naudit=")), "{}", audit.text);
    let compare = json!({"targets": ["web-1", "web-2"], "command": "echo same", "format": "json"});
    let text = stage.client.call("compare", compare).await.text;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap()["ok"], true);
    stage.viewer.get("/").await;
    assert!(stage.client.call("status", json!({})).await.text.starts_with("ok\n"));
}

#[tokio::test]
async fn a_corrupt_key_file_is_reported_and_kept() {
    let stage = Stage::start(json!({})).await;
    let path = stage.home.path("data/console-keys.json");
    std::fs::write(&path, "{").unwrap();
    let rotated = stage.client.call("console_rotate_token", json!({})).await.ok();
    Browser::opening(rotated.string("consoleUrl")).get("/api/access").await.ok();
    assert!(stage.client.call("status", json!({})).await.text.contains("console-keys.json cannot be used"));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "{");
}

#[tokio::test]
async fn a_console_that_is_off_leaves_no_trace() {
    let home = Home::empty();
    let client = home.serve().await;
    assert!(client.call("status", json!({})).await["consoleUrl"].is_null());
    client.call("console_rotate_token", json!({})).await.fails("CONSOLE_NOT_RUNNING");
    let output = home.cli(&["console"]).await;
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("the console is off"));
    assert!(!home.path("data/console-keys.json").exists() && !home.path("data/consoles").exists());
}

#[tokio::test]
async fn the_demo_shares_neither_port_nor_keys_with_the_user() {
    let stage = Stage::start(json!({})).await;
    let (config, data) = (stage.home.path(".config/castellan/config.json"), stage.home.path("data"));
    let demo = Client::spawn(stage.home.command(&[
        "--demo",
        "--config",
        config.to_str().unwrap(),
        "--data-dir",
        data.to_str().unwrap(),
    ]));
    demo.initialize("2025-11-25", json!({})).await;
    let viewer = demo.viewer().await;
    assert_ne!(viewer.port, stage.port.number);
    assert_eq!(viewer.get("/api/access").await.ok()["demo"], true);
    Browser { port: stage.port.number, ..viewer }.get("/api/access").await.refused(403, "TOKEN_INVALID");
    demo.finish().await;
}
