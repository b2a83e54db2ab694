//! Castellan's supervision tree. `docs/architecture.md` follows one call through it.
//!
//! A client makes a [`Plan`] and gives it to a [`Conversation`], which it gets from the [`Core`].

pub mod activity;
mod actor_registry;
mod address;
mod audit_entry;
mod audit_sink;
mod auditor;
mod call;
mod change_board;
mod connections;
mod consent;
mod conversation;
mod core;
mod events;
mod failure;
#[cfg(any(test, feature = "fault-injection"))]
mod fault_injection;
mod gateway;
mod host_quirks;
mod ids;
mod job;
mod job_registry;
mod job_view;
pub mod mirror;
pub mod output;
mod passwords;
mod place;
mod plan;
mod pty_owner;
mod report;
mod request;
mod root;
mod rulebook;
mod semaphore;
mod services;
mod settings;
mod shell;
mod ssh_gateways;
mod styled;
mod target_worker;
#[cfg(test)]
mod test_settings;
#[cfg(test)]
#[cfg(unix)]
mod tests;

pub use actor_registry::Supervision;
pub use audit_entry::AuditEntry;
pub use auditor::Recording;
pub use call::{Call, CallOptions, Dialog, Question, Wait, WaitsFor};
pub use change_board::{ChangeBoard, HostChange, OtherChanges};
pub use connections::SshHost;
pub use consent::{ARMED_FOR, PendingApproval};
pub use conversation::{Assets, Conversation, Interruption, NamedShell, OwnResult, Status, Underway, Work};
pub use events::{CommandEnd, Event, Events, Listed, Progress, ProgressFeed};
pub use failure::{Code, Failure};
pub use ids::{Identity, millis, new_id};
pub use job::{OpenHost, PermittedAction, StepResult, Survey, TaskResult, check_command};
pub use job_registry::{JobRegistry, ResultWriter};
pub use job_view::Job;
pub use place::{Destination, Place, Visit};
pub use plan::{Asker, Command, Manner, NamedShellOptions, Plan, PlanKind, ShellChoice, StartIn, Step, Task};
pub use report::{ActionReport, CommandReport, Ending, JobState, Rehearsal};
pub use request::Request;
pub use rulebook::Rulebook;
pub use settings::{Advice, Advisor, Bastion, OtherUser, PasswordSource, Routes, Settings};
pub use styled::{Line, Style};

pub use self::core::Core;
