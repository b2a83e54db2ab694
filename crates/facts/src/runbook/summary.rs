//! A runbook's verdicts within a limit.

use super::RunbookReport;
use super::check::Verdict;
use super::plan::Kind;
use crate::summary::{Entry, HostData, Page, Summary};
use crate::text::{group, hosts, or_unknown};

impl Summary for RunbookReport {
    fn page(&self) -> Page {
        let (passed, failed) = (self.count(Verdict::Pass), self.count(Verdict::Fail));
        let verdict = match self.verdict() {
            Some(_) if crate::Report::failed(self) => format!("FAIL ({failed} failed, {passed} passed)"),
            Some(verdict) => verdict.to_string(),
            None => "no verdict".to_owned(),
        };
        let mut page = Page::new(format!("runbook {}, {}: {verdict}", self.plan.name, hosts(self.results.len())));
        page.missed(self.results.iter().filter_map(|host| Some((host.target.as_str(), host.error.as_ref()?))));
        let steps = || self.reachable().flat_map(|host| host.steps.iter().map(move |step| (&host.target, step)));

        let failing = steps().filter_map(|(host, step)| {
            let check = step.check.as_ref().filter(|check| check.verdict == Verdict::Fail)?;
            Some(((&step.id, &check.failures), (host, step)))
        });
        let failing = group(failing).into_iter().map(|((id, failures), members)| {
            let (first, step) = members[0];
            let output =
                step.output.lines().filter(|_| step.kind == Kind::Command).map(|row| format!("{first}| {row}"));
            let entry = Entry::new(format!("!! [{id}] FAIL"), members.iter().map(|(host, _)| *host));
            entry.with_lines(failures.iter().cloned().chain(output))
        });
        page.trouble("kinds of failed check", failing);
        page.facts("notes", self.warnings.iter().map(|warning| Entry::note(warning)));
        let passing = self.results.iter().filter(|host| host.verdict == Some(Verdict::Pass));
        page.facts("lists of passed hosts", (passed > 0).then(|| Entry::new("PASS", passing.map(|host| &host.target))));

        // A step that asserts nothing is there to be read.
        let unjudged = steps().filter(|(_, step)| step.check.is_none()).map(|(host, step)| {
            let ending =
                step.error.as_ref().map_or(format!("exit {}", or_unknown(step.exit_code)), |error| error.code.clone());
            let cut = if step.truncated { ", output cut" } else { "" };
            ((format!("[{}] {ending}{cut}", step.id), &step.output), host)
        });
        let outputs = group(unjudged).into_iter();
        page.facts(
            "outputs",
            outputs.map(|((title, output), hosts)| Entry::new(title, hosts).with_lines(output.lines())),
        );
        page
    }

    fn hosts(&self) -> Vec<HostData<'_>> {
        let all = self.results.iter();
        all.map(|host| HostData::new(&host.target, host.error.as_ref(), host.verdict != Some(Verdict::Fail), host))
            .collect()
    }
}
