//! Why a login or a channel failed.

use std::path::PathBuf;
use std::time::Duration;

use castellan_system::descriptors::Shortage;

use super::identity::KeyError;
use crate::asking::{Unanswered, Unconfirmed, Words};
use crate::keychain::KeychainError;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "no bastion password is set; run `castellan keychain set`, or set JUMPSERVER_PASSWORD, or `passwordEnv`, \
         `identityFile` or `agentKey` in the configuration. A saved account for another host, port or user needs a password of its own"
    )]
    NoPassword,
    #[error("the bastion's password could not be read, so no login was tried: {0}")]
    Keychain(#[from] KeychainError),
    #[error(
        "the bastion rejected the login ({reason}); check the user name and the password or key, \
         and that the account is not locked or expired"
    )]
    AuthFailed { reason: String },
    #[error(
        "the bastion's SSH port rejected a fresh connection token; check that `host` and `port` are those of the \
         JumpServer at `api.url`, and that it allows logins by password"
    )]
    TokenRejected,
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error("the bastion did not complete the login: {reason}")]
    SecondFactorFailed { reason: String },
    #[error("no MFA code was sent, because `{key}` {problem}")]
    NoCode { key: &'static str, problem: String },
    #[error("the login needs a person, so it was not repeated unasked; try the call again")]
    NeedsPerson,
    #[error("the login was given up, because {0}")]
    Unanswered(#[from] Unanswered),
    #[error(
        "logins are paused so that the account is not locked out: {reason}; \
         a person can run `castellan doctor --connect` to try again at once"
    )]
    LoginsPaused {
        reason: String,
        /// `None` when waiting will not help.
        retry_after: Option<Duration>,
    },
    #[error("the login did not finish in time; check the bastion's address and the network, or raise `connectTimeout`")]
    TimedOut,
    #[error(
        "the bastion's host key is {presented}, but {expected} was expected, so no credential was sent; \
         if its administrator confirms the new key, set `hostFingerprint` to it"
    )]
    HostKeyMismatch { expected: String, presented: String },
    #[error(
        "the host key store {} cannot be used ({reason}), so no credential was sent; repair or restore it, \
         or move it away and set `hostFingerprint`", path.display()
    )]
    HostKeyStore { path: PathBuf, reason: String },
    #[error(
        "the bastion's host key {presented} is new and cannot be saved in {} ({reason}), so no credential was sent; \
         free some space or make that folder writable, or confirm the key and set `hostFingerprint` to it", path.display()
    )]
    HostKeyUnsaved { path: PathBuf, reason: String, presented: String },
    #[error(
        "failed logins cannot be counted in {} ({reason}) or in the temporary directory, and uncounted they could \
         lock the account; free some space, or choose another place with --data-dir", path.display()
    )]
    Uncounted { path: PathBuf, reason: String },
    #[error("another Castellan process is logging in to the bastion, and may be waiting for a person; try again")]
    OtherLogin,
    #[error("the bastion did not complete the login: {0}")]
    Unconfirmed(Unconfirmed),
    #[error("{}", Shortage)]
    OutOfDescriptors,
    #[error("no connection to {address}: {reason}")]
    Network { address: String, reason: String },
}

impl ConnectError {
    pub(super) fn paused(what_failed: &str, retry_after: Option<Duration>) -> Self {
        let minutes = retry_after.unwrap_or_default().as_secs().div_ceil(60);
        Self::LoginsPaused { reason: format!("{what_failed}; correct it or wait {minutes} min"), retry_after }
    }

    /// Appends the server's own words, which may say how to fix the failure.
    pub(super) fn quoting(mut self, words: &Words) -> Self {
        if let Self::AuthFailed { reason } | Self::SecondFactorFailed { reason } | Self::Network { reason, .. } =
            &mut self
        {
            reason.push_str(&words.quoted());
        }
        self
    }

    /// Whether trying again unchanged could help, without counting against the account.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::TimedOut | Self::OtherLogin | Self::Network { .. })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// `is_final` if the server gives this login no terminal at all, rather than no further one.
    #[error("the server refused another terminal: {reason}")]
    Refused { reason: String, is_final: bool },
    #[error("the connection was lost while opening a terminal")]
    Lost,
    #[error("the server did not open a terminal in time")]
    TimedOut,
}
