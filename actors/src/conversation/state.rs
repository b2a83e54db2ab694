//! The actor's state.

use ractor::ActorRef;
use tokio::sync::watch;

use super::handle::Conversation;
use super::messages::{ConversationMessage, ConversationStatus};
use crate::address::{Reply, Waiting};
use crate::connections::Connections;
use crate::consent::Consents;
use crate::events::Event;

pub(crate) struct State {
    pub(super) myself: ActorRef<ConversationMessage>,
    pub(super) conversation: Conversation,
    pub(super) consents: Consents,
    pub(super) connections: Connections,
    /// Calls that arrived while the conversation was being closed for being idle. They start after that.
    pub(super) expiring: Option<Vec<Reply<()>>>,
    pub(super) expiry_timer: Option<Waiting>,
}

impl State {
    pub(super) fn status(&self) -> watch::Ref<'_, ConversationStatus> {
        self.conversation.0.status.borrow()
    }

    pub(super) fn update<T: Default>(&self, change: impl FnOnce(&mut ConversationStatus) -> T) -> T {
        let mut result = T::default();
        self.conversation.0.status.send_modify(|status| result = change(status));
        result
    }

    pub(super) fn announce_change(&self) {
        self.conversation.services().events.publish(Event::ConversationChanged);
    }
}
