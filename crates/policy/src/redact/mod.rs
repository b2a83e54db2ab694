//! Masks secrets in commands, output and logs.
//!
//! Four scanners (configured secrets, private keys, Go's data source names, and the rules for names, rows, flags, URLs
//! and tokens) each report spans of the original text, and the union of those is masked. A scanner that runs out of
//! text says from where it may still mask something; a stream holds back only that. Masking is best effort:
//! `fixtures/blind-spots.txt` shows what gets through.

mod assignment;
mod chinese;
mod code;
mod directives;
mod dsn;
mod extent;
mod flags;
mod harmless;
mod line;
mod literals;
mod log;
mod names;
mod pairs;
mod pem;
mod rows;
mod rules;
mod scan;
mod shell;
mod site;
mod sql;
mod stream;
#[cfg(test)]
mod tests;
mod tokens;
mod triggers;
mod value;
mod words;

use std::borrow::Cow;
use std::ops::Range;

use literals::Secrets;
pub use literals::Weakness;
pub use log::RedactedLog;
use scan::{Reading, Scanners, Span, Text};
pub use stream::RedactStream;

/// What replaces a secret.
pub const MASK: &str = "******";

/// A longer run of stars is a rule or a banner, not something that the redactor wrote.
pub fn holds_mask(text: &str) -> bool {
    text.split(|c| c != '*').any(|stars| stars == MASK)
}

/// Masks the configured secrets and whatever looks like a secret. Clones share their secrets.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    secrets: Secrets,
}

impl Redactor {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let redactor = Self::default();
        secrets.into_iter().for_each(|secret| redactor.add_secret(&secret));
        redactor
    }

    /// Masks `secret` from now on, in every clone and open stream. One shorter than four bytes is ignored: masking it
    /// everywhere would ruin the output and give it away.
    pub fn add_secret(&self, secret: &str) {
        self.secrets.add(secret);
    }

    /// Masks a command, or any text that may quote one. A value ends where a shell would end it, so that no further
    /// command is hidden.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask(text, Reading::Command)
    }

    /// Masks text that nobody is asked to run, as [`Self::stream`] does. A value is masked whole, whatever it holds.
    pub fn redact_output<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask(text, Reading::Output)
    }

    /// What [`Self::redact_output`] masks in `text`, in order.
    pub fn secrets_in_output(&self, text: &str) -> Vec<Range<usize>> {
        self.spans(text, Reading::Output).into_iter().map(|span| span.start..span.end).collect()
    }

    fn mask<'a>(&self, text: &'a str, reading: Reading) -> Cow<'a, str> {
        let spans = self.spans(text, reading);
        if spans.iter().all(|span| &text[span.start..span.end] == MASK) {
            return Cow::Borrowed(text);
        }
        Cow::Owned(scan::replace(text, &spans, |_| MASK))
    }

    /// Whether [`Self::redact`] covers any character that a shell could take for the start of another command.
    ///
    /// That happens only inside quotes and URLs, where it is data unless something evaluates the text again. Whoever
    /// approves the masked command should be told.
    pub fn hides_shell_syntax(&self, command: &str) -> bool {
        let spans = self.spans(command, Reading::Command);
        spans.iter().any(|span| command[span.start..span.end].contains([';', '&', '|', '`', '<', '>', '(']))
    }

    pub fn stream(&self) -> RedactStream {
        RedactStream::new(self.secrets.clone())
    }

    /// The secrets in a complete text, in order and apart from each other.
    fn spans(&self, text: &str, reading: Reading) -> Vec<Span> {
        let mut spans = Vec::new();
        Scanners::new(reading).scan(&self.secrets, Text::new(text.as_bytes(), true), 0, &mut spans);
        scan::merge(&mut spans);
        spans
    }
}
