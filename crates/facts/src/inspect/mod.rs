//! Inspection: an inventory of each host.

mod alerts;
mod connections;
mod describe;
mod report;
mod roles;
mod script;
mod summary;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use report::InspectReport;
pub use script::Inspection;

use crate::inventory::Inventory;
use crate::probe::Probe;
use crate::text::distinct;
use crate::{ErrorInfo, Gate, Host, Profiles, Refusal};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct SkippedProbe {
    #[serde(skip)]
    pub probe: Probe,
    pub command: &'static str,
    #[serde(flatten)]
    pub refusal: Refusal,
}

impl SkippedProbe {
    pub fn reason(&self) -> String {
        format!("`{}` was skipped: it is {} ({})", self.command, self.refusal.risk, self.refusal.reason)
    }
}

/// Splits probes into those the gate lets through and those it does not. Fails if none is left.
pub(crate) fn admit(wanted: Vec<Probe>, gate: Gate) -> Result<(Vec<Probe>, Vec<SkippedProbe>), ErrorInfo> {
    let (mut probes, mut skipped) = (Vec::new(), Vec::new());
    for probe in wanted {
        match gate(probe.command()) {
            Some(refusal) => skipped.push(SkippedProbe { probe, command: probe.command(), refusal }),
            None => probes.push(probe),
        }
    }
    if probes.is_empty() {
        let detail = Some(Vec::from_iter(skipped.iter().map(SkippedProbe::reason)).join("; "));
        return Err(ErrorInfo { detail, ..ErrorInfo::new("PROFILE_RISK_MISMATCH", "no probe of the profile is READ") });
    }
    Ok((probes, skipped))
}

/// The plan behind inspect, topology and both baseline tools.
#[derive(Clone, Debug)]
pub struct InspectPlan {
    pub(crate) profiles: Profiles,
    probes: Vec<Probe>,
    skipped: Vec<SkippedProbe>,
    rows: usize,
}

impl InspectPlan {
    /// `targets` is the size of the fleet: the larger it is, the fewer rows of its long lists a host keeps.
    pub fn new(profiles: Profiles, targets: usize, gate: Gate) -> Result<Self, ErrorInfo> {
        Self::with_probes(profiles.probes(), profiles, targets, gate)
    }

    /// Also reads each host's addresses and OS, whatever the profiles: peers are recognised by address.
    pub fn for_topology(profiles: Profiles, targets: usize, gate: Gate) -> Result<Self, ErrorInfo> {
        let probes = distinct(profiles.probes().into_iter().chain([Probe::Hostname, Probe::OsRelease, Probe::Addr]));
        Self::with_probes(probes, profiles, targets, gate)
    }

    fn with_probes(probes: Vec<Probe>, profiles: Profiles, targets: usize, gate: Gate) -> Result<Self, ErrorInfo> {
        let (mut probes, skipped) = admit(probes, gate)?;
        // A `df` stuck on a dead mount can take the shell with it, so it goes last.
        probes.sort_by_key(|&probe| probe == Probe::Disk);
        Ok(Self { profiles, probes, skipped, rows: (40_000 / targets.max(1)).clamp(40, 1000) })
    }

    /// `hosts` are in input order.
    pub fn report(&self, hosts: Vec<Host<Inventory>>, duration_ms: u64) -> InspectReport {
        let inventories = hosts.into_iter().map(|Host { target, hostname, result }| {
            let mut inventory = result.unwrap_or_else(|error| Inventory { error: Some(error), ..Inventory::default() });
            inventory.target = target;
            inventory.profiles = self.profiles.known.clone();
            if let (None, Some(hostname)) = (&inventory.hostname, hostname) {
                inventory.hostname = Some(crate::text::line(&hostname, 255));
                inventory.unknown.remove("hostname");
            }
            inventory.warnings =
                inventory.gaps().map(|(field, kind, why)| format!("{field} {kind}: {}", why.text)).collect();
            inventory
        });
        let unknown = self.profiles.unknown.iter().map(|name| format!("there is no profile \"{name}\""));
        let warnings = unknown.chain(self.skipped.iter().map(SkippedProbe::reason)).collect();
        InspectReport { inventories: inventories.collect(), plan: self.clone(), duration_ms, warnings }
    }

    pub(crate) fn collects(&self, probe: Probe) -> bool {
        self.profiles.known.iter().any(|profile| profile.probes().contains(&probe))
    }
}
