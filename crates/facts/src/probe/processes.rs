//! Zombies, and when daemons were started. `/proc` stands in where `ps` is missing or lacks a column.

use std::collections::HashSet;

use super::Fact;
use super::answers::{Answers, Resolved, Wanted, found, unknown};
use crate::inventory::Zombies;
use crate::parse::columns;
use crate::text::{group, line};
use crate::{Ran, Reason};

pub const STATES: &str = "ps -eo pid,ppid,stat,comm";
pub const AGES: &str = "ps -eo pid,ppid,etimes,comm";
/// Enough fields to reach the start time after a name with blanks in it.
const PROC_STAT: &str = "LC_ALL=C cut -d' ' -f1-26 /proc/[0-9]*/stat";
const TICKS_A_SECOND: i64 = 100;

pub struct Row<'a> {
    pub pid: u32,
    pub parent: u32,
    pub name: &'a str,
    /// The state from [`STATES`] and `/proc`, or the age in seconds from [`AGES`].
    third: &'a str,
    /// In seconds after the boot, from `/proc`.
    started: Option<i64>,
}

impl Row<'_> {
    fn is_zombie(&self) -> bool {
        self.third.starts_with('Z')
    }

    /// In seconds since 1970, for a row of [`AGES`].
    pub fn start_time(&self, boot: i64, now: i64) -> Option<i64> {
        self.started.map(|after| boot + after).or_else(|| Some(now - i64::from(self.third.parse::<u32>().ok()?)))
    }
}

fn rows(ran: &Ran) -> Vec<Row<'_>> {
    let from_ps = |row| {
        let ([pid, parent, third], name) = columns(row)?;
        Some(Row { pid: pid.parse().ok()?, parent: parent.parse().ok()?, name, third, started: None })
    };
    let from_proc = |row| {
        let (pid, rest) = str::split_once(row, " (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let ([third, parent], rest) = columns(rest)?;
        let started = rest.split(' ').nth(17).and_then(|ticks| ticks.parse::<i64>().ok());
        let started = started.map(|ticks| ticks / TICKS_A_SECOND);
        Some(Row { pid: pid.parse().ok()?, parent: parent.parse().ok()?, name, third, started })
    };
    ran.output
        .lines()
        .filter_map(|row| if ran.command.ends_with(PROC_STAT) { from_proc(row) } else { from_ps(row) })
        .collect()
}

/// The command that listed the processes, and its rows. There are none if it failed.
pub fn table<'a>(answers: &'a Answers, ps: &str) -> Result<(&'a Ran, Vec<Row<'a>>), Wanted> {
    let mut ran = answers.get(ps)?;
    if ran.interruption().is_none() && rows(ran).is_empty() {
        ran = answers.get(PROC_STAT)?;
    }
    Ok((ran, if ran.interruption().is_none() { rows(ran) } else { Vec::new() }))
}

pub fn name_of(processes: &[Row], pid: u32) -> Option<String> {
    processes.iter().find(|process| process.pid == pid).map(|process| line(process.name, 64))
}

pub fn only_own_processes() -> Reason {
    Reason::new("needs root".to_owned(), "only this account's processes were seen")
}

/// With `hidepid`, other accounts' processes are simply not there.
pub fn hidden(processes: &[Row]) -> Option<Reason> {
    name_of(processes, 1).is_none().then(only_own_processes)
}

pub fn zombies(answers: &Answers) -> Resolved {
    let (ran, processes) = table(answers, STATES)?;
    if processes.is_empty() {
        return unknown(ran);
    }
    let mut zombies = Vec::from_iter(processes.iter().filter(|process| process.is_zombie()));
    if !zombies.is_empty() {
        // Every process is a zombie for a moment as it ends.
        let later = rows(answers.get(&format!("sleep 1 && {}", ran.command))?);
        let still = HashSet::<u32>::from_iter(later.iter().filter(|row| row.is_zombie()).map(|row| row.pid));
        zombies.retain(|zombie| later.is_empty() || still.contains(&zombie.pid));
    }
    let parents = group(zombies.into_iter().map(|zombie| (zombie.parent, ()))).into_iter();
    let mut parents = Vec::from_iter(parents.map(|(pid, all)| Zombies {
        parent_pid: pid,
        parent: name_of(&processes, pid),
        count: all.len(),
    }));
    parents.sort_by_key(|parent| std::cmp::Reverse(parent.count));
    found(ran, Fact::Zombies(parents), hidden(&processes))
}
