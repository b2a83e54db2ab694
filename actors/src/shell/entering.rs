//! Listing assets, entering one, and getting back to a remembered place.

use std::time::{Duration, Instant};

use castellan_policy::Target;
use castellan_terminal::koko::{Asset, Listing};
use castellan_terminal::shell::{Delivery, End, Outcome, RunLimits};
use tokio::sync::oneshot;

use super::failures;
use super::navigator::{AccountPrompt, Navigator};
use super::review::AssetEntry;
use crate::connections::{ConnectionMessage, allowed_ssh_host, api};
use crate::failure::{Code, Failure};
use crate::place::{AccountChoice, Place};
use crate::pty_owner::{Arrival, Capture, Navigation, NavigationError, Pty, Readiness, RunError, Typed};
use crate::report::lost_outcome;

const LISTING_TIMEOUT: Duration = Duration::from_secs(40);
const RETURN_TIMEOUT: Duration = Duration::from_secs(15);

impl Navigator {
    /// One step from the menu. Menus change nothing, so a channel that turns out to be dead gets a second try.
    async fn menu_step(
        &mut self,
        step: impl Fn() -> Navigation,
        limit: Duration,
    ) -> Result<(Pty, Result<Arrival, NavigationError>), Failure> {
        let pty = self.reach_menu().await?;
        tracing::debug!("reading the bastion's list of assets");
        match pty.navigate(step(), limit).await {
            Err(NavigationError::ChannelClosed | NavigationError::OutOfPlace) => {
                self.close_channel().await;
                let pty = self.reach_menu().await?;
                let arrival = pty.navigate(step(), limit).await;
                Ok((pty, arrival))
            }
            arrival => Ok((pty, arrival)),
        }
    }

    pub async fn list(&mut self) -> Result<Listing, Failure> {
        if let Some(client) = self.settings().bastion.api() {
            tracing::debug!("waiting for the API's list of assets");
            return api::list(&client).await;
        }
        match self.menu_step(|| Navigation::List, LISTING_TIMEOUT).await?.1 {
            Ok(Arrival::Listed(listing)) => Ok(listing),
            Ok(_) => Err(failures::no_listing(NavigationError::OutOfPlace)),
            Err(error) => Err(failures::no_listing(error)),
        }
    }

    /// Makes `target` the place. A shell that is already there stays as it is.
    pub async fn go_to(
        &mut self,
        target: &str,
        account: AccountChoice,
        run_as: Option<&str>,
    ) -> Result<Place, Failure> {
        let is_there = |place: &Place| place.was_entered_as(target) && account.allows(place.account.as_ref());
        if let Some(place) = self.shell.place().filter(is_there) {
            return self.restore(place).await;
        }
        self.check_before_typing(target).await?;
        self.was_restarted = false;
        self.set_place(None);
        let place = Box::pin(self.enter_as(target, &account, run_as)).await?;
        self.is_verified = true;
        self.set_place(Some(place.clone()));
        Ok(place)
    }

    /// Gives the remembered `place`, after reaching it again if its channel has been lost.
    pub async fn restore(&mut self, place: Place) -> Result<Place, Failure> {
        if self.is_ready() {
            return Ok(place);
        }
        self.check_before_typing(&place.target).await?;
        let account = place.account.clone().map_or(AccountChoice::None, AccountChoice::Same);
        let difference = match Box::pin(self.enter_as(&place.target, &account, place.run_as.as_deref())).await {
            Ok(found) if found.host != place.host => failures::describe_change(&place.host, &found.host),
            Ok(found) if found.cwd == place.cwd => return Ok(self.restored(place, found)),
            Ok(found) => match self.return_to(&place.cwd).await {
                Some(outcome) if outcome.end == End::Exited(0) && outcome.cwd == place.cwd && outcome.shell_kept => {
                    return Ok(self.restored(place, found));
                }
                // The directory may well be there, so the place is kept for the next try.
                Some(outcome) if matches!(outcome.end, End::LinkLost | End::CutOff(_) | End::Silent) => {
                    return Err(failures::link_lost());
                }
                _ => format!("it could not return to {}", place.cwd),
            },
            Err(failure) if failure.code == Code::AccountSelectionRequired => {
                "its account is no longer offered".to_owned()
            }
            Err(failure) => return Err(failure),
        };
        self.forget_place();
        self.close_channel().await;
        Err(failures::not_restored(&place.target, &difference))
    }

    /// If that fails, the next command tries to restore the place, and says why it cannot before anything is sent.
    pub async fn change_directory(&mut self, place: Place, cwd: String) -> Place {
        self.is_verified &= self.return_to(&cwd).await.is_some_and(|outcome| outcome.cwd == cwd);
        let place = Place { cwd, ..place };
        self.set_place(Some(place.clone()));
        place
    }

    /// `None` if the directory cannot be typed.
    pub async fn return_to(&mut self, directory: &str) -> Option<Outcome> {
        let limits = RunLimits { timeout: RETURN_TIMEOUT, ..RunLimits::default() };
        let output = Capture::new(self.connector().services.spool.open(None).0);
        let run = self.pty()?.run(Typed::ReturnTo(directory.to_owned()), limits, output, oneshot::channel().0);
        match run.result().await {
            Ok(outcome) => Some(outcome),
            Err(RunError::Untypeable(_)) => None,
            Err(_) => Some(lost_outcome(Delivery::Unknown, String::new())),
        }
    }

    fn restored(&mut self, place: Place, found: Place) -> Place {
        self.is_verified = true;
        self.was_restarted = true;
        // The asset or its account may have been made anew, under another id.
        let place = Place { token_request: found.token_request, ..place };
        self.set_place(Some(place.clone()));
        place
    }

    async fn check_before_typing(&self, target: &str) -> Result<(), Failure> {
        self.settings().check_target(target)?;
        match Target::parse(target) {
            // A mistyped alias must not cost the shell that is open.
            Target::Ssh(alias) => return allowed_ssh_host(&self.connector().services, alias).await.map(drop),
            Target::Local | Target::Spawn(_) => return Ok(()),
            Target::Bastion(_) => {}
        }
        self.connector().log_in().await?;
        match self.connector().conversation.ask(|reply| ConnectionMessage::Cooldown(target.to_owned(), reply)).await? {
            Some((line, remaining)) if !self.has_own_connection => Err(failures::unreachable(target, &line, remaining)),
            _ => Ok(()),
        }
    }

    async fn enter_as(
        &mut self,
        target: &str,
        account: &AccountChoice,
        run_as: Option<&str>,
    ) -> Result<Place, Failure> {
        let place = self.enter(target, account).await?;
        match run_as {
            Some(user) => Box::pin(self.switch_user(place, user)).await,
            None => Ok(place),
        }
    }

    async fn enter(&mut self, target: &str, account: &AccountChoice) -> Result<Place, Failure> {
        let Target::Bastion(name) = Target::parse(target) else {
            return Box::pin(self.enter_directly(target)).await;
        };
        if let Some(client) = self.settings().bastion.api() {
            return Box::pin(self.enter_by_token(&client, target, account)).await;
        }
        if let Some(entry) = self.entry_in_review(target, account) {
            let arrival = self.await_reviewer().await?;
            return self.finish_entry(entry, arrival).await;
        }
        let limit = self.settings().enter_timeout;
        let waiting = self.account_prompt.take().filter(|prompt| prompt.target == target);
        let (pty, asset, mut arrival, deadline) = match (waiting, self.pty()) {
            (Some(prompt), Some(pty)) if pty.readiness() == Readiness::AccountPrompt => {
                (pty, prompt.asset, Ok(Arrival::Accounts(prompt.accounts)), Instant::now() + limit)
            }
            _ => {
                let (pty, asset) = self.find(name).await?;
                tracing::debug!("waiting for the bastion to open the host's shell");
                let deadline = Instant::now() + limit;
                let arrival = pty.navigate(Navigation::Enter(asset.clone()), limit).await;
                (pty, asset, arrival, deadline)
            }
        };
        let mut chosen = None;
        if let Ok(Arrival::Accounts(accounts)) = arrival {
            let Some(account) = account.pick(&accounts) else {
                let failure = failures::choose_account(target, &accounts, account);
                self.account_prompt = Some(AccountPrompt { target: target.to_owned(), asset, accounts });
                return Err(failure);
            };
            let limit = deadline.saturating_duration_since(Instant::now());
            arrival = pty.navigate(Navigation::ChooseAccount(account.index), limit).await;
            chosen = Some(account.clone());
        }
        self.finish_entry(AssetEntry::new(target, asset, chosen, pty), arrival).await
    }

    /// The one row that is exactly `target`, if the scope allows both its name and its address.
    async fn find(&mut self, target: &str) -> Result<(Pty, Asset), Failure> {
        match self.menu_step(|| Navigation::Find(target.to_owned()), self.settings().enter_timeout).await? {
            (pty, Ok(Arrival::Found(asset))) => {
                self.settings().check_listed_asset(&asset)?;
                Ok((pty, asset))
            }
            (_, Ok(_)) => Err(failures::not_entered(target, NavigationError::OutOfPlace)),
            (_, Err(error)) => Err(failures::not_entered(target, error)),
        }
    }
}
