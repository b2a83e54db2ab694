//! One step's way from admission to its ending: reach the host, get consent, declare the intent, do it.
//!
//! Each kind of step skips the stages that it does not need.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use castellan_audit::{ApprovalResult, AuditOperation};
use castellan_policy::consent::{Action, Approval, Subject};
use castellan_policy::gate::{Judged, Ruling};
use castellan_policy::{ApprovalMode, Risk, Verdict};
use castellan_terminal::shell::StopCause;

use super::command::{AfterRun, CommandRun, REPEATED_BATCH};
use super::earlier::Hold;
use super::protocol::{Context, Next, StepEffect, StepId, StepInput};
use crate::address::restarted;
use crate::audit_entry::AuditEntry;
use crate::call::{out_of_time, stopped_unsent};
use crate::consent::{ARMED_FOR, Consent, Held, Need};
use crate::failure::{Code, Failure};
use crate::ids::new_id;
use crate::place::Place;
use crate::plan::{Asker, Command, Manner, Step};
use crate::report::{CommandReport, Ending, Rehearsal};
use crate::settings::Settings;
use crate::shell::{Goal, Operation, Reached};

static STEPS: AtomicU64 = AtomicU64::new(1);
const DETACHED_QUERY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct StepRun {
    pub id: StepId,
    pub entry: AuditEntry,
    asker: Asker,
    kind: Kind,
    pub(super) stage: StepStage,
    pub(super) hold: Option<Hold>,
    /// Set for a [`Step::Prelude`].
    pub(super) prelude: Option<Prelude>,
    place: Option<Box<Place>>,
    was_interrupted: bool,
    /// The request that it last put to a person.
    waited_for: Option<String>,
}

enum Kind {
    Command(Box<CommandRun>),
    Enter,
    /// Works on the shell wherever it is. A step that needs its task's host starts with `Operation::Reach` instead.
    InShell(Box<Operation>),
    Arm,
    Act(Box<Action>),
    /// With what the person is told of the risk.
    Approve(Box<Subject>, String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Prelude {
    /// It is dropped unrecorded if its command ends first.
    Unwanted,
    /// Its command is cleared, and waits for it.
    Wanted,
}

pub(super) enum StepStage {
    Preparing,
    /// With the request's id, and what the call answers if its time is up first.
    AskingPerson(String, Box<Failure>),
    /// From here on the step cannot be taken back, only interrupted.
    Typing,
    Started,
}

impl StepRun {
    /// Judges the step's command, which takes time that grows with its length.
    pub fn new(step: Step, entry: AuditEntry, asker: Asker, settings: &Settings) -> Self {
        let entry = if asker == Asker::Person { entry.by_person() } else { entry };
        let (gate, is_other_user) = (settings.gate(), entry.record.run_as.is_some());
        let as_user = |judged: Judged| if is_other_user { judged.as_other_user() } else { judged };
        let command = |judged: Judged, timeout, manner, is_rehearsal, entry: AuditEntry| {
            let entry = entry.command(Some(judged.command())).verdict(judged.verdict());
            let mut run = Box::new(CommandRun::new(judged, timeout));
            (run.manner, run.is_rehearsal) = (manner, is_rehearsal);
            (Kind::Command(run), entry)
        };
        let is_rehearsal = matches!(step, Step::Rehearse(_));
        let prelude = matches!(step, Step::Prelude(..)).then_some(Prelude::Unwanted);
        let (kind, entry) = match step {
            Step::Run(Command { text, timeout, manner, .. })
            | Step::Rehearse(Command { text, timeout, manner, .. }) => {
                let judged = match (as_user(gate.judge(&text)), &manner) {
                    (judged, Manner::Detached(job)) => judged.detached(job.clone()),
                    (judged, Manner::TakesInput { has_first_answer: true }) => judged.with_first_answer(),
                    (judged, _) => judged,
                };
                command(judged, timeout, manner, is_rehearsal, entry)
            }
            Step::Read { command: read, or_sensitive } => {
                let judged = gate.judge(&read.text);
                let is_for_the_mode = or_sensitive && judged.verdict().risk == Risk::PrivilegedRead;
                let judged = as_user(if is_for_the_mode { judged } else { judged.read_only() });
                command(judged, read.timeout, Manner::Plain, false, entry)
            }
            Step::QueryDetached(job, query, _) => {
                command(gate.query_detached(&job, query), DETACHED_QUERY_TIMEOUT, Manner::Plain, false, entry)
            }
            Step::RunUnder(mandate, Command { text, timeout, .. }) => {
                command(as_user(gate.judge(&text)).under(mandate), timeout, Manner::Plain, false, entry)
            }
            Step::Own(line, timeout, mandate) => {
                let judged = mandate.into_iter().fold(as_user(gate.judge_own(*line)), Judged::under);
                command(judged, timeout, Manner::Plain, false, entry)
            }
            Step::Prelude(line, timeout) => command(gate.judge_prelude(*line), timeout, Manner::Plain, false, entry),
            Step::Propose(judged, reason) => {
                let entry = entry.change(judged.proposal(), &judged.findings().verdict);
                (Kind::Approve(Box::new(judged.subject()), reason), entry)
            }
            Step::Approve(rehearsals, remarks) => approval_of(rehearsals, &remarks, entry),
            Step::Enter => (Kind::Enter, entry),
            Step::Leave => (Kind::InShell(Operation::Leave.into()), entry),
            Step::Connect => (Kind::InShell(Operation::Connect.into()), entry),
            Step::ListAssets { description } => {
                (Kind::InShell(Operation::ListAssets.into()), entry.command(Some(&description)))
            }
            Step::Arm => (Kind::Arm, entry),
            Step::Act(_, action) => {
                let entry = entry.action(&action);
                (Kind::Act(Box::new(action)), entry)
            }
        };
        let id = StepId(STEPS.fetch_add(1, Ordering::Relaxed));
        Self {
            id,
            entry,
            asker,
            kind,
            stage: StepStage::Preparing,
            hold: None,
            prelude,
            place: None,
            was_interrupted: false,
            waited_for: None,
        }
    }

    /// Takes note of `next` if that is its prelude, and is still to run.
    pub(super) fn note_next(&mut self, next: Option<&Self>) {
        let prelude = next.filter(|next| next.prelude == Some(Prelude::Unwanted)).and_then(Self::command);
        if let Kind::Command(command) = &mut self.kind
            && command.risk() > Risk::PrivilegedRead
        {
            command.prelude = prelude.map(|prelude| prelude.judged.command().to_owned());
        }
    }

    pub fn is_command(&self) -> bool {
        self.command().is_some()
    }

    pub(super) fn only_reads(&self) -> bool {
        self.command().is_none_or(|command| command.risk() == Risk::Read)
    }

    /// Whether it may do without the variables of a kept shell: it changes nothing, or is promised none.
    pub fn may_use_any_shell(&self) -> bool {
        let is_query = self.entry.record.operation == AuditOperation::JobStop;
        self.command().is_none_or(|command| {
            let is_promised_none = command.manner != Manner::Plain || command.judged.mandate().is_some();
            is_query || command.risk() <= Risk::PrivilegedRead || is_promised_none
        })
    }

    pub(super) fn is_handed_over(&self) -> bool {
        matches!(self.stage, StepStage::Typing | StepStage::Started)
    }

    /// The checks that need no host.
    pub fn admit(&mut self, target: Option<&str>, settings: &Settings) -> Result<(), Failure> {
        target.map_or(Ok(()), |target| settings.check_target(target))?;
        match &self.kind {
            Kind::Command(command) => command.admit(target, settings, &mut self.entry),
            Kind::Act(action) => self.action_ruling(action, settings).map(drop),
            Kind::Enter if self.entry.record.run_as.is_some() => {
                let gate = settings.gate();
                gate.rule(Risk::PrivilegedRead, &gate.modes.at_most(target))
                    .map(drop)
                    .map_err(Failure::other_user_blocked)
            }
            _ => Ok(()),
        }
    }

    fn action_ruling(&self, action: &Action, settings: &Settings) -> Result<Ruling, Failure> {
        if self.asker != Asker::Model {
            return Ok(Ruling::Run);
        }
        settings.gate().rule_on_action(action).map_err(|refusal| {
            let verdict @ Verdict { risk, reason, rule_id, .. } = &action.verdict;
            Failure::new(
                Code::CommandBlocked,
                format!("{refusal}: [{risk}] {reason} (rule {rule_id}); nothing was sent"),
            )
            .next("tell the user. confirm cannot lift a block")
            .verdict(verdict)
        })
    }

    /// Its task has its shell, if it needs one, and `goal` is the way to its host from there.
    pub(super) fn begin(&mut self, goal: Goal, cx: &mut Context) -> Result<Next, Failure> {
        let seek = |subject, reason| Ok(self.seek(cx.need(subject, reason)));
        match &self.kind {
            Kind::Approve(subject, reason) => seek((**subject).clone(), reason.clone()),
            Kind::Command(_) | Kind::Enter => Ok(Next::Do(StepEffect::Shell(Operation::Reach(goal)))),
            Kind::InShell(operation) => Ok(Next::Do(StepEffect::Shell(*operation.clone()))),
            Kind::Arm if cx.settings.gate().approval == ApprovalMode::Human => {
                seek(Subject::Arming, format!("unlocks Castellan's tools for {} minutes", ARMED_FOR.as_secs() / 60))
            }
            Kind::Act(action) if self.action_ruling(action, &cx.settings)? == Ruling::Ask => {
                let reason = format!("{} (rule {})", action.verdict.reason, action.verdict.rule_id);
                seek(Subject::Action((**action).clone()), reason)
            }
            Kind::Arm | Kind::Act(_) => self.permitted(None, cx),
        }
    }

    /// `later` are the steps that follow in its task. An error ends the step with nothing sent.
    pub(super) fn advance(
        &mut self,
        input: StepInput,
        later: &VecDeque<Self>,
        cx: &mut Context,
    ) -> Result<Next, Failure> {
        match input {
            StepInput::Failed(failure) => Err(failure),
            StepInput::Lost => Ok(Next::End(self.given_up(restarted(), cx))),
            StepInput::Reached(reached) => self.reached(reached, cx),
            StepInput::Consent(consent) => self.on_consent(consent, cx),
            StepInput::PersonAnswered(unasked) => {
                cx.already_asked.retain(|id| !unasked.contains(id));
                Ok(Next::Restart)
            }
            StepInput::IntentDeclared(written) => self.intent_declared(written, cx),
            StepInput::ChangePosted => Ok(self.carry_out(cx)),
            StepInput::Started => {
                self.stage = StepStage::Started;
                if !cx.is_background {
                    return Ok(Next::Wait);
                }
                self.entry.is_running_job = true;
                Ok(Next::Do(StepEffect::RecordRunning(self.entry.clone())))
            }
            input => self.advance_command(input, later, cx),
        }
    }

    fn advance_command(&mut self, input: StepInput, later: &VecDeque<Self>, cx: &mut Context) -> Result<Next, Failure> {
        let (Kind::Command(command), Some(place)) = (&mut self.kind, &self.place) else { return Ok(Next::Wait) };
        match input {
            StepInput::OtherChanges(changes) => return command.on_other_changes(changes, place, cx).map(Next::Do),
            StepInput::IsRequested(requested) => {
                if command.needs_no_approval(requested) {
                    return self.permitted(None, cx);
                }
                // A step that has put its question waits for that answer, or a grant for its twin would run it too.
                let grants = command.consult_grants(place).filter(|_| self.waited_for.is_none());
                if let Some(consult) = grants.or_else(|| command.consult_judge(cx)) {
                    return Ok(Next::Do(consult));
                }
            }
            StepInput::Granted(Some(approval)) => return self.permitted(Some(*approval), cx),
            StepInput::Granted(None) => {
                if let Some(consult) = command.consult_judge(cx) {
                    return Ok(Next::Do(consult));
                }
            }
            StepInput::Advice(advice) => {
                if let Some(approval) =
                    advice.and_then(|advice| command.approval_by_judge(advice, place, &mut self.entry))
                {
                    return self.permitted(Some(approval), cx);
                }
            }
            StepInput::Ran(ran) => {
                return match command.after_run(ran, cx, &self.entry) {
                    AfterRun::Report(report) => Ok(Next::End(Ending::Command(report))),
                    AfterRun::TypeAgain | AfterRun::SeekApproval if self.was_interrupted => Err(stopped_unsent()),
                    AfterRun::TypeAgain | AfterRun::SeekApproval if cx.is_late() => Err(out_of_time()),
                    AfterRun::TypeAgain | AfterRun::SeekApproval => Ok(Next::Restart),
                };
            }
            _ => return Ok(Next::Wait),
        }
        if command.is_rehearsal {
            return Ok(Next::End(Ending::Rehearsed(Box::new(command.rehearsal(place, true, &self.entry)))));
        }
        let need = command.need(place, later.iter().filter_map(Self::command), &self.entry, cx);
        Ok(self.seek(need))
    }

    fn seek(&self, need: Need) -> Next {
        let held = self.hold.map(|hold| Held { keeps_approval: hold == Hold::AwaitsApproval, failure: hold.not_run() });
        Next::Do(StepEffect::SeekConsent(Box::new(Need { waited_for: self.waited_for.clone(), held, ..need })))
    }

    fn reached(&mut self, reached: Reached, cx: &Context) -> Result<Next, Failure> {
        let place = match reached {
            Reached::Place(place) => place,
            Reached::Listing(listing) => return Ok(Next::End(Ending::Listed(listing))),
            Reached::Left(Some(place)) => {
                self.entry.set_place(&place);
                return Ok(Next::End(Ending::OK));
            }
            Reached::Left(None) | Reached::Nothing => return Ok(Next::End(Ending::OK)),
        };
        self.entry.set_place(&place);
        let Kind::Command(command) = &mut self.kind else { return Ok(Next::End(Ending::Entered(place))) };
        command.at_place(self.place.insert(place), cx, &mut self.entry).map(Next::Do)
    }

    fn on_consent(&mut self, consent: Consent, cx: &mut Context) -> Result<Next, Failure> {
        match consent {
            Consent::Given(approval) if let Kind::Approve(..) = self.kind => {
                Ok(Next::Do(StepEffect::KeepApproval(Box::new(approval))))
            }
            Consent::Given(approval) => self.permitted(Some(approval), cx),
            Consent::Refused { id, result, by, failure } => {
                by.iter().for_each(|decision| self.entry.set_person(decision));
                Err(self.unapproved(&id, result, failure, cx))
            }
            Consent::Held(failure) => Err(failure),
            Consent::Ask(question) => {
                let requests = question.companions.iter().chain([&question.request]);
                cx.already_asked.extend(requests.map(|request| request.id.clone()));
                self.waited_for = Some(question.request.id.clone());
                self.stage =
                    StepStage::AskingPerson(question.request.id.clone(), Box::new(question.if_unanswered.clone()));
                Ok(Next::Do(StepEffect::AskPerson(question, self.entry.clone())))
            }
        }
    }

    fn unapproved(&mut self, id: &str, result: ApprovalResult, mut failure: Failure, cx: &Context) -> Failure {
        self.entry.set_unapproved(id, result);
        self.entry.record.refusal_reason = failure.message.lines().next().map(str::to_owned);
        if let Some(next) = failure.next.as_mut().filter(|_| cx.is_batch) {
            next.push_str(REPEATED_BATCH);
        }
        match &self.kind {
            Kind::Command(command) => failure.verdict(command.judged.verdict()),
            Kind::Act(action) => failure.verdict(&action.verdict),
            _ => failure,
        }
    }

    /// The step has its approval, or needs none.
    fn permitted(&mut self, approval: Option<Approval>, cx: &mut Context) -> Result<Next, Failure> {
        if let Some(hold) = self.hold.filter(|_| !self.only_reads()) {
            return Err(hold.not_run());
        }
        let mut decision = approval.as_ref().map(Approval::decision).cloned();
        if let (Kind::Command(command), Some(place)) = (&mut self.kind, &self.place) {
            if command.is_rehearsal {
                return Ok(Next::End(Ending::Rehearsed(Box::new(command.rehearsal(place, false, &self.entry)))));
            }
            command.clear(approval, place, cx, &mut self.entry)?;
            decision = command.decision().cloned();
        }
        if let Some(decision) = decision {
            self.entry.set_approver(&decision);
        }
        if !matches!(self.kind, Kind::Act(_)) && self.only_reads() {
            return Ok(self.carry_out(cx));
        }
        if cx.now.client_has_gone && self.asker == Asker::Model {
            return Err(Failure::new(Code::CommandInterrupted, "the client went away before this was sent"));
        }
        if !cx.settings.audit.enabled {
            return self.intent_declared(Err("enableAudit is false".to_owned()), cx);
        }
        if self.entry.record.intent_id.is_some() {
            return self.intent_declared(Ok(()), cx);
        }
        // The intent goes on disk before anything is typed, so that a crash cannot hide the command.
        self.entry.record.intent_id = Some(format!("{}{:08X}", new_id("int"), rand::random::<u32>()));
        Ok(Next::Do(StepEffect::DeclareIntent(self.entry.clone())))
    }

    fn intent_declared(&mut self, written: Result<(), String>, cx: &Context) -> Result<Next, Failure> {
        if let Err(problem) = written {
            self.entry.record.intent_id = None;
            if cx.settings.gate().require_audit {
                let message = "requireAudit is set and the audit log cannot be written, so only READ commands run";
                return Err(Failure::new(Code::AuditUnavailable, message).detail(problem));
            }
        }
        match self.command().is_some_and(|command| command.change_board(cx).is_some()) {
            true => Ok(Next::Do(StepEffect::PostChange)),
            false => Ok(self.carry_out(cx)),
        }
    }

    fn carry_out(&mut self, cx: &Context) -> Next {
        match &mut self.kind {
            Kind::Command(command) if command.prelude.is_some() => Next::AfterPrelude,
            Kind::Command(command) => command.type_if_cleared(cx, &self.entry).map_or(Next::Wait, Next::Do),
            Kind::Act(_) => Next::Do(StepEffect::HandToCaller(self.entry.clone())),
            Kind::Arm => Next::Do(StepEffect::Arm),
            Kind::Enter | Kind::InShell(_) | Kind::Approve(..) => Next::Wait,
        }
    }

    /// For a step that has been handed over. Only the first stop sends anything.
    pub(super) fn interrupt(&mut self, cause: StopCause) -> Option<StepEffect> {
        let is_first = !std::mem::replace(&mut self.was_interrupted, true);
        (is_first && self.is_command()).then_some(StepEffect::Interrupt(cause))
    }

    /// The ending of a step that is given up because of `failure`.
    pub(super) fn given_up(&mut self, failure: Failure, cx: &Context) -> Ending {
        match (std::mem::replace(&mut self.stage, StepStage::Preparing), self.command()) {
            (StepStage::Typing | StepStage::Started, Some(command)) => {
                Ending::Command(Arc::new(CommandReport::lost(command.duration(cx))))
            }
            (StepStage::AskingPerson(id, unanswered), _) if failure.code == Code::CallTimeout => {
                Ending::Refused(self.unapproved(&id, ApprovalResult::Pending, *unanswered, cx))
            }
            _ => Ending::Refused(failure),
        }
    }

    fn command(&self) -> Option<&CommandRun> {
        match &self.kind {
            Kind::Command(command) => Some(command),
            _ => None,
        }
    }
}

/// A warning about any one host is part of the question.
fn approval_of(rehearsals: Vec<Rehearsal>, remarks: &str, mut entry: AuditEntry) -> (Kind, AuditEntry) {
    if let Some(first) = rehearsals.first() {
        entry = entry.verdict(&first.verdict);
        entry.record.run_as.clone_from(&first.place.run_as);
    }
    let mut seen = HashSet::new();
    let reasons: Vec<&str> = rehearsals.iter().map(|one| one.reason.as_str()).filter(|one| seen.insert(*one)).collect();
    let reason = reasons.join("; ") + remarks;
    let subject = match <[_; 1]>::try_from(rehearsals) {
        Ok([only]) => only.subject,
        Err(several) => Subject::Rollout(several.into_iter().map(|one| one.subject).collect()),
    };
    let entry = entry.subject(&subject);
    (Kind::Approve(Box::new(subject), reason), entry)
}
