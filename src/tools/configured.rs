//! The tools that a configuration offers, and who may use them.

use std::collections::HashMap;

use super::own::{self, Built};
use super::{Grants, Registry};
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
    let mut candidates = Vec::new();
    let mut adjusted = Vec::new();
    for (index, definition) in config.tools.iter().enumerate() {
        match own::build(index, definition, &config.classifier, &config.runbooks) {
            Ok(Built::New(candidate)) => candidates.push(candidate),
            Ok(Built::Adjusted(tool)) => adjusted.push((index, tool)),
            Err(error) => return Err(config.error(&format!("tools[{index}].{}", error.key), error.problem)),
        }
    }
    // Another entry of the same name would silently undo an adjustment, which may be a restriction.
    for &(index, tool) in &adjusted {
        let mut all = adjusted.iter().copied().chain(candidates.iter().map(|new| (new.index, new.tool)));
        if let Some((other, _)) = all.find(|(other, namesake)| *other != index && namesake.name == tool.name) {
            let problem = format!("tools[{other}] is also named {}; make the two one entry", tool.name);
            return Err(config.error(&format!("tools[{index}].name"), problem));
        }
    }
    let mut registry = Registry::new(config.toolsets.clone(), config.require_arm);
    for (index, why) in registry.add(candidates) {
        let warning = config.error(&format!("tools[{index}]"), why);
        config.warnings.push(warning.to_string());
    }
    adjusted.into_iter().for_each(|(_, tool)| registry.adjust(tool));
    Ok(registry)
}
