//! Follows what an asset prints, to know whether KoKo would still filter and record the next line.
//!
//! KoKo reads a command off the screen, and looks at output in pieces whose edges we cannot see. So nothing that may
//! have misled it is taken to be undone by later output.

use crate::tokens::{Token, Tokenizer};

/// KoKo before v3.10.21 and v4.10.5 reads only 100 KiB of output. It takes the last row of that for the prompt, and cuts
/// that text off the front of the next command.
const MAX_READ_BY_KOKO: usize = 80 * 1024;
const MAX_ROW_BYTES: usize = 4096;
/// Parts of the prompts at which KoKo takes what is typed for a password, and so neither filters nor records it.
const PASSWORD_WORDS: [&str; 4] = ["pass", "密码", "senha", "contrase"];

/// Why nothing more may be typed into a shell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Blind {
    /// The byte 0x18, with which KoKo's loose test for a ZMODEM transfer begins.
    #[error("binary output can make the bastion assume a file transfer and stop recording commands")]
    FileTransfer,
    #[error("after full-screen output the bastion may stop recording commands")]
    FullScreen,
    /// The cursor left its row or a sequence broke off, so other text may share the next command's row.
    #[error("after output that moves the cursor the bastion may misread commands")]
    Redrawn,
    /// Newer versions stop reading the screen at the first byte that is not UTF-8. They then go by the keys, unless the
    /// row looked like a password prompt or a key was not printable.
    #[error("after output that is not UTF-8 the bastion may stop recording commands")]
    NotText,
    /// Older versions take all that is shown between Ctrl+C and the next Enter for a command.
    #[error("the bastion may record the text around Ctrl+C as a command")]
    TextAfterInterrupt,
}

#[derive(Debug, Default)]
pub(crate) struct Watch {
    tokenizer: Tokenizer,
    seen: Seen,
    bytes_since_enter: usize,
    bytes_since_interrupt: usize,
}

#[derive(Debug, Default)]
struct Seen {
    blind: Option<Blind>,
    /// There has been a byte that is not UTF-8.
    invalid: bool,
    /// Until then: the current row, and whether it is other than it seems.
    row: String,
    row_in_doubt: bool,
    /// The text since a Ctrl+C that no Enter has followed.
    since_interrupt: Option<String>,
    /// We have asked the shell to clear its screen.
    clearing: bool,
}

impl Watch {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes_since_enter = self.bytes_since_enter.saturating_add(bytes.len());
        self.bytes_since_interrupt = self.bytes_since_interrupt.saturating_add(bytes.len());
        if memchr::memchr(0x18, bytes).is_some() {
            self.seen.blind = Some(Blind::FileTransfer);
        }
        if self.seen.blind.is_some() {
            return;
        }
        let parts = if self.seen.since_interrupt.is_none() { without_plain_rows(bytes) } else { [bytes, b""] };
        for part in parts {
            self.tokenizer.feed(part, false, &mut |token| self.seen.take(token));
        }
    }

    /// Ignores what the login drew. A new shell would draw the same, so replacing this one would not help.
    pub fn overlook_drawing(&mut self) {
        self.seen.blind.take_if(|blind| *blind != Blind::FileTransfer);
    }

    /// `unsubmitted` is what has been typed on the current line.
    pub fn note_interrupt(&mut self, unsubmitted: &str) {
        self.seen.since_interrupt = Some(unsubmitted.to_owned());
        self.bytes_since_interrupt = 0;
    }

    /// Whether clearing the screen would rid KoKo of the text since Ctrl+C. If so, that is expected next.
    pub fn expect_clearing(&mut self) -> bool {
        self.seen.clearing = !self.seen.clearing && self.bytes_since_interrupt < MAX_READ_BY_KOKO;
        self.seen.clearing
    }

    pub fn note_enter(&mut self) {
        self.bytes_since_enter = 0;
        self.seen.since_interrupt = None;
        self.seen.clearing = false;
    }

    /// Whether KoKo must see a short command and its prompt before it can be trusted with another.
    pub fn forgot_prompt(&self) -> bool {
        self.bytes_since_enter > MAX_READ_BY_KOKO
    }

    /// Why KoKo may misread `line` if that is typed next. `prompt` is the word that our prompts show.
    pub fn blind_to(&self, line: &[u8], prompt: &str) -> Option<Blind> {
        let unprintable = |c: char| !c.is_ascii() && c.escape_debug().len() > 1;
        let has_words = |text: &String| text.replace("^C", "").replace(prompt, "").contains(char::is_alphanumeric);
        if self.seen.blind.is_some() {
            self.seen.blind
        } else if self.seen.invalid && String::from_utf8_lossy(line).contains(unprintable) {
            Some(Blind::NotText)
        } else {
            self.seen.since_interrupt.as_ref().is_some_and(has_words).then_some(Blind::TextAfterInterrupt)
        }
    }
}

/// Leaves out what lies between the first and the last line feed, if that is ASCII with no escape sequence. Such rows
/// cannot mislead KoKo, and reading a flood of them would delay every other shell.
fn without_plain_rows(bytes: &[u8]) -> [&[u8]; 2] {
    let rows = memchr::memchr(b'\n', bytes).zip(memchr::memrchr(b'\n', bytes));
    let is_plain = |rows: &[u8]| rows.is_ascii() && memchr::memchr(0x1b, rows).is_none();
    match rows {
        Some((first, last)) if is_plain(&bytes[first..last]) => [&bytes[..=first], &bytes[last + 1..]],
        _ => [bytes, b""],
    }
}

impl Seen {
    fn take(&mut self, token: Token<'_>) {
        let blind = match token {
            Token::Text(text) => return self.show(text),
            Token::Invalid(_) => return self.stop_reading(),
            Token::Sequence("?1049" | "?1048" | "?1047" | "?47", 'h') => Blind::FullScreen,
            Token::Sequence("", 'H') if self.clearing => return,
            Token::Sequence("2", 'J') if self.clearing => return self.since_interrupt = Some(String::new()),
            // Colours, modes, questions, titles and our own marks.
            Token::Sequence(_, 'm' | 'l' | 'n' | 'c' | 'q' | 't') | Token::Escape(']' | '\\' | '(' | '=' | '>') => {
                return;
            }
            Token::Sequence(mode, 'h') if mode.starts_with('?') => return,
            // These stay within a row, and our prompt starts a new one.
            Token::Control(_) | Token::Sequence(_, 'C' | 'D' | 'G' | 'J' | 'K' | 'P' | 'X' | '@') => {
                self.row_in_doubt |= !self.row.is_empty();
                return;
            }
            Token::Sequence(..) | Token::Escape(_) | Token::Unfinished(_) => Blind::Redrawn,
        };
        self.blind.get_or_insert(blind);
    }

    fn show(&mut self, text: &str) {
        if let Some(shown) = self.since_interrupt.as_mut().filter(|shown| shown.len() < MAX_ROW_BYTES) {
            shown.extend(text.split_whitespace());
        }
        if self.invalid {
            return;
        }
        let before = text.split('\u{fffd}').next().unwrap_or(text);
        let last_row = before.rsplit('\n').next().unwrap_or(before);
        if last_row.len() < before.len() {
            self.row.clear();
            self.row_in_doubt = false;
        }
        match self.row.len() + last_row.len() > MAX_ROW_BYTES {
            true => self.row_in_doubt = true,
            false => self.row.push_str(last_row),
        }
        if before.len() < text.len() {
            self.stop_reading();
        }
    }

    fn stop_reading(&mut self) {
        if std::mem::replace(&mut self.invalid, true) {
            return;
        }
        let row = self.row.to_lowercase();
        if self.row_in_doubt || PASSWORD_WORDS.iter().any(|word| row.contains(word)) {
            self.blind.get_or_insert(Blind::NotText);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(output: &[u8], line: &str) -> Option<Blind> {
        let verdicts = [1, 3, output.len()].map(|size| {
            let mut watch = Watch::default();
            output.chunks(size).for_each(|chunk| watch.feed(chunk));
            watch.blind_to(line.as_bytes(), "castellan-1")
        });
        assert!(verdicts.iter().all(|verdict| *verdict == verdicts[0]), "{verdicts:?}");
        verdicts[0]
    }

    #[test]
    fn output_that_can_mislead_koko_is_noticed_however_it_is_cut() {
        for (output, blind) in [
            (&b"\x1800000000000000000\r\n"[..], Blind::FileTransfer),
            (b"\x1b[?1049hless\x1b[?1049l", Blind::FullScreen),
            (b"xxxxxxxx\r\n\r\n\x1b[2A", Blind::Redrawn),
            (b"\x1b]0;never closed\r\n", Blind::Redrawn),
            (b"a\r\nb\x1b[A\r\nc\r\n", Blind::Redrawn),
            (b"a\r\nb\r\nPassword:\xff", Blind::NotText),
            (b"\x1bPdevice string", Blind::Redrawn),
            (b"ok\r\nPassword:\xff\r\n", Blind::NotText),
            (b"Pax\x08ssword:\xef\xbf\xbd", Blind::NotText),
        ] {
            assert_eq!(after(output, "rm f"), Some(blind), "{output:?}");
        }
    }

    #[test]
    fn colours_progress_bars_and_other_character_sets_cost_no_shell() {
        for output in
            ["\x1b[1;31m中文\x1b(B\x1b[m\r\n".as_bytes(), b"1%\r\x1b[K2%\x08\x1b]0;title\x07", b"a\r\n\xd6\xd0"]
        {
            assert_eq!(after(output, "grep 中\t文"), None, "{output:?}");
        }
        assert_eq!(after(b"\xd6\xd0", "rm f\u{3000}"), Some(Blind::NotText));
    }

    #[test]
    fn only_our_prompt_may_follow_ctrl_c() {
        for (unsubmitted, shown, blind) in [("", "^C\r\n", false), ("", "^Ckill\r\n", true), ("rm f", "^C\r\n", true)] {
            let mut watch = Watch::default();
            watch.note_interrupt(unsubmitted);
            watch.feed(format!("{shown}\x1b]777;1 2 130 /srv/kill\x07\r\ncastellan-1$ ").as_bytes());
            assert_eq!(watch.blind_to(b"", "castellan-1").is_some(), blind, "{shown:?}");
        }
    }
}
