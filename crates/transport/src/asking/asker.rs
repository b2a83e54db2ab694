//! A login's side of the pending questions.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use castellan_system::clock;
use secrecy::SecretString;
use tokio::sync::{oneshot, watch};

use super::pending::Waiter;
use super::{AnswerOutcome, Ask, Audience, Kind, OpenQuestion, PendingQuestions, Unanswered};

/// A connection that died during a suspend is not reported as closed, so its question needs a time limit.
const QUESTION_LIFETIME: Duration = Duration::from_hours(1);

#[derive(Debug, Clone)]
pub struct Asker {
    pub(super) questions: PendingQuestions,
    topic: Arc<str>,
    outcome: watch::Sender<AnswerOutcome>,
}

struct Withdrawal<'a>(&'a PendingQuestions);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.sweep();
    }
}

impl PendingQuestions {
    /// For one thing that logs in, such as `ssh:web1`. Askers of the same topic see each other's questions.
    pub fn asker(&self, topic: &str) -> Asker {
        Asker { questions: self.clone(), topic: topic.into(), outcome: watch::Sender::new(AnswerOutcome::Unknown) }
    }
}

impl Asker {
    /// Waits for a person. Dropping the future withdraws the question.
    pub async fn ask(&self, ask: Ask) -> Result<SecretString, Unanswered> {
        // Declared before the receiver so that it is dropped after it, when the question can be seen to be abandoned.
        let _withdrawal = Withdrawal(&self.questions);
        let (answer, answered) = oneshot::channel();
        // A wait for something else has a limit of its own.
        let lifetime = if ask.kind.is_a_wait() { Duration::MAX } else { QUESTION_LIFETIME };
        let (topic, outcome, expires) = (self.topic.clone(), self.outcome.subscribe(), clock::now() + lifetime);
        self.questions.put(ask, Waiter { topic, answer, outcome, expires })?;
        clock::timeout(lifetime, answered).await.ok_or(Unanswered::Lapsed)?.map_err(|_| Unanswered::Declined)
    }

    /// Tells whoever answered last how the login ended.
    pub fn conclude<T>(&self, result: &Result<T, impl Display>) {
        self.outcome.send_replace(match result {
            Ok(_) => AnswerOutcome::LoggedIn,
            Err(error) => AnswerOutcome::Failed { reason: error.to_string() },
        });
    }

    /// Waits until whether this topic has a question that takes an answer equals `wanted`.
    pub(super) async fn until_asking(&self, wanted: bool) {
        let mut changes = self.questions.changes();
        while self.question().is_some_and(|question| question.ask.kind != Kind::Confirmation) != wanted {
            let _ = changes.changed().await;
        }
    }

    /// The newest that is open on this topic.
    pub fn question(&self) -> Option<OpenQuestion> {
        self.questions.question_of(&self.topic)
    }

    /// A call's wait for a login that runs elsewhere. It ends early, with the question, if the login asks a person
    /// who is not at this process's terminal.
    pub async fn unless_asked<T>(&self, waiting: impl Future<Output = T>) -> Result<T, OpenQuestion> {
        tokio::select! {
            biased;
            done = waiting => Ok(done),
            question = self.questions.asked(&self.topic), if self.questions.audience() != Audience::Present => {
                Err(question)
            }
        }
    }
}
