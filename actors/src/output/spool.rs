//! Opens logs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use castellan_policy::redact::Redactor;
use castellan_terminal::output::CompiledBudget;

use super::disk::{Disk, SpoolLimits};
use super::store::Store;
use super::{OutputLog, OutputWriter};

#[derive(Clone, Debug)]
pub struct Spool {
    redactor: Redactor,
    disk: Arc<Disk>,
}

impl Spool {
    pub fn new(redactor: Redactor) -> Self {
        Self::with_limits(redactor, SpoolLimits::default())
    }

    pub fn with_limits(redactor: Redactor, limits: SpoolLimits) -> Self {
        Self { redactor, disk: Arc::new(Disk { limits, used: AtomicU64::new(0) }) }
    }

    /// Starts a log. `budget` shapes its excerpt; the stored text is never filtered.
    pub fn open(&self, budget: Option<CompiledBudget>) -> (OutputWriter, OutputLog) {
        let log = OutputLog::new(Store::new(self.disk.clone()), budget);
        (OutputWriter::new(self.redactor.clone(), log.clone()), log)
    }

    /// Disk space that the logs hold now.
    pub fn used_bytes(&self) -> u64 {
        self.disk.used.load(Relaxed)
    }
}
