//! Turns a regular expression into the part of POSIX's extended syntax that every awk and sed reads alike.
//!
//! The hosts match bytes, in lines whose tabs and other control characters have become spaces.

use castellan_policy::quote;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassBytes, Hir, HirKind, Look, Repetition};

/// Of the pattern as it is given, and as it is typed with its counted repeats written out.
const MAX_BYTES: usize = 500;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("is not a regular expression ({0}); put a backslash before punctuation that stands for itself")]
    Syntax(String),
    #[error("is longer than {MAX_BYTES} bytes, once its counted repeats are written out")]
    TooLong,
    #[error(r"may have `\b` only at its start or end, and no other assertion but `^` and `$`")]
    Assertion,
    #[error("is matched against one line at a time, so it cannot ask for a line break or a control character")]
    Unprintable,
}

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    pub posix: String,
    /// It has no capital letter, and is to be matched against the line in lower case.
    pub ignores_case: bool,
}

/// Whether a part of the pattern is the first, or the last, that a match passes through.
#[derive(Clone, Copy)]
struct Place {
    is_first: bool,
    is_last: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        if text.len() > MAX_BYTES {
            return Err(PatternError::TooLong);
        }
        let parsed = ParserBuilder::new().unicode(false).utf8(false).nest_limit(40).build().parse(text);
        let tree = parsed.map_err(|error| {
            PatternError::Syntax(match error {
                regex_syntax::Error::Parse(error) => error.kind().to_string(),
                regex_syntax::Error::Translate(error) => error.kind().to_string(),
                other => other.to_string(),
            })
        })?;
        let posix = write(&tree, Place { is_first: true, is_last: true })?;
        // In brackets, the classifier does not take a pattern such as `credentials` for a file's name.
        let posix = if posix.is_empty() { "(^)".to_owned() } else { format!("({posix})") };
        if quote::always(&posix).len() > MAX_BYTES {
            return Err(PatternError::TooLong);
        }
        Ok(Self { posix, ignores_case: !has_capital(&tree) })
    }
}

/// Whether it asks for a capital letter where the small one would not do.
fn has_capital(tree: &Hir) -> bool {
    match tree.kind() {
        HirKind::Literal(bytes) => bytes.0.iter().any(u8::is_ascii_uppercase),
        HirKind::Class(Class::Bytes(class)) => {
            (b'A'..=b'Z').any(|capital| holds(class, capital) && !holds(class, capital.to_ascii_lowercase()))
        }
        HirKind::Class(Class::Unicode(class)) => class.iter().any(|range| range.start() <= 'Z' && range.end() >= 'A'),
        other => other.subs().iter().any(has_capital),
    }
}

fn holds(class: &ClassBytes, byte: u8) -> bool {
    class.iter().any(|range| (range.start()..=range.end()).contains(&byte))
}

fn write(tree: &Hir, place: Place) -> Result<String, PatternError> {
    let text = match tree.kind() {
        HirKind::Empty => String::new(),
        HirKind::Literal(bytes) => {
            let text = str::from_utf8(&bytes.0).map_err(|_| PatternError::Unprintable)?;
            text.chars().map(literal).collect::<Result<String, _>>()?
        }
        HirKind::Class(Class::Bytes(class)) => {
            let has = |byte: u8| holds(class, byte);
            bracket(|byte| has(byte) || (byte == b' ' && has(b'\t') && !has(0x80)), has(0x80))?
        }
        // The parser makes this of a choice between single characters.
        HirKind::Class(Class::Unicode(class)) => {
            let members = class.iter().flat_map(|range| range.start()..=range.end()).take(MAX_BYTES);
            format!("({})", members.map(literal).collect::<Result<Vec<_>, _>>()?.join("|"))
        }
        HirKind::Look(Look::Start | Look::StartLF) => "^".to_owned(),
        HirKind::Look(Look::End | Look::EndLF) => "$".to_owned(),
        HirKind::Look(Look::WordAscii | Look::WordStartAscii) if place.is_first => "(^|[^0-9A-Z_a-z])".to_owned(),
        HirKind::Look(Look::WordAscii | Look::WordEndAscii) if place.is_last => "([^0-9A-Z_a-z]|$)".to_owned(),
        HirKind::Look(_) => return Err(PatternError::Assertion),
        HirKind::Capture(group) => write(&group.sub, place)?,
        HirKind::Repetition(repetition) => repeat(repetition)?,
        HirKind::Concat(parts) => {
            let written = parts.iter().enumerate().map(|(at, part)| {
                let is_last = place.is_last && at + 1 == parts.len();
                write(part, Place { is_first: place.is_first && at == 0, is_last })
            });
            written.collect::<Result<String, _>>()?
        }
        HirKind::Alternation(choices) => {
            let mut written = choices.iter().map(|choice| write(choice, place)).collect::<Result<Vec<_>, _>>()?;
            // POSIX has no empty choice.
            written.retain(|choice| !choice.is_empty());
            match written.len() {
                0 => String::new(),
                count if count < choices.len() => format!("({})?", written.join("|")),
                _ => format!("({})", written.join("|")),
            }
        }
    };
    if text.len() > MAX_BYTES { Err(PatternError::TooLong) } else { Ok(text) }
}

/// Written out, because mawk has no `{2,3}`.
fn repeat(repetition: &Repetition) -> Result<String, PatternError> {
    let inner = write(&repetition.sub, Place { is_first: false, is_last: false })?;
    let is_single = inner.len() == 1 || matches!(repetition.sub.kind(), HirKind::Class(_));
    let least = repetition.min as usize;
    if inner.is_empty() {
        return Ok(inner);
    }
    if repetition.max.unwrap_or(repetition.min) as usize > MAX_BYTES {
        return Err(PatternError::TooLong);
    }
    let one = if is_single { inner } else { format!("({inner})") };
    Ok(match repetition.max {
        None if least == 0 => one + "*",
        None => one.repeat(least) + "+",
        Some(most) => one.repeat(least) + &format!("{one}?").repeat((most as usize).saturating_sub(least)),
    })
}

fn literal(c: char) -> Result<String, PatternError> {
    Ok(match c {
        '\t' => " ".to_owned(),
        '\\' | '^' | '[' => format!(r"\{c}"),
        '.' | '*' | '+' | '?' | '(' | ')' | '{' | '}' | '|' | '$' | '/' => format!("[{c}]"),
        _ if c.is_control() => return Err(PatternError::Unprintable),
        _ => c.to_string(),
    })
}

/// A class that holds the bytes beyond ASCII is written as the negation of what it lacks.
fn bracket(has: impl Fn(u8) -> bool, is_negated: bool) -> Result<String, PatternError> {
    let members = Vec::from_iter((b' '..=b'~').filter(|byte| has(*byte) != is_negated).map(char::from));
    match members[..] {
        [] if is_negated => return Ok(".".to_owned()),
        [] => return Err(PatternError::Unprintable),
        [only] if !is_negated => return literal(only),
        ['-', '^'] if !is_negated => return Ok("[-^]".to_owned()),
        // Programs disagree on a backslash before the closing bracket, so the classifier refuses it in sed.
        ['\\', ']'] if !is_negated => return Ok(r"(\\|])".to_owned()),
        ['\\'] => return Ok(r"([^\\ ]| )".to_owned()),
        ['\\', ']'] => return Ok(r"([^]\\ ]| )".to_owned()),
        _ => {}
    }
    let mut text = String::from(if is_negated { "[^" } else { "[" });
    // These mean themselves only in certain places. Some programs read `\\` as one backslash, and some as two.
    let special = |c: char, written: &'static str| if members.contains(&c) { written } else { "" };
    text.extend([special(']', "]"), special('\\', r"\\")]);
    let plain = Vec::from_iter(members.iter().copied().filter(|c| !r"]\[^-".contains(*c)));
    for run in plain.chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && *a as u8 + 1 == *b as u8)
    {
        match run {
            [first, _, .., last] => text.extend([*first, '-', *last]),
            _ => text.extend(run),
        }
    }
    text.extend([special('[', "["), special('^', "^"), special('-', "-"), "]"]);
    Ok(text)
}
