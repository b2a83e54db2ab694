//! Writes entries as lines of text, alike for a result and for following.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::HostLogs;
use super::entry::Entry;
use crate::Host;
use crate::text::{distinct, line, list, put};

/// How many hosts a folded run names.
const NAMES: usize = 5;
/// The journal indents a message's later lines by the width of its prefix.
const MAX_INDENT: usize = 4;

/// An entry with where it came from.
#[derive(Clone, Debug)]
pub(super) struct Row {
    /// Where it sorts: the entry's time, or the best guess at it.
    pub at: Timestamp,
    pub host: usize,
    pub log: usize,
    pub entry: Entry,
}

/// Rows that follow each other and differ only in time and host.
pub(super) struct Run<'a> {
    pub rows: &'a [Row],
    lines: Vec<String>,
}

#[derive(Clone, Debug)]
struct Labels {
    host: String,
    /// What the host calls itself in syslog.
    hostname: String,
    /// Empty if all hosts together have only one log.
    logs: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    zone: TimeZone,
    hosts: Vec<Labels>,
}

impl Layout {
    pub fn new(zone: &TimeZone, hosts: &[Host<HostLogs>]) -> Self {
        let names = distinct(hosts.iter().flat_map(log_names));
        let mut sharers = HashMap::<&str, usize>::new();
        names.iter().for_each(|name| *sharers.entry(short(name)).or_default() += 1);
        let label = |name: &str| match sharers.get(short(name)) {
            _ if names.len() == 1 => String::new(),
            Some(1) => format!(" {}", line(short(name), 200)),
            _ => format!(" {}", line(name, 200)),
        };
        let labels = |host: &Host<HostLogs>| Labels {
            host: line(&host.target, 200),
            hostname: host.hostname.clone().unwrap_or_default(),
            logs: log_names(host).map(label).collect(),
        };
        Self { zone: zone.clone(), hosts: hosts.iter().map(labels).collect() }
    }

    pub fn host(&self, host: usize) -> &str {
        &self.hosts[host].host
    }

    pub fn runs<'a>(&self, rows: &'a [Row]) -> Vec<Run<'a>> {
        let mut runs: Vec<Run<'a>> = Vec::new();
        for (at, row) in rows.iter().enumerate() {
            let lines = self.message(row);
            let continues = |run: &Run| run.lines == lines && self.log(&run.rows[0]) == self.log(row);
            match runs.last_mut() {
                Some(run) if continues(run) => run.rows = &rows[at - run.rows.len()..=at],
                _ => runs.push(Run { rows: &rows[at..=at], lines }),
            }
        }
        runs
    }

    fn log(&self, row: &Row) -> &str {
        &self.hosts[row.host].logs[row.log]
    }

    /// The entry's lines without the time and the host's name, which the label gives.
    fn message(&self, row: &Row) -> Vec<String> {
        let Entry { lines, stamp, .. } = &row.entry;
        let Some((first, later)) = lines.split_first() else { return Vec::new() };
        let before = first.get(..stamp.start).unwrap_or_default();
        let mut after = first.get(stamp.end..).unwrap_or(first);
        if !stamp.is_empty() && (before.is_empty() || before.ends_with(' ')) {
            after = after.trim_start();
            let hostname = &self.hosts[row.host].hostname;
            if let Some((word, rest)) = after.split_once(' ')
                && (word == hostname || hostname.split('.').next() == Some(word))
            {
                after = rest;
            }
        }
        let indented = later.iter().filter(|text| !text.is_empty()).map(|text| {
            // rsyslog writes a tab as #011.
            let text = text.strip_prefix("#011").map_or_else(|| text.clone(), |rest| format!(" {rest}"));
            let indent = text.len() - text.trim_start().len();
            " ".repeat(indent.min(MAX_INDENT)) + text.trim_start()
        });
        std::iter::once([before, after].concat()).chain(indented).collect()
    }

    /// The line that stands above the first run of each day, and wherever the zone's offset changes.
    pub fn day(&self, run: &Run) -> String {
        run.rows[0].at.to_zoned_datetime(self.zone.clone()).strftime("-- %Y-%m-%d, UTC%:z --\n").to_string()
    }

    fn time(&self, row: &Row) -> String {
        match row.entry.time.map(|time| self.zone.to_datetime(time)) {
            Some(time) if time.subsec_nanosecond() == 0 => time.strftime("%H:%M:%S").to_string(),
            Some(time) => time.strftime("%H:%M:%S%.3f").to_string(),
            None => "?".to_owned(),
        }
    }

    /// With lines of at most `width` characters, of which the middle ones are left out beyond `max_lines`.
    pub fn write(&self, run: &Run, width: usize, max_lines: usize) -> String {
        let (Some(first), Some(last), Some((head, later))) =
            (run.rows.first(), run.rows.last(), run.lines.split_first())
        else {
            return String::new();
        };
        let hosts = list(distinct(run.rows.iter().map(|row| self.host(row.host))), NAMES);
        let mut out = format!("{} {hosts}{}| {}", self.time(first), self.log(first), line(head, width));
        if run.rows.len() > 1 {
            let last_day = self.zone.to_datetime(last.at).date();
            let day =
                if last_day == self.zone.to_datetime(first.at).date() { String::new() } else { format!("{last_day} ") };
            let end =
                if last.entry.time.is_some() { format!(", until {day}{}", self.time(last)) } else { String::new() };
            out += &format!(" [{} times{end}]", run.rows.len());
        }
        out.push('\n');
        let hidden = later.len().saturating_sub(max_lines);
        let gap = max_lines.div_ceil(2);
        for (at, text) in later.iter().enumerate() {
            if hidden > 0 && at == gap {
                put!(out, "  … {hidden} more lines");
            }
            if at < gap || at - gap >= hidden {
                put!(out, "  {}", line(text, width));
            }
        }
        out
    }

    /// Appends the runs whole. `day` is the last line of its kind that was written.
    pub fn write_all(&self, out: &mut String, runs: &[Run], day: &mut String) {
        for run in runs {
            let its_day = self.day(run);
            if its_day != *day {
                out.push_str(&its_day);
                *day = its_day;
            }
            out.push_str(&self.write(run, usize::MAX, usize::MAX));
        }
    }
}

fn log_names(host: &Host<HostLogs>) -> impl Iterator<Item = &str> {
    host.result.iter().flat_map(|found| &found.logs).map(|log| log.name.as_str())
}

fn short(name: &str) -> &str {
    name.rsplit_once('/').map_or_else(|| name.trim_end_matches(".service"), |(_, file)| file)
}
