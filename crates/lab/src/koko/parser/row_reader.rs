//! How KoKo reads a command from 3.10.21 and 4.10.5 on: it is the cursor's row less the prompt, or the typed bytes
//! where these agree with the row.

use super::screen::{CarriageReturn, Screen};

const ROWS_KEPT: usize = 1000;
/// The lab's own limit on the keys of one line.
const MAX_TYPED: usize = 1024 * 1024;
const PASSWORD_WORDS: [&str; 5] = ["password", "请输入密码", "mot de passe", "contraseña", "senha"];
const PASSWORD_PHRASES: [&str; 3] = ["[sudo] password for ", "enter passphrase for ", "passphrase for key "];

pub(super) struct RowReader {
    screen: Screen,
    /// The first bytes of a character whose end is in the next piece.
    unfinished: Vec<u8>,
    /// The screen stops for good at output that is not UTF-8, and at U+FFFD.
    stopped: bool,
    typing: bool,
    typed: Vec<u8>,
    prompt: String,
}

impl RowReader {
    pub fn new() -> Self {
        let screen = Screen::new(CarriageReturn::StaysInRow);
        Self { screen, unfinished: Vec::new(), stopped: false, typing: false, typed: Vec::new(), prompt: String::new() }
    }

    pub fn see_output(&mut self, piece: &[u8]) {
        if self.stopped {
            return;
        }
        let mut bytes = std::mem::take(&mut self.unfinished);
        bytes.extend_from_slice(piece);
        if let Err(error) = str::from_utf8(&bytes)
            && error.error_len().is_none()
        {
            self.unfinished = bytes.split_off(error.valid_up_to());
        }
        let text = String::from_utf8_lossy(&bytes);
        let stop = text.find(char::REPLACEMENT_CHARACTER);
        self.stopped = stop.is_some();
        self.screen.draw(&text[..stop.unwrap_or(text.len())]);
        self.screen.keep_rows_above(ROWS_KEPT);
    }

    /// If the piece ends a line, returns the line.
    pub fn see_input(&mut self, piece: &[u8]) -> Option<String> {
        if self.typed.len() < MAX_TYPED {
            self.typed.extend_from_slice(piece);
        }
        let is_enter = piece.contains(&b'\r') || (piece.len() > 1 && piece.ends_with(b"\n"));
        if !is_enter {
            if !std::mem::replace(&mut self.typing, true) {
                self.prompt = self.screen.cursor_row();
            }
            return None;
        }
        self.typing = false;
        let typed = std::mem::take(&mut self.typed);
        Some(self.command(String::from_utf8_lossy(&typed).trim(), piece))
    }

    /// Takes the cursor's row for the prompt, as KoKo does at a session's first key even if that ends a line.
    pub fn learn_first_prompt(&mut self) {
        self.prompt = self.screen.cursor_row();
    }

    fn command(&self, typed: &str, last_piece: &[u8]) -> String {
        let row = self.screen.cursor_row();
        let row = row.strip_prefix(&self.prompt).unwrap_or(&row).trim();
        if row.is_empty() && last_piece.len() > 1 {
            return String::from_utf8_lossy(last_piece).trim().into();
        }
        let has_lines = typed.contains('\r');
        if row.is_empty() && !has_lines && asks_for_password(&self.prompt) {
            return String::new();
        }
        let second_half = &row.as_bytes()[row.len() / 2..];
        let agrees = has_lines || memchr::memmem::find(typed.as_bytes(), second_half).is_some();
        if agrees && typed.chars().all(is_printable) { typed } else { row }.into()
    }
}

fn is_printable(character: char) -> bool {
    let is_invisible = matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}');
    " \t\r\n".contains(character) || !(character.is_control() || character.is_whitespace() || is_invisible)
}

fn asks_for_password(prompt: &str) -> bool {
    let prompt = prompt.trim().to_lowercase();
    PASSWORD_WORDS.iter().any(|word| prompt.trim_end_matches([':', '：']).ends_with(word))
        || PASSWORD_PHRASES.iter().any(|phrase| prompt.split_once(phrase).is_some_and(|(_, rest)| rest.contains(':')))
}
