//! The stricter masking for log, journal and process lines, which names what it hid and spares no long token.

use super::Redactor;
use super::pem::{self, Marker};
use super::scan::{self, Kind, Reading, Span, Text, is_base64, is_word};

const PRIVATE_KEY: &str = "<private-key>";
const MIN_BASE64_LINE_BYTES: usize = 64;
/// The shortest line above an END marker that counts as part of its key.
const MIN_KEY_LINE_BYTES: usize = 20;
const MIN_TOKEN_BYTES: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RedactedLog {
    /// The masked lines. All the lines of a private key become one.
    pub lines: Vec<String>,
    /// For each of them, how many of the given lines were changed or removed to make it.
    pub redacted: Vec<usize>,
}

impl Redactor {
    /// Masks one cleaned line, such as a process's command line, with placeholders like `<secret>` and `<jwt>`.
    /// Unlike [`Self::redact`], it also hides checksums and commit ids, and it does not keep shell syntax visible.
    pub fn redact_log_line(&self, line: &str) -> String {
        if is_base64_line(line, MIN_BASE64_LINE_BYTES) {
            return "<base64>".to_owned();
        }
        let mut spans = keys_within(line);
        spans.extend(self.spans(line, Reading::Log));
        spans.extend(long_tokens(line));
        scan::merge(&mut spans);
        scan::replace(line, &spans, Kind::into)
    }

    /// Masks consecutive cleaned lines. A private key that is never closed takes every line after it.
    pub fn redact_log_lines(&self, lines: &[impl AsRef<str>]) -> RedactedLog {
        let mut log = RedactedLog::default();
        let mut next = 0;
        for key in keys_across(lines).into_iter().map(Some).chain([None]) {
            for line in &lines[next..key.as_ref().map_or(lines.len(), |key| key.start)] {
                let masked = self.redact_log_line(line.as_ref());
                log.redacted.push(usize::from(masked != line.as_ref()));
                log.lines.push(masked);
            }
            if let Some(key) = key {
                log.lines.push(PRIVATE_KEY.to_owned());
                log.redacted.push(key.len());
                next = key.end;
            }
        }
        log
    }
}

fn is_base64_line(line: &str, min_len: usize) -> bool {
    let line = line.trim_ascii();
    line.len() >= min_len && line.bytes().all(is_base64)
}

fn markers(line: &str) -> impl Iterator<Item = (Marker, Span)> {
    let mut position = 0;
    std::iter::from_fn(move || pem::next_marker(Text::new(line.as_bytes(), true), &mut position).ok().flatten())
}

/// Each key that begins in `line`, up to its END or the end of the line.
fn keys_within(line: &str) -> Vec<Span> {
    let (mut keys, mut open) = (Vec::new(), None);
    for (marker, span) in markers(line) {
        match marker {
            Marker::Begin => open = open.or(Some(span)),
            Marker::End => keys.extend(open.take().map(|begin| Span { end: span.end, ..begin })),
        }
    }
    keys.extend(open.map(|begin| Span { end: line.len(), ..begin }));
    keys
}

/// The ranges of lines that hold a key.
fn keys_across(lines: &[impl AsRef<str>]) -> Vec<std::ops::Range<usize>> {
    let mut keys: Vec<std::ops::Range<usize>> = Vec::new();
    let mut open = None;
    for (index, line) in lines.iter().enumerate() {
        let found: Vec<Marker> = markers(line.as_ref()).map(|(marker, _)| marker).collect();
        match found.last() {
            Some(Marker::Begin) => open = open.or(Some(index)),
            Some(Marker::End) if open.is_some() || found.first() == Some(&Marker::End) => {
                let start = open.take().unwrap_or_else(|| {
                    let above = lines[keys.last().map_or(0, |key| key.end)..index].iter().rev().enumerate();
                    // The last line of a body can be of any length.
                    let min_len = |distance| if distance == 0 { 1 } else { MIN_KEY_LINE_BYTES };
                    let body = above.take_while(|(distance, line)| is_base64_line(line.as_ref(), min_len(*distance)));
                    index - body.count()
                });
                keys.push(start..index + 1);
            }
            _ => {}
        }
    }
    keys.extend(open.map(|start| start..lines.len()));
    keys
}

/// Long words with both a letter and a digit.
fn long_tokens(line: &str) -> impl Iterator<Item = Span> {
    let mut next = 0;
    line.as_bytes().split(|&byte| !is_word(byte)).filter_map(move |word| {
        let start = next;
        next += word.len() + 1;
        let is_token = word.len() >= MIN_TOKEN_BYTES
            && word.iter().any(u8::is_ascii_alphabetic)
            && word.iter().any(u8::is_ascii_digit);
        is_token.then_some(Span { start, end: start + word.len(), kind: Kind::Token })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_what_it_hides() {
        let redactor = Redactor::new(["hunter2".to_owned()]);
        let (hash, github) = ("a1".repeat(20), format!("ghp_{}", "a1".repeat(20)));
        for (line, expected) in [
            ("db_password=x token_count=5 passenger=3", "db_password=<secret> token_count=<secret> passenger=3"),
            ("\"api-key\" : \"two words\", auth = yes", "\"api-key\" : \"<secret>\", auth = <secret>"),
            (
                "got session_id=a,id=1 secret=c;e1 pass=e&to=f",
                "got session_id=<secret>,id=1 secret=<secret> pass=<secret>&to=f",
            ),
            ("failed to fetch token: connection refused", "failed to fetch token: connection refused"),
            ("open app:pw@tcp(db)/x, 密码：pw1", "open app:<secret>@tcp(db)/x, 密码：<secret>"),
            ("Authorization: Bearer abc", "Authorization: Bearer <secret>"),
            ("sent basic abcdefgh", "sent basic <secret>"),
            ("postgres://app:pw@db/x hunter2", "postgres://<credentials>@db/x <secret>"),
            (concat!("eyJa.eyJb.c AKIA", "ABCDEFGH12345678 xoxb-", "0123456789"), "<jwt> <aws-key> <slack-token>"),
            (
                &format!("at {hash} {github} {}", "a".repeat(50)),
                &format!("at <token> <github-token> {}", "a".repeat(50)),
            ),
            (&"Ab+/".repeat(16), "<base64>"),
            ("run -----BEGIN PRIVATE KEY----- abc -----END PRIVATE KEY----- now", "run <private-key> now"),
        ] {
            assert_eq!(redactor.redact_log_line(line), expected);
            assert_eq!(redactor.redact_log_line(expected), expected);
        }
    }

    #[test]
    fn a_key_becomes_one_line() {
        let (begin, end) = ("-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----");
        let body = "MIIEowIBAAKCAQEA0123456789";
        for (lines, expected, redacted) in [
            (vec!["a", begin, body, end, "pass=x"], vec!["a", PRIVATE_KEY, "pass=<secret>"], vec![0, 3, 1]),
            (vec!["a", begin, body, "b"], vec!["a", PRIVATE_KEY], vec![0, 3]),
            (vec!["a", body, body, "Zw==", end, "b"], vec!["a", PRIVATE_KEY, "b"], vec![0, 4, 0]),
        ] {
            let log = Redactor::default().redact_log_lines(&lines);
            assert_eq!(log.lines, expected);
            assert_eq!(log.redacted, redacted);
        }
    }
}
