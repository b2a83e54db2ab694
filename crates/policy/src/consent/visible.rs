//! Makes text safe to show a person who must judge it.

use std::fmt::Write;

/// Spells out every character that a screen would hide, or that would move or reorder the text around it.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for (index, c) in text.char_indices() {
        match c {
            // Text that merely looks like one of our spellings must not pass for it.
            '<' if ["<LF>", "<TAB>", "<U+"].iter().any(|spelling| text[index..].starts_with(spelling)) => {
                shown.push_str("<U+003C>");
            }
            '\n' => shown.push_str("<LF>"),
            '\t' => shown.push_str("<TAB>"),
            c if c.is_control() || (c.is_whitespace() && c != ' ') || is_invisible(c) => {
                let _ = write!(shown, "<U+{:04X}>", u32::from(c));
            }
            c => shown.push(c),
        }
    }
    shown
}

/// The same, but line feeds and tabs stay, since files and output are read by their layout.
pub fn visible_lines(text: &str) -> String {
    let line = |line: &str| Vec::from_iter(line.split('\t').map(visible)).join("\t");
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}

/// Unicode's default-ignorable code points, which include the direction marks, and the blank Braille cell.
fn is_invisible(c: char) -> bool {
    matches!(u32::from(c),
        0xAD | 0x34F | 0x61C | 0x115F..=0x1160 | 0x17B4..=0x17B5 | 0x180B..=0x180F | 0x200B..=0x200F | 0x202A..=0x202E
        | 0x2060..=0x206F | 0x2800 | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF | 0xFFA0 | 0xFFF0..=0xFFFB | 0x1BCA0..=0x1BCA3
        | 0x1D173..=0x1D17A | 0xE0000..=0xE0FFF)
}

#[cfg(test)]
mod tests {
    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(super::visible("rm \u{202e}a\u{a0}中\n\x1b[2K"), "rm <U+202E>a<U+00A0>中<LF><U+001B>[2K");
        assert_eq!(super::visible("cat <in <LF>out"), "cat <in <U+003C>LF>out");
    }
}
