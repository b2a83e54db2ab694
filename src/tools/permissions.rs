//! Who may use which tool. This narrows what is offered; the gate still judges every command.

use strum::VariantNames;

use super::Tool;

/// Grants the one tool whose name follows.
const ONE_TOOL: &str = "tool:";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Permission {
    Read,
    Survey,
    Execute,
    Diag,
    Custom,
    #[strum(serialize = "agents.read")]
    AgentsRead,
    #[strum(serialize = "agents.control")]
    AgentsControl,
    Admin,
}

impl Permission {
    fn implies(self, other: Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::Admin, _)
                    | (Self::Execute, Self::Survey | Self::Read)
                    | (Self::Survey, Self::Read)
                    | (Self::AgentsControl, Self::AgentsRead)
            )
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PermissionError {
    #[error("unknown permission {0:?}; expected one of {ids}, or {ONE_TOOL}NAME", ids = Permission::VARIANTS.join(", "))]
    Unknown(String),
    #[error("no tool named {0:?} is offered; check its spelling, and that its toolset is on")]
    NoSuchTool(String),
}

/// What one caller holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Grants {
    permissions: Vec<Permission>,
    tools: Vec<&'static str>,
}

impl Grants {
    pub fn everything() -> Self {
        Self { permissions: vec![Permission::Admin], tools: Vec::new() }
    }

    pub(super) fn parse(ids: &[String], tools: &[&'static Tool]) -> Result<Self, PermissionError> {
        let mut grants = Self::default();
        for id in ids {
            match id.strip_prefix(ONE_TOOL).map(str::trim) {
                Some(name) => {
                    let tool = tools.iter().find(|tool| tool.name == name);
                    grants.tools.push(tool.ok_or_else(|| PermissionError::NoSuchTool(name.to_owned()))?.name);
                }
                None => grants.permissions.push(id.parse().map_err(|_| PermissionError::Unknown(id.clone()))?),
            }
        }
        Ok(grants)
    }

    pub fn holds(&self, wanted: Permission) -> bool {
        self.permissions.iter().any(|held| held.implies(wanted))
    }

    /// Any one of a tool's permissions is enough. A tool that names none is for whoever was granted anything.
    pub fn allow(&self, tool: &Tool) -> bool {
        self.tools.contains(&tool.name)
            || tool.permissions.iter().any(|wanted| self.holds(*wanted))
            || (tool.permissions.is_empty() && *self != Self::default())
    }
}
