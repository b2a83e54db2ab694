//! Requests to an `opencode serve`, and its stream of events.

use std::error::Error;
use std::io;

use castellan_system::blocking;
use futures::{Stream, StreamExt, TryStreamExt, future};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use crate::adapter::Result;
use crate::adapters::{Lenient, MAX_WIRE_BYTES};
use crate::{HarnessError, SessionRecord};

#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    url: Url,
    password: Option<SecretString>,
}

impl Client {
    pub fn new(url: Url, password: Option<SecretString>) -> Result<Self> {
        // A retry or a redirect could deliver a prompt twice, and a proxy would see the password.
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let mut builder = builder.retry(reqwest::retry::never()).pool_max_idle_per_host(0);
        if url.scheme() == "http" {
            // Loading the system's certificates is slow, and fails where there are none.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build().map_err(|error| HarnessError::Unavailable(cause(&error)))?;
        Ok(Self { http, url, password })
    }

    /// Each part of `path` stays one segment, whatever it holds.
    pub fn request(&self, method: Method, path: &[&str], directory: &str) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if !directory.is_empty() {
            url.query_pairs_mut().append_pair("directory", directory);
        }
        let request = self.http.request(method, url);
        match &self.password {
            Some(password) => request.basic_auth("opencode", Some(password.expose_secret())),
            None => request,
        }
    }

    pub async fn get(&self, path: &[&str], directory: &str) -> Result<Value> {
        self.expect(self.request(Method::GET, path, directory)).await
    }

    pub async fn post(&self, path: &[&str], directory: &str, body: Value) -> Result<Value> {
        self.expect(self.request(Method::POST, path, directory).json(&body)).await
    }

    /// The last `count` of them, oldest first.
    pub async fn messages(&self, session: &SessionRecord, count: usize) -> Result<Value> {
        let request = self.request(Method::GET, &["session", &session.id, "message"], &session.cwd);
        self.expect(request.query(&[("limit", count)])).await
    }

    pub async fn expect(&self, request: RequestBuilder) -> Result<Value> {
        self.fetch(request).await?.ok_or_else(|| HarnessError::Refused("it does not know that (status 404)".to_owned()))
    }

    /// `None` for status 404.
    pub async fn fetch(&self, request: RequestBuilder) -> Result<Option<Value>> {
        let mut response = self.send(request).await?;
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(|error| HarnessError::NoAnswer(cause(&error)))? {
            if body.len() + chunk.len() > MAX_WIRE_BYTES {
                return Err(HarnessError::NoAnswer(format!("its answer is longer than {} MiB", MAX_WIRE_BYTES >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        let parsing = blocking::run_if_large(body.len(), move |_| {
            serde_json::from_slice::<Value>(&body).ok().or(body.is_empty().then_some(Value::Null))
        });
        let value = parsing.await;
        let complaint =
            |value: Option<Value>| format!("status {status} {}", describe_error(&value.unwrap_or_default()));
        match status {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_server_error() => Err(HarnessError::NoAnswer(complaint(value))),
            status if !status.is_success() => Err(HarnessError::Refused(complaint(value))),
            _ => value.map(Some).ok_or_else(|| HarnessError::NoAnswer("its answer is not JSON".to_owned())),
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let origin = self.url.origin().ascii_serialization();
        match request.send().await {
            Ok(response) if response.status() == StatusCode::UNAUTHORIZED => Err(HarnessError::Unavailable(format!(
                "{origin} wants a password, or another one; see agents.opencode.passwordEnv"
            ))),
            Ok(response) => Ok(response),
            Err(error) if error.is_connect() => Err(HarnessError::Unavailable(format!(
                "nothing answers at {origin} ({}); start `opencode serve`, or set agents.opencode.url",
                cause(&error)
            ))),
            Err(error) => Err(HarnessError::NoAnswer(cause(&error))),
        }
    }

    /// The events of every directory, as `{type, properties}`. OpenCode puts each on one `data:` line.
    pub async fn events(&self) -> Result<impl Stream<Item = Value> + Send + use<>> {
        let response = self.send(self.request(Method::GET, &["global", "event"], "")).await?;
        let is_stream = |kind: &reqwest::header::HeaderValue| kind.as_bytes().starts_with(b"text/event-stream");
        if !response.headers().get(reqwest::header::CONTENT_TYPE).is_some_and(is_stream) {
            let origin = self.url.origin().ascii_serialization();
            return Err(HarnessError::Unavailable(format!("what answers at {origin} is not OpenCode")));
        }
        let bytes = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        let lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_WIRE_BYTES));
        let event = |line: String| {
            serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok()?.get_mut("payload").map(Value::take)
        };
        let lines = lines.take_while(|line| future::ready(line.is_ok())).map(|line| line.unwrap_or_default());
        Ok(lines.filter_map(move |line| blocking::run_if_large(line.len(), move |_| event(line))).boxed())
    }
}

/// Only the name and the message: the rest can quote a provider's request.
pub(super) fn describe_error(error: &Value) -> String {
    format!("{} {}", error["name"].text(), error["data"]["message"].text()).trim().to_owned()
}

fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.last().map_or("the request failed".to_owned(), ToString::to_string)
}
