//! The rules by which a conversation's approvals are sought, asked for and answered.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use castellan_audit::{ApprovalResult, AuditOperation, AuditResult};
use castellan_policy::ApprovalMode;
use castellan_policy::consent::{APPROVAL_LIFETIME, Answer, ApprovalRequest, Approvals, Approver, Standing, Subject};
use castellan_system::clock::{self, Moment};
use castellan_terminal::shell::StopCause;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::messages::{ApprovalQuestion, Consent, ConsentMessage, MAX_SHARED_COMMANDS, Need};
use super::prompt::{Prompts, dialog_text};
use crate::address::{Address, Reply, Waiting};
use crate::audit_entry::AuditEntry;
use crate::auditor::Recording;
use crate::call::{Call, Question};
use crate::events::Event;
use crate::ids::{Identity, new_id};
use crate::place::Place;
use crate::report::Ending;
use crate::services::Services;

pub const ARMED_FOR: Duration = Duration::from_secs(30 * 60);
const MAX_SHARED_CHARS: usize = 500;

/// All of this is safe to lose: a restarted Conversation is disarmed and holds no approval.
pub(crate) struct Consents {
    services: Arc<Services>,
    identity: Arc<Identity>,
    myself: Address<ConsentMessage>,
    approvals: Approvals,
    armed_until: Option<Moment>,
    dialogs: HashMap<u64, OpenDialog>,
    dialogs_opened: u64,
}

/// It may stay open longer than its call. A late yes then serves the repeated call. Dropping it withdraws it.
struct OpenDialog {
    question: Box<ApprovalQuestion>,
    waiter: Reply<Vec<String>>,
    _waiting: Waiting,
}

impl Consents {
    pub fn new(services: Arc<Services>, identity: Arc<Identity>, myself: Address<ConsentMessage>) -> Self {
        // After a restart, the earlier approvals are gone.
        services.events.publish(Event::ApprovalsChanged);
        let approvals = Approvals::new(services.settings.approval);
        Self { services, identity, myself, approvals, armed_until: None, dialogs: HashMap::new(), dialogs_opened: 0 }
    }

    pub fn handle(&mut self, message: ConsentMessage) {
        let now = clock::now();
        match message {
            ConsentMessage::IsRequested(subject, reply) => {
                let _ = reply.send(self.approvals.has_request(&subject, now));
            }
            // A job that has been stopped must not spend an approval.
            ConsentMessage::Seek(.., reply) if reply.is_closed() => {}
            ConsentMessage::Seek(need, call, reply) => {
                let _ = reply.send(self.seek(*need, &call, now));
                self.services.events.publish(Event::ApprovalsChanged);
            }
            ConsentMessage::Ask(question, call, waiter) => self.ask(question, &call, waiter),
            ConsentMessage::DialogClosed(number, approved) => self.dialog_closed(number, approved),
            ConsentMessage::Answer(id, answer, reply) => {
                let answered = self.approvals.answer(&id, answer, now);
                let _ =
                    reply.send(answered.map(|request| (self.prompts().show(&request), self.audit(&request, answer))));
                self.after_answer();
            }
            ConsentMessage::Show(id, reply) => {
                let request = self.approvals.requests(now).find(|request| request.id == id);
                let _ = reply.send(request.map(|request| self.prompts().show(request)));
            }
            ConsentMessage::Pending(reply) => {
                let is_open = |request: &&ApprovalRequest| {
                    matches!(request.answer, None | Some(Answer::Denied(Approver::Dialog)))
                };
                let open = self.approvals.requests(now).filter(is_open);
                let _ = reply.send(open.map(|request| self.prompts().show(request)).collect());
            }
            ConsentMessage::Arm(call) if call.stop_cause() == Some(StopCause::Closing) => {}
            ConsentMessage::Arm(_) => self.armed_until = Some(now + ARMED_FOR),
            ConsentMessage::ArmedFor(reply) => {
                let _ = reply.send(self.armed_until.filter(|until| *until > now).map(|until| until.since(now)));
            }
        }
    }

    pub fn revoke(&mut self) {
        self.armed_until = None;
        self.approvals.revoke();
        self.after_answer();
    }

    fn prompts(&self) -> Prompts<'_> {
        Prompts { settings: &self.services.settings, conversation: &self.identity.id }
    }

    fn seek(&mut self, need: Need, call: &Call, now: Moment) -> Consent {
        let Need { subject, reason, mut companions, already_asked } = need;
        let claim = call.claim();
        let (request, confirm_would_count) = match self.approvals.consult(subject, &reason, &claim, new_id("apr"), now)
        {
            Standing::Granted(approval) => return Consent::Given(approval),
            Standing::Open { request, confirm_would_count } => (request, confirm_would_count),
        };
        let denied_elsewhere = matches!(request.answer, Some(Answer::Denied(Approver::Terminal | Approver::Console)));
        let may_ask = self.services.settings.approval != ApprovalMode::Confirm
            && !denied_elsewhere
            && !already_asked.contains(&request.id);
        let Some(dialog) = call.dialog().filter(|_| may_ask) else {
            self.approvals.refused(&request.id, &claim.call, now);
            let failure = self.prompts().approval_required(&request, confirm_would_count);
            return match request.answer {
                Some(_) => Consent::Refused {
                    id: request.id,
                    result: ApprovalResult::Denied,
                    failure: failure.fact("denied", true),
                },
                None => Consent::Refused { id: request.id, result: ApprovalResult::Pending, failure },
            };
        };

        let all_are_short = companions.iter().map(|(subject, _)| subject).chain([&request.subject]).all(is_short);
        if companions.len() >= MAX_SHARED_COMMANDS || !all_are_short {
            companions.clear();
        }
        let mut asked = already_asked;
        asked.insert(request.id.clone());
        let opened =
            companions.into_iter().map(|(subject, why)| self.approvals.open(subject, &why, new_id("apr"), now).clone());
        let companions = opened.filter(|other| other.answer.is_none() && asked.insert(other.id.clone())).collect();
        let if_unanswered = self.prompts().still_unanswered(&request);
        Consent::Ask(Box::new(ApprovalQuestion {
            request,
            companions,
            ends_request: dialog.ends_request,
            if_unanswered,
        }))
    }

    fn ask(&mut self, question: Box<ApprovalQuestion>, call: &Call, waiter: Reply<Vec<String>>) {
        let Some(questions) = call.dialog().map(|dialog| dialog.questions.clone()) else { return };
        let requests = [&question.request].into_iter().chain(&question.companions);
        let message = dialog_text(&requests.map(|request| self.prompts().show(request)).collect::<Vec<_>>());
        self.dialogs_opened += 1;
        let (number, myself) = (self.dialogs_opened, self.myself.clone());
        let waiting = tokio::spawn(async move {
            let (answer, answered) = oneshot::channel();
            let _ = questions.send(Question { message, is_notice: false, answer }).await;
            let approved = clock::timeout(APPROVAL_LIFETIME, answered).await.and_then(Result::ok);
            myself.tell(ConsentMessage::DialogClosed(number, approved));
        });
        self.dialogs.insert(number, OpenDialog { question, waiter, _waiting: AbortOnDropHandle::new(waiting) });
        self.withdraw_settled_dialogs();
    }

    fn dialog_closed(&mut self, number: u64, approved: Option<bool>) {
        let Some(OpenDialog { question, waiter, .. }) = self.dialogs.remove(&number) else { return };
        if let Some(approved) = approved {
            let answer = if approved { Answer::Approved(Approver::Dialog) } else { Answer::Denied(Approver::Dialog) };
            for request in question.companions.iter().chain([&question.request]) {
                // If the call still waits, its own record will show the answer.
                if let Some(request) = self.approvals.answer(&request.id, answer, clock::now())
                    && waiter.is_closed()
                {
                    self.audit(&request, answer);
                }
            }
            self.after_answer();
        }
        let _ = waiter.send(Vec::new());
    }

    fn after_answer(&mut self) {
        self.withdraw_settled_dialogs();
        self.services.events.publish(Event::ApprovalsChanged);
    }

    /// Withdraws each dialog whose request has been answered elsewhere. One that has ended its request stays, since
    /// with no request open nobody would learn that the command had run.
    fn withdraw_settled_dialogs(&mut self) {
        let is_settled = |OpenDialog { question, .. }: &OpenDialog| {
            let is_unchanged =
                |now: &ApprovalRequest| now.id == question.request.id && now.answer == question.request.answer;
            !question.ends_request && !self.approvals.requests(clock::now()).any(is_unchanged)
        };
        for (_, OpenDialog { question, waiter, .. }) in self.dialogs.extract_if(|_, dialog| is_settled(dialog)) {
            let _ = waiter.send(question.companions.into_iter().map(|companion| companion.id).collect());
        }
    }

    /// For an answer that no call's record would show.
    fn audit(&self, request: &ApprovalRequest, answer: Answer) -> Recording {
        let settings = &self.services.settings;
        let mut entry = AuditEntry::new(settings, &self.identity, None, AuditOperation::Approval).by_person();
        match &request.subject {
            Subject::Command { host, cwd, command, .. } => {
                entry = entry.command(Some(command)).verdict(settings.gate.judge(command).verdict());
                entry.set_place(&Place {
                    target: host.name.clone(),
                    host: (**host).clone(),
                    cwd: cwd.clone(),
                    account: None,
                });
            }
            Subject::Action(action) => entry = entry.action(action),
            Subject::Arming => {}
        }
        entry.set_unapproved(&request.id, ApprovalResult::Denied);
        let result = match answer {
            Answer::Approved(by) => {
                entry.set_approver(by);
                AuditResult::Approved
            }
            Answer::Denied(_) => AuditResult::Denied,
        };
        self.services.auditor.record(entry, &Ending::Done(result))
    }
}

fn is_short(subject: &Subject) -> bool {
    matches!(subject, Subject::Command { command, .. } if command.chars().count() <= MAX_SHARED_CHARS)
}
