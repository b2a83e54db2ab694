//! The client's own dialog, on both generations of the protocol.

use super::batches::{BACKUP, TRUNCATE, batch_of, codes};
use super::*;
use crate::support::Pending;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Generation {
    /// The server sends a request.
    Of2025,
    /// The server answers with the question, and the client repeats the call.
    Of2026,
}

const BOTH: [Generation; 2] = [Generation::Of2025, Generation::Of2026];

struct Desk {
    scene: Scene,
    generation: Generation,
}

/// A question on the person's screen.
struct Open {
    message: String,
    call: Value,
    /// The request's id, or the `requestState`.
    key: Value,
    pending: Option<Pending>,
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

fn call_of(tool: &str, arguments: Value) -> Value {
    json!({"name": format!("jumpserver_{tool}"), "arguments": arguments})
}

fn run_tally() -> Value {
    call_of("run", on_web1(TALLY))
}

impl Desk {
    async fn start(generation: Generation, config: Value) -> Self {
        let lab = two_hosts().start().await.unwrap();
        let home = Home::with_lab(&lab, auto(config));
        let client = Client::spawn(home.command(&[]));
        if generation == Generation::Of2025 {
            client.initialize("2025-11-25", json!({"elicitation": {}})).await;
        }
        Self { scene: Scene { client, home, lab }, generation }
    }

    fn send(&self, call: Value) -> Pending {
        let meta = json!({"_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        }});
        self.scene.request("tools/call", if self.generation == Generation::Of2026 { merged(call, meta) } else { call })
    }

    async fn open(&self, call: Value) -> Open {
        let pending = self.send(call.clone());
        self.question(call, pending).await
    }

    async fn question(&self, call: Value, pending: Pending) -> Open {
        let (request, key, pending) = match self.generation {
            Generation::Of2025 => {
                let request = self.scene.next_other().await;
                (request.clone(), request["id"].clone(), Some(pending))
            }
            Generation::Of2026 => {
                let response = pending.response().await;
                let result = &response["result"];
                assert_eq!(result["resultType"], "input_required", "{response}");
                (result["inputRequests"]["approval"].clone(), result["requestState"].clone(), None)
            }
        };
        assert_eq!(request["method"], "elicitation/create", "{request}");
        assert_eq!(request["params"]["requestedSchema"]["required"], json!(["approve"]));
        Open { message: request["params"]["message"].as_str().unwrap().to_owned(), call, key, pending }
    }

    fn reply(&self, open: Open, reply: Value) -> Pending {
        match open.pending {
            Some(pending) => {
                self.scene.send(json!({"id": open.key, "result": reply}));
                pending
            }
            None => self.resume(open.call, &open.key, reply),
        }
    }

    fn resume(&self, call: Value, state: &Value, reply: Value) -> Pending {
        self.send(merged(call, json!({"requestState": state, "inputResponses": {"approval": reply}})))
    }

    async fn answered(&self, call: Value, reply: Value) -> Answer {
        self.reply(self.open(call).await, reply).answer().await
    }

    fn runs(&self) -> usize {
        runs(&self.scene.lab)
    }
}

#[tokio::test]
async fn a_yes_runs_what_was_shown_once() {
    for generation in BOTH {
        let desk = Desk::start(generation, json!({})).await;
        for expected in [1, 2] {
            let open = desk.open(run_tally()).await;
            assert_holds(&open.message, &["web-1 (203.0.113.1)", "Account: ops", "Directory: /", TALLY, "[MODIFY]"]);
            assert_eq!(desk.runs(), expected - 1);
            desk.reply(open, yes()).answer().await.ok();
            assert_eq!(desk.runs(), expected);
        }
        assert_eq!(approvers(&desk.scene.home), ["elicitation"; 2]);
    }
}

#[tokio::test]
async fn anything_but_a_ticked_box_runs_nothing_and_is_one_refusal() {
    for generation in BOTH {
        let desk = Desk::start(generation, json!({})).await;
        let replies = [
            json!({"action": "cancel"}),
            json!({"action": "accept"}),
            json!({"action": "accept", "content": {"approve": "true"}}),
            json!({"action": "accept", "content": {"approve": false}}),
            json!({"action": "decline", "content": {"approve": true}}),
            json!({"action": "decline"}),
        ];
        for (reply, count) in replies.into_iter().zip(1..) {
            // With a dialog, the model's word counts neither before an answer nor after one.
            let confirmed = call_of("run", merged(on_web1(TALLY), json!({"confirm": true})));
            approval_id(desk.answered(confirmed, reply).await);
            assert_eq!(records(&desk.scene.home, "errorCode", NEEDS_APPROVAL).len(), count, "{generation:?}");
            // Only the last three replies say no.
            assert_eq!(records(&desk.scene.home, "result", "DENIED").len(), count.max(3) - 3, "{generation:?}");
        }
        assert_eq!(desk.runs(), 0);
    }
}

#[tokio::test]
async fn a_client_that_declines_unseen_leaves_the_terminal() {
    for generation in BOTH {
        let desk = Desk::start(generation, json!({})).await;
        let id = approval_id(desk.answered(run_tally(), json!({"action": "decline"})).await);
        cli_ok(&desk.scene.home, &["approve", &id]).await;
        desk.send(run_tally()).answer().await.ok();
        assert_eq!((desk.runs(), approvers(&desk.scene.home)), (1, vec!["cli".to_owned()]));
    }
}

#[tokio::test]
async fn a_yes_after_reply_within_runs_nothing_until_the_call_is_repeated() {
    let desk = Desk::start(Generation::Of2025, json!({"replyWithin": 3})).await;
    warm_up(&desk.scene).await;
    let open = desk.open(run_tally()).await;
    let id = approval_id(open.pending.unwrap().answer().await);
    assert_eq!(waiting_ids(&desk.scene.home).await, [id]);

    desk.scene.send(json!({"id": open.key, "result": yes()}));
    crate::support::patiently("the answer", async { while !waiting_ids(&desk.scene.home).await.is_empty() {} }).await;
    warm_up(&desk.scene).await;
    assert_eq!(desk.runs(), 0);
    desk.send(run_tally()).answer().await.ok();
    warm_up(&desk.scene).await;
    assert_eq!((desk.runs(), approvers(&desk.scene.home)), (1, vec!["elicitation".to_owned()]));
}

#[tokio::test]
async fn the_clock_stops_while_the_client_holds_the_question() {
    let desk = Desk::start(Generation::Of2026, json!({"replyWithin": 3})).await;
    let status = async |command| desk.send(call_of("run", on_web1(command))).answer().await;
    while status("true").await["commandStatus"] != "SUCCESS" {}
    let open = desk.open(run_tally()).await;
    // A later call that reaches its own deadline shows that the first one's has passed.
    assert_eq!(status("sleep 100").await["commandStatus"], "RUNNING");
    desk.send(call_of("interrupt", json!({}))).answer().await;
    desk.reply(open, yes()).answer().await.ok();
    while status("true").await["commandStatus"] != "SUCCESS" {}
    assert_eq!(desk.runs(), 1);
}

#[tokio::test]
async fn a_forged_reused_or_moved_request_state_runs_nothing() {
    let desk = Desk::start(Generation::Of2026, json!({})).await;
    let rejected = async |call: Value, state: &Value| {
        let response = desk.resume(call, state, yes()).response().await;
        assert_eq!(response["error"]["code"], -32602, "{response}");
    };
    rejected(run_tally(), &json!("0".repeat(32))).await;
    let unasked_yes = merged(run_tally(), json!({"inputResponses": {"approval": yes()}}));
    let open = desk.open(unasked_yes).await;
    assert_eq!(desk.runs(), 0);

    let state = open.key.clone();
    desk.reply(open, yes()).answer().await.ok();
    rejected(run_tally(), &state).await;

    for moved in [
        call_of("run", on_web1("echo other >> tally")),
        call_of("run", json!({"target": "web-2", "command": TALLY})),
        call_of("job_start", on_web1(TALLY)),
    ] {
        let open = desk.open(run_tally()).await;
        rejected(moved, &open.key).await;
        rejected(run_tally(), &open.key).await;
    }
    assert_eq!((desk.runs(), file(&desk.scene.lab, "web-2", "tally")), (1, String::new()));
}

#[tokio::test]
async fn a_batch_shares_one_numbered_prompt_and_runs_nothing_twice() {
    for generation in BOTH {
        let desk = Desk::start(generation, json!({})).await;
        let commands = ["echo before", "echo a >> tally", "echo between", "echo b >> tally"];
        let tasks = json!([{"target": "web-1", "commands": commands}, {"target": "web-2", "commands": commands}]);
        let call = call_of("batch", json!({"tasks": tasks}));
        let first = desk.open(call.clone()).await;
        assert_holds(&first.message, &["these 2 commands", "web-1", "1. Command: echo a", "2. Command: echo b"]);
        let second = desk.question(call, desk.reply(first, yes())).await;
        assert_holds(&second.message, &["these 2 commands", "web-2"]);
        let answer = desk.reply(second, json!({"action": "decline"})).answer().await.fails(NEEDS_APPROVAL);
        assert_holds(&answer.data.to_string(), &["leave out the writes that have run"]);

        let lab = &desk.scene.lab;
        let seen = |host: &str| -> Vec<String> {
            let typed = lab.audit().into_iter().filter(|entry| entry.asset == host).map(|entry| entry.command);
            typed.filter(|command| commands.contains(&command.as_str())).collect()
        };
        assert_eq!(seen("web-1"), commands);
        assert_eq!(seen("web-2"), ["echo before", "echo between"]);
        assert_eq!(file(lab, "web-1", "tally"), "a\nb\n");
        assert_eq!(records(&desk.scene.home, "result", "DENIED").len(), 2);
    }
}

#[tokio::test]
async fn a_declined_dialog_keeps_the_later_writes_of_its_task_from_running() {
    for generation in BOTH {
        let desk = Desk::start(generation, json!({})).await;
        let approved = desk.answered(call_of("run", on_web1(TRUNCATE)), json!({"action": "cancel"})).await;
        cli_ok(&desk.scene.home, &["approve", &approval_id(approved)]).await;
        // This one is too long to share the dialog, and gets none of its own.
        let long = format!("touch {}", "a ".repeat(300));
        let call = call_of("batch", batch_of(&[BACKUP, TRUNCATE, &long]));
        let answer = desk.answered(call, json!({"action": "decline"})).await;
        assert_eq!((codes(&answer), desk.runs()), (json!([NEEDS_APPROVAL, "NOT_RUN", "NOT_RUN"]), 0));
    }
}

#[tokio::test]
async fn the_same_command_twice_in_a_batch_takes_two_approvals() {
    for generation in BOTH {
        let desk = Desk::start(generation, json!({})).await;
        let call = call_of("batch", json!({"tasks": [{"target": "web-1", "commands": [TALLY, TALLY]}]}));
        let first = desk.open(call.clone()).await;
        let second = desk.question(call, desk.reply(first, yes())).await;
        desk.reply(second, json!({"action": "cancel"})).answer().await.fails(NEEDS_APPROVAL);
        assert_eq!(desk.runs(), 1);
    }
}

#[tokio::test]
async fn the_terminal_answers_while_a_dialog_is_open_and_the_dialog_is_withdrawn() {
    for (verb, expected) in [("approve", 1), ("deny", 0)] {
        let desk = Desk::start(Generation::Of2025, json!({})).await;
        let open = desk.open(run_tally()).await;
        cli_ok(&desk.scene.home, &[verb, &waiting_ids(&desk.scene.home).await[0]]).await;
        assert_eq!(open.pending.unwrap().answer().await["ok"], verb == "approve");
        let withdrawal = desk.scene.next_other().await;
        assert_eq!(withdrawal["method"], "notifications/cancelled");
        assert_eq!(withdrawal["params"]["requestId"], open.key);

        desk.scene.send(json!({"id": open.key, "result": yes()}));
        match verb {
            "approve" => approval_id(desk.answered(run_tally(), json!({"action": "cancel"})).await),
            _ => refused(&desk.scene, TALLY).await,
        };
        assert_eq!(desk.runs(), expected);
    }
}

#[tokio::test]
async fn the_terminal_outranks_a_question_that_the_client_holds() {
    for (verb, reply, expected) in [("approve", json!({"action": "decline"}), 1), ("deny", yes(), 0)] {
        let desk = Desk::start(Generation::Of2026, json!({})).await;
        let open = desk.open(run_tally()).await;
        cli_ok(&desk.scene.home, &[verb, &waiting_ids(&desk.scene.home).await[0]]).await;
        desk.send(call_of("run", on_web1("true"))).answer().await.ok();
        assert_eq!(desk.runs(), 0, "nothing runs while no request could report it");
        assert_eq!(desk.reply(open, reply).answer().await["ok"], verb == "approve");
        assert_eq!(desk.runs(), expected);
    }
}

#[tokio::test]
async fn a_yes_covers_the_directory_that_was_shown() {
    let desk = Desk::start(Generation::Of2026, json!({})).await;
    std::fs::create_dir(desk.scene.lab.home("web-1").join("other")).unwrap();
    let open = desk.open(run_tally()).await;
    desk.send(call_of("run", on_web1("cd other"))).answer().await.ok();
    let again = desk.question(run_tally(), desk.reply(open, yes())).await;
    assert_holds(&again.message, &["/other\n"]);
    assert_eq!((desk.runs(), file(&desk.scene.lab, "web-1", "other/tally")), (0, String::new()));
}

#[tokio::test]
async fn a_yes_to_a_cancelled_call_runs_nothing() {
    let desk = Desk::start(Generation::Of2025, json!({})).await;
    let open = desk.open(run_tally()).await;
    desk.scene.cancel(open.pending.as_ref().unwrap());
    // This waits its turn behind the cancelled call.
    warm_up(&desk.scene).await;
    desk.scene.send(json!({"id": open.key, "result": yes()}));
    warm_up(&desk.scene).await;
    assert_eq!(desk.runs(), 0);
}

#[tokio::test]
async fn jobs_and_arming_are_asked_about_too() {
    for generation in BOTH {
        let desk = Desk::start(generation, json!({"approval": "human", "requireArm": true})).await;
        let open = desk.open(call_of("arm", json!({}))).await;
        assert_holds(&open.message, &["jumpserver_arm", "30 minutes"]);
        desk.reply(open, yes()).answer().await.ok();
        let job = desk.answered(call_of("job_start", on_web1(TALLY)), yes()).await.ok();
        let read = call_of("job_read", json!({"jobId": job["jobId"], "wait": 45}));
        while desk.send(read.clone()).answer().await.ok()["state"] == "RUNNING" {}
        assert_eq!(desk.runs(), 1);
    }
}

#[tokio::test]
async fn hidden_characters_are_spelled_out_wherever_a_person_reads() {
    let desk = Desk::start(Generation::Of2025, json!({})).await;
    let open = desk.open(call_of("run", on_web1("touch 'a\u{202e}gol.\u{200b}b'\ntouch\tc"))).await;
    let (message, listed) = (open.message.clone(), cli_ok(&desk.scene.home, &["approve"]).await);
    let refusal = desk.reply(open, json!({"action": "cancel"})).answer().await.text;
    let audit = desk.scene.call("audit", json!({})).await.text;
    for shown in [message, listed, refusal, audit] {
        assert_holds(&shown, &["touch 'a<U+202E>gol.<U+200B>b'<LF>touch<TAB>c"]);
        assert!(!shown.contains(['\u{202e}', '\u{200b}']), "{shown}");
    }
}
