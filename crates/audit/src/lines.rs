//! Reads a log's lines in either direction with bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use castellan_system::text::without_mark;

/// Longer lines are never records, and are not held in memory whole.
pub(super) const MAX_LINE: usize = 8 * 1024 * 1024;
const FIRST_READ: usize = 4 * 1024;
const LATER_READS: usize = 64 * 1024;
/// Stands in for the text of a longer line.
const OVERLONG: &[u8] = b"(overlong line)";

pub(super) struct Line<'a> {
    /// Without a byte order mark or surrounding white space, so that a CRLF copy reads the same.
    pub text: &'a [u8],
    pub start: u64,
    /// Just past the line feed, if there is one.
    pub end: u64,
    pub terminated: bool,
}

impl<'a> Line<'a> {
    /// `raw` may be only a part of an overlong line.
    fn new(raw: &'a [u8], start: u64, end: u64, terminated: bool) -> Self {
        let overlong = end - start - u64::from(terminated) > MAX_LINE as u64;
        let text = if overlong { OVERLONG } else { without_mark(raw).trim_ascii() };
        Self { text, start, end, terminated }
    }
}

pub(super) struct Forward<'f> {
    reader: BufReader<&'f File>,
    offset: u64,
    end: u64,
    line: Vec<u8>,
}

impl<'f> Forward<'f> {
    pub fn new(mut file: &'f File, start: u64, end: u64) -> io::Result<Self> {
        file.seek(SeekFrom::Start(start))?;
        Ok(Self { reader: BufReader::with_capacity(LATER_READS, file), offset: start, end, line: Vec::new() })
    }

    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let start = self.offset;
        loop {
            self.line.clear();
            let limit = self.end.saturating_sub(self.offset).min(MAX_LINE as u64 + 1);
            let read = (&mut self.reader).take(limit).read_until(b'\n', &mut self.line)?;
            self.offset += read as u64;
            let terminated = self.line.ends_with(b"\n");
            if terminated || read <= MAX_LINE {
                return Ok((self.offset > start).then(|| Line::new(&self.line, start, self.offset, terminated)));
            }
        }
    }
}

pub(super) struct Backward<'f> {
    file: &'f File,
    /// The file's bytes from `buffer_start` on.
    buffer: Vec<u8>,
    buffer_start: u64,
    /// Where the next line to be returned ends.
    offset: u64,
    read_size: usize,
}

impl<'f> Backward<'f> {
    pub fn new(file: &'f File, end: u64) -> Self {
        Self { file, buffer: Vec::new(), buffer_start: end, offset: end, read_size: FIRST_READ }
    }

    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let end = self.offset;
        if end == 0 {
            return Ok(None);
        }
        self.buffer.truncate((end - self.buffer_start) as usize);
        if self.buffer.is_empty() {
            self.read_earlier()?;
        }
        let terminated = self.buffer.pop_if(|byte| *byte == b'\n').is_some();
        let first = loop {
            match memchr::memrchr(b'\n', &self.buffer) {
                Some(line_feed) => break line_feed + 1,
                None if self.buffer_start == 0 => break 0,
                None if self.buffer.len() > MAX_LINE => self.buffer.clear(),
                None => {}
            }
            self.read_earlier()?;
        };
        self.offset = self.buffer_start + first as u64;
        Ok(Some(Line::new(&self.buffer[first..], self.offset, end, terminated)))
    }

    fn read_earlier(&mut self) -> io::Result<()> {
        let length = self.buffer_start.min(self.read_size.max(self.buffer.len()) as u64);
        self.read_size = LATER_READS;
        self.buffer_start -= length;
        let mut earlier = vec![0; length as usize];
        self.file.seek(SeekFrom::Start(self.buffer_start))?;
        self.file.read_exact(&mut earlier)?;
        earlier.append(&mut self.buffer);
        self.buffer = earlier;
        Ok(())
    }
}
