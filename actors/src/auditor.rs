//! The way to the AuditSink. Every request's ending, a refusal included, passes through [`Auditor::record`].

use std::sync::Arc;
use std::time::Duration;

use castellan_audit::{AuditRecord, Durability, Losses, Output};
use castellan_system::blocking;
use castellan_terminal::output::first_chars;
use castellan_terminal::shell::Delivery;
use futures::FutureExt;
use futures::future::OptionFuture;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::activity::Activity;
use crate::address::{Slot, restarted};
use crate::audit_entry::AuditEntry;
use crate::audit_sink::AuditMessage;
use crate::events::{CommandEnd, Event, Events};
use crate::output::Timeline;
use crate::report::Ending;

/// How long the answer to a stop waits for its record. The record is still written when the log is free again.
pub(crate) const AUDIT_PATIENCE: Duration = Duration::from_secs(2);
/// Longer outputs take turns, so that a fleet's are not all in memory together.
const PACKED_AT_ONCE_CHARS: u64 = 256 << 10;

#[derive(Clone)]
pub(crate) struct Auditor {
    pub sink: Slot<AuditMessage>,
    pub losses: Losses,
    pub events: Events,
    /// Shutdown waits for these before it drains the sink.
    pub tasks: TaskTracker,
    pub activity: Activity,
    packing: Arc<Semaphore>,
    /// At shutdown a record goes without its output rather than not at all.
    pub stop_packing: CancellationToken,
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
    pub fn new(events: Events, tasks: TaskTracker) -> Self {
        let packing = Arc::new(Semaphore::new(blocking::spare_cores()));
        let (sink, losses, activity, stop_packing) = Default::default();
        Self { sink, losses, events, tasks, activity, packing, stop_packing }
    }

    pub fn record(&self, mut entry: AuditEntry, ending: &Ending) -> Recording {
        let output = std::mem::take(&mut entry.record.output);
        let mut record = entry.into_record(ending);
        self.activity.note(&record);
        record.output = output;
        self.send(record, Durability::InFile)
    }

    /// Like [`Self::record`], with what the command printed, and announces how it ended.
    pub fn record_command(&self, entry: AuditEntry, ending: &Ending, typed: Option<(Arc<str>, Timeline)>) -> Recording {
        let (max_chars, (shell, timeline)) = (entry.max_kept_chars(), typed.unzip());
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
        self.activity.note(&record);
        match timeline.zip(max_chars) {
            Some((timeline, max_chars)) => self.send_with_output(record, timeline, max_chars),
            None => self.send(record, Durability::InFile),
        }
    }

    /// Used directly only for the records that come before an ending.
    pub fn write(&self, record: Box<AuditRecord>, durability: Durability) -> Recording {
        self.activity.note(&record);
        self.send(record, durability)
    }

    fn send_with_output(&self, mut record: Box<AuditRecord>, timeline: Timeline, max_chars: u64) -> Recording {
        let (packing, stop_packing) = (self.packing.clone(), self.stop_packing.clone());
        let mut packed = Box::pin(async move {
            let pack = async {
                let _turn =
                    OptionFuture::from((timeline.chars() > PACKED_AT_ONCE_CHARS).then(|| packing.acquire())).await;
                timeline.pack(max_chars).await
            };
            let packed = tokio::select! {
                biased;
                packed = pack => Some(packed),
                () = stop_packing.cancelled() => None,
            };
            record.output = match packed {
                Some(Ok(packed)) => packed.map_or(Output::None, Output::Packed),
                Some(Err(error)) => Output::Lost(error.to_string()),
                None => Output::Lost("the server was stopping".to_owned()),
            };
            record
        });
        // A short output is packed at once, so its record keeps its place among the others.
        if let Some(record) = (&mut packed).now_or_never() {
            return self.send(record, Durability::InFile);
        }
        let auditor = self.clone();
        Recording(self.tasks.spawn(async move { auditor.send(packed.await, Durability::InFile).result().await }))
    }

    fn send(&self, record: Box<AuditRecord>, durability: Durability) -> Recording {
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
