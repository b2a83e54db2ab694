//! `known_hosts.json`: one trusted key per bastion, pinned or taken on first use. Everything here blocks.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use castellan_system::private_file::{self, FileLock};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{BastionLogin, ConnectError, Fingerprint};

const VERSION: u64 = 1;
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Store {
    version: u64,
    hosts: BTreeMap<String, Entry>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    algorithm: Option<String>,
    fingerprint: String,
    #[serde(default)]
    first_seen_at: String,
    #[serde(default)]
    source: String,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

/// What is trusted for one host and port.
pub(super) struct HostTrust {
    path: PathBuf,
    address: String,
    pinned: Option<Fingerprint>,
}

impl HostTrust {
    pub fn new(login: &BastionLogin) -> Self {
        Self { path: login.known_hosts.clone(), address: login.address().to_lowercase(), pinned: login.pinned.clone() }
    }

    /// The key type to negotiate first: a server with several keys would otherwise look as if it had changed.
    pub fn recorded_algorithm(&self) -> Result<Option<String>, ConnectError> {
        let Some((entry, recorded)) = self.recorded(&self.load()?)? else { return Ok(None) };
        let superseded = matches!(&self.pinned, Some(pin @ Fingerprint::Sha256(_)) if *pin != recorded);
        Ok(entry.algorithm.filter(|_| !superseded))
    }

    /// Accepts or refuses `key` (in wire encoding), and records it when it is new.
    pub fn check(&self, algorithm: &str, key: &[u8]) -> Result<(), ConnectError> {
        if self.judge(&self.load()?, algorithm, key)?.is_none() {
            return Ok(());
        }
        // Judged again under the lock: another process may have trusted a key meanwhile.
        let lock = FileLock::acquire(&self.path, LOCK_PATIENCE);
        let mut store = self.load()?;
        let Some(entry) = self.judge(&store, algorithm, key)? else { return Ok(()) };
        store.hosts.insert(self.address.clone(), entry);
        if let Err(error) = lock.and_then(|lock| private_file::save_json(&self.path, &store, &lock)) {
            // If the key is neither saved nor pinned, the next process would trust whatever key it sees first.
            if self.pinned.is_none() {
                let (path, presented) = (self.path.clone(), Fingerprint::of(key).to_string());
                return Err(ConnectError::HostKeyUnsaved { path, reason: error.to_string(), presented });
            }
            tracing::warn!("cannot record the pinned host key in {}: {error}", self.path.display());
        }
        Ok(())
    }

    /// For an acceptable key, the entry to write, if any.
    fn judge(&self, store: &Store, algorithm: &str, key: &[u8]) -> Result<Option<Entry>, ConnectError> {
        let recorded = self.recorded(store)?;
        if let Some(expected) = self.pinned.as_ref().or(recorded.as_ref().map(|(_, fingerprint)| fingerprint)) {
            let presented = expected.in_same_form(key);
            if presented != *expected {
                let (expected, presented) = (expected.to_string(), presented.to_string());
                return Err(ConnectError::HostKeyMismatch { expected, presented });
            }
        }
        let source = if self.pinned.is_some() { "pinned" } else { "tofu" };
        let fingerprint = Fingerprint::of(key);
        let (first_seen_at, unknown) = match recorded {
            Some(_) if self.pinned.is_none() => return Ok(None),
            Some((entry, known)) if known == fingerprint && entry.source == source => return Ok(None),
            Some((entry, known)) if known == fingerprint => (entry.first_seen_at, entry.unknown),
            _ => (format!("{:.3}", Timestamp::now()), Map::new()),
        };
        let (algorithm, fingerprint) = (Some(algorithm.to_owned()), fingerprint.to_string());
        Ok(Some(Entry { algorithm, fingerprint, first_seen_at, source: source.to_owned(), unknown }))
    }

    fn recorded(&self, store: &Store) -> Result<Option<(Entry, Fingerprint)>, ConnectError> {
        let typed_by_hand = || store.hosts.iter().find(|(address, _)| address.eq_ignore_ascii_case(&self.address));
        let entry = store.hosts.get(&self.address).or_else(|| typed_by_hand().map(|(_, entry)| entry));
        let Some(entry) = entry else { return Ok(None) };
        match entry.fingerprint.parse() {
            Ok(fingerprint) => Ok(Some((entry.clone(), fingerprint))),
            Err(_) => Err(self.unusable(format!("the fingerprint of {} is malformed", self.address))),
        }
    }

    fn load(&self) -> Result<Store, ConnectError> {
        let store = private_file::load_json(&self.path, VERSION).map_err(|reason| self.unusable(reason))?;
        Ok(store.unwrap_or_else(|| Store { version: VERSION, hosts: BTreeMap::new(), unknown: Map::new() }))
    }

    fn unusable(&self, reason: String) -> ConnectError {
        ConnectError::HostKeyStore { path: self.path.clone(), reason }
    }
}
