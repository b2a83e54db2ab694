//! Notifications and requests from an Agent Client Protocol agent.

use std::sync::Arc;

use serde_json::{Value, json};

use super::AcpState;
use crate::adapter::Result;
use crate::adapters::live::{Entry, Live};
use crate::adapters::peer::{Listener, Peer};
use crate::adapters::{Lenient, plain, tool_text};
use crate::{Decision, HarnessError, Message, Role};

/// The protocol has no way to read a conversation back, so this much of its end is kept.
const MAX_KEPT_BYTES: usize = 2 << 20;

pub(super) struct Events(pub Arc<Live<AcpState>>);

impl Listener for Events {
    fn receive(&mut self, peer: &Peer, message: Value) {
        let Some(message) = peer.take_answer(message) else { return };
        let (params, id) = (&message["params"], &message["id"]);
        let session = params["sessionId"].text();
        match message["method"].text() {
            "session/update" => self.0.update(session, |entry| update(entry, &params["update"])),
            "session/request_permission" => {
                let call = &params["toolCall"];
                let description = format!("{}\n{}", call["title"].text(), plain(&call["rawInput"])).trim().to_owned();
                let kind = call["kind"].as_str().unwrap_or("tool");
                if !self.0.ask(session, kind, description, None, message.clone()) {
                    let _ = peer.reply(id, cancelled());
                }
            }
            _ if !id.is_null() => peer.decline(id),
            _ => {}
        }
    }

    fn ended(&mut self, reason: &str) {
        self.0.remove_all(reason);
    }
}

fn update(entry: &mut Entry<AcpState>, update: &Value) {
    let chunk = update["content"]["text"].text();
    match update["sessionUpdate"].text() {
        "agent_message_chunk" => entry.own.note(Role::Assistant, chunk, false),
        // During a turn this is an echo of the prompt, which is already there.
        "user_message_chunk" if entry.turn().is_none() => entry.own.note(Role::User, chunk, false),
        "tool_call" | "tool_call_update" if matches!(update["status"].text(), "completed" | "failed") => {
            let output: Vec<&str> =
                update["content"].items().iter().map(|block| block["content"]["text"].text()).collect();
            let text = tool_text(update["title"].text(), &update["rawInput"], &output.join("\n"));
            entry.own.note(Role::Tool, &text, true);
        }
        "config_option_update" => super::take_options(entry, update),
        _ => {}
    }
}

impl AcpState {
    /// Chunks of one side are joined, unless this one `starts` a message.
    pub fn note(&mut self, role: Role, text: &str, starts: bool) {
        let messages = &mut self.transcript.messages;
        match messages.last_mut().filter(|last| !starts && last.role == role && last.text.len() < MAX_KEPT_BYTES / 2) {
            Some(last) => last.text.push_str(text),
            None => messages.push(Message { role, text: text.to_owned() }),
        }
        self.kept_bytes += text.len() + size_of::<Message>();
        if self.kept_bytes > 2 * MAX_KEPT_BYTES {
            self.kept_bytes = 0;
            let fitting = messages.iter().rev().take_while(|message| {
                self.kept_bytes += message.text.len() + size_of::<Message>();
                self.kept_bytes <= MAX_KEPT_BYTES
            });
            let dropped = messages.len() - fitting.count();
            self.transcript.partial |= messages.drain(..dropped).len() > 0;
            self.kept_bytes = self.kept_bytes.min(MAX_KEPT_BYTES);
        }
    }
}

pub(super) fn cancelled() -> Value {
    json!({"outcome": {"outcome": "cancelled"}})
}

/// Picks one of the offered options, and never one that grants more than the decision does.
pub(super) fn answer(request: &Value, decision: Decision) -> Result<Value> {
    let kinds: &[&str] = match decision {
        Decision::Allow => &["allow_once"],
        Decision::AllowAlways => &["allow_always", "allow_once"],
        Decision::Deny => &["reject_once", "reject_always"],
    };
    let options = request["params"]["options"].items();
    match kinds.iter().find_map(|kind| options.iter().find(|option| option["kind"] == *kind)) {
        Some(option) => Ok(json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}})),
        None if decision == Decision::Deny => Ok(cancelled()),
        None => Err(HarnessError::unsupported("allow this just once")),
    }
}
