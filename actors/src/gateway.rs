//! The actor that owns one login, to the bastion or an SSH host: a single connection, shared by all who ask.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use castellan_system::clock::{self, Moment};
use castellan_transport::{ConnectError, Dialer, Link};
use futures::FutureExt;
use futures::future::BoxFuture;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tokio::task::AbortHandle;

/// The pause before each try at reconnecting.
const BACKOFF: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
/// Spreads out the processes that all lost the same bastion.
const JITTER: f64 = 0.2;
/// How long the end of a login that nobody waited for is kept for the next caller.
const UNHEARD_FOR: Duration = Duration::from_secs(600);

type Reply<E> = RpcReplyPort<Result<Link, E>>;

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
    /// After a `Disconnect`, or a failure that a retry cannot mend, it fails without dialling until the next `Connect`.
    Reconnect(Reply<E>),
    /// Closes the link and fails everyone who waits for one.
    Disconnect,
    /// Internal: a pause is over.
    Due { step: u64 },
    /// Internal: a dial has ended.
    Dialled { step: u64, result: Result<Link, E> },
}

enum Phase<E> {
    Idle,
    Pausing(Task),
    Dialling(Task),
    Connected(Link),
    /// Only a `Connect` dials again.
    Halted(E),
}

struct Task(AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(crate) struct GatewayState<D: Dial> {
    dialer: Arc<D>,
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
            GatewayMessage::Disconnect => {
                state.settle(Err(state.dialer.failure("it was closed on request; connect again")), true);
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
            Phase::Connected(link) if link.is_alive() => drop(reply.send(Ok(link.clone()))),
            Phase::Dialling(_) => self.connecting.push(reply),
            _ if reply.is_closed() => {}
            _ => match self.unheard.take().filter(|(since, _)| clock::since(*since) < UNHEARD_FOR) {
                Some((_, error)) => drop(reply.send(Err(error))),
                None => {
                    self.connecting.push(reply);
                    self.dial(myself);
                }
            },
        }
    }

    fn reconnect(&mut self, myself: ActorRef<GatewayMessage<D::Error>>, reply: Reply<D::Error>) {
        match &self.phase {
            Phase::Connected(link) if link.is_alive() => drop(reply.send(Ok(link.clone()))),
            Phase::Halted(error) => drop(reply.send(Err(error.clone()))),
            Phase::Pausing(_) | Phase::Dialling(_) => self.reconnecting.push(reply),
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
                self.connecting.drain(..).for_each(|reply| drop(reply.send(result.clone())));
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
            drop(reply.send(result.clone()));
        }
    }

    fn pause(&mut self, myself: ActorRef<GatewayMessage<D::Error>>, pause: Duration) {
        let pause = pause.mul_f64(rand::random_range(1.0 - JITTER..1.0 + JITTER));
        let step = self.step + 1;
        let timer = myself.send_after(pause, move || GatewayMessage::Due { step });
        self.pauses += 1;
        self.enter(Phase::Pausing(Task(timer.abort_handle())));
    }

    fn dial(&mut self, myself: ActorRef<GatewayMessage<D::Error>>) {
        let (dialer, step) = (Arc::clone(&self.dialer), self.step + 1);
        let for_call = !self.connecting.is_empty();
        self.for_call = for_call;
        let task = tokio::spawn(async move {
            let result = AssertUnwindSafe(Arc::clone(&dialer).connect(for_call)).catch_unwind().await;
            let result = result.unwrap_or_else(|_| Err(dialer.failure("the SSH client failed; try again")));
            drop(myself.cast(GatewayMessage::Dialled { step, result }));
        });
        self.enter(Phase::Dialling(Task(task.abort_handle())));
    }

    /// Ends whatever the last phase held: its timer, its dial or its link.
    fn enter(&mut self, phase: Phase<D::Error>) {
        self.step += 1;
        self.unheard = None;
        if !matches!(phase, Phase::Pausing(_) | Phase::Dialling(_)) {
            self.pauses = 0;
        }
        match std::mem::replace(&mut self.phase, phase) {
            Phase::Connected(link) => link.disconnect(),
            Phase::Pausing(task) | Phase::Dialling(task) => drop(task),
            Phase::Idle | Phase::Halted(_) => {}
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
