//! Turns one connection's SSH messages into events for its channels, each of which runs in its own task.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use russh::server::{Auth, ChannelOpenHandle, Handler, Msg, PublicKeyOffer, Response, Session, VerifiedPublicKey};
use russh::{Channel, ChannelId, ChannelOpenFailure, ChannelWriteHalf, Error, Pty};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::link::Link;
use super::login::Login;
use crate::koko::terminal::{Event, Size, Terminal};
use crate::state::Shared;
use crate::token::TokenLogin;
use crate::{Flavour, koko};

const TYPED_CAP: usize = 256 * 1024;
/// Input that a channel has not consumed. russh has no per-channel backpressure, so past this the channel closes.
const UNREAD_INPUT_CAP: usize = 16 * 1024 * 1024;

struct OpenChannel {
    number: usize,
    events: mpsc::UnboundedSender<Event>,
    input_room: Arc<Semaphore>,
    /// Its input is not keys, so it is not recorded.
    is_sftp: bool,
    /// Dropping it closes the channel.
    closed: DropGuard,
}

pub(super) struct Connection {
    shared: Arc<Shared>,
    login: Login,
    channels: HashMap<ChannelId, OpenChannel>,
}

impl Connection {
    pub fn new(shared: Arc<Shared>, link: Arc<Link>) -> Self {
        Self { login: Login::new(shared.clone(), link), shared, channels: HashMap::new() }
    }

    fn tell(&self, id: ChannelId, event: Event) {
        if let Some(channel) = self.channels.get(&id) {
            let _ = channel.events.send(event);
        }
    }
}

impl Handler for Connection {
    type Error = Error;

    async fn authentication_banner(&mut self) -> Result<Option<String>, Error> {
        Ok((self.shared.settings.flavour >= Flavour::V4).then(|| "Welcome to JumpServer SSH Server\n".into()))
    }

    async fn auth_none(&mut self, _user: &str) -> Result<Auth, Error> {
        Ok(self.login.refuse(false))
    }

    async fn auth_password(&mut self, user: &str, password: &str) -> Result<Auth, Error> {
        Ok(self.login.password(user, password))
    }

    async fn auth_publickey_offered(&mut self, user: &str, offer: PublicKeyOffer<'_>) -> Result<Auth, Error> {
        Ok(self.login.key_offered(user, offer.public_key))
    }

    async fn auth_publickey(&mut self, user: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Error> {
        Ok(self.login.key_proven(user, key.public_key))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        user: &str,
        _submethods: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, Error> {
        let answer = response.map(|mut all| String::from_utf8_lossy(&all.next().unwrap_or_default()).into_owned());
        Ok(self.login.interactive(user, answer).await)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Error> {
        self.channels.retain(|_, channel| !channel.closed.token().is_cancelled());
        if self.shared.settings.channel_cap.is_some_and(|cap| self.channels.len() >= cap) {
            reply.reject(ChannelOpenFailure::Other { code: 1, reason: "too many sessions".into() }).await;
            return Ok(());
        }
        let (events, inbox) = mpsc::unbounded_channel();
        let number = self.shared.update(|state| {
            let number = state.typed.len();
            state.typed.push(Vec::new());
            state.channels.insert(number, events.clone());
            number
        });
        let closed = self.shared.shutdown.child_token();
        let input_room = Arc::new(Semaphore::new(UNREAD_INPUT_CAP));
        let open = OpenChannel { number, events, input_room, is_sftp: false, closed: closed.clone().drop_guard() };
        self.channels.insert(channel.id(), open);
        // The read half is dropped: its queue would stall the whole connection when one channel stops reading.
        let (_, writer) = channel.split();
        tokio::spawn(run_channel(self.shared.clone(), self.login.token.clone(), number, inbox, writer, closed));
        reply.accept().await;
        Ok(())
    }

    async fn pty_request(
        &mut self,
        id: ChannelId,
        term: &str,
        columns: u32,
        rows: u32,
        _: u32,
        _: u32,
        _: &[(Pty, u32)],
        session: &mut Session,
    ) -> Result<(), Error> {
        self.tell(id, Event::Pty { term: term.into(), size: Size::new(columns, rows) });
        session.channel_success(id)
    }

    async fn env_request(&mut self, id: ChannelId, _: &str, _: &str, session: &mut Session) -> Result<(), Error> {
        session.channel_success(id)
    }

    async fn shell_request(&mut self, id: ChannelId, session: &mut Session) -> Result<(), Error> {
        self.tell(id, Event::Shell);
        session.channel_success(id)
    }

    async fn exec_request(&mut self, id: ChannelId, _: &[u8], session: &mut Session) -> Result<(), Error> {
        self.tell(id, Event::Exec);
        session.channel_success(id)
    }

    async fn subsystem_request(&mut self, id: ChannelId, name: &str, session: &mut Session) -> Result<(), Error> {
        let Some(channel) = self.channels.get_mut(&id).filter(|_| name == "sftp") else {
            return session.channel_failure(id);
        };
        channel.is_sftp = true;
        self.tell(id, Event::Sftp);
        session.channel_success(id)
    }

    async fn window_change_request(
        &mut self,
        id: ChannelId,
        columns: u32,
        rows: u32,
        _: u32,
        _: u32,
        session: &mut Session,
    ) -> Result<(), Error> {
        self.tell(id, Event::Resize(Size::new(columns, rows)));
        session.channel_success(id)
    }

    async fn data(&mut self, id: ChannelId, data: &[u8], _: &mut Session) -> Result<(), Error> {
        let Some(channel) = self.channels.get(&id) else { return Ok(()) };
        match channel.input_room.clone().try_acquire_many_owned(data.len() as u32) {
            Ok(room) => self.tell(id, Event::Input { bytes: Bytes::copy_from_slice(data), _room: room }),
            Err(_) => {
                tracing::warn!("the lab closes a channel with more than {UNREAD_INPUT_CAP} bytes of unread input");
                channel.closed.token().cancel();
            }
        }
        if channel.is_sftp {
            return Ok(());
        }
        self.shared.update(|state| {
            state.interrupts += memchr::memchr_iter(0x03, data).count();
            let typed = &mut state.typed[channel.number];
            typed.extend_from_slice(&data[..data.len().min(TYPED_CAP - typed.len())]);
        });
        Ok(())
    }

    async fn channel_eof(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Error> {
        self.tell(id, Event::Eof);
        Ok(())
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Error> {
        self.channels.remove(&id);
        Ok(())
    }
}

async fn run_channel(
    shared: Arc<Shared>,
    token: Option<TokenLogin>,
    number: usize,
    inbox: mpsc::UnboundedReceiver<Event>,
    writer: ChannelWriteHalf<Msg>,
    closed: CancellationToken,
) {
    let (output, mut outbox) = mpsc::channel::<Bytes>(2);
    // Writing waits for the client's window, apart from the dialogue, which meanwhile goes on reading input.
    let write = closed.run_until_cancelled(async {
        while let Some(bytes) = outbox.recv().await {
            if writer.data_bytes(bytes).await.is_err() {
                closed.cancel();
            }
        }
    });
    let (exit_status, _) =
        tokio::join!(koko::serve(&shared, token, Terminal::new(inbox, output, closed.clone())), write);
    // Frees the channel's place under the cap before the client can learn that it closed.
    closed.cancel();
    if let Some(status) = exit_status {
        let _ = writer.exit_status(status).await;
    }
    let _ = writer.close().await;
    shared.update(|state| state.channels.remove(&number));
}
