//! A topology within a limit. Hosts that talk to the same peers share a line.

use std::collections::BTreeSet;

use serde_json::json;

use super::Topology;
use super::report::{ports, roles};
use crate::summary::{Entry, HostData, Page, Summary};
use crate::text::{group, hosts};

impl Summary for Topology {
    fn page(&self) -> Page {
        let mut page = Page::new(format!("topology, {}: {} links", hosts(self.nodes.len()), self.edges.len()));
        page.missed(self.nodes.iter().filter_map(|node| Some((node.target.as_str(), node.error.as_ref()?))));
        page.facts("notes", self.warnings.iter().map(|warning| Entry::note(warning)));
        let bundles = (0..self.nodes.len()).flat_map(|from| {
            let kinds = group(self.edges_from(from).iter().map(|edge| ((edge.kind, edge.port, edge.confidence), edge)));
            kinds
                .into_iter()
                .map(|(kind, edges)| ((kind, BTreeSet::from_iter(edges.iter().map(|edge| edge.to))), edges[0]))
        });
        let links = group(bundles).into_iter().map(|(((kind, port, confidence), peers), firsts)| {
            let port = port.map(|port| format!(" :{port}")).unwrap_or_default();
            let evidence = firsts[0].evidence.first().map(|evidence| format!(" ({evidence})")).unwrap_or_default();
            let sources = firsts.iter().map(|edge| &self.nodes[edge.from].target);
            let peers = peers.iter().map(|&peer| format!("-> {}", self.nodes[peer].target));
            Entry::new(format!("{kind}{port} [{confidence}]{evidence} from"), sources).with_lines(peers)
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
