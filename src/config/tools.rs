//! The toolsets, and the entries of `tools`. The `tools` module makes tools of them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use strum::{Display, EnumIter, EnumString, VariantNames};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Toolset {
    Fleet,
    Jumpserver,
    Sessions,
    Diag,
    Agents,
}

impl Toolset {
    /// The named toolsets, in the order of their declaration. An entry may name several, with commas between them.
    pub(super) fn named(entries: &[String]) -> Result<Vec<Self>, String> {
        let names = entries.iter().flat_map(|entry| entry.split(',')).map(str::trim).filter(|name| !name.is_empty());
        let unknown = |name: &str| format!("unknown toolset {name:?}; expected any of {}", Self::VARIANTS.join(", "));
        let named: BTreeSet<Self> =
            names.map(|name| name.parse().map_err(|_| unknown(name))).collect::<Result<_, _>>()?;
        Ok(Vec::from_iter(named))
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["name"]))]
pub struct Definition {
    /// Up to 64 letters, digits, `_` and `-`.
    pub name: String,
    /// What the model is told.
    #[schemars(extend("derived" = "the name"))]
    pub description: Option<String>,
    /// A command in which `{{NAME}}` stands for a parameter.
    #[schemars(extend("text" = "verbatim", "restricts" = true))]
    pub command: Option<String>,
    /// One of `runbooks`, in place of `command`. Its commands may use parameters.
    #[schemars(extend("restricts" = true))]
    pub runbook: Option<String>,
    /// Each is required unless it has a default.
    #[schemars(with = "BTreeMap<String, Parameter>", extend("mistakenFor" = ["params", "arguments"]))]
    pub parameters: Map<String, Value>,
    /// The only host it runs on.
    #[schemars(extend("text" = "verbatim", "restricts" = true, "mistakenFor" = ["host"]))]
    pub target: Option<String>,
    /// The hosts that a caller may choose from.
    #[schemars(extend("derived" = "any in scope", "restricts" = true, "mistakenFor" = ["hosts"]))]
    pub targets: Option<Vec<String>>,
    /// Limit for the command.
    #[schemars(range(min = 1, max = 600), extend("unit" = "seconds", "derived" = "`commandTimeout`"))]
    pub timeout: Option<f64>,
    /// A caller needs any one of these. With none, it needs `admin` or `tool:NAME`.
    #[schemars(extend("derived" = "`custom`", "restricts" = true))]
    pub permissions: Option<Vec<String>>,
    /// Hints for clients.
    pub annotations: Annotations,
    /// Text values for the definition's `_meta`.
    #[serde(rename = "_meta")]
    #[schemars(extend("mistakenFor" = ["meta", "metas"]))]
    pub meta: BTreeMap<String, String>,
    /// Publishes an `outputSchema`.
    pub structured_output: bool,
    /// Adds the argument `tree`. A runbook or a `defaultTree` implies it.
    pub tree_prune_supported: bool,
    /// Used when a call gives no `tree`.
    pub default_tree: Option<String>,
    /// Replaces another tool of the same name.
    #[serde(rename = "override")]
    #[schemars(extend("restricts" = true))]
    pub overrides: bool,
    /// Of several with one name, the highest wins.
    pub ordinal: i64,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Parameter {
    /// The kind of value.
    #[serde(rename = "type")]
    #[schemars(extend("derived" = "`string`"))]
    pub kind: ParameterType,
    /// What the model is told.
    pub description: String,
    /// The only strings allowed.
    #[serde(rename = "enum")]
    #[schemars(extend("mistakenFor" = ["choices", "values"]))]
    pub choices: Option<Vec<String>>,
    /// A regular expression that the whole string must match.
    #[schemars(extend("text" = "verbatim", "mistakenFor" = ["regex"]))]
    pub pattern: Option<String>,
    /// In characters.
    #[schemars(range(min = 1, max = 4096), extend("derived" = "256"))]
    pub max_length: Option<usize>,
    /// The least integer.
    #[schemars(extend("derived" = "0", "mistakenFor" = ["min"]))]
    pub minimum: Option<u64>,
    /// The greatest integer.
    #[schemars(extend("mistakenFor" = ["max"]))]
    pub maximum: Option<u64>,
    /// Used when a call gives no value.
    pub default: Option<Value>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ParameterType {
    #[default]
    String,
    Integer,
    Boolean,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Annotations {
    /// A name for people.
    pub title: Option<String>,
    /// Derived from the classifier; a different value stops the start.
    pub read_only_hint: Option<bool>,
    /// May be false only for a command that is at worst MODIFY.
    pub destructive_hint: Option<bool>,
    /// Twice is the same as once.
    pub idempotent_hint: Option<bool>,
    /// It reaches beyond a closed set of things.
    pub open_world_hint: Option<bool>,
}
