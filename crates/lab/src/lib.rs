//! A KoKo-compatible SSH bastion with real shells and injectable faults.
//!
//! The lab listens on loopback only. It shares no code with Castellan's own reading of KoKo, so that a mistake in
//! one is not hidden by the same mistake in the other. Assets are shells of the current user in throwaway
//! directories: they are not a sandbox. Only a [simulated](Asset::simulated) asset starts no process.
#![cfg(unix)]

mod api;
mod asset;
mod builder;
mod error;
mod host;
mod koko;
mod lab;
mod ssh;
mod state;
mod token;

pub use api::{ApiOptions, CoreVersion, IssuedToken, LabApi, SeenRequest};
pub use asset::{Account, Asset, Fault};
pub use builder::{CommandSource, Flavour, HostKey, LabBuilder, Language, V5Build};
pub use error::LabError;
pub use host::Simulation;
pub use koko::rules::RuleAction;
pub use lab::Lab;
pub use ssh::link::{Direction, carry_delayed};
pub use state::{AuditEntry, CutOff, Entry, FileLogEntry, FileOperation};
