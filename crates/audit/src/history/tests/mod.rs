mod caches;
mod questions;
mod requests;

use std::fs;
use std::path::PathBuf;

use castellan_system::blocking::Cancelled;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::EntryStatus::*;
use super::*;

struct Log {
    path: PathBuf,
    history: History,
    _folder: tempfile::TempDir,
}

/// A command that ran on web-1 at this many minutes past 08:00, with `fields` laid over it.
fn record(minute: u32, fields: Value) -> Value {
    let mut record = json!({
        "timestamp": format!("2026-03-02T{:02}:{:02}:00.000Z", 8 + minute / 60, minute % 60), "operation": "run",
        "target": "web-1", "hostname": "web-1", "command": "uptime", "risk": "READ", "result": "SUCCESS",
        "conversation": "anonymous",
    });
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

/// The same as this release writes it, as a part of the call with this number.
fn of_call(call: u32, minute: u32, fields: Value) -> Value {
    let mut record = record(minute, fields);
    record["requestId"] = format!("req_{call:012X}").into();
    record["conversationKey"] = "con_1".into();
    record
}

impl Log {
    fn of(records: impl IntoIterator<Item = Value>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("audit.jsonl");
        let log = Self { history: History::new(&path), path, _folder: folder };
        log.add(records);
        log
    }

    fn add(&self, records: impl IntoIterator<Item = Value>) {
        let body = |record: Value| record.to_string().strip_suffix('}').unwrap().into();
        crate::log::append(&self.path, records.into_iter().map(body).collect()).unwrap();
    }

    fn ask<T>(&self, query: &Query, answer: impl Fn(&mut Reader<'_>, &Found<'_>) -> T) -> T {
        let (never, zone) = (Cancelled::default(), TimeZone::fixed(jiff::tz::offset(8)));
        let snapshot = self.history.snapshot(&never).unwrap();
        let mut reader = snapshot.reader();
        let found = reader.find(query, &zone, &never).unwrap();
        answer(&mut reader, &found)
    }

    /// Also checks that the statistics count these very entries.
    fn entries(&self, query: Query) -> Vec<Entry> {
        self.ask(&query, |reader, found| {
            let entries = Vec::from_iter((0..found.len()).map(|index| reader.entry(found, index).unwrap()));
            let count = |holds: fn(&Entry) -> bool| entries.iter().filter(|entry| holds(entry)).count() as u64;
            let expected = Tally {
                key: "total".into(),
                requests: count(|_| true),
                changes: count(|entry| entry.is_change),
                failed: count(|entry| entry.status.is_failure()),
                refused: count(|entry| entry.status.is_refusal()),
            };
            assert_eq!((found.statistics().total, found.total()), (expected.clone(), expected));
            entries
        })
    }

    fn all(&self) -> Vec<Entry> {
        self.entries(Query::default())
    }

    fn statuses(&self) -> Vec<EntryStatus> {
        self.all().iter().map(|entry| entry.status).collect()
    }

    fn commands(&self, query: Query) -> Vec<String> {
        self.entries(query).into_iter().map(|entry| entry.what).collect()
    }
}

fn on(hosts: &str) -> Query {
    Query { hosts: hosts.split(',').map(str::to_owned).collect(), ..Query::default() }
}

fn with_text(text: &str) -> Query {
    Query { text: Some(text.to_owned()), ..Query::default() }
}
