//! `listening_ports` and `network_interfaces`

use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;
use std::time::Duration;

use castellan_actors::Failure;
use castellan_facts::diag::ports::{self, Owners};
use castellan_facts::diag::{Assigned, assigned_addresses};
use castellan_system::blocking;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machine::{Machine, STEP_TIMEOUT, lines_of_words, local, off_thread, unless_late, unreadable};
use super::{DiagRules, Diagnostic, text};

/// Keeps the headings of `ls -l`, and the links to sockets.
const SOCKETS_ONLY: &str = r"LC_ALL=C sed -n -e '/^\/proc\/[0-9]*\/fd:$/p' -e 's/^[^>]*> socket:/socket:/p'";
const INTERFACES: &str = "/sys/class/net/";
const COUNTERS: [&str; 6] = ["rx_bytes", "tx_bytes", "rx_errors", "tx_errors", "rx_dropped", "tx_dropped"];
const IP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ListeningPorts {
    #[schemars(extend("enum" = ["all", "tcp", "udp"], "default" = "all"))]
    protocol: String,
    #[schemars(range(min = 1, max = 500), extend("default" = 100))]
    limit: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Listeners {
    listeners: Vec<Listener>,
    count: usize,
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct Listener {
    protocol: &'static str,
    address: IpAddr,
    port: u16,
    pid: Option<u32>,
    process: Option<String>,
}

impl Diagnostic for ListeningPorts {
    const NAME: &str = "listening_ports";
    type Output = Listeners;

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<Listeners, Failure> {
        let wanted =
            ports::TABLES.iter().filter(|(name, _)| self.protocol == "all" || name.starts_with(&self.protocol));
        let paths = Vec::from_iter(wanted.map(|(name, _)| format!("/proc/net/{name}")));
        let tables = machine.files_for(&paths, "local_address| 0A | 07 ").await?;
        if let Some(missing) = paths.iter().find(|path| !path.ends_with('6') && tables.get(path).is_none()) {
            return Err(unreadable(missing));
        }
        let mut listeners = blocking::run(move |_| ports::listeners(&tables)).await;
        let count = listeners.len();
        listeners.truncate(self.limit);

        let owners = unless_late(owners(machine).await)?.unwrap_or_default();
        let name_path = |pid: u32| format!("/proc/{pid}/comm");
        let pids = BTreeSet::from_iter(listeners.iter().filter_map(|listener| owners.of(listener)));
        let paths = Vec::from_iter(pids.into_iter().map(name_path));
        let names = machine.files(&paths).await?;
        let rows = listeners.iter().map(|listener| {
            let pid = owners.of(listener);
            let name = pid.and_then(|pid| names.get(&name_path(pid)));
            Listener {
                protocol: listener.protocol,
                address: listener.local.ip(),
                port: listener.local.port(),
                pid,
                process: name.map(|name| rules.cuts.name(name, text::MAX_PROCESS_CHARS)),
            }
        });
        Ok(Listeners { listeners: Vec::from_iter(rows), count, truncated: count > self.limit })
    }
}

/// Reads the descriptors' links without following any, since one may lead to a dead mount.
async fn owners(machine: &mut Machine<'_>) -> Result<Owners, Failure> {
    let Machine::There(shell) = machine else { return off_thread("finding owners", STEP_TIMEOUT, owners_here).await };
    // An open file's name must not start a line. BusyBox has no -q, and always hides control characters.
    let hide = if shell.probe("ls -q /dev/null", STEP_TIMEOUT).await?.succeeded { "q" } else { "" };
    let (directories, mut listing) = (shell.of_each_process(&["fd"]).await?, String::new());
    for directories in lines_of_words(directories) {
        // A directory gets its heading only if it is not the sole operand.
        let command = format!("LC_ALL=C ls -ln{hide} /dev/null {directories} 2>/dev/null | {SOCKETS_ONLY}");
        listing += &shell.probe(&command, STEP_TIMEOUT).await?.text.content;
    }
    Ok(blocking::run(move |_| Owners::parse(&listing)).await)
}

fn owners_here() -> Owners {
    let mut owners = Owners::default();
    for directory in local::expand("/proc/[0-9]*/fd") {
        let Some(pid) = directory.split('/').nth(2).and_then(|pid| pid.parse().ok()) else { continue };
        for link in
            fs::read_dir(&directory).into_iter().flatten().flatten().flat_map(|entry| fs::read_link(entry.path()))
        {
            owners.note(pid, &link.to_string_lossy());
        }
    }
    owners
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Interfaces {}

#[derive(Serialize, JsonSchema)]
pub struct InterfaceList {
    interfaces: Vec<Interface>,
    addresses_available: bool,
}

#[derive(Serialize, JsonSchema)]
struct Interface {
    name: String,
    state: Option<String>,
    mtu: Option<u64>,
    mac: Option<String>,
    rx_bytes: Option<u64>,
    tx_bytes: Option<u64>,
    rx_errors: Option<u64>,
    tx_errors: Option<u64>,
    rx_dropped: Option<u64>,
    tx_dropped: Option<u64>,
    addresses: Vec<Address>,
}

#[derive(Serialize, JsonSchema)]
struct Address {
    family: String,
    address: IpAddr,
    prefix_length: Option<u8>,
    scope: Option<String>,
}

impl Diagnostic for Interfaces {
    const NAME: &str = "network_interfaces";
    type Output = InterfaceList;

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<InterfaceList, Failure> {
        let counters = COUNTERS.map(|counter| format!("{INTERFACES}*/statistics/{counter}"));
        let paths =
            [&["operstate", "mtu", "address"].map(|file| format!("{INTERFACES}*/{file}"))[..], &counters].concat();
        let files = machine.files(&paths).await?;
        let listing = addresses(machine).await?;
        let names =
            BTreeSet::from_iter(files.0.keys().filter_map(|path| path.strip_prefix(INTERFACES)?.split('/').next()));
        if names.is_empty() {
            return Err(unreadable(INTERFACES));
        }
        let assigned = Vec::from_iter(assigned_addresses(listing.as_deref().unwrap_or_default()));
        let rows = names.into_iter().map(|name| {
            let path = |file: &str| format!("{INTERFACES}{name}/{file}");
            let word =
                |file| files.get(&path(file)).filter(|word| !word.is_empty()).map(|word| rules.cuts.name(word, 100));
            let [rx_bytes, tx_bytes, rx_errors, tx_errors, rx_dropped, tx_dropped] =
                COUNTERS.map(|counter| files.number(&path(&format!("statistics/{counter}"))));
            Interface {
                name: rules.cuts.name(name, 64),
                state: word("operstate"),
                mtu: files.number(&path("mtu")),
                mac: word("address"),
                rx_bytes,
                tx_bytes,
                rx_errors,
                tx_errors,
                rx_dropped,
                tx_dropped,
                addresses: assigned.iter().filter(|row| row.interface == name).map(|row| address(row, rules)).collect(),
            }
        });
        Ok(InterfaceList { interfaces: Vec::from_iter(rows), addresses_available: listing.is_some() })
    }
}

/// In `ip`'s one-line form, because BusyBox and older iproute2 have no JSON. An ordinary user's PATH may lack /sbin.
async fn addresses(machine: &mut Machine<'_>) -> Result<Option<String>, Failure> {
    for program in ["ip", "/sbin/ip"] {
        match unless_late(machine.run(program, &["-o", "address", "show"], IP_TIMEOUT).await)? {
            Some(finished) if finished.is_missing() => {}
            finished => {
                return Ok(finished.and_then(|finished| finished.output(program).ok()).map(|text| text.content));
            }
        }
    }
    Ok(None)
}

fn address(row: &Assigned<'_>, rules: &DiagRules) -> Address {
    let scope = row.scope.map(|scope| rules.cuts.name(scope, 50));
    Address { family: row.family.to_owned(), address: row.address, prefix_length: row.prefix_length, scope }
}
