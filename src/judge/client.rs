//! One bounded HTTP exchange with the judge.

use std::time::Duration;

use castellan_transport::web;
use reqwest::{StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;

use super::assessment::{self, Assessment, BadAnswer};
use crate::config::JudgeSettings;

const MAX_RESPONSE_BYTES: usize = 64 << 10;

pub(super) struct Client {
    endpoint: Url,
    model: String,
    key: SecretString,
    timeout: Duration,
    /// Built on first use, since that reads the system's certificates.
    http: OnceCell<reqwest::Client>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("no answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Http(reqwest::Error),
    #[error("status {0}")]
    Status(StatusCode),
    #[error("the answer is longer than {MAX_RESPONSE_BYTES} bytes")]
    TooLong,
    #[error("the answer is not JSON")]
    NotJson(#[from] serde_json::Error),
    #[error(transparent)]
    BadAnswer(#[from] BadAnswer),
}

impl From<reqwest::Error> for Failure {
    /// The URL's query may hold a key.
    fn from(error: reqwest::Error) -> Self {
        Self::Http(error.without_url())
    }
}

impl Client {
    pub fn new(settings: &JudgeSettings) -> Option<Self> {
        Some(Self {
            endpoint: settings.endpoint.parse().ok()?,
            model: settings.model.clone(),
            key: settings.api_key.clone()?,
            timeout: settings.timeout,
            http: OnceCell::new(),
        })
    }

    pub async fn ask(&self, command: &str) -> Result<Assessment, Failure> {
        // Outside the timeout: on a slow machine a short one would otherwise cancel the set-up every time.
        let http = self.http.get_or_try_init(|| web::client_for(&self.endpoint)).await?;
        tokio::time::timeout(self.timeout, self.exchange(http, command)).await?
    }

    async fn exchange(&self, http: &reqwest::Client, command: &str) -> Result<Assessment, Failure> {
        let request = http.post(self.endpoint.clone()).bearer_auth(self.key.expose_secret());
        let response = request.json(&assessment::request(&self.model, command)).send().await?;
        if !response.status().is_success() {
            return Err(Failure::Status(response.status()));
        }
        let body = web::body(response, MAX_RESPONSE_BYTES).await?.ok_or(Failure::TooLong)?;
        Ok(Assessment::parse(&serde_json::from_slice(&body)?)?)
    }
}
