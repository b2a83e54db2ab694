//! The client's end of a channel, as the menu, the relay and SFTP see it.

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;

use crate::CutOff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub columns: u16,
    pub rows: u16,
}

impl Size {
    pub fn new(columns: u32, rows: u32) -> Self {
        let clamp = |cells: u32| u16::try_from(cells).unwrap_or(u16::MAX).max(1);
        Self { columns: clamp(columns), rows: clamp(rows) }
    }
}

/// One queue carries all of these, so a resize keeps its place among the keys.
pub(crate) enum Event {
    Pty { term: String, size: Size },
    Shell,
    Exec,
    Sftp,
    Input { bytes: Bytes, _room: OwnedSemaphorePermit },
    Resize(Size),
    Eof,
    CutOff(CutOff),
}

/// What the client wants of a channel.
pub(super) enum Purpose {
    Menu,
    Sftp,
    /// A command, or a shell without a PTY.
    Other,
}

/// Why the dialogue on a channel is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ended {
    Quit,
    Idle,
    /// The terminal cannot run the only interface that there is.
    Refused,
    Closed,
}

pub(super) enum Input {
    Keys(Bytes),
    Resized,
    CutOff(CutOff),
}

pub(crate) struct Terminal {
    events: mpsc::UnboundedReceiver<Event>,
    /// The rest of a write that was longer than the reader wanted.
    unread: Bytes,
    pub(super) output: mpsc::Sender<Bytes>,
    pub(super) closed: CancellationToken,
    pub(super) term: String,
    pub(super) size: Size,
}

impl Terminal {
    pub fn new(events: mpsc::UnboundedReceiver<Event>, output: mpsc::Sender<Bytes>, closed: CancellationToken) -> Self {
        Self { events, unread: Bytes::new(), output, closed, term: String::new(), size: Size::new(80, 24) }
    }

    async fn event(&mut self) -> Result<Event, Ended> {
        self.closed.run_until_cancelled(self.events.recv()).await.flatten().ok_or(Ended::Closed)
    }

    /// Waits for the client's request.
    pub(super) async fn negotiate(&mut self) -> Result<Purpose, Ended> {
        let mut has_pty = false;
        loop {
            match self.event().await? {
                Event::Pty { term, size } => {
                    self.term = term;
                    self.size = size;
                    has_pty = true;
                }
                Event::Resize(size) => self.size = size,
                Event::Shell if has_pty => return Ok(Purpose::Menu),
                Event::Sftp => return Ok(Purpose::Sftp),
                Event::Shell | Event::Exec => return Ok(Purpose::Other),
                Event::Input { .. } | Event::Eof | Event::CutOff(_) => {}
            }
        }
    }

    /// The next input, with at most `limit` bytes of one write. Cancel-safe.
    pub(super) async fn read(&mut self, limit: usize) -> Result<Input, Ended> {
        while self.unread.is_empty() {
            match self.event().await? {
                Event::Input { bytes, .. } => self.unread = bytes,
                Event::Resize(size) => {
                    self.size = size;
                    return Ok(Input::Resized);
                }
                Event::CutOff(reason) => return Ok(Input::CutOff(reason)),
                Event::Eof => return Err(Ended::Quit),
                Event::Pty { .. } | Event::Shell | Event::Exec | Event::Sftp => {}
            }
        }
        Ok(Input::Keys(self.unread.split_to(limit.min(self.unread.len()))))
    }

    pub(super) fn has_input(&self) -> bool {
        !self.unread.is_empty() || !self.events.is_empty()
    }

    pub(super) async fn write(&self, bytes: impl Into<Bytes>) -> Result<(), Ended> {
        let sent = self.closed.run_until_cancelled(self.output.send(bytes.into())).await;
        sent.and_then(Result::ok).ok_or(Ended::Closed)
    }
}
