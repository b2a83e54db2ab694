//! One logged-in SSH connection.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use russh::Disconnect;
use russh::client::{self, Config, Handle};
use russh::keys::PublicKeyOrCertificate;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::handler::{self, Callbacks};
use super::lock;
use super::socket::{CloseOnDrop, ReadControl, Socket};
use crate::asking::Words;

pub(super) const KEEPALIVE_MISSES: usize = 3;
/// Packets between russh and a channel's task, which takes them at once.
const CHANNEL_QUEUE: usize = 16;
/// How long a goodbye may take before the socket is cut.
const DISCONNECT_WAIT: Duration = Duration::from_secs(1);

const PING: Duration = Duration::from_secs(3);

/// Process-wide, so that numbers keep rising when a gateway is restarted.
static LOGINS: AtomicU64 = AtomicU64::new(0);

/// The connection ends when the last clone and the last of its terminals are gone.
#[derive(Clone)]
pub struct Link(pub(super) Arc<Connection>);

pub(super) struct Connection {
    pub session: SshConnection,
    login_number: u64,
    pub timeouts: Timeouts,
    closing: AtomicBool,
    pub last_channel_close: Mutex<Option<Instant>>,
}

/// An SSH connection past key exchange.
pub(super) struct SshConnection {
    pub handle: Handle<Callbacks>,
    pub refusal: watch::Receiver<String>,
    pub close_on_drop: CloseOnDrop,
    pub words: Words,
}

impl SshConnection {
    /// Also gives what the server has proved that it holds, which the caller must judge before it sends a credential.
    pub async fn handshake(
        config: Config,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(Self, Option<PublicKeyOrCertificate>), russh::Error> {
        let config = Arc::new(Config { channel_buffer_size: CHANNEL_QUEUE, ..config });
        let close_on_drop = CloseOnDrop::default();
        let host_key = Arc::new(OnceLock::new());
        let (refused, refusal) = watch::channel(String::new());
        let words = Words::default();
        let callbacks = Callbacks { host_key: Arc::clone(&host_key), refusal: refused, words: words.clone() };
        let handle = client::connect_stream(config, Socket::new(stream, &close_on_drop), callbacks).await?;
        Ok((Self { handle, refusal, close_on_drop, words }, host_key.get().map(handler::owned)))
    }
}

pub(super) struct Timeouts {
    pub open: Duration,
    /// How long one terminal's unread output may pause the others.
    pub unread: Duration,
}

impl Link {
    pub(super) fn new(session: SshConnection, timeouts: Timeouts) -> Self {
        Self(Arc::new(Connection {
            session,
            login_number: LOGINS.fetch_add(1, SeqCst) + 1,
            timeouts,
            closing: AtomicBool::new(false),
            last_channel_close: Mutex::new(None),
        }))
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
            return self.read_control().sever();
        };
        let link = self.clone();
        runtime.spawn(async move {
            let SshConnection { handle, refusal, .. } = &link.0.session;
            let goodbye = async {
                let _ = handle.disconnect(Disconnect::ByApplication, "", "en").await;
                // The sender lives as long as russh's session task.
                let _ = refusal.clone().wait_for(|_| false).await;
            };
            let _ = timeout(DISCONNECT_WAIT, goodbye).await;
            link.read_control().sever();
        });
    }

    pub(super) fn read_control(&self) -> &Arc<ReadControl> {
        &self.0.session.close_on_drop.0
    }

    pub(super) fn note_channel_close(&self) {
        *lock(&self.0.last_channel_close) = Some(Instant::now());
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link").field("login_number", &self.login_number()).field("alive", &self.is_alive()).finish()
    }
}
