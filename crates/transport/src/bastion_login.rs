//! Where the bastion is, and who logs in to it.

use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;

use super::{Credentials, Fingerprint};
use crate::keychain::Slot;

#[derive(Clone, Debug)]
pub struct BastionLogin {
    pub host: String,
    pub port: u16,
    pub username: String,
    pub password: Option<SecretString>,
    pub credentials: Credentials,
    /// The only host key to accept. Without it, the first key seen is trusted.
    pub pinned: Option<Fingerprint>,
    pub known_hosts: PathBuf,
    /// The file in which processes count failed logins.
    pub login_guard: PathBuf,
    /// For the handshake, for each later answer of the server that waits for no person, and for opening each terminal.
    pub connect_timeout: Duration,
    /// Silence after which the server is probed; never zero. Three unanswered probes end the link.
    pub keepalive: Duration,
}

impl BastionLogin {
    pub const DEFAULT_KEEPALIVE: Duration = Duration::from_secs(10);

    pub(super) fn keychain_slot(&self) -> Slot {
        Slot::Bastion { username: self.username.clone(), host: self.host.clone(), port: self.port }
    }

    pub(super) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub(super) fn account(&self) -> String {
        format!("{}@{}", self.username, self.address().to_lowercase())
    }
}
