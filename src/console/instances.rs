//! Where this process stands among its user's others, and what it knows of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use castellan_actors::Event;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Console, ConsoleState, discovery, state, time, wire};

/// The least time between two reports to the other instances.
const REPORT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PortRole {
    /// Holds the configured port.
    Owner,
    /// Has not yet learnt who does.
    Seeking,
    /// Reached through the owner.
    Follower,
    /// Reached only on a port of its own.
    Alone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Binding {
    pub port_role: PortRole,
    /// Where this process itself listens.
    pub port: u16,
}

impl Binding {
    pub fn public_port(self, shared: u16) -> u16 {
        if self.port_role == PortRole::Follower { shared } else { self.port }
    }

    fn role(self) -> &'static str {
        if self.port_role == PortRole::Owner { "owner" } else { "follower" }
    }
}

/// An instance as it describes itself, to its peers and in its discovery file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct InstanceInfo {
    pub pid: u32,
    pub boot_id: String,
    pub port: u16,
    pub role: String,
    pub started_at: String,
    pub summary: wire::Summary,
    /// These two only count, so that peers know when to look at the shared files again.
    pub audit_writes: u64,
    pub rotations: u64,
}

pub struct Instances {
    pub binding: watch::Sender<Binding>,
    pub own: watch::Sender<InstanceInfo>,
    /// Instances that have proved to hold the same keys, by pid.
    pub peers: watch::Sender<BTreeMap<u32, InstanceInfo>>,
    /// Whatever the discovery files name. They are listed and never sent anything.
    pub discovered: watch::Sender<Vec<InstanceInfo>>,
}

impl Instances {
    pub fn new(binding: Binding) -> Self {
        let (own, peers, discovered) = Default::default();
        Self { binding: watch::Sender::new(binding), own, peers, discovered }
    }

    pub async fn settled_binding(&self) -> Binding {
        let _ = self.binding.subscribe().wait_for(|binding| binding.port_role != PortRole::Seeking).await;
        *self.binding.borrow()
    }

    pub fn set_role(&self, port_role: PortRole) {
        self.binding.send_if_modified(|binding| std::mem::replace(&mut binding.port_role, port_role) != port_role);
    }

    pub fn port_of(&self, pid: u32) -> Option<u16> {
        self.peers.borrow().get(&pid).map(|peer| peer.port)
    }

    pub fn announce_rotation(&self) {
        self.own.send_modify(|own| own.rotations += 1);
    }
}

impl Console {
    pub(super) async fn refresh_report(&self) -> InstanceInfo {
        let (sessions, approvals) = (self.server.core().conversations(), state::approvals(self).await.len());
        let latest = sessions.iter().map(|conversation| conversation.status()).min_by_key(|status| status.idle_for);
        let first = sessions.iter().min_by_key(|conversation| conversation.identity().began);
        let summary = wire::Summary {
            state: latest.as_ref().map_or("DISCONNECTED", |status| status.state.as_str()).to_owned(),
            target: latest.and_then(|status| status.place).map(|place| place.target),
            client: first.and_then(|conversation| conversation.identity().described().client),
            folder: self.server.core().settings().folder.clone(),
            sessions: sessions.len(),
            approvals: approvals + self.server.questions().list().len(),
        };
        let binding = *self.instances.binding.borrow();
        let report = InstanceInfo {
            pid: self.pid,
            boot_id: self.boot_id.clone(),
            port: binding.port,
            role: binding.role().to_owned(),
            started_at: time(self.started_at),
            summary,
            audit_writes: *self.server.core().events().audit().borrow(),
            rotations: self.instances.own.borrow().rotations,
        };
        self.instances.own.send_if_modified(|own| std::mem::replace(own, report.clone()) != report);
        report
    }

    pub(super) fn instances_view(&self) -> wire::Instances {
        let (binding, shared) = (*self.instances.binding.borrow(), self.config().console.port);
        let (own, peers) = (self.instances.own.borrow(), self.instances.peers.borrow());
        let discovered = self.instances.discovered.borrow();
        // With a stable address, an instance that is not a peer has ended or cannot be reached with these tokens.
        let is_listed = |other: &&InstanceInfo| !self.config().console.stable_url && other.pid != self.pid;
        let relayed = std::iter::once(&*own).chain(peers.values()).map(|report| (report, true));
        let all = relayed.chain(discovered.iter().filter(is_listed).map(|report| (report, false)));
        let rows = all.map(|(report, relayed)| {
            let InstanceInfo { pid, boot_id, port, role, started_at, summary, .. } = report.clone();
            let age_ms =
                started_at.parse().map_or(0, |started| Timestamp::now().duration_since(started).as_millis() as i64);
            let url = match relayed {
                true => format!("http://127.0.0.1:{}/?inst={pid}", binding.public_port(shared)),
                false => format!("http://127.0.0.1:{port}/"),
            };
            let is_self = pid == self.pid;
            wire::Instance { pid, boot_id, port, role, started_at, age_ms, is_self, summary, relayed, url }
        });
        wire::Instances {
            self_pid: self.pid,
            self_port: binding.port,
            self_role: binding.role(),
            instances: rows.collect(),
        }
    }
}

pub async fn get(console: ConsoleState) -> Json<wire::Instances> {
    console.refresh_report().await;
    discovery::read_all(&console).await;
    Json(console.instances_view())
}

/// Keeps this instance's own report current.
pub async fn report_changes(console: Arc<Console>) {
    let (mut binding, mut audit) = (console.instances.binding.subscribe(), console.server.core().events().audit());
    loop {
        let change = state::next_event_or_output(&console, |event| matches!(event, Event::ApprovalsChanged));
        let lapse = state::first_lapse(&state::approvals(&console).await);
        console.refresh_report().await;
        tokio::time::sleep(REPORT_PAUSE).await;
        tokio::select! {
            () = change => {}
            () = lapse => {}
            _ = binding.changed() => {}
            _ = audit.changed() => {}
        }
    }
}
