//! One actor for each harness, under a supervisor that replaces it when its connection ends.
//!
//! An actor owns one connection and makes it when first asked. Requests run in their caller's task, so a slow one
//! holds up nobody else.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use ractor::rpc::CallResult;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort, SpawnErr, SupervisionEvent};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::adapter::{Adapter, AdapterContext, Result};
use crate::{AgentError, HarnessError, HarnessKind, adapters};

/// A slow harness may keep starting after the first request has timed out, and so is ready for the next.
const MIN_START_TIME: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A connection that lasted this long wipes out earlier failures.
const STEADY_AFTER: Duration = Duration::from_secs(60);
const MAX_ERROR_CHARS: usize = 1000;

/// A harness as its users hold it. It outlives the actors that serve it.
pub(crate) struct Harness {
    kind: HarnessKind,
    context: AdapterContext,
    timeout: Duration,
    current: watch::Sender<Option<CurrentActor>>,
}

#[derive(Clone)]
struct CurrentActor {
    actor: ActorRef<Message>,
    /// How many actors failed in a row before this one.
    failures: u32,
    /// Until then, callers get `last_failure` at once instead of another attempt.
    paused_until: Instant,
    last_failure: String,
}

impl Harness {
    pub fn new(kind: HarnessKind, context: AdapterContext, timeout: Duration) -> Self {
        Self { kind, context, timeout, current: watch::Sender::new(None) }
    }

    pub fn name(&self) -> &str {
        &self.context.harness
    }

    /// Runs one request, within the deadline and safe from panics.
    pub async fn ask<T, F>(&self, request: impl FnOnce(Arc<dyn Adapter>) -> F) -> Result<T, AgentError>
    where
        F: Future<Output = Result<T>>,
    {
        let (deadline, seconds) = (Instant::now() + self.timeout, self.timeout.as_secs_f32());
        let answered = async {
            let starting = |_| HarnessError::Unavailable(format!("it has not started within {seconds} s"));
            let (adapter, actor) = timeout_at(deadline, self.connection()).await.map_err(starting)??;
            match timeout_at(deadline, AssertUnwindSafe(request(adapter)).catch_unwind()).await {
                Ok(Ok(result)) => result,
                Ok(Err(_)) => {
                    let _ = actor.cast(Message::Ended(CRASHED.to_owned()));
                    Err(HarnessError::NoAnswer(CRASHED.to_owned()))
                }
                Err(_) => Err(HarnessError::NoAnswer(format!("it was silent for {seconds} s"))),
            }
        };
        answered.await.map_err(|error| AgentError::Harness {
            harness: self.name().to_owned(),
            error: error.map_text(|text| crate::excerpt(&self.context.redactor.redact(text), MAX_ERROR_CHARS)),
        })
    }

    async fn connection(&self) -> Result<(Arc<dyn Adapter>, ActorRef<Message>)> {
        let mut actors = self.current.subscribe();
        loop {
            let current = actors.borrow_and_update().clone();
            if let Some(CurrentActor { actor, paused_until, last_failure, .. }) = current {
                if paused_until > Instant::now() {
                    let seconds = paused_until.duration_since(Instant::now()).as_secs() + 1;
                    let why = format!("{last_failure} (it is tried again after {seconds} s)");
                    return Err(HarnessError::Unavailable(why));
                }
                if let Ok(CallResult::Success(connection)) = actor.call(Message::Connection, None).await {
                    return connection.map(|adapter| (adapter, actor));
                }
            }
            // That actor has just ended, so wait for its replacement. We hold the sender, so this cannot fail.
            let _ = actors.changed().await;
        }
    }
}

const CRASHED: &str = "its adapter failed unexpectedly; the server's log has the details";

enum Message {
    Connection(RpcReplyPort<Result<Arc<dyn Adapter>>>),
    Connected(Arc<dyn Adapter>),
    Ended(String),
}

struct HarnessActor;

struct Connection {
    harness: Arc<Harness>,
    adapter: Option<Arc<dyn Adapter>>,
    waiting: Vec<RpcReplyPort<Result<Arc<dyn Adapter>>>>,
    task: Option<AbortOnDropHandle<()>>,
}

/// Connects, then waits for the connection's end, and gives the reason.
async fn connect_until_closed(harness: &Harness, actor: &ActorRef<Message>) -> String {
    let limit = harness.timeout.max(MIN_START_TIME);
    match timeout(limit, adapters::connect(&harness.kind, harness.context.clone())).await {
        Ok(Ok(adapter)) => {
            let _ = actor.cast(Message::Connected(adapter.clone()));
            adapter.closed().await
        }
        Ok(Err(HarnessError::Unavailable(why) | HarnessError::NoAnswer(why))) => why,
        Ok(Err(error)) => format!("it {error}"),
        Err(_) => format!("it did not start within {} s", limit.as_secs()),
    }
}

impl Actor for HarnessActor {
    type Msg = Message;
    type State = Connection;
    type Arguments = Connection;

    async fn pre_start(&self, _: ActorRef<Message>, state: Connection) -> Result<Connection, ActorProcessingErr> {
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut Connection,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Connection(reply) => {
                state.waiting.retain(|earlier| !earlier.is_closed());
                state.waiting.push(reply);
                let harness = state.harness.clone();
                state.task.get_or_insert_with(|| {
                    AbortOnDropHandle::new(tokio::spawn(async move {
                        let reason = AssertUnwindSafe(connect_until_closed(&harness, &myself)).catch_unwind().await;
                        let _ = myself.cast(Message::Ended(reason.unwrap_or_else(|_| CRASHED.to_owned())));
                    }))
                });
            }
            Message::Connected(adapter) => state.adapter = Some(adapter),
            Message::Ended(reason) => {
                for reply in state.waiting.drain(..) {
                    let _ = reply.send(Err(HarnessError::Unavailable(reason.clone())));
                }
                if state.adapter.is_some() {
                    tracing::warn!("the connection to {} ended: {reason}", state.harness.name());
                    state.harness.context.observer.changed();
                }
                return Err(reason.into());
            }
        }
        if let Some(adapter) = &state.adapter {
            for reply in state.waiting.drain(..) {
                let _ = reply.send(Ok(adapter.clone()));
            }
        }
        Ok(())
    }
}

/// The first failure is retried without a pause.
fn pause_after(failures: u32) -> Duration {
    let doublings = failures.checked_sub(2);
    doublings.map_or(Duration::ZERO, |n| FIRST_PAUSE.saturating_mul(2u32.saturating_pow(n)).min(LONGEST_PAUSE))
}

pub(crate) struct Supervisor;

async fn start_actor(
    parent: &ActorRef<()>,
    harness: &Arc<Harness>,
    failures: u32,
    last_failure: String,
) -> Result<(), SpawnErr> {
    let paused_until = Instant::now() + pause_after(failures);
    let state = Connection { harness: harness.clone(), adapter: None, waiting: Vec::new(), task: None };
    let (actor, _) = parent.spawn_linked(None, HarnessActor, state).await?;
    harness.current.send_replace(Some(CurrentActor { actor, failures, paused_until, last_failure }));
    Ok(())
}

type Harnesses = Vec<Arc<Harness>>;

impl Actor for Supervisor {
    type Msg = ();
    type State = Harnesses;
    type Arguments = Harnesses;

    async fn pre_start(&self, myself: ActorRef<()>, harnesses: Harnesses) -> Result<Harnesses, ActorProcessingErr> {
        for harness in &harnesses {
            start_actor(&myself, harness, 0, String::new()).await?;
        }
        Ok(harnesses)
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<()>,
        event: SupervisionEvent,
        harnesses: &mut Harnesses,
    ) -> Result<(), ActorProcessingErr> {
        let SupervisionEvent::ActorFailed(child, error) = event else { return Ok(()) };
        for harness in harnesses.iter() {
            let current = harness.current.borrow().clone();
            let Some(ended) = current.filter(|current| current.actor.get_id() == child.get_id()) else { continue };
            let was_steady = ended.paused_until.elapsed() > STEADY_AFTER;
            let failures = if was_steady { 1 } else { ended.failures.saturating_add(1) };
            start_actor(&myself, harness, failures, error.to_string()).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn pauses_double_up_to_a_limit() {
        let pauses = [1, 2, 3, 4, 9, u32::MAX].map(|failures| super::pause_after(failures).as_millis());
        assert_eq!(pauses, [0, 500, 1000, 2000, 30_000, 30_000]);
    }
}
