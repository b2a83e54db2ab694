//! One tool call on the wire: its progress, its cancellation, and the questions it puts to a person.
//!
//! Up to 2025-11-25 a question is a request from us. From 2026-07-28 it is the call's answer, and the client repeats
//! the call with the reply. The tool waits meanwhile and is resumed, never run again.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use castellan_actors::{Call, Conversation, Dialog, Progress, ProgressFeed, Question};
use castellan_policy::consent::APPROVAL_LIFETIME;
use castellan_system::clock::{self, Moment};
use castellan_system::lock;
use futures::future::OptionFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ElicitRequest, ElicitRequestParams,
    InputRequest, InputRequiredResult, JsonObject, ProgressNotificationParam, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext, RequestHandle};
use rmcp::{ErrorData, Peer, RoleServer};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use super::http::Lease;
use super::known_clients::traits_of;
use crate::server::Server;
use crate::tools::{CallRequest, Grants, Reply, Tool};

/// How many calls of one conversation may wait for an answer.
const MAX_PARKED: usize = 32;
const APPROVAL_KEY: &str = "approval";
const RAN_NOTHING: &str = "This request ran nothing; jumpserver_audit shows what the original call did";

/// Where a call runs, and with what rights.
pub struct CallAccess {
    pub conversation: Conversation,
    pub grants: Grants,
    /// On a shared server, keeps the conversation from expiring.
    pub lease: Option<Lease>,
}

pub struct Exchange {
    pub access: CallAccess,
    /// What a repeated request must carry unchanged.
    identity: (String, Option<JsonObject>),
    call: Call,
    reply: JoinHandle<Reply>,
    questions: mpsc::Receiver<Question>,
    question_ends_request: bool,
    /// `None` if nobody will read it, since the events that a feed has not read are kept.
    progress: Option<ProgressFeed>,
    /// Each notification must name a higher figure than the last.
    least_progress: f64,
}

impl Exchange {
    pub fn begin(
        server: &Server,
        access: CallAccess,
        tool: &'static Tool,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Self {
        let ends_request = is_sessionless(context);
        let elicitation = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
        let has_forms = elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
        let (ask, questions) = mpsc::channel(1);
        let dialog = has_forms.then(|| Dialog { questions: ask, ends_request, is_terminal: false });
        let can_be_parked = has_forms && ends_request;
        let may_want_progress = can_be_parked || context.meta.get_progress_token().is_some();
        // Copying takes time that grows with the arguments, and only a call that can be parked needs the copy.
        let identity = (request.name.into_owned(), can_be_parked.then(|| request.arguments.clone()).flatten());
        let arguments = request.arguments.unwrap_or_default();
        let (id, grants) = (Some(context.id.to_string()), access.grants.clone());
        let meta = json!(context.meta).as_object().cloned().unwrap_or_default();
        context.client_info().inspect(|client| access.conversation.set_client(&client.name));
        let client = traits_of(context, server.config());
        let (call, reply) =
            tool.call(server, &access.conversation, CallRequest { id, arguments, dialog, grants, meta, client });
        Self {
            identity,
            progress: may_want_progress.then(|| server.core().events().progress_of(&call)),
            call,
            reply: access.conversation.spawn(reply),
            access,
            questions,
            question_ends_request: ends_request,
            least_progress: 0.0,
        }
    }

    pub async fn run_to_response(mut self, context: &RequestContext<RoleServer>, parked: &Parked) -> CallToolResponse {
        let mut cancelled = false;
        loop {
            tokio::select! {
                biased;
                reply = &mut self.reply => {
                    while let Some(progress) = self.progress.as_mut().and_then(ProgressFeed::try_next) {
                        self.send_progress(&progress, context).await;
                    }
                    return result(reply.ok()).into();
                }
                () = context.ct.cancelled(), if !cancelled => {
                    cancelled = true;
                    self.call.cancel();
                }
                Some(progress) = OptionFuture::from(self.progress.as_mut().map(ProgressFeed::next)) => {
                    self.send_progress(&progress, context).await;
                }
                Some(Question { message, is_notice, answer, .. }) = self.questions.recv() => {
                    let Some(form) = approval_form(message, is_notice) else { continue };
                    if !self.question_ends_request {
                        elicit(&context.peer, form, answer).await;
                    } else if parked.has_capacity(&self.access.conversation) {
                        let requests = BTreeMap::from([(APPROVAL_KEY.to_owned(), InputRequest::Elicitation(ElicitRequest::new(form)))]);
                        return InputRequiredResult::new(Some(requests), Some(parked.park(self, answer))).into();
                    }
                }
            }
        }
    }

    async fn send_progress(&mut self, progress: &Progress, context: &RequestContext<RoleServer>) {
        let Some(token) = context.meta.get_progress_token() else { return };
        let figure = self.least_progress.max(progress.done as f64);
        self.least_progress = figure + 0.001;
        let step = ProgressNotificationParam::new(token, figure).with_message(progress.message.clone());
        let step = if progress.total > 0 { step.with_total(progress.total as f64) } else { step };
        let _ = context.peer.notify_progress(step).await;
    }
}

/// From 2026-07-28 there is no handshake, and each request stands alone.
pub fn is_sessionless(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| !version.has_initialize())
}

pub fn result(reply: Option<Reply>) -> CallToolResult {
    let Some(reply) = reply else {
        return CallToolResult::error(vec![ContentBlock::text("the server is shutting down")]);
    };
    let mut result = CallToolResult::success(vec![ContentBlock::text(reply.text)]);
    result.structured_content = Some(reply.structured).filter(|_| !reply.is_text_only);
    result.is_error = Some(reply.is_error);
    result
}

/// The form has a box to tick, because some clients accept a form with no fields without showing it.
fn approval_form(message: String, is_notice: bool) -> Option<ElicitRequestParams> {
    let (title, meaning) =
        if is_notice { ("Seen", "The login goes on") } else { ("Approve", "Run exactly this, once") };
    let approve = json!({"type": "boolean", "title": title, "description": meaning});
    let schema = json!({"type": "object", "properties": {"approve": approve}, "required": ["approve"]});
    serde_json::from_value(json!({"mode": "form", "message": message, "requestedSchema": schema})).ok()
}

/// Asks with a request of our own. Over HTTP it travels on the call's stream only if sent from the call's own task.
async fn elicit(peer: &Peer<RoleServer>, form: ElicitRequestParams, answer: oneshot::Sender<bool>) {
    let request = ServerRequest::ElicitRequest(ElicitRequest::new(form));
    if let Ok(sent) = peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await {
        tokio::spawn(await_answer(sent, answer));
    }
}

/// Takes the question back once the answer is no longer wanted.
async fn await_answer(mut sent: RequestHandle<RoleServer>, mut answer: oneshot::Sender<bool>) {
    tokio::select! {
        reply = &mut sent.rx => {
            let reply = reply.ok().and_then(Result::ok).and_then(|reply| serde_json::to_value(reply).ok());
            deliver(answer, reply.as_ref());
        }
        () = answer.closed() => {
            let _ = sent.cancel(Some("the approval was answered elsewhere, or has lapsed".to_owned())).await;
        }
    }
}

/// Anything but a clear yes or no leaves the request open for a person to answer elsewhere.
fn deliver(answer: oneshot::Sender<bool>, reply: Option<&Value>) {
    let decision = reply.and_then(|reply| match reply["action"].as_str()? {
        "accept" => reply["content"]["approve"].as_bool(),
        "decline" => Some(false),
        _ => None,
    });
    if let Some(approved) = decision {
        let _ = answer.send(approved);
    }
}

/// A parked call, where its answer goes, and when it expires.
type Waiting = (Exchange, oneshot::Sender<bool>, Moment);

/// Calls that wait for the client to come back with an answer, by a random key that works once.
#[derive(Clone, Default)]
pub struct Parked(Arc<Mutex<HashMap<String, Waiting>>>);

impl Parked {
    fn has_capacity(&self, conversation: &Conversation) -> bool {
        lock(&self.0).values().filter(|(exchange, ..)| exchange.access.conversation.id() == conversation.id()).count()
            < MAX_PARKED
    }

    fn park(&self, exchange: Exchange, answer: oneshot::Sender<bool>) -> String {
        let key = format!("{:032x}", rand::random::<u128>());
        exchange.call.suspend();
        // Just before the question itself lapses, so that no later command of the call runs with nobody listening.
        let lifetime = APPROVAL_LIFETIME.mul_f32(0.99);
        lock(&self.0).insert(key.clone(), (exchange, answer, clock::now() + lifetime));
        let (parked, expiring) = (self.clone(), key.clone());
        tokio::spawn(async move {
            clock::sleep(lifetime).await;
            if let Some((exchange, ..)) = lock(&parked.0).remove(&expiring) {
                exchange.call.cancel();
            }
        });
        key
    }

    /// Another caller's key is treated as unknown, and its owner can still use it.
    pub fn resume(
        &self,
        request: &CallToolRequestParams,
        is_own: impl Fn(&CallAccess) -> bool,
    ) -> Result<Option<Exchange>, ErrorData> {
        let Some(key) = &request.request_state else { return Ok(None) };
        let waiting = match lock(&self.0).entry(key.clone()) {
            Entry::Occupied(parked) if is_own(&parked.get().0.access) && parked.get().2 > clock::now() => {
                Some(parked.remove())
            }
            _ => None,
        };
        let Some((exchange, answer, _)) = waiting else {
            return Err(ErrorData::invalid_params(
                format!("this requestState is unknown, used or expired. {RAN_NOTHING}"),
                None,
            ));
        };
        if exchange.identity.0 != request.name || exchange.identity.1 != request.arguments {
            exchange.call.cancel();
            return Err(ErrorData::invalid_params(
                format!("this requestState belongs to a different call. {RAN_NOTHING}"),
                None,
            ));
        }
        exchange.call.resume();
        deliver(answer, request.input_responses.as_ref().and_then(|responses| responses.get(APPROVAL_KEY)));
        Ok(Some(exchange))
    }
}
