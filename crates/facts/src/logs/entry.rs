//! Groups one log's lines into entries, so that a stack trace stays with its first line.

use std::ops::Range;

use jiff::Timestamp;

use super::stamp::{self, Clock, Stamp};

/// A longer entry goes on as another.
pub(super) const MAX_LINES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub time: Option<Timestamp>,
    pub lines: Vec<String>,
    /// Where the first line has its stamp.
    pub stamp: Range<usize>,
    /// How many of the lines have no time of their own.
    pub untimed_lines: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Grouper {
    pub clock: Clock,
    /// Its lines are those not yet given out.
    open: Entry,
    first_line: String,
    is_match: bool,
}

impl Grouper {
    pub fn new(clock: Clock) -> Self {
        let open = Entry { time: None, lines: Vec::new(), stamp: 0..0, untimed_lines: 0 };
        Self { clock, open, first_line: String::new(), is_match: false }
    }

    /// Gives the entry that `line` ends, if any line of that entry matched.
    pub fn push(&mut self, line: &str, is_match: bool) -> Option<Entry> {
        let line = line.trim_start_matches('\u{feff}').trim_end();
        if line.is_empty() {
            return None;
        }
        let stamp = stamp::read(line, &self.clock);
        let continuation = match &stamp {
            Some(stamp) => self.logged_trace(line, stamp),
            None if self.open.time.is_some() || stamp::is_trace(line) => Some(line),
            None => None,
        };
        let ended = if continuation.is_none() || self.open.lines.len() >= MAX_LINES { self.flush() } else { None };
        if continuation.is_none() {
            self.open.time = stamp.as_ref().map(|stamp| stamp.time);
            self.open.stamp = stamp.as_ref().map_or(0..0, |stamp| stamp.place.clone());
            self.open.lines.clear();
            self.open.untimed_lines = 0;
            self.clock.previous = self.open.time;
            self.first_line = line.to_owned();
            self.is_match = false;
        } else if self.open.lines.len() >= MAX_LINES {
            // Nothing has matched so far. The first line is kept, in case a later one does.
            self.open.lines.truncate(1);
            self.open.untimed_lines = 0;
        }
        self.open.lines.push(continuation.unwrap_or(line).to_owned());
        self.open.untimed_lines += usize::from(stamp.is_none());
        self.is_match |= is_match;
        ended
    }

    /// The message of `line`, if it is part of a trace that syslog or the journal has stamped line by line.
    fn logged_trace<'a>(&self, line: &'a str, stamp: &Stamp) -> Option<&'a str> {
        let (sender, message) = stamp::split_sender(&line[stamp.place.end..]).filter(|_| stamp.place.start == 0)?;
        let is_close = (stamp.time.as_second() - self.open.time?.as_second()).abs() <= 1;
        let is_trace = message.is_empty() || stamp::is_trace(message);
        (is_close && is_trace && self.first_line.contains(sender)).then_some(message)
    }

    /// The entry that `flush` would give.
    pub fn waiting(&self) -> Option<&Entry> {
        Some(&self.open).filter(|open| self.is_match && !open.lines.is_empty())
    }

    /// Gives the open entry's lines, if one matched. Lines that continue it later keep its time.
    pub fn flush(&mut self) -> Option<Entry> {
        self.waiting()?;
        let rest = Entry { time: self.open.time, lines: Vec::new(), stamp: 0..0, untimed_lines: 0 };
        Some(std::mem::replace(&mut self.open, rest))
    }
}
