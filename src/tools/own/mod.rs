//! Tools that the operator defines in the configuration.
//!
//! They are made once, at the start, and live as long as the built-in ones, so their parts are leaked.

mod build;
mod parameters;
mod run;

use castellan_facts::runbook::Runbook;
use castellan_policy::template::Template;

pub use self::build::build;
use super::Tool;

/// What an entry of `tools` gives: a new tool, or a built-in one with some attributes changed.
pub struct Candidate {
    /// Its place in `tools`.
    pub index: usize,
    pub(super) overrides: bool,
    pub(super) ordinal: i64,
    pub tool: &'static Tool,
}

struct OperatorTool {
    parameters: Vec<parameters::Parameter>,
    action: Action,
    /// The only hosts it may reach. Empty leaves the choice to the caller.
    targets: Vec<String>,
}

enum Action {
    Command {
        template: Template,
        timeout: Option<f64>,
    },
    Runbook {
        name: String,
        runbook: Runbook,
        /// One for each step that has a command.
        templates: Vec<Template>,
    },
}

fn leaked(text: &str) -> &'static str {
    text.to_owned().leak()
}
