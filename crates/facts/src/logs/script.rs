//! Fetches one host's entries: a command that lists, then one that reads. More follow only if one would be too long.

use std::time::Duration;

use jiff::Timestamp;

use super::commands::{BUSYBOX_LINE_BYTES, END_RECORDS, LINE_BYTES, Part, Plan, fitting, typed};
use super::entry::{Entry, Grouper};
use super::filter::{MAX_ENTRIES, Printed};
use super::listing::{self, Listing, Question};
use super::query::Query;
use super::sources::{self, Origin};
use super::{Followed, HostLogs, Log, Problem, ProblemKind};
use crate::text::{distinct, line, list};
use crate::{Ran, Script, Step};

const LISTING_TIMEOUT: Duration = Duration::from_secs(60);
const READING_TIMEOUT: Duration = Duration::from_secs(300);
/// The code of a command that was not sent because the shell's line editor would spoil it.
const NOT_TYPEABLE: &str = "COMMAND_NOT_TYPEABLE";
/// A host's clock is reported from so many seconds of difference. Reaching the host takes time too.
const MAX_CLOCK_BEHIND: i64 = 5;

pub struct LogScript {
    query: Query,
    /// The longest line that the host's shell is thought to take.
    line_bytes: usize,
    stage: Stage,
    logs: Vec<Log>,
    problems: Vec<Problem>,
}

enum Stage {
    Listing { questions: Vec<Question>, listing: Listing },
    Reading { parts: Vec<Part>, plan: Plan },
    Failed,
}

impl Query {
    pub fn script(&self) -> LogScript {
        let stage = Stage::Listing { questions: listing::questions(self), listing: Listing::default() };
        LogScript { query: self.clone(), line_bytes: LINE_BYTES, stage, logs: Vec::new(), problems: Vec::new() }
    }
}

impl Script for LogScript {
    type Output = HostLogs;

    fn next(&mut self) -> Option<Step> {
        let count = self.next_count();
        let (command, timeout) = match &self.stage {
            Stage::Listing { questions, .. } => (listing::command(&questions[..count]), LISTING_TIMEOUT),
            Stage::Reading { parts, plan } if count > 0 => (plan.read(&self.query, &parts[..count]), READING_TIMEOUT),
            Stage::Reading { .. } | Stage::Failed => return None,
        };
        Some(Step { command: typed(&command, self.line_bytes), timeout: Some(timeout) })
    }

    fn record(&mut self, ran: Ran, _: &dyn Fn() -> bool) {
        if self.line_bytes == LINE_BYTES && ran.error.as_ref().is_some_and(|error| error.code == NOT_TYPEABLE) {
            self.line_bytes = BUSYBOX_LINE_BYTES;
            return;
        }
        let count = self.next_count();
        match std::mem::replace(&mut self.stage, Stage::Failed) {
            Stage::Listing { mut questions, listing } => {
                questions.drain(..count);
                self.stage = self.record_listing(&ran, questions, listing);
            }
            Stage::Reading { mut parts, plan } => {
                let read = Vec::from_iter(parts.drain(..count));
                self.record_reading(&ran, &read, &plan);
                self.stage = Stage::Reading { parts, plan };
            }
            Stage::Failed => {}
        }
    }

    fn finish(mut self) -> HostLogs {
        let mut followed = None;
        match std::mem::replace(&mut self.stage, Stage::Failed) {
            Stage::Listing { .. } => self.report(ProblemKind::Failed, "its logs were not listed".to_owned()),
            Stage::Reading { parts, plan } => {
                if !parts.is_empty() {
                    self.report(
                        ProblemKind::Failed,
                        format!("{}: not read, as the work ended early", self.names(&parts)),
                    );
                }
                if self.query.follow {
                    followed = self.plan_following(&plan);
                }
            }
            Stage::Failed => {}
        }
        for log in &mut self.logs {
            log.left_out += log.entries.drain(..log.entries.len().saturating_sub(MAX_ENTRIES)).count();
        }
        HostLogs { logs: self.logs, problems: distinct(self.problems), followed }
    }
}

impl LogScript {
    fn report(&mut self, kind: ProblemKind, message: String) {
        self.problems.push(Problem { kind, message });
    }

    fn names(&self, parts: &[Part]) -> String {
        list(distinct(parts.iter().map(|part| &self.logs[part.log].name)), 5)
    }

    /// How many questions or parts the next command takes.
    fn next_count(&self) -> usize {
        match &self.stage {
            Stage::Listing { questions, .. } => fitting(questions, self.line_bytes, listing::command),
            Stage::Reading { parts, plan } => fitting(parts, self.line_bytes, |parts| plan.read(&self.query, parts)),
            Stage::Failed => 0,
        }
    }

    fn record_listing(&mut self, ran: &Ran, questions: Vec<Question>, mut listing: Listing) -> Stage {
        listing.take_in(&ran.output);
        if let Some(error) = ran.interruption() {
            let message = format!("its logs could not be listed: {}: {}", error.code, line(&error.message, 300));
            self.report(ProblemKind::Failed, message);
            return Stage::Failed;
        }
        let Some(listed_at) = listing.now else {
            self.report(ProblemKind::Failed, format!("its logs could not be listed: {}", line(ran.output.trim(), 200)));
            return Stage::Failed;
        };
        if ran.truncated {
            self.report(ProblemKind::Cut, "the paths match too many files to list them all".to_owned());
        }
        if listing.is_busybox {
            self.line_bytes = BUSYBOX_LINE_BYTES;
        }
        if !questions.is_empty() {
            return Stage::Listing { questions, listing };
        }
        if let behind @ MAX_CLOCK_BEHIND.. = self.query.now.as_second() - listed_at.as_second() {
            self.report(ProblemKind::Doubt, format!("its clock is at least {behind} s behind, and so are its times"));
        }
        let zone = listing.zone_with_rule().unwrap_or_else(|| {
            let zone = listing.present_offset();
            // A host without zone files is in UTC.
            if !zone.to_offset(listed_at).is_zero() {
                let message = "its zone's rules are unknown, so times without a zone are read at its present offset";
                self.report(ProblemKind::Doubt, message.to_owned());
            }
            zone
        });
        let sources = sources::choose(&self.query, &listing, &mut self.problems);
        let log = |name: &String| Log {
            name: name.clone(),
            entries: Vec::new(),
            left_out: 0,
            oldest: None,
            written: listed_at,
        };
        self.logs = sources.iter().map(|source| log(&source.name)).collect();
        let journal_format = listing.journal_format.unwrap_or("short-iso");
        let plan = Plan { sources, zone, listed_at, journal_format, has_gnu_sed: listing.has_gnu_sed };
        Stage::Reading { parts: plan.parts(&self.query), plan }
    }

    fn record_reading(&mut self, ran: &Ran, parts: &[Part], plan: &Plan) {
        let mut lines = ran.output.lines().map(Printed::parse);
        let mut unfinished = Vec::new();
        for parts in parts.chunk_by(|a, b| a.log == b.log) {
            if !self.record_log(&mut lines, parts, plan) {
                unfinished.extend_from_slice(parts);
            }
        }
        if unfinished.is_empty() {
            return;
        }
        let cause = match ran.interruption() {
            Some(error) if error.code == "COMMAND_TIMEOUT" => "it took too long; narrow since and until".to_owned(),
            Some(error) => format!("{}: {}", error.code, line(&error.message, 300)),
            None if ran.truncated => "the host's answer was too long; ask for fewer logs".to_owned(),
            None => "the filter on the host failed".to_owned(),
        };
        self.report(ProblemKind::Failed, format!("{}: not read to the end: {cause}", self.names(&unfinished)));
    }

    /// Takes the lines of one log. False if its count, which comes last, is missing.
    fn record_log<'a>(&mut self, lines: &mut impl Iterator<Item = Printed<'a>>, parts: &[Part], plan: &Plan) -> bool {
        let number = parts[0].log;
        let clock = plan.clock(parts);
        let written = clock.written;
        let mut grouper = Grouper::new(clock);
        let mut entries: Vec<Entry> = Vec::new();
        let mut complaints: Vec<String> = Vec::new();
        let mut counts = None;
        for printed in lines {
            match printed {
                Printed::Line { log, text, .. } if log == number => entries.extend(grouper.push(text, true)),
                Printed::Count { log, found, printed } if log == number => {
                    counts = Some((found, printed));
                    break;
                }
                Printed::Complaint(text) if !text.is_empty() => complaints.push(line(text, 200)),
                _ => {}
            }
        }
        // The journal is followed from the second of the listing.
        let is_journal = matches!(plan.sources[number].origin, Origin::Journal { .. });
        let end = if is_journal && self.query.follow { plan.listed_at } else { Timestamp::MAX };
        let is_wanted = |entry: &Entry| entry.time.is_none_or(|time| self.query.covers(time) && time < end);
        entries.retain(is_wanted);
        // Lines after the last stamp, such as a crash's, are as new as the file.
        let ends_in_range = |entry: &Entry| !is_journal && entry.untimed_lines > 0 && self.query.covers(written);
        entries.extend(grouper.flush().filter(|entry| is_wanted(entry) || ends_in_range(entry)));

        let name = self.logs[number].name.clone();
        if !complaints.is_empty() {
            self.report(ProblemKind::Unreadable, format!("{name}: {}", list(distinct(complaints), 3)));
        }
        let (found, printed) = counts.unwrap_or_default();
        let line_count: usize = entries.iter().map(|entry| entry.lines.len()).sum();
        if is_journal && self.query.wants_end_only() && found - printed.min(found) + line_count >= END_RECORDS {
            self.report(ProblemKind::Cut, format!("{name}: only its end was read; since or grep searches it all"));
        }
        let log = &mut self.logs[number];
        log.entries.append(&mut entries);
        log.left_out += found.saturating_sub(printed);
        log.written = written;
        counts.is_some()
    }

    fn plan_following(&mut self, plan: &Plan) -> Option<Followed> {
        let can_grow = |log: &usize| !matches!(plan.sources[*log].origin, Origin::Files { follow_from: None, .. });
        let logs = Vec::from_iter((0..plan.sources.len()).filter(can_grow));
        let (taken, rest) = logs.split_at(fitting(&logs, self.line_bytes, |logs| plan.follow(&self.query, logs)));
        if !rest.is_empty() {
            let names = list(rest.iter().map(|log| &plan.sources[*log].name), 5);
            self.report(ProblemKind::Cut, format!("{names}: not followed, as the command would be too long"));
        }
        let command = typed(&plan.follow(&self.query, taken), self.line_bytes);
        (!taken.is_empty()).then(|| Followed { command, zone: plan.zone.clone(), since: plan.listed_at })
    }
}
