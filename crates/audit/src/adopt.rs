//! Takes another log's records into this one. Everything here blocks.
//!
//! They go in as loose lines, byte for byte, and the chained record that follows covers them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use castellan_system::private_file::{self, FileLock};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::chain::{Seal, is_record};
use super::lines::{Backward, Forward};
use super::{AuditRecord, VerifyError, log, verify};

/// Written under one hold of the lock, so that a running server is not kept waiting.
const BATCH_BYTES: usize = 1 << 20;
/// Each costs a few dozen bytes of memory.
const MAX_RECORDS: u64 = 10_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Adopted {
    pub added: u64,
    /// Records that the log or one of its archives had already.
    pub present: u64,
    /// Lines that are not records, which are left behind.
    pub torn: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum AdoptError {
    #[error(transparent)]
    Read(#[from] VerifyError),
    #[error("the chain of {} is broken, which taking it in would hide; `castellan audit verify FILE` shows where", .0.display())]
    Broken(PathBuf),
    #[error("no line of {} is a record; it must be JSON Lines in UTF-8", .0.display())]
    NoRecords(PathBuf),
    #[error("{} has more than {MAX_RECORDS} records; move its older archives away", .0.display())]
    TooLong(PathBuf),
    #[error("cannot copy the records: {0}")]
    Copy(#[from] io::Error),
}

/// Appends the records of `source` and its archives that `log` lacks, and then `receipt` if there were any.
pub fn adopt(source: &Path, log: &Path, receipt: &AuditRecord) -> Result<Adopted, AdoptError> {
    let theirs = verify(source)?;
    if !theirs.is_intact() {
        return Err(AdoptError::Broken(source.to_owned()));
    } else if theirs.records == 0 && theirs.torn > 0 {
        return Err(AdoptError::NoRecords(source.to_owned()));
    } else if theirs.records > MAX_RECORDS {
        return Err(AdoptError::TooLong(source.to_owned()));
    }
    // A count for each line, because two processes can write identical lines.
    let mut missing: HashMap<Key, u32> = HashMap::new();
    each_record(&theirs.files, |record| {
        *missing.entry(key(record)).or_default() += 1;
        Ok(())
    })?;
    let mut take = |record: &[u8]| missing.get_mut(&key(record)).filter(|left| **left > 0).map(|left| *left -= 1);
    let ours = match verify(log) {
        Err(VerifyError::NoLog(_)) => Vec::new(),
        ours => ours?.files,
    };
    let mut adopted = Adopted { torn: theirs.torn, ..Adopted::default() };
    each_record(&ours, |record| {
        adopted.present += u64::from(take(record).is_some());
        Ok(())
    })?;

    let mut batch = Vec::new();
    each_record(&theirs.files, |record| {
        if take(record).is_some() {
            adopted.added += 1;
            batch.extend(record.iter().chain(b"\n"));
        }
        if batch.len() >= BATCH_BYTES { append_loose(log, &std::mem::take(&mut batch)) } else { Ok(()) }
    })?;
    if adopted.added > 0 {
        append_loose(log, &batch)?;
        let appended = log::append(log, vec![receipt.body(Timestamp::now(), 1)])?;
        appended.error.map_or_else(|| appended.file.sync_data(), Err)?;
    }
    Ok(adopted)
}

type Key = [u8; 16];

fn key(record: &[u8]) -> Key {
    Sha256::digest(record).first_chunk().copied().unwrap_or_default()
}

/// A chained record comes without its place in the chain, which would be wrong in any other file.
fn each_record(files: &[PathBuf], mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    for path in files {
        let file = File::open(path)?;
        let mut lines = Forward::new(&file, 0, file.metadata()?.len())?;
        while let Some(line) = lines.next()? {
            match Seal::of(line.text) {
                Some(seal) => visit(&[seal.content, b"}"].concat())?,
                None if is_record(line.text) => visit(line.text)?,
                None => {}
            }
        }
    }
    Ok(())
}

fn append_loose(path: &Path, lines: &[u8]) -> io::Result<()> {
    let _lock = FileLock::acquire(path, log::LOCK_PATIENCE)?;
    let mut file = private_file::open_for_append(path)?;
    let ends_torn = Backward::new(&file, file.metadata()?.len()).next()?.is_some_and(|line| !line.terminated);
    if ends_torn {
        file.write_all(b"\n")?;
    }
    file.write_all(lines)
}
