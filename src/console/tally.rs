//! Running totals over the live audit log. Each look reads only what was written since the last.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::MutexGuard;
use std::time::Duration;

use castellan_audit::{self as audit, AuditOperation, AuditResult, Cursor};
use castellan_system::blocking::Cancelled;
use castellan_system::lock;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::Console;
use super::wire::{Count, Day, Stats};

const RECORDS_PER_READ: usize = 1000;
const TOP_TARGETS: usize = 10;
const DAYS_SHOWN: usize = 14;
/// Distinct values of one field, past which new ones are not counted apart.
const MAX_KEYS: usize = 100_000;

#[derive(Default)]
pub struct Tally {
    /// When this changes, the log was archived or replaced.
    first_record: Option<Value>,
    read_to: u64,
    pub records: u64,
    total: u64,
    failed: u64,
    refused: u64,
    /// The ids of the approvals that were denied.
    denials: HashSet<String>,
    risks: Counts,
    operations: Counts,
    targets: Counts,
    last_seen: HashMap<String, Timestamp>,
    /// All records, and the failed ones.
    days: HashMap<Date, (u64, u64)>,
}

#[derive(Default)]
struct Counts(HashMap<String, u64>);

impl Counts {
    fn add(&mut self, key: &str) -> bool {
        let has_room = self.0.len() < MAX_KEYS || self.0.contains_key(key);
        if has_room {
            *self.0.entry(key.to_owned()).or_default() += 1;
        }
        has_room
    }

    fn largest(&self, how_many: usize) -> Vec<Count> {
        let mut counts: Vec<_> = self.0.iter().collect();
        counts.sort_by_key(|(key, count)| (std::cmp::Reverse(**count), *key));
        counts.into_iter().take(how_many).map(|(key, &count)| Count { key: key.clone(), count }).collect()
    }
}

impl Console {
    /// Blocks. After a cancellation, the next call goes on from where this one stopped.
    pub(super) fn tally(&self, cancelled: &Cancelled) -> io::Result<MutexGuard<'_, Tally>> {
        let (path, zone) = (&self.config().audit_path, &self.config().time_zone);
        let mut tally = lock(&self.tally);
        let first_record = audit::page(path, Cursor::After(0), 1, None)?.records.pop();
        if tally.first_record != first_record {
            *tally = Tally { first_record, ..Tally::default() };
        }
        loop {
            cancelled.check()?;
            let page = audit::page(path, Cursor::After(tally.read_to), RECORDS_PER_READ, None)?;
            if page.restarted {
                *tally = Tally::default();
            } else if page.after == tally.read_to {
                return Ok(tally);
            }
            page.records.iter().for_each(|record| tally.count(record, zone));
            tally.read_to = page.after;
        }
    }
}

impl Tally {
    fn count(&mut self, record: &Value, zone: &TimeZone) {
        self.records += 1;
        let text = |name: &str| record[name].as_str();
        let operation = AuditOperation::of(record);
        let result = AuditResult::of(record);
        // A command that is announced, or waits for an approval, is counted with its result.
        if result == AuditResult::Pending || matches!(operation, AuditOperation::Intent | AuditOperation::AuditGap) {
            return;
        }
        let refused = result.is_refusal();
        // A person's no and the calls that it turns away are one refusal.
        if let Some(id) = text("approvalId").filter(|_| refused && self.denials.len() < MAX_KEYS)
            && !self.denials.insert(id.to_owned())
        {
            return;
        }
        let failed = refused || result.is_failure() || record["exitCode"].as_i64().is_some_and(|code| code != 0);
        self.total += 1;
        self.refused += u64::from(refused);
        self.failed += u64::from(failed);
        self.risks.add(text("risk").unwrap_or("UNKNOWN"));
        self.operations.add(text("operation").unwrap_or("-"));
        let at = text("timestamp").and_then(|time| time.parse::<Timestamp>().ok());
        if let Some(target) = text("target").filter(|target| self.targets.add(target)) {
            self.last_seen.extend(at.map(|at| (target.to_owned(), at)));
        }
        if let Some(at) = at {
            let (all, failures) = self.days.entry(zone.to_datetime(at).date()).or_default();
            *all += 1;
            *failures += u64::from(failed);
        }
    }

    pub fn targets_within(&self, span: Duration) -> HashSet<String> {
        let since = Timestamp::now().checked_sub(span).unwrap_or(Timestamp::MIN);
        self.last_seen.iter().filter(|(_, at)| **at >= since).map(|(target, _)| target.clone()).collect()
    }

    pub fn stats(&self, zone: &TimeZone) -> Stats {
        let today = zone.to_datetime(Timestamp::now()).date();
        let recent = std::iter::successors(Some(today), |day| day.yesterday().ok()).take(DAYS_SHOWN).map(|day| {
            let (count, failed) = self.days.get(&day).copied().unwrap_or_default();
            Day { key: day.to_string(), count, failed }
        });
        let mut by_day: Vec<Day> = recent.collect();
        by_day.reverse();
        Stats {
            total: self.total,
            failed: self.failed,
            refused: self.refused,
            targets: self.targets.0.len(),
            days: self.days.len(),
            by_risk: self.risks.largest(usize::MAX),
            by_operation: self.operations.largest(usize::MAX),
            by_target: self.targets.largest(TOP_TARGETS),
            by_day,
        }
    }
}
