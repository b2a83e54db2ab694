//! The files that hold output. `20260302T080100123Z-14d.out` was begun then, and is meant to be kept for 14 days.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::archive::stem;

const STAMP: &str = "%Y%m%dT%H%M%S%3f";
const DAY: SignedDuration = SignedDuration::from_hours(24);

pub fn output_folder(log: &Path) -> PathBuf {
    log.with_file_name(format!("{}-output", stem(log)))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Segment {
    pub begun: Timestamp,
    pub days: u16,
}

impl Segment {
    /// `None` for any other name, so a record cannot lead a reader out of the folder.
    pub fn named(name: &str) -> Option<Self> {
        let (stamp, days) = name.strip_suffix("d.out")?.split_once("Z-")?;
        let begun = TimeZone::UTC.to_timestamp(DateTime::strptime(STAMP, stamp).ok()?).ok()?;
        Some(Self { begun, days: days.parse().ok()? }).filter(|segment| segment.name() == name)
    }

    pub fn name(&self) -> String {
        format!("{}Z-{}d.out", self.begun.strftime(STAMP), self.days)
    }

    /// With their sizes, oldest first.
    pub fn list(folder: &Path) -> io::Result<Vec<(Self, u64)>> {
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let sized =
            |entry: fs::DirEntry| Some((Self::named(entry.file_name().to_str()?)?, entry.metadata().ok()?.len()));
        let mut segments: Vec<_> = entries.flatten().filter_map(sized).collect();
        segments.sort();
        Ok(segments)
    }

    /// A file is added to for one day.
    pub fn is_open(&self, now: Timestamp) -> bool {
        now.duration_since(self.begun) < DAY
    }

    /// Whether even its last output is `days` old.
    pub fn is_older_than(&self, days: u16, now: Timestamp) -> bool {
        now.duration_since(self.begun) >= DAY * (i32::from(days) + 1)
    }

    pub fn has_run_out(&self, now: Timestamp) -> bool {
        self.is_older_than(self.days, now)
    }
}
