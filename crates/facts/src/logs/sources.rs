//! Decides from a host's listing what is read there, and names what cannot be.

use std::cmp::Reverse;

use super::listing::{File, Listing, SYSTEM_LOGS};
use super::query::{MAX_LOGS, Query};
use super::{Problem, ProblemKind, rotation};
use crate::text::list;

/// Of one log's files in the range, the newest so many are read.
const MAX_FILES: usize = 100;
/// When nothing is searched for, so much of a file's end is read.
pub(super) const END_BYTES: u64 = 1 << 20;
/// A log that holds less than this was rotated lately, so its end includes the file before.
const FRESH_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub(super) struct Source {
    pub name: String,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Journal {
        unit: Option<String>,
    },
    /// Oldest first. `follow_from` is the size of the file that is being written, if it can be followed.
    Files {
        files: Vec<File>,
        follow_from: Option<u64>,
    },
}

pub(super) fn choose(query: &Query, listing: &Listing, problems: &mut Vec<Problem>) -> Vec<Source> {
    let mut chooser = Chooser { query, listing, problems, sources: Vec::new() };
    if query.wants_system_log() {
        chooser.system_log();
    } else {
        chooser.paths();
        chooser.units();
    }
    chooser.sources
}

struct Chooser<'a> {
    query: &'a Query,
    listing: &'a Listing,
    problems: &'a mut Vec<Problem>,
    sources: Vec<Source>,
}

impl Chooser<'_> {
    fn report(&mut self, kind: ProblemKind, message: String) {
        self.problems.push(Problem { kind, message });
    }

    fn denied(&mut self, what: &str) {
        self.report(ProblemKind::Denied, format!(r#"{what}: permission denied; try as: "root""#));
    }

    fn system_log(&mut self) {
        let listing = self.listing;
        let file = SYSTEM_LOGS.iter().find_map(|path| listing.files.get(*path));
        let prefers_file = listing.journal_is_restricted && file.is_some_and(|file| file.is_readable);
        if listing.journal_has_entries && !prefers_file {
            self.note_restriction();
            self.sources.push(Source { name: "journal".to_owned(), origin: Origin::Journal { unit: None } });
        } else if let Some(file) = file {
            self.log(&file.path);
        } else if listing.journal_is_restricted {
            self.denied("the journal");
        } else {
            let message = format!("there is no journal, {}; name a log with paths", SYSTEM_LOGS.join(" or "));
            self.report(ProblemKind::Missing, message);
        }
    }

    fn note_restriction(&mut self) {
        if self.listing.journal_is_restricted {
            let message = r#"the journal shows this user only their own entries; try as: "root""#;
            self.report(ProblemKind::Denied, message.to_owned());
        }
    }

    fn units(&mut self) {
        let (units, listing) = (&self.query.units, self.listing);
        if units.is_empty() {
            return;
        }
        if !listing.journal_has_entries {
            match listing.journal_is_restricted {
                true => self.denied(&list(units, MAX_LOGS)),
                false => self.report(ProblemKind::Missing, format!("{}: there is no journal", list(units, MAX_LOGS))),
            }
            return;
        }
        self.note_restriction();
        for unit in units {
            let is_silent = listing.silent_units.contains(unit);
            if is_silent {
                self.report(ProblemKind::Missing, format!("{unit}: the journal shows no entry of this unit"));
            }
            if !is_silent || self.query.follow {
                self.sources.push(Source { name: unit.clone(), origin: Origin::Journal { unit: Some(unit.clone()) } });
            }
        }
    }

    fn paths(&mut self) {
        let listing = self.listing;
        if listing.odd_names > 0 {
            let message = format!("files not read, as their names are not plain UTF-8 text: {}", listing.odd_names);
            self.report(ProblemKind::Unreadable, message);
        }
        // A wildcard often matches a log and its rotations too.
        let is_rotation = |path: &str| {
            let (stem, extension) = (path.trim_end_matches(char::is_alphanumeric), path.rsplit('.').take(2));
            let starts = stem.match_indices(['-', '.', '_']).map(|(at, _)| &path[..at]);
            let mut logs = starts.flat_map(|start| {
                extension.clone().map(move |extension| format!("{start}.{extension}")).chain([start.to_owned()])
            });
            logs.any(|log| listing.paths.contains_key(&log) && rotation::is_rotation(path, &log))
        };
        let mut logs = Vec::from_iter(listing.paths.keys().filter(|path| !is_rotation(path)));
        if logs.len() > MAX_LOGS {
            logs.sort_by_key(|path| Reverse(listing.files.get(*path).map(|file| file.modified)));
        }
        let (read, rest) = logs.split_at(logs.len().min(MAX_LOGS));
        read.iter().for_each(|path| self.log(path));
        if !rest.is_empty() {
            self.report(
                ProblemKind::Cut,
                format!("only the {MAX_LOGS} newest logs were read, and not {}", list(rest, 3)),
            );
        }
    }

    fn log(&mut self, path: &str) {
        let listing = self.listing;
        let is_text = |file: &File| !file.is_binary || rotation::decompressor(&file.path).is_some();
        let follow_from = match (listing.files.get(path), listing.paths.get(path).map_or("", String::as_str)) {
            (Some(file), _) if !file.is_readable => return self.denied(path),
            (Some(file), _) if !is_text(file) => {
                return self.report(ProblemKind::Unreadable, format!("{path}: is binary, or UTF-16"));
            }
            (Some(file), _) => rotation::decompressor(path).is_none().then_some(file.bytes),
            (None, "Permission denied") => return self.denied(path),
            (None, "No such file or directory") => {
                self.report(ProblemKind::Missing, format!("{path}: no such file"));
                (!path.contains(['*', '?', '['])).then_some(0)
            }
            (None, "directory") => {
                let message = format!("{path}: is a directory; name its files, as in {}/*", path.trim_end_matches('/'));
                return self.report(ProblemKind::Unreadable, message);
            }
            (None, other) => {
                return self.report(ProblemKind::Unreadable, format!("{path}: is not a regular file ({other})"));
            }
        };
        let mut files = rotation::in_range(path, listing.files.values(), self.query);
        if self.query.follow && self.query.since.is_none() {
            files.clear();
        } else if self.query.wants_end_only() {
            let wanted = if files.last().is_some_and(|file| file.bytes < FRESH_BYTES) { 2 } else { 1 };
            let older = files.drain(..files.len().saturating_sub(wanted)).count();
            if older > 0 || files.iter().any(|file| file.bytes > END_BYTES) {
                self.report(ProblemKind::Cut, format!("{path}: only its end was read; since or grep searches it all"));
            }
        } else if let older @ 1.. = files.len().saturating_sub(MAX_FILES) {
            files.drain(..older);
            let message = format!("{path}: the newest {MAX_FILES} files were read, and {older} older ones were not");
            self.report(ProblemKind::Cut, message);
        }
        let closed = Vec::from_iter(files.iter().filter(|file| !file.is_readable).map(|file| &file.path));
        if !closed.is_empty() {
            self.denied(&list(closed, 3));
        }
        let binary = Vec::from_iter(files.iter().filter(|file| !is_text(file)).map(|file| &file.path));
        if !binary.is_empty() {
            self.report(ProblemKind::Unreadable, format!("{}: is binary, or UTF-16", list(binary, 3)));
        }
        let files = files.into_iter().filter(|file| file.is_readable && is_text(file)).cloned().collect();
        self.sources.push(Source { name: path.to_owned(), origin: Origin::Files { files, follow_from } });
    }
}
