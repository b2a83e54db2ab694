//! What a Shell can be asked, and what it answers.

use std::sync::Arc;

use castellan_policy::gate::{Cleared, Host};
use castellan_terminal::koko::Listing;
use castellan_terminal::shell::{Outcome, RunLimits, StopCause};
use ractor::ActorRef;
use tokio::sync::oneshot;

use crate::address::{Address, Reply, restarted};
use crate::call::Call;
use crate::failure::Failure;
use crate::job_view::{InputLine, Job};
use crate::place::{AccountChoice, Place, Visit};
use crate::pty_owner::Capture;

pub(crate) enum ShellMessage {
    /// Waits behind earlier calls, but not behind a job: that may take many minutes.
    TakeTurn(Call, Option<Job>, Reply<Result<Turn, Failure>>),
    TakeTurnIfFree(Reply<Result<Turn, Failure>>),
    /// Stops the work in this shell, refuses those who wait, and takes the next turn.
    TakeTurnToClose(Reply<Result<Turn, Failure>>),
    /// The job that has the turn.
    Holder(Reply<Option<Job>>),
    // Only a `Turn` sends the messages from `Perform` to `EndTurn`.
    Perform(Operation, Reply<Result<Reached, Failure>>),
    Run(Box<CommandToRun>),
    Stop(StopCause),
    Input(InputLine),
    HolderBecameJob,
    EndTurn,
    /// The task of an operation has given the Navigator back.
    OperationEnded,
    #[cfg(any(test, feature = "fault-injection"))]
    Panic,
}

/// Everything that a shell does besides running commands.
#[derive(Debug, Clone)]
pub(crate) enum Operation {
    Reach(Goal),
    Leave,
    Connect,
    ListAssets,
    /// Opens a channel at the menu in place of a lost one.
    Reopen,
    /// Closes the channel, and keeps the place for the next command.
    FreeChannel,
    /// Closes the channel, and forgets the place.
    Close,
}

#[derive(Debug, Clone)]
pub(crate) enum Goal {
    /// The remembered place.
    Stay,
    /// The same, provided that it is on this host, which was current as this target when the call arrived.
    StayOn(String, Box<Host>),
    MoveTo(String, AccountChoice),
    /// The same, but refused if the shell is on a host.
    EnterFromMenu(String, AccountChoice),
    /// For a new shell: enters, and changes to the directory of `like` if that is on the same host and account.
    Open {
        target: String,
        account: AccountChoice,
        like: Option<Box<Place>>,
    },
    Visit {
        visit: Box<Visit>,
        /// The kept shell's directory, for a shell that works beside it.
        start_in: Option<String>,
        /// The caller expected the kept shell, and is told that this one lacks its variables.
        stands_in: bool,
    },
    /// For a new shell: the same over an SSH connection of its own.
    LogInAnew(Box<Visit>),
}

#[derive(Debug)]
pub(crate) enum Reached {
    Place(Box<Place>),
    /// With the place if it was on a direct route.
    Left(Option<Box<Place>>),
    Listing(Arc<Listing>),
    Nothing,
}

pub(crate) struct CommandToRun {
    pub cleared: Arc<Cleared>,
    pub limits: RunLimits,
    pub output: Capture,
    pub started: Reply<()>,
    pub finished: Reply<Result<Ran, Failure>>,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub outcome: Outcome,
    /// It was certainly never submitted, and a new channel may do better.
    pub is_worth_retrying: bool,
    pub shell_restarted: bool,
    pub no_password: Option<Failure>,
}

/// The sole right to use a Shell. Dropping it lets the next in.
pub(crate) struct Turn {
    pub(super) shell: ActorRef<ShellMessage>,
    pub shell_name: Arc<str>,
}

impl Turn {
    /// Dropping the future gives the operation up.
    pub fn perform(&self, operation: Operation) -> impl Future<Output = Result<Reached, Failure>> + use<> {
        let (reply, reached) = oneshot::channel();
        let _ = self.shell.cast(ShellMessage::Perform(operation, reply));
        async { reached.await.unwrap_or_else(|_| Err(restarted())) }
    }

    /// Gives the signals that the command has started, and that it has ended. Both are dropped if the Shell fails.
    /// If the second is dropped while the command runs, the Shell closes the channel.
    pub fn run(
        &self,
        cleared: Arc<Cleared>,
        limits: RunLimits,
        output: Capture,
    ) -> (oneshot::Receiver<()>, oneshot::Receiver<Result<Ran, Failure>>) {
        let (started, has_started) = oneshot::channel();
        let (finished, has_finished) = oneshot::channel();
        let command = CommandToRun { cleared, limits, output, started, finished };
        let _ = self.shell.cast(ShellMessage::Run(Box::new(command)));
        (has_started, has_finished)
    }

    pub fn stop(&self, cause: StopCause) {
        let _ = self.shell.cast(ShellMessage::Stop(cause));
    }

    pub fn keyboard(&self) -> Address<InputLine> {
        Address::of(&self.shell, ShellMessage::Input)
    }

    pub fn holder_became_job(&self) {
        let _ = self.shell.cast(ShellMessage::HolderBecameJob);
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.shell.cast(ShellMessage::EndTurn);
    }
}
