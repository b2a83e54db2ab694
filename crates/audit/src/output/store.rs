//! Adds output to the newest file, and removes old files. All processes of one log share them. Everything here blocks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use castellan_system::private_file::{self, FileLock};
use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::segment::{Segment, output_folder};
use super::{MAX_KEPT_CHARS, OutputRef, Packed};
use crate::log::{self, LOCK_PATIENCE};
use crate::{AuditOperation, AuditRecord, AuditResult};

/// So that making room removes a small part of what is kept.
const FILES_WHEN_FULL: u64 = 16;
const MAX_FILE_BYTES: u64 = 64 << 20;

/// The configuration's `recording`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Keeping {
    /// When false nothing is added, and what is there still expires.
    pub enabled: bool,
    pub days: u16,
    pub max_bytes: u64,
    /// The two limits are only defaults. Those remove nothing that other limits have kept, since a command in a terminal
    /// may lack the configuration of the server whose data it shares.
    pub are_defaults: bool,
}

impl Default for Keeping {
    fn default() -> Self {
        Self { enabled: true, days: 14, max_bytes: 1 << 30, are_defaults: true }
    }
}

impl Keeping {
    /// Of one output, which must not push out all the others.
    pub fn max_chars(&self) -> u64 {
        MAX_KEPT_CHARS.min(self.max_bytes / 8)
    }

    fn file_bytes(&self) -> u64 {
        MAX_FILE_BYTES.min(self.max_bytes / FILES_WHEN_FULL)
    }
}

pub(crate) struct OutputStore {
    log: PathBuf,
    folder: PathBuf,
    keeping: Keeping,
    /// The file that this process last added to.
    current: Option<Segment>,
}

impl OutputStore {
    pub fn new(log: &Path, keeping: Keeping) -> Self {
        Self { log: log.to_owned(), folder: output_folder(log), keeping, current: None }
    }

    pub fn keep(&mut self, packed: &Packed, now: Timestamp) -> io::Result<OutputRef> {
        let _lock = self.lock()?;
        let length = packed.bytes.len() as u64;
        let (segment, mut file, offset) = match self.current.and_then(|current| self.with_room(current, length, now)) {
            Some(found) => found,
            None => self.next_file(length, now)?,
        };
        self.current = Some(segment);
        if let Err(error) = file.write_all(&packed.bytes) {
            // On a full disk the log needs that space more.
            let _ = private_file::truncate(&self.folder.join(segment.name()), offset);
            return Err(error);
        }
        let sha256 = hex::encode(Sha256::digest(&packed.bytes));
        Ok(OutputRef { file: segment.name(), offset, length, gzip: packed.gzip, lines: packed.lines, sha256 })
    }

    /// Removes what is too old or too much.
    pub fn expire(&self, now: Timestamp) -> io::Result<()> {
        if !self.folder.exists() {
            return Ok(());
        }
        let _lock = self.lock()?;
        self.make_room(&Segment::list(&self.folder)?, 0, now)
    }

    fn lock(&self) -> io::Result<FileLock> {
        FileLock::acquire(&self.folder.join("files"), LOCK_PATIENCE)
    }

    /// The file and its length, if it is still there and takes `bytes` more.
    fn with_room(&self, segment: Segment, bytes: u64, now: Timestamp) -> Option<(Segment, File, u64)> {
        let file = File::options().append(true).open(self.folder.join(segment.name())).ok()?;
        let length = file.metadata().ok()?.len();
        let fits = segment.is_open(now) && segment.days == self.keeping.days;
        (fits && length + bytes <= self.keeping.file_bytes()).then_some((segment, file, length))
    }

    fn next_file(&self, bytes: u64, now: Timestamp) -> io::Result<(Segment, File, u64)> {
        let segments = Segment::list(&self.folder)?;
        let newest = segments.last().map(|(segment, _)| *segment);
        if let Some(found) = newest.and_then(|newest| self.with_room(newest, bytes, now)) {
            return Ok(found);
        }
        self.make_room(&segments, bytes.max(self.keeping.file_bytes()), now)?;
        // A name is never used twice, even if the clock has gone back.
        let after_newest = newest.and_then(|newest| newest.begun.checked_add(SignedDuration::from_millis(1)).ok());
        let segment = Segment { begun: after_newest.map_or(now, |after| after.max(now)), days: self.keeping.days };
        Ok((segment, private_file::open_for_append(&self.folder.join(segment.name()))?, 0))
    }

    /// A file that goes before the time in its name is first noted in the log, so that its absence is explained.
    fn make_room(&self, segments: &[(Segment, u64)], wanted: u64, now: Timestamp) -> io::Result<()> {
        let (Keeping { days, max_bytes, are_defaults, .. }, mut early) = (self.keeping, Vec::new());
        let stored = segments.iter().map(|(_, bytes)| bytes).sum::<u64>();
        let (max_bytes, mut total) = (if are_defaults { max_bytes.max(stored) } else { max_bytes }, stored + wanted);
        for (segment, bytes) in segments {
            if total <= max_bytes && !segment.is_older_than(if are_defaults { segment.days } else { days }, now) {
                continue;
            }
            total -= bytes;
            if segment.has_run_out(now) {
                fs::remove_file(self.folder.join(segment.name()))?;
            } else {
                early.push(segment.name());
            }
        }
        for names in early.chunks(1000) {
            let record = AuditRecord {
                operation: AuditOperation::ExpireOutput,
                command: Some(names.join(" ")),
                reason: Some("past recording.maxMiB or recording.keepDays".to_owned()),
                result: AuditResult::Ok,
                ..AuditRecord::default()
            };
            let appended = log::append(&self.log, vec![record.body(now, 0)])?;
            appended.error.map_or_else(|| appended.file.sync_data(), Err)?;
            names.iter().try_for_each(|name| fs::remove_file(self.folder.join(name)))?;
        }
        Ok(())
    }
}
