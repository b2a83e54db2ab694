//! The board, autopilot and summaries of the `agents` toolset.

use std::time::Duration;

use castellan_agents::autopilot::Rules;
use castellan_agents::board::Timing;
use castellan_agents::model::Endpoint;
use schemars::JsonSchema;
use serde::Deserialize;

use super::keys::zero_is_never;
use super::loader::{Loader, web_url};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub(super) struct CoordinationKeys {
    /// The coordination board.
    board: Board,
    /// The judge that decides whether a stopped agent goes on.
    autopilot: Autopilot,
    /// The model behind `summarize_session`.
    summarizer: Summarizer,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Board {
    /// How long a file stays claimed after its session's last activity.
    #[schemars(extend("unit" = "seconds", "default" = 60, "variable" = "AGENT_HERDER_AUTO_TTL_SECONDS"))]
    lease_seconds: Duration,
    /// When unchanged context is shown to a session again.
    #[schemars(extend("unit" = "milliseconds", "default" = 2_700_000, "variable" = "AGENT_HERDER_INJECTION_RESHOW_MS"))]
    reshow_ms: Duration,
    /// How long a change to a host gets other conversations warned; 0 never warns.
    #[serde(deserialize_with = "zero_is_never")]
    #[schemars(extend("unit" = "seconds", "minimum" = 0, "maximum" = 86400, "default" = 600))]
    host_warning_seconds: Option<Duration>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Autopilot {
    /// An OpenAI-compatible endpoint, without `/chat/completions`.
    #[schemars(extend("text" = "url", "variable" = "AGENT_HERDER_AUTOPILOT_JUDGE_BASE_URL"))]
    base_url: Option<String>,
    /// The model that judges stops.
    #[schemars(extend("variable" = "AGENT_HERDER_AUTOPILOT_JUDGE_MODEL"))]
    model: Option<String>,
    /// The variable that holds the key, if one is needed.
    #[schemars(extend("text" = "variable", "default" = "AGENT_HERDER_AUTOPILOT_JUDGE_TOKEN"))]
    api_key_env: String,
    /// On for every session that has no switch of its own.
    #[serde(default)]
    all_sessions: bool,
    /// Lets the prompt `/autopilot` switch it on. Any of your programs can forge a prompt.
    #[serde(default)]
    from_prompt: bool,
    /// Continuations for one turn of the user's.
    #[schemars(range(min = 1, max = 20), extend("default" = 3))]
    budget: u32,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Summarizer {
    /// An OpenAI-compatible endpoint, without `/chat/completions`.
    #[schemars(extend("text" = "url", "variable" = "SUMMARIZER_API_BASE"))]
    base_url: Option<String>,
    /// The model that writes summaries.
    #[schemars(extend("variable" = "SUMMARIZER_MODEL"))]
    model: Option<String>,
    /// The variable that holds the key, if one is needed.
    #[schemars(extend("text" = "variable", "default" = "SUMMARIZER_API_KEY"))]
    api_key_env: String,
}

#[derive(Debug, Clone)]
pub struct CoordinationSettings {
    pub timing: Timing,
    /// `None` keeps hosts off the board.
    pub host_window: Option<Duration>,
    pub summarizer: Option<Endpoint>,
    pub judge: Option<Endpoint>,
    pub autopilot: Rules,
    pub autopilot_from_prompt: bool,
}

impl CoordinationKeys {
    pub fn resolve(self, loader: &mut Loader<'_>) -> CoordinationSettings {
        let Self { board, autopilot, summarizer: Summarizer { base_url, model, api_key_env } } = self;
        let summarizer = endpoint(loader, "agents.summarizer", base_url, model, &api_key_env);
        let judge = endpoint(loader, "agents.autopilot", autopilot.base_url, autopilot.model, &autopilot.api_key_env);
        if autopilot.all_sessions && judge.is_none() {
            loader.warn("agents.autopilot.allSessions", "does nothing without baseUrl and model");
        }
        CoordinationSettings {
            timing: Timing { lease: board.lease_seconds, reshow: board.reshow_ms },
            host_window: board.host_warning_seconds,
            summarizer,
            judge,
            autopilot: Rules { on_by_default: autopilot.all_sessions, budget: autopilot.budget },
            autopilot_from_prompt: autopilot.from_prompt,
        }
    }
}

/// A faulty one is left off with a warning, since its variables may have been set for another program.
fn endpoint(
    loader: &mut Loader<'_>,
    section: &str,
    base_url: Option<String>,
    model: Option<String>,
    key_variable: &str,
) -> Option<Endpoint> {
    let key = loader.api_key(&format!("{section}.apiKeyEnv"), key_variable);
    let url_key = format!("{section}.baseUrl");
    let problem = match (web_url(&base_url?, "apiKeyEnv"), model) {
        (Err(problem), _) => format!("it {problem}"),
        (Ok(_), None) => format!("{section}.model is not set"),
        (Ok(base), Some(model)) => {
            loader.warn_if_unprotected(&url_key, &base);
            return Some(Endpoint { base, model, key });
        }
    };
    loader.warn(&url_key, format!("is not used, because {problem}"));
    None
}

#[cfg(test)]
mod tests {
    use crate::config::tests::load;

    #[test]
    fn there_is_no_default_endpoint_and_half_of_one_is_reported() {
        let settings = load("{}").agents.coordination;
        assert!(settings.summarizer.is_none() && settings.judge.is_none());

        let config = load(r#"{"agents": {"summarizer": {"baseUrl": "http://127.0.0.1:9/v1"}}}"#);
        assert!(config.agents.coordination.summarizer.is_none());
        assert!(config.warnings[0].contains("agents.summarizer.model is not set"), "{:?}", config.warnings);
    }
}
