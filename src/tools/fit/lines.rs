//! Cuts a text by lines. Its alerts and notes stay, wherever they stand.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use super::{SizeCap, escaped_size};

/// How the lines begin that say what is wrong, what to do, or where the rest is.
const IMPORTANT: [&str; 9] = ["!! ", "x ", "note:", "next:", "code:", "verdict:", "jobId", "approvalId", "disk alert:"];
/// The longest count of a gap, or of the rest of a line.
const MARKER_BYTES: usize = 64;

/// The start and end of `text`, its important lines, and as much else as fits, with an exact count in each gap.
pub fn lines_within(text: &str, cap: SizeCap) -> String {
    if cap.holds(text) {
        return text.to_owned();
    }
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut kept = KeptLines { lines: &lines, kept: BTreeMap::new(), used: MARKER_BYTES, widest: cap.part(3) };
    kept.keep_ends(cap.part(4));
    for (index, line) in lines.iter().enumerate() {
        if IMPORTANT.iter().any(|start| line.trim_start().starts_with(start)) {
            kept.keep(index, cap);
        }
    }
    kept.keep_ends(cap);
    kept.text()
}

struct KeptLines<'a> {
    lines: &'a [&'a str],
    kept: BTreeMap<usize, Cow<'a, str>>,
    used: usize,
    /// One line may not crowd out all others.
    widest: SizeCap,
}

impl KeptLines<'_> {
    /// Whether the line is kept now.
    fn keep(&mut self, index: usize, cap: SizeCap) -> bool {
        if self.kept.contains_key(&index) {
            return true;
        }
        let is_dropped = |index: usize| index < self.lines.len() && !self.kept.contains_key(&index);
        let divides_a_gap = index.checked_sub(1).is_some_and(is_dropped) && is_dropped(index + 1);
        let line = shortened(self.lines[index], self.widest);
        let used = self.used + escaped_size(&line) + if divides_a_gap { MARKER_BYTES } else { 0 };
        if used <= cap.bytes() {
            self.used = used;
            self.kept.insert(index, line);
        }
        used <= cap.bytes()
    }

    /// Two lines from the start for each from the end, since reports put what is wrong first.
    fn keep_ends(&mut self, cap: SizeCap) {
        let (mut front, mut back) = (0, self.lines.len());
        loop {
            let before = (front, back);
            front += usize::from(front < back && self.keep(front, cap));
            back -= usize::from(front < back && self.keep(back - 1, cap));
            front += usize::from(front < back && self.keep(front, cap));
            if (front, back) == before {
                return;
            }
        }
    }

    fn text(&self) -> String {
        let (mut text, mut next) = (String::new(), 0);
        for (&index, line) in self.kept.iter().chain([(&self.lines.len(), &Cow::Borrowed(""))]) {
            if let Some(gap) = self.lines.get(next..index).filter(|gap| !gap.is_empty()) {
                let chars: usize = gap.iter().map(|line| line.chars().count()).sum();
                let _ = writeln!(text, "[... {chars} characters, {} lines omitted ...]", gap.len());
            }
            text.push_str(line);
            next = index + 1;
        }
        text
    }
}

fn shortened(line: &str, widest: SizeCap) -> Cow<'_, str> {
    if widest.holds(line) {
        return line.into();
    }
    let (content, newline) = line.split_at(line.trim_end_matches('\n').len());
    let start = widest.less(MARKER_BYTES).start_of(content);
    format!("{start}[... {} characters omitted ...]{newline}", content[start.len()..].chars().count()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The characters shown, plus those that the markers count.
    fn accounted_for(shown: &str) -> usize {
        let count = |line: &str| match line.split_once("[... ") {
            Some((start, marker)) => {
                let newline = usize::from(!marker.contains("lines") && marker.ends_with('\n'));
                start.chars().count() + marker.split(' ').next().unwrap().parse::<usize>().unwrap() + newline
            }
            None => line.chars().count(),
        };
        shown.split_inclusive('\n').map(count).sum()
    }

    #[test]
    fn an_alert_in_the_middle_stays() {
        let filler = "磁盘 \"ok\"\n".repeat(2_000);
        let shown = lines_within(&format!("first\n{filler}!! disk full\n{filler}last"), SizeCap::for_limit(4_000));
        assert!(shown.starts_with("first\n") && shown.contains("\n!! disk full\n") && shown.ends_with("last"));
    }

    proptest::proptest! {
        #[test]
        fn what_is_shown_fits_and_what_is_not_is_counted(
            lines in proptest::collection::vec(("(!! )?[a\"磁]{0,9}", 1..90usize), 1..80),
            limit in 1_500..5_000usize,
        ) {
            let text = lines.iter().map(|(line, times)| line.repeat(*times)).collect::<Vec<_>>().join("\n");
            let cap = SizeCap::for_limit(limit);
            let shown = lines_within(&text, cap);
            assert!(cap.holds(&shown));
            assert_eq!(accounted_for(&shown), text.chars().count());
        }
    }
}
