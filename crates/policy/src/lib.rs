//! Shell parser, classifier, scope, gate and redaction, without I/O.

pub mod change;
pub mod checkpoints;
mod classify;
pub mod consent;
pub mod detached;
pub mod files;
pub mod first_answer;
pub mod gate;
pub mod grant;
mod input;
mod mode;
mod moment;
mod own_files;
mod own_line;
pub mod path;
pub mod policies;
mod query;
pub mod quote;
pub mod redact;
mod risk;
mod rules;
pub mod scope;
pub mod syntax;
mod target;
mod target_list;
pub mod template;
#[cfg(test)]
mod tests;
pub mod wildcard;
mod words;

pub use classify::{CLASSIFIER_VERSION, Classifier, Findings, INSTEAD_OF_SHELL, OperatorRule, ReadRule, RuleError};
pub use mode::{ApprovalMode, PermissionMode, UnknownMode};
pub use moment::Moment;
pub use own_files::{Case, OwnFiles};
pub use own_line::OwnLine;
pub use risk::{Risk, Verdict};
pub use target::Target;
