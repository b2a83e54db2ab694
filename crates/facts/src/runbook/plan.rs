//! Decides, once for all hosts, what a runbook will run and what it skips.

use std::sync::Arc;

use serde::Serialize;

use super::check::{Assertion, given};
use super::{Expect, Runbook, RunbookStep};
use crate::inspect::{SkippedProbe, admit};
use crate::probe::Probe;
use crate::text::{COMMAND_CHARS, cut, line, list};
use crate::{ErrorInfo, Gate, Profiles, Refusal};

/// The output that a run keeps for its report, over all hosts. Checks see the whole output first.
const KEPT_BYTES: usize = 8 << 20;

/// Finds a runbook by its exact name, else ignoring case.
pub fn find<'a>(
    runbooks: impl IntoIterator<Item = (&'a String, &'a Runbook)>,
    name: &str,
) -> Result<(&'a str, &'a Runbook), ErrorInfo> {
    let all = Vec::from_iter(runbooks.into_iter().map(|(name, runbook)| (name.as_str(), runbook)));
    let exact = all.iter().find(|(known, _)| *known == name);
    if let Some(found) = exact.or_else(|| all.iter().find(|(known, _)| known.to_lowercase() == name.to_lowercase())) {
        return Ok(*found);
    }
    let names = list(all.iter().map(|(name, _)| name), 100);
    let known = if all.is_empty() { "none are configured".to_owned() } else { format!("known: {names}") };
    Err(ErrorInfo::new("UNKNOWN_RUNBOOK", format!("there is no runbook \"{}\"; {known}", line(name, 100))))
}

#[derive(Debug, Serialize)]
pub struct RunbookPlan {
    pub name: String,
    pub title: Option<String>,
    pub(super) steps: Vec<PlannedStep>,
    pub runnable: usize,
    pub skipped: usize,
    pub asserted: usize,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub kept_bytes_per_command: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Profile,
    #[default]
    Command,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PlannedStep {
    pub id: String,
    pub title: Option<String>,
    pub timeout_ms: Option<u64>,
    pub expect: Option<Expect>,
    pub kind: Kind,
    pub source: String,
    commands: Vec<String>,
    pub probes: Vec<Probe>,
    pub skipped: Option<Refusal>,
    /// The one probe that is judged, if not all.
    #[serde(skip)]
    pub judged: Option<Probe>,
    #[serde(skip)]
    pub assertion: Option<Assertion>,
}

impl RunbookPlan {
    /// `targets` is the size of the fleet: the larger it is, the less output a host keeps once judged.
    pub fn new(name: &str, runbook: &Runbook, targets: usize, gate: Gate) -> Result<Arc<Self>, ErrorInfo> {
        let mut warnings = Vec::new();
        let steps = Vec::from_iter(runbook.steps.iter().map(|step| PlannedStep::new(step, gate, &mut warnings)));
        let runnable = steps.iter().filter(|step| step.skipped.is_none()).count();
        if runnable == 0 {
            let error =
                ErrorInfo::new("RUNBOOK_NO_READ_STEPS", format!("every step of runbook \"{name}\" was skipped"));
            return Err(ErrorInfo { detail: Some(warnings.join("; ")), ..error });
        }
        let commands: usize = steps.iter().map(|step| step.commands.len()).sum();
        Ok(Arc::new(Self {
            name: name.to_owned(),
            title: runbook.title.clone(),
            runnable,
            skipped: steps.len() - runnable,
            asserted: steps.iter().filter(|step| step.assertion.is_some()).count(),
            steps,
            warnings,
            kept_bytes_per_command: (KEPT_BYTES / targets.max(1) / commands.max(1)).max(200),
        }))
    }
}

impl PlannedStep {
    fn new(step: &RunbookStep, gate: Gate, warnings: &mut Vec<String>) -> Self {
        let [profile, command] =
            [&step.profile, &step.command].map(|text| given(text).map(str::trim).filter(|text| !text.is_empty()));
        let timeout = step.timeout.filter(|&seconds| seconds > 0.0);
        let mut planned = Self {
            id: step.id.clone(),
            title: step.title.clone(),
            timeout_ms: timeout.map(|seconds| (seconds.clamp(1.0, 600.0) * 1000.0) as u64),
            expect: step.expect.clone(),
            kind: if profile.is_some() { Kind::Profile } else { Kind::Command },
            source: profile.or(command).unwrap_or_default().to_owned(),
            ..Self::default()
        };
        planned.skipped = match (profile, command) {
            (Some(profile), None) => planned.plan_profile(profile, gate, warnings).err(),
            (None, Some(command)) => gate(command).or_else(|| {
                planned.commands.push(command.to_owned());
                None
            }),
            _ => Some(invalid("runbook.invalid", "a step takes exactly one of profile and command".to_owned())),
        };
        match &planned.skipped {
            Some(Refusal { reason, rule_id, .. }) => {
                warnings.push(format!("step \"{}\" was skipped: {} [{rule_id}]", step.id, cut(reason, COMMAND_CHARS)));
            }
            None => planned.assertion = step.expect.as_ref().and_then(Assertion::new),
        }
        planned
    }

    fn plan_profile(&mut self, name: &str, gate: Gate, warnings: &mut Vec<String>) -> Result<(), Refusal> {
        let profiles = Profiles::parse([name]).ok().filter(|profiles| profiles.unknown.is_empty());
        let probes = profiles
            .ok_or_else(|| invalid("runbook.unknown-profile", format!("there is no profile \"{name}\"")))?
            .probes();
        if let Some(id) = self.expect.as_ref().and_then(|expect| given(&expect.probe)) {
            let known = || list(probes.iter().map(|probe| probe.id()), usize::MAX);
            let unknown =
                || invalid("runbook.unknown-probe", format!("profile {name} has no probe \"{id}\", only {}", known()));
            let probe = *probes.iter().find(|probe| probe.id().eq_ignore_ascii_case(id.trim())).ok_or_else(unknown)?;
            gate(probe.command()).map_or(Ok(()), Err)?;
            self.judged = Some(probe);
        }
        let (probes, skipped) = admit(probes, gate).map_err(|error| invalid("runbook.no-read-probe", error.message))?;
        warnings.extend(skipped.iter().map(SkippedProbe::reason));
        self.commands = probes.iter().map(|probe| probe.command().to_owned()).collect();
        self.probes = probes;
        Ok(())
    }
}

fn invalid(rule_id: &str, reason: String) -> Refusal {
    Refusal { risk: "UNKNOWN".to_owned(), rule_id: rule_id.to_owned(), reason }
}
