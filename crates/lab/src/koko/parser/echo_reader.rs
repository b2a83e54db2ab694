//! How KoKo reads a command up to 3.10.20 and 4.10.4: it is all the output between a line's first key and its Enter.
//!
//! Ctrl+C is a key like any other. What follows it, the next prompt included, becomes part of the next command.

use super::screen::{CarriageReturn, Screen};
use crate::Flavour;

#[derive(Default)]
pub(super) struct EchoReader {
    flavour: Flavour,
    typing: bool,
    typed: Vec<u8>,
    echo: Vec<u8>,
    /// The output since the last record was closed. Its lowest row is taken for the prompt.
    output: Vec<u8>,
    prompt: String,
    record_is_open: bool,
}

impl EchoReader {
    pub fn new(flavour: Flavour) -> Self {
        Self { flavour, ..Self::default() }
    }

    /// A buffer that has passed this size takes no more pieces.
    fn limit(&self) -> usize {
        if self.flavour == Flavour::V2 { 1024 } else { 100 * 1024 }
    }

    pub fn see_output(&mut self, piece: &[u8]) {
        let limit = self.limit();
        append(&mut self.output, piece, limit);
        if self.typing {
            append(&mut self.echo, piece, limit);
        }
    }

    /// If the piece ends a line, returns the line.
    pub fn see_input(&mut self, piece: &[u8]) -> Option<String> {
        let limit = self.limit();
        append(&mut self.typed, piece, limit);
        let last_return = memchr::memrchr(b'\r', piece);
        let is_enter = last_return == Some(0) || (piece.len() > 1 && piece.ends_with(b"\n"));
        if !is_enter && last_return.is_none() {
            if !std::mem::replace(&mut self.typing, true) {
                self.learn_prompt();
                self.close_record();
            }
            return None;
        }
        self.typing = false;
        // Several lines in one piece leave their echo behind, where it joins the next command.
        let mut command = String::new();
        if is_enter {
            self.close_record();
            command = self.echoed();
            self.echo.clear();
        }
        // Only v3 falls back on the typed bytes.
        if command.is_empty() && self.flavour == Flavour::V3 {
            command = String::from_utf8_lossy(&self.typed).trim().into();
        }
        self.typed.clear();
        self.record_is_open = !command.is_empty();
        Some(command)
    }

    /// Whether waiting longer for the echo of the line's keys would change nothing.
    pub fn echo_is_complete(&self) -> bool {
        !self.typing || self.echoed().as_bytes() == self.typed
    }

    fn learn_prompt(&mut self) {
        if let Some(row) = rows(&self.output).pop().filter(|row| !row.is_empty()) {
            self.prompt = row;
        }
    }

    fn close_record(&mut self) {
        if std::mem::take(&mut self.record_is_open) {
            self.output.clear();
        }
    }

    fn echoed(&self) -> String {
        let rows = rows(&self.echo);
        let rows = rows.iter().map(|row| row.strip_prefix(&self.prompt).unwrap_or(row));
        rows.filter(|row| !row.is_empty()).collect::<Vec<_>>().join("\r\n")
    }
}

/// KoKo makes nothing of a buffer on which its parser crashes.
fn rows(output: &[u8]) -> Vec<String> {
    let mut screen = Screen::new(CarriageReturn::StartsRow);
    if screen.draw(&String::from_utf8_lossy(output)) { screen.rows() } else { Vec::new() }
}

fn append(buffer: &mut Vec<u8>, piece: &[u8], limit: usize) {
    if buffer.len() <= limit {
        buffer.extend_from_slice(piece);
    }
}
