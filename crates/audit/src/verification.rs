//! What verifying found, and how it reads to a person.

use std::fmt;
use std::path::PathBuf;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Verification {
    /// Oldest first, ending with the live file.
    pub files: Vec<PathBuf>,
    pub records: u64,
    /// Records without chain fields, as older programs write them.
    pub unchained: u64,
    /// Lines that are not records, such as the remains of an interrupted write.
    pub torn: u64,
    /// Unchained records and torn lines that no chained record covers.
    pub uncovered: u64,
    /// The first 100.
    pub findings: Vec<Finding>,
    pub findings_omitted: u64,
    /// Commands that were about to be typed and have no result: still running, or cut off. The first 100,000.
    pub open_intents: Vec<OpenIntent>,
    /// The last chained record's hash. Kept elsewhere, it shows later that the log up to here was not rewritten.
    pub head: Option<String>,
    pub outputs: OutputCounts,
}

/// Records by what has become of their output. Altered or missing output is a finding instead.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct OutputCounts {
    pub kept: u64,
    pub expired: u64,
    /// The whole folder of output is not there.
    pub absent: u64,
}

impl Verification {
    pub fn is_intact(&self) -> bool {
        self.findings.is_empty()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    pub file: PathBuf,
    /// From 1.
    pub line: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub at: Location,
    pub damage: Damage,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("this record was edited")]
    Edited,
    #[error("{count} record(s) missing before this line")]
    Dropped { count: u64 },
    #[error("a record was inserted or repeated here")]
    Inserted,
    #[error("this record is out of order: it belongs before line {belongs_before}")]
    Reordered { belongs_before: u64 },
    #[error("the unchained lines from here to line {last_line} were edited, added to, thinned out or reordered")]
    UnchainedChanged { last_line: u64 },
    #[error("this record does not follow from the one before it: one of them was replaced")]
    BrokenLink,
    #[error("this file continues the archive {name}, which is missing")]
    ArchiveMissing { name: String },
    #[error("this file does not follow from the archive {name}: its end, or lines above this one, were changed")]
    ArchiveChanged { name: String },
    #[error("this record's output was altered or cut short")]
    OutputAltered,
    #[error("the output of {count} record(s) from here on has not expired, but its file {name} is gone")]
    OutputMissing { name: String, count: u64 },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenIntent {
    pub at: Location,
    pub intent_id: String,
    pub timestamp: String,
    pub target: String,
    /// Its first 200 characters.
    pub command: String,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_of_output = |one: &Finding| matches!(one.damage, Damage::OutputAltered | Damage::OutputMissing { .. });
        let is_only_output = self.findings_omitted == 0 && self.findings.iter().all(is_of_output);
        let verdict = match (self.is_intact(), &self.head) {
            (false, _) if is_only_output => "The audit chain is intact, but kept output is DAMAGED",
            (false, _) => "The audit chain is BROKEN",
            (true, Some(_)) if self.uncovered > 0 => "The audit chain is intact, but does not cover the end of the log",
            (true, Some(_)) => "The audit chain is intact",
            (true, None) => "The audit log has no chained record yet",
        };
        write!(f, "{verdict}: {} record(s) in {} file(s).", self.records, self.files.len())?;
        for Finding { at, damage } in &self.findings {
            write!(f, "\n  {at}: {damage}")?;
        }
        for (count, what) in [
            (self.findings_omitted, "more finding(s) not shown"),
            (self.outputs.kept, "kept output(s) match their records"),
            (self.outputs.expired, "output(s) have expired"),
            (self.outputs.absent, "output(s) not checked, as their folder is not beside the log"),
            (self.unchained, "record(s) without chain fields"),
            (self.torn, "torn line(s) skipped"),
            (self.uncovered, "line(s) not covered by any chained record"),
            (
                self.open_intents.len() as u64,
                "intent(s) with no result; each command may have run, or still be running",
            ),
        ] {
            if count > 0 {
                write!(f, "\n{count} {what}.")?;
            }
        }
        // Escaped, since the log's text must not drive the reader's terminal.
        for OpenIntent { at, timestamp, target, command, .. } in &self.open_intents {
            write!(f, "\n  {at}: {} on {}: {command:?}", timestamp.escape_debug(), target.escape_debug())?;
        }
        self.head.iter().try_for_each(|head| write!(f, "\nHead: {head}"))
    }
}
