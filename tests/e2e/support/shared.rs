//! A shared server, and a bare client for it in either generation of the protocol.

use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::{Answer, Home, merged, patiently};

pub const ALICE: &str = "alice-0123456789abcdef";
pub const BOB: &str = "bob-0123456789abcdefgh";
pub const WITH_SESSIONS: &str = "2025-11-25";
pub const SESSIONLESS: &str = "2026-07-28";

/// `config` with the tokens `alice` and `bob`, unless it names tokens of its own.
pub fn with_tokens(config: Value) -> Value {
    let tokens = json!([{"name": "alice", "tokenEnv": "ALICE_TOKEN"}, {"name": "bob", "tokenEnv": "BOB_TOKEN"}]);
    let http = merged(json!({"tokens": tokens}), config.get("http").cloned().unwrap_or(json!({})));
    merged(config, json!({"http": http}))
}

pub fn sessionless_meta(capabilities: &Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": SESSIONLESS,
        "io.modelcontextprotocol/clientCapabilities": capabilities,
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    })
}

impl Home {
    pub fn with_token_variables(mut self) -> Self {
        self.env.extend([("ALICE_TOKEN".into(), ALICE.into()), ("BOB_TOKEN".into(), BOB.into())]);
        self
    }

    /// A shared server on a port of its own choosing.
    pub async fn share(&self) -> Daemon {
        Daemon::spawn(self.command(&["--http", "127.0.0.1:0"])).await
    }
}

pub struct Daemon {
    pub url: String,
    pub port: u16,
    child: Child,
    log: JoinHandle<String>,
}

impl Daemon {
    pub async fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut lines, mut log) = (BufReader::new(child.stderr.take().unwrap()).lines(), String::new());
        let url = loop {
            let line = patiently("the server's address", lines.next_line()).await.unwrap();
            let line = line.unwrap_or_else(|| panic!("the server did not start: {log}"));
            match line.split_once("serving MCP at ") {
                Some((_, url)) => break url.to_owned(),
                None => log += &format!("{line}\n"),
            }
        };
        let log = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                log += &format!("{line}\n");
            }
            log
        });
        Self { port: reqwest::Url::parse(&url).unwrap().port().unwrap(), url, child, log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    /// A client with no dialog, past its handshake if its revision has one.
    pub async fn connect(&self, token: &str, version: &str) -> Remote {
        Remote::new(&self.url, token, version, json!({})).initialized().await
    }

    /// Asks it to end, and gives its log.
    pub async fn stop(self) -> String {
        let (status, log) = self.signal_and_wait(rustix::process::Signal::TERM).await;
        assert!(status.success(), "{status}: {log}");
        log
    }

    pub async fn signal_and_wait(mut self, signal: rustix::process::Signal) -> (std::process::ExitStatus, String) {
        let pid = rustix::process::Pid::from_raw(self.pid() as i32).unwrap();
        rustix::process::kill_process(pid, signal).unwrap();
        (patiently("the server's exit", self.child.wait()).await.unwrap(), self.log.await.unwrap())
    }

    pub async fn crash(mut self) {
        self.child.kill().await.unwrap();
    }
}

pub struct Remote {
    http: reqwest::Client,
    url: String,
    version: String,
    capabilities: Value,
    next_id: AtomicU64,
    pub token: String,
    pub session: Option<String>,
    /// Taken from the first result and passed back, as a model that does what it is told would.
    pub conversation: Mutex<Option<String>>,
}

impl Remote {
    pub fn new(url: &str, token: &str, version: &str, capabilities: Value) -> Self {
        // A connection for each request, so that none can meet one that the server is closing as idle.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build().unwrap();
        let (url, token, version) = (url.to_owned(), token.to_owned(), version.to_owned());
        Self { http, url, token, version, capabilities, next_id: 1.into(), session: None, conversation: None.into() }
    }

    pub fn greeting(&self) -> Value {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": self.version, "capabilities": self.capabilities, "clientInfo": client});
        self.message("initialize", params)
    }

    pub async fn initialized(mut self) -> Self {
        if self.version != SESSIONLESS {
            let mut reply = self.post(&self.greeting()).await;
            assert_eq!(reply.response().await["result"]["protocolVersion"], self.version);
            self.session = Some(reply.headers["mcp-session-id"].to_str().unwrap().to_owned());
            assert_eq!(self.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await.status, 202);
        }
        self
    }

    /// With the headers that every request of this client has.
    pub fn http(&self, method: Method) -> RequestBuilder {
        let request = self.http.request(method, &self.url).bearer_auth(&self.token);
        let request = request.header("accept", "application/json, text/event-stream");
        let request = request.header("mcp-protocol-version", &self.version);
        let header = if self.version == SESSIONLESS { "castellan-session-id" } else { "mcp-session-id" };
        self.session.iter().fold(request, |request, id| request.header(header, id))
    }

    pub fn message(&self, method: &str, mut params: Value) -> Value {
        if self.version == SESSIONLESS {
            params["_meta"] = sessionless_meta(&self.capabilities);
        }
        json!({"jsonrpc": "2.0", "id": self.next_id.fetch_add(1, Ordering::Relaxed), "method": method, "params": params})
    }

    /// A call to `jumpserver_<tool>`.
    pub fn calling(&self, tool: &str, mut arguments: Value) -> Value {
        if let Some(handle) = &*self.conversation.lock().unwrap() {
            arguments["conversation"] = handle.as_str().into();
        }
        self.message("tools/call", json!({"name": format!("jumpserver_{tool}"), "arguments": arguments}))
    }

    pub fn posting(&self, message: &Value) -> RequestBuilder {
        let named = [("mcp-method", &message["method"]), ("mcp-name", &message["params"]["name"])];
        let named = named.into_iter().filter_map(|(header, value)| Some((header, value.as_str()?)));
        named.fold(self.http(Method::POST).json(message), |request, (header, value)| request.header(header, value))
    }

    pub async fn post(&self, message: &Value) -> Reply {
        Reply::to(self.posting(message)).await
    }

    pub async fn tools(&self) -> Vec<Value> {
        let mut response = self.post(&self.message("tools/list", json!({}))).await.response().await;
        serde_json::from_value(response["result"]["tools"].take()).unwrap()
    }

    pub async fn answer(&self, call: &Value) -> Answer {
        let answer = Answer::from(self.post(call).await.response().await);
        if let Some(handle) = answer["conversation"].as_str() {
            self.conversation.lock().unwrap().get_or_insert(handle.to_owned());
        }
        answer
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.answer(&self.calling(tool, arguments)).await
    }

    /// `run` with `confirm`.
    pub async fn run(&self, target: &str, command: &str) -> Answer {
        self.call("run", json!({"target": target, "command": command, "confirm": true})).await
    }
}

/// An HTTP response. Dropping it drops the connection.
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    events: BoxStream<'static, Sse>,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = patiently("the server's reply", request.send()).await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let events = match headers.get("content-type").is_some_and(|kind| kind == "text/event-stream") {
            true => SseStream::from_bytes_stream(response.bytes_stream().map_err(std::io::Error::other))
                .map(Result::unwrap)
                .boxed(),
            false => stream::iter([Sse::default().data(response.text().await.unwrap())]).boxed(),
        };
        Self { status, headers, events }
    }

    pub async fn event(&mut self) -> Sse {
        patiently("an event", self.events.next()).await.expect("the stream ended")
    }

    pub async fn message(&mut self) -> Value {
        loop {
            if let Some(data) = self.event().await.data.filter(|data| !data.is_empty()) {
                return serde_json::from_str(&data).unwrap_or_else(|_| panic!("{}: {data}", self.status));
            }
        }
    }

    /// Skips notifications.
    pub async fn response(&mut self) -> Value {
        loop {
            if let Some(response) = Some(self.message().await).filter(|message| message.get("method").is_none()) {
                return response;
            }
        }
    }

    pub async fn refused(mut self, status: u16, cause: &str) {
        let body = self.message().await;
        assert!(
            self.status == status && body["error"]["message"].as_str().unwrap().contains(cause),
            "{}: {body}",
            self.status
        );
    }
}
