//! The part of an output that a result shows.

use super::INLINE_CHARS;
use super::budget::{BudgetReport, CompiledBudget};
use super::chars::{char_count, newline_count};
use super::ends::Ends;
use super::filter::LineFilter;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    /// Parts of the output, with a marker for each omission unless the limit is too small to hold one.
    pub text: String,
    /// Whether anything was left out, by a filter or for lack of room.
    pub truncated: bool,
    pub total_chars: u64,
    /// A last line without a newline counts.
    pub total_lines: u64,
    pub omitted_chars: u64,
    pub budget: Option<BudgetReport>,
}

impl Excerpt {
    /// This excerpt as that of a stream with these totals, which may have gone on past what was searched.
    pub fn of_first_part(mut self, total_chars: u64, total_lines: u64) -> Self {
        if let Some(report) = self.budget.as_mut().filter(|_| total_chars > self.total_chars) {
            report.next_seq = Some(self.total_chars);
            let omitted_chars = self.omitted_chars + total_chars - self.total_chars;
            return Self { truncated: true, total_chars, total_lines, omitted_chars, ..self };
        }
        self
    }
}

/// Follows a stream and can give its excerpt at any moment.
#[derive(Clone, Debug)]
pub struct Excerpter {
    totals: Totals,
    selection: Selection,
    budget_mode: Option<String>,
}

#[derive(Clone, Debug)]
enum Selection {
    Ends(Ends),
    Lines(Box<LineFilter>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Totals {
    pub chars: u64,
    pub newlines: u64,
    line_is_open: bool,
}

/// Text with markers, and how much of the output it holds.
#[derive(Debug, Default)]
pub(super) struct Shown {
    pub text: String,
    pub chars: u64,
    pub lines: u64,
    /// How many lines matched, shown or not, if there was a pattern.
    pub matches: Option<u64>,
}

impl Excerpter {
    pub fn new(budget: Option<CompiledBudget>) -> Self {
        let budget_mode = budget.as_ref().map(CompiledBudget::mode);
        let selection = match budget {
            Some(budget) if budget.filters_lines() => Selection::Lines(Box::new(LineFilter::new(budget))),
            Some(budget) => Selection::Ends(Ends::new(budget.max_chars)),
            None => Selection::Ends(Ends::new(INLINE_CHARS)),
        };
        Self { totals: Totals::default(), selection, budget_mode }
    }

    pub fn push(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.totals.chars += char_count(text);
        self.totals.newlines += newline_count(text);
        self.totals.line_is_open = !text.ends_with('\n');
        match &mut self.selection {
            Selection::Ends(ends) => ends.push(text),
            Selection::Lines(filter) => filter.push(text),
        }
    }

    /// Lines so far; a last one without a newline counts.
    pub fn total_lines(&self) -> u64 {
        self.totals.newlines + u64::from(self.totals.line_is_open)
    }

    /// A copy whose last line has been searched, so that its excerpts take no more matching. Push nothing to it.
    pub fn ended(&self) -> Self {
        let selection = match &self.selection {
            Selection::Lines(filter) => Selection::Lines(Box::new(filter.ended().into_owned())),
            ends => ends.clone(),
        };
        Self { selection, totals: self.totals.clone(), budget_mode: self.budget_mode.clone() }
    }

    /// The excerpt of everything pushed so far.
    pub fn excerpt(&self) -> Excerpt {
        self.excerpt_within(usize::MAX)
    }

    /// The same in at most `max_chars` characters, if that is less than the budget allows.
    pub fn excerpt_within(&self, max_chars: usize) -> Excerpt {
        let total_lines = self.total_lines();
        let shown = match &self.selection {
            Selection::Ends(ends) => ends.show(&self.totals, max_chars),
            Selection::Lines(filter) => filter.show(total_lines, max_chars),
        };
        let report = |mode| BudgetReport {
            mode,
            lines_total: total_lines,
            lines_kept: shown.lines,
            lines_matched: shown.matches,
            next_seq: None,
        };
        Excerpt {
            budget: self.budget_mode.clone().map(report),
            truncated: shown.chars < self.totals.chars,
            total_chars: self.totals.chars,
            total_lines,
            omitted_chars: self.totals.chars - shown.chars,
            text: shown.text,
        }
    }
}

/// The head and tail of `text` within `max_chars`, marker included.
pub fn clip(text: &str, max_chars: usize) -> Excerpt {
    let selection = Selection::Ends(Ends::new(max_chars));
    let mut excerpter = Excerpter { totals: Totals::default(), selection, budget_mode: None };
    excerpter.push(text);
    excerpter.excerpt()
}
