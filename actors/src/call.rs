//! One tool call, as the core sees it: its deadline, its cancellation, and its client's dialog.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use castellan_policy::consent::Claim;
use castellan_system::clock::{self, Moment};
use castellan_system::lock;
use castellan_terminal::shell::StopCause;
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::failure::{Code, Failure};

static CALLS: AtomicU64 = AtomicU64::new(1);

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

#[derive(Debug)]
struct Inner {
    number: u64,
    options: CallOptions,
    arrived: Moment,
    reply_within: Option<Duration>,
    reply_by: watch::Sender<Option<Instant>>,
    cancelled: CancellationToken,
    conversation_closed: CancellationToken,
    first_in_line: Mutex<Option<OwnedMutexGuard<()>>>,
}

#[derive(Debug, Clone)]
pub struct Call(Arc<Inner>);

impl Call {
    pub(crate) fn new(options: CallOptions, reply_within: Option<Duration>, closed: CancellationToken) -> Self {
        Self(Arc::new(Inner {
            number: CALLS.fetch_add(1, Ordering::Relaxed),
            options,
            arrived: clock::now(),
            reply_within,
            reply_by: watch::Sender::new(reply_within.map(|within| Instant::now() + within)),
            cancelled: closed.child_token(),
            conversation_closed: closed,
            first_in_line: Mutex::default(),
        }))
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
        Claim { call: fingerprint.clone(), arrived: self.0.arrived, confirm: *confirm, has_dialog: dialog.is_some() }
    }

    pub(crate) fn reply_by(&self) -> Option<Instant> {
        *self.0.reply_by.borrow()
    }

    pub(crate) fn stop_cause(&self) -> Option<StopCause> {
        match self.0.conversation_closed.is_cancelled() {
            true => Some(StopCause::Closing),
            false => self.0.cancelled.is_cancelled().then_some(StopCause::Cancelled),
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
