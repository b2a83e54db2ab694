//! The two ways to a machine's facts: this process's own system calls, and a target's shell.

pub mod local;
mod shell;
pub mod system;

use std::time::Duration;

use castellan_actors::{Code, Failure};
use castellan_facts::diag::Files;

pub use self::local::off_thread;
pub use self::shell::{MARK_CONTROLS, PLAIN_TEXT, Shell, lines_of_words, quote};
use super::text::{self, Text};
use crate::tools::diag::codes;

/// For one step that has no limit of its own.
pub const STEP_TIMEOUT: Duration = Duration::from_secs(15);
/// The exit status by which shells say that there is no such program.
const NOT_FOUND: i32 = 127;

pub enum Machine<'a> {
    Here,
    There(&'a mut Shell),
}

/// A program that has ended.
#[derive(Debug, Default)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Text,
    /// Left out at the start of a long standard output.
    pub unread_bytes: usize,
    /// Sure to be there only if the program failed or printed nothing.
    pub stderr: String,
}

impl Finished {
    pub fn is_missing(&self) -> bool {
        self.code == Some(NOT_FOUND)
    }

    /// The standard output of a program that succeeded.
    pub fn output(self, program: &str) -> Result<Text, Failure> {
        let mut lines = self.stderr.lines().filter(|line| !line.trim().is_empty());
        let mut said = text::quoted(lines.next().unwrap_or("no message"));
        if let more @ 1.. = lines.count() {
            said += &format!(" (+{more} more line{})", if more == 1 { "" } else { "s" });
        }
        let message = match self.code {
            Some(0) => return Ok(self.stdout),
            Some(NOT_FOUND) => format!("{program} is not installed"),
            Some(code) => format!("{program} exited with {code}: {said}"),
            None => format!("{program} was ended by a signal"),
        };
        Err(Failure::new(Code::Failed, message))
    }
}

impl Machine<'_> {
    pub fn here() -> Result<Self, Failure> {
        match cfg!(target_os = "linux") {
            true => Ok(Self::Here),
            false => Err(Failure::new(Code::Failed, "this machine does not run Linux").next("name a host in `target`")),
        }
    }

    /// Small text files. A path may have one component `*` or `[0-9]*`, and no other character that needs quoting.
    pub async fn files(&mut self, paths: &[impl ToString + Sync]) -> Result<Files, Failure> {
        self.files_for(paths, "").await
    }

    /// The same, when only the lines that match the extended regular expression `needed` matter. Others may come too.
    pub async fn files_for(&mut self, paths: &[impl ToString + Sync], needed: &str) -> Result<Files, Failure> {
        let paths: Vec<String> = paths.iter().map(ToString::to_string).collect();
        match self {
            Self::Here => off_thread("reading the kernel's tables", STEP_TIMEOUT, move || local::files(&paths)).await?,
            Self::There(shell) => shell.files(&paths, needed, "").await,
        }
    }

    /// Runs a program with no input, no terminal and a fixed locale.
    pub async fn run(&mut self, program: &str, arguments: &[&str], limit: Duration) -> Result<Finished, Failure> {
        match self {
            Self::Here => local::run(program, arguments, limit).await,
            Self::There(shell) => shell.run_program(program, arguments, limit).await,
        }
    }
}

/// Turns a timeout into `None`, for a fact that the result can do without.
pub fn unless_late<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(failure) if failure.code == Code::CommandTimeout => Ok(None),
        result => result.map(Some),
    }
}

pub fn unreadable(what: &str) -> Failure {
    Failure::new(Code::Failed, format!("{what} cannot be read; these tools need Linux with /proc and /sys mounted"))
}

fn too_large(what: &str) -> Failure {
    Failure::new(codes::RESULT_TOO_LARGE, format!("{what} is too large to read whole"))
}
