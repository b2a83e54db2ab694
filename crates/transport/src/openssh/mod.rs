//! Hosts of the user's OpenSSH configuration. `ssh -G` says what an alias means; the connection is our own.

mod algorithms;
mod catalogue;
mod dial;
mod error;
mod keys;
mod known_hosts;
mod local;
mod login;
mod options;
mod passwords;
mod patterns;
mod resolver;
mod route;
mod streams;
mod text_file;
mod trust;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use error::{Problem, SshError};
pub use route::Route;
use secrecy::SecretString;
use tokio::sync::OnceCell;

use self::passwords::Passwords;
use self::resolver::Resolver;
use super::identity::Keyring;

/// The default enables no host.
#[derive(Debug, Clone, Default)]
pub struct SshSettings {
    /// Patterns of aliases. One that starts with `!` excludes.
    pub hosts: Vec<String>,
    pub config_file: Option<PathBuf>,
    /// The first that fits a host and has what is needed is used.
    pub credentials: Vec<SshCredential>,
    /// How long a connection without a shell stays open.
    pub idle_timeout: Duration,
    /// All that `Match exec` and ProxyCommand get, and where HOME and SSH_AUTH_SOCK are read.
    pub environment: Vec<(OsString, OsString)>,
}

#[derive(Debug, Clone)]
pub struct SshCredential {
    /// Patterns of aliases and jump hosts.
    pub hosts: Vec<String>,
    pub password: Option<SecretString>,
    pub passphrase: Option<SecretString>,
}

/// What the connections of one process share.
pub struct OpenSsh {
    settings: SshSettings,
    /// For a host without a ConnectTimeout.
    connect_timeout: Duration,
    resolver: OnceCell<Arc<Resolver>>,
    keyring: Keyring,
    passwords: Passwords,
}

impl OpenSsh {
    pub fn new(settings: SshSettings, connect_timeout: Duration) -> Self {
        let passwords = Passwords::new(&settings.credentials);
        Self { settings, connect_timeout, resolver: OnceCell::new(), keyring: Keyring::default(), passwords }
    }

    /// Names that only a wildcard covers are targets too, but cannot be listed.
    pub async fn aliases(&self) -> Result<Vec<String>, Problem> {
        if self.settings.hosts.is_empty() {
            return Ok(Vec::new());
        }
        self.resolver().await?.aliases().await
    }

    /// Reads and runs nothing for an alias that is not enabled.
    pub async fn resolve(&self, alias: &str) -> Result<Arc<Route>, SshError> {
        resolver::check_enabled(&self.settings.hosts, alias).map_err(|problem| problem.at(alias))?;
        self.resolver().await.map_err(|problem| problem.at(alias))?.resolve(alias).await
    }

    async fn resolver(&self) -> Result<&Arc<Resolver>, Problem> {
        let start = || {
            let (settings, patience) = (self.settings.clone(), self.connect_timeout);
            blocking(move || Arc::new(Resolver::new(&settings, patience)))
        };
        self.resolver.get_or_try_init(start).await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Problem> {
    let failed = |error| Problem::Config(format!("the SSH files could not be read: {error}"));
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
