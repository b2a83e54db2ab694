//! Reaching actors: addresses that outlive restarts, and waiting on an actor's behalf.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use ractor::{ActorCell, ActorRef, Message, SupervisionEvent};
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::failure::{Code, Failure};

/// Far longer than a supervisor takes to start a replacement.
const RESTART_WAIT: Duration = Duration::from_secs(2);

pub(crate) type Reply<T> = oneshot::Sender<T>;

/// Where to find an actor now. A restart yields a new `ActorRef`, so callers keep one of these instead.
pub(crate) struct Slot<M>(watch::Sender<Option<ActorRef<M>>>);

impl<M> Default for Slot<M> {
    fn default() -> Self {
        Self(watch::Sender::new(None))
    }
}

impl<M> Clone for Slot<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Message> Slot<M> {
    pub fn fill(&self, actor: ActorRef<M>) {
        self.0.send_replace(Some(actor));
    }

    /// The actor, unless it is ending or has ended.
    pub fn current(&self) -> Option<ActorRef<M>> {
        self.0.borrow().clone().filter(|actor| is_running(actor))
    }

    pub fn holds(&self, cell: &ActorCell) -> bool {
        self.0.borrow().as_ref().is_some_and(|actor| actor.get_id() == cell.get_id())
    }

    /// The running actor, waiting out a restart.
    pub async fn running(&self) -> Result<ActorRef<M>, Failure> {
        let mut actors = self.0.subscribe();
        let replaced = actors.wait_for(|actor| actor.as_ref().is_some_and(|actor| is_running(actor)));
        let _ = tokio::time::timeout(RESTART_WAIT, replaced).await;
        self.current().ok_or_else(restarted)
    }

    pub fn tell(&self, message: M) {
        if let Some(actor) = self.current() {
            let _ = actor.cast(message);
        }
    }

    /// Sends at once, so that messages keep their order. During a restart it sends when the actor is back.
    pub fn ask<T, F>(&self, message: F) -> impl Future<Output = Result<T, Failure>> + use<M, T, F>
    where
        F: FnOnce(Reply<T>) -> M,
    {
        let (reply, answer) = oneshot::channel();
        let unsent = match self.current() {
            Some(actor) => {
                let _ = actor.cast(message(reply));
                None
            }
            None => Some((self.clone(), message(reply))),
        };
        async move {
            if let Some((slot, message)) = unsent {
                let _ = slot.running().await?.cast(message);
            }
            answer.await.map_err(|_| restarted())
        }
    }
}

/// Takes one kind of an actor's messages, so that a child can ask its supervisor without importing it.
pub(crate) struct Address<M>(Arc<dyn Fn(M) + Send + Sync>);

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> std::fmt::Debug for Address<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Address")
    }
}

impl<M> Address<M> {
    pub fn of<A: Message>(actor: &ActorRef<A>, wrap: impl Fn(M) -> A + Send + Sync + 'static) -> Self {
        let actor = actor.clone();
        Self(Arc::new(move |message| {
            let _ = actor.cast(wrap(message));
        }))
    }

    pub fn of_slot<A: Message>(slot: &Slot<A>, wrap: impl Fn(M) -> A + Send + Sync + 'static) -> Self {
        let slot = slot.clone();
        Self(Arc::new(move |message| slot.tell(wrap(message))))
    }

    pub fn tell(&self, message: M) {
        self.0(message);
    }

    /// Sends at once. Fails if the actor ends before it answers.
    pub fn ask<T, F>(&self, message: F) -> impl Future<Output = Result<T, Failure>> + use<M, T, F>
    where
        F: FnOnce(Reply<T>) -> M,
    {
        let (reply, answer) = oneshot::channel();
        self.tell(message(reply));
        async { answer.await.map_err(|_| restarted()) }
    }
}

/// A wait that a handler has started. Dropping it gives the wait up.
pub(crate) type Waiting = AbortOnDropHandle<()>;

/// Runs `work` outside the handler. A panic in it ends `actor`, so that its supervisor hears of it.
pub(crate) fn spawn_for(actor: &ActorCell, work: impl Future<Output = ()> + Send + 'static) -> Waiting {
    // Boxed, so that tokio's task code is compiled once and not for every caller.
    spawn_boxed(actor, work.boxed())
}

fn spawn_boxed(actor: &ActorCell, work: BoxFuture<'static, ()>) -> Waiting {
    let actor = actor.clone();
    let guarded = async move {
        if AssertUnwindSafe(work).catch_unwind().await.is_err() {
            actor.stop(Some("one of its tasks panicked".to_owned()));
        }
    };
    AbortOnDropHandle::new(tokio::spawn(guarded.in_current_span()))
}

/// Like [`spawn_for`], and sends the result to `actor`.
pub(crate) fn send_when_done<M: Message>(
    actor: &ActorRef<M>,
    work: impl Future<Output = M> + Send + 'static,
) -> Waiting {
    let receiver = actor.clone();
    spawn_for(actor, async move {
        let _ = receiver.cast(work.await);
    })
}

/// The child that has ended, and why if it did not mean to.
pub(crate) fn ended_child(event: SupervisionEvent) -> Option<(ActorCell, Option<String>)> {
    match event {
        SupervisionEvent::ActorFailed(child, error) => Some((child, Some(error.to_string()))),
        SupervisionEvent::ActorTerminated(child, _, reason) => Some((child, reason)),
        _ => None,
    }
}

fn is_running(actor: &ActorCell) -> bool {
    actor.get_status() < ractor::ActorStatus::Draining
}

pub(crate) fn restarted() -> Failure {
    Failure::new(Code::Failed, "a part of Castellan restarted or shut down during this call").next("try the call again")
}

#[cfg(any(test, feature = "fault-injection"))]
#[allow(clippy::panic, reason = "a test has asked for it")]
pub(crate) fn injected_panic() {
    panic!("injected by a test");
}
