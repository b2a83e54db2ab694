//! Which environment variables a server needs, for the clients that pass on only those that their entry names.

use std::collections::BTreeSet;

use castellan_actors::PasswordSource;
use castellan_transport::KeySource;

use super::directories::Platform;
use super::load::{FILE_VARIABLE, SESSION_VARIABLE};
use super::loader::{may_be_a_secret, non_blank};
use super::schema::{Key, Text};
use super::{Config, Env, PASSWORD_VARIABLE, Source, diag};

/// Settings that no key declares.
const OTHER_SETTINGS: [&str; 4] = [FILE_VARIABLE, SESSION_VARIABLE, diag::DIRECTORIES_VARIABLE, "CASTELLAN_LOG"];
const BASTION_ADDRESS: [&str; 3] = ["JUMPSERVER_HOST", "JUMPSERVER_PORT", "JUMPSERVER_USERNAME"];
const OWN_FOLDERS: [&str; 2] = ["XDG_CONFIG_HOME", "XDG_STATE_HOME"];
/// The keychain and desktop notifications are reached by the session's bus.
const SESSION_BUS: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];
/// Castellan's folders and the user's name come from these. Sockets need `SYSTEMROOT`, and OpenSSH `PROGRAMDATA`.
const WINDOWS: [&str; 8] =
    ["APPDATA", "COMPUTERNAME", "COMSPEC", "LOCALAPPDATA", "PROGRAMDATA", "SYSTEMROOT", "USERNAME", "USERPROFILE"];

/// Names, never values.
#[derive(Debug, Default)]
pub(crate) struct Variables {
    pub secrets: BTreeSet<String>,
    pub settings: BTreeSet<String>,
    /// Those that a desktop session has by itself.
    pub session: BTreeSet<String>,
}

impl Variables {
    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().chain(&self.settings).chain(&self.session).map(String::as_str)
    }
}

impl Config {
    /// The variables that are set and have an effect, that the file names, or that this login cannot do without.
    pub(crate) fn variables(&self, env: Env<'_>, platform: Platform) -> Variables {
        let is_set = |name: &&str| non_blank(env, name).is_some();
        let keys = keys_under(Key::root());
        let wants_bastion =
            self.names_a_bastion() || self.credentials.key.is_some() || self.source("passwordEnv") != Source::Default;

        let is_default =
            |name: &str| keys.iter().any(|key| key.text == Text::Variable && key.default == Some(name.into()));
        let named = self.secret_variables.iter().map(String::as_str).filter(|name| !is_default(name));
        let mut secrets = Vec::from_iter(named.filter(|name| !may_be_a_secret(env, name)));
        let mut settings = Vec::from_iter(keys.iter().filter_map(|key| key.variable.as_deref()));
        settings.extend(OTHER_SETTINGS);
        settings.retain(is_set);
        if wants_bastion {
            secrets.extend(
                [PASSWORD_VARIABLE, &self.keys.api.secret_env, &self.keys.api.token_env].into_iter().filter(is_set),
            );
            secrets.extend(self.missing_secret_variable().filter(|name| !may_be_a_secret(env, name)));
            settings.extend(BASTION_ADDRESS.into_iter().filter(|_| self.host.is_none() || self.username.is_none()));
        }
        let judge_key = self.risk_judge.api_key_env.as_str();
        secrets.extend((self.risk_judge.enabled && !may_be_a_secret(env, judge_key)).then_some(judge_key));

        let mut session = Vec::from_iter(OWN_FOLDERS.into_iter().filter(is_set));
        // A program that gives a local shell may use the agent too, as `tsh` and `git` do.
        if self.has_direct_routes() || matches!(self.credentials.key, Some(KeySource::Agent { .. })) {
            session.push("SSH_AUTH_SOCK");
        }
        let uses_keychain = self.keychain || matches!(self.other_user.source, Some(PasswordSource::Keychain { .. }));
        match platform {
            Platform::Xdg if uses_keychain => session.extend(SESSION_BUS),
            Platform::Xdg if self.notify.desktop => session.extend(SESSION_BUS.into_iter().filter(is_set)),
            Platform::Windows => session.extend(WINDOWS),
            Platform::Xdg | Platform::MacOs => {}
        }
        let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
        Variables { secrets: owned(secrets), settings: owned(settings), session: owned(session) }
    }

    /// The variable that must give the login's secret, because nothing else does.
    pub(crate) fn missing_secret_variable(&self) -> Option<&str> {
        match (&self.api.url, &self.api.key_id) {
            _ if self.keychain => None,
            (Some(_), _) if self.api.credential.is_some() => None,
            (Some(_), Some(_)) => Some(&self.keys.api.secret_env),
            (Some(_), None) => Some(&self.keys.api.token_env),
            (None, _) => (self.password.is_none() && self.credentials.key.is_none()).then_some(&self.password_env),
        }
    }
}

fn keys_under(key: &Key) -> Vec<&Key> {
    key.properties.iter().flat_map(|(_, key)| keys_under(key)).chain([key]).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::config::Flags;

    #[test]
    fn only_what_is_in_use_is_named() {
        let names = |text: &str, set: &[&str], platform| {
            let env = |name: &str| set.contains(&name).then(|| "value".to_owned());
            let config = Config::load_text(Path::new("config.json"), text, &Flags::default(), &env).unwrap();
            Vec::from_iter(config.variables(&env, platform).all()).join(" ")
        };
        let check = |text, set, expected: &str| assert_eq!(names(text, set, Platform::Xdg), expected, "{text}");
        check("{}", &[], "");
        check(r#"{"ssh": {"hosts": ["*"]}}"#, &["JUMPSERVER_PASSWORD", "TYPESAFE_API_KEY"], "SSH_AUTH_SOCK");
        check(r#"{"host": "h", "username": "u"}"#, &[], "JUMPSERVER_PASSWORD");
        check(r#"{"host": "h", "username": "u", "identityFile": "/k"}"#, &[], "");
        check(r#"{"host": "h", "username": "u", "agentKey": "k"}"#, &[], "SSH_AUTH_SOCK");
        check(r#"{"host": "h", "username": "u", "keychain": true}"#, &[], "DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR");
        check(r#"{"username": "u", "api": {"url": "https://h"}}"#, &[], "JUMPSERVER_API_TOKEN");
        check(r#"{"username": "u"}"#, &["JUMPSERVER_HOST"], "JUMPSERVER_PASSWORD JUMPSERVER_HOST");
        check(r#"{"passwordEnv": "PW"}"#, &[], "PW JUMPSERVER_HOST JUMPSERVER_PORT JUMPSERVER_USERNAME");
        assert_eq!(names("{}", &[], Platform::Windows), WINDOWS.join(" "));
    }
}
