//! How conversations, jobs and durations are written in results and the audit.

use std::sync::OnceLock;
use std::time::Duration;

use castellan_audit::history::EntryConversation;
use jiff::Timestamp;
use rand::seq::IndexedRandom;

/// Which conversation something belongs to.
#[derive(Debug, Default)]
pub struct Identity {
    pub id: String,
    /// On a shared server, the name of the bearer token that opened it.
    pub token_name: Option<String>,
    /// Unlike `id`, no other conversation has it, in any process.
    pub key: String,
    pub began: Timestamp,
    /// The name that its MCP client gives itself. Redacted.
    pub(crate) client: OnceLock<String>,
    /// The name of the folder that the server was started in.
    pub(crate) folder: Option<String>,
}

impl Identity {
    pub(crate) fn new(id: &str, token_name: Option<&str>, folder: Option<String>) -> Self {
        let (id, token_name, client) = (id.to_owned(), token_name.map(str::to_owned), OnceLock::new());
        Self { id, token_name, key: new_unique_id("con"), began: Timestamp::now(), client, folder }
    }

    pub fn described(&self) -> EntryConversation {
        EntryConversation {
            key: self.key.clone(),
            name: self.id.clone(),
            client: self.client.get().cloned(),
            folder: self.folder.clone(),
            token_name: self.token_name.clone(),
        }
    }
}

/// A prefix and twelve hex digits: enough for all the requests of a log.
pub(crate) fn new_unique_id(prefix: &str) -> String {
    format!("{prefix}_{:012X}", rand::random::<u64>() >> 16)
}

/// A prefix and six upper-case hex digits.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:06X}", rand::random::<u32>() >> 8)
}

pub(crate) fn new_batch_id() -> String {
    let mut random = rand::rng();
    let digits = (0..6).filter_map(|_| b"0123456789abcdefghijklmnopqrstuvwxyz".choose(&mut random));
    format!("bat_{}", digits.map(|&digit| char::from(digit)).collect::<String>())
}

pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
