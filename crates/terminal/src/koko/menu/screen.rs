//! What has arrived since the last line was sent.

use crate::koko::table;

#[derive(Debug, Default)]
pub(super) struct Screen {
    /// The line whose echo is still due. What precedes it, such as a repainted prompt, is no part of the answer.
    pub awaited_echo: Option<String>,
    /// Joined, because the editor breaks a long line at the terminal's width.
    before_echo: String,
    pub lines: Vec<String>,
    pub has_table: bool,
    pub bytes: usize,
}

impl Screen {
    pub fn after(line: &str) -> Self {
        Self { awaited_echo: Some(line.to_owned()), ..Self::default() }
    }

    pub fn add(&mut self, line: String) {
        self.bytes += line.len() + size_of::<String>();
        if let Some(echo) = &self.awaited_echo {
            self.before_echo.push_str(&line);
            if self.before_echo.ends_with(echo) {
                self.awaited_echo = None;
            }
        } else if !line.trim().is_empty() {
            self.has_table |= table::is_rule(&line);
            self.lines.push(line);
        }
    }
}
