//! The Settings tab: values and their sources, host keys, tab switches and saved accounts.

use std::collections::BTreeMap;
use std::path::Path;

use axum::{Extension, Json};
use castellan_policy::redact::Weakness;
use castellan_system::blocking;
use castellan_system::private_file::load_json;
use secrecy::ExposeSecret;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::actions::ById;
use super::error::{Answer, ApiError, Posted, Problem};
use super::guard::VerifiedToken;
use super::wire::{self, DONE, Done, Integrity, StoreHealth, TabSource};
use super::{Console, ConsoleState, Role};
use crate::config::{Config, Setting};
use crate::login::mask_saved_password;
use crate::rules::LIVE_KEYS;
use crate::store::account_api::ApiChange;
use crate::store::accounts::{Account, AccountError, Accounts, Details, PasswordChange};
use crate::store::preferences::{ALWAYS_VISIBLE, Preferences, TABS};
use crate::store::private::StoreError;
use crate::tools::Toolset;

const CONNECTION_KEYS: [&str; 4] = ["host", "port", "username", "password"];

pub async fn get(console: ConsoleState, Extension(verified): Extension<VerifiedToken>) -> Json<wire::Settings> {
    let login = console.server.login();
    let view = move || {
        let config = &login.config;
        let now = console.server.rules().config().describe();
        let in_force = |setting: Setting| {
            let is_live = LIVE_KEYS.contains(&setting.key.as_str());
            now.iter().find(|new| is_live && new.key == setting.key).cloned().unwrap_or(setting)
        };
        let (connection, policy): (Vec<_>, Vec<_>) = config
            .describe()
            .into_iter()
            .map(in_force)
            .partition(|setting| CONNECTION_KEYS.contains(&setting.key.as_str()));
        // The model holds a view link, and must get no hint at the password.
        let password = config.password.as_ref().filter(|_| verified.pass.role == Role::Operator);
        wire::Settings {
            connection,
            policy,
            config_file: config.file.as_ref().map(|file| file.display().to_string()),
            warnings: config
                .warnings
                .iter()
                .cloned()
                .chain(console.key_problem())
                .chain(console.server.problems())
                .collect(),
            weak_password: password.and_then(|password| Weakness::of(password.expose_secret())),
            known_hosts: known_hosts(&config.known_hosts_path),
            accounts: accounts(&console, login.account_id.clone()),
            console_tabs: tabs(config),
        }
    };
    Json(blocking::run(move |_| view()).await)
}

/// A store's content, empty if it is corrupt.
fn with_health<T: Default>(path: &Path, loaded: Result<T, impl ToString>) -> (T, StoreHealth) {
    let problem = loaded.as_ref().err().map(ToString::to_string);
    let integrity = if problem.is_some() { Integrity::Corrupt } else { Integrity::Ok };
    (loaded.unwrap_or_default(), StoreHealth { integrity, problem, store_path_hint: path.display().to_string() })
}

fn known_hosts(path: &Path) -> wire::KnownHosts {
    #[derive(Default, Deserialize)]
    struct Store {
        hosts: BTreeMap<String, Value>,
    }
    let (store, health) = with_health(path, load_json::<Store>(path, 1));
    let rows = store.unwrap_or_default().hosts.into_iter().map(|(host, entry)| {
        let text = |name: &str| entry[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        wire::KnownHost {
            host,
            algorithm: text("algorithm"),
            fingerprint: text("fingerprint").unwrap_or_default(),
            first_seen_at: text("firstSeenAt"),
            source: text("source"),
        }
    });
    wire::KnownHosts { health, hosts: rows.collect() }
}

fn accounts(console: &Console, active_profile_id: Option<String>) -> wire::Accounts {
    let store = Accounts::in_directory(console.config().private_dir());
    let (profiles, health) = with_health(store.path(), store.list());
    let allow_credential_write = console.may_write_accounts().is_ok();
    wire::Accounts { health, profiles, active_profile_id, allow_credential_write }
}

fn tabs(config: &Config) -> wire::Tabs {
    let store = Preferences::in_directory(config.private_dir());
    let (hidden_here, health) = with_health(store.path(), store.hidden_tabs());
    let mut tabs = wire::Tabs { health, visible: Vec::new(), hidden: Vec::new(), sources: BTreeMap::new() };
    let is_offered = |tab: &&str| match *tab {
        "agents" => config.has(Toolset::Agents),
        "changes" => config.has(Toolset::Fleet),
        _ => true,
    };
    for tab in TABS.into_iter().filter(is_offered) {
        let (is_visible, source) = match config.console.tabs.get(tab) {
            _ if tab == ALWAYS_VISIBLE => (true, TabSource::Always),
            Some(is_visible) => (*is_visible, TabSource::Config),
            None if hidden_here.iter().any(|other| other == tab) => (false, TabSource::Local),
            None => (true, TabSource::Default),
        };
        if is_visible { &mut tabs.visible } else { &mut tabs.hidden }.push(tab);
        tabs.sources.insert(tab, source);
    }
    tabs
}

#[derive(Deserialize)]
pub struct TabSwitch {
    id: String,
    hidden: bool,
}

pub async fn switch_tab(
    console: ConsoleState,
    Posted(TabSwitch { id, hidden }): Posted<TabSwitch>,
) -> Answer<wire::TabSwitched> {
    if !TABS.contains(&id.as_str()) {
        return Err(Problem::InvalidArgument.because(format!("id must be one of {}", TABS.join(", "))));
    }
    if id == ALWAYS_VISIBLE && hidden {
        return Err(Problem::TabAlwaysVisible.because("the settings tab cannot be hidden"));
    }
    blocking::run(move |_| {
        let saved = Preferences::in_directory(console.config().private_dir()).set_hidden(&id, hidden);
        saved.map_err(|error| match error {
            StoreError::Unreadable { .. } => Problem::PrefsFileUnreadable.because(error),
            StoreError::Unwritable { .. } => Problem::PrefsWriteFailed.because(error),
        })?;
        console.settings_changed.send_replace(());
        Ok(Json(wire::TabSwitched { tabs: tabs(console.config()), done: DONE }))
    })
    .await
}

/// Tells a null from an absent field.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

#[derive(Deserialize)]
pub struct Save {
    id: Option<String>,
    #[serde(flatten)]
    details: Details,
    /// Not typed, so that a parse error cannot quote it.
    #[serde(default, deserialize_with = "present")]
    password: Option<Value>,
    #[serde(default, deserialize_with = "present")]
    api: Option<Value>,
}

fn api_change(api: Option<Value>) -> Result<ApiChange, ApiError> {
    let Some(api) = api else { return Ok(ApiChange::Keep) };
    let text = |name: &str| api[name].as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
    match text("url") {
        Some(url) => Ok(ApiChange::Set { url, key_id: text("keyId"), secret: text("secret").map(Into::into) }),
        None if api.is_null() => Ok(ApiChange::Forget),
        None => Err(Problem::InvalidArgument.because("api must be null, or an object with the API's address as url")),
    }
}

pub async fn save_account(console: ConsoleState, Posted(save): Posted<Save>) -> Answer<wire::AccountSaved> {
    console.may_write_accounts()?;
    let password = match save.password {
        None => PasswordChange::Keep,
        Some(Value::Null) => PasswordChange::Forget,
        Some(Value::String(password)) if password.is_empty() => PasswordChange::Keep,
        Some(Value::String(password)) => PasswordChange::Set(password.into()),
        Some(_) => return Err(Problem::InvalidArgument.because("password must be a string or null")),
    };
    let api = api_change(save.api)?;
    let _alone = console.changing_accounts.lock().await;
    let account =
        console.change_accounts(move |store| store.save(save.id.as_deref(), save.details, password, api)).await?;
    mask_saved_password(&account, &console.server.core().settings().redactor);
    let id = account.id.clone();
    if console.server.login().account_id.as_ref() == Some(&id) {
        console.server.update_account(account).await?;
        console.settings_changed.send_replace(());
    }
    Ok(Json(wire::AccountSaved { done: DONE, id }))
}

#[derive(Deserialize)]
pub struct Activate {
    /// Required, so that an empty body does not switch accounts.
    #[serde(deserialize_with = "Option::deserialize")]
    id: Option<String>,
}

pub async fn activate_account(console: ConsoleState, Posted(Activate { id }): Posted<Activate>) -> Answer<Done> {
    let _alone = console.changing_accounts.lock().await;
    let account = console.change_accounts(move |store| store.activate(id.as_deref())).await?;
    console.switch_account(account).await?;
    Ok(Json(DONE))
}

pub async fn remove_account(console: ConsoleState, Posted(ById { id }): Posted<ById>) -> Answer<Done> {
    console.may_write_accounts()?;
    let _alone = console.changing_accounts.lock().await;
    let is_in_use = console.server.login().account_id.as_ref() == Some(&id);
    console.change_accounts(move |store| store.remove(&id)).await?;
    if is_in_use {
        console.switch_account(None).await?;
    }
    Ok(Json(DONE))
}

impl Console {
    fn may_write_accounts(&self) -> Result<(), ApiError> {
        let refuse = |why| Err(Problem::CredentialWriteDisabled.because(why));
        match (self.server.is_demo(), self.config().console.allow_credential_write) {
            (true, _) => refuse("the demo reaches only its built-in bastion"),
            (false, false) => refuse("auditViewer.allowCredentialWrite is false"),
            (false, true) => Ok(()),
        }
    }

    async fn change_accounts<T: Send + 'static>(
        &self,
        change: impl FnOnce(Accounts) -> Result<T, AccountError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let store = Accounts::in_directory(self.config().private_dir());
        let changed = blocking::run(move |_| change(store)).await.map_err(|error| match error {
            AccountError::Invalid(_) => Problem::InvalidArgument.because(error),
            AccountError::NotFound => Problem::ProfileNotFound.because(error),
            AccountError::Store(StoreError::Unreadable { .. }) => Problem::ProfilesFileUnreadable.because(error),
            AccountError::Store(StoreError::Unwritable { .. }) => Problem::AccountWriteFailed.because(error),
        })?;
        self.settings_changed.send_replace(());
        Ok(changed)
    }

    async fn switch_account(&self, account: Option<Account>) -> Result<(), ApiError> {
        self.server.switch_account(account).await?;
        self.settings_changed.send_replace(());
        Ok(())
    }
}
