//! The MCP session that holds this process's conversation. A new one is opened if the server forgets it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use castellan_policy::Risk;
use castellan_policy::gate::Gate;
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::upstream::{McpSession, Messages, RelayError, Upstream, own_version};
use crate::mcp::stdio::Output;

const GOODBYE_WITHIN: Duration = Duration::from_secs(5);

pub struct Link {
    upstream: Upstream,
    output: Output,
    state: Mutex<State>,
    has_called_a_tool: AtomicBool,
    /// The model may still rely on directories and variables that ended with an earlier session.
    must_warn: AtomicBool,
}

struct State {
    /// The client's `initialize`, or for a client that sends none, our own.
    greeting: Value,
    session: Option<Arc<McpSession>>,
    /// Reads the session's own stream. While that is open, the server does not count the conversation as idle.
    listener: Option<AbortOnDropHandle<()>>,
}

/// A request that the server has taken.
pub struct Posted {
    messages: Messages,
    session: Arc<McpSession>,
}

impl Posted {
    /// Passes on whatever comes before the response, and gives that.
    pub async fn response(mut self, output: &Output) -> Result<Value, RelayError> {
        while let Some(mut message) = self.messages.next().await.transpose()? {
            if message.get("method").is_none() {
                return Ok(message);
            }
            mark_question(&mut message, &self.session);
            let output = output.clone();
            // Being cancelled here must not leave half a line on standard output.
            let _ = tokio::spawn(async move { output.send(&message).await }).await;
        }
        Err(RelayError::Broken("the server ended its answer early".to_owned()))
    }
}

impl Link {
    pub fn new(upstream: Upstream, output: Output) -> Self {
        let client = json!({"name": "castellan-attach", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let greeting = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        let state = Mutex::new(State { greeting, session: None, listener: None });
        Self { upstream, output, state, has_called_a_tool: false.into(), must_warn: false.into() }
    }

    /// Starts afresh with the client's own handshake, and gives the server's response to it.
    pub async fn initialize(&self, greeting: Value) -> Result<Value, RelayError> {
        self.close().await;
        let mut state = self.state.lock().await;
        state.greeting = greeting;
        let (session, response) = self.upstream.open(&state.greeting).await?;
        self.keep_listening(state.session.insert(Arc::new(session)).clone(), &mut state);
        Ok(response)
    }

    pub async fn request(&self, request: &Value) -> Result<Posted, RelayError> {
        match self.post(request).await {
            Err(RelayError::SessionGone) => self.post(request).await,
            posted => posted,
        }
    }

    async fn post(&self, request: &Value) -> Result<Posted, RelayError> {
        let session = self.session().await?;
        if self.must_warn.load(Ordering::Relaxed) && may_write(request) {
            self.must_warn.store(false, Ordering::Relaxed);
            return Err(RelayError::NotSent(
                "the shared server restarted or ended this conversation, and a new one has begun: earlier shells, \
                 directories, variables, jobs and approvals are gone. Send this again if it depends on none of them"
                    .to_owned(),
            ));
        }
        let posted = self.upstream.post(request, &session).await;
        match &posted {
            Err(RelayError::SessionGone) => self.forget(&session).await,
            Ok(_) if request["method"] == "tools/call" => self.has_called_a_tool.store(true, Ordering::Relaxed),
            _ => {}
        }
        Ok(Posted { messages: posted?, session })
    }

    /// A notification has no answer, so its loss is only logged. `initialized` was sent with the handshake.
    pub async fn notify(&self, notification: &Value) {
        if notification["method"] != "notifications/initialized" && own_version(notification).is_none() {
            self.send_if(notification, |_| true).await;
        }
    }

    /// Takes the client's answer to the session that asked, if that still lives.
    pub async fn answer(&self, mut answer: Value) {
        let marked = answer["id"].as_str().and_then(|id| id.split_once(':'));
        let Some((mark, Ok(id))) = marked.map(|(mark, id)| (mark.to_owned(), serde_json::from_str(id))) else { return };
        answer["id"] = id;
        self.send_if(&answer, |session| session.mark == mark).await;
    }

    async fn send_if(&self, message: &Value, is_wanted: impl FnOnce(&McpSession) -> bool) {
        let session = self.state.lock().await.session.clone();
        if let Some(session) = session.filter(|session| is_wanted(session))
            && let Err(error) = self.upstream.post(message, &session).await
        {
            tracing::warn!("{error}");
        }
    }

    pub async fn close(&self) {
        let closing = async {
            let mut state = self.state.lock().await;
            if let Some(session) = state.session.take() {
                self.upstream.close(&session).await;
            }
            state.listener = None;
        };
        let _ = tokio::time::timeout(GOODBYE_WITHIN, closing).await;
    }

    async fn session(&self) -> Result<Arc<McpSession>, RelayError> {
        let mut state = self.state.lock().await;
        let session = match state.session.clone() {
            Some(session) => session,
            None => {
                let (session, _) = self.upstream.open(&state.greeting).await?;
                state.session.insert(Arc::new(session)).clone()
            }
        };
        self.keep_listening(session.clone(), &mut state);
        Ok(session)
    }

    async fn forget(&self, gone: &Arc<McpSession>) {
        let mut state = self.state.lock().await;
        if state.session.take_if(|session| Arc::ptr_eq(session, gone)).is_some() {
            state.listener = None;
            self.must_warn.fetch_or(self.has_called_a_tool.swap(false, Ordering::Relaxed), Ordering::Relaxed);
        }
    }

    /// A stream that has ended is opened again by the next request, so a server that is down is not polled.
    fn keep_listening(&self, session: Arc<McpSession>, state: &mut State) {
        if state.listener.as_ref().is_none_or(|listener| listener.is_finished()) {
            let (upstream, output) = (self.upstream.clone(), self.output.clone());
            state.listener = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                if let Ok(messages) = upstream.listen(&session).await {
                    let _ = Posted { messages, session }.response(&output).await;
                }
            })));
        }
    }
}

/// Every session counts its questions from the same number. Marked with the session, a yes to an old question cannot
/// be taken for a yes to a new one.
fn mark_question(message: &mut Value, session: &McpSession) {
    let is_withdrawal = message["method"] == "notifications/cancelled";
    if let Some(id) = message.pointer_mut(if is_withdrawal { "/params/requestId" } else { "/id" }) {
        *id = format!("{}:{id}", session.mark).into();
    }
}

fn may_write(request: &Value) -> bool {
    let arguments = &request["params"]["arguments"];
    let writes = |command| Gate::default().judge(command).verdict().risk != Risk::Read;
    arguments.get("tasks").is_some() || arguments["command"].as_str().is_some_and(writes)
}
