//! The password or the key, presented once and under the login guard.

use std::sync::Arc;

use jiff::Timestamp;
use russh::client::{AuthResult, Handle};
use russh::{MethodKind, MethodSet};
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

/// The server's answer to one authentication method.
enum Answer {
    Accepted,
    /// The server wants one of these as well.
    Partial(MethodSet),
    Rejected,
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
        let count = move |dialer: &Dialer| {
            if rejected {
                dialer.guard.rejected(attempt, &credential, Timestamp::now());
            } else {
                dialer.guard.accepted(attempt);
            }
            Ok(())
        };
        dialer.on_disk(count).await?;
        verdict
    }

    async fn present(&self, dialer: &Dialer, handle: &mut Handle<Callbacks>) -> Result<Answer, ConnectError> {
        let user = &dialer.login.username;
        let password = match self {
            Self::Password(password) => password,
            Self::Key(key, password) => {
                let result = key.present(handle, user).await.map_err(|error| match error {
                    KeyError::Disconnected => dialer.dropped(),
                    error => error.into(),
                })?;
                match (interpret(dialer, handle, result).await?, password) {
                    (Answer::Partial(next), Some(password)) if next.contains(&MethodKind::Password) => password,
                    (answer, _) => return Ok(answer),
                }
            }
        };
        let result = handle.authenticate_password(user, password.expose_secret()).await;
        interpret(dialer, handle, result.map_err(|_| dialer.dropped())?).await
    }

    /// A bastion that demands both key and password answers a wrong one with partial success too, so only the offer
    /// of a second step shows that the first has been passed.
    fn judge(&self, answer: Answer, user: &str) -> Result<Passed, ConnectError> {
        let is_first_factor = |method: &MethodKind| matches!(method, MethodKind::Password | MethodKind::PublicKey);
        let reason = match (answer, self) {
            (Answer::Accepted, _) => return Ok(Passed::LoggedIn),
            (Answer::Partial(next), _) if !next.iter().any(is_first_factor) => return Ok(Passed::SecondStepIsDue),
            (Answer::Partial(_), Self::Password(_)) => {
                format!("it demands both a key and a password for {user}; set `identityFile` or `agentKey` too")
            }
            (Answer::Partial(_), Self::Key(_, None)) => {
                format!("it demands both a key and a password for {user}; set JUMPSERVER_PASSWORD too")
            }
            (Answer::Partial(_), _) => format!("it demands both the right key and the right password for {user}"),
            (Answer::Rejected, Self::Password(_)) => format!("password authentication failed for {user}"),
            (Answer::Rejected, Self::Key(key, _)) => {
                format!("authentication with the key {} failed for {user}", key.fingerprint())
            }
        };
        Err(ConnectError::AuthFailed { reason })
    }
}

async fn interpret(
    dialer: &Dialer,
    handle: &mut Handle<Callbacks>,
    result: AuthResult,
) -> Result<Answer, ConnectError> {
    match result {
        AuthResult::Success => Ok(Answer::Accepted),
        AuthResult::Failure { partial_success: true, remaining_methods } => Ok(Answer::Partial(remaining_methods)),
        AuthResult::Failure { remaining_methods, .. } if !remaining_methods.is_empty() => Ok(Answer::Rejected),
        // russh says this both for a rejection that leaves no method and for a lost connection.
        // Either way the session has ended, and its result tells which.
        AuthResult::Failure { .. } => match handle.await {
            Err(russh::Error::NoAuthMethod) => Ok(Answer::Rejected),
            _ => Err(dialer.dropped()),
        },
    }
}
