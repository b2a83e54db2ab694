//! The open questions of one process, and the person's side of them.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use castellan_policy::redact::Redactor;
use castellan_system::clock::{self, Moment};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};

use super::{AnswerError, Ask, Kind, OpenQuestion};
use crate::lock;

/// A question's id looks like `ask_3F9A1C`.
pub const ID_PREFIX: &str = "ask";
/// One for each host that a survey can enter at once, and as many again.
const MAX_OPEN: usize = 128;
/// How long the person who answered waits for the login's outcome. Shorter than the control socket's timeout.
const OUTCOME_WAIT: Duration = Duration::from_secs(12);
const DEFAULT_LOGIN_TIMEOUT: Duration = Duration::from_secs(180);

/// Where the person is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// At the console or another terminal, and must be told through the call's answer.
    Elsewhere,
    /// At this process's terminal, so a call simply waits.
    Present,
    /// The process ends with its call, and has no terminal.
    Nobody,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unanswered {
    #[error("a person declined to answer")]
    Declined,
    #[error("too many questions already wait for a person")]
    TooMany,
    #[error("nobody answered within an hour; try again")]
    Lapsed,
}

/// What came of an answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum AnswerOutcome {
    LoggedIn,
    Failed {
        reason: String,
    },
    Asks {
        question: OpenQuestion,
    },
    /// The login goes on, or has not said how it ended.
    Unknown,
}

pub(super) struct Waiter {
    pub topic: Arc<str>,
    pub answer: oneshot::Sender<SecretString>,
    pub outcome: watch::Receiver<AnswerOutcome>,
    pub expires: Moment,
}

impl Waiter {
    /// After a suspend this is known before the waiter's own timer has noticed.
    fn is_current(&self) -> bool {
        self.expires > clock::now()
    }
}

struct Entry {
    question: OpenQuestion,
    waiters: Vec<Waiter>,
    has_interrupted: bool,
}

#[derive(Clone)]
pub struct PendingQuestions(Arc<Inner>);

#[derive(Default)]
struct Inner {
    open: Mutex<Vec<Entry>>,
    changes: watch::Sender<()>,
    redactor: Redactor,
    approve_command: String,
    audience: OnceLock<Audience>,
    login_timeout: OnceLock<Duration>,
}

impl PendingQuestions {
    pub fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    /// `redactor` learns each password and passphrase. `approve_command` is how a person answers from a terminal.
    pub fn new(redactor: Redactor, approve_command: String) -> Self {
        Self(Arc::new(Inner { redactor, approve_command, ..Inner::default() }))
    }

    /// Only the first call counts. Without one, the person is [`Audience::Elsewhere`].
    pub fn set_audience(&self, audience: Audience) {
        let _ = self.0.audience.set(audience);
    }

    pub fn audience(&self) -> Audience {
        self.0.audience.get().copied().unwrap_or(Audience::Elsewhere)
    }

    /// How long a login waits for a push or a link to be confirmed. Only the first call counts.
    pub fn set_login_timeout(&self, limit: Duration) {
        let _ = self.0.login_timeout.set(limit);
    }

    pub(super) fn login_timeout(&self) -> Duration {
        self.0.login_timeout.get().copied().unwrap_or(DEFAULT_LOGIN_TIMEOUT)
    }

    /// True only the first time for each question, so that only one of the waiting calls returns early to report it.
    pub fn may_interrupt(&self, id: &str) -> bool {
        let mut open = lock(&self.0.open);
        let entry = open.iter_mut().find(|entry| entry.question.id == id);
        entry.is_some_and(|entry| !std::mem::replace(&mut entry.has_interrupted, true))
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<OpenQuestion> {
        let is_current = |entry: &&Entry| entry.waiters.iter().any(Waiter::is_current);
        lock(&self.0.open).iter().filter(is_current).map(|entry| entry.question.clone()).collect()
    }

    /// Changes when a question comes or goes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    /// Gives the answer to the login at once. The future waits a moment for what comes of it.
    pub fn hand_over(
        &self,
        id: &str,
        answer: &SecretString,
    ) -> Result<impl Future<Output = AnswerOutcome> + use<>, AnswerError> {
        let question = self.list().into_iter().find(|question| question.id == id).ok_or(AnswerError::NotOpen)?;
        let answer = SecretString::from(question.ask.tidy(answer.expose_secret())?);
        let waiters = self.take(id).ok_or(AnswerError::NotOpen)?;
        // Codes are not redacted: they are never echoed, expire soon, and six digits often occur in ordinary output.
        if matches!(question.ask.kind, Kind::Passphrase | Kind::Password) {
            self.0.redactor.add_secret(answer.expose_secret());
        }
        let mut followed = None;
        for Waiter { topic, answer: reply, mut outcome, .. } in waiters {
            outcome.mark_unchanged();
            if reply.send(answer.clone()).is_ok() {
                followed.get_or_insert((topic, outcome));
            }
        }
        let (topic, mut outcome) = followed.ok_or(AnswerError::NotOpen)?;
        let questions = self.clone();
        Ok(async move {
            tokio::select! {
                biased;
                ended = outcome.changed() => ended.map_or(AnswerOutcome::Unknown, |()| outcome.borrow().clone()),
                question = questions.asked(&topic) => AnswerOutcome::Asks { question },
                () = tokio::time::sleep(OUTCOME_WAIT) => AnswerOutcome::Unknown,
            }
        })
    }

    /// Ends the login that asked.
    pub fn decline(&self, id: &str) -> Result<(), AnswerError> {
        self.take(id).map(drop).ok_or(AnswerError::NotOpen)
    }

    /// The command with which a person answers from a terminal.
    pub fn approve_command(&self) -> &str {
        &self.0.approve_command
    }

    pub(super) fn put(&self, ask: Ask, waiter: Waiter) -> Result<(), Unanswered> {
        self.change(|open| {
            let same = open.iter().position(|entry| ask.kind.is_lasting() && entry.question.ask == ask);
            match same {
                Some(index) => open[index].waiters.push(waiter),
                None if open.len() >= MAX_OPEN => return Err(Unanswered::TooMany),
                None => {
                    let id = format!("{ID_PREFIX}_{:06X}", rand::random::<u32>() >> 8);
                    open.push(Entry {
                        question: OpenQuestion { id, ask },
                        waiters: vec![waiter],
                        has_interrupted: false,
                    });
                }
            }
            Ok(())
        })
    }

    /// Withdraws the questions that nobody waits on any more.
    pub(super) fn sweep(&self) {
        self.change(|open| {
            open.iter_mut().for_each(|entry| entry.waiters.retain(|waiter| !waiter.answer.is_closed()));
            open.retain(|entry| !entry.waiters.is_empty());
        });
    }

    pub(super) fn question_of(&self, topic: &str) -> Option<OpenQuestion> {
        let open = lock(&self.0.open);
        let entry = open
            .iter()
            .rfind(|entry| entry.waiters.iter().any(|waiter| &*waiter.topic == topic && waiter.is_current()))?;
        Some(entry.question.clone())
    }

    /// Resolves as soon as `topic` has an open question.
    pub(super) async fn asked(&self, topic: &str) -> OpenQuestion {
        let mut changes = self.changes();
        loop {
            if let Some(question) = self.question_of(topic) {
                return question;
            }
            // The sender is ours, so this cannot fail.
            let _ = changes.changed().await;
        }
    }

    fn take(&self, id: &str) -> Option<Vec<Waiter>> {
        self.change(|open| Some(open.remove(open.iter().position(|entry| entry.question.id == id)?).waiters))
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<Entry>) -> T) -> T {
        let result = change(&mut lock(&self.0.open));
        self.0.changes.send_replace(());
        result
    }
}

impl fmt::Debug for PendingQuestions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingQuestions").finish_non_exhaustive()
    }
}
