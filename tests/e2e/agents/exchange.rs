//! Two real agents that share one Castellan, and talk to each other through its tools.

use serde_json::{Value, json};

use super::{Agent, delivered, home_with};
use crate::support::harnesses::{Harness, leave_the_network};
use crate::support::model::{MockModel, Step};
use crate::support::shared::{ALICE, BOB, Daemon, with_tokens};
use crate::support::{Client, ReservedPort, merged};

#[tokio::test]
#[ignore = "needs OpenCode and Codex"]
async fn an_opencode_session_and_a_codex_session_exchange_messages() {
    leave_the_network();
    let (model, port) = (MockModel::start().await, ReservedPort::take());
    let (address, castellan) = (format!("127.0.0.1:{}", port.number), env!("CARGO_BIN_EXE_castellan"));
    let url = format!("http://{address}/mcp");
    let shim = json!({"type": "local", "command": [castellan, "--attach", url], "environment": {"CASTELLAN_TOKEN": BOB}, "timeout": 100_000});
    let opencode = Harness::opencode(&model, json!({"mcp": {"castellan": shim}}));
    let shim = format!(
        "[mcp_servers.castellan]\ncommand = '{castellan}'\nargs = ['--attach', '{url}']\nenv = {{ CASTELLAN_TOKEN = '{BOB}' }}\n\
         required = true\nstartup_timeout_sec = 100\n"
    );
    let codex = Harness::codex(&model, &shim);
    let (_server, opencode_url) = opencode.serve().await;
    let agents = json!({"opencode": {"url": opencode_url}, "codex": {"command": codex.argv(&["app-server"])}});
    let home = home_with(agents, with_tokens(json!({}))).with_token_variables();
    let daemon = Daemon::spawn(home.command(&["--http", &address])).await;
    let mut command = home.command(&["--attach", &url]);
    command.env("CASTELLAN_TOKEN", ALICE);
    let client = Client::spawn(command);
    client.initialize("2025-11-25", json!({})).await;

    let reviewer = Agent::create(&client, "opencode", "reviewer", &opencode.project()).await;
    let author = Agent::create(&client, "codex", "author", &codex.project()).await;
    let question = json!({"sessionId": reviewer.id, "message": "is-it-ready", "mode": "queue"});
    model.on("ask-the-reviewer", [Step::call_mcp("castellan", "send_message", question)]);
    let answer = json!({"sessionId": author.id, "harness": "codex", "mode": "queue", "fromSessionId": reviewer.id, "fromHarness": "opencode"});
    let with_message = |message: &str| -> Value { merged(answer.clone(), json!({"message": message})) };
    model.on("is-it-ready", [Step::call_mcp("castellan", "send_message", with_message("ship-it"))]);

    // Codex asks before a tool that is not read-only.
    delivered(author.send("sync", "ask-the-reviewer").await, "accepted");
    author.respond("is-it-ready", "allow").await;
    let question = model.asked("is-it-ready", 0).await;
    assert!(question.model == "m1" && question.prompt.contains(&with_message("…").to_string()), "{}", question.prompt);
    let answer = model.asked("ship-it", 0).await;
    assert!(answer.model == "mock-1" && answer.prompt.contains(&reviewer.id), "{}", answer.prompt);
    assert!(model.asked("is-it-ready", 1).await.results[0].contains("delivery"));
    daemon.stop().await;
}
