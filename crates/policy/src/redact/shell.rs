//! Follows just enough shell syntax to know, at a place in a line, the open quote and the program being run.

use super::flags::Program;
use super::scan::{self, Bytes, Reading, Text, is_quote};
use super::value::Surroundings;

const SHORT_BYTES: usize = 48;

static SYNTAX: Bytes = Bytes::of(b"\n\\;|&\"'");

#[derive(Clone, Copy, Default)]
pub(super) struct ShellContext {
    position: usize,
    escaped: bool,
    pub quote: Option<u8>,
    /// A program with a password flag, and the quote that was open at its name.
    pub program: Option<(&'static Program, Option<u8>)>,
    /// The command hands its arguments to another shell, so quoting does not disarm the operators in them.
    pub evaluates_again: bool,
}

impl ShellContext {
    /// Moves forward to `target`, which at least two more bytes must follow.
    pub fn advance(&mut self, text: Text<'_>, target: usize) {
        let Some(passed) = text.bytes.get(self.position..target) else { return };
        let ends_line = |index: &usize| text.before(*index) != b'\\';
        // Only the last line counts, but a short stretch is quicker to read than to search.
        if passed.len() > SHORT_BYTES
            && let Some(newline) = memchr::memrchr_iter(b'\n', passed).map(|at| self.position + at).find(ends_line)
        {
            *self = Self { position: newline + 1, ..Self::default() };
        }
        while self.position < target {
            if std::mem::take(&mut self.escaped) {
                self.position += 1;
                continue;
            }
            let ahead = &text.bytes[self.position..target];
            let Some(offset) = scan::position(ahead, |byte| SYNTAX.has(byte)) else { break };
            let index = self.position + offset;
            let byte = text.bytes[index];
            self.position = index + 1;
            match byte {
                b'\n' if ends_line(&index) => *self = Self { position: index + 1, ..Self::default() },
                b'\\' => self.escaped = self.quote != Some(b'\''),
                b';' | b'|' | b'&' => self.end_command(),
                _ if self.quote == Some(byte) => {
                    self.program = self.program.filter(|(_, quote)| *quote != self.quote);
                    self.quote = None;
                }
                _ if is_quote(byte) && self.quote.is_none() && !is_contraction(text, index) => self.quote = Some(byte),
                _ => {}
            }
        }
        self.position = target;
    }

    /// What surrounds a value whose trigger is at `trigger`.
    pub fn around(&mut self, text: Text<'_>, trigger: usize, reading: Reading) -> Surroundings {
        self.advance(text, trigger);
        Surroundings { reading, enclosing: self.quote, evaluates_again: self.evaluates_again }
    }

    pub fn forget(&mut self, text: Text<'_>, count: usize) {
        // One byte more, so that the byte before the position stays in the text.
        self.advance(text, count + 1);
        self.position -= count;
    }

    fn end_command(&mut self) {
        self.program = self.program.filter(|(_, quote)| *quote != self.quote);
        self.evaluates_again &= self.quote.is_some();
    }
}

/// The apostrophe of "can't" or "user's" opens nothing.
fn is_contraction(text: Text<'_>, index: usize) -> bool {
    text.before(index).is_ascii_lowercase() && matches!(text.bytes[index..], [b'\'', b's' | b't', b' ', ..])
}
