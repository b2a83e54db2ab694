//! Configuration: flags win over the environment, which wins over the file, which wins over the defaults.
//!
//! Each key is declared once, in `keys.rs` or in the module of its area; checking, defaults, the JSON Schema and the
//! manual's table follow from that. An area's module also holds its flags, its settings and their loading.

pub mod agents;
mod check;
pub mod clients;
pub mod coordination;
pub mod credentials;
pub mod diag;
pub(crate) mod directories;
mod document;
mod error;
pub mod http;
mod keys;
mod load;
mod local_zone;
mod near_miss;
mod reference;
mod registry;
pub mod routes;
mod shape;
pub mod ssh;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_facts::runbook::Runbook;
use castellan_policy::scope::Scope;
use castellan_policy::{ApprovalMode, Classifier, PermissionMode};
use castellan_transport::Fingerprint;
use jiff::tz::TimeZone;
use secrecy::{ExposeSecret, SecretString};

pub(crate) use self::document::{DIALECT, read_text};
pub use self::error::{ConfigError, Origin};
pub use self::load::is_bare_host;
pub use self::reference::json_schema;
use crate::tools::{Grants, Registry};

/// Looks up an environment variable.
pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A file of this name in the data directory says that a jumpserver-mcp install was imported.
pub const IMPORT_MARKER: &str = "imported.json";
/// Under the home directory: where jumpserver-mcp keeps its accounts.
pub(crate) const PREDECESSOR_FOLDER: &str = ".workbuddy/jumpserver-mcp";

// Not a doc comment: clap would print it as the description of the command that flattens this.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Flags {
    /// Configuration file [default: $JUMPSERVER_MCP_CONFIG, else castellan/config.json in your config directory]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the audit log, host keys and baselines go [default: $CASTELLAN_DATA_DIR, else your state directory]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// READ_ONLY, AUTO or FULL_ACCESS [default: READ_ONLY]
    #[arg(long, global = true, value_name = "MODE")]
    pub mode: Option<PermissionMode>,
    #[command(flatten)]
    pub registry: registry::RegistryFlags,
    #[command(flatten)]
    pub credentials: credentials::CredentialFlags,
    #[command(flatten)]
    pub routes: routes::RouteFlags,
    #[command(flatten)]
    pub ssh: ssh::SshFlags,
    #[command(flatten)]
    pub http: http::HttpFlags,
    #[command(flatten)]
    pub diag: diag::DiagFlags,
    #[command(flatten)]
    pub agents: agents::AgentFlags,
}

/// Validated settings: paths are absolute, patterns compiled and limits applied.
#[derive(Debug, Clone)]
pub struct Config {
    /// The file that was read.
    pub file: Option<PathBuf>,
    /// Where a file is looked for, whether or not there is one.
    pub file_hint: PathBuf,
    pub data_dir: PathBuf,
    pub audit_path: PathBuf,
    pub known_hosts_path: PathBuf,
    pub baselines_dir: PathBuf,
    /// Where the demo keeps accounts and the console's files, so that it never shares the user's.
    pub isolated_in: Option<PathBuf>,
    pub enabled: bool,
    pub host: Option<String>,
    pub port: u16,
    pub username: Option<String>,
    pub password: Option<SecretString>,
    pub host_fingerprint: Option<Fingerprint>,
    pub connect_timeout: Duration,
    pub login_timeout: Duration,
    pub command_timeout: Duration,
    pub enter_timeout: Duration,
    pub idle_timeout: Duration,
    pub asset_cache_ttl: Duration,
    /// `None` waits for as long as the work takes.
    pub reply_within: Option<Duration>,
    pub auto_reconnect: bool,
    pub privileged_read_in_read_only: bool,
    pub require_arm: bool,
    pub enable_audit: bool,
    pub require_audit: bool,
    pub permission_mode: PermissionMode,
    pub approval: ApprovalMode,
    pub scope: Scope,
    pub classifier: Classifier,
    pub time_zone: TimeZone,
    pub time_zone_name: String,
    pub batch_concurrency: usize,
    pub max_sessions: usize,
    pub terminal_scrollback: usize,
    pub asset_groups: Vec<AssetGroup>,
    /// In the file's order.
    pub runbooks: Vec<(String, Runbook)>,
    pub console: ConsoleSettings,
    pub risk_judge: JudgeSettings,
    pub session_id: Option<String>,
    pub registry: Registry,
    /// What a caller may use, unless its bearer token has grants of its own.
    pub grants: Grants,
    pub clients: clients::ClientSettings,
    pub credentials: credentials::CredentialSettings,
    pub routes: routes::RouteSettings,
    pub ssh: ssh::SshSettings,
    pub http: http::HttpSettings,
    pub diag: diag::DiagSettings,
    pub agents: agents::AgentSettings,
    /// Doubtful things that did not stop the start. They hold no secret.
    pub warnings: Vec<String>,
    password_label: Option<String>,
    secrets: Vec<SecretString>,
    settings: Vec<Setting>,
}

impl Config {
    /// Where the value of a key such as `port` or `auditViewer.port` came from when it was loaded.
    pub fn source(&self, key: &str) -> Source {
        self.settings.iter().find(|setting| setting.key == key).map_or(Source::Default, |setting| setting.source)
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
        self.show_from_profile("host", &host);
        self.show_from_profile("port", &port.to_string());
        self.show_from_profile("username", &username);
        (self.host, self.port, self.username) = (Some(host), port, Some(username));
    }

    pub(crate) fn set_account_password(&mut self, label: &str, password: SecretString) {
        self.show_from_profile("password", "(set)");
        (self.password_label, self.password) = (Some(label.to_owned()), Some(password));
    }

    /// Gives up a password that is meant for another login. It stays masked.
    pub(crate) fn withhold_password(&mut self) -> bool {
        if let Some(setting) = self.settings.iter_mut().find(|setting| setting.key == "password") {
            (setting.value, setting.source) = ("(unset)".to_owned(), Source::Default);
        }
        self.secrets.extend(self.password.take());
        self.password_label.take().is_some()
    }

    /// Likewise for the key and the source of MFA codes. Both say whether there was anything to give up.
    pub(crate) fn withhold_key_and_codes(&mut self) -> bool {
        let withheld = std::mem::take(&mut self.credentials);
        withheld.key.is_some() || withheld.codes.is_some()
    }

    fn show_from_profile(&mut self, key: &str, value: &str) {
        if let Some(setting) = self.settings.iter_mut().find(|setting| setting.key == key) {
            (setting.value, setting.source) = (value.to_owned(), Source::Profile);
        }
    }

    /// Every key with the value it was loaded with, fit to show.
    pub fn describe(&self) -> Vec<Setting> {
        self.settings.clone()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Flag,
    Env,
    Config,
    Default,
    /// A saved account.
    Profile,
}

impl Source {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Flag => "flag",
            Self::Env => "env",
            Self::Config => "config",
            Self::Default => "default",
            Self::Profile => "profile",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Setting {
    pub key: String,
    /// Never a secret.
    pub value: String,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AssetGroup {
    pub name: String,
    /// None is blank.
    pub keywords: Vec<String>,
}

/// `auditViewer.*`
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConsoleSettings {
    pub enabled: bool,
    pub port: u16,
    pub auto_open: bool,
    pub stable_url: bool,
    pub port_fallback: bool,
    /// `None` never expires.
    pub token_ttl: Option<Duration>,
    pub allow_credential_write: bool,
    /// Only the tabs that the file shows or hides explicitly.
    pub tabs: BTreeMap<String, bool>,
}

/// `riskJudge.*`
#[derive(Debug, Clone)]
pub struct JudgeSettings {
    pub enabled: bool,
    pub endpoint: String,
    pub model: String,
    /// From the variable, else from the file. The file is read only when the judge is on.
    pub api_key: Option<SecretString>,
    pub timeout: Duration,
    pub cache_ttl: Duration,
    pub redact_network: bool,
    pub auto_allow: AutoAllow,
}

/// `riskJudge.autoAllow.*`
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AutoAllow {
    pub enabled: bool,
    pub min_read_only: f64,
    pub min_confidence: f64,
    pub min_safe_probability: f64,
    pub max_needs_privilege: f64,
    pub max_risk_score: f64,
}

pub(crate) fn is_loopback(url: &reqwest::Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}
