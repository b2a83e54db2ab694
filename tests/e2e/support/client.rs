//! A bare JSON-RPC client, so that tests see exactly what is on the wire and can send what no SDK would.

use std::collections::HashMap;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use super::{merged, patiently};

type Waiters = Arc<Mutex<HashMap<u64, oneshot::Sender<Value>>>>;

pub struct Client {
    child: Child,
    input: mpsc::UnboundedSender<Vec<u8>>,
    waiters: Waiters,
    others: tokio::sync::Mutex<mpsc::UnboundedReceiver<Value>>,
    log: JoinHandle<String>,
    next_id: AtomicU64,
}

/// A request that has been sent.
pub struct Pending {
    pub id: u64,
    response: oneshot::Receiver<Value>,
}

impl Pending {
    /// The whole JSON-RPC response.
    pub async fn response(self) -> Value {
        patiently("a response", self.response).await.expect("the server ended, or wrote something that is not JSON-RPC")
    }

    /// For work that may rightly take minutes on a busy machine.
    pub async fn answer_however_late(self) -> Answer {
        Answer::from(self.response.await.unwrap())
    }

    pub async fn answer(self) -> Answer {
        Answer::from(self.response().await)
    }
}

/// A tool's result. Indexing reads its structured content.
#[derive(Debug, Clone)]
pub struct Answer {
    pub text: String,
    pub data: Value,
    pub is_error: bool,
}

impl From<Value> for Answer {
    fn from(response: Value) -> Self {
        let result = &response["result"];
        let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("not a tool result: {response}"));
        Self { text: text.to_owned(), data: result["structuredContent"].clone(), is_error: result["isError"] == true }
    }
}

impl std::ops::Index<&str> for Answer {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        &self.data[name]
    }
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self["ok"] == true && !self.is_error, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn fails(self, code: &str) -> Self {
        assert_eq!(self["code"], code, "{}", self.text);
        assert_eq!(self.is_error, code != "COMMAND_EXIT_NONZERO", "{}", self.text);
        self
    }

    #[track_caller]
    pub fn string(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_else(|| panic!("no {name} in {}", self.data))
    }

    #[track_caller]
    pub fn output(&self) -> &str {
        self.string("output")
    }
}

impl Client {
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, stdout, mut stderr) =
            (child.stdin.take().unwrap(), child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (input, mut to_write) = mpsc::unbounded_channel::<Vec<u8>>();
        tokio::spawn(async move {
            while let Some(bytes) = to_write.recv().await {
                let _ = stdin.write_all(&bytes).await;
            }
        });
        let (waiters, (other, others)) = (Waiters::default(), mpsc::unbounded_channel());
        let for_reader = waiters.clone();
        tokio::spawn(async move {
            let mut lines = BufReader::new(stdout).lines();
            // Anything on stdout that is not protocol ends the reader, and so fails the test.
            while let Ok(Some(line)) = lines.next_line().await
                && let Some(message) =
                    serde_json::from_str::<Value>(&line).ok().filter(|message| message["jsonrpc"] == "2.0")
            {
                let id = message["id"].as_u64().filter(|_| message.get("method").is_none());
                match id.and_then(|id| for_reader.lock().unwrap().remove(&id)) {
                    Some(waiter) => drop(waiter.send(message)),
                    None => drop(other.send(message)),
                }
            }
            for_reader.lock().unwrap().clear();
        });
        let log = tokio::spawn(async move {
            let mut log = String::new();
            let _ = stderr.read_to_string(&mut log).await;
            log
        });
        Self { child, input, waiters, others: others.into(), log, next_id: AtomicU64::new(1) }
    }

    pub fn send_bytes(&self, bytes: impl Into<Vec<u8>>) {
        self.input.send(bytes.into()).unwrap();
    }

    pub fn send(&self, message: Value) {
        self.send_bytes(format!("{}\n", merged(json!({"jsonrpc": "2.0"}), message)));
    }

    pub fn request(&self, method: &str, params: Value) -> Pending {
        let (id, (waiter, response)) = (self.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.waiters.lock().unwrap().insert(id, waiter);
        self.send(json!({"id": id, "method": method, "params": params}));
        Pending { id, response }
    }

    /// The next notification, request from the server, or response that nobody waits for.
    pub async fn next_other(&self) -> Value {
        patiently("a message from the server", self.others.lock().await.recv()).await.unwrap()
    }

    pub async fn initialize(&self, version: &str, capabilities: Value) -> Value {
        let params = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}});
        let response = self.request("initialize", params).response().await;
        self.send(json!({"method": "notifications/initialized"}));
        response["result"].clone()
    }

    /// Sends a call to `jumpserver_<tool>` without waiting.
    pub fn begin(&self, tool: &str, arguments: Value) -> Pending {
        self.request("tools/call", json!({"name": format!("jumpserver_{tool}"), "arguments": arguments}))
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.begin(tool, arguments).answer().await
    }

    /// `run` with `confirm`, which under [`super::unguarded`] lets anything through.
    pub async fn run(&self, target: &str, command: &str) -> Answer {
        self.call("run", json!({"target": target, "command": command, "confirm": true})).await
    }

    /// `exec` with `confirm`.
    pub async fn exec(&self, command: &str) -> Answer {
        self.call("exec", json!({"command": command, "confirm": true})).await
    }

    pub fn cancel(&self, request: &Pending) {
        self.send(json!({"method": "notifications/cancelled", "params": {"requestId": request.id}}));
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// Waits for the server to end while its input is still open.
    pub async fn exited(mut self) -> ExitStatus {
        patiently("the server's exit", self.child.wait()).await.unwrap()
    }

    /// Closes the server's input, as a client that goes away does. Gives its exit status and its log.
    pub async fn finish(mut self) -> (ExitStatus, String) {
        drop(self.input);
        (patiently("the server's exit", self.child.wait()).await.unwrap(), self.log.await.unwrap())
    }
}
