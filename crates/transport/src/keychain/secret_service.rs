//! The Secret Service on the session's D-Bus, such as GNOME Keyring, KWallet or KeePassXC. Everything here blocks.
//!
//! keyring's own store for it raises an unlock dialog on every read. A server must report a locked keychain instead.

use std::collections::HashMap;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use secret_service::{EncryptionType, Error, SecretService};

use super::{CHANGE_LIMIT, KeychainError, READ_LIMIT, SERVICE};

pub fn read(name: &str) -> Result<Option<SecretString>, KeychainError> {
    let bytes = in_session(READ_LIMIT, async |service| {
        let found = service.search_items(attributes(name)).await?;
        match found.unlocked.first() {
            Some(item) => item.get_secret().await.map(Some),
            None if found.locked.is_empty() => Ok(None),
            None => Err(Error::Locked),
        }
    })?;
    bytes.map(|bytes| String::from_utf8(bytes).map(SecretString::from).map_err(|_| KeychainError::Unfit)).transpose()
}

pub fn store(name: &str, secret: &SecretString) -> Result<(), KeychainError> {
    in_session(CHANGE_LIMIT, async |service| {
        let collection = service.get_default_collection().await?;
        if collection.is_locked().await? {
            collection.unlock().await?;
        }
        let (label, secret) = (format!("Castellan {name}"), secret.expose_secret().as_bytes());
        collection.create_item(&label, attributes(name), secret, true, "text/plain").await.map(drop)
    })
}

pub fn remove(name: &str) -> Result<bool, KeychainError> {
    in_session(CHANGE_LIMIT, async |service| {
        let found = service.search_items(attributes(name)).await?;
        if !found.locked.is_empty() {
            service.unlock_all(&Vec::from_iter(&found.locked)).await?;
        }
        for item in found.unlocked.iter().chain(&found.locked) {
            item.delete().await?;
        }
        Ok(found.unlocked.len() + found.locked.len() > 0)
    })
}

fn attributes(name: &str) -> HashMap<&str, &str> {
    HashMap::from([("service", SERVICE), ("username", name)])
}

/// On a runtime of its own, which keeps the key exchange off the server's thread and closes the connection afterwards.
fn in_session<T>(
    limit: Duration,
    work: impl AsyncFnOnce(&SecretService<'_>) -> Result<T, Error>,
) -> Result<T, KeychainError> {
    let session = async {
        let service = SecretService::connect(EncryptionType::Dh).await.map_err(|error| {
            KeychainError::Unavailable(format!(
                "it takes a Secret Service, such as GNOME Keyring, on the bus at DBUS_SESSION_BUS_ADDRESS ({error})"
            ))
        })?;
        work(&service).await.map_err(|error| match error {
            Error::Locked | Error::Prompt | Error::PromptDisconnected => KeychainError::Locked,
            Error::NoResult => KeychainError::Unavailable("the Secret Service has no default keyring".to_owned()),
            error => KeychainError::Failed(error.to_string()),
        })
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| KeychainError::Failed(error.to_string()))?;
    runtime.block_on(async { tokio::time::timeout(limit, session).await.unwrap_or(Err(KeychainError::TimedOut)) })
}
