//! What the audit will say of one request, gathered as the request goes along. Writes nothing.

use std::sync::Arc;

use castellan_audit::{
    ApprovalResult, AuditActor, AuditOperation, AuditRecord, AuditResult, CHANGE_ID_PREFIX, Output, Packer,
    RecordedHost,
};
use castellan_policy::change::{Proposal, Purpose};
use castellan_policy::consent::{Action, Approver, Decision, Subject};
use castellan_policy::gate::Host;
use castellan_policy::{CLASSIFIER_VERSION, Verdict};
use castellan_terminal::koko::Listing;
use castellan_terminal::output::{char_count, first_chars};
use castellan_terminal::shell::Delivery;

use crate::call::Call;
use crate::failure::{Code, Failure};
use crate::ids::{Identity, millis, new_unique_id};
use crate::place::Place;
use crate::report::{ActionReport, CommandReport, Ending};
use crate::request::Request;
use crate::settings::Settings;

#[derive(Clone)]
pub struct AuditEntry {
    settings: Arc<Settings>,
    /// Boxed, since each of the thousands of steps that may wait in a plan has room for an entry.
    pub(crate) record: Box<AuditRecord>,
    /// The audit has been told that this job is running, so its ending is a `job-stop`.
    pub(crate) is_running_job: bool,
    request: Option<Arc<Request>>,
}

impl AuditEntry {
    pub(crate) fn new(settings: &Arc<Settings>, of: &Identity, call: Option<&Call>, operation: AuditOperation) -> Self {
        let request = call.map(|call| call.request().clone());
        let record = AuditRecord {
            operation,
            gateway: settings.gateway().unwrap_or_default(),
            permission_mode: settings.gate().modes.general.mode.as_str().to_owned(),
            conversation: Some(of.id.clone()),
            token_name: of.token_name.clone(),
            tool_call_id: call.and_then(Call::id),
            reason: call.and_then(Call::reason).map(str::to_owned),
            tool: request.as_ref().and_then(|request| request.tool).map(str::to_owned),
            request_id: Some(request.as_ref().map_or_else(|| new_unique_id("req"), |request| request.id.clone())),
            conversation_key: Some(of.key.clone()),
            waits: call.is_some_and(Call::is_patient),
            client: of.client.get().cloned(),
            folder: of.folder.clone(),
            ..AuditRecord::default()
        };
        Self { settings: settings.clone(), record: Box::new(record), is_running_job: false, request }
    }

    /// How much of an output is kept, unless none is.
    pub(crate) fn max_kept_chars(&self) -> Option<u64> {
        let audit = &self.settings.audit;
        let is_wanted = self.request.as_ref().is_none_or(|request| request.keeps_output());
        (audit.enabled && audit.keeping.enabled && is_wanted).then(|| audit.keeping.max_chars())
    }

    /// `text` must already be safe to show. Takes time that grows with it.
    pub(crate) fn output(mut self, text: &str) -> Self {
        let Some(max_chars) = self.max_kept_chars() else { return self };
        let (kept, mut packer) = (first_chars(text, max_chars as usize), Packer::default());
        packer.push(0, kept);
        if kept.len() < text.len() {
            packer.note(0, &format!("{} characters were not kept", char_count(&text[kept.len()..])));
        }
        self.record.output = packer.finish().map_or(Output::None, Output::Packed);
        self
    }

    /// For a line of Castellan's own, or a survey's probe.
    pub(crate) fn set_internal(&mut self) {
        self.record.internal = true;
        self.record.asked = self.request.as_ref().and_then(|request| request.asked.get()).cloned();
    }

    pub fn target(mut self, target: Option<&str>) -> Self {
        self.set_target(target);
        self
    }

    pub fn command(mut self, command: Option<&str>) -> Self {
        self.record.command = command.map(|command| self.settings.redact(command));
        self
    }

    pub fn by_person(mut self) -> Self {
        self.record.actor = AuditActor::Human;
        self
    }

    pub fn done_by(mut self, person: &str) -> Self {
        self.record.decided_by = Some(person.to_owned());
        self.by_person()
    }

    pub fn reason(mut self, reason: &str) -> Self {
        self.record.reason = Some(self.settings.redact(reason));
        self
    }

    /// For a record of the person's own act.
    pub fn decided(mut self, decision: &Decision) -> Self {
        self.set_person(decision);
        self.by_person()
    }

    /// For the end of a detached job, which belongs to the request that started it.
    pub fn ending_job(
        mut self,
        request_id: String,
        job_id: &str,
        run_as: Option<&str>,
        exit_code: Option<i32>,
    ) -> Self {
        let record = &mut self.record;
        (record.request_id, record.task_id) = (Some(request_id), Some(job_id.to_owned()));
        (record.run_as, record.exit_code) = (run_as.map(str::to_owned), exit_code);
        self
    }

    pub fn in_batch(mut self, id: &str, index: usize) -> Self {
        self.record.batch_id = Some(id.to_owned());
        self.record.batch_index = u32::try_from(index).ok();
        self
    }

    pub fn verdict(mut self, verdict: &Verdict) -> Self {
        self.record.verdict = Some(Verdict { reason: self.settings.redact(&verdict.reason), ..verdict.clone() });
        self.record.classifier_version = Some(CLASSIFIER_VERSION);
        self
    }

    pub(crate) fn action(self, action: &Action) -> Self {
        let mut entry = self.target(Some(&action.target)).command(Some(&action.text)).verdict(&action.verdict);
        entry.record.gateway = "agents".to_owned();
        entry.record.permission_mode = entry.settings.gate().modes.for_agents().mode.as_str().to_owned();
        if let Some(host) = &action.host {
            entry.set_place(&Place::new(&host.name, (**host).clone(), String::new(), None));
            entry.record.shell = Some(entry.settings.redact(&action.target));
        }
        entry.record.cwd = action.cwd.as_deref().map(|cwd| entry.settings.redact(cwd));
        entry
    }

    /// For a change as a whole.
    pub fn change(mut self, proposal: &Proposal, verdict: &Verdict) -> Self {
        if let Purpose::Undo(id) = &proposal.purpose {
            self.record.undoes = Some(id.clone());
        }
        let places = proposal.hosts.iter().map(|one| (&one.host, one.cwd.as_str()));
        self.command(Some(&proposal.summary())).verdict(verdict).in_places(places)
    }

    /// For all that one approval covers.
    pub fn subject(self, subject: &Subject) -> Self {
        match subject.parts() {
            [Subject::Command { command, .. }, ..] => self.command(Some(command)).in_places(subject.places()),
            [Subject::Change(proposal, verdict)] => self.change(proposal, verdict),
            [Subject::Action(action)] => self.action(action),
            _ => self,
        }
    }

    /// Several hosts are recorded by their names, with the strictest of their modes.
    fn in_places<'a>(mut self, places: impl Iterator<Item = (&'a Host, &'a str)>) -> Self {
        let (places, gate) = (Vec::from_iter(places), self.settings.gate());
        let Some(&(host, cwd)) = places.first() else { return self };
        self.set_place(&Place::new(&host.name, host.clone(), cwd.to_owned(), None));
        self.record.run_as = self.record.run_as.take().or((host.user != host.account).then(|| host.user.clone()));
        if places.len() > 1 {
            self.record.hosts = places.iter().map(|(host, _)| recorded(host)).collect();
            self.record.target = Some(Vec::from_iter(places.iter().map(|(host, _)| host.name.as_str())).join(", "));
            (self.record.hostname, self.record.account, self.record.cwd) = (None, None, None);
            let strictest = places.iter().map(|(host, _)| gate.modes.on(host).mode).min();
            self.record.permission_mode = strictest.unwrap_or_default().as_str().to_owned();
        }
        self
    }

    pub(crate) fn set_target(&mut self, target: Option<&str>) {
        self.record.hosts.clear();
        self.record.target = target.map(|target| self.settings.redact(target));
        self.record.gateway = self.settings.gateway_to(target).unwrap_or_default();
        if let Some(target) = target {
            self.record.permission_mode = self.settings.gate().modes.of(target, "").mode.as_str().to_owned();
        }
    }

    pub(crate) fn set_place(&mut self, place: &Place) {
        self.record.gateway = self.settings.gateway_to(Some(&place.target)).unwrap_or_default();
        self.record.target = Some(place.target.clone());
        self.record.permission_mode = self.settings.gate().modes.on(&place.host).mode.as_str().to_owned();
        self.record.hosts = vec![recorded(&place.host)];
        self.record.hostname = Some(place.host.hostname.clone());
        self.record.account = Some(place.host.account.clone());
        self.record.run_as = place.run_as.clone().or(self.record.run_as.take());
        let expected = self.record.run_as.as_ref().unwrap_or(&place.host.account);
        self.record.user = (place.host.user != *expected).then(|| place.host.user.clone());
        self.record.cwd = Some(self.settings.redact(&place.cwd));
    }

    pub(crate) fn set_person(&mut self, Decision { person, comment, grant_id, .. }: &Decision) {
        self.record.decided_by.clone_from(person);
        self.record.comment = comment.as_deref().map(|comment| self.settings.redact(comment));
        self.record.grant_id.clone_from(grant_id);
    }

    pub(crate) fn set_approver(&mut self, decision: &Decision) {
        self.set_person(decision);
        self.record.approved_by = Some(decision.approver.as_str().to_owned());
        if decision.approver != Approver::Judge {
            self.record.approval_required = true;
            self.record.approval_result = ApprovalResult::Approved;
        }
    }

    /// The request needs the approval `id`, and has not got it.
    pub(crate) fn set_unapproved(&mut self, id: &str, result: ApprovalResult) {
        self.record.approval_id = Some(id.to_owned());
        self.record.approval_required = true;
        self.record.approval_result = result;
    }

    /// A record that is written on the way, before the request's ending.
    pub(crate) fn interim(&self, operation: AuditOperation, result: AuditResult) -> Box<AuditRecord> {
        Box::new(AuditRecord { operation, result, ..*self.record.clone() })
    }

    pub(crate) fn into_record(mut self, ending: &Ending) -> Box<AuditRecord> {
        self.record.result = match ending {
            Ending::Command(report) => self.add_command(report),
            Ending::Refused(failure) => self.add_refusal(failure),
            Ending::Acted(report) => self.add_action(report),
            Ending::Listed(listing) => listing_result(listing),
            Ending::Entered(_) | Ending::Rehearsed(_) => AuditResult::Ok,
            Ending::Done(result) => result.clone(),
        };
        if let Some(request) = &self.request {
            let record = &mut self.record;
            if record.error_code.as_deref() == Some(Code::CommandInterrupted.as_str()) {
                record.stopped_by = request.stopped_by.get().cloned();
            }
            // The exit status of a line of our own is an answer.
            let is_answer = record.internal && record.exit_code.is_some();
            let has_failed = record.result.is_setback() || record.error_code.is_some();
            // History does not judge a change by its steps, since a check may fail and then pass. So a change that
            // stops before it has a verdict still needs its failure recorded.
            let is_step_of_change = record.batch_id.as_deref().is_some_and(|id| id.starts_with(CHANGE_ID_PREFIX))
                && record.operation != AuditOperation::Change;
            request.note_record(record.target.is_some(), has_failed && !is_answer && !is_step_of_change);
        }
        self.record
    }

    fn add_command(&mut self, report: &CommandReport) -> AuditResult {
        let (record, failure) = (&mut self.record, report.failure());
        record.exit_code = report.exit_code();
        record.duration_ms = Some(millis(report.duration));
        record.error_code = failure.as_ref().map(|failure| failure.code.as_str().to_owned());
        record.delivery = Some(report.outcome.delivery.as_str().to_owned());
        if self.is_running_job {
            record.operation = AuditOperation::JobStop;
        }
        match failure.filter(|_| report.outcome.delivery == Delivery::NotSent) {
            Some(failure) => {
                record.refusal_reason = Some(failure.message);
                if failure.code == Code::BastionRejected { AuditResult::Blocked } else { AuditResult::Error }
            }
            None if self.is_running_job => report.job_state().as_str().into(),
            None => report.command_status().into(),
        }
    }

    fn add_refusal(&mut self, failure: &Failure) -> AuditResult {
        let record = &mut self.record;
        record.refusal_reason.get_or_insert_with(|| self.settings.redact(&failure.message));
        record.error_code = Some(failure.code.as_str().to_owned());
        record.delivery = record.command.is_some().then(|| Delivery::NotSent.as_str().to_owned());
        if failure.code == Code::ApprovalRequired {
            record.approval_required = true;
            record.approved_by = None;
            if record.approval_result == ApprovalResult::Pending {
                return AuditResult::Pending;
            }
            record.approval_result = ApprovalResult::Denied;
            return AuditResult::NotApproved;
        }
        if !is_block(failure) {
            return AuditResult::Error;
        }
        // jumpserver-mcp gave blocked requests these names, and readers of the log rely on them.
        match record.operation {
            AuditOperation::JobStart => record.operation = AuditOperation::Run,
            AuditOperation::RunBatchCommand => record.operation = AuditOperation::RunBatch,
            _ => {}
        }
        AuditResult::Blocked
    }

    fn add_action(&mut self, report: &ActionReport) -> AuditResult {
        let (record, failure) = (&mut self.record, report.failure.as_ref());
        record.delivery = Some(report.delivery.as_str().to_owned());
        record.duration_ms = Some(millis(report.duration));
        record.error_code = failure.map(|failure| failure.code.as_str().to_owned());
        let refusal = failure.filter(|_| report.delivery == Delivery::NotSent);
        record.refusal_reason = refusal.map(|failure| self.settings.redact(&failure.message));
        report.result.clone()
    }
}

fn recorded(host: &Host) -> RecordedHost {
    RecordedHost { name: host.name.clone(), address: host.address.clone(), outcome: None }
}

/// Whether a rule forbade the request, as opposed to something going wrong.
pub(crate) fn is_block(failure: &Failure) -> bool {
    [Code::CommandBlocked, Code::TargetDenied, Code::NotArmed, Code::TargetVerificationFailed, Code::AuditUnavailable]
        .contains(&failure.code)
}

fn listing_result(listing: &Listing) -> AuditResult {
    match (listing.complete, listing.assets.is_empty()) {
        (true, false) => AuditResult::Ok,
        (true, true) => "ASSET_LIST_EMPTY".into(),
        (false, _) => "ASSET_CAPTURE_INCOMPLETE (not-cached)".into(),
    }
}
