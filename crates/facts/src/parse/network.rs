//! Addresses, routes, neighbours and name resolution.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{columns, name, non_empty};
use crate::inventory::{HostsEntry, Interface};
use crate::text::{capped, group};

/// An address without its brackets, zone or prefix length. IPv4 mapped into IPv6 becomes IPv4.
pub fn address(word: &str) -> Option<IpAddr> {
    let bare = word.split(['%', '/']).next()?.trim_matches(['[', ']']);
    bare.parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// Whether another host could mean this one by the address.
pub fn is_routable(ip: IpAddr) -> bool {
    let local = match ip {
        IpAddr::V4(ip) => ip.is_link_local() || ip.is_broadcast(),
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip.segments()[0] == 0xfe00,
    };
    !(local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast())
}

fn interfaces(pairs: Vec<(&str, IpAddr)>) -> Option<Vec<Interface>> {
    let routable = non_empty(pairs)?.into_iter().filter(|(_, ip)| is_routable(*ip));
    let interfaces = group(routable).into_iter().map(|(interface, mut addrs)| {
        addrs.sort_unstable();
        addrs.dedup();
        Interface { name: name(interface), addrs }
    });
    Some(interfaces.collect())
}

/// A row of `ip -o address`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assigned<'a> {
    pub interface: &'a str,
    /// `inet` or `inet6`.
    pub family: &'a str,
    pub address: IpAddr,
    pub prefix_length: Option<u8>,
    pub scope: Option<&'a str>,
}

pub fn assigned_addresses(output: &str) -> impl Iterator<Item = Assigned<'_>> {
    output.lines().filter_map(|line| {
        let ([_, interface, family @ ("inet" | "inet6"), ip], rest) = columns(line)? else { return None };
        let after = |label: &str| rest.split_whitespace().skip_while(|word| *word != label).nth(1);
        // On a point-to-point link the prefix length follows the peer's address.
        let prefix_length = after("peer").unwrap_or(ip).split_once('/').and_then(|(_, length)| length.parse().ok());
        Some(Assigned { interface, family, address: address(ip)?, prefix_length, scope: after("scope") })
    })
}

pub fn ip_addr(output: &str) -> Option<Vec<Interface>> {
    interfaces(assigned_addresses(output).map(|row| (row.interface, row.address)).collect())
}

/// Both `inet 192.0.2.1` and the older `inet addr:192.0.2.1`.
pub fn ifconfig(output: &str) -> Option<Vec<Interface>> {
    let mut current = "";
    let mut pairs = Vec::new();
    for line in output.lines() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("inet" | "inet6") => {
                let ip = words.take(2).find_map(|word| address(word.trim_start_matches("addr:")));
                pairs.extend(ip.map(|ip| (current, ip)));
            }
            Some(label) if !line.starts_with(char::is_whitespace) => current = label.split(':').next().unwrap_or(label),
            _ => {}
        }
    }
    interfaces(pairs)
}

/// `/proc/net/fib_trie` and `/proc/net/if_inet6`. The former names no interfaces, so its addresses go under `?`.
pub fn proc_addresses(output: &str) -> Option<Vec<Interface>> {
    let mut leaf = None;
    let mut pairs = Vec::new();
    for line in output.lines().map(str::trim) {
        if let Some(ip) = line.strip_prefix("|-- ") {
            leaf = address(ip);
        } else if line == "/32 host LOCAL" {
            pairs.extend(leaf.map(|ip| ("?", ip)));
        } else if let Some(([hex, _, _, _, _, interface], _)) = columns(line).filter(|(words, _)| words[0].len() == 32)
        {
            pairs.extend(u128::from_str_radix(hex, 16).ok().map(|bits| (interface, Ipv6Addr::from(bits).into())));
        }
    }
    interfaces(pairs)
}

pub fn ip_route(output: &str) -> Option<String> {
    output.lines().map(str::trim).find(|line| line.starts_with("default ")).map(name)
}

pub fn proc_route(output: &str) -> Option<String> {
    output.lines().find_map(|line| {
        let ([interface, "00000000", gateway, _, _, _, _, "00000000"], _) = columns(line)? else { return None };
        Some(match Ipv4Addr::from(u32::from_str_radix(gateway, 16).ok()?.to_le_bytes()) {
            Ipv4Addr::UNSPECIFIED => format!("default dev {}", name(interface)),
            gateway => format!("default via {gateway} dev {}", name(interface)),
        })
    })
}

/// `ip neigh` or `/proc/net/arp`, without the entries that never answered.
pub fn neighbors(output: &str) -> Vec<IpAddr> {
    let silent = |line: &str| ["FAILED", "INCOMPLETE", "00:00:00:00:00:00"].iter().any(|mark| line.contains(mark));
    output.lines().filter(|line| !silent(line)).filter_map(|line| address(line.split_whitespace().next()?)).collect()
}

pub fn hosts(output: &str) -> Vec<HostsEntry> {
    const NAMES_OF_AN_ADDRESS: usize = 35;
    let entries = output.lines().filter_map(|line| {
        let mut words = line.trim_start_matches('\u{feff}').split('#').next()?.split_whitespace();
        let ip = address(words.next()?).filter(|ip| is_routable(*ip))?;
        Some(HostsEntry { ip, names: non_empty(capped(words.map(name), NAMES_OF_AN_ADDRESS))? })
    });
    entries.collect()
}

pub fn nameservers(output: &str) -> Vec<IpAddr> {
    let rows = output.lines().filter_map(columns);
    rows.filter(|([keyword, _], _)| *keyword == "nameserver").filter_map(|([_, ip], _)| address(ip)).collect()
}
