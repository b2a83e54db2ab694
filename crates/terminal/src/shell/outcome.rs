//! Everything that can become of a command.

use serde::Serialize;

use super::setup::Parts;
use crate::Charset;
use crate::koko::Blind;

/// Whether the command reached the shell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Delivery {
    #[default]
    NotSent,
    Ran,
    Unknown,
}

impl Delivery {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Why a command was stopped. The first cause is the one that every caller is told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopCause {
    Timeout,
    /// `interrupt` or `job_stop`.
    Requested,
    /// A person, in the console.
    Person,
    /// The client cancelled the call.
    Cancelled,
    /// The session is being closed.
    Closing,
    /// The call had to be answered before the command was submitted.
    Withdrawn,
    PasswordPrompt,
    FullScreen,
}

/// What the bastion asked instead of passing a line on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BastionQuestion {
    Review,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    /// The shell itself ended. The status is known if its exit trap ran.
    ShellEnded(Option<i32>),
    Stopped(StopCause),
    /// The bastion or its reviewer refused a line.
    Rejected(String),
    /// The bastion's question was answered with no, for want of an approval.
    Declined(BastionQuestion),
    /// The bastion warned about a line, and the empty line that it adds after a yes would have changed the command.
    WarnedMidCommand,
    /// The shell wanted more lines than the command has.
    Incomplete,
    /// The shell ran none of a line, for a syntax error.
    Unparsable,
    /// The shell gave up on a multi-line command before its last line.
    BrokenBlock,
    /// The echo was not the command, or the shell found it changed.
    Garbled,
    /// At the pace of its first lines, typing it would take about this many seconds, which the call does not have.
    TooSlow(u64),
    /// The bastion might not have read the command rightly, so it was not submitted.
    Unwatched(Blind),
    /// The shell answers, but echoes nothing.
    EchoOff,
    /// Nothing came back at all: a dead link, or a session locked by an administrator.
    Silent,
    /// The bastion ended the session, with this message.
    CutOff(String),
    LinkLost,
}

/// Something the caller should know that is not the command's output.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Note {
    /// Bytes that arrived between commands.
    #[error("{0} bytes arrived between commands, as from a background process, and are not in this output")]
    StrayOutput(u64),
    /// A line that the shell printed about a background job.
    #[error("shell job notice: {0}")]
    JobNotice(String),
    /// A stopped command came back to the prompt with this status, which is not that of a Ctrl+C.
    #[error("it handled Ctrl+C, or was already ending, with status {0}: later parts of the command may have run")]
    OutlivedInterrupt(i32),
    #[error("the command asked for a password, and got none")]
    AskedForPassword,
    #[error("sudo did not accept the password")]
    WrongPassword,
    #[error("two sudo commands asked for the password at once, so neither got it; use one, or `as`")]
    SeveralSudoPrompts,
    #[error("the program is interactive; use its batch form, such as `top -b -n 1`")]
    WantedKeys,
    /// The shell came back to its prompt, and was ended all the same.
    #[error("{0}, so nothing more is typed into this shell")]
    ShellReplaced(Blind),
    /// The bastion's filter refused these optional parts of the set-up.
    #[error("the bastion's filter refused optional set-up, so this shell does without: {}", .0.purposes())]
    SetupRefused(Parts),
    /// The login attaches to a multiplexer, so this shell was started without the user's start-up files.
    #[error(
        "the login starts tmux, screen or another full-screen program, so this shell has read the system's \
         start-up files but not the user's; PATH may differ"
    )]
    OwnShell,
    /// The command is not all ASCII, and was typed in this character set.
    #[error(
        "the host's locale declares {0}, so the command was typed and its output read in that; for UTF-8 \
         files, first run `export LC_ALL=C.UTF-8` by itself"
    )]
    Charset(Charset),
    /// Standard error was to be kept apart, and is in the output instead.
    #[error("standard error is merged into the output, because {0}")]
    Merged(Merged),
    #[error("the end of standard error did not arrive, so some may be missing")]
    ErrorsIncomplete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Merged {
    #[error("this shell has no working pipe for it")]
    NoRelay,
    #[error("ksh controls its jobs through it")]
    Ksh,
    #[error("nohup redirects it only from a terminal")]
    Nohup,
    #[error("exec replaces the shell that would collect it")]
    ReplacesShell,
    #[error("a pager learns from it that the output fits on one screen")]
    Pager,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    pub end: End,
    pub delivery: Delivery,
    /// The directory at the last prompt.
    pub cwd: String,
    /// The shell is at a verified prompt again. If not, its channel must be closed.
    pub shell_kept: bool,
    /// A Ctrl+C was sent.
    pub interrupted: bool,
    pub notes: Vec<Note>,
}

impl Outcome {
    pub fn exit_code(&self) -> Option<i32> {
        match self.end {
            End::Exited(code) | End::ShellEnded(Some(code)) => Some(code),
            _ => None,
        }
    }

    /// Whether the shell came back to its prompt, so that nothing of the command is still running in front of it.
    pub fn prompt_returned(&self) -> bool {
        self.shell_kept || self.notes.iter().any(|note| matches!(note, Note::ShellReplaced(_)))
    }
}
