//! The drift of a whole fleet, as text and JSON.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::changes::{self, Change, Differences, Gap};
use super::{Baseline, Snapshot, tables};
use crate::inspect::InspectReport;
use crate::inventory::{Inventory, error_as_text};
use crate::probe::Probe;
use crate::report::first;
use crate::script::OUT_OF_DESCRIPTORS;
use crate::text::{self, line, list, put};
use crate::{ErrorInfo, Report};

const NEEDS_ACCOUNT: &str = "ACCOUNT_SELECTION_REQUIRED";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub(super) enum Status {
    Changed,
    Unchanged,
    /// No change was seen, but not everything could be compared.
    Incomplete,
    Unreachable,
    /// Not entered, because none of its several accounts was chosen.
    NeedsAccount,
    Added,
    Removed,
}

#[derive(Debug, Serialize)]
pub(super) struct HostDrift {
    pub target: String,
    pub status: Status,
    #[serde(flatten)]
    pub found: Differences,
    #[serde(serialize_with = "error_as_text", skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorInfo>,
}

#[derive(Debug)]
pub struct DriftReport {
    pub(super) baseline: String,
    pub(super) created_at: String,
    compared_at: String,
    pub(super) hosts: Vec<HostDrift>,
    pub(super) warnings: Vec<String>,
}

impl Baseline {
    pub fn drift(&self, now: &InspectReport, compared_at: &str) -> DriftReport {
        let saved: HashMap<&str, &Snapshot> = self.hosts.iter().map(|host| (host.target.as_str(), host)).collect();
        let captured = self.profiles().map(|profiles| profiles.probes()).unwrap_or_default();
        let reachability = |before: bool, after: bool| Differences {
            changes: vec![Change { field: "reachable", before: before.to_string(), after: after.to_string() }],
            ..Differences::default()
        };
        let incomplete = |reason: &str| {
            let unknown = vec![Gap::of_all(reason)];
            (Status::Incomplete, Differences { unknown, ..Differences::default() })
        };
        let compare = |host: &Inventory| match saved.get(host.target.as_str()) {
            _ if host.error.as_ref().is_some_and(|error| error.code == NEEDS_ACCOUNT) => {
                (Status::NeedsAccount, Differences::default())
            }
            _ if host.error.as_ref().is_some_and(|error| error.code == OUT_OF_DESCRIPTORS) => {
                incomplete("it was not tried, because Castellan had run out of file descriptors")
            }
            before if !host.reachable => {
                (Status::Unreachable, reachability(before.is_some_and(|b| b.reachable), false))
            }
            None => (Status::Added, Differences::default()),
            Some(before) if before.error.as_ref().is_some_and(|error| error.starts_with(NEEDS_ACCOUNT)) => {
                incomplete("no account was chosen when the baseline was captured")
            }
            Some(before) if before.error.as_ref().is_some_and(|error| error.starts_with(OUT_OF_DESCRIPTORS)) => {
                incomplete("it was not tried when the baseline was captured")
            }
            Some(before) if !before.reachable => (Status::Changed, reachability(false, true)),
            Some(before) => {
                let mut found =
                    changes::find(before, &Snapshot::of(host, self.version), &captured, &now.plan, self.version == 0);
                if found.compared == 0 && found.unknown.is_empty() {
                    found.unknown.push(Gap::of_all("the baseline and this check have no field in common"));
                }
                match (found.changes.is_empty(), found.unknown.is_empty()) {
                    (false, _) => (Status::Changed, found),
                    (true, false) => (Status::Incomplete, found),
                    (true, true) => (Status::Unchanged, found),
                }
            }
        };
        let mut hosts = Vec::from_iter(now.inventories.iter().map(|host| {
            let (status, found) = compare(host);
            HostDrift { target: host.target.clone(), status, found, error: host.error.clone() }
        }));
        let checked: HashSet<&str> = now.inventories.iter().map(|host| host.target.as_str()).collect();
        for host in self.hosts.iter().filter(|host| !checked.contains(host.target.as_str())) {
            let found = Differences::default();
            hosts.push(HostDrift { target: host.target.clone(), status: Status::Removed, found, error: None });
        }

        let mut warnings = now.warnings.clone();
        if captured.iter().any(|&probe| !now.plan.collects(probe)) {
            let held = line(&self.profile, 100);
            warnings.push(format!("the baseline holds {held}, of which only {} was checked", now.plan.profiles));
        }
        if now.plan.collects(Probe::ConfigFiles) {
            warnings.extend(tables::unreadable_note(
                self.hosts.iter().filter(|host| checked.contains(host.target.as_str())),
            ));
        }
        let lacking = hosts.iter().filter(|host| !host.found.not_in_baseline.is_empty());
        for (fields, targets) in text::group(lacking.map(|host| (&host.found.not_in_baseline, &host.target))) {
            let targets = list(targets, text::NAMES);
            let fields = fields.join(", ");
            warnings.push(format!("the baseline has no {fields} for {targets}; capture it again to compare them"));
        }
        DriftReport {
            baseline: self.name.clone(),
            created_at: line(&self.created_at, 40),
            compared_at: compared_at.to_owned(),
            hosts,
            warnings: crate::report::cap_warnings(warnings),
        }
    }
}

impl DriftReport {
    fn with(&self, status: Status) -> impl Iterator<Item = &HostDrift> {
        self.hosts.iter().filter(move |host| host.status == status)
    }

    fn headline(&self) -> String {
        let mut out =
            format!("ok baseline={} createdAt={} comparedAt={}", self.baseline, self.created_at, self.compared_at);
        let always = [Status::Changed, Status::Unchanged, Status::Unreachable];
        let if_any = [Status::NeedsAccount, Status::Incomplete, Status::Added, Status::Removed];
        for status in always.into_iter().chain(if_any) {
            let count = self.with(status).count();
            if count > 0 || always.contains(&status) {
                out.push_str(&format!(" {status}={count}"));
            }
        }
        out.push('\n');
        text::notes(&mut out, &self.warnings);
        out
    }

    fn put_names(&self, out: &mut String, status: Status, limit: usize) {
        let names = list(self.with(status).map(|host| &host.target), limit);
        if !names.is_empty() {
            put!(out, "{status}: {names}");
        }
    }
}

impl HostDrift {
    fn lines(&self, with_gauges: bool) -> impl Iterator<Item = String> {
        let changes = self.found.changes.iter().filter(move |change| with_gauges || !is_gauge(change));
        let changes = changes.map(|Change { field, before, after }| format!("{field}: {before}  ->  {after}"));
        let gaps = self.found.unknown.iter().map(|Gap { field, reason }| format!("{field}: not compared: {reason}"));
        changes.chain(gaps).map(|text| line(&text, 2000))
    }
}

/// Whether a change is of a figure that moves by itself.
pub(super) fn is_gauge(change: &Change) -> bool {
    change.field == "memoryUsedPct" || (change.field == "changed" && change.before.starts_with('/'))
}

impl Report for DriftReport {
    fn host_count(&self) -> usize {
        self.hosts.len()
    }

    fn view(&self, hosts: usize) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Drift<'a> {
            baseline: &'a str,
            created_at: &'a str,
            compared_at: &'a str,
            hosts: &'a [HostDrift],
            changed: usize,
            unchanged: usize,
            unreachable: usize,
            needs_account: usize,
            incomplete: usize,
        }
        #[derive(Serialize)]
        struct View<'a> {
            ok: bool,
            drift: Drift<'a>,
            warnings: &'a [String],
        }
        let drift = Drift {
            baseline: &self.baseline,
            created_at: &self.created_at,
            compared_at: &self.compared_at,
            hosts: first(&self.hosts, hosts),
            changed: self.with(Status::Changed).count(),
            unchanged: self.with(Status::Unchanged).count(),
            unreachable: self.with(Status::Unreachable).count(),
            needs_account: self.with(Status::NeedsAccount).count(),
            incomplete: self.with(Status::Incomplete).count(),
        };
        View { ok: true, drift, warnings: &self.warnings }
    }

    fn failed(&self) -> bool {
        self.hosts.is_empty() || self.hosts.iter().any(|host| host.status != Status::Unchanged)
    }

    fn full_text(&self) -> String {
        let mut out = self.headline();
        for host in self.hosts.iter().filter(|host| host.status != Status::Unchanged) {
            put!(out, "== {} [{}] ==", host.target, host.status);
            host.lines(true).for_each(|text| put!(out, "  {text}"));
            host.error.iter().for_each(|error| put!(out, "  !! {error}"));
        }
        self.put_names(&mut out, Status::Unchanged, usize::MAX);
        out
    }

    fn folded_text(&self) -> String {
        let mut out = self.headline();
        for status in [Status::Unreachable, Status::NeedsAccount] {
            let failures = self.with(status).filter_map(|host| Some((host.target.as_str(), host.error.as_ref()?)));
            text::fold_failures(&mut out, &status.to_string(), failures);
        }
        // Folded change by change, or a figure that differs everywhere would keep every host apart.
        let reachable = || self.hosts.iter().filter(|host| host.error.is_none());
        let lasting = reachable()
            .flat_map(|host| host.lines(false).map(|text| (format!("  {}\n", line(&text, 300)), host.target.as_str())));
        text::fold(&mut out, "drift", lasting);
        let gauges = reachable().flat_map(|host| {
            let changes = host.found.changes.iter().filter(|change| is_gauge(change));
            changes.map(|Change { field, before, after }| {
                let gauge = if *field == "changed" { "disk use" } else { *field };
                (gauge, line(&format!("{} ({before} -> {after})", host.target), 200))
            })
        });
        for (gauge, moves) in text::group(gauges) {
            put!(out, "== {gauge} moved ({}): {} ==", moves.len(), list(&moves, text::NAMES));
        }
        for status in [Status::Added, Status::Removed, Status::Unchanged] {
            self.put_names(&mut out, status, text::NAMES);
        }
        out
    }
}
