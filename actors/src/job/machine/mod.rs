//! A JobActor's logic, as a state machine with no I/O: it is given inputs and the time, and gives effects.
//!
//! A `PlanRun` has tasks, a `TaskRun` has steps, and a `StepRun` that is a command has a `CommandRun`.

mod command;
mod earlier;
mod plan_run;
mod protocol;
mod schedule;
mod step;
mod task;
#[cfg(test)]
mod tests;

pub use command::check_command;
pub(super) use plan_run::PlanRun;
pub(super) use protocol::{Effect, Input, Now, StepEffect, StepId, StepInput, TaskEffect, TaskInput};
pub(crate) use step::StepRun;
pub(crate) use task::Access;
pub(super) use task::TaskRun;
