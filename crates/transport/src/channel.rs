//! Opening a channel on a link, and the task that owns the channel until it closes.

use std::time::Duration;

use futures::FutureExt;
use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::terminal::{FarEnd, Input, OutputFeed};
use super::{Closure, Link, OpenError, Terminal, TerminalSize, lock};

const TERM: &str = "xterm";
/// How long the bastion may take to close a channel that we have finished with.
const PEER_CLOSE_WAIT: Duration = Duration::from_millis(300);
/// How long input sent before a hang-up may delay the close.
const LAST_INPUT_WAIT: Duration = Duration::from_millis(500);
/// How long to wait for the close that should follow the server's end-of-file.
const AFTER_EOF: Duration = Duration::from_secs(2);
/// How long a server may go on counting a closed channel. russh hides its acknowledgement of our close.
const CLOSE_SETTLES: Duration = Duration::from_secs(1);
const FIRST_REOPEN_PAUSE: Duration = Duration::from_millis(5);

type Opened = oneshot::Sender<Result<Terminal, OpenError>>;

enum Purpose {
    /// The login shell, or else a command that starts one.
    Shell(TerminalSize, Option<&'static str>),
    /// A shell that is the bastion's menu, on a terminal of this type.
    Menu(TerminalSize, &'static str),
    /// To carry another SSH connection.
    Tunnel { host: String, port: u16 },
}

impl Link {
    /// Opens a shell on an `xterm` PTY. Cancel-safe: a channel that opens too late is closed again.
    pub async fn open_terminal(&self, size: TerminalSize) -> Result<Terminal, OpenError> {
        self.open_terminal_of_type(size, TERM).await
    }

    pub async fn open_terminal_of_type(&self, size: TerminalSize, term: &'static str) -> Result<Terminal, OpenError> {
        self.open(Purpose::Menu(size, term), ()).await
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
        tokio::spawn(run(self.clone(), purpose, opened).map(move |()| drop(kept)));
        match timeout(self.0.timeouts.open, terminal).await {
            Ok(answer) => answer.unwrap_or(Err(OpenError::Lost)),
            Err(_) => Err(OpenError::TimedOut),
        }
    }

    pub(super) async fn open_session_channel(&self) -> Result<Channel<Msg>, OpenError> {
        self.open_channel(None).await
    }

    /// Opens a channel, asking again for a moment if a recent close may be about to free a place.
    async fn open_channel(&self, tunnel_to: Option<(&str, u16)>) -> Result<Channel<Msg>, OpenError> {
        let started = Instant::now();
        let mut pause = FIRST_REOPEN_PAUSE;
        loop {
            let asked = Instant::now();
            let mut refusal = self.0.session.refusal.clone();
            refusal.mark_unchanged();
            let handle = &self.0.session.handle;
            let opened = match tunnel_to {
                None => handle.channel_open_session().await,
                Some((host, port)) => handle.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0).await,
            };
            match opened {
                Ok(channel) => return Ok(channel),
                Err(russh::Error::ChannelOpenFailure(_)) => {}
                Err(_) => return Err(OpenError::Lost),
            }
            let last_close = *lock(&self.0.last_channel_close);
            let settling = last_close.is_some_and(|closed| asked < closed.min(started) + CLOSE_SETTLES);
            if !settling || tunnel_to.is_some() {
                refusal.changed().await.map_err(|_| OpenError::Lost)?;
                return Err(OpenError::Refused { reason: refusal.borrow().clone(), is_final: false });
            }
            sleep(pause).await;
            pause *= 2;
        }
    }
}

async fn run(link: Link, purpose: Purpose, mut opened: Opened) {
    let tunnel_to = if let Purpose::Tunnel { host, port } = &purpose { Some((host.as_str(), *port)) } else { None };
    // Never abandoned half-way: only the server's answer gives us a channel that we can close.
    let (mut reader, writer) = match link.open_channel(tunnel_to).await {
        Ok(channel) => channel.split(),
        Err(error) => {
            let _ = opened.send(Err(error));
            return;
        }
    };
    let (terminal, mut far) = Terminal::pair(link.read_control().clone());
    let command = if let Purpose::Shell(_, command) = purpose { command } else { None };
    let term = if let Purpose::Menu(_, term) = purpose { term } else { TERM };
    let started = match purpose {
        Purpose::Shell(size, _) | Purpose::Menu(size, _) => tokio::select! {
            biased;
            () = opened.closed() => Err(OpenError::TimedOut),
            started = start_shell(&mut reader, &writer, size, term, command, &far.output) => started,
        },
        Purpose::Tunnel { .. } => Ok(()),
    };
    let closure = match started {
        Ok(()) => {
            // If the caller has gone the terminal is dropped here, which hangs it up.
            let _ = opened.send(Ok(terminal));
            relay(&link, &mut reader, &writer, &mut far).await
        }
        Err(error) => {
            let _ = opened.send(Err(error));
            Closure::LinkLost
        }
    };
    link.note_channel_close();
    far.output.close(closure);
    if let Purpose::Menu(..) = purpose {
        let_peer_close(&mut reader, &writer).await;
    }
    // With the reader gone, russh discards what still arrives instead of waiting for room.
    drop(reader);
    let _ = writer.close().await;
}

/// Sends end-of-file so that KoKo closes the channel first. For each channel that we close first, russh keeps about 4
/// KiB until the login ends. Only for KoKo: OpenSSH would let the shell run on.
async fn let_peer_close(reader: &mut ChannelReadHalf, writer: &ChannelWriteHalf<Msg>) {
    let closed = async { while !matches!(reader.wait().await, None | Some(ChannelMsg::Close)) {} };
    let invited = async {
        let _ = writer.eof().await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = closed => {}
        () = invited => {}
        () = sleep(PEER_CLOSE_WAIT) => {}
    }
}

/// Asks for the PTY and the shell in one round trip.
async fn start_shell(
    reader: &mut ChannelReadHalf,
    writer: &ChannelWriteHalf<Msg>,
    size: TerminalSize,
    term: &str,
    command: Option<&str>,
    output: &OutputFeed,
) -> Result<(), OpenError> {
    let (columns, rows) = (size.columns.into(), size.rows.into());
    writer.request_pty(true, term, columns, rows, 0, 0, &[]).await.map_err(|_| OpenError::Lost)?;
    let requested = match command {
        Some(command) => writer.exec(true, command).await,
        None => writer.request_shell(true).await,
    };
    requested.map_err(|_| OpenError::Lost)?;
    for request in ["PTY", "shell"] {
        loop {
            match reader.wait().await.ok_or(OpenError::Lost)? {
                ChannelMsg::Success => break,
                ChannelMsg::Failure | ChannelMsg::Close => {
                    let reason = format!("the {request} request was declined");
                    return Err(OpenError::Refused { reason, is_final: true });
                }
                ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => output.push(&data),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Reads and writes independently, so that a write waiting for window space never stops the reading.
async fn relay(link: &Link, reader: &mut ChannelReadHalf, writer: &ChannelWriteHalf<Msg>, far: &mut FarEnd) -> Closure {
    let FarEnd { input, hung_up, overflowed, output } = far;
    let write = async {
        while let Some((input, _room)) = input.recv().await {
            // A failed write means a lost connection. The reader reports it, after the output that did arrive.
            let _ = match input {
                Input::Bytes(bytes) => writer.data_bytes(bytes).await,
                Input::Resize(size) => writer.window_change(size.columns.into(), size.rows.into(), 0, 0).await,
            };
        }
    };
    let hang_up = async {
        hung_up.cancelled().await;
        link.note_channel_close();
        sleep(LAST_INPUT_WAIT).await;
    };
    tokio::select! {
        closure = read(reader, output) => closure,
        () = write => Closure::ByPeer,
        () = hang_up => Closure::ByPeer,
        () = overflowed.cancelled() => {
            tracing::warn!("closing a terminal that does not take its input");
            Closure::LinkLost
        }
        () = output.unread_for(link.0.timeouts.unread) => {
            tracing::warn!("closing a terminal whose unread output holds up the connection");
            Closure::LinkLost
        }
    }
}

async fn read(reader: &mut ChannelReadHalf, output: &OutputFeed) -> Closure {
    loop {
        match reader.wait().await {
            Some(ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. }) => output.push(&data),
            Some(ChannelMsg::Eof) => {
                let closed = async { while !matches!(reader.wait().await, None | Some(ChannelMsg::Close)) {} };
                let _ = timeout(AFTER_EOF, closed).await;
                return Closure::ByPeer;
            }
            Some(ChannelMsg::Close) => return Closure::ByPeer,
            Some(_) => {}
            None => return Closure::LinkLost,
        }
    }
}
