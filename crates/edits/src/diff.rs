//! The masked unified diff that a person approves.

use std::fmt::Write;
use std::ops::Range;

use castellan_policy::redact::Redactor;
use encoding_rs::Encoding;

use crate::compare::{Change, Comparison, Parts, in_bytes};
use crate::decode::BOM;
use crate::document::{Document, LineEnds};

const CONTEXT_LINES: usize = 3;
/// A longer line is cut in its unchanged parts.
const LONG_LINE_BYTES: usize = 500;
/// How much stays at each end of an unchanged part that is cut.
const CONTEXT_BYTES: usize = 80;

/// Unified hunks without file headers: empty if the files are equal, and `None` if either is not text.
///
/// Control characters show as their pictures, such as `␛`. So does the `␍` of a line end, unless both files have only
/// CRLF. A line that starts with `\` tells of a difference that the text does not show.
pub fn diff(before: &[u8], after: &[u8], encoding: &'static Encoding, redactor: &Redactor) -> Option<String> {
    let (old, new) =
        (Document::open(before, encoding, redactor).ok()?, Document::open(after, encoding, redactor).ok()?);
    let mut printer = Printer {
        old: Side::new(&old),
        new: Side::new(&new),
        shows_crlf: ![before, after].map(LineEnds::of).iter().all(|ends| ends.has_crlf && !ends.has_lf),
        shows_bom: before.starts_with(BOM) != after.starts_with(BOM),
        comparison: Comparison::start(),
        output: String::new(),
    };
    for hunk in printer.changes().chunk_by(|earlier, later| later.old.start - earlier.old.end <= 2 * CONTEXT_LINES) {
        printer.hunk(hunk);
    }
    Some(printer.output)
}

struct Side<'a> {
    document: &'a Document<'a>,
    /// The lines in the file's own bytes, which are what is compared.
    raw: Parts<'a>,
    /// The same lines, decoded and masked.
    shown: Parts<'a>,
}

impl<'a> Side<'a> {
    fn new(document: &'a Document<'a>) -> Self {
        Self { document, raw: Parts::lines(document.bytes), shown: Parts::lines(document.text.as_bytes()) }
    }

    fn text(&self, lines: &Range<usize>) -> &'a str {
        &self.document.text[self.shown.span(lines)]
    }

    fn secrets(&self, lines: &Range<usize>) -> Vec<&'a [u8]> {
        let masks = self.document.masks_in(&self.shown.span(lines));
        masks.iter().map(|mask| &self.document.bytes[mask.bytes.clone()]).collect()
    }

    fn ends_in_crlf(&self, line: usize) -> bool {
        self.raw.parts[line].ends_with(b"\r\n")
    }

    fn look_alike(&self, one: usize, other: usize) -> bool {
        self.shown.parts.get(one) == self.shown.parts.get(other) && self.ends_in_crlf(one) == self.ends_in_crlf(other)
    }
}

struct Printer<'a> {
    old: Side<'a>,
    new: Side<'a>,
    shows_crlf: bool,
    shows_bom: bool,
    comparison: Comparison,
    output: String,
}

impl Printer<'_> {
    /// Lines that are only added or only removed move down past those that look the same. Otherwise their place would
    /// tell whether an added line holds the same secret as its neighbour.
    fn changes(&self) -> Vec<Change> {
        let mut changes = self.comparison.changes(&self.old.raw.parts, &self.new.raw.parts);
        let mut limit = self.old.raw.parts.len();
        for Change { old, new } in changes.iter_mut().rev() {
            while old.end < limit
                && (old.start == old.end && self.new.look_alike(new.start, new.end)
                    || new.start == new.end && self.old.look_alike(old.start, old.end))
            {
                (*old, *new) = (old.start + 1..old.end + 1, new.start + 1..new.end + 1);
            }
            limit = old.start;
        }
        changes
    }

    fn hunk(&mut self, changes: &[Change]) {
        let (Some(first), Some(last)) = (changes.first(), changes.last()) else { return };
        let (above, below) =
            (first.old.start.min(CONTEXT_LINES), (self.old.raw.parts.len() - last.old.end).min(CONTEXT_LINES));
        let old = first.old.start - above..last.old.end + below;
        let new = first.new.start - above..last.new.end + below;
        let _ = writeln!(self.output, "@@ -{} +{} @@", header_range(&old), header_range(&new));
        let mut done = (old.start, new.start);
        for change in changes {
            self.context(done.0..change.old.start, done.1);
            self.change(change);
            done = (change.old.end, change.new.end);
        }
        self.context(done.0..old.end, done.1);
    }

    fn context(&mut self, old_lines: Range<usize>, new_start: usize) {
        for (old, new) in old_lines.zip(new_start..) {
            // A change elsewhere can decide whether this line is masked. The side that hides more is shown.
            let hidden = |side: &Side<'_>, line: usize| side.secrets(&(line..line + 1)).concat().len();
            let (side, line) =
                if hidden(&self.new, new) > hidden(&self.old, old) { (&self.new, new) } else { (&self.old, old) };
            let text = self.lines(' ', side, line..line + 1, &[]);
            self.output.push_str(&text);
        }
    }

    fn change(&mut self, change: &Change) {
        let (old, new) = (&self.old, &self.new);
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for bytes in change.line_by_line().map(|lines| in_bytes(&lines, &old.shown, &new.shown)) {
            if bytes.old.len().max(bytes.new.len()) > LONG_LINE_BYTES {
                for part in self.comparison.within(bytes, old.shown.whole, new.shown.whole) {
                    removed.push(part.old);
                    added.push(part.new);
                }
            }
        }
        let removed = self.lines('-', old, change.old.clone(), &removed);
        let added = self.lines('+', new, change.new.clone(), &added);
        let (old_secrets, new_secrets) = (old.secrets(&change.old), new.secrets(&change.new));
        let same_ends =
            || change.old.clone().zip(change.new.clone()).all(|(a, b)| old.ends_in_crlf(a) == new.ends_in_crlf(b));
        let note = if !old_secrets.is_empty() && !new_secrets.is_empty() && old_secrets != new_secrets {
            "\\ A masked value differs\n"
        } else if old.text(&change.old) == new.text(&change.new)
            && old.raw.parts[change.old.clone()] != new.raw.parts[change.new.clone()]
            && same_ends()
        {
            "\\ The same text in other bytes\n"
        } else {
            ""
        };
        self.output.extend([&removed, &added, note]);
    }

    /// `changed` are the parts of the side's text that must not be cut, in order.
    fn lines(&self, sign: char, side: &Side<'_>, lines: Range<usize>, changed: &[Range<usize>]) -> String {
        let mut output = String::new();
        for line in lines {
            output.push(sign);
            if line == 0 && self.shows_bom && side.document.bytes.starts_with(BOM) {
                output.push_str("[byte order mark]");
            }
            let (text, mut span) = (&side.document.text, side.shown.span(&(line..line + 1)));
            let has_end = text[span.clone()].ends_with('\n');
            span.end -= usize::from(has_end);
            if span.len() > LONG_LINE_BYTES {
                push_long_line(&mut output, text, span, changed);
            } else {
                push_visible(&mut output, &text[span]);
            }
            if self.shows_crlf && side.ends_in_crlf(line) {
                push_visible(&mut output, "\r");
            }
            output.push_str(if has_end { "\n" } else { "\n\\ No newline at end of file\n" });
        }
        output
    }
}

fn header_range(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn push_long_line(output: &mut String, text: &str, line: Range<usize>, changed: &[Range<usize>]) {
    let mut done = line.start;
    let later = &changed[changed.partition_point(|part| part.end < line.start)..];
    for part in later.iter().take_while(|part| part.start <= line.end) {
        let (start, end) = (part.start.max(done), part.end.min(line.end));
        push_unchanged(output, &text[done..start]);
        push_visible(output, &text[start..end]);
        done = end;
    }
    push_unchanged(output, &text[done..line.end]);
}

fn push_unchanged(output: &mut String, text: &str) {
    if text.len() <= 3 * CONTEXT_BYTES {
        return push_visible(output, text);
    }
    let cut = text.floor_char_boundary(CONTEXT_BYTES)..text.ceil_char_boundary(text.len() - CONTEXT_BYTES);
    push_visible(output, &text[..cut.start]);
    let _ = write!(output, "[… {} unchanged characters …]", text[cut.clone()].chars().count());
    push_visible(output, &text[cut.end..]);
}

/// A control character could hide a part of the diff on a terminal.
fn push_visible(output: &mut String, text: &str) {
    output.extend(text.chars().map(|character| match character {
        '\t' => character,
        '\0'..' ' => char::from_u32(u32::from('␀') + u32::from(character)).unwrap_or(character),
        '\x7F' => '␡',
        _ => character,
    }));
}
