//! A call's wait for a login that runs elsewhere, and how the person hears what that login needs.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use castellan_transport::asking::{Ask, Asker, Audience, Kind, OpenQuestion};
use futures::future::OptionFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::connector::Connector;
use super::login_failure::question_failure;
use crate::call::{Call, Question};
use crate::events::{Event, Progress};
use crate::failure::Failure;
use crate::styled::Style;

/// The share of `replyWithin` that a call waits for a confirmation, so that it can still say what it waits for.
const SHARE_WAITED: f32 = 0.8;

impl Connector {
    /// Ends early, saying what is needed, if a person who is not at this terminal must be told. The login goes on.
    pub(super) async fn await_login<T>(&self, askers: &[Asker], login: impl Future<Output = T>) -> Result<T, Failure> {
        let questions = &self.settings().questions;
        let answer_by = self.settings().reply_within.map(|within| Instant::now() + within.mul_f32(SHARE_WAITED));
        let open = || askers.iter().find_map(Asker::question);
        let until_other_than = async |known: &Option<OpenQuestion>| {
            let mut changes = questions.changes();
            while open() == *known {
                let _ = changes.changed().await;
            }
        };
        let needs_person = async {
            loop {
                let question = open();
                tokio::select! {
                    biased;
                    () = until_other_than(&question) => {}
                    failure = self.wait_for_person(question.as_ref(), answer_by) => return failure,
                }
            }
        };
        tokio::select! {
            biased;
            done = login => Ok(done),
            failure = needs_person => Err(failure),
        }
    }

    /// Resolves when the call should stop waiting.
    async fn wait_for_person(&self, question: Option<&OpenQuestion>, answer_by: Option<Instant>) -> Failure {
        let questions = &self.settings().questions;
        let Some(question) = question.filter(|_| questions.audience() != Audience::Present) else {
            return pending().await;
        };
        if question.ask.kind != Kind::Confirmation {
            return question_failure(questions, question);
        }
        let message = self.settings().redact(&question.ask.announcement());
        tracing::warn!("{message}");
        if let Some(call) = self.call.as_ref().map(Call::number) {
            self.services.events.publish(Event::Progress(Arc::new(Progress { call, done: 0, total: 0, message })));
        }
        // A process that ends with its call would take the login with it.
        let can_repeat = questions.audience() == Audience::Elsewhere;
        let (answer_by, delay) =
            (answer_by.filter(|_| can_repeat), question.ask.interrupt_after.filter(|_| can_repeat));
        tokio::select! {
            Some(()) = OptionFuture::from(answer_by.map(sleep_until)) => {}
            Some(()) = OptionFuture::from(delay.map(|delay| self.until_model_must_tell(question, delay))) => {}
            else => pending().await,
        }
        question_failure(questions, question)
    }

    /// Never resolves if a dialog has shown the server's words, or an earlier call has passed them on.
    async fn until_model_must_tell(&self, question: &OpenQuestion, delay: Duration) {
        sleep(delay).await;
        if !self.settings().questions.may_interrupt(&question.id) || self.show_in_dialog(&question.ask).await {
            pending::<()>().await;
        }
    }

    /// Whether a person has seen it. Some clients decline unseen, so a no does not give the login up.
    async fn show_in_dialog(&self, ask: &Ask) -> bool {
        // A dialog that ends its request would leave the command to run with nobody listening.
        let Some(dialog) = self.call.as_ref().and_then(Call::dialog).filter(|dialog| !dialog.ends_request) else {
            return false;
        };
        let (answer, answered) = oneshot::channel();
        let message = ask.announcement();
        let _ = dialog
            .questions
            .send(Question { whole: Style::Plain.lines(&message), message, is_notice: true, answer })
            .await;
        answered.await == Ok(true)
    }
}
