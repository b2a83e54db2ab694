//! An SSH server that reports what it receives. Its terminals echo, except for the words in `data`.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{HashAlg, PrivateKey};
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session, run_stream};
use russh::{Channel, ChannelId, ChannelOpenFailure, Error, MethodKind, MethodSet, Pty};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc, watch};

use super::{BastionLogin, Closure, TerminalEvent, TerminalOutput, TerminalSize};

pub const SIZE: TerminalSize = TerminalSize { columns: 160, rows: 50 };
const PASSWORD: &str = "correct horse";
pub const FLOOD_BYTES: usize = 4 * 1024 * 1024;

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Password,
    Open,
    Pty(String, u32, u32),
    Resize(u32, u32),
    Data(Vec<u8>),
    Close,
    Disconnected,
}

#[derive(Clone)]
pub struct Script {
    pub keys: Vec<PrivateKey>,
    pub methods: MethodSet,
    pub second_factor: bool,
    pub max_channels: usize,
    pub grants_pty: bool,
    /// Each channel waits for a permit before it is confirmed.
    pub opens: Arc<Semaphore>,
    /// Each password waits for a permit before it is answered.
    pub answers: Arc<Semaphore>,
    pub wire: Wire,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wire {
    Flowing,
    /// Open, and nothing passes.
    Frozen,
    /// Connections are closed as they arrive.
    Down,
}

impl Default for Script {
    fn default() -> Self {
        Self {
            keys: vec![ed25519(1)],
            methods: MethodSet::from(&[MethodKind::Password, MethodKind::PublicKey][..]),
            second_factor: false,
            max_channels: usize::MAX,
            grants_pty: true,
            opens: Arc::new(Semaphore::new(Semaphore::MAX_PERMITS)),
            answers: Arc::new(Semaphore::new(Semaphore::MAX_PERMITS)),
            wire: Wire::Flowing,
        }
    }
}

pub fn ed25519(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

pub fn fingerprint(key: &PrivateKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

pub struct Server {
    pub login: BastionLogin,
    pub script: watch::Sender<Script>,
    connections: watch::Receiver<usize>,
    pub directory: TempDir,
    passwords: Arc<AtomicUsize>,
    events: mpsc::UnboundedReceiver<Event>,
}

impl Server {
    pub async fn start(script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let directory = tempfile::tempdir().unwrap();
        let login = BastionLogin {
            host: "127.0.0.1".into(),
            port: listener.local_addr().unwrap().port(),
            username: "ops".into(),
            password: Some(PASSWORD.into()),
            credentials: Default::default(),
            pinned: None,
            known_hosts: directory.path().join("data/known_hosts.json"),
            login_guard: directory.path().join("data/logins.json"),
            connect_timeout: Duration::from_secs(120),
            keepalive: Duration::from_secs(600),
        };
        let (script, scripts) = watch::channel(script);
        let (count, connections) = watch::channel(0);
        let (report, events) = mpsc::unbounded_channel();
        let passwords = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&passwords);
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let script = scripts.borrow().clone();
                let peer = Peer { script, report: report.clone(), passwords: counter.clone(), open: Arc::default() };
                count.send_modify(|count| *count += 1);
                tokio::spawn(serve(socket, peer, scripts.clone()));
            }
        });
        Self { login, script, connections, directory, passwords, events }
    }

    pub fn set_wire(&self, wire: Wire) {
        self.script.send_modify(|script| script.wire = wire);
    }

    pub fn passwords(&self) -> usize {
        self.passwords.load(SeqCst)
    }

    pub fn connections(&self) -> usize {
        *self.connections.borrow()
    }

    /// Waits for `wanted`, and returns what came before it.
    pub async fn expect(&mut self, wanted: Event) -> Vec<Event> {
        let mut before = Vec::new();
        loop {
            match eventually(self.events.recv()).await.unwrap() {
                event if event == wanted => return before,
                event => before.push(event),
            }
        }
    }
}

async fn serve(mut socket: TcpStream, peer: Peer, mut script: watch::Receiver<Script>) {
    socket.set_nodelay(true).unwrap();
    let report = peer.report.clone();
    let mut wire = peer.script.wire;
    if wire == Wire::Flowing {
        let config = Config {
            keys: peer.script.keys.clone(),
            methods: peer.script.methods.clone(),
            auth_rejection_time: Duration::ZERO,
            ..Config::default()
        };
        let (mut near, far) = tokio::io::duplex(64 * 1024);
        tokio::spawn(async move { run_stream(Arc::new(config), far, peer).await?.await });
        wire = tokio::select! {
            biased;
            changed = script.wait_for(|script| script.wire != Wire::Flowing) => changed.map_or(Wire::Down, |s| s.wire),
            _ = tokio::io::copy_bidirectional(&mut socket, &mut near) => Wire::Down,
        };
    }
    if wire == Wire::Frozen {
        let _ = tokio::io::copy(&mut socket, &mut tokio::io::sink()).await;
    }
    let _ = report.send(Event::Disconnected);
}

struct Peer {
    script: Script,
    report: mpsc::UnboundedSender<Event>,
    passwords: Arc<AtomicUsize>,
    open: Arc<AtomicUsize>,
}

impl Peer {
    fn tell(&self, event: Event) {
        let _ = self.report.send(event);
    }
}

impl Handler for Peer {
    type Error = Error;

    async fn auth_password(&mut self, _: &str, password: &str) -> Result<Auth, Error> {
        self.passwords.fetch_add(1, SeqCst);
        self.tell(Event::Password);
        self.script.answers.acquire().await.unwrap().forget();
        Ok(match (password == PASSWORD, self.script.second_factor) {
            (false, _) => Auth::reject(),
            (true, false) => Auth::Accept,
            (true, true) => Auth::Reject {
                proceed_with_methods: Some(MethodSet::from(&[MethodKind::KeyboardInteractive][..])),
                partial_success: true,
            },
        })
    }

    async fn channel_open_session(
        &mut self,
        _: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Error> {
        self.tell(Event::Open);
        self.script.opens.acquire().await.unwrap().forget();
        if self.open.load(SeqCst) < self.script.max_channels {
            self.open.fetch_add(1, SeqCst);
            reply.accept().await;
        } else {
            reply.reject(ChannelOpenFailure::Other { code: 4, reason: "too many sessions".into() }).await;
        }
        Ok(())
    }

    async fn channel_close(&mut self, _: ChannelId, _: &mut Session) -> Result<(), Error> {
        self.tell(Event::Close);
        // A real bastion frees the place only once the session behind it has ended.
        let open = Arc::clone(&self.open);
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(10)).await;
            open.fetch_sub(1, SeqCst);
        });
        Ok(())
    }

    async fn pty_request(
        &mut self,
        channel: ChannelId,
        term: &str,
        columns: u32,
        rows: u32,
        _: u32,
        _: u32,
        _: &[(Pty, u32)],
        session: &mut Session,
    ) -> Result<(), Error> {
        self.tell(Event::Pty(term.into(), columns, rows));
        if self.script.grants_pty { session.channel_success(channel) } else { session.channel_failure(channel) }
    }

    async fn shell_request(&mut self, channel: ChannelId, session: &mut Session) -> Result<(), Error> {
        session.channel_success(channel)
    }

    async fn window_change_request(
        &mut self,
        _: ChannelId,
        columns: u32,
        rows: u32,
        _: u32,
        _: u32,
        _: &mut Session,
    ) -> Result<(), Error> {
        self.tell(Event::Resize(columns, rows));
        Ok(())
    }

    async fn data(&mut self, channel: ChannelId, data: &[u8], session: &mut Session) -> Result<(), Error> {
        self.tell(Event::Data(data.to_vec()));
        match data {
            b"bye" => session.data(channel, "goodbye").and_then(|()| session.close(channel)),
            b"flood" => {
                let handle = session.handle();
                tokio::spawn(async move {
                    for block in 0..FLOOD_BYTES / 16_384 {
                        let _ = handle.data(channel, vec![block as u8; 16_384]).await;
                    }
                    let _ = handle.close(channel).await;
                });
                Ok(())
            }
            b"\x03" => Ok(()),
            _ => session.data(channel, data.to_vec()),
        }
    }
}

pub fn with_password(login: &BastionLogin, password: &str) -> BastionLogin {
    BastionLogin { password: Some(password.into()), ..login.clone() }
}

/// Turns a hang into a failure.
pub async fn eventually<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("it never happened")
}

pub async fn until_closed(output: &mut TerminalOutput) -> (Vec<u8>, Closure) {
    let mut all = Vec::new();
    loop {
        match eventually(output.next()).await {
            TerminalEvent::Data(bytes) => all.extend(bytes),
            TerminalEvent::Closed(closure) => return (all, closure),
        }
    }
}
