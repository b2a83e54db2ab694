//! The real programs, against the mock model. They are heavy, so each gets one long test.

use std::path::Path;

use serde_json::{Value, json};

use super::{Agent, call, delivered, home_with};
use crate::support::Home;
use crate::support::harnesses::{Harness, PROVIDER_KEY, leave_the_network};
use crate::support::model::{MockModel, Step};

/// What differs from one program to the next.
struct Habits {
    shell: fn(&str) -> Step,
    /// The delivery of a message that is queued behind a running turn.
    queued: &'static str,
    /// Another model, as Castellan names it and as the provider is asked for it.
    model: (&'static str, &'static str),
}

const OPENCODE: Habits = Habits {
    shell: |command| Step::call("bash", json!({"command": command, "description": "a test"})),
    queued: "accepted",
    model: ("mock/m2", "m2"),
};

const CODEX: Habits = Habits {
    shell: |command| {
        Step::call(
            "exec_command",
            json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "a test"}),
        )
    },
    queued: "deferred",
    model: ("mock-2", "mock-2"),
};

async fn sync(agent: &Agent<'_>, message: &str) {
    let answer = delivered(agent.send("sync", message).await, "completed");
    assert!(
        answer.string("reply").starts_with("heard: ") && answer.string("reply").ends_with(message),
        "{}",
        answer.text
    );
}

async fn sends_in_each_mode(agent: &Agent<'_>, model: &MockModel, habits: &Habits) {
    sync(agent, "first-word").await;
    let info = agent.info().await;
    assert!(info["status"] == "idle" && info.string("lastMessage").ends_with("first-word"), "{}", info.text);

    let release = model.stall_on("long-task");
    delivered(agent.send("queue", "long-task").await, "accepted");
    model.asked("long-task", 0).await;
    let running = call(agent.client, "list_agents", json!({"status": "running"})).await.ok();
    assert_eq!((&running["total"], &running["sessions"][0]["id"]), (&json!(1), &json!(agent.id)), "{}", running.text);
    delivered(agent.send("queue", "queued-word").await, habits.queued);
    release.cancel();
    assert!(
        model.asked("queued-word", 0).await.body.to_string().contains("released"),
        "the running turn was not left alone"
    );
    sync(agent, "after-queue").await;

    let release = model.stall_on("wrong-way");
    agent.send("queue", "wrong-way").await.ok();
    model.asked("wrong-way", 0).await;
    delivered(agent.send("steer", "turn-around").await, "accepted");
    release.cancel();
    model.asked("turn-around", 0).await;
    sync(agent, "after-steer").await;
}

async fn stops_and_resumes(agent: &Agent<'_>, model: &MockModel) {
    let _never = model.stall_on("endless-task");
    let waiting = agent.begin("send_message", json!({"message": "endless-task"}));
    model.asked("endless-task", 0).await;
    assert_eq!(agent.call("stop_agent", json!({})).await.ok()["wasRunning"], true);
    delivered(waiting.answer().await.fails("AGENT_TURN_FAILED"), "accepted_failed");
    assert_eq!(agent.info().await["status"], "idle");
    agent.send("queue", "never-sent").await.fails("AGENT_STOPPED");
    delivered(agent.call("resume_agent", json!({"message": "go-on", "humanRequested": true})).await, "completed");
}

async fn answers_permissions(agent: &Agent<'_>, model: &MockModel, habits: &Habits, project: &str) {
    for response in ["allow", "deny"] {
        let (cue, command) = (format!("ask-to-{response}"), format!("touch {response}.txt"));
        model.on(&cue, [(habits.shell)(&command)]);
        let waiting = delivered(agent.send("sync", &cue).await, "accepted");
        assert!(waiting.text.contains(&command), "{}", waiting.text);
        agent.respond(&command, response).await;
        if response == "allow" {
            model.asked(&cue, 1).await;
        }
        sync(agent, &format!("after-{response}")).await;
        assert_eq!(Path::new(project).join(format!("{response}.txt")).exists(), response == "allow");
    }

    model.on("ask-and-stop", [(habits.shell)("touch stopped.txt")]);
    delivered(agent.send("sync", "ask-and-stop").await, "accepted");
    agent.call("stop_agent", json!({})).await.ok();
    assert_eq!(agent.info().await["status"], "idle");
    delivered(agent.call("resume_agent", json!({"message": "after-stop", "humanRequested": true})).await, "completed");
    assert!(!Path::new(project).join("stopped.txt").exists());
}

/// Gives the session's id.
async fn drive(home: &Home, harness: &str, project: &str, model: &MockModel, habits: &Habits) -> String {
    let client = home.serve().await;
    let agent = Agent::create(&client, harness, "worker", project).await;
    let named = json!({"harness": harness, "name": "worker", "cwd": project});
    call(&client, "create_session", named.clone()).await.fails("AGENT_NAME_TAKEN");
    let listed = call(&client, "list_agents", json!({"folder": project})).await.ok();
    let row = &listed["sessions"][0];
    assert_eq!(
        json!([row["id"], row["title"], row["status"], row["cwd"]]),
        json!([agent.id, "worker", "idle", project])
    );
    assert_eq!(agent.transcript().await, "");
    call(&client, "agent_info", json!({"sessionId": "ses_unknown"})).await.fails("AGENT_NOT_FOUND");

    sends_in_each_mode(&agent, model, habits).await;
    stops_and_resumes(&agent, model).await;
    answers_permissions(&agent, model, habits, project).await;

    let models = call(&client, "list_models", json!({"harness": harness})).await.ok();
    assert!(
        models["harnesses"][0]["models"][0].as_str().unwrap().ends_with(&model.requests()[0].model),
        "{}",
        models.text
    );
    agent.call("change_model", json!({"model": habits.model.0})).await.ok();
    sync(&agent, "other-model").await;
    assert_eq!(model.asked("other-model", 0).await.model, habits.model.1);
    assert_eq!(agent.info().await["model"], habits.model.0);
    agent.call("set_permissions", json!({"mode": "plan"})).await.ok();
    client.finish().await;

    // Another process finds it by name, with its history.
    let client = home.serve().await;
    let again = call(&client, "new_or_resume", crate::support::merged(named, json!({"message": "next-day"}))).await;
    let agent = Agent::new(&client, harness, delivered(again.clone(), "completed").string("sessionId"));
    assert_eq!((&again["created"], &again["sessionId"]), (&json!(false), &row["id"]));
    let transcript = agent.transcript().await;
    let prompts: Vec<&str> =
        transcript.split("[user] ").map(|turn| turn.split("\n\n[assistant]").next().unwrap()).collect();
    for (word, times) in [("first-word", 1), ("queued-word", 1), ("turn-around", 1), ("next-day", 1), ("never-sent", 0)]
    {
        assert_eq!(prompts.iter().filter(|prompt| prompt.contains(word)).count(), times, "{word} in {transcript}");
    }
    let export = agent.call("export_transcript", json!({})).await.ok();
    assert!(std::fs::read_to_string(export.string("path")).unwrap().contains("first-word"));
    let id = agent.id;
    client.finish().await;
    id
}

#[tokio::test]
#[ignore = "needs OpenCode"]
async fn opencode_is_driven_over_http() {
    leave_the_network();
    let model = MockModel::start().await;
    let opencode = Harness::opencode(&model, json!({}));
    let (_server, url) = opencode.serve().await;
    let home = home_with(json!({"opencode": {"url": url}}), json!({}));
    let id = drive(&home, "opencode", &opencode.project(), &model, &OPENCODE).await;

    let client = home.serve().await;
    let agent = Agent::new(&client, "opencode", &id);
    let offers_bash =
        |body: &Value| body["tools"].as_array().unwrap().iter().any(|tool| tool["function"]["name"] == "bash");
    assert!(
        offers_bash(&model.asked("first-word", 0).await.body) && !offers_bash(&model.asked("next-day", 0).await.body)
    );
    agent.call("set_permissions", json!({"allowedTools": "Bash", "confirm": true})).await.ok();
    model.on("unasked", [(OPENCODE.shell)("touch unasked.txt"), Step::Say(format!("I use {PROVIDER_KEY}"))]);
    assert_eq!(delivered(agent.send("sync", "unasked").await, "completed")["reply"], "I use ******");
    assert!(opencode.path("project/unasked.txt").exists());

    let release = model.stall_on("slow-question");
    let first = agent.begin("send_message", json!({"message": "slow-question"}));
    model.asked("slow-question", 0).await;
    delivered(agent.send("queue", "next-question").await, "accepted");
    release.cancel();
    assert_eq!(delivered(first.answer().await, "completed")["reply"], "released");

    for mode in ["fullAuto", "default"] {
        agent.call("set_permissions", json!({"mode": mode, "confirm": true})).await.ok();
    }
    model.on("look-outside", [Step::call("read", json!({"filePath": opencode.path("outside.txt")}))]);
    assert!(delivered(agent.send("sync", "look-outside").await, "accepted").text.contains("waiting for permission"));
    agent.call("change_model", json!({"model": "mock/none"})).await.fails("INVALID_ARGUMENT");
}

#[tokio::test]
#[ignore = "needs Codex"]
async fn codex_is_driven_through_its_app_server() {
    leave_the_network();
    let model = MockModel::start().await;
    let codex = Harness::codex(&model, "");
    let home = home_with(json!({"codex": {"command": codex.argv(&["app-server"])}}), json!({}));
    let id = drive(&home, "codex", &codex.project(), &model, &CODEX).await;

    // A thread has one writer, so what a second process sends goes with the first one's next turn.
    let (first, second) = (home.serve().await, home.serve().await);
    let (writer, other) = (Agent::new(&first, "codex", &id), Agent::new(&second, "codex", &id));
    assert_eq!(writer.info().await["status"], "stopped");
    writer.call("resume_agent", json!({})).await.ok();
    delivered(other.send("queue", "from-elsewhere").await, "deferred");
    writer.call("set_permissions", json!({"mode": "default", "confirm": true})).await.ok();
    sync(&writer, "from-here").await;
    let asked = model.asked("from-here", 0).await;
    assert!(asked.prompt.contains("from-elsewhere") && asked.body.to_string().contains("workspace-write"));
    model.on("your-key", [Step::Say(format!("I use {PROVIDER_KEY}"))]);
    assert_eq!(delivered(writer.send("sync", "your-key").await, "completed")["reply"], "I use ******");
}

#[tokio::test]
#[ignore = "needs OpenCode"]
async fn opencode_is_driven_as_an_acp_agent() {
    leave_the_network();
    let model = MockModel::start().await;
    let opencode = Harness::opencode(&model, json!({}));
    let home = home_with(json!({"acp": {"mine": opencode.argv(&["acp", "--pure"])}}), json!({}));
    drive(&home, "mine", &opencode.project(), &model, &Habits { queued: "deferred", ..OPENCODE }).await;
}
