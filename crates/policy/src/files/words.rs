//! Paths and bytes as words that can be typed at any shell.

use std::fmt::Write;

use crate::quote;

const MAX_PATH_BYTES: usize = 4096;
/// One `printf` stays well below the line that BusyBox takes.
const MAX_FORMAT_BYTES: usize = 700;
/// What surrounds the escapes of a stretch of text that is spelled out.
const SPELLING_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("it is empty")]
    Empty,
    #[error("it holds a NUL character")]
    Nul,
    #[error("it is longer than {MAX_PATH_BYTES} bytes")]
    TooLong,
}

pub fn check_path(path: &str) -> Result<(), PathError> {
    match path {
        "" => Err(PathError::Empty),
        _ if path.contains('\0') => Err(PathError::Nul),
        _ if path.len() > MAX_PATH_BYTES => Err(PathError::TooLong),
        _ => Ok(()),
    }
}

/// Any text as one word. Control characters cannot be typed, so the shell makes them.
pub(crate) fn word(text: &str) -> String {
    let is_untypeable = |c: char| c.is_control() && c != '\n';
    if !text.contains(is_untypeable) {
        return quote::if_needed(text);
    }
    let part = |part: &str| match part.char_indices().last().filter(|(_, last)| is_untypeable(*last)) {
        Some((at, _)) => format!(r#"{}"$(printf '{}')""#, quote::always(&part[..at]), octal(&part.as_bytes()[at..])),
        None => quote::always(part),
    };
    text.split_inclusive(is_untypeable).map(part).collect()
}

/// Only a leading `~` has a meaning.
pub(crate) fn path_word(path: &str, quote: fn(&str) -> String) -> String {
    match path.strip_prefix("~/").or((path == "~").then_some("")) {
        Some(below_home) => format!("~/{}", quote(below_home)),
        None => quote(path),
    }
}

pub(crate) fn octal(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "\\{byte:03o}");
        text
    })
}

/// Statements that print `bytes`, a line each. Every word stays as it is, so that a bastion's filter and log see it.
/// `takes_unicode` is whether characters beyond ASCII reach the shell as the same bytes.
pub(crate) fn printed(bytes: &[u8], takes_unicode: bool) -> Vec<String> {
    let (mut statements, mut format, mut length) = (Vec::new(), String::new(), 0);
    let mut add = |text: &str, ends_line: bool| {
        if format.is_empty() && text.starts_with('-') {
            format.push_str("%s''");
        }
        // For BusyBox, other characters are spelled out later, which takes more room.
        let opens_run = !text.is_ascii() && !format.ends_with(|c: char| !c.is_ascii());
        length += if text.is_ascii() { text.len() } else { 4 * text.len() + usize::from(opens_run) * SPELLING_BYTES };
        format.push_str(text);
        // A long line is divided between words if it has any.
        let is_full = length >= MAX_FORMAT_BYTES || (text == " " && length >= MAX_FORMAT_BYTES / 2);
        if (ends_line || is_full) && !format.is_empty() {
            statements.push(format!("printf '{}'", std::mem::take(&mut format)));
            length = 0;
        }
    };
    for chunk in bytes.utf8_chunks() {
        for (at, c) in chunk.valid().char_indices() {
            let text = &chunk.valid()[at..at + c.len_utf8()];
            match c {
                '\n' => add(r"\n", true),
                '\r' => add(r"\r''", false),
                '\t' => add(r"\t''", false),
                '\\' => add(r"\\", false),
                '%' => add("%%", false),
                '\'' => add(r"'\''", false),
                ' '..='~' => add(text, false),
                _ if takes_unicode && c.is_alphanumeric() => add(text, false),
                _ => add(&(octal(text.as_bytes()) + "''"), false),
            }
        }
        chunk.invalid().iter().for_each(|byte| add(&(octal(&[*byte]) + "''"), false));
    }
    add("", true);
    statements
}
