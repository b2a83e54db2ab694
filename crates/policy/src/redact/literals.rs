//! Finds the configured secrets themselves.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use memchr::memmem::Finder;

use super::MASK;
use super::scan::{Kind, Span, Text};

const MIN_SECRET_BYTES: usize = 4;
const MIN_DISTINCT_BYTES: usize = 8;
const MAX_WORD_CHARS: usize = 16;

/// Why masking serves a password badly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum Weakness {
    /// It is not masked at all.
    TooShort,
    /// Output may hold it by chance, and the masks then give it away.
    Ordinary,
}

impl Weakness {
    /// Ordinary is whatever is short, a number, or could be a word or a name.
    pub fn of(password: &str) -> Option<Self> {
        let is_word = password.chars().all(|c| c.is_alphabetic() || " -_.".contains(c));
        let is_number = password.chars().all(|c| c.is_ascii_digit() || c == '.');
        match password.len() {
            ..MIN_SECRET_BYTES => Some(Self::TooShort),
            MIN_SECRET_BYTES..MIN_DISTINCT_BYTES => Some(Self::Ordinary),
            _ => ((is_word || is_number) && password.chars().count() <= MAX_WORD_CHARS).then_some(Self::Ordinary),
        }
    }
}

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
