//! One request: signing it, waiting out a rate limit, and reading its answer or its refusal.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use castellan_system::{blocking, lock};
use jiff::fmt::rfc2822::{DateTimeParser, DateTimePrinter};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{ACCEPT, AUTHORIZATION, DATE, HeaderName, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::credential::NONCE_HEADER;
use super::{Api, ApiCredential, ApiError, Refusal};
use crate::web;

/// As an organisation, it stands for all of the user's.
const ALL_ORGANISATIONS: &str = "00000000-0000-0000-0000-000000000000";
/// A page of 1,000 assets is about 1 MiB.
const MAX_ANSWER_BYTES: usize = 32 << 20;
/// How long one request waits for rate limits to lift. Past it, the caller is told when to come back.
const RATE_LIMIT_PATIENCE: Duration = Duration::from_secs(20);
const MIN_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(3600);
/// Up to v4.10 core does not look at a signature's date. Newer ones allow five minutes, and a gateway may allow less.
const TOLERATED_SKEW_SECONDS: i64 = 30;
const MAX_SAID_CHARS: usize = 200;

pub(super) struct Request<'a> {
    pub method: Method,
    /// Below `/api/v1/`.
    pub path: &'a str,
    pub query: &'a [(&'a str, &'a str)],
    pub body: Option<&'a Value>,
    /// The time limit, as a multiple of the usual one.
    pub slowness: u32,
}

impl<'a> Request<'a> {
    pub fn get(path: &'a str) -> Self {
        Self { method: Method::GET, path, query: &[], body: None, slowness: 1 }
    }
}

impl Api {
    pub(super) async fn fetch<T: DeserializeOwned + Send + 'static>(
        &self,
        request: Request<'_>,
    ) -> Result<T, ApiError> {
        let body = self.perform(request).await?;
        // The parser's message could quote a token, so only its place is given.
        let parsed = blocking::run(move |_| serde_json::from_slice(&body)).await;
        parsed.map_err(|error| match error.is_data() {
            true => self.unreadable(format!("its JSON has another shape, at character {}", error.column())),
            false => self.unreadable("its answer is not JSON"),
        })
    }

    /// A request is sent again only after an answer which shows that it was not carried out.
    pub(super) async fn perform(&self, request: Request<'_>) -> Result<Vec<u8>, ApiError> {
        let credential = self.credential().await?;
        let (gives_up_at, mut may_correct_date) = (Instant::now() + RATE_LIMIT_PATIENCE, credential.signs_the_date());
        loop {
            self.wait_out_rate_limit(gives_up_at).await?;
            let offset = self.clock_offset.load(Relaxed);
            let response = self.send(&request, credential, offset).await?;
            match response.status() {
                StatusCode::TOO_MANY_REQUESTS => self.pause(&response),
                StatusCode::UNAUTHORIZED
                    if may_correct_date
                        && let Some(actual) = server_clock_offset(&response)
                        && (actual - offset).abs() > TOLERATED_SKEW_SECONDS =>
                {
                    self.clock_offset.store(actual, Relaxed);
                    may_correct_date = false;
                }
                _ => return self.read(response, credential).await,
            }
        }
    }

    /// Seconds by which the server's clock is ahead, if that has had to be allowed for.
    pub fn clock_correction(&self) -> Option<i64> {
        Some(self.clock_offset.load(Relaxed)).filter(|offset| *offset != 0)
    }

    async fn send(&self, request: &Request<'_>, credential: &ApiCredential, offset: i64) -> Result<Response, ApiError> {
        let mut url = self.settings.url.clone();
        url.set_path(&format!("/api/v1/{}", request.path));
        url.set_query(None);
        let mut target = url.path().to_owned();
        if !request.query.is_empty() {
            url.query_pairs_mut().extend_pairs(request.query);
            target = format!("{target}?{}", url.query().unwrap_or_default());
        }
        let now = Timestamp::now();
        let date = now.checked_add(SignedDuration::from_secs(offset)).unwrap_or(now);
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&date).unwrap_or_default();
        let nonce = format!("{:032x}", rand::random::<u128>());
        let authorization = credential.authorization(request.method.as_str(), &target, &date, &nonce);
        let mut authorization =
            HeaderValue::from_str(authorization.expose_secret()).map_err(|_| ApiError::NoCredential)?;
        authorization.set_sensitive(true);

        let connecting = || {
            let builder = web::builder_for(&url).tls_certs_merge(self.settings.authorities.clone());
            let builder = builder.connect_timeout(self.timeout).user_agent("Castellan");
            blocking::run(|_| builder.build())
        };
        let http = self.http.get_or_try_init(connecting).await.map_err(|error| self.unsent(&error))?;
        let mut sending = http
            .request(request.method.clone(), url)
            .timeout(self.timeout * request.slowness)
            .header(ACCEPT, "application/json")
            .header(DATE, date)
            .header(NONCE_HEADER, nonce)
            .header(AUTHORIZATION, authorization)
            .header("X-JMS-ORG", ALL_ORGANISATIONS);
        if let Some(body) = request.body {
            sending = sending.json(body);
        }
        sending.send().await.map_err(|error| self.unsent(&error))
    }

    async fn read(&self, response: Response, credential: &ApiCredential) -> Result<Vec<u8>, ApiError> {
        let status = response.status();
        if status.is_redirection() {
            let location = header(&response, LOCATION).and_then(|to| response.url().join(to).ok());
            let location = location.map(|to| format!("{}{}", to.origin().ascii_serialization(), to.path()));
            return Err(ApiError::Redirected { location: shortened(location.as_deref().unwrap_or("another page")) });
        }
        let body = web::body(response, MAX_ANSWER_BYTES).await.map_err(|error| self.unsent(&error))?;
        let body = body.ok_or_else(|| self.unreadable("an answer is longer than 32 MiB"))?;
        if status.is_success() {
            return Ok(body);
        }
        let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = match (problem["detail"].as_str().or(problem["error"].as_str()), &problem) {
            (Some(detail), _) => shortened(detail),
            // Core gives JSON with every refusal of its own, so this one is from something in front of it.
            (None, Value::Null) if status.is_client_error() => return Err(self.unreadable(status)),
            (None, Value::Null) => status.canonical_reason().unwrap_or("no reason given").to_owned(),
            (None, by_field) => shortened(&by_field.to_string()),
        };
        Err(match problem["code"].as_str().and_then(Refusal::with_code) {
            Some(refusal) => ApiError::Refused { refusal, said },
            None if status == StatusCode::UNAUTHORIZED => {
                ApiError::Rejected { noun: credential.noun(), said, fault: credential.likely_fault() }
            }
            None => ApiError::Status { status: status.as_u16(), said },
        })
    }

    fn pause(&self, response: &Response) {
        let seconds = header(response, RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
        let until = Instant::now() + Duration::from_secs(seconds.unwrap_or(0)).clamp(MIN_PAUSE, MAX_PAUSE);
        let mut paused_until = lock(&self.paused_until);
        *paused_until = (*paused_until).max(Some(until));
    }

    async fn wait_out_rate_limit(&self, gives_up_at: Instant) -> Result<(), ApiError> {
        let paused_until = *lock(&self.paused_until);
        match paused_until.filter(|until| *until > Instant::now()) {
            Some(until) if until > gives_up_at => Err(ApiError::RateLimited { retry_after: until - Instant::now() }),
            Some(until) => {
                tracing::debug!("waiting for the API's rate limit to lift");
                sleep_until(until).await;
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn unsent(&self, error: &reqwest::Error) -> ApiError {
        let (origin, reason) = (self.settings.origin(), web::cause(error));
        // The TLS library's error comes wrapped in several others, which keep only its text.
        match reason.strip_prefix("invalid peer certificate: ") {
            Some(reason) => ApiError::Untrusted { origin, reason: shortened(reason) },
            None if error.is_timeout() => ApiError::TimedOut,
            None => ApiError::Unreachable { origin, reason },
        }
    }

    pub(super) fn unreadable(&self, reason: impl ToString) -> ApiError {
        ApiError::Unreadable { origin: self.settings.origin(), reason: reason.to_string() }
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn server_clock_offset(response: &Response) -> Option<i64> {
    let theirs = DateTimeParser::new().parse_timestamp(header(response, DATE)?).ok()?;
    Some(theirs.duration_since(Timestamp::now()).as_secs())
}

/// A server's words, on one line.
pub(super) fn shortened(said: &str) -> String {
    said.chars().take(MAX_SAID_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
