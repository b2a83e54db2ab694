//! Turns terminal bytes into the text that a terminal would be showing.

use super::canvas::{Canvas, SecretTest};
use crate::Charset;
use crate::tokens::{Token, Tokenizer};

/// What cleaning had to change, apart from escape sequences and line ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    pub charset: Charset,
    /// Bytes that were not in that character set and became U+FFFD.
    pub invalid_bytes: u64,
    /// Bytes of control characters that were dropped.
    pub control_bytes: u64,
    /// Characters that were drawn over or erased, as by a progress bar.
    pub overwritten_chars: u64,
    /// Whether a NUL was seen.
    pub binary: bool,
}

/// Gives UTF-8 text with LF line ends, and no escape sequences or other controls but tabs.
///
/// A row that is drawn again and again comes out once, as it was last. Where several rows are, their first drawing may
/// come out as well: it was passed on before anything showed that it was a drawing.
#[derive(Default)]
pub struct Cleaner {
    tokenizer: Tokenizer,
    canvas: Canvas,
    flags: Flags,
}

impl Cleaner {
    /// A row that holds a secret is erased whole before it is drawn over.
    pub fn guarding(holds_secret: SecretTest) -> Self {
        let mut cleaner = Self::default();
        cleaner.canvas.holds_secret = Some(holds_secret);
        cleaner
    }

    /// For the bytes that follow.
    pub fn set_charset(&mut self, charset: Charset) {
        self.tokenizer = Tokenizer::new(charset);
        self.flags.charset = charset;
    }

    /// Appends the text of `bytes` to `out`, except what may yet be drawn over.
    pub fn push(&mut self, bytes: &[u8], out: &mut String) {
        self.feed(bytes, false, out);
    }

    /// To be called a few times a second while it [is holding](Self::is_holding) text back.
    pub fn settle(&mut self, out: &mut String) {
        self.canvas.settle(out);
    }

    pub fn is_holding(&self) -> bool {
        self.canvas.is_holding()
    }

    /// The text that is held back, as it stands.
    pub fn held(&self) -> String {
        self.canvas.held()
    }

    /// Ends the stream: a character that was cut short becomes U+FFFD.
    pub fn finish(&mut self, out: &mut String) {
        self.feed(&[], true, out);
        self.canvas.take_all(out);
        self.set_charset(self.flags.charset);
    }

    pub fn flags(&self) -> Flags {
        Flags { overwritten_chars: self.canvas.overwritten, ..self.flags }
    }

    fn feed(&mut self, bytes: &[u8], last: bool, out: &mut String) {
        let Self { tokenizer, canvas, flags } = self;
        tokenizer.feed(bytes, last, &mut |token| match token {
            Token::Text(text) => canvas.write(text, out),
            Token::Invalid(bytes) => flags.invalid_bytes += bytes as u64,
            // In binary data these bytes mean nothing, and must not hide the text around them.
            Token::Control('\r') if !flags.binary => canvas.move_to_column(0),
            Token::Control('\x08') if !flags.binary => canvas.move_left(1),
            Token::Sequence(parameters, action) if !flags.binary => draw(canvas, parameters, action, out),
            Token::Escape('7') if !flags.binary => canvas.save_cursor(),
            Token::Escape('8') if !flags.binary => canvas.restore_cursor(out),
            Token::Control('\r') | Token::Sequence(..) | Token::Escape(_) => {}
            Token::Control(control) => {
                flags.control_bytes += control.len_utf8() as u64;
                flags.binary |= control == '\0';
            }
            // What a title or device string swallowed without ever ending may have been real text.
            Token::Unfinished(bytes) => flags.control_bytes += bytes as u64,
        });
    }
}

fn draw(canvas: &mut Canvas, parameters: &str, action: char, out: &mut String) {
    let mut numbers = parameters.split(';').map(|number| number.parse::<u16>().map_or(0, usize::from));
    let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    let count = first.max(1);
    match action {
        'A' | 'F' => canvas.move_to_row(canvas.row_number().saturating_sub(count), out),
        'B' | 'E' => canvas.move_to_row(canvas.row_number() + count, out),
        'H' | 'f' => canvas.move_to_row(count - 1, out),
        'C' => canvas.move_to_column(canvas.column() + count),
        'D' => canvas.move_left(count),
        'G' => canvas.move_to_column(count - 1),
        's' => canvas.save_cursor(),
        'u' if parameters.is_empty() => canvas.restore_cursor(out),
        'K' => canvas.erase_row(first),
        'J' if first < 3 => canvas.erase_screen(first),
        // Hiding the cursor is how most programs begin to draw.
        'l' if parameters == "?25" => canvas.expect_drawing(),
        _ => {}
    }
    match action {
        'E' | 'F' => canvas.move_to_column(0),
        'H' | 'f' => canvas.move_to_column(second.saturating_sub(1)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tokens::MAX_SEQUENCE_BYTES;

    fn clean(bytes: &[u8], step: usize) -> (String, Flags) {
        let (mut cleaner, mut out) = (Cleaner::default(), String::new());
        bytes.chunks(step).for_each(|chunk| cleaner.push(chunk, &mut out));
        cleaner.finish(&mut out);
        (out, cleaner.flags())
    }

    #[test]
    fn leaves_only_the_text() {
        for (raw, expected) in [
            ("a\r\nb\r\r\nc\n\ne\r\n\r\nf\r", "a\nb\nc\n\ne\n\nf"),
            ("up\x1b[6G[ ok ]\x1b[K\nb", "up   [ ok ]\nb"),
            ("\ta  \r\n磁盘 ° ", "\ta  \n磁盘 ° "),
            ("\x1b[1;31mred\x1b[0m\x1b[?2004h", "red"),
            ("\x1b]0;标题\x07a\x1b]8;;http://x\x1b\\b\x1bP+q\x1b\\c", "abc"),
            ("\x1b(Ba\x1b=b\x1b7c\x1b", "abc"),
            ("\x1b[12\nnext\x1b中", "\nnext中"),
        ] {
            for step in [1, 2, 100] {
                assert_eq!(clean(raw.as_bytes(), step), (expected.to_owned(), Flags::default()), "{raw:?}");
            }
        }
    }

    #[test]
    fn what_is_drawn_over_is_left_out_and_counted() {
        for (raw, expected, overwritten) in [
            ("start\n 10%\r 50%\r100%\r\ndone\n", "start\n100%\ndone\n", 6),
            ("a long text\rshort", "shortg text", 4),
            ("a long text\r\x1b[Kshort\n", "short\n", 9),
            ("old\x1b[2K\x1b[1G新的\r好", "好的", 4),
            ("wait |\x08/\x08-\x08ok", "wait ok", 3),
            ("\x1b[?25la 1\r\nb 1\r\n\x1b[2Aa 2\r\nb 2\r\n\x1b[1Fb 3\x1b[1Eend", "a 2\nb 3\nend", 6),
            ("a 1\n\x1b[Aa 2\n\x1b[Aa 3\n\x1b[Aa 4\n", "a 1\na 4\n", 4),
            ("\x1b[H\x1b[2Jone\ntwo\n\x1b[H\x1b[2Jthree\n", "three\n", 6),
            ("x \x1b71\x1b82\x1b83\n", "x 3\n", 2),
            ("a\n\x1b[s\x1b[50;0f50%\x1b[2K\x1b[ub\n", "a\nb\n", 3),
            ("\0text\rmore", "textmore", 0),
        ] {
            for step in [1, 2, 100] {
                let (text, flags) = clean(raw.as_bytes(), step);
                assert_eq!((&*text, flags.overwritten_chars), (expected, overwritten), "{raw:?}");
            }
        }
    }

    #[test]
    fn an_unfinished_row_comes_out_once_it_has_settled_unless_it_is_being_redrawn() {
        let (mut cleaner, mut out) = (Cleaner::default(), String::new());
        cleaner.push(b"Waiting..", &mut out);
        assert!(out.is_empty() && cleaner.is_holding());
        cleaner.settle(&mut out);
        cleaner.push(b".\r10%\r20%", &mut out);
        cleaner.settle(&mut out);
        assert_eq!((&*out, &*cleaner.held()), ("Waiting...\n", "20%"));

        cleaner.push(b"\n\x1b[?25llog\n", &mut out);
        while cleaner.is_holding() {
            cleaner.settle(&mut out);
        }
        assert_eq!(out, "Waiting...\n20%\nlog\n");
    }

    #[test]
    fn drawing_over_a_name_does_not_expose_its_secret() {
        let (mut cleaner, mut out) = (Cleaner::guarding(Box::new(|row| row.contains("password="))), String::new());
        cleaner.push(b"password=hunter22\rport=1\n", &mut out);
        assert_eq!(out, "port=1\n");
    }

    #[test]
    fn the_hosts_character_set_is_read_across_any_cut() {
        let (mut cleaner, mut out) = (Cleaner::default(), String::new());
        cleaner.set_charset(Charset::of_locale("zh_CN.GBK").unwrap());
        b"\xca\xa7\xb0\xdc \xff\n".iter().for_each(|byte| cleaner.push(&[*byte], &mut out));
        assert_eq!((&*out, cleaner.flags().invalid_bytes), ("失败 \u{fffd}\n", 1));
    }

    #[test]
    fn an_unterminated_string_hides_only_so_much_and_is_counted() {
        let counted = Flags { control_bytes: 16, ..Flags::default() };
        assert_eq!(clean(b"\x1b]0;never closed\r\nnext", 2), ("\nnext".to_owned(), counted));
        let raw = format!("\x1b]{}", "x".repeat(5000));
        assert_eq!(clean(raw.as_bytes(), 7).0.len(), 5001 - MAX_SEQUENCE_BYTES);
    }

    #[test]
    fn counts_what_it_replaces_and_drops() {
        let (text, flags) = clean(b"\xb4\xc5a\0\x07\x7f\xc2\x9bb\xe4\xb8", 1);
        assert_eq!(text, "\u{fffd}\u{fffd}ab\u{fffd}");
        assert_eq!(flags, Flags { invalid_bytes: 4, control_bytes: 5, binary: true, ..Flags::default() });
    }

    proptest! {
        #[test]
        fn cuts_change_nothing(
            bytes in prop::collection::vec(
                prop_oneof![any::<u8>(), prop::sample::select(&b"\x1b\x1b[[]P\\\x07\x08\r\r\n\nm1278ABCDGHJK\xe4\xb8\xad\xc2\xf0\x9f"[..])],
                0..200,
            ),
            step in 1..20usize,
        ) {
            let whole = clean(&bytes, usize::MAX);
            prop_assert!(whole.0.chars().all(|c| !c.is_control() || c == '\n' || c == '\t'));
            prop_assert_eq!(clean(&bytes, step), whole);
        }

        #[test]
        fn decodes_like_the_standard_library(bytes in prop::collection::vec(0xa0..=0xffu8, 0..60), step in 1..5usize) {
            prop_assert_eq!(clean(&bytes, step).0, String::from_utf8_lossy(&bytes));
        }
    }
}
