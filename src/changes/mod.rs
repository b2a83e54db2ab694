//! Changes to hosts: planned, approved once, applied in waves, journalled, and taken back.
//!
//! `plan` and `undo` make a [`Plan`], and `rollout` carries it out. `host_run` is one host's part of that, and `rollback`
//! its way back. `write` and `transfer` move a file's bytes. `record` is what the `journal` keeps.

mod backing_up;
mod bastion_folder;
mod diff;
pub mod download;
mod host_run;
mod journal;
pub mod local_files;
pub mod plan;
mod planner;
mod record;
pub mod report;
mod rollback;
pub mod rollout;
pub mod shell;
mod step;
pub mod summary;
mod take_back;
mod timer;
mod transfer;
pub mod undo;
mod write;

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use castellan_actors::{Call, Conversation, Failure, Job};
use castellan_policy::change::ProposedHost;
use castellan_system::{blocking, lock};
use tokio::sync::{Semaphore, watch};

pub use self::journal::Journal;
pub use self::record::Outcome;
use self::summary::Summary;
use crate::config::Config;
use crate::server::Server;
use crate::store::changes::ChangeStore;

/// Each holds some megabytes.
const MAX_TRANSFERS: usize = 16;

/// What the changes of one process share.
pub struct Changes {
    store: ChangeStore,
    keep: Duration,
    running: Mutex<HashMap<String, Job>>,
    /// By address and hostname. A host takes one change at a time.
    busy_hosts: watch::Sender<HashSet<(String, String)>>,
    updates: watch::Sender<()>,
    transfers: Semaphore,
    has_told_unfinished: AtomicBool,
    bastion_folders: bastion_folder::Known,
}

/// Who wants a change. Its call is patient.
#[derive(Clone)]
pub struct Caller {
    pub server: Server,
    pub conversation: Conversation,
    pub call: Call,
}

/// Dropping it lets the next change have its hosts.
struct Occupied<'a>(&'a Changes, Vec<(String, String)>);

impl Changes {
    pub fn new(config: &Config) -> Self {
        Self {
            store: ChangeStore::in_directory(config.private_dir()),
            keep: Duration::from_hours(24 * config.files.backups.keep_days),
            running: Mutex::default(),
            busy_hosts: watch::Sender::default(),
            updates: watch::Sender::default(),
            transfers: Semaphore::new(MAX_TRANSFERS),
            has_told_unfinished: false.into(),
            bastion_folders: bastion_folder::Known::default(),
        }
    }

    /// Those of every process, newest first. One that cannot be read is left out, and `undo` says why.
    pub async fn list(&self, limit: usize) -> Result<Vec<Summary>, Failure> {
        let store = self.store.clone();
        let read =
            move || store.ids().iter().filter_map(|(id, _)| Summary::read(&store, id).ok()).take(limit).collect();
        Ok(blocking::run(move |_| read()).await)
    }

    /// Removes the changes that are too old to keep. Gives a sentence on each that a process has left unfinished.
    pub async fn unfinished(&self) -> Vec<String> {
        let (store, keep) = (self.store.clone(), self.keep);
        // A server that has never changed anything starts no thread for this.
        if !store.path().exists() {
            return Vec::new();
        }
        blocking::run(move |_| {
            store.prune(keep);
            let summaries = store.unfinished().into_iter().filter_map(|id| Summary::read(&store, &id).ok());
            summaries.map(|summary| summary.as_unfinished()).collect()
        })
        .await
    }

    /// The same, but only the first time.
    pub async fn news(&self) -> Vec<String> {
        if self.has_told_unfinished.swap(true, Ordering::Relaxed) { Vec::new() } else { self.unfinished().await }
    }

    /// Changes whenever a change of this process gets further.
    pub fn updates(&self) -> watch::Receiver<()> {
        self.updates.subscribe()
    }

    /// `None` unless this process is running that change.
    pub fn running_job(&self, id: &str) -> Option<Job> {
        lock(&self.running).get(id).cloned()
    }

    async fn occupy(&self, hosts: &[ProposedHost]) -> Occupied<'_> {
        let wanted: Vec<_> =
            hosts.iter().map(|ProposedHost { host, .. }| (host.address.clone(), host.hostname.clone())).collect();
        let take = |busy: &mut HashSet<_>| {
            let are_free = !wanted.iter().any(|host| busy.contains(host));
            busy.extend(wanted.iter().filter(|_| are_free).cloned());
            are_free
        };
        let mut freed = self.busy_hosts.subscribe();
        while !self.busy_hosts.send_if_modified(take) {
            let _ = freed.changed().await;
        }
        Occupied(self, wanted)
    }
}

impl Drop for Occupied<'_> {
    fn drop(&mut self) {
        self.0.busy_hosts.send_modify(|busy| busy.retain(|host| !self.1.contains(host)));
    }
}

impl Caller {
    fn changes(&self) -> &Changes {
        self.server.changes()
    }

    fn redact(&self, text: &str) -> String {
        self.conversation.settings().redact(text)
    }
}
