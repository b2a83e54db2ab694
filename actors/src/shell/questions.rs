//! What KoKo asks on the way into an asset: a user name, a password, a login review.

use std::mem::discriminant;
use std::sync::Arc;

use castellan_terminal::koko::{self, Question};

use super::failures;
use super::navigator::Navigator;
use super::review::{Arrived, AssetEntry, Review, verdict_of};
use crate::connections::{AssetAnswers, ConnectionMessage};
use crate::failure::Failure;
use crate::place::{AccountChoice, Place};
use crate::pty_owner::{Arrival, Navigation, NavigationError, Readiness};

impl Navigator {
    /// From the choice of asset and account to its verified shell.
    pub async fn finish_entry(&mut self, mut entry: AssetEntry, arrival: Arrived) -> Result<Place, Failure> {
        let arrival = self.answer_questions(&mut entry, arrival).await?;
        let (target, account) = (entry.target.as_str(), entry.account);
        match arrival {
            Ok(Arrival::Shell { host, cwd }) => Ok(Place::new(target, host, cwd, account)),
            Ok(_) => Err(failures::not_entered(target, NavigationError::OutOfPlace)),
            Err(error) => {
                // A login that tests whether the host is back must not keep other shells from it.
                if let (NavigationError::Koko(koko::Failure::Unreachable { line }), false) =
                    (&error, self.has_own_connection)
                {
                    let (target, line) = (target.to_owned(), line.clone());
                    self.connector().conversation.tell(ConnectionMessage::Unreachable { target, line });
                }
                Err(failures::not_entered(target, error))
            }
        }
    }

    /// Answers questions until KoKo has none left. Each answer is typed only at the prompt that asks for it.
    async fn answer_questions(&mut self, entry: &mut AssetEntry, mut arrival: Arrived) -> Result<Arrived, Failure> {
        let settings = self.connector().services.settings.clone();
        while let Err(NavigationError::Question(question)) = &arrival {
            let answers = self.answers_for(entry.subject()).await?;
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
                    self.review = Some(Review::open(entry.clone(), answers.asker(&settings.questions), answer));
                    self.await_reviewer().await?
                }
                _ => entry.pty.navigate(Navigation::Answer(answer), settings.enter_timeout).await,
            };
        }
        let typed_credentials = entry.answered.iter().any(|kind| *kind != discriminant(&Question::LoginReview));
        if typed_credentials && matches!(arrival, Err(NavigationError::Koko(koko::Failure::Refused { .. }))) {
            self.answers_for(entry.subject()).await?.forget();
        }
        Ok(arrival)
    }

    pub async fn answers_for(&self, subject: String) -> Result<Arc<AssetAnswers>, Failure> {
        self.connector().conversation.ask(|reply| ConnectionMessage::AssetAnswers(subject, reply)).await
    }

    /// The entry to `target` that an earlier call left with the reviewer, if its channel is still open.
    pub fn entry_in_review(&self, target: &str, account: &AccountChoice) -> Option<AssetEntry> {
        let entry = &self.review.as_ref()?.entry;
        let is_same = entry.target == target && account.allows(entry.account.as_ref());
        (is_same && entry.pty.readiness() != Readiness::Closed).then(|| entry.clone())
    }

    pub async fn await_reviewer(&mut self) -> Result<Arrived, Failure> {
        let Some(Review { asker, verdict, .. }) = &mut self.review else { return Ok(Err(NavigationError::OutOfPlace)) };
        let verdict = verdict_of(verdict, asker, &self.context.connector, self.is_shared).await?;
        self.review = None;
        Ok(verdict.unwrap_or(Err(NavigationError::ChannelClosed)))
    }
}
