//! Turns the menu's bytes into plain lines, one byte at a time, so that where a read ends never matters.
//!
//! Cursor movement is dropped, not obeyed: an asset's comment may hold escape sequences, and must not be able to
//! rewrite its row.

use std::collections::VecDeque;

const MAX_LINE_BYTES: usize = 64 * 1024;
const MAX_SEQUENCE_BYTES: usize = 2048;
const TAIL_CHARS: usize = 400;

pub(super) enum Token {
    Line(String),
    /// The unfinished line now ends as a prompt does, outside any colour.
    PossiblePrompt,
    /// The text of `ESC ]2; … BEL`.
    Title(String),
    /// A switch to the alternate screen.
    FullScreen,
    LineTooLong,
}

#[derive(Clone, Copy, Debug, Default)]
enum Mode {
    #[default]
    Text,
    Escape,
    Csi,
    Osc,
}

#[derive(Debug, Default)]
pub(super) struct Lines {
    mode: Mode,
    sequence: Vec<u8>,
    line: Vec<u8>,
    line_has_bar: bool,
    coloured: bool,
    tail: VecDeque<char>,
}

impl Lines {
    pub fn push(&mut self, byte: u8) -> Option<Token> {
        match (self.mode, byte) {
            // A line end also ends a sequence, so an unfinished one in a cell cannot swallow the screen.
            (_, b'\n') => return Some(Token::Line(self.finish_line())),
            (_, 0x1b) => {
                self.mode = Mode::Escape;
                self.sequence.clear();
            }
            (Mode::Text, _) => return self.push_text(byte),
            (Mode::Escape, b'[') => self.mode = Mode::Csi,
            (Mode::Escape, b']') => self.mode = Mode::Osc,
            (Mode::Escape, _) => self.mode = Mode::Text,
            (Mode::Csi, 0x40..=0x7e) => {
                self.mode = Mode::Text;
                if byte == b'h' && matches!(self.sequence.as_slice(), b"?1049" | b"?1047" | b"?47") {
                    return Some(Token::FullScreen);
                } else if byte == b'm' {
                    self.coloured = self.sequence.iter().any(|digit| (b'1'..=b'9').contains(digit));
                }
            }
            (Mode::Osc, 0x07) => {
                self.mode = Mode::Text;
                let title = self.sequence.strip_prefix(b"2;")?;
                return Some(Token::Title(String::from_utf8_lossy(title).into_owned()));
            }
            (Mode::Csi | Mode::Osc, _) if self.sequence.len() < MAX_SEQUENCE_BYTES => self.sequence.push(byte),
            (Mode::Csi | Mode::Osc, _) => self.mode = Mode::Text,
        }
        None
    }

    /// The unfinished line.
    pub fn current(&self) -> &[u8] {
        &self.line
    }

    /// The last few hundred characters, without padding.
    pub fn tail(&self) -> String {
        let mut tail = self.tail.clone();
        keep_last(&mut tail, &String::from_utf8_lossy(&self.line));
        tail.into_iter().collect::<String>().trim().to_owned()
    }

    fn push_text(&mut self, byte: u8) -> Option<Token> {
        match byte {
            // Progress counters rewrite themselves with backspaces. Table rows may not.
            0x08 if !self.line_has_bar => while self.line.pop().is_some_and(|last| last & 0xc0 == 0x80) {},
            _ if byte.is_ascii_control() && byte != b'\t' => {}
            _ if self.line.len() >= MAX_LINE_BYTES => return Some(Token::LineTooLong),
            _ => {
                self.line.push(byte);
                self.line_has_bar |= byte == b'|';
                let ends_as_prompt =
                    matches!(self.line.as_slice(), [.., b'>' | b':' | b'$' | b'#' | b'%', b' '] | [.., b')', b':']);
                return (ends_as_prompt && !self.coloured).then_some(Token::PossiblePrompt);
            }
        }
        None
    }

    fn finish_line(&mut self) -> String {
        let line = String::from_utf8_lossy(&self.line).into_owned();
        self.line.clear();
        self.line_has_bar = false;
        self.mode = Mode::Text;
        if !line.trim().is_empty() {
            keep_last(&mut self.tail, &line);
            self.tail.push_back('\n');
        }
        line
    }
}

fn keep_last(tail: &mut VecDeque<char>, line: &str) {
    tail.extend(without_padding(line).chars());
    tail.drain(..tail.len().saturating_sub(TAIL_CHARS));
}

pub(super) fn without_padding(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}
