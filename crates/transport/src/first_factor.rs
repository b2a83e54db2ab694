//! The password or the key, presented once and under the login guard.

use std::sync::Arc;

use jiff::Timestamp;
use russh::MethodKind;
use russh::client::{AuthResult, Handle};
use secrecy::{ExposeSecret, SecretString};

use super::ConnectError;
use super::dial::{Cause, Dialer};
use super::handler::Callbacks;
use super::identity::{Identity, KeyError};
use super::link::SshConnection;

pub(super) enum FirstFactor {
    Password(SecretString),
    /// The password is only for a bastion that demands both. Trying it after a rejected key would count as a second
    /// failure.
    Key(Box<Identity>, Option<SecretString>),
}

pub(super) enum Passed {
    LoggedIn,
    SecondStepIsDue,
}

impl FirstFactor {
    /// What the guard counts failures by.
    pub fn credential(&self) -> SecretString {
        match self {
            Self::Password(password) => password.clone(),
            Self::Key(key, password) => {
                format!("{}\0{}", key.fingerprint(), password.as_ref().map_or("", |p| p.expose_secret())).into()
            }
        }
    }

    pub async fn pass(
        &self,
        dialer: &Arc<Dialer>,
        session: &mut SshConnection,
        cause: Cause,
    ) -> Result<Passed, ConnectError> {
        let credential = self.credential();
        let attempt = dialer.on_disk(move |dialer| dialer.guard.lock_attempt(&credential, Timestamp::now())).await?;
        let answer = dialer.verdict(cause, &session.words, self.present(dialer, &mut session.handle)).await??;
        let verdict = self.judge(answer, &dialer.login.username);
        let (rejected, credential) = (verdict.is_err(), self.credential());
        let count = move |dialer: &Dialer| match rejected {
            true => dialer.guard.rejected(attempt, &credential, Timestamp::now()),
            false => dialer.guard.accepted(attempt),
        };
        dialer.on_disk(count).await;
        verdict
    }

    async fn present(&self, dialer: &Dialer, handle: &mut Handle<Callbacks>) -> Result<AuthResult, ConnectError> {
        let user = &dialer.login.username;
        let password = match self {
            Self::Password(password) => password,
            Self::Key(key, password) => {
                let result = key.present(handle, user).await.map_err(|error| match error {
                    KeyError::Disconnected => dialer.dropped(),
                    error => error.into(),
                })?;
                match (unless_dropped(dialer, handle, result).await?, password) {
                    (AuthResult::Failure { partial_success: true, remaining_methods }, Some(password))
                        if remaining_methods.contains(&MethodKind::Password) =>
                    {
                        password
                    }
                    (answer, _) => return Ok(answer),
                }
            }
        };
        let result = handle.authenticate_password(user, password.expose_secret()).await;
        unless_dropped(dialer, handle, result.map_err(|_| dialer.dropped())?).await
    }

    /// A bastion that demands both key and password answers a wrong one with partial success too, so only the offer
    /// of a second step shows that the first has been passed.
    fn judge(&self, answer: AuthResult, user: &str) -> Result<Passed, ConnectError> {
        let AuthResult::Failure { partial_success, remaining_methods } = answer else { return Ok(Passed::LoggedIn) };
        let is_first_factor = |method: &MethodKind| matches!(method, MethodKind::Password | MethodKind::PublicKey);
        let demands_both = |setting| format!("it demands both a key and a password for {user}; set {setting} too");
        let reason = match (partial_success, self) {
            (true, _) if !remaining_methods.iter().any(is_first_factor) => return Ok(Passed::SecondStepIsDue),
            (true, Self::Password(_)) => demands_both("`identityFile` or `agentKey`"),
            (true, Self::Key(_, None)) => demands_both("JUMPSERVER_PASSWORD"),
            (true, _) => format!("it demands both the right key and the right password for {user}"),
            (false, Self::Password(_)) => format!("password authentication failed for {user}"),
            (false, Self::Key(key, _)) => {
                format!("authentication with the key {} failed for {user}", key.fingerprint())
            }
        };
        Err(ConnectError::AuthFailed { reason })
    }
}

/// russh reports a lost connection like a rejection that leaves no method. Either way the session has ended, and its
/// result tells which.
pub(super) async fn unless_dropped(
    dialer: &Dialer,
    handle: &mut Handle<Callbacks>,
    result: AuthResult,
) -> Result<AuthResult, ConnectError> {
    if let AuthResult::Failure { partial_success: false, remaining_methods } = &result
        && remaining_methods.is_empty()
        && !matches!(handle.await, Err(russh::Error::NoAuthMethod))
    {
        return Err(dialer.dropped());
    }
    Ok(result)
}
