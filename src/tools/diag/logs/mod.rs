//! `list_logs` and `read_log`, and the checks that keep both inside the allowed directories on either route.

mod here;
mod there;

use std::cmp::Reverse;
use std::fmt::Display;

use castellan_actors::Failure;
use castellan_facts::diag::paths::{self, LogFile};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machine::{Machine, STEP_TIMEOUT, local, off_thread};
use super::text::{self, MAX_PATH_CHARS, Text};
use super::{DiagRules, Diagnostic};
use crate::tools::diag::codes;
use crate::tools::echo;

/// How much of a file's end is read.
const WINDOW_BYTES: u64 = 1 << 20;
/// A directory's own files, and two levels below.
const MAX_DEPTH: usize = 3;

/// The end of a file.
struct FileEnd {
    size_bytes: u64,
    text: Text,
}

#[derive(Default)]
struct Listing {
    files: Vec<LogFile>,
    /// The search was given up before it had seen every file.
    is_partial: bool,
}

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("is {0}, not a regular file")]
    Irregular(&'static str),
    #[error("is a binary file (it holds NUL bytes, as compressed and UTF-16 files do)")]
    Binary,
    #[error("was moved or replaced while it was being opened")]
    Replaced,
    #[error("cannot be read: {0}")]
    Unreadable(String),
}

fn refused(path: &str, reason: impl Display) -> Failure {
    Failure::new(codes::PATH_REFUSED, format!("{:?} {reason}", echo::start(path, MAX_PATH_CHARS)))
}

/// Resolved on the machine itself.
async fn allowed_directories(machine: &mut Machine<'_>, rules: &DiagRules) -> Result<Vec<String>, Failure> {
    match machine {
        Machine::Here => Ok(rules.settings.local_log_dirs.clone()),
        Machine::There(shell) => there::directories(shell, &rules.settings.log_dirs).await,
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ListLogs {
    #[schemars(range(min = 1, max = 500), extend("default" = 100))]
    limit: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct LogFiles {
    directories: Vec<String>,
    files: Vec<ListedFile>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    omitted_files: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct ListedFile {
    path: String,
    size_bytes: u64,
    modified: Option<String>,
    readable: bool,
}

impl Diagnostic for ListLogs {
    const NAME: &str = "list_logs";
    type Output = LogFiles;

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<LogFiles, Failure> {
        let directories = allowed_directories(machine, rules).await?;
        let shown = Vec::from_iter(directories.iter().map(|directory| rules.cuts.name(directory, MAX_PATH_CHARS)));
        let Listing { mut files, is_partial } = match machine {
            Machine::Here => off_thread("listing the logs", STEP_TIMEOUT, move || here::list(&directories)).await?,
            Machine::There(shell) => there::list(shell, &directories).await?,
        };
        // One allowed directory may lie inside another.
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        files.sort_by_key(|file| Reverse(file.modified));
        let rows = files.iter().take(self.limit).map(|file| ListedFile {
            path: rules.cuts.name(&file.path, MAX_PATH_CHARS),
            size_bytes: file.size_bytes,
            modified: text::utc(file.modified),
            readable: file.readable && paths::check(&file.path).is_ok(),
        });
        let truncated = is_partial || files.len() > self.limit;
        let omitted_files = files.len().checked_sub(self.limit).filter(|omitted| *omitted > 0);
        Ok(LogFiles { directories: shown, files: rows.collect(), truncated, omitted_files })
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ReadLog {
    /// Absolute, as list_logs gives it
    #[schemars(length(min = 1, max = 4096))]
    path: String,
    #[schemars(range(min = 1, max = 500), extend("default" = 100))]
    lines: usize,
    /// Only lines with this plain text, in any case
    #[schemars(length(min = 1, max = 200))]
    contains: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct LogLines {
    path: String,
    size_bytes: u64,
    lines: Vec<String>,
    count: usize,
    older_lines_left_out: bool,
    redacted_lines: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    omitted_lines: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    unread_bytes: Option<u64>,
}

impl Diagnostic for ReadLog {
    const NAME: &str = "read_log";
    type Output = LogLines;

    fn check(&self) -> Result<(), Failure> {
        paths::check(&self.path).map_err(|problem| refused(&self.path, problem))
    }

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<LogLines, Failure> {
        let path = self.admit(machine, rules).await?;
        let window = match machine {
            Machine::Here => {
                let path = path.clone();
                off_thread("reading the log", STEP_TIMEOUT, move || here::read(&path)).await?
            }
            Machine::There(shell) => there::read(shell, &path).await?,
        };
        let FileEnd { size_bytes, text: mut window } = window.map_err(|refusal| refused(&self.path, refusal))?;
        let is_cut = size_bytes > WINDOW_BYTES;
        let whole_lines = if is_cut { local::without_cut_line(&window.content) } else { &window.content };
        let first_line_bytes = window.content.len() - whole_lines.len();
        window.content.drain(..first_line_bytes);
        let (redactor, cuts) = (rules.redactor.clone(), rules.cuts.clone());
        let mask = move || text::tail(&window, self.lines, self.contains.as_deref(), &redactor, &cuts);
        let tail = off_thread("masking", 4 * STEP_TIMEOUT, mask).await?;
        Ok(LogLines {
            path: rules.cuts.name(&path, MAX_PATH_CHARS),
            size_bytes,
            count: tail.lines.len(),
            lines: tail.lines,
            older_lines_left_out: is_cut || tail.left_out > 0,
            redacted_lines: tail.redacted_lines,
            omitted_lines: (tail.left_out > 0).then_some(tail.left_out),
            unread_bytes: is_cut.then(|| size_bytes - WINDOW_BYTES + first_line_bytes as u64),
        })
    }
}

impl ReadLog {
    /// The resolved path, if it is inside an allowed directory. The refusal of one outside does not tell where it
    /// leads. Nor does it tell whether the file exists, except behind a link that BusyBox will not resolve.
    async fn admit(&self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<String, Failure> {
        let directories = allowed_directories(machine, rules).await?;
        let resolved = match machine {
            Machine::Here => {
                let path = self.path.clone();
                off_thread("resolving the path", STEP_TIMEOUT, move || here::resolve(&path)).await?
            }
            Machine::There(shell) => there::resolve(shell, &self.path).await?,
        };
        let is_in =
            |path: &str, directories: &[String]| directories.iter().any(|allowed| paths::is_inside(path, allowed));
        let reason = match resolved {
            Some(resolved) if is_in(&resolved, &directories) => match paths::check(&resolved) {
                Ok(()) => return Ok(resolved),
                Err(problem) => format!("leads to a path that {problem}"),
            },
            None if is_in(&self.path, &directories) || is_in(&self.path, &rules.settings.log_dirs) => {
                "cannot be read: a directory on its way is missing or closed, or its links form a loop".to_owned()
            }
            _ if directories.is_empty() => "is outside the allowed directories, of which this host has none".to_owned(),
            _ => format!(
                "is outside the allowed directories, once links and `..` are resolved: {}",
                directories.join(", ")
            ),
        };
        Err(refused(&self.path, reason))
    }
}
