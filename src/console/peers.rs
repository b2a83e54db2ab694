//! One stable address for several processes. Each follower keeps a WebSocket open to the port's owner: reports travel
//! on it, and its end is the signal to take the port over.
//!
//! Anything may be listening on that port, so both sides first prove that they hold the same key.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{self, WebSocket};
use axum::response::Response;
use futures::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Message, WebSocketConfig};

use super::error::{ApiError, Problem};
use super::instances::{Binding, InstanceInfo, PortRole};
use super::{Console, ConsoleState, bind, http};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a link waits for the owner to answer before it names this process's own port instead.
const PATIENCE_FOR_LINKS: Duration = Duration::from_secs(2);
/// Another program gives no sign when it frees the port, so that alone is tried again, ever more slowly.
const FIRST_RETRY: Duration = Duration::from_millis(10);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 1024 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Note {
    /// From the follower, and answered with a `Challenge`, which is answered with a `Proof`.
    Hello {
        nonce: String,
    },
    Challenge {
        proof: String,
        nonce: String,
    },
    Proof {
        proof: String,
    },
    InstanceInfo {
        report: InstanceInfo,
    },
    /// From the owner: everyone, itself included.
    Roster {
        reports: Vec<InstanceInfo>,
    },
}

enum PeerSocket {
    ToFollower(Box<WebSocket>),
    ToOwner(Box<WebSocketStream<TcpStream>>),
}

impl PeerSocket {
    async fn send(&mut self, note: Note) -> Option<()> {
        let text = serde_json::to_string(&note).ok()?;
        match self {
            Self::ToFollower(socket) => socket.send(ws::Message::text(text)).await.ok(),
            Self::ToOwner(socket) => socket.send(Message::text(text)).await.ok(),
        }
    }

    /// `None` once the other side has gone, or has said something else.
    async fn next(&mut self) -> Option<Note> {
        let bytes = match self {
            Self::ToFollower(socket) => socket.next().await?.ok()?.into_data(),
            Self::ToOwner(socket) => socket.next().await?.ok()?.into_data(),
        };
        serde_json::from_slice(&bytes).ok()
    }
}

fn nonce() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// What a side signs. The port keeps a go-between from borrowing the proof of an instance that listens elsewhere.
fn claim(side: &str, port: u16, nonce: &str) -> String {
    format!("{side} {port} {nonce}")
}

pub async fn receive_follower(console: ConsoleState, upgrade: WebSocketUpgrade) -> Result<Response, ApiError> {
    let Binding { port_role, port } = *console.instances.binding.borrow();
    if port_role != PortRole::Owner || !console.config().console.stable_url {
        return Err(Problem::NotFound.because("this instance takes no followers"));
    }
    let permit = console.admit_socket()?;
    let upgrade = upgrade.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    Ok(upgrade.on_upgrade(async move |socket| {
        let mut peer = PeerSocket::ToFollower(Box::new(socket));
        if let Ok(Some(first)) = timeout(HANDSHAKE_TIMEOUT, admit(&console, &mut peer, port)).await {
            let (pid, boot_id) = (first.pid, first.boot_id.clone());
            console.stopping.run_until_cancelled(lead(&console, &mut peer, first)).await;
            let is_another = |other: &InstanceInfo| other.pid != pid || other.boot_id != boot_id;
            console.instances.peers.send_modify(|peers| peers.retain(|_, other| is_another(other)));
        }
        drop(permit);
    }))
}

async fn admit(console: &Console, peer: &mut PeerSocket, port: u16) -> Option<InstanceInfo> {
    let Note::Hello { nonce: theirs } = peer.next().await? else { return None };
    let (key, ours) = (console.keyring.current().await.peer, nonce());
    peer.send(Note::Challenge { proof: key.sign(&claim("owner", port, &theirs)), nonce: ours.clone() }).await?;
    let Note::Proof { proof } = peer.next().await? else { return None };
    let Note::InstanceInfo { report } = peer.next().await? else { return None };
    key.signed(&claim("follower", port, &ours), &proof).then_some(report)
}

async fn lead(console: &Console, peer: &mut PeerSocket, first: InstanceInfo) -> Option<()> {
    let enter =
        |report: InstanceInfo| console.instances.peers.send_modify(|peers| peers.extend([(report.pid, report)]));
    enter(first);
    console.refresh_report().await;
    let (mut own, mut peers) = (console.instances.own.subscribe(), console.instances.peers.subscribe());
    loop {
        let mut reports = vec![own.borrow_and_update().clone()];
        reports.extend(peers.borrow_and_update().values().cloned());
        peer.send(Note::Roster { reports }).await?;
        tokio::select! {
            note = peer.next() => {
                let Note::InstanceInfo { report } = note? else { return None };
                notice_rotation(console, &report).await;
                enter(report);
            }
            _ = own.changed() => {}
            _ = peers.changed() => {}
        }
    }
}

async fn notice_rotation(console: &Console, report: &InstanceInfo) {
    let known = console.instances.peers.borrow().get(&report.pid).map_or(0, |peer| peer.rotations);
    if report.rotations != known {
        console.keyring.current().await;
    }
}

pub async fn follow_or_take_over(console: Arc<Console>) {
    let port = console.config().console.port;
    let waiting = console.clone();
    console.spawn(async move {
        if timeout(PATIENCE_FOR_LINKS, waiting.instances.settled_binding()).await.is_err() {
            waiting.instances.set_role(PortRole::Alone);
        }
    });
    let mut pause = FIRST_RETRY;
    loop {
        if let Ok(Some(mut peer)) = timeout(HANDSHAKE_TIMEOUT, join(&console, port)).await {
            follow(&console, &mut peer).await;
            console.instances.peers.send_modify(BTreeMap::clear);
            pause = FIRST_RETRY;
        }
        if let Ok(listener) = bind(port).await {
            console.instances.binding.send_replace(Binding { port_role: PortRole::Owner, port });
            return http::serve(console, listener).await;
        }
        // The first miss may only mean that the port is changing hands.
        if pause > FIRST_RETRY {
            console.instances.set_role(PortRole::Alone);
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 4).min(SLOWEST_RETRY);
    }
}

async fn join(console: &Console, port: u16) -> Option<PeerSocket> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.ok()?;
    stream.set_nodelay(true).ok()?;
    let limits =
        WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE_BYTES)).max_frame_size(Some(MAX_MESSAGE_BYTES));
    let address = format!("ws://127.0.0.1:{port}/peer");
    let (socket, _) = tokio_tungstenite::client_async_with_config(address, stream, Some(limits)).await.ok()?;
    let (mut peer, ours) = (PeerSocket::ToOwner(Box::new(socket)), nonce());
    peer.send(Note::Hello { nonce: ours.clone() }).await?;
    let Note::Challenge { proof, nonce: theirs } = peer.next().await? else { return None };
    let key = console.keyring.current().await.peer;
    key.signed(&claim("owner", port, &ours), &proof).then_some(())?;
    peer.send(Note::Proof { proof: key.sign(&claim("follower", port, &theirs)) }).await?;
    Some(peer)
}

async fn follow(console: &Console, peer: &mut PeerSocket) -> Option<()> {
    let mut own = console.instances.own.subscribe();
    peer.send(Note::InstanceInfo { report: console.refresh_report().await }).await?;
    loop {
        tokio::select! {
            note = peer.next() => {
                let Note::Roster { mut reports } = note? else { return None };
                reports.retain(|report| report.pid != console.pid);
                for report in &reports {
                    notice_rotation(console, report).await;
                }
                console.instances.peers.send_replace(reports.into_iter().map(|report| (report.pid, report)).collect());
                // Only now can the owner relay to this process.
                console.instances.set_role(PortRole::Follower);
            }
            _ = own.changed() => {
                let report = own.borrow_and_update().clone();
                peer.send(Note::InstanceInfo { report }).await?;
            }
        }
    }
}
