//! The questions that can be asked, and which requests answer one.

use std::io;

use castellan_policy::Risk;
use castellan_system::blocking::Cancelled;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::hosts::Mention;
use super::progress::{Outline, Placed, Progress};
use super::row::Part;
use super::search::Search;
use super::{EntryKind, EntryStatus, Reader, Snapshot};

/// All of its conditions must hold.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Names, addresses, globs and `!exclusions`. A request's status, and whether it is a change, are then those on them.
    pub hosts: Vec<String>,
    /// The request was under way at some time from `since` up to, but not at, `until`.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub changes_only: bool,
    /// With both of these, either will do.
    pub refused_only: bool,
    pub failed_only: bool,
    pub status: Option<EntryStatus>,
    pub kind: Option<EntryKind>,
    pub risk: Option<Risk>,
    pub approver: Option<String>,
    pub conversation: Option<String>,
    /// Only what the holder of this bearer token asked.
    pub token_name: Option<String>,
    pub text: Option<String>,
    /// An entry's id, or that of its change, job or approval.
    pub id: Option<String>,
}

/// The requests that answer a query, oldest first.
pub struct Found<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) query: &'a Query,
    pub(super) zone: &'a TimeZone,
    pub(super) search: Option<Search>,
    /// For each file and each of its lists of hosts, whether one of them was asked about.
    wanted: Option<Vec<Vec<bool>>>,
    /// The first row of each.
    pub(super) firsts: Vec<u32>,
}

impl Reader<'_> {
    /// `zone` is that in which people read times.
    pub fn find<'a>(&mut self, query: &'a Query, zone: &'a TimeZone, cancelled: &Cancelled) -> io::Result<Found<'a>>
    where
        Self: 'a,
    {
        let (snapshot, known) = (self.snapshot, &*self.snapshot.known);
        let wanted = (!query.hosts.is_empty()).then(|| {
            let is_wanted = |list: &Vec<Mention>| list.iter().any(|mention| known.hosts.fits(mention, &query.hosts));
            known.hosts.mentions.iter().map(|lists| lists.iter().map(is_wanted).collect()).collect()
        });
        let search = query.text.as_deref().map(|text| Search::new(text, zone)).transpose()?;
        let mut found = Found { snapshot, query, zone, search, wanted, firsts: Vec::new() };
        let by_id = query.id.as_deref().and_then(|id| known.find(id));
        let other_id = query.id.as_deref().filter(|id| !id.starts_with("req_"));
        let mut timed = Vec::new();
        for first in
            known.grouping.firsts().filter(|first| query.id.is_none() || other_id.is_some() || by_id == Some(*first))
        {
            let outline = found.outline(first);
            if !found.admits(&outline) {
                continue;
            }
            cancelled.check()?;
            if other_id.map_or(Ok(true), |id| self.has_id(first, id))?
                && found.search.as_ref().map_or(Ok(true), |search| self.has_text(first, outline.began, search))?
            {
                timed.push((outline.began, first));
            }
        }
        timed.sort();
        found.firsts = timed.into_iter().map(|(_, first)| first).collect();
        Ok(found)
    }
}

impl<'a> Found<'a> {
    pub fn len(&self) -> usize {
        self.firsts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.firsts.is_empty()
    }

    pub fn query(&self) -> &Query {
        self.query
    }

    pub fn zone(&self) -> &TimeZone {
        self.zone
    }

    pub fn files_left_out(&self) -> usize {
        self.snapshot.files_left_out
    }

    pub fn is_change(&self, index: usize) -> bool {
        self.firsts.get(index).is_some_and(|first| self.outline(*first).progress.is_change())
    }

    /// The patterns in `hosts` that fit no host of any record, as after a typing mistake.
    pub fn unknown_hosts(&self) -> Vec<&str> {
        let hosts = &self.snapshot.known.hosts;
        let is_known = |pattern| {
            hosts.mentions.iter().flatten().flatten().any(|one| hosts.fits(one, std::slice::from_ref(pattern)))
        };
        self.query
            .hosts
            .iter()
            .filter(|pattern| !pattern.starts_with('!') && !is_known(*pattern))
            .map(String::as_str)
            .collect()
    }

    /// The row's status on the hosts that were asked about, if it is about any of them.
    pub(super) fn scope(&self, &Placed { row, file, hosts, .. }: &Placed<'_>) -> Option<EntryStatus> {
        let Some(wanted) = &self.wanted else { return Some(row.status) };
        match *wanted.get(file)?.get(row.hosts as usize)? {
            true if row.part == Part::Verdict => {
                let asked = hosts.iter().filter(|one| self.snapshot.known.hosts.fits(one, &self.query.hosts));
                asked.map(|one| one.status.unwrap_or(row.status)).max()
            }
            is_wanted => is_wanted.then_some(row.status),
        }
    }

    pub(super) fn outline(&self, first: u32) -> Outline<'a> {
        Outline::of(self.snapshot.known.rows(first), |placed| self.scope(placed))
    }

    /// The conditions on how a request went, which may hold on one of its hosts and not on another.
    pub(super) fn admits_progress(&self, progress: &Progress) -> bool {
        let (query, status) = (self.query, progress.status(self.snapshot.now));
        let went_wrong = (query.refused_only && status.is_refusal()) || (query.failed_only && status.is_failure());
        (!query.changes_only || progress.is_change())
            && (went_wrong || !(query.refused_only || query.failed_only))
            && query.status.is_none_or(|wanted| status == wanted)
    }

    fn admits(&self, outline: &Outline<'_>) -> bool {
        let (query, conversation) = (self.query, outline.conversation);
        outline.is_on_hosts
            && self.admits_progress(&outline.progress)
            && query.since.is_none_or(|since| outline.ended >= since.as_millisecond())
            && query.until.is_none_or(|until| outline.began < until.as_millisecond())
            && query.kind.is_none_or(|kind| outline.kind == kind)
            && query.risk.is_none_or(|risk| outline.risk == risk)
            && query.approver.as_ref().is_none_or(|approver| outline.approvers.contains(&approver.as_str()))
            && query.conversation.as_ref().is_none_or(|key| conversation.is_some_and(|one| one.key == *key))
            && (query.token_name.is_none() || conversation.is_some_and(|one| one.token_name == query.token_name))
    }
}
