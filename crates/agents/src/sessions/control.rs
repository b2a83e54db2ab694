//! Stopping and resuming sessions, their permissions and their models.

use super::{Agents, Result};
use crate::adapter::Adapter;
use crate::{
    AgentError, Applied, Decision, HarnessError, Models, PermissionChange, PermissionRequest, SessionKey,
    SessionRecord, Status,
};

const MAX_MODELS_NAMED: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stopped {
    pub was_running: bool,
    /// No program that Castellan talks to has the session, so another may be running a turn unseen.
    pub is_out_of_sight: bool,
    /// Deferred messages, which now wait for the hold to be lifted.
    pub deferred: usize,
}

/// Returns when the turn is over.
pub(super) async fn end_turn(adapter: &dyn Adapter, session: &SessionRecord) -> Result<(), HarnessError> {
    let turn = adapter.turn(&session.id);
    adapter.stop(session).await?;
    if let Some(turn) = turn {
        turn.await;
    }
    Ok(())
}

impl Agents {
    /// Aborts the turn and keeps the history. The session is then held: it takes nothing until a person asks.
    pub async fn stop(&self, session: &SessionKey) -> Result<Stopped> {
        let _lock = self.lock(session).await;
        let (harness, record) = self.locate(session).await?;
        let (hold, was_held, was_running) =
            (self.0.ledger.hold(session), self.is_held(session).await?, record.status.is_busy());
        let is_out_of_sight = record.status == Status::Stopped;
        // The hold is set first, or the end of the turn would start the next one with queued text.
        hold.set("").await?;
        if was_running
            && let Err(error) = harness.ask(|adapter| async move { end_turn(&*adapter, &record).await }).await
        {
            if !was_held && !error.may_have_acted() {
                hold.clear().await?;
            }
            return Err(error);
        }
        self.0.observer.changed();
        Ok(Stopped { was_running, is_out_of_sight, deferred: self.count_deferred(session).await? })
    }

    pub async fn count_deferred(&self, session: &SessionKey) -> Result<usize> {
        self.0.ledger.count_deferred(session).await
    }

    pub async fn is_held(&self, session: &SessionKey) -> Result<bool> {
        Ok(self.0.ledger.hold(session).get().await?.is_some())
    }

    pub async fn check_hold(&self, session: &SessionKey, human_requested: bool) -> Result<()> {
        match !human_requested && self.is_held(session).await? {
            true => Err(AgentError::Held(session.clone())),
            false => Ok(()),
        }
    }

    /// Loads the session without starting a turn.
    pub async fn resume(&self, session: &SessionKey, human_requested: bool) -> Result<()> {
        let _lock = self.lock(session).await;
        self.check_hold(session, human_requested).await?;
        let (harness, record) = self.locate(session).await?;
        harness.ask(|adapter| async move { adapter.resume(&record).await }).await?;
        self.0.ledger.hold(session).clear().await
    }

    /// A request that is waiting, with its whole description.
    pub async fn permission(&self, session: &SessionKey, id: &str) -> Result<PermissionRequest> {
        let (harness, record) = self.locate(session).await?;
        let waiting = harness.ask(|adapter| async move { adapter.permissions(&record).await }).await?;
        let request = waiting.into_iter().find(|request| request.id == id);
        let request =
            request.ok_or_else(|| AgentError::NoSuchPermission { session: session.clone(), id: id.to_owned() })?;
        Ok(PermissionRequest { description: self.redact(&request.description), ..request })
    }

    pub async fn respond_permission(&self, session: &SessionKey, id: &str, decision: Decision) -> Result<()> {
        self.permission(session, id).await?;
        let (harness, record) = self.locate(session).await?;
        harness.ask(|adapter| async move { adapter.respond(&record, id, decision).await }).await
    }

    pub async fn set_permissions(&self, session: &SessionKey, change: &PermissionChange) -> Result<Applied> {
        let _lock = self.lock(session).await;
        let (harness, record) = self.locate(session).await?;
        harness.ask(|adapter| async move { adapter.set_permissions(&record, change).await }).await
    }

    pub async fn models(&self, harness: &str) -> Result<Models> {
        let mut models = self.harness(harness)?.ask(|adapter| async move { adapter.models().await }).await?;
        if let Some(default) = self.0.ledger.default_model(harness).get().await? {
            models.names.retain(|name| *name != default);
            models.names.insert(0, default);
        }
        models.names.iter_mut().for_each(|name| *name = self.redact(name));
        Ok(models)
    }

    /// A harness that is given an unknown model may accept it, and then fail every turn.
    pub async fn check_model(&self, harness: &str, model: &str) -> Result<()> {
        match self.models(harness).await {
            Ok(Models { mut names, complete: true }) if !names.iter().any(|name| name == model) => {
                names.truncate(MAX_MODELS_NAMED);
                Err(AgentError::Invalid(format!("{harness} has no model {model:?}; it has {}", names.join(", "))))
            }
            Ok(_) | Err(AgentError::Harness { error: HarnessError::Unsupported(_), .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn set_model(&self, session: &SessionKey, model: &str) -> Result<Applied> {
        self.check_model(&session.harness, model).await?;
        let _lock = self.lock(session).await;
        let (harness, record) = self.locate(session).await?;
        let applied = harness.ask(|adapter| async move { adapter.set_model(&record, model).await }).await?;
        match applied {
            Applied::Now => self.0.ledger.next_model(session).clear().await?,
            Applied::NextTurn => self.0.ledger.next_model(session).set(model).await?,
        }
        Ok(applied)
    }

    /// For the sessions that Castellan creates from now on.
    pub async fn set_default_model(&self, harness: &str, model: &str) -> Result<()> {
        self.check_model(harness, model).await?;
        self.0.ledger.default_model(harness).set(model).await
    }
}
