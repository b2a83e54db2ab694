//! The supervision tree as it stands, and the restarts it has been through.

use castellan_system::lock;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use ractor::{ActorCell, ActorId, ActorStatus};
use serde::Serialize;

use crate::events::{Event, Events};

const RESTARTS_KEPT: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub(crate) enum ActorKind {
    Root,
    AuditSink,
    Semaphore,
    Gateway,
    Agents,
    Conversation,
    Shell,
    PtyOwner,
    JobActor,
    TargetWorker,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Supervision {
    root: Node,
    /// Newest first.
    #[cfg_attr(feature = "typescript", ts(as = "Vec<Restart>"))]
    restarts: VecDeque<Restart>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "ActorNode"))]
struct Node {
    id: String,
    kind: ActorKind,
    label: String,
    #[cfg_attr(feature = "typescript", ts(type = "'starting' | 'running' | 'stopping'"))]
    status: &'static str,
    restarts: u64,
    children: Vec<Node>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
struct Restart {
    at: String,
    kind: ActorKind,
    label: String,
    reason: String,
}

#[derive(Default)]
struct Entries {
    living: HashMap<ActorId, (ActorKind, String)>,
    /// By kind and conversation, since a replacement is a new actor.
    counts: HashMap<(ActorKind, String), u64>,
    restarts: VecDeque<Restart>,
}

#[derive(Clone)]
pub(crate) struct ActorRegistry {
    entries: Arc<Mutex<Entries>>,
    events: Events,
}

impl ActorRegistry {
    pub fn new(events: Events) -> Self {
        Self { entries: Arc::default(), events }
    }

    /// Lists `actor` until the result is dropped.
    pub fn register(&self, actor: &ActorCell, kind: ActorKind, label: &str) -> Registration {
        lock(&self.entries).living.insert(actor.get_id(), (kind, label.to_owned()));
        self.events.publish(Event::ActorsChanged);
        Registration { registry: self.clone(), actor: actor.get_id() }
    }

    /// `conversation` is the label of the child of Root that the actor is or belongs to.
    pub fn restarted(&self, kind: ActorKind, conversation: &str, reason: &str) {
        let (at, label) = (format!("{:.3}", Timestamp::now()), conversation.to_owned());
        let mut entries = lock(&self.entries);
        *entries.counts.entry((kind, label.clone())).or_default() += 1;
        entries.restarts.push_front(Restart { at, kind, label, reason: reason.to_owned() });
        entries.restarts.truncate(RESTARTS_KEPT);
        self.events.publish(Event::ActorsChanged);
    }

    pub fn forget(&self, conversation: &str) {
        lock(&self.entries).counts.retain(|(_, label), _| label != conversation);
    }

    pub fn snapshot(&self, root: &ActorCell) -> Supervision {
        let entries = lock(&self.entries);
        Supervision { root: entries.node(root, ActorKind::Root, "", ""), restarts: entries.restarts.clone() }
    }
}

pub(crate) struct Registration {
    registry: ActorRegistry,
    actor: ActorId,
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&self.registry.entries).living.remove(&self.actor);
        self.registry.events.publish(Event::ActorsChanged);
    }
}

impl Entries {
    /// `conversation` is the key of this actor's restart count. It is empty below a JobActor, where nothing is restarted.
    fn node(&self, actor: &ActorCell, kind: ActorKind, label: &str, conversation: &str) -> Node {
        let mut cells = actor.get_children();
        cells.sort_by_key(|cell| (self.living.get(&cell.get_id()).map(|(kind, _)| *kind), cell.get_id().pid()));
        let children = cells.iter().filter_map(|cell| {
            let (child_kind, child_label) = self.living.get(&cell.get_id())?;
            let conversation = match child_kind {
                _ if kind == ActorKind::Root => child_label,
                ActorKind::JobActor => "",
                _ => conversation,
            };
            Some(self.node(cell, *child_kind, child_label, conversation))
        });
        Node {
            id: actor.get_id().to_string(),
            kind,
            label: label.to_owned(),
            status: match actor.get_status() {
                ActorStatus::Unstarted | ActorStatus::Starting => "starting",
                ActorStatus::Running | ActorStatus::Upgrading => "running",
                _ => "stopping",
            },
            restarts: self.counts.get(&(kind, conversation.to_owned())).copied().unwrap_or(0),
            children: children.collect(),
        }
    }
}
