//! Why a host of the user's SSH configuration was not reached.

use std::path::PathBuf;
use std::{fmt, io};

use castellan_system::descriptors::Shortage;

use crate::asking::Unconfirmed;

/// A problem, and the hop at which it arose.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshError {
    pub hop: String,
    pub problem: Problem,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error(
        "an alias is up to 253 letters, digits and `._-+`, with no user, port or option; put those in the SSH configuration"
    )]
    NotAnAlias,
    #[error("it is not enabled; start Castellan with `--ssh ALIAS`, or add it to `ssh.hosts`")]
    NotEnabled,
    #[error(
        "no Host line of the SSH configuration declares it, and a wildcard in `--ssh` enables only names that one does"
    )]
    Undeclared,
    #[error(
        "the SSH configuration is read with OpenSSH's `ssh`, which cannot be run ({0}); install it or put it on PATH"
    )]
    NoSshProgram(String),
    #[error("{0}")]
    Config(String),
    #[error("no connection to {address}: {reason}")]
    Network { address: String, reason: String },
    #[error(
        "{address} keeps closing the connection before the login ({reason}); \
         a busy server does that (see sshd's MaxStartups), so a later try may work"
    )]
    Dropped { address: String, reason: String },
    /// It may have been dropped, or turned away after its own login, so only another call starts it again.
    #[error(
        "the ProxyCommand for {address} was cut off ({words}); \
         a busy gateway does that (see sshd's MaxStartups), so a later try may work"
    )]
    ProxyCutOff { address: String, words: String },
    #[error("{}", Shortage)]
    OutOfDescriptors,
    #[error("{address} did not answer in time; check the address and the network, or raise ConnectTimeout")]
    TimedOut { address: String },
    #[error("the server offers only these {kind}: {offered}; {remedy}")]
    NoCommonAlgorithm { kind: &'static str, offered: String, remedy: String },
    #[error(
        "{name} is not a known host, so no login was tried. It presents {presented}; once that is confirmed, \
         connect with `ssh` and accept the key, or set `StrictHostKeyChecking accept-new` for the host"
    )]
    UnknownHost { name: String, presented: String },
    #[error(
        "the host key of {name} has changed, so no login was tried: it presents {presented}, but {place} has \
         {expected}; if its administrator confirms the new key, remove the old with `ssh-keygen -R` and connect with `ssh`"
    )]
    ChangedKey { name: String, presented: String, expected: String, place: Place },
    #[error("{what} is revoked by {by}, so no login was tried")]
    Revoked { what: String, by: String },
    #[error("the host certificate of {name} is not acceptable, so no login was tried: {reason}")]
    BadCertificate { name: String, reason: String },
    #[error("{} cannot be used ({reason}), so the host key was not checked and no login was tried", file.display())]
    TrustUnreadable { file: PathBuf, reason: String },
    #[error("the login as {user} failed: {reason}")]
    LoginRefused { user: String, reason: String },
    #[error("the server did not complete the login: {0}")]
    Unconfirmed(Unconfirmed),
}

/// A line of a known_hosts file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: PathBuf,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

impl Problem {
    /// This problem, unless `cause` shows that the fault lies with this process.
    pub(super) fn or_shortage(self, cause: &io::Error) -> Self {
        if Shortage::is_cause_of(cause) { Self::OutOfDescriptors } else { self }
    }

    pub fn at(self, hop: &str) -> SshError {
        SshError { hop: hop.to_owned(), problem: self }
    }
}
