//! Redaction of text that arrives in pieces.

use std::fmt;

use super::MASK;
use super::literals::Secrets;
use super::scan::{self, LOOKBEHIND_BYTES, Scanners, Span, Text};

/// A large push is scanned in pieces of this size, so that the window stays small.
const PIECE_BYTES: usize = 64 << 10;

/// Gives the same text as [`redact_output`](super::Redactor::redact_output) however the input is cut, and holds back only
/// what may still turn out to be a secret.
#[derive(Default)]
pub struct RedactStream {
    secrets: Secrets,
    scanners: Scanners,
    /// Recent text for the scanners to look back on, then the text held back.
    window: String,
    /// How much of the window has been written out or masked.
    shown: usize,
    /// Whether the output ends in a mask, which a span that touches it extends.
    in_mask: bool,
    /// Spans found after a place that is still undecided.
    spans: Vec<Span>,
    /// Whether the text held back may be part of a secret.
    holds_secret: bool,
    masked: u64,
}

impl RedactStream {
    pub(super) fn new(secrets: Secrets) -> Self {
        Self { secrets, ..Self::default() }
    }

    /// Appends to `out` all that is decided once `text` is added.
    pub fn push(&mut self, mut text: &str, out: &mut String) {
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
            text = rest;
            self.window.push_str(piece);
            self.advance(false, out);
            self.trim();
        }
    }

    /// Ends the text and appends the rest. A later push starts a new text.
    pub fn finish(&mut self, out: &mut String) {
        if !self.window.is_empty() {
            self.advance(true, out);
        }
        *self = Self { masked: self.masked, ..Self::new(self.secrets.clone()) };
    }

    /// How many masks have been written.
    pub fn masked(&self) -> u64 {
        self.masked
    }

    /// What to display for now in place of the text held back. That is a mask if it may be part of a secret.
    pub fn pending(&self) -> String {
        match &self.window[self.shown..] {
            "" => "",
            _ if self.holds_secret && self.in_mask => "",
            _ if self.holds_secret => MASK,
            prefix => prefix,
        }
        .to_owned()
    }

    fn advance(&mut self, complete: bool, out: &mut String) {
        let text = Text::new(self.window.as_bytes(), complete);
        let hold = self.scanners.scan(&self.secrets, text, self.shown, &mut self.spans);
        let decided = hold.prefix.map_or(hold.secret, |prefix| prefix.min(hold.secret));
        scan::merge(&mut self.spans);
        let ready = self.spans.partition_point(|span| span.start <= decided);
        for span in self.spans.drain(..ready) {
            if span.start > self.shown || !self.in_mask {
                out.push_str(&self.window[self.shown..span.start.max(self.shown)]);
                out.push_str(MASK);
                self.masked += 1;
            }
            self.shown = self.shown.max(span.end);
            self.in_mask = true;
        }
        if decided > self.shown {
            out.push_str(&self.window[self.shown..decided]);
            self.shown = decided;
            self.in_mask = false;
        }
        self.holds_secret = hold.secret < self.window.len() || !self.spans.is_empty();
    }

    fn trim(&mut self) {
        let surplus = self.shown.min(self.scanners.resumes_at()).saturating_sub(LOOKBEHIND_BYTES);
        if surplus < LOOKBEHIND_BYTES {
            return;
        }
        let count = self.window.floor_char_boundary(surplus);
        self.scanners.forget(Text::new(self.window.as_bytes(), false), count);
        self.window.drain(..count);
        self.shown -= count;
        for span in &mut self.spans {
            span.start = span.start.saturating_sub(count);
            span.end = span.end.saturating_sub(count);
        }
    }
}

impl fmt::Debug for RedactStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RedactStream").field("masked", &self.masked).finish_non_exhaustive()
    }
}
