//! Appending and archiving. Everything here blocks.
//!
//! Nothing is remembered between calls: each takes the lock and reads the chain's head from the end of the file, so
//! other processes, a crash or a failed write cannot leave this one with a stale idea of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use castellan_system::descriptors;
use castellan_system::folder;
use castellan_system::private_file::{self, FileLock};

use super::archive::{Archive, Archived};
use super::chain::{Chain, Seal};
use super::lines::{Backward, Forward};

pub(super) const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// The outcome of an append that got as far as writing.
pub(super) struct Appended {
    /// How many of the records, counted from the first, are in the file.
    pub written: usize,
    /// Why the rest are not.
    pub error: Option<io::Error>,
    /// For syncing, which needs no lock.
    pub file: File,
}

pub(super) fn append(path: &Path, bodies: Vec<Vec<u8>>) -> io::Result<Appended> {
    append_with(path, bodies, |mut file, bytes| file.write(bytes))
}

/// A write that fails part-way is not undone. Its fragment is a torn line, which the next record covers.
pub(super) fn append_with(
    path: &Path,
    bodies: Vec<Vec<u8>>,
    mut write: impl FnMut(&File, &[u8]) -> io::Result<usize>,
) -> io::Result<Appended> {
    let _lock = descriptors::with_retries(|| FileLock::acquire(path, LOCK_PATIENCE))?;
    let file = descriptors::with_retries(|| private_file::open_for_append(path))?;
    let mut end = End::of(&file)?;
    let mut previous_file = None;
    if !end.chained
        && let Some(archive) = Archive::list(path)?.pop()
    {
        end.chain.anchor = End::of(&File::open(archive.beside(path))?)?.chain.head();
        previous_file = Some(archive.name);
    }
    if end.length == 0 {
        folder::sync(folder::of(path));
    }

    let mut bytes = if end.terminated { Vec::new() } else { vec![b'\n'] };
    let mut record_ends = Vec::with_capacity(bodies.len());
    for body in bodies {
        bytes.append(&mut end.chain.seal(body, previous_file.take()));
        // A record that lacks only its line feed is whole to every reader.
        record_ends.push(bytes.len());
        bytes.push(b'\n');
    }
    let (mut done, mut error) = (0, None);
    while done < bytes.len() && error.is_none() {
        match write(&file, &bytes[done..]) {
            Ok(0) => error = Some(io::ErrorKind::WriteZero.into()),
            Ok(length) => done += length,
            Err(interrupted) if interrupted.kind() == io::ErrorKind::Interrupted => {}
            Err(failure) => error = Some(failure),
        }
    }
    Ok(Appended { written: record_ends.partition_point(|&end| end <= done), error, file })
}

/// The next record links to the archive, so a crash straight after the rename breaks nothing.
pub(super) fn archive(path: &Path) -> io::Result<Archived> {
    let _lock = FileLock::acquire(path, LOCK_PATIENCE)?;
    let file = private_file::open_for_append(path)?;
    let end = End::of(&file)?;
    if end.length == 0 {
        return Ok(Archived::default());
    }
    file.sync_data()?;
    drop(file);
    let archive = Archive::after(Archive::list(path)?.last(), path);
    fs::rename(path, archive.beside(path))?;
    // Recreated at once for log shippers that follow the file by name. If this fails, the next append creates it.
    let _ = private_file::open_for_append(path);
    folder::sync(folder::of(path));
    Ok(Archived { archived: true, file: Some(archive.name), records: end.chain.records, bytes: end.length })
}

/// How a file ends.
struct End {
    chain: Chain,
    /// Whether the file has a chained line at all.
    chained: bool,
    terminated: bool,
    length: u64,
}

impl End {
    /// Reads back to the last chained line: one small read, except when first taking over an unchained log.
    fn of(file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let mut end = Self { chain: Chain::default(), chained: false, terminated: true, length };
        let mut loose_from = 0;
        let mut lines = Backward::new(file, length);
        while let Some(line) = lines.next()? {
            end.terminated &= line.terminated;
            if let Some(seal) = Seal::of(line.text) {
                end.chain = Chain::after(&seal);
                end.chained = true;
                loose_from = line.end;
                break;
            }
        }
        if loose_from < length {
            let mut lines = Forward::new(file, loose_from, length)?;
            while let Some(line) = lines.next()? {
                if !line.text.is_empty() {
                    end.chain.absorb(line.text);
                }
            }
        }
        Ok(end)
    }
}
