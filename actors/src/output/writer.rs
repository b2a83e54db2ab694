//! The producer's side of an output.

use std::fmt;

use castellan_policy::redact::{RedactStream, Redactor};
use castellan_terminal::Charset;
use castellan_terminal::output::Cleaner;

use super::log::{OutputLog, Progress};

/// Cleans and redacts terminal bytes into a log. Dropping it finishes the log.
pub struct OutputWriter {
    cleaner: Cleaner,
    secrets: Redactor,
    redactor: RedactStream,
    log: OutputLog,
    cleaned: String,
    redacted: String,
    finished: bool,
}

impl OutputWriter {
    pub(super) fn new(secrets: Redactor, log: OutputLog) -> Self {
        let (cleaned, redacted) = (String::new(), String::new());
        let guard = secrets.clone();
        let cleaner = Cleaner::guarding(Box::new(move |row| guard.redact_output(row) != row));
        Self { cleaner, redactor: secrets.stream(), secrets, log, cleaned, redacted, finished: false }
    }

    /// The character set of the bytes to come.
    pub fn set_charset(&mut self, charset: Charset) {
        self.cleaner.set_charset(charset);
    }

    /// Appends terminal bytes and returns the text that this added to the log. Does nothing once finished.
    pub fn push(&mut self, raw: &[u8]) -> &str {
        self.append(|cleaner, cleaned| cleaner.push(raw, cleaned))
    }

    /// If text is arriving faster than it is stored or searched, what to await before the terminal is read again.
    pub fn backlog(&self) -> Option<impl Future<Output = ()> + use<>> {
        self.log.backlog()
    }

    /// Whether text is held back because it may yet be drawn over.
    pub fn is_holding(&self) -> bool {
        self.cleaner.is_holding()
    }

    /// Appends what has stood long enough, and lets readers see a masked copy of the rest.
    pub fn settle(&mut self) -> &str {
        self.append(Cleaner::settle);
        // The drawing can be masked by itself only if no secret is open before it.
        if !self.finished && self.pending().is_empty() {
            let (mut stream, mut shown) = (self.secrets.stream(), String::new());
            stream.push(&self.cleaner.held(), &mut shown);
            self.log.hold(shown + &stream.pending());
        }
        &self.redacted
    }

    fn append(&mut self, clean: impl FnOnce(&mut Cleaner, &mut String)) -> &str {
        self.cleaned.clear();
        self.redacted.clear();
        if !self.finished {
            clean(&mut self.cleaner, &mut self.cleaned);
            self.redactor.push(&self.cleaned, &mut self.redacted);
            if !self.cleaned.is_empty() {
                self.log.hold(self.pending());
            }
            self.log.append(&self.redacted, self.progress());
        }
        &self.redacted
    }

    /// Appends text that is already safe, as it is. It goes ahead of anything held back as a possible secret.
    pub fn push_text(&mut self, text: &str) {
        if !self.finished {
            self.log.append(text, self.progress());
        }
    }

    /// A safe view of the text that is held back because it may be the start of a secret.
    pub fn pending(&self) -> String {
        self.redactor.pending()
    }

    /// Ends the log and returns the text that had been held back.
    pub fn finish(&mut self) -> &str {
        self.cleaned = String::new();
        self.redacted = String::new();
        if !self.finished {
            self.finished = true;
            self.cleaner.finish(&mut self.cleaned);
            self.redactor.push(&self.cleaned, &mut self.redacted);
            self.redactor.finish(&mut self.redacted);
            self.log.append(&self.redacted, self.progress());
        }
        &self.redacted
    }

    fn progress(&self) -> Progress {
        Progress { masked: self.redactor.masked(), flags: self.cleaner.flags(), finished: self.finished }
    }
}

impl Drop for OutputWriter {
    fn drop(&mut self) {
        // A second panic, in state that the first left half updated, would abort the server instead of one actor.
        if std::thread::panicking() {
            self.finished = true;
            self.log.abandon();
        }
        self.finish();
    }
}

impl fmt::Debug for OutputWriter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("OutputWriter").field(&self.log).finish()
    }
}
