//! How a conversation reaches hosts: its logins, what it has learnt over them, and opening a terminal.

pub(crate) mod api;
mod asset_answers;
mod bastion;
mod connector;
mod direct;
mod login_failure;
mod login_wait;
mod ssh;
mod state;

pub(crate) use asset_answers::{AssetAnswers, input_required};
pub(crate) use connector::Connector;
pub(crate) use direct::{Direct, LOGIN_SIZE, direct_assets};
pub use ssh::SshHost;
pub(crate) use ssh::allowed_ssh_host;
pub(crate) use state::{COOLDOWN, ConnectionMessage, ConnectionStatus, Connections};
