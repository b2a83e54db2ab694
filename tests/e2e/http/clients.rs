//! Clients that others wrote: rmcp's, the official TypeScript SDK's, and the official conformance suite.

use std::path::{Path, PathBuf};

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::*;

fn sdk(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sdk").join(file)
}

/// Runs a script of `tests/sdk` on the Node that is pinned there, and gives the JSON that it prints.
async fn node(site: &Site, script: &str) -> Value {
    let mut node = tokio::process::Command::new(sdk("node_modules/node/bin/node"));
    node.arg(sdk(script)).arg(&site.url).current_dir(site.home.path("")).kill_on_drop(true);
    node.env_clear().env("HOME", site.home.path("")).env("CASTELLAN_TOKEN", ALICE);
    let output = node.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn rmcps_client_keeps_its_shell_in_both_generations() {
    let site = Site::start(json!({})).await;
    let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    for (lifecycle, gets_a_handle) in [(ClientLifecycleMode::Initialize, false), (discover, true)] {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let config = StreamableHttpClientTransportConfig::with_uri(site.url.clone()).auth_header(ALICE);
        let transport = StreamableHttpClientTransport::with_client(http, config);
        let client = patiently("the handshake", ().serve_with_lifecycle(transport, lifecycle)).await.unwrap();
        assert!(client.list_all_tools().await.unwrap().iter().any(|tool| tool.name == "jumpserver_run"));
        let run = async |arguments: Value| {
            let call =
                CallToolRequestParams::new("jumpserver_run").with_arguments(arguments.as_object().unwrap().clone());
            Answer::from(json!({"result": patiently("a call", client.call_tool(call)).await.unwrap()})).ok()
        };
        let first = run(on_web1("cd /tmp")).await;
        assert_eq!(first["conversation"].is_string(), gets_a_handle);
        assert_eq!(
            run(merged(on_web1("pwd"), json!({"conversation": first["conversation"]}))).await.output(),
            "/tmp\n"
        );
        client.cancel().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Node and tests/sdk"]
async fn the_official_typescript_sdk_is_asked_sees_progress_and_ends_its_session() {
    let site = Site::start(json!({"permissionMode": "AUTO"})).await;
    let seen = patiently("the SDK client", node(&site, "http-client.mjs")).await;
    Answer::from(json!({"result": seen["write"]})).ok();
    assert!(seen["questions"][0].as_str().unwrap().contains(TALLY) && runs(&site.lab) == 1, "{seen}");
    assert_eq!((&seen["progress"], &seen["errors"]), (&json!([0, 1, 2]), &json!([])));
    site.until("the conversation's end", |lab| lab.open_connections() == 0).await;
}

/// The scenarios that any server can pass.
const CONFORMANCE: &[(&str, &[&str])] = &[
    (
        WITH_SESSIONS,
        &[
            "server-initialize",
            "server-session-lifecycle",
            "ping",
            "tools-list",
            "server-sse-multiple-streams",
            "dns-rebinding-protection",
        ],
    ),
    (
        SESSIONLESS,
        &[
            "server-stateless",
            "tools-list",
            "caching",
            "http-header-validation",
            "server-sse-multiple-streams",
            "dns-rebinding-protection",
            "input-required-result-unsupported-methods",
            "input-required-result-validate-input",
        ],
    ),
];
/// The other scenarios, and some checks, need tools of the suite's own, or a capability that Castellan does not declare.
const FIXTURE_TOOLS: &[&str] = &[
    "tools-call-",
    "elicitation-",
    "input-required-result-",
    "json-schema-",
    "http-custom-header-",
    "server-sse-polling",
];
const UNDECLARED: &[&str] = &["prompts-", "resource", "completion-", "logging-"];

#[tokio::test]
#[ignore = "needs Node and tests/sdk"]
async fn the_official_conformance_suite_passes_wherever_it_needs_no_fixtures() {
    let site = Site::start(json!({"toolsets": ["jumpserver", "sessions", "diag"]})).await;
    let results = patiently("the conformance suite", node(&site, "conformance.mjs")).await;
    let names_any = |name: &str, parts: &[&str]| parts.iter().any(|part| name.contains(part));
    for (revision, required) in CONFORMANCE {
        for scenario in *required {
            let checks = results[revision][scenario].as_array().unwrap_or_else(|| panic!("{scenario} did not run"));
            let (passed, others): (Vec<_>, Vec<_>) = checks.iter().partition(|check| check["status"] == "SUCCESS");
            assert!(!passed.is_empty(), "{revision} {scenario}");
            for check in others.into_iter().filter(|check| check["status"] != "INFO" && check["status"] != "SKIPPED") {
                let why = check["errorMessage"].as_str().unwrap_or_default();
                let is_undeclared = names_any(check["id"].as_str().unwrap(), UNDECLARED) && why.contains("-32601");
                assert!(
                    is_undeclared || why.contains("does not list the diagnostic tool"),
                    "{revision} {scenario}: {check}"
                );
            }
        }
        for scenario in results[revision].as_object().unwrap().keys().map(String::as_str) {
            let is_known =
                required.contains(&scenario) || names_any(scenario, FIXTURE_TOOLS) || names_any(scenario, UNDECLARED);
            assert!(is_known, "{revision} has a new scenario, {scenario}");
        }
    }
}
