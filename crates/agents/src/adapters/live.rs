//! The sessions that a program of ours has loaded, as its own messages describe them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;

use crate::adapter::{AdapterContext, Result, Turn};
use crate::{HarnessError, PermissionRequest, SessionRecord, Status, TurnEnd, lock};

/// Past this, the session that has been idle longest is forgotten, and is loaded again when it is needed.
const MAX_LIVE: usize = 256;
const MAX_REQUESTS: usize = 64;

pub(super) struct Live<T> {
    pub context: AdapterContext,
    sessions: Mutex<HashMap<String, Entry<T>>>,
}

pub(super) struct Entry<T> {
    pub record: SessionRecord,
    /// What the agent last said in this turn.
    pub reply: String,
    /// What the adapter keeps besides.
    pub own: T,
    turn: Option<watch::Sender<Option<TurnEnd>>>,
    /// Each with the message that asked.
    requests: Vec<(PermissionRequest, Value)>,
}

impl<T> Entry<T> {
    pub fn turn(&self) -> Option<Turn> {
        self.turn.as_ref().map(end_of)
    }

    /// Joins the turn under way, if there is one.
    pub fn begin_turn(&mut self) -> Turn {
        if self.turn.is_none() {
            self.reply.clear();
            self.record.status = Status::Running;
            self.record.last_activity = Timestamp::now();
        }
        end_of(self.turn.get_or_insert_default())
    }

    pub fn complete_turn(&mut self) {
        let reply = std::mem::take(&mut self.reply);
        self.end_turn(TurnEnd::Completed { reply });
    }

    pub fn end_turn(&mut self, end: TurnEnd) {
        let Some(turn) = self.turn.take() else { return };
        self.record.status = if matches!(end, TurnEnd::Failed(_)) { Status::Error } else { Status::Idle };
        self.record.last_activity = Timestamp::now();
        self.requests.clear();
        turn.send_replace(Some(end));
    }

    /// Takes out the requests whose messages `matches`.
    pub fn withdraw(&mut self, matches: impl Fn(&Value) -> bool) -> Vec<Value> {
        self.requests.extract_if(.., |(_, message)| matches(message)).map(|(_, message)| message).collect()
    }

    fn current(&self) -> SessionRecord {
        let mut record = self.record.clone();
        record.waits_for(self.requests.first().map(|(request, _)| request.clone()));
        record
    }
}

fn end_of(turn: &watch::Sender<Option<TurnEnd>>) -> Turn {
    let mut turn = turn.subscribe();
    let end = async move { turn.wait_for(Option::is_some).await.ok().and_then(|end| end.clone()) };
    end.map(|end| end.unwrap_or_else(|| TurnEnd::Lost("the connection ended".to_owned()))).boxed()
}

impl<T> Live<T> {
    pub fn new(context: AdapterContext) -> Arc<Self> {
        Arc::new(Self { context, sessions: Mutex::default() })
    }

    pub fn insert(&self, record: SessionRecord, own: T) -> SessionRecord {
        let record = SessionRecord { status: Status::Idle, first_hand: true, ..record };
        let entry = Entry { record: record.clone(), reply: String::new(), own, turn: None, requests: Vec::new() };
        if lock(&self.sessions).len() >= MAX_LIVE
            && let Some(id) = self.longest_idle()
        {
            self.remove(&id, "");
        }
        lock(&self.sessions).insert(record.id.clone(), entry);
        record
    }

    pub fn longest_idle(&self) -> Option<String> {
        let sessions = lock(&self.sessions);
        let idle = sessions.values().filter(|entry| entry.turn.is_none());
        idle.min_by_key(|entry| entry.record.last_activity).map(|entry| entry.record.id.clone())
    }

    /// A turn under way is lost, for this `reason`.
    pub fn remove(&self, id: &str, reason: &str) {
        let Some(mut entry) = lock(&self.sessions).remove(id) else { return };
        entry.end_turn(TurnEnd::Lost(reason.to_owned()));
        // A program that was killed runs no hook, so the end is reported here.
        self.context.observer.report(entry.record.key(), Status::Stopped);
    }

    pub fn remove_all(&self, reason: &str) {
        let ids: Vec<String> = lock(&self.sessions).keys().cloned().collect();
        ids.iter().for_each(|id| self.remove(id, reason));
    }

    pub fn read<R>(&self, id: &str, read: impl FnOnce(&Entry<T>) -> R) -> Option<R> {
        lock(&self.sessions).get(id).map(read)
    }

    /// Does nothing if the session is not loaded.
    pub fn update<R>(&self, id: &str, change: impl FnOnce(&mut Entry<T>) -> R) {
        self.try_update(id, change);
    }

    pub fn try_update<R>(&self, id: &str, change: impl FnOnce(&mut Entry<T>) -> R) -> Option<R> {
        let result = lock(&self.sessions).get_mut(id).map(change)?;
        self.context.observer.changed();
        Some(result)
    }

    /// Like [`Self::update`], for a session that the caller has just loaded.
    pub fn update_loaded<R>(&self, id: &str, change: impl FnOnce(&mut Entry<T>) -> Result<R>) -> Result<R> {
        self.try_update(id, change)
            .unwrap_or_else(|| Err(HarnessError::Unavailable("it no longer has the session loaded".to_owned())))
    }

    pub fn get(&self, id: &str) -> Option<SessionRecord> {
        self.read(id, Entry::current)
    }

    pub fn turn(&self, id: &str) -> Option<Turn> {
        self.read(id, Entry::turn).flatten()
    }

    /// The live records, and those of `stored` that are not live.
    pub fn laid_over(&self, mut stored: Vec<SessionRecord>) -> Vec<SessionRecord> {
        let sessions = lock(&self.sessions);
        stored.retain(|record| !sessions.contains_key(&record.id));
        stored.extend(sessions.values().map(Entry::current));
        stored
    }

    /// False if the request cannot be kept, and so must be refused.
    pub fn ask(&self, id: &str, kind: &str, description: String, tool_name: Option<String>, message: Value) -> bool {
        // A program's own ids start again when it does, and an approval for an old request must not fit a new one.
        let request = PermissionRequest {
            id: format!("per_{:012x}", rand::random::<u64>() >> 16),
            kind: kind.to_owned(),
            description,
            tool_name,
        };
        let keep = |entry: &mut Entry<T>| {
            (entry.requests.len() < MAX_REQUESTS).then(|| entry.requests.push((request, message)))
        };
        let kept = self.try_update(id, keep).flatten().is_some();
        self.context.observer.requested();
        kept
    }

    pub fn permissions(&self, id: &str) -> Vec<PermissionRequest> {
        self.read(id, |entry| entry.requests.iter().map(|(request, _)| request.clone()).collect()).unwrap_or_default()
    }

    /// The request is gone once `answer`, given the message that asked, has succeeded.
    pub fn respond(&self, id: &str, request: &str, answer: impl FnOnce(&Value) -> Result<()>) -> Result<()> {
        self.update_loaded(id, |entry| {
            let index = entry.requests.iter().position(|(waiting, _)| waiting.id == request);
            let index = index.ok_or_else(|| HarnessError::Refused("that request is no longer waiting".to_owned()))?;
            answer(&entry.requests[index].1)?;
            entry.requests.remove(index);
            Ok(())
        })
    }
}
