//! Requests that must not run a second time if a client or a proxy sends them again after a dropped connection.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use castellan_actors::{Code, Conversation, Ending, Failure};
use castellan_system::lock;
use rmcp::model::{CallToolRequestParams, RequestId};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// At least this many of the latest are remembered, and at most twice as many.
const REMEMBERED: usize = 8192;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    /// `sender` is the conversation, or for a request that names none, the token.
    pub fn of(sender: &str, id: &RequestId, request: &CallToolRequestParams) -> Self {
        let json = serde_json::to_vec(&(sender, id, &request.name, &request.arguments));
        Self(Sha256::digest(json.unwrap_or_default()).into())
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
    let entry = conversation.audit_entry(None, "repeat".into()).target(argument("target")).command(argument("command"));
    conversation.record(entry, Ending::Refused(failure.clone())).written().await;
    failure
}
