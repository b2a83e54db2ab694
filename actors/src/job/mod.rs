//! The JobActor: one request, from admission to verdict.
//!
//! `machine` decides, and `effects` carries out what it decides.

mod actor;
mod caller;
mod effects;
mod machine;
mod messages;
mod prepare;
mod state;
mod step_effects;
mod step_output;

pub(crate) use actor::JobActor;
pub use caller::{OpenHost, PermittedAction, StepResult, Survey, TaskResult};
pub(crate) use machine::Access;
pub use machine::check_command;
#[cfg(any(test, feature = "fault-injection"))]
pub(crate) use messages::JobMessage;
pub(crate) use messages::{PreparedStep, Started, Submission};
pub(crate) use prepare::Preparer;
pub(crate) use state::JobContext;
