//! `riskJudge.*`

use std::path::PathBuf;
use std::time::Duration;

use castellan_system::text::read_bytes;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use super::loader::{Loader, web_url};
use super::{ConfigError, document};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JudgeSettings {
    /// Sends UNKNOWN commands, redacted, to `endpoint` before asking a person.
    #[serde(default)]
    pub enabled: bool,
    /// Where the judge answers.
    #[schemars(extend("text" = "url", "default" = "https://api.typesafe.ai/v1/systemone"))]
    pub endpoint: String,
    /// The judge's model.
    #[schemars(extend("default" = "jev-latest"))]
    pub model: String,
    /// The variable that holds the key.
    #[schemars(extend("text" = "variable", "default" = "TYPESAFE_API_KEY"))]
    pub api_key_env: String,
    /// Read when that variable is unset.
    #[schemars(extend("text" = "path", "default" = "~/.workbuddy/typesafe/api_key"))]
    pub api_key_file: PathBuf,
    /// From the variable, else from the file. The file is read only when the judge is on.
    #[serde(skip)]
    pub api_key: Option<SecretString>,
    /// Wait for an answer.
    #[serde(rename = "timeoutMs")]
    #[schemars(extend("unit" = "milliseconds", "minimum" = 100, "maximum" = 10000, "floor" = 200, "default" = 1500))]
    pub timeout: Duration,
    /// How long an answer is reused.
    #[serde(rename = "cacheTtlSeconds")]
    #[schemars(extend("unit" = "seconds", "minimum" = 0, "maximum" = 86400, "default" = 3600))]
    pub cache_ttl: Duration,
    /// Also masks addresses, host names and home directories.
    #[schemars(extend("default" = true))]
    pub redact_network: bool,
    /// Running without a person's approval.
    pub auto_allow: AutoAllow,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoAllow {
    /// Runs a command unasked when every threshold holds and no veto applies.
    #[serde(default)]
    pub enabled: bool,
    /// Least probability that the command only reads.
    #[schemars(range(min = 0, max = 1), extend("default" = 0.9))]
    pub min_read_only: f64,
    /// Least confidence, taken over all answers.
    #[schemars(range(min = 0, max = 1), extend("default" = 0.7))]
    pub min_confidence: f64,
    /// Least probability of the two lowest risk bands together.
    #[schemars(range(min = 0, max = 1), extend("default" = 0.85))]
    pub min_safe_probability: f64,
    /// Greatest probability that the command needs root.
    #[schemars(range(min = 0, max = 1), extend("default" = 0.3))]
    pub max_needs_privilege: f64,
    /// Greatest risk score.
    #[schemars(range(min = 0, max = 4), extend("default" = 1))]
    pub max_risk_score: f64,
}

impl JudgeSettings {
    /// Checks the endpoint and finds the key.
    pub(super) fn complete(&mut self, loader: &mut Loader<'_>) -> Result<(), ConfigError> {
        const ENDPOINT: &str = "riskJudge.endpoint";
        self.api_key = loader.api_key("riskJudge.apiKeyEnv", &self.api_key_env);
        if !self.enabled {
            return Ok(());
        }
        let url = web_url(&self.endpoint, "apiKeyEnv").map_err(|problem| loader.error(ENDPOINT, problem))?;
        loader.warn_if_unprotected(ENDPOINT, &url);
        if self.api_key.is_none() {
            match self.read_key(loader) {
                Ok(key) => self.api_key = Some(key),
                Err(cause) => {
                    let why = format!("the apiKeyEnv variable is unset and apiKeyFile gave no key ({cause})");
                    loader.warn("riskJudge.enabled", format!("the judge stays off: {why}"));
                }
            }
        }
        Ok(())
    }

    fn read_key(&self, loader: &Loader<'_>) -> Result<SecretString, String> {
        let file = loader.directories.resolve(&self.api_key_file)?;
        let bytes = read_bytes(&file, document::MAX_FILE_BYTES).map_err(|cause| cause.to_string())?;
        let text = document::decode(&bytes).map_err(|_| "it is not text".to_owned())?;
        if text.trim().is_empty() { Err("it is empty".to_owned()) } else { Ok(text.trim().into()) }
    }
}
