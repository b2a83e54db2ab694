//! Splits a terminal's bytes into text, control characters and escape sequences, however the reads fall.

use encoding_rs::{Decoder, DecoderResult};

use crate::Charset;

/// Bytes after which an unterminated escape sequence stops hiding what follows it.
pub(crate) const MAX_SEQUENCE_BYTES: usize = 1024;
const DECODED_BYTES: usize = 16 * 1024;

const BELL: char = '\x07';
const ESCAPE: char = '\x1b';

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    /// Printable characters, tabs and line feeds. A CR just before a line feed may have been left out.
    Text(&'a str),
    /// So many bytes are not in the character set. U+FFFD follows in their place.
    Invalid(usize),
    Control(char),
    /// `ESC [`, its parameters and its final character.
    Sequence(&'a str, char),
    /// `ESC` and the character after it, for every other sequence. `]` starts a title or a mark.
    Escape(char),
    /// A sequence broke off. If it was a string, it has swallowed so many bytes.
    Unfinished(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    Escape,
    /// After `ESC (` and the like, before the final character.
    Intermediate,
    Csi,
    /// Inside OSC, DCS, SOS, PM or APC.
    String,
}

#[derive(Debug)]
pub(crate) struct Tokenizer {
    decoder: Decoder,
    decoded: String,
    escapes: Escapes,
}

#[derive(Debug, Default)]
struct Escapes {
    state: State,
    length: usize,
    parameters: String,
}

impl Tokenizer {
    pub fn new(charset: Charset) -> Self {
        Self { decoder: charset.decoder(), decoded: String::new(), escapes: Escapes::default() }
    }

    /// After the `last` bytes it must not be fed again.
    pub fn feed(&mut self, mut bytes: &[u8], last: bool, take: &mut impl FnMut(Token<'_>)) {
        loop {
            self.decoded.clear();
            self.decoded.reserve((bytes.len() + 16).min(DECODED_BYTES));
            let (result, read) = self.decoder.decode_to_string_without_replacement(bytes, &mut self.decoded, last);
            bytes = &bytes[read..];
            self.escapes.feed(&self.decoded, take);
            match result {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(length, _) => {
                    take(Token::Invalid(length.into()));
                    self.escapes.feed("\u{fffd}", take);
                }
            }
        }
        if last {
            self.escapes.break_off(take);
        }
    }
}

impl Default for Tokenizer {
    fn default() -> Self {
        Self::new(Charset::default())
    }
}

impl Escapes {
    fn feed(&mut self, mut text: &str, take: &mut impl FnMut(Token<'_>)) {
        loop {
            if self.state == State::Text {
                let (plain, rest) = text.split_at(plain_len(text.as_bytes()));
                if !plain.is_empty() {
                    take(Token::Text(plain));
                }
                text = rest;
                if text.starts_with("\r\n") {
                    text = &text[1..];
                    continue;
                }
            }
            let mut chars = text.chars();
            let Some(next) = chars.next() else { return };
            if !self.continues(next, take) {
                // The terminator `ESC \` is an escape sequence of its own, so any ESC ends a string.
                if next != ESCAPE || self.state != State::String {
                    self.break_off(take);
                }
                match next {
                    ESCAPE => {
                        self.state = State::Escape;
                        self.length = 0;
                    }
                    _ if next.is_control() && !matches!(next, '\t' | '\n') => take(Token::Control(next)),
                    _ => take(Token::Text(&text[..next.len_utf8()])),
                }
            }
            text = chars.as_str();
        }
    }

    fn break_off(&mut self, take: &mut impl FnMut(Token<'_>)) {
        match std::mem::take(&mut self.state) {
            State::Text => {}
            State::String => take(Token::Unfinished(self.length)),
            _ => take(Token::Unfinished(0)),
        }
    }

    /// Whether `next` belongs to the escape sequence in progress.
    fn continues(&mut self, next: char, take: &mut impl FnMut(Token<'_>)) -> bool {
        if self.state == State::Text || self.length >= MAX_SEQUENCE_BYTES {
            return false;
        }
        self.length += next.len_utf8();
        let state = match (self.state, next) {
            (State::Escape, '[') => {
                self.parameters.clear();
                self.state = State::Csi;
                return true;
            }
            (State::Escape, ']' | 'P' | 'X' | '^' | '_') => State::String,
            (State::Escape | State::Intermediate, ' '..='/') => State::Intermediate,
            (State::Escape | State::Intermediate, '0'..='~') => State::Text,
            (State::Csi, ' '..='?') => {
                self.parameters.push(next);
                State::Csi
            }
            (State::Csi, '@'..='~') => {
                take(Token::Sequence(&self.parameters, next));
                State::Text
            }
            (State::String, BELL | '\u{9c}') => State::Text,
            (State::String, _) if !next.is_control() || next == '\t' => State::String,
            _ => return false,
        };
        if self.state == State::Escape {
            take(Token::Escape(next));
        }
        self.state = state;
        true
    }
}

/// How many leading bytes can be copied as they are.
fn plain_len(bytes: &[u8]) -> usize {
    // 0xC2 starts every C1 control. No branches here, so that a block is tested with a few vector instructions.
    let special = |byte: u8| (byte < 0x20) & (byte != b'\n') & (byte != b'\t') | (byte == 0x7f) | (byte == 0xc2);
    let (blocks, _) = bytes.as_chunks::<16>();
    let skipped = 16 * blocks.iter().take_while(|block| !block.iter().fold(false, |any, &b| any | special(b))).count();
    skipped + bytes[skipped..].iter().take_while(|&&byte| !special(byte)).count()
}
