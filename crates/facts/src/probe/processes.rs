//! Zombies, and deleted files that are still open. Both are read from `/proc`, which needs neither `ps` nor `lsof`.

use std::collections::HashSet;

use super::Fact;
use super::answers::{Answers, Finding, Resolved, denied_paths, found, unknown, walk_failure};
use crate::inventory::{DeletedFile, Zombies};
use crate::parse::columns;
use crate::text::{group, line};
use crate::{Ran, Reason};

/// Enough fields for a name with blanks in it.
pub const PROCESSES: &str = "LC_ALL=C cut -d' ' -f1-9 /proc/[0-9]*/stat";
/// Every process is a zombie for a moment as it ends.
const STILL_ZOMBIES: &str = "sleep 1 && grep -ls ') Z ' /proc/[0-9]*/stat";
/// A file that is open on a dead mount would hold it up for ever.
pub const DELETED: &str = "LC_ALL=C timeout 5 find -L /proc/[0-9]*/fd -maxdepth 1 -type f -links 0 -size +1024k \
    -exec stat -L -c '%d:%i %b %n' {} +";
pub const USER_ID: &str = "id -u";
const MAX_DELETED_FILES: usize = 12;
const BLOCK_BYTES: u64 = 512;

/// The start of a line of `/proc/PID/stat`.
pub struct Stat<'a> {
    pub pid: u32,
    pub name: &'a str,
    pub state: &'a str,
    pub parent: u32,
    /// From the fifth field on.
    pub rest: &'a str,
}

pub fn stats(ran: &Ran) -> Vec<Stat<'_>> {
    let rows = ran.output.lines().filter_map(|row| {
        let (pid, rest) = row.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let ([state, parent], rest) = columns(rest)?;
        Some(Stat { pid: pid.parse().ok()?, name, state, parent: parent.parse().ok()?, rest })
    });
    rows.collect()
}

fn name_of(processes: &[Stat], pid: u32) -> Option<String> {
    processes.iter().find(|process| process.pid == pid).map(|process| line(process.name, 64))
}

pub fn only_own_processes() -> Reason {
    Reason::new("needs root".to_owned(), "only this account's processes were seen")
}

pub fn zombies(answers: &Answers) -> Resolved {
    let ran = answers.get(PROCESSES)?;
    let processes = stats(ran);
    if processes.is_empty() || ran.interruption().is_some() {
        return unknown(ran);
    }
    let mut zombies = Vec::from_iter(processes.iter().filter(|process| process.state == "Z"));
    if !zombies.is_empty() {
        let again = answers.get(STILL_ZOMBIES)?;
        if again.interruption().is_none() && again.exit_code < Some(126) {
            let still = HashSet::<&str>::from_iter(again.output.lines());
            zombies.retain(|zombie| still.contains(&*format!("/proc/{}/stat", zombie.pid)));
        }
    }
    let parents = group(zombies.into_iter().map(|zombie| (zombie.parent, ()))).into_iter();
    let mut parents = Vec::from_iter(parents.map(|(pid, all)| Zombies {
        parent_pid: pid,
        parent: name_of(&processes, pid),
        count: all.len(),
    }));
    parents.sort_by_key(|parent| std::cmp::Reverse(parent.count));
    // With `hidepid`, other accounts' processes are simply not there.
    found(ran, Fact::Zombies(parents), name_of(&processes, 1).is_none().then(only_own_processes))
}

/// The file's identity, its size on disk, and a process and descriptor that hold it.
fn open_file(row: &str) -> Option<(&str, (u64, u32, u32))> {
    let ([identity, blocks, path], _) = columns(row)?;
    let (pid, descriptor) = path.strip_prefix("/proc/")?.split_once("/fd/")?;
    let bytes = blocks.parse::<u64>().ok()?.saturating_mul(BLOCK_BYTES);
    Some((identity, (bytes, pid.parse().ok()?, descriptor.parse().ok()?)))
}

pub fn deleted_files(answers: &Answers) -> Resolved {
    let [ran, processes, user] = answers.each([DELETED, PROCESSES, USER_ID])?;
    let files = group(ran.output.lines().filter_map(open_file));
    let mut files = Vec::from_iter(files.into_iter().filter_map(|(_, holders)| holders.first().copied()));
    let failure = walk_failure(ran, |row| open_file(row).is_some() || row.contains("File system loop"));
    if let Some(reason) = failure.clone().filter(|_| files.is_empty()) {
        return Ok((ran.clone(), Finding::Unknown(reason)));
    }
    files.retain(|(bytes, ..)| *bytes > 0);
    files.sort_by_key(|(bytes, ..)| std::cmp::Reverse(*bytes));
    let total = files.len();
    files.truncate(MAX_DELETED_FILES);
    let links =
        Vec::from_iter(files.iter().map(|(_, pid, descriptor)| format!("readlink /proc/{pid}/fd/{descriptor}")));
    let (links, processes) = (answers.all(&links)?, stats(processes));
    let named = files.into_iter().zip(links).filter_map(|((bytes, pid, descriptor), link)| {
        let path = match (link.exit_code, link.output.trim_end().strip_suffix(" (deleted)")) {
            (_, Some(path)) => line(path, 255),
            // It has been closed since.
            (Some(0 | 1), None) => return None,
            _ => format!("/proc/{pid}/fd/{descriptor}"),
        };
        // Shared memory has no name by design.
        let is_memory = ["/memfd:", "/SYSV", "/dev/zero"].iter().any(|start| path.starts_with(start));
        (!is_memory).then(|| DeletedFile { path, bytes, pid, process: name_of(&processes, pid) })
    });
    let is_limited = user.output.trim() != "0" || denied_paths(&ran.output).next().is_some();
    let cut = (total > MAX_DELETED_FILES).then(|| format!("only the largest {MAX_DELETED_FILES} of {total} are named"));
    let gap = failure.or(is_limited.then(only_own_processes)).or(cut.map(Reason::from));
    found(ran, Fact::DeletedFiles(named.collect()), gap)
}
