//! The stream-json dialogue with one session's process.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::adapter::Result;
use crate::adapters::live::Live;
use crate::adapters::peer::{Listener, Peer};
use crate::adapters::{Lenient, tool_text};
use crate::{Decision, HarnessError, TurnEnd};

/// What is kept of a live session.
pub(super) struct StreamState {
    /// Tells this process from an earlier one of the same session, whose last messages may still arrive.
    pub process: u64,
    /// An interrupted turn ends like a failed one.
    pub is_stopping: bool,
}

pub(super) struct Events {
    pub live: Arc<Live<StreamState>>,
    pub id: String,
    pub process: u64,
}

impl Events {
    fn is_current(&self) -> bool {
        self.live.read(&self.id, |entry| entry.own.process) == Some(self.process)
    }
}

impl Listener for Events {
    fn receive(&mut self, peer: &Peer, message: Value) {
        let (live, id, request, response) = (&self.live, &self.id, &message["request"], &message["response"]);
        match message["type"].text() {
            "control_response" => {
                let answer = match response["subtype"].text() {
                    "success" => Ok(response["response"].clone()),
                    _ => Err(HarnessError::Refused(response["error"].text().to_owned())),
                };
                peer.answered(response["request_id"].text().parse().ok(), answer);
            }
            "control_request" => {
                let description = tool_text(request["tool_name"].text(), &request["input"], "");
                let is_permission = request["subtype"] == "can_use_tool" && self.is_current();
                if !(is_permission
                    && live.ask(id, "tool", description, request["tool_name"].some_text(), message.clone()))
                {
                    let error =
                        json!({"subtype": "error", "request_id": message["request_id"], "error": "not supported"});
                    let _ = peer.input.write_line(&json!({"type": "control_response", "response": error}));
                }
            }
            _ if !self.is_current() => {}
            "control_cancel_request" => {
                live.update(id, |entry| entry.withdraw(|asked| asked["request_id"] == message["request_id"]))
            }
            "system" | "assistant" => live.update(id, |entry| {
                entry.record.model = message["model"].some_text().or(entry.record.model.take());
            }),
            "result" => live.update(id, |entry| {
                entry.record.cost_usd = message["total_cost_usd"].as_f64();
                let (text, subtype) = (message["result"].text(), message["subtype"].text());
                let was_stopping = std::mem::take(&mut entry.own.is_stopping);
                entry.end_turn(match subtype {
                    "success" if message["is_error"] != true => TurnEnd::Completed { reply: text.to_owned() },
                    _ if was_stopping => TurnEnd::Interrupted,
                    _ => TurnEnd::Failed(if text.is_empty() { subtype } else { text }.to_owned()),
                });
            }),
            _ => {}
        }
    }

    fn ended(&mut self, reason: &str) {
        if self.is_current() {
            self.live.remove(&self.id, reason);
        }
    }
}

pub(super) async fn control(peer: &Peer, request: Value) -> Result<Value> {
    let line = |id: u64| json!({"type": "control_request", "request_id": id.to_string(), "request": request});
    peer.request(|id| format!("{}\n", line(id)).into_bytes())?.await
}

pub(super) fn prompt(text: &str) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": text}, "parent_tool_use_id": null, "session_id": "default"})
}

pub(super) fn answer(asked: &Value, decision: Decision) -> Value {
    let request = &asked["request"];
    let mut response = match decision {
        Decision::Deny => json!({"behavior": "deny", "message": "Denied through Castellan"}),
        _ => json!({"behavior": "allow", "updatedInput": request["input"]}),
    };
    if decision == Decision::AllowAlways {
        // Its other suggestions change the mode, and its own destinations are settings files: neither was approved.
        let rules = request["permission_suggestions"].items().iter().filter(|update| update["type"] == "addRules");
        let for_session = |update: &Value| json!({"type": "addRules", "rules": update["rules"], "behavior": "allow", "destination": "session"});
        response["updatedPermissions"] = rules.map(for_session).collect();
    }
    json!({"type": "control_response", "response": {"subtype": "success", "request_id": asked["request_id"], "response": response}})
}
