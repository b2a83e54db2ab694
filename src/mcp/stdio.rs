//! JSON-RPC over standard input and output. Unlike rmcp's own transport, it answers every bad line with its cause.

use std::io;
use std::sync::Arc;

use castellan_system::blocking;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioWriter, stdio_pipes};
use serde::Serialize;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::message::{self, Message, PartialMessage};

#[derive(Debug, thiserror::Error)]
#[error("standard output was closed, so no answer could reach the client; all work has been stopped")]
pub struct OutputClosed;

#[derive(Clone)]
pub struct Output {
    writer: Arc<Mutex<StdioWriter>>,
    failed: CancellationToken,
}

impl Output {
    pub async fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.clone().write(serde_json::to_vec(message)).await
    }

    async fn write(self, line: serde_json::Result<Vec<u8>>) -> io::Result<()> {
        let mut line = line?;
        line.push(b'\n');
        let mut writer = self.writer.lock().await;
        let written = match writer.write_all(&line).await {
            Ok(()) => writer.flush().await,
            failed => failed,
        };
        if written.is_err() {
            self.failed.cancel();
        }
        written
    }

    /// Resolves once nothing more can be written.
    pub async fn closed(&self) {
        tokio::select! {
            () = self.failed.cancelled() => {}
            Ok(()) = reader_gone() => {}
        }
    }
}

/// A pipe tells of this without a write. Anything else gives an error here, or never resolves.
async fn reader_gone() -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;

        // As a receiver it is not woken each time the client reads.
        let output = io::stdout().as_fd().try_clone_to_owned()?;
        let output = tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(output)?;
        output.ready(tokio::io::Interest::ERROR).await.map(drop)
    }
    #[cfg(not(unix))]
    Err(io::ErrorKind::Unsupported.into())
}

pub struct Input {
    lines: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    errors: Output,
}

impl Input {
    /// The next good message, or `None` once the client has gone.
    pub async fn next(&mut self) -> Option<Message> {
        loop {
            let parsed = match read_line(&mut self.lines).await.ok()??.finish() {
                Ok(line) if message::trimmed(&line).is_empty() => continue,
                Ok(line) => blocking::run_if_large(line.len(), move |_| message::parse(&line)).await,
                Err(error) => Err(error),
            };
            match parsed {
                Ok(message) => return Some(message),
                Err(error) => {
                    tracing::warn!("refused a line on standard input: {}", error.message);
                    let _ = self.errors.send(&error.to_json()).await;
                }
            }
        }
    }
}

pub fn pipes() -> (Input, Output) {
    let (input, output) = stdio_pipes();
    let output = Output { writer: Arc::new(Mutex::new(output)), failed: CancellationToken::new() };
    (Input { lines: BufReader::with_capacity(64 << 10, Box::new(input)), errors: output.clone() }, output)
}

pub struct Stdio {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    pub output: Output,
}

impl Stdio {
    pub fn open(input_ended: CancellationToken) -> Self {
        let (input, output) = pipes();
        let (sender, messages) = mpsc::channel(16);
        tokio::spawn(async move {
            read_messages(input, sender).await;
            input_ended.cancel();
        });
        Self { messages, output }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.clone().write(serde_json::to_vec(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.writer.lock().await.flush().await
    }
}

async fn read_messages(mut input: Input, messages: mpsc::Sender<ClientJsonRpcMessage>) {
    let mut has_begun = false;
    while let Some(Message { typed, .. }) = input.next().await {
        // rmcp gives up on a client that answers before it has been asked anything.
        let is_answer = matches!(typed, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        has_begun |= matches!(typed, JsonRpcMessage::Request(_));
        if (has_begun || !is_answer) && messages.send(typed).await.is_err() {
            return;
        }
    }
}

async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<PartialMessage>> {
    let mut line = PartialMessage::default();
    loop {
        let available = input.fill_buf().await?;
        if available.is_empty() {
            return Ok(Some(line).filter(|line| !line.is_empty()));
        }
        let end = available.iter().position(|&byte| byte == b'\n');
        let piece = &available[..end.unwrap_or(available.len())];
        line.push(piece);
        let consumed = piece.len() + usize::from(end.is_some());
        input.consume(consumed);
        if end.is_some() {
            return Ok(Some(line));
        }
    }
}
