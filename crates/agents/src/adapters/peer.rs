//! Requests to a program that we started, matched with its answers, whatever their format.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use castellan_system::blocking;
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStdout, Command};
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::process::{Input, Process};
use super::{Lenient, MAX_WIRE_BYTES};
use crate::adapter::Result;
use crate::{HarnessError, lock};

/// Takes in what the program writes.
pub(super) trait Listener: Send + 'static {
    fn receive(&mut self, peer: &Peer, message: Value);
    fn ended(&mut self, reason: &str);
}

pub(super) struct Peer {
    pub input: Input,
    next_id: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Result<Value>>>>,
    ended: watch::Sender<Option<String>>,
}

/// Ends the program when dropped.
pub(super) struct Running {
    peer: Arc<Peer>,
    _reader: AbortOnDropHandle<()>,
}

impl std::ops::Deref for Running {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.peer
    }
}

/// Tells the listener and those who wait, however the reading ends.
struct Reading<L: Listener> {
    peer: Arc<Peer>,
    listener: L,
    reason: String,
}

impl<L: Listener> Drop for Reading<L> {
    fn drop(&mut self) {
        self.peer.ended.send_replace(Some(self.reason.clone()));
        self.listener.ended(&self.reason);
        for (_, waiter) in lock(&self.peer.waiting).drain() {
            let _ = waiter.send(Err(HarnessError::NoAnswer(self.reason.clone())));
        }
    }
}

impl Running {
    /// For a program that writes one JSON object to a line. Other lines are ignored.
    pub fn with_lines(command: Command, listener: impl Listener) -> Result<Self> {
        let (process, input, output) = Process::start(command)?;
        Ok(Self::new(process, input, json_lines(output), listener))
    }

    pub fn new(
        process: Process,
        input: Input,
        messages: impl Stream<Item = Result<Value, String>> + Send + 'static,
        listener: impl Listener,
    ) -> Self {
        let peer = Arc::new(Peer {
            input,
            next_id: AtomicU64::new(1),
            waiting: Mutex::default(),
            ended: watch::Sender::new(None),
        });
        let reading = Reading { peer: peer.clone(), listener, reason: "Castellan ended it".to_owned() };
        let read = async move {
            let (mut reading, mut messages) = (reading, std::pin::pin!(messages));
            reading.reason = loop {
                match messages.next().await {
                    Some(Ok(message)) => reading.listener.receive(&reading.peer, message),
                    Some(Err(problem)) => break problem,
                    None => break process.exit().await.1,
                }
            };
        };
        Self { peer, _reader: AbortOnDropHandle::new(tokio::spawn(AssertUnwindSafe(read).catch_unwind().map(drop))) }
    }
}

/// An overlong line is passed over too: ending the program for it would end the turns of all its sessions.
fn json_lines(output: ChildStdout) -> impl Stream<Item = Result<Value, String>> {
    futures::stream::unfold(BufReader::new(output), |mut output| async move {
        let mut is_rest_of_overlong = false;
        loop {
            let mut line = Vec::new();
            let mut limited = (&mut output).take(MAX_WIRE_BYTES as u64);
            limited.read_until(b'\n', &mut line).await.ok().filter(|read| *read > 0)?;
            if !std::mem::replace(&mut is_rest_of_overlong, !line.ends_with(b"\n"))
                && let Ok(message @ Value::Object(_)) =
                    blocking::run_if_large(line.len(), move |_| serde_json::from_slice(&line)).await
            {
                return Some((Ok(message), output));
            }
        }
    })
}

impl Peer {
    /// Writes the request at once. Only the future's errors leave in doubt whether it was carried out.
    pub fn request<F: FnOnce(u64) -> Vec<u8>>(
        &self,
        encode: F,
    ) -> Result<impl Future<Output = Result<Value>> + use<F>> {
        if let Some(reason) = self.ended.borrow().clone() {
            return Err(HarnessError::Unavailable(reason));
        }
        let (id, (waiter, answer)) = (self.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        let mut waiting = lock(&self.waiting);
        self.input.write(encode(id))?;
        waiting.retain(|_, waiter| !waiter.is_closed());
        waiting.insert(id, waiter);
        Ok(answer.map(|answer| answer.unwrap_or_else(|_| Err(HarnessError::NoAnswer("Castellan ended it".to_owned())))))
    }

    pub fn answered(&self, id: Option<u64>, answer: Result<Value>) {
        if let Some(waiter) = id.and_then(|id| lock(&self.waiting).remove(&id)) {
            let _ = waiter.send(answer);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    pub async fn closed(&self) -> String {
        let mut ended = self.ended.subscribe();
        ended.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone()).unwrap_or_default()
    }
}

/// JSON-RPC, which Codex and the Agent Client Protocol speak.
impl Peer {
    pub fn begin_call(&self, method: &str, params: Value) -> Result<BoxFuture<'static, Result<Value>>> {
        let mut request = json!({"jsonrpc": "2.0", "method": method, "params": params});
        let encode = move |id: u64| {
            request["id"] = id.into();
            format!("{request}\n").into_bytes()
        };
        Ok(self.request(encode)?.boxed())
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.begin_call(method, params)?.await
    }

    pub fn notify(&self, method: &str, params: Value) -> Result<()> {
        self.input.write_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}))
    }

    pub fn reply(&self, id: &Value, result: Value) -> Result<()> {
        self.input.write_line(&json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    pub fn decline(&self, id: &Value) {
        let error = json!({"code": -32601, "message": "Castellan does not answer this request"});
        let _ = self.input.write_line(&json!({"jsonrpc": "2.0", "id": id, "error": error}));
    }

    /// Hands an answer to whoever waits for it. The program's own requests can have the same ids, but name a method.
    pub fn take_answer(&self, mut message: Value) -> Option<Value> {
        if message.get("method").is_some() {
            return Some(message);
        }
        let answer = match message.get("error").filter(|error| !error.is_null()) {
            Some(error) => Err(HarnessError::Refused(error["message"].text().to_owned())),
            None => Ok(message["result"].take()),
        };
        self.answered(message["id"].as_u64(), answer);
        None
    }
}
