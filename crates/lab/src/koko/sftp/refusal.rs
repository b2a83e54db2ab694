//! KoKo's answers to a request that fails.

use russh_sftp::protocol::{Packet, Status, StatusCode};

pub(super) type Outcome<T> = Result<T, Refusal>;

#[derive(Debug)]
pub(super) enum Refusal {
    /// The user lacks the permission, or the path is one that KoKo protects.
    Forbidden,
    /// The asset cannot be reached, or its session has been ended.
    ConnectionLost,
    NoSuchAsset,
    NoSuchAccount,
    Unsupported,
    BadHandle,
    EndOfFile,
    NotFound,
    /// The asset's own file permissions refuse it.
    DeniedByAsset,
    Failed(String),
}

impl Refusal {
    pub fn into_packet(self, id: u32) -> Packet {
        let (code, message) = match &self {
            Self::Forbidden => (StatusCode::PermissionDenied, "permission denied"),
            Self::ConnectionLost => (StatusCode::ConnectionLost, "connection lost"),
            Self::NoSuchAsset => (StatusCode::Failure, "please select one of the assets"),
            Self::NoSuchAccount => (StatusCode::Failure, "please select one of the account user"),
            Self::Unsupported => (StatusCode::OpUnsupported, "operation unsupported"),
            Self::BadHandle => (StatusCode::Failure, "bad file descriptor"),
            Self::EndOfFile => (StatusCode::Eof, "EOF"),
            Self::NotFound => (StatusCode::NoSuchFile, "file does not exist"),
            // The code is lost on the way through KoKo, and only the words remain.
            Self::DeniedByAsset => (StatusCode::Failure, "permission denied"),
            Self::Failed(message) => (StatusCode::Failure, message.as_str()),
        };
        Packet::status(id, code, message, "")
    }

    /// Passes on an asset's reply, unless it tells of a failure.
    pub fn check(reply: Packet) -> Outcome<Packet> {
        let Packet::Status(Status { status_code, error_message, .. }) = &reply else { return Ok(reply) };
        let quoted = |name| Self::Failed(format!("sftp: {error_message:?} ({name})"));
        Err(match status_code {
            StatusCode::Ok => return Ok(reply),
            StatusCode::Eof => Self::EndOfFile,
            StatusCode::NoSuchFile => Self::NotFound,
            StatusCode::PermissionDenied => Self::DeniedByAsset,
            StatusCode::BadMessage => quoted("SSH_FX_BAD_MESSAGE"),
            _ => quoted("SSH_FX_FAILURE"),
        })
    }
}
