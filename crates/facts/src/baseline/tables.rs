//! A host's packages, accounts and file hashes: how they are stored, and how two of them differ.
//!
//! Hosts built alike share most entries. The file holds those once, and for each host only what departs from them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Snapshot;
use super::changes::Change;
use crate::probe::{Probe, Table, UNREADABLE};
use crate::text::{NAMES, list};

/// Each table's probe, and the fields of its three kinds of change.
pub const TABLES: [(Probe, [&str; 3]); 5] = [
    (Probe::Users, ["users.added", "users.removed", "users.changed"]),
    (Probe::Groups, ["groups.added", "groups.removed", "groups.changed"]),
    (Probe::Cron, ["cron.added", "cron.removed", "cron.changed"]),
    (Probe::ConfigFiles, ["configFiles.added", "configFiles.removed", "configFiles.changed"]),
    (Probe::Packages, ["packages.added", "packages.removed", "packages.changed"]),
];

/// By field.
pub type Tables = BTreeMap<String, Table>;
/// A null takes away a common entry.
pub type Departures = BTreeMap<String, BTreeMap<String, Option<String>>>;

/// The entries that more than half of the hosts have.
pub fn common(hosts: &[Snapshot]) -> Tables {
    let mut counts = HashMap::<(&String, &String, &String), usize>::new();
    for (field, table) in hosts.iter().flat_map(|host| &host.tables) {
        table.iter().for_each(|(name, value)| *counts.entry((field, name, value)).or_default() += 1);
    }
    let holders = hosts.iter().filter(|host| !host.tables.is_empty()).count();
    let mut common = Tables::new();
    for ((field, name, value), _) in counts.into_iter().filter(|(_, count)| count * 2 > holders) {
        common.entry(field.clone()).or_default().insert(name.clone(), value.clone());
    }
    common
}

pub fn departures(own: &Tables, common: &Tables) -> Departures {
    let empty = Table::new();
    let departures = |(field, own): (&String, &Table)| {
        let common = common.get(field).unwrap_or(&empty);
        let differing = own.keys().chain(common.keys()).filter(|name| own.get(*name) != common.get(*name));
        (field.clone(), differing.map(|name| (name.clone(), own.get(name).cloned())).collect())
    };
    own.iter().map(departures).collect()
}

pub fn restored(departures: Departures, common: &Tables) -> Tables {
    let restore = |(field, own): (String, BTreeMap<String, Option<String>>)| {
        let mut table = common.get(&field).cloned().unwrap_or_default();
        for (name, value) in own {
            match value {
                Some(value) => table.insert(name, value),
                None => table.remove(&name),
            };
        }
        (field, table)
    };
    departures.into_iter().map(restore).collect()
}

/// The changes, and the files that only one side could read. `is_whole` is whether each side lists all there is.
pub fn compare<'a>(
    [added, removed, changed]: [&'static str; 3],
    (before, after): (&'a Table, &'a Table),
    is_whole: [bool; 2],
) -> (Vec<Change>, Vec<&'a str>) {
    let is_in_closed_folder = |table: &Table, name: &str| {
        name.match_indices('/').any(|(at, _)| table.get(&name[..=at]).is_some_and(|value| value == UNREADABLE))
    };
    let (mut changes, mut hidden) = (Vec::new(), Vec::new());
    for name in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let show = |value: Option<&String>| value.map_or("-".to_owned(), |value| format!("{name}={value}"));
        let (old, new) = (before.get(name), after.get(name));
        let field = match (old, new) {
            _ if old == new => continue,
            (Some(old), Some(new)) if old != UNREADABLE && new != UNREADABLE => changed,
            (None, Some(_)) if !is_whole[0] => continue,
            (Some(_), None) if !is_whole[1] => continue,
            // What stands for a closed folder, or for a table in one, is not there for an account that can open it.
            (None, _) | (_, None) if name.ends_with('/') || name.ends_with(" (crontab -l)") => continue,
            (None, _) if !is_in_closed_folder(before, name) => added,
            (_, None) if !is_in_closed_folder(after, name) => removed,
            _ => {
                hidden.push(name.as_str());
                continue;
            }
        };
        changes.push(Change { field, before: show(old), after: show(new) });
    }
    (changes, hidden)
}

/// An account's limits are the same at every check, so they are said but do not make a host `incomplete`.
pub fn unreadable_note<'a>(hosts: impl Iterator<Item = &'a Snapshot>) -> Option<String> {
    let limited = hosts.filter(|host| host.unreadable() > 0);
    let hosts = list(limited.map(|host| format!("{} ({})", host.target, host.unreadable())), NAMES);
    (!hosts.is_empty()).then(|| format!("some files and folders need root, so an edit to them is not seen: {hosts}"))
}

impl Snapshot {
    fn unreadable(&self) -> usize {
        self.tables.values().flat_map(Table::values).filter(|value| *value == UNREADABLE).count()
    }
}
