//! How much harm a command can do, and why the classifier thinks so.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ordered from harmless to worst, so that a chain of commands takes the maximum of its parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum Risk {
    Read,
    PrivilegedRead,
    Unknown,
    Modify,
    Dangerous,
}

impl Risk {
    pub const ALL: [Self; 5] = [Self::Read, Self::PrivilegedRead, Self::Unknown, Self::Modify, Self::Dangerous];

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// The classifier's answer for one command line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub risk: Risk,
    pub rule_id: String,
    pub reason: String,
    /// What would be accepted as READ instead, where there is such a form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

pub(crate) fn verdict(risk: Risk, rule_id: impl Into<String>, reason: impl Into<String>) -> Verdict {
    Verdict { risk, rule_id: rule_id.into(), reason: reason.into(), hint: None }
}

impl Verdict {
    pub(crate) fn hinted(self, hint: &str) -> Self {
        Self { hint: Some(hint.to_owned()), ..self }
    }

    /// The audit's `riskConfidence`.
    pub fn confidence(&self) -> &'static str {
        if self.risk == Risk::Unknown { "LOW" } else { "HIGH" }
    }
}
