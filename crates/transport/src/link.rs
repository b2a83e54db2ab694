//! One logged-in SSH connection.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use russh::client::{Handle, Msg};
use russh::{Channel, Disconnect};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use super::channel::Purpose;
use super::handler::Callbacks;
use super::socket::{Tether, Valve};
use super::{OpenError, Terminal, TerminalSize, channel};
use crate::asking::Words;

/// How long a server may go on counting a closed channel. russh hides its acknowledgement of our close.
const CLOSE_SETTLES: Duration = Duration::from_secs(1);
const FIRST_REOPEN_PAUSE: Duration = Duration::from_millis(5);
/// How long a goodbye may take before the socket is cut.
const GOODBYE: Duration = Duration::from_secs(1);

const PING: Duration = Duration::from_secs(3);

/// Process-wide, so that numbers keep rising when a gateway is restarted.
static LOGINS: AtomicU64 = AtomicU64::new(0);

/// The connection ends when the last clone and the last of its terminals are gone.
#[derive(Clone)]
pub struct Link(Arc<Connection>);

struct Connection {
    session: Session,
    login_number: u64,
    timeouts: Timeouts,
    closing: AtomicBool,
    last_channel_close: Mutex<Option<Instant>>,
}

/// An SSH session past key exchange.
pub(super) struct Session {
    pub handle: Handle<Callbacks>,
    pub refusal: watch::Receiver<String>,
    pub tether: Tether,
    pub words: Words,
}

#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    pub open: Duration,
    /// How long one terminal's unread output may pause the others.
    pub unread: Duration,
}

impl Link {
    pub(super) fn new(session: Session, timeouts: Timeouts) -> Self {
        Self(Arc::new(Connection {
            session,
            login_number: LOGINS.fetch_add(1, SeqCst) + 1,
            timeouts,
            closing: AtomicBool::new(false),
            last_channel_close: Mutex::new(None),
        }))
    }

    /// Opens a shell on an `xterm` PTY. Cancel-safe: a channel that opens too late is closed again.
    pub async fn open_terminal(&self, size: TerminalSize) -> Result<Terminal, OpenError> {
        self.open(Purpose::Menu(size), ()).await
    }

    /// `kept` is dropped when the channel has closed.
    pub async fn open_terminal_keeping(
        &self,
        size: TerminalSize,
        command: Option<&'static str>,
        kept: impl Send + 'static,
    ) -> Result<Terminal, OpenError> {
        self.open(Purpose::Shell(size, command), kept).await
    }

    /// A TCP connection from the server to `host`, with a terminal's buffering.
    pub(super) async fn open_tunnel(&self, host: &str, port: u16) -> Result<Terminal, OpenError> {
        self.open(Purpose::Tunnel { host: host.to_owned(), port }, ()).await
    }

    async fn open(&self, purpose: Purpose, kept: impl Send + 'static) -> Result<Terminal, OpenError> {
        if !self.is_alive() {
            return Err(OpenError::Lost);
        }
        let (opened, terminal) = oneshot::channel();
        tokio::spawn(channel::run(self.clone(), purpose, opened).map(move |()| drop(kept)));
        match timeout(self.0.timeouts.open, terminal).await {
            Ok(answer) => answer.unwrap_or(Err(OpenError::Lost)),
            Err(_) => Err(OpenError::TimedOut),
        }
    }

    /// Rises with each login, so that what was learnt over an earlier connection can be told apart.
    pub fn login_number(&self) -> u64 {
        self.0.login_number
    }

    /// Already false when a terminal reports that the connection was lost.
    pub fn is_alive(&self) -> bool {
        !self.0.closing.load(SeqCst) && !self.0.session.handle.is_closed()
    }

    /// Asks the server for a sign of life, sooner than the keepalive would. A link that gives none is ended.
    pub async fn answers(&self) -> bool {
        let answered = self.is_alive() && matches!(timeout(PING, self.0.session.handle.send_ping()).await, Ok(Ok(())));
        if !answered {
            self.disconnect();
        }
        answered && self.is_alive()
    }

    /// Ends the connection for every clone. Open terminals report `LinkLost`.
    pub fn disconnect(&self) {
        if self.0.closing.swap(true, SeqCst) {
            return;
        }
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return self.valve().sever();
        };
        let link = self.clone();
        runtime.spawn(async move {
            let Session { handle, refusal, .. } = &link.0.session;
            let goodbye = async {
                let _ = handle.disconnect(Disconnect::ByApplication, "", "en").await;
                // The sender lives as long as russh's session task.
                let _ = refusal.clone().wait_for(|_| false).await;
            };
            let _ = timeout(GOODBYE, goodbye).await;
            link.valve().sever();
        });
    }

    pub(super) fn valve(&self) -> &Arc<Valve> {
        &self.0.session.tether.0
    }

    pub(super) fn timeouts(&self) -> Timeouts {
        self.0.timeouts
    }

    pub(super) fn note_channel_close(&self) {
        *self.last_channel_close() = Some(Instant::now());
    }

    fn last_channel_close(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.last_channel_close.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens a channel, asking again for a moment if a recent close may be about to free a place.
    pub(super) async fn open_channel(&self, purpose: &Purpose) -> Result<Channel<Msg>, OpenError> {
        let started = Instant::now();
        let mut pause = FIRST_REOPEN_PAUSE;
        loop {
            let asked = Instant::now();
            let mut refusal = self.0.session.refusal.clone();
            refusal.mark_unchanged();
            let handle = &self.0.session.handle;
            let opened = match purpose {
                Purpose::Shell(..) | Purpose::Menu(_) => handle.channel_open_session().await,
                Purpose::Tunnel { host, port } => {
                    handle.channel_open_direct_tcpip(host, (*port).into(), "127.0.0.1", 0).await
                }
            };
            match opened {
                Ok(channel) => return Ok(channel),
                Err(russh::Error::ChannelOpenFailure(_)) => {}
                Err(_) => return Err(OpenError::Lost),
            }
            let settling = self.last_channel_close().is_some_and(|closed| asked < closed.min(started) + CLOSE_SETTLES);
            if !settling || matches!(purpose, Purpose::Tunnel { .. }) {
                refusal.changed().await.map_err(|_| OpenError::Lost)?;
                return Err(OpenError::Refused { reason: refusal.borrow().clone() });
            }
            sleep(pause).await;
            pause *= 2;
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link").field("login_number", &self.login_number()).field("alive", &self.is_alive()).finish()
    }
}
