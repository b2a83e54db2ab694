//! The macOS Keychain and the Windows Credential Manager. Everything here blocks.

use std::collections::HashMap;

#[cfg(target_os = "macos")]
use apple_native_keyring_store::keychain::Store;
use keyring_core::api::CredentialStoreApi;
use keyring_core::{Entry, Error};
use secrecy::{ExposeSecret, SecretString};
#[cfg(windows)]
use windows_native_keyring_store::Store;

use super::{KeychainError, SERVICE};

pub fn read(name: &str) -> Result<Option<SecretString>, KeychainError> {
    Ok(with_entry(name, Entry::get_password)?.map(SecretString::from))
}

pub fn store(name: &str, secret: &SecretString) -> Result<(), KeychainError> {
    let stored = with_entry(name, |entry| entry.set_password(secret.expose_secret()))?;
    stored.ok_or_else(|| KeychainError::Failed("it did not take the item".to_owned()))
}

pub fn remove(name: &str) -> Result<bool, KeychainError> {
    Ok(with_entry(name, Entry::delete_credential)?.is_some())
}

/// `None` if there is no such item.
fn with_entry<T>(name: &str, work: impl FnOnce(&Entry) -> Result<T, Error>) -> Result<Option<T>, KeychainError> {
    // By default Windows lets a credential roam to the user's other machines.
    let modifiers = cfg!(windows).then(|| HashMap::from([("persistence", "Local")]));
    let entry = Store::new().and_then(|store| store.build(SERVICE, name, modifiers.as_ref()));
    match entry.and_then(|entry| work(&entry)) {
        Ok(result) => Ok(Some(result)),
        Err(Error::NoEntry) => Ok(None),
        Err(Error::NoStorageAccess(cause)) => Err(KeychainError::Unavailable(cause.to_string())),
        Err(error) => Err(KeychainError::Failed(error.to_string())),
    }
}
