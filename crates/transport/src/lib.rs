//! Terminals over SSH and on this machine, and JumpServer's API. Nothing outside this crate names russh's client.

pub mod api;
pub mod asking;
mod bastion_login;
mod capacity;
mod channel;
mod code_command;
mod code_guard;
mod credentials;
mod dial;
mod error;
mod fingerprint;
mod first_factor;
mod guard_file;
mod handler;
mod hang_up;
mod identity;
pub mod keychain;
mod known_hosts;
mod link;
pub mod local;
mod login_guard;
mod notices;
pub mod openssh;
mod process_group;
mod rounds;
mod second_factor;
mod sftp;
mod socket;
mod terminal;
#[cfg(test)]
mod tests;
mod token_login;
mod totp;
pub mod web;

use castellan_system::lock;

pub use bastion_login::BastionLogin;
pub use code_command::CodeCommand;
pub use credentials::{AgentKey, BASTION_TOPIC, CodeSource, Credentials, KeySource};
pub use dial::Dialer;
pub use error::{ConnectError, OpenError};
pub use fingerprint::{Fingerprint, InvalidFingerprint};
pub use identity::KeyError;
pub use link::Link;
pub use login_guard::LoginGuard;
pub use sftp::{Sftp, SftpError};
pub use terminal::{Closure, Terminal, TerminalEvent, TerminalInput, TerminalOutput, TerminalSize};
pub use token_login::{TokenConnection, TokenLink};
pub use totp::{InvalidTotp, Totp};
