//! Learning from OpenCode's events that a prompt has been answered.

use std::time::Duration;

use futures::{Stream, StreamExt};
use serde_json::Value;
use tokio::sync::broadcast::{self, error::RecvError};

use super::client::{Client, describe_error};
use crate::adapter::{AdapterContext, Result};
use crate::adapters::Lenient;
use crate::{SessionRecord, TurnEnd};

const ABORTED: &str = "MessageAbortedError";

/// A prompt is accepted before its turn is under way. A turn that has not begun by then is not waited for.
const START_GRACE: Duration = Duration::from_secs(3);

/// How far back a prompt's own answer is looked for, when others were queued behind it.
const LOOK_BACK: usize = 50;

#[derive(Debug, Clone)]
pub(super) enum Signal {
    Busy,
    Idle,
    Error(String),
    /// By us. A turn that is aborted early leaves no answer that would say so.
    Aborted,
}

/// Each with its session's id.
pub(super) type Signals = broadcast::Receiver<(String, Signal)>;

pub(super) async fn follow(
    events: impl Stream<Item = Value>,
    signals: broadcast::Sender<(String, Signal)>,
    context: AdapterContext,
) {
    let mut events = std::pin::pin!(events);
    while let Some(event) = events.next().await {
        let (kind, properties) = (event["type"].text(), &event["properties"]);
        let signal = match kind {
            "session.status" if properties["status"]["type"] == "busy" => Some(Signal::Busy),
            "session.idle" => Some(Signal::Idle),
            "session.error" => Some(Signal::Error(describe_error(&properties["error"]))),
            _ => None,
        };
        if let Some(signal) = signal {
            let _ = signals.send((properties["sessionID"].text().to_owned(), signal));
        }
        match kind.split_once('.') {
            Some(("permission" | "question", "asked")) => context.observer.requested(),
            Some(("session" | "permission" | "question", _) | ("message", "updated" | "part.updated")) => {
                context.observer.changed();
            }
            _ => {}
        }
    }
}

/// Waits for the turn to start. Until then the session reads as idle, and an immediate stop would miss the turn.
pub(super) async fn started(id: &str, mut signals: Signals) {
    let begun = async {
        while let Ok((session, signal)) = signals.recv().await
            && !(session == id && matches!(signal, Signal::Busy | Signal::Error(_)))
        {}
    };
    let _ = tokio::time::timeout(START_GRACE, begun).await;
}

/// Made before a prompt is sent, so that neither its events are missed nor an earlier turn's end is taken for its own.
pub(super) struct Watch {
    client: Client,
    session: SessionRecord,
    signals: Signals,
    text: String,
    earlier_prompt: String,
}

impl Watch {
    pub async fn begin(client: &Client, session: &SessionRecord, text: &str, signals: Signals) -> Result<Self> {
        let last = client.messages(session, 1).await?;
        let earlier_prompt = last.items().last().map_or("", |last| prompt_of(&last["info"])).to_owned();
        Ok(Self { client: client.clone(), session: session.clone(), signals, text: text.to_owned(), earlier_prompt })
    }

    pub async fn end(mut self) -> TurnEnd {
        let mut error = None;
        loop {
            match self.signals.recv().await {
                Ok((id, _)) if id != self.session.id => continue,
                Ok((_, Signal::Busy)) => continue,
                Ok((_, Signal::Aborted)) => return TurnEnd::Interrupted,
                Ok((_, Signal::Error(reported))) => error = Some(reported),
                Ok((_, Signal::Idle)) | Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return TurnEnd::Lost("its stream of events ended".to_owned()),
            }
            match self.check(&mut error).await {
                Ok(Some(end)) => return end,
                Ok(None) => {}
                Err(error) => return TurnEnd::Lost(format!("it {error}")),
            }
        }
    }

    async fn check(&self, error: &mut Option<String>) -> Result<Option<TurnEnd>> {
        let SessionRecord { id, cwd, .. } = &self.session;
        // Read first: once our prompt has an answer, "not busy" can no longer mean "not yet busy".
        let messages = self.client.messages(&self.session, LOOK_BACK).await?;
        let last = self.own_answer(messages.items()).or(messages.items().last()).unwrap_or(&Value::Null);
        let (info, busy) = (&last["info"], self.client.get(&["session", "status"], cwd).await?.get(id).is_some());
        let is_answer = info["role"] == "assistant" && prompt_of(info) != self.earlier_prompt;
        Ok(match info.get("error") {
            _ if busy => None,
            _ if !is_answer => error.take().filter(|error| !error.starts_with(ABORTED)).map(TurnEnd::Failed),
            Some(error) if error["name"] == ABORTED => Some(TurnEnd::Interrupted),
            Some(error) => Some(TurnEnd::Failed(describe_error(error))),
            None if info["time"]["completed"].is_null() => None,
            None => Some(TurnEnd::Completed { reply: text_of(last) }),
        })
    }

    /// `None` also if a later prompt joined the turn, which then has one answer for both.
    fn own_answer<'a>(&self, messages: &'a [Value]) -> Option<&'a Value> {
        let prompt = messages.iter().rfind(|said| said["info"]["role"] == "user" && text_of(said) == self.text)?;
        let answer = messages.iter().rfind(|said| said["info"]["parentID"] == prompt["info"]["id"])?;
        (answer["info"]["finish"] != "tool-calls").then_some(answer)
    }
}

fn text_of(message: &Value) -> String {
    let texts = message["parts"].items().iter().filter(|part| part["type"] == "text");
    texts.map(|part| part["text"].text()).collect::<Vec<_>>().join("\n")
}

/// The id of the user message that this is, or answers.
fn prompt_of(info: &Value) -> &str {
    info["parentID"].as_str().unwrap_or(info["id"].text())
}
