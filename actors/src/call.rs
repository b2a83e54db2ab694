//! One tool call, as the core sees it: its deadline, its cancellation, and its client's dialog.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use castellan_policy::Target;
use castellan_policy::consent::{Approval, Claim, Subject};
use castellan_system::clock::{self, Moment};
use castellan_system::lock;
use castellan_terminal::shell::StopCause;
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::failure::{Code, Failure};
use crate::request::Request;
use crate::styled::Line;

static CALLS: AtomicU64 = AtomicU64::new(1);

#[derive(Debug, Clone, Default)]
pub struct CallOptions {
    /// The client's request id, for the audit.
    pub id: Option<String>,
    pub tool: Option<&'static str>,
    /// The same for two calls with the same tool and arguments, `confirm` aside.
    pub fingerprint: String,
    pub confirm: bool,
    pub dialog: Option<Dialog>,
}

/// The client's own way of asking a person.
#[derive(Debug, Clone)]
pub struct Dialog {
    pub questions: mpsc::Sender<Question>,
    /// The question goes out as the call's answer, and its answer comes back as a new request.
    pub ends_request: bool,
    /// Castellan's own terminal. A no there is surely a person's, whereas some clients decline without asking.
    pub is_terminal: bool,
}

#[derive(Debug)]
pub struct Question {
    /// Plain text, short enough for a client's dialog.
    pub message: String,
    /// The same with nothing left out, for a terminal.
    pub whole: Vec<Line>,
    /// It only tells the person something, and a yes says that they have seen it.
    pub is_notice: bool,
    /// True to approve. Dropped if the dialog failed or was dismissed.
    pub answer: oneshot::Sender<bool>,
}

/// What a patient call needs from a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    /// Of the approval or the question.
    pub id: String,
    pub what: WaitsFor,
    /// The client's dialog is showing it.
    pub is_in_dialog: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaitsFor {
    Approval,
    Password,
}

/// The call is shown as waiting until this is dropped.
pub(crate) struct Waits(Call, Wait);

impl Drop for Waits {
    fn drop(&mut self) {
        self.0.0.waits.send_modify(|waits| {
            if let Some(index) = waits.iter().position(|wait| *wait == self.1) {
                waits.remove(index);
            }
        });
    }
}

/// What only the call of a [`Work`](crate::Work) has.
#[derive(Debug)]
struct Patient {
    job_id: String,
    /// Redacted.
    reason: Option<String>,
    /// A person gave these for its later plans.
    approvals: Mutex<Vec<Approval>>,
    has_outlived: AtomicBool,
}

#[derive(Debug)]
struct Inner {
    number: u64,
    request: Arc<Request>,
    options: CallOptions,
    arrived: Moment,
    reply_within: Option<Duration>,
    reply_by: watch::Sender<Option<Instant>>,
    cancelled: CancellationToken,
    conversation_closed: CancellationToken,
    first_in_line: Mutex<Option<OwnedMutexGuard<()>>>,
    stopped_by: OnceLock<StopCause>,
    /// Those of all its plans so far, for which a password is asked once.
    hosts: Mutex<BTreeSet<String>>,
    met_wrong_password: AtomicBool,
    /// What people have said with their approvals, for the model.
    notes: Mutex<Vec<String>>,
    waits: watch::Sender<Vec<Wait>>,
    patient: OnceLock<Patient>,
}

#[derive(Debug, Clone)]
pub struct Call(Arc<Inner>);

impl Call {
    pub(crate) fn new(options: CallOptions, reply_within: Option<Duration>, closed: CancellationToken) -> Self {
        let (number, request) = (CALLS.fetch_add(1, Ordering::Relaxed), Arc::new(Request::new(options.tool)));
        Self(Arc::new(Self::numbered(number, request, options, reply_within, closed)))
    }

    fn numbered(
        number: u64,
        request: Arc<Request>,
        options: CallOptions,
        reply_within: Option<Duration>,
        closed: CancellationToken,
    ) -> Inner {
        Inner {
            number,
            request,
            options,
            arrived: clock::now(),
            reply_within,
            reply_by: watch::Sender::new(reply_within.map(|within| Instant::now() + within)),
            cancelled: closed.child_token(),
            conversation_closed: closed,
            first_in_line: Mutex::default(),
            stopped_by: OnceLock::new(),
            hosts: Mutex::default(),
            met_wrong_password: false.into(),
            notes: Mutex::default(),
            waits: watch::Sender::default(),
            patient: OnceLock::new(),
        }
    }

    /// A patient call: one with no deadline, which waits for people instead of being repeated.
    pub(crate) fn for_work(&self, job_id: &str, reason: Option<String>) -> Self {
        self.patient(job_id, reason, watch::Sender::default())
    }

    /// For what work must still do when it has been stopped, such as a rollback. Only closing the conversation stops it.
    pub fn for_cleaning_up(&self) -> Self {
        let call =
            self.patient(self.job_id().unwrap_or_default(), self.reason().map(str::to_owned), self.0.waits.clone());
        *lock(&call.0.hosts) = self.hosts();
        call.0.met_wrong_password.store(self.met_wrong_password(), Ordering::Relaxed);
        call
    }

    fn patient(&self, job_id: &str, reason: Option<String>, waits: watch::Sender<Vec<Wait>>) -> Self {
        let options = CallOptions { confirm: false, ..self.0.options.clone() };
        let inner =
            Self::numbered(self.0.number, self.0.request.clone(), options, None, self.0.conversation_closed.clone());
        let call = Self(Arc::new(Inner { waits, ..inner }));
        let job_id = job_id.to_owned();
        let _ = call.0.patient.set(Patient { job_id, reason, approvals: Mutex::default(), has_outlived: false.into() });
        *call.first_in_line() = self.first_in_line().take();
        call
    }

    pub fn request(&self) -> &Arc<Request> {
        &self.0.request
    }

    pub(crate) fn is_patient(&self) -> bool {
        self.0.patient.get().is_some()
    }

    pub(crate) fn job_id(&self) -> Option<&str> {
        Some(&self.0.patient.get()?.job_id)
    }

    pub fn reason(&self) -> Option<&str> {
        self.0.patient.get()?.reason.as_deref()
    }

    /// Whether its work has become a job that clients know of.
    pub(crate) fn has_outlived(&self) -> bool {
        self.0.patient.get().is_some_and(|patient| patient.has_outlived.load(Ordering::Relaxed))
    }

    pub(crate) fn note_outlived(&self) {
        self.0.patient.get().inspect(|patient| patient.has_outlived.store(true, Ordering::Relaxed));
    }

    pub(crate) fn keep_approval(&self, approval: Approval) {
        if let Some(patient) = self.0.patient.get() {
            lock(&patient.approvals).extend(approval.into_parts());
        }
    }

    pub(crate) fn has_approval(&self, subject: &Subject) -> bool {
        self.0.patient.get().is_some_and(|patient| lock(&patient.approvals).iter().any(|one| one.covers(subject)))
    }

    pub(crate) fn take_approval(&self, subject: &Subject) -> Option<Approval> {
        lock(&self.0.patient.get()?.approvals).extract_if(.., |one| one.covers(subject)).next()
    }

    pub(crate) fn note(&self, note: Option<String>) {
        let mut notes = lock(&self.0.notes);
        let new = note.filter(|note| !notes.contains(note));
        notes.extend(new);
    }

    /// What the model has not been told yet of the approvals that this call has used.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0.notes))
    }

    pub(crate) fn wait(&self, wait: Wait) -> Waits {
        self.0.waits.send_modify(|waits| waits.push(wait.clone()));
        Waits(self.clone(), wait)
    }

    /// What it needs from a person now, oldest first.
    pub fn waits(&self) -> watch::Receiver<Vec<Wait>> {
        self.0.waits.subscribe()
    }

    /// Adds to the hosts for which one answer to a password question counts.
    pub fn note_hosts<'a>(&self, targets: impl IntoIterator<Item = &'a str>) {
        lock(&self.0.hosts).extend(targets.into_iter().map(|target| Target::parse(target).to_string()));
    }

    pub(crate) fn hosts(&self) -> BTreeSet<String> {
        lock(&self.0.hosts).clone()
    }

    pub(crate) fn met_wrong_password(&self) -> bool {
        self.0.met_wrong_password.load(Ordering::Relaxed)
    }

    pub(crate) fn note_wrong_password(&self) {
        self.0.met_wrong_password.store(true, Ordering::Relaxed);
    }

    /// The same for two calls with the same tool and arguments.
    pub fn fingerprint(&self) -> &str {
        &self.0.options.fingerprint
    }

    pub(crate) fn stop(&self, cause: StopCause) {
        let _ = self.0.stopped_by.set(cause);
        self.cancel();
    }

    pub fn is_stopped(&self) -> bool {
        self.0.cancelled.is_cancelled()
    }

    pub async fn stopped(&self) {
        self.0.cancelled.cancelled().await;
    }

    /// Unique in this process. Events and the debug log name a call by it.
    pub fn number(&self) -> u64 {
        self.0.number
    }

    pub fn cancel(&self) {
        self.0.cancelled.cancel();
    }

    /// Stops the clock while no request is waiting for an answer.
    pub fn suspend(&self) {
        self.0.reply_by.send_replace(None);
    }

    pub fn resume(&self) {
        self.0.reply_by.send_replace(self.0.reply_within.map(|within| Instant::now() + within));
    }

    /// Set between [`Conversation::before_plan`](crate::Conversation::before_plan) and the submission of the plan.
    pub(crate) fn first_in_line(&self) -> MutexGuard<'_, Option<OwnedMutexGuard<()>>> {
        lock(&self.0.first_in_line)
    }

    pub(crate) fn id(&self) -> Option<String> {
        self.0.options.id.clone()
    }

    pub(crate) fn dialog(&self) -> Option<&Dialog> {
        self.0.options.dialog.as_ref()
    }

    pub(crate) fn claim(&self) -> Claim {
        let CallOptions { fingerprint, confirm, dialog, .. } = &self.0.options;
        Claim {
            call: fingerprint.clone(),
            arrived: self.0.arrived,
            confirm: *confirm,
            has_dialog: dialog.is_some(),
            reason: self.reason().map(str::to_owned),
        }
    }

    pub(crate) fn reply_by(&self) -> Option<Instant> {
        *self.0.reply_by.borrow()
    }

    pub(crate) fn stop_cause(&self) -> Option<StopCause> {
        match self.0.conversation_closed.is_cancelled() {
            true => Some(StopCause::Closing),
            false => self.is_stopped().then(|| self.0.stopped_by.get().copied().unwrap_or(StopCause::Cancelled)),
        }
    }

    /// Calls `changed` whenever the deadline moves, and a last time when the call is cancelled.
    pub(crate) async fn follow(self, changed: impl Fn()) {
        let mut deadlines = self.0.reply_by.subscribe();
        while self.0.cancelled.run_until_cancelled(deadlines.changed()).await.is_some() {
            changed();
        }
        changed();
    }

    /// Resolves when the call is cancelled, or `grace` after it should have been answered.
    pub(crate) async fn given_up_after(&self, grace: Duration) {
        self.0.cancelled.run_until_cancelled(self.overdue(grace)).await;
    }

    async fn overdue(&self, grace: Duration) {
        let mut deadlines = self.0.reply_by.subscribe();
        loop {
            let deadline = *deadlines.borrow_and_update();
            tokio::select! {
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now) + grace), if deadline.is_some() => return,
                _ = deadlines.changed() => {}
            }
        }
    }

    /// Resolves when waiting any longer is of no use: the call is cancelled, or its time is up.
    pub async fn must_answer(&self) {
        self.given_up_after(Duration::ZERO).await;
    }

    /// For a tool's own waits, outside any plan: gives `work` up if the call is cancelled or must be answered.
    pub async fn bounded<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            () = self.0.cancelled.cancelled() => Err(stopped_unsent()),
            () = self.overdue(Duration::ZERO) => Err(out_of_time()),
            result = work => result,
        }
    }
}

pub(crate) fn stopped_unsent() -> Failure {
    Failure::new(Code::CommandInterrupted, "stopped before anything was sent")
}

pub(crate) fn out_of_time() -> Failure {
    Failure::new(Code::CallTimeout, "the call reached replyWithin first; nothing was sent, and nothing will run later")
        .next("this alone is safe to try again; do not repeat what ran before it")
}
