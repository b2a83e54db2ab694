//! Where a line's own text starts, behind indentation, comment marks and what `grep`, `cat -n` and `diff` put before it.

use super::scan::{MAX_WORD_BYTES, Scan, Text, is_blank, is_key, is_line_end, is_visible};

/// The longest path and line number before a line.
const MAX_MARGIN_BYTES: usize = 256;

/// The place of a line's first word, as offsets from the start of the line.
#[derive(Clone, Copy)]
pub(super) struct Indent {
    /// The end of what a tool put before the line.
    margin: u16,
    column: u16,
}

/// Where the word at `index` stands, if it is the first of its line.
pub(super) fn start(text: Text<'_>, index: usize) -> Option<Indent> {
    match text.bytes[..index] {
        [.., b'\n'] => return Some(Indent { margin: 0, column: 0 }),
        // The middle of a sentence or of a JSON object, and a tag of YAML.
        [.., b'a'..=b'z', b' '] | [.., b',' | b'{'] | [.., b':', b' ', b'!'] => return None,
        _ => {}
    }
    let is_mark = |byte: u8| matches!(byte, b' ' | b'\t' | b'#' | b';' | b'/' | b'+' | b'-' | b'<' | b'>' | b'!');
    let marks = text.skip_back(index, MAX_WORD_BYTES, is_mark);
    let (last, first_mark) = (text.before(marks), text.bytes.get(marks).copied().filter(|_| marks < index));
    let (line, margin) = match last {
        b'\n' | b'\r' => (marks, usize::from(marks < index)),
        // A file saved with a byte order mark.
        0xbf if text.follows(marks, &["\u{feff}"]) => (marks, 0),
        b'0'..=b'9' if first_mark == Some(b'\t') => {
            let digits = text.skip_back(marks, MAX_WORD_BYTES, |byte| byte.is_ascii_digit());
            let line = text.skip_back(digits, MAX_WORD_BYTES, is_blank);
            (is_line_end(text.before(line)).then_some(line)?, marks + 1 - line)
        }
        _ if last == b':' || first_mark == Some(b'-') => {
            let end = marks - usize::from(last == b':');
            let line = text.skip_back(end, MAX_MARGIN_BYTES, is_visible);
            (is_grep_prefix(text, line, end).then_some(line)?, end + 1 - line)
        }
        _ => return None,
    };
    Some(Indent { margin: u16::try_from(margin).ok()?, column: u16::try_from(index - line).ok()? })
}

/// The start of the name that ends at `end`, without the dash of `diff` or the `path-12-` of `grep -n -C`.
#[inline]
pub(super) fn name_start(text: Text<'_>, end: usize) -> usize {
    let start = text.skip_back(end, MAX_WORD_BYTES, is_key);
    let name = &text.bytes[start..end];
    match (text.before(start), name) {
        (b'\\', [b'n' | b't', ..]) => start + 1,
        (b'\n', [b'-', b'-', ..]) | (_, []) => start,
        (b'\n', [b'-', ..]) => start + 1,
        (b'\n' | b'/', _) => {
            let after_number = (1..name.len()).find(|&at| name[at] == b'-' && name[at - 1].is_ascii_digit());
            let is_line_number = |&dash: &usize| {
                matches!(text.before(text.skip_back(dash, MAX_WORD_BYTES, |byte| byte.is_ascii_digit())), b'-' | b'\n')
            };
            after_number.map(|at| start + at).filter(is_line_number).map_or(start, |dash| dash + 1)
        }
        _ => start,
    }
}

/// The start and the bytes of the name that blanks part from `index`. It is empty at the start of a line.
pub(super) fn word_before(text: Text<'_>, index: usize) -> (usize, &[u8]) {
    let end = text.skip_back(index, MAX_WORD_BYTES, is_blank);
    let start = name_start(text, end);
    (start, &text.bytes[start..end])
}

/// Whether a line starts with a path, a line number or both at `start..end`.
fn is_grep_prefix(text: Text<'_>, start: usize, end: usize) -> bool {
    let prefix = &text.bytes[start..end];
    is_line_end(text.before(start))
        && (prefix.last().is_some_and(u8::is_ascii_digit) || prefix.iter().any(|byte| matches!(byte, b'/' | b'.')))
        && prefix.iter().skip_while(|&&byte| byte != b':').skip(1).all(u8::is_ascii_digit)
        && !prefix.iter().any(|byte| matches!(byte, b'=' | b'"' | b'\'' | b'{'))
}

/// Whether the line ends at `index`, but for blanks, a semicolon or a comment.
pub(super) fn ends_at(text: Text<'_>, index: usize) -> Scan<bool> {
    let next = text.skip_blanks(index)?;
    Ok(matches!(text.at(next)?, b'\n' | b'\r' | b';' | b'#'))
}

/// The start of the next line, if this one ends at `index` but for blanks.
pub(super) fn next(text: Text<'_>, index: usize) -> Scan<Option<usize>> {
    let end = text.skip(index, MAX_WORD_BYTES, |byte| is_blank(byte) || byte == b'\r')?;
    Ok((text.at(end)? == b'\n' && end < text.bytes.len()).then_some(end + 1))
}

impl Indent {
    /// Where the text of the line after `end` starts, if it is indented further than this one, or its end if it is empty.
    pub fn deeper_line(self, text: Text<'_>, end: usize) -> Scan<Option<usize>> {
        let Some(line) = next(text, end)? else { return Ok(None) };
        let margin = text.skip(line, self.margin.into(), |byte| !is_line_end(byte))?;
        // A line number has gained a digit.
        let grown = usize::from(text.before(margin).is_ascii_digit() && matches!(text.at(margin)?, b':' | b'-'));
        let start = text.skip_blanks(margin + grown)?;
        Ok((start - line > usize::from(self.column) + grown || is_line_end(text.at(start)?)).then_some(start))
    }
}
