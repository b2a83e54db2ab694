//! What is granted is listed and callable, and nothing else is.

use serde_json::json;

use super::{assert_start_refused, listed, names};
use crate::support::{Scene, two_hosts};

#[tokio::test]
async fn a_tool_that_is_not_granted_is_neither_listed_nor_run() {
    let scene = Scene::start(two_hosts(), json!({"permissions": ["survey"]})).await;
    let tools = scene.request("tools/list", json!({})).response().await["result"]["tools"].clone();
    let tools = names(tools.as_array().unwrap());
    assert!(["inspect", "assets", "job_read"].iter().all(|name| tools.contains(&&*format!("jumpserver_{name}"))));
    for name in ["run", "exec", "batch", "job_start", "compare", "enter"] {
        assert!(!tools.contains(&&*format!("jumpserver_{name}")), "{name}");
    }

    scene.run("web-1", "uptime").await.fails("PERMISSION_DENIED");
    // Not even its arguments are described.
    scene.call("run", json!({"nonsense": 1})).await.fails("PERMISSION_DENIED");
    assert_eq!(scene.lab.connections(), 0);
    let refusal = &scene.home.audit()[0];
    assert_eq!((&refusal["operation"], &refusal["command"]), (&json!("jumpserver_run"), &json!("uptime")));
    scene.call("assets", json!({})).await.ok();

    let output = scene.home.cli(&["call", "run", r#"{"target": "web-1", "command": "uptime"}"#]).await;
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stdout).contains("PERMISSION_DENIED"));
}

#[tokio::test]
async fn grants_add_up_and_an_empty_list_grants_nothing() {
    assert!(listed(json!({"permissions": [], "requireArm": true}), &[]).await.is_empty());
    let tools = listed(json!({"permissions": [" tool:jumpserver_inspect", "tool:jumpserver_status"]}), &[]).await;
    assert_eq!(names(&tools), ["jumpserver_status", "jumpserver_inspect"]);
    assert_eq!(listed(json!({"permissions": ["Execute"]}), &[]).await, listed(json!({}), &[]).await);

    let moved = json!({"permissions": ["read"], "tools": [{"name": "jumpserver_audit", "permissions": ["admin"]}]});
    let tools = listed(moved, &[]).await;
    assert!(names(&tools).contains(&"jumpserver_assets") && !names(&tools).contains(&"jumpserver_audit"));
}

#[tokio::test]
async fn an_unknown_permission_or_toolset_stops_the_start() {
    for (config, flags, expected) in [
        (
            json!({"permissions": ["exec"]}),
            &[][..],
            r#"unknown permission "exec"; expected one of read, survey, execute"#,
        ),
        (json!({"permissions": [""]}), &[], r#"unknown permission """#),
        (json!({"permissions": ["tool:read_log"]}), &[], r#"no tool named "read_log" is offered"#),
        (json!({"permisions": ["read"]}), &[], r#"did you mean "permissions""#),
        (
            json!({"toolsets": ["diagnostics"]}),
            &[],
            r#"unknown toolset "diagnostics"; expected any of fleet, jumpserver"#,
        ),
        (json!({}), &["--toolsets", "diag,shell"], r#"unknown toolset "shell""#),
        (json!({"tools": [{"name": "t", "command": "id", "permissions": ["root"]}]}), &[], "tools[0].permissions"),
    ] {
        assert_start_refused(config, flags, expected).await;
    }
}
