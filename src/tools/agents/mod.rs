//! The `agents` toolset: seeing, messaging and coordinating coding agents.

mod control;
pub mod gate;
mod header;
mod messaging;
mod notes;
mod reading;
mod start;
mod summary;
mod table;
mod worktrees;

pub use self::start::{failure, outlast_turn, start};
pub(super) use self::table::TOOLS;
