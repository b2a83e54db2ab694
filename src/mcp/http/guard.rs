//! What every request must pass: Host, Origin, a bearer token, and a body that arrives whole and in time.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::StreamExt;
use secrecy::ExposeSecret;
use serde_json::Value;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use crate::config::http::{HttpSettings, Token, host_name};
use crate::mcp::message::{NOT_SERVED, PartialMessage, RpcError};
use crate::mcp::request_id;
use crate::server::Server;
use crate::tools::Grants;

/// Who sent a request, going by its bearer token.
#[derive(Debug, Clone)]
pub struct Caller {
    pub name: String,
    pub grants: Grants,
}

/// The local address of a request's connection.
#[derive(Clone, Copy)]
pub struct LocalAddress(pub IpAddr);

/// A request that went no further. Its body is a JSON-RPC error, which MCP clients show.
pub struct HttpRefusal(pub StatusCode, pub RpcError);

impl HttpRefusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self(status, RpcError { id: Value::Null, code: NOT_SERVED, message: message.into() })
    }
}

impl IntoResponse for HttpRefusal {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        tracing::debug!("refused a request with {status}: {}", error.message);
        // Closed, so that a client without a token cannot hold a connection by repeating requests.
        let mut response = (status, [(header::CONNECTION, "close")], Json(error.to_json())).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub struct Guard {
    /// By the token's digest, so that a comparison gives away neither its content nor its length.
    callers: Vec<([u8; 32], Caller)>,
    settings: HttpSettings,
    stopping: CancellationToken,
}

impl Guard {
    pub fn new(server: &Server, tokens: Vec<Token>, stopping: CancellationToken) -> Self {
        let callers = tokens.into_iter().map(|Token { name, secret }| {
            (digest(secret.expose_secret()), Caller { grants: server.tools().grants_of_token(&name), name })
        });
        Self { callers: callers.collect(), settings: server.config().http.clone(), stopping }
    }

    /// Checking the name defeats DNS rebinding. Any port passes, since a proxy or `ssh -L` changes it.
    fn check_site(&self, headers: &HeaderMap, reached: IpAddr) -> Result<(), HttpRefusal> {
        let forbidden = |why| Err(HttpRefusal::new(StatusCode::FORBIDDEN, why));
        let host = only(headers, header::HOST).unwrap_or_default();
        let is_ours = host_name(host).is_some_and(|name| {
            let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
            name == "localhost"
                || address.is_ok_and(|address| address.is_loopback() || address == reached)
                || self.settings.allowed_hosts.contains(&name)
        });
        if !is_ours {
            return forbidden("the Host header names neither this server's address nor an entry of http.allowedHosts");
        }
        let own = format!("http://{host}");
        let is_allowed = |origin: &HeaderValue| {
            let mut allowed = self.settings.allowed_origins.iter().chain([&own]);
            allowed.any(|allowed| origin.as_bytes().eq_ignore_ascii_case(allowed.as_bytes()))
        };
        match headers.get_all(header::ORIGIN).iter().all(is_allowed) {
            true => Ok(()),
            false => forbidden("the request comes from a page whose origin is not in http.allowedOrigins"),
        }
    }

    fn identify(&self, headers: &HeaderMap) -> Result<Caller, HttpRefusal> {
        let refusal = |why| HttpRefusal::new(StatusCode::UNAUTHORIZED, why);
        let credentials = only(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, token) = bearer.ok_or_else(|| refusal("send the header `Authorization: Bearer TOKEN`"))?;
        let presented = digest(token.trim());
        let matching: Vec<_> = self.callers.iter().filter(|(known, _)| known[..].ct_eq(&presented).into()).collect();
        let caller = matching.first().map(|(_, caller)| caller.clone());
        caller.ok_or_else(|| refusal("the bearer token is none of those in http.tokens"))
    }

    async fn receive(&self, body: Body) -> Result<Vec<u8>, HttpRefusal> {
        let (mut chunks, mut partial) = (body.into_data_stream(), PartialMessage::default());
        // The excess is read too, or closing the socket could keep the refusal from its sender.
        let reading = async {
            while let Some(chunk) = chunks.next().await.transpose()? {
                partial.push(&chunk);
            }
            Ok::<_, axum::Error>(())
        };
        let read = tokio::time::timeout(self.settings.request_timeout, reading).await;
        let too_long = |error| HttpRefusal(StatusCode::PAYLOAD_TOO_LARGE, RpcError { code: NOT_SERVED, ..error });
        let body = partial.finish().map_err(too_long)?;
        let (status, message) = match read {
            Ok(Ok(())) => return Ok(body),
            Ok(Err(error)) => (StatusCode::BAD_REQUEST, format!("the body could not be read: {error}")),
            Err(_) => (StatusCode::REQUEST_TIMEOUT, "the body did not arrive within http.requestTimeout".to_owned()),
        };
        Err(HttpRefusal(status, RpcError { id: request_id::find(&body), code: NOT_SERVED, message }))
    }
}

pub async fn admit(
    State(guard): State<Arc<Guard>>,
    Extension(LocalAddress(reached)): Extension<LocalAddress>,
    request: Request,
    next: Next,
) -> Result<Response, HttpRefusal> {
    let (mut parts, body) = request.into_parts();
    guard.check_site(&parts.headers, reached)?;
    parts.extensions.insert(guard.identify(&parts.headers)?);
    parts.headers.remove(header::AUTHORIZATION);
    let body = guard.receive(body).await?;
    if guard.stopping.is_cancelled() {
        return Err(HttpRefusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down"));
    }
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

/// A header that was sent twice counts as not sent, since a proxy may have judged the other one.
fn only(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}
