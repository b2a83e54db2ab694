//! Clients decide by annotations whether to ask a person, so none changes unnoticed.

use serde_json::{Value, json};

use super::listed;

const FROZEN: &str = include_str!("annotations.txt");

#[tokio::test]
async fn every_tool_keeps_its_annotations() {
    let tools = listed(json!({"requireArm": true}), &["--toolsets", "jumpserver,sessions,diag,agents,fleet"]).await;
    let line = |tool: &Value| format!("{} {}\n", tool["name"].as_str().unwrap(), tool["annotations"]);
    let found: String = tools.iter().map(line).collect();
    assert!(found == FROZEN, "if the change is meant, put this into annotations.txt:\n{found}");

    for tool in &tools {
        let arguments = tool["inputSchema"]["properties"].as_object().unwrap();
        // `compare` refuses every command that is not READ.
        let can_write = ["confirm", "command", "tasks"].iter().any(|name| arguments.contains_key(*name))
            && tool["name"] != "jumpserver_compare";
        assert!(!can_write || tool["annotations"]["readOnlyHint"] == false, "{tool}");
    }
}
