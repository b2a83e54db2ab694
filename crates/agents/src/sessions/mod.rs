//! [`Agents`], through which tools, hooks and the console reach every session.

mod control;
mod export;
mod ledger;
mod named;
mod reading;
mod search;
mod sending;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use castellan_policy::redact::Redactor;
pub use control::Stopped;
pub use export::Export;
use ledger::Ledger;
pub use named::{Name, Named};
use ractor::{Actor, ActorRef, SpawnErr};
pub use reading::Listing;
pub use search::Selection;
pub use sending::{Delivery, MAX_MESSAGE_CHARS, Mode, Sent};
use tokio::sync::{OwnedMutexGuard, watch};

use crate::adapter::AdapterContext;
use crate::observer::Observer;
use crate::supervisor::{Harness, Supervisor};
use crate::{AgentError, Environment, SessionKey, Settings, Status, lock};

type Result<T, E = AgentError> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Agents(Arc<Inner>);

struct Inner {
    harnesses: Vec<Arc<Harness>>,
    observer: Arc<Observer>,
    redactor: Redactor,
    ledger: Ledger,
    exports: PathBuf,
    /// Held from looking at a session's state to acting on it.
    locks: Mutex<HashMap<SessionKey, Weak<tokio::sync::Mutex<()>>>>,
    supervisor: ActorRef<()>,
}

impl Drop for Inner {
    /// Ends the actors, and with them the programs that they started.
    fn drop(&mut self) {
        self.supervisor.kill();
    }
}

impl Agents {
    /// Starts the actors. No program is started, and nothing is dialled or written, until a call needs it.
    pub async fn start(settings: Settings, environment: Environment, redactor: Redactor) -> Result<Self, SpawnErr> {
        environment.provider_keys().for_each(|key| redactor.add_secret(key));
        let (observer, environment) = (Arc::<Observer>::default(), Arc::new(environment));
        let harnesses = settings.harnesses.into_iter().map(|harness| {
            let (observer, environment, redactor) = (observer.clone(), environment.clone(), redactor.clone());
            let context =
                AdapterContext { harness: harness.name, observer, environment, redactor, settings: Default::default() };
            Arc::new(Harness::new(harness.kind, context, settings.timeout))
        });
        let harnesses: Vec<_> = harnesses.collect();
        Ok(Self(Arc::new(Inner {
            supervisor: Actor::spawn(None, Supervisor, harnesses.clone()).await?.0,
            ledger: Ledger::new(&settings.directory),
            exports: settings.directory.join("transcripts"),
            locks: Mutex::default(),
            harnesses,
            observer,
            redactor,
        })))
    }

    /// The names of the harnesses that are on.
    pub fn harnesses(&self) -> Vec<String> {
        self.0.harnesses.iter().map(|harness| harness.name().to_owned()).collect()
    }

    /// For the caller to hang under its own supervisor.
    pub fn supervisor(&self) -> ractor::ActorCell {
        self.0.supervisor.get_cell()
    }

    /// Fires when a session or its text changes, as far as a connected harness or a hook says so.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.observer.changes.subscribe()
    }

    /// Records what a hook reported about a session, which overrides what its files suggest.
    pub fn note_status(&self, session: SessionKey, status: Status) {
        self.0.observer.report(session, status);
    }

    fn harness(&self, name: &str) -> Result<&Harness> {
        let found = self.0.harnesses.iter().find(|harness| harness.name() == name);
        Ok(found.ok_or_else(|| AgentError::UnknownHarness { name: name.to_owned(), known: self.harnesses() })?)
    }

    /// The one named, or all.
    fn chosen(&self, name: Option<&str>) -> Result<Vec<&Harness>> {
        match name {
            Some(name) => Ok(vec![self.harness(name)?]),
            None => Ok(self.0.harnesses.iter().map(|harness| &**harness).collect()),
        }
    }

    async fn lock(&self, session: &SessionKey) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = lock(&self.0.locks);
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(session).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(session.clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    fn redact(&self, text: &str) -> String {
        self.0.redactor.redact(text).into_owned()
    }
}

/// The start of `text`, with a count of what was left out. Redact first: half a secret is not recognised.
pub fn excerpt(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}… [{} more characters]", &text[..end], text[end..].chars().count()),
        None => text.to_owned(),
    }
}
