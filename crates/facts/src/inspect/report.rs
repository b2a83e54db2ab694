//! The text and JSON of an inspection.

use serde::Serialize;

use super::describe::{describe, lasting_traits};
use super::{InspectPlan, SkippedProbe, alerts};
use crate::inventory::Inventory;
use crate::report::first;
use crate::text::{self, line, list, or_unknown, put};
use crate::{Profile, Report};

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

    pub(super) fn reachable(&self) -> impl Iterator<Item = &Inventory> {
        self.inventories.iter().filter(|host| host.reachable)
    }
}

impl Report for InspectReport {
    const RANKED_BY: &[(&str, &str)] = &[("processes", "cpu"), ("disks", "usePct")];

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

        let gaps = self.reachable().flat_map(|host| {
            host.gaps()
                .map(|(field, kind, why)| (format!("{field} {kind} ({})", line(&why.cause, 120)), host.target.clone()))
        });
        let mut alerts = alerts::by_trouble(self.reachable());
        alerts.extend(text::group(gaps));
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
