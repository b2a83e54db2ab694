//! Secrets in the system's keychain: the macOS Keychain, the Windows Credential Manager, or a Secret Service.

#[cfg_attr(any(windows, target_os = "macos"), path = "native.rs")]
#[cfg_attr(not(any(windows, target_os = "macos")), path = "secret_service.rs")]
mod system;

use std::time::Duration;

use castellan_policy::quote;
use castellan_policy::redact::Redactor;
use castellan_system::blocking;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;

/// Every item of Castellan's is filed under this service.
const SERVICE: &str = "castellan";
const MAX_SECRET_BYTES: usize = 1024;
/// A call of the agent's waits for a read.
const READ_LIMIT: Duration = Duration::from_secs(10);
/// A person asked for a change, and may have to unlock the keychain first.
const CHANGE_LIMIT: Duration = Duration::from_mins(2);

/// The place of one secret. Its name says whom the secret is for, so no other login can find it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Slot {
    Bastion {
        username: String,
        host: String,
        port: u16,
    },
    Api {
        username: String,
        origin: String,
    },
    /// The password that `sudo` or `su` asks of this account.
    Sudo {
        account: String,
    },
}

impl Slot {
    /// The item's account name in the keychain.
    pub fn name(&self) -> String {
        match self {
            Self::Bastion { username, host, port } => format!("bastion:{username}@{}:{port}", host.to_lowercase()),
            Self::Api { username, origin } => format!("api:{username}@{origin}"),
            Self::Sudo { account } => format!("sudo:{account}"),
        }
    }

    /// What a person runs to fill it.
    pub fn command(&self) -> String {
        match self {
            Self::Bastion { .. } => "castellan keychain set bastion".to_owned(),
            Self::Api { .. } => "castellan keychain set api".to_owned(),
            Self::Sudo { account } => format!("castellan keychain set sudo --user {}", quote::if_needed(account)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeychainError {
    #[error("the keychain holds nothing for {}; a person can store it with `{}`", .0.name(), .0.command())]
    Empty(Slot),
    #[error("the keychain is locked; a person must unlock it")]
    Locked,
    #[error("no keychain can be reached: {0}")]
    Unavailable(String),
    #[error("the keychain did not answer in time; it may be showing a dialog that a person must answer")]
    TimedOut,
    #[error("a secret must be one line of 1 to {MAX_SECRET_BYTES} bytes, without control characters")]
    Unfit,
    #[error("the keychain failed: {0}")]
    Failed(String),
}

#[derive(Debug, Clone, Default)]
pub struct Keychain {
    redactor: Redactor,
}

impl Keychain {
    /// `redactor` learns each secret that is read.
    pub fn new(redactor: Redactor) -> Self {
        Self { redactor }
    }

    pub async fn read(&self, slot: &Slot) -> Result<SecretString, KeychainError> {
        let name = slot.name();
        let found = in_turn(READ_LIMIT, move || system::read(&name)).await?;
        let secret = found.ok_or_else(|| KeychainError::Empty(slot.clone()))?;
        // Other programs can write the item, and a line break typed at sudo's prompt would start a command.
        Self::check(&secret)?;
        self.redactor.add_secret(secret.expose_secret());
        Ok(secret)
    }

    pub async fn store(slot: &Slot, secret: SecretString) -> Result<(), KeychainError> {
        Self::check(&secret)?;
        let name = slot.name();
        in_turn(CHANGE_LIMIT, move || system::store(&name, &secret)).await
    }

    /// Says whether there was anything to remove.
    pub async fn remove(slot: &Slot) -> Result<bool, KeychainError> {
        let name = slot.name();
        in_turn(CHANGE_LIMIT, move || system::remove(&name)).await
    }

    pub fn check(secret: &SecretString) -> Result<(), KeychainError> {
        let secret = secret.expose_secret();
        let fits = (1..=MAX_SECRET_BYTES).contains(&secret.len()) && !secret.contains(char::is_control);
        if fits { Ok(()) } else { Err(KeychainError::Unfit) }
    }
}

/// The systems' calls block and cannot be stopped. They take turns, so a dialog that nobody answers holds one thread.
async fn in_turn<T: Send + 'static>(
    limit: Duration,
    call: impl FnOnce() -> Result<T, KeychainError> + Send + 'static,
) -> Result<T, KeychainError> {
    static TURN: Semaphore = Semaphore::const_new(1);
    let waiting = async {
        let turn = TURN.acquire().await;
        blocking::run(move |_| {
            let _turn = turn;
            call()
        })
        .await
    };
    tokio::time::timeout(limit, waiting).await.unwrap_or(Err(KeychainError::TimedOut))
}
