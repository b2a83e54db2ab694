//! Configuration: flags win over the environment, which wins over the file, which wins over the defaults.
//!
//! Each key is one field of [`Keys`] or of a struct inside it. Its type, doc comment and attributes give its parsing,
//! its default, the JSON Schema and its row in the manual.

pub mod agents;
pub mod api;
mod check;
pub mod clients;
mod console;
pub mod coordination;
pub mod credentials;
pub mod diag;
pub(crate) mod directories;
mod document;
mod error;
pub mod files;
mod flags;
#[cfg(test)]
mod generated;
pub mod http;
mod judge;
mod keys;
mod load;
mod loader;
mod local_zone;
mod near_miss;
pub mod notify;
mod other_user;
mod policies;
pub mod record;
pub mod routes;
mod schema;
mod settings;
pub mod ssh;
#[cfg(test)]
mod tests;
pub mod tools;
mod variables;

use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use castellan_actors::Routes;
use castellan_facts::runbook::Runbook;
use castellan_policy::Classifier;
use castellan_policy::policies::Modes;
use castellan_policy::scope::Scope;
use castellan_transport::keychain::Slot;
use jiff::tz::TimeZone;
use secrecy::{ExposeSecret, SecretString};

pub use self::console::ConsoleSettings;
pub(crate) use self::document::{DIALECT, read_text};
pub use self::error::ConfigError;
pub use self::flags::Flags;
pub use self::judge::{AutoAllow, JudgeSettings};
pub use self::keys::{AssetGroup, Keys};
pub use self::load::{FileDigest, is_bare_host};
pub use self::schema::JSON_SCHEMA;
pub use self::settings::{Origin, Setting, Source};
pub use self::tools::Toolset;
pub(crate) use self::variables::Variables;

/// Looks up an environment variable.
pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A file of this name in the data directory says that a jumpserver-mcp install was imported.
pub const IMPORT_MARKER: &str = "imported.json";
/// Under the home directory: where jumpserver-mcp keeps its accounts.
pub(crate) const PREDECESSOR_FOLDER: &str = ".workbuddy/jumpserver-mcp";
pub(crate) const PASSWORD_VARIABLE: &str = "JUMPSERVER_PASSWORD";

/// Validated settings. It dereferences to the declared [`Keys`], and its own fields are what loading makes of the keys
/// that cannot be used as written: paths are absolute, patterns compiled and secrets looked up.
#[derive(Debug, Clone)]
pub struct Config {
    keys: Keys,
    /// The file that was read.
    pub file: Option<PathBuf>,
    /// Of its text, to notice a change by.
    pub file_digest: Option<FileDigest>,
    /// Where a file is looked for, whether or not there is one.
    pub file_hint: PathBuf,
    pub data_dir: PathBuf,
    pub audit_path: PathBuf,
    pub known_hosts_path: PathBuf,
    pub baselines_dir: PathBuf,
    /// Where the demo keeps accounts, changes and the console's files, so that it never shares the user's.
    pub isolated_in: Option<PathBuf>,
    pub modes: Modes,
    pub scope: Scope,
    pub classifier: Classifier,
    pub time_zone: TimeZone,
    pub time_zone_name: String,
    pub batch_concurrency: usize,
    /// No keyword is blank.
    pub asset_groups: Vec<AssetGroup>,
    /// In the file's order.
    pub runbooks: Vec<(String, Runbook)>,
    pub session_id: Option<String>,
    pub toolsets: Vec<Toolset>,
    pub credentials: credentials::CredentialSettings,
    pub api: api::ApiConfig,
    pub other_user: castellan_actors::OtherUser,
    pub notify: notify::NotifySettings,
    pub otel: Option<record::OtelSettings>,
    pub ssh: ssh::SshSettings,
    pub diag: diag::DiagSettings,
    pub agents: agents::AgentSettings,
    /// Every variable that a key names as holding a secret.
    pub secret_variables: Vec<String>,
    /// Doubtful things that did not stop the start. They hold no secret.
    pub warnings: Vec<String>,
    password_label: Option<String>,
    secrets: Vec<SecretString>,
    settings: settings::Settings,
}

impl Deref for Config {
    type Target = Keys;

    fn deref(&self) -> &Keys {
        &self.keys
    }
}

impl DerefMut for Config {
    fn deref_mut(&mut self) -> &mut Keys {
        &mut self.keys
    }
}

impl Config {
    pub fn has(&self, toolset: Toolset) -> bool {
        self.toolsets.contains(&toolset)
    }

    /// Whether any part of a bastion's login is given.
    pub fn names_a_bastion(&self) -> bool {
        self.host.is_some() || self.username.is_some()
    }

    /// Whether neither a bastion nor any other route is set up.
    pub fn has_no_hosts(&self) -> bool {
        !self.names_a_bastion() && !self.has_direct_routes()
    }

    pub fn has_direct_routes(&self) -> bool {
        self.program_routes().has_direct(&self.ssh)
    }

    /// Their programs would inherit no variables.
    pub fn program_routes(&self) -> Routes {
        Routes { local: self.routes.local, spawn: self.routes.spawn.clone(), ..Routes::default() }
    }

    /// The other toolsets are of use on this machine alone.
    pub fn needs_hosts(&self) -> bool {
        [Toolset::Fleet, Toolset::Jumpserver, Toolset::Sessions].into_iter().any(|toolset| self.has(toolset))
    }

    /// What a newcomer without hosts can do, as whole sentences.
    pub fn ways_to_add_hosts(&self) -> [String; 3] {
        [
            "Run `castellan init`, which asks a few questions and sets up SSH hosts or a bastion.".to_owned(),
            format!(
                r#"For the hosts of ~/.ssh/config, pass --ssh '*', or put "ssh": {{"hosts": ["*"]}} in {}."#,
                self.file_hint.display()
            ),
            "For a JumpServer bastion, put host, port and username in that file, or set JUMPSERVER_HOST, \
             JUMPSERVER_PORT, JUMPSERVER_USERNAME and JUMPSERVER_PASSWORD."
                .to_owned(),
        ]
    }

    /// Where the keychain would hold this login's secret: the API's if there is one, else the bastion's password.
    pub fn keychain_slot(&self) -> Option<Slot> {
        match self.api.settings() {
            Some(api) => Some(api.keychain_slot(self.username.as_deref()?)),
            None => self.bastion_slot(),
        }
    }

    pub fn bastion_slot(&self) -> Option<Slot> {
        Some(Slot::Bastion { username: self.username.clone()?, host: self.host.clone()?, port: self.port })
    }

    /// Whether the login depends on the keychain, since nothing else gives its secret.
    pub fn logs_in_by_keychain(&self) -> bool {
        self.keychain
            && match self.api.url {
                Some(_) => self.api.credential.is_none(),
                None => self.password.is_none() && self.credentials.key.is_none(),
            }
    }

    /// A problem with the value at a path such as `tools[2].name`, which names the place where it was given.
    pub fn error(&self, path: &str, problem: impl Display) -> ConfigError {
        self.settings.origin(path).error(path, problem)
    }

    /// Where the value of a key such as `port` or `auditViewer.port` came from when it was loaded.
    pub fn source(&self, key: &str) -> Source {
        self.settings.shown.iter().find(|setting| setting.key == key).map_or(Source::Default, |setting| setting.source)
    }

    /// The name of the variable that supplied the password, or `password` for the file's key.
    pub fn password_label(&self) -> Option<String> {
        self.password_label.clone()
    }

    /// Every configured secret, including those that another source overrides.
    pub fn secrets(&self) -> Vec<String> {
        let all = self.secrets.iter().chain(&self.password).chain(&self.risk_judge.api_key);
        let mut secrets: Vec<String> = all.map(|secret| secret.expose_secret().to_owned()).collect();
        secrets.sort();
        secrets.dedup();
        secrets
    }

    /// Holds saved accounts, and the console's keys and preferences.
    pub fn private_dir(&self) -> &Path {
        self.isolated_in.as_deref().unwrap_or(&self.data_dir)
    }

    /// Lays a saved account over whatever was loaded.
    pub(crate) fn set_account(&mut self, host: String, port: u16, username: String) {
        self.settings.show("host", &host, Source::Profile);
        self.settings.show("port", port, Source::Profile);
        self.settings.show("username", &username, Source::Profile);
        self.host = Some(host);
        self.port = port;
        self.username = Some(username);
    }

    pub(crate) fn set_account_password(&mut self, label: &str, password: SecretString) {
        self.settings.show("password", "(set)", Source::Profile);
        self.password_label = Some(label.to_owned());
        self.password = Some(password);
    }

    pub(crate) fn set_account_api(&mut self, api: api::ApiConfig) {
        self.settings.show("api.url", api.url.as_ref().map_or("(not a URL)", |url| url.as_str()), Source::Profile);
        self.settings.show("api.keyId", api.key_id.as_deref().unwrap_or("(unset)"), Source::Profile);
        self.secrets.extend(api.credential.iter().map(|credential| credential.secret().clone()));
        self.api = api;
    }

    /// Gives up a password that is meant for another login. It stays masked.
    pub(crate) fn withhold_password(&mut self) -> bool {
        self.settings.show("password", "(unset)", Source::Default);
        self.secrets.extend(self.keys.password.take());
        self.password_label.take().is_some()
    }

    /// Likewise for the key and the source of MFA codes. Both say whether there was anything to give up.
    pub(crate) fn withhold_key_and_codes(&mut self) -> bool {
        let withheld = std::mem::take(&mut self.credentials);
        withheld.key.is_some() || withheld.codes.is_some()
    }

    /// Every key with the value it was loaded with, fit to show.
    pub fn describe(&self) -> Vec<Setting> {
        self.settings.shown.clone()
    }
}
