//! One host's part of a change: its steps in order, and then its check.

use std::sync::Mutex;
use std::time::Duration;

use castellan_actors::{Code, Failure, Job};
use castellan_policy::change::ProposedStep;
use castellan_policy::files::{FileWrite, Look};
use castellan_system::lock;
use tokio::time::Instant;

use super::journal::{Journal, Marks};
use super::plan::{PlannedHost, in_step};
use super::record::{Action, Entry, Outcome, Stage, StepState};
use super::report::Remarks;
use super::shell::{Halt, HostShell, may_pass};
use super::step::Bytes;
use super::timer::RunningTimer;
use super::transfer::Transfer;
use super::write;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A check's last try gets at least this long.
const SHORTEST_TRY: Duration = Duration::from_secs(2);

pub struct HostRun<'a> {
    pub shell: HostShell,
    pub planned: &'a PlannedHost,
    pub journal: &'a Journal,
    /// Its number in the journal.
    pub number: usize,
    /// Of the change that this one takes back.
    pub original: Option<&'a Journal>,
    pub remarks: &'a Mutex<Remarks>,
}

/// Tries that come further and further apart, until a deadline.
pub struct Patience {
    deadline: Instant,
    pause: Duration,
}

impl Patience {
    pub fn until(deadline: Instant) -> Self {
        Self { deadline, pause: FIRST_PAUSE }
    }

    pub fn of(time: Duration) -> Self {
        Self::until(Instant::now() + time)
    }

    fn left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Waits for the next try, and says whether there is to be one.
    pub async fn allows_another(&mut self, shell: &HostShell) -> bool {
        let pause = self.pause.min(self.left());
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        tokio::select! {
            biased;
            () = shell.caller.call.stopped() => false,
            () = tokio::time::sleep(pause) => !pause.is_zero(),
        }
    }
}

impl HostRun<'_> {
    pub fn transfer(&self) -> Transfer<'_> {
        Transfer { shell: &self.shell, place: &self.planned.place }
    }

    pub async fn set_stage(&self, stage: Stage) {
        self.journal.note(Entry::Stage { host: self.number, stage }).await;
    }

    pub async fn conclude(&self, outcome: Outcome) {
        let code = lock(self.remarks).failure.as_ref().map(|failure| failure.code.as_str().to_owned());
        self.journal.note(Entry::Outcome { host: self.number, outcome, code }).await;
    }

    pub fn remark(&self, note: String) {
        lock(self.remarks).notes.push(note);
    }

    /// Says whether all went well. If not, the host's outcome is still to be found out.
    pub async fn apply(&self) -> bool {
        self.set_stage(Stage::Applying).await;
        let mut timer = None;
        let Err(Halt { failure, job, .. }) = self.take_steps(&mut timer).await else {
            self.conclude(Outcome::Applied).await;
            if let (Some(original), Some(host)) = (self.original, self.planned.record.undoes) {
                original
                    .note(Entry::Outcome { host, outcome: original.progress(host).outcome_once_undone(), code: None })
                    .await;
            }
            return true;
        };
        let mut remarks = lock(self.remarks);
        remarks.exit_code = job.as_ref().and_then(Job::exit_code);
        remarks.jobs.extend(job);
        (remarks.failure, remarks.timer_fires_at) = (Some(failure), timer.map(|timer| timer.fires_at()));
        false
    }

    async fn take_steps<'a>(&'a self, timer: &mut Option<RunningTimer<'a>>) -> Result<(), Halt> {
        let (settings, steps) = (&self.journal.record.settings, &self.planned.steps);
        if let Some(seconds) = settings.revert_after {
            timer.insert(RunningTimer::new(self, seconds)).arm().await?;
        }
        for (index, step) in steps.iter().enumerate() {
            let undone = self.original.zip(self.planned.record.undoes).zip(step.record.undoes);
            let undo = undone.map(|((original, host), step)| (original, host, step));
            let marks = Marks { step: Some((self.journal, self.number, index)), undo };
            let timer = timer.as_ref().map(|timer| (timer, index));
            let taken = match (&step.record.action, &step.shown) {
                (Action::File(file), _) if file.changes_nothing() => Ok(()),
                (Action::File(file), shown) => {
                    let validate = if let ProposedStep::File(shown) = shown { shown.validate.as_deref() } else { None };
                    let write = self.with_folders_as_now(index, file.write(undo.is_some())).await?;
                    self.write(&marks, &write, (&step.bytes, validate), timer).await
                }
                (Action::Run { command, seconds, .. }, _) => self.run(&marks, command, *seconds, timer).await,
            };
            let name = |failure: Failure| match step.record.undoes {
                Some(undone) => {
                    Failure { message: format!("undoing step {}: {}", undone + 1, failure.message), ..failure }
                        .next("the same `undo` again goes on from here")
                }
                None => in_step(failure, index, steps.len()),
            };
            taken.map_err(|halt| Halt { failure: name(halt.failure), ..halt })?;
        }
        if settings.check.is_some() {
            self.set_stage(Stage::Checking).await;
            if let Some(timer) = timer {
                timer.begin(steps.len()).await?;
            }
            match self.check(settings.revert_after.unwrap_or(u64::MAX)).await {
                // The check was written for the change, so the old state need not pass it.
                Err(halt) if self.original.is_some() && halt.failure.code == Code::CheckFailed => {
                    self.remark("the change's check does not pass now".to_owned());
                }
                Err(halt) => return Err(halt),
                Ok(()) => lock(self.remarks).passed_check_as = Some(Outcome::Applied),
            }
        }
        if let Some(timer) = timer {
            self.set_stage(Stage::Confirming).await;
            timer.cancel(steps.len() + 1).await?;
        }
        Ok(())
    }

    /// A folder that one of the change's commands has made is not the file's to remove.
    async fn with_folders_as_now(&self, step: usize, write: FileWrite) -> Result<FileWrite, Failure> {
        let follows_command =
            self.planned.record.steps[..step].iter().any(|step| matches!(step.action, Action::Run { .. }));
        if write.new_folders == 0 || !follows_command {
            return Ok(write);
        }
        let count = self.shell.inspect(&write.path, Look::ToRemove(0)).await?.0.missing_folders;
        self.journal.note(Entry::Folders { host: self.number, step, count }).await;
        Ok(FileWrite { new_folders: count, ..write })
    }

    pub async fn write(
        &self,
        marks: &Marks<'_>,
        file: &FileWrite,
        (bytes, validate): (&Bytes, Option<&str>),
        timer: Option<(&RunningTimer<'_>, usize)>,
    ) -> Result<(), Halt> {
        let abandoned = |halt: Halt| match halt.state {
            StepState::NotDone => Halt { state: StepState::Abandoned, ..halt },
            _ => halt,
        };
        let writing = async {
            write::draft(&self.transfer(), file, bytes).await?;
            if let Some(command) = validate {
                write::validate(&self.transfer(), file, command, &self.planned.record.cwd).await?;
            }
            if let Some((timer, step)) = timer {
                timer.begin(step).await.map_err(|failure| abandoned(failure.into()))?;
            }
            self.shell.own(file.commit(validate.is_some()), &file.path).await.map(drop).map_err(abandoned)
        };
        marked(marks, writing).await
    }

    pub async fn run(
        &self,
        marks: &Marks<'_>,
        command: &str,
        seconds: u64,
        timer: Option<(&RunningTimer<'_>, usize)>,
    ) -> Result<(), Halt> {
        let running = async {
            if let Some((timer, step)) = timer {
                timer.begin(step).await?;
            }
            let timeout = Duration::from_secs(seconds.min(timer.map_or(u64::MAX, |(timer, _)| timer.seconds)));
            let job = self.shell.run(command, &self.planned.record.cwd, timeout).await?;
            lock(self.remarks).jobs.push(job);
            Ok(())
        };
        marked(marks, running).await
    }

    /// Tries the check until it passes, for `checkTimeout` or `most_seconds`.
    pub async fn check(&self, most_seconds: u64) -> Result<(), Halt> {
        let settings = &self.journal.record.settings;
        let Some(check) = &settings.check else { return Ok(()) };
        let seconds = settings.check_seconds.min(most_seconds);
        let mut patience = Patience::of(Duration::from_secs(seconds));
        loop {
            let timeout = patience.left().max(SHORTEST_TRY);
            let Err(halt) = self.shell.run(check, &self.planned.record.cwd, timeout).await else { return Ok(()) };
            if halt.failure.code != Code::CommandExitNonzero && !may_pass(&halt.failure) {
                return Err(halt);
            }
            if !patience.allows_another(&self.shell).await {
                let failure = match self.shell.caller.call.is_stopped() {
                    true => Failure::new(Code::CommandInterrupted, "the change was stopped during its check"),
                    false => Failure::new(
                        Code::CheckFailed,
                        format!("the check did not pass within {seconds} s: {}", halt.failure.message),
                    ),
                };
                return Err(Halt { failure, ..halt });
            }
        }
    }
}

/// Journals that `work` starts, does it, and journals what became of it.
async fn marked(marks: &Marks<'_>, work: impl Future<Output = Result<(), Halt>>) -> Result<(), Halt> {
    marks.start().await?;
    let result = work.await;
    marks.end(result.as_ref().map_or_else(|halt| halt.state, |()| StepState::Done)).await;
    result
}
