//! The rows of one log file, and the cache that saves parsing it again. Everything here blocks.
//!
//! A cache file is named after its log's first line, so it still serves once that log has been archived.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use castellan_system::blocking::Cancelled;
use castellan_system::draft::Draft;
use serde::{Deserialize, Serialize};

use super::EntryDamage;
use super::fields::Fields;
use super::row::{Row, Tables, digest};
use crate::archive::stem;
use crate::chain::{Hash, Seal, is_record};
use crate::lines::Forward;

/// To be raised whenever a line would give another [`Row`]. A cache of another version is made anew.
const HEADING: &[u8] = b"castellan index 1\n";
/// Fewer lines are parsed about as fast as a cache is written.
const MIN_UNSAVED_ROWS: usize = 2_000;
/// How much of a growing file is compared at each look. All of it is when the cache is loaded.
const RECHECKED_BYTES: u64 = 4096;

pub fn index_folder(log: &Path) -> PathBuf {
    log.with_file_name(format!("{}-index", stem(log)))
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct FileIndex {
    pub key: u64,
    /// The file's length and time when it was last looked at.
    seen: Option<(u64, SystemTime)>,
    /// The bytes that the rows stand for, and the CRC-32 of all of them and of their end.
    covered: u64,
    checksums: (u32, u32),
    /// Of the last line, if that was chained and whole.
    last_hash: Option<Hash>,
    pub tables: Tables,
    pub rows: Vec<Row>,
    #[serde(skip)]
    saved_rows: usize,
}

impl FileIndex {
    /// `None` for a file without a whole line.
    pub fn key_of(file: &File) -> io::Result<Option<u64>> {
        let mut lines = Forward::new(file, 0, file.metadata()?.len())?;
        Ok(lines.next()?.filter(|line| line.terminated || is_record(line.text)).map(|line| digest([line.text])))
    }

    /// From the cache, if that has an index which still fits the file.
    pub fn load(log: &Path, key: u64, file: &File) -> io::Result<Self> {
        let cached = fs::read(cache_file(log, key)).ok().and_then(|bytes| Self::decode(&bytes));
        match cached {
            Some(index) if index.is_current(file)? || index.fits(file, 0)? => {
                Ok(Self { saved_rows: index.rows.len(), ..index })
            }
            _ => Ok(Self { key, ..Self::default() }),
        }
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (checksum, content) = bytes.strip_prefix(HEADING)?.split_first_chunk()?;
        (crc32fast::hash(content).to_le_bytes() == *checksum).then(|| postcard::from_bytes(content).ok())?
    }

    /// A failure only costs time later, so it is not an error.
    pub fn save_if_worthwhile(&mut self, log: &Path) {
        if self.rows.len() - self.saved_rows < MIN_UNSAVED_ROWS.max(self.rows.len() / 50) {
            return;
        }
        self.saved_rows = self.rows.len();
        let Ok(content) = postcard::to_stdvec(self) else { return };
        let bytes = [HEADING, &crc32fast::hash(&content).to_le_bytes(), &content].concat();
        if let Err(error) = Draft::new(&cache_file(log, self.key), bytes).and_then(Draft::replace) {
            tracing::debug!("the audit's index was not saved: {error}");
        }
    }

    pub fn is_current(&self, file: &File) -> io::Result<bool> {
        Ok(self.seen == Some(state_of(file)?))
    }

    /// Whether the file has only been added to since.
    pub fn has_grown(&self, file: &File) -> io::Result<bool> {
        let is_longer = self.seen.is_some_and(|(length, _)| file.metadata().is_ok_and(|now| now.len() > length));
        self.fits(file, if is_longer { self.covered.saturating_sub(RECHECKED_BYTES) } else { 0 })
    }

    fn fits(&self, file: &File, from: u64) -> io::Result<bool> {
        let expected = if from == 0 { self.checksums.0 } else { self.checksums.1 };
        Ok(file.metadata()?.len() >= self.covered && checksum(file, 0, from, self.covered)? == expected)
    }

    /// Takes in the lines that are new. One that is still being written is left for next time.
    pub fn extend(&mut self, file: &File, cancelled: &Cancelled) -> io::Result<()> {
        let (seen, start) = (state_of(file)?, self.covered);
        let mut lines = Forward::new(file, start, seen.0)?;
        while let Some(line) = lines.next()?
            && (line.terminated || is_record(line.text))
            && !cancelled.is_set()
        {
            self.covered = line.end;
            if !line.text.is_empty() {
                let row = self.row_of(line.text);
                let length = u32::try_from(line.end - line.start).unwrap_or(u32::MAX);
                self.rows.push(Row { offset: line.start, length, ..row });
            }
        }
        let end = checksum(file, 0, self.covered.saturating_sub(RECHECKED_BYTES), self.covered)?;
        self.checksums = (checksum(file, self.checksums.0, start, self.covered)?, end);
        // After a cancellation the next look goes on from here.
        self.seen = (!cancelled.is_set()).then_some(seen);
        cancelled.check()
    }

    fn row_of(&mut self, line: &[u8]) -> Row {
        let previous = self.rows.last().map_or(0, |row| row.at);
        let row = Row::of(line, Fields::parse(line).as_ref(), previous, &mut self.tables);
        let (seal, is_edited) = (Seal::of(line), crate::chain::is_edited(line));
        let is_misplaced = seal.as_ref().zip(self.last_hash).is_some_and(|(seal, last)| seal.previous != last);
        self.last_hash = seal.filter(|_| !is_edited).map(|seal| seal.hash);
        let damage = if is_edited { Some(EntryDamage::Edited) } else { is_misplaced.then_some(EntryDamage::Misplaced) };
        Row { damage: row.damage.or(damage), ..row }
    }
}

/// Removes the caches of logs that are gone.
pub(super) fn remove_others(log: &Path, keys: &[u64]) {
    let wanted: Vec<PathBuf> = keys.iter().map(|key| cache_file(log, *key)).collect();
    for path in fs::read_dir(index_folder(log)).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == "idx") && !wanted.contains(&path) {
            let _ = fs::remove_file(path);
        }
    }
}

fn cache_file(log: &Path, key: u64) -> PathBuf {
    index_folder(log).join(format!("{key:012x}.idx"))
}

fn state_of(file: &File) -> io::Result<(u64, SystemTime)> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}

/// Continues `initial` over a part of the file.
fn checksum(mut file: &File, initial: u32, start: u64, end: u64) -> io::Result<u32> {
    file.seek(SeekFrom::Start(start))?;
    let mut reader = BufReader::with_capacity(1 << 16, file.take(end - start));
    let mut hasher = crc32fast::Hasher::new_with_initial(initial);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.update(bytes);
        let read = bytes.len();
        reader.consume(read);
    }
    Ok(hasher.finalize())
}
