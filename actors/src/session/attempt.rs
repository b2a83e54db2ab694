//! One thing that was asked for, and its entries in the audit.

use std::sync::atomic::Ordering;
use std::time::Duration;

use castellan_audit::{ApprovalResult, AuditActor, AuditRecord, Lost};
use castellan_policy::consent::Approver;
use castellan_policy::{CLASSIFIER_VERSION, Verdict};
use castellan_terminal::shell::Delivery;

use super::{Session, new_id};
use crate::audit_sink::AuditMessage;
use crate::lane::Place;
use crate::report::Report;
use crate::{Call, Code, Failure};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Exec,
    Run,
    BatchCommand,
    JobStart,
    /// Anything that types no command, under its name in the audit.
    Other(&'static str),
}

impl Operation {
    fn name(self, blocked: bool) -> &'static str {
        match (self, blocked) {
            (Self::Exec, _) => "exec",
            (Self::Run, _) | (Self::JobStart, true) => "run",
            (Self::BatchCommand, true) => "run-batch",
            (Self::BatchCommand, false) => "run-batch-cmd",
            (Self::JobStart, false) => "job-start",
            (Self::Other(name), _) => name,
        }
    }
}

#[derive(Clone)]
pub struct Attempt {
    pub(super) session: Session,
    pub(super) operation: Operation,
    pub(super) record: AuditRecord,
}

impl Session {
    pub fn attempt(&self, call: Option<&Call>, operation: Operation) -> Attempt {
        let settings = self.settings();
        let record = AuditRecord {
            gateway: settings.gateway().unwrap_or_default(),
            permission_mode: settings.gate.mode.as_str().to_owned(),
            conversation: Some(self.id().to_owned()),
            token_name: self.token_name().map(str::to_owned),
            tool_call_id: call.and_then(Call::id),
            ..AuditRecord::default()
        };
        Attempt { session: self.clone(), operation, record }
    }

    /// The audit's losses, if there are any that this conversation has not been told of. It now counts as told.
    pub fn take_news_of_losses(&self) -> Option<Lost> {
        let lost = self.0.services.audit_losses.now();
        (self.0.losses_told.fetch_max(lost.records, Ordering::Relaxed) < lost.records).then_some(lost)
    }
}

impl Attempt {
    pub fn on(mut self, target: Option<&str>) -> Self {
        self.record.target = target.map(|target| self.session.redact(target));
        self.route_to(target);
        self
    }

    pub(super) fn route_to(&mut self, target: Option<&str>) {
        self.record.gateway = self.session.settings().gateway_to(target).unwrap_or_default();
    }

    pub fn of(mut self, command: Option<&str>) -> Self {
        self.record.command = command.map(|command| self.session.redact(command));
        self
    }

    pub fn by_person(mut self) -> Self {
        self.record.actor = AuditActor::Human;
        self
    }

    pub(super) fn in_batch(mut self, id: &str, index: usize) -> Self {
        (self.record.batch_id, self.record.batch_index) = (Some(id.to_owned()), u32::try_from(index).ok());
        self
    }

    pub(super) fn in_shell(mut self, id: &str) -> Self {
        self.record.shell = Some(id.to_owned());
        self
    }

    pub(super) fn judged(&mut self, verdict: &Verdict) {
        let reason = self.session.redact(&verdict.reason);
        self.record.verdict = Some(Verdict { reason, ..verdict.clone() });
        self.record.classifier_version = Some(CLASSIFIER_VERSION);
    }

    pub(super) fn at(&mut self, place: &Place) {
        self.route_to(Some(&place.target));
        self.record.target = Some(place.target.clone());
        self.record.hostname = Some(place.host.hostname.clone());
        self.record.account = Some(place.host.account.clone());
        self.record.cwd = Some(self.session.redact(&place.cwd));
    }

    pub(super) fn approved(&mut self, approver: Approver) {
        self.record.approved_by = Some(approver.as_str().to_owned());
        if approver != Approver::Judge {
            (self.record.approval_required, self.record.approval_result) = (true, ApprovalResult::Approved);
        }
    }

    fn entry(&self, operation: &str, result: &str) -> AuditRecord {
        AuditRecord { operation: operation.into(), result: result.into(), ..self.record.clone() }
    }

    /// A failed write is counted and never changes a decision.
    async fn write(&self, record: AuditRecord) {
        let audit = &self.session.0.services.audit;
        match audit.ask(|reply| AuditMessage::Record(Box::new(record), reply)).await {
            Ok(Ok(())) => self.session.events().audit_written(),
            Ok(Err(error)) => tracing::warn!("an audit record was not written: {error}"),
            Err(error) => self.session.0.services.audit_losses.add(1, &error.message),
        }
    }

    pub async fn note(&self, result: &str) {
        self.write(self.entry(self.operation.name(false), result)).await;
    }

    pub(super) async fn note_question(&self, id: &str) {
        let entry = AuditRecord { approval_id: Some(id.to_owned()), ..self.entry("approval", "PENDING") };
        self.write(AuditRecord { approval_required: true, approval_result: ApprovalResult::Pending, ..entry }).await;
    }

    /// Records that nothing was sent, and why.
    pub async fn refuse(&self, failure: &Failure) {
        let blocked = matches!(
            failure.code,
            Code::CommandBlocked
                | Code::TargetDenied
                | Code::NotArmed
                | Code::TargetVerificationFailed
                | Code::AuditUnavailable
        );
        let mut entry = self.entry(self.operation.name(blocked), if blocked { "BLOCKED" } else { "error" });
        if failure.code == Code::ApprovalRequired {
            let fact = |name| failure.facts.iter().find(|(key, _)| *key == name).map(|(_, value)| value);
            entry.approval_id = fact("approvalId").and_then(|id| id.as_str()).map(str::to_owned);
            // A survey's write has no id, since nobody could approve it.
            let (result, approval) = match entry.approval_id.is_some() && fact("denied").is_none() {
                true => ("PENDING", ApprovalResult::Pending),
                false => ("DENIED", ApprovalResult::Denied),
            };
            entry.result = result.into();
            (entry.approval_required, entry.approval_result, entry.approved_by) = (true, approval, None);
        }
        entry.refusal_reason.get_or_insert_with(|| self.session.redact(&failure.message));
        entry.error_code = Some(failure.code.as_str().to_owned());
        entry.delivery = entry.command.is_some().then(|| Delivery::NotSent.as_str().to_owned());
        self.write(entry).await;
    }

    /// Puts the command on disk before it is typed, so that a crash cannot hide it.
    pub(super) async fn declare_intent(&mut self) -> Result<(), Failure> {
        if self.record.intent_id.is_some() {
            return Ok(());
        }
        // Set before the wait, so that a worker killed during it still closes the intent.
        self.record.intent_id = Some(format!("{}{:08X}", new_id("int"), rand::random::<u32>()));
        let intent = self.entry("intent", "PENDING");
        let settings = self.session.settings();
        let written = self.session.0.services.audit.ask(|reply| AuditMessage::Durable(Box::new(intent), reply)).await;
        self.record.intent_id.take_if(|_| !settings.audit.enabled || !matches!(written, Ok(Ok(()))));
        let problem = match written {
            Ok(Ok(())) if settings.audit.enabled => {
                self.session.events().audit_written();
                return Ok(());
            }
            Ok(Ok(())) if !settings.require_audit => return Ok(()),
            Ok(Ok(())) => "enableAudit is false".to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(error) => {
                self.session.0.services.audit_losses.add(1, &error.message);
                error.message
            }
        };
        if settings.require_audit {
            let message = "requireAudit is set and the audit log cannot be written, so only READ commands run";
            return Err(Failure::new(Code::AuditUnavailable, message).detail(problem));
        }
        tracing::warn!("an intent record was not written: {problem}");
        Ok(())
    }

    pub(super) async fn note_job_running(&self) {
        self.write(AuditRecord { intent_id: None, ..self.entry("job-start", "RUNNING") }).await;
    }

    pub(super) async fn report(&self, report: &Report, as_job: bool) {
        let code = report.failure().map(|failure| failure.code);
        let mut entry = match as_job {
            true => self.entry("job-stop", report.job_state().as_str()),
            false => self.entry(self.operation.name(false), report.command_status()),
        };
        if report.outcome.delivery == Delivery::NotSent {
            entry.result = if code == Some(Code::BastionRejected) { "BLOCKED" } else { "error" }.into();
            entry.refusal_reason = report.failure().map(|failure| failure.message);
        }
        entry.exit_code = report.exit_code();
        entry.duration_ms = Some(millis(report.duration));
        entry.error_code = code.map(|code| code.as_str().to_owned());
        entry.delivery = Some(report.outcome.delivery.as_str().to_owned());
        self.write(entry).await;
    }
}

pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
