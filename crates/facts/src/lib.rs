//! Probes, their parsers, topology, comparison, drift and runbook assertions, without I/O.
//!
//! Every survey has one shape: build a plan, drive one [`Script`] from it on each host, and hand the
//! resulting [`Host`]s back to the plan for a [`Report`].

pub mod baseline;
pub mod compare;
pub mod diag;
pub mod inspect;
pub mod inventory;
pub mod logs;
mod parse;
mod probe;
mod report;
pub mod runbook;
mod script;
mod shorten;
mod summary;
#[cfg(test)]
mod testing;
mod text;
pub mod topology;

pub use probe::{Profile, Profiles};
pub use report::{Report, STRUCTURED_LIMIT, Structured};
pub use script::{ErrorInfo, Gate, Host, Ran, Reason, Refusal, Script, Step};
pub use summary::{HostData, Page, SUMMARY_CHARS, Summarised, Summary};
