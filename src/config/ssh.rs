//! Hosts of the user's own SSH configuration.

use std::path::PathBuf;
use std::time::Duration;

use castellan_transport::openssh::SshCredential;
pub use castellan_transport::openssh::SshSettings;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ConfigError;
use super::loader::Loader;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SshKeys {
    /// Which aliases are targets. `*` and `?` are wildcards, and `!` excludes.
    #[serde(default)]
    hosts: Vec<String>,
    /// The SSH configuration, as for `ssh -F`.
    #[schemars(extend("text" = "path", "derived" = "`~/.ssh/config`"))]
    config_file: Option<PathBuf>,
    /// Secrets for logins that nobody attends.
    #[serde(default)]
    credentials: Vec<Credential>,
    /// How long a connection without a shell stays open.
    #[schemars(extend("unit" = "minutes", "default" = 10))]
    idle_timeout: Duration,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Credential {
    /// Patterns of the aliases and jump hosts that get these secrets.
    hosts: Vec<String>,
    /// The variable that holds their password.
    #[schemars(extend("text" = "variable"))]
    password_env: Option<String>,
    /// The variable that holds their key's passphrase.
    #[schemars(extend("text" = "variable"))]
    passphrase_env: Option<String>,
}

impl SshKeys {
    pub fn resolve(&self, loader: &mut Loader<'_>) -> Result<SshSettings, ConfigError> {
        let hosts = patterns(&self.hosts);
        if let Some(pattern) = hosts.iter().find(|pattern| pattern.contains(['@', ':', '/', '[', '{'])) {
            let problem = format!("\"{}\" fits no alias; give it without `ssh:`, user or port", pattern.escape_debug());
            return Err(loader.error("ssh.hosts", format!("{problem}, and with only `*` and `?` as wildcards")));
        }
        let given = loader.flags.ssh_config.as_ref().or(self.config_file.as_ref());
        let config_file = given.map(|file| loader.path("ssh.configFile", file)).transpose()?;
        match &config_file {
            Some(_) if hosts.is_empty() => loader.warn("ssh.configFile", "enables no host by itself; add --ssh"),
            Some(file) if !file.exists() => loader.warn("ssh.configFile", "names a file that does not exist"),
            _ => {}
        }
        let credentials = self.credentials.iter().enumerate().map(|(index, entry)| entry.resolve(loader, index));
        let credentials = credentials.collect();
        Ok(SshSettings { hosts, config_file, credentials, idle_timeout: self.idle_timeout, environment: Vec::new() })
    }
}

impl Credential {
    fn resolve(&self, loader: &mut Loader<'_>, index: usize) -> SshCredential {
        let mut secret = |key: &str, variable: &Option<String>| {
            let secret = loader.password(variable.as_ref()?);
            if secret.is_none() {
                let problem = "names no variable that is set; it takes a variable's name, not the secret itself";
                loader.warn(&format!("ssh.credentials[{index}].{key}"), problem);
            }
            secret
        };
        SshCredential {
            hosts: patterns(&self.hosts),
            password: secret("passwordEnv", &self.password_env),
            passphrase: secret("passphraseEnv", &self.passphrase_env),
        }
    }
}

/// Separated by commas or spaces, as OpenSSH's own lists are.
fn patterns(entries: &[String]) -> Vec<String> {
    let words = entries.iter().flat_map(|entry| entry.split([',', ' ']));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
