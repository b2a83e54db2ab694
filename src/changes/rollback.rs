//! What follows a failure on one host: finding out how it stands, and putting it back.

use std::time::Duration;

use castellan_actors::{Code, Failure};
use castellan_policy::Risk;
use castellan_system::lock;

use super::host_run::{HostRun, Patience};
use super::journal::Marks;
use super::plan::Shared;
use super::record::{Action, Outcome, Stage, StepState};
use super::shell::{Halt, may_pass};
use super::take_back::{Standing, TakeBack};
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
        let outcome = self.outcome(was_applied, rolls_back && trouble.is_none());
        if let Some(Halt { failure, job, .. }) = trouble {
            let id = &self.journal.record.id;
            self.remark(match outcome {
                Outcome::Untouched => format!("a draft may be left on the host; `undo` with changeId {id} removes it"),
                _ => format!("not rolled back: {failure}. `undo` with changeId {id} finishes that"),
            });
            lock(self.remarks).jobs.extend(job);
        } else if outcome == Outcome::RolledBack
            && let Err(halt) = self.check(u64::MAX).await
        {
            let is_failing = halt.failure.code == Code::CheckFailed;
            self.remark(if is_failing {
                "the check does not pass after the rollback".to_owned()
            } else {
                format!("no check after the rollback: {}", halt.failure)
            });
        }
        self.conclude(outcome).await;
    }

    fn take_back(&self) -> TakeBack<'_> {
        TakeBack { transfer: self.transfer(), journal: self.journal, number: self.number, host: &self.planned.record }
    }

    /// Can be repeated. A failure that must end the rollback has a state in which its step may have acted.
    async fn put_back(&self, rolls_back: bool) -> Result<(), Halt> {
        let (take_back, shared) = (self.take_back(), Shared::default());
        take_back.settle().await?;
        if !rolls_back {
            return Ok(());
        }
        // One file that somebody has altered does not keep the others from being restored.
        let mut refused = None;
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
                Err(halt) if may_pass(&halt.failure) => return Err(halt.failure.into()),
                restored => refused = refused.or(restored.err()),
            }
        }
        if let Some(halt) = refused {
            let _ = take_back.settle().await;
            return Err(halt);
        }
        for Standing { step, undo, seconds, progress, .. } in take_back.commands() {
            let doubt =
                |why: String| Halt { state: StepState::Started, ..Failure::new(Code::CommandStateUnknown, why).into() };
            match (undo, progress.state, progress.undo) {
                (None, ..) => {}
                (_, _, StepState::Failed) => {
                    let failure =
                        Failure::new(Code::CommandExitNonzero, format!("the `undo` of step {} failed", step + 1));
                    return Err(failure.into());
                }
                (_, _, StepState::Started) => {
                    return Err(doubt(format!("the `undo` of step {} may have run", step + 1)));
                }
                (_, StepState::Started, _) => {
                    return Err(doubt(format!("whether step {} ran is unknown, so its `undo` was not run", step + 1)));
                }
                (Some(undo), ..) => {
                    self.run(&Marks::of_undo(self.journal, self.number, step), undo, seconds, None).await?
                }
            }
        }
        Ok(())
    }

    fn outcome(&self, was_applied: bool, is_rolled_back: bool) -> Outcome {
        let (progress, gate) = (self.journal.progress(self.number), &self.shell.caller.conversation.settings().gate);
        let has_undone = progress.steps.iter().any(|step| step.undo.may_have_acted());
        let changes = |one: &Standing<'_>| gate.judge(one.command).verdict().risk > Risk::PrivilegedRead;
        let staying = Vec::from_iter(self.take_back().commands().into_iter().filter(changes).map(|one| one.step + 1));
        if is_rolled_back {
            staying
                .iter()
                .rev()
                .for_each(|step| self.remark(format!("step {step} has no `undo`, so what it did stays")));
        }
        match () {
            () if progress.is_in_doubt() => Outcome::Unknown,
            () if !progress.is_touched() => Outcome::Untouched,
            () if is_rolled_back && (has_undone || staying.is_empty()) => Outcome::RolledBack,
            () if was_applied && !has_undone => Outcome::Applied,
            () => Outcome::Failed,
        }
    }
}
