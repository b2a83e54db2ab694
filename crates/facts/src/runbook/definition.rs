//! A runbook as the configuration file spells it. The comments on fields are the manual's text.

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

/// A named list of read-only checks.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Runbook {
    /// Shown in results.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What the runbook is for.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// At least one step.
    #[serde(deserialize_with = "at_least_one_step")]
    pub steps: Vec<RunbookStep>,
}

/// One step: a profile or a command. A step with both or neither loads, and is skipped when run.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunbookStep {
    /// Names the step in results.
    #[serde(deserialize_with = "step_id")]
    pub id: String,
    /// Shown in results.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The inspection profile to run; give this or `command`.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// A READ command to run.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("text" = "verbatim"))]
    pub command: Option<String>,
    /// Limit for each command; 0 or less means `commandTimeout`.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("unit" = "seconds"))]
    pub timeout: Option<f64>,
    /// What the output must satisfy.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
}

/// What a step's output must satisfy. Every key that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Expect {
    /// Text that must be present, ignoring case.
    #[serde(deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("text" = "verbatim"))]
    pub contains: Option<String>,
    /// Text that must be absent, ignoring case.
    #[serde(deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("text" = "verbatim"))]
    pub not_contains: Option<String>,
    /// A regular expression that must find a match, ignoring case.
    #[serde(deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("text" = "verbatim"))]
    pub matches: Option<String>,
    /// The exit code. Without it any exit code passes.
    #[serde(deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// The output must not be blank.
    #[serde(deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub not_empty: Option<bool>,
    /// The least number of non-blank lines.
    #[serde(deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub min_lines: Option<u64>,
    /// Checks only this probe of the profile.
    #[serde(deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub probe: Option<String>,
    /// Added to each failure.
    #[serde(deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

fn at_least_one_step<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<RunbookStep>, D::Error> {
    let steps = Vec::deserialize(deserializer)?;
    if steps.is_empty() { Err(D::Error::custom("a runbook needs at least one step")) } else { Ok(steps) }
}

fn step_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let id = String::deserialize(deserializer)?;
    if id.is_empty() { Err(D::Error::custom("a step's id must not be empty")) } else { Ok(id) }
}
