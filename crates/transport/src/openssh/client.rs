//! The state that all connections to `ssh:` hosts share.

use std::sync::Arc;
use std::time::Duration;

use castellan_system::blocking;
use tokio::sync::OnceCell;

use super::passwords::Passwords;
use super::resolver::{self, Resolver};
use super::{Problem, Route, SshError, SshSettings};
use crate::identity::Keyring;

pub struct OpenSsh {
    pub(super) settings: SshSettings,
    /// For a host without a ConnectTimeout.
    pub(super) connect_timeout: Duration,
    resolver: OnceCell<Arc<Resolver>>,
    pub(super) keyring: Keyring,
    pub(super) passwords: Passwords,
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
        self.resolver().await.aliases().await
    }

    /// Reads and runs nothing for an alias that is not enabled.
    pub async fn resolve(&self, alias: &str) -> Result<Arc<Route>, SshError> {
        resolver::check_enabled(&self.settings.hosts, alias).map_err(|problem| problem.at(alias))?;
        self.resolver().await.resolve(alias).await
    }

    pub(super) async fn resolver(&self) -> &Arc<Resolver> {
        let start = || {
            let (settings, patience) = (self.settings.clone(), self.connect_timeout);
            blocking::run(move |_| Arc::new(Resolver::new(&settings, patience)))
        };
        self.resolver.get_or_init(start).await
    }
}
