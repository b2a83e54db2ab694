//! What the parser understands. Control flow is flattened: every branch is assumed to run.

/// Syntax outside the subset that all supported shells read alike; names the construct.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Opaque(pub &'static str);

#[derive(Debug)]
pub(crate) struct Script {
    pub list: List,
    /// Here-document bodies, indexed by [`Redirect::Document`].
    pub documents: Vec<Word>,
}

pub(crate) type List = Vec<Chain>;
pub(crate) type Pipeline = Vec<Command>;
pub(crate) type Word = Vec<Part>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub(crate) struct Chain {
    pub pipelines: Vec<Pipeline>,
    pub background: bool,
}

#[derive(Debug)]
pub(crate) struct Command {
    pub body: Body,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub(crate) enum Body {
    /// `NAME=value program argument…`; either part may be missing.
    Simple { assignments: Vec<(String, Word)>, words: Vec<Word> },
    /// A group, subshell, `if`, `while`, `until` or `case`: the words it expands and the lists it may run.
    Compound { words: Vec<Word>, lists: Vec<List> },
    /// `for name in items`.
    For { name: String, items: Vec<Word>, list: List },
    /// `((…))`, or a counting `for` loop: the three expressions of its head, and its list.
    Counting { steps: Vec<Arithmetic>, list: List },
}

#[derive(Debug, Default)]
pub(crate) struct Arithmetic {
    /// The variables and substitutions that it evaluates.
    pub operands: Vec<Part>,
    pub assigned: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Redirect {
    Input(Word),
    Output(Word),
    /// `2>&1` or `2>&-`.
    Duplicate,
    Text(Word),
    Document(usize),
}

#[derive(Debug)]
pub(crate) enum Part {
    /// Characters that stand for themselves, or for a pattern if they are not quoted.
    Text { text: String, quoted: bool },
    /// `$name` or `${name}`.
    Variable { name: String, quoted: bool },
    /// `${name:-0}`: a variable with a number to fall back on.
    OrNumber { name: String, quoted: bool },
    /// `${name:-operand}` and other forms that only transform a value.
    Derived { operand: String, quoted: bool },
    /// `$'…'`, undecoded. dash reads it as `$` and a plain quotation.
    Escapes(String),
    /// `$((…))` over these operands, or a special parameter that is always a number.
    Number(Vec<Part>),
    /// `$(…)` or backticks.
    Substitution { list: List, quoted: bool },
    /// `<(…)`.
    Process(List),
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && !text.starts_with(|c: char| c.is_ascii_digit()) && text.bytes().all(is_name_byte)
}

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
