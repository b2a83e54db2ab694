//! A lab's settings, and starting one from them.
#![allow(clippy::double_must_use, reason = "the derived setters repeat what the builder says")]

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fieldwork::Fieldwork;
use tokio::net::TcpListener;

use crate::state::Shared;
use crate::{Asset, Lab, LabError, RuleAction, ssh};

/// The KoKo release to imitate: 2.28, 3.10.20, 4.10.1 or a build of 5.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flavour {
    V2,
    V3,
    #[default]
    V4,
    V5(V5Build),
}

/// Each starts in a full-screen interface. Those with a text mode also show it to a user who has chosen it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum V5Build {
    /// As 5.0.0. It refuses a terminal type that it does not know.
    FullScreenOnly,
    /// As commit 2247f250. Its accounts come in pages.
    TextForUnknownTerminal,
    /// As commit 501740f2, which takes any terminal type.
    TextForSmallWindow,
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

#[derive(Clone)]
pub(crate) struct User {
    pub name: String,
    pub password: String,
}

impl Default for User {
    /// The assets are real shells, so other users of the machine must not be able to guess the password.
    fn default() -> Self {
        Self { name: "alice".into(), password: format!("lab-{:032x}", rand::random::<u128>()) }
    }
}

/// Each field that is not skipped has a setter of the same name. That of a `bool` takes no argument.
#[derive(Clone, Default, Fieldwork)]
#[fieldwork(with(template = "{}"), without)]
#[must_use]
pub struct LabBuilder {
    pub(crate) flavour: Flavour,
    /// Changes how commands are read, and nothing else about the flavour.
    pub(crate) command_source: CommandSource,
    pub(crate) language: Language,
    /// v5's stored preference at the start.
    pub(crate) prefers_text_mode: bool,
    /// Shown in place of the menu. What is typed there is recorded and gets no answer.
    #[field(into)]
    pub(crate) foreign_screen: Option<String>,
    pub(crate) host_key: HostKey,
    /// Delays each direction of the client's link by half of this, without limiting its bandwidth.
    pub(crate) round_trip: Duration,
    /// How long the bastion takes to reach an asset, unless it reuses a connection that is still open.
    pub(crate) dial_delay: Duration,
    /// How long [`Fault::Timeout`](crate::Fault::Timeout) lasts, instead of KoKo's 15 s.
    pub(crate) dial_timeout: Option<Duration>,
    /// The most channels one connection may have open; more get `too many sessions`.
    pub(crate) channel_cap: Option<usize>,
    /// Rows to a page, instead of the terminal's height less 8.
    pub(crate) page_size: Option<usize>,
    /// Demands a TOTP code for this base32 secret after the first factor. Each code works once.
    #[field(into)]
    pub(crate) totp: Option<String>,
    /// How often the code changes, instead of every 30 s. A code stays good for a minute either way.
    pub(crate) totp_step_seconds: Option<u64>,
    /// KoKo's `FORCE_MULTI_AUTH`: the key and then the password. A wrong key or an early password is a partial success.
    pub(crate) key_and_password: bool,
    /// Asks `1. OTP` or `2. SMS` before the code. Both take the TOTP code.
    pub(crate) mfa_menu: bool,
    /// Holds each login until [`Lab::decide_review`].
    pub(crate) login_review: bool,
    /// KoKo's `SFTP_SHOW_HIDDEN_FILE`.
    pub(crate) lists_dot_files: bool,
    /// The user's `suffix` preference: an upload to a name that is taken goes to `NAME_duplicate_SECONDS.EXT`.
    pub(crate) renames_duplicates: bool,
    /// Where the assets' throwaway directories go, instead of the system's temporary folder.
    #[field(into)]
    pub(crate) scratch_folder: Option<PathBuf>,
    #[field(skip)]
    pub(crate) user: User,
    /// Sorted by name at the start, as the menu lists them. An index into this list identifies an asset.
    #[field(skip)]
    pub(crate) assets: Vec<Asset>,
    #[field(skip)]
    pub(crate) rules: Vec<(String, RuleAction)>,
    #[field(skip)]
    pub(crate) authorized_keys: Vec<String>,
}

impl LabBuilder {
    pub fn asset(self, asset: Asset) -> Self {
        self.assets([asset])
    }

    pub fn assets(mut self, assets: impl IntoIterator<Item = Asset>) -> Self {
        self.assets.extend(assets);
        self
    }

    /// The bastion's one user. By default `alice`, with a random password.
    pub fn login(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.user = User { name: user.into(), password: password.into() };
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

    /// Starts the bastion on a free loopback port, on the current Tokio runtime.
    pub async fn start(mut self) -> Result<Lab, LabError> {
        self.assets.iter().try_for_each(Asset::validate)?;
        self.assets.sort_by(|a, b| a.name.cmp(&b.name));
        let shared = Arc::new(Shared::new(self)?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(LabError::Listen)?;
        let port = listener.local_addr().map_err(LabError::Listen)?.port();
        tokio::spawn(ssh::listen(listener, shared.clone()));
        Ok(Lab { shared, port })
    }
}
