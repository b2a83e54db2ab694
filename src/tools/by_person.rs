//! The tool `undo` as a person calls it, from the console or a terminal.
//!
//! Toolsets, permissions and arming limit the agent, so they do not apply. The gate, the scope and the audit do.

use std::sync::LazyLock;

use castellan_actors::{Call, Conversation, Dialog, Ending};
use castellan_audit::AuditOperation;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{CallRequest, ClientTraits, Grants, Needs, Registry, Reply, Tool, crashed, fleet};
use crate::server::Server;

/// The most that a reply may have, since a person cannot read the rest from a job.
const MAX_CHARS: usize = 200_000;

static UNDO: LazyLock<Option<Tool>> =
    LazyLock::new(|| Registry::built_in("undo").map(|tool| Tool { needs: Needs::Person("undo"), ..*tool }));

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Undo {
    pub change_id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    pub dry_run: bool,
}

impl Undo {
    /// The future gives the final result, however long the work and its approval take.
    pub fn start(
        self,
        server: &Server,
        conversation: &Conversation,
        dialog: Option<Dialog>,
    ) -> (Option<Call>, BoxFuture<'static, Reply>) {
        let (Some(undo), Some(job_read)) = (UNDO.as_ref(), Registry::built_in("job_read")) else {
            return (None, std::future::ready(fleet::failed(conversation, crashed())).boxed());
        };
        if !self.dry_run {
            let entry = conversation.audit_entry(None, AuditOperation::Undo).by_person();
            conversation.record(entry.command(Some(&self.change_id)), Ending::OK);
        }
        let (call, first) = undo.call(server, conversation, request(json!(self), dialog));
        let (server, conversation) = (server.clone(), conversation.clone());
        let last = async move {
            let reply = first.await;
            let job_id = reply.structured["jobId"].as_str().filter(|_| reply.structured["state"].is_string());
            let Some(job) = job_id.and_then(|id| conversation.jobs().get(id).ok()) else { return reply };
            job.ended().await;
            job_read.call(&server, &conversation, request(json!({"jobId": job_id}), None)).1.await
        };
        (Some(call), last.boxed())
    }
}

fn request(mut arguments: Value, dialog: Option<Dialog>) -> CallRequest {
    arguments["maxChars"] = MAX_CHARS.into();
    let arguments = arguments.as_object().cloned().unwrap_or_default();
    let (grants, client) = (Grants::everything(), ClientTraits::default());
    CallRequest { id: None, arguments, dialog, grants, meta: Map::new(), client }
}
