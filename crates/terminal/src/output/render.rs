//! Writes selected lines within a number of characters, with a count in each gap.

use super::budget::{CompiledBudget, KeepMode};
use super::chars::char_count;
use super::excerpt::Shown;
use super::line::Line;

/// When the selection does not fit, long lines are shortened so that one of them cannot crowd out the others.
pub(super) const MIN_LINES_SHOWN: usize = 4;
/// Shortening stops here: a narrower line would be little more than its markers.
const MIN_LINE_CHARS: usize = 200;

pub(super) fn render(lines: &[&Line], total_lines: u64, budget: &CompiledBudget, max_chars: usize) -> Shown {
    let max_chars = max_chars.min(budget.max_chars);
    let whole = write(lines, total_lines, max_chars);
    if char_count(&whole.text) <= max_chars as u64 {
        return whole;
    }

    let widest_gap = gap(total_lines).len();
    let widest_cuts = 2 * cut(lines.iter().map(|line| line.chars).max().unwrap_or(0)).len();
    let share = max_chars / lines.len().clamp(1, MIN_LINES_SHOWN);
    let width = share.max(MIN_LINE_CHARS.min(max_chars)).saturating_sub(2 * widest_gap + widest_cuts + 1);
    let width = width.max(max_chars / (2 * MIN_LINES_SHOWN));

    // Lines are taken from both ends inwards. Each line's cost includes the gap marker on its outer side, and room for
    // the middle marker is reserved first.
    let mut room = max_chars.saturating_sub(widest_gap);
    let (mut front, mut back) = (0, lines.len());
    let (mut front_used, mut back_used) = (0, 0);
    while front < back {
        let from_front = match budget.keep {
            KeepMode::Head => true,
            KeepMode::Tail => false,
            KeepMode::All | KeepMode::HeadTail => front_used <= back_used,
        };
        let (line, skipped) = if from_front {
            let next = front.checked_sub(1).map_or(0, |previous| lines[previous].number + 1);
            (lines[front], lines[front].number - next)
        } else {
            let line = lines[back - 1];
            (line, lines.get(back).map_or(total_lines, |next| next.number) - line.number - 1)
        };
        let mut written = Shown::default();
        write_line(line, width, &mut written);
        let cost = gap(skipped).len() + written.text.chars().count();
        let Some(left) = room.checked_sub(cost) else { break };
        room = left;
        if from_front {
            front += 1;
            front_used += cost;
        } else {
            back -= 1;
            back_used += cost;
        }
    }
    let fitting = [&lines[..front], &lines[back..]].concat();
    if fitting.is_empty() {
        return without_markers(if budget.keep == KeepMode::Tail { lines.last() } else { lines.first() }, max_chars);
    }
    write(&fitting, total_lines, width)
}

fn without_markers(line: Option<&&Line>, max_chars: usize) -> Shown {
    let Some(line) = line else { return Shown::default() };
    let (_, text) = line.focus.cut(&line.text, max_chars);
    Shown { text: text.to_owned(), chars: char_count(text), lines: 1, matches: None }
}

fn write(lines: &[&Line], total_lines: u64, width: usize) -> Shown {
    let mut shown = Shown::default();
    let mut next = 0;
    for line in lines {
        shown.text.push_str(&gap(line.number - next));
        write_line(line, width, &mut shown);
        next = line.number + 1;
    }
    shown.text.push_str(&gap(total_lines - next));
    shown
}

fn write_line(line: &Line, width: usize, shown: &mut Shown) {
    let (skipped, text) = line.focus.cut(&line.text, width);
    let (before, chars) = (line.skipped + skipped, char_count(text));
    let newline = if line.has_newline { "\n" } else { "" };
    shown.text.extend([&cut(before), text, &cut(line.chars - before - chars), newline]);
    shown.chars += chars + newline.len() as u64;
    shown.lines += 1;
}

fn gap(lines: u64) -> String {
    match lines {
        0 => String::new(),
        1 => "[... 1 line omitted ...]\n".to_owned(),
        _ => format!("[... {lines} lines omitted ...]\n"),
    }
}

fn cut(chars: u64) -> String {
    if chars == 0 { String::new() } else { format!("[... {chars} characters omitted ...]") }
}
