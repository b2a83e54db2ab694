//! The supervision tree as it stands, and the restarts it has been through.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use ractor::{ActorCell, ActorId, ActorStatus};
use serde::Serialize;

use crate::events::Events;

const RESTARTS_KEPT: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "ActorKind"))]
pub(crate) enum Kind {
    Root,
    AuditSink,
    Semaphore,
    Gateway,
    Conversation,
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
    kind: Kind,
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
    kind: Kind,
    label: String,
    reason: String,
}

#[derive(Default)]
struct Register {
    living: HashMap<ActorId, (Kind, String)>,
    /// By kind and conversation, since a replacement is a new actor.
    counts: HashMap<(Kind, String), u64>,
    restarts: VecDeque<Restart>,
}

#[derive(Clone)]
pub(crate) struct Census {
    register: Arc<Mutex<Register>>,
    events: Events,
}

impl Census {
    pub fn new(events: Events) -> Self {
        Self { register: Arc::default(), events }
    }

    /// Lists `actor` for as long as it lives.
    pub fn enrol(&self, actor: ActorCell, kind: Kind, label: &str) {
        self.register().living.insert(actor.get_id(), (kind, label.to_owned()));
        self.events.state_changed();
        let census = self.clone();
        tokio::spawn(async move {
            let _ = actor.wait(None).await;
            census.register().living.remove(&actor.get_id());
            census.events.state_changed();
        });
    }

    /// `conversation` is empty for the actors that all conversations share, and its label for an SSH host's Gateway.
    pub fn restarted(&self, kind: Kind, conversation: &str, reason: &str) {
        let (at, label) = (format!("{:.3}", Timestamp::now()), conversation.to_owned());
        let mut register = self.register();
        *register.counts.entry((kind, label.clone())).or_default() += 1;
        register.restarts.push_front(Restart { at, kind, label, reason: reason.to_owned() });
        register.restarts.truncate(RESTARTS_KEPT);
        self.events.state_changed();
    }

    pub fn forget(&self, conversation: &str) {
        self.register().counts.retain(|(_, label), _| label != conversation);
    }

    pub fn take(&self, root: &ActorCell) -> Supervision {
        let register = self.register();
        Supervision { root: register.node(root, Kind::Root, "", ""), restarts: register.restarts.clone() }
    }

    fn register(&self) -> MutexGuard<'_, Register> {
        self.register.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Register {
    /// `conversation` is set only for a conversation and its own children, as nothing below those is restarted.
    fn node(&self, actor: &ActorCell, kind: Kind, label: &str, conversation: &str) -> Node {
        let mut cells = actor.get_children();
        cells.sort_by_key(|cell| (self.living.get(&cell.get_id()).map(|(kind, _)| *kind), cell.get_id().pid()));
        let children = cells.iter().filter_map(|cell| {
            let (child_kind, child_label) = self.living.get(&cell.get_id())?;
            let conversation = match (kind, child_kind) {
                (_, Kind::Conversation) => child_label,
                (_, Kind::Gateway) if child_label.starts_with("ssh:") => child_label,
                (Kind::Conversation, _) => label,
                _ => "",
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
