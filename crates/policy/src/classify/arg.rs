//! A word after expansion, as far as it can be known without running anything.

use crate::wildcard::Syntax;

// Stand-ins for unknown text. The parser refuses control characters, so a command cannot contain them.
/// Any text.
pub(super) const ANY: char = '\u{1}';
/// Text that does not start with a dash.
pub(super) const NAME: char = '\u{2}';
pub(super) const NUMBER: char = '\u{3}';
pub(super) const HOLES: [char; 3] = [ANY, NAME, NUMBER];
pub(super) const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Three-valued logic: `min` is "and", `max` is "or".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Truth {
    No,
    Maybe,
    Yes,
}

impl Truth {
    pub fn of(certain: bool, possible: bool) -> Self {
        match (certain, possible) {
            (true, _) => Self::Yes,
            (_, true) => Self::Maybe,
            _ => Self::No,
        }
    }

    pub fn any(truths: impl Iterator<Item = Self>) -> Self {
        truths.max().unwrap_or(Self::No)
    }

    pub fn negated_if(self, negate: bool) -> Self {
        if negate { Self::of(self == Self::No, self == Self::Maybe) } else { self }
    }
}

/// How many words an argument becomes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spread {
    #[default]
    One,
    /// Any number of words, each of the shape in `text`.
    Several,
    /// Any number of arbitrary words.
    Arbitrary,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Arg {
    pub(super) text: String,
    /// The wildcards in `text` are expanded by the shell.
    pub(super) glob: bool,
    pub(super) spread: Spread,
}

impl Arg {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The same argument with other text, such as the value part of `--name=value`.
    pub(super) fn with_text(&self, text: &str) -> Self {
        Self { text: text.to_owned(), glob: self.glob, spread: self.spread }
    }

    pub(super) fn has_holes(&self) -> bool {
        self.text.bytes().any(|byte| byte <= NUMBER as u8)
    }

    pub(super) fn literal(&self) -> Option<&str> {
        (!self.glob && !self.has_holes()).then_some(&self.text)
    }

    pub(super) fn is(&self, text: &str) -> bool {
        self.text == text && !self.glob
    }

    /// The text before the first unknown.
    pub(super) fn prefix(&self) -> &str {
        let unknown = |c| HOLES.contains(&c) || (self.glob && WILDCARDS.contains(&c));
        self.text.split(unknown).next().unwrap_or_default()
    }

    pub(super) fn is_number(&self) -> bool {
        !self.text.is_empty() && self.text.chars().all(|c| c.is_ascii_digit() || c == NUMBER || c == '.')
    }

    /// Whether unknown text could put a dash at the start of a word.
    pub(super) fn may_hide_option(&self) -> bool {
        let after_names = self.text.trim_start_matches([NAME, NUMBER]);
        let wildcard_first = self.glob && after_names.starts_with(WILDCARDS) && !after_names.starts_with("[0-9]");
        self.spread == Spread::Arbitrary
            || after_names.starts_with(ANY)
            || wildcard_first
            || (after_names.len() < self.text.len() && after_names.starts_with('-'))
    }

    pub(super) fn matches(&self, pattern: &str, ignore_case: bool) -> Truth {
        let as_written = Syntax::Rule.compare(pattern, &self.text, ignore_case, false);
        if self.literal().is_some() {
            return Truth::of(as_written, false);
        }
        if self.spread == Spread::Arbitrary {
            return Truth::Maybe;
        }
        let never_a_dash = pattern.starts_with('-') && !self.may_hide_option() && !self.text.starts_with('-');
        let never_a_word = self.is_number() && pattern.starts_with(char::is_alphabetic);
        let possible =
            !never_a_dash && !never_a_word && Syntax::Rule.compare(pattern, self.prefix(), ignore_case, true);
        Truth::of(as_written && !pattern.contains('?'), possible)
    }

    /// The text for a message: short, with unknown parts marked.
    pub(super) fn shown(&self) -> String {
        let visible = self.text.chars().map(|c| if c.is_control() { '…' } else { c });
        visible.take(60).collect()
    }

    /// The words as one text, the way `ssh` and `watch` hand them to a shell.
    pub(super) fn joined<'a>(args: impl Iterator<Item = &'a Arg>) -> Arg {
        let words: Vec<_> =
            args.map(|arg| if arg.glob { format!("{}{ANY}", arg.text) } else { arg.text.clone() }).collect();
        Arg::new(words.join(" "))
    }
}
