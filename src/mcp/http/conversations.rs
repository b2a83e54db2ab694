//! The conversations of a shared server, and which of them is closed when there are too many.

use std::cmp::Reverse;
use std::sync::Arc;

use castellan_actors::{Code, Failure};
use dashmap::DashMap;
use rmcp::transport::streamable_http_server::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;

use super::conversation::{Cause, HttpConversation, Key, Lease};
use super::guard::Caller;
use crate::server::Server;

pub struct Conversations {
    server: Server,
    mcp_sessions: Arc<LocalSessionManager>,
    by_key: DashMap<Key, Arc<HttpConversation>>,
}

impl Conversations {
    pub fn new(server: Server, mcp_sessions: Arc<LocalSessionManager>) -> Self {
        Self { server, mcp_sessions, by_key: DashMap::new() }
    }

    pub fn find(&self, caller: &Caller, key: &Key) -> Option<Lease> {
        let found = self.by_key.get(key)?;
        found.expire_if_due(self.server.config().http.idle_timeout);
        let found = Some(found).filter(|found| found.token_name == caller.name && !found.has_ended())?;
        found.claim();
        Some(found.lease())
    }

    pub fn open(self: &Arc<Self>, caller: &Caller, key: Key) -> Result<Lease, Failure> {
        self.free_a_slot(matches!(key, Key::Handle(_)))?;
        let conversation = HttpConversation::new(&caller.name, key.clone());
        self.by_key.insert(key, conversation.clone());
        let lease = conversation.lease();
        tokio::spawn(self.clone().keep(conversation));
        Ok(lease)
    }

    async fn keep(self: Arc<Self>, conversation: Arc<HttpConversation>) {
        conversation.run_until_ended(self.server.core(), self.server.config().http.idle_timeout).await;
        self.by_key.remove(&conversation.key);
        if let Key::McpSession(id) = &conversation.key {
            let _ = self.mcp_sessions.close_session(&id.as_str().into()).await;
        }
    }

    /// A client that never passes its handle back starts a conversation with every call, so such conversations get
    /// half of the limit at most, and replace each other. One that a client has worked in is never replaced.
    fn free_a_slot(&self, is_for_a_handle: bool) -> Result<(), Failure> {
        let limit = self.server.config().http.max_conversations;
        let open: Vec<_> =
            self.by_key.iter().map(|entry| entry.value().clone()).filter(|one| !one.has_ended()).collect();
        let unclaimed: Vec<_> = open.iter().filter(|one| one.is_unclaimed()).collect();
        let (mut spare, refusal) = if is_for_a_handle && unclaimed.len() >= limit.div_ceil(2) {
            let why = format!("{} conversations that nobody has come back to are still at work", unclaimed.len());
            (unclaimed, Failure::new(Code::SessionBusy, why).next("pass the `conversation` of an earlier result"))
        } else if open.len() >= limit {
            let why = format!("{limit} conversations are open, which is the limit of http.maxConversations");
            let spare = open.iter().filter(|one| one.is_unclaimed() || !one.has_called_a_tool()).collect();
            (spare, Failure::new(Code::SessionBusy, why).next("try again later, or tell the user"))
        } else {
            return Ok(());
        };
        spare.retain(|one| one.is_idle());
        // Closes the oldest conversation of the token that has the most unused ones.
        let left_by = |name: &str| spare.iter().filter(|one| one.token_name == name).count();
        let oldest = spare.iter().max_by_key(|one| (left_by(&one.token_name), Reverse(one.last_used())));
        oldest.map(|oldest| oldest.end(Cause::Expired)).ok_or(refusal)
    }
}
