//! What a Shell does for whoever has the turn.

use std::sync::Arc;

use castellan_policy::Target;
use castellan_terminal::shell::{Delivery, End, Note, Outcome};
use futures::future::OptionFuture;

use super::failures;
use super::messages::{Goal, Operation, Ran, Reached};
use super::navigator::Navigator;
use super::other_user::Answers;
use crate::failure::{Code, Failure};
use crate::place::{AccountChoice, Place};
use crate::pty_owner::{Readiness, RunError, RunUnderway};
use crate::report::lost_outcome;

impl Navigator {
    pub async fn perform(&mut self, operation: Operation) -> Result<Reached, Failure> {
        match operation {
            Operation::Reach(goal) => return Ok(Reached::Place(Box::new(self.reach(goal).await?))),
            Operation::ListAssets => return Ok(Reached::Listing(Arc::new(self.list().await?))),
            Operation::Leave => return Ok(Reached::Left(self.leave().await?.map(Box::new))),
            Operation::Connect if self.readiness().state().is_live() => {}
            Operation::Connect if self.settings().bastion.api().is_some() => self.connector().log_in().await?,
            Operation::Connect => {
                self.reach_menu().await?;
            }
            Operation::Reopen if self.readiness() != Readiness::Closed => {}
            Operation::Reopen => {
                // An account prompt that was lost with the channel must still be reported as expired.
                let prompt = self.account_prompt.take();
                if let Err(failure) = self.reach_menu().await {
                    tracing::warn!("the shell could not be restarted: {failure}");
                }
                self.account_prompt = prompt;
            }
            Operation::FreeChannel => self.free_channel().await,
            Operation::Close => {
                self.forget_place();
                self.free_channel().await;
            }
        }
        Ok(Reached::Nothing)
    }

    async fn reach(&mut self, goal: Goal) -> Result<Place, Failure> {
        match goal {
            Goal::Stay => match self.shell.place() {
                Some(place) => self.restore(place).await,
                None if self.is_shared => Err(failures::shell_lost(&self.shell.name)),
                None => Err(self.connector().no_current_target()),
            },
            Goal::StayOn(target, host) => match self.shell.place().filter(|place| place.host == *host) {
                Some(place) => self.restore(place).await,
                None => {
                    let message = format!("the session left {target} while this call was waiting; nothing was sent");
                    Err(Failure::new(Code::TargetVerificationFailed, message))
                }
            },
            Goal::MoveTo(target, account) => self.go_to(&target, account, None).await,
            Goal::EnterFromMenu(target, account) => {
                self.check_is_at_menu(&target, &account)?;
                self.go_to(&target, account, None).await
            }
            Goal::Visit { visit, start_in, stands_in } => {
                let place = self.visit(*visit, start_in).await?;
                self.was_restarted |= stands_in;
                Ok(place)
            }
            Goal::LogInAnew(visit) => {
                self.has_own_connection = true;
                self.visit(*visit, None).await
            }
            Goal::Open { target, account, like } => {
                let place = self.go_to(&target, account, None).await?;
                match like.filter(|like| like.host == place.host && like.cwd != place.cwd) {
                    Some(like) => Ok(self.change_directory(place, like.cwd).await),
                    None => Ok(place),
                }
            }
        }
    }

    fn check_is_at_menu(&mut self, target: &str, account: &AccountChoice) -> Result<(), Failure> {
        if !Target::parse(target).is_direct() {
            self.connector().check_logged_in()?;
        }
        if let (Readiness::Shell, Some(place)) = (self.readiness(), self.shell.place()) {
            return Err(Failure::new(Code::NotAtMenu, format!("the session is on {}", place.target))
                .next("call jumpserver_leave first, or use jumpserver_run, which switches by itself"));
        }
        // The API's list of accounts needs no channel, so it is not lost with one.
        let had_prompt =
            self.account_prompt.as_ref().is_some_and(|prompt| prompt.target == target && prompt.asset.api.is_none());
        if matches!(account, AccountChoice::Index(_)) && had_prompt && self.readiness() != Readiness::AccountPrompt {
            self.forget_place();
            let message = format!("the account prompt for {target} has gone");
            return Err(Failure::new(Code::AccountSelectionExpired, message).next("enter it again to see its accounts"));
        }
        Ok(())
    }

    /// Gives the place that was left, if it was on a direct route.
    async fn leave(&mut self) -> Result<Option<Place>, Failure> {
        let place = self.shell.place();
        if place.is_none() && self.readiness() != Readiness::AccountPrompt {
            return Err(self.connector().no_current_target());
        }
        self.forget_place();
        let direct = place.filter(Place::is_direct);
        if direct.is_some() || self.settings().bastion.api().is_some() {
            self.free_channel().await;
        } else {
            self.reach_menu().await?;
        }
        Ok(direct)
    }

    /// Waits for a command that the PtyOwner has been given, and notes where it left the shell.
    /// `lacks_password` is whether it has a `sudo` that cannot be answered.
    pub async fn follow(&mut self, mut run: RunUnderway, place: Place, lacks_password: bool) -> Result<Ran, Failure> {
        let (is_direct, mut answers) = (place.is_direct(), Answers::default());
        let answering =
            OptionFuture::from(run.sudo_prompts.take().map(|prompts| self.answer_sudo(&place, prompts, &mut answers)));
        let result = tokio::select! {
            biased;
            result = run.result() => result,
            Some(never) = answering => match never {},
        };
        let outcome = match result {
            Ok(outcome) if outcome.cwd.is_empty() => Outcome { cwd: place.cwd.clone(), ..outcome },
            Ok(outcome) => outcome,
            Err(RunError::NotReady) => lost_outcome(Delivery::NotSent, place.cwd.clone()),
            Err(RunError::Untypeable(why)) => return Err(Failure::new(Code::CommandNotTypeable, why.to_string())),
            Err(RunError::WrongPlace) => return Err(failures::not_restored(&place.target, "it has moved")),
        };
        let no_password = match lacks_password && outcome.notes.contains(&Note::AskedForPassword) {
            true => self.ask_for_next_time(&place).await,
            false => answers.conclude(&outcome, &place),
        };
        self.set_place(Some(Place { cwd: outcome.cwd.clone(), ..place }));
        self.is_verified &= outcome.shell_kept;
        let was_sent = outcome.delivery != Delivery::NotSent;
        let is_worth_retrying = match outcome.end {
            _ if was_sent => false,
            End::Garbled | End::Unwatched(_) | End::EchoOff | End::ShellEnded(_) | End::CutOff(_) | End::LinkLost => {
                true
            }
            // On a sound link this is an administrator's lock, which a new channel must not sidestep unasked.
            End::Silent => is_direct || !self.link_answers().await,
            _ => false,
        };
        let shell_restarted = self.was_restarted;
        self.was_restarted &= !was_sent;
        Ok(Ran { outcome, is_worth_retrying, shell_restarted, no_password })
    }

    async fn link_answers(&self) -> bool {
        match &self.token_link {
            Some(link) => link.answers().await,
            None => self.connector().link_answers().await,
        }
    }
}
