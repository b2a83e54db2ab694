//! `castellan audit`.

use std::path::PathBuf;

use super::{Outcome, exit_code, print};
use crate::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the hash chain, archives and kept output included; exits with 1 if it is broken
    Verify {
        /// The log to check [default: the configured one]
        file: Option<PathBuf>,
    },
}

pub fn audit(config: &Config, command: Command) -> Outcome {
    let Command::Verify { file } = command;
    let verification = castellan_audit::verify(file.as_ref().unwrap_or(&config.audit_path))?;
    print(verification.to_string().trim_end())?;
    Ok(exit_code(verification.is_intact()))
}
