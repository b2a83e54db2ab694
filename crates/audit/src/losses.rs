//! Counts the records that could not be written, so that the loss can be reported and noted in the log.

use jiff::Timestamp;
use tokio::sync::watch;

use super::{AuditOperation, AuditRecord, AuditResult};

/// Shared, so that the count survives a restart of the writer.
#[derive(Clone, Default)]
pub struct Losses(watch::Sender<Lost>);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lost {
    /// Since the process started.
    pub records: u64,
    /// How many of them the log has a note about. The rest were lost since it was last written.
    pub noted: u64,
    /// When the latest gap began.
    since: Timestamp,
    /// Of the latest loss.
    pub cause: String,
}

impl Losses {
    pub fn now(&self) -> Lost {
        self.0.borrow().clone()
    }

    pub fn changes(&self) -> watch::Receiver<Lost> {
        self.0.subscribe()
    }

    pub fn add(&self, records: usize, cause: &impl ToString) {
        self.0.send_modify(|lost| {
            if !lost.is_ongoing() {
                lost.since = Timestamp::now();
            }
            lost.records += records as u64;
            lost.cause = cause.to_string();
        });
    }

    /// The record that marks the open gap, if there is one.
    pub(super) fn gap(&self) -> Option<AuditRecord> {
        let lost = Some(self.now()).filter(Lost::is_ongoing)?;
        let count = lost.records - lost.noted;
        Some(AuditRecord {
            operation: AuditOperation::AuditGap,
            result: AuditResult::Lost,
            refusal_reason: Some(format!("{count} record(s) since {:.3} are missing: {}", lost.since, lost.cause)),
            lost_records: Some(count),
            ..AuditRecord::default()
        })
    }

    pub(super) fn gap_written(&self, gap: &AuditRecord) {
        self.0.send_modify(|lost| lost.noted += gap.lost_records.unwrap_or_default());
    }
}

impl Lost {
    /// Nothing has been written since the last loss.
    pub fn is_ongoing(&self) -> bool {
        self.records > self.noted
    }

    pub fn warning(&self) -> Option<String> {
        let now = match self.is_ongoing() {
            true => "until that is mended, commands run unrecorded unless requireAudit is set",
            false => "the log is being written again, and notes the gap",
        };
        (self.records > 0).then(|| format!("{} audit record(s) were lost ({}); {now}", self.records, self.cause))
    }
}
