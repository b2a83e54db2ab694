//! The `sessions` toolset.

use super::*;
use crate::support::{Answer, Pending, Scene, patiently, two_hosts};

fn begin(client: &Client, tool: &str, arguments: Value) -> Pending {
    client.request("tools/call", json!({"name": format!("session_{tool}"), "arguments": arguments}))
}

pub(super) async fn call(client: &Client, tool: &str, arguments: Value) -> Answer {
    begin(client, tool, arguments).answer().await
}

pub(super) async fn create(client: &Client, arguments: Value) -> String {
    call(client, "create", arguments).await.ok().string("session_id").to_owned()
}

pub(super) fn command(id: &str, text: &str) -> Value {
    json!({"session_id": id, "command": text, "confirm": true})
}

pub(super) fn text_of(answer: &Answer) -> Value {
    serde_json::from_str(&answer.text).unwrap_or_else(|_| panic!("not JSON: {}", answer.text))
}

async fn start(config: Value) -> (Home, Client, String) {
    let home = local_home(merged(json!({"toolsets": ["sessions"]}), config));
    let client = home.serve().await;
    let id = create(&client, json!({"transport": "local"})).await;
    (home, client, id)
}

/// Starts a command that never ends, and returns once it is running.
pub(super) async fn occupy(home: &Home, client: &Client, id: &str) -> Pending {
    call(client, "exec", command(id, "rm -f began; mkfifo began")).await.ok();
    let pending = begin(client, "exec", command(id, "sh -c ': >began; exec sleep 999'"));
    patiently("the command", tokio::fs::read(home.path("began"))).await.unwrap();
    pending
}

#[tokio::test]
async fn results_have_execkits_fields_and_each_session_its_own_state() {
    let (home, client, first) = start(merged(unguarded(), json!({"spawn": {"box": ["sh"]}}))).await;
    let second = create(&client, json!({"transport": "docker", "container": "box"})).await;
    call(&client, "exec", command(&first, "cd /; mine=first")).await.ok();
    let script = "echo ${mine-none}; echo err >&2; cat; [ -t 0 ]";
    let answer = call(&client, "exec", command(&first, script)).await;
    let expected = json!({
        "command": script, "stdout": "first\n", "stderr": "err\n", "exit_code": 1, "duration_ms": answer["duration_ms"],
        "cwd": "/", "truncated": false, "timed_out": false,
    });
    assert_eq!((&answer.text, answer.is_error), (&format!("{expected:#}"), false));
    assert_eq!(call(&client, "exec", command(&second, script)).await["stdout"], "none\n");

    let slow =
        call(&client, "exec", merged(command(&first, "echo so far; sleep 99"), json!({"timeout_secs": 2}))).await;
    assert!(slow["exit_code"] == 124 && slow["timed_out"] == true && !slow.is_error, "{}", slow.text);
    assert_eq!(call(&client, "exec", command(&first, "echo $mine")).await["stdout"], "first\n");

    let listed = text_of(&call(&client, "list", json!({})).await);
    assert_eq!([&listed[0]["transport"], &listed[1]["transport"]], ["local", "docker:box"]);
    for destroyed in [true, false] {
        let answer = call(&client, "destroy", json!({"session_id": first})).await;
        assert_eq!(text_of(&answer), json!({"destroyed": destroyed}));
    }
    assert_eq!(text_of(&call(&client, "exec", command(&first, "true")).await)["code"], "UNKNOWN_SESSION");
    let operations = home.audit().into_iter().filter(|record| record["shell"] == *second);
    assert_eq!(operations.map(|record| record["operation"].clone()).collect::<Vec<_>>(), ["session-create", "exec"]);
}

#[tokio::test]
async fn a_sessions_budget_yields_to_a_commands_and_a_cut_output_stays_readable() {
    let (_home, client, plain) = start(json!({})).await;
    let id = create(&client, json!({"target": "local", "output_budget": {"keep": {"mode": "tail", "n": 1}}})).await;
    let last = call(&client, "exec", command(&id, "seq 100")).await.ok();
    assert!(last.string("stdout").ends_with("100\n") && last["hint"].is_null(), "{}", last.text);
    assert_eq!(last["budget"]["stdout"], json!({"mode": "tail", "lines_total": 100, "lines_kept": 1}));
    assert_eq!(last["budget"]["stderr"]["lines_total"], 0);
    let own = merged(command(&id, "seq 100"), json!({"budget": {"keep": {"mode": "head", "n": 2}}}));
    assert_eq!(call(&client, "exec", own).await["budget"]["stdout"]["lines_kept"], 2);

    let cut = call(&client, "exec", command(&plain, "seq 50000")).await.ok();
    assert!(cut["truncated"] == true && cut["hint"].is_string(), "{:.300}", cut.text);
    assert!(client.call("job_read", json!({"jobId": cut["jobId"]})).await.ok().output().starts_with("1\n2\n"));
}

#[tokio::test]
async fn the_gate_and_the_enabled_routes_bind_it_too() {
    let (home, client, id) = start(json!({"permissionMode": "AUTO"})).await;
    let asked = call(&client, "exec", command(&id, "touch made")).await.fails("COMMAND_APPROVAL_REQUIRED");
    assert!(text_of(&asked)["delivery"] == "not_sent" && !home.path("made").exists());
    call(&client, "exec", command(&id, "touch made")).await.ok();

    for (arguments, code, said) in [
        (json!({"transport": "ssh", "host": "web"}), "TARGET_DENIED", "--ssh"),
        (json!({"transport": "ssh", "host": "web", "user": "root"}), "TARGET_DENIED", "--ssh"),
        (json!({"transport": "docker", "container": "db"}), "TARGET_DENIED", "`spawn.db`"),
        (json!({"transport": "local", "host": "web"}), "INVALID_ARGUMENT", "`host`"),
        (json!({"transport": "ssh", "host": "web", "password": "hunter2"}), "INVALID_ARGUMENT", "`password` is not"),
        (json!({"transport": "ssh", "host": "web", "key_path": "id"}), "INVALID_ARGUMENT", "SSH configuration"),
        (json!({"transport": "local", "deny": ["rm"]}), "INVALID_ARGUMENT", "`commandRules`"),
        (json!({}), "INVALID_ARGUMENT", "`transport`"),
    ] {
        let refused = call(&client, "create", arguments).await.fails(code);
        assert!(refused.text.contains(said) && !refused.text.contains("hunter2"), "{}", refused.text);
    }
    assert_eq!(home.audit().iter().filter(|record| record["errorCode"] == "TARGET_DENIED").count(), 3);
    create(&client, json!({"transport": "local", "allow": [], "auto_snapshot": false})).await;
    let unknown = client.call("job_read", json!({"jobId": "none"})).await.fails("UNKNOWN_JOB");
    assert!(!unknown.text.contains("jumpserver_jobs"), "{}", unknown.text);
}

#[tokio::test]
async fn a_long_command_becomes_a_job_that_holds_only_its_own_session() {
    let (_home, client, id) = start(merged(unguarded(), json!({"replyWithin": 4}))).await;
    let running = call(&client, "exec", command(&id, "echo err >&2; sleep 999")).await.ok();
    assert!(running["running"] == true && running["exit_code"].is_null(), "{}", running.text);
    call(&client, "exec", command(&id, "true")).await.fails("SESSION_BUSY");
    let other = create(&client, json!({"transport": "local"})).await;
    call(&client, "exec", command(&other, "true")).await.ok();
    assert_eq!(client.call("job_read", json!({"jobId": running["jobId"], "wait": 45})).await["stderr"], "err\n");
    client.call("job_stop", json!({"jobId": running["jobId"]})).await.ok();
    call(&client, "exec", command(&id, "true")).await.ok();
}

#[tokio::test]
async fn interrupt_destroy_close_and_disarm_reach_a_session() {
    let config = json!({"toolsets": ["jumpserver", "sessions"], "local": true, "requireArm": true, "replyWithin": 0});
    let home = local_home(merged(unguarded(), config));
    let client = home.serve().await;
    for (stop, survives) in [("interrupt", true), ("destroy", false), ("close", false), ("disarm", false)] {
        client.call("arm", json!({"confirm": true})).await.ok();
        let id = create(&client, json!({"transport": "local"})).await;
        let pending = occupy(&home, &client, &id).await;
        assert!(client.call("snapshot", json!({})).await.data.to_string().contains(&id));
        match stop {
            "destroy" => call(&client, stop, json!({"session_id": id})).await.ok(),
            _ => client.call(stop, json!({})).await.ok(),
        };
        pending.answer().await.fails("COMMAND_INTERRUPTED");
        assert_eq!(call(&client, "list", json!({})).await.text.contains(&id), survives, "{stop}");
    }
}

#[tokio::test]
async fn an_idle_session_ends_while_another_is_in_use() {
    let (home, client, busy) = start(merged(unguarded(), json!({"idleTimeout": "5s", "replyWithin": 0}))).await;
    let _pending = occupy(&home, &client, &busy).await;
    let idle = create(&client, json!({"transport": "local"})).await;
    call(&client, "exec", command(&idle, "mkfifo ended; trap ': >ended' EXIT")).await.ok();
    patiently("the idle shell's end", tokio::fs::read(home.path("ended"))).await.unwrap();
    let listed = call(&client, "list", json!({})).await.text;
    assert!(listed.contains(&busy) && !listed.contains(&idle), "{listed}");
}

#[tokio::test]
async fn the_number_of_sessions_is_limited() {
    let home = local_home(json!({"toolsets": ["sessions"], "spawn": {"mute": ["cat"]}, "replyWithin": 0}));
    let client = home.serve().await;
    let opening = (0..65).map(|_| Box::pin(begin(&client, "create", json!({"target": "spawn:mute"})).answer()));
    let (first, ..) = futures::future::select_all(opening).await;
    assert!(first.fails("SESSION_BUSY").text.contains("64 sessions"));
}

#[tokio::test]
async fn a_session_through_the_bastion_types_verbatim() {
    let scene = Scene::start(two_hosts(), json!({"toolsets": ["sessions"]})).await;
    let id = create(&scene, json!({"target": "web-2"})).await;
    let answer = call(&scene, "exec", command(&id, "echo err >&2")).await.ok();
    assert!(answer["stdout"] == "err\n" && answer.text.contains("merged"), "{}", answer.text);
    let missing = call(&scene, "create", json!({"target": "absent"})).await.fails("ASSET_NOT_FOUND");
    assert!(!missing.text.contains("jumpserver_assets"), "{}", missing.text);
}
