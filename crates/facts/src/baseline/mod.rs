//! Baselines: a saved inspection, and how the fleet has drifted from it.

mod changes;
mod drift;
mod load;
mod summary;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use drift::DriftReport;
pub use load::LoadError;

use self::tables::{Departures, TABLES, Tables};
use crate::inspect::InspectReport;
use crate::inventory::{Disk, Inventory};
use crate::report::first;
use crate::text::{self, line, list, or_unknown, put};
use crate::{ErrorInfo, Profiles, Report};

/// Files without a version are jumpserver-mcp's, and count as version 0.
/// Version 2 added the tables, and file systems that are not devices.
const VERSION: u64 = 2;

/// A valid name is also a safe file name.
pub fn validate_name(name: &str) -> Result<(), ErrorInfo> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if starts_well && name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Ok(());
    }
    let rule = "use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit";
    Err(ErrorInfo::new("INVALID_ARGUMENT", format!("\"{}\" is not a baseline name: {rule}", line(name, 80))))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Baseline {
    version: u64,
    name: String,
    created_at: String,
    profile: String,
    /// The other user who captured it, since users see different things.
    pub run_as: Option<String>,
    targets: Vec<String>,
    hosts: Vec<Snapshot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot {
    target: String,
    hostname: Option<String>,
    reachable: bool,
    error: Option<String>,
    os: Option<String>,
    kernel: Option<String>,
    cores: Option<u64>,
    memory_total_mb: Option<u64>,
    memory_used_pct: Option<u64>,
    load: Option<[f64; 3]>,
    disks: Option<Vec<DiskUse>>,
    listening: Option<Vec<Port>>,
    services: Option<Vec<String>>,
    roles: Option<Vec<String>>,
    /// Inventory fields whose probe failed or gave only a part, with the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unknown: BTreeMap<String, String>,
    /// Too long for a result. The file has them in a shorter form.
    #[serde(skip)]
    tables: Tables,
    /// `error` with its parts, for the answer to the capture.
    #[serde(skip)]
    failure: Option<ErrorInfo>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct DiskUse {
    mount: String,
    use_pct: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Port {
    port: u16,
    process: Option<String>,
}

impl Snapshot {
    /// With the file systems that a baseline of this `version` would hold.
    fn of(host: &Inventory, version: u64) -> Self {
        let lists = ["disks", "listening", "services"].into_iter().chain(TABLES.map(|(probe, _)| probe.field()));
        let is_held = |disk: &&Disk| if version < 2 { disk.is_device() } else { !disk.is_transient() };
        let tables = host.tables.iter().filter_map(|(field, table)| Some(((*field).to_owned(), table.clone()?)));
        let cut = lists.filter_map(|field| {
            Some((field.to_owned(), format!("{} entries are too many to keep", host.totals.get(field)?)))
        });
        let gaps =
            host.unknown.iter().chain(&host.partial).map(|(field, reason)| ((*field).to_owned(), reason.text.clone()));
        let disks = host
            .disks
            .as_ref()
            .map(|disks| disks.iter().filter(is_held).map(|d| DiskUse { mount: d.mount.clone(), use_pct: d.use_pct }));
        let ports =
            host.listening.as_ref().map(|all| all.iter().map(|l| Port { port: l.port, process: l.process.clone() }));
        Self {
            target: host.target.clone(),
            hostname: host.hostname.clone(),
            reachable: host.reachable,
            error: host.error.as_ref().map(ToString::to_string),
            os: host.os.as_ref().map(ToString::to_string),
            kernel: host.kernel.clone(),
            cores: host.cores,
            memory_total_mb: host.memory.map(|memory| memory.total_mb),
            memory_used_pct: host.memory.map(|memory| memory.used_pct),
            load: host.load,
            disks: disks.map(Iterator::collect),
            listening: ports.map(Iterator::collect),
            services: host.services.clone(),
            roles: host.roles.as_ref().map(|roles| roles.iter().map(|&role| role.to_owned()).collect()),
            unknown: cut.chain(gaps).collect(),
            tables: tables.collect(),
            failure: host.error.clone(),
        }
    }
}

impl Baseline {
    /// `created_at` is an ISO 8601 time in UTC.
    pub fn capture(name: &str, created_at: &str, survey: &InspectReport) -> Result<Self, ErrorInfo> {
        validate_name(name)?;
        Ok(Self {
            version: VERSION,
            name: name.to_owned(),
            created_at: created_at.to_owned(),
            profile: survey.plan.profiles.to_string(),
            run_as: None,
            targets: survey.inventories.iter().map(|host| host.target.clone()).collect(),
            hosts: survey.inventories.iter().map(|host| Snapshot::of(host, VERSION)).collect(),
        })
    }

    /// The file's content.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Stored<'a> {
            #[serde(flatten)]
            host: &'a Snapshot,
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            tables: Departures,
        }
        let Self { version, name, created_at, profile, run_as, targets, hosts } = self;
        let common = tables::common(hosts);
        let hosts =
            Vec::from_iter(hosts.iter().map(|host| Stored { host, tables: tables::departures(&host.tables, &common) }));
        let mut file = serde_json::json!({
            "version": version, "name": name, "createdAt": created_at, "profile": profile, "targets": targets,
            "hosts": hosts, "commonTables": common,
        });
        if let Some(user) = run_as {
            file["runAs"] = user.as_str().into();
        }
        format!("{file:#}\n")
    }

    /// The hosts to inspect for a drift check.
    pub fn targets(&self) -> &[String] {
        &self.targets
    }

    /// For a check of some hosts, in which the others do not count as removed.
    pub fn only(mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        self.hosts.retain(|host| is_wanted(&host.target));
        self
    }

    /// The profiles it was captured with.
    pub fn profiles(&self) -> Result<Profiles, ErrorInfo> {
        Profiles::parse([&self.profile])
    }

    /// The answer to a capture that was saved at `path`.
    pub fn saved(self, path: &str) -> CaptureReport {
        CaptureReport { baseline: self, path: path.to_owned() }
    }
}

#[derive(Debug)]
pub struct CaptureReport {
    baseline: Baseline,
    path: String,
}

impl CaptureReport {
    fn reachable(&self) -> usize {
        self.baseline.hosts.iter().filter(|host| host.reachable).count()
    }

    fn headline(&self) -> String {
        let Baseline { name, profile, hosts, created_at, .. } = &self.baseline;
        let (targets, reachable, path) = (hosts.len(), self.reachable(), &self.path);
        let mut out = format!(
            "ok baseline={name} profile={profile} targets={targets} reachable={reachable} saved={path}\ncreatedAt={created_at}\n"
        );
        text::notes(&mut out, tables::unreadable_note(hosts.iter()).as_slice());
        out
    }
}

impl Snapshot {
    fn trouble(&self) -> Option<String> {
        let gaps = (!self.unknown.is_empty()).then(|| format!("not fully captured: {}", list(self.unknown.keys(), 20)));
        self.error.clone().or(gaps)
    }
}

impl Report for CaptureReport {
    fn host_count(&self) -> usize {
        self.baseline.hosts.len()
    }

    fn view(&self, hosts: usize) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct View<'a> {
            ok: bool,
            baseline: &'a str,
            profile: &'a str,
            targets: usize,
            reachable: usize,
            saved: &'a str,
            created_at: &'a str,
            hosts: &'a [Snapshot],
        }
        let Baseline { name, profile, created_at, hosts: all, .. } = &self.baseline;
        let (targets, reachable, hosts) = (all.len(), self.reachable(), first(all, hosts));
        View { ok: true, baseline: name, profile, targets, reachable, saved: &self.path, created_at, hosts }
    }

    fn full_text(&self) -> String {
        let mut out = self.headline();
        for host in &self.baseline.hosts {
            let trouble = host.trouble().map(|trouble| format!("  !! {trouble}")).unwrap_or_default();
            put!(out, "{} {}{trouble}", host.target, or_unknown(host.hostname.as_ref()));
        }
        out
    }

    fn folded_text(&self) -> String {
        let mut out = self.headline();
        let hosts = &self.baseline.hosts;
        let troubled = hosts.iter().filter_map(|host| {
            let trouble = host.trouble()?.replace(&host.target, "<target>");
            // An account prompt's detail holds the choices; any other differs by host without telling more.
            let first_line = trouble.lines().next()?.to_owned() + &text::other_lines(trouble.lines().count());
            let shown = if trouble.starts_with("ACCOUNT_") { trouble } else { first_line };
            Some((format!("  !! {shown}\n"), host.target.as_str()))
        });
        text::fold(&mut out, "not captured in full", troubled);
        let whole = Vec::from_iter(hosts.iter().filter(|host| host.trouble().is_none()).map(|host| &host.target));
        put!(out, "captured, {}: {}", text::hosts(whole.len()), list(&whole, text::NAMES));
        out
    }
}
