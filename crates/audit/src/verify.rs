//! Checks the chain through every archive and the live file, one line at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use castellan_system::blocking::Cancelled;
use memchr::memmem;
use serde_json::Value;

use super::archive::archives_and_live;
use super::chain::{Chain, Hash, Seal, is_edited};
use super::lines::Forward;
use super::{AuditOperation, Damage, Finding, Location, OpenIntent, OutputRef, OutputState, Verification};
use crate::output::OutputReader;

const MAX_FINDINGS: usize = 100;
const MAX_OPEN_INTENTS: usize = 100_000;
const MAX_SHOWN_CHARS: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error("there is no audit log at {}; check `auditPath` and the data directory", .0.display())]
    NoLog(PathBuf),
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
}

/// Damage is not an error: see [`Verification::is_intact`].
pub fn verify(path: impl AsRef<Path>) -> Result<Verification, VerifyError> {
    verify_until(path.as_ref(), &Cancelled::default())
}

pub fn verify_until(path: &Path, cancelled: &Cancelled) -> Result<Verification, VerifyError> {
    let unreadable = |path: &Path, source| VerifyError::Unreadable { path: path.to_owned(), source };
    let (archives, live) = match archives_and_live(path) {
        Ok((archives, None)) if archives.is_empty() => return Err(VerifyError::NoLog(path.to_owned())),
        Ok(files) => files,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(VerifyError::NoLog(path.to_owned())),
        Err(error) => return Err(unreadable(path, error)),
    };
    let mut verifier = Verifier { outputs: OutputReader::new(path), ..Verifier::default() };
    for archive in archives {
        let path = archive.beside(path);
        let end = File::open(&path).and_then(|file| verifier.walk(&path, &file, cancelled));
        verifier.archives.insert(archive.name, end.map_err(|error| unreadable(&path, error))?);
    }
    if let Some(file) = live {
        verifier.walk(path, &file, cancelled).map_err(|error| unreadable(path, error))?;
    }
    verifier.explain_missing_output();
    let mut intents: Vec<_> = verifier.intents.into_values().collect();
    intents.sort_by_key(|(order, _)| *order);
    Ok(Verification { open_intents: intents.into_iter().map(|(_, intent)| intent).collect(), ..verifier.report })
}

#[derive(Default)]
struct Verifier {
    report: Verification,
    archives: HashMap<String, FileEnd>,
    /// By id, each with its place in the log.
    intents: HashMap<String, (u64, OpenIntent)>,
    outputs: OutputReader,
    /// Files of output that are gone before their time, each with its first record and their number.
    missing: BTreeMap<String, (Location, u64)>,
    /// Those that the log says were removed.
    expired: HashSet<String>,
}

struct FileEnd {
    head: Hash,
    /// Loose lines at the end, which the next file's first chained record covers.
    uncovered: u64,
}

/// Progress through one file.
#[derive(Default)]
struct Walk {
    path: PathBuf,
    line: u64,
    chain: Chain,
    /// The position of the chained record that `chain` is anchored at, once there is one.
    anchored_at: Option<u64>,
    /// The first of the loose lines since then, and their number.
    loose: Option<(u64, u64)>,
    /// The last record was edited, so the next one cannot be checked against its position and hash.
    in_doubt: bool,
    gaps: Vec<Gap>,
}

/// Positions that were skipped. They may turn up further down.
struct Gap {
    positions: Range<u64>,
    at: Location,
}

impl Walk {
    fn at(&self, line: u64) -> Location {
        Location { file: self.path.clone(), line }
    }
}

impl Verifier {
    fn walk(&mut self, path: &Path, file: &File, cancelled: &Cancelled) -> io::Result<FileEnd> {
        self.report.files.push(path.to_owned());
        let mut walk = Walk { path: path.to_owned(), ..Walk::default() };
        let mut lines = Forward::new(file, 0, file.metadata()?.len())?;
        while let Some(line) = lines.next()? {
            cancelled.check()?;
            walk.line += 1;
            match Seal::of(line.text) {
                Some(seal) => self.chained(&mut walk, line.text, &seal),
                None if line.text.is_empty() => continue,
                None => self.loose(&mut walk, line.text),
            }
            self.track_intent(&walk, line.text);
            self.check_output(&walk, line.text)?;
        }
        let uncovered = walk.loose.map_or(0, |(_, count)| count);
        self.report.uncovered += uncovered;
        Ok(FileEnd { head: walk.chain.head(), uncovered })
    }

    fn loose(&mut self, walk: &mut Walk, line: &[u8]) {
        walk.loose.get_or_insert((walk.line, 0)).1 += 1;
        if !walk.chain.absorb(line) {
            self.report.torn += 1;
            return;
        }
        self.report.records += 1;
        if is_edited(line) {
            self.find(walk.at(walk.line), Damage::Edited);
            walk.in_doubt = true;
        } else {
            self.report.unchained += 1;
        }
    }

    fn chained(&mut self, walk: &mut Walk, line: &[u8], seal: &Seal<'_>) {
        self.report.records += 1;
        let edited = !seal.matches_line();
        let mut position = seal.position;
        if edited {
            self.find(walk.at(walk.line), Damage::Edited);
            position = walk.chain.records.saturating_add(1);
        } else if walk.anchored_at.is_some_and(|last| position <= last) && !walk.in_doubt {
            // The chain stays where it is, so that one stray record is one finding.
            return self.misplaced(walk, position);
        } else if !walk.in_doubt {
            self.check_link(walk, line, seal);
        }
        walk.chain = Chain::after(seal);
        walk.chain.records = position;
        walk.anchored_at = Some(position);
        walk.loose = None;
        walk.in_doubt = edited;
        self.report.head = Some(hex::encode(seal.hash));
    }

    fn check_link(&mut self, walk: &mut Walk, line: &[u8], seal: &Seal<'_>) {
        let here = walk.at(walk.line);
        let archive = if walk.anchored_at.is_none() { previous_file(line) } else { None };
        if let Some(name) = &archive {
            let Some(end) = self.archives.get_mut(name) else {
                return self.find(here, Damage::ArchiveMissing { name: name.escape_debug().to_string() });
            };
            walk.chain.anchor = end.head;
            self.report.uncovered -= std::mem::take(&mut end.uncovered);
        }
        let expected = walk.chain.records.saturating_add(1);
        if seal.previous == walk.chain.head() && seal.position == expected {
            return;
        }
        match (walk.loose, archive) {
            (Some((first, _)), _) if seal.previous == walk.chain.anchor => self.find(walk.at(first), Damage::Inserted),
            (_, Some(name)) if seal.position == expected => self.find(here, Damage::ArchiveChanged { name }),
            (Some((first, _)), _) => self.find(walk.at(first), Damage::UnchainedChanged { last_line: walk.line - 1 }),
            (None, _) if seal.position > expected => {
                if walk.gaps.len() < MAX_FINDINGS {
                    walk.gaps.push(Gap { positions: expected..seal.position, at: here.clone() });
                }
                self.find(here, Damage::Dropped { count: seal.position - expected });
            }
            (None, _) => self.find(here, Damage::BrokenLink),
        }
    }

    /// A record whose position has been passed: moved here if it was missed earlier, else an extra one.
    fn misplaced(&mut self, walk: &Walk, position: u64) {
        let Some(gap) = walk.gaps.iter().find(|gap| gap.positions.contains(&position)) else {
            return self.find(walk.at(walk.line), Damage::Inserted);
        };
        self.find(walk.at(walk.line), Damage::Reordered { belongs_before: gap.at.line });
        self.report.findings.retain_mut(|finding| match &mut finding.damage {
            Damage::Dropped { count } if finding.at == gap.at => {
                *count -= 1;
                *count > 0
            }
            _ => true,
        });
    }

    fn track_intent(&mut self, walk: &Walk, line: &[u8]) {
        if memmem::find(line, b"\"intentId\":").is_none() {
            return;
        }
        let Ok(record) = serde_json::from_slice::<Value>(line) else { return };
        let text = |key: &str| record[key].as_str().unwrap_or_default().chars().take(MAX_SHOWN_CHARS).collect();
        let intent_id: String = text("intentId");
        if AuditOperation::of(&record) != AuditOperation::Intent {
            self.intents.remove(&intent_id);
        } else if self.intents.len() < MAX_OPEN_INTENTS {
            let (timestamp, target, command) = (text("timestamp"), text("target"), text("command"));
            let intent =
                OpenIntent { at: walk.at(walk.line), intent_id: intent_id.clone(), timestamp, target, command };
            self.intents.insert(intent_id, (self.report.records, intent));
        }
    }

    fn check_output(&mut self, walk: &Walk, line: &[u8]) -> io::Result<()> {
        #[derive(serde::Deserialize)]
        struct Record {
            operation: AuditOperation,
            command: Option<String>,
            output: Option<OutputRef>,
        }
        let record = memmem::find(line, b"output\"").and_then(|_| serde_json::from_slice::<Record>(line).ok());
        let Some(Record { operation, command, output }) = record else { return Ok(()) };
        if operation == AuditOperation::ExpireOutput {
            self.expired.extend(command.unwrap_or_default().split(' ').map(str::to_owned));
        }
        let Some(output) = output else { return Ok(()) };
        match self.outputs.stored(&output)? {
            Ok(_) => self.report.outputs.kept += 1,
            Err(OutputState::Expired) => self.report.outputs.expired += 1,
            Err(OutputState::Missing) => self.missing.entry(output.file).or_insert((walk.at(walk.line), 0)).1 += 1,
            Err(_) => self.find(walk.at(walk.line), Damage::OutputAltered),
        }
        Ok(())
    }

    /// A copy of the log without its output, as a log shipper has it, is not damaged.
    fn explain_missing_output(&mut self) {
        for (name, (at, count)) in std::mem::take(&mut self.missing) {
            if self.expired.contains(&name) {
                self.report.outputs.expired += count;
            } else if self.outputs.has_folder() {
                self.find(at, Damage::OutputMissing { name, count });
            } else {
                self.report.outputs.absent += count;
            }
        }
    }

    fn find(&mut self, at: Location, damage: Damage) {
        if self.report.findings.len() < MAX_FINDINGS {
            self.report.findings.push(Finding { at, damage });
        } else {
            self.report.findings_omitted += 1;
        }
    }
}

fn previous_file(line: &[u8]) -> Option<String> {
    Some(serde_json::from_slice::<Value>(line).ok()?.get("previousFile")?.as_str()?.to_owned())
}
