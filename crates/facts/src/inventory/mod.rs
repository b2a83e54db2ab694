//! What is known about one host. `None` always means unknown; an empty list means there are none.

mod trouble;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Serialize, Serializer};

pub use self::trouble::*;
use crate::probe::Table;
use crate::{ErrorInfo, Profile, Reason};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    pub target: String,
    pub hostname: Option<String>,
    pub reachable: bool,
    #[serde(serialize_with = "error_as_text")]
    pub error: Option<ErrorInfo>,
    pub profiles: Vec<Profile>,
    /// What is wrong, the worst first.
    pub alerts: Vec<Alert>,
    pub os: Option<Os>,
    pub kernel: Option<String>,
    pub uptime: Option<String>,
    pub load: Option<[f64; 3]>,
    pub cores: Option<u64>,
    pub memory: Option<Memory>,
    pub disks: Option<Vec<Disk>>,
    /// Mount points that give an error or no answer when asked for their size.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stuck_mounts: Vec<String>,
    pub interfaces: Option<Vec<Interface>>,
    pub default_route: Option<String>,
    pub listening: Option<Vec<Listener>>,
    pub connections: Option<Vec<Connection>>,
    pub neighbors: Option<Vec<IpAddr>>,
    pub hosts: Option<Vec<HostsEntry>>,
    pub nameservers: Option<Vec<IpAddr>>,
    pub processes: Option<Vec<Process>>,
    pub services: Option<Vec<String>>,
    pub java: Option<Vec<Jvm>>,
    pub containers: Option<Vec<Container>>,
    pub nginx: Option<Nginx>,
    pub roles: Option<Vec<&'static str>>,
    #[serde(flatten)]
    pub triage: Option<Triage>,
    #[serde(flatten)]
    pub changes: Option<Changes>,
    /// The `config` profile's tables, by field.
    #[serde(flatten)]
    pub tables: BTreeMap<&'static str, Option<Table>>,
    /// Fields that are null because their probe failed, with the reason.
    pub unknown: BTreeMap<&'static str, Reason>,
    /// Fields that are null because the host has no such thing, with the reason.
    pub absent: BTreeMap<&'static str, String>,
    /// Fields that hold only a part of what there is, with the reason.
    pub partial: BTreeMap<&'static str, Reason>,
    /// The true length of each list that was cut.
    pub totals: BTreeMap<&'static str, usize>,
    pub warnings: Vec<String>,
}

impl Inventory {
    /// Sorted and distinct.
    pub(crate) fn ports(&self) -> Option<Vec<u16>> {
        let ports: BTreeSet<u16> = self.listening.as_ref()?.iter().map(|listener| listener.port).collect();
        Some(ports.into_iter().collect())
    }

    /// Each field that is unknown or partial, which of the two it is, and why.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = (&'static str, &'static str, &Reason)> {
        let unknown = self.unknown.iter().map(|(field, why)| (*field, "unknown", why));
        unknown.chain(self.partial.iter().map(|(field, why)| (*field, "partial", why)))
    }
}

pub(crate) fn error_as_text<S: Serializer>(error: &Option<ErrorInfo>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(ToString::to_string).serialize(serializer)
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Os {
    pub id: Option<String>,
    pub name: String,
    pub version: Option<String>,
}

impl std::fmt::Display for Os {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub total_mb: u64,
    pub used_mb: u64,
    pub available_mb: Option<u64>,
    pub used_pct: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Disk {
    pub fs: String,
    pub size: String,
    pub used: String,
    pub avail: String,
    pub use_pct: Option<u64>,
    pub mount: String,
}

impl Disk {
    /// From this share of its space or inodes on, a file system raises an alert.
    pub(crate) const FULL_PCT: u64 = 80;

    /// A device, or the root file system whatever it is.
    pub(crate) fn is_device(&self) -> bool {
        self.fs.starts_with('/') || (self.mount == "/" && self.fs != "rootfs")
    }

    /// One of those that come and go with sessions and containers.
    pub(crate) fn is_transient(&self) -> bool {
        !self.is_device() && ["tmpfs", "shm", "overlay", "none"].contains(&self.fs.as_str())
    }

    /// Snap packages, AppImages and optical discs are always full.
    pub(crate) fn is_image(&self) -> bool {
        self.mount.contains("/snap/") || self.mount.contains("/.mount_") || self.fs.starts_with("/dev/sr")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Interface {
    pub name: String,
    pub addrs: Vec<IpAddr>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Listener {
    pub proto: &'static str,
    pub address: IpAddr,
    pub port: u16,
    pub process: Option<String>,
}

impl Listener {
    pub(crate) fn accepts(&self, address: IpAddr, port: u16) -> bool {
        self.port == port && (self.address == address || self.address.is_unspecified())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Outbound,
    Inbound,
}

/// Established sockets to one service, or from one client to one local port.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    pub remote_ip: IpAddr,
    pub remote_port: u16,
    pub state: &'static str,
    pub process: Option<String>,
    /// `None` when this host alone cannot tell which side dialled.
    pub direction: Option<Direction>,
    pub local_port: u16,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HostsEntry {
    pub ip: IpAddr,
    pub names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Process {
    pub pid: u32,
    pub ppid: Option<u32>,
    pub user: String,
    pub cpu: Option<f64>,
    pub mem: Option<f64>,
    pub etime: Option<String>,
    pub cmd: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Jvm {
    pub pid: u32,
    pub main: Option<String>,
    pub args: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Container {
    pub id: String,
    pub image: String,
    pub name: String,
    pub status: String,
    pub ports: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Nginx {
    pub upstreams: Vec<Upstream>,
    pub proxies: Vec<String>,
    pub server_names: Vec<String>,
    /// Every `*_pass` directive with its argument, for the topology.
    #[serde(skip)]
    pub(crate) passes: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Upstream {
    pub name: String,
    pub servers: Vec<UpstreamServer>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UpstreamServer {
    pub host: String,
    pub port: Option<u16>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub down: bool,
}
