//! From the bytes of a file, however an editor saved them, to a tree that knows its line numbers.

use std::io;
use std::path::Path;

use castellan_system::text;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::ConfigError;

const MAX_FILE_BYTES: u64 = 4 << 20;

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

pub(super) struct Node {
    /// For an object's member, the line of its key.
    pub line: usize,
    pub value: Json,
}

pub(super) enum Json {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Node>),
    /// In the file's order, duplicates included.
    Object(Vec<(String, Node)>),
}

pub(super) fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    text::read_bytes(path, MAX_FILE_BYTES)
}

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

/// The text of a file that holds one JSON object, with LF line ends.
pub(crate) fn read_text(file: &Path) -> Result<String, ConfigError> {
    let bytes = read_bounded(file).map_err(|cause| ConfigError::Unreadable { file: file.to_owned(), cause })?;
    parse(file, &bytes)?;
    Ok(decode(&bytes).unwrap_or_default())
}

/// Returns the root, which is always an object.
pub(super) fn parse(file: &Path, bytes: &[u8]) -> Result<Node, ConfigError> {
    let syntax = |line, problem: &str| ConfigError::Syntax { file: file.to_owned(), line, problem: problem.to_owned() };
    let text =
        decode(bytes).map_err(|line| syntax(line, "this is not UTF-8 or UTF-16 text; save the file as UTF-8"))?;
    let lines = Lines(text.match_indices('\n').map(|(offset, _)| offset).collect());
    let parsed = jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &DIALECT)
        .map_err(|error| syntax(lines.at(error.range().start), &explain(&error, &text)))?;
    match parsed.value {
        Some(root @ ast::Value::Object(_)) => Ok(lines.convert(root.start(), root)),
        Some(root) => Err(syntax(lines.at(root.start()), "the file must hold one JSON object, {…}")),
        None => Err(syntax(1, "the file is empty; write {} to use the defaults")),
    }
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

/// The offset of each line feed.
struct Lines(Vec<usize>);

impl Lines {
    fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|line_feed| *line_feed < offset)
    }

    /// The parser's own depth limit bounds this recursion.
    fn convert(&self, start: usize, value: ast::Value<'_>) -> Node {
        let member = |member: ast::ObjectProp<'_>| {
            (member.name.as_str().trim().to_owned(), self.convert(member.range.start, member.value))
        };
        let value = match value {
            ast::Value::NullKeyword(_) => Json::Null,
            ast::Value::BooleanLit(literal) => Json::Bool(literal.value),
            ast::Value::NumberLit(literal) => Json::Number(literal.value.to_owned()),
            ast::Value::StringLit(literal) => Json::Text(literal.value.into_owned()),
            ast::Value::Array(list) => {
                Json::List(list.elements.into_iter().map(|item| self.convert(item.start(), item)).collect())
            }
            ast::Value::Object(object) => Json::Object(object.properties.into_iter().map(member).collect()),
        };
        Node { line: self.at(start), value }
    }
}
