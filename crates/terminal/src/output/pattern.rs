//! A budget's regular expression.

use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_syntax::hir::{Hir, HirKind, LookSet, Repetition};

const MAX_AUTOMATON_BYTES: usize = 2 << 20;

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    exact: Regex,
    /// The same without its word boundaries, which on text that is not ASCII need an engine many times as slow.
    /// It matches wherever `exact` does, and so rules most lines out.
    loose: Option<Regex>,
}

impl Pattern {
    /// An error says what is wrong with `text`.
    pub fn new(text: &str) -> Result<Self, String> {
        let parsed = regex_syntax::parse(text).map_err(|error| error.to_string())?;
        let build = |parsed: &Hir| {
            let config = Regex::config().nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
            Regex::builder().configure(config).build_from_hir(parsed).map_err(|error| match error.size_limit() {
                Some(limit) => format!("it needs more than {limit} bytes once compiled"),
                None => error.to_string(),
            })
        };
        let exact = build(&parsed)?;
        let has_boundaries = parsed.properties().look_set().contains_word_unicode();
        Ok(Self { exact, loose: has_boundaries.then(|| build(&without_boundaries(&parsed)).ok()).flatten() })
    }

    /// Where the first match starts.
    pub fn find(&self, input: Input<'_>) -> Option<usize> {
        if self.loose.as_ref().is_some_and(|loose| !loose.is_match(input.clone())) {
            return None;
        }
        self.exact.find(input).map(|found| found.start())
    }
}

/// The parser limits nesting, and so this recursion.
fn without_boundaries(parsed: &Hir) -> Hir {
    match parsed.kind() {
        HirKind::Look(look) if LookSet::singleton(*look).contains_word_unicode() => Hir::empty(),
        HirKind::Repetition(repeated) => {
            Hir::repetition(Repetition { sub: Box::new(without_boundaries(&repeated.sub)), ..*repeated })
        }
        HirKind::Capture(group) => without_boundaries(&group.sub),
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(without_boundaries).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(without_boundaries).collect()),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) | HirKind::Look(_) => parsed.clone(),
    }
}
