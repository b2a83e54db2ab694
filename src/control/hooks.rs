//! The socket on which a server with the `agents` toolset hears from hooks, and from the other servers.
//!
//! It is apart from the control socket because harnesses may be the server's own descendants, and because a judge
//! takes long. Any process of the user's may use it, so nothing here may stand for a person.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_agents::autopilot::judge;
use castellan_agents::board::Author;
use castellan_agents::hooks::{Event, HookReport, Output};
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout, timeout_at};

use super::system::Stream;
use super::{folder, peer, wire};
use crate::coordination::{autopilot, hooks};
use crate::server::Server;

const MAX_REQUEST_BYTES: u64 = 4 << 20;
/// Room for a full mailbox of the longest messages.
const MAX_RESPONSE_BYTES: u64 = 32 << 20;
/// Added to a hook's patience when a judge may be asked.
const JUDGING: Duration = judge::TIMEOUT.saturating_add(Duration::from_secs(10));
const ANNOUNCING: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum HookRequest {
    /// To every server. Answered with whether it could run autopilot.
    Observe { event: Event, author: Author },
    /// To one server. Answered with an [`Output`].
    Act { report: Box<HookReport> },
    /// A shared file has been written. Not answered.
    Changed,
}

pub(super) async fn serve(mut stream: Stream, server: Server) -> io::Result<()> {
    peer::require_same_user(&stream)?;
    match wire::within_patience(wire::receive(&mut stream, MAX_REQUEST_BYTES)).await? {
        HookRequest::Observe { event, author } => {
            hooks::observe(&server, event, &author);
            wire::within_patience(wire::send(&mut stream, &autopilot::unavailable(&server).is_none())).await
        }
        HookRequest::Act { report } => {
            let mut output = hooks::act(&server, &report).await;
            let messages = hooks::take_deferred(&server, &report).await;
            output.context.extend(messages.iter().cloned());
            let sent = wire::within_patience(wire::send(&mut stream, &output)).await;
            // The hook has timed out and will ignore a partial response, so its messages were not delivered.
            if sent.is_err() {
                hooks::put_back(&server, &report, messages).await;
            }
            sent
        }
        HookRequest::Changed => {
            if let Ok(coordination) = server.coordination() {
                coordination.changed_elsewhere();
            }
            Ok(())
        }
    }
}

/// Tells every running server of `report`, and has one of them act on it.
pub async fn report(directory: &Path, report: HookReport, patience: Duration) -> io::Result<Output> {
    let (started, sockets) = (Instant::now(), folder::sockets(directory).await?);
    let observe = &HookRequest::Observe { event: report.event, author: report.author.clone() };
    // With a time limit, so that a suspended server leaves time to ask a running one.
    let observing = sockets.into_iter().map(|socket| async move {
        let has_autopilot: bool = timeout_at(started + patience / 2, ask(&socket, observe)).await.ok()?.ok()?;
        Some((has_autopilot, socket))
    });
    let chosen: Option<(bool, PathBuf)> = join_all(observing).await.into_iter().flatten().max();
    let (has_autopilot, socket) = chosen.ok_or_else(|| {
        io::Error::other(format!("no server with the agents toolset answered in {}", directory.display()))
    })?;
    let judging = if has_autopilot && report.event == Event::Stop { JUDGING } else { Duration::ZERO };
    timeout_at(started + patience + judging, ask(&socket, &HookRequest::Act { report: Box::new(report) })).await?
}

/// Wakes the other servers' consoles. It waits for none of them.
pub async fn announce_change(directory: &Path) {
    let sockets = folder::sockets(directory).await.unwrap_or_default();
    join_all(sockets.iter().map(|socket| timeout(ANNOUNCING, tell(socket, &HookRequest::Changed)))).await;
}

async fn tell(socket: &Path, request: &HookRequest) -> io::Result<Stream> {
    let mut stream = folder::connect(socket).await?.ok_or(io::ErrorKind::NotFound)?;
    peer::require_same_user(&stream)?;
    wire::send(&mut stream, request).await?;
    Ok(stream)
}

async fn ask<T: DeserializeOwned>(socket: &Path, request: &HookRequest) -> io::Result<T> {
    wire::receive(&mut tell(socket, request).await?, MAX_RESPONSE_BYTES).await
}
