//! A PtyOwner as its lane holds it.

use std::time::{Duration, Instant};

use castellan_terminal::shell::StopCause;
use castellan_transport::Terminal;
use ractor::{Actor, ActorCell, ActorRef};
use tokio::sync::watch;

use super::{Arguments, Arrival, Message, Navigation, NavigationError, PtyOwner, Run};
use crate::census::Kind;
use crate::mirror::SessionState;
use crate::routes::Direct;
use crate::slot::{ask, restarted};
use crate::{Failure, Session};

/// What a channel can be asked to do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    Menu,
    AccountPrompt,
    Shell,
    Busy(SessionState),
    Closed,
}

impl Readiness {
    pub fn state(self) -> SessionState {
        match self {
            Self::Menu => SessionState::JumpserverMenu,
            Self::AccountPrompt => SessionState::EnteringAsset,
            Self::Shell => SessionState::AssetShell,
            Self::Busy(state) => state,
            Self::Closed => SessionState::Disconnected,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Shell {
    actor: ActorRef<Message>,
    readiness: watch::Receiver<Readiness>,
}

impl Shell {
    pub async fn spawn(
        session: &Session,
        name: &str,
        terminal: Terminal,
        direct: Option<Direct>,
        supervisor: ActorCell,
    ) -> Result<Self, Failure> {
        let (sender, readiness) = watch::channel(Readiness::Closed);
        sender.send_replace(Readiness::Busy(SessionState::Connecting));
        let (mirror, redactor) = (session.mirror().clone(), session.settings().redactor.clone());
        let quirks = session.services().host_quirks.clone();
        let arguments = Arguments { terminal, direct, name: name.into(), mirror, redactor, quirks, readiness: sender };
        let (actor, _) =
            PtyOwner::spawn_linked(None, PtyOwner, arguments, supervisor).await.map_err(|_| restarted())?;
        session.census().enrol(actor.get_cell(), Kind::PtyOwner, name);
        Ok(Self { actor, readiness })
    }

    pub fn readiness(&self) -> Readiness {
        *self.readiness.borrow()
    }

    pub fn is(&self, actor: &ActorCell) -> bool {
        self.actor.get_id() == actor.get_id()
    }

    pub async fn navigate(&self, navigation: Navigation, limit: Duration) -> Result<Arrival, NavigationError> {
        let message = |reply| Message::Navigate(navigation, Instant::now() + limit, reply);
        ask(&self.actor, message).await.unwrap_or(Err(NavigationError::ChannelClosed))
    }

    pub fn run(&self, run: Run) {
        let _ = self.actor.cast(Message::Run(Box::new(run)));
    }

    pub fn stop(&self, serial: u64, cause: StopCause) {
        let _ = self.actor.cast(Message::Stop(serial, cause));
    }

    /// Afterwards the channel is at the menu, or closed.
    pub async fn leave(&self) {
        ask(&self.actor, Message::Leave).await;
    }

    pub fn begin_closing(&self) {
        self.actor.stop(None);
    }

    pub async fn close(mut self) {
        self.begin_closing();
        // The sender goes with the actor's state, and so with the channel.
        while self.readiness.changed().await.is_ok() {}
    }

    #[cfg(test)]
    pub fn inject_panic(&self) {
        let _ = self.actor.cast(Message::Panic);
    }
}
