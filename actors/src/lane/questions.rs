//! What KoKo asks on the way into an asset: a user name, a password, a login review.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::Duration;

use castellan_terminal::koko::{self, Account, Asset, Question};
use castellan_transport::asking::{Ask, Kind};
use secrecy::SecretString;
use tokio_util::task::AbortOnDropHandle;

use super::answers::{Answers, for_asset};
use super::{AccountChoice, Lane};
use crate::login_failure::question_failure;
use crate::pty_owner::{Arrival, Navigation, NavigationError, Readiness, Shell};
use crate::{Failure, Session};

/// KoKo itself waits for ever.
const REVIEW_LIMIT: Duration = Duration::from_secs(3600);

pub(super) type Arrived = Result<Arrival, NavigationError>;

/// One way into an asset, from its account on.
#[derive(Clone)]
pub(super) struct Entry {
    pub target: String,
    pub asset: Asset,
    pub account: Option<Account>,
    shell: Shell,
    answered: Vec<Discriminant<Question>>,
}

/// An entry that waits for the bastion's reviewer. Dropping it gives the wait up.
pub(super) struct Review {
    entry: Entry,
    verdict: AbortOnDropHandle<Arrived>,
}

impl Entry {
    pub fn new(target: &str, asset: Asset, account: Option<Account>, shell: Shell) -> Self {
        Self { target: target.to_owned(), asset, account, shell, answered: Vec::new() }
    }

    fn answers(&self, session: &Session) -> Arc<Answers> {
        let account = self.account.as_ref().map(|account| format!("{} on ", account.name)).unwrap_or_default();
        session.asset_answers(&format!("{account}{} ({})", self.asset.name, self.asset.address))
    }

    fn has_typed_credentials(&self) -> bool {
        self.answered.iter().any(|kind| *kind != discriminant(&Question::LoginReview))
    }
}

impl Lane {
    /// Answers questions until KoKo has none left. Each answer is typed only at the prompt that asks for it.
    pub(super) async fn answer_questions(
        &mut self,
        session: &Session,
        entry: &mut Entry,
        mut arrival: Arrived,
    ) -> Result<Arrived, Failure> {
        let settings = session.settings();
        while let Err(NavigationError::Question(question)) = &arrival {
            let answers = entry.answers(session);
            if entry.answered.contains(&discriminant(question)) {
                answers.forget();
            }
            let answer = match answers.obtain(&settings.questions, question).await {
                Ok(answer) => answer,
                Err(failure) => {
                    self.close_channel().await;
                    return Err(failure);
                }
            };
            entry.answered.push(discriminant(question));
            arrival = match question {
                Question::LoginReview => {
                    self.review = Some(Review::open(session, entry.clone(), answer));
                    self.await_reviewer(session).await?
                }
                _ => entry.shell.navigate(Navigation::Answer(answer), settings.enter_timeout).await,
            };
        }
        if matches!(arrival, Err(NavigationError::Koko(koko::Failure::Refused { .. }))) && entry.has_typed_credentials()
        {
            entry.answers(session).forget();
        }
        Ok(arrival)
    }

    /// The entry to `target` that an earlier call left with the reviewer, if its channel still stands.
    pub(super) fn entry_in_review(&self, target: &str, account: &AccountChoice) -> Option<Entry> {
        let entry = &self.review.as_ref()?.entry;
        let is_same_account = match (account, &entry.account) {
            (AccountChoice::Index(index), Some(chosen)) => *index == chosen.index,
            _ => true,
        };
        (entry.target == target && is_same_account && entry.shell.readiness() != Readiness::Closed)
            .then(|| entry.clone())
    }

    /// A lane that calls share keeps its channel for the next call. A job's or a worker's would not, so it waits.
    pub(super) async fn await_reviewer(&mut self, session: &Session) -> Result<Arrived, Failure> {
        let is_shared = self.is_shared();
        let Some(Review { entry, verdict }) = &mut self.review else { return Ok(Err(NavigationError::OutOfPlace)) };
        let asker = entry.answers(session).asker(&session.settings().questions);
        let verdict = if is_shared {
            asker
                .unless_asked(verdict)
                .await
                .map_err(|question| for_asset(question_failure(&session.settings().questions, &question)))?
        } else {
            verdict.await
        };
        self.review = None;
        Ok(verdict.unwrap_or(Err(NavigationError::ChannelClosed)))
    }
}

impl Review {
    fn open(session: &Session, entry: Entry, consent: SecretString) -> Self {
        let (answers, shell) = (entry.answers(session), entry.shell.clone());
        let (asker, notice) =
            (answers.asker(&session.settings().questions), Ask::new(Kind::Reviewer, answers.subject()));
        let verdict = tokio::spawn(async move {
            tokio::select! {
                biased;
                arrival = shell.navigate(Navigation::Answer(consent), REVIEW_LIMIT) => return arrival,
                _ = asker.ask(notice) => {}
            }
            shell.close().await;
            Err(NavigationError::ChannelClosed)
        });
        Self { entry, verdict: AbortOnDropHandle::new(verdict) }
    }
}
