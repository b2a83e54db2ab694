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
    actor: watch::Sender<Option<ActorRef<Message>>>,
}

impl Harness {
    pub fn new(kind: HarnessKind, context: AdapterContext, timeout: Duration) -> Self {
        Self { kind, context, timeout, actor: watch::Sender::new(None) }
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
        let mut actors = self.actor.subscribe();
        loop {
            let actor = actors.borrow_and_update().clone();
            if let Some(actor) = actor
                && let Ok(CallResult::Success(connection)) = actor.call(Message::Connection, None).await
            {
                return connection.map(|adapter| (adapter, actor));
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

/// After a failure, callers get its reason at once instead of another attempt.
struct Pause {
    until: Instant,
    reason: String,
}

struct HarnessActor;

struct Connection {
    harness: Arc<Harness>,
    pause: Option<Pause>,
    adapter: Option<Arc<dyn Adapter>>,
    waiting: Vec<RpcReplyPort<Result<Arc<dyn Adapter>>>>,
    task: Option<AbortOnDropHandle<()>>,
}

/// Connects, then waits for the connection's end, and gives the reason.
async fn attend(harness: &Harness, actor: &ActorRef<Message>) -> String {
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
            Message::Connection(reply) => match (&state.adapter, &state.pause) {
                (Some(adapter), _) => {
                    let _ = reply.send(Ok(adapter.clone()));
                }
                (None, Some(Pause { until, reason })) if *until > Instant::now() => {
                    let seconds = until.duration_since(Instant::now()).as_secs() + 1;
                    let why = format!("{reason} (it is tried again after {seconds} s)");
                    let _ = reply.send(Err(HarnessError::Unavailable(why)));
                }
                (None, _) => {
                    state.waiting.retain(|earlier| !earlier.is_closed());
                    state.waiting.push(reply);
                    let harness = state.harness.clone();
                    state.task.get_or_insert_with(|| {
                        AbortOnDropHandle::new(tokio::spawn(async move {
                            let reason = AssertUnwindSafe(attend(&harness, &myself)).catch_unwind().await;
                            let _ = myself.cast(Message::Ended(reason.unwrap_or_else(|_| CRASHED.to_owned())));
                        }))
                    });
                }
            },
            Message::Connected(adapter) => {
                for reply in state.waiting.drain(..) {
                    let _ = reply.send(Ok(adapter.clone()));
                }
                state.adapter = Some(adapter);
            }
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
        Ok(())
    }
}

/// The first failure is retried without a pause.
fn pause_after(failures: u32) -> Duration {
    let doublings = failures.checked_sub(2);
    doublings.map_or(Duration::ZERO, |n| FIRST_PAUSE.saturating_mul(2u32.saturating_pow(n)).min(LONGEST_PAUSE))
}

struct Supervisor;

struct Child {
    harness: Arc<Harness>,
    failures: u32,
    /// When its actor was first free to connect.
    since: Instant,
}

/// Ends the actors, and with them the programs that they started, when dropped.
pub(crate) struct Supervision(pub ActorRef<()>);

impl Supervision {
    pub async fn start(harnesses: Vec<Arc<Harness>>) -> Result<Self, SpawnErr> {
        Ok(Self(Actor::spawn(None, Supervisor, harnesses).await?.0))
    }
}

impl Drop for Supervision {
    fn drop(&mut self) {
        self.0.kill();
    }
}

async fn start_actor(parent: &ActorRef<()>, harness: &Arc<Harness>, pause: Option<Pause>) -> Result<(), SpawnErr> {
    let state = Connection { harness: harness.clone(), pause, adapter: None, waiting: Vec::new(), task: None };
    let (actor, _) = parent.spawn_linked(None, HarnessActor, state).await?;
    harness.actor.send_replace(Some(actor));
    Ok(())
}

impl Actor for Supervisor {
    type Msg = ();
    type State = Vec<Child>;
    type Arguments = Vec<Arc<Harness>>;

    async fn pre_start(
        &self,
        myself: ActorRef<()>,
        harnesses: Self::Arguments,
    ) -> Result<Vec<Child>, ActorProcessingErr> {
        for harness in &harnesses {
            start_actor(&myself, harness, None).await?;
        }
        Ok(harnesses.into_iter().map(|harness| Child { harness, failures: 0, since: Instant::now() }).collect())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<()>,
        event: SupervisionEvent,
        children: &mut Vec<Child>,
    ) -> Result<(), ActorProcessingErr> {
        let SupervisionEvent::ActorFailed(child, error) = event else { return Ok(()) };
        let is_its = |supervised: &&mut Child| {
            supervised.harness.actor.borrow().as_ref().is_some_and(|a| a.get_id() == child.get_id())
        };
        let Some(supervised) = children.iter_mut().find(is_its) else { return Ok(()) };
        supervised.failures =
            if supervised.since.elapsed() > STEADY_AFTER { 1 } else { supervised.failures.saturating_add(1) };
        supervised.since = Instant::now() + pause_after(supervised.failures);
        let pause = Pause { until: supervised.since, reason: error.to_string() };
        Ok(start_actor(&myself, &supervised.harness, Some(pause)).await?)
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
