//! Tools that the operator defines in the configuration.
//!
//! They are made once, at the start, and live as long as the built-in ones, so their parts are leaked.

mod build;
mod definition;
mod parameters;
mod run;

use castellan_facts::runbook::Runbook;
use castellan_policy::template::Template;

pub use self::build::{Built, build};
pub use self::definition::DefinitionError;
use super::Tool;
use crate::config::tools::Definition;

/// A tool that may have to compete for its name.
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
    targets: &'static [&'static str],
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

fn all_leaked(texts: &[String]) -> &'static [&'static str] {
    Vec::from_iter(texts.iter().map(|text| leaked(text))).leak()
}
