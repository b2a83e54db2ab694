//! Runs the same thing on several hosts and names those whose output differs.

mod lines;
mod report;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use report::CompareReport;
use serde::Serialize;

use self::lines::{Lines, Pool};
use crate::inspect::{SkippedProbe, admit};
use crate::probe::{Finding, Probe, Probed, Prober};
use crate::script::is_zero;
use crate::text::{COMMAND_CHARS, cut};
use crate::{ErrorInfo, Gate, Profiles, Ran, Script, Step};

#[derive(Clone, Debug)]
enum Source {
    Command(String),
    Profile(Profiles, Vec<Probe>),
}

#[derive(Debug)]
pub struct ComparePlan {
    source: Source,
    strip_prefixes: Vec<String>,
    warnings: Vec<String>,
    pool: Pool,
}

impl ComparePlan {
    /// Takes exactly one of `command` and `profile`; a blank one counts as not given.
    pub fn new(
        command: Option<&str>,
        profile: Option<&str>,
        strip_prefixes: Vec<String>,
        gate: Gate,
    ) -> Result<Arc<Self>, ErrorInfo> {
        let [command, profile] = [command, profile].map(|text| text.map(str::trim).filter(|text| !text.is_empty()));
        let (source, warnings) = match (command, profile) {
            (Some(command), None) => {
                if let Some(refusal) = gate(command) {
                    let message = format!(
                        "compare runs only READ commands, and this one is {}; it cannot be confirmed",
                        refusal.risk
                    );
                    let detail = Some(format!("{}: {}", refusal.rule_id, cut(&refusal.reason, COMMAND_CHARS)));
                    return Err(ErrorInfo { detail, ..ErrorInfo::new("COMMAND_APPROVAL_REQUIRED", message) });
                }
                (Source::Command(command.to_owned()), Vec::new())
            }
            (None, Some(profile)) => {
                let profiles = Profiles::parse([profile])?;
                let (probes, skipped) = admit(profiles.probes(), gate)?;
                let unknown = profiles.unknown.iter().map(|name| format!("there is no profile \"{name}\""));
                let warnings = unknown.chain(skipped.iter().map(SkippedProbe::reason)).collect();
                (Source::Profile(profiles, probes), warnings)
            }
            _ => return Err(ErrorInfo::new("INVALID_ARGUMENT", "give exactly one of command and profile")),
        };
        Ok(Arc::new(Self { source, strip_prefixes, warnings, pool: Pool::default() }))
    }

    pub fn script(self: &Arc<Self>) -> Comparison {
        let (command, prober) = match &self.source {
            Source::Command(command) => (Some(command.clone()), Prober::default()),
            Source::Profile(_, probes) => (None, Prober::new(probes.clone())),
        };
        Comparison { plan: self.clone(), command, prober, lines: Vec::new(), sample: Sample::default() }
    }
}

/// One host's normalised output.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    exit_code: Option<i32>,
    error: Option<ErrorInfo>,
    duration_ms: u64,
    lines: Lines,
    truncated: bool,
    #[serde(skip_serializing_if = "is_zero")]
    omitted_chars: u64,
}

pub struct Comparison {
    plan: Arc<ComparePlan>,
    command: Option<String>,
    prober: Prober,
    lines: Vec<String>,
    sample: Sample,
}

impl Comparison {
    /// One failure leaves the host out of the comparison, so nothing after it counts.
    fn add(&mut self, ran: &Ran, answered: bool) {
        if self.sample.error.is_some() {
            return;
        }
        let nonzero = !answered && ran.exit_code != Some(0);
        self.sample.error = ran
            .interruption()
            .or_else(|| nonzero.then(|| ErrorInfo::new("COMMAND_EXIT_NONZERO", ran.complaint().text)));
        self.sample.exit_code = if answered { Some(0) } else { ran.exit_code };
        self.sample.truncated |= ran.truncated;
        self.sample.omitted_chars += ran.omitted_chars;
        self.lines.extend(lines::normalise(&ran.output, &self.plan.strip_prefixes));
    }
}

impl Script for Comparison {
    type Output = Sample;

    fn next(&mut self) -> Option<Step> {
        Some(Step { command: self.command.clone().or_else(|| self.prober.command())?, timeout: None })
    }

    fn record(&mut self, ran: Ran, _: &dyn Fn() -> bool) {
        self.sample.duration_ms = self.sample.duration_ms.saturating_add(ran.duration_ms);
        match self.command.take() {
            Some(_) => self.add(&ran, false),
            None => self.prober.record(ran),
        }
    }

    fn finish(mut self) -> Sample {
        if let Some(command) = self.command.take() {
            self.add(&Ran::not_run(&command), false);
        }
        for Probed { ran, finding, .. } in std::mem::take(&mut self.prober).finish() {
            self.add(&ran, matches!(finding, Finding::Known(_) | Finding::Partial(..)));
        }
        match self.plan.pool.share(self.lines) {
            Ok(lines) => self.sample.lines = lines,
            Err(error) => self.sample.error = self.sample.error.or(Some(error)),
        }
        self.sample
    }
}
