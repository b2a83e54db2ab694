//! One bounded exchange with an OpenAI-compatible endpoint that the operator has named.

use std::net::IpAddr;
use std::time::Duration;

use castellan_system::blocking;
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

const MAX_RESPONSE_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Endpoint {
    /// What comes before `/chat/completions`.
    pub base: Url,
    pub model: String,
    pub key: Option<SecretString>,
}

/// Everything in it must have been redacted.
pub struct Prompt<'a> {
    pub instructions: &'a str,
    pub material: &'a str,
    pub max_tokens: u32,
    pub wants_json: bool,
    pub timeout: Duration,
}

pub struct Model {
    endpoint: Endpoint,
    /// Built on first use, since that reads the system's certificates.
    http: OnceCell<reqwest::Client>,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("the model gave no answer in {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("the model's endpoint cannot be reached: {0}")]
    Unreachable(String),
    /// The body is not shown: some providers quote the key in it.
    #[error("the model's endpoint answered with status {0}")]
    Status(StatusCode),
    #[error("the model's answer is longer than {MAX_RESPONSE_BYTES} bytes")]
    TooLong,
    #[error("the model's answer is not a chat completion with text")]
    NoText,
}

impl From<reqwest::Error> for ModelError {
    fn from(error: reqwest::Error) -> Self {
        // The URL's query may hold a key.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}

impl Model {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, http: OnceCell::new() }
    }

    pub fn name(&self) -> &str {
        &self.endpoint.model
    }

    pub async fn ask(&self, prompt: Prompt<'_>) -> Result<String, ModelError> {
        let http = self.http.get_or_try_init(|| self.client()).await?;
        let exchange = tokio::time::timeout(prompt.timeout, self.exchange(http, &prompt));
        exchange.await.unwrap_or(Err(ModelError::Timeout(prompt.timeout)))
    }

    async fn client(&self) -> Result<reqwest::Client, ModelError> {
        // A redirect would hand a transcript to a server that the operator never named.
        let mut builder = reqwest::Client::builder().redirect(Policy::none());
        let host = self.endpoint.base.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            builder = builder.no_proxy();
            if self.endpoint.base.scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
        }
        Ok(blocking::run(|_| builder.build()).await?)
    }

    async fn exchange(&self, http: &reqwest::Client, prompt: &Prompt<'_>) -> Result<String, ModelError> {
        let Endpoint { base, model, key } = &self.endpoint;
        let mut url = base.clone();
        url.set_path(&format!("{}/chat/completions", base.path().trim_end_matches('/')));
        let mut body = json!({
            "model": model, "temperature": 0, "max_tokens": prompt.max_tokens, "stream": false,
            "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.material}],
        });
        if prompt.wants_json {
            body["response_format"] = json!({"type": "json_object"});
        }
        let mut request = http.post(url).json(&body);
        if let Some(key) = key {
            request = request.bearer_auth(key.expose_secret());
        }
        let mut response = request.send().await?;
        if !response.status().is_success() {
            return Err(ModelError::Status(response.status()));
        }
        let mut answer = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if answer.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(ModelError::TooLong);
            }
            answer.extend_from_slice(&chunk);
        }
        let answer: Value = serde_json::from_slice(&answer).map_err(|_| ModelError::NoText)?;
        let text = answer["choices"][0]["message"]["content"].as_str().map(str::trim);
        text.filter(|text| !text.is_empty()).map(str::to_owned).ok_or(ModelError::NoText)
    }
}
