//! One conversation's approvals: who may give one, what it covers, and that it serves once.

#[cfg(test)]
mod tests;
mod visible;

use std::sync::Arc;
use std::time::Duration;

pub use visible::{visible, visible_lines};

use crate::change::Proposal;
use crate::gate::{Host, Judged};
use crate::{ApprovalMode, Moment, Risk, Verdict};

pub const APPROVAL_LIFETIME: Duration = Duration::from_secs(600);
/// Past this the oldest unanswered request is forgotten.
const MAX_REQUESTS: usize = 256;

/// Exactly what an approval covers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Command {
        host: Box<Host>,
        cwd: String,
        command: String,
        risk: Risk,
        is_detached: bool,
        has_first_answer: bool,
    },
    /// The same command on several hosts, each a [`Self::Command`].
    Rollout(Vec<Subject>),
    /// With the worst of its parts.
    Change(Arc<Proposal>, Verdict),
    Action(Action),
    Arming,
}

/// Something other than a shell command that the gate rules on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Action {
    /// What it is done to.
    pub target: String,
    /// Without one, it is done on this machine.
    pub host: Option<Box<Host>>,
    pub cwd: Option<String>,
    /// All that is done, in words.
    pub text: String,
    pub verdict: Verdict,
}

impl Subject {
    /// Itself, or a rollout's commands.
    pub fn parts(&self) -> &[Self] {
        if let Self::Rollout(commands) = self { commands } else { std::slice::from_ref(self) }
    }

    /// Each host that it works on, with the directory.
    pub fn places(&self) -> impl Iterator<Item = (&Host, &str)> {
        let commands = self.parts().iter().filter_map(|part| match part {
            Self::Command { host, cwd, .. } => Some((&**host, cwd.as_str())),
            _ => None,
        });
        let proposed = if let Self::Change(proposal, _) = self { &proposal.hosts[..] } else { &[] };
        commands.chain(proposed.iter().map(|one| (&one.host, one.cwd.as_str())))
    }

    pub fn risk(&self) -> Option<Risk> {
        match self {
            Self::Command { risk, .. } => Some(*risk),
            Self::Rollout(commands) => commands.iter().filter_map(Self::risk).max(),
            Self::Change(_, verdict) | Self::Action(Action { verdict, .. }) => Some(verdict.risk),
            Self::Arming => None,
        }
    }

    pub fn command(judged: &Judged, host: &Host, cwd: &str) -> Self {
        let (command, risk) = (judged.command().to_owned(), judged.verdict().risk);
        Self::Command {
            host: Box::new(host.clone()),
            cwd: cwd.to_owned(),
            command,
            risk,
            is_detached: judged.is_detached(),
            has_first_answer: judged.has_first_answer(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Approver {
    /// A person, in the client's own dialog.
    #[strum(serialize = "elicitation")]
    Dialog,
    /// A person, with `castellan approve`.
    #[strum(serialize = "cli")]
    Terminal,
    /// A person, in the console.
    Console,
    /// The model's `confirm:true`.
    Confirm,
    Judge,
    /// A person, earlier, for a time.
    Grant,
}

impl Approver {
    /// The audit's `approvedBy`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Who approved or denied, and what they said.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub approver: Approver,
    /// `None` for the model and the judge.
    pub person: Option<String>,
    /// For the model.
    pub comment: Option<String>,
    /// The grant that was given with the approval, or that stands in for one.
    pub grant_id: Option<String>,
    /// The person was shown that the request had been denied. Only then does their yes overrule that.
    pub has_seen_denial: bool,
}

impl From<Approver> for Decision {
    fn from(approver: Approver) -> Self {
        Self { approver, person: None, comment: None, grant_id: None, has_seen_denial: false }
    }
}

/// Not `Clone`: the gate consumes it.
#[derive(Debug)]
pub struct Approval {
    subject: Subject,
    decision: Decision,
}

impl Approval {
    pub(crate) fn new(subject: Subject, decision: Decision) -> Self {
        Self { subject, decision }
    }

    /// The risk judge may vouch for UNKNOWN commands only, and not for their input.
    pub fn by_judge(judged: &Judged, host: &Host, cwd: &str) -> Option<Self> {
        (judged.verdict().risk == Risk::Unknown && !judged.has_first_answer())
            .then(|| Self::new(Subject::command(judged, host, cwd), Approver::Judge.into()))
    }

    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// One approval for each command that this covers.
    pub fn into_parts(self) -> Vec<Self> {
        self.subject.parts().iter().map(|part| Self::new(part.clone(), self.decision.clone())).collect()
    }

    pub fn covers(&self, subject: &Subject) -> bool {
        self.subject == *subject
    }
}

/// What a tool call brings to the question.
#[derive(Debug, Clone)]
pub struct Claim {
    /// The same for two calls with the same tool and arguments, `confirm` aside.
    pub call: String,
    pub arrived: Moment,
    pub confirm: bool,
    pub has_dialog: bool,
    /// Why the caller says that it wants this.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Approved(Decision),
    Denied(Decision),
}

impl Answer {
    pub fn decision(&self) -> &Decision {
        let (Self::Approved(decision) | Self::Denied(decision)) = self;
        decision
    }

    /// Some clients close their dialog unseen, so that says less than an answer given elsewhere.
    pub fn is_declined_dialog(&self) -> bool {
        matches!(self, Self::Denied(Decision { approver: Approver::Dialog, .. }))
    }
}

#[derive(Debug, Clone)]
pub struct ApprovalRequest {
    pub id: String,
    pub subject: Subject,
    /// Why it needs an approval.
    pub reason: String,
    /// Why the caller says that it wants this.
    pub stated_reason: Option<String>,
    pub answer: Option<Answer>,
    pub expires: Moment,
    /// The call that was last refused for want of this approval, and when.
    refused: Option<(String, Moment)>,
}

impl ApprovalRequest {
    /// A person's no from a terminal or the console.
    pub fn denial(&self) -> Option<&Decision> {
        match &self.answer {
            Some(answer @ Answer::Denied(decision)) if !answer.is_declined_dialog() => Some(decision),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub enum Standing {
    Granted(Approval),
    /// `confirm_would_count` is whether repeating the call with `confirm:true` is enough.
    Open {
        request: ApprovalRequest,
        confirm_would_count: bool,
    },
}

#[derive(Debug)]
pub struct Approvals {
    pub mode: ApprovalMode,
    requests: Vec<ApprovalRequest>,
    /// After a person's no, rewording the command must not let the model answer for them.
    distrust_until: Option<Moment>,
}

impl Approvals {
    pub fn new(mode: ApprovalMode) -> Self {
        Self { mode, requests: Vec::new(), distrust_until: None }
    }

    pub fn request_for(&self, subject: &Subject, now: Moment) -> Option<&ApprovalRequest> {
        self.requests(now).find(|request| request.subject == *subject)
    }

    /// Spends the approval for `subject` if there is one. Otherwise its request is opened, under `id` if it is new.
    pub fn consult(&mut self, subject: Subject, reason: &str, claim: &Claim, id: String, now: Moment) -> Standing {
        let request = self.find_or_open(subject, reason, id, now);
        // Words that a person may have read already are not replaced.
        request.stated_reason = request.stated_reason.take().or_else(|| claim.reason.clone());
        let request = request.clone();
        let just_refused =
            request.refused.as_ref().is_some_and(|(call, at)| *call == claim.call && *at <= claim.arrived);
        let confirm_would_count = self.confirm_counts(&request, claim, now);
        let decision = match &request.answer {
            Some(Answer::Approved(decision)) => decision.clone(),
            _ if claim.confirm && confirm_would_count && (just_refused || self.mode == ApprovalMode::Confirm) => {
                Approver::Confirm.into()
            }
            _ => return Standing::Open { request, confirm_would_count },
        };
        self.requests.retain(|other| other.id != request.id);
        Standing::Granted(Approval::new(request.subject, decision))
    }

    /// The request for `subject`, opened under `id` if there is none.
    pub fn open(&mut self, subject: Subject, reason: &str, id: String, now: Moment) -> &ApprovalRequest {
        self.find_or_open(subject, reason, id, now)
    }

    fn find_or_open(&mut self, subject: Subject, reason: &str, id: String, now: Moment) -> &mut ApprovalRequest {
        self.requests.retain(|request| request.expires > now);
        if let Some(index) = self.requests.iter().position(|request| request.subject == subject) {
            return &mut self.requests[index];
        }
        if self.requests.len() >= MAX_REQUESTS {
            let oldest = self.requests.iter().position(|request| request.answer.is_none());
            self.requests.remove(oldest.unwrap_or(0));
        }
        let expires = now + APPROVAL_LIFETIME;
        self.requests.push_mut(ApprovalRequest {
            id,
            subject,
            reason: reason.to_owned(),
            stated_reason: None,
            answer: None,
            expires,
            refused: None,
        })
    }

    fn confirm_counts(&self, request: &ApprovalRequest, claim: &Claim, now: Moment) -> bool {
        let dangerous = request.subject.risk() == Some(Risk::Dangerous);
        let distrusted = self.distrust_until.is_some_and(|until| until > now);
        request.answer.is_none()
            && match self.mode {
                ApprovalMode::Confirm => true,
                ApprovalMode::Auto => !claim.has_dialog && !dangerous && !distrusted,
                ApprovalMode::Human => false,
            }
    }

    /// Notes that `call` has been told it needs the approval `id`.
    pub fn refused(&mut self, id: &str, call: &str, now: Moment) {
        if let Some(request) = self.requests.iter_mut().find(|request| request.id == id) {
            request.refused = Some((call.to_owned(), now));
        }
    }

    /// Forgets a request that nobody has answered, and that nothing waits on any more.
    pub fn withdraw(&mut self, id: &str) {
        self.requests.retain(|request| request.id != id || request.answer.is_some());
    }

    /// Forgets the request for `subject`, and its answer.
    pub fn forget(&mut self, subject: &Subject) {
        self.requests.retain(|request| request.subject != *subject);
    }

    /// Records a person's answer, and gives the request if it was still open to one.
    pub fn answer(&mut self, id: &str, answer: Answer, now: Moment) -> Option<ApprovalRequest> {
        let request = self.requests.iter_mut().find(|request| request.id == id && request.expires > now)?;
        let is_settled = request.answer.as_ref().is_some_and(|earlier| !earlier.is_declined_dialog());
        let overrules_unseen =
            request.denial().is_some() && matches!(&answer, Answer::Approved(decision) if !decision.has_seen_denial);
        if overrules_unseen || (is_settled && answer.decision().approver == Approver::Dialog) {
            return None;
        }
        request.expires = now + APPROVAL_LIFETIME;
        if let Answer::Denied(_) = request.answer.insert(answer) {
            self.distrust_until = Some(request.expires);
        }
        Some(request.clone())
    }

    pub fn requests(&self, now: Moment) -> impl Iterator<Item = &ApprovalRequest> {
        self.requests.iter().filter(move |request| request.expires > now)
    }

    /// Forgets requests and approvals. Denials stand, or closing the session would be a way round them.
    pub fn revoke(&mut self) {
        self.requests.retain(|request| matches!(request.answer, Some(Answer::Denied(_))));
    }
}
