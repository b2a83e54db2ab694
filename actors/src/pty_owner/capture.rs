//! Where a command's output goes.

use std::sync::{Arc, Mutex, MutexGuard};

use castellan_system::lock;
use castellan_terminal::Charset;
use castellan_terminal::output::Cleaner;
use castellan_terminal::shell::Streams;

use crate::output::{OutputWriter, Timeline};

/// Above the largest text file in base64.
const MAX_PRIVATE_BYTES: usize = 16 << 20;

/// What a line of Castellan's own has printed, cleaned but not masked.
#[derive(Default)]
pub(crate) struct PrivateOutput {
    cleaner: Cleaner,
    text: String,
    charset: Charset,
}

impl PrivateOutput {
    pub fn finish(mut self) -> (String, Charset) {
        self.cleaner.finish(&mut self.text);
        (self.text, self.charset)
    }
}

/// A command's writers. They outlive any one PtyOwner, since a command that was never sent may go to another.
#[derive(Clone)]
pub(crate) struct Capture {
    output: Arc<Mutex<OutputWriter>>,
    errors: Option<(Streams, Arc<Mutex<OutputWriter>>)>,
    private: Option<Arc<Mutex<PrivateOutput>>>,
    pub timeline: Timeline,
}

impl Capture {
    pub fn new(writer: OutputWriter) -> Self {
        Self { output: Arc::new(Mutex::new(writer)), errors: None, private: None, timeline: Timeline::default() }
    }

    pub fn keep_private(&mut self) -> Arc<Mutex<PrivateOutput>> {
        self.private.insert(Arc::default()).clone()
    }

    /// Gives the text that this adds to the log.
    pub(super) fn push_output(&self, bytes: &[u8]) -> String {
        let Some(mut private) = self.private.as_deref().map(lock) else { return self.output().push(bytes).to_owned() };
        let PrivateOutput { cleaner, text, .. } = &mut *private;
        if text.len() + bytes.len() <= MAX_PRIVATE_BYTES {
            cleaner.push(bytes, text);
        }
        String::new()
    }

    pub fn keep_errors_apart(&mut self, streams: Streams, writer: OutputWriter) {
        self.errors = Some((streams, Arc::new(Mutex::new(writer))));
    }

    pub(super) fn streams(&self) -> Streams {
        self.errors.as_ref().map_or(Streams::Merged, |(streams, _)| *streams)
    }

    pub(super) fn output(&self) -> MutexGuard<'_, OutputWriter> {
        lock(&self.output)
    }

    pub(super) fn errors(&self) -> MutexGuard<'_, OutputWriter> {
        let writer = self.errors.as_ref().map_or(&self.output, |(_, writer)| writer);
        lock(writer)
    }

    /// `of_host` differs where the bastion converts what is shown.
    pub(super) fn set_charsets(&self, charset: Charset, of_host: Charset) {
        if let Some(mut private) = self.private.as_deref().map(lock) {
            private.cleaner.set_charset(charset);
            private.charset = of_host;
        }
        self.output().set_charset(charset);
        self.errors().set_charset(charset);
    }

    pub(super) fn is_holding(&self) -> bool {
        let output = self.output().is_holding();
        output || self.errors().is_holding()
    }

    pub(super) fn settle(&self) -> String {
        let output = self.output().settle().to_owned();
        if self.errors.is_some() { output + self.errors().settle() } else { output }
    }

    /// Ends both logs, the output last, and gives the text that had been held back.
    pub fn finish(&self) -> String {
        let errors = self.errors().finish().to_owned();
        self.output().finish().to_owned() + &errors
    }
}
