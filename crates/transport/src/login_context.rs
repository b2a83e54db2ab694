//! What the steps of a bastion login share: the guards, the person to ask, and the time limit.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use castellan_system::blocking;
use secrecy::SecretString;
use tokio::time::{Instant, timeout};

use super::code_guard::CodeGuard;
use super::known_hosts::HostTrust;
use super::{BASTION_TOPIC, BastionLogin, ConnectError, LoginGuard};
use crate::asking::{Ask, Asker, Unanswered, Words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Call,
    /// No call waits for this login, so it must not ask a person anything.
    Reconnect,
}

pub(super) struct LoginContext {
    pub login: BastionLogin,
    pub guard: LoginGuard,
    pub codes: CodeGuard,
    pub trust: HostTrust,
    pub asker: Option<Asker>,
    /// The last login needed a person or the code command, so an automatic reconnect must not try.
    pub disturbs: AtomicBool,
}

impl LoginContext {
    pub fn new(login: BastionLogin) -> Self {
        Self {
            trust: HostTrust::new(&login),
            guard: LoginGuard::new(&login),
            codes: CodeGuard::new(&login),
            asker: login.credentials.questions.as_ref().map(|questions| questions.asker(BASTION_TOPIC)),
            disturbs: AtomicBool::new(false),
            login,
        }
    }

    pub fn may_disturb(&self, cause: Cause) -> Result<(), ConnectError> {
        self.disturbs.store(true, Relaxed);
        if cause == Cause::Call { Ok(()) } else { Err(ConnectError::NeedsPerson) }
    }

    pub async fn ask(&self, cause: Cause, ask: Ask) -> Result<SecretString, ConnectError> {
        self.may_disturb(cause)?;
        self.asker.as_ref().ok_or(ConnectError::NeedsPerson)?.ask(ask).await.map_err(|why| match why {
            Unanswered::Lapsed => self.network_error(why),
            why => why.into(),
        })
    }

    pub async fn in_time<T>(&self, step: impl Future<Output = T>) -> Result<T, ConnectError> {
        timeout(self.login.connect_timeout, step).await.map_err(|_| ConnectError::TimedOut)
    }

    /// The server's answer to a credential, which it may hold back until a person has confirmed a push or a link.
    pub async fn verdict<T>(
        &self,
        cause: Cause,
        words: &Words,
        exchange: impl Future<Output = T>,
    ) -> Result<T, ConnectError> {
        let Some(asker) = self.asker.as_ref().filter(|_| cause == Cause::Call) else {
            return self.in_time(exchange).await;
        };
        words.note_credential();
        let (limit, started) = (self.login.connect_timeout, Instant::now());
        let verdict = asker.within(limit, &self.login.account(), words, exchange).await;
        // A reconnect would send the person a push that they do not expect.
        self.disturbs.fetch_or(started.elapsed() >= limit || words.has_instruction(), Relaxed);
        verdict.map_err(ConnectError::Unconfirmed)?.ok_or(ConnectError::TimedOut)
    }

    pub fn dropped(&self) -> ConnectError {
        self.network_error("the connection closed during the login; try again")
    }

    pub fn network_error(&self, reason: impl Display) -> ConnectError {
        ConnectError::Network { address: self.login.address(), reason: reason.to_string() }
    }

    pub async fn on_disk<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, ConnectError> + Send + 'static,
    ) -> Result<T, ConnectError> {
        let context = Arc::clone(self);
        blocking::run(move |_| work(&context)).await
    }
}
