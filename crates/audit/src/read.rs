//! Reading the live file from its end or from a cursor. The cost follows what is asked for, not the file's size.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use super::chain::{Seal, is_record};
use super::lines::{Backward, Forward};

/// How much of the file one call reads before it stops early: about 40,000 ordinary records.
pub const SEARCH_LIMIT_BYTES: u64 = 32 * 1024 * 1024;
/// How far back unchained records are counted before the total is given up as unknown.
const COUNT_LIMIT_BYTES: u64 = 1024 * 1024;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tail {
    /// Oldest first.
    pub records: Vec<Value>,
    /// Records in the live file, whatever the filter. `None` if it ends in more than 1 MiB of unchained lines.
    pub total: Option<u64>,
    /// The search reached [`SEARCH_LIMIT_BYTES`], so there may be older matches.
    pub stopped_early: bool,
}

/// A byte offset in the live file, taken from an earlier [`Page`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cursor {
    Newest,
    Before(u64),
    After(u64),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Page {
    /// Oldest first.
    pub records: Vec<Value>,
    /// For `Cursor::Before`; `None` at the start of the file.
    pub before: Option<u64>,
    /// For `Cursor::After`.
    pub after: u64,
    /// The search reached [`SEARCH_LIMIT_BYTES`]; the cursors continue it.
    pub stopped_early: bool,
    /// The cursor did not fit the file, as after archiving. `After` then read from the start, `Before` from the end.
    pub restarted: bool,
}

/// The last `limit` records whose JSON contains `filter`, in any case. A missing file is an empty log.
pub fn tail(path: impl AsRef<Path>, limit: usize, filter: Option<&str>) -> io::Result<Tail> {
    let Some((file, length)) = open(path.as_ref())? else { return Ok(Tail { total: Some(0), ..Tail::default() }) };
    let Page { records, stopped_early, .. } = older(&file, length, limit, &Filter::new(filter))?;
    Ok(Tail { records, total: count(&file, length)?, stopped_early })
}

/// Like [`tail`], of one conversation's records. It gives no total, which would count the others'.
pub fn tail_of(conversation: &str, path: impl AsRef<Path>, limit: usize, filter: Option<&str>) -> io::Result<Tail> {
    let Some((file, length)) = open(path.as_ref())? else { return Ok(Tail::default()) };
    let filter = Filter { conversation: Some(conversation), ..Filter::new(filter) };
    let Page { records, stopped_early, .. } = older(&file, length, limit, &filter)?;
    Ok(Tail { records, total: None, stopped_early })
}

/// Up to `limit` matching records next to `cursor`.
pub fn page(path: impl AsRef<Path>, cursor: Cursor, limit: usize, filter: Option<&str>) -> io::Result<Page> {
    let Some((file, length)) = open(path.as_ref())? else {
        return Ok(Page { restarted: !matches!(cursor, Cursor::Newest | Cursor::After(0)), ..Page::default() });
    };
    let filter = Filter::new(filter);
    let restarted = match cursor {
        Cursor::Newest => false,
        Cursor::Before(offset) | Cursor::After(offset) => !is_between_lines(&file, offset, length)?,
    };
    let page = match cursor {
        Cursor::After(offset) => newer(&file, if restarted { 0 } else { offset }, length, limit, &filter),
        Cursor::Before(offset) if !restarted => older(&file, offset, limit, &filter),
        Cursor::Before(_) | Cursor::Newest => older(&file, length, limit, &filter),
    }?;
    Ok(Page { restarted, ..page })
}

/// The file and its length, if there is one.
pub(super) fn open(path: &Path) -> io::Result<Option<(File, u64)>> {
    match File::open(path) {
        Ok(file) => file.metadata().map(|metadata| Some((file, metadata.len()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_between_lines(mut file: &File, offset: u64, length: u64) -> io::Result<bool> {
    if offset == 0 || offset >= length {
        return Ok(offset <= length);
    }
    let mut around = [0; 2];
    file.seek(SeekFrom::Start(offset - 1))?;
    file.read_exact(&mut around)?;
    Ok(around.contains(&b'\n'))
}

fn older(file: &File, end: u64, limit: usize, filter: &Filter) -> io::Result<Page> {
    let mut page = Page { after: end, ..Page::default() };
    let mut reached = end;
    let mut lines = Backward::new(file, end);
    while page.records.len() < limit
        && let Some(line) = lines.next()?
    {
        if end - reached >= SEARCH_LIMIT_BYTES {
            page.stopped_early = true;
            break;
        }
        if !line.terminated && !is_record(line.text) {
            // It may be half-way through being written.
            page.after = line.start;
        }
        reached = line.start;
        page.records.extend(filter.apply(line.text));
    }
    page.records.reverse();
    Ok(Page { before: (reached > 0).then_some(reached), ..page })
}

fn newer(file: &File, start: u64, length: u64, limit: usize, filter: &Filter) -> io::Result<Page> {
    let mut page = Page { before: (start > 0).then_some(start), after: start, ..Page::default() };
    let mut lines = Forward::new(file, start, length)?;
    while page.records.len() < limit
        && let Some(line) = lines.next()?
        && (line.terminated || is_record(line.text))
    {
        if page.after - start >= SEARCH_LIMIT_BYTES {
            page.stopped_early = true;
            break;
        }
        page.after = line.end;
        page.records.extend(filter.apply(line.text));
    }
    Ok(page)
}

fn count(file: &File, length: u64) -> io::Result<Option<u64>> {
    let mut loose = 0;
    let mut lines = Backward::new(file, length);
    while let Some(line) = lines.next()? {
        if let Some(seal) = Seal::of(line.text) {
            return Ok(Some(seal.position.saturating_add(loose)));
        }
        if length - line.start > COUNT_LIMIT_BYTES {
            return Ok(None);
        }
        loose += u64::from(is_record(line.text));
    }
    Ok(Some(loose))
}

struct Filter<'a> {
    /// In lower case.
    substring: Option<String>,
    conversation: Option<&'a str>,
}

impl Filter<'_> {
    fn new(filter: Option<&str>) -> Self {
        Self { substring: filter.filter(|filter| !filter.is_empty()).map(str::to_lowercase), conversation: None }
    }

    /// The line's record, if it is one and it matches.
    fn apply(&self, line: &[u8]) -> Option<Value> {
        if let Some(wanted) = &self.substring {
            // Random hashes would match any short number or hex word.
            let searched = Seal::of(line).map_or(line, |seal| seal.content);
            let searched = &searched[..memchr::memmem::find(searched, b",\"requestId\":").unwrap_or(searched.len())];
            if !String::from_utf8_lossy(searched).to_lowercase().contains(wanted) {
                return None;
            }
        }
        let record = serde_json::from_slice(line).ok().filter(Value::is_object)?;
        self.conversation.is_none_or(|id| record["conversation"] == id).then_some(record)
    }
}
