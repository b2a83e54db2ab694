//! What is wrong with an entry of `tools`.

use std::fmt::Display;

#[derive(Debug, PartialEq, Eq)]
pub struct DefinitionError {
    /// Within the entry, such as `parameters.unit.pattern`.
    pub key: String,
    pub problem: String,
}

impl DefinitionError {
    pub(super) fn new(key: impl Into<String>, problem: impl Display) -> Self {
        Self { key: key.into(), problem: problem.to_string() }
    }
}
