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

use castellan_system::lock;
