//! The Shell actor: a place, and the queue of those who want to work there.
//!
//! A Shell outlives the PtyOwner under it. When that is lost it opens another, and goes on only if host, account and
//! directory are the same again.

mod actor;
mod direct_entry;
mod entering;
mod failures;
mod handle;
mod idle;
mod messages;
mod navigator;
mod operations;
mod other_user;
mod questions;
mod review;
mod ticket;
mod token_entry;
mod variables;
mod visiting;

pub(crate) use actor::ShellRole;
pub(crate) use failures::unknown_session;
pub(crate) use handle::{STOP_TIMEOUT, Shell};
pub(crate) use idle::SharedShells;
#[cfg(any(test, feature = "fault-injection"))]
pub(crate) use messages::ShellMessage;
pub(crate) use messages::{Goal, Operation, Ran, Reached, Turn};
pub(crate) use navigator::ShellContext;
