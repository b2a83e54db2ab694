//! What is known of sessions besides what their harness says when asked: hooks' reports, and that something changed.

use std::collections::HashMap;
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;

use crate::{SessionKey, SessionRecord, Status, lock};

const REPORT_LIFETIME: SignedDuration = SignedDuration::from_hours(24);
/// How long after its end a program may still write to a session's file.
const LAST_WRITE: SignedDuration = SignedDuration::from_secs(10);
/// Past this the oldest report is forgotten.
const MAX_REPORTS: usize = 4096;

#[derive(Default)]
pub(crate) struct Observer {
    pub changes: watch::Sender<()>,
    pub requests: watch::Sender<()>,
    reports: Mutex<HashMap<SessionKey, (Status, Timestamp)>>,
}

impl Observer {
    pub fn changed(&self) {
        self.changes.send_replace(());
    }

    /// Some session has begun to wait for a permission or an answer.
    pub fn requested(&self) {
        self.requests.send_replace(());
        self.changed();
    }

    pub fn report(&self, session: SessionKey, status: Status) {
        let mut reports = lock(&self.reports);
        reports.insert(session, (status, Timestamp::now()));
        if reports.len() > MAX_REPORTS
            && let Some(oldest) = reports.iter().min_by_key(|(_, (_, at))| *at).map(|(key, _)| key.clone())
        {
            reports.remove(&oldest);
        }
        self.changed();
    }

    /// A hook's report overrides a stored or guessed status, but not one from the process that runs the session.
    pub fn correct(&self, record: &mut SessionRecord) {
        let Some((status, at)) = lock(&self.reports).get(&record.key()).copied() else { return };
        if record.first_hand || Timestamp::now().duration_since(at) > REPORT_LIFETIME {
            return;
        }
        // The session was taken up again by a program without hooks.
        if status == Status::Stopped && record.last_activity.duration_since(at) > LAST_WRITE {
            return;
        }
        record.last_activity = record.last_activity.max(at);
        record.status = status;
    }
}
