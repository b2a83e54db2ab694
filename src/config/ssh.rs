//! Hosts of the user's own SSH configuration.

use std::path::PathBuf;

use castellan_transport::openssh::SshCredential;
pub use castellan_transport::openssh::SshSettings;
use secrecy::SecretString;
use serde::Deserialize;

use super::load::Loader;
use super::shape::Shape::{List, Path, Record, Section, Text, Time, VariableName};
use super::shape::{Key, Span, Unit};
use super::{ConfigError, Flags, Origin};

pub(super) const KEYS: &[Key] = &[Key::new("ssh", Section(SSH), "Hosts of your SSH configuration, as `ssh:ALIAS`")];

#[rustfmt::skip]
const SSH: &[Key] = &[
    Key::new("hosts", List(&Text), "Which aliases are targets. `*` and `?` are wildcards, and `!` excludes"),
    Key::new("configFile", Path, "The SSH configuration, as for `ssh -F`").derived("`~/.ssh/config`"),
    Key::new("credentials", List(&Record(CREDENTIAL)), "Secrets for logins that nobody attends"),
    Key::new("idleTimeout", Time(Span::positive(Unit::Minutes)), "How long a connection without a shell stays open")
        .or("10"),
];

#[rustfmt::skip]
const CREDENTIAL: &[Key] = &[
    Key::new("hosts", List(&Text), "Patterns of the aliases and jump hosts that get these secrets").required(),
    Key::new("passwordEnv", VariableName, "The variable that holds their password"),
    Key::new("passphraseEnv", VariableName, "The variable that holds their key's passphrase"),
];

#[derive(Debug, Clone, Default, clap::Args)]
pub struct SshFlags {
    /// Make these aliases of your SSH configuration targets, as ssh:ALIAS. May be repeated; !GLOB excludes
    #[arg(long = "ssh", global = true, value_name = "GLOB")]
    pub ssh_hosts: Vec<String>,
    /// The SSH configuration [default: ~/.ssh/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
}

pub(super) fn load(loader: &mut Loader<'_>, flags: &Flags) -> Result<SshSettings, ConfigError> {
    if !flags.ssh.ssh_hosts.is_empty() {
        loader.values.set("ssh.hosts", flags.ssh.ssh_hosts.as_slice(), Origin::Flag("--ssh"));
    }
    let hosts = patterns(&loader.values.get_or_empty::<Vec<String>>("ssh.hosts")?);
    if let Some(pattern) = hosts.iter().find(|pattern| pattern.contains(['@', ':', '/', '[', '{'])) {
        let problem = format!("\"{}\" fits no alias; give it without `ssh:`, user or port", pattern.escape_debug());
        return Err(loader.values.error("ssh.hosts", format!("{problem}, and with only `*` and `?` as wildcards")));
    }
    let config_file = match (&flags.ssh.ssh_config, loader.values.get::<Option<PathBuf>>("ssh.configFile")?) {
        (Some(file), _) => Some(loader.settle_path("ssh.configFile", file, Origin::Flag("--ssh-config"))?),
        (None, Some(file)) => Some(loader.path("ssh.configFile", file)?),
        (None, None) => None,
    };
    match &config_file {
        Some(_) if hosts.is_empty() => loader.values.warn("ssh.configFile", "enables no host by itself; add --ssh"),
        Some(file) if !file.exists() => loader.values.warn("ssh.configFile", "names a file that does not exist"),
        _ => {}
    }
    let idle_timeout = loader.values.duration("ssh.idleTimeout")?;
    Ok(SshSettings { hosts, config_file, credentials: credentials(loader)?, idle_timeout, environment: Vec::new() })
}

/// Separated by commas or spaces, as OpenSSH's own lists are.
fn patterns(entries: &[String]) -> Vec<String> {
    let words = entries.iter().flat_map(|entry| entry.split([',', ' ']));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn credentials(loader: &mut Loader<'_>) -> Result<Vec<SshCredential>, ConfigError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry {
        hosts: Vec<String>,
        password_env: Option<String>,
        passphrase_env: Option<String>,
    }
    let entries: Vec<Entry> = loader.values.get_or_empty("ssh.credentials")?;
    let convert = |(index, entry): (usize, Entry)| {
        let mut secret = |key: &str, variable: Option<String>| {
            let value = (loader.env)(&variable?).filter(|value| !value.is_empty()).map(SecretString::from);
            if value.is_none() {
                let problem = "names no variable that is set; it takes a variable's name, not the secret itself";
                loader.values.warn(&format!("ssh.credentials[{index}].{key}"), problem);
            }
            loader.secrets.extend(value.clone());
            value
        };
        SshCredential {
            hosts: patterns(&entry.hosts),
            password: secret("passwordEnv", entry.password_env),
            passphrase: secret("passphraseEnv", entry.passphrase_env),
        }
    };
    Ok(entries.into_iter().enumerate().map(convert).collect())
}
