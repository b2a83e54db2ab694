//! Just enough of a terminal to read an echo or a prompt, and to notice a full-screen program.

use memchr::memmem;

/// Above the longest line we type, with its prompt.
const MAX_TEXT_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, Default)]
enum Escape {
    #[default]
    None,
    Started,
    Sequence,
    Title,
}

/// The text a person would see: no escape sequences, with backspace and carriage return applied.
#[derive(Debug, Default)]
pub(super) struct Screen {
    text: Vec<u8>,
    row_start: usize,
    /// The cursor is at the start of a row that the next character will replace.
    returned: bool,
    escape: Escape,
    pub rang_bell: bool,
    /// Even if it has been erased since.
    pub had_text: bool,
}

impl Screen {
    pub fn of(bytes: &[u8]) -> Self {
        let mut screen = Self::default();
        screen.feed(bytes);
        screen
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.escape = match (self.escape, byte) {
                (_, 0x1b) => Escape::Started,
                (Escape::Started, b'[') => Escape::Sequence,
                (Escape::Started, b']') => Escape::Title,
                (Escape::Started, 0x20..=0x2f) => Escape::Started,
                (Escape::Sequence, 0x20..=0x3f) => Escape::Sequence,
                (Escape::Title, 0x07 | b'\n') | (Escape::Started | Escape::Sequence, _) => Escape::None,
                (Escape::Title, _) => Escape::Title,
                (Escape::None, _) => {
                    self.put(byte);
                    Escape::None
                }
            };
        }
        if self.text.len() > MAX_TEXT_BYTES {
            let excess = self.text.len() - MAX_TEXT_BYTES / 2;
            self.text.drain(..excess);
            self.row_start = self.row_start.saturating_sub(excess);
        }
    }

    fn put(&mut self, byte: u8) {
        match byte {
            b'\r' => self.returned = true,
            b'\n' => {
                self.text.push(byte);
                self.row_start = self.text.len();
                self.returned = false;
                self.had_text = true;
            }
            0x07 => self.rang_bell = true,
            0x08 => {
                let last_char = self.row().iter().rposition(|byte| byte & 0xc0 != 0x80);
                self.text.truncate(self.row_start + last_char.unwrap_or(0));
            }
            b'\t' | 0x20..=0x7e | 0x80.. => {
                if std::mem::take(&mut self.returned) {
                    self.text.truncate(self.row_start);
                }
                self.text.push(byte);
                self.had_text = true;
            }
            _ => {}
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.text).into_owned()
    }

    pub fn row(&self) -> &[u8] {
        &self.text[self.row_start..]
    }

    pub fn has_several_rows(&self) -> bool {
        self.row_start > 0
    }
}

/// Terminal modes that a command's output switched on.
#[derive(Debug, Default)]
pub(super) struct Modes {
    /// The last bytes seen, in case a sequence spans two reads.
    carry: Vec<u8>,
    alternate_screen: bool,
    /// Cursor keys were claimed, as `top` does without leaving the normal screen.
    pub wants_keys: bool,
    /// A program scrolls the screen itself, from its first row.
    scrolls: bool,
}

impl Modes {
    const LONGEST: usize = 12;

    pub fn feed(&mut self, bytes: &[u8]) {
        let mut seam = std::mem::take(&mut self.carry);
        seam.extend(bytes.iter().take(Self::LONGEST));
        self.scan(&seam);
        self.scan(bytes);
        let recent = if bytes.len() < Self::LONGEST { &seam[..] } else { bytes };
        self.carry = recent[recent.len().saturating_sub(Self::LONGEST)..].to_vec();
    }

    fn scan(&mut self, bytes: &[u8]) {
        // tmux in control mode draws nothing, and takes what is typed for its own commands.
        if memmem::find(bytes, b"\x1bP1000p").is_some() {
            self.scrolls = true;
            self.wants_keys = true;
        }
        for start in memmem::find_iter(bytes, b"\x1b[") {
            let rest = &bytes[start + 2..];
            let (mode, rest) = rest.split_at(rest.iter().take_while(|byte| (b'0'..=b'?').contains(byte)).count());
            match (mode, rest.first()) {
                (b"?1049" | b"?1048" | b"?1047" | b"?47", Some(&set @ (b'h' | b'l'))) => {
                    self.alternate_screen = set == b'h';
                    self.scrolls &= self.alternate_screen;
                }
                (b"?1", Some(b'h')) => self.wants_keys = true,
                (_, Some(b'r')) => self.scrolls = mode.starts_with(b"1;"),
                _ => {}
            }
        }
    }

    pub fn is_full_screen(&self) -> bool {
        self.alternate_screen || self.may_be_multiplexer()
    }

    /// tmux and screen do this even when they are set to stay off the alternate screen. So do most editors.
    pub fn may_be_multiplexer(&self) -> bool {
        self.scrolls && (self.wants_keys || self.alternate_screen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_and_escapes_leave_what_a_person_sees() {
        let screen = Screen::of(b"old\r\x1b[K\x1b]0;title\x07e\x08echo \xe4\xb8\xad\x08 \x08_x\x1b(B\x1b[6n");
        assert_eq!(screen.text(), "echo _x");
        assert!(!screen.rang_bell);
    }

    #[test]
    fn modes_are_seen_across_any_cut() {
        let (on, off) = (b"text\x1b[?1049hmore".as_slice(), b"\x1b[?1049l".as_slice());
        for size in 1..on.len() {
            let mut modes = Modes::default();
            on.chunks(size).for_each(|chunk| modes.feed(chunk));
            assert!(modes.is_full_screen(), "chunks of {size}");
            off.chunks(size).for_each(|chunk| modes.feed(chunk));
            assert!(!modes.is_full_screen(), "chunks of {size}");
            b"\x1b[?1h\x1b=\x1b[1;50r".chunks(size).for_each(|chunk| modes.feed(chunk));
            assert!(modes.may_be_multiplexer(), "chunks of {size}");
        }
    }
}
