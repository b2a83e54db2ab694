//! Panics on request, for tests. The shipped program is built without this.

use ractor::ActorCell;

use crate::conversation::ConversationMessage;
use crate::core::Core;
use crate::job::JobMessage;
use crate::pty_owner::PtyMessage;
use crate::root::RootMessage;
use crate::shell::ShellMessage;
use crate::target_worker::WorkerMessage;

impl Core {
    /// Makes one actor of a conversation fail. `choose` is given their number, and picks one by its index.
    pub fn inject_panic(&self, choose: impl FnOnce(usize) -> usize) {
        let conversations = self.conversations().into_iter().filter_map(|conversation| conversation.0.actor.current());
        let actors: Vec<ActorCell> = conversations.flat_map(|actor| with_descendants(actor.get_cell())).collect();
        if !actors.is_empty()
            && let Some(victim) = actors.get(choose(actors.len()))
        {
            make_panic(victim);
        }
    }

    pub fn inject_root_panic(&self) {
        let _ = self.root.cast(RootMessage::Panic);
    }
}

/// An actor takes only its own type of message, so exactly one of these arrives.
pub(crate) fn make_panic(actor: &ActorCell) {
    let _ = actor.send_message(ConversationMessage::Panic);
    let _ = actor.send_message(JobMessage::Panic);
    let _ = actor.send_message(WorkerMessage::Panic);
    let _ = actor.send_message(ShellMessage::Panic);
    let _ = actor.send_message(PtyMessage::Panic);
}

pub(crate) fn with_descendants(actor: ActorCell) -> Vec<ActorCell> {
    actor.get_children().into_iter().flat_map(with_descendants).chain([actor]).collect()
}
