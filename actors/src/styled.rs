//! Text for a person, in lines that a terminal can colour.

/// The style comes from what the line is, never from its text, which has no control character but the tab.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub style: Style,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Heading,
    Warning,
    Added,
    Removed,
    /// A diff's line numbers and remarks.
    Remark,
}

impl Style {
    /// For a line of a unified diff, which starts with its sign.
    pub fn of_diff_line(line: &str) -> Self {
        match line.bytes().next() {
            Some(b'+') => Self::Added,
            Some(b'-') => Self::Removed,
            Some(b'@' | b'\\') => Self::Remark,
            _ => Self::Plain,
        }
    }

    pub fn line(self, text: impl Into<String>) -> Line {
        Line { style: self, text: text.into() }
    }

    pub fn lines(self, text: &str) -> Vec<Line> {
        text.lines().map(|line| self.line(line)).collect()
    }
}
