//! Notifications and requests from Codex's app-server.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Thread, record};
use crate::adapter::Result;
use crate::adapters::live::Live;
use crate::adapters::peer::{Listener, Peer};
use crate::adapters::{Lenient, plain};
use crate::{Decision, HarnessError, TurnEnd};

const COMMAND: &str = "item/commandExecution/requestApproval";
const FILE_CHANGE: &str = "item/fileChange/requestApproval";
const PERMISSIONS: &str = "item/permissions/requestApproval";
const ELICITATION: &str = "mcpServer/elicitation/request";

pub(super) struct Events(pub Arc<Live<Thread>>);

impl Listener for Events {
    fn receive(&mut self, peer: &Peer, message: Value) {
        match peer.take_answer(message) {
            Some(request) if request.get("id").is_some() => self.asked(peer, request),
            Some(notification) => self.notified(notification["method"].text(), &notification["params"]),
            None => {}
        }
    }

    fn ended(&mut self, reason: &str) {
        self.0.remove_all(reason);
    }
}

impl Events {
    fn notified(&self, method: &str, params: &Value) {
        let (live, id, item, turn) = (&self.0, params["threadId"].text(), &params["item"], &params["turn"]);
        match method {
            // A subagent's approvals come to us too.
            "thread/started" if params["thread"]["parentThreadId"].is_string() => {
                live.insert(record(&live.context, &params["thread"]), Thread::default());
            }
            "thread/closed" => live.remove(id, "it closed the thread"),
            "turn/started" => live.update(id, |entry| {
                drop(entry.begin_turn());
                entry.own.turn_id = turn["id"].some_text();
            }),
            "item/started" if item["type"] == "fileChange" => {
                live.update(id, |entry| entry.own.last_change = item.clone())
            }
            "item/completed" => live.update(id, |entry| {
                if item["type"] == "agentMessage" {
                    entry.reply = item["text"].text().to_owned();
                }
            }),
            "serverRequest/resolved" => {
                live.update(id, |entry| entry.withdraw(|asked| asked["id"] == params["requestId"]))
            }
            "turn/completed" => live.update(id, |entry| {
                entry.own.turn_id = None;
                match turn["status"].text() {
                    "completed" => entry.complete_turn(),
                    "interrupted" => entry.end_turn(TurnEnd::Interrupted),
                    _ => entry.end_turn(TurnEnd::Failed(turn["error"]["message"].text().to_owned())),
                }
            }),
            _ => {}
        }
    }

    fn asked(&self, peer: &Peer, request: Value) {
        let (params, id) = (&request["params"], request["id"].clone());
        let thread = params["threadId"].text().to_owned();
        let (kind, tool, what) = match request["method"].text() {
            COMMAND => {
                let what = params["command"].some_text().unwrap_or_else(|| plain(&params["networkApprovalContext"]));
                ("command", None, format!("{what}\nin {}", params["cwd"].text()))
            }
            FILE_CHANGE => {
                let change = self.0.read(&thread, |entry| entry.own.last_change.clone());
                let change = change.filter(|change| change["id"] == params["itemId"]).unwrap_or_default();
                let paths: Vec<&str> = change["changes"].items().iter().map(|file| file["path"].text()).collect();
                let root = params["grantRoot"].as_str().map(|root| format!(", and anything under {root}"));
                ("file_change", None, format!("change files: {}{}", paths.join(", "), root.unwrap_or_default()))
            }
            PERMISSIONS => ("permissions", None, plain(&params["permissions"])),
            ELICITATION => {
                let what = format!("{}\n{}", params["message"].text(), plain(&params["_meta"]["tool_params"]));
                ("mcp", params["serverName"].some_text(), what.trim().to_owned())
            }
            _ => return peer.decline(&id),
        };
        let description = params["reason"].as_str().map_or(what.clone(), |reason| format!("{what}\nreason: {reason}"));
        if !self.0.ask(&thread, kind, description, tool, request) {
            peer.decline(&id);
        }
    }
}

pub(super) fn answer(request: &Value, decision: Decision) -> Result<Value> {
    let params = &request["params"];
    Ok(match (request["method"].text(), decision) {
        (PERMISSIONS, Decision::Allow) => json!({"permissions": params["permissions"], "scope": "turn"}),
        (PERMISSIONS, Decision::AllowAlways) => json!({"permissions": params["permissions"], "scope": "session"}),
        (PERMISSIONS, Decision::Deny) => json!({"permissions": {}}),
        (ELICITATION, Decision::Deny) => json!({"action": "decline"}),
        (ELICITATION, _) if params["mode"] != "form" || !params["requestedSchema"]["required"].items().is_empty() => {
            return Err(HarnessError::unsupported(
                "allow this request: it is a form to fill in, and can only be denied",
            ));
        }
        (ELICITATION, _) => json!({"action": "accept", "content": {}}),
        (_, Decision::Allow) => json!({"decision": "accept"}),
        (_, Decision::AllowAlways) => json!({"decision": "acceptForSession"}),
        (_, Decision::Deny) => json!({"decision": "decline"}),
    })
}
