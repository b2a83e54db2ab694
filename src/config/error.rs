//! Why the configuration could not be loaded. No message holds a secret.

use std::io;
use std::path::PathBuf;

use super::Origin;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("the configuration file {} named by {named_by} does not exist", file.display())]
    Missing { file: PathBuf, named_by: &'static str },
    #[error("cannot read the configuration file {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}, line {line}: {problem}", file.display())]
    Syntax { file: PathBuf, line: usize, problem: String },
    #[error("{origin}: {key}: {problem}")]
    Invalid { origin: Origin, key: String, problem: String },
}
