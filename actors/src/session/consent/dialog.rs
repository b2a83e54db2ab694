//! Putting a question to a person through the client's own dialog.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use castellan_policy::consent::{APPROVAL_LIFETIME, Answer, Approver, Request};
use castellan_system::clock;
use tokio::sync::oneshot;

use super::prompt::dialog_text;
use crate::{Call, Failure, Question, Session};

/// The requests that this call has already put to a person.
#[derive(Clone, Default)]
pub(in crate::session) struct Asked(Arc<Mutex<HashSet<String>>>);

impl Asked {
    fn lock(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_first_time(&self, id: &str) -> bool {
        self.lock().insert(id.to_owned())
    }
}

/// A question for the client's dialog.
pub(in crate::session) struct Inquiry {
    /// What the call is waiting for, as it stood when the question was put.
    pub(super) request: Box<Request>,
    /// Later commands of a batch, which the same answer covers.
    pub(super) companions: Vec<Request>,
    pub(super) asked: Asked,
    pub ends_request: bool,
}

impl Session {
    /// Returns once there is an answer, or the dialog has failed. What it was is read from the book.
    pub(super) async fn put_to_person(&self, call: &Call, inquiry: Inquiry) -> Result<(), Failure> {
        let Some(dialog) = call.dialog() else { return Ok(()) };
        let requests = [&*inquiry.request].into_iter().chain(&inquiry.companions);
        let message = dialog_text(&requests.map(|request| self.show(request)).collect::<Vec<_>>());
        let (answer, answered) = oneshot::channel();
        if dialog.questions.send(Question { message, is_notice: false, answer }).await.is_ok() {
            // The dialog may stay open longer than the call. A late yes then serves the repeated call.
            let (waiter, _waiting) = oneshot::channel();
            let _ = tokio::spawn(self.clone().await_answer(inquiry, answered, waiter)).await;
        }
        Ok(())
    }

    /// Dropping `answered` withdraws the dialog. `waiter` is closed once the call has stopped waiting.
    async fn await_answer(self, inquiry: Inquiry, answered: oneshot::Receiver<bool>, waiter: oneshot::Sender<()>) {
        let Inquiry { request, companions, asked, ends_request } = inquiry;
        let reply = tokio::select! {
            biased;
            reply = clock::timeout(APPROVAL_LIFETIME, answered) => reply,
            // With no request open, nobody would learn that the command had run.
            () = self.settled_elsewhere(&request), if !ends_request => {
                // Their share of the question was never answered, so they may be asked about again.
                asked.lock().retain(|id| companions.iter().all(|companion| companion.id != *id));
                return;
            }
        };
        let Some(Ok(approved)) = reply else { return };
        let answer = if approved { Answer::Approved(Approver::Dialog) } else { Answer::Denied(Approver::Dialog) };
        // The first comes last, because its answer lets a batch go on to the others.
        for request in companions.iter().chain([&*request]) {
            if let Ok(Some(request)) = self.record_answer(&request.id, answer).await
                && waiter.is_closed()
            {
                self.note_answer(&request, answer).await;
            }
        }
    }

    /// Resolves when the terminal, the console or another dialog has answered `asked`.
    async fn settled_elsewhere(&self, asked: &Request) {
        let mut answers = self.0.answers.subscribe();
        while matches!(self.request(&asked.id).await, Ok(Some(now)) if now.answer == asked.answer) {
            if answers.changed().await.is_err() {
                return;
            }
        }
    }
}
