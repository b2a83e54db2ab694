//! rmcp's view of a shared server: each request brings its own caller and conversation.

use std::sync::Arc;

use axum::http::request::Parts;
use castellan_actors::{Code, Failure};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

use super::arguments::Arguments;
use super::conversation::Lease;
use super::conversations::Conversations;
use super::guard::Caller;
use super::handle;
use super::repeats::{self, Fingerprint, Repeats};
use crate::mcp::exchange::{self, CallAccess, Exchange, is_sessionless};
use crate::mcp::handler::Handler;
use crate::mcp::known_clients::{in_form_for, traits_of};
use crate::server::Server;
use crate::tools::Reply;

#[derive(Clone)]
pub struct SharedHandler(Arc<Inner>);

struct Inner {
    handler: Handler,
    conversations: Arc<Conversations>,
    repeats: Repeats,
}

impl SharedHandler {
    pub fn new(server: Server, conversations: Arc<Conversations>) -> Self {
        Self(Arc::new(Inner { handler: Handler::new(server), conversations, repeats: Repeats::default() }))
    }
}

/// The caller, and the conversation that the request's headers named.
fn origin(context: &RequestContext<RoleServer>) -> Result<(&Caller, Option<&Lease>), ErrorData> {
    let parts = context.extensions.get::<Parts>();
    let origin = parts.and_then(|parts| Some((parts.extensions.get()?, parts.extensions.get())));
    origin.ok_or_else(|| ErrorData::internal_error("the request has no caller", None))
}

impl ServerHandler for SharedHandler {
    fn get_info(&self) -> ServerConfig {
        self.0.handler.get_info()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        match origin(&context)? {
            (caller, Some(_)) => self.0.handler.listing(&caller.grants, |_| {}),
            (caller, None) => self.0.handler.listing(&caller.grants, handle::publish),
        }
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Inner { handler, conversations, .. } = &*self.0;
        let (tool, _room) = handler.admit(&request.name)?;
        let (caller, in_headers) = origin(&context)?;
        let arguments = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Arguments>());
        request.arguments = arguments.and_then(Arguments::take);
        let mut named = in_headers.cloned();
        if named.is_none()
            && let Some(key) = handle::take(&mut request)
        {
            let Some(lease) = conversations.find(caller, &key) else {
                return Ok(refusal(&unknown_conversation()).into());
            };
            named = Some(lease);
        }

        let is_own = |access: &CallAccess| match (&access.lease, &named) {
            (Some(parked), Some(named)) => parked.id == named.id,
            (Some(parked), None) => parked.token_name == caller.name && parked.handle().is_some(),
            (None, _) => false,
        };
        let resumed = handler.parked.resume(&request, is_own)?;
        let sender = named.as_ref().map_or(&caller.name, |named| &named.id);
        let is_watched = resumed.is_none() && tool.must_not_repeat();
        let fingerprint = is_watched.then(|| Fingerprint::of(sender, &context.id, &request));
        let is_new = named.is_none();
        let exchange = match resumed {
            Some(exchange) => exchange,
            None => match self.0.access(caller, named, fingerprint, &request).await {
                Ok(access) => Exchange::begin(&handler.server, access, tool, request, &context),
                Err(failure) => return Ok(refusal(&failure).into()),
            },
        };

        let lease = exchange.access.lease.clone();
        let answering = exchange.run_to_response(&context, &handler.parked);
        let mut response = match fingerprint {
            Some(fingerprint) => self.0.at_most_once(fingerprint, is_new, &context, answering).await,
            None => answering.await,
        };
        if let (CallToolResponse::Complete(result), Some(handle)) =
            (&mut response, lease.as_ref().and_then(|lease| lease.handle()))
        {
            handle::tell(result, handle, is_new);
        }
        Ok(in_form_for(traits_of(&context, handler.server.config()), tool, response))
    }
}

impl Inner {
    async fn access(
        &self,
        caller: &Caller,
        named: Option<Lease>,
        fingerprint: Option<Fingerprint>,
        request: &CallToolRequestParams,
    ) -> Result<CallAccess, Failure> {
        let lease = named.map_or_else(|| self.conversations.open(caller, handle::mint()), Ok)?;
        let conversation = lease.conversation(self.handler.server.core()).await?;
        if fingerprint.is_some_and(|fingerprint| self.repeats.knows(fingerprint)) {
            return Err(repeats::refuse(&conversation, request.arguments.as_ref()).await);
        }
        Ok(CallAccess { conversation, grants: caller.grants.clone(), lease: Some(lease) })
    }

    /// Within an MCP session an id is never used twice. Without one it is free again once its answer has gone out, and
    /// the first calls of two clients may be identical, so those are remembered only if their connection dropped.
    async fn at_most_once(
        &self,
        request: Fingerprint,
        is_first_call: bool,
        context: &RequestContext<RoleServer>,
        answering: impl Future<Output = CallToolResponse>,
    ) -> CallToolResponse {
        if !is_first_call {
            self.repeats.remember(request);
        }
        let noting_a_drop = async {
            context.ct.cancelled().await;
            self.repeats.remember(request);
            std::future::pending().await
        };
        let response = tokio::select! {
            biased;
            never = noting_a_drop => never,
            response = answering => response,
        };
        let was_not_sent = matches!(&response, CallToolResponse::Complete(result)
            if result.structured_content.as_ref().is_some_and(|facts| facts["delivery"] == "not_sent"));
        if was_not_sent || (is_sessionless(context) && !context.ct.is_cancelled()) {
            self.repeats.forget(request);
        }
        response
    }
}

fn unknown_conversation() -> Failure {
    Failure::new(
        Code::UnknownConversation,
        "this token has no such conversation: it is mistyped, or has ended; nothing was sent",
    )
    .next("copy it exactly, or leave it out to start afresh, without the old one's shells, directories and jobs")
}

/// A failure in the standard shape, for a call that reached no tool.
pub(super) fn refusal(failure: &Failure) -> CallToolResult {
    let (code, message) = (failure.code.as_str(), &failure.message);
    let mut text = format!("code: {code}\n{message}");
    let mut structured = json!({"ok": false, "code": code, "message": message});
    if let Some(next) = &failure.next {
        text += &format!("\nnext: {next}");
        structured["next"] = next.as_str().into();
    }
    exchange::result(Some(Reply { text, structured, is_error: true, is_text_only: false, is_final: true }))
}
