//! The rules by which a conversation's approvals are sought, asked for and answered.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use castellan_audit::{ApprovalResult, AuditOperation, AuditResult};
use castellan_policy::ApprovalMode;
use castellan_policy::consent::{
    APPROVAL_LIFETIME, Answer, ApprovalRequest, Approvals, Approver, Decision, Standing, Subject,
};
use castellan_system::clock::{self, Moment};
use castellan_system::user;
use castellan_terminal::shell::StopCause;
use castellan_transport::asking::Audience;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::messages::{ApprovalQuestion, Consent, ConsentMessage, Held, MAX_SHARED_COMMANDS, Need, Requested};
use super::prompt::{Prompts, lapsed, note_on};
use crate::address::{Address, Reply, Waiting};
use crate::audit_entry::AuditEntry;
use crate::auditor::Recording;
use crate::call::{Call, Question, Wait, Waits, WaitsFor};
use crate::events::Event;
use crate::ids::{Identity, new_id};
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
    is_terminal: bool,
    /// Only for a patient call.
    _waits: Option<Waits>,
    _waiting: Waiting,
}

impl Consents {
    pub fn new(services: Arc<Services>, identity: Arc<Identity>, myself: Address<ConsentMessage>) -> Self {
        // After a restart, the earlier approvals are gone.
        services.events.publish(Event::ApprovalsChanged);
        let approvals = Approvals::new(services.settings.gate().approval);
        Self { services, identity, myself, approvals, armed_until: None, dialogs: HashMap::new(), dialogs_opened: 0 }
    }

    pub fn handle(&mut self, message: ConsentMessage) {
        let now = clock::now();
        match message {
            ConsentMessage::IsRequested(subject, reply) => {
                let _ = reply.send(match self.approvals.request_for(&subject, now).map(|request| &request.answer) {
                    None => Requested::No,
                    Some(Some(answer)) if !answer.is_declined_dialog() => Requested::Answered,
                    Some(_) => Requested::Open,
                });
            }
            // A job that has been stopped must not spend an approval.
            ConsentMessage::Seek(.., reply) if reply.is_closed() => {}
            ConsentMessage::Seek(need, call, reply) => {
                let _ = reply.send(self.seek(*need, &call, now));
                self.services.events.publish(Event::ApprovalsChanged);
            }
            ConsentMessage::Ask(question, call, waiter) => self.ask(question, &call, waiter),
            ConsentMessage::DialogClosed(number, approved) => self.dialog_closed(number, approved),
            ConsentMessage::Withdraw(number) => {
                let Some(id) = self.dialogs.remove(&number).map(|dialog| dialog.question.request.id) else { return };
                if self.dialogs.values().all(|other| other.question.request.id != id) {
                    self.approvals.withdraw(&id);
                }
                self.after_answer();
            }
            ConsentMessage::Answer(id, answer, reply) => {
                let answered = self.approvals.answer(&id, answer.clone(), now);
                let _ =
                    reply.send(answered.map(|request| (self.prompts().show(&request), self.audit(&request, &answer))));
                self.after_answer();
            }
            ConsentMessage::Show(id, reply) => {
                let request = self.approvals.requests(now).find(|request| request.id == id);
                let _ = reply.send(request.map(|request| (self.prompts().show(request), request.subject.clone())));
            }
            ConsentMessage::Pending(reply) => {
                let is_open =
                    |request: &&ApprovalRequest| request.answer.as_ref().is_none_or(Answer::is_declined_dialog);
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
        let Need { subject, reason, mut companions, already_asked, waited_for, held } = need;
        let mut claim = call.claim();
        let (is_held, unused_id) = (held.is_some(), new_id("apr"));
        self.approvals.mode = self.services.settings.gate().approval;
        if let Some(Held { keeps_approval, failure }) = held {
            let request = self.approvals.request_for(&subject, now);
            match (request.and_then(|request| request.answer.as_ref()), keeps_approval) {
                (Some(Answer::Denied(_)), _) | (None, true) => claim.confirm = false,
                (Some(Answer::Approved(_)), true) => return Consent::Held(failure),
                (_, false) => {
                    self.approvals.forget(&subject);
                    return Consent::Held(failure);
                }
            }
        }
        let (request, confirm_would_count) =
            match self.approvals.consult(subject, &reason, &claim, unused_id.clone(), now) {
                Standing::Granted(approval) => {
                    call.note(note_on(&self.services.settings, approval.decision()));
                    return Consent::Given(approval);
                }
                Standing::Open { request, confirm_would_count } => (request, confirm_would_count),
            };
        // A process that ends with its call cannot be answered from elsewhere.
        let can_be_answered = self.services.settings.questions.audience() == Audience::Elsewhere;
        // Of a batch's requests, the first says enough. One that is opened in place of a lapsed one is dropped at once.
        if let Some(announce) = self.services.announce.get()
            && request.id == unused_id
            && waited_for.is_none()
            && !is_held
        {
            announce(self.prompts().show(&request));
        }
        if call.is_patient() && (can_be_answered || (call.dialog().is_some() && waited_for.is_none())) {
            return self.wait_for_person(request, waited_for, call);
        }
        let may_ask = self.approvals.mode != ApprovalMode::Confirm
            && request.denial().is_none()
            && !is_held
            && !already_asked.contains(&request.id);
        let Some(dialog) = call.dialog().filter(|_| may_ask) else {
            self.approvals.refused(&request.id, &claim.call, now);
            let failure = self.prompts().approval_required(&request, confirm_would_count);
            return match request.answer {
                Some(answer) => Consent::Refused {
                    id: request.id,
                    result: ApprovalResult::Denied,
                    by: Some(answer.decision().clone()),
                    failure: failure.fact("denied", true),
                },
                None => Consent::Refused { id: request.id, result: ApprovalResult::Pending, by: None, failure },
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
            is_repeat: false,
            if_unanswered,
        }))
    }

    /// For a patient call, which goes on waiting until the request is answered or lapses.
    fn wait_for_person(&mut self, request: ApprovalRequest, waited_for: Option<String>, call: &Call) -> Consent {
        let is_repeat = waited_for.as_ref() == Some(&request.id);
        match (&request.answer, waited_for) {
            (Some(answer), _) if is_repeat || !answer.is_declined_dialog() || call.dialog().is_none() => {
                let (failure, by) = (self.prompts().denied(&request), Some(answer.decision().clone()));
                Consent::Refused { id: request.id, result: ApprovalResult::Denied, by, failure }
            }
            (_, Some(id)) if !is_repeat => {
                self.approvals.withdraw(&request.id);
                Consent::Refused { failure: lapsed(&id), id, result: ApprovalResult::Denied, by: None }
            }
            _ => Consent::Ask(Box::new(ApprovalQuestion {
                if_unanswered: lapsed(&request.id),
                request,
                companions: Vec::new(),
                ends_request: false,
                is_repeat,
            })),
        }
    }

    fn ask(&mut self, question: Box<ApprovalQuestion>, call: &Call, waiter: Reply<Vec<String>>) {
        let dialog = call.dialog().filter(|_| !question.is_repeat).map(|dialog| dialog.questions.clone());
        let requests = [&question.request].into_iter().chain(&question.companions);
        let (message, whole) = self.prompts().question(requests);
        let wait = Wait { id: question.request.id.clone(), what: WaitsFor::Approval, is_in_dialog: dialog.is_some() };
        let (waits, lifetime) = match call.is_patient() {
            true => (Some(call.wait(wait)), question.request.expires.since(clock::now())),
            false => (None, APPROVAL_LIFETIME),
        };
        let is_terminal = call.dialog().is_some_and(|dialog| dialog.is_terminal);
        self.dialogs_opened += 1;
        let (number, myself, call) = (self.dialogs_opened, self.myself.clone(), call.clone());
        let answered = async move {
            let Some(dialog) = dialog else { return std::future::pending().await };
            let (answer, answered) = oneshot::channel();
            let _ = dialog.send(Question { message, whole, is_notice: false, answer }).await;
            answered.await.ok()
        };
        let waiting = tokio::spawn(async move {
            myself.tell(tokio::select! {
                approved = clock::timeout(lifetime, answered) => ConsentMessage::DialogClosed(number, approved.flatten()),
                () = call.stopped(), if call.is_patient() => ConsentMessage::Withdraw(number),
            });
        });
        self.dialogs.insert(
            number,
            OpenDialog { question, waiter, is_terminal, _waits: waits, _waiting: AbortOnDropHandle::new(waiting) },
        );
        self.withdraw_settled_dialogs();
    }

    fn dialog_closed(&mut self, number: u64, approved: Option<bool>) {
        let Some(OpenDialog { question, waiter, is_terminal, .. }) = self.dialogs.remove(&number) else { return };
        if let Some(approved) = approved {
            // On a shared server, the person at the client is known only by their token.
            let person = self.identity.token_name.as_deref().unwrap_or_else(|| user::name());
            let approver = if is_terminal && !approved { Approver::Terminal } else { Approver::Dialog };
            let decision = Decision { person: Some(person.to_owned()), ..approver.into() };
            let answer = if approved { Answer::Approved(decision) } else { Answer::Denied(decision) };
            for request in question.companions.iter().chain([&question.request]) {
                // If the call still waits, its own record will show the answer.
                if let Some(request) = self.approvals.answer(&request.id, answer.clone(), clock::now())
                    && waiter.is_closed()
                {
                    self.audit(&request, &answer);
                }
            }
            self.after_answer();
        }
        let _ = waiter.send(Vec::new());
    }

    fn after_answer(&mut self) {
        // The person may have taken minutes.
        self.services.settings.rules.refresh();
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
    fn audit(&self, request: &ApprovalRequest, answer: &Answer) -> Recording {
        let settings = &self.services.settings;
        let entry = AuditEntry::new(settings, &self.identity, None, AuditOperation::Approval);
        let mut entry = entry.decided(answer.decision()).subject(&request.subject);
        if let [Subject::Command { command, .. }, ..] = request.subject.parts() {
            entry = entry.verdict(&settings.gate().classifier.classify(command));
        }
        entry.record.reason.clone_from(&request.stated_reason);
        entry.set_unapproved(&request.id, ApprovalResult::Denied);
        let result = match answer {
            Answer::Approved(decision) => {
                entry.set_approver(decision);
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
