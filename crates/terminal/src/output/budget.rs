//! What a caller asks to see of an output, and its checked form.
//!
//! The doc comments of [`Budget`] and its parts are published in the tools' schemas, so other remarks are plain comments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::Pattern;
use super::{INLINE_CHARS, MAX_READ_CHARS};

const MAX_PATTERN_BYTES: usize = 4096;

// The filters apply in the order of the fields.
/// Filters the lines of the whole output
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub grep: Option<Grep>,
    pub keep: Option<Keep>,
    // The most characters to show, markers included. More than `MAX_READ_CHARS` counts as that.
    pub max_chars: Option<usize>,
}

// Keeps the lines that match a regular expression, and `context` lines on each side.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grep {
    /// Regex
    #[schemars(length(max = usize::MAX))]
    pub pattern: String,
    pub context: Option<usize>,
}

// Keeps the first or last `n` lines, or the first `head` and the last `tail`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    pub mode: KeepMode,
    pub n: Option<usize>,
    pub head: Option<usize>,
    pub tail: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum KeepMode {
    All,
    Head,
    Tail,
    HeadTail,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BudgetError {
    #[error("budget.grep.pattern is not a usable regular expression: {0}")]
    Pattern(String),
    #[error("budget.grep.pattern is longer than {MAX_PATTERN_BYTES} bytes")]
    PatternTooLong,
    #[error("budget.keep with mode \"{mode}\" needs {needs}")]
    MissingCount { mode: KeepMode, needs: &'static str },
    #[error("budget.max_chars must be at least 1")]
    NoRoom,
}

/// What a budget did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BudgetReport {
    /// The line filters that were asked for, such as `grep+head_tail`, or `all`.
    pub mode: String,
    pub lines_total: u64,
    /// Lines shown, whole or in part.
    pub lines_kept: u64,
    /// With `grep`: every line that matched, including those that `keep` or the size limit left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines_matched: Option<u64>,
    /// If the search did not get to the end, the offset to go on from. The counts are of what came before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_seq: Option<u64>,
}

impl BudgetReport {
    /// Says how many lines matched, since a gap in the text may hide matches too.
    pub fn note(&self) -> Option<String> {
        let matched = self.lines_matched?;
        let rest = if matched > self.lines_kept { "; the gaps hide the other matches" } else { "" };
        let unsearched = self.next_seq.map_or_else(String::new, |next| {
            format!(
                "; the search did not get to the end: go on with jumpserver_job_read, this budget and sinceSeq={next}"
            )
        });
        let Self { lines_total, lines_kept, .. } = self;
        Some(format!("{matched} of {lines_total} lines match, and {lines_kept} lines are shown{rest}{unsearched}"))
    }
}

/// A budget that is known to be valid.
#[derive(Clone, Debug)]
pub struct CompiledBudget {
    pub(super) pattern: Option<Pattern>,
    pub(super) context: usize,
    pub(super) keep: KeepMode,
    pub(super) head: usize,
    pub(super) tail: usize,
    pub(super) max_chars: usize,
}

impl Budget {
    pub fn compile(&self) -> Result<CompiledBudget, BudgetError> {
        if self.max_chars == Some(0) {
            return Err(BudgetError::NoRoom);
        }
        let (head, tail) = self.keep.as_ref().map_or(Ok((usize::MAX, usize::MAX)), Keep::counts)?;
        Ok(CompiledBudget {
            pattern: self.grep.as_ref().map(Grep::compile).transpose()?,
            context: self.grep.as_ref().and_then(|grep| grep.context).unwrap_or(0),
            keep: self.keep.as_ref().map_or(KeepMode::All, |keep| keep.mode),
            head,
            tail,
            max_chars: self.max_chars.unwrap_or(INLINE_CHARS).min(MAX_READ_CHARS),
        })
    }
}

impl Grep {
    fn compile(&self) -> Result<Pattern, BudgetError> {
        if self.pattern.len() > MAX_PATTERN_BYTES {
            return Err(BudgetError::PatternTooLong);
        }
        Pattern::new(&self.pattern).map_err(BudgetError::Pattern)
    }
}

impl Keep {
    /// Lines to keep at the start and at the end.
    fn counts(&self) -> Result<(usize, usize), BudgetError> {
        let missing = |needs| BudgetError::MissingCount { mode: self.mode, needs };
        match self.mode {
            KeepMode::All => Ok((usize::MAX, usize::MAX)),
            KeepMode::Head => Ok((self.n.or(self.head).ok_or(missing("n"))?, 0)),
            KeepMode::Tail => Ok((0, self.n.or(self.tail).ok_or(missing("n"))?)),
            KeepMode::HeadTail => self.head.or(self.n).zip(self.tail.or(self.n)).ok_or(missing("head and tail")),
        }
    }
}

impl CompiledBudget {
    pub fn has_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    pub(super) fn filters_lines(&self) -> bool {
        self.pattern.is_some() || self.keep != KeepMode::All
    }

    pub(super) fn mode(&self) -> String {
        match (&self.pattern, self.keep) {
            (None, keep) => keep.to_string(),
            (Some(_), KeepMode::All) => "grep".to_owned(),
            (Some(_), keep) => format!("grep+{keep}"),
        }
    }
}
