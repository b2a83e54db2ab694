//! Derives the edges between surveyed hosts, each with its evidence.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::peers::{Peer, Peers};
use crate::inventory::{Direction, Inventory};
use crate::parse::nginx::split_address;
use crate::text::{capped, endpoint, list};

const EVIDENCE: usize = 8;
/// Every pair of a pool's backends gets two edges, so larger pools get none.
const POOL: usize = 32;
const EDGES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "EdgeKind"))]
pub enum Kind {
    ReverseProxy,
    TcpClient,
    HostsAlias,
    SameUpstream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum Confidence {
    Medium,
    High,
}

/// `from` and `to` are positions in the fleet.
#[derive(Debug)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub kind: Kind,
    pub port: Option<u16>,
    pub confidence: Confidence,
    pub evidence: Vec<String>,
}

type Key = (usize, Kind, usize, Option<u16>);

struct Finder<'a> {
    hosts: &'a [Inventory],
    peers: Peers<'a>,
    edges: BTreeMap<Key, Edge>,
    /// How often evidence was found for an edge past the limit.
    unused_evidence: usize,
    warnings: Vec<String>,
}

/// The edges, ordered by source, and notes on what was left out.
pub fn find(hosts: &[Inventory], depth: u8) -> (Vec<Edge>, Vec<String>) {
    let mut finder =
        Finder { hosts, peers: Peers::new(hosts), edges: BTreeMap::new(), unused_evidence: 0, warnings: Vec::new() };
    // The strongest evidence goes first, so that it is the weakest that the limit cuts.
    for pass in [Finder::proxies, Finder::connections, Finder::aliases] {
        (0..hosts.len()).for_each(|from| pass(&mut finder, from));
    }
    if depth >= 2 {
        finder.pools();
    }
    let Finder { peers, edges, unused_evidence, mut warnings, .. } = finder;
    if !peers.ambiguous.is_empty() {
        warnings.push(format!("no edge leads to what several hosts share: {}", list(&peers.ambiguous, 20)));
    }
    if unused_evidence > 0 {
        warnings.push(format!("only the first {EDGES} edges are kept; {unused_evidence} more links were seen"));
    }
    let edges = edges.into_values().map(|edge| Edge { evidence: capped(edge.evidence, EVIDENCE), ..edge });
    (edges.collect(), warnings)
}

impl Finder<'_> {
    fn add(&mut self, key: Key, confidence: Confidence, evidence: impl IntoIterator<Item = String>) {
        if self.edges.len() >= EDGES && !self.edges.contains_key(&key) {
            self.unused_evidence += 1;
            return;
        }
        let (from, kind, to, port) = key;
        let edge = self.edges.entry(key).or_insert(Edge { from, to, kind, port, confidence, evidence: Vec::new() });
        edge.confidence = confidence.max(edge.confidence);
        for item in evidence {
            if !edge.evidence.contains(&item) {
                edge.evidence.push(item);
            }
        }
    }

    /// A listener bound to loopback, or to another of the peer's addresses, confirms nothing.
    fn listens(&self, peer: Peer, port: u16) -> Option<String> {
        let host = &self.hosts[peer.index];
        let own = peer.ip.filter(|ip| host.interfaces.iter().flatten().any(|interface| interface.addrs.contains(ip)));
        let listens = host.listening.iter().flatten().any(|listener| match own {
            Some(ip) => listener.accepts(ip, port),
            None => listener.port == port && !listener.address.is_loopback(),
        });
        listens.then(|| format!("peer listens on {port}"))
    }

    fn proxy(&mut self, from: usize, name: &str, port: Option<u16>, evidence: String) {
        let Some(peer) = self.peers.by_name(from, name) else { return };
        let confidence = if peer.guessed { Confidence::Medium } else { Confidence::High };
        let doubt = peer.guessed.then(|| "matched by short name only".to_owned());
        let evidence = [Some(evidence), port.and_then(|port| self.listens(peer, port)), doubt];
        self.add((from, Kind::ReverseProxy, peer.index, port), confidence, evidence.into_iter().flatten());
    }

    fn proxies(&mut self, from: usize) {
        let Some(nginx) = &self.hosts[from].nginx else { return };
        for upstream in &nginx.upstreams {
            for server in upstream.servers.iter().filter(|server| !server.down) {
                let evidence =
                    format!("nginx upstream \"{}\" -> {}", upstream.name, endpoint(&server.host, server.port));
                self.proxy(from, &server.host, server.port.or(Some(80)), evidence);
            }
        }
        let upstreams: HashSet<String> = nginx.upstreams.iter().map(|upstream| upstream.name.to_lowercase()).collect();
        for (directive, url) in &nginx.passes {
            let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
            let authority = rest.split(['/', '?']).next().unwrap_or(rest);
            // `http://app:8080$request_uri` names its host; `http://app$suffix` does not.
            let authority =
                ["$request_uri", "$uri"].iter().fold(authority, |text, tail| text.split(tail).next().unwrap_or(text));
            let (name, port) = split_address(authority);
            if !name.contains('$') && !upstreams.contains(&name.to_lowercase()) {
                let default = match scheme {
                    "http" => Some(80),
                    "https" => Some(443),
                    _ => None,
                };
                self.proxy(from, name, port.or(default), format!("{directive} {url}"));
            }
        }
    }

    fn connections(&mut self, from: usize) {
        for connection in self.hosts[from].connections.iter().flatten() {
            if connection.direction == Some(Direction::Inbound) {
                continue;
            }
            let (ip, port) = (connection.remote_ip, connection.remote_port);
            let Some(peer) = self.peers.by_address(from, ip).filter(|peer| self.hosts[peer.index].reachable) else {
                continue;
            };
            let listens = self.listens(peer, port);
            let confidence = match (&listens, connection.direction) {
                (Some(_), _) => Confidence::High,
                (None, Some(_)) => Confidence::Medium,
                (None, None) => continue,
            };
            let process = connection.process.as_ref().map(|process| format!(" ({process})")).unwrap_or_default();
            let evidence = format!("ESTABLISHED {}{process}", endpoint(ip, Some(port)));
            let key = (from, Kind::TcpClient, peer.index, Some(port));
            self.add(key, confidence, [evidence].into_iter().chain(listens));
        }
    }

    fn aliases(&mut self, from: usize) {
        for entry in self.hosts[from].hosts.iter().flatten() {
            if let Some(peer) = self.peers.by_address(from, entry.ip) {
                let evidence = format!("/etc/hosts: {} {}", entry.ip, entry.names.join(" "));
                self.add((from, Kind::HostsAlias, peer.index, None), Confidence::Medium, [evidence]);
            }
        }
    }

    fn pools(&mut self) {
        let mut pools: BTreeMap<_, BTreeSet<usize>> = BTreeMap::new();
        for &(proxy, _, backend, port) in self.edges.keys().filter(|(_, kind, ..)| *kind == Kind::ReverseProxy) {
            pools.entry((proxy, port)).or_default().insert(backend);
        }
        for ((proxy, _), backends) in pools {
            let proxy = &self.hosts[proxy].target;
            if backends.len() > POOL {
                let count = backends.len();
                self.warnings
                    .push(format!("{proxy} has {count} backends on one port, too many for same_upstream edges"));
                continue;
            }
            for &from in &backends {
                for &to in backends.iter().filter(|&&to| to != from) {
                    let evidence = format!("both serve upstream of {proxy}");
                    self.add((from, Kind::SameUpstream, to, None), Confidence::Medium, [evidence]);
                }
            }
        }
    }
}
