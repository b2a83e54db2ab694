//! A match that can be stopped. A lookahead may scan the rest of the text from every position, which the limit on
//! backtracking does not count, and the engine has no way to be interrupted except through the text that it reads.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fancy_regex::{Input, Regex};

const READS_BETWEEN_CHECKS: u32 = 64;

pub enum Undecided {
    Backtracking,
    Stopped,
}

pub fn is_match(pattern: &Regex, text: &str, is_stopped: &dyn Fn() -> bool) -> Result<bool, Undecided> {
    let text = StoppableText { text, is_stopped, reads: Cell::new(0) };
    match catch_unwind(AssertUnwindSafe(|| pattern.is_match(&text))) {
        Ok(matched) => matched.map_err(|_| Undecided::Backtracking),
        Err(cause) => Err(*cause.downcast().unwrap_or_else(|panic| resume_unwind(panic))),
    }
}

/// Unwinds out of the engine once it is stopped. Unlike a panic, that prints nothing.
struct StoppableText<'a> {
    text: &'a str,
    is_stopped: &'a dyn Fn() -> bool,
    reads: Cell<u32>,
}

impl Input for StoppableText<'_> {
    type Match<'t>
        = ()
    where
        Self: 't;

    fn as_bytes(&self) -> &[u8] {
        self.reads.set((self.reads.get() + 1) % READS_BETWEEN_CHECKS);
        if self.reads.get() == 0 && (self.is_stopped)() {
            resume_unwind(Box::new(Undecided::Stopped));
        }
        self.text.as_bytes()
    }

    fn len(&self) -> usize {
        self.text.len()
    }

    fn is_char_boundary(&self, at: usize) -> bool {
        self.text.is_char_boundary(at)
    }

    fn is_ascii(&self) -> bool {
        self.text.is_ascii()
    }

    fn prev_codepoint_ix(&self, at: usize) -> usize {
        self.text.prev_codepoint_ix(at)
    }

    fn advance_position(&self, at: usize) -> usize {
        self.text.advance_position(at)
    }

    fn make_match(&self, _: usize, _: usize) {}
}
