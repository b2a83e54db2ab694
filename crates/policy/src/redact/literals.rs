//! Finds the configured secrets themselves.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use memchr::memmem::Finder;

use super::MASK;
use super::scan::{Kind, Span, Text};

const MIN_SECRET_BYTES: usize = 4;

/// A shared list that only grows.
#[derive(Clone, Default)]
pub(super) struct Secrets(Arc<RwLock<Vec<Finder<'static>>>>);

impl Secrets {
    pub fn add(&self, secret: &str) {
        // A secret read from a file often ends in a newline, and cleaned output has no CRs.
        let secret = secret.trim_matches(['\r', '\n']).replace("\r\n", "\n");
        if secret.len() < MIN_SECRET_BYTES || MASK.contains(&secret) {
            return;
        }
        let mut finders = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if finders.iter().all(|finder| finder.needle() != secret.as_bytes()) {
            finders.push(Finder::new(&secret).into_owned());
        }
    }

    fn finders(&self) -> RwLockReadGuard<'_, Vec<Finder<'static>>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{} hidden]", self.finders().len())
    }
}

#[derive(Default)]
pub(super) struct LiteralScanner {
    /// For each secret, where its next occurrence can start.
    cursors: Vec<usize>,
}

impl LiteralScanner {
    pub fn scan(&mut self, secrets: &Secrets, text: Text<'_>, shown: usize, spans: &mut Vec<Span>) -> usize {
        let (finders, bytes) = (secrets.finders(), text.bytes);
        self.cursors.resize(finders.len(), shown);
        for (finder, cursor) in finders.iter().zip(&mut self.cursors) {
            let secret = finder.needle();
            while let Some(offset) = finder.find(&bytes[*cursor..]) {
                let start = *cursor + offset;
                *cursor = start + secret.len();
                spans.push(Span { start, end: *cursor, kind: Kind::Secret });
            }
            let earliest = bytes.len().saturating_sub(secret.len()).max(*cursor);
            let begun = (earliest..bytes.len()).find(|&start| !text.complete && text.ends_inside(start, secret));
            *cursor = begun.unwrap_or(bytes.len());
        }
        self.cursors.iter().copied().min().unwrap_or(bytes.len())
    }

    pub fn forget(&mut self, count: usize) {
        self.cursors.iter_mut().for_each(|cursor| *cursor = cursor.saturating_sub(count));
    }
}
