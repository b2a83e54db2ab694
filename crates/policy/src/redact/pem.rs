//! Finds the body of a PEM private key.
//!
//! Only key material is masked, run by run. So line numbers stay true, a key is found behind indentation, `grep`
//! prefixes and JSON escapes, and a BEGIN line that is never closed hides neither later output nor later commands.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::scan::{Kind, Scan, Span, Text, Wait, is_base64};

const LABEL: &str = "PRIVATE KEY";
/// The longest text between `BEGIN ` or `END ` and the label, such as `ENCRYPTED `.
const MAX_TYPE_BYTES: usize = 24;
/// A key is over after this much text without key material.
const MAX_GAP_BYTES: usize = 512;
/// Longer runs are judged in pieces.
const MAX_RUN_BYTES: usize = 4096;
const BODY_LINE_BYTES: std::ops::RangeInclusive<usize> = 60..=76;
/// How many lines above an END without a BEGIN are masked; a 4096-bit RSA key has 50.
const MAX_ORPHAN_LINES: usize = 100;
/// How much of the first such line is shown, so that an unfinished line of ordinary text need not be held back.
const ORPHAN_LEAD_BYTES: usize = 16;

static LABEL_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(LABEL));

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Marker {
    Begin,
    End,
}

#[derive(Default)]
pub(super) struct PemScanner {
    pub position: usize,
    /// Inside a key: the bytes since its last material.
    gap: Option<usize>,
}

impl PemScanner {
    pub fn scan(&mut self, text: Text<'_>, spans: &mut Vec<Span>) -> usize {
        let decided = self.run(text, spans).map_or_else(|Wait(hold)| hold, |()| text.bytes.len());
        if text.complete { decided } else { orphan_hold(text).map_or(decided, |hold| hold.min(decided)) }
    }

    fn run(&mut self, text: Text<'_>, spans: &mut Vec<Span>) -> Scan<()> {
        while self.position < text.bytes.len() {
            if let Some(gap) = self.gap {
                self.step_in_key(text, gap, spans)?;
                continue;
            }
            let Some((marker, span)) = next_marker(text, &mut self.position)? else { break };
            match marker {
                Marker::Begin => self.gap = Some(0),
                Marker::End => spans.extend(orphan_body(text, span.start)),
            }
        }
        Ok(())
    }

    fn step_in_key(&mut self, text: Text<'_>, gap: usize, spans: &mut Vec<Span>) -> Scan<()> {
        let start = self.position;
        let first = text.at(start)?;
        let (end, is_material) = if first == b'\\' && matches!(text.at(start + 1)?, b'n' | b'r') {
            (start + 2, false)
        } else if is_base64(first) {
            let text = text.holding(start);
            let end = text.skip(start, MAX_RUN_BYTES, is_base64)?;
            if text.follows(start, &["-----"]) && &text.bytes[start..end] == b"END" {
                self.position = end;
                self.gap = None;
                return Ok(());
            }
            (end, is_key_material(text, start, end)?)
        } else {
            (start + 1, false)
        };
        if is_material {
            spans.push(Span { start, end, kind: Kind::PrivateKey });
        }
        self.position = end;
        self.gap = if is_material { Some(0) } else { Some(gap + end - start).filter(|&gap| gap <= MAX_GAP_BYTES) };
        Ok(())
    }
}

/// The next `-----BEGIN … PRIVATE KEY-----` or its END. Moves `position` past it, or to where the search resumes.
pub(super) fn next_marker(text: Text<'_>, position: &mut usize) -> Scan<Option<(Marker, Span)>> {
    while let Some(offset) = LABEL_FINDER.find(&text.bytes[*position..]) {
        let label = *position + offset;
        *position = label;
        let end = text.after_any(label + LABEL.len(), &["-----", " BLOCK-----"])?;
        *position = end.unwrap_or(label + LABEL.len());
        let is_type = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
        let words = text.skip_back(label, MAX_TYPE_BYTES + "BEGIN ".len(), is_type);
        let marker = match &text.bytes[words..label] {
            [b'B', b'E', b'G', b'I', b'N', b' ', ..] => Marker::Begin,
            [b'E', b'N', b'D', b' ', ..] => Marker::End,
            _ => continue,
        };
        if let Some(end) = end.filter(|_| text.follows(words, &["-----"])) {
            return Ok(Some((marker, Span { start: words - "-----".len(), end, kind: Kind::PrivateKey })));
        }
    }
    *position = text.bytes.len().saturating_sub(LABEL.len() - 1).max(*position);
    Ok(None)
}

/// Tells a line of a key from the words of a header, a prefix or a command.
fn is_key_material(text: Text<'_>, start: usize, end: usize) -> Scan<bool> {
    let run = &text.bytes[start..end];
    let has_capital = run.iter().any(u8::is_ascii_uppercase);
    let is_random = has_capital || run.iter().any(|byte| matches!(byte, b'0'..=b'9' | b'='));
    if run.len() >= 32 || run.len() >= 16 && is_random {
        return Ok(true);
    }
    let starts_line = text.follows(start, &["\n", "\\n"]) || has_capital && text.follows(start, &[" ", "\t", ":"]);
    let ends_line = text.after_any(end, &["\n", "\r", "\\n", "\\r", " -----END", "-----END"])?.is_some();
    Ok(is_random && starts_line && ends_line)
}

/// The lines of key material above an END marker at `marker` whose BEGIN was not seen.
fn orphan_body(text: Text<'_>, marker: usize) -> Vec<Span> {
    let mut spans = Vec::new();
    let Some(mut start) = orphan_start(text, marker) else { return spans };
    while start < marker {
        let end = start + text.bytes[start..marker].iter().take_while(|&&byte| is_base64(byte)).count();
        spans.push(Span { start, end, kind: Kind::PrivateKey });
        start = end + 1;
    }
    spans
}

/// Where masking starts if an END marker begins at `line_start`.
fn orphan_start(text: Text<'_>, mut line_start: usize) -> Option<usize> {
    let mut found = None;
    for index in 0..MAX_ORPHAN_LINES {
        let Some(end) = line_start.checked_sub(1).filter(|&end| text.bytes[end] == b'\n') else { break };
        let start = text.skip_back(end, *BODY_LINE_BYTES.end(), is_base64);
        let is_full = BODY_LINE_BYTES.contains(&(end - start));
        if start == end || text.before(start) != b'\n' || !is_full && index > 0 {
            break;
        }
        if is_full {
            found = after_lead(text, start).or(found);
        }
        line_start = start;
    }
    found
}

/// The offset after the lead of the line at `start`, unless that looks like a checksum, a path or a progress bar.
fn after_lead(text: Text<'_>, start: usize) -> Option<usize> {
    let end = start + ORPHAN_LEAD_BYTES;
    text.bytes.get(start..end)?.iter().any(u8::is_ascii_uppercase).then_some(end)
}

/// Where masking would start if the text went on to an END marker.
fn orphan_hold(text: Text<'_>) -> Option<usize> {
    let start = text.skip_back(text.bytes.len(), *BODY_LINE_BYTES.end(), |byte| byte != b'\n');
    let line = &text.bytes[start..];
    if text.before(start) != b'\n' {
        None
    } else if line.iter().all(|&byte| is_base64(byte)) {
        orphan_start(text, start).or_else(|| after_lead(text, start))
    } else if line.starts_with(b"-----END ") || b"-----END ".starts_with(line) {
        orphan_start(text, start)
    } else {
        None
    }
}
