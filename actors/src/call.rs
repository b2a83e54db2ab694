//! One tool call, as the core sees it: its deadline, its cancellation, and its ways back to the client.

use std::future::pending;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use castellan_policy::consent::Claim;
use castellan_system::clock::{self, Moment};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::{Code, Failure};

#[derive(Debug, Default)]
pub struct CallOptions {
    /// The client's request id, for the audit.
    pub id: Option<String>,
    /// The same for two calls with the same tool and arguments, `confirm` aside.
    pub fingerprint: String,
    pub confirm: bool,
    pub dialog: Option<Dialog>,
}

/// The client's own way of asking a person.
#[derive(Debug)]
pub struct Dialog {
    pub questions: mpsc::Sender<Question>,
    /// The question goes out as the call's answer, and its answer comes back as a new request.
    pub ends_request: bool,
}

#[derive(Debug)]
pub struct Question {
    pub message: String,
    /// It only tells the person something, and a yes says that they have seen it.
    pub is_notice: bool,
    /// True to approve. Dropped if the dialog failed or was dismissed.
    pub answer: oneshot::Sender<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    pub done: usize,
    /// Zero for news that is no step of a survey.
    pub total: usize,
    pub message: String,
}

#[derive(Debug, Clone)]
struct Inner {
    options: Arc<CallOptions>,
    arrived: Moment,
    reply_within: Option<Duration>,
    reply_by: watch::Sender<Option<Instant>>,
    cancellation: CancellationToken,
    progress: watch::Sender<Vec<Progress>>,
}

#[derive(Debug, Clone)]
pub struct Call(Arc<Inner>);

pub(crate) struct WeakCall(Weak<Inner>);

impl WeakCall {
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub fn upgrade(&self) -> Option<Call> {
        self.0.upgrade().map(Call)
    }
}

impl Call {
    pub(crate) fn new(options: CallOptions, reply_within: Option<Duration>, cancellation: CancellationToken) -> Self {
        let arrived = clock::now();
        let reply_by = watch::Sender::new(reply_within.map(|within| Instant::now() + within));
        let options = Arc::new(options);
        Self(Arc::new(Inner { options, arrived, reply_within, reply_by, cancellation, progress: Default::default() }))
    }

    /// The same call, for work that goes on as a job once the call has been answered.
    pub fn without_deadline(&self) -> Self {
        Self(Arc::new(Inner { reply_within: None, reply_by: watch::Sender::new(None), ..Inner::clone(&self.0) }))
    }

    pub(crate) fn downgrade(&self) -> WeakCall {
        WeakCall(Arc::downgrade(&self.0))
    }

    pub fn cancel(&self) {
        self.0.cancellation.cancel();
    }

    /// Stops the clock while no request is waiting for an answer.
    pub fn suspend(&self) {
        self.0.reply_by.send_replace(None);
    }

    pub fn resume(&self) {
        self.0.reply_by.send_replace(self.0.reply_within.map(|within| Instant::now() + within));
    }

    /// Every step so far: one at the start of a survey, then one for each target.
    pub fn progress(&self) -> watch::Receiver<Vec<Progress>> {
        self.0.progress.subscribe()
    }

    pub(crate) fn report_progress(&self, progress: Progress) {
        self.0.progress.send_modify(|steps| steps.push(progress));
    }

    pub(crate) fn id(&self) -> Option<String> {
        self.0.options.id.clone()
    }

    pub(crate) fn dialog(&self) -> Option<&Dialog> {
        self.0.options.dialog.as_ref()
    }

    pub(crate) fn claim(&self) -> Claim {
        let CallOptions { fingerprint, confirm, dialog, .. } = &*self.0.options;
        Claim { call: fingerprint.clone(), arrived: self.0.arrived, confirm: *confirm, has_dialog: dialog.is_some() }
    }

    pub(crate) fn reply_by(&self) -> Option<Instant> {
        *self.0.reply_by.borrow()
    }

    /// Resolves when the client cancels, or the session is closed under the call.
    pub(crate) async fn cancelled(&self) {
        self.0.cancellation.cancelled().await;
    }

    /// Resolves `grace` after the call should have been answered.
    pub(crate) async fn overdue(&self, grace: Duration) {
        let mut deadlines = self.0.reply_by.subscribe();
        loop {
            let deadline = *deadlines.borrow_and_update();
            let expiry = async {
                match deadline {
                    Some(deadline) => tokio::time::sleep_until((deadline + grace).into()).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                () = expiry => return,
                _ = deadlines.changed() => {}
            }
        }
    }

    /// Resolves when waiting any longer is of no use: the call is cancelled, or its time is up.
    pub async fn must_answer(&self) {
        let _ = self.bounded(pending::<Result<(), Failure>>()).await;
    }

    /// Runs a step that sends no command, and gives it up if the call is cancelled or must be answered.
    pub async fn bounded<T>(&self, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            () = self.cancelled() => Err(given_up()),
            () = self.overdue(Duration::ZERO) => Err(out_of_time()),
            result = step => result,
        }
    }
}

pub(crate) fn given_up() -> Failure {
    Failure::new(Code::CommandInterrupted, "stopped before anything was sent")
}

pub(crate) fn out_of_time() -> Failure {
    Failure::new(Code::CallTimeout, "the call reached replyWithin first; nothing was sent, and nothing will run later")
        .next("this alone is safe to try again; do not repeat what ran before it")
}
