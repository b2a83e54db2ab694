//! Reading the files in which harnesses keep their sessions, while they write to them.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use castellan_system::blocking;
use castellan_system::text::without_mark;
use jiff::Timestamp;
use serde_json::Value;

use crate::HarnessError;

/// Of a longer transcript, only the end is read.
pub(super) const MAX_TRANSCRIPT_BYTES: u64 = 8 << 20;
const MAX_DIRECTORY_ENTRIES: usize = 20_000;
const MAX_DEPTH: usize = 4;

/// Runs this module's blocking functions off the server's one thread.
pub(super) async fn read_files<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, HarnessError> {
    let result = blocking::run(move |_| work()).await;
    result.map_err(|error| HarnessError::Unavailable(format!("a session's file cannot be read: {error}")))
}

/// What a directory holds. One that cannot be read holds nothing.
pub(crate) fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().take(MAX_DIRECTORY_ENTRIES).map(|entry| entry.path())
}

/// Everything under a directory, a few levels deep.
pub(super) fn walk(directory: &Path) -> Vec<PathBuf> {
    let (mut found, mut level): (Vec<PathBuf>, _) = (Vec::new(), vec![directory.to_owned()]);
    for _ in 0..MAX_DEPTH {
        level = level.iter().flat_map(|path| entries(path)).take(MAX_DIRECTORY_ENTRIES).collect();
        found.extend_from_slice(&level);
    }
    found
}

pub(super) fn modified(path: &Path) -> Option<Timestamp> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?.modified().ok()?.try_into().ok()
}

/// The regular files that were written last, newest first.
pub(super) fn newest(paths: impl Iterator<Item = PathBuf>, count: usize) -> Vec<(Timestamp, PathBuf)> {
    let mut files: Vec<_> = paths.filter_map(|path| Some((modified(&path)?, path))).collect();
    files.sort_by(|a, b| b.cmp(a));
    files.truncate(count);
    files
}

/// A file that is one JSON value, and so cannot be read in part.
pub(super) fn read_document(path: &Path, limit: u64) -> io::Result<Value> {
    match read(path, limit + 1, |_| 0)?.0 {
        bytes if bytes.len() as u64 > limit => Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20))),
        bytes => Ok(serde_json::from_slice(without_mark(&bytes))?),
    }
}

pub(super) fn read_first_entries(path: &Path, limit: u64, mut visit: impl FnMut(Value)) -> io::Result<bool> {
    Ok(visit_lines(&read(path, limit, |_| 0)?.0, &mut visit))
}

/// Visits each JSON value in the last `limit` bytes: one to a line, or one in all. Gives whether that was everything.
pub(crate) fn read_entries(path: &Path, limit: u64, mut visit: impl FnMut(Value)) -> io::Result<bool> {
    let (bytes, skipped) = read(path, limit, |length| length.saturating_sub(limit))?;
    if path.extension().is_some_and(|extension| extension == "json") {
        return Ok(serde_json::from_slice(without_mark(&bytes)).map(visit).is_ok());
    }
    Ok(visit_lines(&bytes, &mut visit) && skipped == 0)
}

/// A line that was cut, by us or by a writer who has not finished, is not an object and so is passed over.
fn visit_lines(bytes: &[u8], visit: &mut impl FnMut(Value)) -> bool {
    let mut understood = true;
    for line in without_mark(bytes).split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
        match serde_json::from_slice(line) {
            Ok(entry @ Value::Object(_)) => visit(entry),
            _ => understood = false,
        }
    }
    understood
}

/// Up to `limit` bytes, and the offset that `start` chose for them from the file's length.
pub(crate) fn read(path: &Path, limit: u64, start: impl FnOnce(u64) -> u64) -> io::Result<(Vec<u8>, u64)> {
    // Opening a pipe would wait for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let skipped = file.seek(SeekFrom::Start(start(metadata.len())))?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok((bytes, skipped))
}
