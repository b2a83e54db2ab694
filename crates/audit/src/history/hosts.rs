//! Which host a record is about, however its caller named it.

use std::collections::HashMap;
use std::net::IpAddr;

use castellan_policy::Target;
use castellan_policy::wildcard::Syntax;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::fields::Fields;
use super::row::Tables;
use super::{EntryKind, EntryStatus};

use crate::{AuditResult, RecordedHost};

/// A host as one record names it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct HostRef {
    /// The host's own name if `is_verified`, and else what the caller wrote.
    name: String,
    address: String,
    hostname: String,
    is_verified: bool,
    status: Option<EntryStatus>,
}

impl HostRef {
    pub fn all_of(fields: &Fields) -> Vec<Self> {
        let hostname = fields.hostname.clone().unwrap_or_default();
        if !fields.hosts.is_empty() {
            let verified = |host: &RecordedHost| {
                let (name, address) = (host.name.clone(), host.address.clone());
                let status = match host.outcome.as_deref().filter(|_| fields.result == AuditResult::Error) {
                    Some("applied") => Some(EntryStatus::Ok),
                    Some("rolled_back") => Some(EntryStatus::RolledBack),
                    Some("failed") => Some(EntryStatus::Failed),
                    _ => None,
                };
                Self { name, address, hostname: hostname.clone(), is_verified: true, status }
            };
            return fields.hosts.iter().map(verified).collect();
        }
        let is_of_agent = fields.kind() == EntryKind::Agent || fields.gateway.as_deref() == Some("agents");
        let names = fields.target.iter().filter(|_| !is_of_agent).flat_map(|target| target.split(", "));
        let names =
            names.filter(|name| !name.is_empty() && !name.starts_with(['@', '!']) && !name.contains(['*', '?']));
        names
            .map(|name| Self { name: Target::parse(name).to_string(), hostname: hostname.clone(), ..Self::default() })
            .collect()
    }

    fn is_by_address(&self) -> bool {
        !self.is_verified && self.name.parse::<IpAddr>().is_ok()
    }
}

/// One way in which records name a host.
#[derive(Debug, Clone)]
pub(super) struct Mention {
    /// The host's place in [`Hosts::names`].
    pub host: usize,
    pub address: String,
    /// What an older record, which has only an address, says that the host calls itself.
    hostname: String,
    /// How a change that failed has left this host.
    pub status: Option<EntryStatus>,
}

/// How the last attempt on a host went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Contact {
    pub at: Timestamp,
    pub reached: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Hosts {
    pub names: Vec<String>,
    /// For each file, and each list of hosts in its tables.
    pub mentions: Vec<Vec<Vec<Mention>>>,
}

/// A key with two values has none.
#[derive(Default)]
struct Unique<'a>(HashMap<&'a str, Option<&'a str>>);

impl<'a> Unique<'a> {
    fn add(&mut self, key: &'a str, value: &'a str) {
        if !key.is_empty() && !value.is_empty() {
            self.0.entry(key).or_insert(Some(value)).take_if(|known| *known != value);
        }
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).copied().flatten()
    }
}

impl Hosts {
    /// A record that lacks a host's name or its address gets it from the others, if they all agree.
    pub fn resolve(files: &[&Tables]) -> Self {
        let all = || files.iter().flat_map(|tables| &tables.hosts.values).flatten();
        let [mut name_at, mut address_of, mut name_of_hostname] = <[Unique; 3]>::default();
        for host in all().filter(|host| !host.is_by_address()) {
            address_of.add(&host.name, &host.address);
            if !Target::parse(&host.name).is_direct() {
                name_at.add(&host.address, &host.name);
                name_of_hostname.add(&host.hostname, &host.name);
            }
        }
        // Clones and containers share a hostname, so it ties an address to a name only if no other address has it.
        let mut address_of_hostname = Unique::default();
        for host in all() {
            address_of_hostname.add(&host.hostname, if host.is_by_address() { &host.name } else { &host.address });
        }
        for host in all().filter(|host| host.is_by_address() && !host.hostname.starts_with("localhost")) {
            let name = address_of_hostname.get(&host.hostname).and(name_of_hostname.get(&host.hostname));
            if let Some(name) = name.filter(|_| name_at.get(&host.name).is_none()) {
                name_at.add(&host.name, name);
                address_of.add(name, &host.name);
            }
        }

        let (mut hosts, mut numbers) = (Self::default(), HashMap::new());
        let mut mention = |host: &HostRef| {
            let (name, address, hostname) = match host {
                _ if host.is_verified => (&*host.name, &*host.address, ""),
                _ if host.is_by_address() => {
                    (name_at.get(&host.name).unwrap_or(&host.name), &*host.name, &*host.hostname)
                }
                _ => (&*host.name, address_of.get(&host.name).unwrap_or_default(), ""),
            };
            let number = *numbers.entry(name.to_owned()).or_insert_with(|| {
                hosts.names.push(name.to_owned());
                hosts.names.len() - 1
            });
            Mention { host: number, address: address.to_owned(), hostname: hostname.to_owned(), status: host.status }
        };
        let mut mentions = Vec::new();
        for tables in files {
            mentions.push(tables.hosts.values.iter().map(|list| list.iter().map(&mut mention).collect()).collect());
        }
        Self { mentions, ..hosts }
    }

    pub fn of(&self, file: usize, list: u32) -> &[Mention] {
        self.mentions.get(file).and_then(|lists| lists.get(list as usize)).map_or(&[], Vec::as_slice)
    }

    pub fn name(&self, mention: &Mention) -> &str {
        self.names.get(mention.host).map_or("", String::as_str)
    }

    /// Whether it fits one of `patterns` and none that starts with `!`. A name without a route is looked for on all.
    pub fn fits(&self, mention: &Mention, patterns: &[String]) -> bool {
        let name = self.name(mention);
        let bare = Target::parse(name).bare_name();
        let fits = |pattern: &str| {
            let (on_route, pattern) = match pattern.strip_prefix("bastion:") {
                Some(bare) => (!Target::parse(name).is_direct(), bare.to_lowercase()),
                None => (true, pattern.to_lowercase()),
            };
            let is_named = |text: &str| !text.is_empty() && Syntax::OpenSsh.matches(&pattern, &text.to_lowercase());
            on_route && [name, bare, &mention.address, &mention.hostname].into_iter().any(is_named)
        };
        let mut wanted = patterns.iter().filter(|pattern| !pattern.starts_with('!')).peekable();
        (wanted.peek().is_none() || wanted.any(|pattern| fits(pattern)))
            && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(fits)
    }
}
