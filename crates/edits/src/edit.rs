//! Makes a file's new bytes from what the model asks for.
//!
//! Whether an edit matches, how often, and whether it changes anything all follow from the masked text alone. That is
//! why a masked value can be removed but not replaced: writing a right guess over it would leave the file unchanged.

use std::borrow::Cow;
use std::ops::Range;

use castellan_policy::redact::{Redactor, holds_mask};
use encoding_rs::Encoding;

use crate::compare::{Comparison, Parts, in_bytes};
use crate::decode::{Charset, decode, text_encoding};
use crate::document::Document;
use crate::{EditError, MAX_TEXT_BYTES};

const MAX_LISTED_LINES: usize = 10;
/// How far before an edit a byte that does not decode casts doubt on where characters start.
const DOUBTFUL_CHARACTERS: usize = 16;

/// The file with `new` in place of `old`, which must occur once in its [view](crate::view), or with `all` at least once.
pub fn replace(
    bytes: &[u8],
    encoding: &'static Encoding,
    old: &str,
    new: &str,
    all: bool,
    redactor: &Redactor,
) -> Result<Vec<u8>, EditError> {
    let document = Document::open(bytes, encoding, redactor)?;
    check_new_text(new)?;
    if new.contains('\0') {
        return Err(EditError::NewIsBinary);
    }
    // CRLF in an argument is a line end like any other, unless it can have been copied from the view.
    let shows_crlf = document.text.contains("\r\n");
    let [old, new] =
        [old, new].map(|text| if shows_crlf { Cow::from(text) } else { text.replace("\r\n", "\n").into() });
    check_matches(&document, &old, all)?;
    let splices = splices(&old, &new, document.charset)?;
    let mut writer = Writer::new(&document);
    for start in matches(&document, &old, 0) {
        for Splice { removed, inserted } in &splices {
            writer.splice(start + removed.start..start + removed.end, inserted)?;
        }
        let adds_text = || splices.iter().any(|splice| !splice.inserted.is_empty());
        if let Some(mask) = document.masks_in(&(start..start + old.len())).first().filter(|_| adds_text()) {
            return Err(EditError::ReplacesSecret { line: document.line_at(mask.start) });
        }
    }
    writer.finish(encoding, redactor)
}

/// The bytes of `content`: in UTF-8, unless the file that it replaces is wholly in the other, named `encoding`.
pub fn overwrite(
    before: Option<&[u8]>,
    encoding: &'static Encoding,
    content: &str,
    _redactor: &Redactor,
) -> Result<Vec<u8>, EditError> {
    check_new_text(content)?;
    let existing = before.and_then(|bytes| Some(decode(bytes, text_encoding(bytes, encoding).ok()?).charset));
    // Content with U+FFFD was copied from the view of a file that does not decode, and has lost those bytes.
    let charset = existing.filter(|charset| charset.is_clean || content.contains(char::REPLACEMENT_CHARACTER));
    let bytes = charset.unwrap_or(Charset::UTF_8).encode(content)?;
    if bytes.len() > MAX_TEXT_BYTES { Err(EditError::ResultTooLarge) } else { Ok(bytes) }
}

fn check_new_text(text: &str) -> Result<(), EditError> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(EditError::ResultTooLarge);
    }
    if holds_mask(text) { Err(EditError::HoldsMask) } else { Ok(()) }
}

/// Where `old` starts, at `from` or later. Some of a mask's stars are not a match.
fn matches<'a>(document: &'a Document<'_>, old: &'a str, from: usize) -> impl Iterator<Item = usize> + 'a {
    let starts = document.text[from..].match_indices(old).map(move |(offset, _)| from + offset);
    starts.filter(move |&start| !document.splits_mask(&(start..start + old.len())))
}

fn check_matches(document: &Document<'_>, old: &str, all: bool) -> Result<(), EditError> {
    if old.is_empty() {
        return Err(EditError::EmptyOld);
    }
    let first = matches(document, old, 0).next().ok_or_else(|| why_no_match(document, old))?;
    if all {
        return Ok(());
    }
    // The second match may overlap the first.
    let mut others = matches(document, old, document.text.ceil_char_boundary(first + 1));
    let listed = [first].into_iter().chain(others.by_ref().take(MAX_LISTED_LINES - 1));
    match listed.collect::<Vec<_>>().as_slice() {
        [_] => Ok(()),
        listed => Err(EditError::Ambiguous {
            count: listed.len() + others.count(),
            lines: listed.iter().map(|&start| document.line_at(start)).collect(),
        }),
    }
}

fn why_no_match(document: &Document<'_>, old: &str) -> EditError {
    if let Some(start) = document.text.find(old) {
        return EditError::SplitsMask { line: document.line_at(start) };
    }
    let [text, old] = [&document.text, old].map(|text| text.split_whitespace().collect::<String>());
    let Some(found) = text.find(&old).filter(|_| !old.is_empty()) else { return EditError::NotFound };
    let mut visible = document.text.char_indices().filter(|(_, character)| !character.is_whitespace());
    let start = visible.nth(text[..found].chars().count()).map_or(0, |(start, _)| start);
    EditError::WhiteSpaceDiffers { line: document.line_at(start) }
}

/// One difference between `old` and `new`. What they share is never written again, so it keeps its bytes.
struct Splice {
    /// In `old`.
    removed: Range<usize>,
    /// In the file's encoding, with `\n` for line ends.
    inserted: Vec<u8>,
}

fn splices(old: &str, new: &str, charset: Charset) -> Result<Vec<Splice>, EditError> {
    let (old_lines, new_lines) = (Parts::lines(old.as_bytes()), Parts::lines(new.as_bytes()));
    let changes = Comparison::start().changes(&old_lines.parts, &new_lines.parts);
    let pairs = changes.iter().flat_map(|change| change.line_by_line());
    let trimmed = pairs.map(|lines| in_bytes(&lines, &old_lines, &new_lines).trimmed(old.as_bytes(), new.as_bytes()));
    trimmed.map(|change| Ok(Splice { removed: change.old, inserted: charset.encode(&new[change.new])? })).collect()
}

/// Writes the new file from start to end.
struct Writer<'a> {
    document: &'a Document<'a>,
    newlines: Vec<usize>,
    output: Vec<u8>,
    /// How much of the document's text has been copied or removed.
    done: usize,
    done_bytes: usize,
    /// The secrets that were copied: where the mask was, and the bytes in the output.
    carried: Vec<(usize, Range<usize>)>,
}

impl<'a> Writer<'a> {
    fn new(document: &'a Document<'a>) -> Self {
        let newlines = document.text.match_indices('\n').map(|(offset, _)| offset).collect();
        let output = Vec::with_capacity(document.bytes.len());
        Self { document, newlines, output, done: 0, done_bytes: 0, carried: Vec::new() }
    }

    fn splice(&mut self, removed: Range<usize>, inserted: &[u8]) -> Result<(), EditError> {
        let document = self.document;
        let line = || document.line_at(removed.start);
        if document.splits_mask(&removed) {
            return Err(EditError::SplitsMask { line: line() });
        }
        if self.may_split_character(removed.start) || self.may_split_character(removed.end) {
            return Err(EditError::MaySplitCharacter { encoding: document.charset.encoding.name(), line: line() });
        }
        self.copy_to(removed.start);
        // New lines take the ends of the lines that they replace, in order, and further ones that of the last.
        let [first, last] = [removed.start, removed.end.saturating_sub(1).max(removed.start)]
            .map(|offset| self.newlines.partition_point(|&newline| newline < offset));
        for (index, text) in inserted.split(|&byte| byte == b'\n').enumerate() {
            if index > 0 {
                self.output.extend_from_slice(self.end_of_line(last.min(first + index - 1)));
            }
            self.output.extend_from_slice(text);
        }
        (self.done, self.done_bytes) = (removed.end, document.byte_at(removed.end));
        if self.output.len() > MAX_TEXT_BYTES { Err(EditError::ResultTooLarge) } else { Ok(()) }
    }

    /// In GBK, Big5 and Shift_JIS, a character's second byte can be any from `@` up. Read in another encoding, it
    /// looks like a character of its own.
    fn may_split_character(&self, offset: usize) -> bool {
        let (before, after) = self.document.text.split_at(offset);
        let mut before = before.chars().rev().take(DOUBTFUL_CHARACTERS).take_while(|character| !character.is_ascii());
        !self.document.charset.is_clean
            && after.starts_with(|character| character >= '@')
            && before.any(|character| character == char::REPLACEMENT_CHARACTER)
    }

    /// A last line without an end has that of the line before.
    fn end_of_line(&self, index: usize) -> &'static [u8] {
        match self.newlines.get(index).or(self.newlines.last()) {
            Some(&newline) if self.document.bytes[self.document.byte_at(newline)] == b'\r' => b"\r\n",
            _ => b"\n",
        }
    }

    fn copy_to(&mut self, end: usize) {
        let moved = |byte: usize| byte - self.done_bytes + self.output.len();
        let masks = self.document.masks_in(&(self.done..end)).iter();
        self.carried.extend(masks.map(|mask| (mask.start, moved(mask.bytes.start)..moved(mask.bytes.end))));
        self.output.extend_from_slice(&self.document.bytes[self.done_bytes..self.document.byte_at(end)]);
    }

    fn finish(mut self, encoding: &'static Encoding, redactor: &Redactor) -> Result<Vec<u8>, EditError> {
        self.copy_to(self.document.text.len());
        if self.output.len() > MAX_TEXT_BYTES {
            return Err(EditError::ResultTooLarge);
        }
        if !self.carried.is_empty() {
            let masks = Document::open(&self.output, encoding, redactor)?.masks;
            let is_masked = |secret: &Range<usize>| {
                let mask = masks.get(masks.partition_point(|mask| mask.bytes.end < secret.end));
                mask.is_some_and(|mask| mask.bytes.start <= secret.start)
            };
            if let Some(&(start, _)) = self.carried.iter().find(|(_, secret)| !is_masked(secret)) {
                return Err(EditError::RevealsSecret { line: self.document.line_at(start) });
            }
        }
        Ok(self.output)
    }
}
