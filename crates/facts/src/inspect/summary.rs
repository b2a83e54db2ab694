//! An inspection within a limit: alerts, what could not be checked, recent changes, and then the hosts' facts.

use super::describe::{facts, lasting_traits};
use super::{InspectReport, alerts};
use crate::inventory::Inventory;
use crate::summary::{Entry, HostData, Page, Summarised, Summary};
use crate::text::{group, hosts, span};

/// Up to this many hosts each get their own facts, if there is room.
const FEW_HOSTS: usize = 3;

impl Summary for InspectReport {
    fn page(&self) -> Page {
        self.page_with(self.reachable().map(own_facts).collect())
    }

    fn hosts(&self) -> Vec<HostData<'_>> {
        let all = self.inventories.iter();
        all.map(|host| HostData::new(&host.target, host.error.as_ref(), host.alerts.is_empty(), host)).collect()
    }

    fn summary(&self, max_chars: usize) -> Summarised {
        let alike = group(self.reachable().map(|host| (lasting_traits(host), host)));
        let is_few = self.reachable().count() <= FEW_HOSTS || max_chars == usize::MAX;
        if let Some(whole) = is_few.then(|| self.page().within(max_chars)).filter(|whole| !whole.is_cut) {
            return whole;
        }
        let mut entries = Vec::from_iter(alike.iter().map(|(traits, members)| match members[..] {
            [only] => own_facts(only),
            _ => {
                let lines = ranges(members).into_iter().chain(traits.lines().map(|row| row.trim_start().to_owned()));
                Entry::new("== alike", members.iter().map(|host| &host.target)).with_lines(lines)
            }
        }));
        // The largest group is what the others differ from, and the smallest are the odd ones.
        entries.sort_by_key(|entry| entry.hosts.len());
        if entries.last().is_some_and(|largest| largest.hosts.len() > 1) {
            entries.rotate_right(1);
        }
        let folded = self.page_with(entries).within(max_chars);
        Summarised { is_cut: folded.is_cut || alike.iter().any(|(_, members)| members.len() > 1), ..folded }
    }
}

impl InspectReport {
    fn page_with(&self, facts: Vec<Entry>) -> Page {
        let count = |has: fn(&Inventory) -> bool| self.inventories.iter().filter(|host| has(host)).count();
        let mut headline = format!("inspect {}, {}: ", self.plan.profiles, hosts(self.inventories.len()));
        headline += &format!("{} with alerts", count(|host| !host.alerts.is_empty()));
        for (label, count) in [
            ("not reached", count(|host| !host.reachable)),
            ("not fully checked", count(|host| host.gaps().next().is_some())),
        ] {
            headline.extend((count > 0).then(|| format!(", {count} {label}")));
        }
        let mut page = Page::new(headline);
        page.missed(self.inventories.iter().filter_map(|host| Some((host.target.as_str(), host.error.as_ref()?))));
        let alerts = alerts::by_trouble(self.reachable()).into_iter();
        page.trouble("alerts", alerts.map(|(what, hosts)| Entry::new(format!("!! {what}"), hosts)));
        page.facts("gaps", self.gaps());
        page.facts("notes", self.warnings.iter().map(|warning| Entry::note(warning)));
        for (index, noun) in ["package changes", "edited files", "starts", "logins"].into_iter().enumerate() {
            page.facts(noun, self.events(index));
        }
        page.facts("descriptions of hosts", facts.into_iter().filter(|entry| !entry.lines.is_empty()));
        page
    }

    fn gaps(&self) -> impl Iterator<Item = Entry> {
        let gaps = self.reachable().flat_map(|host| {
            host.gaps().map(move |(field, kind, why)| ((field, kind, &why.cause), (&host.target, &why.text)))
        });
        group(gaps).into_iter().map(|((field, kind, cause), members)| {
            let same_text =
                members.first().map(|(_, text)| *text).filter(|text| members.iter().all(|(_, own)| own == text));
            let state = if kind == "unknown" { "not checked" } else { "checked in part" };
            let title = format!("?? {field} {state} ({})", same_text.unwrap_or(cause));
            Entry::new(title, members.iter().map(|(host, _)| *host))
        })
    }

    /// One of the lists of changes, for all hosts together and newest first.
    fn events(&self, index: usize) -> Vec<Entry> {
        let (mut events, mut quiet, mut unlisted) = (Vec::new(), Vec::new(), Vec::new());
        for host in self.reachable() {
            let Some((field, label, Some(own))) = host.changes.as_ref().map(|changes| changes.lists()[index]) else {
                continue;
            };
            let name = &host.target;
            quiet.extend(own.is_empty().then(|| (format!("{label}: none in the last week"), name.clone())));
            let more = host.totals.get(field).map(|total| format!("{name} ({})", total - own.len()));
            unlisted.extend(more.map(|more| (format!("{label}: older ones that were not kept"), more)));
            for (what, times) in group(own.iter().map(|event| (&event.what, event.seconds_ago))) {
                let last = times.first().copied().unwrap_or_default();
                let repeats = if times.len() > 1 { format!("{} times, the last ", times.len()) } else { String::new() };
                events.push((last, format!("{label} {what}"), format!("{name} ({repeats}{} ago)", span(last))));
            }
        }
        events.sort_by_key(|(seconds_ago, ..)| *seconds_ago);
        let all = events.into_iter().map(|(_, title, host)| (title, host)).chain(unlisted).chain(quiet);
        group(all).into_iter().map(|(title, hosts)| Entry::new(title, hosts)).collect()
    }
}

fn own_facts(host: &Inventory) -> Entry {
    let mut text = String::new();
    facts(&mut text, host);
    let lines = text.lines().map(|row| row.strip_prefix("  ").unwrap_or(row));
    Entry::new(format!("== {}", host.target), [""; 0]).with_lines(lines)
}

/// The lowest and highest of the figures that move.
fn ranges(members: &[&Inventory]) -> Option<String> {
    let range = |label: &str, unit: &str, figure: fn(&Inventory) -> Option<f64>| {
        let figures = members.iter().filter_map(|host| figure(host));
        let (low, high) = (figures.clone().reduce(f64::min)?, figures.reduce(f64::max)?);
        Some(if low < high { format!("{label} {low} to {high}{unit}") } else { format!("{label} {low}{unit}") })
    };
    let fullest = |host: &Inventory| {
        let disks = host.disks.iter().flatten().filter(|disk| !disk.is_image());
        disks.filter_map(|disk| disk.use_pct).max().map(|pct| pct as f64)
    };
    let ranges = [
        range("load", "", |host| Some(host.load?[0])),
        range("memory", "%", |host| Some(host.memory?.used_pct as f64)),
        range("fullest disk", "%", fullest),
    ];
    ranges.into_iter().flatten().reduce(|all, next| format!("{all}, {next}"))
}
