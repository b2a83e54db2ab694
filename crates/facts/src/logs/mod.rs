//! Entries from the logs of many hosts, filtered where they lie and merged by time.
//!
//! Make a [`Query`], run its [`LogScript`] on each host, and hand the results to [`Query::merge`]. To follow, then run
//! [`Merged::follow_commands`] and feed what they print to the [`Follower`] from [`Merged::follower`].

mod commands;
mod entry;
mod filter;
mod follow;
mod layout;
mod listing;
mod merge;
mod pattern;
mod query;
mod rotation;
mod script;
mod sources;
mod stamp;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

pub use follow::{Follower, HOLD_BACK};
pub use merge::{EntryData, HostData, Merged};
pub use pattern::PatternError;
pub use query::{Arguments, BadTime, Query, QueryError, parse_time};
pub use script::LogScript;

/// What one host's script found.
#[derive(Clone, Debug)]
pub struct HostLogs {
    logs: Vec<Log>,
    problems: Vec<Problem>,
    followed: Option<Followed>,
}

/// A file with its rotations, a unit, or the whole journal.
#[derive(Clone, Debug)]
struct Log {
    name: String,
    entries: Vec<entry::Entry>,
    /// How many older entries were found and not fetched.
    left_out: usize,
    /// Of the entries that were fetched.
    oldest: Option<Timestamp>,
    written: Timestamp,
}

#[derive(Clone, Debug)]
struct Followed {
    command: String,
    zone: TimeZone,
    since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    Failed,
    Denied,
    Unreadable,
    Missing,
    /// Times or counts may be off.
    Doubt,
    /// Missing here, on a host that has others of the logs, and not on every host. So it is another tier's.
    #[serde(rename = "missing")]
    Elsewhere,
    /// A limit was reached.
    Cut,
}

impl ProblemKind {
    /// Whether something that was asked for could not be read.
    pub fn is_failure(self) -> bool {
        self < Self::Doubt
    }
}
