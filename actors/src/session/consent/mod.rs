//! Getting an approval: from the book, the risk judge, or a person.

mod action;
mod arming;
mod book;
mod dialog;
mod prompt;

use std::fmt::Write;

pub use action::Underway;
use castellan_policy::consent::{Answer, Approval, Approvals, Approver, Request, Standing, Subject};
use castellan_policy::gate::{Judged, Ruling};
use castellan_policy::{ApprovalMode, Risk};
use castellan_system::clock;
pub(super) use dialog::{Asked, Inquiry};
pub use prompt::PendingApproval;

use super::command::Errand;
use super::{Operation, Session, new_id};
use crate::lane::Place;
use crate::report::bastion_reason;
use crate::{Call, Code, Failure};

/// A batch's commands share one numbered prompt while it stays readable.
const MAX_SHARED_COMMANDS: usize = 10;
const MAX_SHARED_CHARS: usize = 500;

pub(super) enum Consent {
    /// `None` if none is needed.
    Given(Option<Approval>),
    Ask(Inquiry),
}

impl Errand {
    pub async fn seek_consent(
        &mut self,
        place: &Place,
        later: &[Judged],
        warning: Option<String>,
    ) -> Result<Consent, Failure> {
        let session = self.session.clone();
        let subject = Subject::command(&self.judged, &place.host, &place.cwd);
        let known = subject.clone();
        let requested = session.with_approvals(move |book| book.has_request(&known, clock::now())).await?;
        if !requested && self.bastion_question.is_none() {
            if self.judged.ruling() == Ok(Ruling::Run) {
                return Ok(Consent::Given(None));
            }
            if let Some(approval) = self.consult_judge(place).await? {
                return Ok(Consent::Given(Some(approval)));
            }
        }

        let mut reason = self.judged.findings().reason();
        let additions =
            [self.bastion_question.map(bastion_reason), self.attempt.record.risk_judge.as_deref(), warning.as_deref()];
        for addition in additions.into_iter().flatten() {
            let _ = write!(reason, "; {addition}");
        }
        let later = later.iter().filter(|judged| judged.ruling() == Ok(Ruling::Ask));
        let companions = later
            .map(|judged| (Subject::command(judged, &place.host, &place.cwd), judged.findings().reason()))
            .collect();
        let consent = session.seek(&self.call, &self.asked, subject, reason, companions).await;
        consent.map_err(|failure| self.unapproved(failure))
    }

    fn unapproved(&mut self, mut failure: Failure) -> Failure {
        self.attempt.record.refusal_reason = failure.message.lines().next().map(str::to_owned);
        if let (Operation::BatchCommand, Some(next)) = (self.attempt.operation, &mut failure.next) {
            next.push_str(
                ". In a repeated batch, keep any cd, but leave out the writes that have run, or they run again",
            );
        }
        let verdict = self.judged.verdict();
        failure.fact("risk", verdict.risk.as_str()).fact("ruleId", verdict.rule_id.clone())
    }

    async fn consult_judge(&mut self, place: &Place) -> Result<Option<Approval>, Failure> {
        let settings = self.session.settings();
        let confirmed = settings.approval == ApprovalMode::Confirm && self.call.claim().confirm;
        let Some(advisor) =
            settings.advisor.as_ref().filter(|_| self.judged.verdict().risk == Risk::Unknown && !confirmed)
        else {
            return Ok(None);
        };
        let advice =
            self.prepare(async { Ok(advisor.advise(self.judged.command(), self.judged.verdict()).await) }).await?;
        let Some(advice) = advice else { return Ok(None) };
        self.attempt.record.risk_judge = Some(advice.note);
        Ok(Approval::by_judge(&self.judged, &place.host, &place.cwd).filter(|_| advice.allow))
    }

    /// Fails if the call must be answered before the person has.
    pub async fn ask(&mut self, inquiry: Inquiry) -> Result<(), Failure> {
        if inquiry.ends_request {
            self.attempt.note_question(&inquiry.request.id).await;
        }
        let request = inquiry.request.clone();
        let waited = self.prepare(self.session.put_to_person(&self.call, inquiry)).await;
        waited.map_err(|failure| match failure.code {
            Code::CallTimeout => self.unapproved(self.session.still_unanswered(&request)),
            _ => failure,
        })
    }
}

fn is_short(subject: &Subject) -> bool {
    matches!(subject, Subject::Command { command, .. } if command.chars().count() <= MAX_SHARED_CHARS)
}

impl Session {
    async fn seek(
        &self,
        call: &Call,
        asked: &Asked,
        subject: Subject,
        reason: String,
        mut companions: Vec<(Subject, String)>,
    ) -> Result<Consent, Failure> {
        let (claim, short) = (call.claim(), is_short(&subject));
        let consulted =
            self.with_approvals(move |book| book.consult(subject, &reason, &claim, new_id("apr"), clock::now()));
        let (request, confirm_would_count) = match consulted.await? {
            Standing::Granted(approval) => return Ok(Consent::Given(Some(approval))),
            Standing::Open { request, confirm_would_count } => (request, confirm_would_count),
        };
        let denied_elsewhere = matches!(request.answer, Some(Answer::Denied(Approver::Terminal | Approver::Console)));
        let dialog = call.dialog().filter(|_| self.settings().approval != ApprovalMode::Confirm && !denied_elsewhere);
        let Some(dialog) = dialog.filter(|_| asked.is_first_time(&request.id)) else {
            let (id, fingerprint) = (request.id.clone(), call.claim().call);
            self.with_approvals(move |book| book.refused(&id, &fingerprint, clock::now())).await?;
            let failure = self.approval_required(&request, confirm_would_count);
            return Err(if request.answer.is_some() { failure.fact("denied", true) } else { failure });
        };

        if !short || companions.len() >= MAX_SHARED_COMMANDS || !companions.iter().all(|(subject, _)| is_short(subject))
        {
            companions.clear();
        }
        let open = move |book: &mut Approvals| -> Vec<Request> {
            let opened = companions
                .into_iter()
                .map(|(subject, why)| book.open(subject, &why, new_id("apr"), clock::now()).clone());
            opened.filter(|request| request.answer.is_none()).collect()
        };
        let mut companions = self.with_approvals(open).await?;
        companions.retain(|request| asked.is_first_time(&request.id));
        let (request, asked) = (Box::new(request), asked.clone());
        Ok(Consent::Ask(Inquiry { request, companions, asked, ends_request: dialog.ends_request }))
    }
}
