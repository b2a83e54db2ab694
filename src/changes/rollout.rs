//! Carrying out a plan: one approval, the backups, the waves, and after a failure the way back.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use castellan_actors::{Code, Failure, Job};
use castellan_policy::change::{JudgedProposal, Mandate};
use castellan_policy::gate::{Gate, Ruling};
use castellan_system::{blocking, lock};
use futures::future::join_all;
use indexmap::IndexSet;
use jiff::Timestamp;

use super::host_run::HostRun;
use super::plan::{Plan, Planned, PlannedHost};
use super::record::Record;
use super::report::{HostReport, Remarks, Report, describe};
use super::shell::HostShell;
use super::summary::Summary;
use super::{Caller, Journal, Outcome, backing_up, undo};
use crate::rules::fates::Fates;
use crate::rules::recheck::{now_asks, rules_changed};

const MAX_DESCRIPTION_CHARS: usize = 2_000;

/// The job as which a change runs.
pub struct AsJob<'a> {
    pub job: &'a Job,
    pub reason: Option<&'a str>,
    /// Is given the journal once the change has begun.
    pub begun: &'a (dyn Fn(&Arc<Journal>) + Sync),
}

impl Plan {
    /// Says what would be done, and does nothing.
    pub async fn dry_run(self, caller: &Caller) -> Report {
        let mut report = self.report(caller, true);
        if self.is_sound() && !self.to_change().is_empty() {
            let judged = self.judge(caller).await;
            self.note_fates(&mut report, caller, &judged);
            report
                .hosts
                .iter_mut()
                .for_each(|host| host.remarks.notes.extend(host.remarks.failure.take().map(|one| one.message)));
            let would = match caller.conversation.settings().gate().rule_on_proposal(&judged) {
                Ok(Ruling::Run) => "it would run without an approval".to_owned(),
                Ok(Ruling::Ask) => "it would wait for one approval".to_owned(),
                Err(refusal) => format!("it would be refused: {refusal}"),
            };
            let waves = Vec::from_iter(judged.proposal().waves.iter().map(usize::to_string)).join(", ");
            report.would = Some((judged.findings().verdict.risk, format!("{would}. Waves: {waves}")));
            report.failure = self.check_room(caller).await.err();
        }
        report
    }

    pub async fn carry_out(self, caller: &Caller, as_job: AsJob<'_>) -> Report {
        let mut report = self.report(caller, false);
        if !self.is_sound() {
            report.hosts.iter_mut().for_each(|host| host.diff = "".into());
            return report;
        }
        if !self.to_change().is_empty() {
            let judged = self.judge(caller).await;
            caller.conversation.record_plan(&caller.call, &self.id, &judged, report.folded_diffs()).await;
            let is_blocked = caller.conversation.settings().gate().rule_on_proposal(&judged).is_err();
            if is_blocked {
                self.note_fates(&mut report, caller, &judged);
            }
            match self.roll_out(caller, &judged, as_job).await {
                Ok((summary, remarks, failure)) => self.complete(&mut report, summary, remarks, failure),
                Err(failure) => report.failure = Some(failure),
            }
        }
        if let Some(original) = &self.original {
            undo::conclude(caller, original, &self).await;
        }
        report
    }

    /// The limit must not stand in the way of taking a change back.
    async fn check_room(&self, caller: &Caller) -> Result<(), Failure> {
        if self.original.is_some() { Ok(()) } else { backing_up::check_room(caller, &self.to_change()).await }
    }

    fn is_sound(&self) -> bool {
        !self.hosts.iter().any(|(_, planned)| matches!(planned, Planned::Refused(_)))
    }

    async fn judge(&self, caller: &Caller) -> JudgedProposal {
        let (proposal, conversation) = (self.proposal(), caller.conversation.clone());
        blocking::run(move |_| conversation.settings().gate().judge_proposal(proposal)).await
    }

    fn fates(&self, gate: &Gate, judged: &JudgedProposal) -> Fates {
        let (mut allowed, mut blocked) = (Vec::new(), Vec::new());
        for (host, ruling) in self.to_change().into_iter().zip(gate.rule_on_hosts(judged)) {
            match ruling {
                Ok(ruling) => allowed.push((host.record.name.clone(), &host.place.host, ruling == Ruling::Ask)),
                Err(_) => blocked.push(host.record.name.clone()),
            }
        }
        Fates::new(gate, allowed.into_iter(), blocked)
    }

    /// Says for each host how the gate rules on it, unless it rules alike on all.
    fn note_fates(&self, report: &mut Report, caller: &Caller, judged: &JudgedProposal) {
        let settings = caller.conversation.settings();
        let (gate, to_change) = (settings.gate(), self.to_change());
        let fates = self.fates(&gate, judged);
        let mut notes = fates.of_each(fates.has_blocked()).into_iter();
        if notes.len() == 0 {
            return;
        }
        for (planned, ruling) in to_change.into_iter().zip(gate.rule_on_hosts(judged)) {
            let Some(host) = report.hosts.iter_mut().find(|host| host.name == planned.record.name) else { continue };
            match ruling {
                Ok(_) => host.remarks.notes.extend(notes.next()),
                Err(refusal) => {
                    host.remarks.failure = Some(Failure::blocked(&refusal, judged.findings(), &settings.redactor))
                }
            }
        }
    }

    /// An error means that nothing was changed.
    async fn roll_out(
        &self,
        caller: &Caller,
        judged: &JudgedProposal,
        as_job: AsJob<'_>,
    ) -> Result<(Summary, Vec<Remarks>, Option<Failure>), Failure> {
        let (hosts, changes) = (self.to_change(), caller.changes());
        let gate = caller.conversation.settings().gate();
        if gate.rule_on_proposal(judged).is_ok() {
            self.check_room(caller).await?;
        }
        let notes: IndexSet<&String> = hosts.iter().flat_map(|host| &host.notes).collect();
        let mut warnings = self.fates(&gate, judged).remarks();
        warnings.extend(notes.into_iter().map(|note| format!("; WARNING: {note}")));
        let mandate = caller.conversation.propose(&caller.call, &self.id, judged, warnings).await?;
        let rolling_out = async {
            let _occupied = caller.call.bounded(async { Ok(changes.occupy(&judged.proposal().hosts).await) }).await?;
            let journal = Arc::new(Journal::create(changes, self.record(caller, judged, as_job.reason)).await?);
            let remarks = Vec::from_iter(hosts.iter().map(|_| Mutex::<Remarks>::default()));
            let runs = self.runs(caller, &mandate, &journal, &remarks);
            if let Err(failure) = backing_up::back_up(&runs).await {
                journal.remove().await;
                return Err(failure);
            }
            (as_job.begun)(&journal);
            let cleaner = Caller { call: caller.call.for_cleaning_up(), ..caller.clone() };
            let failure = self
                .in_waves(caller, judged, &mandate, &runs, &self.runs(&cleaner, &mandate, &journal, &remarks))
                .await;
            // If the conversation was closed, no rollback could be made and nobody hears of that.
            if failure.is_none() || !cleaner.call.is_stopped() {
                let (store, id) = (changes.store.clone(), self.id.clone());
                blocking::run(move |_| store.finish(&id)).await;
            }
            Ok((journal.summary(), remarks.iter().map(|remarks| lock(remarks).clone()).collect(), failure))
        };
        lock(&changes.running).insert(self.id.clone(), as_job.job.clone());
        let ended: Result<(Summary, Vec<Remarks>, _), _> = rolling_out.await;
        lock(&changes.running).remove(&self.id);
        let failure = ended.as_ref().map_or_else(Some, |(.., failure)| failure.as_ref());
        let hosts = ended.iter().flat_map(|(summary, ..)| &summary.hosts);
        let outcomes = Vec::from_iter(hosts.map(|host| host.outcome.unwrap_or(Outcome::Untouched).to_string()));
        // The notes say what a rollback has left in place.
        let notes: IndexSet<&String> =
            ended.iter().flat_map(|(_, remarks, _)| remarks).flat_map(|one| &one.notes).collect();
        let failure = failure.map(|failure| {
            let message = notes.iter().fold(failure.message.clone(), |message, note| format!("{message}; {note}"));
            Failure::new(failure.code, message)
        });
        caller.conversation.record_change(&caller.call, judged, &mandate, outcomes, failure.as_ref()).await;
        ended
    }

    /// `cleaners` are the same hosts, for use after a stop. Gives the failure that ended the change, if any.
    async fn in_waves(
        &self,
        caller: &Caller,
        judged: &JudgedProposal,
        mandate: &Mandate,
        runs: &[HostRun<'_>],
        cleaners: &[HostRun<'_>],
    ) -> Option<Failure> {
        let (mut begun, mut next, mut failure) = (Vec::new(), 0, None);
        for size in self.settings.wave_sizes(runs.len()) {
            let wave = next..next + size;
            next = wave.end;
            if caller.call.is_stopped() {
                failure = Some(Failure::new(Code::CommandInterrupted, "the change was stopped"));
                break;
            }
            failure = Self::stricter_rules(caller, judged, mandate, wave.start);
            if failure.is_some() {
                break;
            }
            begun.push(wave.clone());
            if join_all(runs[wave.clone()].iter().map(HostRun::apply)).await.contains(&false) {
                failure = runs[wave].iter().find_map(|run| lock(run.remarks).failure.clone());
                break;
            }
        }
        // Wave by wave, so that the `undo` commands take no more hosts out of service than the steps did.
        for wave in begun.into_iter().rev().filter(|_| failure.is_some()) {
            join_all(cleaners[wave].iter().map(|run| run.recover(self.settings.rolls_back))).await;
        }
        failure
    }

    /// Why the hosts from the one at `first` on may not start, if the rules have become stricter.
    fn stricter_rules(caller: &Caller, judged: &JudgedProposal, mandate: &Mandate, first: usize) -> Option<Failure> {
        let settings = caller.conversation.settings();
        settings.rules.refresh();
        let gate = settings.gate();
        let mut rest = gate.rule_on_hosts(judged).zip(&judged.proposal().hosts).skip(first);
        rest.find_map(|(ruling, one)| match ruling {
            Err(refusal) => Some(rules_changed(&format!("{}: {refusal}", one.host.name))),
            Ok(Ruling::Ask) if mandate.decision().is_none() => Some(now_asks(&one.host.name)),
            Ok(_) => None,
        })
    }

    fn runs<'a>(
        &'a self,
        caller: &Caller,
        mandate: &Arc<Mandate>,
        journal: &'a Journal,
        remarks: &'a [Mutex<Remarks>],
    ) -> Vec<HostRun<'a>> {
        let run = |(number, (planned, remarks)): (usize, (&'a PlannedHost, _))| {
            let shell = HostShell { mandate: Some(mandate.clone()), ..HostShell::new(caller, planned.record.visit()) };
            HostRun { shell, planned, journal, number, original: self.original.as_ref(), remarks }
        };
        self.to_change().into_iter().zip(remarks).enumerate().map(run).collect()
    }

    fn record(&self, caller: &Caller, judged: &JudgedProposal, reason: Option<&str>) -> Record {
        Record {
            id: self.id.clone(),
            began_at: Timestamp::now().as_second(),
            reason: reason.map(|reason| caller.redact(reason)),
            description: caller.redact(&judged.proposal().summary()).chars().take(MAX_DESCRIPTION_CHARS).collect(),
            undoes: self.original.as_ref().map(|original| original.record.id.clone()),
            salt: format!("{:032x}", rand::random::<u128>()),
            settings: self.settings.clone(),
            hosts: self.to_change().into_iter().map(|host| host.record.clone()).collect(),
        }
    }

    /// As things stand before anything is done.
    fn report(&self, caller: &Caller, is_dry: bool) -> Report {
        let mut diffs = HashSet::<Arc<str>>::new();
        let hosts = self.hosts.iter().map(|(name, planned)| match planned {
            Planned::Refused(failure) => HostReport::untouched(name, Some(failure.clone())),
            Planned::NothingToDo(notes) => {
                let remarks = Remarks { notes: notes.clone(), ..Remarks::default() };
                HostReport { outcome: Outcome::Unchanged, remarks, ..HostReport::untouched(name, None) }
            }
            Planned::SameAs(other) => {
                let mut report = HostReport::untouched(name, None);
                report
                    .remarks
                    .notes
                    .push(format!("the same machine as {}, so it is changed once", self.hosts[*other].0));
                report
            }
            Planned::Ready(host) => {
                let text: Arc<str> = describe(&host.steps, is_dry, |text| caller.redact(text)).into();
                let diff = diffs.get(&text).cloned().unwrap_or(text);
                diffs.insert(diff.clone());
                let outcome = if host.record.changes_nothing() { Outcome::Unchanged } else { Outcome::Untouched };
                let is_unchecked =
                    outcome == Outcome::Unchanged && self.settings.check.is_some() && self.original.is_none();
                let unchecked = is_unchecked.then(|| "the check was not run, as nothing had to change".to_owned());
                let remarks =
                    Remarks { notes: host.notes.iter().cloned().chain(unchecked).collect(), ..Remarks::default() };
                HostReport { name: name.clone(), outcome, remarks, diff }
            }
        });
        Report {
            hosts: hosts.collect(),
            undoes: self.original.as_ref().map(|original| original.record.id.clone()),
            ..Report::default()
        }
    }

    fn complete(&self, report: &mut Report, summary: Summary, remarks: Vec<Remarks>, failure: Option<Failure>) {
        (report.id, report.failure) = (Some(summary.id), failure);
        let mut ended = summary.hosts.into_iter().zip(remarks);
        for (index, (_, planned)) in self.hosts.iter().enumerate() {
            match planned {
                Planned::SameAs(other) => report.hosts[index].outcome = report.hosts[*other].outcome,
                Planned::Ready(host) if !host.record.changes_nothing() => {
                    let (Some((ended, remarks)), host) = (ended.next(), &mut report.hosts[index]) else { return };
                    let notes = [std::mem::take(&mut host.remarks.notes), remarks.notes.clone()].concat();
                    (host.outcome, host.remarks) =
                        (ended.outcome.unwrap_or(Outcome::Untouched), Remarks { notes, ..remarks });
                }
                _ => {}
            }
        }
    }
}
