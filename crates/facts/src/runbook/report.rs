//! The verdicts of a runbook run, as text and JSON.

use std::sync::Arc;

use serde::Serialize;

use super::check::Verdict;
use super::plan::{Kind, RunbookPlan};
use super::run::StepResult;
use crate::report::{cap_warnings, first};
use crate::text::{self, MASK, line, or_unknown, put};
use crate::{ErrorInfo, Host, Report};

#[derive(Debug)]
pub struct RunbookReport {
    pub(super) plan: Arc<RunbookPlan>,
    pub(super) results: Vec<HostResult>,
    duration_ms: u64,
    pub(super) warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct HostResult {
    pub target: String,
    hostname: Option<String>,
    pub error: Option<ErrorInfo>,
    pub verdict: Option<Verdict>,
    pub steps: Vec<StepResult>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct View<'a> {
    ok: bool,
    runbook: &'a str,
    title: Option<&'a str>,
    plan: &'a RunbookPlan,
    targets: usize,
    reachable: usize,
    results: &'a [HostResult],
    duration_ms: u64,
    warnings: &'a [String],
    verdict: Option<Verdict>,
    passed: usize,
    failed: usize,
}

impl RunbookPlan {
    /// `hosts` are in input order.
    pub fn report(self: &Arc<Self>, hosts: Vec<Host<Vec<StepResult>>>, duration_ms: u64) -> RunbookReport {
        let results = hosts.into_iter().map(|Host { target, hostname, result }| match result {
            Ok(steps) => {
                let verdict = steps.iter().filter_map(|step| Some(step.check.as_ref()?.verdict)).max();
                HostResult { target, hostname, error: None, verdict, steps }
            }
            Err(error) => {
                let verdict = (self.asserted > 0).then_some(Verdict::Fail);
                HostResult { target, hostname, error: Some(error), verdict, steps: Vec::new() }
            }
        });
        let warnings = self.warnings.clone();
        let mut report = RunbookReport { plan: self.clone(), results: results.collect(), duration_ms, warnings };
        report.warnings.extend(report.never_ran());
        report.warnings.extend(report.doubts());
        report
    }
}

impl RunbookReport {
    /// Why a check did not run at all, which no verdict shows.
    fn never_ran(&self) -> Option<String> {
        if self.reachable().next().is_none() {
            return Some("the run counts as failed: no host was reached".to_owned());
        }
        let skipped = self.plan.steps.iter().filter(|step| step.skipped.is_some() && step.expect.is_some());
        let ids = text::list(skipped.map(|step| &step.id), text::NAMES);
        (!ids.is_empty()).then(|| format!("the run counts as failed: these checks were skipped: {ids}"))
    }

    /// Where a verdict says less than it seems to.
    fn doubts(&self) -> Vec<String> {
        let doubts = self.results.iter().flat_map(|host| {
            host.steps.iter().flat_map(move |step| {
                let id = &step.id;
                let masked = step.masked.then(|| format!("step \"{id}\" could not check masked values ({MASK})"));
                let exit = step.overlooked_exit.map(|code| {
                    format!("step \"{id}\" asserts no exitCode, and passed although its command exited with {code}")
                });
                masked.into_iter().chain(exit).map(move |doubt| (doubt, &host.target))
            })
        });
        let grouped = text::group(doubts).into_iter();
        cap_warnings(grouped.map(|(doubt, hosts)| format!("{doubt} on {}", text::list(hosts, text::NAMES))).collect())
    }

    pub(super) fn verdict(&self) -> Option<Verdict> {
        self.results.iter().filter_map(|host| host.verdict).max()
    }

    pub(super) fn count(&self, verdict: Verdict) -> usize {
        self.results.iter().filter(|host| host.verdict == Some(verdict)).count()
    }

    pub(super) fn reachable(&self) -> impl Iterator<Item = &HostResult> {
        self.results.iter().filter(|host| host.error.is_none())
    }

    fn headline(&self) -> String {
        let RunbookPlan { name, title, runnable, skipped, asserted, .. } = &*self.plan;
        let title = title.as_ref().map(|title| format!(" ({title})")).unwrap_or_default();
        let (targets, reachable) = (self.results.len(), self.reachable().count());
        let mut out = format!("ok runbook={name}{title} steps={runnable} skipped={skipped} ");
        put!(out, "targets={targets} reachable={reachable} durationMs={}", self.duration_ms);
        if let Some(verdict) = self.verdict() {
            let (passed, failed) = (self.count(Verdict::Pass), self.count(Verdict::Fail));
            put!(out, "verdict: {verdict} (asserted steps={asserted}, targets passed={passed} failed={failed})");
        }
        text::notes(&mut out, &self.warnings);
        out
    }
}

impl Report for RunbookReport {
    fn host_count(&self) -> usize {
        self.results.len()
    }

    fn view(&self, hosts: usize) -> impl Serialize {
        View {
            ok: true,
            runbook: &self.plan.name,
            title: self.plan.title.as_deref(),
            plan: &self.plan,
            targets: self.results.len(),
            reachable: self.reachable().count(),
            results: first(&self.results, hosts),
            duration_ms: self.duration_ms,
            warnings: &self.warnings,
            verdict: self.verdict(),
            passed: self.count(Verdict::Pass),
            failed: self.count(Verdict::Fail),
        }
    }

    fn failed(&self) -> bool {
        self.verdict() == Some(Verdict::Fail) || self.never_ran().is_some()
    }

    fn full_text(&self) -> String {
        let mut out = self.headline();
        for host in &self.results {
            let verdict = host.verdict.map(|verdict| format!("  [{verdict}]")).unwrap_or_default();
            put!(out, "\n== {}  {}{verdict} ==", host.target, line(&or_unknown(host.hostname.as_ref()), 255));
            host.error.iter().for_each(|error| put!(out, "  !! {}: {error}", error.host_label()));
            host.steps.iter().for_each(|step| put_step(&mut out, step));
        }
        out
    }

    fn folded_text(&self) -> String {
        let mut out = self.headline();
        let failures = self.results.iter().filter_map(|host| Some((host.target.as_str(), host.error.as_ref()?)));
        text::fold_missed(&mut out, failures);
        let steps =
            || self.reachable().flat_map(|host| host.steps.iter().map(move |step| (host.target.as_str(), step)));

        let failing = steps().filter_map(|(target, step)| {
            let failures = &step.check.as_ref().filter(|check| check.verdict == Verdict::Fail)?.failures;
            Some(((&step.id, failures), (target, step)))
        });
        let failing = text::group(failing);
        for ((id, failures), members) in failing.iter().take(text::GROUPS) {
            let names = text::list(members.iter().map(|(target, _)| target), 2 * text::NAMES);
            put!(out, "== [{id}] FAIL, {}: {names} ==", text::hosts(members.len()));
            failures.iter().for_each(|failure| put!(out, "  x {failure}"));
            if let Some((target, step)) = members.first().filter(|(_, step)| step.kind == Kind::Command) {
                put!(out, "  output on {target}:\n{}", excerpt(&step.output, 5).trim_end());
            }
        }
        if failing.len() > text::GROUPS {
            put!(out, "== {} more kinds of failure are not shown ==", failing.len() - text::GROUPS);
        }
        let passed = self.results.iter().filter(|host| host.verdict == Some(Verdict::Pass));
        if self.count(Verdict::Pass) > 0 {
            let names = text::list(passed.map(|host| &host.target), text::NAMES);
            put!(out, "== PASS, {}: {names} ==", text::hosts(self.count(Verdict::Pass)));
        }
        // A step that asserts nothing is there to be read.
        for (id, members) in
            text::group(steps().filter(|(_, step)| step.check.is_none()).map(|pair| (&pair.1.id, pair)))
        {
            let bodies = members.into_iter().map(|(target, step)| match &step.error {
                Some(error) => (format!("  !! {}\n", error.code), target),
                None => (format!("  exit={}\n{}", or_unknown(step.exit_code), excerpt(&step.output, 4)), target),
            });
            text::fold(&mut out, &format!("[{id}]"), bodies);
        }
        out
    }
}

fn put_step(out: &mut String, step: &StepResult) {
    let title = step.title.as_ref().unwrap_or(&step.source);
    let probes = if step.kind == Kind::Profile {
        format!(" (profile {}, {} probes)", step.source, step.commands.len())
    } else {
        String::new()
    };
    let verdict = step.check.as_ref().map(|check| format!(" -> {}", check.verdict)).unwrap_or_default();
    put!(out, "[{}] {title}{probes} exit={} {}ms{verdict}", step.id, or_unknown(step.exit_code), step.duration_ms);
    step.check.iter().flat_map(|check| &check.failures).for_each(|failure| put!(out, "  x {failure}"));
    for command in &step.commands {
        let ran = &command.ran;
        if let Some(probe) = command.probe {
            put!(out, "  - {}: {} exit={}", probe.id(), ran.command, or_unknown(ran.exit_code));
        }
        ran.error.iter().for_each(|error| put!(out, "  !! {error}"));
        if ran.output.trim().is_empty() {
            put!(out, "    (no output)");
        } else {
            ran.output.lines().for_each(|row| put!(out, "    {row}"));
        }
        if ran.truncated {
            put!(out, "    (output truncated){}", text::left_out(ran.omitted_chars));
        }
    }
}

fn excerpt(output: &str, limit: usize) -> String {
    let mut out = String::new();
    let lines = if output.is_empty() { vec!["(no output)"] } else { output.lines().collect() };
    text::put_lines(&mut out, "    ", &lines, limit, 160);
    out
}
