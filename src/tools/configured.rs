//! The tools that a configuration offers, and who may use them.

use std::collections::HashMap;

use super::{Grants, Registry, own};
use crate::config::{Config, ConfigError};

const MAX_OWN_TOOLS: usize = 256;

pub struct ConfiguredTools {
    pub registry: Registry,
    /// What a caller may use, unless its bearer token has permissions of its own.
    pub grants: Grants,
    /// By the token's name.
    token_grants: HashMap<String, Grants>,
}

impl ConfiguredTools {
    /// Adds a warning to `config` for each tool that is left out.
    pub fn new(config: &mut Config) -> Result<Self, ConfigError> {
        let registry = registry(config)?;
        let grants = |key: &str, ids: &[String]| registry.grants(ids).map_err(|problem| config.error(key, problem));
        let mut token_grants = HashMap::new();
        for (index, token) in config.http.tokens.iter().enumerate() {
            if let Some(ids) = &token.permissions {
                token_grants.insert(token.name.clone(), grants(&format!("http.tokens[{index}].permissions"), ids)?);
            }
        }
        let grants = config.permissions.as_ref().map_or(Ok(Grants::everything()), |ids| grants("permissions", ids))?;
        Ok(Self { registry, grants, token_grants })
    }

    pub fn grants_of_token(&self, name: &str) -> Grants {
        self.token_grants.get(name).unwrap_or(&self.grants).clone()
    }
}

fn registry(config: &mut Config) -> Result<Registry, ConfigError> {
    if config.tools.len() > MAX_OWN_TOOLS {
        return Err(config.error("tools", format!("has more than {MAX_OWN_TOOLS} entries")));
    }
    let built = config.tools.iter().enumerate().map(|(index, definition)| own::build(config, index, definition));
    let built = built.collect::<Result<Vec<_>, _>>()?;
    let (candidates, adjusted): (Vec<_>, Vec<_>) = built.into_iter().partition(|entry| entry.tool.is_operator_defined);
    // Another entry of the same name would silently undo an adjustment, which may be a restriction.
    for entry in &adjusted {
        let mut others = adjusted.iter().chain(&candidates).filter(|other| other.index != entry.index);
        if let Some(other) = others.find(|other| other.tool.name == entry.tool.name) {
            let problem = format!("tools[{}] is also named {}; make the two one entry", other.index, other.tool.name);
            return Err(config.error(&format!("tools[{}].name", entry.index), problem));
        }
    }
    let mut registry = Registry::new(config.toolsets.clone(), config.require_arm);
    for (index, why) in registry.add(candidates) {
        let warning = config.error(&format!("tools[{index}]"), why);
        config.warnings.push(warning.to_string());
    }
    adjusted.into_iter().for_each(|entry| registry.adjust(entry.tool));
    Ok(registry)
}
