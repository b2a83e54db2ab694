//! What KoKo asks on the way into an asset: a user name, a password, a login review.

use std::mem::discriminant;
use std::sync::Arc;

use castellan_terminal::koko::{self, Question};

use super::navigator::Navigator;
use super::review::{Arrived, AssetEntry, Review};
use crate::connections::{AssetAnswers, ConnectionMessage, input_required};
use crate::failure::Failure;
use crate::place::AccountChoice;
use crate::pty_owner::{Navigation, NavigationError, Readiness};

impl Navigator {
    /// Answers questions until KoKo has none left. Each answer is typed only at the prompt that asks for it.
    pub async fn answer_questions(&mut self, entry: &mut AssetEntry, mut arrival: Arrived) -> Result<Arrived, Failure> {
        let settings = self.connector().services.settings.clone();
        while let Err(NavigationError::Question(question)) = &arrival {
            let answers = self.answers_for(entry).await?;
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
            self.answers_for(entry).await?.forget();
        }
        Ok(arrival)
    }

    async fn answers_for(&self, entry: &AssetEntry) -> Result<Arc<AssetAnswers>, Failure> {
        self.connector().conversation.ask(|reply| ConnectionMessage::AssetAnswers(entry.subject(), reply)).await
    }

    /// The entry to `target` that an earlier call left with the reviewer, if its channel is still open.
    pub fn entry_in_review(&self, target: &str, account: &AccountChoice) -> Option<AssetEntry> {
        let entry = &self.review.as_ref()?.entry;
        let is_same = entry.target == target && account.allows(entry.account.as_ref());
        (is_same && entry.pty.readiness() != Readiness::Closed).then(|| entry.clone())
    }

    /// A shared shell keeps its channel for the next call, so this call can answer. A task's own shell has to wait.
    pub async fn await_reviewer(&mut self) -> Result<Arrived, Failure> {
        let Some(Review { asker, verdict, .. }) = &mut self.review else { return Ok(Err(NavigationError::OutOfPlace)) };
        tracing::debug!("waiting for the bastion's reviewer");
        let questions = &self.context.connector.settings().questions;
        let verdict = match self.is_shared {
            true => asker.unless_asked(verdict).await.map_err(|question| input_required(questions, &question))?,
            false => verdict.await,
        };
        self.review = None;
        Ok(verdict.unwrap_or(Err(NavigationError::ChannelClosed)))
    }
}
