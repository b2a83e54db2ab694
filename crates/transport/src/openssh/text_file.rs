//! Reads OpenSSH's text files.

use std::io::ErrorKind;
use std::path::Path;

use castellan_system::text;

const MAX_BYTES: u64 = 64 * 1024 * 1024;

/// `None` if there is no such file. An error says what is wrong with it.
pub(super) fn read(path: &Path) -> Result<Option<String>, String> {
    read_bytes(path)?.map(|bytes| text_of(&bytes)).transpose()
}

pub(super) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>, String> {
    match text::read_bytes(path, MAX_BYTES) {
        // A dangling link stands for a file that someone meant to be read.
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        read => read.map(Some).map_err(|error| error.to_string()),
    }
}

/// Refuses a file that OpenSSH would misread. If we read it leniently, we and `ssh -G` would disagree about it.
pub(super) fn text_of(bytes: &[u8]) -> Result<String, String> {
    if bytes.starts_with(br"{\rtf") {
        return Err("it is saved as rich text (RTF); save it as plain text".into());
    }
    let text = String::from_utf8_lossy(bytes).into_owned();
    for (line, number) in text.lines().zip(1..) {
        // A crash can leave NULs before a line, where they hide nothing.
        let problem = match line
            .trim_start_matches('\0')
            .trim()
            .chars()
            .find(|c| matches!(c, '\0' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}'))
        {
            None => continue,
            Some('\0') => "holds NUL bytes, as UTF-16 does, and OpenSSH reads only UTF-8; save it as that",
            Some('\r') => "ends in CR alone, which OpenSSH does not take for a line end; save it with LF line ends",
            Some(_) => "ends in a Unicode line separator, which OpenSSH does not know; save it with LF line ends",
        };
        return Err(format!("line {number} {problem}"));
    }
    Ok(text)
}

/// Another program's or a server's words, fit to quote in one line.
pub(super) fn quotable(text: &str) -> String {
    const MAX_CHARS: usize = 600;
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(MAX_CHARS).collect()
}
