//! Getting a message to a session, at most once.
//!
//! Preparing can be given up at any point, and then nothing was sent. Handing over cannot: it runs to its end in a task
//! of its own, and a caller who stops waiting is told that the outcome is unknown.

use std::pin::pin;

use tokio::sync::OwnedMutexGuard;

use super::control::end_turn;
use super::{Agents, Result};
use crate::adapter::{MidTurn, Turn};
use crate::{AgentError, Applied, HarnessError, SessionKey, SessionRecord, TurnEnd};

pub const MAX_MESSAGE_CHARS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// Waits for the turn that answers it.
    Sync,
    /// Leaves a running turn alone, and does not wait.
    Queue,
    /// Redirects a running turn, and does not wait.
    Steer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum Delivery {
    Completed,
    Accepted,
    /// It may or may not have arrived, so it must not be sent again.
    AcceptedUnconfirmed,
    /// It arrived, and its turn failed or was stopped.
    AcceptedFailed,
    /// It is kept by Castellan, and goes with the session's next turn.
    Deferred,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sent {
    pub delivery: Delivery,
    /// What happened, as a clause.
    pub note: String,
    pub reply: Option<String>,
}

impl Sent {
    pub fn new(delivery: Delivery, note: impl Into<String>) -> Self {
        Self { delivery, note: note.into(), reply: None }
    }
}

enum Prepared {
    Ready(Box<Ready>),
    Busy(Turn),
}

struct Ready {
    record: SessionRecord,
    model: Option<String>,
    _lock: OwnedMutexGuard<()>,
}

impl Agents {
    /// Waits no longer than `patience`. An error means that the text was not sent, and never will be.
    /// `human_requested` lifts a stop hold.
    pub async fn send(
        &self,
        session: &SessionKey,
        text: String,
        mode: Mode,
        mut human_requested: bool,
        patience: impl Future<Output = ()>,
    ) -> Result<Sent> {
        let mut patience = pin!(patience);
        let ready = loop {
            let prepared = tokio::select! {
                biased;
                () = &mut patience => return Err(AgentError::GivenUp),
                prepared = self.prepare(session, mode, human_requested) => prepared,
            };
            match prepared {
                Ok(Prepared::Ready(ready)) => break ready,
                Ok(Prepared::Busy(turn)) if mode == Mode::Queue => {
                    self.0.ledger.defer(session, text).await?;
                    tokio::spawn(self.clone().send_deferred_after(session.clone(), turn));
                    return Ok(Sent::new(Delivery::Deferred, "it is queued, and is sent when the running turn ends"));
                }
                Ok(Prepared::Busy(turn)) => tokio::select! {
                    () = &mut patience => return Err(AgentError::GivenUp),
                    // If a stop ended this turn, it came after the person's request, so that request no longer lifts
                    // the hold.
                    _ = turn => human_requested = false,
                },
                Err(AgentError::Harness { error: HarnessError::OpenElsewhere, .. }) => {
                    self.defer(session, text, human_requested).await?;
                    let note = "the session is open in another program, so it goes with the next turn that Castellan \
                                starts or that the session's hooks report";
                    return Ok(Sent::new(Delivery::Deferred, note));
                }
                Err(error) => return Err(error),
            }
        };

        let unconfirmed =
            |why: &str| Ok(Sent::new(Delivery::AcceptedUnconfirmed, format!("it may have arrived, but {why}")));
        let handed_over = tokio::select! {
            biased;
            handed_over = tokio::spawn(self.clone().hand_over(*ready, Some(text))) => handed_over,
            () = &mut patience => return unconfirmed("the harness has not confirmed that yet"),
        };
        let turn = match handed_over {
            Ok(Ok(Some(turn))) if mode == Mode::Sync => turn,
            Ok(Ok(_)) => return Ok(Sent::new(Delivery::Accepted, "the session has it")),
            Ok(Err(error)) if error.may_have_acted() => return unconfirmed(&error.to_string()),
            Ok(Err(error)) => return Err(error),
            Err(error) => return unconfirmed(&error.to_string()),
        };
        Ok(tokio::select! {
            biased;
            end = turn => self.outcome(end),
            record = self.needs_input(session) => {
                let what = record.permission_details.map_or("an answer".to_owned(), |request| {
                    format!("permission {}: {}", request.id, request.description)
                });
                Sent::new(Delivery::Accepted, format!("the session has it, and is waiting for {what}"))
            }
            () = patience => Sent::new(Delivery::Accepted, "the session has it, and is still at work"),
        })
    }

    /// Waits for a turn that would end with this process. False if it cannot end, because it waits for an answer.
    pub async fn outlast_turn(&self, session: &SessionKey) -> Result<bool> {
        let turn = self.harness(&session.harness)?.ask(|adapter| async move { Ok(adapter.turn(&session.id)) }).await?;
        let Some(turn) = turn else { return Ok(true) };
        Ok(tokio::select! {
            _ = turn => true,
            _ = self.needs_input(session) => false,
        })
    }

    /// Keeps text for the session's next turn, without starting one.
    pub async fn defer(&self, session: &SessionKey, text: String, human_requested: bool) -> Result<()> {
        self.check_hold(session, human_requested).await?;
        self.0.ledger.defer(session, text).await?;
        if human_requested {
            self.0.ledger.hold(session).clear().await?;
        }
        Ok(())
    }

    /// The text that was kept for this session, oldest first. Nobody else will be given it.
    pub async fn take_deferred(&self, session: &SessionKey) -> Result<Vec<String>> {
        Ok(self.0.ledger.take_deferred(session).await?.texts().map(str::to_owned).collect())
    }

    async fn prepare(&self, session: &SessionKey, mode: Mode, human_requested: bool) -> Result<Prepared> {
        let _lock = self.lock(session).await;
        self.check_hold(session, human_requested).await?;
        let (harness, record) = self.locate(session).await?;
        let model = self.0.ledger.next_model(session).get().await?;
        let prepared = harness.ask(|adapter| async move {
            let steps = async {
                adapter.resume(&record).await?;
                match (mode, adapter.mid_turn(), adapter.turn(&record.id)) {
                    (Mode::Steer, MidTurn::Steers, _) => {}
                    (Mode::Steer, _, _) if record.status.is_busy() => end_turn(&*adapter, &record).await?,
                    (_, MidTurn::Queues, _) | (_, _, None) => {}
                    (_, _, Some(turn)) => return Ok(Prepared::Busy(turn)),
                }
                let model = match model {
                    Some(model) if adapter.set_model(&record, &model).await? == Applied::NextTurn => Some(model),
                    _ => None,
                };
                Ok(Prepared::Ready(Box::new(Ready { record, model, _lock })))
            };
            steps.await.map_err(HarnessError::before_sending)
        });
        let prepared = prepared.await?;
        if human_requested {
            self.0.ledger.hold(session).clear().await?;
        }
        Ok(prepared)
    }

    /// Sends the deferred text and then `text`, as one prompt. `None` if there was neither.
    async fn hand_over(self, ready: Ready, text: Option<String>) -> Result<Option<Turn>> {
        let Ready { record, model, _lock } = ready;
        let (session, harness) = (record.key(), self.harness(&record.harness)?);
        let deferred = self.0.ledger.take_deferred(&session).await?;
        let whole = deferred.texts().chain(text.as_deref()).collect::<Vec<_>>().join("\n\n");
        if whole.is_empty() {
            return Ok(None);
        }
        let prompted =
            harness.ask(|adapter| async move { adapter.prompt(&record, &whole, model.as_deref()).await }).await;
        let tidied = match &prompted {
            Ok(_) => self.0.ledger.next_model(&session).clear().await,
            Err(error) if error.may_have_acted() => Ok(()),
            Err(_) => deferred.put_back().await,
        };
        // Only logged, because the caller must still learn whether the prompt was sent.
        if let Err(error) = tidied {
            tracing::warn!("after a message to {session}: {error}");
        }
        prompted.map(Some)
    }

    /// Whatever goes wrong, the text stays deferred and goes with a later turn.
    async fn send_deferred_after(self, session: SessionKey, mut turn: Turn) {
        while !matches!(turn.await, TurnEnd::Lost(_)) && self.0.ledger.count_deferred(&session).await != Ok(0) {
            let sent = match self.prepare(&session, Mode::Queue, false).await {
                Ok(Prepared::Busy(next)) => {
                    turn = next;
                    continue;
                }
                Ok(Prepared::Ready(ready)) => self.clone().hand_over(*ready, None).await.map(drop),
                Err(AgentError::Held(_)) => Ok(()),
                Err(error) => Err(error),
            };
            return sent.unwrap_or_else(|error| tracing::warn!("queued text for {session}: {error}"));
        }
    }

    /// The caller may be the only one who could answer, so it must not go on waiting.
    async fn needs_input(&self, session: &SessionKey) -> SessionRecord {
        let mut requests = self.0.observer.requests.subscribe();
        loop {
            if let Ok((_, record)) = self.locate(session).await
                && record.status == crate::Status::NeedsInput
            {
                return self.present(record);
            }
            // The sender lives as long as `self`.
            let _ = requests.changed().await;
        }
    }

    fn outcome(&self, end: TurnEnd) -> Sent {
        let failed = |note: String| Sent::new(Delivery::AcceptedFailed, super::excerpt(&self.redact(&note), 1000));
        match end {
            TurnEnd::Completed { reply } => {
                Sent { reply: Some(self.redact(&reply)), ..Sent::new(Delivery::Completed, "the session has answered") }
            }
            TurnEnd::Interrupted => failed("the session had it, but its turn was stopped".to_owned()),
            TurnEnd::Failed(why) => failed(format!("the session had it, but its turn failed: {why}")),
            TurnEnd::Lost(why) => Sent {
                delivery: Delivery::AcceptedUnconfirmed,
                ..failed(format!("it was handed over, but the harness went away before the turn's end: {why}"))
            },
        }
    }
}
