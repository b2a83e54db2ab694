//! What the tree announces to the console and to MCP's progress notifications.
//!
//! A subscriber that falls behind loses events and is told so. The audit therefore has a path of its own.

use std::sync::{Arc, OnceLock};

use castellan_audit::AuditResult;
use castellan_terminal::koko::Listing;
use castellan_terminal::shell::Delivery;
use jiff::Timestamp;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::sync::{broadcast, watch};

use crate::call::Call;

/// Above the burst of a survey whose 1,000 hosts all fail at once.
const MAX_UNREAD_EVENTS: usize = 4096;

#[derive(Debug, Clone)]
pub enum Event {
    /// It was opened or removed, logged in or out, or began or finished a request.
    ConversationChanged,
    /// A job was listed, was told to stop, ended or expired.
    JobsChanged,
    ApprovalsChanged,
    /// An actor started, ended or was restarted.
    ActorsChanged,
    CommandEnded(Arc<CommandEnd>),
    Progress(Arc<Progress>),
}

/// How one command ended, whether it ran or was refused. Its texts are redacted.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct CommandEnd {
    #[serde(rename = "sessionId")]
    pub conversation: String,
    /// The shell's name in the terminal mirror, if the command reached one.
    pub shell: Option<Arc<str>>,
    pub target: Option<String>,
    /// Its first 200 characters.
    pub command: String,
    /// As in the audit.
    #[serde(serialize_with = "as_result")]
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub result: AuditResult,
    pub error_code: Option<String>,
    pub exit_code: Option<i32>,
    #[cfg_attr(feature = "typescript", ts(type = "'not_sent' | 'ran' | 'unknown'"))]
    pub delivery: Delivery,
    pub duration_ms: Option<u64>,
}

fn as_result<S: serde::Serializer>(result: &AuditResult, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(result.as_str())
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    /// See [`Call::number`](crate::Call::number).
    pub call: u64,
    pub done: usize,
    /// Zero for a notice that is not about the hosts of a survey.
    pub total: usize,
    pub message: String,
}

/// The last asset list that any conversation read.
#[derive(Debug, Clone)]
pub struct Listed {
    pub listing: Arc<Listing>,
    pub at: Timestamp,
}

#[derive(Clone, Default)]
pub struct Events {
    /// Made for the first subscriber, since an idle server has no use for its buffer.
    events: Arc<OnceLock<broadcast::Sender<Event>>>,
    audit_writes: watch::Sender<u64>,
    listing: watch::Sender<Option<Listed>>,
}

impl Events {
    pub fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.events.get_or_init(|| broadcast::Sender::new(MAX_UNREAD_EVENTS)).subscribe()
    }

    pub fn progress_of(&self, call: &Call) -> ProgressFeed {
        ProgressFeed { call: call.number(), events: self.subscribe() }
    }

    /// Counts this process's writes to the audit log.
    pub fn audit(&self) -> watch::Receiver<u64> {
        self.audit_writes.subscribe()
    }

    pub fn listing(&self) -> watch::Receiver<Option<Listed>> {
        self.listing.subscribe()
    }

    pub(crate) fn publish(&self, event: Event) {
        if let Some(subscribers) = self.events.get() {
            let _ = subscribers.send(event);
        }
    }

    pub(crate) fn audit_written(&self) {
        self.audit_writes.send_modify(|writes| *writes += 1);
    }

    pub(crate) fn listed(&self, listing: Option<Arc<Listing>>) {
        self.listing.send_replace(listing.map(|listing| Listed { listing, at: Timestamp::now() }));
    }
}

/// The progress of one call. A reader that falls behind skips steps.
pub struct ProgressFeed {
    call: u64,
    events: broadcast::Receiver<Event>,
}

impl ProgressFeed {
    pub async fn next(&mut self) -> Arc<Progress> {
        loop {
            match self.events.recv().await {
                Ok(Event::Progress(progress)) if progress.call == self.call => return progress,
                Err(RecvError::Closed) => std::future::pending().await,
                _ => {}
            }
        }
    }

    pub fn try_next(&mut self) -> Option<Arc<Progress>> {
        loop {
            match self.events.try_recv() {
                Ok(Event::Progress(progress)) if progress.call == self.call => return Some(progress),
                Err(TryRecvError::Empty | TryRecvError::Closed) => return None,
                _ => {}
            }
        }
    }
}
