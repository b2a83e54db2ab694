//! The live state, for the socket and the routes alike, and a way to wait until it is out of date.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Json};
use castellan_actors::{Conversation, Event, Job, Listed, PendingApproval, millis};
use castellan_audit::history::Contact;
use castellan_system::blocking;
use castellan_system::clock;
use castellan_terminal::koko::Asset;
use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::error::Asked;
use super::guard::VerifiedToken;
use super::keys::Pass;
use super::last_seen::Seen;
use super::wire::{self, ListingHealth};
use super::{Console, ConsoleState, time};
use crate::server::terminal_command;
use crate::store::baselines;

const TAIL_CHARS: usize = 400;
const TERMINAL_EVENTS: usize = 400;
const ACTIVE_WITHIN: Duration = Duration::from_secs(30 * 60);

/// Resolves at the next event that is `wanted`, or when events have been missed. Like the next function, it is called
/// before the state is read, so that no change can slip in between.
pub fn next_event(console: &Console, wanted: fn(&Event) -> bool) -> BoxFuture<'static, ()> {
    let mut events = console.server.core().events().subscribe();
    async move { while events.recv().await.is_ok_and(|event| !wanted(&event)) {} }.boxed()
}

/// Also resolves when any conversation's shells show something new, or a conversation changes.
pub fn next_event_or_output(console: &Console, wanted: fn(&Event) -> bool) -> BoxFuture<'static, ()> {
    let outputs = console.server.core().conversations().into_iter().map(|conversation| {
        let seq = conversation.mirror().last_seq();
        async move { conversation.mirror().changed(seq).await }.boxed()
    });
    let changed = next_event(console, |event| matches!(event, Event::ConversationChanged));
    select_all(outputs.chain([changed, next_event(console, wanted)])).map(drop).boxed()
}

fn ago(span: Duration) -> String {
    time(Timestamp::now().checked_sub(span).unwrap_or(Timestamp::UNIX_EPOCH))
}

pub fn access(console: &Console, pass: &Pass) -> wire::Access {
    let config = console.config();
    wire::Access {
        role: pass.role,
        person: pass.operator().map(str::to_owned),
        expires_at: pass.expires.map(time),
        pid: console.pid,
        boot_id: console.boot_id.clone(),
        version: env!("CARGO_PKG_VERSION"),
        demo: console.server.is_demo(),
        permission_mode: rules(console).mode,
        gateway: console.server.core().settings().gateway(),
        time_zone: config.time_zone_name.clone(),
        scrollback: config.terminal_scrollback,
        operator_command: terminal_command(config, "console"),
    }
}

pub fn rules(console: &Console) -> wire::Rules {
    let settings = console.server.core().settings();
    settings.rules.refresh();
    let modes = &settings.gate().modes;
    wire::Rules {
        mode: modes.general.mode,
        source: modes.general.source.to_string(),
        policies: modes.policies.len(),
        problems: console.server.rules().problems(),
    }
}

pub fn audit_loss(console: &Console) -> wire::AuditLoss {
    let lost = console.server.core().audit_losses().now();
    wire::AuditLoss { records: lost.records, ongoing: lost.is_ongoing(), cause: lost.cause }
}

fn conversations(console: &Console) -> Vec<Conversation> {
    let mut sessions = console.server.core().conversations();
    sessions.sort_by(|a, b| a.id().cmp(b.id()));
    sessions
}

fn session_view(conversation: &Conversation) -> wire::Session {
    let status = conversation.status();
    let place = status.place.as_ref();
    wire::Session {
        id: conversation.id().to_owned(),
        conversation: conversation.identity().described(),
        started_at: time(conversation.identity().began),
        status: wire::SessionStatus {
            state: status.state,
            target: place.map(|place| place.target.clone()),
            hostname: place.map(|place| place.host.hostname.clone()),
            user: place.map(|place| place.host.user.clone()),
            pwd: place.map(|place| place.cwd.clone()),
            reconnect_count: status.reconnects,
            busy: conversation.is_busy(),
        },
        last_used_at: ago(status.idle_for),
        last_seq: conversation.mirror().last_seq(),
    }
}

pub fn sessions(console: &Console) -> Vec<wire::Session> {
    conversations(console).iter().map(session_view).collect()
}

pub async fn jobs(console: &Console) -> Vec<wire::Job> {
    let mut views = Vec::new();
    for conversation in conversations(console) {
        for job in conversation.jobs().list() {
            views.push(job_view(&conversation, &job).await);
        }
    }
    views
}

async fn job_view(conversation: &Conversation, job: &Job) -> wire::Job {
    let (state, exit_code, stats) = (job.state(), job.exit_code(), job.log().stats());
    let tail = job.log().read(stats.chars.saturating_sub(TAIL_CHARS as u64), TAIL_CHARS).await.unwrap_or_default();
    wire::Job {
        id: job.id().unwrap_or_default().to_owned(),
        session_id: conversation.id().to_owned(),
        state,
        target: job.target().to_owned(),
        hostname: job.place().map(|place| place.host.hostname),
        command: job.command().to_owned(),
        started_at: ago(clock::since(job.began())),
        elapsed_ms: millis(job.elapsed()),
        bytes: stats.bytes,
        exit_code,
        tail: tail.text,
    }
}

pub async fn approvals(console: &Console) -> Vec<PendingApproval> {
    let mut approvals = Vec::new();
    for conversation in conversations(console) {
        // A conversation that is restarting has none.
        approvals.extend(conversation.pending_approvals().await.unwrap_or_default());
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

pub async fn get_access(console: ConsoleState, Extension(verified): Extension<VerifiedToken>) -> Json<wire::Access> {
    Json(access(&console, &verified.pass))
}

#[derive(Deserialize)]
pub struct Since {
    #[serde(default, deserialize_with = "super::error::unless_empty")]
    since: Option<i64>,
}

pub async fn get_terminal(console: ConsoleState, Asked(Since { since }): Asked<Since>) -> Json<wire::Terminals> {
    let with_events = |conversation: &Conversation| {
        let oldest = conversation.mirror().last_seq().saturating_sub(TERMINAL_EVENTS as u64);
        let events = conversation.mirror().since(oldest.max(since.unwrap_or(0).try_into().unwrap_or(0))).0;
        wire::SessionWithEvents { session: session_view(conversation), events }
    };
    Json(wire::Terminals { sessions: conversations(&console).iter().map(with_events).collect() })
}

pub async fn get_topology(console: ConsoleState) -> Json<Arc<Value>> {
    Json(console.last_topology().await)
}

pub async fn get_assets(console: ConsoleState) -> Json<wire::Assets> {
    let direct = console.server.core().direct_assets().await.0;
    let contacts = console.server.records().read(|snapshot, _| Ok(snapshot.last_contacts())).await.unwrap_or_default();
    let (seen, topology) = (console.last_listing(direct.clone()).await, console.last_topology().await);
    Json(blocking::run(move |_| assets(&console, &direct, &contacts, seen, &topology)).await)
}

/// `direct` stands in until a conversation has read the whole list. Blocks.
fn assets(
    console: &Console,
    direct: &[Asset],
    contacts: &HashMap<String, Contact>,
    seen: Seen<Listed>,
    topology: &Value,
) -> wire::Assets {
    let Seen { content: listed, origin } = seen;
    let listing = listed.as_ref().map(|listed| &listed.listing);
    let contact = |asset: &Asset| {
        [&asset.name, &asset.address].into_iter().filter_map(|key| contacts.get(key)).max_by_key(|last| last.at)
    };
    let is_recent = |last: &Contact| Timestamp::now().duration_since(last.at).unsigned_abs() <= ACTIVE_WITHIN;
    let gate = console.server.core().settings().gate();
    let with_mode = |asset: &Asset| (gate.modes.of(&asset.name, &asset.address), asset.clone());
    let assets =
        listing.map_or(direct, |listing| &listing.assets).iter().map(with_mode).map(|(mode, asset)| wire::Asset {
            mode: mode.mode,
            mode_source: mode.source.to_string(),
            active: contact(&asset).is_some_and(|last| last.reached && is_recent(last)),
            unreachable: contact(&asset).is_some_and(|last| !last.reached),
            last_contact_at: contact(&asset).map(|last| time(last.at)),
            name: asset.name,
            ip: asset.address,
            platform: asset.platform,
            node: asset.node,
            comment: asset.comment,
        });
    let health = listing.map(|listing| match (listing.complete, listing.assets.is_empty()) {
        (true, false) => ListingHealth::Ok,
        (true, true) => ListingHealth::AssetListEmpty,
        (false, _) => ListingHealth::AssetCaptureIncomplete,
    });
    let nodes = topology["nodes"].as_array().into_iter().flatten();
    let roles = |node: &Value| Some((node["target"].as_str()?.to_owned(), Vec::deserialize(&node["roles"]).ok()?));
    wire::Assets {
        updated_at: listed.as_ref().map(|listed| time(listed.at)),
        origin,
        filter: (),
        group: (),
        reported_total: listing.and_then(|listing| listing.reported_total),
        health,
        assets: assets.collect(),
        baselines: baselines::names(&console.config().baselines_dir),
        roles: nodes.filter_map(roles).collect(),
    }
}
