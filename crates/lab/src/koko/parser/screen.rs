//! KoKo's rough model of a terminal. Rows never wrap, so a line that the shell wrapped comes out garbled.

use std::str::Chars;

use unicode_width::UnicodeWidthChar;

/// Stands in the second cell of a wide character.
const FILLER: char = '\0';
/// The most cells in a row, and the furthest that an escape sequence may send the cursor.
const MAX_COLUMNS: usize = 128 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CarriageReturn {
    StartsRow,
    StaysInRow,
}

pub(super) struct Screen {
    carriage_return: CarriageReturn,
    /// Never empty.
    rows: Vec<Vec<char>>,
    row: usize,
    column: usize,
    /// Nothing has been drawn since the whole screen was erased.
    erased: bool,
}

impl Screen {
    pub fn new(carriage_return: CarriageReturn) -> Self {
        Self { carriage_return, rows: vec![Vec::new()], row: 0, column: 0, erased: false }
    }

    /// Returns false where KoKo's parser crashes: the text ends inside a control sequence, or erases upwards on an
    /// erased screen.
    pub fn draw(&mut self, text: &str) -> bool {
        let mut chars = text.chars();
        while let Some(next) = chars.next() {
            match next {
                '\n' => self.next_row(),
                '\r' => {
                    self.column = 0;
                    if self.carriage_return == CarriageReturn::StartsRow {
                        self.next_row();
                    }
                }
                '\x08' => self.column = self.column.saturating_sub(1),
                '\x1b' if self.escape(&mut chars).is_none() => return false,
                _ if next.is_control() => {}
                _ => self.put(next),
            }
        }
        true
    }

    pub fn rows(&self) -> Vec<String> {
        self.rows.iter().map(|cells| text(cells)).collect()
    }

    pub fn cursor_row(&self) -> String {
        text(&self.rows[self.row])
    }

    /// Drops all but `count` of the rows above the cursor.
    pub fn keep_rows_above(&mut self, count: usize) {
        self.rows.drain(..self.row.saturating_sub(count));
        self.row = self.row.min(count);
    }

    fn next_row(&mut self) {
        self.erased = false;
        self.row += 1;
        if self.row == self.rows.len() {
            self.rows.push(Vec::new());
        }
    }

    /// A gap between the row's end and the cursor is not filled.
    fn put(&mut self, character: char) {
        self.erased = false;
        let cells = &mut self.rows[self.row];
        let (start, width) = (self.column.min(cells.len()), character.width().unwrap_or(1).max(1));
        if start + width <= MAX_COLUMNS {
            cells.resize(cells.len().max(start + width), FILLER);
            cells[start..start + width].fill(FILLER);
            cells[start] = character;
            self.column += width;
        }
    }

    fn escape(&mut self, chars: &mut Chars<'_>) -> Option<()> {
        match chars.next() {
            Some('[') => {
                let rest = chars.as_str();
                let (parameters, rest) = rest.split_at(rest.find(|next| ('@'..='~').contains(&next))?);
                *chars = rest.chars();
                let first = parameters.split(';').next().and_then(|number| number.parse().ok());
                let (action, parameter) = (chars.next()?, first.unwrap_or(0));
                if (action, parameter) == ('J', 1) && self.erased && self.carriage_return == CarriageReturn::StartsRow {
                    return None;
                }
                self.control(action, parameter);
            }
            // Only BEL ends an operating system command. Without one, its text shows.
            Some(']') => {
                if let Some((_, rest)) = chars.as_str().split_once('\x07') {
                    *chars = rest.chars();
                }
            }
            Some('(' | ')') => {
                chars.next();
            }
            _ => {}
        }
        Some(())
    }

    fn control(&mut self, action: char, parameter: usize) {
        let (count, last_row) = (parameter.clamp(1, MAX_COLUMNS), self.rows.len() - 1);
        let cells = &mut self.rows[self.row];
        let (at, length) = (self.column.min(cells.len()), cells.len());
        match (action, parameter) {
            ('A', _) => self.row = self.row.saturating_sub(count),
            ('B', _) => self.row = last_row.min(self.row + count),
            ('C', _) => self.column = MAX_COLUMNS.min(self.column + count),
            ('D', _) => self.column = self.column.saturating_sub(count),
            ('G', _) => self.column = count - 1,
            ('H', _) => {
                self.row = last_row.min(count - 1);
                self.column = 0;
            }
            // KoKo takes "erase the whole row" for "erase the whole screen".
            ('J' | 'K', 2) => *self = Self { erased: true, ..Self::new(self.carriage_return) },
            ('J', 0) => {
                cells.truncate(at);
                self.rows.truncate(self.row + 1);
            }
            ('K', 0) => cells.truncate(at),
            ('P', _) => {
                cells.drain(at..length.min(at + count));
            }
            ('@', _) if length + count <= MAX_COLUMNS => {
                cells.splice(at..at, std::iter::repeat_n(' ', count));
            }
            _ => {}
        }
    }
}

fn text(cells: &[char]) -> String {
    cells.iter().filter(|&&cell| cell != FILLER).collect()
}

#[cfg(test)]
mod tests {
    use super::CarriageReturn::*;
    use super::*;

    fn rows(carriage_return: CarriageReturn, output: &str) -> Vec<String> {
        let mut screen = Screen::new(carriage_return);
        assert!(screen.draw(output));
        screen.rows()
    }

    #[test]
    fn edits_and_escapes_leave_the_visible_text() {
        let edited = "\x1b]0;title\x07\x1b[32m$\x1b[0m e\x08echo no\x08\x08\x1b[Kyes";
        assert_eq!(rows(StaysInRow, edited), ["$ echo yes"]);
        assert_eq!(rows(StaysInRow, "a你好\x08\x08\x1b[K!\r\nabc\r\x1b[C\x1b[P"), ["a你!", "ac"]);
        assert_eq!(rows(StaysInRow, "a\r\nb\x1b[H\x1b[2Jc"), ["c"]);
    }

    #[test]
    fn a_carriage_return_overwrites_or_starts_a_row() {
        assert_eq!(rows(StaysInRow, "ab\rc"), ["cb"]);
        assert_eq!(rows(StartsRow, "ab\rc"), ["ab", "c"]);
    }
}
