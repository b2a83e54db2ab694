//! Single HTTP exchanges with the shared server, and whether a request that failed may have run.

use std::io;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use castellan_transport::web::{cause, is_loopback};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_MCP_METHOD, HEADER_MCP_NAME, HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sse_stream::SseStream;

use crate::mcp::http::{CONVERSATION_HEADER, PATH};
use crate::mcp::message::UNKNOWN_SESSION;
use crate::tools::echo;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// For what the server answers at once: a handshake, and the start of anything in a session.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_secs(30);
/// Far below the server's own limit. On a connection that it is closing, a request may or may not arrive.
const REUSE_WITHIN: Duration = Duration::from_secs(2);
const MAX_ANSWER_BYTES: usize = 64 << 20;

pub type Messages = BoxStream<'static, Result<Value, RelayError>>;

#[derive(Debug, thiserror::Error)]
pub enum NotAttached {
    #[error("--attach: expected a URL such as http://127.0.0.1:18787/mcp, with no user, password or query")]
    BadUrl,
    #[error("--attach: the HTTP client did not start: {0}")]
    Client(String),
}

#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error("{0}. Nothing was run")]
    NotSent(String),
    #[error("the shared server does not know this session. Nothing was run")]
    SessionGone,
    #[error(
        "the connection to the shared server broke ({0}). The request may have run, and was not sent again: \
         check its effect before repeating it"
    )]
    Broken(String),
}

impl RelayError {
    pub fn delivery(&self) -> &'static str {
        match self {
            Self::NotSent(_) | Self::SessionGone => "not_sent",
            Self::Broken(_) => "unknown",
        }
    }
}

pub struct McpSession {
    id: String,
    version: String,
    /// Tells sessions apart without showing their id.
    pub mark: String,
}

#[derive(Clone)]
pub struct Upstream {
    client: reqwest::Client,
    url: Url,
    token: SecretString,
}

/// The revision of a message that names its own, as those of a client without sessions do.
pub fn own_version(message: &Value) -> Option<&str> {
    message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
}

impl Upstream {
    pub fn new(url: &str, token: &SecretString) -> Result<Self, NotAttached> {
        let url = endpoint(url).ok_or(NotAttached::BadUrl)?;
        let mut client = reqwest::Client::builder()
            .retry(reqwest::retry::never())
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_WITHIN)
            .pool_idle_timeout(REUSE_WITHIN);
        if url.scheme() == "http" {
            // Plain HTTP must work on a machine that has no root certificates.
            client = client.tls_certs_only([]);
        }
        if is_loopback(&url) {
            client = client.no_proxy();
        } else if url.scheme() == "http" {
            tracing::warn!("{url} is not https, so the token, commands and output travel in the clear");
        }
        let client = client.build().map_err(|error| NotAttached::Client(cause(&error)))?;
        Ok(Self { client, url, token: token.clone() })
    }

    /// The whole handshake. Gives the session, and the response to `greeting`.
    pub async fn open(&self, greeting: &Value) -> Result<(McpSession, Value), RelayError> {
        let opening = async {
            let response = self.send(self.request(Method::POST, None).json(greeting)).await?;
            let id = response.headers().get(HEADER_SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
            let answer = self.read(response).await?.try_next().await?.unwrap_or_default();
            let Some((id, version)) = id.zip(answer["result"]["protocolVersion"].as_str()) else {
                let why = answer["error"]["message"].as_str().unwrap_or("it does not answer as Castellan does");
                return Err(RelayError::NotSent(format!("{} opened no session: {why}", self.url)));
            };
            let session =
                McpSession { id, version: version.to_owned(), mark: format!("{:016x}", rand::random::<u64>()) };
            drop(self.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}), &session).await?);
            Ok((session, answer))
        };
        // Whatever became of the handshake, the request that needed it has not gone out.
        in_time(opening).await.map_err(|error| match error {
            RelayError::Broken(cause) => {
                RelayError::NotSent(format!("the handshake with {} failed: {cause}", self.url))
            }
            error => error,
        })
    }

    pub async fn post(&self, message: &Value, session: &McpSession) -> Result<Messages, RelayError> {
        let Some(version) = own_version(message) else {
            return in_time(self.exchange(self.request(Method::POST, Some(session)).json(message))).await;
        };
        let mut request = self.request(Method::POST, None).json(message).header(HEADER_MCP_PROTOCOL_VERSION, version);
        for (header, value) in [(HEADER_MCP_METHOD, &message["method"]), (HEADER_MCP_NAME, &message["params"]["name"])]
        {
            if let Some(value) = value.as_str() {
                request = request.header(header, header_text(value));
            }
        }
        self.exchange(request.header(CONVERSATION_HEADER, &session.id)).await
    }

    pub async fn listen(&self, session: &McpSession) -> Result<Messages, RelayError> {
        self.exchange(self.request(Method::GET, Some(session))).await
    }

    /// If this fails, the conversation expires by itself.
    pub async fn close(&self, session: &McpSession) {
        let _ = self.request(Method::DELETE, Some(session)).send().await;
    }

    fn request(&self, method: Method, session: Option<&McpSession>) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone()).bearer_auth(self.token.expose_secret());
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        match session {
            Some(session) => {
                request.header(HEADER_SESSION_ID, &session.id).header(HEADER_MCP_PROTOCOL_VERSION, &session.version)
            }
            None => request,
        }
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<Messages, RelayError> {
        self.read(self.send(request).await?).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, RelayError> {
        request.send().await.map_err(|error| match cause(&error) {
            cause if error.is_builder() => {
                RelayError::NotSent(format!("the message cannot be sent over HTTP: {cause}"))
            }
            cause if error.is_connect() => RelayError::NotSent(format!(
                "the shared server at {} cannot be reached: {cause}. Start it with `castellan --http`",
                self.url
            )),
            cause => RelayError::Broken(cause),
        })
    }

    async fn read(&self, response: Response) -> Result<Messages, RelayError> {
        let status = response.status();
        let is_stream =
            |kind: &reqwest::header::HeaderValue| kind.as_bytes().starts_with(EVENT_STREAM_MIME_TYPE.as_bytes());
        if status.is_success() && response.headers().get(CONTENT_TYPE).is_some_and(is_stream) {
            let events =
                SseStream::from_bytes_stream(chunks(response)).map_err(|error| RelayError::Broken(cause(&error)));
            // Events without data only prime the stream.
            let messages =
                events.try_filter_map(async |event| Ok(event.data.and_then(|data| json_rpc(data.as_bytes()))));
            return Ok(messages.boxed());
        }
        let body =
            chunks(response).map_ok(Vec::from).try_concat().await.map_err(|error| RelayError::Broken(cause(&error)))?;
        let message = json_rpc(&body);
        match message {
            Some(message) if status == StatusCode::NOT_FOUND && message["error"]["code"] == UNKNOWN_SESSION => {
                Err(RelayError::SessionGone)
            }
            Some(message) if !message["id"].is_null() => Ok(stream::iter([Ok(message)]).boxed()),
            None if status.is_success() => Ok(stream::empty().boxed()),
            _ => {
                let said = message.as_ref().and_then(|message| message["error"]["message"].as_str());
                let text = String::from_utf8_lossy(&body);
                let why = format!("{} answered {status}: {}", self.url, echo::start(said.unwrap_or(&text).trim(), 300));
                // A proxy's own 5xx leaves open whether the server had the request.
                Err(if status.is_server_error() && said.is_none() {
                    RelayError::Broken(why)
                } else {
                    RelayError::NotSent(why)
                })
            }
        }
    }
}

async fn in_time<T>(step: impl Future<Output = Result<T, RelayError>>) -> Result<T, RelayError> {
    let silence = |_| Err(RelayError::Broken(format!("no answer in {} s", ACKNOWLEDGE_WITHIN.as_secs())));
    tokio::time::timeout(ACKNOWLEDGE_WITHIN, step).await.unwrap_or_else(silence)
}

fn chunks(response: Response) -> BoxStream<'static, io::Result<axum::body::Bytes>> {
    let mut bytes_left = MAX_ANSWER_BYTES;
    let counted = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(cause(&error)))?;
        let too_long = || io::Error::other(format!("the answer is over the limit of {MAX_ANSWER_BYTES} bytes"));
        bytes_left = bytes_left.checked_sub(chunk.len()).ok_or_else(too_long)?;
        Ok(chunk)
    });
    counted.boxed()
}

fn json_rpc(text: &[u8]) -> Option<Value> {
    serde_json::from_slice(text).ok().filter(|message: &Value| message["jsonrpc"] == "2.0")
}

fn header_text(value: &str) -> String {
    match value.bytes().all(|byte| byte.is_ascii_graphic()) && !value.starts_with("=?") {
        true => value.to_owned(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(value)),
    }
}

/// Takes the address as `--http` was given it, too.
fn endpoint(text: &str) -> Option<Url> {
    let mut url = match text.trim() {
        text if text.contains("://") => Url::parse(text),
        text if text.trim_start_matches(':').parse::<u16>().is_ok() => {
            Url::parse(&format!("http://127.0.0.1:{}", text.trim_start_matches(':')))
        }
        text => Url::parse(&format!("http://{text}")),
    }
    .ok()?;
    if url.path() == "/" {
        url.set_path(PATH);
    }
    let may_hold_a_secret = !url.username().is_empty() || url.password().is_some() || url.query().is_some();
    (matches!(url.scheme(), "http" | "https") && !may_hold_a_secret).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_becomes_the_endpoint_and_holds_no_secret() {
        for text in ["8080", ":8080", "127.0.0.1:8080", "http://127.0.0.1:8080/", " http://127.0.0.1:8080/mcp "] {
            assert_eq!(endpoint(text).unwrap().as_str(), "http://127.0.0.1:8080/mcp");
        }
        assert_eq!(endpoint("https://example.com/ops/mcp").unwrap().path(), "/ops/mcp");
        assert!(
            ["", "ftp://a/", "http://me:token@a/", "http://a/mcp?token=x"].iter().all(|text| endpoint(text).is_none())
        );
    }
}
