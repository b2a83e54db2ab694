//! `--attach`: standard input and output for a client, and a shared server behind them.
//!
//! The process is one conversation there. A message is sent a second time only when the server has said that it does
//! not know the session, and so has not looked at it.

mod link;
mod upstream;

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

use castellan_system::lock;
use rmcp::model::JsonRpcMessage;
use secrecy::SecretString;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::link::{Link, Posted};
use self::upstream::{RelayError, Upstream, own_version};
use super::LAST_ANSWERS;
use super::handler::{MAX_CALLS, MAX_STOPS};
use super::message::{Message, NOT_SERVED, RpcError};
use super::stdio::{self, Output, OutputClosed};
use crate::tools::is_stop;

/// Relays until the client goes away or `terminated` resolves, and then ends the session.
pub async fn relay(
    url: &str,
    token: &SecretString,
    terminated: impl Future<Output = ()>,
) -> Result<(), Box<dyn Error>> {
    let upstream = Upstream::new(url, token)?;
    let (mut input, output) = stdio::pipes();
    let link = Link::new(upstream, output.clone());
    let relay = Arc::new(Relay { link, output, waiting: Mutex::default(), tasks: TaskTracker::new() });
    let relaying = async {
        let taking = async {
            while let Some(message) = input.next().await {
                relay.take(message).await;
            }
        };
        tokio::select! {
            () = taking => {}
            () = relay.output.closed() => {
                // A client that exits closes both, in either order, and that is no failure.
                let input_ended = async { while input.next().await.is_some() {} };
                return tokio::time::timeout(LAST_ANSWERS, input_ended).await.map_err(|_| OutputClosed);
            }
        }
        relay.tasks.close();
        let _ = tokio::time::timeout(LAST_ANSWERS, relay.tasks.wait()).await;
        Ok(())
    };
    let relayed = tokio::select! {
        relayed = relaying => relayed,
        () = terminated => Ok(()),
    };
    relay.link.close().await;
    Ok(relayed?)
}

struct Relay {
    link: Link,
    output: Output,
    /// Requests without an answer yet, by their id as JSON.
    waiting: Mutex<HashMap<String, CancellationToken>>,
    tasks: TaskTracker,
}

impl Relay {
    async fn take(self: &Arc<Self>, Message { json, typed }: Message) {
        match typed {
            JsonRpcMessage::Request(_) if json["method"] == "initialize" => {
                let id = json["id"].clone();
                self.answer(id, self.link.initialize(json).await).await;
            }
            JsonRpcMessage::Request(_) => self.request(json).await,
            JsonRpcMessage::Notification(_) => {
                // Hanging up is how a request without a session is cancelled.
                if json["method"] == "notifications/cancelled"
                    && let Some(waiting) = lock(&self.waiting).remove(&json["params"]["requestId"].to_string())
                {
                    waiting.cancel();
                }
                self.link.notify(&json).await;
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => self.link.answer(json).await,
        }
    }

    async fn request(self: &Arc<Self>, request: Value) {
        let (id, cancelled) = (request["id"].clone(), CancellationToken::new());
        let is_stop = request["params"]["name"].as_str().is_some_and(is_stop);
        if self.tasks.len() >= if is_stop { MAX_CALLS + MAX_STOPS } else { MAX_CALLS } {
            return self.answer(id, Err(RelayError::NotSent(format!("{MAX_CALLS} calls are already in flight")))).await;
        }
        lock(&self.waiting).insert(id.to_string(), cancelled.clone());
        // In a session the server acknowledges at once, and waiting for that keeps calls in the order they came.
        let posted = match own_version(&request) {
            None => Some(self.link.request(&request).await),
            Some(_) => None,
        };
        let relay = self.clone();
        self.tasks.spawn(cancelled.run_until_cancelled_owned(async move {
            let posted: Result<Posted, RelayError> = match posted {
                Some(posted) => posted,
                None => relay.link.request(&request).await,
            };
            let response = async { posted?.response(&relay.output).await }.await;
            lock(&relay.waiting).remove(&id.to_string());
            // On its own, so that a late cancellation cannot leave half a line on standard output.
            relay.tasks.clone().spawn(async move { relay.answer(id, response).await });
        }));
    }

    async fn answer(&self, id: Value, response: Result<Value, RelayError>) {
        let response = response.unwrap_or_else(|error| {
            tracing::warn!("{error}");
            let mut response = RpcError { id, code: NOT_SERVED, message: error.to_string() }.to_json();
            response["error"]["data"]["delivery"] = error.delivery().into();
            response
        });
        let _ = self.output.send(&response).await;
    }
}
