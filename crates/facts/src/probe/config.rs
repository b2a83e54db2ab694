//! What a baseline keeps of a host's set-up: packages, accounts, and hashes of cron and configuration files.
//!
//! No file's content leaves the host, nor does the password field of an account.

use std::collections::BTreeMap;

use super::Fact;
use super::answers::{Answers, Finding, Resolved, denied_paths, found, walk_failure};
use crate::Ran;
use crate::parse::columns;
use crate::text::line;

/// A name, and the version, settings or hash that it has.
pub type Table = BTreeMap<String, String>;

/// The hash of a file that this account cannot read. For a folder, the name ends in `/`.
pub const UNREADABLE: &str = "unreadable";
pub const HASHES: &str =
    "LC_ALL=C find /etc /usr/local/etc /var/spool/cron/ -xdev -type f -size -2048k -exec sha256sum {} +";
/// An account can list its own table, though it cannot read the folder that holds it.
const OWN_CRONTAB: [&str; 2] = ["id -un", "crontab -l | sha256sum"];
const SPOOL: &str = "/var/spool/cron/";
/// Enough to notice a change.
const HASH_CHARS: usize = 12;

/// Files under `/etc` that programs rewrite by themselves, and copies of files that are covered anyway.
pub fn is_bookkeeping(path: &str) -> bool {
    let files = ["ld.so.cache", "adjtime", "mtab", ".pwd.lock", ".updated", ".etckeeper", "blkid.tab"];
    let folders = [".git/", "lvm/archive/", "lvm/backup/", "lvm/cache/"];
    path.strip_prefix("/etc/").is_some_and(|name| {
        let is_backup = name.ends_with('-') && !name.contains('/');
        is_backup || files.contains(&name) || folders.iter().any(|folder| name.starts_with(folder))
    })
}

/// Several versions of one name, as of a kernel, make one entry.
fn table<'a>(rows: impl Iterator<Item = (&'a str, String)>) -> Option<Table> {
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    let mut table = Table::new();
    for (name, value) in rows {
        let value = line(&value, 300);
        table.entry(line(name, 255)).and_modify(|earlier| earlier.extend([", ", &value])).or_insert(value);
    }
    (!table.is_empty()).then_some(table)
}

/// `ii  nginx 1.22.1-9`. The second letter is `n` or `c` for a package that is not installed.
pub fn dpkg(output: &str) -> Option<Table> {
    let rows =
        output.lines().filter_map(columns::<3>).filter(|([state, ..], rest)| rest.is_empty() && state.len() <= 3);
    let installed = rows.filter(|([state, ..], _)| !state.ends_with(['n', 'c']));
    table(installed.map(|([_, name, version], _)| (name, version.to_owned())))
}

/// `NAME VERSION`
pub fn versions(output: &str) -> Option<Table> {
    let rows = output.lines().filter_map(columns::<2>).filter(|(_, rest)| rest.is_empty());
    table(rows.map(|([name, version], _)| (name, version.to_owned())))
}

/// `musl-utils-1.2.4-r2`
pub fn apk(output: &str) -> Option<Table> {
    table(output.lines().filter(|row| !row.contains(' ')).filter_map(|row| {
        let (name, _) = row.rsplit_once('-')?.0.rsplit_once('-')?;
        Some((name, row[name.len() + 1..].to_owned()))
    }))
}

/// Lines of `/etc/passwd` or `/etc/group` without their password field.
pub fn accounts(output: &str) -> Option<Table> {
    let rows = output.lines().filter_map(|row| row.split_once(':')).filter(|(name, _)| !name.starts_with('#'));
    table(
        rows.filter(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()))
            .map(|(name, rest)| (name, rest.to_owned())),
    )
}

fn hashed(row: &str) -> Option<(&str, &str)> {
    // A backslash comes first where the name had to be escaped.
    let (hash, path) = row.trim_start_matches('\\').split_once("  ")?;
    (hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| (path, &hash[..HASH_CHARS]))
}

fn files(ran: &Ran, is_wanted: impl Fn(&str) -> bool) -> Table {
    let mut files = Table::new();
    for row in ran.output.lines() {
        let slash = if row.starts_with("find: ") { "/" } else { "" };
        let unreadable = || Some((format!("{}{slash}", denied_paths(row).next()?.trim_end_matches('/')), UNREADABLE));
        let entry = hashed(row).map(|(path, hash)| (path.to_owned(), hash)).or_else(unreadable);
        let entry = entry.filter(|(path, _)| is_wanted(path) && !is_bookkeeping(path));
        files.extend(entry.map(|(path, hash)| (line(&path, 1024), hash.to_owned())));
    }
    files
}

fn is_cron(path: &str) -> bool {
    [SPOOL, "/etc/cron", "/etc/anacrontab", "/etc/periodic/"].iter().any(|start| path.starts_with(start))
}

fn conclude(ran: &Ran, fact: Fact) -> Resolved {
    let failure = walk_failure(ran, |row| hashed(row).is_some());
    if ran.output.lines().any(|row| hashed(row).is_some()) {
        return found(ran, fact, failure);
    }
    Ok((ran.clone(), Finding::Unknown(failure.unwrap_or_else(|| ran.complaint()))))
}

pub fn config_files(answers: &Answers) -> Resolved {
    let ran = answers.get(HASHES)?;
    conclude(ran, Fact::Table(files(ran, |path| !is_cron(path))))
}

pub fn cron(answers: &Answers) -> Resolved {
    let ran = answers.get(HASHES)?;
    let mut files = files(ran, is_cron);
    let is_closed_spool =
        |path: &&String| [SPOOL, "/var/spool/cron/crontabs/", "/var/spool/cron/tabs/"].contains(&path.as_str());
    if let Some(folder) = files.keys().find(is_closed_spool).cloned() {
        let [user, own] = answers.each(OWN_CRONTAB)?;
        if let (Some((_, hash)), Some(user)) =
            (own.output.lines().find_map(hashed), crate::parse::system::word(&user.output))
        {
            files.insert(format!("{folder}{user} (crontab -l)"), hash.to_owned());
        }
    }
    conclude(ran, Fact::Table(files))
}
