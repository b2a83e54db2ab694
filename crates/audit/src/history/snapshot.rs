//! Keeps the rows of a log and its archives up to date, and gives readers a view that does not change under them.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use castellan_system::blocking::Cancelled;
use castellan_system::lock;
use jiff::Timestamp;

use super::grouping::Grouping;
use super::hosts::{Contact, Hosts};
use super::index::{self, FileIndex};
use super::progress::Placed;
use super::row::{flag, parse_id};
use crate::archive::archives_and_live;

/// Older archives are left out past this many bytes of log: about eight million records, which take 1 GiB of memory.
const MAX_LOG_BYTES: u64 = 8 << 30;

/// Everything here blocks. The first look reads all files that have no cache; later ones read only what is new.
pub struct History {
    log: PathBuf,
    known: Mutex<Arc<Known>>,
}

#[derive(Clone, Default)]
pub(super) struct Known {
    pub files: Vec<(PathBuf, Arc<FileIndex>)>,
    /// The number of each file's first row.
    starts: Vec<u32>,
    pub grouping: Grouping,
    pub hosts: Hosts,
    /// How many lists of hosts that was resolved from.
    host_lists: usize,
}

pub struct Snapshot {
    pub(super) log: PathBuf,
    pub(super) known: Arc<Known>,
    /// Held open, since it may be archived meanwhile.
    pub(super) live: Option<File>,
    /// In milliseconds since 1970.
    pub(super) now: i64,
    pub files_left_out: usize,
}

impl History {
    pub fn new(log: &Path) -> Self {
        Self { log: log.to_owned(), known: Mutex::default() }
    }

    /// Frees the memory. The next look loads the caches again.
    pub fn forget(&self) {
        *lock(&self.known) = Arc::default();
    }

    /// A missing log is an empty one.
    pub fn snapshot(&self, cancelled: &Cancelled) -> io::Result<Snapshot> {
        let mut known = lock(&self.known);
        let (archives, live) = match archives_and_live(&self.log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Default::default(),
            files => files?,
        };
        let mut paths: Vec<PathBuf> = archives.iter().map(|archive| archive.beside(&self.log)).collect();
        let mut room =
            MAX_LOG_BYTES.saturating_sub(live.as_ref().map_or(Ok(0), |live| live.metadata().map(|it| it.len()))?);
        let fits = |path: &&PathBuf| {
            room.checked_sub(path.metadata().map_or(0, |metadata| metadata.len())).map(|left| room = left).is_some()
        };
        let files_left_out = paths.len() - paths.iter().rev().take_while(fits).count();
        paths.drain(..files_left_out);
        paths.extend(live.as_ref().map(|_| self.log.clone()));

        if !known.is_current(&self.log, &paths, live.as_ref())? {
            let updated = Arc::make_mut(&mut known).update(&self.log, paths, live.as_ref(), cancelled);
            // Caches that were written meanwhile are not lost with it.
            updated.inspect_err(|_| *known = Arc::default())?;
        }
        let now = Timestamp::now().as_millisecond();
        Ok(Snapshot { log: self.log.clone(), known: known.clone(), live, now, files_left_out })
    }
}

pub(super) fn open(log: &Path, path: &Path, live: Option<&File>) -> io::Result<File> {
    live.filter(|_| path == log).map_or_else(|| File::open(path), File::try_clone)
}

impl Known {
    fn is_current(&self, log: &Path, paths: &[PathBuf], live: Option<&File>) -> io::Result<bool> {
        if !self.files.iter().map(|(path, _)| path).eq(paths) {
            return Ok(false);
        }
        for (path, index) in &self.files {
            if !index.is_current(&open(log, path, live)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn update(
        &mut self,
        log: &Path,
        paths: Vec<PathBuf>,
        live: Option<&File>,
        cancelled: &Cancelled,
    ) -> io::Result<()> {
        let before: Vec<(u64, usize)> = self.files.iter().map(|(_, index)| (index.key, index.rows.len())).collect();
        let mut loaded: HashMap<u64, Arc<FileIndex>> =
            self.files.drain(..).map(|(_, index)| (index.key, index)).collect();
        let mut is_only_longer = true;
        for path in paths {
            let file = open(log, &path, live)?;
            let key = FileIndex::key_of(&file)?.unwrap_or_default();
            let mut index = match loaded.remove(&key) {
                Some(index) if index.is_current(&file)? || index.has_grown(&file)? => index,
                _ => {
                    is_only_longer = false;
                    Arc::new(FileIndex::load(log, key, &file)?)
                }
            };
            if !index.is_current(&file)? {
                let index = Arc::make_mut(&mut index);
                let extended = index.extend(&file, cancelled);
                index.save_if_worthwhile(log);
                extended?;
            }
            self.files.push((path, index));
        }
        let indexes = || self.files.iter().map(|(_, index)| index);
        let sizes = indexes().map(|index| (index.key, index.rows.len()));
        let all_but_last = before.len().saturating_sub(1);
        is_only_longer &=
            before.len() == self.files.len() && sizes.take(all_but_last).eq(before.into_iter().take(all_but_last));
        let host_lists = indexes().map(|index| index.tables.hosts.values.len()).sum();
        if !is_only_longer {
            self.grouping = Grouping::with_room_for(indexes().map(|index| index.rows.len()).sum());
            index::remove_others(log, &Vec::from_iter(indexes().map(|index| index.key)));
        }
        if !is_only_longer || host_lists != self.host_lists {
            self.hosts = Hosts::resolve(&Vec::from_iter(indexes().map(|index| &index.tables)));
            self.host_lists = host_lists;
        }
        self.starts.clear();
        let mut start = 0;
        for (_, index) in &self.files {
            self.starts.push(start as u32);
            index.rows.iter().skip(self.grouping.rows() - start).for_each(|row| self.grouping.add(row));
            start += index.rows.len();
        }
        Ok(())
    }

    fn row(&self, number: u32) -> Option<Placed<'_>> {
        let file = self.starts.partition_point(|start| *start <= number).checked_sub(1)?;
        let index = &self.files.get(file)?.1;
        let row = index.rows.get((number - self.starts[file]) as usize)?;
        Some(Placed { row, tables: &index.tables, file, hosts: self.hosts.of(file, row.hosts) })
    }

    /// The rows of the request that starts with this one.
    pub fn rows(&self, first: u32) -> impl Iterator<Item = Placed<'_>> + Clone {
        self.grouping.rows_from(first).filter_map(|number| self.row(number))
    }

    /// The first row of the request that has, or has had, this id.
    pub fn find(&self, id: &str) -> Option<u32> {
        let id = parse_id(id)?;
        let mut firsts: Vec<u32> = self.grouping.firsts().collect();
        firsts.reverse();
        firsts.into_iter().find(|first| self.rows(*first).any(|placed| placed.row.id == id))
    }
}

impl Snapshot {
    /// Whole records in the live file.
    pub fn live_records(&self) -> u64 {
        let live = self.known.files.last().filter(|(path, _)| *path == self.log);
        let rows = live.iter().flat_map(|(_, index)| &index.rows);
        rows.filter(|row| row.status != super::EntryStatus::Unreadable).count() as u64
    }

    /// By each host's name, or its address if its name is not known.
    pub fn last_contacts(&self) -> HashMap<String, Contact> {
        let mut contacts = vec![None; self.known.hosts.names.len()];
        for (file, (_, index)) in self.known.files.iter().enumerate() {
            for row in index.rows.iter().filter(|row| row.has(flag::REACHED | flag::UNREACHABLE)) {
                for mention in self.known.hosts.of(file, row.hosts) {
                    contacts[mention.host] = Some((row.at, row.has(flag::REACHED)));
                }
            }
        }
        let named = self.known.hosts.names.iter().zip(contacts).filter_map(|(name, contact)| {
            let (at, reached) = contact?;
            Some((name.clone(), Contact { at: Timestamp::from_millisecond(at).ok()?, reached }))
        });
        named.collect()
    }
}
