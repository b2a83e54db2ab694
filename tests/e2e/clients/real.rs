//! The real Codex and OpenCode, driven by a mock model.

use super::*;
use crate::support::harnesses::{Harness, leave_the_network};
use crate::support::model::{MockModel, Step};
use crate::support::patiently;

const CUE: &str = "look over the shop";

/// A model that inspects the whole fleet, and the command line of a server for it.
async fn stage() -> (MockModel, Vec<String>, (Lab, Home)) {
    let (model, lab) = (MockModel::start().await, troubled_fleet().start().await.unwrap());
    model.on(CUE, [Step::call_mcp("castellan", "jumpserver_inspect", json!({"targets": host_names()}))]);
    let home = Home::with_lab(&lab, json!({"replyWithin": 0}));
    let command = home.command(&[]);
    let variables =
        command.as_std().get_envs().map(|(name, value)| format!("{}={}", name.display(), value.unwrap().display()));
    let argv = ["/usr/bin/env", "-i"].map(String::from).into_iter().chain(variables);
    (model, argv.chain([env!("CARGO_BIN_EXE_castellan").to_owned()]).collect(), (lab, home))
}

async fn assert_the_alerts_arrived(model: &MockModel) {
    let result = &model.asked(CUE, 1).await.results[0];
    assert!(result.contains("targets=24 reachable=24") && result.contains("jobId=jsjob_"), "{result}");
    assert!(ALERTS.iter().all(|alert| result.contains(alert)), "{result}");
    // Both programs use this word where they cut.
    assert!(!result.contains("truncated"), "{result}");
}

#[tokio::test]
#[ignore = "needs Codex"]
async fn codex_gives_its_model_the_alerts_of_24_hosts() {
    leave_the_network();
    let (model, argv, _site) = stage().await;
    let entry = format!(
        "[mcp_servers.castellan]\ncommand = {}\nargs = {}\nrequired = true\nstartup_timeout_sec = 120\n",
        json!(argv[0]),
        json!(argv[1..])
    );
    let codex = Harness::codex(&model, &entry);
    let output = patiently("Codex", codex.command(&["exec", "--skip-git-repo-check", CUE]).output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_the_alerts_arrived(&model).await;
}

#[tokio::test]
#[ignore = "needs OpenCode"]
async fn opencode_gives_its_model_the_alerts_of_24_hosts() {
    leave_the_network();
    let (model, argv, _site) = stage().await;
    let entry = json!({"mcp": {"castellan": {"type": "local", "command": argv, "timeout": 120_000}}});
    let opencode = Harness::opencode(&model, entry);
    let (_server, url) = opencode.serve().await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let post = async |path: &str, body: Value| -> Value {
        let response = patiently("OpenCode", http.post(format!("{url}{path}")).json(&body).send()).await.unwrap();
        response.error_for_status().unwrap().json().await.unwrap()
    };
    let session = post("/session", json!({"title": "test"})).await;
    let messages = format!("/session/{}/message", session["id"].as_str().unwrap());
    post(&messages, json!({"parts": [{"type": "text", "text": CUE}]})).await;
    assert_the_alerts_arrived(&model).await;
}
