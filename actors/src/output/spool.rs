//! Opens logs.

use std::sync::Arc;

use castellan_policy::redact::Redactor;
use castellan_terminal::output::CompiledBudget;

use super::disk::{Disk, SpoolLimits};
use super::found::Follower;
use super::log::OutputLog;
use super::search::follow;
use super::store::Store;
use super::writer::OutputWriter;

#[derive(Clone, Debug)]
pub struct Spool {
    redactor: Redactor,
    pub(super) disk: Arc<Disk>,
}

impl Spool {
    pub fn new(redactor: Redactor) -> Self {
        Self::with_limits(redactor, SpoolLimits::default())
    }

    pub fn with_limits(redactor: Redactor, limits: SpoolLimits) -> Self {
        Self { redactor, disk: Arc::new(Disk::new(limits)) }
    }

    /// Starts a log. `budget` shapes its excerpt; the stored text is never filtered.
    pub fn open(&self, budget: Option<CompiledBudget>) -> (OutputWriter, OutputLog) {
        let store = Store::new(self.disk.clone());
        let log = match budget {
            Some(budget) if budget.has_pattern() => {
                let (follower, report) = Follower::new(budget);
                let stop = follower.stop.clone();
                let log = OutputLog::new(store, None, Some(follower));
                tokio::spawn(stop.run_until_cancelled_owned(follow(log.clone(), report)));
                log
            }
            budget => OutputLog::new(store, budget, None),
        };
        (OutputWriter::new(self.redactor.clone(), log.clone()), log)
    }
}
