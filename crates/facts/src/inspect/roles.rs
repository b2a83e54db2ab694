//! What a host is for, judged by its command lines and ports.

use crate::inventory::{Inventory, Process};

/// A role, words that show it in a command line, and a port that shows it.
const ROLES: [(&str, &[&str], Option<u16>); 15] = [
    ("nginx", &["nginx"], None),
    ("reverse-proxy", &[], None),
    ("httpd", &["httpd", "apache2"], None),
    ("tomcat", &["tomcat", "catalina"], None),
    ("resin", &["resin", "weaver"], None),
    ("java", &["java "], None),
    ("mysql", &["mysqld", "mariadbd"], Some(3306)),
    ("redis", &["redis-server"], Some(6379)),
    ("postgresql", &["postgres"], Some(5432)),
    ("mongodb", &["mongod"], Some(27017)),
    ("container-host", &["dockerd"], None),
    ("kubernetes-node", &["kubelet"], None),
    ("elasticsearch", &["elasticsearch"], None),
    ("rabbitmq", &["rabbitmq"], None),
    ("ssh", &[], Some(22)),
];

/// The roles that command lines show. Takes the process list before it is cut.
pub fn named(processes: &[Process]) -> Vec<&'static str> {
    let commands = Vec::from_iter(processes.iter().map(|process| process.cmd.to_lowercase()));
    let is_used = |word: &&str| commands.iter().any(|command| command.contains(word));
    ROLES.into_iter().filter(|(_, words, _)| words.iter().any(is_used)).map(|(role, ..)| role).collect()
}

/// `None` when nothing that could show a role is known.
pub fn conclude(host: &Inventory, named: &[&'static str]) -> Option<Vec<&'static str>> {
    let ports = host.ports().unwrap_or_default();
    let probed = [
        ("nginx", host.nginx.is_some()),
        ("reverse-proxy", host.nginx.as_ref().is_some_and(|nginx| !nginx.upstreams.is_empty())),
        ("java", host.java.as_ref().is_some_and(|jvms| !jvms.is_empty())),
        ("container-host", host.containers.as_ref().is_some_and(|containers| !containers.is_empty())),
    ];
    let held = ROLES.into_iter().filter(|&(role, _, port)| {
        named.contains(&role) || probed.contains(&(role, true)) || port.is_some_and(|port| ports.contains(&port))
    });
    let roles: Vec<_> = held.map(|(role, ..)| role).collect();
    if !roles.is_empty() {
        return Some(roles);
    }
    (host.processes.is_some() || host.listening.is_some()).then(|| vec!["generic-host"])
}
