//! The requests that are under way in this process: for people to watch and stop, and to learn when one is over.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use castellan_audit::{AuditOperation, AuditRecord, AuditResult};
use dashmap::DashMap;
use jiff::Timestamp;
use tokio::sync::watch;

use crate::call::Call;
use crate::ids::Identity;
use crate::job_view::Job;
use crate::output::Timeline;
use crate::request::Request;

/// Of one request, for an observer. Writes and failures may take it to four times as many.
const MAX_RECORDS: usize = 4_000;

/// Each with the time at which it was made.
pub type Records = Vec<(Timestamp, AuditRecord)>;

#[derive(Clone, Default)]
pub struct Activity(Arc<Inner>);

#[derive(Default)]
struct Inner {
    open: DashMap<String, Open>,
    numbers: AtomicU64,
    changes: watch::Sender<()>,
    on_end: OnceLock<Box<dyn Fn(Records) + Send + Sync>>,
}

struct Open {
    request: RunningRequest,
    records: Records,
}

#[derive(Clone)]
pub struct RunningRequest {
    pub call: Call,
    pub conversation: Arc<Identity>,
    /// What keeps it under way, by a number that is unique in this process.
    pub parts: BTreeMap<u64, Part>,
}

#[derive(Clone)]
pub enum Part {
    /// Its answer, or one of its records, is being made.
    Other,
    Work(Job),
    Plan(Job),
    Command(Job, Timeline),
}

/// The part counts until this is dropped.
pub struct PartGuard {
    activity: Activity,
    request: Arc<Request>,
    number: u64,
}

impl Activity {
    pub(crate) fn begin(&self, call: &Call, conversation: &Arc<Identity>, part: Part) -> PartGuard {
        let (number, request) = (self.0.numbers.fetch_add(1, Ordering::Relaxed), call.request().clone());
        let new = || RunningRequest { call: call.clone(), conversation: conversation.clone(), parts: BTreeMap::new() };
        let mut open =
            self.0.open.entry(request.id.clone()).or_insert_with(|| Open { request: new(), records: Vec::new() });
        if call.is_patient() && !open.request.call.is_patient() {
            open.request.call = call.clone();
        }
        open.request.parts.insert(number, part);
        self.0.changes.send_replace(());
        PartGuard { activity: self.clone(), request, number }
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<RunningRequest> {
        let mut all: Vec<_> = self.0.open.iter().map(|open| open.request.clone()).collect();
        all.sort_by_key(|running| running.call.number());
        all
    }

    pub fn get(&self, id: &str) -> Option<RunningRequest> {
        self.0.open.get(id).map(|open| open.request.clone())
    }

    /// The request of which `job` is a part.
    pub(crate) fn request_of(&self, job: &Job) -> Option<RunningRequest> {
        self.0.open.iter().find(|open| open.request.has(job)).map(|open| open.request.clone())
    }

    pub fn timeline(&self, number: u64) -> Option<Timeline> {
        self.0.open.iter().find_map(|open| match open.request.parts.get(&number)? {
            Part::Command(_, timeline) => Some(timeline.clone()),
            _ => None,
        })
    }

    /// Wakes when a part begins or ends. What a command prints shows in its conversation's mirror.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    /// `observer` gets the records of each request once it is over. It must not wait for anything.
    pub fn on_end(&self, observer: impl Fn(Records) + Send + Sync + 'static) {
        let _ = self.0.on_end.set(Box::new(observer));
    }

    /// A record outside any open request is one by itself.
    pub(crate) fn note(&self, record: &AuditRecord) {
        let Some(observer) = self.0.on_end.get() else { return };
        let noted = (Timestamp::now(), record.clone());
        match record.request_id.as_ref().and_then(|id| self.0.open.get_mut(id)) {
            Some(mut open) => {
                let is_routine =
                    record.intent_id.is_none() && (record.internal || record.result == AuditResult::Success);
                if open.records.len() < MAX_RECORDS * if is_routine { 1 } else { 4 } {
                    open.records.push(noted);
                }
            }
            // The call that waited for an answer has it in its own records.
            None if record.operation == AuditOperation::Approval => {}
            None => observer(vec![noted]),
        }
    }
}

impl Drop for PartGuard {
    fn drop(&mut self) {
        let Inner { open, changes, on_end, .. } = &*self.activity.0;
        let part = open.get_mut(&self.request.id).and_then(|mut open| open.request.parts.remove(&self.number));
        let ended = open.remove_if(&self.request.id, |_, open| open.request.parts.is_empty());
        drop(part);
        changes.send_replace(());
        if let Some(((_, ended), observer)) =
            ended.zip(on_end.get()).filter(|((_, ended), _)| !ended.records.is_empty())
        {
            observer(ended.records);
        }
    }
}

impl RunningRequest {
    pub fn commands(&self) -> impl Iterator<Item = (u64, &Job, &Timeline)> {
        self.parts.iter().filter_map(|(number, part)| match part {
            Part::Command(job, timeline) => Some((*number, job, timeline)),
            _ => None,
        })
    }

    /// Its work, or else its plans. Stopping these stops all of it.
    pub fn wholes(&self) -> Vec<Job> {
        let of = |is_work| {
            let jobs = self.parts.values().filter_map(move |part| match part {
                Part::Work(job) if is_work => Some(job.clone()),
                Part::Plan(job) if !is_work => Some(job.clone()),
                _ => None,
            });
            jobs.collect::<Vec<_>>()
        };
        Some(of(true)).filter(|work| !work.is_empty()).unwrap_or_else(|| of(false))
    }

    fn has(&self, job: &Job) -> bool {
        self.parts
            .values()
            .any(|part| matches!(part, Part::Work(own) | Part::Plan(own) | Part::Command(own, _) if own == job))
    }
}
