//! `profiles.json`: saved bastion accounts, and which one is active. Everything here blocks.

use std::path::Path;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::account_api::{AccountApi, ApiChange, StoredApi};
use super::private::{PrivateFile, StoreError};
use super::vault::Vault;

const MAX_ACCOUNTS: usize = 100;
const MAX_FIELD_CHARS: usize = 255;
const MAX_PASSWORD_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("{0}")]
    Invalid(String),
    #[error("there is no saved account with this id")]
    NotFound,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What a person enters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Details {
    pub label: String,
    pub host: String,
    pub port: u16,
    pub username: String,
}

/// Its JSON is only the name of the variant.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "PasswordState"))]
pub enum Password {
    Saved(#[serde(skip)] SecretString),
    None,
    /// Stored, but it does not decrypt.
    Unusable,
}

pub enum PasswordChange {
    /// Unless the host, port or user changes.
    Keep,
    Forget,
    Set(SecretString),
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Account {
    pub id: String,
    #[serde(flatten)]
    pub details: Details,
    pub password: Password,
    pub api: Option<AccountApi>,
    /// Epoch milliseconds.
    pub created_at: i64,
    pub updated_at: i64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    active_profile_id: Option<String>,
    profiles: Vec<Profile>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    id: String,
    #[serde(flatten)]
    details: Details,
    secret: Secret,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    api: Option<StoredApi>,
    created_at: i64,
    updated_at: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Secret {
    None,
    Vault { token: String },
}

impl Profile {
    fn owner(&self) -> String {
        let Details { host, port, username, .. } = &self.details;
        format!("{}\n{host}\n{port}\n{username}", self.id)
    }
}

pub struct Accounts {
    file: PrivateFile<Content>,
    vault: Vault,
}

impl Accounts {
    pub fn in_directory(directory: &Path) -> Self {
        Self { file: PrivateFile::at(directory.join("profiles.json")), vault: Vault::in_directory(directory) }
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn check_vault(&self) -> Result<(), StoreError> {
        self.vault.cipher().map(drop)
    }

    pub fn list(&self) -> Result<Vec<Account>, StoreError> {
        Ok(self.file.load()?.unwrap_or_default().profiles.iter().map(|profile| self.open(profile)).collect())
    }

    pub fn active(&self) -> Result<Option<Account>, StoreError> {
        let Content { active_profile_id, profiles } = self.file.load()?.unwrap_or_default();
        let active = profiles.iter().find(|profile| Some(&profile.id) == active_profile_id.as_ref());
        Ok(active.map(|profile| self.open(profile)))
    }

    /// Without an id, adds an account.
    pub fn save(
        &self,
        id: Option<&str>,
        details: Details,
        password: PasswordChange,
        api: ApiChange,
    ) -> Result<Account, AccountError> {
        let details = details.checked()?;
        if matches!(&password, PasswordChange::Set(password) if password.expose_secret().len() > MAX_PASSWORD_BYTES) {
            return Err(AccountError::Invalid(format!("the password is longer than {MAX_PASSWORD_BYTES} bytes")));
        }
        let now = Timestamp::now().as_millisecond();
        self.file.change(|content| {
            let profile = match id {
                Some(id) => content.find(id)?,
                None if content.profiles.len() >= MAX_ACCOUNTS => {
                    return Err(AccountError::Invalid(format!("{MAX_ACCOUNTS} accounts are saved already")));
                }
                None => content.profiles.push_mut(Profile {
                    id: uuid::Uuid::new_v4().to_string(),
                    details: details.clone(),
                    secret: Secret::None,
                    api: None,
                    created_at: now,
                    updated_at: now,
                }),
            };
            let password = match password {
                PasswordChange::Keep if profile.details.is_same_login(&details) => self.open(profile).password,
                PasswordChange::Keep | PasswordChange::Forget => Password::None,
                PasswordChange::Set(password) => Password::Saved(password),
            };
            let kept = profile.api.take().filter(|_| profile.details.is_same_login(&details));
            profile.details = details;
            profile.api = api.applied_to(kept, &self.vault, &profile.owner())?;
            profile.updated_at = now;
            match password {
                Password::None => profile.secret = Secret::None,
                Password::Saved(password) => {
                    profile.secret = Secret::Vault { token: self.vault.seal(&password, &profile.owner())? }
                }
                // The key may yet be restored.
                Password::Unusable => {}
            }
            Ok(self.open(profile))
        })
    }

    pub fn activate(&self, id: Option<&str>) -> Result<Option<Account>, AccountError> {
        self.file.change(|content| {
            let account = id.map(|id| content.find(id).map(|profile| self.open(profile))).transpose()?;
            content.active_profile_id = id.map(str::to_owned);
            Ok(account)
        })
    }

    pub fn remove(&self, id: &str) -> Result<(), AccountError> {
        self.file.change(|content| {
            content.find(id)?;
            content.profiles.retain(|profile| profile.id != id);
            content.active_profile_id.take_if(|active| active == id);
            Ok(())
        })
    }

    fn open(&self, profile: &Profile) -> Account {
        let password = match &profile.secret {
            Secret::None => Password::None,
            Secret::Vault { token } => {
                self.vault.open(token, &profile.owner()).map_or(Password::Unusable, Password::Saved)
            }
        };
        let Profile { id, details, created_at, updated_at, .. } = profile.clone();
        let api = profile.api.as_ref().map(|api| api.open(&self.vault, &profile.owner()));
        Account { id, details, password, api, created_at, updated_at }
    }
}

impl Content {
    fn find(&mut self, id: &str) -> Result<&mut Profile, AccountError> {
        self.profiles.iter_mut().find(|profile| profile.id == id).ok_or(AccountError::NotFound)
    }
}

impl Details {
    pub fn is_same_login(&self, other: &Self) -> bool {
        self.host.eq_ignore_ascii_case(&other.host) && (self.port, &self.username) == (other.port, &other.username)
    }

    /// Trimmed, as it would be saved.
    pub fn checked(self) -> Result<Self, AccountError> {
        let invalid = |problem: &str| Err(AccountError::Invalid(problem.to_owned()));
        let field = |name: &str, value: &str| match value.trim() {
            text if text.is_empty() || text.chars().count() > MAX_FIELD_CHARS || text.contains(char::is_control) => {
                Err(AccountError::Invalid(format!("{name} must be 1 to {MAX_FIELD_CHARS} characters on one line")))
            }
            text => Ok(text.to_owned()),
        };
        let host = field("host", &self.host)?;
        // One colon is a port; an IPv6 address has more.
        if host.contains(['@', '/', ' ']) || host.matches(':').count() == 1 {
            return invalid("host must be a bare name or address, without scheme, user or port");
        }
        if self.port == 0 {
            return invalid("port must be 1 to 65535");
        }
        Ok(Self {
            label: field("label", &self.label)?,
            host,
            port: self.port,
            username: field("username", &self.username)?,
        })
    }
}
