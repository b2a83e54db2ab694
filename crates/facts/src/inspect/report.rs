//! The text and JSON of an inspection.

use serde::Serialize;

use super::{InspectPlan, SkippedProbe};
use crate::inventory::{Direction, Inventory};
use crate::report::first;
use crate::text::{self, endpoint, line, list, or_unknown, put};
use crate::{Profile, Report};

const DISK_ALERT_PCT: u64 = 80;
const MEMORY_ALERT_PCT: u64 = 90;
const LOAD_ALERT_PER_CORE: f64 = 2.0;
const TOP_PROCESSES: usize = 6;

/// Also the input of a topology, a baseline and a drift check.
#[derive(Debug)]
pub struct InspectReport {
    pub inventories: Vec<Inventory>,
    pub(crate) plan: InspectPlan,
    pub(crate) duration_ms: u64,
    pub(crate) warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct View<'a> {
    ok: bool,
    inventories: &'a [Inventory],
    profiles: &'a [Profile],
    unknown_profiles: &'a [String],
    skipped_probes: &'a [SkippedProbe],
    targets: usize,
    reachable: usize,
    duration_ms: u64,
    warnings: &'a [String],
}

impl InspectReport {
    /// The first line of the text, which also precedes the JSON of `format: "json"`.
    pub fn headline(&self) -> String {
        let (profiles, targets, reachable) = (&self.plan.profiles, self.inventories.len(), self.reachable().count());
        format!("ok inspect profile={profiles} targets={targets} reachable={reachable} durationMs={}", self.duration_ms)
    }

    fn reachable(&self) -> impl Iterator<Item = &Inventory> {
        self.inventories.iter().filter(|host| host.reachable)
    }
}

impl Report for InspectReport {
    fn host_count(&self) -> usize {
        self.inventories.len()
    }

    fn view(&self, hosts: usize) -> impl Serialize {
        View {
            ok: true,
            inventories: first(&self.inventories, hosts),
            profiles: &self.plan.profiles.known,
            unknown_profiles: &self.plan.profiles.unknown,
            skipped_probes: &self.plan.skipped,
            targets: self.inventories.len(),
            reachable: self.reachable().count(),
            duration_ms: self.duration_ms,
            warnings: &self.warnings,
        }
    }

    fn full_text(&self) -> String {
        let mut out = self.headline() + "\n";
        text::notes(&mut out, &self.warnings);
        for host in &self.inventories {
            put!(out, "\n{}  {}", host.target, or_unknown(host.hostname.as_ref()));
            match &host.error {
                Some(error) => put!(out, "  !! {}: {error}", error.host_label()),
                None => describe(&mut out, host),
            }
        }
        out
    }

    fn folded_text(&self) -> String {
        let mut out = self.headline() + "\n";
        text::notes(&mut out, &self.warnings);
        let failures = self.inventories.iter().filter_map(|host| Some((host.target.as_str(), host.error.as_ref()?)));
        text::fold_missed(&mut out, failures);

        let mut alerts =
            Vec::from_iter(self.reachable().flat_map(|host| alerts(host).into_iter().map(move |alert| (alert, host))));
        alerts.sort_by_key(|((_, severity, _), _)| std::cmp::Reverse(*severity));
        let alerts =
            text::group(alerts.into_iter().map(|((what, _, value), host)| (what, format!("{}{value}", host.target))));
        for (what, hosts) in alerts.iter().take(text::GROUPS) {
            put!(out, "!! {what}, {}: {}", text::hosts(hosts.len()), list(hosts, 2 * text::NAMES));
        }
        if alerts.len() > text::GROUPS {
            put!(out, "!! {} more kinds of alert are not shown", alerts.len() - text::GROUPS);
        }
        text::fold(&mut out, "alike", self.reachable().map(|host| (lasting_traits(host), host.target.as_str())));
        out
    }
}

/// What is wrong, how badly, and the figure to print after the host's name.
fn alerts(host: &Inventory) -> Vec<(String, u64, String)> {
    let mut alerts = Vec::new();
    for (mount, pct) in full_disks(host) {
        alerts.push((format!("disk {mount} at {DISK_ALERT_PCT}% or more"), pct, format!(" ({pct}%)")));
    }
    if let Some(pct) = host.memory.map(|memory| memory.used_pct).filter(|&pct| pct >= MEMORY_ALERT_PCT) {
        alerts.push((format!("memory at {MEMORY_ALERT_PCT}% or more"), pct, format!(" ({pct}%)")));
    }
    if let (Some([load, ..]), Some(cores)) = (host.load, host.cores)
        && load > LOAD_ALERT_PER_CORE * cores as f64
    {
        let severity = (load * 40.0 / cores as f64) as u64;
        alerts.push((format!("load over {LOAD_ALERT_PER_CORE} a core"), severity, format!(" ({load} on {cores})")));
    }
    for (field, kind, why) in host.gaps() {
        alerts.push((format!("{field} {kind} ({})", line(&why.cause, 120)), 0, String::new()));
    }
    alerts
}

/// Snap packages and optical discs are always full.
fn full_disks(host: &Inventory) -> impl Iterator<Item = (&str, u64)> {
    let disks =
        host.disks.iter().flatten().filter(|disk| !disk.mount.contains("/snap/") && !disk.fs.starts_with("/dev/sr"));
    disks.filter_map(|disk| Some((disk.mount.as_str(), disk.use_pct.filter(|&pct| pct >= DISK_ALERT_PCT)?)))
}

/// What hosts built alike have in common, without the figures that move.
fn lasting_traits(host: &Inventory) -> String {
    let mut out = String::new();
    if host.profiles.contains(&Profile::Basic) {
        let (os, kernel) = (or_unknown(host.os.as_ref()), or_unknown(host.kernel.as_ref()));
        let memory = or_unknown(host.memory.map(|memory| format!("{:.1}GB", memory.total_mb as f64 / 1024.0)));
        put!(out, "  OS={os}  kernel={kernel}  cores={}  mem={memory}", or_unknown(host.cores));
    }
    row(&mut out, "roles", host.roles.iter().flatten(), 16);
    row(&mut out, "listening", host.ports().into_iter().flatten(), 30);
    row(&mut out, "services", host.services.iter().flatten().map(|unit| unit.trim_end_matches(".service")), 12);
    row(&mut out, "java", host.java.iter().flatten().filter_map(|jvm| jvm.main.as_ref()), 6);
    row(&mut out, "container images", host.containers.iter().flatten().map(|container| &container.image), 8);
    out
}

fn row<T: std::fmt::Display>(out: &mut String, label: &str, items: impl IntoIterator<Item = T>, limit: usize) {
    let items = list(items, limit);
    if !items.is_empty() {
        put!(out, "  {label}: {items}");
    }
}

fn describe(out: &mut String, host: &Inventory) {
    if host.profiles.contains(&Profile::Basic) {
        put!(
            out,
            "  OS={}  kernel={}  up={}  load={}  cores={}  mem={}",
            or_unknown(host.os.as_ref()),
            or_unknown(host.kernel.as_ref()),
            or_unknown(host.uptime.as_ref()),
            or_unknown(host.load.map(|[one, five, fifteen]| format!("{one}/{five}/{fifteen}"))),
            or_unknown(host.cores),
            or_unknown(host.memory.map(|m| format!("{}% ({}/{}MB)", m.used_pct, m.used_mb, m.total_mb))),
        );
    }
    row(out, "roles", host.roles.iter().flatten(), 16);
    let mut ports = Vec::from_iter(
        host.listening.iter().flatten().map(|l| format!("{}({})", l.port, or_unknown(l.process.as_ref()))),
    );
    ports.dedup();
    row(out, "listening", ports, 40);
    if let Some(processes) = &host.processes {
        let mut busiest = Vec::from_iter(processes);
        busiest.sort_by(|a, b| b.cpu.unwrap_or(0.0).total_cmp(&a.cpu.unwrap_or(0.0)));
        put!(out, "  processes (top CPU):");
        for p in busiest.into_iter().take(TOP_PROCESSES) {
            let (cpu, mem) = (or_unknown(p.cpu), or_unknown(p.mem));
            put!(out, "    {} {} cpu={cpu}% mem={mem}% {}", p.pid, p.user, line(&p.cmd, 100));
        }
        let total = host.totals.get("processes").copied().unwrap_or(processes.len());
        if total > TOP_PROCESSES {
            put!(out, "    … {} more processes", total - TOP_PROCESSES);
        }
    }
    let outbound = host.connections.iter().flatten().filter(|c| c.direction == Some(Direction::Outbound));
    row(out, "outbound", outbound.map(|c| format!("{} x{}", endpoint(c.remote_ip, Some(c.remote_port)), c.count)), 10);
    if let Some(nginx) = &host.nginx {
        let upstreams = nginx.upstreams.iter().map(|upstream| {
            format!("{} [{}]", upstream.name, list(upstream.servers.iter().map(|s| endpoint(&s.host, s.port)), 8))
        });
        row(out, "nginx upstream", upstreams, 12);
        row(out, "proxy_pass", &nginx.proxies, 8);
    }
    row(out, "services", host.services.iter().flatten(), 30);
    row(out, "java", host.java.iter().flatten().map(|jvm| format!("{} {}", jvm.pid, or_unknown(jvm.main.as_ref()))), 6);
    row(out, "containers", host.containers.iter().flatten().map(|c| format!("{}({})", c.name, c.image)), 8);
    row(out, "disk alert", full_disks(host).map(|(mount, pct)| format!("{mount} {pct}%")), 12);
    let cut_lists = host.totals.iter().filter(|(field, _)| **field != "processes");
    row(out, "only a part was kept of", cut_lists.map(|(field, total)| format!("{total} {field}")), 12);
    row(out, "absent", host.absent.values(), 8);
    for warning in &host.warnings {
        put!(out, "  !! {warning}");
    }
}
