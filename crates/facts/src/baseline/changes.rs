//! Compares one host with its snapshot, field by field. What either side does not know is never a change.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::Serialize;

use super::Snapshot;
use super::tables::{self, TABLES};
use crate::inspect::InspectPlan;
use crate::probe::Probe;
use crate::text::{list, or_unknown};

/// jumpserver-mcp cut these lists without saying so.
const LEGACY_DISKS: usize = 12;
const LEGACY_SERVICES: usize = 200;
/// The probes that roles are drawn from, and the roles that rest on each (all, if none are named).
const ROLE_SOURCES: [(Probe, &[&str]); 5] = [
    (Probe::Ps, &[]),
    (Probe::Listen, &[]),
    (Probe::NginxConf, &["nginx", "reverse-proxy", "generic-host"]),
    (Probe::Jps, &["java", "generic-host"]),
    (Probe::DockerPs, &["container-host", "generic-host"]),
];

#[derive(Debug, Serialize)]
pub struct Change {
    pub field: &'static str,
    pub before: String,
    pub after: String,
}

impl Change {
    /// Without the hashes of files, which would keep hosts with the same edit apart.
    pub fn in_words(&self) -> String {
        let Self { field, before, after } = self;
        let entry = if after == "-" { before } else { after };
        let is_file = field.starts_with("cron.") || field.starts_with("configFiles.");
        // Disks and listeners share their fields.
        let subject = match (matches!(*field, "added" | "removed" | "changed"), entry.starts_with('/')) {
            (true, true) => "mount ",
            (true, false) => "listener ",
            (false, _) => "",
        };
        match entry.rsplit_once('=') {
            Some((path, _)) if is_file => format!("{field} {path}"),
            _ if before == "-" || after == "-" => format!("{subject}{field} {entry}"),
            _ => format!("{subject}{field} {before} -> {after}"),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Gap {
    pub field: &'static str,
    pub reason: String,
}

impl Gap {
    pub fn of_all(reason: &str) -> Self {
        Self { field: "all", reason: reason.to_owned() }
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Differences {
    pub changes: Vec<Change>,
    /// Fields whose probe failed, then or now.
    pub unknown: Vec<Gap>,
    /// Fields that the baseline never held.
    pub not_in_baseline: Vec<&'static str>,
    #[serde(skip)]
    pub compared: usize,
}

struct Comparer<'a> {
    before: &'a Snapshot,
    after: &'a Snapshot,
    /// The probes of the baseline's profiles, and today's plan.
    captured: &'a [Probe],
    plan: &'a InspectPlan,
    legacy: bool,
    found: Differences,
}

pub fn find(before: &Snapshot, after: &Snapshot, captured: &[Probe], plan: &InspectPlan, legacy: bool) -> Differences {
    Comparer { before, after, captured, plan, legacy, found: Differences::default() }.run()
}

impl<'a> Comparer<'a> {
    fn run(mut self) -> Differences {
        self.exact("hostname", Probe::Hostname, |host| host.hostname.as_ref());
        self.exact("os", Probe::OsRelease, |host| host.os.as_ref());
        self.exact("kernel", Probe::Kernel, |host| host.kernel.as_ref());
        self.exact("cores", Probe::Nproc, |host| host.cores);
        self.exact("memoryTotalMb", Probe::Memory, |host| host.memory_total_mb);
        if let Some((before, after)) = self.both("memoryUsedPct", Probe::Memory, |host| host.memory_used_pct)
            && before.abs_diff(after) >= 10
        {
            self.change("memoryUsedPct", before, after);
        }
        if let Some(sides) = self.both("disks", Probe::Disk, |host| host.disks.as_ref()) {
            let cut = self.legacy && sides.0.len() >= LEGACY_DISKS;
            let uses = [sides.0, sides.1].map(|disks| disks.iter().map(|disk| (&disk.mount, disk.use_pct)));
            self.keyed(Probe::Disk, cut, uses);
        }
        if let Some(sides) = self.both("listening", Probe::Listen, |host| host.listening.as_ref()) {
            let owners = [sides.0, sides.1].map(|all| all.iter().map(|one| (one.port, one.process.as_ref())));
            self.keyed(Probe::Listen, false, owners);
        }
        if let Some((before, after)) = self.both("services", Probe::Services, |host| host.services.as_ref()) {
            let [whole_before, whole_after] = self.whole(Probe::Services);
            if whole_before && !(self.legacy && before.len() >= LEGACY_SERVICES) {
                self.added("services.added", only_in(after, before));
            }
            if whole_after {
                self.removed("services.removed", only_in(before, after));
            }
        }
        self.roles();
        for (probe, fields) in TABLES {
            let field = probe.field();
            let Some(sides) = self.both(field, probe, |host| host.tables.get(field)) else { continue };
            let (changes, hidden) = tables::compare(fields, sides, self.whole(probe));
            self.found.changes.extend(changes);
            let reason = format!("readable only then or only now: {}", list(&hidden, 5));
            self.found.unknown.extend((!hidden.is_empty()).then_some(Gap { field, reason }));
        }
        self.found
    }

    fn change(&mut self, field: &'static str, before: impl Display, after: impl Display) {
        self.found.changes.push(Change { field, before: before.to_string(), after: after.to_string() });
    }

    fn added(&mut self, field: &'static str, names: Vec<&str>) {
        if !names.is_empty() {
            self.change(field, "-", names.join(", "));
        }
    }

    fn removed(&mut self, field: &'static str, names: Vec<&str>) {
        if !names.is_empty() {
            self.change(field, names.join(", "), "-");
        }
    }

    fn failure(&self, source: &str) -> Option<String> {
        let then = || self.before.unknown.get(source).map(|reason| format!("when the baseline was captured: {reason}"));
        self.after.unknown.get(source).cloned().or_else(then)
    }

    /// Whether the probe's answer was whole, then and now.
    fn whole(&self, probe: Probe) -> [bool; 2] {
        [self.before, self.after].map(|host| !host.unknown.contains_key(probe.field()))
    }

    /// Both values of a field, or else a note of why it cannot be compared.
    fn both<T>(
        &mut self,
        field: &'static str,
        probe: Probe,
        get: impl Fn(&'a Snapshot) -> Option<T>,
    ) -> Option<(T, T)> {
        if !self.plan.collects(probe) {
            return None;
        }
        let failure = self.failure(probe.field());
        let sides = (get(self.before), get(self.after));
        match (failure, &sides) {
            (Some(reason), _) => self.found.unknown.push(Gap { field, reason }),
            (None, (Some(_), None)) => {
                self.found.unknown.push(Gap { field, reason: "the host no longer reports it".to_owned() })
            }
            (None, (None, Some(_))) => self.found.not_in_baseline.push(field),
            (None, _) => {}
        }
        let both = sides.0.zip(sides.1)?;
        self.found.compared += 1;
        Some(both)
    }

    fn exact<T: PartialEq + Display>(
        &mut self,
        field: &'static str,
        probe: Probe,
        get: impl Fn(&'a Snapshot) -> Option<T>,
    ) {
        if let Some((before, after)) = self.both(field, probe, get).filter(|(before, after)| before != after) {
            self.change(field, before, after);
        }
    }

    fn keyed<K: Ord + Display, V: PartialEq + Display>(
        &mut self,
        probe: Probe,
        cut: bool,
        sides: [impl Iterator<Item = (K, Option<V>)>; 2],
    ) {
        let [before, after] = sides.map(|entries| {
            let mut map = BTreeMap::new();
            for (key, value) in entries {
                let slot = map.entry(key).or_insert(None);
                *slot = value.or(slot.take());
            }
            map
        });
        let [whole_before, whole_after] = self.whole(probe);
        for key in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let show = |value: Option<&V>| format!("{key}={}", or_unknown(value));
            match (before.get(key), after.get(key)) {
                (None, Some(new)) if whole_before && !cut => self.change("added", "-", show(new.as_ref())),
                (Some(old), None) if whole_after => self.change("removed", show(old.as_ref()), "-"),
                (Some(Some(old)), Some(Some(new))) if old != new => {
                    self.change("changed", show(Some(old)), show(Some(new)))
                }
                _ => {}
            }
        }
    }

    fn roles(&mut self) {
        // Other probes show other roles, so roles are comparable only under the same ones.
        if ROLE_SOURCES.iter().any(|(probe, _)| self.captured.contains(probe) != self.plan.collects(*probe)) {
            return;
        }
        let mut doubt =
            self.failure("processes").or_else(|| self.failure("listening")).or_else(|| self.failure("roles"));
        if let (None, Some(before), Some(after)) = (&doubt, &self.before.roles, &self.after.roles) {
            let doubt_about = |role: &&str| {
                let mut sources = ROLE_SOURCES.iter().filter(|(_, shown)| shown.contains(role));
                sources.find_map(|(probe, _)| self.failure(probe.field()))
            };
            let (mut added, mut removed) = (only_in(after, before), only_in(before, after));
            doubt = added.iter().chain(&removed).rev().find_map(doubt_about);
            added.retain(|role| doubt_about(role).is_none());
            removed.retain(|role| doubt_about(role).is_none());
            self.added("roles.added", added);
            self.removed("roles.removed", removed);
            self.found.compared += 1;
        }
        self.found.unknown.extend(doubt.map(|reason| Gap { field: "roles", reason }));
    }
}

fn only_in<'a>(these: &'a [String], those: &[String]) -> Vec<&'a str> {
    let those = BTreeSet::from_iter(those);
    these.iter().filter(|name| !those.contains(name)).map(String::as_str).collect()
}
