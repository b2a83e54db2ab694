//! The Conversation actor, and [`Conversation`], through which clients reach it.
//!
//! The actor owns the conversation's shells, running jobs, arming, approvals and cooldowns, and supervises its Shells
//! and JobActors.

mod actor;
mod binding;
mod by_person;
mod changes;
mod closing;
mod handle;
mod kept;
mod messages;
mod requests;
mod sharing;
mod state;
mod submit;
mod work;

pub(crate) use actor::ConversationActor;
pub use changes::OwnResult;
pub use handle::{Conversation, Status};
#[cfg(any(test, feature = "fault-injection"))]
pub(crate) use messages::ConversationMessage;
#[cfg(test)]
pub(crate) use messages::ConversationStatus;
pub use messages::NamedShell;
pub use requests::{Assets, Interruption};
pub use submit::Underway;
pub use work::Work;
