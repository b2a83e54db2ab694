//! Hosts of the user's OpenSSH configuration. `ssh -G` says what an alias means; the connection is our own.

mod algorithms;
mod catalogue;
mod client;
mod dial;
mod error;
mod host_names;
mod keys;
mod known_hosts;
mod listing;
mod local;
mod login;
mod options;
mod passwords;
mod patterns;
mod platform;
mod resolver;
mod route;
mod settings;
mod streams;
mod text_file;
mod trust;

pub use client::OpenSsh;
pub use error::{Problem, SshError};
pub use listing::ListedHost;
pub use platform::DEFAULT_AGENT;
pub use route::Route;
pub use settings::{SshCredential, SshSettings};
