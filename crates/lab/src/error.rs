use std::io;

/// Why a lab could not start.
#[derive(Debug, thiserror::Error)]
pub enum LabError {
    #[error("cannot listen on 127.0.0.1: {0}")]
    Listen(#[source] io::Error),
    #[error("cannot create the lab's temporary directory: {0}")]
    Directory(#[source] io::Error),
    #[error("cannot generate a host key: {0}")]
    HostKey(String),
    #[error("command rule `{pattern}` is not a valid pattern: {reason}")]
    Rule { pattern: String, reason: String },
    #[error("asset `{name}`: {reason}")]
    Asset { name: String, reason: String },
    #[error("the authorized key is not an OpenSSH public key line: {0}")]
    AuthorizedKey(#[from] russh::keys::ssh_key::Error),
    #[error("the TOTP secret is not base32: {0}")]
    TotpSecret(#[from] data_encoding::DecodeError),
}
