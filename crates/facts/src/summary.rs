//! A report within a number of characters, for any number of hosts: trouble first, equal hosts folded, and an exact
//! count of whatever is left out.

use serde::Serialize;
use serde_json::Value;

use crate::ErrorInfo;
use crate::text::{cut, group, hosts, line, list, put};

/// The limit where the caller names none.
pub const SUMMARY_CHARS: usize = 8_000;
/// How many names and lines an entry keeps, from all of them down to the fewest worth showing.
const DETAIL: [usize; 5] = [usize::MAX, 60, 20, 8, 3];
const LINE_CHARS: usize = 600;

pub trait Summary {
    fn page(&self) -> Page;

    /// Each host's own part of the report, in the order asked.
    fn hosts(&self) -> Vec<HostData<'_>>;

    /// At most `max_chars` characters. With `usize::MAX` nothing is left out.
    fn summary(&self, max_chars: usize) -> Summarised {
        self.page().within(max_chars)
    }
}

pub struct Summarised {
    pub text: String,
    /// A higher limit would show more.
    pub is_cut: bool,
}

pub struct HostData<'a> {
    pub host: &'a str,
    /// It was reached, and has no alert, failed check or drift.
    pub ok: bool,
    /// Why it could not be worked on.
    pub error: Option<&'a ErrorInfo>,
    pub data: Value,
}

impl<'a> HostData<'a> {
    pub(crate) fn new(host: &'a str, error: Option<&'a ErrorInfo>, is_well: bool, data: &impl Serialize) -> Self {
        Self { host, ok: error.is_none() && is_well, error, data: serde_json::to_value(data).unwrap_or_default() }
    }
}

/// One finding, and the hosts that share it.
#[derive(Default)]
pub(crate) struct Entry {
    pub title: String,
    pub hosts: Vec<String>,
    pub lines: Vec<String>,
}

impl Entry {
    pub fn new(title: impl Into<String>, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { title: title.into(), hosts: hosts.into_iter().map(Into::into).collect(), lines: Vec::new() }
    }

    pub fn note(text: &str) -> Self {
        Self { title: format!("note: {text}"), ..Self::default() }
    }

    pub fn with_lines(self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { lines: lines.into_iter().map(|text| text.as_ref().to_owned()).collect(), ..self }
    }

    fn text(&self, detail: usize) -> String {
        let width = if detail == usize::MAX { usize::MAX } else { LINE_CHARS };
        let mut out = line(&self.title, width);
        let names = list(self.hosts.iter().map(|host| line(host, width)), detail);
        match self.hosts.len() {
            0 => out.push('\n'),
            1 => put!(out, ": {names}"),
            count => put!(out, ", {}: {names}", hosts(count)),
        }
        self.lines.iter().take(detail).for_each(|text| put!(out, "  {}", line(text, width)));
        if self.lines.len() > detail {
            put!(out, "  (+{} more lines)", self.lines.len() - detail);
        }
        out
    }
}

struct Section {
    /// What its entries are called where they are counted.
    noun: &'static str,
    is_trouble: bool,
    entries: Vec<Entry>,
}

impl Section {
    /// `None` as soon as it is known not to fit.
    fn text(&self, detail: usize, room: usize) -> Option<String> {
        let (text, shown) = self.first_entries(detail, room);
        (shown == self.entries.len()).then_some(text)
    }

    fn first_entries(&self, detail: usize, mut room: usize) -> (String, usize) {
        let texts = self.entries.iter().map(|entry| entry.text(detail));
        let fitting = Vec::from_iter(texts.map_while(|text| {
            room = room.checked_sub(text.chars().count())?;
            Some(text)
        }));
        (fitting.concat(), fitting.len())
    }

    fn count_after(&self, shown: usize) -> String {
        format!("({} of {} {} left out)\n", self.entries.len() - shown, self.entries.len(), self.noun)
    }

    /// The text, and whether it is all there is.
    fn within(&self, room: usize) -> (String, bool) {
        let fitting = DETAIL.into_iter().find_map(|detail| Some((self.text(detail, room)?, detail == usize::MAX)));
        fitting.unwrap_or_else(|| {
            let (text, shown) = self.first_entries(DETAIL[4], room.saturating_sub(self.count_after(0).len()));
            (text + &self.count_after(shown), false)
        })
    }
}

/// A headline, and sections in order of importance.
pub struct Page {
    headline: String,
    sections: Vec<Section>,
}

impl Page {
    pub(crate) fn new(headline: String) -> Self {
        Self { headline: line(&headline, LINE_CHARS) + "\n", sections: Vec::new() }
    }

    /// A section that may take most of the room that is left.
    pub(crate) fn trouble(&mut self, noun: &'static str, entries: impl IntoIterator<Item = Entry>) {
        self.add(Section { noun, is_trouble: true, entries: entries.into_iter().collect() });
    }

    /// A section that shares the room evenly with those after it.
    pub(crate) fn facts(&mut self, noun: &'static str, entries: impl IntoIterator<Item = Entry>) {
        self.add(Section { noun, is_trouble: false, entries: entries.into_iter().collect() });
    }

    fn add(&mut self, section: Section) {
        if !section.entries.is_empty() {
            self.sections.push(section);
        }
    }

    /// The hosts that could not be worked on, those that failed alike together.
    pub(crate) fn missed<'a>(&mut self, failures: impl Iterator<Item = (&'a str, &'a ErrorInfo)>) {
        let groups =
            group(failures.map(|(host, error)| ((&error.code, error.message.replace(host, "HOST")), (host, error))));
        let entries = groups.into_iter().filter_map(|((code, common), members)| {
            let (_, first) = members.first()?;
            let message = if members.len() == 1 { &first.message } else { &common };
            let entry =
                Entry::new(format!("!! {} ({code})", first.host_label()), members.iter().map(|(host, _)| *host));
            Some(entry.with_lines([message].into_iter().chain(&first.detail)))
        });
        self.facts("kinds of failure", entries);
    }

    pub(crate) fn within(&self, max_chars: usize) -> Summarised {
        let (mut text, mut is_cut) = (self.headline.clone(), false);
        for (index, section) in self.sections.iter().enumerate() {
            let (room, later) = (max_chars.saturating_sub(text.chars().count()), &self.sections[index + 1..]);
            let share = if section.is_trouble { room / 4 } else { room / (later.len() + 1) * later.len() };
            let need = |later: &Section| later.text(DETAIL[2], share).map_or(share, |text| text.chars().count());
            let needs = later.iter().map(need).fold(0, usize::saturating_add);
            let counts = later.iter().map(|later| later.count_after(0).len()).sum();
            let (part, is_whole) = section.within(room.saturating_sub(needs.min(share).max(counts)));
            text.push_str(&part);
            is_cut |= !is_whole;
        }
        text.pop();
        // A limit may be too low even for the headline and the counts.
        is_cut |= text.chars().count() > max_chars;
        Summarised { text: cut(&text, max_chars).chars().take(max_chars).collect(), is_cut }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limit_holds_and_every_entry_is_shown_or_counted() {
        let entry =
            |kind: &str, number| Entry::new(format!("{kind} {number}"), (0..number).map(|host| format!("主机-{host}")));
        let mut page = Page::new("headline".to_owned());
        page.trouble("alerts", (1..=90).map(|number| entry("alert", number)));
        page.facts("groups", (1..=40).map(|number| entry("group", number).with_lines(["a\nalert 0"; 9])));
        for limit in (0..400).chain((400..80_000).step_by(397)) {
            let Summarised { text, is_cut } = page.within(limit);
            assert!(text.chars().count() <= limit, "{limit}");
            assert_eq!(is_cut, text != page.within(usize::MAX).text, "{limit}");
            for (kind, total) in [("alert", 90), ("group", 40)].into_iter().filter(|_| limit >= 100) {
                let shown = text.lines().filter(|row| row.starts_with(kind)).count();
                let count = format!("({} of {total} {kind}s left out)", total - shown);
                assert!(shown == total || text.contains(&count), "{limit}: {text}");
            }
        }
    }
}
