//! The markers that our prompts put in the byte stream, and how they are found again.
//!
//! The prompt has two rows. The first holds `TOKEN number status locales directory` in an escape sequence, which no
//! terminal shows and KoKo cannot take for a command. The second never changes, because KoKo finds the start of a command
//! by it. The number only rises, so a printed copy of an earlier prompt is ordinary output.

use std::fmt;

use memchr::memmem;

use super::screen::Screen;
use crate::Charset;

/// Room for the longest path and some background output between the two rows.
const MAX_PROMPT_BYTES: usize = 8192;

/// The random word that makes one shell's prompt unlike anything else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token(u64);

impl Token {
    pub fn new(random: u64) -> Self {
        Self(random & 0xffff_ffff_ffff)
    }

    /// How each prompt begins, and the mark of the exit trap.
    pub(super) fn opening(self) -> String {
        format!("\x1b]777;{self} ")
    }

    /// What follows a command's output and precedes whatever the host's prompt hooks print.
    pub(super) fn end_mark(self) -> String {
        format!("\x1b]133;D;{self}\x07")
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Marker {
    Prompt {
        number: u64,
        status: i32,
        /// If the locale names one.
        charset: Option<Charset>,
        cwd: Vec<u8>,
    },
    /// Printed by the exit trap.
    Ended { status: i32 },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Scan {
    Found {
        start: usize,
        end: usize,
        marker: Marker,
    },
    /// No marker yet. One may be starting at `undecided`, which is the buffer's length if not.
    Pending {
        undecided: usize,
    },
}

#[derive(Debug, Clone)]
pub(super) struct Prompts {
    pub token: Token,
    opening: memmem::Finder<'static>,
    pub last_row: String,
    /// `PS2` as the shell shows it.
    pub continuation: String,
    /// Where `PS1` is read-only, the host's own prompt is the second row. It is known by how it ends.
    hosts_ending: Option<String>,
    /// The highest number seen or skipped to.
    number: u64,
}

impl Prompts {
    pub fn new(token: Token) -> Self {
        Self {
            token,
            opening: memmem::Finder::new(&token.opening()).into_owned(),
            last_row: format!("castellan-{token}$ "),
            continuation: format!("castellan-{token}> "),
            hosts_ending: None,
            number: 0,
        }
    }

    /// From now on the second row is the host's own prompt, of which `row` is one.
    pub fn follow_hosts_prompt(&mut self, row: &str) {
        let last_character = row.trim_end().char_indices().next_back().map_or(0, |(at, _)| at);
        self.hosts_ending = Some(row[last_character..].to_owned());
    }

    /// The one word that our prompts show.
    pub fn word(&self) -> &str {
        self.last_row.trim_end_matches("$ ")
    }

    pub fn accept(&mut self, number: u64) {
        self.number = number;
    }

    /// Makes every prompt still on its way stale, and gives the number the shell must be told to go on from.
    pub fn skip_ahead(&mut self) -> u64 {
        self.number = self.number.saturating_add(100);
        self.number
    }

    /// Whether the prompt in `bytes`, with any second row, names a character set other than UTF-8.
    pub fn declares_legacy_charset(&self, bytes: &[u8]) -> bool {
        let scan = Self { hosts_ending: Some(String::new()), ..self.clone() }.scan(bytes);
        matches!(scan, Scan::Found { marker: Marker::Prompt { charset: Some(charset), .. }, .. } if !charset.is_utf8())
    }

    pub fn scan(&self, bytes: &[u8]) -> Scan {
        let marker = self.opening.find_iter(bytes).find_map(|start| self.parse(bytes, start));
        marker.unwrap_or_else(|| Scan::Pending { undecided: bytes.len() - overlap(bytes, self.opening.needle()) })
    }

    /// `None` if the opening at `start` is ordinary output.
    fn parse(&self, bytes: &[u8], start: usize) -> Option<Scan> {
        let body_start = start + self.opening.needle().len();
        let body = &bytes[body_start..bytes.len().min(body_start + MAX_PROMPT_BYTES)];
        let unfinished = (body.len() < MAX_PROMPT_BYTES).then_some(Scan::Pending { undecided: start });
        let Some(line_end) = memchr::memchr(b'\n', body) else { return unfinished };
        let mut fields = body[..line_end].trim_ascii_end().splitn(4, |byte| *byte == b' ');
        let mut field = || fields.next().and_then(|field| str::from_utf8(field).ok());
        let (first, second) = (field()?, field()?);
        if first == "end" {
            let status = second.strip_suffix('\x07')?.parse().ok()?;
            return Some(Scan::Found { start, end: body_start + line_end + 1, marker: Marker::Ended { status } });
        }
        let number = first.parse::<u64>().ok().filter(|number| *number > self.number)?;
        let (status, locales) = (second.parse().ok()?, field()?);
        let rest = body.get(first.len() + second.len() + locales.len() + 3..)?;
        let Some(bell) = memchr::memchr_iter(0x07, rest).find(|at| matches!(rest.get(at + 1), Some(b'\r' | b'\n')))
        else {
            return unfinished;
        };
        let end = match &self.hosts_ending {
            None => memmem::find(&rest[bell..], self.last_row.as_bytes())
                .map(|row| body.len() - rest.len() + bell + row + self.last_row.len()),
            Some(ending) => Screen::of(&rest[bell..]).text().contains(ending).then_some(body.len()),
        };
        let Some(end) = end else { return unfinished };
        let cwd = rest[..bell].iter().copied().filter(|byte| *byte != b'\r').collect();
        let charset = locales.split(',').find_map(Charset::of_locale);
        Some(Scan::Found { start, end: body_start + end, marker: Marker::Prompt { number, status, charset, cwd } })
    }
}

/// The length of the longest end of `bytes` with which `pattern` starts.
pub(super) fn overlap(bytes: &[u8], pattern: &[u8]) -> usize {
    (1..=pattern.len().min(bytes.len())).rev().find(|&length| bytes.ends_with(&pattern[..length])).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompts() -> Prompts {
        let mut prompts = Prompts::new(Token::new(0xabc));
        prompts.accept(4);
        prompts
    }

    #[test]
    fn a_prompt_gives_status_and_directory() {
        let bytes = b"out\x1b]777;000000000abc 5 127 C,,zh_CN.GBK /a b]c\x07\r\r\ncastellan-000000000abc$ ";
        let marker =
            Marker::Prompt { number: 5, status: 127, charset: Charset::of_locale("zh_CN.GBK"), cwd: "/a b]c".into() };
        assert_eq!(prompts().scan(bytes), Scan::Found { start: 3, end: bytes.len(), marker });
        for cut in 3..bytes.len() {
            assert_eq!(prompts().scan(&bytes[..cut]), Scan::Pending { undecided: 3 }, "cut at {cut}");
        }
    }

    #[test]
    fn stale_and_unexpanded_prompts_are_output() {
        for text in [
            "\x1b]777;000000000abc 4 0 ,, /\x07\r\ncastellan-000000000abc$ ",
            "\x1b]777;000000000abc $((_cn+=_cs)) $? ,, $PWD\x07\r\ncastellan-000000000abc$ ",
            "\x1b]777;000000000abc end %s\x07\r\n",
        ] {
            assert_eq!(prompts().scan(text.as_bytes()), Scan::Pending { undecided: text.len() });
        }
    }
}
