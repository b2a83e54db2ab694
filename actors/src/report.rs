//! What became of a command or another step, in the words of results and the audit.

use std::sync::Arc;
use std::time::Duration;

use castellan_audit::AuditResult;
use castellan_policy::Verdict;
use castellan_policy::consent::Subject;
use castellan_terminal::koko::Listing;
use castellan_terminal::shell::{BastionQuestion, Delivery, End, Note, Outcome, StopCause};

use crate::address::restarted;
use crate::failure::{Code, Failure};
use crate::place::Place;

/// How a step, or a whole survey or batch, ended.
#[derive(Debug, Clone)]
pub enum Ending {
    /// The command reached a shell, though it may not have been submitted.
    Command(Arc<CommandReport>),
    /// Nothing was sent.
    Refused(Failure),
    Entered(Box<Place>),
    Rehearsed(Box<Rehearsal>),
    Listed(Arc<Listing>),
    /// What became of an action that the caller carried out.
    Acted(Arc<ActionReport>),
    /// There is nothing more to say than this.
    Done(AuditResult),
}

impl Ending {
    pub const OK: Self = Self::Done(AuditResult::Ok);

    pub fn nothing_was_sent(&self) -> bool {
        match self {
            Self::Command(report) => report.outcome.delivery == Delivery::NotSent,
            Self::Refused(_) | Self::Rehearsed(_) => true,
            _ => false,
        }
    }

    /// For a step that enters a host.
    pub fn into_place(self) -> Result<Place, Failure> {
        match self {
            Self::Entered(place) => Ok(*place),
            other => Err(other.failure().unwrap_or_else(restarted)),
        }
    }

    /// Why a command did not run, or did not exit with 0.
    pub fn failure(&self) -> Option<Failure> {
        match self {
            Self::Command(report) => report.failure(),
            Self::Refused(failure) => Some(failure.clone()),
            _ => None,
        }
    }
}

/// A command that nothing but an approval keeps from running at its place.
#[derive(Debug, Clone)]
pub struct Rehearsal {
    pub place: Place,
    pub needs_approval: bool,
    pub subject: Subject,
    pub(crate) verdict: Verdict,
    /// What a person is told of its risk.
    pub(crate) reason: String,
}

#[derive(Debug)]
pub struct ActionReport {
    pub result: AuditResult,
    pub delivery: Delivery,
    pub duration: Duration,
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum JobState {
    /// For a person's approval or password.
    Waiting,
    Running,
    Stopping,
    /// Stopped, and the shell was verified again.
    Stopped,
    Exited,
    Lost,
}

impl JobState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "WAITING",
            Self::Running => "RUNNING",
            Self::Stopping => "STOPPING",
            Self::Stopped => "STOPPED",
            Self::Exited => "EXITED",
            Self::Lost => "LOST",
        }
    }
}

#[derive(Debug, Clone)]
pub struct CommandReport {
    pub outcome: Outcome,
    pub duration: Duration,
    /// The command ran in a new shell, because the one before it was lost.
    pub shell_restarted: bool,
    /// Set when the risk judge let the command run.
    pub judge_note: Option<String>,
    /// Why its sudo went without a password.
    pub no_password: Option<Failure>,
}

impl CommandReport {
    /// For a command whose actors ended before they could say what became of it.
    pub(crate) fn lost(duration: Duration) -> Self {
        let outcome = lost_outcome(Delivery::Unknown, String::new());
        Self { outcome, duration, shell_restarted: false, judge_note: None, no_password: None }
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.outcome.exit_code()
    }

    pub fn command_status(&self) -> &'static str {
        self.status_and_state().0
    }

    pub fn execution_state(&self) -> &'static str {
        self.status_and_state().1
    }

    fn status_and_state(&self) -> (&'static str, &'static str) {
        match (&self.outcome.end, self.exit_code()) {
            (_, Some(0)) => ("SUCCESS", "COMPLETED"),
            (_, Some(_)) => ("EXIT_NONZERO", "COMPLETED"),
            (End::LinkLost | End::CutOff(_), _) => ("CONNECTION_LOST", "UNKNOWN"),
            _ if self.outcome.delivery == Delivery::NotSent => ("UNKNOWN", "ERROR"),
            (End::Stopped(StopCause::Timeout), _) if self.outcome.prompt_returned() => ("TIMEOUT", "TIMEOUT"),
            (End::Stopped(_), _) if self.outcome.prompt_returned() => ("INTERRUPTED", "INTERRUPTED"),
            _ => ("UNKNOWN", "UNKNOWN"),
        }
    }

    pub fn job_state(&self) -> JobState {
        match self.outcome.end {
            _ if self.exit_code().is_some() => JobState::Exited,
            End::Stopped(_) if self.outcome.prompt_returned() => JobState::Stopped,
            _ => JobState::Lost,
        }
    }

    /// `None` only for exit status 0.
    pub fn failure(&self) -> Option<Failure> {
        let (code, what) = self.what_happened()?;
        if self.no_password.is_some() && [Code::PasswordPrompt, Code::CommandExitNonzero].contains(&code) {
            return self.no_password.clone();
        }
        let failure = match self.outcome.delivery {
            _ if self.exit_code().is_some() => Failure::new(code, what),
            Delivery::NotSent => Failure::new(code, format!("{what}; the command did not run")),
            Delivery::Ran => Failure::new(code, what),
            Delivery::Unknown => Failure::new(code, format!("{what}; whether the command ran or finished is unknown"))
                .next("check its effect before running it again"),
        };
        Some(match &self.outcome.end {
            End::Rejected(message) | End::CutOff(message) => failure.detail(format!("koko={message}")),
            _ => failure,
        })
    }

    fn what_happened(&self) -> Option<(Code, String)> {
        let (code, text) = match &self.outcome.end {
            End::Exited(0) | End::ShellEnded(Some(0)) => return None,
            End::Exited(_) if self.outcome.notes.contains(&Note::AskedForPassword) => {
                (Code::PasswordPrompt, "sudo asked for a password and got none")
            }
            End::Exited(code) | End::ShellEnded(Some(code)) => {
                return Some((Code::CommandExitNonzero, format!("the command exited with status {code}")));
            }
            End::ShellEnded(None) => (Code::CommandStateUnknown, "the shell ended without giving an exit status"),
            End::Stopped(StopCause::Timeout) => {
                (Code::CommandTimeout, "the command reached its time limit and was stopped")
            }
            End::Stopped(StopCause::Requested) => (Code::CommandInterrupted, "the command was stopped on request"),
            End::Stopped(StopCause::Person) => (Code::CommandInterrupted, "a person stopped the command"),
            End::Stopped(StopCause::Cancelled) => (Code::CommandInterrupted, "the call was cancelled"),
            End::Stopped(StopCause::Closing) => (Code::CommandInterrupted, "the session was closed"),
            End::Stopped(StopCause::Withdrawn) => (
                Code::CallTimeout,
                "the call reached replyWithin first, so the command and any review of it were cancelled",
            ),
            End::Stopped(StopCause::PasswordPrompt) => (
                Code::PasswordPrompt,
                "the command stopped at a password prompt; Castellan answers only a plain `sudo` that the command itself names, \
 not one behind a path, a wrapper or a script",
            ),
            End::Stopped(StopCause::FullScreen) => (
                Code::InteractiveProgram,
                "the command opened a pager or a full-screen program that waits for keys; use cat, head, --no-pager or a \
                 batch option instead",
            ),
            End::Rejected(_) => (Code::BastionRejected, "the bastion's command filter rejected it"),
            End::Declined(question) => (Code::BastionRejected, bastion_reason(*question)),
            End::WarnedMidCommand => (
                Code::BastionRejected,
                "the bastion warns about a line, and accepting would add an empty line that may change the command; \
                 write that part on one line, ahead of any here-document",
            ),
            End::Incomplete => (Code::CommandNotTypeable, "the shell found the command incomplete and asked for more"),
            End::Unparsable => (Code::CommandNotTypeable, "the shell found the command incomplete or malformed"),
            End::BrokenBlock => (Code::CommandNotTypeable, "the shell gave up on the command before its last line"),
            End::Garbled => {
                (Code::CommandNotTypeable, "the shell's editor or a background process changed the typed text")
            }
            End::TooSlow(seconds) => {
                let what = format!(
                    "the bastion takes a command line by line, which would take about {seconds} s for this one, longer \
                     than replyWithin allows; repeating it will not help, so send it in parts or with fewer lines"
                );
                return Some((Code::CommandNotTypeable, what));
            }
            End::Unwatched(why) => return Some((Code::CommandNotTypeable, why.to_string())),
            End::EchoOff => {
                (Code::CommandNotTypeable, "the shell echoes nothing, so what was typed could not be checked")
            }
            End::Silent => {
                (Code::ConnectionLost, "the shell does not answer; an administrator may have locked the session")
            }
            End::CutOff(_) => (Code::ConnectionLost, "the bastion ended the session"),
            End::LinkLost => (Code::ConnectionLost, "the connection was lost"),
        };
        Some((code, text.to_owned()))
    }

    pub fn notes(&self) -> Vec<String> {
        let Outcome { end, delivery, shell_kept, interrupted, notes, .. } = &self.outcome;
        let mut all = Vec::new();
        if self.shell_restarted {
            all.push("the shell was restarted before this command: same host, account and directory, but no earlier variables".to_owned());
        }
        all.extend(notes.iter().map(Note::to_string));
        // The shell of a command that takes input is meant to end with it.
        if !shell_kept && (self.outcome.prompt_returned() || !matches!(end, End::Exited(_))) {
            if matches!(end, End::Stopped(_)) && *delivery != Delivery::NotSent && !self.outcome.prompt_returned() {
                let why = match interrupted {
                    true => "Ctrl+C did not bring the prompt back",
                    false => "Ctrl+C does not end a pager, and in tmux or screen would reach somebody's pane",
                };
                all.push(format!("{why}, so the channel was closed; the remote process may have survived"));
            }
            all.push(
                "this shell has ended; a command that needs it gets a restarted one in the same directory".to_owned(),
            );
        }
        all
    }
}

pub(crate) fn lost_outcome(delivery: Delivery, cwd: String) -> Outcome {
    Outcome { end: End::LinkLost, delivery, cwd, shell_kept: false, interrupted: false, notes: Vec::new() }
}

pub(crate) fn bastion_reason(question: BastionQuestion) -> &'static str {
    match question {
        BastionQuestion::Review => "the bastion sends this command to its reviewers",
        BastionQuestion::Warning => "the bastion warns about this command and will alert its administrator",
    }
}
