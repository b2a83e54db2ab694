//! Which SSH hosts are enabled, and the secrets for them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;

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
