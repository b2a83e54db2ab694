//! Coding-agent adapters and the coordination board.
//!
//! Sessions stay inside their own harness. [`Agents`] finds them and talks to them, through one [`adapter::Adapter`]
//! for each harness. It knows nothing of the gate: its callers ask that first. All text that leaves it is redacted.

mod adapter;
mod adapters;
pub mod autopilot;
pub mod board;
mod error;
pub mod hooks;
pub mod model;
mod observer;
mod record;
mod sessions;
mod settings;
mod supervisor;
pub mod worktrees;

pub use adapter::{Applied, Decision, Models, PermissionChange, TurnEnd};
pub use error::{AgentError, HarnessError};
pub use record::{Message, PermissionRequest, Role, SessionKey, SessionRecord, Status, Transcript};
pub use sessions::{
    Agents, Delivery, Export, Listing, MAX_MESSAGE_CHARS, Mode, Name, Named, Selection, Sent, Stopped, excerpt,
};
pub use settings::{Argv, Environment, HarnessKind, HarnessSettings, Settings};

/// A harness's panic is caught and survived, so a poisoned lock is used like any other.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
