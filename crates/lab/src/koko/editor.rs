//! The menu's line editor, which behaves like Go's `x/term` for typing, erasing and resizing.
//! Cursor keys and history are swallowed.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::mem::take;

const INITIAL_WIDTH: usize = 80;
const MAX_LINE: usize = 4096;
const MAX_SEQUENCE: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Submitted {
    Line(String),
    Interrupt,
    /// Ctrl+D on an empty line, or a line that was pasted whole.
    End,
}

#[derive(Default)]
pub(super) struct Editor {
    /// Bytes read along with an earlier line. They wait here, even through a whole asset session.
    held: VecDeque<u8>,
    /// An unfinished UTF-8 character or escape sequence.
    partial: Vec<u8>,
    prompt: String,
    line: Vec<char>,
    echo: bool,
    pasting: bool,
    only_pasted: bool,
    width: usize,
    column: usize,
    row: usize,
    lowest_row: usize,
    output: String,
}

impl Editor {
    /// The first prompt is drawn before the editor learns the terminal's width, and so is repainted. In KoKo this is
    /// a race; the lab always takes the awkward side.
    pub fn begin(&mut self, prompt: &str, echo: bool, width: u16) {
        self.width = if self.width == 0 { INITIAL_WIDTH } else { width.into() };
        self.prompt = prompt.into();
        self.echo = echo;
        self.column = 0;
        self.row = 0;
        self.lowest_row = 0;
        self.only_pasted = true;
        self.line.clear();
        self.paint();
        self.resize(width);
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.held.extend(bytes);
    }

    pub fn take_output(&mut self) -> String {
        take(&mut self.output)
    }

    /// Works through the held bytes, up to the end of a line.
    pub fn advance(&mut self) -> Option<Submitted> {
        while let Some(byte) = self.held.pop_front() {
            if let Some(submitted) = self.decode(byte).and_then(|key| self.press(key)) {
                return Some(submitted);
            }
        }
        None
    }

    fn decode(&mut self, byte: u8) -> Option<char> {
        self.partial.push(byte);
        if self.partial[0] == 0x1b {
            if byte.is_ascii_alphabetic() || byte == b'~' || self.partial.len() >= MAX_SEQUENCE {
                match take(&mut self.partial).as_slice() {
                    b"\x1b[200~" => self.pasting = true,
                    b"\x1b[201~" => self.pasting = false,
                    _ => {}
                }
            }
            return None;
        }
        let key = match str::from_utf8(&self.partial) {
            Ok(text) => text.chars().next(),
            Err(error) if error.error_len().is_none() => return None,
            Err(_) => byte.is_ascii().then_some(byte.into()),
        };
        self.partial.clear();
        key
    }

    fn press(&mut self, key: char) -> Option<Submitted> {
        self.only_pasted &= self.pasting;
        match key {
            '\r' => {
                self.output.push_str("\r\n");
                let line = self.line.iter().collect();
                return Some(if self.only_pasted { Submitted::End } else { Submitted::Line(line) });
            }
            '\x03' => return Some(Submitted::Interrupt),
            '\x04' if self.line.is_empty() => return Some(Submitted::End),
            '\x08' | '\x7f' => self.erase(1),
            '\x15' => self.erase(self.line.len()),
            _ if key.is_control() || self.line.len() == MAX_LINE => {}
            _ => {
                self.line.push(key);
                if self.echo {
                    self.put(key);
                }
            }
        }
        None
    }

    fn erase(&mut self, count: usize) {
        let count = count.min(self.line.len());
        self.line.truncate(self.line.len() - count);
        if self.echo {
            let end = self.prompt.chars().count() + self.line.len();
            self.move_to(end % self.width, end / self.width);
            (0..count).for_each(|_| self.put(' '));
            self.move_to(end % self.width, end / self.width);
        }
    }

    /// A new width repaints the prompt and the line; a new height alone prints nothing.
    pub fn resize(&mut self, width: u16) {
        let width = usize::from(width);
        let rows_to_clear = match width.cmp(&self.width) {
            Ordering::Equal => return,
            Ordering::Greater => self.lowest_row,
            // The editor assumes that the terminal rewrapped each row into two.
            Ordering::Less => {
                self.column = self.column.min(width - 1);
                self.row *= 2;
                self.lowest_row * 2
            }
        };
        self.width = width;
        for row in 0..=rows_to_clear {
            self.move_to(0, row);
            self.output.push_str("\x1b[K");
        }
        self.move_to(0, 0);
        self.paint();
    }

    fn paint(&mut self) {
        let shown: Vec<char> = self.prompt.chars().chain(self.line.iter().copied().filter(|_| self.echo)).collect();
        shown.into_iter().for_each(|key| self.put(key));
    }

    fn put(&mut self, key: char) {
        self.output.push(key);
        self.column += 1;
        if self.column == self.width {
            self.output.push_str("\r\n");
            self.column = 0;
            self.row += 1;
            self.lowest_row = self.lowest_row.max(self.row);
        }
    }

    fn move_to(&mut self, column: usize, row: usize) {
        let moves =
            [(self.row, row, 'A'), (row, self.row, 'B'), (column, self.column, 'C'), (self.column, column, 'D')];
        for (from, to, direction) in moves {
            match from.saturating_sub(to) {
                0 => {}
                1 => self.output.push_str(&format!("\x1b[{direction}")),
                cells => self.output.push_str(&format!("\x1b[{cells}{direction}")),
            }
        }
        self.column = column;
        self.row = row;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(keys: &str) -> (Editor, Option<Submitted>) {
        let mut editor = Editor::default();
        editor.begin("Opt> ", true, 10);
        editor.feed(keys.as_bytes());
        let submitted = editor.advance();
        (editor, submitted)
    }

    #[test]
    fn editing_keys_shape_the_line() {
        assert_eq!(typed("xx\x15a\tb\x7f\n\x1b[A库\r").1, Some(Submitted::Line("a库".into())));
        assert_eq!(typed("a\x04").1, None);
        assert_eq!(typed("\x04").1, Some(Submitted::End));
        assert_eq!(typed("\x1b[200~p\r\x1b[201~").1, Some(Submitted::End));
    }

    #[test]
    fn a_line_wraps_and_is_repainted_at_a_new_width() {
        let (mut editor, _) = typed("abcdefg");
        assert_eq!(editor.take_output(), "Opt> \x1b[5D\x1b[KOpt> abcde\r\nfg");
        editor.resize(10);
        assert_eq!(editor.take_output(), "");
        editor.resize(80);
        assert_eq!(editor.take_output(), "\x1b[A\x1b[2D\x1b[K\x1b[B\x1b[K\x1b[AOpt> abcdefg");
    }
}
