//! Files that were deleted but are still open, and so still take their space. `/proc` stands in for `lsof`.

use std::collections::HashMap;

use super::Fact;
use super::answers::{Answers, Finding, Resolved, denied_paths, found, unknown, walk_failure};
use super::processes::{self, only_own_processes};
use crate::inventory::DeletedFile;
use crate::parse::columns;
use crate::text::{group, line};
use crate::{Ran, Reason};

/// A file that is open on a dead mount would hold up either command for ever.
pub const LSOF: &str = "LC_ALL=C timeout 4 lsof -wnP +L1 -F pcftDsin";
const WALK: &str = "LC_ALL=C timeout 5 find -L /proc/[0-9]*/fd -maxdepth 1 -type f -links 0 -size +1024k \
    -exec stat -L -c '%d:%i %s %n' {} +";
const USER_ID: &str = "id -u";
const MIN_BYTES: u64 = 1 << 20;
/// The largest are the ones that matter.
const MAX_FILES: usize = 12;
/// Shared memory has no name by design.
const MEMORY: [&str; 3] = ["/memfd:", "/SYSV", "/dev/zero"];

pub fn deleted_files(answers: &Answers) -> Resolved {
    let [lsof, user] = answers.each([LSOF, USER_ID])?;
    if lsof.interruption().is_some() && !lsof.timed_out() {
        return unknown(lsof);
    }
    let limit = (user.output.trim() != "0").then(only_own_processes);
    // It exits with 1 where it finds nothing. BusyBox's `lsof` prints a table, whatever its options.
    let is_answer = matches!(lsof.exit_code, Some(0 | 1)) && (lsof.output.is_empty() || lsof.output.starts_with('p'));
    if !is_answer {
        return from_proc(answers, limit);
    }
    let (files, cut) = largest(listed(lsof), |file| file.bytes);
    found(lsof, Fact::DeletedFiles(files), limit.or(cut))
}

/// One holder of each file, the largest first, and a word on those left out.
fn largest<T>(holders: Vec<(String, T)>, bytes: impl Fn(&T) -> u64) -> (Vec<T>, Option<Reason>) {
    let mut files = Vec::from_iter(group(holders).into_iter().filter_map(|(_, all)| all.into_iter().next()));
    files.retain(|file| bytes(file) > MIN_BYTES);
    files.sort_by_key(|file| std::cmp::Reverse(bytes(file)));
    let cut = (files.len() > MAX_FILES).then(|| format!("only the largest {MAX_FILES} of {} are named", files.len()));
    files.truncate(MAX_FILES);
    (files, cut.map(Reason::from))
}

fn file_name(link: &str) -> Option<String> {
    let path = link.trim_end().trim_end_matches(" (deleted)");
    (!MEMORY.iter().any(|start| path.starts_with(start))).then(|| line(path, 255))
}

/// `lsof -F` gives one field a line, named by its first letter. A file's name is its last field.
fn listed(lsof: &Ran) -> Vec<(String, DeletedFile)> {
    let (mut fields, mut files) = (HashMap::new(), Vec::new());
    for (letter, value) in lsof.output.lines().filter_map(|row| row.split_at_checked(1)) {
        fields.insert(letter, value);
        let file = || {
            // A program that was upgraded while it ran is open as `txt`.
            let is_open_file = fields.get("f")?.parse::<u32>().is_ok() && *fields.get("t")? == "REG";
            let (pid, bytes) = (fields.get("p")?.parse().ok()?, fields.get("s")?.parse().ok()?);
            let file = DeletedFile {
                path: file_name(value)?,
                bytes,
                pid,
                process: fields.get("c").map(|name| line(name, 64)),
            };
            is_open_file.then_some((format!("{}:{}", fields.get("D")?, fields.get("i")?), file))
        };
        if letter == "n" {
            files.extend(file());
            fields.retain(|letter, _| matches!(*letter, "p" | "c"));
        }
    }
    files
}

/// The file's identity, its size, and a process and descriptor that hold it.
fn walked(row: &str) -> Option<(String, (u64, u32, u32))> {
    let ([identity, bytes, path], _) = columns(row)?;
    let (pid, descriptor) = path.strip_prefix("/proc/")?.split_once("/fd/")?;
    Some((identity.to_owned(), (bytes.parse().ok()?, pid.parse().ok()?, descriptor.parse().ok()?)))
}

fn from_proc(answers: &Answers, limit: Option<Reason>) -> Resolved {
    let ran = answers.get(WALK)?;
    let (files, cut) = largest(ran.output.lines().filter_map(walked).collect(), |(bytes, ..)| *bytes);
    let failure = walk_failure(ran, |row| walked(row).is_some() || row.contains("File system loop"));
    if let Some(reason) = failure.clone().filter(|_| files.is_empty()) {
        return Ok((ran.clone(), Finding::Unknown(reason)));
    }
    let links =
        Vec::from_iter(files.iter().map(|(_, pid, descriptor)| format!("readlink /proc/{pid}/fd/{descriptor}")));
    let (links, (_, processes)) = (answers.all(&links)?, processes::table(answers, processes::STATES)?);
    let named = files.into_iter().zip(links).filter_map(|((bytes, pid, descriptor), link)| {
        let path = match link.exit_code {
            Some(0) => file_name(&link.output)?,
            // It has been closed since.
            Some(1) => return None,
            _ => format!("/proc/{pid}/fd/{descriptor}"),
        };
        Some(DeletedFile { path, bytes, pid, process: processes::name_of(&processes, pid) })
    });
    let denied = denied_paths(&ran.output).next().map(|_| only_own_processes());
    found(ran, Fact::DeletedFiles(named.collect()), failure.or(limit).or(denied).or(cut))
}
