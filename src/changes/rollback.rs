//! What follows a failure on one host: finding out how it stands, and putting it back.

use std::time::Duration;

use castellan_actors::{Code, Failure};
use castellan_system::lock;

use super::host_run::{HostRun, Patience};
use super::journal::Marks;
use super::plan::Shared;
use super::record::{Action, Outcome, Stage, StepState};
use super::shell::{Halt, may_pass};
use super::take_back::{TakeBack, commands, what_stays};
use super::timer;

impl HostRun<'_> {
    /// Gives the host its outcome. Without `rolls_back` it stays as it is, unless it has a timer.
    pub async fn recover(&self, rolls_back: bool) {
        let before = self.journal.progress(self.number);
        let (fires_at, was_applied) = (lock(self.remarks).timer_fires_at, before.outcome == Some(Outcome::Applied));
        let rolls_back = rolls_back || before.has_timer;
        if was_applied && !rolls_back {
            return;
        }
        self.set_stage(Stage::RollingBack).await;
        let recovering = async {
            if let Some(fires_at) = fires_at.filter(|_| before.has_timer) {
                timer::revert(self, fires_at).await?;
            }
            // A host that has dropped off is given as long to come back as it would have had to pass its check.
            let mut patience = Patience::of(Duration::from_secs(self.journal.record.settings.check_seconds));
            loop {
                match self.put_back(rolls_back).await {
                    Err(Halt { failure, state: StepState::NotDone | StepState::Abandoned, .. })
                        if may_pass(&failure) && patience.allows_another(&self.shell).await => {}
                    done => return done,
                }
            }
        };
        let trouble = recovering.await.err();
        let outcome = self.outcome(was_applied, rolls_back, trouble.is_none());
        if let Some(Halt { failure, job, .. }) = trouble {
            let (id, take_back) = (&self.journal.record.id, self.take_back());
            let what = match (outcome, take_back.files().is_empty()) {
                (Outcome::Untouched, _) => "a draft may be left on the host",
                (_, true) => "the files are back, but the rollback is not complete",
                (_, false) => "not all files are back",
            };
            let way_on = match failure.code {
                Code::FileChanged => String::new(),
                _ => format!(". `undo` with changeId {id} goes on from here"),
            };
            self.remark(format!("{what}: {failure}{way_on}"));
            lock(self.remarks).jobs.extend(job);
        } else if outcome == Outcome::RolledBack && self.journal.record.settings.check.is_some() {
            match self.check(u64::MAX).await {
                Ok(()) => lock(self.remarks).passed_check_as = Some(outcome),
                Err(halt) if halt.failure.code == Code::CheckFailed => {
                    self.remark("the check does not pass after the rollback".to_owned());
                }
                Err(halt) => self.remark(format!("no check after the rollback: {}", halt.failure)),
            }
        }
        self.conclude(outcome).await;
    }

    fn take_back(&self) -> TakeBack<'_> {
        TakeBack { transfer: self.transfer(), journal: self.journal, number: self.number, host: &self.planned.record }
    }

    /// Can be repeated. A failure that must end the rollback has a state in which its step may have acted.
    async fn put_back(&self, rolls_back: bool) -> Result<(), Halt> {
        self.take_back().settle().await?;
        if !rolls_back {
            return Ok(());
        }
        // A file that cannot be restored, or an `undo` that fails, must not keep a stopped service from being started.
        let (refused, mut has_run) = (self.restore_files().await?, false);
        for standing in commands(&self.planned.record, &self.journal.progress(self.number)) {
            let (Some(undo), step) = (standing.undo_to_run(), standing.step) else { continue };
            if standing.progress.state == StepState::Started {
                let why = format!("whether step {} ran is unknown, so its `undo` was not run", step + 1);
                return Err(Halt { state: StepState::Started, ..Failure::new(Code::CommandStateUnknown, why).into() });
            }
            match self.run(&Marks::of_undo(self.journal, self.number, step), undo, standing.seconds, None).await {
                Err(Halt { state: StepState::Failed, job, .. }) => lock(self.remarks).jobs.extend(job),
                ran => ran?,
            }
            has_run = true;
        }
        let Some(refused) = refused else { return Ok(()) };
        // The commands may have freed the disk.
        if has_run && self.restore_files().await?.is_none() {
            let message =
                format!("they could be restored only after the `undo` commands had run ({})", refused.failure.message);
            return Err(Failure::new(Code::WriteFailed, message).into());
        }
        Err(refused)
    }

    /// Gives why some file could not be restored, if the others could.
    async fn restore_files(&self) -> Result<Option<Halt>, Failure> {
        let (take_back, shared, mut refused) = (self.take_back(), Shared::default(), None);
        for (step, first) in take_back.files() {
            let marks = Marks::of_undo(self.journal, self.number, step);
            let restoring = async {
                let planned = take_back.restoring(step, first, &shared).await?;
                match &planned.record.action {
                    Action::File(file) if !file.changes_nothing() => {
                        self.write(&marks, &file.write(true), (&planned.bytes, None), None).await
                    }
                    _ => {
                        marks.end(StepState::Done).await;
                        Ok(())
                    }
                }
            };
            match restoring.await {
                Err(halt) if may_pass(&halt.failure) || self.shell.caller.call.is_stopped() => return Err(halt.failure),
                restored => refused = refused.or(restored.err()),
            }
        }
        take_back.settle().await?;
        Ok(refused)
    }

    fn outcome(&self, was_applied: bool, rolls_back: bool, is_complete: bool) -> Outcome {
        let (progress, gate) = (self.journal.progress(self.number), &self.shell.caller.conversation.settings().gate());
        let has_undone = progress.may_have_undone();
        let staying = what_stays(&self.planned.record, &progress, gate);
        let is_rolled_back = rolls_back && is_complete && (has_undone || staying.is_empty());
        staying.into_iter().filter(|_| rolls_back).for_each(|remark| self.remark(remark));
        match () {
            () if progress.is_in_doubt() => Outcome::Unknown,
            () if !progress.is_touched() => Outcome::Untouched,
            () if is_rolled_back => progress.outcome_once_undone(),
            () if was_applied && !has_undone => Outcome::Applied,
            () => Outcome::Failed,
        }
    }
}
