//! `become`: how a shell of another user is had, and where its password comes from.

use castellan_actors::{OtherUser, PasswordSource};
use castellan_terminal::shell::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ConfigError;
use super::credentials::{program, secret};
use super::loader::Loader;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct BecomeKeys {
    /// The program that gives the shell for `as`.
    #[schemars(extend("default" = "sudo"))]
    method: BecomeMethod,
    /// The variable that holds that program's password. Without a source, a person is asked.
    #[schemars(extend("text" = "variable"))]
    password_env: Option<String>,
    /// A program that prints the password on its first line, and its arguments.
    #[schemars(extend("text" = "verbatim"))]
    password_command: Option<Vec<String>>,
    /// Hosts on which the password comes from the system's keychain, such as `ssh:web-*`. `*` and `?` are wildcards.
    #[serde(default)]
    keychain: Vec<String>,
    /// Lets that password be typed through the bastion, where KoKo v3 records it.
    #[serde(default)]
    through_bastion: bool,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum BecomeMethod {
    Sudo,
    Su,
}

impl BecomeKeys {
    /// A command's environment is still empty, as it depends on every other secret.
    pub fn resolve(&self, loader: &mut Loader<'_>) -> Result<OtherUser, ConfigError> {
        const VARIABLE: &str = "become.passwordEnv";
        const COMMAND: &str = "become.passwordCommand";
        const KEYCHAIN: &str = "become.keychain";
        if self.keychain.iter().any(|pattern| pattern.starts_with('!')) {
            return Err(loader.error(KEYCHAIN, "takes no exclusions; name only the hosts that may get the password"));
        }
        let source = match (program(loader, COMMAND, self.password_command.as_deref())?, &self.password_env) {
            (Some(_), Some(_)) => return Err(loader.error(COMMAND, format!("cannot be set with `{VARIABLE}`"))),
            (Some(_), _) | (_, Some(_)) if !self.keychain.is_empty() => {
                return Err(loader.error(KEYCHAIN, format!("cannot be set with `{VARIABLE}` or `{COMMAND}`")));
            }
            (None, None) if !self.keychain.is_empty() => {
                Some(PasswordSource::Keychain { hosts: self.keychain.clone() })
            }
            (Some(command), None) => Some(PasswordSource::Command(command)),
            (None, variable) => {
                variable.as_ref().and_then(|name| secret(loader, VARIABLE, name)).map(PasswordSource::Variable)
            }
        };
        if let Some(PasswordSource::Variable(password)) = &source
            && secrecy::ExposeSecret::expose_secret(password).contains(char::is_control)
        {
            return Err(loader.error(VARIABLE, "its variable holds a line break or another control character"));
        }
        let method = match self.method {
            BecomeMethod::Sudo => Method::Sudo,
            BecomeMethod::Su => Method::Su,
        };
        Ok(OtherUser { method, source, through_bastion: self.through_bastion })
    }
}
