//! Everything that one step leaves behind: its output, its audit record, its note on the board, and its verdict.
//!
//! Dropping it publishes the verdict. If the step has none by then, as when its actor panicked or its message was
//! never read, it is first recorded as lost or unsent. So every step ends exactly once.

use std::sync::Arc;

use castellan_audit::AuditResult;
use castellan_terminal::output::CompiledBudget;
use castellan_terminal::shell::{Delivery, Streams};
use futures::future::OptionFuture;
use tokio::task::JoinHandle;

use crate::activity::{Part, PartGuard};
use crate::address::{Waiting, restarted};
use crate::audit_entry::{AuditEntry, is_block};
use crate::auditor::Recording;
use crate::call::Call;
use crate::change_board::{ChangeBoard, HostChange};
use crate::events::Event;
use crate::ids::Identity;
use crate::job_view::{Job, Stage};
use crate::pty_owner::Capture;
use crate::report::{ActionReport, CommandReport, Ending};
use crate::services::Services;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audited {
    AsCommand,
    Always,
    /// It is only a means to other steps, which have records of their own.
    IfBlocked,
    /// It prepares a command, whose ending a refusal here is.
    IfRefused,
    /// It enters a host for steps that exist only if that works.
    IfItFails,
}

pub(crate) struct StepOutput {
    pub job: Job,
    services: Arc<Services>,
    audited: Audited,
    /// Until the step is recorded.
    entry: Option<AuditEntry>,
    ending: Option<Ending>,
    capture: Capture,
    /// What a direct route is asked for.
    streams: Streams,
    budget: Option<CompiledBudget>,
    shell_name: Option<Arc<str>>,
    /// Until its record has been written.
    underway: Option<PartGuard>,
    pub(super) waiting: Option<Waiting>,
    pub(super) change: Option<(Arc<dyn ChangeBoard>, Arc<HostChange>)>,
    /// The last visit to the board. It is never given up, so that a retraction cannot overtake it.
    pub(super) board_visit: Option<JoinHandle<()>>,
}

impl StepOutput {
    pub(super) fn new(
        services: &Arc<Services>,
        (call, identity): (&Call, &Arc<Identity>),
        entry: AuditEntry,
        audited: Audited,
        streams: Streams,
        budget: Option<CompiledBudget>,
    ) -> Self {
        let (writer, log) = services.spool.open(budget.clone());
        let job = Job::new(entry.record.command.clone().unwrap_or_default(), log);
        if let Some(target) = &entry.record.target {
            job.set_target(target.clone());
        }
        let capture = Capture::new(writer);
        let is_command = audited == Audited::AsCommand;
        let part = if is_command { Part::Command(job.clone(), capture.timeline.clone()) } else { Part::Other };
        Self {
            underway: Some(services.auditor.activity.begin(call, identity, part)),
            job,
            services: services.clone(),
            audited,
            entry: Some(entry),
            ending: None,
            capture,
            streams,
            budget,
            shell_name: None,
            waiting: None,
            change: None,
            board_visit: None,
        }
    }

    pub(super) fn is_command(&self) -> bool {
        self.audited == Audited::AsCommand
    }

    /// What to record if the step is dropped without an ending.
    pub(super) fn keep_entry(&mut self, entry: AuditEntry) {
        self.entry = Some(entry);
    }

    /// What the command prints is then attached to its job, and kept out of its log and the mirror.
    pub(super) fn keep_private(&mut self) {
        self.job.attach(self.capture.keep_private());
    }

    pub(super) fn discard(mut self) {
        self.entry = None;
    }

    /// For a command that is about to be typed in the shell of this name.
    pub(super) fn capture(&mut self, shell_name: &Arc<str>) -> Capture {
        self.shell_name = Some(shell_name.clone());
        let is_direct = self.job.status().place.as_ref().is_some_and(|place| place.is_direct());
        if is_direct && self.streams != Streams::Merged && self.job.errors().is_none() {
            let (writer, log) = self.services.spool.open(self.budget.clone());
            self.capture.keep_errors_apart(self.streams, writer);
            self.job.set_errors(log);
        }
        self.capture.timeline.start(self.job.log(), self.job.errors());
        self.capture.clone()
    }

    /// The record and the board go on whether or not the future is awaited.
    pub(super) fn record(&mut self, mut entry: AuditEntry, ending: Ending) -> impl Future<Output = ()> + use<> {
        self.entry = None;
        self.waiting = None;
        self.capture.finish();
        // A command that outlived its call has got an id since it was typed.
        if self.shell_name.is_some() {
            entry.record.task_id = self.job.id().map(str::to_owned).or(entry.record.task_id);
        }
        let auditor = &self.services.auditor;
        let typed = self.shell_name.take().map(|shell| (shell, self.capture.timeline.clone()));
        let recording = match (self.audited, &ending) {
            (Audited::AsCommand, _) => Some(auditor.record_command(entry, &ending, typed)),
            (Audited::Always, _) | (Audited::IfItFails, Ending::Refused(_)) => Some(auditor.record(entry, &ending)),
            (Audited::IfBlocked, Ending::Refused(failure)) if is_block(failure) => Some(auditor.record(entry, &ending)),
            (Audited::IfRefused, Ending::Refused(_)) => Some(auditor.record_command(entry, &ending, None)),
            (Audited::IfBlocked | Audited::IfRefused | Audited::IfItFails, _) => None,
        };
        let settling = self.settle_change(ending.nothing_was_sent());
        self.ending = Some(ending);
        let underway = self.underway.take();
        async {
            OptionFuture::from(settling).await;
            OptionFuture::from(recording.map(Recording::written)).await;
            drop(underway);
        }
    }

    /// A change counts from its end, and not at all if it was never sent.
    fn settle_change(&mut self, nothing_was_sent: bool) -> Option<JoinHandle<()>> {
        let (board, change) = self.change.take()?;
        let last_visit = OptionFuture::from(self.board_visit.take());
        Some(self.services.tasks.spawn(async move {
            last_visit.await;
            if nothing_was_sent { board.retract(&change).await } else { board.post(&change).await }
        }))
    }

    fn ending_if_dropped(&self) -> Ending {
        let (duration, is_handed_over) = (self.job.elapsed(), !matches!(self.job.status().stage, Stage::Waiting));
        match (is_handed_over, self.is_command()) {
            (false, _) => Ending::Refused(restarted()),
            (true, true) => Ending::Command(Arc::new(CommandReport::lost(duration))),
            (true, false) => {
                let (result, failure) = (AuditResult::Error, Some(restarted()));
                Ending::Acted(Arc::new(ActionReport { result, delivery: Delivery::Unknown, duration, failure }))
            }
        }
    }
}

impl Drop for StepOutput {
    fn drop(&mut self) {
        let entry = self.entry.take().filter(|_| tokio::runtime::Handle::try_current().is_ok());
        let recorded = entry.map(|entry| self.record(entry, self.ending_if_dropped()));
        let ending = self.ending.take().unwrap_or_else(|| self.ending_if_dropped());
        let (job, events) = (self.job.clone(), self.services.events.clone());
        let publish = move || {
            job.end(ending);
            if job.id().is_some() {
                events.publish(Event::JobsChanged);
            }
        };
        match recorded {
            Some(recorded) => {
                self.services.tasks.spawn(async move {
                    recorded.await;
                    publish();
                });
            }
            None => publish(),
        }
    }
}
