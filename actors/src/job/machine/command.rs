//! The rules for one command, which are the same for `exec`, `run`, jobs, batches and surveys.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use castellan_policy::consent::{Approval, Approver, Decision, Subject};
use castellan_policy::gate::{Cleared, Judged, Refusal, Ruling};
use castellan_policy::syntax::check_complete;
use castellan_policy::{ApprovalMode, OwnLine, Risk, first_answer};
use castellan_terminal::shell::{BastionQuestion, End, RunLimits, check_typeable};
use tokio::time::Instant;

use super::protocol::{Context, StepEffect};
use crate::audit_entry::AuditEntry;
use crate::change_board::{ChangeBoard, OtherChanges};
use crate::consent::{MAX_SHARED_COMMANDS, Need, Requested};
use crate::failure::{Code, Failure};
use crate::place::Place;
use crate::plan::Manner;
use crate::report::{CommandReport, Rehearsal, bastion_reason};
use crate::settings::{Advice, Settings};
use crate::shell::Ran;

/// Only a command that was certainly never submitted is typed again.
const MAX_TRIES: usize = 3;
pub(super) const REPEATED_BATCH: &str =
    ". In a repeated batch, keep any cd, but leave out the writes that have run, or they run again";

pub(super) struct CommandRun {
    pub judged: Judged,
    timeout: Duration,
    pub manner: Manner,
    /// It ends where it would be approved or typed.
    pub is_rehearsal: bool,
    /// The description of a line that is still to run before it.
    pub prelude: Option<String>,
    /// The result of the checks on the text alone, which take time that grows with it.
    typeable: Result<(), String>,
    bastion_question: Option<BastionQuestion>,
    /// What a person who is asked should know of other conversations' changes.
    warning: Option<String>,
    /// Under the mode of the host that it has reached.
    ruling: Ruling,
    requested: Requested,
    cleared: Option<Arc<Cleared>>,
    tries: usize,
    first_typed: Option<Instant>,
}

/// What follows a command's return from its shell.
pub(super) enum AfterRun {
    TypeAgain,
    /// The bastion wants a yes that only a person's approval allows.
    SeekApproval,
    Report(Arc<CommandReport>),
}

/// Why `text` could be typed at no shell.
pub fn check_command(text: &str) -> Result<(), String> {
    check_typeable(text).map_err(|why| why.to_string())?;
    check_complete(text).map_err(|why| why.to_string())
}

impl CommandRun {
    pub fn new(judged: Judged, timeout: Duration) -> Self {
        let typeable = match judged.own_line() {
            Some(line) => check_typeable(&line.typed(usize::MAX)).map_err(|why| why.to_string()),
            None => check_command(judged.command()),
        };
        Self {
            judged,
            timeout,
            manner: Manner::Plain,
            is_rehearsal: false,
            prelude: None,
            typeable,
            bastion_question: None,
            warning: None,
            ruling: Ruling::Ask,
            requested: Requested::No,
            cleared: None,
            tries: 0,
            first_typed: None,
        }
    }

    pub fn risk(&self) -> Risk {
        self.judged.verdict().risk
    }

    /// The checks that need no host, so that a refused command enters nothing.
    pub fn admit(&self, target: Option<&str>, settings: &Settings, entry: &mut AuditEntry) -> Result<(), Failure> {
        match (settings.gate().best_ruling(&self.judged, target), &self.typeable) {
            // A dangerous command is reported as blocked even if it is also malformed.
            (Err(refusal), typeable) if typeable.is_ok() || self.risk() == Risk::Dangerous => {
                Err(self.blocked(&refusal, settings, entry))
            }
            (_, Err(why)) => Err(Failure::new(Code::CommandNotTypeable, format!("{why}; nothing was typed"))),
            _ => Ok(()),
        }
    }

    pub fn at_place(&mut self, place: &Place, cx: &Context, entry: &mut AuditEntry) -> Result<StepEffect, Failure> {
        let ruling = cx.settings.gate().ruling_at(&self.judged, &place.host, &place.cwd);
        self.ruling = ruling.map_err(|refusal| self.blocked(&refusal, &cx.settings, entry))?;
        // A grant may have ended while the prelude ran.
        let is_in_doubt = self.tries == 0 && self.approver() == Some(Approver::Grant);
        if let Some(cleared) = self.cleared.clone().filter(|_| !is_in_doubt) {
            return Ok(self.type_it(cleared, cx, entry));
        }
        // The board comes before any approval is asked for or spent.
        let (host, is_imminent) = (Box::new(place.host.clone()), self.runs_unasked());
        Ok(match self.change_board(cx) {
            Some(board) => StepEffect::ConsultChangeBoard { board, host, is_imminent },
            None => StepEffect::AskIfRequested(Box::new(self.subject(place))),
        })
    }

    /// `None` for a command that only reads.
    pub fn change_board(&self, cx: &Context) -> Option<Arc<dyn ChangeBoard>> {
        let changes_nothing =
            self.risk() <= Risk::PrivilegedRead || self.judged.own_line().is_some_and(OwnLine::only_keeps_checkpoints);
        cx.settings.change_board.clone().filter(|_| !changes_nothing)
    }

    pub fn on_other_changes(
        &mut self,
        changes: OtherChanges,
        place: &Place,
        cx: &Context,
    ) -> Result<StepEffect, Failure> {
        self.warning = match changes {
            // The board was consulted before the change was approved, and it must not stop half-way.
            _ if self.judged.mandate().is_some() => None,
            changes => changes.into_warning(&place.host, if cx.is_batch { REPEATED_BATCH } else { "" })?,
        };
        Ok(StepEffect::AskIfRequested(Box::new(self.subject(place))))
    }

    /// Once a request is open, or the bastion has a question, only a person or `confirm` can let the command run.
    pub fn needs_no_approval(&mut self, requested: Requested) -> bool {
        self.requested = requested;
        let is_unrequested = requested == Requested::No || self.judged.mandate().is_some();
        is_unrequested && self.bastion_question.is_none() && self.runs_unasked()
    }

    /// A person's answer to this very request comes before any grant.
    pub fn consult_grants(&self, place: &Place) -> Option<StepEffect> {
        let may_serve = self.requested != Requested::Answered && self.judged.own_line().is_none();
        let subject = Some(self.subject(place)).filter(|subject| may_serve && subject.grantable().is_ok());
        subject.map(Box::new).map(StepEffect::ConsultGrants)
    }

    pub fn consult_judge(&self, cx: &Context) -> Option<StepEffect> {
        let is_confirmed = cx.settings.gate().approval == ApprovalMode::Confirm && cx.confirm;
        let is_for_a_person =
            self.requested != Requested::No || self.bastion_question.is_some() || self.judged.has_first_answer();
        let may_decide = self.risk() == Risk::Unknown && !is_confirmed && !is_for_a_person;
        let advisor = cx.settings.advisor.clone().filter(|_| may_decide)?;
        Some(StepEffect::ConsultJudge(
            advisor,
            self.judged.command().to_owned(),
            Box::new(self.judged.verdict().clone()),
        ))
    }

    pub fn approval_by_judge(&self, advice: Advice, place: &Place, entry: &mut AuditEntry) -> Option<Approval> {
        entry.record.risk_judge = Some(advice.note);
        Approval::by_judge(&self.judged, &place.host, &place.cwd).filter(|_| advice.allow)
    }

    pub fn need<'a>(
        &self,
        place: &Place,
        later: impl Iterator<Item = &'a Self>,
        entry: &AuditEntry,
        cx: &Context,
    ) -> Need {
        let gate = cx.settings.gate();
        let mode = gate.modes.on(&place.host);
        let later =
            later.filter(|later| gate.ruling(&later.judged, &mode) == Ok(Ruling::Ask)).take(MAX_SHARED_COMMANDS);
        let companions = later.map(|later| (later.subject(place), later.judged.findings().reason())).collect();
        Need { companions, ..cx.need(self.subject(place), self.reason(entry)) }
    }

    pub fn rehearsal(&self, place: &Place, needs_approval: bool, entry: &AuditEntry) -> Rehearsal {
        let (subject, verdict) = (self.subject(place), self.judged.verdict().clone());
        Rehearsal { place: place.clone(), needs_approval, subject, verdict, reason: self.reason(entry) }
    }

    fn reason(&self, entry: &AuditEntry) -> String {
        let mut reason = self.judged.findings().reason();
        let question = self.bastion_question.map(bastion_reason);
        let answer = self.judged.has_first_answer().then_some(first_answer::SHOWN);
        for addition in
            [answer, question, entry.record.risk_judge.as_deref(), self.warning.as_deref()].into_iter().flatten()
        {
            let _ = write!(reason, "; {addition}");
        }
        reason.extend(self.prelude.iter().map(|prelude| format!("; Castellan will first {prelude}")));
        reason
    }

    pub fn clear(
        &mut self,
        approval: Option<Approval>,
        place: &Place,
        cx: &Context,
        entry: &mut AuditEntry,
    ) -> Result<(), Failure> {
        let cleared = cx.settings.gate().clear(&self.judged, &place.host, &place.cwd, approval);
        self.cleared = Some(Arc::new(cleared.map_err(|refusal| self.blocked(&refusal, &cx.settings, entry))?));
        self.tries = 0;
        self.first_typed = None;
        Ok(())
    }

    /// `None` unless the gate has cleared the command.
    pub fn type_if_cleared(&mut self, cx: &Context, entry: &AuditEntry) -> Option<StepEffect> {
        Some(self.type_it(self.cleared.clone()?, cx, entry))
    }

    fn type_it(&mut self, cleared: Arc<Cleared>, cx: &Context, entry: &AuditEntry) -> StepEffect {
        self.tries += 1;
        self.first_typed.get_or_insert(cx.now.time);
        let submit_by = cx.submit_by.map(Instant::into_std);
        let (approved, takes_input) = (self.is_approved_by_user(), matches!(self.manner, Manner::TakesInput { .. }));
        let limits = RunLimits { timeout: self.timeout, submit_by, approved, takes_input, sudo: None };
        StepEffect::Type(cleared, limits, entry.clone())
    }

    pub fn after_run(&mut self, ran: Ran, cx: &Context, entry: &AuditEntry) -> AfterRun {
        let Ran { outcome, is_worth_retrying, shell_restarted, no_password } = ran;
        match outcome.end {
            _ if is_worth_retrying && self.tries < MAX_TRIES => AfterRun::TypeAgain,
            End::Declined(question) if !self.is_approved_by_user() && self.bastion_question.is_none() => {
                self.bastion_question = Some(question);
                self.cleared = None;
                AfterRun::SeekApproval
            }
            _ => {
                let judge_note = entry.record.risk_judge.clone().filter(|_| self.approver() == Some(Approver::Judge));
                AfterRun::Report(Arc::new(CommandReport {
                    outcome,
                    duration: self.duration(cx),
                    shell_restarted,
                    judge_note,
                    no_password,
                }))
            }
        }
    }

    pub fn duration(&self, cx: &Context) -> Duration {
        self.first_typed.map_or(Duration::ZERO, |typed| cx.now.time - typed)
    }

    pub fn decision(&self) -> Option<&Decision> {
        self.cleared.as_ref()?.decision()
    }

    fn approver(&self) -> Option<Approver> {
        Some(self.decision()?.approver)
    }

    fn is_approved_by_user(&self) -> bool {
        self.approver().is_some_and(|approver| approver != Approver::Judge)
    }

    fn runs_unasked(&self) -> bool {
        self.ruling == Ruling::Run
    }

    fn subject(&self, place: &Place) -> Subject {
        Subject::command(&self.judged, &place.host, &place.cwd)
    }

    fn blocked(&self, refusal: &Refusal, settings: &Settings, entry: &mut AuditEntry) -> Failure {
        entry.record.refusal_reason = Some(refusal.to_string());
        Failure::blocked(refusal, self.judged.findings(), &settings.redactor)
    }
}
