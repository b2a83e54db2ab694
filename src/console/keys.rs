//! Tokens, and the keys that sign them. One user's processes share the keys, so a token outlives any one of them.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use castellan_policy::redact::Redactor;
use castellan_system::lock;
use castellan_system::{blocking, clock, user};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tokio::sync::watch;

use crate::store::private::{PrivateFile, StoreError};

const SIGNATURE_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Role {
    /// Watches and stops.
    View,
    Operator,
}

/// What a valid token allows, and until when.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pass {
    pub role: Role,
    pub expires: Option<Timestamp>,
    /// Of the person to whom it was given, if that is not the system user.
    pub name: Option<String>,
}

impl Pass {
    pub fn person(&self) -> &str {
        self.name.as_deref().unwrap_or_else(|| user::name())
    }

    /// A view link may be in anybody's hands.
    pub fn operator(&self) -> Option<&str> {
        (self.role == Role::Operator).then(|| self.person())
    }

    pub fn time_left(&self) -> Duration {
        self.expires.map_or(Duration::MAX, clock::time_until)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Invalid,
    Expired,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key([u8; 32]);

impl Default for Key {
    fn default() -> Self {
        Self(rand::random())
    }
}

impl TryFrom<String> for Key {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| "a key is not 64 hex digits")
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        hex::encode(key.0)
    }
}

impl Key {
    pub fn sign(&self, message: &str) -> String {
        self.mac(message).map(|mac| hex::encode(&mac.finalize().into_bytes()[..SIGNATURE_BYTES])).unwrap_or_default()
    }

    /// Takes the same time however much of `signature` is right.
    pub fn signed(&self, message: &str, signature: &str) -> bool {
        let signature = hex::decode(signature).ok().filter(|bytes| bytes.len() == SIGNATURE_BYTES);
        self.mac(message).zip(signature).is_some_and(|(mac, signature)| mac.verify_truncated_left(&signature).is_ok())
    }

    /// HMAC takes a key of any length, so this is never `None`.
    fn mac(&self, message: &str) -> Option<Hmac<Sha256>> {
        Some(Hmac::new_from_slice(&self.0).ok()?.chain_update(message))
    }
}

/// The default is a fresh random set.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keys {
    view: Key,
    operator: Key,
    /// With which processes recognise each other.
    pub peer: Key,
}

impl Keys {
    /// `<role>.<expiry in epoch seconds, or 0>[.<name in hex>].<signature>`
    pub fn token(&self, pass: &Pass) -> String {
        let (role, key) = match pass.role {
            Role::View => ("view", &self.view),
            Role::Operator => ("operator", &self.operator),
        };
        let mut claim = format!("{role}.{}", pass.expires.map_or(0, Timestamp::as_second));
        claim.extend(pass.name.iter().map(|name| format!(".{}", hex::encode(name))));
        format!("{claim}.{}", key.sign(&claim))
    }

    pub fn verify(&self, token: &str) -> Result<Pass, Refusal> {
        let pass = self.pass_in(token).ok_or(Refusal::Invalid)?;
        if pass.time_left().is_zero() { Err(Refusal::Expired) } else { Ok(pass) }
    }

    fn pass_in(&self, token: &str) -> Option<Pass> {
        let (claim, signature) = token.rsplit_once('.')?;
        let (role, key, expiry) = match claim.split_once('.')? {
            ("view", expiry) => (Role::View, &self.view, expiry),
            ("operator", expiry) => (Role::Operator, &self.operator, expiry),
            _ => return None,
        };
        let (expiry, name) = match expiry.split_once('.') {
            Some((expiry, name)) => (expiry, Some(String::from_utf8(hex::decode(name).ok()?).ok()?)),
            None => (expiry, None),
        };
        let expires = match expiry.parse().ok()? {
            0 => None,
            second => Some(Timestamp::from_second(second).ok()?),
        };
        key.signed(claim, signature).then_some(Pass { role, expires, name })
    }

    fn renew(&mut self, up_to: Role) {
        self.view = Key::default();
        if up_to == Role::Operator {
            self.operator = Key::default();
        }
    }
}

fn file_in(directory: &Path) -> PrivateFile<Keys> {
    PrivateFile::at(directory.join("console-keys.json"))
}

/// Whether the keys in `directory`, if there are any yet, can be read. Blocks.
pub fn check(directory: &Path) -> Result<(), StoreError> {
    file_in(directory).load().map(drop)
}

/// Ends every token made with the keys in `directory`, without a server's help. Blocks.
pub fn revoke(directory: &Path) -> Result<(), StoreError> {
    let file = file_in(directory);
    if file.load()?.is_none() {
        return Ok(());
    }
    file.change(|keys| {
        keys.renew(Role::Operator);
        Ok(())
    })
}

pub struct Keyring {
    file: PrivateFile<Keys>,
    /// The keys last seen. While the file is unusable they serve this process alone.
    known: watch::Sender<Keys>,
    problem: Mutex<Option<StoreError>>,
    /// Keeps a slow read from putting old keys in place of newer ones.
    turn: tokio::sync::Mutex<()>,
    /// Learns the keys, which a shell of this machine could come across.
    redactor: Redactor,
}

impl Keyring {
    pub fn in_directory(directory: &Path, redactor: Redactor) -> Self {
        Self {
            redactor,
            file: file_in(directory),
            known: watch::Sender::default(),
            problem: Mutex::default(),
            turn: Default::default(),
        }
    }

    /// Reads the file each time, so that a rotation by any process holds at once.
    pub async fn current(&self) -> Keys {
        let _turn = self.turn.lock().await;
        let file = self.file.clone();
        let stored = blocking::run(move |_| match file.load()? {
            Some(keys) => Ok(keys),
            None => file.change(|keys| Ok::<_, StoreError>(keys.clone())),
        });
        let problem = stored.await.map(|keys| self.adopt(keys)).err();
        *lock(&self.problem) = problem;
        self.known.borrow().clone()
    }

    /// Why links will not outlive this process.
    pub fn problem(&self) -> Option<StoreError> {
        lock(&self.problem).clone()
    }

    /// Ends every view token, and with `Role::Operator` every operator token too.
    pub async fn rotate(&self, up_to: Role) -> Result<(), StoreError> {
        let mut keys = self.current().await;
        let _turn = self.turn.lock().await;
        if self.problem().is_some() {
            keys.renew(up_to);
        } else {
            let file = self.file.clone();
            let renew = move |keys: &mut Keys| {
                keys.renew(up_to);
                Ok::<_, StoreError>(keys.clone())
            };
            keys = blocking::run(move |_| file.change(renew)).await?;
        }
        self.adopt(keys);
        Ok(())
    }

    pub fn changes(&self) -> watch::Receiver<Keys> {
        self.known.subscribe()
    }

    fn adopt(&self, keys: Keys) {
        if *self.known.borrow() != keys {
            for key in [&keys.view, &keys.operator, &keys.peer] {
                self.redactor.add_secret(&hex::encode(key.0));
            }
        }
        self.known.send_if_modified(|known| std::mem::replace(known, keys) != *known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_holds_only_for_its_own_role_time_name_and_key() {
        let (keys, at) = (Keys::default(), |second| Timestamp::from_second(second).unwrap());
        let pass = Pass { role: Role::View, expires: Some(at(99_000_000_000)), name: Some("Al".into()) };
        let token = keys.token(&pass);
        assert_eq!(keys.verify(&token), Ok(pass.clone()));
        assert_eq!(keys.verify(&keys.token(&Pass { expires: Some(at(1000)), ..pass })), Err(Refusal::Expired));
        assert_eq!(Keys::default().verify(&token), Err(Refusal::Invalid));
        let (promoted, prolonged) = (token.replace("view", "operator"), token.replace(".99000000000.", ".0."));
        for altered in [
            &promoted,
            &prolonged,
            &token.replace(".416c.", ".426f."),
            &token[..token.len() - 2],
            "view.1000.",
            "",
            "..",
            "view.é.é",
        ] {
            assert_eq!(keys.verify(altered), Err(Refusal::Invalid), "{altered}");
        }
    }
}
