//! Which surveyed host talks to which, and how we know.

mod edges;
mod mermaid;
mod peers;
mod report;
mod summary;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use serde::Serialize;

use self::edges::{Confidence, Edge, Kind};
use crate::inspect::InspectReport;
use crate::inventory::{Inventory, error_as_text};
use crate::report::{cap_warnings, first};
use crate::text::{NAMES, group, list};
use crate::{ErrorInfo, Profile};

#[derive(Debug)]
pub struct Topology {
    nodes: Vec<Node>,
    /// Ordered by source.
    edges: Vec<Edge>,
    warnings: Vec<String>,
    profiles: Vec<Profile>,
    depth: u8,
    duration_ms: u64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "TopologyNode"))]
struct Node {
    target: String,
    hostname: Option<String>,
    reachable: bool,
    #[serde(serialize_with = "error_as_text")]
    #[cfg_attr(feature = "typescript", ts(as = "Option<String>"))]
    error: Option<ErrorInfo>,
    roles: Option<Vec<&'static str>>,
    os: Option<String>,
    kernel: Option<String>,
    uptime: Option<String>,
    load: Option<[f64; 3]>,
    cores: Option<u64>,
    memory_used_pct: Option<u64>,
    ports: Option<Vec<u16>>,
    ips: Option<Vec<IpAddr>>,
    services: Option<usize>,
    processes: Option<usize>,
    containers: Option<usize>,
}

impl From<Inventory> for Node {
    fn from(host: Inventory) -> Self {
        let count = |field, kept: Option<usize>| host.totals.get(field).copied().or(kept);
        Self {
            services: count("services", host.services.as_ref().map(Vec::len)),
            processes: count("processes", host.processes.as_ref().map(Vec::len)),
            containers: count("containers", host.containers.as_ref().map(Vec::len)),
            ports: host.ports(),
            ips: host.interfaces.map(|all| all.into_iter().flat_map(|interface| interface.addrs).collect()),
            target: host.target,
            hostname: host.hostname,
            reachable: host.reachable,
            error: host.error,
            roles: host.roles,
            os: host.os.map(|os| os.to_string()),
            kernel: host.kernel,
            uptime: host.uptime,
            load: host.load,
            cores: host.cores,
            memory_used_pct: host.memory.map(|memory| memory.used_pct),
        }
    }
}

impl Topology {
    /// Takes the report of an [`InspectPlan::for_topology`](crate::inspect::InspectPlan::for_topology).
    pub fn new(survey: InspectReport, depth: u8) -> Self {
        let (edges, notes) = edges::find(&survey.inventories, depth);
        let mut warnings = survey.warnings;
        warnings.extend(notes);
        let blind_spots =
            survey.inventories.iter().flat_map(|host| blind_spots(host).into_iter().map(|spot| (spot, &host.target)));
        warnings.extend(group(blind_spots).into_iter().map(|(spot, hosts)| format!("{}: {spot}", list(hosts, NAMES))));
        Self {
            nodes: survey.inventories.into_iter().map(Node::from).collect(),
            edges,
            warnings: cap_warnings(warnings),
            profiles: survey.plan.profiles.known,
            depth,
            duration_ms: survey.duration_ms,
        }
    }

    /// The first `hosts` nodes, and the edges that start at them.
    pub fn graph(&self, hosts: usize) -> Graph<'_> {
        let edges = self.edges.iter().take_while(|edge| edge.from < hosts).map(|edge| self.named(edge));
        Graph {
            nodes: first(&self.nodes, hosts),
            edges: edges.collect(),
            warnings: &self.warnings,
            profiles: &self.profiles,
            duration_ms: Some(self.duration_ms),
        }
    }

    fn named<'a>(&'a self, edge: &'a Edge) -> NamedEdge<'a> {
        NamedEdge {
            from: &self.nodes[edge.from].target,
            to: &self.nodes[edge.to].target,
            kind: edge.kind,
            port: edge.port,
            confidence: edge.confidence,
            evidence: &edge.evidence,
        }
    }

    fn edges_from(&self, node: usize) -> &[Edge] {
        &self.edges
            [self.edges.partition_point(|edge| edge.from < node)..self.edges.partition_point(|edge| edge.from <= node)]
    }

    /// Hosts with the same roles, ports and outgoing edges' ports, which are treated as one when folding.
    fn tiers(&self) -> Vec<Vec<usize>> {
        let keyed = self.nodes.iter().enumerate().map(|(index, node)| {
            let dials = self.edges_from(index).iter().filter_map(|edge| Some((edge.kind, edge.port?)));
            ((node.reachable, &node.roles, &node.ports, std::collections::BTreeSet::from_iter(dials)), index)
        });
        group(keyed).into_iter().map(|(_, members)| members).collect()
    }
}

/// Why edges of this host may be missing.
fn blind_spots(host: &Inventory) -> Vec<String> {
    if let Some(error) = &host.error {
        return vec![format!("{} ({}), so edges may be missing", error.host_label(), error.code)];
    }
    let gaps = ["interfaces", "listening", "connections", "hosts", "nginx"].into_iter().filter_map(|field| {
        let partial = host.partial.contains_key(field) || host.totals.contains_key(field);
        let state = if host.unknown.contains_key(field) { "unknown" } else { partial.then_some("partial")? };
        Some(format!("{field} {state}, so edges may be missing"))
    });
    gaps.collect()
}

/// An edge with targets in place of positions.
#[derive(Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "TopologyEdge"))]
struct NamedEdge<'a> {
    from: &'a str,
    to: &'a str,
    #[serde(rename = "type")]
    kind: Kind,
    port: Option<u16>,
    confidence: Confidence,
    evidence: &'a [String],
}

/// The default stands for no survey.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Graph<'a> {
    nodes: &'a [Node],
    edges: Vec<NamedEdge<'a>>,
    warnings: &'a [String],
    #[cfg_attr(feature = "typescript", ts(as = "Vec<String>"))]
    profiles: &'a [Profile],
    duration_ms: Option<u64>,
}
