//! The wire between a client and the bastion, with its delay and its failures.

use std::future::pending;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::state::Shared;

const READ_SIZE: usize = 64 * 1024;
/// Bytes under way in one direction of a delayed link: several SSH windows, so the delay does not throttle.
const IN_FLIGHT: usize = 16 * 1024 * 1024;

const TIMER_SLACK: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToBastion,
    ToClient,
}

pub(crate) struct Link {
    /// Cancelling it cuts the link.
    pub closed: CancellationToken,
    pub frozen: AtomicBool,
}

impl Link {
    pub fn new(shared: &Shared) -> Self {
        Self { closed: shared.shutdown.child_token(), frozen: AtomicBool::new(false) }
    }

    fn is_frozen(&self) -> bool {
        self.frozen.load(Ordering::SeqCst)
    }

    /// Carries bytes both ways until either end closes or the link is cut.
    pub async fn carry(&self, mut socket: TcpStream, bastion: DuplexStream, shared: &Shared) {
        let _ = socket.set_nodelay(true);
        let (from_client, to_client) = socket.split();
        let (from_bastion, to_bastion) = tokio::io::split(bastion);
        let one_way = |direction| OneWay {
            delay: shared.settings.round_trip / 2,
            faults: Some(Faults { link: self, shared, direction }),
        };
        let outbound = async {
            let _ = one_way(Direction::ToClient).run(from_bastion, to_client).await;
            // A half-open link does not pass on the bastion's close either.
            if self.is_frozen() {
                pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            () = self.closed.cancelled() => {}
            _ = one_way(Direction::ToBastion).run(from_client, to_bastion) => {}
            () = outbound => {}
        }
        self.closed.cancel();
    }
}

/// Carries bytes between two sockets until either closes, over a link with this round trip and no faults.
pub async fn carry_delayed(mut near: TcpStream, mut far: TcpStream, round_trip: Duration) {
    let _ = near.set_nodelay(true);
    let _ = far.set_nodelay(true);
    let (from_near, to_near) = near.split();
    let (from_far, to_far) = far.split();
    let one_way = || OneWay { delay: round_trip / 2, faults: None };
    tokio::select! {
        _ = one_way().run(from_near, to_far) => {}
        _ = one_way().run(from_far, to_near) => {}
    }
}

/// Tokio's timers fire up to two milliseconds late, which would make a 20 ms round trip take 23.
async fn arrive_at(due: Instant) {
    sleep_until(due - TIMER_SLACK).await;
    if Instant::now() < due {
        let rest = move || std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let _ = tokio::task::spawn_blocking(rest).await;
    }
}

/// One direction of a link.
struct OneWay<'a> {
    delay: Duration,
    faults: Option<Faults<'a>>,
}

/// What a test has told one direction of a bastion's link to do wrong.
struct Faults<'a> {
    link: &'a Link,
    shared: &'a Shared,
    direction: Direction,
}

impl OneWay<'_> {
    async fn run(self, mut source: impl AsyncRead + Unpin, mut sink: impl AsyncWrite + Unpin) -> io::Result<()> {
        let delay = self.delay;
        let mut buffer = vec![0; READ_SIZE];
        if delay.is_zero() {
            while let count @ 1.. = source.read(&mut buffer).await? {
                self.deliver(&buffer[..count], &mut sink).await?;
            }
            return Ok(());
        }
        let room = Semaphore::new(IN_FLIGHT);
        let (sender, mut under_way) = mpsc::unbounded_channel();
        let receive = async {
            let sender = sender;
            while let Ok(count @ 1..) = source.read(&mut buffer).await {
                let permit = room.acquire_many(count as u32).await;
                let _ = sender.send((Instant::now() + delay, buffer[..count].to_vec(), permit));
            }
            Ok(())
        };
        let send = async {
            while let Some((due, bytes, _permit)) = under_way.recv().await {
                arrive_at(due).await;
                self.deliver(&bytes, &mut sink).await?;
            }
            Ok(())
        };
        tokio::try_join!(receive, send).map(|((), ())| ())
    }

    async fn deliver(&self, bytes: &[u8], sink: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let Some(faults) = &self.faults else { return sink.write_all(bytes).await };
        if faults.link.is_frozen() {
            return Ok(());
        }
        match faults.spend(bytes.len()) {
            None => sink.write_all(bytes).await,
            Some(last) => {
                sink.write_all(&bytes[..last]).await?;
                Err(io::ErrorKind::ConnectionAborted.into())
            }
        }
    }
}

impl Faults<'_> {
    /// Charges `count` bytes to the budget. If that uses it up, returns how many of them still pass.
    fn spend(&self, count: usize) -> Option<usize> {
        let mut state = self.shared.state();
        let (_, left) = state.link_budget.as_mut().filter(|(direction, _)| *direction == self.direction)?;
        if *left > count {
            *left -= count;
            return None;
        }
        state.link_budget.take().map(|(_, left)| left)
    }
}
