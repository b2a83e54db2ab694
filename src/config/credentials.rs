//! Logging in to the bastion with more than a password.

use std::path::{Path, PathBuf};

use castellan_transport::{AgentKey, CodeCommand, CodeSource, KeySource, Totp};
use secrecy::SecretString;

use super::load::Loader;
use super::shape::Shape::{List, Section, Text, VariableName, Verbatim};
use super::shape::{Key, Shape};
use super::values::non_blank;
use super::{ConfigError, Flags};

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    Key::new("identityFile", Shape::Path, "A private key to log in to the bastion with, instead of the password")
        .mistaken_for(&["privateKey", "privateKeyPath", "keyFile", "keyPath"]),
    Key::new("passphraseEnv", VariableName, "The variable that holds that key's passphrase. Without it a person is asked"),
    Key::new("agentKey", Text, "The one key of the SSH agent to log in with: its fingerprint, comment or `.pub` file"),
    Key::new("mfa", Section(MFA), "The bastion's second factor").mistaken_for(&["otp", "totp", "2fa"]),
];

#[rustfmt::skip]
const MFA: &[Key] = &[
    Key::new("totpSecretEnv", VariableName, "The variable that holds the TOTP secret, in base32 or as an `otpauth://` URI"),
    Key::new("command", List(&Verbatim), "A program that prints a code, and its arguments"),
    Key::new("method", Text, "What to choose if the bastion offers several methods, such as `OTP` or `SMS`")
        .derived("`OTP`, or a person's choice"),
];

#[derive(Debug, Clone, Default, clap::Args)]
pub struct CredentialFlags {}

#[derive(Debug, Clone, Default)]
pub struct CredentialSettings {
    pub key: Option<KeySource>,
    /// A command's environment is still empty, as it depends on every other secret.
    pub codes: Option<CodeSource>,
    pub mfa_method: Option<String>,
}

pub(super) fn load(loader: &mut Loader<'_>, _: &Flags) -> Result<CredentialSettings, ConfigError> {
    Ok(CredentialSettings { key: key(loader)?, codes: codes(loader)?, mfa_method: loader.values.get("mfa.method")? })
}

fn key(loader: &mut Loader<'_>) -> Result<Option<KeySource>, ConfigError> {
    let passphrase = secret(loader, "passphraseEnv")?.map(SecretString::from);
    let (file, in_agent): (Option<PathBuf>, Option<String>) =
        (loader.values.get("identityFile")?, loader.values.get("agentKey")?);
    for (key, text) in [("identityFile", file.as_deref().and_then(Path::to_str)), ("agentKey", in_agent.as_deref())] {
        // Refused rather than warned about, because these settings are shown.
        if text.is_some_and(|text| text.contains("PRIVATE KEY-----")) {
            return Err(loader.values.error(key, "must name a key, not hold it"));
        }
    }
    if passphrase.is_some() && file.is_none() {
        loader.values.warn("passphraseEnv", "is not used without `identityFile`");
    }
    match (file, in_agent) {
        (Some(_), Some(_)) => {
            Err(loader.values.error("agentKey", "cannot be set with `identityFile`; only one key is offered"))
        }
        (Some(path), None) => Ok(Some(KeySource::File { path: loader.path("identityFile", path)?, passphrase })),
        (None, Some(name)) => {
            let as_path = loader.directories.resolve(Path::new(&name)).ok();
            let socket = non_blank(loader.env, "SSH_AUTH_SOCK").map(PathBuf::from);
            Ok(Some(KeySource::Agent { socket, key: AgentKey { name, as_path } }))
        }
        (None, None) => Ok(None),
    }
}

fn codes(loader: &mut Loader<'_>) -> Result<Option<CodeSource>, ConfigError> {
    const TOTP: &str = "mfa.totpSecretEnv";
    const COMMAND: &str = "mfa.command";
    let mut argv: Vec<String> = loader.values.get_or_empty(COMMAND)?;
    let Some(program) = argv.first_mut() else {
        let Some(text) = secret(loader, TOTP)? else { return Ok(None) };
        let totp: Totp =
            text.parse().map_err(|problem| loader.values.error(TOTP, format!("in its variable, {problem}")))?;
        loader.secrets.push(totp.secret_in_base32().into());
        return Ok(Some(CodeSource::Totp(totp)));
    };
    if loader.values.get::<Option<String>>(TOTP)?.is_some() {
        return Err(loader.values.error(COMMAND, format!("cannot be set with `{TOTP}`")));
    }
    if program.starts_with('~') {
        let path = loader.directories.resolve(Path::new(program));
        *program = path.map_err(|problem| loader.values.error(COMMAND, problem))?.to_string_lossy().into_owned();
    }
    if program.is_empty() || (program.contains(' ') && !Path::new(program).exists()) {
        return Err(loader.values.error(COMMAND, "takes the program and each of its arguments as a string of its own"));
    }
    // An argument may be the secret itself, so only the program is shown.
    loader.values.set(COMMAND, program.as_str(), loader.values.origin(COMMAND));
    Ok(Some(CodeSource::Command(CodeCommand { argv, environment: Vec::new() })))
}

/// The value of the variable that `key` names.
fn secret(loader: &mut Loader<'_>, key: &str) -> Result<Option<String>, ConfigError> {
    let name: Option<String> = loader.values.get(key)?;
    let value = name.as_deref().and_then(loader.env).filter(|value| !value.is_empty());
    if name.is_some() && value.is_none() {
        // A TOTP secret looks just like a variable's name, so this one is never repeated.
        loader
            .values
            .warn(key, "names no variable that is set, so a person is asked instead; it takes a variable's name");
        loader.values.set(key, "(not shown)", loader.values.origin(key));
    }
    loader.secrets.extend(value.as_deref().map(SecretString::from));
    Ok(value)
}
