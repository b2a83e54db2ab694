//! Where each value came from, and how it is shown.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::ConfigError;

/// The place to go and fix a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    File { file: Arc<Path>, line: usize },
    Variable(&'static str),
    Flag(&'static str),
    Default,
}

impl Origin {
    pub(super) fn error(self, key: &str, problem: impl Display) -> ConfigError {
        ConfigError::Invalid { origin: self, key: key.to_owned(), problem: problem.to_string() }
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { file, line } => write!(f, "{}, line {line}", file.display()),
            Self::Variable(name) => write!(f, "environment variable {name}"),
            Self::Flag(name) => f.write_str(name),
            Self::Default => f.write_str("default value"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Source {
    Flag,
    Env,
    Config,
    Default,
    /// A saved account.
    Profile,
}

impl Source {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Setting {
    pub key: String,
    /// Never a secret.
    pub value: String,
    pub source: Source,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Settings {
    /// By path, which may reach into a setting, as `deniedTargets[2]` does.
    pub origins: BTreeMap<String, Origin>,
    pub shown: Vec<Setting>,
}

impl Settings {
    pub fn origin(&self, path: &str) -> Origin {
        self.origins.get(path).cloned().unwrap_or(Origin::Default)
    }

    pub fn show(&mut self, key: &str, value: impl Display, source: Source) {
        let setting = Setting { key: key.to_owned(), value: value.to_string(), source };
        match self.shown.iter_mut().find(|shown| shown.key == key) {
            Some(shown) => *shown = setting,
            None => self.shown.push(setting),
        }
    }

    pub fn record(&mut self, key: &str, shown: impl Display, origin: Origin) {
        let source = match origin {
            Origin::File { .. } => Source::Config,
            Origin::Variable(_) => Source::Env,
            Origin::Flag(_) => Source::Flag,
            Origin::Default => Source::Default,
        };
        self.show(key, shown, source);
        self.origins.insert(key.to_owned(), origin);
    }
}
