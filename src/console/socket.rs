//! The page's one WebSocket. Each feed keeps its own place and waits for room, so a stalled page only falls behind.

use std::collections::HashMap;
use std::time::Duration;

use axum::Extension;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{CloseFrame, Message, WebSocket};
use axum::response::Response;
use castellan_actors::Event;
use castellan_system::clock;
use futures::future::select;
use futures::stream::{SplitSink, SplitStream};
use futures::{FutureExt, SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::{Mutex, broadcast, watch};
use tokio::time::{sleep, timeout};

use super::error::{ApiError, MAX_BODY_BYTES};
use super::guard::VerifiedToken;
use super::state::{self, next_event, next_event_or_output};
use super::wire::{ClientMessage, ServerMessage, Topic};
use super::{Console, ConsoleState, Role};

const FRAME_BYTES: usize = 64 * 1024;
/// The first frame after a lull goes at once. Later ones gather for this long, which also leaves the thread to commands.
const TERMINAL_PAUSE: Duration = Duration::from_millis(2);
const STATE_PAUSE: Duration = Duration::from_millis(100);
const TOPIC_PAUSE: Duration = Duration::from_millis(250);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
const TOKEN_ENDED: u16 = 4403;

/// Each feed ends, with `None`, when the page has gone.
struct Viewer {
    console: ConsoleState,
    sink: Mutex<SplitSink<WebSocket, Message>>,
}

pub async fn open(
    console: ConsoleState,
    Extension(verified): Extension<VerifiedToken>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, ApiError> {
    let permit = console.admit_socket()?;
    console.hints.page_seen();
    let upgrade = upgrade.max_message_size(MAX_BODY_BYTES).max_frame_size(MAX_BODY_BYTES).read_buffer_size(4096);
    Ok(upgrade.on_upgrade(async move |socket| {
        let (sink, stream) = socket.split();
        let _watching = (verified.pass.role == Role::Operator).then(|| console.operators.subscribe());
        let viewer = Viewer { console, sink: Mutex::new(sink) };
        viewer.console.stopping.run_until_cancelled(viewer.serve(stream, &verified)).await;
        drop(permit);
    }))
}

impl Console {
    /// Whether a page is open on which a person could answer.
    pub fn has_operator(&self) -> bool {
        self.operators.receiver_count() > 0
    }
}

impl Viewer {
    async fn serve(&self, stream: SplitStream<WebSocket>, verified: &VerifiedToken) -> Option<()> {
        let (console, events) = (&self.console, self.console.server.core().events());
        // Subscribed before `hello`, so that what the page fetches after it cannot be older than these.
        let (audit, assets, topology) = (events.audit(), events.listing(), console.server.last_topology());
        let (settings, endings) = (console.settings_changed.subscribe(), events.subscribe());
        let (changes, undos) = (console.server.changes().updates(), console.undos.subscribe());
        let rules = console.server.rules().changes();
        let quiet = watch::Sender::new(());
        let agents = console.server.agents().map_or_else(|_| quiet.subscribe(), |agents| agents.changes());
        let board = console.server.coordination().map_or_else(|_| quiet.subscribe(), |board| board.changes());
        self.send(ServerMessage::Hello { access: state::access(console, &verified.pass) }).await?;
        tokio::select! {
            biased;
            () = self.token_ended(verified) => {}
            _ = self.terminal(stream) => return None,
            _ = self.state() => return None,
            _ = self.command_endings(endings) => return None,
            _ = self.instances() => return None,
            _ = self.topic(Topic::Audit, audit) => return None,
            _ = self.topic(Topic::Assets, assets) => return None,
            _ = self.topic(Topic::Topology, topology) => return None,
            _ = self.topic(Topic::Settings, settings) => return None,
            _ = self.topic(Topic::Changes, changes) => return None,
            _ = self.topic(Topic::Changes, undos) => return None,
            _ = self.topic(Topic::Rules, rules) => return None,
            _ = self.topic(Topic::Agents, agents) => return None,
            _ = self.topic(Topic::Board, board) => return None,
        }
        let close = Message::Close(Some(CloseFrame { code: TOKEN_ENDED, reason: "the link has ended".into() }));
        timeout(CLOSE_TIMEOUT, self.sink.lock().await.send(close)).await.ok()?.ok()
    }

    async fn send(&self, message: ServerMessage) -> Option<()> {
        let text = serde_json::to_string(&message).ok()?;
        self.sink.lock().await.send(Message::text(text)).await.ok()
    }

    async fn token_ended(&self, verified: &VerifiedToken) {
        let mut keys = self.console.keyring.changes();
        while keys.borrow_and_update().verify(&verified.token).is_ok() {
            clock::timeout(verified.pass.time_left(), keys.changed()).await;
        }
    }

    async fn terminal(&self, mut stream: SplitStream<WebSocket>) -> Option<()> {
        let ClientMessage::Resume { cursors } = loop {
            if let Message::Text(text) = stream.next().await?.ok()? {
                break serde_json::from_str(&text).ok()?;
            }
        };
        let until_closed = async { while let Some(Ok(_)) = stream.next().await {} };
        tokio::select! {
            ended = self.mirror(cursors) => ended,
            () = until_closed => None,
        }
    }

    async fn mirror(&self, mut cursors: HashMap<String, u64>) -> Option<()> {
        let core = self.console.server.core();

        // A cursor from the future was another process's.
        let known = core.conversations();
        cursors.retain(|id, seq| {
            known.iter().any(|conversation| conversation.id() == id && *seq <= conversation.mirror().last_seq())
        });
        loop {
            let (change, mut sent) = (next_event_or_output(&self.console, |_| false), false);
            let sessions = core.conversations();
            if cursors.len() > sessions.len() {
                cursors.retain(|id, _| sessions.iter().any(|conversation| conversation.id() == id));
            }
            for conversation in sessions {
                let cursor = cursors.entry(conversation.id().to_owned()).or_default();
                let events = conversation.mirror().page(*cursor, FRAME_BYTES);
                if let (Some(first), Some(last)) = (events.first(), events.last()) {
                    let gap = first.seq - *cursor - 1;
                    *cursor = last.seq;
                    self.send(ServerMessage::Terminal { session_id: conversation.id().to_owned(), gap, events })
                        .await?;
                    sent = true;
                }
            }
            if sent {
                sleep(TERMINAL_PAUSE).await;
            } else {
                change.await;
            }
        }
    }

    /// Sends the message that `read` gives whenever it differs from the last. `read` also gives the wait for a change.
    async fn send_changes<C: Future>(&self, read: impl AsyncFn(&Console) -> (C, ServerMessage)) -> Option<()> {
        let mut sent = Value::Null;
        loop {
            let (change, message) = read(&self.console).await;
            let content = without_clocks(json!(message));
            if content != sent {
                self.send(message).await?;
                sent = content;
            }
            sleep(STATE_PAUSE).await;
            change.await;
        }
    }

    async fn state(&self) -> Option<()> {
        let sessions = self.send_changes(async |console| {
            (next_event_or_output(console, |_| false), ServerMessage::Sessions { sessions: state::sessions(console) })
        });
        let jobs = self.send_changes(async |console| {
            let change = next_event_or_output(console, |event| matches!(event, Event::JobsChanged));
            (change, ServerMessage::Jobs { jobs: state::jobs(console).await })
        });
        let running = self.send_changes(async |console| {
            let change = next_event_or_output(console, |event| matches!(event, Event::ApprovalsChanged));
            let change = select(change, next_change(console.server.core().activity().changes()).boxed());
            (change, ServerMessage::Running { running: super::running::list(console) })
        });
        let approvals = self.send_changes(async |console| {
            let change = next_event(console, |event| matches!(event, Event::ApprovalsChanged));
            let approvals = state::approvals(console).await;
            (select(change, state::first_lapse(&approvals).boxed()), ServerMessage::Approvals { approvals })
        });
        let questions = self.send_changes(async |console| {
            let change = next_change(console.server.questions().changes());
            (change, ServerMessage::Questions { questions: console.server.questions().list() })
        });
        let audit_loss = self.send_changes(async |console| {
            let change = next_change(console.server.core().audit_losses().changes());
            (change, ServerMessage::AuditLoss { audit_loss: state::audit_loss(console) })
        });
        let supervision = self.send_changes(async |console| {
            let change = next_event(console, |event| matches!(event, Event::ActorsChanged));
            (change, ServerMessage::Supervision { supervision: console.server.core().supervision() })
        });
        tokio::select! {
            biased;
            ended = sessions => ended,
            ended = jobs => ended,
            ended = running => ended,
            ended = approvals => ended,
            ended = questions => ended,
            ended = audit_loss => ended,
            ended = supervision => ended,
        }
    }

    /// A page that falls behind misses some. The audit has them all.
    async fn command_endings(&self, mut events: broadcast::Receiver<Event>) -> Option<()> {
        loop {
            if let Ok(Event::CommandEnded(command)) = events.recv().await {
                self.send(ServerMessage::CommandEnded { command }).await?;
            }
        }
    }

    async fn instances(&self) -> Option<()> {
        let instances = &self.console.instances;
        self.console.refresh_report().await;
        let (mut own, mut peers) = (instances.own.subscribe(), instances.peers.subscribe());
        let (mut discovered, mut sent, mut audited) = (instances.discovered.subscribe(), Value::Null, None);
        loop {
            let view = self.console.instances_view();
            let content = without_clocks(json!(view));
            if content != sent {
                self.send(ServerMessage::Instances { instances: view }).await?;
                sent = content;
            }
            // Every instance writes to the same log.
            let writes: u64 =
                instances.peers.borrow().values().fold(0, |sum, peer| sum.wrapping_add(peer.audit_writes));
            if audited.replace(writes).is_some_and(|before| before != writes) {
                self.send(ServerMessage::Changed { topic: Topic::Audit }).await?;
            }
            tokio::select! {
                _ = own.changed() => {}
                _ = peers.changed() => {}
                _ = discovered.changed() => {}
            }
        }
    }

    async fn topic<T>(&self, topic: Topic, mut changes: watch::Receiver<T>) -> Option<()> {
        loop {
            changes.changed().await.ok()?;
            self.send(ServerMessage::Changed { topic }).await?;
            sleep(TOPIC_PAUSE).await;
        }
    }
}

/// Drops from an object's lists the fields that change by themselves, which are no reason to send it again.
fn without_clocks(mut object: Value) -> Value {
    let lists = object.as_object_mut().into_iter().flatten().filter_map(|(_, field)| field.as_array_mut());
    for row in lists.flatten().filter_map(Value::as_object_mut) {
        row.retain(|name, _| {
            !["ageMs", "elapsedMs", "startedAt", "lastUsedAt", "expiresInSeconds"].contains(&name.as_str())
        });
    }
    object
}

async fn next_change<T>(mut changes: watch::Receiver<T>) {
    let _ = changes.changed().await;
}
