//! A topology as text and JSON.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Graph, Node, Topology};
use crate::Report;
use crate::text::{self, GROUPS, NAMES, list, or_unknown, put};

fn headline(topology: &Topology) -> String {
    format!("ok topology nodes={} edges={} depth={}\n", topology.nodes.len(), topology.edges.len(), topology.depth)
}

pub(super) fn roles(node: &Node) -> String {
    or_unknown(node.roles.as_ref().map(|roles| roles.join(", ")))
}

pub(super) fn ports(node: &Node) -> String {
    or_unknown(node.ports.as_ref().map(|ports| if ports.is_empty() { "none".to_owned() } else { list(ports, 30) }))
}

#[derive(Serialize)]
struct View<'a> {
    ok: bool,
    #[serde(flatten)]
    graph: Graph<'a>,
}

impl Report for Topology {
    fn host_count(&self) -> usize {
        self.nodes.len()
    }

    fn view(&self, hosts: usize) -> impl Serialize {
        View { ok: true, graph: self.graph(hosts) }
    }

    fn full_text(&self) -> String {
        let mut out = headline(self);
        for (index, node) in self.nodes.iter().enumerate() {
            put!(out, "\n{}  ({})", node.target, or_unknown(node.hostname.as_ref()));
            if let Some(error) = &node.error {
                put!(out, "  !! {}: {error}", error.host_label());
            } else {
                put!(out, "  roles: {}\n  OS: {}\n  ports: {}", roles(node), or_unknown(node.os.as_ref()), ports(node));
            }
            let edges = self.edges_from(index);
            if !edges.is_empty() {
                put!(out, "  outbound:");
            }
            for edge in edges {
                let (kind, port, to) = (edge.kind, or_unknown(edge.port), &self.nodes[edge.to].target);
                let evidence = edge.evidence.first().map_or("", String::as_str);
                put!(out, "    ├── {kind} :{port} ──> {to}  [{}] {evidence}", edge.confidence);
            }
        }
        out.push('\n');
        text::notes(&mut out, &self.warnings);
        let edges = serde_json::to_string(&self.graph(self.nodes.len()).edges);
        put!(out, "edges (json):\n{}", edges.unwrap_or_default());
        out
    }

    fn folded_text(&self) -> String {
        let mut out = headline(self);
        let nodes = &self.nodes;
        text::fold_missed(&mut out, nodes.iter().filter_map(|node| Some((node.target.as_str(), node.error.as_ref()?))));
        text::notes(&mut out, &self.warnings);
        let mut tiers = self.tiers();
        tiers.retain(|members| members.iter().all(|&member| nodes[member].reachable));
        tiers.sort_by_key(Vec::len);
        let names = |members: &mut dyn Iterator<Item = &usize>, limit| {
            list(members.map(|&member| &nodes[member].target), limit)
        };
        // The smallest tiers are the odd hosts and the largest are the fleet's shape; any cut falls between.
        let hidden = GROUPS.min(tiers.len())..tiers.len().saturating_sub(5).max(GROUPS.min(tiers.len()));
        let hidden = Vec::from_iter(tiers.drain(hidden));
        for members in &tiers {
            let Some(node) = members.first().map(|&member| &nodes[member]) else { continue };
            put!(out, "== {}: {} ==", text::hosts(members.len()), names(&mut members.iter(), NAMES));
            put!(out, "  roles: {}  ports: {}", roles(node), ports(node));
            let edges = members.iter().flat_map(|&member| self.edges_from(member));
            let bundles = text::group(edges.map(|edge| ((edge.kind, edge.port, edge.confidence), edge)));
            for ((kind, port, confidence), edges) in bundles.iter().take(10) {
                let peers = BTreeSet::from_iter(edges.iter().map(|edge| edge.to));
                let evidence = edges.first().and_then(|edge| edge.evidence.first()).map_or("", String::as_str);
                let (port, peers, count) = (or_unknown(*port), names(&mut peers.iter(), 8), edges.len());
                put!(out, "  ├── {kind} :{port} ──> {peers}  [{confidence}] edges={count}, the first: {evidence}");
            }
            if bundles.len() > 10 {
                put!(out, "  ├── {} more kinds of edge are not shown", bundles.len() - 10);
            }
        }
        if !hidden.is_empty() {
            put!(out, "== {} more groups not shown: {} ==", hidden.len(), names(&mut hidden.iter().flatten(), NAMES));
        }
        out
    }
}
