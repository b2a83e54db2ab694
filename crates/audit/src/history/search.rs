//! Looking for a text, in any case, in what was asked and said and in what was printed.

use std::io;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use memchr::memmem;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use super::fields::Fields;
use super::row::{flag, parse_id};
use super::{EntryMatch, EntryStep, Reader};
use crate::Transcript;

const MAX_MATCHES: usize = 5;
/// How much of a long line is shown before a match, and from its start on.
const CONTEXT_BYTES: (usize, usize) = (160, 340);

pub(super) struct Search {
    text: String,
    pattern: Regex,
    /// It is written in JSON as it is, so a line that lacks it need not be parsed.
    is_plain: bool,
    /// Set if it may be part of a date or a time of day.
    zone: Option<TimeZone>,
}

impl Search {
    pub fn new(text: &str, zone: &TimeZone) -> io::Result<Self> {
        let literal: String = text.chars().map(|character| format!("\\x{{{:x}}}", u32::from(character))).collect();
        let pattern = Regex::builder().syntax(syntax::Config::new().case_insensitive(true)).build(&literal);
        let is_time = text.contains(['-', ':']) && text.bytes().all(|byte| b"0123456789-: ".contains(&byte));
        Ok(Self {
            text: text.to_owned(),
            pattern: pattern.map_err(io::Error::other)?,
            is_plain: !text.contains(|character: char| character.is_control() || "\"\\".contains(character)),
            zone: is_time.then(|| zone.clone()),
        })
    }

    fn is_in_record(&self, line: &[u8]) -> bool {
        if self.is_plain && !self.pattern.is_match(line) && memmem::find(line, b"\\u").is_none() {
            return false;
        }
        let Some(fields) = Fields::parse(line) else { return self.pattern.is_match(line) };
        fields.texts().any(|text| self.pattern.is_match(text))
            || fields.ids().any(|id| id.eq_ignore_ascii_case(&self.text))
    }

    fn is_in_time(&self, millis: i64) -> bool {
        let local =
            self.zone.as_ref().zip(Timestamp::from_millisecond(millis).ok()).map(|(zone, at)| zone.to_datetime(at));
        local.is_some_and(|local| local.strftime("%Y-%m-%d %H:%M:%S").to_string().contains(&self.text))
    }

    /// Gives the number of lines that match. Only the first few are added.
    pub fn add_matches(&self, transcript: &Transcript, step: &EntryStep, matches: &mut Vec<EntryMatch>) -> usize {
        let mut found = self.pattern.find_iter(&transcript.text).map(|found| found.start()).peekable();
        let (mut start, mut count) = (0, 0);
        for (number, line) in transcript.lines().enumerate() {
            let Some(&at) = found.peek() else { break };
            let end = start + line.len();
            if at < end {
                count += 1;
                if matches.len() < MAX_MATCHES {
                    let from = line.floor_char_boundary((at - start).saturating_sub(CONTEXT_BYTES.0));
                    let shown = &line[from..line.floor_char_boundary(at - start + CONTEXT_BYTES.1)];
                    let text = shown.trim_end_matches('\n').to_owned();
                    matches.push(EntryMatch { step: step.step, host: step.host.clone(), line: number, text });
                }
                while found.next_if(|at| *at < end).is_some() {}
            }
            start = end;
        }
        count
    }
}

impl Reader<'_> {
    pub(super) fn has_text(&mut self, first: u32, began: i64, search: &Search) -> io::Result<bool> {
        let (rows, id) = (self.snapshot.known.rows(first), parse_id(&search.text));
        if search.is_in_time(began) {
            return Ok(true);
        }
        for placed in rows {
            if id == Some(placed.row.id) || search.is_in_record(self.line(&placed)?) {
                return Ok(true);
            }
            if placed.row.has(flag::HAS_OUTPUT)
                && self.output_of(&placed)?.is_ok_and(|output| search.pattern.is_match(&output.text))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn has_id(&mut self, first: u32, id: &str) -> io::Result<bool> {
        for placed in self.snapshot.known.rows(first) {
            let line = self.line(&placed)?;
            let Some(fields) = memmem::find(line, id.as_bytes()).and_then(|_| Fields::parse(line)) else { continue };
            if [fields.batch_id, fields.task_id, fields.approval_id].iter().flatten().any(|known| known == id) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
