//! The way to the AuditSink. Every request's ending, a refusal included, passes through [`Auditor::record`].

use std::sync::Arc;
use std::time::Duration;

use castellan_audit::{AuditRecord, Durability, Losses};
use castellan_terminal::output::first_chars;
use castellan_terminal::shell::Delivery;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::address::{Slot, restarted};
use crate::audit_entry::AuditEntry;
use crate::audit_sink::AuditMessage;
use crate::events::{CommandEnd, Event, Events};
use crate::report::Ending;

/// How long the answer to a stop waits for its record. The record is still written when the log is free again.
pub(crate) const AUDIT_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Auditor {
    pub sink: Slot<AuditMessage>,
    pub losses: Losses,
    pub events: Events,
    /// Shutdown waits for these before it drains the sink.
    pub tasks: TaskTracker,
}

/// A write that goes on whether or not anybody waits for it.
pub struct Recording(JoinHandle<Result<(), String>>);

impl Recording {
    /// Gives the reason if the record was lost. That is counted, and changes no decision but `requireAudit`'s.
    pub(crate) async fn result(self) -> Result<(), String> {
        self.0.await.unwrap_or_else(|_| Err(restarted().message))
    }

    pub async fn written(self) {
        let _ = self.result().await;
    }

    /// For the answer to a stop, which a stuck log must not hold up.
    pub async fn written_or_late(self) {
        let _ = tokio::time::timeout(AUDIT_PATIENCE, self.0).await;
    }
}

impl Auditor {
    pub fn record(&self, entry: AuditEntry, ending: &Ending) -> Recording {
        self.write(entry.into_record(ending), Durability::InFile)
    }

    /// Like [`Self::record`], and announces how the command ended.
    pub fn record_command(&self, entry: AuditEntry, ending: &Ending, shell: Option<Arc<str>>) -> Recording {
        let record = entry.into_record(ending);
        self.events.publish(Event::CommandEnded(Arc::new(CommandEnd {
            conversation: record.conversation.clone().unwrap_or_default(),
            shell,
            target: record.target.clone(),
            command: first_chars(record.command.as_deref().unwrap_or_default(), 200).to_owned(),
            result: record.result.clone(),
            error_code: record.error_code.clone(),
            exit_code: record.exit_code,
            delivery: if let Ending::Command(report) = ending { report.outcome.delivery } else { Delivery::NotSent },
            duration_ms: record.duration_ms,
        })));
        self.write(record, Durability::InFile)
    }

    /// Used directly only for the records that come before an ending.
    pub fn write(&self, record: Box<AuditRecord>, durability: Durability) -> Recording {
        let written = self.sink.ask(move |reply| AuditMessage::Record(record, durability, reply));
        let (losses, events) = (self.losses.clone(), self.events.clone());
        Recording(self.tasks.spawn(async move {
            match written.await {
                Ok(Ok(())) => events.audit_written(),
                Ok(Err(error)) => {
                    tracing::warn!("an audit record was not written: {error}");
                    return Err(error.to_string());
                }
                Err(failure) => {
                    losses.add(1, &failure.message);
                    return Err(failure.message);
                }
            }
            Ok(())
        }))
    }
}
