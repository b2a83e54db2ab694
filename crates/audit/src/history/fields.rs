//! One record as it is read back, from this release, an earlier one or jumpserver-mcp, and what it says by itself.

use castellan_policy::Risk;
use castellan_policy::detached::DetachedJob;
use serde::Deserialize;

use super::row::Part;
use super::{EntryKind, EntryStatus};
use crate::{AuditOperation as Operation, AuditResult, CHANGE_ID_PREFIX, OutputRef, RecordedHost};

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Fields {
    pub timestamp: Option<String>,
    pub operation: Operation,
    pub result: AuditResult,
    pub gateway: Option<String>,
    pub target: Option<String>,
    pub hostname: Option<String>,
    pub hosts: Vec<RecordedHost>,
    pub command: Option<String>,
    pub redacted_command: Option<String>,
    pub asked: Option<String>,
    pub actor: Option<String>,
    pub risk: Option<String>,
    pub approval_result: Option<String>,
    pub approved_by: Option<String>,
    pub approval_id: Option<String>,
    pub decided_by: Option<String>,
    pub comment: Option<String>,
    pub grant_id: Option<String>,
    pub stopped_by: Option<String>,
    pub refusal_reason: Option<String>,
    pub error_code: Option<String>,
    pub exit_code: Option<i64>,
    pub duration_ms: Option<f64>,
    pub delivery: Option<String>,
    pub sequence: Option<u64>,
    pub request_id: Option<String>,
    pub tool: Option<String>,
    pub tool_call_id: Option<String>,
    pub batch_id: Option<String>,
    pub task_id: Option<String>,
    pub intent_id: Option<String>,
    pub undoes: Option<String>,
    pub internal: bool,
    pub waits: bool,
    pub account: Option<String>,
    pub run_as: Option<String>,
    pub user: Option<String>,
    pub cwd: Option<String>,
    pub shell: Option<String>,
    pub reason: Option<String>,
    pub conversation: Option<String>,
    pub conversation_key: Option<String>,
    pub client: Option<String>,
    pub folder: Option<String>,
    pub token_name: Option<String>,
    pub output: Option<OutputRef>,
    pub output_error: Option<String>,
}

impl Fields {
    /// `None` for a line that is not a record.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let mut fields: Self = line.starts_with(b"{").then(|| serde_json::from_slice(line).ok())??;
        // Such a record tells only how starting it went.
        let is_start =
            fields.operation == Operation::Run && fields.result == AuditResult::Success && fields.intent_id.is_some();
        if is_start && fields.is_of_detached_job() {
            (fields.operation, fields.result, fields.exit_code) = (Operation::JobStart, AuditResult::Running, None);
            fields.refusal_reason = Some(ONLY_STARTED.to_owned());
        }
        // A line that was typed into a job must not pass for a shell command.
        if let Some((job, _)) =
            fields.shell.as_deref().and_then(|shell| shell.strip_prefix("input for job ")?.split_once(':'))
        {
            fields.redacted_command = Some(format!("input for {job}: {}", fields.command().unwrap_or_default()));
            fields.task_id = Some(job.to_owned());
        }
        // These words are advice to the model, and the status says the same.
        if matches!(fields.part(), Part::Ask) {
            fields.refusal_reason = None;
        }
        Some(fields)
    }

    pub fn command(&self) -> Option<&str> {
        self.redacted_command.as_deref().or(self.command.as_deref())
    }

    pub fn duration_ms(&self) -> Option<u64> {
        self.duration_ms.map(|millis| millis as u64)
    }

    pub fn change_id(&self) -> Option<&str> {
        self.batch_id.as_deref().filter(|id| id.starts_with(CHANGE_ID_PREFIX))
    }

    fn is_of_detached_job(&self) -> bool {
        self.task_id.as_deref().is_some_and(|id| DetachedJob::with_id(id).is_some())
    }

    pub fn is_by_person(&self) -> bool {
        self.actor.as_deref() == Some("HUMAN")
    }

    pub fn is_approved(&self) -> bool {
        self.approved_by.is_some() || self.approval_result.as_deref() == Some("approved")
    }

    pub fn is_internal(&self) -> bool {
        let is_file_line = matches!(self.operation, Operation::FileRead | Operation::FileWrite);
        self.internal || (self.request_id.is_none() && (is_file_line || self.is_in_survey()))
    }

    fn is_in_survey(&self) -> bool {
        let is_batch =
            |id: &str| ["bat_", "run_", CHANGE_ID_PREFIX, "get_"].iter().any(|prefix| id.starts_with(prefix));
        self.batch_id.as_deref().is_some_and(|id| !is_batch(id))
    }

    /// A name that this release does not know counts as `UNKNOWN`.
    pub fn risk(&self) -> Risk {
        let named = |name| Risk::ALL.into_iter().find(|risk| risk.as_str() == name).unwrap_or(Risk::Unknown);
        self.risk.as_deref().map_or(Risk::Read, named)
    }

    /// Getting to a host or leaving it, which within another request is only a means.
    pub fn is_housekeeping(&self) -> bool {
        use Operation::{Arm, Close, Connect, Disarm, Enter, Leave, ListAssets, SessionCreate, SessionDestroy};
        matches!(
            self.operation,
            Connect | Enter | Leave | Close | ListAssets | Arm | Disarm | SessionCreate | SessionDestroy
        )
    }

    pub fn kind(&self) -> EntryKind {
        use Operation::*;
        match (self.tool.as_deref(), &self.operation) {
            (Some("change" | "undo" | "file_edit" | "file_write" | "file_copy"), _) | (_, Change) => EntryKind::Change,
            _ if self.change_id().is_some() => EntryKind::Change,
            (Some("inspect" | "topology" | "baseline" | "logs"), _) => EntryKind::Survey,
            _ if self.is_in_survey() => EntryKind::Survey,
            (_, RunBatch | RunBatchCommand) => EntryKind::Batch,
            (_, JobStart | JobStop | JobSend) => EntryKind::Job,
            (Some("job_send"), _) => EntryKind::Job,
            _ if self.is_of_detached_job() => EntryKind::Job,
            (_, FileRead | FileWrite) => EntryKind::File,
            (_, Exec | Run | Intent | Approval | ChangePlan) => EntryKind::Command,
            _ if self.is_housekeeping() => EntryKind::Session,
            // The `diag` and `agents` tools are recorded under their own names.
            (_, Other(_)) if self.target.as_deref() == Some("local") && self.hostname.is_none() => EntryKind::Survey,
            (_, Other(name)) if self.hostname.is_some() || name == "repeat" => EntryKind::Command,
            (_, Other(_)) if self.target.is_some() => EntryKind::Agent,
            _ => EntryKind::Control,
        }
    }

    pub fn part(&self) -> Part {
        let is_a_persons_no = self.decided_by.is_some() || self.refusal_reason.as_deref() == Some(A_PERSONS_NO);
        match (&self.operation, &self.result) {
            (Operation::Intent, _) => Part::Intent,
            (Operation::ChangePlan, _) => Part::Plan,
            (Operation::Approval, AuditResult::Approved) => Part::Yes,
            (_, AuditResult::Denied) => Part::No,
            (_, AuditResult::NotApproved) if is_a_persons_no => Part::No,
            (_, AuditResult::NotApproved | AuditResult::Pending) => Part::Ask,
            (Operation::Change, _) => Part::Verdict,
            (Operation::JobStart, AuditResult::Running) => Part::JobStart,
            _ => Part::Ending,
        }
    }

    pub fn status(&self) -> EntryStatus {
        use AuditResult as Result;
        let has_outcome = |outcome| self.hosts.iter().any(|host| host.outcome.as_deref() == Some(outcome));
        match (self.part(), &self.result, self.error_code.as_deref()) {
            (Part::Intent | Part::JobStart, ..) => EntryStatus::Unfinished,
            (Part::No, ..) | (_, Result::Declined, _) => EntryStatus::Denied,
            (Part::Yes, ..) | (_, Result::Pending, _) => EntryStatus::Waiting,
            (Part::Ask, ..) => EntryStatus::Unapproved,
            (_, Result::Blocked, _) => EntryStatus::Blocked,
            (.., Some("NOT_RUN")) => EntryStatus::NotRun,
            (_, Result::Error, _) if has_outcome("unknown") => EntryStatus::Unknown,
            (_, Result::Error, _) if has_outcome("failed") || has_outcome("applied") => EntryStatus::Failed,
            (_, Result::Error, _) if has_outcome("rolled_back") => EntryStatus::RolledBack,
            (_, Result::ConnectionLost | Result::Unknown | Result::Lost | Result::Unverified, _) => {
                EntryStatus::Unknown
            }
            (_, Result::Error, _) if self.delivery.as_deref() == Some("unknown") => EntryStatus::Unknown,
            (_, Result::Timeout, _) | (.., Some("COMMAND_TIMEOUT")) => EntryStatus::Timeout,
            (_, Result::Interrupted | Result::Stopped, None) | (.., Some("COMMAND_INTERRUPTED")) => {
                EntryStatus::Interrupted
            }
            (_, Result::Error | Result::ExitNonzero, _) | (.., Some(_)) => EntryStatus::Failed,
            _ if self.exit_code.is_some_and(|code| code != 0) => EntryStatus::Failed,
            _ => EntryStatus::Ok,
        }
    }

    /// Whether something reached a host, or may have.
    pub fn was_sent(&self) -> bool {
        match (self.part(), self.delivery.as_deref()) {
            (Part::JobStart, _) => true,
            (Part::Ending, Some(delivery)) => delivery != "not_sent",
            (Part::Ending, None) => {
                self.kind() > EntryKind::Control && !self.is_housekeeping() && !self.status().is_refusal()
            }
            _ => false,
        }
    }

    /// What a search looks at.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let texts = [
            &self.command,
            &self.asked,
            &self.reason,
            &self.comment,
            &self.refusal_reason,
            &self.error_code,
            &self.target,
            &self.hostname,
            &self.account,
            &self.run_as,
            &self.cwd,
            &self.decided_by,
            &self.stopped_by,
            &self.tool,
            &self.client,
        ];
        let hosts = self.hosts.iter().flat_map(|host| [host.name.as_str(), host.address.as_str()]);
        texts.into_iter().flatten().map(String::as_str).chain(hosts).chain([self.operation.as_str()])
    }

    /// These match only whole, since random digits would match any short number.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        let ids = [&self.request_id, &self.batch_id, &self.task_id, &self.approval_id, &self.grant_id, &self.undoes];
        ids.into_iter().flatten().map(String::as_str)
    }
}

/// Release 0.1.0 marked a call that a person's no turned away by these words alone.
const A_PERSONS_NO: &str = "a person denied this";
const ONLY_STARTED: &str =
    "it was started as a detached job, so its output and its end are in the entries that read it";
