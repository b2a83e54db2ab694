//! A terminal as its owner sees it, whatever route carries it, and the end that a route drives.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::lock;
use super::socket::{ReadControl, ReadPause};

/// The most that one `TerminalEvent::Data` carries. Other work waits while one is cleaned and redacted.
const MAX_CHUNK: usize = 16 * 1024;
/// Unread output at which the route stops reading from its source.
const HIGH_WATER: usize = 256 * 1024;
/// Unsent input at which the terminal is given up. Owners wait for each line's echo, so they stay far below it.
const MAX_UNSENT: usize = 4 * 1024 * 1024;
/// What a queue entry costs besides its bytes, so that many tiny ones are bounded too.
const ENTRY_COST: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

#[derive(Debug)]
pub struct Terminal {
    pub input: TerminalInput,
    pub output: TerminalOutput,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TerminalEvent {
    Data(Bytes),
    Closed(Closure),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Closure {
    /// An orderly end: the other side closed the terminal, or its input was dropped here.
    ByPeer,
    /// The bytes stopped without an orderly end, so what happened over there is unknown. Either the connection went,
    /// or this terminal alone was given up because its output went unread or its input could not be sent.
    LinkLost,
}

/// Dropping it closes the terminal, after a short wait for what was sent before.
#[derive(Debug)]
pub struct TerminalInput {
    queue: mpsc::UnboundedSender<(Input, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    overflowed: CancellationToken,
    _hang_up: DropGuard,
}

#[derive(Debug)]
pub(super) enum Input {
    Bytes(Vec<u8>),
    Resize(TerminalSize),
}

impl TerminalInput {
    /// Queues `bytes` behind everything sent before. They never share a packet with another send.
    pub fn send(&self, bytes: Vec<u8>) {
        self.enqueue(bytes.len(), Input::Bytes(bytes));
    }

    pub fn resize(&self, size: TerminalSize) {
        self.enqueue(0, Input::Resize(size));
    }

    fn enqueue(&self, length: usize, input: Input) {
        let cost = u32::try_from(length + ENTRY_COST).unwrap_or(u32::MAX);
        match Arc::clone(&self.room).try_acquire_many_owned(cost) {
            // A closed queue means a closed terminal, which the output reports.
            Ok(room) => {
                let _ = self.queue.send((input, room));
            }
            Err(_) => {
                // Once input has been dropped nothing more may be sent: a later CR would run half a command.
                self.room.close();
                self.overflowed.cancel();
            }
        }
    }
}

/// Dropping it discards further output.
#[derive(Debug)]
pub struct TerminalOutput {
    inbox: Arc<Inbox>,
}

impl TerminalOutput {
    /// All that has arrived, up to 16 KiB. `Closed` comes after the last byte, and then repeats. Cancel-safe.
    pub async fn next(&mut self) -> TerminalEvent {
        // A flood is always ready, and must not keep the reader's thread from other tasks.
        tokio::task::coop::consume_budget().await;
        loop {
            if let Some(event) = self.inbox.take() {
                return event;
            }
            self.inbox.readable.notified().await;
        }
    }
}

impl Drop for TerminalOutput {
    fn drop(&mut self) {
        *lock(&self.inbox.state) = Unread { discarding: true, ..Unread::default() };
    }
}

#[derive(Debug, Default)]
struct Inbox {
    state: Mutex<Unread>,
    readable: Notify,
    filled: Notify,
}

#[derive(Debug, Default)]
struct Unread {
    bytes: BytesMut,
    closure: Option<Closure>,
    discarding: bool,
    /// While over the high-water mark: the hold on the source, and when the reader last made progress.
    held: Option<(ReadPause, Instant)>,
}

impl Inbox {
    fn take(&self) -> Option<TerminalEvent> {
        let mut state = lock(&self.state);
        if state.bytes.is_empty() {
            return state.closure.map(TerminalEvent::Closed);
        }
        let length = state.bytes.len().min(MAX_CHUNK);
        let chunk = state.bytes.split_to(length).freeze();
        if state.bytes.len() < HIGH_WATER {
            state.held = None;
        } else if let Some((_, progress)) = &mut state.held {
            *progress = Instant::now();
        }
        Some(TerminalEvent::Data(chunk))
    }
}

/// The route's end of a [`Terminal`].
pub(super) struct FarEnd {
    pub input: mpsc::UnboundedReceiver<(Input, OwnedSemaphorePermit)>,
    /// Fires when the input is dropped, even if the queue is stuck.
    pub hung_up: CancellationToken,
    pub overflowed: CancellationToken,
    pub output: OutputFeed,
}

/// Dropped without `close`, it reports `LinkLost`.
pub(super) struct OutputFeed {
    inbox: Arc<Inbox>,
    source: Arc<ReadControl>,
}

impl Terminal {
    /// `source` is held shut while too much output is unread.
    pub(super) fn pair(source: Arc<ReadControl>) -> (Self, FarEnd) {
        let (queue, queued) = mpsc::unbounded_channel();
        let (hung_up, overflowed) = (CancellationToken::new(), CancellationToken::new());
        let inbox = Arc::new(Inbox::default());
        let input = TerminalInput {
            queue,
            room: Arc::new(Semaphore::new(MAX_UNSENT)),
            overflowed: overflowed.clone(),
            _hang_up: hung_up.clone().drop_guard(),
        };
        let output = TerminalOutput { inbox: Arc::clone(&inbox) };
        (Self { input, output }, FarEnd { input: queued, hung_up, overflowed, output: OutputFeed { inbox, source } })
    }
}

impl OutputFeed {
    /// Never waits: past the high-water mark it shuts the source instead.
    pub fn push(&self, bytes: &[u8]) {
        let mut state = lock(&self.inbox.state);
        if state.discarding {
            return;
        }
        state.bytes.extend_from_slice(bytes);
        if state.bytes.len() >= HIGH_WATER && state.held.is_none() {
            state.held = Some((self.source.hold(), Instant::now()));
            self.inbox.filled.notify_one();
        }
        drop(state);
        self.inbox.readable.notify_one();
    }

    /// The first closure stands.
    pub fn close(&self, closure: Closure) {
        let mut state = lock(&self.inbox.state);
        state.closure.get_or_insert(closure);
        state.held = None;
        drop(state);
        self.inbox.readable.notify_one();
    }

    /// Resolves once the source has been shut for `limit` without the reader taking anything.
    pub async fn unread_for(&self, limit: Duration) {
        loop {
            let waited = lock(&self.inbox.state).held.as_ref().map(|(_, progress)| progress.elapsed());
            match waited {
                None => self.inbox.filled.notified().await,
                Some(waited) if waited >= limit => return,
                Some(waited) => tokio::time::sleep(limit - waited).await,
            }
        }
    }
}

impl Drop for OutputFeed {
    fn drop(&mut self) {
        self.close(Closure::LinkLost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl TerminalOutput {
        /// Resolves once unread output has shut the source.
        pub(crate) async fn filled(&self) {
            while lock(&self.inbox.state).held.is_none() {
                self.inbox.readable.notified().await;
            }
        }
    }

    #[tokio::test]
    async fn output_is_coalesced_and_the_closure_comes_last() {
        let (mut terminal, far) = Terminal::pair(Arc::default());
        (0..20).for_each(|_| far.output.push(&[b'x'; 1000]));
        far.output.close(Closure::ByPeer);
        drop(far);
        for length in [MAX_CHUNK, 20_000 - MAX_CHUNK] {
            assert_eq!(terminal.output.next().await, TerminalEvent::Data(vec![b'x'; length].into()));
        }
        for _ in 0..2 {
            assert_eq!(terminal.output.next().await, TerminalEvent::Closed(Closure::ByPeer));
        }
    }

    #[test]
    fn nothing_is_queued_after_input_that_did_not_fit() {
        let (terminal, mut far) = Terminal::pair(Arc::default());
        terminal.input.send(vec![b'x'; MAX_UNSENT]);
        terminal.input.send(b"\r".to_vec());
        assert!(far.overflowed.is_cancelled());
        assert!(far.input.try_recv().is_err());
    }
}
