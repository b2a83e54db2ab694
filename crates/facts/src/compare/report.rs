//! Groups hosts by their output, and tells how each group differs from the largest.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::lines::{Lines, Surplus};
use super::{ComparePlan, Sample, Source};
use crate::report::{STRUCTURED_LIMIT, first, fits_in};
use crate::text::{self, COMMAND_CHARS, GROUPS, MASK, NAMES, line, list, put, put_lines};
use crate::{ErrorInfo, Host, Report};

const SHOWN_LINES: usize = 40;
const SHOWN_DIFFERENCES: usize = 20;
const LINE_WIDTH: usize = 300;

#[derive(Debug)]
pub struct CompareReport {
    source: Source,
    /// The largest first.
    groups: Vec<Group>,
    results: Vec<HostResult>,
    duration_ms: u64,
    warnings: Vec<String>,
    /// Whether equal lines may hide different secrets.
    masked: bool,
}

#[derive(Debug)]
struct Group {
    /// Sorted.
    signature: Lines,
    members: Vec<usize>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct HostResult {
    target: String,
    hostname: Option<String>,
    ok: bool,
    #[serde(flatten)]
    sample: Sample,
}

impl ComparePlan {
    /// `hosts` are in input order.
    pub fn report(&self, hosts: Vec<Host<Sample>>, duration_ms: u64) -> CompareReport {
        let results = Vec::from_iter(hosts.into_iter().map(|Host { target, hostname, result }| {
            let sample = result.unwrap_or_else(|error| Sample { error: Some(error), ..Sample::default() });
            HostResult { target, hostname, ok: sample.error.is_none(), sample }
        }));
        // Equal outputs share one allocation, so each is sorted once.
        let mut sorted: HashMap<*const Arc<str>, Lines> = HashMap::new();
        let signatures = results.iter().enumerate().filter(|(_, host)| host.ok).map(|(index, host)| {
            let signature = sorted.entry(host.sample.lines.as_ptr()).or_insert_with(|| {
                let mut lines = host.sample.lines.to_vec();
                lines.sort_unstable();
                lines.into()
            });
            (signature.clone(), index)
        });
        let mut groups = Vec::from_iter(
            text::group(signatures).into_iter().map(|(signature, members)| Group { signature, members }),
        );
        groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));

        let mut warnings = self.warnings.clone();
        let cut = results.iter().filter(|host| host.ok && host.sample.truncated);
        let cut = cut.map(|host| format!("{}{}", host.target, text::left_out(host.sample.omitted_chars)));
        let cut = list(cut, NAMES);
        if !cut.is_empty() {
            warnings.push(format!("only a part of the output was compared on {cut}"));
        }
        let masked = groups.iter().filter(|group| group.signature.iter().any(|line| line.contains(MASK)));
        let masked = list(masked.flat_map(|group| &group.members).map(|&member| &results[member].target), NAMES);
        if !masked.is_empty() {
            warnings.push(format!("masked values ({MASK}) were not compared, and may differ, on {masked}"));
        }
        if matches!(groups.as_slice(), [a, b, ..] if a.members.len() == b.members.len()) {
            warnings.push("the largest groups are equal in size; the first of them stands as the majority".to_owned());
        }
        let source = self.source.clone();
        CompareReport { source, groups, results, duration_ms, warnings, masked: !masked.is_empty() }
    }
}

impl CompareReport {
    /// The kind of source, and the command or the profiles.
    fn source(&self) -> (&'static str, String) {
        match &self.source {
            Source::Command(command) => ("command", command.clone()),
            Source::Profile(profiles, _) => ("profile", profiles.to_string()),
        }
    }

    fn failures(&self) -> impl Iterator<Item = (&str, &ErrorInfo)> {
        self.results.iter().filter_map(|host| Some((host.target.as_str(), host.sample.error.as_ref()?)))
    }

    /// What a group lacks and adds, against the majority.
    fn differences<'a>(&'a self, group: &'a Group) -> (Surplus<'a>, Surplus<'a>) {
        let majority = &self.groups.first().unwrap_or(group).signature;
        (Surplus { of: majority, over: &group.signature }, Surplus { of: &group.signature, over: majority })
    }

    fn names(&self, group: &Group, limit: usize) -> String {
        list(group.members.iter().map(|&member| &self.results[member].target), limit)
    }

    fn headline(&self) -> String {
        let (targets, failed, distinct) = (self.results.len(), self.failures().count(), self.groups.len());
        let summary = match (distinct, failed) {
            _ if targets - failed < 2 => "nothing to compare".to_owned(),
            (1, 0) if self.masked => "identical apart from masked values, which may differ".to_owned(),
            (1, _) if self.masked => "identical where it ran, apart from masked values, which may differ".to_owned(),
            (1, 0) => "all identical".to_owned(),
            (1, _) => "identical where it ran".to_owned(),
            _ => format!("{distinct} groups differ"),
        };
        let (mode, source) = self.source();
        let (source, ok) = (line(&source, LINE_WIDTH), targets - failed);
        let mut out = format!("ok compare mode={mode} source={source} targets={targets} ok={ok} failed={failed} ");
        put!(out, "distinct={distinct} ({summary}) durationMs={}", self.duration_ms);
        text::notes(&mut out, &self.warnings);
        out
    }

    fn put_heading(&self, out: &mut String, position: usize, group: &Group, names: usize) {
        let majority = if position == 0 { " (majority)" } else { "" };
        let (names, hosts, lines) = (self.names(group, names), text::hosts(group.members.len()), group.signature.len());
        put!(out, "--- group {}{majority} targets: {names} ({hosts}, {lines} lines) ---", position + 1);
    }

    fn put_output(&self, out: &mut String, group: &Group) {
        if let Some(&member) = group.members.first() {
            put_lines(out, "  ", &self.results[member].sample.lines, SHOWN_LINES, LINE_WIDTH);
        }
    }

    fn put_differences(&self, out: &mut String, group: &Group, limit: usize) {
        let (missing, extra) = self.differences(group);
        put_lines(out, "  - ", &missing.lines(), limit, LINE_WIDTH);
        put_lines(out, "  + ", &extra.lines(), limit, LINE_WIDTH);
    }

    /// The groups of the first `hosts` hosts.
    fn groups_view<'a>(&'a self, hosts: usize) -> Vec<GroupView<'a>> {
        let targets = |group: &'a Group| {
            let members = group.members.iter().filter(move |&&member| member < hosts);
            members.map(move |&member| self.results[member].target.as_str())
        };
        let outliers = |group: &'a Group| {
            let (missing, extra) = self.differences(group);
            targets(group).map(move |target| Outlier { target, missing, extra })
        };
        let views = self.groups.iter().enumerate().filter_map(|(position, group)| {
            // The majority lists every other host; any other group lists its own.
            let listed = if position == 0 { &self.groups[1..] } else { std::slice::from_ref(group) };
            let outliers = listed.iter().flat_map(outliers).collect();
            let view = GroupView { signature: &group.signature, outliers, targets: targets(group).collect() };
            (!view.targets.is_empty() || (position == 0 && hosts > 0)).then_some(view)
        });
        views.collect()
    }
}

#[derive(Serialize)]
struct GroupView<'a> {
    signature: &'a Lines,
    outliers: Vec<Outlier<'a>>,
    targets: Vec<&'a str>,
}

#[derive(Serialize)]
struct Outlier<'a> {
    target: &'a str,
    missing: Surplus<'a>,
    extra: Surplus<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct View<'a> {
    ok: bool,
    mode: &'a str,
    source: String,
    commands: Vec<String>,
    targets: usize,
    succeeded: usize,
    failed: usize,
    distinct: usize,
    groups: Vec<GroupView<'a>>,
    results: &'a [HostResult],
    duration_ms: u64,
    warnings: &'a [String],
}

impl Report for CompareReport {
    fn host_count(&self) -> usize {
        self.results.len()
    }

    fn view(&self, hosts: usize) -> impl Serialize {
        // The groups are the answer, so they stay whole for as long as they leave room for anything else.
        let whole = self.groups_view(self.results.len());
        let failed = self.failures().count();
        let (mode, source) = self.source();
        let source = text::cut(&source, COMMAND_CHARS);
        let commands = match &self.source {
            Source::Command(_) => vec![source.clone()],
            Source::Profile(_, probes) => probes.iter().map(|probe| probe.command().to_owned()).collect(),
        };
        View {
            ok: true,
            mode,
            source,
            commands,
            targets: self.results.len(),
            succeeded: self.results.len() - failed,
            failed,
            distinct: self.groups.len(),
            groups: if fits_in(&whole, STRUCTURED_LIMIT * 3 / 4) { whole } else { self.groups_view(hosts) },
            results: first(&self.results, hosts),
            duration_ms: self.duration_ms,
            warnings: &self.warnings,
        }
    }

    fn full_text(&self) -> String {
        let mut out = self.headline();
        for (position, group) in self.groups.iter().enumerate() {
            self.put_heading(&mut out, position, group, usize::MAX);
            self.put_output(&mut out, group);
            if position > 0 {
                put!(out, "[{}] differences:", self.names(group, usize::MAX));
                self.put_differences(&mut out, group, SHOWN_DIFFERENCES);
            }
        }
        if self.failures().next().is_some() {
            put!(out, "--- failed targets ---");
            for host in &self.results {
                let Some(error) = &host.sample.error else { continue };
                put!(out, "[{}] {error}", host.target);
                // The error quotes one line, and the cause is often in another.
                if matches!(self.source, Source::Command(_)) && host.sample.lines.len() > 1 {
                    put_lines(&mut out, "  ", &host.sample.lines, SHOWN_DIFFERENCES, LINE_WIDTH);
                }
            }
        }
        out
    }

    fn folded_text(&self) -> String {
        let mut out = self.headline();
        text::fold_failures(&mut out, "failed", self.failures());
        let odd = self.groups.len().saturating_sub(1);
        let room = (60 / odd.max(1)).clamp(2, SHOWN_DIFFERENCES);
        for (position, group) in self.groups.iter().enumerate().skip(1).take(GROUPS) {
            self.put_heading(&mut out, position, group, NAMES);
            self.put_differences(&mut out, group, room);
        }
        if odd > GROUPS {
            let members = self.groups.iter().skip(1 + GROUPS).flat_map(|group| &group.members);
            let names = list(members.map(|&member| &self.results[member].target), NAMES);
            put!(out, "--- {} more groups not shown: {names} ---", odd - GROUPS);
        }
        if let Some(majority) = self.groups.first() {
            self.put_heading(&mut out, 0, majority, NAMES);
            self.put_output(&mut out, majority);
        }
        out
    }
}
