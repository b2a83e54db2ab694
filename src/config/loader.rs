//! Lays flags over variables over the file over the defaults, and keeps what loading finds out on the way.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_transport::web::is_loopback;
use jsonc_parser::ast;
use jsonc_parser::common::Range;
use reqwest::Url;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::check;
use super::directories::Directories;
use super::schema::{Key, Text};
use super::settings::Settings;
use super::{ConfigError, Env, Flags, Origin};

pub(super) struct Loader<'a> {
    pub env: Env<'a>,
    pub flags: &'a Flags,
    pub directories: &'a Directories,
    pub settings: Settings,
    pub warnings: Vec<String>,
    /// Masked wherever they turn up.
    pub secrets: Vec<SecretString>,
    /// Every variable that a key names as holding a secret.
    pub secret_variables: Vec<String>,
}

impl Loader<'_> {
    /// The winning value of a key or a whole section, given what the file says of it. Null is unset.
    pub fn layer(&mut self, path: &str, key: &'static Key, in_file: &Value) -> Result<Value, ConfigError> {
        if key.is_section() {
            let mut section = Map::new();
            for (name, key) in &key.properties {
                let path = if path.is_empty() { name } else { &[path, name].join(".") };
                let value = self.layer(path, key, &in_file[name])?;
                if !value.is_null() {
                    section.insert(name.clone(), value);
                }
            }
            return Ok(section.into());
        }
        let variable = key.variable.as_deref().and_then(|name| Some((name, non_blank(self.env, name)?)));
        let (value, origin) = match (variable, &key.default) {
            (Some((name, text)), _) => self.parse(path, key, text, Origin::Variable(name))?,
            _ if !in_file.is_null() => (in_file.clone(), self.settings.origin(path)),
            (None, Some(Value::String(default))) => self.parse(path, key, default.clone(), Origin::Default)?,
            (None, Some(default)) => self.parse(path, key, default.to_string(), Origin::Default)?,
            (None, None) => (Value::Null, Origin::Default),
        };
        let (value, origin) = self.flags.overriding(path).unwrap_or((value, origin));
        self.settings.record(path, show(self.env, key, &value), origin);
        Ok(value)
    }

    fn parse(&mut self, path: &str, key: &Key, text: String, origin: Origin) -> Result<(Value, Origin), ConfigError> {
        let text = ast::Value::StringLit(ast::StringLit { range: Range::new(0, 0), value: text.into() });
        let value = check::scalar(self, key, &text).map_err(|problem| origin.clone().error(path, problem))?;
        Ok((value.unwrap_or_default(), origin))
    }

    pub fn error(&self, path: &str, problem: impl Display) -> ConfigError {
        self.settings.origin(path).error(path, problem)
    }

    pub fn warn(&mut self, path: &str, problem: impl Display) {
        self.warnings.push(self.error(path, problem).to_string());
    }

    /// Replaces what is shown as a setting's value.
    pub fn show(&mut self, path: &str, value: impl Display) {
        self.settings.record(path, value, self.settings.origin(path));
    }

    /// Makes the value of `key` absolute, and shows it so.
    pub fn path(&mut self, key: &str, path: &Path) -> Result<PathBuf, ConfigError> {
        let path = self.directories.resolve(path).map_err(|problem| self.error(key, problem))?;
        self.show(key, path.display());
        Ok(path)
    }

    /// Whether `name` can be a variable's name. If it looks like a secret pasted in its place, that is a warning.
    pub fn is_variable_name(&mut self, key: &str, name: &str) -> bool {
        let is_pasted = may_be_a_secret(self.env, name);
        if is_pasted {
            self.warn(key, "names no variable that is set; it takes a variable's name, not the secret itself");
        }
        !is_pasted
    }

    /// The secret in the variable that `key` names, trimmed.
    pub fn api_key(&mut self, key: &str, name: &str) -> Option<SecretString> {
        let secret = SecretString::from(self.is_variable_name(key, name).then(|| non_blank(self.env, name))??);
        self.secrets.push(secret.clone());
        Some(secret)
    }

    /// The secret in a variable, exactly as it is.
    pub fn password(&mut self, name: &str) -> Option<SecretString> {
        let secret = SecretString::from((self.env)(name).filter(|value| !value.is_empty())?);
        self.secrets.push(secret.clone());
        Some(secret)
    }

    pub fn warn_if_unprotected(&mut self, key: &str, url: &Url) {
        if url.scheme() == "http" && !is_loopback(url) {
            self.warn(key, "is not https, so the secret, the requests and the answers travel unprotected");
        }
    }
}

fn show(env: Env<'_>, key: &Key, value: &Value) -> String {
    match (key.text, key.items.as_deref(), value) {
        (.., Value::Null) => "(unset)".into(),
        (Text::Secret, ..) => "(set)".into(),
        (Text::Variable, _, Value::String(name)) if may_be_a_secret(env, name) => "(not shown)".into(),
        (Text::Url, _, Value::String(url)) => match Url::parse(url) {
            Ok(url) if url.has_host() => format!("{}{}", url.origin().ascii_serialization(), url.path()),
            _ => "(not a URL)".into(),
        },
        _ if key.unit.is_some() => {
            humantime::format_duration(Duration::deserialize(value).unwrap_or_default()).to_string()
        }
        // Commands in runbooks and rules can hold passwords, so these are only named or counted.
        (.., Value::Object(entries)) if key.entries.is_some() => Vec::from_iter(entries.keys().cloned()).join(", "),
        (_, Some(item), Value::Array(items)) if !item.properties.is_empty() => format!("({} configured)", items.len()),
        // So can a program's arguments.
        (_, Some(item), Value::Array(words)) if item.text == Text::Verbatim && words.len() > 1 => {
            format!("{} and {} arguments", words[0], words.len() - 1)
        }
        (.., Value::String(text)) => text.clone(),
        _ => value.to_string(),
    }
}

/// An HTTP or HTTPS address that holds no secret. `secret_key` is where one belongs.
pub(super) fn web_url(text: &str, secret_key: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("must be a URL that starts with https:// or http://")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(format!("must not hold a user or password; supply the secret by {secret_key}"));
    }
    Ok(url)
}

pub(super) fn non_blank(env: Env<'_>, name: &str) -> Option<String> {
    Some(env(name)?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether what should name a variable looks more like the value that belongs in it.
pub(super) fn may_be_a_secret(env: Env<'_>, name: &str) -> bool {
    let is_conventional = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    !is_conventional && env(name).is_none()
}
