//! `revertAfter`: starting a host's timer, cancelling it from a new login, and letting it revert.

use std::sync::Mutex;
use std::time::Duration;

use castellan_actors::{Code, Failure, ShellChoice};
use castellan_policy::OwnLine;
use castellan_policy::files::{Data, FileWrite, Piece, Stages, Timer, TimerState};
use castellan_system::lock;
use tokio::time::Instant;

use super::Journal;
use super::host_run::{HostRun, Patience};
use super::record::{Action, Direction, Entry, HostRecord, StepState};
use super::shell::{HostShell, may_pass};
use super::transfer::Transfer;

const LINE_TIMEOUT: Duration = Duration::from_secs(15);
/// The timer counts in whole seconds, and starts again up to one late.
const SLACK: Duration = Duration::from_secs(4);
/// How long the host may take to let us in again once its timer has fired.
const RETURN_PATIENCE: Duration = Duration::from_secs(90);

pub struct RunningTimer<'a> {
    run: &'a HostRun<'a>,
    timer: Timer,
    pub seconds: u64,
    /// When its count last started, here and by the host's clock.
    started: Mutex<(Instant, u64)>,
}

fn timer_of(journal: &Journal, host: usize) -> Timer {
    Timer::new(&format!("{}-{host}", journal.record.id))
}

/// What the timer does to files, last first.
fn restores(host: &HostRecord) -> Vec<FileWrite> {
    let states =
        |path: &str| host.files().filter(|(_, file)| file.path == path).map(|(_, file)| file.after.clone()).collect();
    let firsts = host.first_steps().into_iter().rev();
    firsts.map(|(_, file)| FileWrite { from: states(&file.path), ..file.reversed(Direction::ByTimer) }).collect()
}

async fn ask(shell: &HostShell, choice: ShellChoice, line: OwnLine, timeout: Duration) -> Result<TimerState, Failure> {
    let answer = shell.own_in(choice, line, timeout).await?;
    TimerState::read(&answer.output)
        .map_err(|said| Failure::new(Code::WriteFailed, "the timer of `revertAfter` failed").detail(said))
}

fn has_fired() -> Failure {
    Failure::new(Code::CommandTimeout, "a step took longer than `revertAfter`, so the timer has reverted the change")
}

impl<'a> RunningTimer<'a> {
    pub fn new(run: &'a HostRun<'a>, seconds: u64) -> Self {
        Self { run, timer: timer_of(run.journal, run.number), seconds, started: Mutex::new((Instant::now(), 0)) }
    }

    pub fn fires_at(&self) -> Instant {
        lock(&self.started).0 + Duration::from_secs(self.seconds) + SLACK
    }

    /// The old files wait beside the new ones, so that reverting needs no disk space.
    pub async fn arm(&self) -> Result<(), Failure> {
        let (shell, host) = (&self.run.shell, &self.run.planned.record);
        self.run.journal.announce(Entry::Timer { host: self.run.number, present: true }).await?;
        let restores = restores(host);
        for restore in &restores {
            let whole = Vec::from_iter(restore.to.content().map(|content| Piece::Keep(0..content.size as usize)));
            let copy = restore.write_draft(Data::Pieces(&whole, false), Stages { begins: true, seals: true });
            shell.own(copy, &restore.path).await?;
        }
        let undos = Vec::from_iter(host.steps.iter().enumerate().filter_map(|(index, step)| match &step.action {
            Action::Run { undo: Some(undo), .. } => Some((index, undo.as_str())),
            _ => None,
        }));
        self.restart(self.timer.arm(self.seconds, &restores, &undos), Some(&host.cwd)).await
    }

    /// Tells the timer that `step` is about to act, which starts its count again.
    pub async fn begin(&self, step: usize) -> Result<(), Failure> {
        self.restart(self.timer.begin(step), None).await
    }

    async fn restart(&self, line: OwnLine, cwd: Option<&str>) -> Result<(), Failure> {
        let (shell, timeout) = (&self.run.shell, LINE_TIMEOUT.min(Duration::from_secs(self.seconds)));
        let TimerState::Armed(host_time) = ask(shell, shell.kept(cwd), line, timeout).await? else {
            return Err(has_fired());
        };
        *lock(&self.started) = (Instant::now(), host_time);
        Ok(())
    }

    /// `step` is a number that no step has had.
    pub async fn cancel(&self, step: usize) -> Result<(), Failure> {
        let (shell, place) = (&self.run.shell, &self.run.planned.place);
        let locked_out = |why: String| {
            Failure::new(Code::LockedOut, "the change could not be confirmed from a new login").detail(why)
        };
        self.begin(step)
            .await
            .map_err(|failure| if may_pass(&failure) { locked_out(failure.message) } else { failure })?;
        let (started, host_time) = *lock(&self.started);
        if !place.is_direct() {
            shell.caller.conversation.leave_host(&place.host).await;
        }
        // sshd may be restarting. It is given as long as the check was, while there is time to revert from the old shell.
        let mut patience = Patience::until(
            started + Duration::from_secs(self.run.journal.record.settings.check_seconds.min(self.seconds * 2 / 3)),
        );
        loop {
            let line = self.timer.cancel((!place.is_direct()).then_some(host_time));
            let (why, may_mend) = match ask(shell, ShellChoice::NewLogin(shell.visit.clone()), line, LINE_TIMEOUT).await
            {
                Ok(TimerState::Cancelled) => break,
                Ok(TimerState::OldConnection) => {
                    ("the bastion reuses a connection that another session holds open".to_owned(), true)
                }
                Ok(_) => ("the timer had fired already".to_owned(), false),
                Err(failure) if failure.code == Code::CommandInterrupted => return Err(failure),
                Err(failure) => (failure.message.clone(), may_pass(&failure)),
            };
            if !may_mend || !patience.allows_another(shell).await {
                return Err(locked_out(why));
            }
        }
        let transfer = Transfer { shell: &shell.for_cleaning_up(), place };
        if let Err(failure) = clear(&transfer, self.run.journal, self.run.number).await {
            self.run.journal.note(Entry::Timer { host: self.run.number, present: false }).await;
            self.run.remark(format!(
                "the timer is cancelled, but {} is left: {}",
                self.timer.folder(),
                failure.message
            ));
        }
        Ok(())
    }
}

/// Has the timer revert now, or waits until it has by itself. Only the timer runs the `undo` commands, so none runs twice.
pub async fn revert(run: &HostRun<'_>, fires_at: Instant) -> Result<(), Failure> {
    let (shell, timer) = (&run.shell, timer_of(run.journal, run.number));
    let mut patience = Patience::until(fires_at + RETURN_PATIENCE);
    let (cwd, timeout) = (&run.planned.record.cwd, shell.caller.server.config().command_timeout);
    let has_left = !run.planned.place.is_direct()
        && lock(run.remarks).failure.as_ref().is_some_and(|one| one.code == Code::LockedOut);
    let anew = || ShellChoice::NewLogin(castellan_actors::Visit { cwd: Some(cwd.clone()), ..shell.visit.clone() });
    let mut choice = if has_left { anew() } else { shell.kept(Some(cwd)) };
    loop {
        let state = ask(shell, choice, timer.fire(), timeout).await;
        let is_late = Instant::now() >= fires_at;
        let failure = match state {
            Ok(TimerState::Armed(_) | TimerState::Reverting) => {
                Failure::new(Code::CommandTimeout, "the timer is still reverting the change")
            }
            Ok(state) => return take_note(&run.transfer(), run.journal, run.number, state).await,
            // A refused login counts against the account, so none is tried before it can succeed.
            Err(failure) if is_late && !may_pass(&failure) => return Err(failure),
            Err(failure) => {
                let _ = tokio::time::timeout_at(fires_at, shell.caller.call.stopped()).await;
                failure
            }
        };
        if !patience.allows_another(shell).await {
            return Err(failure);
        }
        choice = anew();
    }
}

/// For a change whose process has ended. With `may_tidy`, what the timer has left on the host is removed.
pub async fn look_back(transfer: &Transfer<'_>, journal: &Journal, host: usize, may_tidy: bool) -> Result<(), Failure> {
    let (shell, timer) = (transfer.shell, timer_of(journal, host));
    match ask(shell, shell.kept(None), timer.status(), LINE_TIMEOUT).await? {
        TimerState::Armed(_) | TimerState::Reverting => {
            let seconds = journal.record.settings.revert_after.unwrap_or_default();
            Err(Failure::new(
                Code::SessionBusy,
                format!("the timer in {} has not finished reverting this change", timer.folder()),
            )
            .next(format!(
                "call `undo` again in {seconds} s. If the host was restarted meanwhile, run `sh {}/revert` first",
                timer.folder()
            )))
        }
        state if may_tidy => take_note(transfer, journal, host, state).await,
        state => {
            note_undos(journal, host, state).await;
            Ok(())
        }
    }
}

async fn note_undos(journal: &Journal, host: usize, state: TimerState) {
    let TimerState::Reverted(undos) = state else { return };
    for (step, status) in undos {
        journal
            .note(Entry::Undo { host, step, state: if status == 0 { StepState::Done } else { StepState::Failed } })
            .await;
    }
}

async fn take_note(transfer: &Transfer<'_>, journal: &Journal, host: usize, state: TimerState) -> Result<(), Failure> {
    note_undos(journal, host, state).await;
    clear(transfer, journal, host).await
}

async fn clear(transfer: &Transfer<'_>, journal: &Journal, host: usize) -> Result<(), Failure> {
    let timer = timer_of(journal, host);
    for restore in journal.record.hosts.get(host).map(restores).unwrap_or_default() {
        let discard = FileWrite { new_folders: 0, ..restore.clone() }.discard(&[]);
        transfer.shell.own(discard, &restore.path).await?;
    }
    transfer.shell.own(timer.clear(), timer.folder()).await?;
    journal.note(Entry::Timer { host, present: false }).await;
    Ok(())
}
