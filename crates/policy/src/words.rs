//! Lists written as words separated by white space.

use std::collections::HashSet;
use std::sync::OnceLock;

use crate::wildcard::Syntax;

/// Split on first use.
pub(crate) struct Words {
    text: &'static str,
    list: OnceLock<Vec<&'static str>>,
    index: OnceLock<HashSet<&'static str>>,
}

impl Words {
    pub const fn new(text: &'static str) -> Self {
        Self { text, list: OnceLock::new(), index: OnceLock::new() }
    }

    pub fn list(&self) -> &[&'static str] {
        self.list.get_or_init(|| self.text.split_ascii_whitespace().collect())
    }

    /// By hash. For a short list, searching [`Self::list`] is quicker.
    pub fn has(&self, word: &str) -> bool {
        self.index.get_or_init(|| self.text.split_ascii_whitespace().collect()).contains(word)
    }

    /// Whether one of the words, read as a pattern of the rules, matches `text`.
    pub fn matches(&self, text: &str) -> bool {
        self.list().iter().any(|pattern| Syntax::Rule.matches(pattern, text))
    }
}
