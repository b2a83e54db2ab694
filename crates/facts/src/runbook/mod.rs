//! Runbooks: named lists of read-only checks with a verdict per host.

mod check;
mod definition;
mod matching;
mod pattern;
mod plan;
mod report;
mod run;
mod summary;
#[cfg(test)]
mod tests;

pub use definition::{Expect, Runbook, RunbookStep};
pub use plan::{RunbookPlan, find};
pub use report::RunbookReport;
pub use run::{RunbookRun, StepResult};
