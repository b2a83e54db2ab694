//! Reads a request's records and output back from their files. Everything here blocks.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use castellan_system::text::without_mark;

use super::describe::describe;
use super::fields::Fields;
use super::progress::Placed;
use super::row::flag;
use super::{Entry, EntryDamage, Found, Snapshot, snapshot};
use crate::chain::is_edited;
use crate::lines::MAX_LINE;
use crate::output::OutputReader;
use crate::{OutputState, Transcript};

type HostTest<'a> = Box<dyn Fn(&str, &str) -> bool + 'a>;

pub struct Reader<'a> {
    pub(super) snapshot: &'a Snapshot,
    /// The file that was read last, and the place in it.
    open: Option<(usize, BufReader<File>, u64)>,
    line: Vec<u8>,
    outputs: OutputReader,
    is_withheld: Option<HostTest<'a>>,
}

impl Snapshot {
    pub fn reader(&self) -> Reader<'_> {
        Reader {
            snapshot: self,
            open: None,
            line: Vec::new(),
            outputs: OutputReader::new(&self.log),
            is_withheld: None,
        }
    }
}

impl<'a> Reader<'a> {
    /// The output of a host whose name and address pass `test` is then neither given nor searched.
    pub fn withholding(self, test: impl Fn(&str, &str) -> bool + 'a) -> Self {
        Self { is_withheld: Some(Box::new(test)), ..self }
    }

    /// With all its steps. `index` counts from the oldest.
    pub fn entry(&mut self, found: &Found<'_>, index: usize) -> io::Result<Entry> {
        let first = *found.firsts.get(index).ok_or(io::ErrorKind::NotFound)?;
        let (mut records, mut is_any_edited) = (Vec::new(), false);
        for placed in self.snapshot.known.rows(first) {
            let line = self.line(&placed)?;
            // The index cannot notice every edit to a file that is still growing.
            is_any_edited |= is_edited(line);
            let torn = || Fields { command: Some(start_of(line)), ..Fields::default() };
            records.push((placed, Fields::parse(line).unwrap_or_else(torn)));
        }
        let scope = |placed: &Placed<'_>| found.scope(placed);
        let mut entry = describe(&records, &self.snapshot.known.hosts, scope, self.snapshot.now);
        entry.damage = entry.damage.or(is_any_edited.then_some(EntryDamage::Edited));
        if let Some(search) = &found.search {
            for step in entry.steps.iter().filter(|step| step.output_lines.is_some()) {
                if let Ok(transcript) = self.output(found, index, step.step)? {
                    entry.match_count += search.add_matches(&transcript, step, &mut entry.matches);
                }
            }
        }
        Ok(entry)
    }

    pub fn output(
        &mut self,
        found: &Found<'_>,
        index: usize,
        step: usize,
    ) -> io::Result<Result<Transcript, OutputState>> {
        let snapshot = self.snapshot;
        match found.firsts.get(index).and_then(|first| snapshot.known.rows(*first).nth(step)) {
            Some(placed) => self.output_of(&placed),
            None => Ok(Err(OutputState::None)),
        }
    }

    pub(super) fn output_of(&mut self, placed: &Placed<'_>) -> io::Result<Result<Transcript, OutputState>> {
        let known = &self.snapshot.known;
        let is_withheld =
            |test: &HostTest<'_>| placed.hosts.iter().any(|host| test(known.hosts.name(host), &host.address));
        if !placed.row.has(flag::HAS_OUTPUT) || self.is_withheld.as_ref().is_some_and(is_withheld) {
            return Ok(Err(OutputState::None));
        }
        let Some(output) = Fields::parse(self.line(placed)?).and_then(|fields| fields.output) else {
            return Ok(Err(OutputState::Altered));
        };
        let has_expired = || known.files.iter().any(|(_, index)| index.tables.expired.contains(&output.file));
        Ok(match self.outputs.read(&output)? {
            Err(OutputState::Missing) if has_expired() => Err(OutputState::Expired),
            read => read,
        })
    }

    pub(super) fn line(&mut self, &Placed { row, file, .. }: &Placed<'_>) -> io::Result<&[u8]> {
        self.open.take_if(|(open, ..)| *open != file);
        let (_, reader, place) = match &mut self.open {
            Some(open) => open,
            None => {
                let Snapshot { log, known, live, .. } = self.snapshot;
                let (path, _) = known.files.get(file).ok_or(io::ErrorKind::NotFound)?;
                let mut opened = snapshot::open(log, path, live.as_ref())?;
                opened.rewind()?;
                self.open.insert((file, BufReader::with_capacity(16 << 10, opened), 0))
            }
        };
        self.line.clear();
        reader.seek_relative(row.offset.wrapping_sub(*place) as i64)?;
        *place =
            row.offset + reader.take(u64::from(row.length).min(MAX_LINE as u64)).read_to_end(&mut self.line)? as u64;
        Ok(without_mark(&self.line).trim_ascii())
    }
}

fn start_of(line: &[u8]) -> String {
    String::from_utf8_lossy(&line[..line.len().min(400)]).into_owned()
}
