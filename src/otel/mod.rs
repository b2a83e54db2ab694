//! Reports each request to an OpenTelemetry collector, over OTLP/HTTP with protobuf.
//!
//! A call only puts its records in a queue. One task makes spans of them and another sends those, so a collector that is
//! slow or gone fills a bounded queue and nothing else.

mod protocol;
mod span;

use std::sync::Arc;
use std::time::Duration;

use castellan_actors::Core;
use castellan_actors::activity::Records;
use castellan_audit::history::entry_of;
use castellan_system::blocking;
use prost::Message;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::protocol::Span;
use crate::config::record::OtelSettings;

/// In each of the two queues. Past this many, new requests are counted and not reported.
const MAX_QUEUED: usize = 2_048;
/// Under the 4 MiB that collectors take by default.
const MAX_BATCH_BYTES: usize = 1 << 20;
const GATHER_FOR: Duration = Duration::from_millis(200);
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];
/// How long the process waits at its end for a collector that is not known to be failing.
const LAST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
struct Health {
    /// Why the last attempt failed.
    failure: Option<String>,
    lost: usize,
    is_done: bool,
}

pub struct Exporter {
    health: watch::Sender<Health>,
    finishing: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
enum SendError {
    #[error("it cannot be reached ({0})")]
    Unreachable(String),
    #[error("it answered {0}")]
    Refused(StatusCode),
}

impl SendError {
    /// As OTLP/HTTP lays down.
    fn is_worth_retrying(&self) -> bool {
        !matches!(self, Self::Refused(status) if ![429, 502, 503, 504].contains(&status.as_u16()))
    }
}

impl Exporter {
    pub fn start(settings: &OtelSettings, core: &Core) -> Arc<Self> {
        let exporter = Arc::new(Self { health: watch::Sender::default(), finishing: CancellationToken::new() });
        let ((requests, ended), (spans, made)) = (mpsc::channel(MAX_QUEUED), mpsc::channel(MAX_QUEUED));
        let counter = exporter.clone();
        core.activity().on_end(move |records| counter.lose(requests.try_send(records).is_err().into()));
        tokio::spawn(exporter.clone().make_spans(ended, spans));
        tokio::spawn(exporter.clone().send_spans(settings.clone(), made));
        exporter
    }

    pub fn problem(&self) -> Option<String> {
        let Health { failure, lost, .. } = self.health.borrow().clone();
        let lost = (lost > 0).then(|| format!("{lost} request(s) have not been reported to it"));
        let problems = Vec::from_iter(failure.into_iter().chain(lost)).join("; ");
        (!problems.is_empty()).then(|| format!("the collector at otel.endpoint: {problems}"))
    }

    /// Sends what is left, unless the collector is failing.
    pub async fn finish(&self) {
        self.finishing.cancel();
        let mut health = self.health.subscribe();
        let _ = timeout(LAST_WAIT, health.wait_for(|health| health.is_done || health.failure.is_some())).await;
    }

    fn lose(&self, requests: usize) {
        if requests > 0 {
            self.health.send_modify(|health| health.lost += requests);
        }
    }

    async fn make_spans(self: Arc<Self>, mut ended: mpsc::Receiver<Records>, spans: mpsc::Sender<Span>) {
        let mut batch = Vec::new();
        loop {
            self.finishing.run_until_cancelled(ended.recv_many(&mut batch, 1)).await;
            self.finishing.run_until_cancelled(sleep(GATHER_FOR)).await;
            batch.extend(std::iter::from_fn(|| ended.try_recv().ok()));
            if batch.is_empty() {
                return;
            }
            // With no room for their spans, making them would be wasted work.
            self.lose(batch.drain(spans.capacity().min(batch.len())..).count());
            let requests = std::mem::take(&mut batch);
            let made =
                blocking::run(move |_| Vec::from_iter(requests.iter().map(|records| span::of(entry_of(records)))));
            made.await.into_iter().for_each(|span| self.lose(spans.try_send(span).is_err().into()));
        }
    }

    async fn send_spans(self: Arc<Self>, settings: OtelSettings, mut made: mpsc::Receiver<Span>) {
        let mut client = None;
        while let Some(first) = made.recv().await {
            let (mut bytes, mut spans) = (first.encoded_len(), vec![first]);
            while let Some(span) = (bytes < MAX_BATCH_BYTES).then(|| made.try_recv().ok()).flatten() {
                bytes += span.encoded_len();
                spans.push(span);
            }
            let (count, mut pause) = (spans.len(), RETRY_AFTER[0]);
            let body = blocking::run_if_large(bytes, move |_| span::request(spans).encode_to_vec()).await;
            loop {
                let error = post(&mut client, &settings, body.clone()).await.err();
                let failure = error.as_ref().map(SendError::to_string);
                if let Some(failure) = failure.as_ref().filter(|_| failure != self.health.borrow().failure) {
                    tracing::warn!("spans were not delivered to otel.endpoint: {failure}");
                }
                self.health.send_modify(|health| health.failure = failure);
                match error {
                    Some(error) if error.is_worth_retrying() => sleep(pause).await,
                    Some(_) => break self.lose(count),
                    None => break,
                }
                pause = (pause * 2).min(RETRY_AFTER[1]);
            }
        }
        self.health.send_modify(|health| health.is_done = true);
    }
}

async fn post(client: &mut Option<Client>, settings: &OtelSettings, body: Vec<u8>) -> Result<(), SendError> {
    let unreachable = |error: reqwest::Error| SendError::Unreachable(castellan_transport::web::cause(&error));
    let client = match client {
        Some(client) => client,
        None => client.insert(castellan_transport::web::client_for(&settings.url).await.map_err(unreachable)?),
    };
    let request = client.post(settings.url.clone()).headers(settings.headers.clone()).timeout(SEND_TIMEOUT);
    let status =
        request.header(CONTENT_TYPE, "application/x-protobuf").body(body).send().await.map_err(unreachable)?.status();
    if status.is_success() { Ok(()) } else { Err(SendError::Refused(status)) }
}

/// Sends a request without spans, which a collector accepts and stores nothing of.
pub async fn try_collector(settings: &OtelSettings) -> Result<(), String> {
    post(&mut None, settings, span::request(Vec::new()).encode_to_vec()).await.map_err(|error| error.to_string())
}
