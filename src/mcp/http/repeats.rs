//! Requests that must not run a second time if a client or a proxy sends them again after a dropped connection.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex};

use castellan_actors::{Code, Conversation, Ending, Failure};
use castellan_system::lock;
use rmcp::model::{CallToolRequestParams, RequestId};
use serde_json::{Map, Value};

/// At least this many of the latest are remembered, and at most twice as many.
const REMEMBERED: usize = 8192;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// `sender` is the conversation, or for a request that names none, the token. The order of keys does not count.
    pub fn of(sender: &str, id: &RequestId, request: &CallToolRequestParams) -> Self {
        // Keyed at random, so that nobody can make another's request look like a repetition.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one((sender, id, &request.name, &request.arguments)))
    }
}

#[derive(Default)]
pub struct Repeats(Mutex<[HashSet<Fingerprint>; 2]>);

impl Repeats {
    pub fn knows(&self, request: Fingerprint) -> bool {
        lock(&self.0).iter().any(|generation| generation.contains(&request))
    }

    pub fn remember(&self, request: Fingerprint) {
        let [newer, older] = &mut *lock(&self.0);
        if newer.len() >= REMEMBERED {
            std::mem::swap(newer, older);
            newer.clear();
        }
        newer.insert(request);
    }

    pub fn forget(&self, request: Fingerprint) {
        for generation in lock(&self.0).iter_mut() {
            generation.remove(&request);
        }
    }
}

/// The calls under way in MCP sessions. rmcp would give a call's answer to a second request with its id.
#[derive(Default, Clone)]
pub struct InFlight(Arc<Mutex<HashSet<String>>>);

/// Travels with its request, and so lasts as long as the call.
pub struct Claim(InFlight, String);

impl InFlight {
    pub fn claim(&self, conversation: &str, id: &Value) -> Option<Claim> {
        let key = format!("{conversation} {id}");
        let is_free = lock(&self.0).insert(key.clone());
        is_free.then(|| Claim(self.clone(), key))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}

/// Audits the repetition, and gives what its sender is told.
pub async fn refuse(conversation: &Conversation, arguments: Option<&Map<String, Value>>) -> Failure {
    let failure =
        Failure::new(Code::RepeatedRequest, "this request arrived before under the same id, and may have run")
            .next("check its effect first; a request with a new id runs it again");
    let argument = |name| arguments?.get(name)?.as_str();
    let host = argument("target").or_else(|| argument("hosts"));
    let entry = conversation.audit_entry(None, "repeat".into()).target(host).command(argument("command"));
    conversation.record(entry, Ending::Refused(failure.clone())).written().await;
    failure
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_with_its_keys_in_another_order_is_the_same() {
        let of = |arguments: &str| {
            let request = CallToolRequestParams::new("run").with_arguments(serde_json::from_str(arguments).unwrap());
            Fingerprint::of("sender", &RequestId::Number(1), &request).0
        };
        let first = of(r#"{"confirm": true, "tasks": [{"target": "a", "commands": ["b"]}]}"#);
        assert_eq!(first, of(r#"{"tasks": [{"commands": ["b"], "target": "a"}], "confirm": true}"#));
        assert_ne!(first, of(r#"{"confirm": true, "tasks": [{"target": "b", "commands": ["a"]}]}"#));
    }
}
