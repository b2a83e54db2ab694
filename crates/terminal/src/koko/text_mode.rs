//! Reads the screens of v5's text mode: a table, a rule across the window, then lines of status and hints.

use super::pages::{self, Numbering, Page};
use super::table::{self, Table};
use super::texts;

/// Stands before the name of an asset that is disabled, or has no protocol for a terminal.
const UNAVAILABLE: &str = "⊘ ";

/// Reads the lines between the echo and the prompt, which must answer a search for `term` and nothing else.
pub(super) fn page(screen: &[String], term: &str) -> Result<Page, String> {
    let table = Table::read(screen)?;
    let rest = table.as_ref().map_or(screen, |table| table.below);
    let (above, panel) = split_at_rule(rest).ok_or("the answer to a search is not a list")?;
    let [status, hints @ ..] = panel else { return Err("the asset list has no footer".into()) };
    let status = after_term(status, term).ok_or_else(|| pages::answers_another(term))?;
    // The range stands to the right of the status if there is room, or else below it.
    let range = [status].into_iter().chain(hints.first().map(String::as_str)).find_map(range);
    let Some(table) = table else {
        return match (above, range) {
            ([], Some([0, 0, 0])) => Ok(Page::running(Vec::new(), 1, 0)),
            ([line], None) if texts::NO_ASSETS.matches(line.trim()) => Ok(Page::running(Vec::new(), 1, 0)),
            _ => Err(format!("the bastion showed no list: {}", above.join(" ").trim())),
        };
    };
    let mut rows = pages::assets(&table)?;
    for row in &mut rows {
        row.name = row.name.strip_prefix(UNAVAILABLE).unwrap_or(&row.name).to_owned();
    }
    let shown = (table.first_id, table.first_id + rows.len() - 1);
    match range {
        Some([first, last, total]) if (first, last) == shown => Ok(Page::running(rows, first, total)),
        None if !has_next_page(screen) => Ok(Page::running(rows, shown.0, shown.1)),
        _ => Err("the asset list's footer does not fit its rows".into()),
    }
}

impl Page {
    fn running(rows: Vec<super::Asset>, first: usize, total: usize) -> Self {
        Self { rows, total, numbering: Numbering::Running { first } }
    }
}

/// Whether the hints, which are the last line, offer `n`.
pub(super) fn has_next_page(screen: &[String]) -> bool {
    screen.last().is_some_and(|hints| hints.split('·').any(|hint| hint.trim_start().starts_with("[n] ")))
}

/// What KoKo said of an entry that failed: the lines before the choice or list that it shows again, and those after.
pub(super) fn remarks(screen: &[String]) -> Vec<String> {
    let start = table::header_at(screen).or_else(|| screen.iter().position(|line| is_rule(line)));
    let Some((before, shown_again)) = start.map(|start| screen.split_at(start)) else { return screen.to_vec() };
    let after = shown_again.iter().rposition(|line| line.contains("[b] ")).map_or(&[][..], |at| &shown_again[at + 1..]);
    [before, after].concat()
}

fn split_at_rule(lines: &[String]) -> Option<(&[String], &[String])> {
    lines.iter().position(|line| is_rule(line)).map(|at| (&lines[..at], &lines[at + 1..]))
}

fn is_rule(line: &str) -> bool {
    line.starts_with(['-', '─']) && line.trim_end().chars().all(|c| matches!(c, '-' | '─'))
}

/// The rest of the status line, if it names `term` alone. Terms that narrow one another are joined by ` & `.
fn after_term<'a>(status: &'a str, term: &str) -> Option<&'a str> {
    if term.is_empty() {
        return Some(status);
    }
    let rest = status.split_once([':', '：'])?.1.trim_start().strip_prefix(term)?;
    (rest.trim().is_empty() || rest.starts_with("  ") || rest.starts_with(" ·")).then_some(rest)
}

/// The first row, the last row and the number of rows, from `1-9 / 25` or `1-9 / Connectable 25 / Total 30`.
fn range(line: &str) -> Option<[usize; 3]> {
    let mut parts = line.trim_end().rsplit("  ").next()?.split(" / ");
    let (first, last) = parts.next()?.trim().split_once('-')?;
    let total = parts.next()?.rsplit(' ').next()?;
    Some([first.parse().ok()?, last.parse().ok()?, total.parse().ok()?])
}
