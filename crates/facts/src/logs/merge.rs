//! Merges the hosts' entries by time, and gives them as text or as data.

use std::collections::HashMap;

use serde::Serialize;

use super::follow::Follower;
use super::layout::{Layout, Row, Run};
use super::query::{Query, full_time};
use super::{HostLogs, Log, Problem, ProblemKind};
use crate::Host;
use crate::text::{NAMES, cut, group, hosts, line, list, put};

/// Of a line in a text that has had to be cut.
const CUT_WIDTH: usize = 500;

pub struct Merged {
    query: Query,
    hosts: Vec<Host<HostLogs>>,
    layout: Layout,
    rows: Vec<Row>,
}

/// One host's share of the result, for `format: "json"`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostData<'a> {
    pub host: &'a str,
    /// False if the host, or any log asked for, could not be read.
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<&'a str>,
    pub problems: &'a [Problem],
    pub entries: Vec<EntryData<'a>>,
    /// Older entries that were found and are not given.
    pub omitted_entries: usize,
    pub untimed_lines: usize,
}

#[derive(Debug, Serialize)]
pub struct EntryData<'a> {
    /// RFC 3339, in UTC.
    pub time: Option<String>,
    pub source: &'a str,
    pub text: String,
}

impl Query {
    /// Entries of the same time stay in the order of their hosts, logs and lines.
    pub fn merge(&self, mut hosts: Vec<Host<HostLogs>>) -> Merged {
        excuse_other_tiers_logs(&mut hosts);
        let layout = Layout::new(&self.zone, &hosts);
        let mut rows: Vec<Row> = Vec::new();
        for (host, found) in hosts.iter_mut().enumerate() {
            for (number, log) in found.result.iter_mut().flat_map(|found| &mut found.logs).enumerate() {
                // An entry without a time goes before the next that has one, or else where the file was last written.
                let mut at = log.written;
                let start = rows.len();
                log.oldest = log.entries.iter().find_map(|entry| entry.time);
                for entry in std::mem::take(&mut log.entries).into_iter().rev() {
                    at = entry.time.unwrap_or(at);
                    rows.push(Row { at, host, log: number, entry });
                }
                rows[start..].reverse();
            }
        }
        rows.sort_by_key(|row| row.at);
        Merged { query: self.clone(), hosts, layout, rows }
    }
}

impl Merged {
    /// Whether every host and every log that was asked for could be read.
    pub fn is_ok(&self) -> bool {
        self.hosts.iter().all(is_ok)
    }

    /// For each host that has a log to follow: its place among the hosts that were merged, and a command that prints
    /// what the logs gain from where its script left off, until Ctrl+C.
    pub fn follow_commands(&self) -> Vec<(usize, &str)> {
        let followed = self.hosts.iter().map(|host| host.result.as_ref().ok()?.followed.as_ref());
        followed.enumerate().filter_map(|(at, followed)| Some((at, followed?.command.as_str()))).collect()
    }

    /// It numbers the hosts as [`Self::follow_commands`] does.
    pub fn follower(&self) -> Follower {
        Follower::new(self.layout.clone(), &self.hosts)
    }

    /// All that was fetched.
    pub fn whole(&self) -> String {
        self.whole_of(&self.layout.runs(&self.rows))
    }

    fn whole_of(&self, runs: &[Run]) -> String {
        let mut out = self.problems().concat() + &self.summary();
        self.layout.write_all(&mut out, runs, &mut String::new());
        out
    }

    /// At most `max_chars` characters. It differs from [`Self::whole`] only if that is longer.
    pub fn text(&self, max_chars: usize) -> String {
        let runs = self.layout.runs(&self.rows);
        // No run takes fewer than four characters.
        if runs.len() <= max_chars / 4 {
            let whole = self.whole_of(&runs);
            if chars(&whole) <= max_chars {
                return whole;
            }
        }
        let mut out = self.first_problems(if runs.is_empty() { max_chars * 2 / 3 } else { max_chars / 3 });
        out += &self.summary();
        let notice = |shown: usize| match self.rows.len() - shown {
            0 => String::new(),
            older => format!("… {older} older {} not shown\n", if older == 1 { "entry is" } else { "entries are" }),
        };
        let mut room = max_chars.saturating_sub(chars(&out) + chars(&notice(0)));
        let share = room / 2;
        let mut blocks: Vec<(String, String)> = Vec::new();
        let mut shown = 0;
        for run in runs.iter().rev() {
            let day = self.layout.day(run);
            let block = self.block(run, share);
            let is_new_day = blocks.last().is_none_or(|(later_day, _)| *later_day != day);
            let Some(left) = room.checked_sub(chars(&block) + if is_new_day { chars(&day) } else { 0 }) else { break };
            room = left;
            shown += run.rows.len();
            blocks.push((day, block));
        }
        out += &notice(shown);
        let mut last_day = "";
        for (day, block) in blocks.iter().rev() {
            if day != last_day {
                out += day;
                last_day = day;
            }
            out += block;
        }
        // Only a limit too small for the summary is still exceeded here.
        out.chars().take(max_chars).collect()
    }

    /// The run, with as many of its lines as fit into `share` characters.
    fn block(&self, run: &Run, share: usize) -> String {
        let width = CUT_WIDTH.min(share / 2).max(40);
        let mut sizes =
            [usize::MAX, 100, 60, 40, 24, 12, 6, 2].into_iter().map(|lines| self.layout.write(run, width, lines));
        sizes.find(|block| chars(block) <= share).unwrap_or_else(|| self.layout.write(run, width, 0))
    }

    fn first_problems(&self, max_chars: usize) -> String {
        let problems = self.problems();
        let mut out = String::new();
        for (at, problem) in problems.iter().enumerate() {
            let problem = cut(problem.trim_end(), (max_chars * 2 / 3).max(60));
            if at > 0 && chars(&out) + chars(&problem) > max_chars {
                put!(out, "… {} more problems and notes", problems.len() - at);
                break;
            }
            put!(out, "{problem}");
        }
        out
    }

    /// One line each, the gravest first, with hosts that have the same one together.
    fn problems(&self) -> Vec<String> {
        let mut found = Vec::new();
        for host in &self.hosts {
            let target = host.target.as_str();
            match &host.result {
                Err(error) => {
                    let text = format!("{}: {error}", error.host_label()).replace(target, "<host>");
                    found.push(((None, text), (target, format!("{}: {error}", error.host_label()))));
                }
                Ok(logs) => {
                    found.extend(logs.problems.iter().map(|problem| {
                        ((Some(problem.kind), problem.message.clone()), (target, problem.message.clone()))
                    }))
                }
            }
        }
        let mut groups = group(found);
        groups.sort_by_key(|((kind, _), _)| *kind);
        let written = groups.iter().map(|((kind, shared), members)| {
            let mark = if kind.is_none_or(|kind| kind.is_failure()) { "!!" } else { "note:" };
            let text = if let [(_, own)] = &members[..] { own } else { shared };
            let text = Vec::from_iter(text.lines().map(str::trim)).join("; ");
            let names = list(members.iter().map(|(target, _)| target), NAMES);
            format!("{mark} {}\n", line(&format!("{names}: {text}"), 2_000))
        });
        written.chain(self.cap_note()).collect()
    }

    /// Says from when on the merge lacks nothing.
    fn cap_note(&self) -> Option<String> {
        let all = self.hosts.iter().enumerate().flat_map(|(at, host)| logs(host).iter().map(move |log| (at, log)));
        let capped = Vec::from_iter(all.filter(|(_, log)| log.left_out > 0));
        let total: usize = capped.iter().map(|(_, log)| log.left_out).sum();
        let named = |(host, log): &(usize, &Log)| {
            format!("{} {} ({})", self.layout.host(*host), line(&log.name, 200), log.left_out)
        };
        let gap = capped.iter().filter_map(|(_, log)| log.oldest).max();
        let hint = gap.map(|time| format!("; set until to {} to see more", full_time(time, &self.query.zone)));
        (total > 0).then(|| {
            let names = list(capped.iter().map(named), 3);
            format!("note: {total} older entries were not fetched: {names}{}\n", hint.unwrap_or_default())
        })
    }

    fn summary(&self) -> String {
        let Query { zone, since, until, .. } = &self.query;
        let mut speaking = vec![false; self.hosts.len()];
        self.rows.iter().for_each(|row| speaking[row.host] = true);
        let speakers = speaking.iter().filter(|speaks| **speaks).count();
        let mut out = format!("{} {} from ", self.rows.len(), if self.rows.len() == 1 { "entry" } else { "entries" });
        if speakers > 0 && speakers < self.hosts.len() {
            out += &format!("{speakers} of ");
        }
        out += &hosts(self.hosts.len());
        for (name, time) in [("since", since), ("until", until)] {
            out.extend(time.map(|time| format!(" {name} {}", full_time(time, zone))));
        }
        out.extend(zone.iana_name().map(|name| format!("; times in {name}")));
        if let untimed @ 1.. = self.rows.iter().map(|row| row.entry.untimed_lines).sum::<usize>() {
            out += &format!("; lines without a time of their own: {untimed}");
        }
        out + "\n"
    }

    /// Each host in the order asked. Of all entries, the newest are given whose texts fit into `max_chars`.
    pub fn data(&self, max_chars: usize) -> Vec<HostData<'_>> {
        let mut data = Vec::from_iter(self.hosts.iter().map(|host| HostData {
            host: &host.target,
            ok: is_ok(host),
            code: host.result.as_ref().err().map(|error| error.code.as_str()),
            message: host.result.as_ref().err().map(|error| error.message.as_str()),
            problems: host.result.as_ref().map_or(&[], |found| &found.problems),
            entries: Vec::new(),
            omitted_entries: logs(host).iter().map(|log| log.left_out).sum(),
            untimed_lines: 0,
        }));
        let mut room = Some(max_chars);
        for Row { host, log, entry, .. } in self.rows.iter().rev() {
            let (source, text) = (logs(&self.hosts[*host])[*log].name.as_str(), entry.lines.join("\n"));
            // The keys and the time take about 64.
            room = room.and_then(|room| room.checked_sub(chars(&text) + chars(source) + 64));
            let data = &mut data[*host];
            if room.is_none() {
                data.omitted_entries += 1;
                continue;
            }
            data.untimed_lines += entry.untimed_lines;
            data.entries.push(EntryData { time: entry.time.map(|time| time.to_string()), source, text });
        }
        data.iter_mut().for_each(|host| host.entries.reverse());
        data
    }
}

/// A request is traced by naming each tier's log for all hosts. That must not count as a failure.
fn excuse_other_tiers_logs(hosts: &mut [Host<HostLogs>]) {
    let mut reached = Vec::from_iter(hosts.iter_mut().filter_map(|host| host.result.as_mut().ok()));
    let (host_count, mut lacking) = (reached.len(), HashMap::<String, usize>::new());
    for problem in reached.iter().flat_map(|host| &host.problems).filter(|one| one.kind == ProblemKind::Missing) {
        *lacking.entry(problem.message.clone()).or_default() += 1;
    }
    for host in reached.iter_mut().filter(|host| has_a_log(host)) {
        for problem in host.problems.iter_mut().filter(|one| one.kind == ProblemKind::Missing) {
            if lacking.get(&problem.message).is_some_and(|count| *count < host_count) {
                problem.kind = ProblemKind::Elsewhere;
            }
        }
    }
}

/// A missing file is among a host's logs too, since it may yet appear and be followed.
fn has_a_log(host: &HostLogs) -> bool {
    let missing = || host.problems.iter().filter(|problem| problem.kind == ProblemKind::Missing);
    host.logs.iter().any(|log| !missing().any(|problem| problem.message.starts_with(&format!("{}: ", log.name))))
}

fn logs(host: &Host<HostLogs>) -> &[Log] {
    host.result.as_ref().map_or(&[], |found| &found.logs)
}

fn is_ok(host: &Host<HostLogs>) -> bool {
    host.result.as_ref().is_ok_and(|found| !found.problems.iter().any(|problem| problem.kind.is_failure()))
}

fn chars(text: &str) -> usize {
    text.chars().count()
}
