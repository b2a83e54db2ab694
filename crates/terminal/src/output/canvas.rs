//! The rows that a program may still draw over, as a progress bar does.
//!
//! Only the unfinished row is held back, until a program shows that it draws on several. Every character is taken to be
//! one column wide.

use std::collections::VecDeque;

use super::chars::first_chars;

/// A row longer than this is passed on, and can no longer be drawn over.
const MAX_ROW_BYTES: usize = 16 * 1024;
/// How many rows are held back for a program that draws on several.
const MAX_ROWS: usize = 100;
/// The most blanks that one move of the cursor adds.
const MAX_PADDING: usize = 256;
/// Calls of [`Canvas::settle`] with no move between rows, after which the drawing is taken to be over.
const SETTLES_AFTER_DRAWING: u8 = 8;

/// Says whether a text holds a secret.
pub type SecretTest = Box<dyn Fn(&str) -> bool + Send>;

#[derive(Default)]
pub(super) struct Canvas {
    above: VecDeque<String>,
    row: String,
    /// The nearest last.
    below: Vec<String>,
    /// The cursor, as an offset into `row`, and the columns that it stands past the row's end.
    cursor: usize,
    past_end: usize,
    /// Counts down while a program draws on several rows.
    drawing: u8,
    /// The cursor has moved back in this row.
    redrawn: bool,
    /// The start of this row has been passed on.
    spilled: bool,
    /// The cursor has gone back to the row's start, from this offset.
    returned_from: Option<usize>,
    /// Row and column.
    saved: Option<(usize, usize)>,
    pub holds_secret: Option<SecretTest>,
    /// Characters other than blanks that were drawn over or erased.
    pub overwritten: u64,
}

impl Canvas {
    /// `text` may hold line feeds.
    pub fn write(&mut self, mut text: &str, out: &mut String) {
        while let Some(end) = memchr::memchr(b'\n', text.as_bytes()) {
            if self.drawing == 0 && self.row.is_empty() && self.past_end == 0 && self.returned_from.is_none() {
                let (whole, rest) = text.split_at(memchr::memrchr(b'\n', text.as_bytes()).unwrap_or(end) + 1);
                out.push_str(whole);
                text = rest;
                self.spilled = false;
                self.redrawn = false;
                break;
            }
            self.put(&text[..end], out);
            self.next_row(out);
            text = &text[end + 1..];
        }
        self.put(text, out);
    }

    fn put(&mut self, text: &str, out: &mut String) {
        if text.is_empty() {
            return;
        }
        if let Some(drawn) = self.returned_from.take() {
            if self.spilled {
                out.extend([&std::mem::take(&mut self.row), "\n"]);
                self.cursor = 0;
                self.spilled = false;
            } else if self.holds_secret.as_ref().is_some_and(|test| self.row.get(..drawn).is_some_and(test)) {
                // With its name drawn over, a secret would no longer be recognised.
                self.erase_row(2);
            }
        }
        self.row.extend(std::iter::repeat_n(' ', self.past_end));
        self.cursor += std::mem::take(&mut self.past_end);
        let rest = &self.row[self.cursor..];
        let covered = if rest.is_empty() { rest } else { first_chars(rest, text.chars().count()) };
        self.overwritten += visible(covered);
        self.row.replace_range(self.cursor..self.cursor + covered.len(), text);
        self.cursor += text.len();
        if self.row.len() > MAX_ROW_BYTES && self.cursor == self.row.len() {
            self.spill(out);
        }
    }

    fn next_row(&mut self, out: &mut String) {
        if self.drawing == 0 || self.spilled {
            out.extend([&self.row, "\n"]);
            self.row.clear();
        } else {
            self.above.push_back(std::mem::replace(&mut self.row, self.below.pop().unwrap_or_default()));
            if let Some(top) = (self.above.len() > MAX_ROWS).then(|| self.above.pop_front()).flatten() {
                out.extend([&top, "\n"]);
            }
        }
        self.spilled = false;
        self.redrawn = false;
        self.arrive(0);
    }

    /// Puts the cursor in a row that it has just reached.
    fn arrive(&mut self, column: usize) {
        self.cursor = first_chars(&self.row, column).len();
        self.past_end = (column - self.row[..self.cursor].chars().count()).min(MAX_PADDING);
        self.returned_from = (!self.row.is_empty()).then_some(self.row.len());
    }

    pub fn column(&self) -> usize {
        self.row[..self.cursor].chars().count() + self.past_end
    }

    pub fn move_to_column(&mut self, column: usize) {
        let (from, returned_from) = (self.cursor, self.returned_from);
        self.arrive(column);
        self.returned_from = returned_from.or((column == 0).then_some(from));
        self.redrawn |= self.cursor < from || column == 0;
    }

    pub fn move_left(&mut self, columns: usize) {
        let in_row = columns.saturating_sub(self.past_end);
        self.past_end = self.past_end.saturating_sub(columns);
        match self.row[..self.cursor].char_indices().rev().take(in_row).last() {
            Some((0, _)) if !self.spilled => self.move_to_column(0),
            Some((offset, _)) => {
                self.cursor = offset;
                self.redrawn = true;
            }
            None => {}
        }
    }

    /// From now on finished rows are held back too.
    pub fn expect_drawing(&mut self) {
        self.drawing = SETTLES_AFTER_DRAWING;
    }

    /// Goes to a row, counted from the first that is still held, or as near to it as it can.
    pub fn move_to_row(&mut self, row: usize, out: &mut String) {
        let column = self.column();
        if self.spilled {
            self.next_row(out);
        }
        self.expect_drawing();
        while self.above.len() > row
            && let Some(previous) = self.above.pop_back()
        {
            self.below.push(std::mem::replace(&mut self.row, previous));
        }
        while self.above.len() < row.min(MAX_ROWS) {
            self.next_row(out);
        }
        self.arrive(column);
    }

    pub fn save_cursor(&mut self) {
        self.expect_drawing();
        self.saved = Some((self.row_number(), self.column()));
    }

    pub fn restore_cursor(&mut self, out: &mut String) {
        if let Some((row, column)) = self.saved {
            self.move_to_row(row, out);
            self.move_to_column(column);
        }
    }

    pub fn row_number(&self) -> usize {
        self.above.len()
    }

    /// 0 erases from the cursor on, 1 up to it, and 2 all.
    pub fn erase_row(&mut self, mode: usize) {
        let column = if mode == 0 { 0 } else { self.column() };
        let range = match mode {
            0 => self.cursor..self.row.len(),
            1 => 0..self.cursor,
            _ => 0..self.row.len(),
        };
        self.overwritten += visible(&self.row[range.clone()]);
        let blanks = if range.end < self.row.len() { column } else { 0 };
        self.row.replace_range(range, &" ".repeat(blanks));
        if mode != 0 {
            let returned_from = self.returned_from.filter(|_| self.spilled);
            self.arrive(column);
            self.returned_from = returned_from;
        }
    }

    /// The same for all rows that are held.
    pub fn erase_screen(&mut self, mode: usize) {
        self.erase_row(mode);
        if mode != 1 {
            self.overwritten += self.below.drain(..).map(|row| visible(&row)).sum::<u64>();
        }
        if mode != 0 {
            self.overwritten += self.above.drain(..).map(|row| visible(&row)).sum::<u64>();
        }
    }

    /// Passes on what is unlikely to be drawn over any more, so that a reader sees a question or a row of dots.
    pub fn settle(&mut self, out: &mut String) {
        self.drawing = self.drawing.saturating_sub(1).max(u8::from(self.below.iter().any(|row| !row.is_empty())));
        if self.drawing == 0 {
            self.below.clear();
            self.above.drain(..).for_each(|row| out.extend([&row, "\n"]));
            if !self.redrawn {
                self.spill(out);
            }
        }
    }

    fn spill(&mut self, out: &mut String) {
        self.spilled |= !self.row.is_empty();
        self.take_all(out);
    }

    /// Passes everything on.
    pub fn take_all(&mut self, out: &mut String) {
        out.push_str(&self.held());
        self.above.clear();
        self.row.clear();
        self.below.clear();
        self.cursor = 0;
        self.returned_from = None;
    }

    pub fn is_holding(&self) -> bool {
        !(self.above.is_empty() && self.row.is_empty() && self.below.is_empty())
    }

    pub fn held(&self) -> String {
        // Of the empty rows that the cursor has only passed through, one stands for the last row's line end.
        let unused = self.below.iter().take_while(|row| row.is_empty()).count();
        let line_end = unused > 0 && (unused < self.below.len() || !self.row.is_empty());
        let rows =
            self.above.iter().chain([&self.row]).chain(self.below[unused - usize::from(line_end)..].iter().rev());
        rows.map(String::as_str).collect::<Vec<_>>().join("\n")
    }
}

fn visible(text: &str) -> u64 {
    text.chars().filter(|character| *character != ' ').count() as u64
}
