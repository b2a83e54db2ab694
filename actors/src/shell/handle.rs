//! A Shell as others hold it. This outlives the actor's restarts, and with it the place.

use std::sync::Arc;
use std::time::Duration;

use castellan_policy::Target;
use castellan_system::clock::{self, Moment};
use ractor::ActorCell;
use tokio::sync::watch;

use super::failures::shell_closed;
use super::messages::{Operation, ShellMessage, Turn};
use crate::address::Slot;
use crate::call::Call;
use crate::failure::Failure;
use crate::job_view::Job;
use crate::place::Place;
use crate::pty_owner::{Pty, Readiness};

/// Above the longest that stopping a command can take.
pub(crate) const STOP_TIMEOUT: Duration = Duration::from_secs(12);

#[derive(Clone)]
pub(crate) struct Shell {
    /// Names it in the terminal mirror.
    pub name: Arc<str>,
    pub(super) actor: Slot<ShellMessage>,
    pub(super) status: watch::Sender<ShellStatus>,
}

/// What the Shell publishes, for those who must not wait for a turn.
#[derive(Default)]
pub(crate) struct ShellStatus {
    pub(super) pty: Option<Pty>,
    pub place: Option<Place>,
    pub awaits_reviewer: bool,
    pub is_in_use: bool,
    pub last_used: Moment,
    /// The call that has the turn.
    pub(super) call: Option<Call>,
    pub(super) is_kept: bool,
    /// Its own directory, while it is in another for one command.
    pub(super) returns_to: Option<String>,
    /// Its owner has closed it for good.
    pub(super) has_ended: bool,
}

impl ShellStatus {
    pub fn readiness(&self) -> Readiness {
        self.pty.as_ref().map_or(Readiness::Closed, Pty::readiness)
    }

    pub fn is_on_direct_route(&self) -> bool {
        self.place.as_ref().is_some_and(Place::is_direct)
    }

    /// Whether its channel is on the connection that leads to `target`. `None` is the bastion's menu.
    pub fn shares_link_with(&self, target: Option<&str>) -> bool {
        match self.place.as_ref().filter(|place| place.is_direct()) {
            Some(place) => target.is_some_and(|target| place.was_entered_as(target)),
            None => !target.is_some_and(|target| Target::parse(target).is_direct()),
        }
    }

    /// The id of the work that has the turn, if that has outlasted its call.
    pub fn held_by_job(&self) -> Option<String> {
        self.call.as_ref().filter(|call| call.has_outlived())?.job_id().map(str::to_owned)
    }

    pub fn idle_for(&self) -> Duration {
        if self.is_in_use { Duration::ZERO } else { clock::since(self.last_used) }
    }
}

impl Shell {
    /// It takes no turns until it has been started.
    pub fn new(name: &str) -> Self {
        let status = watch::Sender::new(ShellStatus { last_used: clock::now(), ..ShellStatus::default() });
        Self { name: name.into(), actor: Slot::default(), status }
    }

    pub fn status(&self) -> watch::Ref<'_, ShellStatus> {
        self.status.borrow()
    }

    pub fn place(&self) -> Option<Place> {
        self.status().place.clone()
    }

    /// Where a command that names no directory would run.
    pub fn own_directory(&self) -> Option<String> {
        let status = self.status();
        status.returns_to.clone().or_else(|| Some(status.place.as_ref()?.cwd.clone()))
    }

    /// Closes the channel unless the shell is in use, and keeps the place. Says whether it did.
    pub async fn free_channel(&self) -> bool {
        self.perform_if_free(Operation::FreeChannel).await
    }

    pub fn is(&self, actor: &ActorCell) -> bool {
        self.actor.holds(actor)
    }

    /// Joins the queue at once, so that calls get their turns in the order they came.
    pub fn take_turn(&self, call: &Call, job: Option<&Job>) -> impl Future<Output = Result<Turn, Failure>> + use<> {
        let (call, job, name) = (call.clone(), job.cloned(), self.name.clone());
        let has_ended = self.status().has_ended;
        let turn = (!has_ended).then(|| self.actor.ask(|reply| ShellMessage::TakeTurn(call, job, reply)));
        async move { turn.ok_or_else(|| shell_closed(&name))?.await? }
    }

    pub async fn holder(&self) -> Option<Job> {
        self.actor.ask(ShellMessage::Holder).await.ok().flatten()
    }

    /// Does nothing if the shell is in use. Says whether the operation was carried out.
    pub(super) async fn perform_if_free(&self, operation: Operation) -> bool {
        let Ok(Ok(turn)) = self.actor.ask(ShellMessage::TakeTurnIfFree).await else { return false };
        turn.perform(operation).await.is_ok()
    }

    /// Stops the work in this shell, closes its channel and forgets its place. Gives the turn, so that the caller can
    /// finish before the next call starts. If the work does not stop in time, the actor is killed instead.
    pub fn close(&self) -> impl Future<Output = Option<Turn>> + use<> {
        let (shell, turn) = (self.clone(), self.actor.ask(ShellMessage::TakeTurnToClose));
        async move {
            let turn = tokio::time::timeout(STOP_TIMEOUT, turn).await.ok().and_then(|turn| turn.flatten().ok());
            match &turn {
                Some(turn) if turn.perform(Operation::Close).await.is_ok() => {}
                _ => shell.kill(),
            }
            turn
        }
    }

    /// Like [`Self::close`], and then the actor ends.
    pub fn end(&self) -> impl Future<Output = ()> + use<> {
        self.status.send_modify(|status| status.has_ended = true);
        let (actor, closed) = (self.actor.clone(), self.close());
        async move {
            closed.await;
            if let Some(actor) = actor.current() {
                actor.stop(None);
            }
        }
    }

    fn kill(&self) {
        if let Some(actor) = self.actor.current() {
            actor.kill();
        }
        self.status.send_modify(|status| (status.place, status.returns_to) = (None, None));
    }
}
