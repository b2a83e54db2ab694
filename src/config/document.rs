//! From the bytes of a file, however an editor saved them, to its syntax tree.

use std::path::Path;

use castellan_system::text;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::ConfigError;

pub(super) const MAX_FILE_BYTES: u64 = 4 << 20;

/// Extensions with one possible meaning are accepted. Further escapes are not: they would mangle Windows paths.
pub(crate) const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: true,
    allow_single_quoted_strings: true,
    allow_unary_plus_numbers: true,
    allow_bare_decimal_point_numbers: true,
    allow_missing_commas: false,
    allow_hexadecimal_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. The error is the first line that is neither.
pub(super) fn decode(bytes: &[u8]) -> Result<String, usize> {
    // The manual promises UTF-16 without a mark too.
    let unmarked = match bytes {
        [_, 0, ..] => encoding_rs::UTF_16LE,
        [0, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let text = text::decode(bytes, unmarked).map_err(|error| error.line)?;
    let text = text.trim_end_matches(['\0', '\u{1a}']);
    if text.contains('\0') {
        return Err(text.split('\0').next().map_or(1, last_line));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn last_line(text: &str) -> usize {
    1 + text.matches('\n').count()
}

/// With LF line ends.
pub(super) fn read(file: &Path) -> Result<String, ConfigError> {
    let unreadable = |cause| ConfigError::Unreadable { file: file.to_owned(), cause };
    let bytes = text::read_bytes(file, MAX_FILE_BYTES).map_err(unreadable)?;
    decode(&bytes).map_err(|line| syntax(file, line, "this is not UTF-8 or UTF-16 text; save the file as UTF-8"))
}

/// The text of a file that holds one JSON object, with LF line ends.
pub(crate) fn read_text(file: &Path) -> Result<String, ConfigError> {
    let text = read(file)?;
    parse(file, &text)?;
    Ok(text)
}

/// Returns the root, which is always an object. The parser limits its depth.
pub(super) fn parse<'a>(file: &Path, text: &'a str) -> Result<ast::Value<'a>, ConfigError> {
    let at = |offset, problem: &str| syntax(file, last_line(text.get(..offset).unwrap_or(text)), problem);
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &DIALECT);
    match parsed.map_err(|error| at(error.range().start, &explain(&error, text)))?.value {
        Some(root @ ast::Value::Object(_)) => Ok(root),
        Some(root) => Err(at(root.start(), "the file must hold one JSON object, {…}")),
        None => Err(at(0, "the file is empty; write {} to use the defaults")),
    }
}

fn syntax(file: &Path, line: usize, problem: &str) -> ConfigError {
    ConfigError::Syntax { file: file.to_owned(), line, problem: problem.to_owned() }
}

/// Never quotes the text, which may be a password.
fn explain(error: &ParseError, text: &str) -> String {
    let rest = text.get(error.range().start..).unwrap_or_default();
    let hint = match error.kind() {
        ParseErrorKind::String(_) if rest.starts_with('\\') => r"; write a backslash as \\",
        _ if rest.starts_with(['“', '”', '‘', '’', '，', '：']) => {
            "; replace the curly quote or full-width punctuation by its ASCII form"
        }
        _ if rest.starts_with("```") => "; remove the lines of ``` that were copied with it",
        _ if rest.starts_with("NaN") || rest.starts_with("Infinity") => "; a number must be finite",
        _ if rest.starts_with('#') => "; a comment starts with //",
        ParseErrorKind::UnexpectedWord | ParseErrorKind::UnexpectedToken => "; text needs double quotes",
        _ => "",
    };
    format!("invalid JSON at column {}: {}{hint}", error.column_display(), error.kind())
}
