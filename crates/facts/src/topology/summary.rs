//! A topology within a limit. Hosts that talk to the same peers share a line.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::Topology;
use super::edges::Kind;
use super::report::{ports, roles};
use crate::summary::{Entry, HostData, Page, Summary};
use crate::text::{group, hosts};

impl Summary for Topology {
    fn page(&self) -> Page {
        let mut page = Page::new(format!("topology, {}: {} links", hosts(self.nodes.len()), self.edges.len()));
        page.missed(self.nodes.iter().filter_map(|node| Some((node.target.as_str(), node.error.as_ref()?))));
        page.facts("notes", self.warnings.iter().map(|warning| Entry::note(warning)));
        let aliased =
            BTreeSet::from_iter(self.edges.iter().filter(|edge| edge.kind == Kind::HostsAlias).map(|edge| edge.to));
        let bundles = (0..self.nodes.len()).flat_map(|from| {
            let kinds = group(self.edges_from(from).iter().map(|edge| ((edge.kind, edge.port, edge.confidence), edge)));
            let is_aliased = aliased.contains(&from);
            kinds.into_iter().map(move |(kind, edges)| {
                // Hosts with the same /etc/hosts differ only in having no edge to themselves.
                let itself = (kind.0 == Kind::HostsAlias && is_aliased).then_some(from);
                ((kind, BTreeSet::from_iter(edges.iter().map(|edge| edge.to).chain(itself))), edges)
            })
        });
        let links = group(bundles).into_iter().map(|(((kind, port, confidence), _), bundles)| {
            let port = port.map(|port| format!(" :{port}")).unwrap_or_default();
            let sources = bundles.iter().map(|edges| &self.nodes[edges[0].from].target);
            // Evidence names an address, so each peer has its own.
            let evidence =
                BTreeMap::from_iter(bundles.iter().rev().flatten().map(|edge| (edge.to, edge.evidence.first())));
            let peers = evidence.into_iter().map(|(peer, evidence)| {
                let evidence = evidence.map(|evidence| format!(" ({evidence})")).unwrap_or_default();
                format!("-> {}{evidence}", self.nodes[peer].target)
            });
            Entry::new(format!("{kind}{port} [{confidence}] from"), sources).with_lines(peers)
        });
        page.trouble("kinds of link", links);
        let reached = self.nodes.iter().filter(|node| node.reachable);
        let tiers = group(reached.map(|node| (format!("roles {}; ports {}", roles(node), ports(node)), &node.target)));
        page.facts("groups of hosts", tiers.into_iter().map(|(title, members)| Entry::new(title, members)));
        page
    }

    fn hosts(&self) -> Vec<HostData<'_>> {
        let host = |(index, node): (usize, _)| {
            let mut data = json!(node);
            data["edges"] = self.edges_from(index).iter().map(|edge| json!(self.named(edge))).collect();
            let node = &self.nodes[index];
            HostData::new(&node.target, node.error.as_ref(), true, &data)
        };
        self.nodes.iter().enumerate().map(host).collect()
    }
}
