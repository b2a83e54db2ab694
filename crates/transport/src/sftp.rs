//! Files over SFTP, on a login that is open already.

use std::io;
use std::sync::Arc;

use futures::future::{OptionFuture, try_join_all};
use futures::stream::{self, FuturesOrdered, FuturesUnordered};
use futures::{Stream, StreamExt, TryStreamExt};
use russh::ChannelMsg;
use russh_sftp::client::RawSftpSession;
use russh_sftp::client::error::Error;
use russh_sftp::protocol::{FileAttributes, OpenFlags, StatusCode};
use tokio::time::timeout;

use super::{Link, OpenError};

/// Every server takes this much in one request.
const REQUEST_BYTES: usize = 32 * 1024;
/// Somewhat more than a channel's window, so that the link is never idle.
const REQUESTS_AT_ONCE: usize = 80;
/// On a slow link, a request waits for all that are ahead of it.
const REQUEST_TIMEOUT_SECONDS: u64 = 120;
const MAX_ENTRIES: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum SftpError {
    #[error("permission denied")]
    Denied,
    #[error("no such file")]
    NotFound,
    /// The server's own words.
    #[error("{0}")]
    Failed(String),
    #[error("the connection was lost")]
    Lost,
    /// On this machine.
    #[error(transparent)]
    Local(#[from] io::Error),
}

impl From<Error> for SftpError {
    fn from(error: Error) -> Self {
        match error {
            Error::Status(status) => match status.status_code {
                StatusCode::PermissionDenied => Self::Denied,
                StatusCode::NoSuchFile => Self::NotFound,
                _ => Self::Failed(status.error_message),
            },
            Error::Timeout => Self::Failed(format!("no answer within {REQUEST_TIMEOUT_SECONDS} s")),
            _ => Self::Lost,
        }
    }
}

/// One channel or several, never none. They close with the last clone.
#[derive(Clone)]
pub struct Sftp(Vec<Arc<Session>>);

/// A file that is open on one channel.
#[derive(Clone)]
struct OpenFile(Arc<Session>, Arc<str>);

struct Session {
    raw: RawSftpSession,
    link: Link,
    _kept: Box<dyn Send + Sync>,
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.raw.close_session();
        self.link.note_channel_close();
    }
}

impl Link {
    /// `kept` is dropped with the channel.
    pub async fn open_sftp(&self, kept: impl Send + Sync + 'static) -> Result<Sftp, OpenError> {
        let link = self.clone();
        let declined = || OpenError::Refused { reason: "it offers no SFTP".to_owned(), is_final: true };
        // In a task, since only the server's answer gives a channel that can be closed.
        let opening = tokio::spawn(async move {
            let mut channel = link.open_session_channel().await?;
            channel.request_subsystem(true, "sftp").await.map_err(|_| OpenError::Lost)?;
            loop {
                match channel.wait().await.ok_or(OpenError::Lost)? {
                    ChannelMsg::Success => break,
                    ChannelMsg::Failure | ChannelMsg::Close => {
                        let _ = channel.close().await;
                        return Err(declined());
                    }
                    _ => {}
                }
            }
            let session = Session { raw: RawSftpSession::new(channel.into_stream()), link, _kept: Box::new(kept) };
            session.raw.init().await.map_err(|_| if session.link.is_alive() { declined() } else { OpenError::Lost })?;
            session.raw.set_timeout(REQUEST_TIMEOUT_SECONDS);
            Ok(Sftp(vec![Arc::new(session)]))
        });
        timeout(self.0.timeouts.open, opening).await.map_err(|_| OpenError::TimedOut)?.unwrap_or(Err(OpenError::Lost))
    }
}

impl Sftp {
    /// A channel's window limits its speed on a slow link, so a file goes faster over two.
    pub fn with(self, other: Self) -> Self {
        Self([self.0, other.0].concat())
    }

    pub async fn exists(&self, path: &str) -> Result<(), SftpError> {
        Ok(self.0[0].raw.stat(path).await.map(drop)?)
    }

    /// Each entry's name and mode.
    pub async fn list(&self, folder: &str) -> Result<Vec<(String, u32)>, SftpError> {
        let raw = &self.0[0].raw;
        let (handle, mut entries) = (raw.opendir(folder).await?.handle, Vec::new());
        // The end is a reply of its own, so asking twice at once saves a round trip.
        'listing: while entries.len() < MAX_ENTRIES {
            for reply in <[_; 2]>::from(tokio::join!(biased; raw.readdir(&handle), raw.readdir(&handle))) {
                match reply {
                    Ok(names) if names.files.is_empty() => break 'listing,
                    Ok(names) => entries.extend(
                        names.files.into_iter().map(|file| (file.filename, file.attrs.permissions.unwrap_or(0))),
                    ),
                    Err(Error::Status(status)) if status.status_code == StatusCode::Eof => break 'listing,
                    Err(error) => return Err(error.into()),
                }
            }
        }
        OpenFile(self.0[0].clone(), handle.into()).close_later();
        Ok(entries)
    }

    /// Without `creates`, the file must be there already.
    pub async fn upload(
        &self,
        path: &str,
        creates: bool,
        mut chunks: impl Stream<Item = io::Result<Vec<u8>>> + Unpin,
    ) -> Result<(), SftpError> {
        let flags = if creates { OpenFlags::CREATE | OpenFlags::TRUNCATE } else { OpenFlags::TRUNCATE };
        let files = self.open(path, OpenFlags::WRITE | flags).await?;
        let (mut writes, mut offset, mut in_turn) = (FuturesUnordered::new(), 0, files.iter().cycle());
        while let Some(chunk) = chunks.try_next().await? {
            for piece in chunk.chunks(REQUEST_BYTES) {
                if writes.len() >= REQUESTS_AT_ONCE * files.len() {
                    writes.try_next().await?;
                }
                writes.extend(in_turn.next().map(|file| file.0.raw.write(&*file.1, offset, piece.to_vec())));
                offset += piece.len() as u64;
            }
        }
        // The account's umask must not keep the file from the other user who is to read it.
        let readable = FileAttributes { permissions: Some(0o644), ..FileAttributes::empty() };
        let opening_up = files.first().filter(|_| creates).map(|file| file.0.raw.fsetstat(&*file.1, readable));
        tokio::join!(writes.try_collect::<Vec<_>>(), OptionFuture::from(opening_up)).0?;
        try_join_all(files.iter().map(|file| file.0.raw.close(&*file.1))).await?;
        Ok(())
    }

    /// The first `size` bytes of a file, in order.
    pub async fn download(
        &self,
        path: &str,
        size: u64,
    ) -> Result<impl Stream<Item = Result<Vec<u8>, SftpError>> + use<>, SftpError> {
        let files = self.open(path, OpenFlags::READ).await?;
        let requests = (0..size).step_by(REQUEST_BYTES).zip(files.clone().into_iter().cycle());
        Ok(stream::unfold((FuturesOrdered::new(), requests), move |(mut reads, mut requests)| {
            for (offset, file) in requests.by_ref().take(REQUESTS_AT_ONCE * files.len() - reads.len()) {
                reads.push_back(file.read(offset, (size - offset).min(REQUEST_BYTES as u64)));
            }
            if reads.is_empty() {
                files.iter().cloned().for_each(OpenFile::close_later);
            }
            async move { Some((reads.next().await?, (reads, requests))) }
        }))
    }

    async fn open(&self, path: &str, flags: OpenFlags) -> Result<Vec<OpenFile>, SftpError> {
        let handles =
            try_join_all(self.0.iter().map(|session| session.raw.open(path, flags, FileAttributes::empty()))).await?;
        Ok(self
            .0
            .iter()
            .zip(handles)
            .map(|(session, opened)| OpenFile(session.clone(), opened.handle.into()))
            .collect())
    }
}

impl OpenFile {
    /// A server may give less than was asked for.
    async fn read(self, offset: u64, length: u64) -> Result<Vec<u8>, SftpError> {
        let mut bytes = Vec::new();
        while let Some(left @ 1..) = length.checked_sub(bytes.len() as u64) {
            match self.0.raw.read(&*self.1, offset + bytes.len() as u64, left as u32).await?.data {
                data if data.is_empty() => return Err(SftpError::Failed("the file ended early".to_owned())),
                data if bytes.is_empty() => bytes = data,
                data => bytes.extend(data),
            }
        }
        Ok(bytes)
    }

    fn close_later(self) {
        tokio::spawn(async move { self.0.raw.close(&*self.1).await });
    }
}
