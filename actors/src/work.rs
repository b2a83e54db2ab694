//! A command or a survey in progress, seen from outside. All who wait on it get the same verdict.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use castellan_system::clock::{self, Moment};
use castellan_terminal::shell::{Delivery, Note, StopCause};
use tokio::sync::watch;

use crate::call::given_up;
use crate::output::{OutputLog, SEARCH_GRACE};
use crate::report::{JobState, Report};
use crate::{Call, Code, Failure, Place};

#[derive(Debug, Clone)]
pub enum Ending {
    Command(Arc<Report>),
    /// Nothing was sent.
    Refused(Failure),
    /// A survey, or a stored result, whose text is in the log.
    Text,
}

impl Ending {
    pub fn nothing_was_sent(&self) -> bool {
        match self {
            Self::Command(report) => report.outcome.delivery == Delivery::NotSent,
            Self::Refused(_) => true,
            Self::Text => false,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Stage {
    Queued,
    /// With a PtyOwner, which alone knows whether it was submitted.
    Typing,
    Started,
    Done(Ending, Moment),
}

#[derive(Debug)]
struct Inner {
    target: String,
    /// Redacted.
    command: String,
    place: Mutex<Option<Place>>,
    job_id: OnceLock<String>,
    began: Moment,
    log: OutputLog,
    errors: OnceLock<OutputLog>,
    stage: watch::Sender<Stage>,
    stop: watch::Sender<Option<StopCause>>,
    cursor: AtomicU64,
    error_cursor: AtomicU64,
}

#[derive(Debug, Clone)]
pub struct Work(Arc<Inner>);

impl PartialEq for Work {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Work {
    pub(crate) fn new(target: String, command: String, log: OutputLog) -> (Self, Finisher) {
        let work = Self(Arc::new(Inner {
            target,
            command,
            place: Mutex::new(None),
            job_id: OnceLock::new(),
            began: clock::now(),
            log,
            errors: OnceLock::new(),
            stage: watch::Sender::new(Stage::Queued),
            stop: watch::Sender::new(None),
            cursor: AtomicU64::new(0),
            error_cursor: AtomicU64::new(0),
        }));
        (work.clone(), Finisher(work))
    }

    pub fn target(&self) -> &str {
        &self.0.target
    }

    pub fn command(&self) -> &str {
        &self.0.command
    }

    /// Where the command was to run, once that has been verified.
    pub fn place(&self) -> Option<Place> {
        self.0.place.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn job_id(&self) -> Option<&str> {
        self.0.job_id.get().map(String::as_str)
    }

    pub fn log(&self) -> &OutputLog {
        &self.0.log
    }

    /// Standard error, if it is kept apart from [`Self::log`].
    pub fn errors(&self) -> Option<&OutputLog> {
        let merged = match self.ending() {
            Some(Ending::Command(report)) => report.outcome.notes.iter().any(|note| matches!(note, Note::Merged(_))),
            _ => false,
        };
        self.0.errors.get().filter(|_| !merged)
    }

    pub(crate) fn set_errors(&self, log: OutputLog) {
        let _ = self.0.errors.set(log);
    }

    /// Waits for a budget's pattern to catch up with both streams, for as long as `call` can.
    pub(crate) async fn finish_excerpts(&self, call: &Call) {
        for log in self.0.errors.get().into_iter().chain([self.log()]) {
            let give_up = async {
                tokio::select! {
                    () = call.cancelled() => {}
                    () = call.overdue(SEARCH_GRACE) => {}
                }
            };
            log.finish_excerpt(give_up).await;
        }
    }

    /// Whether an excerpt of either stream leaves something out.
    pub(crate) fn is_cut(&self) -> bool {
        self.errors().into_iter().chain([self.log()]).any(|log| log.excerpt().truncated)
    }

    pub fn error_cursor(&self) -> u64 {
        self.0.error_cursor.load(Ordering::Relaxed)
    }

    pub fn advance_error_cursor(&self, to: u64) {
        self.0.error_cursor.fetch_max(to, Ordering::Relaxed);
    }

    /// Where the last `job_read` ended.
    pub fn cursor(&self) -> u64 {
        self.0.cursor.load(Ordering::Relaxed)
    }

    pub fn advance_cursor(&self, to: u64) {
        self.0.cursor.fetch_max(to, Ordering::Relaxed);
    }

    pub fn elapsed(&self) -> Duration {
        match &*self.0.stage.borrow() {
            Stage::Done(_, at) => at.since(self.0.began),
            _ => clock::since(self.0.began),
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        match &*self.0.stage.borrow() {
            Stage::Done(ending, _) => Some(ending.clone()),
            _ => None,
        }
    }

    /// How long ago the work ended, if it has.
    pub(crate) fn ended_for(&self) -> Option<Duration> {
        match &*self.0.stage.borrow() {
            Stage::Done(_, at) => Some(clock::since(*at)),
            _ => None,
        }
    }

    /// With a PtyOwner, which may have submitted it.
    pub(crate) fn is_handed_over(&self) -> bool {
        matches!(*self.0.stage.borrow(), Stage::Typing | Stage::Started)
    }

    pub fn has_started(&self) -> bool {
        matches!(*self.0.stage.borrow(), Stage::Started)
    }

    pub fn state(&self) -> JobState {
        match (self.ending(), self.stop_cause()) {
            (None, None) => JobState::Running,
            (None, Some(_)) => JobState::Stopping,
            (Some(Ending::Command(report)), _) => report.job_state(),
            (Some(Ending::Text), None) => JobState::Exited,
            (Some(_), Some(_)) => JobState::Stopped,
            (Some(Ending::Refused(_)), None) => JobState::Lost,
        }
    }

    pub async fn ended(&self) -> Ending {
        self.reached(|stage| matches!(stage, Stage::Done(..))).await;
        self.ending().unwrap_or(Ending::Text)
    }

    pub fn began(&self) -> Moment {
        self.0.began
    }

    pub(crate) async fn reached(&self, condition: impl Fn(&Stage) -> bool) {
        let _ = self.0.stage.subscribe().wait_for(condition).await;
    }

    pub(crate) fn set_place(&self, place: &Place) {
        *self.0.place.lock().unwrap_or_else(PoisonError::into_inner) = Some(place.clone());
    }

    pub(crate) fn set_job_id(&self, id: String) {
        let _ = self.0.job_id.set(id);
    }

    /// The first cause stands.
    pub(crate) fn stop(&self, cause: StopCause) {
        self.0.stop.send_if_modified(|current| current.is_none() && current.replace(cause).is_none());
    }

    pub(crate) fn stop_cause(&self) -> Option<StopCause> {
        *self.0.stop.borrow()
    }

    pub(crate) async fn stopped(&self) -> StopCause {
        let _ = self.0.stop.subscribe().wait_for(Option::is_some).await;
        self.stop_cause().unwrap_or(StopCause::Closing)
    }

    pub(crate) async fn stopped_or_cancelled(&self, call: &Call) -> StopCause {
        tokio::select! {
            biased;
            _ = self.stopped() => {}
            () = call.cancelled() => self.stop(StopCause::Cancelled),
        }
        self.stopped().await
    }

    /// Runs a step that sends no command, and gives it up if the work is stopped.
    pub(crate) async fn unless_stopped<T>(&self, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            _ = self.stopped() => Err(given_up()),
            result = step => result,
        }
    }

    /// Moves on, unless the work has ended. A command may be typed only after this has said yes.
    pub(crate) fn advance(&self, to: Stage) -> bool {
        self.0.stage.send_if_modified(|stage| {
            let open = !matches!(stage, Stage::Done(..));
            if open {
                *stage = to;
            }
            open
        })
    }

    /// Ends work that no PtyOwner holds, so that none ever will.
    pub(crate) fn withdraw(&self, why: Failure) -> bool {
        self.0.stage.send_if_modified(|stage| {
            let queued = matches!(stage, Stage::Queued);
            if queued {
                *stage = Stage::Done(Ending::Refused(why), clock::now());
            }
            queued
        })
    }
}

/// The right to end a [`Work`]. If it is dropped unused, as by a panic, waiters still get a true answer.
#[derive(Debug)]
pub(crate) struct Finisher(Work);

impl Finisher {
    pub fn work(&self) -> &Work {
        &self.0
    }

    pub fn finish(self, ending: Ending) {
        self.0.advance(Stage::Done(ending, clock::now()));
    }
}

impl Drop for Finisher {
    fn drop(&mut self) {
        if self.0.ending().is_none()
            && !self.0.withdraw(Failure::new(Code::Failed, "its worker ended before this was sent"))
        {
            self.0.advance(Stage::Done(Ending::Command(Arc::new(Report::lost(self.0.elapsed()))), clock::now()));
        }
    }
}
