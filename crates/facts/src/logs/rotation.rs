//! Which files are earlier parts of a log, and which of them can hold a time range.

use std::cmp::Reverse;

use super::listing::File;
use super::query::Query;

const COMPRESSIONS: [(&str, &str); 4] =
    [(".gz", "gzip -dc"), (".xz", "xz -dc"), (".bz2", "bzip2 -dc"), (".zst", "zstd -dc")];
/// How far a file's time of change may be from the stamps in it, in seconds.
const MARGIN: i64 = 60;

/// The command that prints the file, if it is compressed.
pub(super) fn decompressor(path: &str) -> Option<&'static str> {
    COMPRESSIONS.iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, command)| *command)
}

fn uncompressed(path: &str) -> &str {
    COMPRESSIONS.iter().find_map(|(ending, _)| path.strip_suffix(ending)).unwrap_or(path)
}

/// For `app.log`: `app.log.1`, `app.log-20260101` or `app-2026-01-01.0.log`, each perhaps compressed.
pub(super) fn is_rotation(path: &str, log: &str) -> bool {
    let path = uncompressed(path);
    let is_number = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_digit() || "-._".contains(c))
    };
    let after = || path.strip_prefix(log)?.strip_prefix(['-', '.']);
    let inside = || {
        let (stem, extension) = log.rsplit_once('.')?;
        path.strip_prefix(stem)?.strip_prefix(['-', '.', '_'])?.strip_suffix(extension)?.strip_suffix('.')
    };
    after().is_some_and(is_number)
        || inside().is_some_and(|date| is_number(date) && date.starts_with("20") && date.len() >= 6)
}

/// The files of `log` that can hold entries in the query's range, oldest first.
pub(super) fn in_range<'a>(log: &str, files: impl Iterator<Item = &'a File>, query: &Query) -> Vec<&'a File> {
    let mut files = Vec::from_iter(files.filter(|file| file.path == log || is_rotation(&file.path, log)));
    files.sort_by_key(|file| {
        let number: Option<u16> = uncompressed(&file.path).rsplit('.').next().and_then(|number| number.parse().ok());
        (file.path == log, file.modified, Reverse(number), file.path.as_str())
    });
    let ends_before = |file: &File| query.since.is_some_and(|since| file.modified + MARGIN < since.as_second());
    // A file starts where the one before it ends. Compressing may have touched that one a period later, and files
    // that were copied together have times that say nothing.
    let starts_after = |at: usize| {
        let Some(before) = at.checked_sub(1) else { return false };
        let back = if decompressor(&files[before].path).is_some() { before.checked_sub(1) } else { Some(before) };
        back.zip(query.until).is_some_and(|(back, until)| {
            let start = files[back].modified;
            start - MARGIN > until.as_second() && files[at].modified - start > MARGIN
        })
    };
    let wanted = (0..files.len()).filter(|at| files[*at].bytes > 0 && !ends_before(files[*at]) && !starts_after(*at));
    wanted.map(|at| files[at]).collect()
}
