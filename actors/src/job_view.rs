//! What clients see of work. Its JobActor alone changes it, so all who wait on it get the same verdict.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use castellan_policy::first_answer::FirstAnswer;
use castellan_system::clock::{self, Moment};
use castellan_terminal::shell::{InputError, Note, StopCause};
use tokio::sync::watch;

use crate::address::{Address, Reply};
use crate::call::Call;
use crate::events::Progress;
use crate::failure::Failure;
use crate::ids::new_id;
use crate::output::{OutputLog, SEARCH_GRACE};
use crate::place::Place;
use crate::report::{Ending, JobState};

/// One step of a plan, or a whole survey or batch. It gets an id if it must stay readable after its call.
#[derive(Debug, Clone)]
pub struct Job(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    id: OnceLock<String>,
    target: OnceLock<String>,
    /// Redacted.
    command: String,
    began: Moment,
    log: OutputLog,
    errors: OnceLock<OutputLog>,
    status: watch::Sender<JobStatus>,
    cursor: AtomicU64,
    error_cursor: AtomicU64,
    /// Of a [`Work`](crate::Work).
    work: OnceLock<Call>,
    attachment: OnceLock<Arc<dyn Any + Send + Sync>>,
}

/// For a running command that takes input.
pub(crate) struct InputLine {
    /// `None` only asks whether a line could be typed now.
    pub text: Option<String>,
    pub reply: Reply<Result<(), InputError>>,
}

#[derive(Debug, Default)]
pub(crate) struct JobStatus {
    pub stage: Stage,
    pub place: Option<Place>,
    /// The first cause stands.
    pub stop: Option<StopCause>,
    /// It has its turn at a shell that calls share.
    pub has_turn: bool,
    pub progress: Option<Arc<Progress>>,
    /// Why the bastion could not be logged in to.
    pub login_failure: Option<Box<Failure>>,
    /// While a command that takes input runs.
    pub keyboard: Option<Address<InputLine>>,
    /// Until its first line of input, if its approval covers one.
    pub first_answer: Option<FirstAnswer>,
    /// It has been given a line whose effect is not known.
    pub input_is_in_doubt: bool,
    /// Until the job ends. A finished job is kept for long, and would keep its actor's mailbox.
    actor: Option<Address<StopCause>>,
}

#[derive(Debug, Default)]
pub(crate) enum Stage {
    #[default]
    Waiting,
    /// With a PtyOwner, which alone knows whether it was submitted.
    Typing,
    Started,
    Ended(Ending, Moment),
}

impl PartialEq for Job {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Job {
    pub(crate) fn new(command: String, log: OutputLog) -> Self {
        Self(Arc::new(Inner {
            id: OnceLock::new(),
            target: OnceLock::new(),
            command,
            began: clock::now(),
            log,
            errors: OnceLock::new(),
            status: watch::Sender::default(),
            cursor: AtomicU64::new(0),
            error_cursor: AtomicU64::new(0),
            work: OnceLock::new(),
            attachment: OnceLock::new(),
        }))
    }

    pub fn id(&self) -> Option<&str> {
        self.0.id.get().map(String::as_str)
    }

    pub fn target(&self) -> &str {
        self.0.target.get().map_or("", String::as_str)
    }

    pub fn command(&self) -> &str {
        &self.0.command
    }

    /// Where the command was to run, once that has been verified.
    pub fn place(&self) -> Option<Place> {
        self.status().place.clone()
    }

    /// Lets the tool that began the job keep something of its own with it, once.
    pub fn attach<T: Any + Send + Sync>(&self, value: Arc<T>) {
        let _ = self.0.attachment.set(value);
    }

    pub fn attached<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.attachment.get()?.clone().downcast().ok()
    }

    /// Resolves once the command runs, or the job has ended.
    pub async fn started(&self) {
        self.reached(|status| matches!(status.stage, Stage::Started | Stage::Ended(..))).await;
    }

    /// Of a survey or batch.
    pub fn progress(&self) -> Option<Arc<Progress>> {
        self.status().progress.clone()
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

    /// Waits for a budget's pattern to catch up with both streams, for as long as `call` can.
    pub(crate) async fn finish_excerpts(&self, call: &Call) {
        for log in self.0.errors.get().into_iter().chain([self.log()]) {
            log.finish_excerpt(call.given_up_after(SEARCH_GRACE)).await;
        }
    }

    /// Whether an excerpt of either stream leaves something out.
    pub(crate) fn is_cut(&self) -> bool {
        self.errors().into_iter().chain([self.log()]).any(|log| log.excerpt().truncated)
    }

    /// Where the last `job_read` ended.
    pub fn cursor(&self) -> u64 {
        self.0.cursor.load(Ordering::Relaxed)
    }

    pub fn advance_cursor(&self, to: u64) {
        self.0.cursor.fetch_max(to, Ordering::Relaxed);
    }

    pub fn error_cursor(&self) -> u64 {
        self.0.error_cursor.load(Ordering::Relaxed)
    }

    pub fn advance_error_cursor(&self, to: u64) {
        self.0.error_cursor.fetch_max(to, Ordering::Relaxed);
    }

    pub fn began(&self) -> Moment {
        self.0.began
    }

    pub fn elapsed(&self) -> Duration {
        self.ended_at().unwrap_or_else(clock::now).since(self.0.began)
    }

    pub(crate) fn ended_at(&self) -> Option<Moment> {
        match self.status().stage {
            Stage::Ended(_, at) => Some(at),
            _ => None,
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        match &self.status().stage {
            Stage::Ended(ending, _) => Some(ending.clone()),
            _ => None,
        }
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.ending() {
            Some(Ending::Command(report)) => report.exit_code(),
            _ => None,
        }
    }

    pub fn has_started(&self) -> bool {
        matches!(self.status().stage, Stage::Started)
    }

    /// Whether its command has been handed to a shell, and has not ended.
    pub fn is_typed(&self) -> bool {
        matches!(self.status().stage, Stage::Typing | Stage::Started)
    }

    pub fn state(&self) -> JobState {
        let was_stopped = self.status().stop.is_some();
        match self.ending() {
            None if was_stopped => JobState::Stopping,
            None if self.work().is_some_and(|call| !call.waits().borrow().is_empty()) => JobState::Waiting,
            None => JobState::Running,
            Some(Ending::Command(report)) => report.job_state(),
            Some(_) if was_stopped => JobState::Stopped,
            Some(Ending::Refused(_)) => JobState::Lost,
            Some(_) => JobState::Exited,
        }
    }

    pub async fn ended(&self) -> Ending {
        self.reached(|status| matches!(status.stage, Stage::Ended(..))).await;
        self.ending().unwrap_or(Ending::OK)
    }

    /// Resolves when there is output or errors past these offsets, or the job has ended.
    pub async fn output_after(&self, since: u64, errors_since: u64) {
        match self.errors() {
            Some(errors) => tokio::select! {
                () = self.log().changed(since) => {}
                () = errors.changed(errors_since) => {}
            },
            None => self.log().changed(since).await,
        }
        // The log ends a moment before the verdict is in.
        if self.log().stats().finished {
            self.ended().await;
        }
    }

    /// Stops the job, and waits for its verdict. Any number of stops, at any time, get the same one.
    pub async fn stop(&self) -> JobState {
        self.stop_for(StopCause::Requested).await
    }

    pub(crate) async fn stop_for(&self, cause: StopCause) -> JobState {
        self.begin_stopping(cause);
        self.ended().await;
        self.state()
    }

    pub(crate) fn begin_stopping(&self, cause: StopCause) {
        if let Some(actor) = &self.status().actor {
            actor.tell(cause);
        }
        if let Some(call) = self.work().filter(|_| self.ended_at().is_none()) {
            self.update(|status| status.stop = status.stop.or(Some(cause)));
            call.stop(cause);
        }
    }

    pub(crate) fn work(&self) -> Option<&Call> {
        self.0.work.get()
    }

    pub(crate) fn set_work(&self, call: Call) {
        let _ = self.0.work.set(call);
    }

    pub(crate) fn set_id(&self, id: &str) {
        let _ = self.0.id.set(id.to_owned());
    }

    pub(crate) fn status(&self) -> watch::Ref<'_, JobStatus> {
        self.0.status.borrow()
    }

    pub(crate) async fn reached(&self, condition: impl Fn(&JobStatus) -> bool) {
        let _ = self.0.status.subscribe().wait_for(condition).await;
    }

    /// Does nothing once the job has ended.
    pub(crate) fn update(&self, change: impl FnOnce(&mut JobStatus)) {
        if self.ended_at().is_none() {
            self.0.status.send_modify(change);
        }
    }

    pub(crate) fn end(&self, ending: Ending) {
        self.update(|status| {
            status.stage = Stage::Ended(ending, clock::now());
            status.actor = None;
            status.keyboard = None;
        });
    }

    pub(crate) fn ensure_id(&self) -> &str {
        self.0.id.get_or_init(|| new_id("jsjob"))
    }

    pub(crate) fn set_target(&self, target: String) {
        let _ = self.0.target.set(target);
    }

    pub(crate) fn set_errors(&self, log: OutputLog) {
        let _ = self.0.errors.set(log);
    }

    pub(crate) fn set_actor(&self, actor: Address<StopCause>) {
        self.update(|status| {
            status.actor.get_or_insert(actor);
        });
    }
}
