//! An asset's files, behind the SFTP requests that the bastion sends to it.

use std::io;
use std::path::PathBuf;

use bytes::Bytes;
use russh_sftp::protocol::Packet;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::local_disk::LocalDisk;

/// The longest packet that OpenSSH and KoKo accept.
pub(crate) const LONGEST_PACKET: usize = 256 * 1024;

pub(crate) struct Disk(Backend);

enum Backend {
    Local(LocalDisk),
    /// An SFTP server program. It ends when its input closes.
    Program {
        requests: ChildStdin,
        replies: BufReader<ChildStdout>,
    },
}

impl Disk {
    pub(super) fn local(home: PathBuf) -> Self {
        Self(Backend::Local(LocalDisk::new(home)))
    }

    pub(super) fn served_by(server: Child) -> io::Result<Self> {
        let (requests, replies) = server.stdin.zip(server.stdout).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self(Backend::Program { requests, replies: BufReader::with_capacity(LONGEST_PACKET, replies) }))
    }

    /// Fails only when the server is gone. A refusal is a status packet.
    pub async fn ask(&mut self, request: Packet) -> io::Result<Packet> {
        match &mut self.0 {
            Backend::Local(disk) => Ok(disk.answer(request)),
            Backend::Program { requests, replies } => {
                requests.write_all(&Bytes::try_from(request).map_err(io::Error::other)?).await?;
                let length = replies.read_u32().await? as usize;
                if length > LONGEST_PACKET {
                    return Err(io::Error::other("the reply is not an SFTP packet"));
                }
                let mut reply = vec![0; length];
                replies.read_exact(&mut reply).await?;
                Packet::try_from(&mut Bytes::from(reply)).map_err(io::Error::other)
            }
        }
    }
}
