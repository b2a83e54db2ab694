//! Selects the lines that a budget asks for.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::mem::take;

use super::budget::CompiledBudget;
use super::excerpt::Shown;
use super::line::{Line, OpenLine};
use super::render::{self, MIN_LINES_SHOWN};

#[derive(Clone, Debug)]
pub(super) struct LineFilter {
    budget: CompiledBudget,
    open: OpenLine,
    lines_seen: u64,
    matches: u64,
    /// Lines that become context if a match follows.
    before: Lines,
    /// Context lines still to be kept after the last match.
    after: usize,
    head: Lines,
    tail: Lines,
    /// A discarded line whose allocation the next one reuses.
    spare: Line,
}

impl LineFilter {
    pub fn new(budget: CompiledBudget) -> Self {
        Self {
            open: OpenLine::default(),
            lines_seen: 0,
            matches: 0,
            before: Lines::new(budget.context, budget.max_chars),
            after: 0,
            head: Lines::new(budget.head, budget.max_chars),
            tail: Lines::new(budget.tail, budget.max_chars),
            spare: Line::default(),
            budget,
        }
    }

    pub fn push(&mut self, text: &str) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            if self.is_complete() {
                return;
            }
            self.open.push(&text[start..end], &self.budget);
            self.close_line(true);
            start = end + 1;
        }
        if !self.is_complete() {
            self.open.push(&text[start..], &self.budget);
        }
    }

    /// The filter if the stream ended here.
    pub fn ended(&self) -> Cow<'_, Self> {
        let mut ended = Cow::Borrowed(self);
        if !self.open.is_empty() {
            ended.to_mut().close_line(false);
        }
        ended
    }

    /// The result if the stream, of `total_lines` lines, ended here.
    pub fn show(&self, total_lines: u64, max_chars: usize) -> Shown {
        let ended = self.ended();
        let lines: Vec<&Line> = ended.head.lines.iter().chain(&ended.tail.lines).collect();
        let matches = self.budget.pattern.as_ref().map(|_| ended.matches);
        Shown { matches, ..render::render(&lines, total_lines, &self.budget, max_chars) }
    }

    /// Whether no later line can change the selection or the count of matches.
    fn is_complete(&self) -> bool {
        self.budget.pattern.is_none() && self.budget.tail == 0 && self.head.is_full()
    }

    fn close_line(&mut self, has_newline: bool) {
        let mut line = take(&mut self.spare);
        self.open.close(&mut line, &self.budget);
        line.number = self.lines_seen;
        line.has_newline = has_newline;
        self.lines_seen += 1;
        self.matches += u64::from(line.matches());

        if line.matches() || self.budget.pattern.is_none() {
            while let Some(context) = self.before.pop() {
                self.select(context);
            }
            self.after = self.budget.context;
            self.select(line);
        } else if self.after > 0 {
            self.after -= 1;
            self.select(line);
        } else {
            self.spare = self.before.rotate(line);
        }
    }

    fn select(&mut self, line: Line) {
        if self.head.is_full() {
            self.spare = self.tail.rotate(line);
        } else {
            self.head.push(line);
        }
    }
}

/// At most `max_lines` lines, and barely more than fit in `max_chars`.
#[derive(Clone, Debug)]
struct Lines {
    lines: VecDeque<Line>,
    /// The least room that showing them all would take.
    weight: u64,
    max_lines: usize,
    max_chars: u64,
}

impl Lines {
    fn new(max_lines: usize, max_chars: usize) -> Self {
        Self { lines: VecDeque::new(), weight: 0, max_lines, max_chars: max_chars as u64 }
    }

    fn weigh(&self, line: &Line) -> u64 {
        line.chars.min(self.max_chars / MIN_LINES_SHOWN as u64) + 1
    }

    fn is_full(&self) -> bool {
        self.lines.len() >= self.max_lines || self.weight > self.max_chars
    }

    fn push(&mut self, mut line: Line) {
        // The weight counts only the text, so a short line must not keep a large allocation.
        line.text.shrink_to(2 * line.text.len() + 128);
        self.weight += self.weigh(&line);
        self.lines.push_back(line);
    }

    fn pop(&mut self) -> Option<Line> {
        let line = self.lines.pop_front()?;
        self.weight -= self.weigh(&line);
        Some(line)
    }

    /// Adds `line`, makes room by discarding the oldest lines, and returns one of those for reuse.
    fn rotate(&mut self, line: Line) -> Line {
        if self.max_lines == 0 {
            return line;
        }
        let mut discarded = Line::default();
        while self.is_full() {
            discarded = self.pop().unwrap_or_default();
        }
        self.push(line);
        discarded
    }
}
