//! Keys that override what is assumed of an MCP client from its name.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientSettings {
    /// `text` sends a text alone, within `maxResultBytes`. `both` sends text and structure. `auto` goes by the
    /// client's name.
    #[schemars(extend("default" = "auto"))]
    pub result_form: ResultForm,
    /// The size of a result in the form `text`.
    #[schemars(range(min = 4_000, max = 1_000_000), extend("derived" = "the client's limit, else 8000"))]
    pub max_result_bytes: Option<usize>,
    /// Several agents use one conversation, so `exec` needs its `target` once several hosts have been used.
    #[schemars(extend("derived" = "true for Claude Code"))]
    pub shared_by_agents: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ResultForm {
    Auto,
    Text,
    Both,
}
