//! The state that all connections to `ssh:` hosts share.

use std::sync::Mutex;
use std::time::Duration;

use castellan_system::blocking;
use tokio::sync::{OnceCell, Semaphore};

use super::SshSettings;
use super::local::Local;
use super::passwords::Passwords;
use super::resolver::{Answers, Checked};
use crate::identity::Keyring;

/// `ssh -G` processes at a time.
const MAX_RUNNING: usize = 16;
/// Proxies that log in with `ssh` at a time. By default sshd starts to drop connections when ten are logging in.
const MAX_PROXY_LOGINS: usize = 8;

pub struct OpenSsh {
    pub(super) settings: SshSettings,
    /// For `ssh -G`, and for a host without a ConnectTimeout.
    pub(super) connect_timeout: Duration,
    local: OnceCell<Local>,
    pub(super) running: Semaphore,
    pub(super) proxy_logins: Semaphore,
    pub(super) catalogue: tokio::sync::Mutex<Option<Checked>>,
    pub(super) answers: Mutex<Answers>,
    pub(super) keyring: Keyring,
    pub(super) passwords: Passwords,
}

impl OpenSsh {
    pub fn new(settings: SshSettings, connect_timeout: Duration) -> Self {
        Self {
            passwords: Passwords::new(&settings.credentials),
            settings,
            connect_timeout,
            local: OnceCell::new(),
            running: Semaphore::new(MAX_RUNNING),
            proxy_logins: Semaphore::new(MAX_PROXY_LOGINS),
            catalogue: tokio::sync::Mutex::default(),
            answers: Mutex::default(),
            keyring: Keyring::default(),
        }
    }

    pub(super) async fn local(&self) -> &Local {
        let look_up = || {
            let environment = self.settings.environment.clone();
            blocking::run(move |_| Local::new(environment))
        };
        self.local.get_or_init(look_up).await
    }
}
