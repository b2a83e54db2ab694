//! How a request stands, given its rows in order. Filters, statistics and display all ask here.

use castellan_policy::Risk;

use super::hosts::Mention;
use super::row::{Part, Row, Tables, flag};
use super::{EntryConversation, EntryKind, EntryStatus};

/// How long a request waits for an answer, and an approval for its use.
const WAIT_MILLIS: i64 = 10 * 60_000;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Progress {
    /// Of all that has ended, except a change's steps: its check may fail and then pass.
    worst: EntryStatus,
    /// The last word on an approval that has not been used, and its time.
    asked: Option<(EntryStatus, i64)>,
    open_intents: u32,
    /// Those of them that may write.
    open_writes: u32,
    has_running_job: bool,
    has_open_change: bool,
    has_written: bool,
    /// A plan or an approval names it.
    was_planned: bool,
    /// Something more than a look at it was tried.
    was_tried: bool,
    is_left_out: bool,
}

impl Progress {
    /// `status` is the row's on the hosts in question.
    pub fn take(&mut self, row: &Row, status: EntryStatus) {
        let may_write = row.risk() >= Risk::Unknown && row.hosts != 0 && row.kind != EntryKind::Agent;
        self.has_written |= may_write && row.has(flag::SENT);
        self.was_planned |= matches!(row.part, Part::Plan | Part::Ask | Part::Yes);
        self.was_tried |= is_attempt(row);
        if row.has(flag::ENDS_INTENT) {
            self.open_intents = self.open_intents.saturating_sub(1);
            self.open_writes = self.open_writes.saturating_sub(may_write.into());
        }
        if row.has(flag::APPROVED) || (row.has(flag::IN_CHANGE) && row.part == Part::Intent) {
            self.asked = None;
        }
        match row.part {
            Part::Intent => {
                self.open_intents += 1;
                self.open_writes += u32::from(may_write);
            }
            Part::JobStart => self.has_running_job = true,
            Part::Plan => self.has_open_change = true,
            Part::Ask if matches!(self.asked, Some((EntryStatus::Denied, _))) => {}
            Part::Ask | Part::Yes | Part::No => self.asked = Some((row.status, row.at)),
            Part::Verdict => (self.has_open_change, self.worst) = (false, self.worst.max(status)),
            Part::Ending if row.has(flag::IN_CHANGE | flag::IS_ANSWER) => {}
            Part::Ending => self.worst = self.worst.max(row.status),
        }
        self.has_running_job &= !row.has(flag::ENDS_JOB);
    }

    /// For some of a request's hosts, once all its rows are in. A rollout may not have got as far as these.
    fn note_attempts(&mut self, on_any_host: bool) {
        let is_refused = self.asked.is_some_and(|(status, _)| status.is_refusal());
        self.is_left_out = on_any_host && self.was_planned && !self.was_tried && !is_refused;
    }

    /// `now` is in milliseconds since 1970.
    pub fn status(&self, now: i64) -> EntryStatus {
        match self.asked {
            _ if self.open_intents > 0 || self.has_running_job => EntryStatus::Unfinished,
            _ if self.is_left_out => EntryStatus::NotRun,
            Some((EntryStatus::Waiting, at)) if now.saturating_sub(at) > WAIT_MILLIS => {
                self.worst.max(EntryStatus::Unapproved)
            }
            Some((status, _)) => self.worst.max(status),
            None if self.has_open_change => EntryStatus::Unfinished,
            None => self.worst,
        }
    }

    pub fn is_change(&self) -> bool {
        self.has_written || self.open_writes > 0
    }
}

fn is_rolling_out(row: &Row) -> bool {
    is_attempt(row) && row.has(flag::APPROVED | flag::IN_CHANGE)
}

fn is_attempt(row: &Row) -> bool {
    row.hosts != 0
        && match row.part {
            Part::Intent => row.risk() >= Risk::Unknown,
            Part::Ending => !row.has(flag::IS_ANSWER) && (row.has(flag::SENT) || row.status != EntryStatus::Ok),
            _ => false,
        }
}

/// What filters and statistics know of a request.
#[derive(Debug, Clone)]
pub(super) struct Outline<'a> {
    pub began: i64,
    pub ended: i64,
    pub kind: EntryKind,
    pub risk: Risk,
    pub operation: &'a str,
    /// Who approved or denied it on the hosts that were asked about.
    pub approvers: Vec<&'a str>,
    pub conversation: Option<&'a EntryConversation>,
    /// On the hosts that were asked about.
    pub progress: Progress,
    pub is_on_hosts: bool,
}

/// A row with what its numbers stand for.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub row: &'a Row,
    pub tables: &'a Tables,
    pub file: usize,
    pub hosts: &'a [Mention],
}

impl<'a> Outline<'a> {
    /// `scope` gives a row's status on the hosts that were asked about, if it is about any. A row without hosts is about all.
    pub fn of(rows: impl Iterator<Item = Placed<'a>>, scope: impl Fn(&Placed<'a>) -> Option<EntryStatus>) -> Self {
        let mut outline = Self {
            began: i64::MAX,
            ended: i64::MIN,
            kind: EntryKind::Session,
            risk: Risk::Read,
            operation: "",
            approvers: Vec::new(),
            conversation: None,
            progress: Progress::default(),
            is_on_hosts: false,
        };
        let (mut weightiest, mut was_tried) = (None, false);
        for placed @ Placed { row, tables, .. } in rows {
            (outline.began, outline.ended) = (outline.began.min(row.began()), outline.ended.max(row.at));
            (outline.kind, outline.risk) = (outline.kind.max(row.kind), outline.risk.max(row.risk()));
            let is_announcement = matches!(row.part, Part::Intent | Part::Yes | Part::Plan);
            let weight = Some((!is_announcement, row.kind, row.part == Part::Verdict, !row.has(flag::IS_ANSWER)));
            if weight > weightiest || (weight == weightiest && outline.operation == "approval") {
                (weightiest, outline.operation) = (weight, tables.words.get(row.operation).map_or("", String::as_str));
            }
            outline.conversation = outline.conversation.or(tables.conversations.get(row.conversation));
            was_tried |= is_rolling_out(row);
            let status = scope(&placed);
            outline.is_on_hosts |= status.is_some();
            if let Some(status) = status.or((row.hosts == 0).then_some(row.status)) {
                outline.progress.take(row, status);
                let approver = tables.words.get(row.approver).map(String::as_str);
                outline.approvers.extend(approver.filter(|approver| !outline.approvers.contains(approver)));
            }
        }
        outline.progress.note_attempts(was_tried);
        outline
    }
}

/// How a request stands on each of its hosts. It is reused, since statistics go through a million requests.
#[derive(Default)]
pub(super) struct ByHost<'a> {
    /// In the order of their first mention.
    hosts: Vec<(&'a Mention, Progress)>,
    /// For each known host, its place in `hosts`, if it has one.
    places: Vec<usize>,
}

impl<'a> ByHost<'a> {
    pub fn of(&mut self, rows: impl Iterator<Item = Placed<'a>>) -> &[(&'a Mention, Progress)] {
        self.hosts.clear();
        let (mut on_all, mut was_tried) = (Progress::default(), false);
        for Placed { row, hosts, .. } in rows {
            was_tried |= is_rolling_out(row);
            if hosts.is_empty() {
                self.hosts
                    .iter_mut()
                    .map(|(_, progress)| progress)
                    .chain([&mut on_all])
                    .for_each(|one| one.take(row, row.status));
            }
            for mention in hosts {
                self.places.resize(self.places.len().max(mention.host + 1), 0);
                let place = &mut self.places[mention.host];
                if self.hosts.get(*place).is_none_or(|(known, _)| known.host != mention.host) {
                    *place = self.hosts.len();
                    self.hosts.push((mention, on_all));
                }
                self.hosts[*place].1.take(row, mention.status.unwrap_or(row.status));
            }
        }
        self.hosts.iter_mut().for_each(|(_, progress)| progress.note_attempts(was_tried));
        &self.hosts
    }
}
