//! A saved account's way to JumpServer's API: its address, and an access key or a token.

use castellan_transport::api::{ApiCredential, InvalidCredential};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::accounts::AccountError;
use super::vault::Vault;
use crate::config::api::api_url;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AccountApi {
    pub url: String,
    /// Without one, the secret is a token.
    pub key_id: Option<String>,
    /// `None` if the secret does not decrypt.
    #[serde(skip)]
    pub credential: Option<ApiCredential>,
}

impl AccountApi {
    pub fn address(&self) -> Option<Url> {
        api_url(&self.url).ok()
    }
}

pub enum ApiChange {
    /// Unless the host, port or user changes.
    Keep,
    Forget,
    /// Without a secret, the saved one is kept if all else is the same.
    Set {
        url: String,
        key_id: Option<String>,
        secret: Option<SecretString>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredApi {
    url: String,
    key_id: Option<String>,
    token: String,
}

impl StoredApi {
    pub fn open(&self, vault: &Vault, account: &str) -> AccountApi {
        let secret = vault.open(&self.token, &owner(account, &self.url));
        let credential = secret.and_then(|secret| credential(self.key_id.as_deref(), &secret).ok());
        AccountApi { url: self.url.clone(), key_id: self.key_id.clone(), credential }
    }
}

impl ApiChange {
    pub(super) fn applied_to(
        self,
        saved: Option<StoredApi>,
        vault: &Vault,
        account: &str,
    ) -> Result<Option<StoredApi>, AccountError> {
        let (url, key_id, secret) = match self {
            Self::Keep => return Ok(saved),
            Self::Forget => return Ok(None),
            Self::Set { url, key_id, secret } => (url, key_id, secret),
        };
        let url = api_url(&url).map_err(|problem| AccountError::Invalid(format!("the API's address {problem}")))?;
        let url = url.origin().ascii_serialization();
        let key_id = key_id.map(|id| id.trim().to_owned()).filter(|id| !id.is_empty());
        let Some(secret) = secret else {
            let needed =
                "the API needs its secret or token, also after a change of its address, the key's id or the login";
            let unchanged = saved.filter(|saved| saved.url == url && saved.key_id == key_id);
            return unchanged.map(Some).ok_or_else(|| AccountError::Invalid(needed.to_owned()));
        };
        credential(key_id.as_deref(), &secret).map_err(|problem| AccountError::Invalid(problem.to_string()))?;
        Ok(Some(StoredApi { token: vault.seal(&secret, &owner(account, &url))?, url, key_id }))
    }
}

/// The secret is bound to the address too, so that an edit of the file cannot send it elsewhere.
fn owner(account: &str, url: &str) -> String {
    format!("{account}\napi\n{url}")
}

fn credential(key_id: Option<&str>, secret: &SecretString) -> Result<ApiCredential, InvalidCredential> {
    match key_id {
        Some(id) => ApiCredential::access_key(id, secret.expose_secret()),
        None => ApiCredential::token(secret.expose_secret()),
    }
}
