//! Encrypts saved passwords with AES-256-GCM-SIV under the key in `vault.key`. Everything here blocks.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aes_gcm_siv::aead::{Aead, KeyInit, Payload};
use aes_gcm_siv::{Aes256GcmSiv, Nonce};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use castellan_system::draft::Draft;
use secrecy::{ExposeSecret, SecretString};

use super::private::StoreError;

const KEY_BYTES: usize = 32;
const NONCE_BYTES: usize = 12;
/// jumpserver-mcp's tokens start with `v1` and use another cipher.
const FORMAT: &str = "siv1";

pub struct Vault(PathBuf);

impl Vault {
    pub fn in_directory(directory: &Path) -> Self {
        Self(directory.join("vault.key"))
    }

    /// The token opens only with the same `owner`, so it cannot be moved to another account or host.
    pub fn seal(&self, password: &SecretString, owner: &str) -> Result<String, StoreError> {
        let cipher = match self.cipher()? {
            Some(cipher) => cipher,
            None => self.create_key()?,
        };
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: password.expose_secret().as_bytes(), aad: owner.as_bytes() };
        let sealed = cipher.encrypt(&Nonce::from(nonce), payload).map_err(|error| self.unwritable(error))?;
        Ok(format!("{FORMAT}:{}:{}", STANDARD.encode(nonce), STANDARD.encode(sealed)))
    }

    /// `None` if the key is gone or the token was not made with it.
    pub fn open(&self, token: &str, owner: &str) -> Option<SecretString> {
        let (nonce, sealed) = token.strip_prefix(FORMAT)?.strip_prefix(':')?.split_once(':')?;
        let nonce: [u8; NONCE_BYTES] = STANDARD.decode(nonce).ok()?.try_into().ok()?;
        let payload = Payload { msg: &STANDARD.decode(sealed).ok()?, aad: owner.as_bytes() };
        let password = self.cipher().ok()??.decrypt(&Nonce::from(nonce), payload).ok()?;
        String::from_utf8(password).ok().map(SecretString::from)
    }

    /// `None` while there is no key.
    pub fn cipher(&self) -> Result<Option<Aes256GcmSiv>, StoreError> {
        let unreadable = |reason: String| StoreError::Unreadable { path: self.0.clone(), reason };
        let mut key = Vec::new();
        match File::open(&self.0).and_then(|file| file.take(KEY_BYTES as u64 + 1).read_to_end(&mut key)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(error.to_string())),
            Ok(_) => Aes256GcmSiv::new_from_slice(&key)
                .map(Some)
                .map_err(|_| unreadable(format!("it is not {KEY_BYTES} bytes long"))),
        }
    }

    /// Appears whole or not at all, and never replaces a key.
    fn create_key(&self) -> Result<Aes256GcmSiv, StoreError> {
        let key: [u8; KEY_BYTES] = rand::random();
        let write = || Draft::new(&self.0, key)?.durable()?.create();
        write().map_err(|error| self.unwritable(error))?;
        Ok(Aes256GcmSiv::new(&key.into()))
    }

    fn unwritable(&self, reason: impl ToString) -> StoreError {
        StoreError::Unwritable { path: self.0.clone(), reason: reason.to_string() }
    }
}
