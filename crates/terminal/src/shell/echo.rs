//! Decides whether a typed line has been echoed in full. Only then may its CR be sent.

use super::screen::Screen;
use crate::koko::filter;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Echoed {
    NotYet,
    Whole,
    Wrong,
}

/// The echo of a command, which must be the command and nothing else.
#[derive(Debug)]
pub(super) struct ExactEcho {
    typed: Vec<u8>,
    /// An editor that repaints the row shows the prompt again.
    prompt: Vec<u8>,
    screen: Screen,
}

impl ExactEcho {
    pub fn new(line: &[u8], prompt: &str) -> Self {
        Self { typed: without_blanks(line), prompt: without_blanks(prompt.as_bytes()), screen: Screen::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Echoed {
        self.screen.feed(bytes);
        // An editor rings when it drops a key: a tab taken for completion, or text past its limit.
        if self.screen.has_several_rows() || self.screen.rang_bell {
            return Echoed::Wrong;
        }
        let row = without_blanks(self.screen.row());
        let shown = row.strip_prefix(&self.prompt[..]).unwrap_or(&row);
        if shown == self.typed {
            Echoed::Whole
        } else if self.typed.starts_with(shown) || self.prompt.starts_with(&row) {
            Echoed::NotYet
        } else {
            Echoed::Wrong
        }
    }
}

/// Editors show a tab as spaces.
fn without_blanks(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !matches!(byte, b' ' | b'\t')).collect()
}

/// The echo of a set-up line or of a program's input, which an unknown editor may colour, suggest over and repaint.
#[derive(Debug)]
pub(super) struct LooseEcho {
    typed: Vec<u8>,
    matched: usize,
    /// The last bytes received: no longer than a menu prompt.
    recent: Vec<u8>,
}

impl LooseEcho {
    pub fn new(line: &str) -> Self {
        Self::of_bytes(line.as_bytes())
    }

    pub fn of_bytes(line: &[u8]) -> Self {
        Self { typed: without_blanks(line), matched: 0, recent: Vec::new() }
    }

    /// How many of `bytes` would make the echo whole.
    pub fn length_in(&self, bytes: &[u8]) -> Option<usize> {
        let mut missing = self.typed.iter().skip(self.matched).peekable();
        let last = bytes.iter().position(|byte| missing.next_if_eq(&byte).is_some() && missing.peek().is_none())?;
        Some(last + 1)
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Echoed {
        for &byte in bytes {
            if self.recent.len() == 16 {
                self.recent.remove(0);
            }
            self.recent.push(byte);
            // The menu echoes too, and would take the line for a search.
            let is_menu = byte == b' ' && filter::ends_with_menu_prompt(&self.recent).is_some();
            if is_menu || self.recent.ends_with(filter::LIST_OPENING) {
                return Echoed::Wrong;
            }
            self.matched += usize::from(self.typed.get(self.matched) == Some(&byte));
        }
        if self.matched == self.typed.len() { Echoed::Whole } else { Echoed::NotYet }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_line_counts() {
        let echoed = |bytes: &[u8]| ExactEcho::new(b"ls\t-l", "p$ ").feed(bytes);
        assert_eq!(echoed(b"ls    -l"), Echoed::Whole);
        assert_eq!(echoed(b"ls\r\x1b[Kp$ ls -l"), Echoed::Whole);
        assert_eq!(echoed(b"ls -"), Echoed::NotYet);
        assert_eq!(echoed(b"ls\x07-l"), Echoed::Wrong);
        assert_eq!(echoed(b"[Host]> ls -l"), Echoed::Wrong);
        assert_eq!(echoed(b"tick\r\nls -l"), Echoed::Wrong);
    }

    #[test]
    fn a_setup_line_is_not_submitted_to_the_menu() {
        assert_eq!(LooseEcho::new("echo a").feed(b"e\x08\x1b[34mecho\x1b[m a"), Echoed::Whole);
        assert_eq!(LooseEcho::new("echo a").feed(b"logout\r\n[Host]> echo a"), Echoed::Wrong);
    }
}
