//! Lines for a terminal: coloured unless `NO_COLOR` is set, and broken at its width.

use std::io::IsTerminal;

use castellan_actors::{Line, Style};
use terminal_size::{Height, Width, terminal_size_of};
use unicode_width::UnicodeWidthChar;

/// Starts the rest of a broken line. Left to the terminal, that could start with a host's imitation of a heading.
const CONTINUED: &str = "  \\ ";
const TAB_STOP: usize = 8;
const MIN_COLUMNS: usize = 20;

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    // An older Windows console prints escape sequences as text until it is told not to.
    stream.is_terminal() && !anstyle_query::no_color() && anstyle_query::windows::enable_ansi_colors().unwrap_or(true)
}

pub fn for_stdout(lines: &[Line]) -> String {
    paint(lines, has_colour(&std::io::stdout()), columns(terminal_size_of(std::io::stdout())))
}

pub fn for_stderr(lines: &[Line]) -> String {
    paint(lines, has_colour(&std::io::stderr()), columns(terminal_size_of(std::io::stderr())))
}

fn columns(size: Option<(Width, Height)>) -> Option<usize> {
    size.map(|(Width(columns), _)| columns.into())
}

fn paint(lines: &[Line], has_colour: bool, columns: Option<usize>) -> String {
    let columns = columns.filter(|columns| *columns >= MIN_COLUMNS).unwrap_or(usize::MAX);
    let painted = lines.iter().map(|Line { style, text }| {
        let text = broken(text, columns);
        let code = match style {
            Style::Plain => return text,
            Style::Heading => "1",
            Style::Warning => "1;33",
            Style::Added => "32",
            Style::Removed => "31",
            Style::Remark => "36",
        };
        if has_colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text }
    });
    painted.collect::<Vec<_>>().join("\n")
}

/// Breaks after a space where there is one late in the row, and drops no character.
fn broken(mut text: &str, columns: usize) -> String {
    let (mut rows, mut margin) = (String::new(), "");
    loop {
        let mut column = margin.len();
        let overflow = text.char_indices().find(|(_, c)| {
            column += if *c == '\t' { TAB_STOP - column % TAB_STOP } else { c.width().unwrap_or(0) };
            column > columns
        });
        let Some((end, _)) = overflow else { return rows + margin + text };
        let end = text[..end].rfind(' ').filter(|space| *space > end / 2).map_or(end, |space| space + 1);
        rows.extend([margin, &text[..end], "\n"]);
        (text, margin) = (&text[end..], CONTINUED);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_a_long_line_gets_a_margin() {
        let padded = Style::Added.line(format!("  | +{}Step 2: run", " ".repeat(15)));
        assert_eq!(
            paint(&[padded], true, Some(20)),
            format!("\x1b[32m  | +{}\n  \\ Step 2: run\x1b[0m", " ".repeat(15))
        );
        let wide = Style::Plain.line(format!("\t{}", "中".repeat(15)));
        assert_eq!(paint(&[wide], true, Some(20)), "\t中中中中中中\n  \\ 中中中中中中中中\n  \\ 中");
    }
}
