//! Merges what the hosts' follow commands print, as it arrives.

use jiff::{SignedDuration, Timestamp};

use super::HostLogs;
use super::entry::{Entry, Grouper};
use super::filter::Printed;
use super::layout::{Layout, Row};
use super::stamp::Clock;
use crate::Host;
use crate::text::{line, put};

/// How long an entry waits for its later lines, and for earlier entries from other hosts.
pub const HOLD_BACK: SignedDuration = SignedDuration::from_secs(1);
/// With more than this waiting, all of it is given out early.
const MAX_HELD_BYTES: usize = 4 << 20;
/// Several times what the commands print on one line. The rest of a longer one is dropped.
const MAX_LINE_BYTES: usize = 16 << 10;

/// Every method that returns text gives whole lines, in the order in which they are to be shown.
pub struct Follower {
    layout: Layout,
    hosts: Vec<Stream>,
    /// Whole entries, each with when it is due.
    held: Vec<(Timestamp, Row)>,
    held_bytes: usize,
    day: String,
}

#[derive(Default)]
struct Stream {
    unfinished_line: String,
    logs: Vec<OpenLog>,
}

struct OpenLog {
    grouper: Grouper,
    /// When the grouper came to have lines to give.
    waiting_since: Option<Timestamp>,
}

impl OpenLog {
    /// Where the waiting entry sorts, and when it is due.
    fn waiting(&self) -> Option<(Timestamp, Timestamp)> {
        let since = self.waiting_since?;
        Some((self.grouper.waiting()?.time.unwrap_or(since), due(since)))
    }
}

fn due(arrived: Timestamp) -> Timestamp {
    arrived.checked_add(HOLD_BACK).unwrap_or(arrived)
}

fn bytes(entry: &Entry) -> usize {
    entry.lines.iter().map(|line| line.len() + size_of::<Row>()).sum()
}

impl Follower {
    pub(super) fn new(layout: Layout, hosts: &[Host<HostLogs>]) -> Self {
        let stream = |host: &Host<HostLogs>| {
            let found = host.result.as_ref().ok()?;
            let followed = found.followed.as_ref()?;
            let clock = Clock { zone: followed.zone.clone(), written: followed.since, previous: Some(followed.since) };
            let logs = found.logs.iter().map(|_| OpenLog { grouper: Grouper::new(clock.clone()), waiting_since: None });
            Some(Stream { unfinished_line: String::new(), logs: logs.collect() })
        };
        let hosts = hosts.iter().map(|host| stream(host).unwrap_or_default()).collect();
        Self { layout, hosts, held: Vec::new(), held_bytes: 0, day: String::new() }
    }

    /// Takes the next piece of a host's output, cut anywhere, and gives what is due.
    pub fn feed(&mut self, host: usize, chunk: &str, now: Timestamp) -> String {
        let mut out = String::new();
        for piece in chunk.split_inclusive('\n') {
            let Some(Stream { unfinished_line, .. }) = self.hosts.get_mut(host) else { break };
            let room = MAX_LINE_BYTES.saturating_sub(unfinished_line.len());
            unfinished_line.push_str(&piece[..piece.floor_char_boundary(room)]);
            if piece.ends_with('\n') {
                let whole = std::mem::take(unfinished_line);
                self.take_line(host, &whole, now, &mut out);
            }
            if self.held_bytes > MAX_HELD_BYTES {
                out += &self.release(Timestamp::MAX);
            }
        }
        out + &self.take_due(now)
    }

    fn take_line(&mut self, host: usize, text: &str, now: Timestamp, out: &mut String) {
        match Printed::parse(text) {
            Printed::Line { log, text, is_match } => {
                let Some(open) = self.hosts[host].logs.get_mut(log) else { return };
                open.grouper.clock.written = now;
                let ended = open.grouper.push(text, is_match);
                let arrived = open.waiting_since.unwrap_or(now);
                open.waiting_since = open.grouper.waiting().map(|_| if ended.is_some() { now } else { arrived });
                if let Some(entry) = ended {
                    self.hold(host, log, entry, arrived);
                }
            }
            // The terminal's echo of the Ctrl+C is no news.
            Printed::Complaint("" | "^C") | Printed::Count { .. } => {}
            Printed::Complaint(text) => put!(out, "note: {}: {}", self.layout.host(host), line(text, 300)),
        }
    }

    fn hold(&mut self, host: usize, log: usize, entry: Entry, arrived: Timestamp) {
        self.held_bytes += bytes(&entry);
        self.held.push((due(arrived), Row { at: entry.time.unwrap_or(arrived), host, log, entry }));
    }

    /// Where each entry that waits sorts, and when it is due.
    fn waiting(&self) -> impl Iterator<Item = (Timestamp, Timestamp)> {
        let open = self.hosts.iter().flat_map(|host| &host.logs).filter_map(OpenLog::waiting);
        self.held.iter().map(|(due, row)| (row.at, *due)).chain(open)
    }

    /// When to call [`Self::take_due`], unless more is fed before. `None` if nothing waits.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.waiting().map(|(_, due)| due).min()
    }

    /// The entries that have waited long enough, with any that sort before them.
    pub fn take_due(&mut self, now: Timestamp) -> String {
        let latest = self.waiting().filter(|(_, due)| *due <= now).map(|(at, _)| at).max();
        latest.map_or_else(String::new, |latest| self.release(latest))
    }

    /// All that still waits, once the commands have ended.
    pub fn finish(mut self, now: Timestamp) -> String {
        let ends: String = (0..self.hosts.len()).map(|host| self.feed(host, "\n", now)).collect();
        ends + &self.release(Timestamp::MAX)
    }

    fn release(&mut self, latest: Timestamp) -> String {
        for host in 0..self.hosts.len() {
            for log in 0..self.hosts[host].logs.len() {
                let open = &mut self.hosts[host].logs[log];
                if open.waiting().is_some_and(|(at, _)| at <= latest)
                    && let Some(arrived) = open.waiting_since.take()
                    && let Some(entry) = open.grouper.flush()
                {
                    self.hold(host, log, entry, arrived);
                }
            }
        }
        let mut rows = Vec::from_iter(self.held.extract_if(.., |(_, row)| row.at <= latest).map(|(_, row)| row));
        self.held_bytes -= rows.iter().map(|row| bytes(&row.entry)).sum::<usize>();
        rows.sort_by_key(|row| row.at);
        let mut out = String::new();
        self.layout.write_all(&mut out, &self.layout.runs(&rows), &mut self.day);
        out
    }
}
