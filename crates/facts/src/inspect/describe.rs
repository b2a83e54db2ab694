//! One host's facts as lines of text.

use super::alerts::full_disks;
use crate::Profile;
use crate::inventory::{Direction, Inventory, Triage};
use crate::text::{distinct, endpoint, line, list, or_unknown, put, size, span};

const TOP_PROCESSES: usize = 6;

fn has_basics(host: &Inventory) -> bool {
    host.profiles.contains(&Profile::Basic) || host.profiles.contains(&Profile::Triage)
}

/// What hosts built alike have in common, without the figures that move.
pub fn lasting_traits(host: &Inventory) -> String {
    let mut out = String::new();
    if has_basics(host) {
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

/// Everything, for a report that gives each host in turn.
pub fn describe(out: &mut String, host: &Inventory) {
    facts(out, host);
    for (field, label, events) in host.changes.iter().flat_map(|changes| changes.lists()) {
        let Some(events) = events else { continue };
        let shown = events.iter().map(|event| format!("{} ({} ago)", event.what, span(event.seconds_ago)));
        put!(
            out,
            "  {}: {}",
            if field == "installed" { "packages" } else { label },
            if events.is_empty() { "none in the last week".to_owned() } else { list(shown, 15) }
        );
    }
    row(out, "disk alert", full_disks(host).map(|(mount, pct)| format!("{mount} {pct}%")), 12);
    for alert in host.alerts.iter().filter(|alert| alert.kind != "disk") {
        put!(out, "  !! {}", alert.after(&alert.what));
    }
    for warning in &host.warnings {
        put!(out, "  !! {warning}");
    }
}

/// Without alerts, gaps and recent changes.
pub fn facts(out: &mut String, host: &Inventory) {
    if has_basics(host) {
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
    let mut disks = Vec::from_iter(host.disks.iter().flatten().filter(|disk| !disk.is_image()));
    disks.sort_by_key(|disk| std::cmp::Reverse(disk.use_pct));
    row(
        out,
        "disks",
        disks.iter().map(|d| format!("{} {}% ({} of {})", d.mount, or_unknown(d.use_pct), d.used, d.size)),
        8,
    );
    host.triage.iter().for_each(|triage| triage_facts(out, triage));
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
    row(
        out,
        "recorded",
        host.tables.iter().filter_map(|(field, table)| Some(format!("{} {field}", table.as_ref()?.len()))),
        8,
    );
    let cut_lists = host.totals.iter().filter(|(field, _)| **field != "processes");
    row(out, "only a part was kept of", cut_lists.map(|(field, total)| format!("{total} {field}")), 12);
    row(out, "absent", distinct(host.absent.values()), 8);
}

fn triage_facts(out: &mut String, triage: &Triage) {
    let whose = |shared: bool| if shared { " on the whole machine" } else { "" };
    if let Some(p) = triage.pressure {
        put!(out, "  pressure{}: cpu {}%, memory {}%, io {}%", whose(p.shared), p.cpu, p.memory, p.io);
    }
    if let Some(kills) = &triage.oom_kills {
        let latest = kills.latest.iter().map(|kill| kill.to_string());
        let count = kills.count.filter(|&count| count > 0).map(|count| format!("{count} in all"));
        row(out, &format!("OOM kills{}", whose(kills.shared)), count.into_iter().chain(latest), 4);
    }
    let deleted = triage.deleted_files.iter().flatten();
    row(out, "deleted but open", deleted.map(|file| format!("{} {}", file.path, size(file.bytes))), 4);
    let certificates = triage.certificates.iter().flatten();
    row(out, "certificates", certificates.map(|one| format!("{} until {}", one.path, one.not_after)), 3);
}
