//! Entering an asset without the menu: the API finds it, and a connection token logs in to it.

use std::future::ready;
use std::sync::Arc;

use castellan_policy::Target;
use castellan_terminal::koko::{self, Account, Asset, Question};
use castellan_transport::TokenLink;
use castellan_transport::api::{Api, ApiError, Protocol, Refusal, TokenRequest};
use secrecy::ExposeSecret;

use super::failures;
use super::handle::ShellStatus;
use super::navigator::{AccountPrompt, Navigator};
use super::review::{AssetEntry, verdict_of};
use super::ticket::{Ticket, TokenEntry};
use crate::connections::LOGIN_SIZE;
use crate::connections::api::{self, Connecting, NoTokenLogin, api_failure};
use crate::failure::{Code, Failure};
use crate::place::{AccountChoice, Place};
use crate::pty_owner::{Navigation, NavigationError, Start};

impl Navigator {
    pub async fn enter_by_token(
        &mut self,
        api: &Arc<Api>,
        target: &str,
        account: &AccountChoice,
    ) -> Result<Place, Failure> {
        let in_review = self.ticket.as_ref().map(|ticket| &ticket.entry);
        let (entry, link) = match in_review.filter(|at| at.target == target && account.allows(at.account.as_ref())) {
            Some(entry) => (entry.clone(), self.log_in_after_review().await),
            None => {
                self.free_channel().await;
                self.make_room().await;
                let connecting = self.connector().connect_for_token();
                let entry = self.choose(api, target, account).await?;
                // A person may have been asked for the user name meanwhile, and KoKo need not have waited.
                let connecting = entry.request.username.is_none().then_some(connecting);
                let link = self.log_in_or_open_ticket(api, &entry, connecting).await;
                (entry, link)
            }
        };
        let link = link.map_err(|failure| match failure.code {
            // A question names its asset itself.
            Code::AssetInputRequired => failure,
            _ => Failure { message: format!("{target}: {}", failure.message), ..failure },
        })?;
        let (terminal, link) = link.into_terminal(LOGIN_SIZE).await.map_err(failures::no_channel)?;
        self.token_link = Some(link);
        let TokenEntry { asset, account, request, .. } = entry;
        let pty = self.start_pty(terminal, Start::Token(asset.clone())).await?;
        tracing::debug!("waiting for the bastion to open the host's shell");
        let arrival = pty.navigate(Navigation::AwaitShell, self.settings().enter_timeout).await;
        let place = self.finish_entry(AssetEntry::new(target, asset, account, pty), arrival).await?;
        Ok(Place { token_request: Some(Box::new(request)), ..place })
    }

    /// The asset and its account, if the scope allows both the asset's name and its address.
    async fn choose(&mut self, api: &Api, target: &str, choice: &AccountChoice) -> Result<TokenEntry, Failure> {
        let not_entered = |why| failures::not_entered(target, NavigationError::Koko(why));
        tracing::debug!("waiting for the API to find the asset");
        let (asset, found) = api::find(api, Target::parse(target).bare_name()).await?.map_err(not_entered)?;
        self.settings().check_listed_asset(&asset)?;
        let detail = api.asset_detail(found.id).await.map_err(api_failure)?;
        let Some(detail) = detail.filter(|detail| detail.address == found.address) else {
            let message = format!("{target}: the asset or its permission has just been changed; nothing was sent");
            return Err(Failure::new(Code::AssetNotFound, message).next("list the hosts afresh"));
        };
        if !detail.allows(Protocol::Ssh) {
            return Err(not_entered(koko::Failure::NoSshProtocol));
        }
        let chosen = self.choose_account(target, &asset, api::accounts(&detail), choice)?;
        let Some(account) = detail.accounts.get(chosen.as_ref().map_or(0, |chosen| chosen.index as usize - 1)) else {
            let message = format!("{target}: the user may use none of its accounts");
            return Err(Failure::new(Code::BastionRejected, message).next("tell the user"));
        };
        let (alias, has_secret) = (account.alias.clone(), account.has_secret);
        let request = TokenRequest { asset: found.id, account: alias, username: None, has_secret };
        // The caller goes on using the number that it was shown, and must then find this shell.
        let chosen = chosen.map(|chosen| match choice {
            AccountChoice::Index(index) => Account { index: *index, ..chosen },
            _ => chosen,
        });
        let mut entry = TokenEntry { target: target.to_owned(), asset, account: chosen, request };
        if account.is_manual() {
            let answers = self.answers_for(entry.subject()).await?;
            let username = answers.obtain(&self.settings().questions, &Question::Username).await?;
            entry.request.username = Some(username.expose_secret().to_owned());
        }
        Ok(entry)
    }

    /// `None` if there is no choice. A number means what it meant in the list that was shown, which may have changed since.
    fn choose_account(
        &mut self,
        target: &str,
        asset: &Asset,
        accounts: Vec<Account>,
        choice: &AccountChoice,
    ) -> Result<Option<Account>, Failure> {
        let id = |asset: &Asset| asset.api.as_ref().map(|api| api.id.clone());
        let shown = self.account_prompt.take().filter(|prompt| prompt.target == target);
        let meant = match (choice, shown) {
            (AccountChoice::Index(_), Some(shown)) => {
                let account = choice.pick(&shown.accounts).filter(|_| id(&shown.asset) == id(asset));
                account.cloned().map(AccountChoice::Same)
            }
            _ => Some(choice.clone()),
        };
        if let Some(meant) = meant {
            // As behind the menu, a sole account is taken unasked, unless a particular one is meant.
            if accounts.len() <= 1 && !matches!(meant, AccountChoice::Same(_)) {
                return Ok(None);
            }
            if let Some(account) = meant.pick(&accounts) {
                return Ok(Some(account.clone()));
            }
        }
        let failure = failures::choose_account(target, &accounts, choice);
        self.account_prompt = Some(AccountPrompt { target: target.to_owned(), asset: asset.clone(), accounts });
        Err(failure)
    }

    async fn log_in_or_open_ticket(
        &mut self,
        api: &Arc<Api>,
        entry: &TokenEntry,
        connecting: Option<Connecting>,
    ) -> Result<TokenLink, Failure> {
        let log_in = |connecting: Option<Connecting>| {
            let connecting = connecting.unwrap_or_else(|| self.connector().connect_for_token());
            connecting.log_in(api.token(&entry.request, Protocol::Ssh))
        };
        let mut link = log_in(connecting).await;
        if matches!(&link, Err(NoTokenLogin::Ssh(failure)) if failure.code == Code::OutOfDescriptors)
            && self.may_free_channels
            && self.context.shared_shells.free_a_channel(|other: &ShellStatus| other.is_kept).await
        {
            link = log_in(None).await;
        }
        if !matches!(link, Err(NoTokenLogin::Api(ApiError::Refused { refusal: Refusal::Review, .. }))) {
            return link.map_err(Failure::from);
        }
        let (answers, questions) = (self.answers_for(entry.subject()).await?, &self.settings().questions);
        answers.obtain(questions, &Question::LoginReview).await?;
        let token = api.token_for_review(&entry.request).await.map_err(api_failure)?;
        self.ticket = Some(Ticket::open(entry.clone(), answers.asker(questions), token));
        self.log_in_after_review().await
    }

    async fn log_in_after_review(&mut self) -> Result<TokenLink, Failure> {
        let Some(Ticket { asker, verdict, .. }) = &mut self.ticket else { return Err(failures::link_lost()) };
        let verdict = verdict_of(verdict, asker, &self.context.connector, self.is_shared).await?;
        self.ticket = None;
        let token = verdict.unwrap_or_else(|_| Err(failures::link_lost()))?;
        self.connector().connect_for_token().log_in(ready(Ok(token))).await.map_err(Failure::from)
    }
}
