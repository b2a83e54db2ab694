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

toolset_codes! {
    AGENT_NOT_FOUND, AGENT_AMBIGUOUS, AGENT_NAME_TAKEN, AGENT_STOPPED, AGENT_TURN_FAILED,
    HARNESS_UNAVAILABLE, HARNESS_UNSUPPORTED, HARNESS_REFUSED, NOTE_NOT_FOUND, BOARD_FULL, BOARD_UNAVAILABLE
}
