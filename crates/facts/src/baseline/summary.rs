//! A saved baseline, and drift from one, within a limit.

use super::drift::{Status, is_gauge};
use super::{CaptureReport, DriftReport};
use crate::summary::{Entry, HostData, Page, Summary};
use crate::text::{group, hosts};

impl Summary for CaptureReport {
    fn page(&self) -> Page {
        let all = &self.baseline.hosts;
        let mut page =
            Page::new(format!("baseline {} saved: {} of {}", self.baseline.name, self.reachable(), hosts(all.len())));
        page.missed(all.iter().filter_map(|host| Some((host.target.as_str(), host.failure.as_ref()?))));
        let gaps = all.iter().flat_map(|host| host.unknown.iter().map(move |gap| (gap, &host.target)));
        let gaps = group(gaps).into_iter();
        page.trouble(
            "gaps",
            gaps.map(|((field, why), hosts)| Entry::new(format!("?? {field} not saved in full ({why})"), hosts)),
        );
        page.facts("notes", super::tables::unreadable_note(all.iter()).map(|note| Entry::note(&note)));
        page
    }

    fn hosts(&self) -> Vec<HostData<'_>> {
        self.baseline.hosts.iter().map(|host| HostData::new(&host.target, host.failure.as_ref(), true, host)).collect()
    }
}

impl Summary for DriftReport {
    fn page(&self) -> Page {
        let statuses = group(self.hosts.iter().map(|host| (host.status, &host.target)));
        let counts = Vec::from_iter(statuses.iter().map(|(status, members)| format!("{} {status}", members.len())));
        let mut page = Page::new(format!("baseline {} of {}: {}", self.baseline, self.created_at, counts.join(", ")));
        page.missed(self.hosts.iter().filter_map(|host| Some((host.target.as_str(), host.error.as_ref()?))));
        let reached = || self.hosts.iter().filter(|host| host.error.is_none());
        let changes = || reached().flat_map(|host| host.found.changes.iter().map(move |change| (change, &host.target)));

        let lasting = changes().filter(|(change, _)| !is_gauge(change));
        let mut lasting = group(lasting.map(|(change, host)| (change.in_words(), host)));
        // What happened on a few hosts says more than what was rolled out to all.
        lasting.sort_by_key(|(_, members)| members.len());
        page.trouble("changes", lasting.into_iter().map(|(change, hosts)| Entry::new(format!("!! {change}"), hosts)));
        let gauges = changes().filter(|(change, _)| is_gauge(change)).map(|(change, host)| {
            (
                if change.field == "changed" { "disk use" } else { "memory use" },
                format!("{host} ({} -> {})", change.before, change.after),
            )
        });
        page.facts(
            "moved figures",
            group(gauges).into_iter().map(|(what, hosts)| Entry::new(format!("{what} moved"), hosts)),
        );
        let gaps = reached().flat_map(|host| {
            host.found
                .unknown
                .iter()
                .map(|gap| (format!("?? {} not compared ({})", gap.field, gap.reason), &host.target))
        });
        page.facts("gaps", group(gaps).into_iter().map(|(title, hosts)| Entry::new(title, hosts)));
        page.facts("notes", self.warnings.iter().map(|warning| Entry::note(warning)));
        let others = statuses.into_iter().filter_map(|(status, members)| match status {
            Status::Added => Some(Entry::new("not in the baseline", members)),
            Status::Removed => Some(Entry::new("in the baseline, but not checked", members)),
            Status::Unchanged => Some(Entry::new("unchanged", members)),
            _ => None,
        });
        page.facts("lists of hosts", others);
        page
    }

    fn hosts(&self) -> Vec<HostData<'_>> {
        let all = self.hosts.iter();
        all.map(|host| HostData::new(&host.target, host.error.as_ref(), host.status == Status::Unchanged, host))
            .collect()
    }
}
