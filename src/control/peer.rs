//! Who may be at the other end of a connection.

use std::io::{self, ErrorKind};

use super::system::{self, Stream};

pub fn require_same_user(stream: &Stream) -> io::Result<()> {
    match system::is_same_user(stream)? {
        true => Ok(()),
        false => Err(io::Error::new(ErrorKind::PermissionDenied, "the other end belongs to another user")),
    }
}

/// Fails unless the peer is known not to descend from this process.
pub async fn require_outsider(stream: &Stream) -> io::Result<()> {
    let why = "a process that this server started may not answer for a person; use your own terminal";
    match system::is_descendant(stream).await? {
        true => Err(io::Error::new(ErrorKind::PermissionDenied, why)),
        false => Ok(()),
    }
}
