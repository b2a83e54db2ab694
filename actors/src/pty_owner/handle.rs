//! A PtyOwner as its Shell holds it.

use std::time::{Duration, Instant};

use castellan_terminal::shell::{Delivery, RunLimits, StopCause};
use ractor::{Actor, ActorCell, ActorRef};
use secrecy::SecretString;
use tokio::sync::{mpsc, oneshot, watch};

use super::actor::{Arguments, PtyOwner};
use super::capture::Capture;
use super::messages::{Arrival, Navigation, NavigationError, PtyMessage, Readiness, Run, RunResult, Typed};
use crate::address::{Reply, restarted};
use crate::failure::Failure;
use crate::job_view::InputLine;
use crate::mirror::ShellState;
use crate::report::lost_outcome;

#[derive(Clone)]
pub(crate) struct Pty {
    actor: ActorRef<PtyMessage>,
    readiness: watch::Receiver<Readiness>,
}

/// A command that has been sent to a PtyOwner.
pub(crate) struct RunUnderway {
    accepted: oneshot::Receiver<()>,
    finished: oneshot::Receiver<RunResult>,
    pub sudo_prompts: Option<mpsc::UnboundedReceiver<String>>,
}

impl RunUnderway {
    /// If the PtyOwner ends first, the outcome is unknown only if it had begun to type.
    pub async fn result(self) -> RunResult {
        if let Ok(result) = self.finished.await {
            return result;
        }
        let delivery = if self.accepted.await.is_ok() { Delivery::Unknown } else { Delivery::NotSent };
        Ok(lost_outcome(delivery, String::new()))
    }
}

impl Pty {
    pub async fn spawn(arguments: Arguments, supervisor: ActorCell) -> Result<Self, Failure> {
        let (sender, readiness) = watch::channel(Readiness::Busy(ShellState::Connecting));
        let spawned = PtyOwner::spawn_linked(None, PtyOwner, (arguments, sender), supervisor).await;
        Ok(Self { actor: spawned.map_err(|_| restarted())?.0, readiness })
    }

    pub fn readiness(&self) -> Readiness {
        *self.readiness.borrow()
    }

    pub fn is(&self, actor: &ActorCell) -> bool {
        self.actor.get_id() == actor.get_id()
    }

    pub async fn navigate(&self, navigation: Navigation, limit: Duration) -> Result<Arrival, NavigationError> {
        let (reply, arrival) = oneshot::channel();
        let _ = self.actor.cast(PtyMessage::Navigate(navigation, Instant::now() + limit, reply));
        arrival.await.unwrap_or(Err(NavigationError::ChannelClosed))
    }

    pub fn run(&self, typed: Typed, limits: RunLimits, output: Capture, started: Reply<()>) -> RunUnderway {
        let (accept, accepted) = oneshot::channel();
        let (finish, finished) = oneshot::channel();
        let (sudo_prompts, prompted) = mpsc::unbounded_channel();
        let run = Run { typed, limits, output, accepted: accept, started, finished: finish, sudo_prompts };
        let _ = self.actor.cast(PtyMessage::Run(Box::new(run)));
        RunUnderway { accepted, finished, sudo_prompts: Some(prompted) }
    }

    pub fn stop(&self, cause: StopCause) {
        let _ = self.actor.cast(PtyMessage::Stop(cause));
    }

    pub fn give_password(&self, password: SecretString) {
        let _ = self.actor.cast(PtyMessage::Password(password));
    }

    pub fn type_input(&self, line: InputLine) {
        let _ = self.actor.cast(PtyMessage::Input(line));
    }

    /// Like [`Self::close`], without waiting for it.
    pub fn hang_up(&self) {
        self.actor.stop(None);
    }

    /// Afterwards the channel is at the menu, or closed.
    pub async fn leave(&self) {
        let (reply, left) = oneshot::channel();
        let _ = self.actor.cast(PtyMessage::Leave(reply));
        let _ = left.await;
    }

    pub async fn close(mut self) {
        self.actor.stop(None);
        // The sender is dropped with the actor's state, and so with the channel.
        while self.readiness.changed().await.is_ok() {}
    }
}
