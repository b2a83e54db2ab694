//! `/mcp`: rmcp speaks the protocol, and this ties each of its sessions to a token and a conversation.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use castellan_system::blocking;
use futures::StreamExt;
use rmcp::model::ProtocolVersion;
use rmcp::transport::common::http_header::{HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_server::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::conversation::{Cause, Key, Lease};
use super::conversations::Conversations;
use super::guard::{Caller, HttpRefusal};
use super::handler::{SharedHandler, refusal};
use super::repeats::{self, InFlight};
use crate::mcp::message::{self, NOT_SERVED, RpcError, UNKNOWN_SESSION};
use crate::server::Server;

/// Puts a request of a revision without sessions into the conversation of an MCP session. `--attach` sends it, so that
/// its process is one conversation whatever its client speaks.
pub const CONVERSATION_HEADER: &str = "Castellan-Session-Id";

const RECONNECT_AFTER: Duration = Duration::from_secs(1);
/// How long a finished call's answer can be fetched again with `Last-Event-ID`. rmcp keeps every answer meanwhile.
const ANSWERS_KEPT_FOR: Duration = Duration::from_secs(10);

struct UnknownSession;

pub struct Endpoint {
    service: StreamableHttpService<SharedHandler, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    conversations: Arc<Conversations>,
    server: Server,
    in_flight: InFlight,
}

impl Endpoint {
    pub fn new(server: &Server) -> Self {
        let mut sessions = LocalSessionManager::default();
        // A session ends with its conversation, which knows about jobs.
        sessions.session_config.keep_alive = None;
        sessions.session_config.sse_retry = Some(RECONNECT_AFTER);
        sessions.session_config.completed_cache_ttl = ANSWERS_KEPT_FOR;
        let sessions = Arc::new(sessions);
        let conversations = Arc::new(Conversations::new(server.clone(), sessions.clone()));
        let handler = SharedHandler::new(server.clone(), conversations.clone());
        // The guard has checked Host and Origin, for every route.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_json_response(true);
        let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions.clone(), config);
        Self { service, sessions, conversations, server: server.clone(), in_flight: InFlight::default() }
    }

    async fn forward(&self, parts: Parts, body: Bytes) -> Response {
        self.service.handle(Request::from_parts(parts, Body::from(body))).await.map(Body::new)
    }

    async fn initialize(self: Arc<Self>, caller: Caller, parts: Parts, body: Bytes) -> Result<Response, String> {
        let response = self.forward(parts, body).await;
        if let Some(id) = response.headers().get(HEADER_SESSION_ID).and_then(|id| id.to_str().ok())
            && let Err(full) = self.conversations.open(&caller, Key::McpSession(id.to_owned()))
        {
            let _ = self.sessions.close_session(&id.into()).await;
            return Err(full.message);
        }
        Ok(response)
    }

    async fn refuse_repeat(&self, lease: &Lease, id: &Value, arguments: &Arguments) -> Response {
        let failure = match lease.conversation(self.server.core()).await {
            Ok(conversation) => repeats::refuse(&conversation, arguments.take().as_ref()).await,
            Err(failure) => failure,
        };
        Json(json!({"jsonrpc": "2.0", "id": id, "result": refusal(&failure)})).into_response()
    }

    /// The conversation that the request's headers name. Another token's gets the same error as one that has ended.
    fn named(&self, caller: &Caller, parts: &mut Parts) -> Result<Option<Lease>, UnknownSession> {
        let version = parts.headers.get(HEADER_MCP_PROTOCOL_VERSION);
        if version.is_some_and(|version| version.as_bytes() >= ProtocolVersion::NO_INITIALIZE.as_str().as_bytes()) {
            // These revisions tell servers to ignore it.
            parts.headers.remove(HEADER_SESSION_ID);
        }
        let Some(named) = parts.headers.get(HEADER_SESSION_ID).or(parts.headers.get(CONVERSATION_HEADER)) else {
            return Ok(None);
        };
        let key = Key::McpSession(named.to_str().unwrap_or_default().to_owned());
        self.conversations.find(caller, &key).map(Some).ok_or(UnknownSession)
    }
}

pub async fn respond(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(caller): Extension<Caller>,
    mut parts: Parts,
    mut body: Bytes,
) -> Result<Response, HttpRefusal> {
    let named = endpoint.named(&caller, &mut parts);
    if let Ok(Some(lease)) = &named {
        lease.pacer.wait().await;
    }
    let (mut id, mut method, mut arguments) = (Value::Null, Value::Null, Arguments::default());
    if parts.method == Method::POST {
        let checked = blocking::run_if_large(body.len(), move |_| {
            let mut json = message::parse(&body)?.json;
            let arguments = Arguments::take_from(&mut json);
            Ok((json["id"].clone(), json["method"].clone(), arguments, json.to_string().into()))
        });
        (id, method, arguments, body) = checked.await.map_err(|error| HttpRefusal(StatusCode::BAD_REQUEST, error))?;
        parts.extensions.insert(arguments.clone());
    }
    let is_initialize = method == "initialize";
    let is_call = method == "tools/call" && !id.is_null();
    if is_initialize {
        parts.headers.remove(HEADER_SESSION_ID);
        // In a task of its own, so that a client that hangs up half-way leaves no session without a conversation.
        let opened = tokio::spawn(endpoint.initialize(caller, parts, body)).await;
        let refusal =
            |message| HttpRefusal(StatusCode::SERVICE_UNAVAILABLE, RpcError { id, code: NOT_SERVED, message });
        return opened.unwrap_or_else(|error| Err(error.to_string())).map_err(refusal);
    }

    let named = named.map_err(|UnknownSession| {
        let message = "this session has ended, or is not this token's; initialize a new one".to_owned();
        HttpRefusal(StatusCode::NOT_FOUND, RpcError { id: id.clone(), code: UNKNOWN_SESSION, message })
    });
    let Some(lease) = named? else { return Ok(endpoint.forward(parts, body).await) };

    if is_call && parts.headers.contains_key(HEADER_SESSION_ID) {
        match endpoint.in_flight.claim(&lease.id, &id) {
            Some(claim) => parts.extensions.insert(Arc::new(claim)),
            None => return Ok(endpoint.refuse_repeat(&lease, &id, &arguments).await),
        };
    }
    parts.extensions.insert(lease.clone());
    let is_delete = parts.method == Method::DELETE;
    let response = endpoint.forward(parts, body).await;
    if is_delete && response.status().is_success() {
        lease.end(Cause::Deleted);
        lease.freed().await;
    }
    // The stream holds the lease, so that a conversation does not expire while its client listens.
    Ok(response.map(|body| {
        Body::from_stream(body.into_data_stream().map(move |chunk| {
            let _held = &lease;
            chunk
        }))
    }))
}
