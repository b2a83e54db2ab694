//! Builds one host's inventory from what its probes found, keeping none of their raw output.

use super::{InspectPlan, alerts, connections, roles};
use crate::inventory::{Changes, Inventory, Jvm, Listener, Nginx, Process, Triage};
use crate::parse::workloads;
use crate::probe::{Fact, Finding, Probe, Probed, Prober};
use crate::text::line;
use crate::{Profile, Ran, Script, Step};

const COMMAND_LINE: usize = 400;
const DISKS: usize = 64;
const LISTENERS: usize = 2000;
const SERVICES: usize = 1000;
const CONTAINERS: usize = 60;
const TABLE_ROWS: usize = 10_000;
const NGINX_NAMES: usize = 50;
const NGINX_BACKENDS: usize = 2000;

pub struct Inspection {
    prober: Prober,
    host: Inventory,
    named_roles: Vec<&'static str>,
    rows: usize,
    wants_java: bool,
    /// From the process list; `jps` sees only its own user's JVMs.
    listed_jvms: Option<Vec<Jvm>>,
}

impl InspectPlan {
    pub fn script(&self) -> Inspection {
        let unknown = self.skipped.iter().map(|skipped| (skipped.probe.field(), skipped.reason().into())).collect();
        let has = |profile| self.profiles.known.contains(&profile);
        let tables = Profile::Config.probes().iter().filter(|_| has(Profile::Config));
        Inspection {
            prober: Prober::without_idle_jps(self.probes.iter().copied()),
            host: Inventory {
                reachable: true,
                unknown,
                triage: has(Profile::Triage).then(Triage::default),
                changes: has(Profile::Changes).then(Changes::default),
                tables: tables.map(|probe| (probe.field(), None)).collect(),
                ..Inventory::default()
            },
            named_roles: Vec::new(),
            rows: self.rows,
            wants_java: self.probes.contains(&Probe::Jps),
            listed_jvms: None,
        }
    }
}

impl Script for Inspection {
    type Output = Inventory;

    const ONLY_PARSES: bool = true;

    fn next(&mut self) -> Option<Step> {
        self.prober.command().map(|command| Step { command, timeout: None })
    }

    fn record(&mut self, ran: Ran, _: &dyn Fn() -> bool) {
        self.prober.record(ran);
    }

    fn finish(mut self) -> Inventory {
        for Probed { probe, finding, .. } in std::mem::take(&mut self.prober).finish() {
            match finding {
                Finding::Known(fact) => self.learn(probe.field(), fact),
                Finding::Partial(fact, reason) => {
                    self.host.partial.insert(probe.field(), reason);
                    self.learn(probe.field(), fact);
                }
                Finding::Absent(reason) => {
                    self.host.absent.insert(probe.field(), reason);
                }
                Finding::Unknown(reason) => {
                    self.host.unknown.insert(probe.field(), reason);
                }
            }
        }
        if let Some(listed) = self.listed_jvms.take() {
            let mut jvms = self.host.java.take().unwrap_or_default();
            let seen: std::collections::HashSet<u32> = jvms.iter().map(|jvm| jvm.pid).collect();
            jvms.extend(listed.into_iter().filter(|jvm| !seen.contains(&jvm.pid)));
            self.host.java = self.keep("java", jvms, self.rows);
            self.host.unknown.remove("java");
            self.host.absent.remove("java");
        }
        if self.host.load.is_some() {
            self.host.unknown.remove("load");
        }
        self.host.roles = roles::conclude(&self.host, &self.named_roles);
        self.host.alerts = alerts::find(&self.host);
        self.host
    }
}

impl Inspection {
    fn learn(&mut self, field: &'static str, fact: Fact) {
        match fact {
            Fact::Hostname(hostname) => self.host.hostname = Some(hostname),
            Fact::Os(os) => self.host.os = Some(os),
            Fact::Kernel(kernel) => self.host.kernel = Some(kernel),
            Fact::Uptime((uptime, load)) => {
                self.host.uptime = Some(uptime);
                self.host.load = load.or(self.host.load);
            }
            Fact::Load(load) => self.host.load = Some(load),
            Fact::Cores(cores) => self.host.cores = Some(cores),
            Fact::Memory(memory) => self.host.memory = Some(memory),
            Fact::Disks { mut disks, stuck } => {
                self.host.stuck_mounts = self.keep("stuckMounts", stuck, DISKS).unwrap_or_default();
                if disks.len() > DISKS {
                    disks.sort_by_key(|disk| std::cmp::Reverse(disk.use_pct));
                }
                self.host.disks = self.keep(field, disks, DISKS);
            }
            Fact::Interfaces(interfaces) => self.host.interfaces = self.keep(field, interfaces, self.rows),
            Fact::Route(route) => self.host.default_route = Some(route),
            Fact::Listeners(sockets) => {
                let mut listeners = Vec::from_iter(sockets.into_iter().map(|socket| Listener {
                    proto: "tcp",
                    address: socket.local.ip(),
                    port: socket.local.port(),
                    process: socket.process,
                }));
                // With SO_REUSEPORT every worker has a socket of its own.
                listeners.sort_by_key(|listener| (listener.port, listener.address));
                listeners.dedup();
                self.host.listening = self.keep(field, listeners, LISTENERS);
            }
            Fact::Connections(sockets) => {
                let connections = connections::fold(sockets, self.host.listening.as_deref());
                self.host.connections = self.keep(field, connections, self.rows * 5);
            }
            Fact::Neighbors(neighbors) => self.host.neighbors = self.keep(field, neighbors, self.rows),
            Fact::Hosts(hosts) => self.host.hosts = self.keep(field, hosts, self.rows),
            Fact::Nameservers(servers) => self.host.nameservers = self.keep(field, servers, self.rows),
            Fact::Processes(processes) => self.learn_processes(processes),
            Fact::Services(services) => self.host.services = self.keep(field, services, SERVICES),
            Fact::Nginx(nginx) => self.learn_nginx(nginx),
            Fact::Jvms(jvms) => self.host.java = self.keep(field, jvms, self.rows),
            Fact::Containers(containers) => self.host.containers = self.keep(field, containers, CONTAINERS),
            Fact::Inodes(mut inodes) => {
                inodes.sort_by_key(|inodes| std::cmp::Reverse(inodes.use_pct));
                self.triage().inodes = self.keep(field, inodes, DISKS);
            }
            Fact::ReadOnly { unexpected, images } => {
                self.triage().read_only_mounts = self.keep(field, unexpected, DISKS);
                self.triage().images = images;
            }
            Fact::DeletedFiles(files) => self.triage().deleted_files = Some(files),
            Fact::InContainer(is_inside) => self.triage().in_container = Some(is_inside),
            Fact::OomKills(kills) => self.triage().oom_kills = Some(kills),
            Fact::Pressure(pressure) => self.triage().pressure = Some(pressure),
            Fact::FailedUnits(units) => self.triage().failed_units = self.keep(field, units, self.rows),
            Fact::FlappingUnits(units) => self.triage().flapping_units = self.keep(field, units, self.rows),
            Fact::Zombies(parents) => self.triage().zombies = self.keep(field, parents, self.rows),
            Fact::ClockSkew(seconds) => self.triage().clock_skew_seconds = Some(seconds),
            Fact::Certificates(certificates) => self.triage().certificates = Some(certificates),
            Fact::Installed(events) => self.changes().installed = self.keep(field, events, self.rows),
            Fact::Edited(events) => self.changes().edited = self.keep(field, events, self.rows),
            Fact::Restarted(events) => self.changes().restarted = self.keep(field, events, self.rows),
            Fact::Logins(events) => self.changes().logins = self.keep(field, events, self.rows),
            Fact::Table(table) => {
                let rows = self.keep(field, Vec::from_iter(table), TABLE_ROWS);
                self.host.tables.insert(field, rows.map(FromIterator::from_iter));
            }
        }
    }

    fn triage(&mut self) -> &mut Triage {
        self.host.triage.get_or_insert_default()
    }

    fn changes(&mut self) -> &mut Changes {
        self.host.changes.get_or_insert_default()
    }

    fn learn_processes(&mut self, mut processes: Vec<Process>) {
        self.named_roles = roles::named(&processes);
        if self.wants_java {
            self.listed_jvms = Some(processes.iter().filter_map(workloads::jvm).collect());
        }
        if processes.len() > self.rows {
            let weight = |process: &Process| process.cpu.unwrap_or(0.0) + process.mem.unwrap_or(0.0);
            let kernel_thread = |process: &Process| process.cmd.starts_with('[');
            processes.sort_by(|a, b| weight(b).total_cmp(&weight(a)).then(kernel_thread(a).cmp(&kernel_thread(b))));
        }
        self.host.processes = self.keep("processes", processes, self.rows);
        for process in self.host.processes.iter_mut().flatten() {
            process.cmd = line(&process.cmd, COMMAND_LINE);
        }
    }

    fn learn_nginx(&mut self, mut nginx: Nginx) {
        let mut room = NGINX_BACKENDS;
        let backends =
            nginx.passes.len() + nginx.upstreams.iter().map(|upstream| upstream.servers.len()).sum::<usize>();
        nginx.upstreams.truncate(NGINX_BACKENDS);
        for upstream in &mut nginx.upstreams {
            upstream.servers.truncate(room);
            room -= upstream.servers.len();
        }
        nginx.passes.truncate(room);
        if backends > NGINX_BACKENDS {
            self.host.partial.insert("nginx", format!("kept {NGINX_BACKENDS} of {backends} backends").into());
        }
        nginx.proxies = self.keep("nginx.proxies", nginx.proxies, NGINX_NAMES).unwrap_or_default();
        nginx.server_names = self.keep("nginx.serverNames", nginx.server_names, NGINX_NAMES).unwrap_or_default();
        self.host.nginx = Some(nginx);
    }

    fn keep<T>(&mut self, field: &'static str, mut rows: Vec<T>, limit: usize) -> Option<Vec<T>> {
        if rows.len() > limit {
            self.host.totals.insert(field, rows.len());
            rows.truncate(limit);
        }
        rows.shrink_to_fit();
        Some(rows)
    }
}
