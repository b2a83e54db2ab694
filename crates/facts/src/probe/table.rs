//! Every probe: its command, its fallbacks, and the parser of each.

use std::net::IpAddr;

use super::answers::{Answers, Resolved};
use super::prober::Running;
use super::{Table, certificates, changes, config, deleted, disks, fallbacks, kernel, nginx, processes, units};
use crate::inventory::{
    Certificate, Container, DeletedFile, Disk, Event, FlappingUnit, HostsEntry, InodeUse, Interface, Jvm, Memory,
    Nginx, OomKills, Os, Pressure, Process, Zombies,
};
use crate::parse::sockets::State::{Established, Listening};
use crate::parse::sockets::{self, Socket};
use crate::parse::{network, system, workloads};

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
    Inodes,
    ReadOnly,
    DeletedFiles,
    InContainer,
    OomKills,
    Pressure,
    FailedUnits,
    FlappingUnits,
    Zombies,
    Clock,
    Certificates,
    Installed,
    Edited,
    Restarted,
    Logins,
    Packages,
    Users,
    Groups,
    Cron,
    ConfigFiles,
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
    Disks { disks: Vec<Disk>, stuck: Vec<String> },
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
    Inodes(Vec<InodeUse>),
    ReadOnly { unexpected: Vec<String>, images: Vec<String> },
    DeletedFiles(Vec<DeletedFile>),
    InContainer(bool),
    OomKills(OomKills),
    Pressure(Pressure),
    FailedUnits(Vec<String>),
    FlappingUnits(Vec<FlappingUnit>),
    Zombies(Vec<Zombies>),
    ClockSkew(i64),
    Certificates(Vec<Certificate>),
    Installed(Vec<Event>),
    Edited(Vec<Event>),
    Restarted(Vec<Event>),
    Logins(Vec<Event>),
    Table(Table),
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

/// How a probe comes by its fact.
enum Method {
    /// The first of these commands that gives an answer.
    Attempts(&'static [Attempt]),
    /// Its main command, and a function that may want others beside it or after it.
    Steps(&'static str, fn(&Answers) -> Resolved),
    Nginx,
}

macro_rules! attempts {
    ($fact:ident: $($command:expr => $parse:expr),+ $(,)?) => {
        Method::Attempts(&[$(Attempt {
            command: $command,
            parse: |output| {
                let parse: fn(&str) -> Option<_> = $parse;
                parse(output).map(Fact::$fact)
            },
        }),+])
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
            Self::ReadOnly => "readOnlyMounts",
            Self::DeletedFiles => "deletedFiles",
            Self::InContainer => "inContainer",
            Self::OomKills => "oomKills",
            Self::FailedUnits => "failedUnits",
            Self::FlappingUnits => "flappingUnits",
            Self::Clock => "clockSkewSeconds",
            Self::ConfigFiles => "configFiles",
            _ => self.id(),
        }
    }

    /// The command tried first.
    pub fn command(self) -> &'static str {
        match self.method() {
            Method::Attempts(attempts) => attempts.first().map_or("", |attempt| attempt.command),
            Method::Steps(command, _) => command,
            Method::Nginx => nginx::DUMPS[0],
        }
    }

    pub(super) fn resolve(self, answers: &Answers, running: Option<&Running>) -> Resolved {
        match self.method() {
            Method::Attempts(attempts) => fallbacks::first_answer(self, attempts, answers),
            Method::Steps(_, resolve) => resolve(answers),
            Method::Nginx => nginx::configuration(answers, running),
        }
    }

    /// `LC_ALL=C` is set only where a translation would matter: it makes `ps` garble names.
    fn method(self) -> Method {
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
            Self::Disk => Method::Steps(disks::SPACE[0], disks::space),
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
            Self::NginxConf => Method::Nginx,
            Self::Jps => attempts!(Jvms: "jps -lv" => |text| Some(workloads::jps(text))),
            Self::DockerPs => {
                attempts!(Containers: "docker ps" => workloads::containers, "podman ps" => workloads::containers)
            }
            Self::Inodes => Method::Steps(disks::INODES, disks::inodes),
            Self::ReadOnly => Method::Steps(disks::MOUNTS, disks::read_only),
            Self::DeletedFiles => Method::Steps(deleted::LSOF, deleted::deleted_files),
            Self::InContainer => Method::Steps(kernel::PID_NAMESPACE, kernel::container),
            Self::OomKills => Method::Steps(kernel::OOM_COUNT, kernel::oom_kills),
            Self::Pressure => Method::Steps(kernel::PRESSURE, kernel::pressure),
            Self::FailedUnits => Method::Steps(units::FAILED, units::failed),
            Self::FlappingUnits => Method::Steps(units::SERVICES, units::flapping),
            Self::Zombies => Method::Steps(processes::STATES, processes::zombies),
            Self::Clock => Method::Steps(kernel::DATE, kernel::clock),
            Self::Certificates => Method::Steps(certificates::FILES, certificates::certificates),
            Self::Installed => Method::Steps(changes::DPKG_LOG, changes::installed),
            Self::Edited => Method::Steps(changes::EDITED, changes::edited),
            Self::Restarted => Method::Steps(units::SERVICES, changes::restarted),
            Self::Logins => Method::Steps(changes::LOGINS, changes::logins),
            Self::Cron => Method::Steps(config::HASHES, config::cron),
            Self::ConfigFiles => Method::Steps(config::HASHES, config::config_files),
            Self::Packages => attempts!(Table:
                r"dpkg-query -W -f '${db:Status-Abbrev} ${binary:Package} ${Version}\n'" => config::dpkg,
                r"rpm -qa --qf '%{NAME}.%{ARCH} %{VERSION}-%{RELEASE}\n'" => config::versions,
                "apk info -v" => config::apk,
                "pacman -Q" => config::versions,
            ),
            Self::Users => attempts!(Table: "cut -d: -f1,3,4,6,7 /etc/passwd" => config::accounts),
            Self::Groups => attempts!(Table: "cut -d: -f1,3,4 /etc/group" => config::accounts),
        }
    }

    /// Whether the command reports on many things, and exits non-zero when just one of them fails.
    pub fn survives_nonzero_exit(self) -> bool {
        matches!(self, Self::Addr | Self::Listen | Self::Conns)
    }
}
