//! Reads OpenSSH's text files. Blocks.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

const MAX_BYTES: u64 = 64 * 1024 * 1024;

/// `None` if there is no such file. An error says what is wrong with it.
pub(super) fn read(path: &Path) -> Result<Option<String>, String> {
    read_bytes(path)?.map(|bytes| text_of(&bytes)).transpose()
}

pub(super) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        // A dangling link stands for a file that someone meant to be read.
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(error.to_string()),
        Ok(length) if length as u64 > MAX_BYTES => Err("it is larger than 64 MiB".into()),
        Ok(_) => Ok(Some(bytes)),
    }
}

/// Refuses what OpenSSH would misread too. Making sense of it here would leave `ssh -G` with another idea of the file.
pub(super) fn text_of(bytes: &[u8]) -> Result<String, String> {
    // PowerShell's `>>` appends UTF-16 without a mark. A run of NULs, as a crash leaves it, hides nothing.
    let has_wide_text = || bytes.contains(&0) && bytes.windows(4).any(|four| matches!(four, [1..=255, 0, 1..=255, 0]));
    if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") || has_wide_text() {
        return Err("it is saved as UTF-16, wholly or in part, and OpenSSH reads only UTF-8; save it as that".into());
    }
    if bytes.starts_with(br"{\rtf") {
        return Err("it is saved as rich text (RTF); save it as plain text".into());
    }
    let text = String::from_utf8_lossy(bytes).into_owned();
    for (line, number) in text.lines().zip(1..) {
        let problem = match line.trim().chars().find(|c| matches!(c, '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')) {
            None => continue,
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
