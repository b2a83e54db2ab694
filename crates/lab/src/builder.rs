//! A lab's settings, and starting one from them.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use russh::keys::PublicKey;
use tokio::net::TcpListener;

use crate::host::Hosts;
use crate::koko::rules::Rules;
use crate::ssh::totp::{STEP_SECONDS, Totp};
use crate::state::Shared;
use crate::{Asset, Lab, LabError, RuleAction, ssh};

/// The KoKo release to imitate: 2.28, 3.10.20 or 4.10.1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flavour {
    V2,
    V3,
    #[default]
    V4,
}

/// Where the bastion finds the command that it filters and audits. Each way has its own blind spots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CommandSource {
    /// The output since the line's first key, as up to 3.10.20 and 4.10.4.
    #[default]
    Echo,
    /// The cursor's row and the typed bytes, as from 3.10.21 and 4.10.5 on.
    CursorRow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    Chinese,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostKey {
    #[default]
    Ed25519,
    Rsa,
}

/// The settings that need no checking.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub flavour: Flavour,
    pub command_source: CommandSource,
    pub language: Language,
    pub username: String,
    pub password: String,
    pub host_key: HostKey,
    pub round_trip: Duration,
    pub dial_delay: Duration,
    pub dial_timeout: Duration,
    pub channel_cap: Option<usize>,
    pub page_size: Option<usize>,
    pub totp_step_seconds: u64,
    pub key_and_password: bool,
    pub mfa_menu: bool,
    pub login_review: bool,
}

/// Everything that is fixed once the lab runs.
pub(crate) struct Setup {
    pub settings: Settings,
    /// Sorted by name, as the menu lists them. An index into this list identifies an asset.
    pub assets: Vec<Asset>,
    pub rules: Rules,
    pub authorized_keys: Vec<PublicKey>,
    pub totp: Option<Totp>,
}

#[derive(Clone)]
#[must_use]
pub struct LabBuilder {
    settings: Settings,
    port: u16,
    assets: Vec<Asset>,
    rules: Vec<(String, RuleAction)>,
    authorized_keys: Vec<String>,
    totp_secret: Option<String>,
}

impl LabBuilder {
    pub(crate) fn new() -> Self {
        let settings = Settings {
            username: "alice".into(),
            // The assets are real shells, so other users of the machine must not be able to guess this.
            password: format!("lab-{:032x}", rand::random::<u128>()),
            dial_timeout: Duration::from_secs(15),
            totp_step_seconds: STEP_SECONDS,
            ..Settings::default()
        };
        Self { settings, port: 0, assets: vec![], rules: vec![], authorized_keys: vec![], totp_secret: None }
    }

    pub fn asset(self, asset: Asset) -> Self {
        self.assets([asset])
    }

    pub fn assets(mut self, assets: impl IntoIterator<Item = Asset>) -> Self {
        self.assets.extend(assets);
        self
    }

    pub fn flavour(mut self, flavour: Flavour) -> Self {
        self.settings.flavour = flavour;
        self
    }

    /// Changes how commands are read, and nothing else about the flavour.
    pub fn command_source(mut self, source: CommandSource) -> Self {
        self.settings.command_source = source;
        self
    }

    pub fn language(mut self, language: Language) -> Self {
        self.settings.language = language;
        self
    }

    /// The bastion's one user. By default `alice`, with a random password.
    pub fn login(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        (self.settings.username, self.settings.password) = (user.into(), password.into());
        self
    }

    pub fn host_key(mut self, kind: HostKey) -> Self {
        self.settings.host_key = kind;
        self
    }

    /// Delays each direction of the client's link by half of this, without limiting its bandwidth.
    pub fn round_trip(mut self, delay: Duration) -> Self {
        self.settings.round_trip = delay;
        self
    }

    /// How long the bastion takes to reach an asset, unless it reuses a connection that is still open.
    pub fn dial_delay(mut self, delay: Duration) -> Self {
        self.settings.dial_delay = delay;
        self
    }

    /// How long [`Fault::Timeout`](crate::Fault::Timeout) lasts. By default KoKo's 15 s.
    pub fn dial_timeout(mut self, timeout: Duration) -> Self {
        self.settings.dial_timeout = timeout;
        self
    }

    /// The most channels one connection may have open; more get `too many sessions`.
    pub fn channel_cap(mut self, cap: usize) -> Self {
        self.settings.channel_cap = Some(cap);
        self
    }

    /// Rows to a page, instead of the terminal's height less 8.
    pub fn page_size(mut self, rows: usize) -> Self {
        self.settings.page_size = Some(rows);
        self
    }

    /// The loopback port. By default a free one.
    pub fn port(mut self, port: u16) -> Self {
        self.port = port;
        self
    }

    /// A command rule, matched without regard to case. Plain words (`rm`, `systemctl stop`) match as JumpServer's
    /// command rules do; a pattern with any regular-expression syntax is used as written.
    pub fn rule(mut self, pattern: impl Into<String>, action: RuleAction) -> Self {
        self.rules.push((pattern.into(), action));
        self
    }

    /// Accepts this public key, given as a line of `authorized_keys`, as well as the password.
    pub fn authorized_key(mut self, openssh_line: impl Into<String>) -> Self {
        self.authorized_keys.push(openssh_line.into());
        self
    }

    /// Demands a TOTP code for this base32 secret after the first factor. Each code works once.
    pub fn totp(mut self, base32_secret: impl Into<String>) -> Self {
        self.totp_secret = Some(base32_secret.into());
        self
    }

    /// How often the code changes, instead of every 30 s. A code stays good for a minute either way.
    pub fn totp_step_seconds(mut self, seconds: u64) -> Self {
        self.settings.totp_step_seconds = seconds.max(1);
        self
    }

    /// KoKo's `FORCE_MULTI_AUTH`: the key and then the password. A wrong key or an early password is a partial success.
    pub fn key_and_password(mut self) -> Self {
        self.settings.key_and_password = true;
        self
    }

    /// Asks `1. OTP` or `2. SMS` before the code. Both take the TOTP code.
    pub fn mfa_menu(mut self) -> Self {
        self.settings.mfa_menu = true;
        self
    }

    /// Holds each login until [`Lab::decide_review`].
    pub fn login_review(mut self) -> Self {
        self.settings.login_review = true;
        self
    }

    /// Starts the bastion on the current Tokio runtime.
    pub async fn start(mut self) -> Result<Lab, LabError> {
        self.assets.iter().try_for_each(Asset::validate)?;
        self.assets.sort_by(|a, b| a.name.cmp(&b.name));
        let parse_key = |line: &String| PublicKey::from_openssh(line.trim());
        let authorized_keys: Result<_, _> = self.authorized_keys.iter().map(parse_key).collect();
        let step_seconds = self.settings.totp_step_seconds;
        let setup = Setup {
            settings: self.settings,
            assets: self.assets,
            rules: Rules::compile(&self.rules)?,
            authorized_keys: authorized_keys.map_err(|error| LabError::AuthorizedKey(error.to_string()))?,
            totp: self.totp_secret.as_deref().map(|secret| Totp::new(secret, step_seconds)).transpose()?,
        };
        let host_key = ssh::generate_host_key(setup.settings.host_key)?;
        let cannot_listen = |source| LabError::Listen { port: self.port, source };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await.map_err(cannot_listen)?;
        let port = listener.local_addr().map_err(cannot_listen)?.port();
        let shared = Arc::new(Shared::new(setup, Hosts::new().map_err(LabError::Directory)?, host_key));
        tokio::spawn(ssh::listen(listener, shared.clone()));
        Ok(Lab { shared, port })
    }
}
