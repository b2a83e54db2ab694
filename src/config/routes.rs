//! Shells reached on this machine: `local` and `spawn.NAME`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::ConfigError;
use super::check::join;
use super::loader::Loader;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct RouteSettings {
    /// Enables the target `local`, a shell on this machine.
    #[serde(default)]
    pub local: bool,
    /// Targets `spawn:NAME`: for each name, a program and its arguments that give a shell.
    #[serde(default)]
    #[schemars(extend("text" = "verbatim"))]
    pub spawn: BTreeMap<String, Vec<String>>,
}

impl RouteSettings {
    pub(super) fn check(&self, loader: &Loader<'_>) -> Result<(), ConfigError> {
        for (name, argv) in &self.spawn {
            let problem = if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
                "must be named with letters, digits, `.`, `_` and `-` only"
            } else if argv.first().is_none_or(|program| program.trim().is_empty()) {
                r#"must start with a program, as in ["docker", "exec", "-it", "web", "sh"]"#
            } else {
                continue;
            };
            return Err(loader.error(&join("spawn", name), problem));
        }
        Ok(())
    }
}
