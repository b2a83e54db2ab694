//! Which of a host's facts are trouble.

use std::cmp::Reverse;
use std::fmt;

use crate::inventory::{Alert, Disk, Inventory, OomKill, Triage};
use crate::text::{group, list, or_unknown, size, span};

const MEMORY_PCT: u64 = 90;
const LOAD_PER_CORE: f64 = 2.0;
/// Healthy programs keep small nameless files.
const DELETED_BYTES: u64 = 32 << 20;
const OOM_SECONDS: u64 = 86_400;
const CPU_PRESSURE_PCT: f64 = 60.0;
const MEMORY_PRESSURE_PCT: f64 = 10.0;
const IO_PRESSURE_PCT: f64 = 40.0;
const SKEW_SECONDS: u64 = 5;
/// Automatic renewal usually acts with 30 days left, so a certificate this close has been missed.
const CERTIFICATE_DAYS: i64 = 21;

/// The severity is on the scale of a disk's percentage: from 100 on, something has already broken.
fn alert(kind: &'static str, severity: u64, what: impl Into<String>, detail: impl Into<String>) -> Alert {
    Alert { kind, what: what.into(), detail: detail.into(), severity }
}

impl Alert {
    /// `text`, and then the detail in brackets.
    pub(super) fn after(&self, text: &str) -> String {
        if self.detail.is_empty() { text.to_owned() } else { format!("{text} ({})", self.detail) }
    }
}

impl fmt::Display for OomKill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} pid {}", self.process, self.pid)?;
        self.seconds_ago.iter().try_for_each(|&seconds| write!(f, " {} ago", span(seconds)))
    }
}

/// The worst first.
pub fn find(host: &Inventory) -> Vec<Alert> {
    let full =
        |(mount, pct)| alert("disk", pct, format!("disk {mount} at {}% or more", Disk::FULL_PCT), format!("{pct}%"));
    let mut alerts = Vec::from_iter(full_disks(host).map(full));
    alerts.extend(host.stuck_mounts.iter().map(|mount| alert("mount", 110, format!("{mount} does not answer"), "")));
    // A container shows the load and memory of the machine that it shares.
    if host.triage.as_ref().is_none_or(|triage| triage.in_container != Some(true)) {
        if let Some(pct) = host.memory.map(|memory| memory.used_pct).filter(|&pct| pct >= MEMORY_PCT) {
            alerts.push(alert("memory", pct, format!("memory at {MEMORY_PCT}% or more"), format!("{pct}%")));
        }
        if let (Some([load, ..]), Some(cores)) = (host.load, host.cores)
            && load > LOAD_PER_CORE * cores as f64
        {
            let severity = ((load * 40.0 / cores as f64) as u64).min(95);
            alerts.push(alert(
                "load",
                severity,
                format!("load over {LOAD_PER_CORE} a core"),
                format!("{load} on {cores}"),
            ));
        }
    }
    if let Some(triage) = &host.triage {
        storage(host, triage, &mut alerts);
        kernel(triage, &mut alerts);
        services(triage, &mut alerts);
    }
    alerts.sort_by_key(|alert| Reverse(alert.severity));
    alerts
}

/// Each trouble once, the worst first, with the hosts that have it and their own figures.
pub fn by_trouble<'a>(hosts: impl Iterator<Item = &'a Inventory>) -> Vec<(String, Vec<String>)> {
    let mut all = Vec::from_iter(hosts.flat_map(|host| host.alerts.iter().map(move |alert| (alert, host))));
    all.sort_by_key(|(alert, _)| Reverse(alert.severity));
    group(all.into_iter().map(|(alert, host)| (alert.what.clone(), alert.after(&host.target))))
}

fn is_image(host: &Inventory, mount: &String) -> bool {
    host.triage.as_ref().is_some_and(|triage| triage.images.contains(mount))
}

pub fn full_disks(host: &Inventory) -> impl Iterator<Item = (&str, u64)> {
    let disks = host.disks.iter().flatten().filter(|disk| !disk.is_image() && !is_image(host, &disk.mount));
    disks.filter_map(|disk| Some((disk.mount.as_str(), disk.use_pct.filter(|&pct| pct >= Disk::FULL_PCT)?)))
}

fn storage(host: &Inventory, triage: &Triage, alerts: &mut Vec<Alert>) {
    for inodes in
        triage.inodes.iter().flatten().filter(|one| one.use_pct >= Disk::FULL_PCT && !is_image(host, &one.mount))
    {
        let what = format!("inodes of {} at {}% or more", inodes.mount, Disk::FULL_PCT);
        alerts.push(alert("inodes", inodes.use_pct, what, format!("{}%", inodes.use_pct)));
    }
    for mount in triage.read_only_mounts.iter().flatten() {
        alerts.push(alert("readOnly", 110, format!("{mount} is read-only"), ""));
    }
    let is_on_full_disk =
        |path: &str| full_disks(host).any(|(mount, _)| mount != "/" && path.starts_with(&format!("{mount}/")));
    let deleted =
        triage.deleted_files.iter().flatten().filter(|file| file.bytes >= DELETED_BYTES || is_on_full_disk(&file.path));
    for (path, files) in group(deleted.map(|file| (&file.path, file))) {
        let holders = files
            .iter()
            .map(|file| format!("{} by {} pid {}", size(file.bytes), or_unknown(file.process.as_ref()), file.pid));
        alerts.push(alert("deletedFile", 79, format!("deleted file {path} is held open"), list(holders, 3)));
    }
}

fn kernel(triage: &Triage, alerts: &mut Vec<Alert>) {
    if let Some(kills) = triage.oom_kills.as_ref().filter(|kills| !kills.shared) {
        let recent = list(kills.latest.iter().filter(|kill| kill.seconds_ago.is_none_or(|ago| ago <= OOM_SECONDS)), 3);
        if !recent.is_empty() {
            alerts.push(alert("oomKill", 100, "OOM kills", recent));
        } else if let Some(count @ 1..) = kills.count.filter(|_| kills.latest.is_empty()) {
            alerts.push(alert("oomKill", 78, "OOM kills", format!("{count} since it started, time unknown")));
        }
    }
    if let Some(now) = triage.pressure.filter(|pressure| !pressure.shared) {
        let limits = [
            ("cpu", now.cpu, CPU_PRESSURE_PCT),
            ("memory", now.memory, MEMORY_PRESSURE_PCT),
            ("io", now.io, IO_PRESSURE_PCT),
        ];
        for (resource, share, _) in limits.into_iter().filter(|(_, share, limit)| share >= limit) {
            alerts.push(alert(
                "pressure",
                90,
                format!("{resource} pressure"),
                format!("tasks wait {share:.0}% of the time"),
            ));
        }
    }
    if let Some(skew) = triage.clock_skew_seconds.filter(|skew| skew.unsigned_abs() >= SKEW_SECONDS) {
        let detail = format!("{} {}", span(skew.unsigned_abs()), if skew > 0 { "ahead" } else { "behind" });
        alerts.push(alert("clock", 70, "clock skew against this machine", detail));
    }
}

fn services(triage: &Triage, alerts: &mut Vec<Alert>) {
    alerts.extend(
        triage.failed_units.iter().flatten().map(|unit| alert("failedUnit", 100, format!("{unit} has failed"), "")),
    );
    for unit in triage.flapping_units.iter().flatten() {
        let detail = unit.restarts.map(|count| format!("{count} restarts")).unwrap_or_default();
        alerts.push(alert("flappingUnit", 100, format!("{} keeps restarting", unit.unit), detail));
    }
    if let Some(parents @ [_, ..]) = triage.zombies.as_deref() {
        let parents = parents
            .iter()
            .map(|all| format!("{} of {} pid {}", all.count, or_unknown(all.parent.as_ref()), all.parent_pid));
        alerts.push(alert("zombies", 50, "zombie processes", list(parents, 3)));
    }
    for certificate in triage.certificates.iter().flatten().filter(|one| one.days_left < CERTIFICATE_DAYS) {
        let (path, end) = (&certificate.path, &certificate.not_after);
        alerts.push(match certificate.days_left {
            ..0 => alert("certificate", 100, format!("certificate {path} has expired"), end),
            days => {
                alert("certificate", 75, format!("certificate {path} expires soon"), format!("in {days} days, {end}"))
            }
        });
    }
}
