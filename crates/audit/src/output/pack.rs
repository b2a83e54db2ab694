//! One output as it is stored: its text, a NUL, and a JSON list of `[milliseconds, bytes so far]`.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

/// Of one output.
pub const MAX_KEPT_CHARS: u64 = 16 << 20;
/// Four bytes for each character, and room for the times.
pub(super) const MAX_STORED_BYTES: u64 = MAX_KEPT_CHARS * 5;
/// A shorter output takes longer to compress than its command took to run, and hardly shrinks.
const MIN_COMPRESSED_BYTES: usize = 1024;

#[derive(Debug, Clone)]
pub struct Packed {
    pub(super) bytes: Vec<u8>,
    pub(super) gzip: bool,
    pub(super) lines: u64,
}

#[derive(Default)]
pub struct Packer {
    plain: Vec<u8>,
    compressed: Option<Box<GzEncoder<Vec<u8>>>>,
    marks: Vec<(u64, usize)>,
    line_feeds: u64,
    ends_mid_line: bool,
}

impl Packer {
    /// `text` must be redacted. `millis` is when it was printed, from the command's start.
    pub fn push(&mut self, millis: u64, text: &str) {
        if text.is_empty() {
            return;
        }
        let end = self.marks.last().map_or(0, |mark| mark.1) + text.len();
        self.marks.pop_if(|mark| mark.0 == millis);
        self.marks.push((millis, end));
        self.line_feeds += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
        self.ends_mid_line = !text.ends_with('\n');
        self.write(text.as_bytes());
    }

    /// Adds a line of Castellan's own.
    pub fn note(&mut self, millis: u64, note: &str) {
        self.push(millis, &format!("{}[{note}]\n", if self.ends_mid_line { "\n" } else { "" }));
    }

    /// `None` if there was no text.
    pub fn finish(mut self) -> Option<Packed> {
        let marks = serde_json::to_vec(&self.marks).ok().filter(|_| !self.marks.is_empty())?;
        self.write(b"\0");
        self.write(&marks);
        let (gzip, lines) = (self.compressed.is_some(), self.line_feeds + u64::from(self.ends_mid_line));
        Some(Packed { bytes: self.compressed.map_or(Ok(self.plain), |encoder| encoder.finish()).ok()?, gzip, lines })
    }

    fn write(&mut self, bytes: &[u8]) {
        self.plain.extend_from_slice(bytes);
        if self.compressed.is_some() || self.plain.len() >= MIN_COMPRESSED_BYTES {
            let new = || Box::new(GzEncoder::new(Vec::new(), Compression::fast()));
            // Writing into memory cannot fail.
            let _ = self.compressed.get_or_insert_with(new).write_all(&self.plain);
            self.plain.clear();
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transcript {
    pub text: String,
    marks: Vec<(u64, usize)>,
}

impl Transcript {
    /// A longer line is given out in several.
    const MAX_LINE_BYTES: usize = 16 << 10;

    pub(super) fn unpack(mut bytes: Vec<u8>, gzip: bool) -> io::Result<Self> {
        if gzip {
            let packed = std::mem::take(&mut bytes);
            GzDecoder::new(&packed[..]).take(MAX_STORED_BYTES).read_to_end(&mut bytes)?;
        }
        let end = memchr::memrchr(0, &bytes).ok_or(io::ErrorKind::InvalidData)?;
        let marks = serde_json::from_slice(&bytes[end + 1..])?;
        bytes.truncate(end);
        Ok(Self { text: String::from_utf8(bytes).map_err(io::Error::other)?, marks })
    }

    /// The text as it was printed, each piece with its milliseconds from the command's start.
    pub fn pieces(&self) -> impl Iterator<Item = (u64, &str)> {
        let starts = std::iter::once(0).chain(self.marks.iter().map(|mark| mark.1));
        self.marks.iter().zip(starts).filter_map(|(&(millis, end), start)| Some((millis, self.text.get(start..end)?)))
    }

    /// Each with its line feed, if it has one.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let mut rest = self.text.as_str();
        std::iter::from_fn(move || {
            let longest = &rest[..rest.floor_char_boundary(Self::MAX_LINE_BYTES)];
            let line;
            (line, rest) = rest.split_at(memchr::memchr(b'\n', longest.as_bytes()).map_or(longest.len(), |at| at + 1));
            (!line.is_empty()).then_some(line)
        })
    }
}
