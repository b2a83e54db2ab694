//! Events from ZCode's server.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::adapters::live::Live;
use crate::adapters::peer::{Listener, Peer};
use crate::adapters::{Lenient, plain};
use crate::{HarnessError, TurnEnd};

pub(super) const CALL: u64 = 100;
pub(super) const SUBSCRIBE: u64 = 102;
const READY: u64 = 200;
const RESULT: u64 = 201;
const ERROR: u64 = 202;
const CANCELLED: u64 = 203;
const EVENT: u64 = 204;

pub(super) struct Events {
    pub live: Arc<Live<()>>,
    pub ready: Option<tokio::sync::oneshot::Sender<()>>,
}

impl Listener for Events {
    fn receive(&mut self, peer: &Peer, message: Value) {
        if message.is_object() {
            let client = format!("castellan-{}", std::process::id());
            let _ =
                peer.input.write_line(&json!({"type": "zcode-hello-ack", "version": "castellan", "clientId": client}));
        }
        let (id, payload) = (message[0][1].as_u64(), &message[1]);
        match message[0][0].as_u64().unwrap_or_default() {
            READY => {
                let _ = self.ready.take().map(|ready| ready.send(()));
            }
            RESULT => peer.answered(id, Ok(payload.clone())),
            ERROR => peer.answered(id, Err(HarnessError::Refused(payload["message"].text().to_owned()))),
            CANCELLED => peer.answered(id, Err(HarnessError::NoAnswer("it cancelled the request".to_owned()))),
            EVENT if payload["type"] == "permission.request" => self.asked(&payload["request"]),
            EVENT => self.notified(&payload["event"]),
            _ => {}
        }
    }

    fn ended(&mut self, reason: &str) {
        self.live.remove_all(reason);
    }
}

impl Events {
    fn asked(&self, request: &Value) {
        let session = request["sessionId"].text();
        // It announces a request again to each new subscriber.
        self.live.update(session, |entry| entry.withdraw(|earlier| earlier["requestId"] == request["requestId"]));
        self.live.ask(session, "tool", plain(request), request["toolName"].some_text(), request.clone());
    }

    fn notified(&self, event: &Value) {
        let payload = &event["payload"];
        self.live.update(event["sessionId"].text(), |entry| match event["type"].text() {
            "turn.started" => {
                // Nobody waits for a turn that the server began.
                drop(entry.begin_turn());
            }
            "turn.completed" if payload["resultType"] == "cancelled" => entry.end_turn(TurnEnd::Interrupted),
            "turn.completed" => entry.complete_turn(),
            "turn.failed" => entry.end_turn(TurnEnd::Failed(payload["error"]["message"].text().to_owned())),
            "permission.resolved" => {
                entry.withdraw(|asked| asked["requestId"] == payload["requestId"]);
            }
            _ => {}
        });
    }
}
