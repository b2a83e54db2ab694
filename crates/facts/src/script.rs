//! What passes between a survey's logic and the worker that holds a host's shell.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::text::{COMMAND_CHARS, cut, left_out, line, other_lines};

/// One host's share of a survey. Call `next`, run the step, `record` it, and repeat until `None`.
pub trait Script: Send + 'static {
    type Output: Send + 'static;

    /// Whether its work is no more than parsing, so that a short output takes next to no time.
    const ONLY_PARSES: bool = false;

    /// The command to run now. It stays the same until it is recorded.
    fn next(&mut self) -> Option<Step>;

    /// Takes the outcome of the step that `next` gave, whether or not it could be run.
    /// A script that may take long over one output asks `is_stopped` now and again.
    fn record(&mut self, ran: Ran, is_stopped: &dyn Fn() -> bool);

    /// May be called early: what was not run is then reported as such.
    fn finish(self) -> Self::Output;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub command: String,
    /// `None` leaves the timeout to the worker.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ran {
    pub command: String,
    pub exit_code: Option<i32>,
    /// Standard output and standard error together.
    pub output: String,
    pub truncated: bool,
    /// How many characters of the output are missing.
    #[serde(skip_serializing_if = "is_zero")]
    pub omitted_chars: u64,
    pub duration_ms: u64,
    /// Set when the command did not complete: refused, timed out, or cut off. A non-zero exit is no error.
    pub error: Option<ErrorInfo>,
    /// This machine's time before the command was sent and after it had ended, in milliseconds since 1970.
    #[serde(skip)]
    pub span_ms: Option<(i64, i64)>,
}

pub(crate) fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Ran {
    pub(crate) fn not_run(command: &str) -> Self {
        let error = ErrorInfo::new("NOT_RUN", "the survey of this host ended before this command");
        Self { command: command.to_owned(), error: Some(error), ..Self::default() }
    }

    pub(crate) fn timed_out(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.code == "COMMAND_TIMEOUT")
    }

    /// Why the command did not run to its end, if it did not.
    pub(crate) fn interruption(&self) -> Option<ErrorInfo> {
        match (&self.error, self.exit_code) {
            (Some(error), _) => Some(error.clone()),
            (None, None) => Some(ErrorInfo::new("COMMAND_STATE_UNKNOWN", "the command gave no exit code")),
            (None, Some(_)) => None,
        }
    }

    /// One line that says how the command went wrong.
    pub(crate) fn complaint(&self) -> Reason {
        let command = cut(&self.command, COMMAND_CHARS);
        if let Some(error) = self.interruption() {
            return format!("`{command}`: {}: {}", error.code, line(&error.message, 200)).into();
        }
        let mut lines = self.output.lines().map(str::trim).filter(|line| !line.is_empty());
        let first = lines.clone().next().unwrap_or("no output");
        let others = other_lines(lines.clone().count()) + &left_out(self.omitted_chars);
        let said = line(lines.find(|line| line.contains("[emerg]")).unwrap_or(first), 200) + &others;
        match self.exit_code {
            Some(code) if code != 0 => Reason::new(format!("`{command}` exited {code}"), &said),
            _ => Reason::new(format!("`{command}` gave no usable answer"), &said),
        }
    }
}

/// Why a fact is unknown or incomplete. Written as its text alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Reason {
    pub text: String,
    /// The text without what the host printed, so that hosts which failed alike can be grouped.
    #[serde(skip)]
    pub cause: String,
}

impl Reason {
    pub(crate) fn new(cause: String, detail: &str) -> Self {
        Self { text: format!("{cause}: {detail}"), cause }
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self { cause: text.clone(), text }
    }
}

/// Says nothing about the host.
pub(crate) const OUT_OF_DESCRIPTORS: &str = "OUT_OF_DESCRIPTORS";

/// A failure with one of the product's error codes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ErrorInfo {
    pub code: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl ErrorInfo {
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), detail: None }
    }

    /// What a report calls a host that could not be worked on for this reason.
    pub(crate) fn host_label(&self) -> &'static str {
        if self.code == OUT_OF_DESCRIPTORS { "not tried" } else { "unreachable" }
    }
}

impl fmt::Display for ErrorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)?;
        if let Some(detail) = &self.detail {
            write!(f, "\n    detail: {detail}")?;
        }
        if self.code == "ASSET_UNREACHABLE" {
            f.write_str("\n    next: STOP — do not retry this host; tell the user")?;
        }
        Ok(())
    }
}

/// How a survey went on one host: its script's output, or why the host could not be worked on.
#[derive(Clone, Debug)]
pub struct Host<T> {
    pub target: String,
    /// As read from the shell on entry.
    pub hostname: Option<String>,
    pub result: Result<T, ErrorInfo>,
}

/// Why a command is not plain READ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub risk: String,
    pub rule_id: String,
    pub reason: String,
}

/// Answers `None` for a plain READ command. Plans use it to say beforehand what they skip; the worker
/// must still clear every step it runs.
pub type Gate<'a> = &'a dyn Fn(&str) -> Option<Refusal>;
