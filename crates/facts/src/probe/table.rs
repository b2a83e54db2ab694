//! Every probe: its command, its fallbacks, and the parser of each.

use std::net::IpAddr;

use crate::inventory::{Container, Disk, HostsEntry, Interface, Jvm, Memory, Nginx, Os, Process};
use crate::parse::sockets::State::{Established, Listening};
use crate::parse::sockets::{self, Socket};
use crate::parse::{network, nginx, system, workloads};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Probe {
    Hostname,
    OsRelease,
    Kernel,
    Uptime,
    Loadavg,
    Nproc,
    Memory,
    Disk,
    Addr,
    Route,
    Listen,
    Conns,
    Neigh,
    Hosts,
    Resolv,
    Ps,
    Services,
    NginxConf,
    Jps,
    DockerPs,
}

#[derive(Debug)]
pub enum Fact {
    Hostname(String),
    Os(Os),
    Kernel(String),
    Uptime((String, Option<[f64; 3]>)),
    Load([f64; 3]),
    Cores(u64),
    Memory(Memory),
    Disks(Vec<Disk>),
    Interfaces(Vec<Interface>),
    Route(String),
    Listeners(Vec<Socket>),
    Connections(Vec<Socket>),
    Neighbors(Vec<IpAddr>),
    Hosts(Vec<HostsEntry>),
    Nameservers(Vec<IpAddr>),
    Processes(Vec<Process>),
    Services(Vec<String>),
    Nginx(Nginx),
    Jvms(Vec<Jvm>),
    Containers(Vec<Container>),
}

impl Fact {
    /// Stands in for the kernel's hexadecimal tables, in which a check for `:443` would find nothing.
    pub fn decoded(&self) -> Option<String> {
        let rows = |state: &str, sockets: &[Socket]| {
            sockets.iter().map(|socket| format!("{state} {} {} \n", socket.local, socket.remote)).collect()
        };
        match self {
            Self::Listeners(sockets) => Some(rows("LISTEN", sockets)),
            Self::Connections(sockets) => Some(rows("ESTAB", sockets)),
            Self::Route(route) => Some(format!("{route}\n")),
            Self::Interfaces(all) => {
                Some(all.iter().flat_map(|one| one.addrs.iter().map(|ip| format!("{} {ip}\n", one.name))).collect())
            }
            _ => None,
        }
    }
}

pub struct Attempt {
    pub command: &'static str,
    pub parse: fn(&str) -> Option<Fact>,
}

impl Attempt {
    pub fn reads_kernel_tables(&self) -> bool {
        self.command.starts_with("cat /proc/net/")
    }
}

macro_rules! attempts {
    ($fact:ident: $($command:expr => $parse:expr),+ $(,)?) => {
        &[$(Attempt {
            command: $command,
            parse: |output| {
                let parse: fn(&str) -> Option<_> = $parse;
                parse(output).map(Fact::$fact)
            },
        }),+]
    };
}

pub const SYSV_SERVICES: &str = "LC_ALL=C service --status-all";

impl Probe {
    /// Names it in runbooks.
    pub fn id(self) -> &'static str {
        self.into()
    }

    /// The inventory field that it fills.
    pub fn field(self) -> &'static str {
        match self {
            Self::OsRelease => "os",
            Self::Loadavg => "load",
            Self::Nproc => "cores",
            Self::Disk => "disks",
            Self::Addr => "interfaces",
            Self::Route => "defaultRoute",
            Self::Listen => "listening",
            Self::Conns => "connections",
            Self::Neigh => "neighbors",
            Self::Resolv => "nameservers",
            Self::Ps => "processes",
            Self::NginxConf => "nginx",
            Self::Jps => "java",
            Self::DockerPs => "containers",
            Self::Hostname | Self::Kernel | Self::Uptime | Self::Memory | Self::Hosts | Self::Services => self.id(),
        }
    }

    /// The command tried first.
    pub fn command(self) -> &'static str {
        self.attempts().first().map_or("", |attempt| attempt.command)
    }

    /// In the order tried. `LC_ALL=C` is set only where a translation would matter: it makes `ps` garble names.
    pub fn attempts(self) -> &'static [Attempt] {
        match self {
            Self::Hostname => attempts!(Hostname: "hostname" => system::word, "uname -n" => system::word),
            Self::OsRelease => attempts!(Os:
                "cat /etc/os-release" => system::os_release,
                "cat /etc/redhat-release" => system::redhat_release,
                "cat /usr/lib/os-release" => system::os_release,
            ),
            Self::Kernel => {
                attempts!(Kernel: "uname -r" => system::word, "cat /proc/sys/kernel/osrelease" => system::word)
            }
            Self::Uptime => attempts!(Uptime:
                "LC_ALL=C uptime" => system::uptime,
                "cat /proc/uptime" => |text| Some((system::proc_uptime(text)?, None)),
            ),
            Self::Loadavg => attempts!(Load: "cat /proc/loadavg" => system::load_average),
            Self::Nproc => {
                attempts!(Cores: "nproc" => system::cores, "grep -c '^processor' /proc/cpuinfo" => system::cores)
            }
            Self::Memory => {
                attempts!(Memory: "LC_ALL=C free -m" => system::free, "cat /proc/meminfo" => system::meminfo)
            }
            Self::Disk => attempts!(Disks: "LC_ALL=C df -h" => system::df, "LC_ALL=C df" => system::df),
            Self::Addr => attempts!(Interfaces:
                "ip -o addr" => network::ip_addr,
                "LC_ALL=C ifconfig -a" => network::ifconfig,
                "cat /proc/net/fib_trie /proc/net/if_inet6" => network::proc_addresses,
            ),
            Self::Route => attempts!(Route:
                "ip route" => network::ip_route,
                "ip -6 route" => network::ip_route,
                "cat /proc/net/route" => network::proc_route,
            ),
            // Without -W netstat shortens an IPv6 address, possibly to another valid one.
            Self::Listen => attempts!(Listeners:
                "ss -lntp" => |text| sockets::ss(text, Listening),
                "LC_ALL=C netstat -lntpW" => |text| sockets::netstat(text, Listening),
                "cat /proc/net/tcp /proc/net/tcp6" => |text| sockets::proc_net(text, Listening),
            ),
            Self::Conns => attempts!(Connections:
                "ss -tnp" => |text| sockets::ss(text, Established),
                "LC_ALL=C netstat -tnpW" => |text| sockets::netstat(text, Established),
                "cat /proc/net/tcp /proc/net/tcp6" => |text| sockets::proc_net(text, Established),
            ),
            Self::Neigh => attempts!(Neighbors:
                "ip neigh" => |text| Some(network::neighbors(text)),
                "cat /proc/net/arp" => |text| Some(network::neighbors(text)),
            ),
            Self::Hosts => attempts!(Hosts: "cat /etc/hosts" => |text| Some(network::hosts(text))),
            Self::Resolv => attempts!(Nameservers: "cat /etc/resolv.conf" => |text| Some(network::nameservers(text))),
            Self::Ps => attempts!(Processes:
                "ps -eo pid,ppid,user,%cpu,%mem,etime,args" => workloads::ps,
                "ps -eo pid,ppid,user,args" => workloads::ps_short,
                "ps" => workloads::ps_plain,
            ),
            Self::Services => attempts!(Services:
                "systemctl --type=service --state=running" => workloads::systemctl,
                "ls -1 /run/openrc/started" => |text| Some(workloads::openrc(text)),
                SYSV_SERVICES => workloads::sysv,
            ),
            Self::NginxConf => attempts!(Nginx:
                "nginx -T" => |text| Some(nginx::Config::parse(text)?.summary()),
                "/usr/sbin/nginx -T" => |text| Some(nginx::Config::parse(text)?.summary()),
            ),
            Self::Jps => attempts!(Jvms: "jps -lv" => |text| Some(workloads::jps(text))),
            Self::DockerPs => {
                attempts!(Containers: "docker ps" => workloads::containers, "podman ps" => workloads::containers)
            }
        }
    }

    /// Whether the command reports on many things, and exits non-zero when just one of them fails.
    pub fn survives_nonzero_exit(self) -> bool {
        matches!(self, Self::Disk | Self::Addr | Self::Listen | Self::Conns)
    }
}
