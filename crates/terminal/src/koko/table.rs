//! Reads KoKo's tables: a header, a rule, numbered rows, then lines of free text.

use unicode_width::UnicodeWidthChar;

const SEPARATOR: &str = " | ";

pub(super) struct Table<'a> {
    pub header: Vec<String>,
    pub first_id: usize,
    /// Each has as many cells as the header. The first cell is its ID, which is one more than the last row's.
    pub rows: Vec<Vec<String>>,
    pub below: &'a [String],
}

impl<'a> Table<'a> {
    /// The table in `screen`, if it has one; or why it cannot be trusted.
    pub fn read(screen: &'a [String]) -> Result<Option<Self>, String> {
        let Some(header_at) = header_at(screen) else { return Ok(None) };
        let [header, rule, body @ ..] = &screen[header_at..] else { return Ok(None) };
        let borders: Vec<usize> = rule.match_indices('+').map(|(column, _)| column).collect();
        let header = cells(header, &borders).ok_or("a table's header does not fit its rule")?;

        let (row_lines, below) = body.split_at(body.iter().take_while(|line| is_row(line)).count());
        let first_id = row_lines.first().and_then(|line| line.split('|').next()?.trim().parse::<u32>().ok());
        let first_id = first_id.map_or(1, |id| id.max(1) as usize);
        let mut rows: Vec<Vec<String>> = Vec::new();
        for line in row_lines {
            let id = first_id + rows.len();
            let cells = cells(line, &borders).ok_or_else(|| format!("row {id} does not fit the table's columns"))?;
            match (cells.first().map(String::as_str), rows.last_mut()) {
                (Some(""), Some(row)) => continue_row(row, &cells),
                (Some(shown), _) if shown.parse() == Ok(id) => rows.push(cells),
                _ => return Err(format!("row {id} of a table has another number")),
            }
        }
        if rows.is_empty() || below.iter().any(|line| is_row(line)) {
            return Err("a table's rows are missing or interrupted".into());
        }
        Ok(Some(Self { header, first_id, rows, below }))
    }
}

/// A header is known by the rule under it, since its labels are translated.
pub(super) fn header_at(screen: &[String]) -> Option<usize> {
    screen.windows(2).position(|pair| matches!(pair, [header, rule] if is_row(header) && is_rule(rule)))
}

pub(super) fn is_rule(line: &str) -> bool {
    line.starts_with('-') && line.contains('+') && line.trim_end().bytes().all(|byte| matches!(byte, b'-' | b'+'))
}

fn is_row(line: &str) -> bool {
    line.starts_with(' ') && line.contains('|')
}

/// A cell with runs of spaces can wrap onto a line that has no ID.
fn continue_row(row: &mut [String], more: &[String]) {
    for (cell, more) in row.iter_mut().zip(more).filter(|(_, more)| !more.is_empty()) {
        cell.push(' ');
        cell.push_str(more);
    }
}

/// Splits at the separators. When a cell holds one too (a v2 name, a platform, an account), only the rule can tell
/// which are real; it is the second choice because KoKo's idea of a character's width may differ from ours.
fn cells(line: &str, borders: &[usize]) -> Option<Vec<String>> {
    let padded = format!("{line} ");
    let parts: Vec<String> = padded.split(SEPARATOR).map(|cell| cell.trim().to_owned()).collect();
    if parts.len() == borders.len() + 1 {
        return Some(parts);
    }
    cells_under_rule(line, borders, char::width).or_else(|| cells_under_rule(line, borders, char::width_cjk))
}

fn cells_under_rule(line: &str, borders: &[usize], width: fn(char) -> Option<usize>) -> Option<Vec<String>> {
    let mut cells = Vec::new();
    let (mut column, mut start) = (0, 0);
    for (at, character) in line.char_indices() {
        if character == '|' && borders.get(cells.len()) == Some(&column) {
            cells.push(line[start..at].trim().to_owned());
            start = at + 1;
        }
        column += width(character).unwrap_or(0);
    }
    cells.push(line[start..].trim().to_owned());
    (cells.len() == borders.len() + 1).then_some(cells)
}
