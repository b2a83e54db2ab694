//! The byte stream under russh, arranged so that its one session loop never blocks.
//!
//! That loop reads, writes and sends keepalives for every channel. If it waited on a full channel queue it would hold
//! back a Ctrl+C, and if it waited on a full socket it would stop reading and never notice a dead peer. So writes
//! always succeed, into a backlog, and a slow reader pauses only the reading of the socket.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll};

use bytes::{Buf, BytesMut};
use futures::task::AtomicWaker;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Unsent bytes at which the peer counts as gone.
const MAX_BACKLOG: usize = 16 * 1024 * 1024;

/// Pauses or ends a socket's reading from outside the task that owns it.
#[derive(Debug, Default)]
pub(super) struct ReadControl {
    holds: AtomicUsize,
    severed: AtomicBool,
    reader: AtomicWaker,
}

impl ReadControl {
    pub fn hold(self: &Arc<Self>) -> ReadPause {
        self.holds.fetch_add(1, SeqCst);
        ReadPause(Arc::clone(self))
    }

    /// Resolves once nothing holds it, for a source that is not a [`Socket`].
    #[cfg(unix)]
    pub async fn opened(&self) {
        std::future::poll_fn(|cx| {
            self.reader.register(cx.waker());
            if self.holds.load(SeqCst) == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    pub fn sever(&self) {
        self.severed.store(true, SeqCst);
        self.reader.wake();
    }
}

/// Reading is paused while any of these lives.
#[derive(Debug)]
pub(super) struct ReadPause(Arc<ReadControl>);

impl Drop for ReadPause {
    fn drop(&mut self) {
        self.0.holds.fetch_sub(1, SeqCst);
        self.0.reader.wake();
    }
}

/// Ends the connection when dropped. russh's session task would otherwise outlive an abandoned dial.
#[derive(Debug, Default)]
pub(super) struct CloseOnDrop(pub Arc<ReadControl>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.sever();
    }
}

pub(super) struct Socket<S> {
    stream: S,
    backlog: BytesMut,
    read_control: Arc<ReadControl>,
}

impl<S: AsyncWrite + Unpin> Socket<S> {
    pub fn new(stream: S, close_on_drop: &CloseOnDrop) -> Self {
        Self { stream, backlog: BytesMut::new(), read_control: Arc::clone(&close_on_drop.0) }
    }

    /// Sends what the stream takes now. The rest goes when the task is woken and polls its ever-pending read.
    fn send_backlog(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        while !self.backlog.is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, &self.backlog)? {
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                Poll::Ready(sent) => self.backlog.advance(sent),
                Poll::Pending => break,
            }
        }
        Ok(())
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Socket<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.read_control.reader.register(cx.waker());
        if self.read_control.severed.load(SeqCst) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        self.send_backlog(cx)?;
        if self.read_control.holds.load(SeqCst) > 0 {
            return Poll::Pending;
        }
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Socket<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.backlog.len() > MAX_BACKLOG {
            return Poll::Ready(Err(io::Error::other("the server has stopped reading")));
        }
        self.backlog.extend_from_slice(bytes);
        Poll::Ready(self.send_backlog(cx).map(|()| bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.send_backlog(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // Best effort: russh would report an error from here in place of the one that ended the session.
        let _ = self.send_backlog(cx);
        let _ = Pin::new(&mut self.stream).poll_shutdown(cx);
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_peer_that_does_not_read_blocks_no_write_and_later_gets_everything() {
        let (near, mut far) = tokio::io::duplex(16);
        let close_on_drop = CloseOnDrop::default();
        let mut socket = Socket::new(near, &close_on_drop);
        socket.write_all(&[7; 1000]).now_or_never().unwrap().unwrap();
        let peer = async {
            let mut received = [0; 1000];
            far.read_exact(&mut received).await.unwrap();
            assert_eq!(received, [7; 1000]);
            far.write_u8(1).await.unwrap();
        };
        assert_eq!(tokio::join!(socket.read_u8(), peer).0.unwrap(), 1);
    }
}
