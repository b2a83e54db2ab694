//! From a chosen asset to its shell and back: protocol, account, credentials and dial.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, interval, interval_at, sleep};

use super::filter::Filter;
use super::menu::{Choice, Menu, TRIES};
use super::table::Column;
use super::terminal::{Ended, Input};
use super::{relay, texts};
use crate::host::Shell;
use crate::token::TokenLogin;
use crate::{Account, Asset, Entry, Fault, Flavour, LabBuilder};

const DIAL_TIMEOUT: Duration = Duration::from_secs(15);
const COUNTER_TICK: Duration = Duration::from_millis(100);
/// KoKo's counter stops at 300.0.
const COUNTER_TICKS: usize = 3000;

/// Who is about to log in where.
struct AssetLogin<'a> {
    index: usize,
    asset: &'a Asset,
    protocol: &'a str,
    account: &'a Account,
    username: String,
    fault: Option<Fault>,
}

/// Lasts as long as an attempt to reach an asset does.
pub(super) async fn dial_wait(settings: &LabBuilder, fault: Option<Fault>) {
    let delay = match fault {
        Some(Fault::Silent) => return pending().await,
        Some(Fault::Timeout) => settings.dial_timeout.unwrap_or(DIAL_TIMEOUT),
        _ => settings.dial_delay,
    };
    if !delay.is_zero() {
        sleep(delay).await;
    }
}

impl<'a> Menu<'a> {
    /// Returns when the menu is to read again, whether or not the asset was entered.
    pub async fn enter(&mut self, index: usize) -> Result<(), Ended> {
        let asset = &self.shared.settings.assets[index];
        let fault = self.shared.state().faults[index];
        let Some(protocol) = self.choose_protocol(asset).await? else { return Ok(()) };
        if fault == Some(Fault::NoAccount) || asset.accounts.is_empty() {
            return self.terminal.write(format!("{}\r\n\r", self.texts.no_account())).await;
        }
        let Some(account) = self.choose_account(asset).await? else { return Ok(()) };
        self.try_account(index, protocol, account).await.map(drop)
    }

    /// Says whether there was a session.
    pub async fn try_account(&mut self, index: usize, protocol: &str, account: &Account) -> Result<bool, Ended> {
        let (asset, fault) = (&self.shared.settings.assets[index], self.shared.state().faults[index]);
        let Some(username) = self.ask_username(account).await? else { return Ok(false) };
        if fault == Some(Fault::AclReject) {
            return self.terminal.write(self.texts.login_rejected(&asset.name) + "\r\r\n").await.map(|()| false);
        }
        if asset.login_review && !self.pass_review().await? {
            return Ok(false);
        }
        self.log_in(AssetLogin { index, asset, protocol, account, username, fault }).await
    }

    /// The API has already chosen the account and applied the login rules.
    pub async fn enter_by_token(&mut self, token: &TokenLogin) -> Result<(), Ended> {
        let (index, username) = (token.asset, token.username.clone());
        let (asset, fault) = (&self.shared.settings.assets[index], self.shared.state().faults[index]);
        let account = &asset.accounts[token.account];
        self.log_in(AssetLogin { index, asset, protocol: &token.protocol, account, username, fault }).await.map(drop)
    }

    async fn log_in(&mut self, mut login: AssetLogin<'_>) -> Result<bool, Ended> {
        if let Some(password) = &login.account.asked_password {
            let prompt = format!("{}'s password: ", self.account_label(&login));
            if self.read_line(&prompt, false).await? != *password {
                login.fault = login.fault.or(Some(Fault::AuthFailed));
            }
        }
        match self.dial(&login).await? {
            Some(shell) => self.run_session(login, shell).await.map(|()| true),
            None => Ok(false),
        }
    }

    async fn choose_protocol(&mut self, asset: &'a Asset) -> Result<Option<&'a str>, Ended> {
        let texts = self.texts;
        if texts.flavour == Flavour::V2 {
            return Ok(Some("ssh"));
        }
        if asset.protocols.is_empty() {
            self.terminal.write(format!("{}\r\n\r", texts.pick("No protocol found.", "无协议"))).await?;
            return Ok(None);
        }
        let choice = Choice {
            columns: vec![Column::free(texts.pick("PROTOCOL", "协议"))],
            rows: asset.protocols.iter().map(|protocol| vec![protocol.clone()]).collect(),
            tip: texts.pick("Tips: Enter protocol ID", "提示：输入协议ID").into(),
            out_of_tries: texts.pick("Select protocol exceed max retry times.", "选择协议超过最大重试次数"),
        };
        Ok(self.choose(choice).await?.map(|row| asset.protocols[row].as_str()))
    }

    async fn choose_account(&mut self, asset: &'a Asset) -> Result<Option<&'a Account>, Ended> {
        let texts = self.texts;
        let choice = Choice {
            columns: vec![
                Column::elastic(texts.pick("NAME", "名称"), 8, usize::MAX),
                Column::elastic(texts.pick("USERNAME", "用户名"), 10, usize::MAX),
            ],
            rows: asset.accounts.iter().map(|account| vec![account.name.clone(), account.username.clone()]).collect(),
            tip: texts.account_tip(&format!("{}({})", asset.name, asset.address)),
            out_of_tries: texts.pick("Select account exceed max retry times.", "选择账号超过最大重试次数"),
        };
        Ok(self.choose(choice).await?.map(|row| &asset.accounts[row]))
    }

    async fn ask_username(&mut self, account: &Account) -> Result<Option<String>, Ended> {
        if account.username != Account::MANUAL_USERNAME {
            return Ok(Some(account.username.clone()));
        }
        for _ in 0..TRIES {
            let answer = self.read_line("username: ", true).await?;
            if !answer.trim().is_empty() {
                return Ok(Some(answer.trim().into()));
            }
        }
        Ok(None)
    }

    /// As KoKo v4.10.15 does it; older versions follow their source.
    async fn pass_review(&mut self) -> Result<bool, Ended> {
        let texts = self.texts;
        if texts.flavour != Flavour::V2 {
            let question = texts.pick("Need ACL review, continue? (y/n): ", "需要审核，继续？(y/n): ");
            let prompt = match texts.flavour {
                Flavour::V3 => self.terminal.write(question).await.map(|()| "y/n: ")?,
                _ => self.terminal.write("\r\r\n").await.map(|()| question)?,
            };
            if !self.read_line(prompt, true).await?.trim().eq_ignore_ascii_case("y") {
                return Ok(false);
            }
        }
        let mut ticket = self.shared.open_ticket();
        self.terminal.write(texts.login_review_started()).await?;
        let (mut clock, mut seconds) = (interval(Duration::from_secs(1)), 0);
        let approved = loop {
            tokio::select! {
                approved = ticket.approved() => break approved,
                _ = clock.tick() => {
                    self.terminal.write(texts.login_review_counter(seconds)).await?;
                    seconds += 1;
                }
                input = self.terminal.read(usize::MAX) => {
                    if matches!(input?, Input::Keys(keys) if keys.contains(&b'q')) {
                        return self.terminal.write(texts.login_review_cancelled()).await.map(|()| false);
                    }
                }
            }
        };
        self.terminal.write(texts.review_verdict(approved) + "\r\n").await.map(|()| approved)
    }

    fn account_label(&self, login: &AssetLogin) -> String {
        match self.texts.flavour {
            Flavour::V2 => login.username.clone(),
            _ => format!("{}({})", login.account.name, login.username),
        }
    }

    /// Input is not read meanwhile, so Ctrl+C does nothing.
    async fn dial(&self, login: &AssetLogin<'_>) -> Result<Option<Shell>, Ended> {
        let (texts, address) = (self.texts, &login.asset.address);
        let connecting = texts.connecting(&format!("{}@{address}", self.account_label(login)));
        let open = self.shared.state().shells.get(&(login.index, login.username.clone())).copied().unwrap_or(0);
        let failure = if open > 0 && login.fault.is_none() {
            self.terminal.write(texts.reused(&login.account.name, address, open + 1)).await?;
            None
        } else {
            self.terminal.write(format!("{connecting}  0.0\x08\x08\x080.0")).await?;
            let failure = self.count_while(self.reach(login.fault)).await?;
            self.terminal.write("\r\n").await?;
            failure
        };
        let outcome: Result<_, String> = match failure {
            Some(reason) => Err(reason.into()),
            None => self.start_shell(login).await,
        };
        match outcome {
            Ok(shell) => Ok(Some(shell)),
            Err(reason) => self.terminal.write(texts.dial_failed(&connecting, &reason)).await.map(|()| None),
        }
    }

    /// Takes as long as the network would, and returns the reason if the asset cannot be reached.
    async fn reach(&self, fault: Option<Fault>) -> Option<&'static str> {
        let texts = self.texts;
        dial_wait(&self.shared.settings, fault).await;
        match fault? {
            // v5 adds Go's own words to the translated reason.
            Fault::Refused if texts.is_v5() => Some(texts.pick(
                "Network unreachable (connection refused): dial tcp: connect: connection refused",
                "网络不通（连接拒绝）: dial tcp: connect: connection refused",
            )),
            Fault::Refused => Some(texts.pick("Connection refused", "网络不通（连接拒绝）")),
            Fault::Timeout => Some(texts.pick("i/o timeout", "网络不通（连接超时）")),
            Fault::AuthFailed => Some(texts.pick("Authentication failed", "认证失败（用户名或密码错误）")),
            Fault::Silent | Fault::NoAccount | Fault::AclReject => None,
        }
    }

    async fn count_while<T>(&self, work: impl Future<Output = T>) -> Result<T, Ended> {
        let mut work = pin!(work);
        let mut clock = interval_at(Instant::now() + COUNTER_TICK, COUNTER_TICK);
        let mut ticks = 0;
        loop {
            tokio::select! {
                biased;
                result = &mut work => return Ok(result),
                () = self.terminal.closed.cancelled() => return Err(Ended::Closed),
                _ = clock.tick(), if ticks < COUNTER_TICKS => {
                    ticks += 1;
                    let seconds = format!("{}.{}", ticks / 10, ticks % 10);
                    self.terminal.write("\x08".repeat(seconds.len()) + &seconds).await?;
                }
            }
        }
    }

    async fn start_shell(&self, login: &AssetLogin<'_>) -> Result<Shell, String> {
        let (shared, index, user) = (self.shared.clone(), login.index, login.username.clone());
        let (term, size) = (self.terminal.term.clone(), self.terminal.size);
        let log_in = move || shared.hosts.log_in(index, &shared.settings.assets[index], &user, &term, size);
        let started = tokio::task::spawn_blocking(log_in).await.unwrap_or_else(|error| Err(error.into()));
        started.map_err(|error| format!("cannot start `{}`: {error}", login.asset.shell.join(" ")))
    }

    async fn run_session(&mut self, login: AssetLogin<'_>, mut shell: Shell) -> Result<(), Ended> {
        let AssetLogin { index, asset, protocol, username, .. } = login;
        let entry = Entry { asset: asset.name.clone(), account: username.clone() };
        let mut greeting = texts::title(&format!("{protocol}://{username}@{}", asset.address));
        greeting.extend(asset.banner.lines().flat_map(|line| [line, "\r\n"]));
        let key = (index, username);
        self.shared.update(|state| {
            state.entries.push(entry.clone());
            *state.shells.entry(key.clone()).or_default() += 1;
        });
        let mut filter = Filter::new(self.shared.clone(), self.texts, entry, asset);
        filter.say(greeting);
        let outcome = relay::run(&mut self.terminal, &mut shell, filter, asset.loses_first_resize).await;
        shell.hang_up().await;
        self.shared.update(|state| *state.shells.entry(key).or_insert(1) -= 1);
        outcome
    }
}
