//! Finds the surveyed host that an address or a name stands for.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use crate::inventory::Inventory;
use crate::parse::network::{address, is_routable};

/// Bridges whose addresses mean something only on their own host.
const HOST_ONLY: [&str; 8] = ["docker", "virbr", "cni", "podman", "lxcbr", "lxdbr", "kube-ipvs", "nodelocaldns"];

#[derive(Clone, Copy)]
pub struct Peer {
    pub index: usize,
    /// The address it was found by, if any.
    pub ip: Option<IpAddr>,
    /// A qualified name matched only by its first label: `api.example.com` need not be the host `api`.
    pub guessed: bool,
}

type Owners<K> = HashMap<K, Vec<usize>>;

fn add<K: std::hash::Hash + Eq>(owners: &mut Owners<K>, key: K, index: usize) {
    let owners = owners.entry(key).or_default();
    if owners.last() != Some(&index) {
        owners.push(index);
    }
}

#[derive(Default)]
pub struct Peers<'a> {
    hosts: &'a [Inventory],
    target_addresses: Owners<IpAddr>,
    interface_addresses: Owners<IpAddr>,
    names: Owners<String>,
    first_labels: Owners<String>,
    /// What was referred to but belongs to several hosts.
    pub ambiguous: BTreeSet<String>,
}

impl<'a> Peers<'a> {
    pub fn new(hosts: &'a [Inventory]) -> Self {
        let mut peers = Self { hosts, ..Self::default() };
        for (index, host) in hosts.iter().enumerate() {
            let routed = ["ssh:", "bastion:", "spawn:"].iter().find_map(|route| host.target.strip_prefix(route));
            for name in [Some(routed.unwrap_or(&host.target)), host.hostname.as_deref()].into_iter().flatten() {
                if let Ok(ip) = name.parse::<IpAddr>() {
                    add(&mut peers.target_addresses, ip.to_canonical(), index);
                    continue;
                }
                if let Some((label, _)) = name.split_once('.') {
                    add(&mut peers.first_labels, label.to_lowercase(), index);
                }
                add(&mut peers.names, name.to_lowercase(), index);
            }
            for interface in host.interfaces.iter().flatten().filter(|interface| !is_host_only(&interface.name)) {
                interface.addrs.iter().for_each(|&ip| add(&mut peers.interface_addresses, ip, index));
            }
        }
        peers
    }

    pub fn by_address(&mut self, from: usize, ip: IpAddr) -> Option<Peer> {
        let own = self.hosts[from].interfaces.iter().flatten().any(|interface| interface.addrs.contains(&ip));
        if own || !is_routable(ip) {
            return None;
        }
        let owners = self.target_addresses.get(&ip).or_else(|| self.interface_addresses.get(&ip))?;
        let index = sole(owners, from, &ip.to_string(), &mut self.ambiguous)?;
        Some(Peer { index, ip: Some(ip), guessed: false })
    }

    /// Resolves as the host `from` would: by its own `/etc/hosts` first.
    pub fn by_name(&mut self, from: usize, name: &str) -> Option<Peer> {
        let name = name.trim_end_matches('.').to_lowercase();
        let mut entries = self.hosts[from].hosts.iter().flatten();
        let listed =
            || entries.find(|entry| entry.names.iter().any(|n| n.eq_ignore_ascii_case(&name))).map(|entry| entry.ip);
        if let Some(ip) = address(&name).or_else(listed) {
            return self.by_address(from, ip);
        }
        let label = name.split('.').next()?.to_owned();
        if label == "localhost" {
            return None;
        }
        let (owners, guessed) = match self.names.get(&name).or_else(|| self.first_labels.get(&name)) {
            Some(owners) => (owners, false),
            None => (self.names.get(&label)?, true),
        };
        Some(Peer { index: sole(owners, from, &name, &mut self.ambiguous)?, ip: None, guessed })
    }
}

fn sole(owners: &[usize], from: usize, what: &str, ambiguous: &mut BTreeSet<String>) -> Option<usize> {
    match owners {
        _ if owners.contains(&from) => None,
        [owner] => Some(*owner),
        _ => {
            ambiguous.insert(what.to_owned());
            None
        }
    }
}

fn is_host_only(interface: &str) -> bool {
    let docker_network =
        interface.strip_prefix("br-").is_some_and(|id| id.len() == 12 && id.chars().all(|c| c.is_ascii_hexdigit()));
    docker_network || HOST_ONLY.iter().any(|prefix| interface.starts_with(prefix))
}
