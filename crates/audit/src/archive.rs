//! Archives' names: `audit.jsonl` becomes `audit.2026-03-02T08-01-00-000Z.jsonl` beside it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fs, io};

use castellan_system::folder;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

/// The result of archiving, in the console's shape.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Archived {
    /// False when the log was empty or turned off.
    pub archived: bool,
    /// The archive's name, without its directory.
    pub file: Option<String>,
    pub records: u64,
    pub bytes: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Archive {
    made: DateTime,
    pub name: String,
}

impl Archive {
    /// A name that sorts after `newest` and so replaces nothing, even if the clock has gone back.
    pub fn after(newest: Option<&Self>, log: &Path) -> Self {
        let now = TimeZone::UTC.to_datetime(Timestamp::now());
        let made = newest.map_or(now, |newest| now.max(newest.made.saturating_add(SignedDuration::from_millis(1))));
        let stamp = format!("{made:.3}").replace([':', '.'], "-");
        Self { made, name: format!("{}.{stamp}Z.jsonl", stem(log)) }
    }

    /// The log's archives, oldest first.
    pub fn list(log: &Path) -> io::Result<Vec<Self>> {
        let stem = stem(log);
        let mut archives = Vec::new();
        for entry in fs::read_dir(folder::of(log))? {
            let Ok(name) = entry?.file_name().into_string() else { continue };
            archives.extend(time_in(&name, &stem).map(|made| Self { made, name }));
        }
        archives.sort();
        Ok(archives)
    }

    pub fn beside(&self, log: &Path) -> PathBuf {
        log.with_file_name(&self.name)
    }
}

/// The archives and the live file as of one moment, even while another process archives.
pub(super) fn archives_and_live(path: &Path) -> io::Result<(Vec<Archive>, Option<File>)> {
    loop {
        let archives = Archive::list(path)?;
        let live = super::read::open(path)?.map(|(file, _)| file);
        if Archive::list(path)? == archives {
            return Ok((archives, live));
        }
    }
}

pub(super) fn stem(log: &Path) -> String {
    let name = log.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".jsonl").unwrap_or(&name).to_owned()
}

/// Also reads `audit.jsonl.<time>.jsonl`.
fn time_in(name: &str, stem: &str) -> Option<DateTime> {
    let stamp = name.strip_prefix(stem)?.strip_prefix('.')?.strip_suffix("Z.jsonl")?;
    let (date, time) = stamp.strip_prefix("jsonl.").unwrap_or(stamp).split_once('T')?;
    format!("{date}T{}", time.replacen('-', ":", 2).replacen('-', ".", 1)).parse().ok()
}
