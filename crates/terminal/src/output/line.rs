//! Reads one line of any length, searching all of it and keeping the part worth showing.

use regex_automata::Input;

use super::budget::{CompiledBudget, KeepMode};
use super::chars::{MAX_CHAR_BYTES, char_count, first_chars, last_chars};

/// The least that the windows over a long line overlap, and so the longest match that is sure to be found there.
const MIN_OVERLAP_BYTES: usize = 64 << 10;
/// The most characters shown before the match in a line that is too long to show whole.
const LEAD_CHARS: usize = 100;

#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    /// Counted from 0.
    pub number: u64,
    /// The length of the whole line, without its newline.
    pub chars: u64,
    pub has_newline: bool,
    /// As much of the line as could ever be shown.
    pub text: String,
    /// Characters of the line before `text`.
    pub skipped: u64,
    pub focus: Focus,
}

/// What to show first of a line that does not fit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Focus {
    #[default]
    Start,
    End,
    /// The match at this byte of the text.
    Match(usize),
}

impl Focus {
    /// At most `room` characters of `text`, and the number of characters before them.
    pub fn cut(self, text: &str, room: usize) -> (u64, &str) {
        if text.len() <= room || first_chars(text, room).len() == text.len() {
            return (0, text);
        }
        let start = match self {
            Self::Start => 0,
            Self::End => text.len() - last_chars(text, room).len(),
            Self::Match(at) => at - last_chars(&text[..at], LEAD_CHARS.min(room / 4)).len(),
        };
        (char_count(&text[..start]), first_chars(&text[start..], room))
    }
}

impl Line {
    pub fn matches(&self) -> bool {
        matches!(self.focus, Focus::Match(_))
    }

    /// Takes the part of `window` around `focus`; `before` characters of the line precede the window.
    fn fill(&mut self, window: &str, before: u64, focus: Focus, room: usize) {
        let (skipped, text) = focus.cut(window, room);
        self.text.clear();
        self.text.push_str(text);
        self.skipped = before + skipped;
        self.focus = match focus {
            Focus::Match(at) => Focus::Match(at - first_chars(window, skipped as usize).len()),
            other => other,
        };
    }
}

/// The line being read. A long one passes through a window that moves in steps of a fixed size.
#[derive(Clone, Debug, Default)]
pub(super) struct OpenLine {
    window: String,
    /// Characters that have left the window.
    passed: u64,
    /// Where searching resumes; the window's bytes before it are context.
    search_from: usize,
    /// The part to show, once it is about to leave the window.
    kept: Option<Line>,
}

impl OpenLine {
    pub fn is_empty(&self) -> bool {
        self.window.is_empty()
    }

    pub fn push(&mut self, mut text: &str, budget: &CompiledBudget) {
        let step = MIN_OVERLAP_BYTES.max(budget.max_chars * MAX_CHAR_BYTES);
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.ceil_char_boundary(2 * step + 1 - self.window.len()));
            self.window.push_str(piece);
            text = rest;
            if self.window.len() > 2 * step {
                self.slide(step, budget);
            }
        }
    }

    fn slide(&mut self, step: usize, budget: &CompiledBudget) {
        let middle = self.window.floor_char_boundary(step);
        let end = self.window.floor_char_boundary(2 * step);
        let focus = match self.search(end, budget).filter(|&at| at < middle) {
            Some(at) => Some(Focus::Match(at)),
            None => (self.passed == 0 && budget.keep != KeepMode::Tail).then_some(Focus::Start),
        };
        if let Some(focus) = focus {
            self.kept.get_or_insert_default().fill(&self.window, self.passed, focus, budget.max_chars);
        }
        self.search_from = last_chars(&self.window[..middle], LEAD_CHARS).len();
        self.passed += char_count(&self.window[..middle - self.search_from]);
        self.window.drain(..middle - self.search_from);
    }

    /// The line's first match, unless an earlier window had it.
    fn search(&self, end: usize, budget: &CompiledBudget) -> Option<usize> {
        let pattern = budget.pattern.as_ref().filter(|_| !self.kept.as_ref().is_some_and(Line::matches))?;
        pattern.find(Input::new(&self.window).range(self.search_from..end))
    }

    /// Ends the line and writes its text and length to `line`.
    pub fn close(&mut self, line: &mut Line, budget: &CompiledBudget) {
        let found = self.search(self.window.len(), budget).map(Focus::Match);
        match (found, self.kept.take()) {
            (None, Some(kept)) => *line = kept,
            _ => {
                let plain = if budget.keep == KeepMode::Tail { Focus::End } else { Focus::Start };
                line.fill(&self.window, self.passed, found.unwrap_or(plain), budget.max_chars);
            }
        }
        line.chars = self.passed + char_count(&self.window);
        self.window.clear();
        self.passed = 0;
        self.search_from = 0;
    }
}
