//! JumpServer's REST API: the user's assets, and the connection tokens that log in to one without the menu.

mod assets;
mod credential;
mod error;
mod requests;
mod tokens;
mod user;

use std::sync::Mutex;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use reqwest::{Certificate, Url};
use tokio::sync::OnceCell;
use tokio::time::Instant;

pub use assets::{ApiAccount, ApiAsset, AssetDetail, AssetList};
pub use credential::{ApiCredential, InvalidCredential};
pub use error::{ApiError, Refusal};
pub use tokens::{ConnectionToken, PendingToken, Protocol, TokenRequest};

use crate::keychain::{Keychain, Slot};

#[derive(Clone, Debug)]
pub struct ApiSettings {
    /// Only its scheme, host and port count.
    pub url: Url,
    pub credential: Option<ApiCredential>,
    /// The access key that a secret in the keychain belongs to. Without one, that secret is a token.
    pub key_id: Option<String>,
    /// The id or name of the one organisation whose assets count. Without it, those of all do.
    pub org: Option<String>,
    /// Trusted beside the system's own.
    pub authorities: Vec<Certificate>,
}

impl ApiSettings {
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn keychain_slot(&self, username: &str) -> Slot {
        Slot::Api { username: username.to_owned(), origin: self.origin() }
    }

    /// The kind of credential and where it goes, fit to show.
    pub fn describe_credential(&self) -> String {
        format!("{} for the API at {}", self.credential.as_ref().map_or("none", ApiCredential::noun), self.origin())
    }
}

/// A client for one user, which all conversations share.
#[derive(Debug)]
pub struct Api {
    settings: ApiSettings,
    /// Whose credential it must be.
    username: String,
    /// Asked until it gives a credential, if the settings have none.
    keychain: Option<Keychain>,
    stored: OnceCell<ApiCredential>,
    /// For an answer that needs little work.
    timeout: Duration,
    http: OnceCell<reqwest::Client>,
    confirmed_user: OnceCell<()>,
    /// Seconds by which the server's clock is ahead, once it has rejected a date of ours.
    clock_offset: AtomicI64,
    /// After a rate limit, no request is sent before this.
    paused_until: Mutex<Option<Instant>>,
}

impl Api {
    pub fn new(settings: ApiSettings, username: &str, keychain: Option<Keychain>, timeout: Duration) -> Self {
        Self {
            settings,
            username: username.to_owned(),
            keychain,
            stored: OnceCell::new(),
            timeout,
            http: OnceCell::new(),
            confirmed_user: OnceCell::new(),
            clock_offset: AtomicI64::new(0),
            paused_until: Mutex::new(None),
        }
    }

    pub fn settings(&self) -> &ApiSettings {
        &self.settings
    }

    pub async fn credential(&self) -> Result<&ApiCredential, ApiError> {
        let (None, Some(keychain)) = (&self.settings.credential, &self.keychain) else {
            return self.settings.credential.as_ref().ok_or(ApiError::NoCredential);
        };
        let read = async || {
            let secret = keychain.read(&self.settings.keychain_slot(&self.username)).await?;
            Ok(ApiCredential::of(self.settings.key_id.as_deref(), &secret)?)
        };
        self.stored.get_or_try_init(read).await
    }
}
