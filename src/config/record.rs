//! `recording` and `otel`: what is kept beside the audit log, and where else requests are reported.

use castellan_audit::Keeping;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::loader::{Loader, web_url};
use super::{Config, ConfigError, Source};

const TRACES_PATH: &str = "/v1/traces";
const HEADERS_KEY: &str = "otel.headersEnv";

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordingSettings {
    /// Keeps what commands print, and each change's diff, redacted, beside the audit log.
    #[schemars(extend("default" = true, "restricts" = true))]
    pub enabled: bool,
    /// How long output is kept.
    #[schemars(range(min = 1, max = 36_500), extend("default" = 14))]
    keep_days: u16,
    /// Of all kept output together. The oldest goes first.
    #[serde(rename = "maxMiB")]
    #[schemars(range(min = 1, max = 10_000_000), extend("default" = 1024))]
    max_mib: u64,
}

impl Config {
    pub fn keeping(&self) -> Keeping {
        let RecordingSettings { enabled, keep_days, max_mib } = self.recording;
        let are_defaults =
            ["recording.keepDays", "recording.maxMiB"].iter().all(|key| matches!(self.source(key), Source::Default));
        Keeping { enabled, days: keep_days, max_bytes: max_mib << 20, are_defaults }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct OtelKeys {
    /// An OTLP/HTTP collector, such as `http://127.0.0.1:4318`, that gets each request as a span.
    #[schemars(extend("mistakenFor" = ["url"]))]
    endpoint: Option<String>,
    /// The variable that holds its headers, as `name=value,name=value`.
    #[schemars(extend("text" = "variable"))]
    headers_env: Option<String>,
}

#[derive(Debug, Clone)]
pub struct OtelSettings {
    pub url: Url,
    /// Marked as sensitive, which also keeps them out of `Debug`.
    pub headers: HeaderMap,
}

impl OtelKeys {
    pub fn resolve(&self, loader: &mut Loader<'_>) -> Result<Option<OtelSettings>, ConfigError> {
        let Some(endpoint) = &self.endpoint else { return Ok(None) };
        let mut url = web_url(endpoint, HEADERS_KEY).map_err(|problem| loader.error("otel.endpoint", problem))?;
        let base = url.path().trim_end_matches('/');
        url.set_path(&format!("{}{TRACES_PATH}", base.strip_suffix(TRACES_PATH).unwrap_or(base)));
        loader.warn_if_unprotected("otel.endpoint", &url);

        let (list, mut headers) =
            (self.headers_env.as_ref().and_then(|name| loader.api_key(HEADERS_KEY, name)), HeaderMap::new());
        for pair in list.iter().flat_map(|list| list.expose_secret().split(',')).filter(|pair| !pair.trim().is_empty())
        {
            let (name, mut value) = header(pair).ok_or_else(|| {
                loader.error(HEADERS_KEY, "names a variable that is not of the form name=value,name=value")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Some(OtelSettings { url, headers }))
    }
}

/// Values are percent-encoded, as in `OTEL_EXPORTER_OTLP_HEADERS`.
fn header(pair: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = pair.split_once('=')?;
    let value = Vec::from_iter(percent_encoding::percent_decode_str(value.trim()));
    Some((name.trim().parse().ok()?, HeaderValue::from_bytes(&value).ok()?))
}
