//! The actor that owns one login, to the bastion or an SSH host: a single connection, shared by all who ask.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use castellan_system::clock::{self, Moment};
use castellan_transport::{ConnectError, Dialer, Link};
use futures::FutureExt;
use futures::future::BoxFuture;
use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::address::{Waiting, send_when_done};

/// The pause before each try at reconnecting.
const BACKOFF: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
/// Spreads out the processes that all lost the same bastion.
const JITTER: f64 = 0.2;
/// How long the end of a login that nobody waited for is kept for the next caller.
const UNHEARD_FOR: Duration = Duration::from_secs(600);

type Reply<E> = crate::address::Reply<Result<Link, E>>;

/// How a Gateway gets its link.
pub(crate) trait Dial: Send + Sync + 'static {
    type Error: Clone + Send + Sync + 'static;

    /// One attempt. Dropping it closes what it has opened. `for_call` is false if only `Reconnect`s wait for it.
    fn connect(self: Arc<Self>, for_call: bool) -> BoxFuture<'static, Result<Link, Self::Error>>;

    fn failure(&self, reason: &str) -> Self::Error;

    /// Whether trying again unchanged could help, without counting against the account.
    fn is_transient(error: &Self::Error) -> bool;
}

impl Dial for Dialer {
    type Error = ConnectError;

    fn connect(self: Arc<Self>, for_call: bool) -> BoxFuture<'static, Result<Link, ConnectError>> {
        async move { if for_call { self.dial().await } else { self.redial().await } }.boxed()
    }

    fn failure(&self, reason: &str) -> ConnectError {
        self.network_error(reason)
    }

    fn is_transient(error: &ConnectError) -> bool {
        error.is_transient()
    }
}

pub(crate) struct Gateway<D>(pub Arc<D>);

pub(crate) enum GatewayMessage<E = ConnectError> {
    /// Answers with the live link, else with the result of one dial that all waiters share.
    Connect(Reply<E>),
    /// After a loss: at most two tries, each after a pause that a `Connect` cuts short.
    /// After the last `Leave`, or a failure that a retry cannot mend, it fails without dialling until the next `Connect`.
    Reconnect(Reply<E>),
    /// The conversation with this id uses the link, or waits for it.
    Join(String),
    /// It no longer does. When none is left, the link is closed and everyone who waits for one fails.
    Leave(String),
    /// Internal: a pause is over.
    Due { step: u64 },
    /// Internal: a dial has ended.
    Dialled { step: u64, result: Result<Link, E> },
}

enum Phase<E> {
    Idle,
    Pausing {
        _timer: Waiting,
    },
    Dialling {
        _dial: Waiting,
    },
    Connected(Link),
    /// Only a `Connect` dials again.
    Halted(E),
}

fn answer<E>(reply: Reply<E>, result: Result<Link, E>) {
    let _ = reply.send(result);
}

pub(crate) struct GatewayState<D: Dial> {
    dialer: Arc<D>,
    users: HashSet<String>,
    phase: Phase<D::Error>,
    /// Rises with each change of phase, so that a report from an earlier one changes nothing.
    step: u64,
    /// Pauses of `BACKOFF` used in this round of reconnecting.
    pauses: usize,
    /// The last dial was made for a `Connect`.
    for_call: bool,
    connecting: Vec<Reply<D::Error>>,
    reconnecting: Vec<Reply<D::Error>>,
    /// A call stops waiting when a person is asked. Its repetition must learn of their no, and not ask again.
    unheard: Option<(Moment, D::Error)>,
}

impl<D: Dial> Actor for Gateway<D> {
    type Msg = GatewayMessage<D::Error>;
    type State = GatewayState<D>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(GatewayState {
            dialer: Arc::clone(&self.0),
            users: HashSet::new(),
            phase: Phase::Idle,
            step: 0,
            pauses: 0,
            for_call: false,
            connecting: Vec::new(),
            reconnecting: Vec::new(),
            unheard: None,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        state.connecting.retain(|reply| !reply.is_closed());
        state.reconnecting.retain(|reply| !reply.is_closed());
        match message {
            GatewayMessage::Connect(reply) => state.connect(myself, reply),
            GatewayMessage::Reconnect(reply) => state.reconnect(myself, reply),
            GatewayMessage::Join(conversation) => {
                state.users.insert(conversation);
            }
            GatewayMessage::Leave(conversation) => {
                state.users.remove(&conversation);
                if state.users.is_empty() {
                    state.settle(Err(state.dialer.failure("it was closed on request; connect again")), true);
                }
            }
            GatewayMessage::Due { step } | GatewayMessage::Dialled { step, .. } if step != state.step => {}
            GatewayMessage::Due { .. } if state.reconnecting.is_empty() => state.enter(Phase::Idle),
            GatewayMessage::Due { .. } => state.dial(myself),
            GatewayMessage::Dialled { result, .. } => state.dialled(myself, result),
        }
        Ok(())
    }
}

impl<D: Dial> GatewayState<D> {
    fn connect(&mut self, myself: ActorRef<GatewayMessage<D::Error>>, reply: Reply<D::Error>) {
        match &self.phase {
            Phase::Connected(link) if link.is_alive() => answer(reply, Ok(link.clone())),
            Phase::Dialling { .. } => self.connecting.push(reply),
            _ if reply.is_closed() => {}
            _ => match self.unheard.take().filter(|(since, _)| clock::since(*since) < UNHEARD_FOR) {
                Some((_, error)) => answer(reply, Err(error)),
                None => {
                    self.connecting.push(reply);
                    self.dial(myself);
                }
            },
        }
    }

    fn reconnect(&mut self, myself: ActorRef<GatewayMessage<D::Error>>, reply: Reply<D::Error>) {
        match &self.phase {
            Phase::Connected(link) if link.is_alive() => answer(reply, Ok(link.clone())),
            Phase::Halted(error) => answer(reply, Err(error.clone())),
            Phase::Pausing { .. } | Phase::Dialling { .. } => self.reconnecting.push(reply),
            Phase::Idle | Phase::Connected(_) => {
                self.reconnecting.push(reply);
                self.pause(myself, BACKOFF[0]);
            }
        }
    }

    fn dialled(&mut self, myself: ActorRef<GatewayMessage<D::Error>>, result: Result<Link, D::Error>) {
        let halt = result.as_ref().is_err_and(|error| !D::is_transient(error));
        match BACKOFF.get(self.pauses) {
            Some(&pause) if result.is_err() && !halt && !self.reconnecting.is_empty() => {
                self.connecting.drain(..).for_each(|reply| answer(reply, result.clone()));
                self.pause(myself, pause);
            }
            _ => {
                let is_unheard = halt && self.for_call && self.connecting.is_empty() && self.reconnecting.is_empty();
                let unheard = result.as_ref().err().filter(|_| is_unheard).cloned();
                self.settle(result, halt);
                self.unheard = unheard.map(|error| (clock::now(), error));
            }
        }
    }

    /// Gives every waiter the same answer.
    fn settle(&mut self, result: Result<Link, D::Error>, halt: bool) {
        self.enter(match &result {
            Ok(link) => Phase::Connected(link.clone()),
            Err(error) if halt => Phase::Halted(error.clone()),
            Err(_) => Phase::Idle,
        });
        for reply in self.connecting.drain(..).chain(self.reconnecting.drain(..)) {
            answer(reply, result.clone());
        }
    }

    fn pause(&mut self, myself: ActorRef<GatewayMessage<D::Error>>, pause: Duration) {
        let pause = pause.mul_f64(rand::random_range(1.0 - JITTER..1.0 + JITTER));
        let step = self.step + 1;
        let timer = send_when_done(&myself, tokio::time::sleep(pause).map(move |()| GatewayMessage::Due { step }));
        self.pauses += 1;
        self.enter(Phase::Pausing { _timer: timer });
    }

    fn dial(&mut self, myself: ActorRef<GatewayMessage<D::Error>>) {
        let (dialer, step) = (Arc::clone(&self.dialer), self.step + 1);
        let for_call = !self.connecting.is_empty();
        self.for_call = for_call;
        let dial = send_when_done(&myself, async move {
            let result = AssertUnwindSafe(Arc::clone(&dialer).connect(for_call)).catch_unwind().await;
            let result = result.unwrap_or_else(|_| Err(dialer.failure("the SSH client failed; try again")));
            GatewayMessage::Dialled { step, result }
        });
        self.enter(Phase::Dialling { _dial: dial });
    }

    /// Ends whatever the last phase held: its timer, its dial or its link.
    fn enter(&mut self, phase: Phase<D::Error>) {
        self.step += 1;
        self.unheard = None;
        if !matches!(phase, Phase::Pausing { .. } | Phase::Dialling { .. }) {
            self.pauses = 0;
        }
        if let Phase::Connected(link) = std::mem::replace(&mut self.phase, phase) {
            link.disconnect();
        }
    }
}

/// A killed actor gets no `post_stop`.
impl<D: Dial> Drop for GatewayState<D> {
    fn drop(&mut self) {
        self.enter(Phase::Idle);
    }
}

#[cfg(test)]
mod tests;
