//! The live state as JSON, for the socket and the routes alike, and a way to wait until it is out of date.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::{Extension, Json};
use castellan_actors::session::{PendingApproval, millis};
use castellan_actors::{Ending, Session, Supervision, Work};
use castellan_system::blocking;
use castellan_system::clock;
use castellan_terminal::koko::Asset;
use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::error::Asked;
use super::guard::Pass;
use super::keys::Grant;
use super::{Console, time};
use crate::store::baselines;

const TAIL_CHARS: usize = 400;
const TERMINAL_EVENTS: usize = 400;
const ACTIVE_WITHIN: Duration = Duration::from_secs(30 * 60);

/// Taken before the state is read, so that no change can slip in between.
pub struct Moment(Vec<BoxFuture<'static, ()>>);

impl Moment {
    pub fn now(console: &Console) -> Self {
        let core = console.server.core();
        let changed = |mut news: watch::Receiver<()>| async move { drop(news.changed().await) }.boxed();
        let mut changes = vec![changed(core.events().state()), changed(core.settings().questions.changes())];
        let mut losses = core.audit_losses().changes();
        changes.push(async move { drop(losses.changed().await) }.boxed());
        for session in core.sessions() {
            let running = session.jobs().into_iter().filter(|job| job.ending().is_none());
            changes.extend(running.map(|job| job_progress(job).boxed()));
            let seq = session.mirror().last_seq();
            changes.push(async move { session.mirror().changed(seq).await }.boxed());
        }
        Self(changes)
    }

    pub async fn passed(self) {
        select_all(self.0).await;
    }
}

fn job_progress(job: Work) -> impl Future<Output = ()> {
    let chars = job.log().stats().chars;
    async move {
        job.log().changed(chars).await;
        // The log ends a moment before the verdict is in.
        if job.log().stats().chars == chars {
            job.ended().await;
        }
    }
}

fn ago(span: Duration) -> String {
    time(Timestamp::now().checked_sub(span).unwrap_or(Timestamp::UNIX_EPOCH))
}

pub fn access(console: &Console, grant: Grant) -> Value {
    let config = console.config();
    json!({
        "role": grant.role, "expiresAt": grant.expires.map(time), "pid": console.pid, "bootId": console.boot_id,
        "version": env!("CARGO_PKG_VERSION"), "demo": console.server.is_demo(),
        "permissionMode": config.permission_mode.as_str(), "gateway": console.server.core().settings().gateway(),
        "timeZone": config.time_zone_name, "scrollback": config.terminal_scrollback,
        "operatorCommand": console.operator_command(),
    })
}

pub fn audit_loss(console: &Console) -> Value {
    let lost = console.server.core().audit_losses().now();
    json!({"records": lost.records, "ongoing": lost.is_ongoing(), "cause": lost.cause})
}

fn conversations(console: &Console) -> Vec<Session> {
    let mut sessions = console.server.core().sessions();
    sessions.sort_by(|a, b| a.id().cmp(b.id()));
    sessions
}

fn session_view(session: &Session) -> Value {
    let status = session.status();
    let place = status.place.as_ref();
    json!({
        "id": session.id(),
        "status": {
            "state": status.state, "target": place.map(|place| &place.target),
            "hostname": place.map(|place| &place.host.hostname), "user": place.map(|place| &place.host.user),
            "pwd": place.map(|place| &place.cwd), "reconnectCount": status.reconnects, "busy": session.is_busy(),
        },
        "lastUsedAt": ago(status.idle_for),
        "lastSeq": session.mirror().last_seq(),
    })
}

pub fn sessions(console: &Console) -> Value {
    conversations(console).iter().map(session_view).collect()
}

pub async fn jobs(console: &Console) -> Value {
    let mut views = Vec::new();
    for session in conversations(console) {
        for job in session.jobs() {
            views.push(job_view(&session, &job).await);
        }
    }
    views.into()
}

async fn job_view(session: &Session, job: &Work) -> Value {
    let (state, ending, stats) = (job.state(), job.ending(), job.log().stats());
    let tail = job.log().read(stats.chars.saturating_sub(TAIL_CHARS as u64), TAIL_CHARS).await.unwrap_or_default();
    let exit_code = match ending {
        Some(Ending::Command(report)) => report.exit_code(),
        _ => None,
    };
    json!({
        "id": job.job_id(), "sessionId": session.id(), "state": state.as_str(), "target": job.target(),
        "hostname": job.place().map(|place| place.host.hostname), "command": job.command(),
        "startedAt": ago(clock::since(job.began())), "elapsedMs": millis(job.elapsed()), "bytes": stats.bytes,
        "exitCode": exit_code, "tail": tail.text,
    })
}

pub async fn approvals(console: &Console) -> Vec<PendingApproval> {
    let mut approvals = Vec::new();
    for session in conversations(console) {
        // A conversation that is restarting has none.
        approvals.extend(session.pending_approvals().await.unwrap_or_default());
    }
    approvals
}

/// Approvals lapse without an event. Resolves when the first of these has.
pub fn first_lapse(approvals: &[PendingApproval]) -> impl Future<Output = ()> + use<> {
    let seconds = approvals.iter().map(|approval| approval.expires_in_seconds + 1).min();
    let timer = seconds.map(|seconds| clock::sleep(Duration::from_secs(seconds)));
    async move {
        match timer {
            Some(timer) => timer.await,
            None => std::future::pending().await,
        }
    }
}

pub async fn get_access(State(console): State<Arc<Console>>, Extension(pass): Extension<Pass>) -> Json<Value> {
    Json(access(&console, pass.grant))
}

pub async fn get_sessions(State(console): State<Arc<Console>>) -> Json<Value> {
    Json(sessions(&console))
}

pub async fn get_jobs(State(console): State<Arc<Console>>) -> Json<Value> {
    Json(jobs(&console).await)
}

pub async fn get_approvals(State(console): State<Arc<Console>>) -> Json<Vec<PendingApproval>> {
    Json(approvals(&console).await)
}

pub async fn get_supervision(State(console): State<Arc<Console>>) -> Json<Supervision> {
    Json(console.server.core().supervision())
}

#[derive(Deserialize)]
pub struct Since {
    #[serde(default, deserialize_with = "super::error::unless_empty")]
    since: Option<i64>,
}

pub async fn get_terminal(State(console): State<Arc<Console>>, Asked(Since { since }): Asked<Since>) -> Json<Value> {
    let with_events = |session: &Session| {
        let oldest = session.mirror().last_seq().saturating_sub(TERMINAL_EVENTS as u64);
        let mut view = session_view(session);
        view["events"] = json!(session.mirror().since(oldest.max(since.unwrap_or(0).try_into().unwrap_or(0))).0);
        view
    };
    Json(json!({"sessions": conversations(&console).iter().map(with_events).collect::<Vec<_>>()}))
}

pub async fn get_topology(State(console): State<Arc<Console>>) -> Json<Arc<Value>> {
    let last = console.server.last_topology().borrow().clone();
    Json(last.unwrap_or_else(|| {
        Arc::new(json!({
            "updatedAt": null, "group": null, "profiles": [], "targets": [], "nodes": [], "edges": [], "warnings": [],
            "durationMs": null,
        }))
    }))
}

pub async fn get_assets(State(console): State<Arc<Console>>) -> Json<Value> {
    let direct = console.server.core().direct_assets().await;
    Json(blocking::run(move |_| assets(&console, &direct)).await)
}

/// `direct` stands in until a conversation has read the whole list. Blocks.
fn assets(console: &Console, direct: &[Asset]) -> Value {
    let listed = console.server.core().events().listing().borrow().clone();
    let listing = listed.as_ref().map(|listed| &listed.listing);
    let active = console.tally().map(|tally| tally.targets_within(ACTIVE_WITHIN)).unwrap_or_default();
    let assets = listing.map_or(direct, |listing| &listing.assets).iter().map(|asset| {
        json!({
            "name": asset.name, "ip": asset.address, "platform": asset.platform, "node": asset.node,
            "comment": asset.comment, "active": active.contains(&asset.name) || active.contains(&asset.address),
        })
    });
    let health = listing.map(|listing| match (listing.complete, listing.assets.is_empty()) {
        (true, false) => "ok",
        (true, true) => "ASSET_LIST_EMPTY",
        (false, _) => "ASSET_CAPTURE_INCOMPLETE",
    });
    let topology = console.server.last_topology().borrow().clone();
    let nodes = topology.iter().filter_map(|topology| topology["nodes"].as_array()).flatten();
    let roles: Map<String, Value> = nodes
        .filter(|node| node["roles"].is_array())
        .filter_map(|node| Some((node["target"].as_str()?.to_owned(), node["roles"].clone())))
        .collect();
    json!({
        "updatedAt": listed.as_ref().map(|listed| time(listed.at)), "filter": null, "group": null,
        "reportedTotal": listing.and_then(|listing| listing.reported_total), "health": health,
        "assets": assets.collect::<Vec<_>>(), "baselines": baselines::names(&console.config().baselines_dir), "roles": roles,
    })
}
