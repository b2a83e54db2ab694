//! What a PtyOwner can be asked, and what it answers.

use std::sync::Arc;
use std::time::Instant;

use castellan_policy::gate::{Cleared, Host};
use castellan_terminal::koko::{self, Account, Asset, Listing, MenuKind, Question};
use castellan_terminal::shell::{LoginError, Method, Outcome, RunLimits, StopCause, Untypeable};
use castellan_transport::TerminalEvent;
use secrecy::SecretString;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::capture::Capture;
use crate::address::Reply;
use crate::job_view::InputLine;
use crate::mirror::ShellState;

pub(crate) enum PtyMessage {
    Read(TerminalEvent, OwnedSemaphorePermit),
    Tick,
    Navigate(Navigation, Instant, Reply<Result<Arrival, NavigationError>>),
    Run(Box<Run>),
    Stop(StopCause),
    /// Typed only while the running command's sudo waits for it.
    Password(SecretString),
    Input(InputLine),
    /// Answered once the menu is back. If it does not come back, the actor ends instead.
    Leave(Reply<()>),
    #[cfg(any(test, feature = "fault-injection"))]
    Panic,
}

/// What a channel can be asked to do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    Menu,
    AccountPrompt,
    Shell,
    Busy(ShellState),
    Closed,
}

impl Readiness {
    pub fn state(self) -> ShellState {
        match self {
            Self::Menu => ShellState::JumpserverMenu,
            Self::AccountPrompt => ShellState::EnteringAsset,
            Self::Shell => ShellState::AssetShell,
            Self::Busy(state) => state,
            Self::Closed => ShellState::Disconnected,
        }
    }
}

pub(crate) enum Navigation {
    /// The first step on a channel to the menu. At an idle menu it is answered at once.
    AwaitMenu,
    /// The first step on a direct route, and on a channel that a token has opened.
    AwaitShell,
    List,
    Find(String),
    Enter(Asset),
    ChooseAccount(u32),
    /// From an idle shell to one of this user.
    SwitchUser(Method, String),
    /// Typed only at a [`NavigationError::Question`] or an [`Arrival::PasswordWanted`].
    Answer(SecretString),
}

pub(crate) enum Arrival {
    Menu(MenuKind),
    Listed(Listing),
    Found(Asset),
    Accounts(Vec<Account>),
    Shell {
        host: Host,
        cwd: String,
    },
    /// The channel stays at the prompt of sudo or su.
    PasswordWanted {
        whose: String,
    },
}

pub(crate) enum NavigationError {
    Koko(koko::Failure),
    /// The channel stays at the prompt.
    Question(Question),
    Login {
        error: LoginError,
        screen: String,
    },
    TimedOut {
        found_shell: bool,
        screen: String,
    },
    /// The channel was not where this step starts.
    OutOfPlace,
    ChannelClosed,
}

/// All that a PtyOwner will type at a caller's request.
pub(crate) enum Typed {
    Command(Arc<Cleared>),
    /// Takes the shell to a directory.
    ReturnTo(String),
}

pub(crate) struct Run {
    pub typed: Typed,
    pub limits: RunLimits,
    pub output: Capture,
    /// Fired before the first key. If it is dropped instead, nothing was typed.
    pub accepted: Reply<()>,
    pub started: Reply<()>,
    pub finished: Reply<RunResult>,
    /// Gets whose password each prompt of the real sudo wants. There is one at a time.
    pub sudo_prompts: mpsc::UnboundedSender<String>,
}

pub(crate) type RunResult = Result<Outcome, RunError>;

pub(crate) enum RunError {
    /// The shell has just ended, or is busy.
    NotReady,
    /// The clearance is for another host, account or directory.
    WrongPlace,
    Untypeable(Untypeable),
}
