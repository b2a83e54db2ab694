//! Whether a login could be tried: the key or password, the second factor, and the pause after failures.

use castellan_actors::PasswordSource;
use castellan_policy::consent::visible;
use castellan_transport::api::ApiError;
use castellan_transport::keychain::Keychain;
use castellan_transport::{CodeSource, KeyError, KeySource};

use super::{Check, Verdict};
use crate::cli::variable;
use crate::config::Config;
use crate::server::bastion_login;

pub async fn first_factor(config: &Config) -> Check {
    match &config.credentials.key {
        _ if let Some(slot) = config.keychain_slot().filter(|_| config.logs_in_by_keychain()) => {
            match Keychain::default().read(&slot).await {
                Ok(_) => Verdict::Ok.of("credential", format!("from the system's keychain ({})", slot.name())),
                Err(error) => Verdict::Fail.of("credential", error),
            }
        }
        _ if let Some(api) = config.api.settings() => match &api.credential {
            Some(_) => Verdict::Ok.of("credential", api.describe_credential()),
            None => Verdict::Fail.of("credential", ApiError::NoCredential),
        },
        Some(source) => key(config, source).await,
        None => password(config),
    }
}

fn password(config: &Config) -> Check {
    let is_from_crlf_file = variable("JUMPSERVER_PASSWORD").is_some_and(|password| password.ends_with(['\r', '\n']));
    match config.password_label() {
        Some(_) if is_from_crlf_file => Verdict::Warn
            .of("credential", "JUMPSERVER_PASSWORD ends with a line break, which would be sent too")
            .fix("save the file that sets it with Unix line ends"),
        Some(label) => Verdict::Ok.of("credential", format!("from {} ({label})", config.source("password").as_str())),
        None => Verdict::Warn
            .of("credential", "no password or key, so no login will work unless your MCP client supplies one")
            .fix("run `castellan keychain set`, or set JUMPSERVER_PASSWORD, `identityFile` or `agentKey`"),
    }
}

async fn key(config: &Config, source: &KeySource) -> Check {
    let place = match source {
        KeySource::File { path, .. } => path.display().to_string(),
        KeySource::Agent { .. } => "the SSH agent".to_owned(),
    };
    match tokio::time::timeout(config.connect_timeout, source.check()).await {
        Ok(Ok(fingerprint)) => Verdict::Ok.of("credential", format!("the key {fingerprint} in {place}")),
        Ok(Err(KeyError::Locked(_))) => {
            Verdict::Ok.of("credential", format!("the key in {place}; a person is asked for its passphrase"))
        }
        Ok(Err(error)) => Verdict::Fail.of("credential", error),
        Err(_) => Verdict::Fail.of("credential", format!("{place} gave no key within connectTimeout")),
    }
}

pub fn second_factor(source: &CodeSource) -> Check {
    let detail = match source {
        CodeSource::Totp(_) => "codes are made from the secret of",
        CodeSource::Command(_) => "codes come from",
    };
    Verdict::Ok.of("second factor", format!("{detail} `{}`", source.key()))
}

/// Where the password for `as` and `sudo` would come from. It is not fetched, since that may run a command.
pub fn sudo_password(config: &Config) -> Check {
    let source = match &config.other_user.source {
        None => return Verdict::Ok.of("sudo password", "a person is asked when a host wants one"),
        Some(PasswordSource::Variable(_)) => "the variable that `become.passwordEnv` names".to_owned(),
        Some(PasswordSource::Command(_)) => "`become.passwordCommand`".to_owned(),
        Some(PasswordSource::Keychain { hosts }) => format!("the keychain, for {}", visible(&hosts.join(", "))),
    };
    let is_withheld = config.names_a_bastion() && !config.other_user.through_bastion;
    let exception = if is_withheld { "; behind the bastion a person is asked" } else { "" };
    Verdict::Ok.of("sudo password", format!("from {source}{exception}"))
}

pub async fn pause(config: &Config) -> Option<Check> {
    let paused = bastion_login(config, None).ok().filter(|login| login.credentials.api.is_none())?.pause().await?;
    Some(Verdict::Fail.of("failed logins", paused))
}
