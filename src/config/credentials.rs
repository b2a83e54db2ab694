//! Logging in to the bastion with more than a password.

use std::path::{Path, PathBuf};

use castellan_transport::openssh::DEFAULT_AGENT;
use castellan_transport::{AgentKey, CodeCommand, CodeSource, KeySource, Totp};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::ConfigError;
use super::loader::{Loader, non_blank};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct CredentialKeys {
    /// A private key to log in to the bastion with, instead of the password.
    #[schemars(extend("text" = "path", "mistakenFor" = ["privateKey", "privateKeyPath", "keyFile", "keyPath"]))]
    identity_file: Option<String>,
    /// The variable that holds that key's passphrase. Without it a person is asked.
    #[schemars(extend("text" = "variable"))]
    passphrase_env: Option<String>,
    /// The one key of the SSH agent to log in with: its fingerprint, comment or `.pub` file.
    agent_key: Option<String>,
    /// The bastion's second factor.
    #[schemars(extend("mistakenFor" = ["otp", "totp", "2fa"]))]
    mfa: Mfa,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Mfa {
    /// The variable that holds the TOTP secret, in base32 or as an `otpauth://` URI.
    #[schemars(extend("text" = "variable"))]
    totp_secret_env: Option<String>,
    /// A program that prints a code, and its arguments.
    #[schemars(extend("text" = "verbatim"))]
    command: Option<Vec<String>>,
    /// What to choose if the bastion offers several methods, such as `OTP` or `SMS`.
    #[schemars(extend("derived" = "`OTP`, or a person's choice"))]
    method: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct CredentialSettings {
    pub key: Option<KeySource>,
    /// A command's environment is still empty, as it depends on every other secret.
    pub codes: Option<CodeSource>,
    pub mfa_method: Option<String>,
}

impl CredentialKeys {
    pub fn resolve(&self, loader: &mut Loader<'_>) -> Result<CredentialSettings, ConfigError> {
        let mfa_method = self.mfa.method.clone();
        Ok(CredentialSettings { key: self.key(loader)?, codes: self.mfa.codes(loader)?, mfa_method })
    }

    fn key(&self, loader: &mut Loader<'_>) -> Result<Option<KeySource>, ConfigError> {
        let passphrase = self.passphrase_env.as_ref().and_then(|name| secret(loader, "passphraseEnv", name));
        for (key, text) in [("identityFile", &self.identity_file), ("agentKey", &self.agent_key)] {
            // Refused rather than warned about, because these settings are shown.
            if text.as_ref().is_some_and(|text| text.contains("PRIVATE KEY-----")) {
                return Err(loader.error(key, "must name a key, not hold it"));
            }
        }
        if passphrase.is_some() && self.identity_file.is_none() {
            loader.warn("passphraseEnv", "is not used without `identityFile`");
        }
        match (&self.identity_file, self.agent_key.clone()) {
            (Some(_), Some(_)) => {
                Err(loader.error("agentKey", "cannot be set with `identityFile`; only one key is offered"))
            }
            (Some(file), None) => {
                Ok(Some(KeySource::File { path: loader.path("identityFile", Path::new(file))?, passphrase }))
            }
            (None, Some(name)) => {
                let as_path = loader.directories.resolve(Path::new(&name)).ok();
                let socket =
                    non_blank(loader.env, "SSH_AUTH_SOCK").or(DEFAULT_AGENT.map(str::to_owned)).map(PathBuf::from);
                Ok(Some(KeySource::Agent { socket, key: AgentKey { name, as_path } }))
            }
            (None, None) => Ok(None),
        }
    }
}

impl Mfa {
    fn codes(&self, loader: &mut Loader<'_>) -> Result<Option<CodeSource>, ConfigError> {
        const TOTP: &str = "mfa.totpSecretEnv";
        const COMMAND: &str = "mfa.command";
        let Some(command) = program(loader, COMMAND, self.command.as_deref())? else {
            let text = self.totp_secret_env.as_ref().and_then(|name| secret(loader, TOTP, name));
            let Some(totp) = text.map(|text| text.expose_secret().parse::<Totp>()) else { return Ok(None) };
            let totp = totp.map_err(|problem| loader.error(TOTP, format!("in its variable, {problem}")))?;
            loader.secrets.push(totp.secret_in_base32().into());
            return Ok(Some(CodeSource::Totp(totp)));
        };
        if self.totp_secret_env.is_some() {
            return Err(loader.error(COMMAND, format!("cannot be set with `{TOTP}`")));
        }
        Ok(Some(CodeSource::Command(command)))
    }
}

/// The program that `key` names, with its arguments.
pub(super) fn program(
    loader: &mut Loader<'_>,
    key: &str,
    argv: Option<&[String]>,
) -> Result<Option<CodeCommand>, ConfigError> {
    let mut argv = argv.unwrap_or_default().to_vec();
    let Some(program) = argv.first_mut() else { return Ok(None) };
    if program.starts_with('~') {
        *program = loader.path(key, Path::new(program))?.to_string_lossy().into_owned();
    }
    if program.is_empty() || (program.contains(' ') && !Path::new(program).exists()) {
        return Err(loader.error(key, "takes the program and each of its arguments as a string of its own"));
    }
    // An argument may be the secret itself, so only the program is shown.
    loader.show(key, program);
    Ok(Some(CodeCommand { argv, environment: Vec::new() }))
}

pub(super) fn secret(loader: &mut Loader<'_>, key: &str, variable: &str) -> Option<SecretString> {
    let secret = loader.password(variable);
    if secret.is_none() {
        loader.warn(key, "names no variable that is set, so a person is asked instead; it takes a variable's name");
        // A TOTP secret looks just like a variable's name, so this one is never repeated.
        loader.show(key, "(not shown)");
        loader.secret_variables.retain(|name| name != variable);
    }
    secret
}
