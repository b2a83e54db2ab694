//! The lines in front of a message that say who sent it and how to answer. The sender is not verified.

use std::time::Duration;

use castellan_agents::{Agents, SessionKey};
use serde_json::{Value, json};

use crate::tools::Context;
use crate::tools::reply::present_fields;

const LOOK_UP: Duration = Duration::from_secs(2);

pub(super) struct Sender {
    id: String,
    harness: Option<String>,
    /// That session exists.
    found: bool,
}

impl Sender {
    /// The sender that the call names, or else the thread that Codex names in `_meta`.
    pub async fn of(context: &Context, agents: &Agents, id: Option<&str>, harness: Option<&str>) -> Option<Self> {
        let stated = id.map(|id| (id, harness));
        let (id, harness) = stated.or_else(|| Some((context.meta.get("threadId")?.as_str()?, Some("codex"))))?;
        let found = tokio::select! {
            found = tokio::time::timeout(LOOK_UP, agents.find(id, harness)) => found.ok().and_then(Result::ok),
            () = context.call.must_answer() => None,
        };
        let harness = found.as_ref().map(|record| record.harness.as_str()).or(harness).map(str::to_owned);
        Some(Self { id: castellan_agents::excerpt(id, 256), harness, found: found.is_some() })
    }

    pub fn is(&self, session: &SessionKey) -> bool {
        self.id == session.id && self.harness.as_ref().is_none_or(|harness| *harness == session.harness)
    }
}

pub(super) fn header(sender: Option<&Sender>, receiver: &SessionKey) -> String {
    let Some(sender) = sender else { return format!("[Message from {}, through Castellan]", name(None)) };
    let answer = Value::from_iter(present_fields(json!({
        "sessionId": sender.id, "harness": sender.harness, "mode": "queue",
        "fromSessionId": receiver.id, "fromHarness": receiver.harness, "message": "…",
    })));
    format!("[Message from {}, through Castellan]\n[To answer, call send_message with {answer}]", name(Some(sender)))
}

pub(super) fn name(sender: Option<&Sender>) -> String {
    match sender {
        Some(Sender { id, harness: Some(harness), found: true }) => SessionKey::new(harness, id).to_string(),
        Some(Sender { id, .. }) => format!("an unknown agent that calls itself {id:?}"),
        None => "an unknown agent".to_owned(),
    }
}
