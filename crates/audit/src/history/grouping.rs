//! Puts rows together into requests. Rows are numbered through all files, in the order in which they were written.
//!
//! The records of one call share a `requestId`. A call that was turned away for want of an approval, the person's answer
//! and the repeated call are one request too. They are tied by their `approvalId`, or else by their subject.

use std::collections::HashMap;

use super::row::{Part, Row, flag};

const NONE: u32 = u32::MAX;
/// A request waits for 10 minutes, and its approval then holds for 10 more.
const APPROVAL_MILLIS: i64 = 20 * 60_000;
/// The short ids of older records come round again, so they tie only records this close: longer than a job can run.
const OLD_ID_MILLIS: i64 = 25 * 3_600_000;

#[derive(Debug, Clone, Copy)]
struct Request {
    /// `NONE` once it has been merged into the request `last`.
    first: u32,
    last: u32,
    last_at: i64,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Grouping {
    requests: Vec<Request>,
    /// For each row, the next one of its request.
    next: Vec<u32>,
    by_group: HashMap<u64, u32>,
    by_approval: HashMap<u32, u32>,
    /// Requests that have asked and not yet run, each with the last word on it.
    by_subject: HashMap<u32, (u32, Part)>,
}

impl Grouping {
    pub fn with_room_for(rows: usize) -> Self {
        let (requests, next, by_group) =
            (Vec::with_capacity(rows), Vec::with_capacity(rows), HashMap::with_capacity(rows));
        Self { requests, next, by_group, ..Self::default() }
    }

    pub fn rows(&self) -> usize {
        self.next.len()
    }

    /// The first row of each request.
    pub fn firsts(&self) -> impl Iterator<Item = u32> {
        self.requests.iter().map(|request| request.first).filter(|first| *first != NONE)
    }

    pub fn rows_from(&self, first: u32) -> impl Iterator<Item = u32> + Clone {
        std::iter::successors(Some(first), |row| self.next.get(*row as usize).copied().filter(|next| *next != NONE))
    }

    pub fn add(&mut self, row: &Row) {
        let number = self.next.len() as u32;
        self.next.push(NONE);
        let window = if row.has(flag::IS_OLD) { OLD_ID_MILLIS } else { i64::MAX };
        let of_call = self.recent(self.by_group.get(&row.group), row, window);
        let request = match (of_call, self.asked_before(row)) {
            (Some(one), Some(other)) if one != other => Some(self.merge(one.min(other), one.max(other))),
            (one, other) => one.or(other),
        };
        let request = match request {
            Some(request) => {
                let found = &mut self.requests[request as usize];
                self.next[found.last as usize] = number;
                (found.last, found.last_at) = (number, row.at);
                request
            }
            None => {
                self.requests.push(Request { first: number, last: number, last_at: row.at });
                self.requests.len() as u32 - 1
            }
        };
        if row.group != 0 && of_call.is_none() {
            self.by_group.insert(row.group, request);
        }
        if row.approval != 0 {
            self.by_approval.insert(row.approval, request);
        }
        if matches!(row.part, Part::Ask | Part::Yes | Part::No) && !row.has(flag::WAITS) {
            self.by_subject.insert(row.subject, (request, row.part));
        }
    }

    fn asked_before(&mut self, row: &Row) -> Option<u32> {
        if row.subject == 0 {
            return None;
        }
        // After a no, asking again or running under another approval is a new request.
        let unless_denied = |(request, last)| (last != Part::No).then_some(request);
        let request = match row.part {
            Part::Ask | Part::Yes | Part::No if row.approval != 0 => self.by_approval.get(&row.approval).copied(),
            Part::Yes | Part::No => self.by_subject.get(&row.subject).map(|(request, _)| *request),
            Part::Ask => self.by_subject.get(&row.subject).copied().and_then(unless_denied),
            _ => self.by_subject.remove(&row.subject).and_then(unless_denied),
        };
        self.recent(request.as_ref().filter(|_| !row.has(flag::WAITS)), row, APPROVAL_MILLIS)
    }

    fn recent(&self, request: Option<&u32>, row: &Row, millis: i64) -> Option<u32> {
        let mut request = *request?;
        while let Request { first: NONE, last, .. } = self.requests[request as usize] {
            request = last;
        }
        (row.at.saturating_sub(self.requests[request as usize].last_at) <= millis).then_some(request)
    }

    fn merge(&mut self, older: u32, newer: u32) -> u32 {
        let lists = [older, newer].map(|request| self.rows_from(self.requests[request as usize].first));
        let mut rows: Vec<u32> = lists.into_iter().flatten().collect();
        rows.sort_unstable();
        rows.windows(2).for_each(|pair| self.next[pair[0] as usize] = pair[1]);
        self.requests[older as usize].last = rows.last().copied().unwrap_or(NONE);
        self.requests[newer as usize] = Request { first: NONE, last: older, last_at: 0 };
        older
    }
}
