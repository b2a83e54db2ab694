//! Encrypts saved passwords and backups with AES-256-GCM-SIV under the key in `vault.key`. Everything here blocks.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use castellan_system::draft::Draft;
use secrecy::{ExposeSecret, SecretString};

use super::private::StoreError;

const KEY_BYTES: usize = 32;
/// What sealing adds: a nonce and a tag.
pub const SEAL_BYTES: usize = NONCE_LEN + 16;
/// jumpserver-mcp's tokens start with `v1` and use another cipher.
const FORMAT: &str = "siv1";

pub struct Vault(PathBuf);

pub struct Cipher(LessSafeKey);

impl Cipher {
    /// The nonce, and then the encrypted bytes. They open only with the same `owner`.
    pub fn seal(&self, bytes: &[u8], owner: &str) -> io::Result<Vec<u8>> {
        let (nonce, mut sealed): ([u8; NONCE_LEN], _) = (rand::random(), bytes.to_vec());
        let sealing =
            self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(owner), &mut sealed);
        sealing.map_err(io::Error::other)?;
        Ok([&nonce[..], &sealed].concat())
    }

    pub fn open(&self, sealed: &[u8], owner: &str) -> Option<Vec<u8>> {
        let (nonce, sealed) = sealed.split_first_chunk()?;
        let mut bytes = sealed.to_vec();
        let length =
            self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(owner), &mut bytes).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }
}

impl Vault {
    pub fn in_directory(directory: &Path) -> Self {
        Self(directory.join("vault.key"))
    }

    /// The token opens only with the same `owner`, so it cannot be moved to another account or host.
    pub fn seal(&self, password: &SecretString, owner: &str) -> Result<String, StoreError> {
        let sealed = self.cipher_for_writing()?.seal(password.expose_secret().as_bytes(), owner);
        let sealed = sealed.map_err(|error| self.unwritable(error))?;
        let (nonce, sealed) = sealed.split_at(NONCE_LEN);
        Ok(format!("{FORMAT}:{}:{}", STANDARD.encode(nonce), STANDARD.encode(sealed)))
    }

    /// `None` if the key is gone or the token was not made with it.
    pub fn open(&self, token: &str, owner: &str) -> Option<SecretString> {
        let (nonce, sealed) = token.strip_prefix(FORMAT)?.strip_prefix(':')?.split_once(':')?;
        let sealed = [STANDARD.decode(nonce).ok()?, STANDARD.decode(sealed).ok()?].concat();
        String::from_utf8(self.cipher().ok()??.open(&sealed, owner)?).ok().map(SecretString::from)
    }

    /// `None` while there is no key.
    pub fn cipher(&self) -> Result<Option<Cipher>, StoreError> {
        let unreadable = |reason: String| StoreError::Unreadable { path: self.0.clone(), reason };
        let mut key = Vec::new();
        match File::open(&self.0).and_then(|file| file.take(KEY_BYTES as u64 + 1).read_to_end(&mut key)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(error.to_string())),
            Ok(_) => UnboundKey::new(&AES_256_GCM_SIV, &key)
                .map(|key| Some(Cipher(LessSafeKey::new(key))))
                .map_err(|_| unreadable(format!("it is not {KEY_BYTES} bytes long"))),
        }
    }

    /// Makes the key if there is none. It appears whole or not at all, and never replaces another process's.
    pub fn cipher_for_writing(&self) -> Result<Cipher, StoreError> {
        if let Some(cipher) = self.cipher()? {
            return Ok(cipher);
        }
        let created =
            Draft::new(&self.0, rand::random::<[u8; KEY_BYTES]>()).and_then(|draft| draft.durable()?.create());
        self.cipher()?.ok_or_else(|| self.unwritable(created.err().map(|error| error.to_string()).unwrap_or_default()))
    }

    fn unwritable(&self, reason: impl ToString) -> StoreError {
        StoreError::Unwritable { path: self.0.clone(), reason: reason.to_string() }
    }
}
