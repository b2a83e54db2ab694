//! KoKo's tables. Widths are planned in bytes and padded in display cells, which is why Chinese text is cut early.

use unicode_width::UnicodeWidthStr;

use super::texts::bold;

pub(super) struct Column {
    label: &'static str,
    min: usize,
    max: usize,
    /// Grows and shrinks with the terminal. Any other column is as wide as its contents, within its limits.
    is_elastic: bool,
}

impl Column {
    pub fn fixed(label: &'static str, max: usize) -> Self {
        Self { label, min: label.len(), max, is_elastic: false }
    }

    pub fn elastic(label: &'static str, min: usize, max: usize) -> Self {
        Self { label, min, max, is_elastic: true }
    }

    /// Shrinks no further than its label, and grows without limit.
    pub fn free(label: &'static str) -> Self {
        Self::elastic(label, label.len(), usize::MAX)
    }
}

pub(super) fn render(columns: &[Column], rows: &[Vec<String>], terminal_width: usize) -> String {
    let widths = plan_widths(columns, rows, terminal_width);
    let line = |cells: Vec<String>| format!("  {}  \r\n", cells.join(" | "));
    let mut table = line(columns.iter().zip(&widths).map(|(column, &width)| bold(&pad(column.label, width))).collect());
    let rule: Vec<_> = widths.iter().map(|width| "-".repeat(width + 2)).collect();
    table += &format!("-{}-\r\n", rule.join("+"));
    for row in rows {
        table += &line(row.iter().zip(&widths).map(|(cell, &width)| pad(&cut(cell, width), width)).collect());
    }
    table
}

fn plan_widths(columns: &[Column], rows: &[Vec<String>], terminal_width: usize) -> Vec<usize> {
    let natural = |(at, column): (usize, &Column)| {
        rows.iter().map(|row| row[at].len()).max().unwrap_or(0).clamp(column.min, column.max)
    };
    let mut widths: Vec<usize> = columns.iter().enumerate().map(natural).collect();
    let wanted = terminal_width.saturating_sub(3 * columns.len() + 1);
    let mut total: usize = widths.iter().sum();
    // The elastic columns take turns, a cell at a time. KoKo's order is random; ours is left to right.
    loop {
        let before = total;
        for (column, width) in columns.iter().zip(&mut widths).filter(|(column, _)| column.is_elastic) {
            if total < wanted && *width < column.max {
                *width += 1;
                total += 1;
            } else if total > wanted && *width > column.min {
                *width -= 1;
                total -= 1;
            }
        }
        if total == before {
            return widths;
        }
    }
}

fn cut(text: &str, width: usize) -> String {
    if text.len() <= width {
        return text.into();
    }
    let half = width.saturating_sub(3) / 2;
    format!("{}...{}", &text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..])
}

fn pad(text: &str, width: usize) -> String {
    [text, &" ".repeat(width.saturating_sub(text.width()))].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_loses_its_middle_by_bytes() {
        assert_eq!(cut("Ubuntu 22.04 LTS", 8), "Ub...TS");
        assert_eq!(cut("测试环境", 7), "...");
        assert_eq!(cut("测试环境", 11), "测...境");
        assert_eq!(cut("测试环境", 12), "测试环境");
    }

    #[test]
    fn only_elastic_columns_follow_the_terminal() {
        let columns = [Column::fixed("NAME", 80), Column::free("COMMENT")];
        let rows = [vec!["n".repeat(30), "c".repeat(20)]];
        assert_eq!(plan_widths(&columns, &rows, 16384), [30, 16347]);
        assert_eq!(plan_widths(&columns, &rows, 1), [30, 7]);
    }
}
