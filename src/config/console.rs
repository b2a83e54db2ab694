//! `auditViewer.*`

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, json};

use super::keys::zero_is_never;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConsoleSettings {
    /// Serves the console.
    #[schemars(extend("default" = true, "variable" = "CASTELLAN_CONSOLE"))]
    pub enabled: bool,
    /// Bound on 127.0.0.1 only.
    #[schemars(range(min = 1), extend("default" = 8765))]
    pub port: u16,
    /// Adds the console's link to results. No browser is launched.
    #[schemars(extend("default" = true))]
    pub auto_open: bool,
    /// All processes share one address.
    #[schemars(extend("default" = true))]
    pub stable_url: bool,
    /// Without `stableUrl`, takes a random port when `port` is busy.
    #[schemars(extend("default" = true))]
    pub port_fallback: bool,
    /// How long a link works; 0 never expires.
    #[serde(rename = "tokenTtlMinutes", deserialize_with = "zero_is_never")]
    #[schemars(extend("unit" = "minutes", "minimum" = 0, "maximum" = 10080, "default" = 720))]
    pub token_ttl: Option<Duration>,
    /// Lets the console save and remove accounts.
    #[schemars(extend("default" = true))]
    pub allow_credential_write: bool,
    /// Shows or hides tabs, overriding the choice made in the console.
    #[serde(default)]
    #[schemars(schema_with = "tabs")]
    pub tabs: BTreeMap<String, bool>,
}

fn tabs(_: &mut SchemaGenerator) -> Schema {
    let tabs = [
        ("terminal", "The live terminal"),
        ("assets", "The asset list"),
        ("topology", "The last topology"),
        ("jobs", "Jobs"),
        ("changes", "Changes and their undo; there only with the `fleet` toolset"),
        ("agents", "Coding agents; there only with the `agents` toolset"),
        ("audit", "The audit log"),
        ("stats", "Statistics"),
        ("sessions", "Sessions"),
        ("settings", "Always visible, whatever is written here"),
    ];
    let switches = tabs.map(|(name, about)| (name.to_owned(), json!({"type": "boolean", "description": about})));
    json_schema!({"type": "object", "properties": Map::from_iter(switches), "oneSetting": true})
}
