//! The registrations that Castellan prints, in the real Codex and OpenCode.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::model::MockJudge;
use super::{home, note, tool};
use crate::support::harnesses::{Harness, leave_the_network};
use crate::support::model::{MockModel, Step};
use crate::support::{Client, Home, ReservedPort, merged, patiently};

/// A server whose judge continues once, and on whose board a colleague has claimed `cart.rs`.
async fn stage(harness: &Harness, judge: &MockJudge, agents: Value) -> (Home, Client) {
    let autopilot = merged(judge.endpoint(), json!({"allSessions": true, "budget": 1}));
    let agents = merged(json!({"autopilot": autopilot, "summarizer": judge.endpoint(), "timeout": 100}), agents);
    let home = home(json!({"permissionMode": "AUTO", "replyWithin": 0, "agents": agents}));
    let client = home.serve().await;
    let claim =
        json!({"authorSessionId": "anna", "cwd": harness.project(), "message": "new checkout", "paths": ["cart.rs"]});
    note(&client, "create", claim).await.ok();
    (home, client)
}

async fn judge() -> MockJudge {
    MockJudge::start(json!({"kind": "continue", "nextGoal": "run the tests"})).await
}

async fn registration(home: &Home, harness: &str) -> String {
    String::from_utf8(home.cli(&["hook", harness, "--registration"]).await.stdout).unwrap()
}

/// What a person does by accepting the hooks in Codex.
async fn trust_hooks(codex: &Harness) {
    let mut server = codex.command(&["app-server"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let requests = [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "hooks/list", "params": {"cwds": [codex.project()]}}),
    ];
    let requests = requests.map(|request| format!("{request}\n")).concat();
    server.stdin.as_mut().unwrap().write_all(requests.as_bytes()).await.unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let listed = loop {
        let line: Value = serde_json::from_str(&patiently("Codex", lines.next_line()).await.unwrap().unwrap()).unwrap();
        if line["id"] == 2 {
            break line;
        }
    };
    let hooks = listed["result"]["data"][0]["hooks"].as_array().unwrap_or_else(|| panic!("{listed}"));
    assert_eq!(hooks.len(), 6, "{listed}");
    let trust =
        hooks.iter().map(|hook| format!("[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]));
    let config = codex.path(".codex/config.toml");
    std::fs::write(&config, std::fs::read_to_string(&config).unwrap() + &trust.collect::<String>()).unwrap();
}

#[tokio::test]
#[ignore = "needs Codex"]
async fn codex_is_told_warned_continued_and_summarised() {
    leave_the_network();
    let (model, judge) = (MockModel::start().await, judge().await);
    let codex = Harness::codex(&model, "");
    let (mut home, client) = stage(&codex, &judge, json!({"codex": {"command": codex.argv(&["app-server"])}})).await;
    let hooks = registration(&home, "codex").await.replace("hook codex", "hook codex --timeout 100s");
    std::fs::write(codex.path(".codex/hooks.json"), hooks).unwrap();
    trust_hooks(&codex).await;

    model.on("fix the cart", [Step::call("exec_command", json!({"cmd": "touch cart.rs"}))]);
    let run =
        patiently("Codex", codex.command(&["exec", "--skip-git-repo-check", "fix the cart"]).output()).await.unwrap();
    assert!(run.status.success(), "{run:?}");
    let asked: Vec<String> = model.requests().iter().map(|asked| asked.body["input"].to_string()).collect();
    let [told, warned, continued] = &asked[..] else { panic!("{} requests; {run:?}", asked.len()) };
    assert_eq!(told.matches("new checkout").count(), 1);
    assert!(warned.contains("WARNING: your edit of") && !warned.contains("run the tests"));
    assert!(continued.contains("run the tests"));
    let judged = judge.requests();
    assert_eq!(judged.len(), 2, "the second stop of the turn is judged too, and finds the budget spent");
    assert!(judged[0]["messages"][1]["content"].as_str().unwrap().contains("user: fix the cart"));

    client.finish().await;
    home.env.push(("ENABLE_CODEX".into(), "true".into()));
    let client = home.serve().await;
    let pilot: Value =
        serde_json::from_slice(&std::fs::read(home.path("data/agents/autopilot.json")).unwrap()).unwrap();
    judge.answer("It fixed the cart.");
    let session = json!({"sessionId": pilot["sessions"][0]["sessionId"], "quick": true});
    assert_eq!(tool(&client, "summarize_session", session).await.ok()["summary"], "It fixed the cart.");
    let request = judge.requests().pop().unwrap();
    assert!(
        request["max_tokens"] == 200 && request["messages"][1]["content"].as_str().unwrap().contains("fix the cart")
    );
}

#[tokio::test]
#[ignore = "needs OpenCode"]
async fn opencode_is_told_warned_and_continued_through_the_plugin() {
    leave_the_network();
    let (model, judge, port) = (MockModel::start().await, judge().await, ReservedPort::take());
    let opencode = Harness::opencode(&model, json!({}));
    let (home, _client) = stage(&opencode, &judge, json!({})).await;
    let plugin = registration(&home, "opencode").await.replace(r#""opencode"]"#, r#""opencode","--timeout=100s"]"#);
    std::fs::create_dir_all(opencode.path(".config/opencode/plugins")).unwrap();
    std::fs::write(opencode.path(".config/opencode/plugins/castellan.js"), plugin).unwrap();

    let mut serve = opencode.command(&["serve", "--hostname", "127.0.0.1", "--port", &port.number.to_string()]);
    let mut server = serve.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    while !patiently("OpenCode to listen", lines.next_line()).await.unwrap().unwrap().contains("listening on") {}
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let post = async |path: &str, body: Value| {
        let sending = http.post(format!("http://127.0.0.1:{}{path}", port.number)).json(&body).send();
        patiently("OpenCode", sending).await.unwrap().error_for_status().unwrap()
    };

    model.on(
        "fix the cart",
        [Step::call("write", json!({"filePath": opencode.path("project/cart.rs"), "content": "x"}))],
    );
    let session: Value = post("/session", json!({"title": "cart"})).await.json().await.unwrap();
    let prompt = json!({"parts": [{"type": "text", "text": "fix the cart"}]});
    post(&format!("/session/{}/prompt_async", session["id"].as_str().unwrap()), prompt).await;
    let warned = model.asked("fix the cart", 1).await;
    assert!(warned.prompt.contains("new checkout"), "{}", warned.prompt);
    assert!(warned.results[0].contains("WARNING: your edit of \"cart.rs\""), "{:?}", warned.results);
    model.asked("run the tests", 0).await;
}
