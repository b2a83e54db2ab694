//! One conversation of a shared server: whose it is, whether anyone uses it, and its end.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use castellan_actors::{Code, Conversation, Core, Failure};
use castellan_audit::AuditOperation;
use castellan_system::clock::{self, Moment};
use castellan_system::pacer::Pacer;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

/// Longer than an approval lasts, so that a client which is slow to come back with its handle still can.
const UNCLAIMED_IDLE: Duration = Duration::from_secs(15 * 60);

/// The secret by which a client names its conversation. It is never logged, audited or shown in the console.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    McpSession(String),
    Handle(String),
}

#[derive(Clone, Copy)]
pub enum Cause {
    Deleted,
    Expired,
}

#[derive(Clone, Copy)]
struct Usage {
    leases: usize,
    last: Moment,
}

pub struct HttpConversation {
    /// Shown to people. Unlike `key`, it gives no access.
    pub id: String,
    pub token_name: String,
    pub key: Key,
    /// Keeps a burst of its requests from holding up other conversations.
    pub pacer: Pacer,
    /// Started by the first tool call.
    conversation: OnceLock<Conversation>,
    starting: Mutex<()>,
    usage: watch::Sender<Usage>,
    /// The client has come back with its key.
    claimed: AtomicBool,
    ended: watch::Sender<Option<Cause>>,
    freed: CancellationToken,
}

impl HttpConversation {
    pub fn new(token_name: &str, key: Key) -> Arc<Self> {
        Arc::new(Self {
            id: format!("{token_name}-{:012x}", rand::random::<u64>() >> 16),
            token_name: token_name.to_owned(),
            key,
            pacer: Pacer::default(),
            conversation: OnceLock::new(),
            starting: Mutex::default(),
            usage: watch::Sender::new(Usage { leases: 0, last: clock::now() }),
            claimed: AtomicBool::new(false),
            ended: watch::Sender::new(None),
            freed: CancellationToken::new(),
        })
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        self.usage.send_modify(|usage| usage.leases += 1);
        Lease(self.clone())
    }

    pub fn claim(&self) {
        self.claimed.store(true, Ordering::Relaxed);
    }

    pub fn handle(&self) -> Option<&str> {
        match &self.key {
            Key::Handle(handle) => Some(handle),
            Key::McpSession(_) => None,
        }
    }

    /// Its handle was given to a client that has not passed it back.
    pub fn is_unclaimed(&self) -> bool {
        self.handle().is_some() && !self.claimed.load(Ordering::Relaxed)
    }

    pub fn has_called_a_tool(&self) -> bool {
        self.conversation.get().is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.usage.borrow().leases == 0 && !self.conversation.get().is_some_and(Conversation::is_busy)
    }

    pub fn last_used(&self) -> Moment {
        self.usage.borrow().last
    }

    pub fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    pub fn end(&self, cause: Cause) {
        self.ended.send_modify(|ended| *ended = ended.or(Some(cause)));
    }

    /// Resolves once its commands have stopped and its shells are closed.
    pub async fn freed(&self) {
        self.freed.cancelled().await;
    }

    /// Begin the call before any other await, or the conversation may end without stopping it.
    pub async fn conversation(&self, core: &Core) -> Result<Conversation, Failure> {
        let _starting = self.starting.lock().await;
        if self.conversation.get().is_none() && !self.has_ended() {
            let conversation = core.conversation(&self.id, Some(&self.token_name)).await?;
            self.conversation.get_or_init(|| conversation);
        }
        if let Some(conversation) = self.conversation.get() {
            conversation.apply_expiries().await;
        }
        let conversation = self.conversation.get().filter(|_| !self.has_ended()).cloned();
        conversation
            .ok_or_else(|| Failure::new(Code::UnknownConversation, "this conversation has ended; nothing was sent"))
    }

    /// Waits until it is ended, or has been idle for `limit`, and then stops its session.
    pub async fn run_until_ended(&self, core: &Core, limit: Duration) {
        let mut ended = self.ended.subscribe();
        tokio::select! {
            _ = ended.wait_for(Option::is_some) => {}
            () = self.idle_for(limit) => self.end(Cause::Expired),
        }
        let operation = match *self.ended.borrow() {
            Some(Cause::Deleted) => AuditOperation::Close,
            Some(Cause::Expired) | None => "expire".into(),
        };
        // Waits for a session that is just being started.
        drop(self.starting.lock().await);
        if let Some(conversation) = self.conversation.get() {
            core.remove(conversation, operation).await;
        }
        self.freed.cancel();
    }

    /// The clock starts when the last request has been answered and the last job has ended.
    async fn idle_for(&self, limit: Duration) {
        let mut usage = self.usage.subscribe();
        loop {
            let _ = usage.wait_for(|usage| usage.leases == 0).await;
            if let Some(conversation) = self.conversation.get() {
                conversation.until_idle().await;
            }
            if clock::timeout(self.idle_limit(limit), usage.changed()).await.is_none() && self.is_idle() {
                return;
            }
        }
    }

    fn idle_limit(&self, limit: Duration) -> Duration {
        if self.is_unclaimed() { limit.min(UNCLAIMED_IDLE) } else { limit }
    }

    /// For a request that comes after a suspend, before the timer has noticed.
    pub fn expire_if_due(&self, limit: Duration) {
        let limit = self.idle_limit(limit);
        let has_worked = || self.conversation.get().is_some_and(|conversation| conversation.status().idle_for < limit);
        if clock::since(self.last_used()) >= limit && self.is_idle() && !has_worked() {
            self.end(Cause::Expired);
        }
    }
}

/// While one exists, its conversation is in use.
pub struct Lease(Arc<HttpConversation>);

impl Deref for Lease {
    type Target = Arc<HttpConversation>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        self.0.lease()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.usage.send_modify(|usage| *usage = Usage { leases: usage.leases - 1, last: clock::now() });
    }
}
