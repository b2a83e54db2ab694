//! A topology as a Mermaid flowchart.

use super::Topology;
use super::edges::Confidence;
use crate::text::{self, line, list, put};

/// Beyond these a chart is unreadable, and too long for one answer.
const BOXES: usize = 40;
const ARROWS: usize = 150;

impl Topology {
    /// A Mermaid flowchart, without a code fence. A large fleet is drawn with equal hosts as one box.
    pub fn mermaid(&self) -> String {
        let nodes = &self.nodes;
        let small = nodes.len() <= BOXES && self.edges.len() <= ARROWS;
        let mut boxes = if small { Vec::from_iter((0..nodes.len()).map(|index| vec![index])) } else { self.tiers() };
        if boxes.len() > BOXES {
            boxes.sort_by_key(|members| std::cmp::Reverse(members.len()));
        }
        let hidden_hosts: usize = boxes.drain(BOXES.min(boxes.len())..).map(|members| members.len()).sum();

        let mut out = String::from("flowchart LR\n");
        let mut box_of = vec![None; nodes.len()];
        for (id, members) in boxes.iter().enumerate() {
            members.iter().for_each(|&member| box_of[member] = Some(id));
            let Some(node) = members.first().map(|&member| &nodes[member]) else { continue };
            let mut label = match members.len() {
                1 => Vec::from_iter([Some(node.target.clone()), node.hostname.clone()].into_iter().flatten()),
                count => vec![text::hosts(count), list(members.iter().map(|&member| &nodes[member].target), 2)],
            };
            label.dedup();
            label.extend(if node.reachable {
                node.roles.as_ref().map(|roles| roles.join(", "))
            } else {
                node.error.as_ref().map(|error| error.host_label().into())
            });
            put!(out, "  n{id}[\"{}\"]", Vec::from_iter(label.iter().map(|part| escape(part))).join("<br/>"));
        }

        let drawn = self.edges.iter().filter_map(|edge| {
            Some(((edge.kind, box_of[edge.from]?, box_of[edge.to]?, edge.port, edge.confidence), ()))
        });
        let mut arrows = text::group(drawn);
        arrows.sort_by_key(|((kind, ..), _)| *kind);
        for ((kind, from, to, port, confidence), edges) in arrows.iter().take(ARROWS) {
            let arrow = if *confidence == Confidence::High { "-->" } else { "-.->" };
            let port = port.map(|port| format!(" :{port}")).unwrap_or_default();
            let count = if edges.len() > 1 { format!(" x{}", edges.len()) } else { String::new() };
            put!(out, "  n{from} {arrow}|\"{kind}{port}{count}\"| n{to}");
        }
        let hidden_arrows = arrows.len().saturating_sub(ARROWS);
        if hidden_hosts + hidden_arrows > 0 {
            put!(out, "  more[\"not drawn: {}, {hidden_arrows} arrows\"]", text::hosts(hidden_hosts));
        }
        out
    }
}

/// Anything that Mermaid, HTML or Markdown could act on becomes a numeric entity.
fn escape(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " .,-".contains(c);
    line(text, 80).chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
