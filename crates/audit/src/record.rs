//! What callers say about an event, and how it is written.

use std::borrow::Cow;

use castellan_policy::{Risk, Verdict};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AuditOperation, AuditResult, Output};

/// With these, a line stays under `lines::MAX_LINE` even if every character needs escaping.
const MAX_COMMAND_BYTES: usize = 256 * 1024;
const MAX_TEXT_BYTES: usize = 8 * 1024;
const MAX_HOSTS: usize = 1_000;

/// Every change's id starts with this. A record belongs to a change if its `batchId` does.
pub const CHANGE_ID_PREFIX: &str = "chg_";

#[derive(Default, Clone, Debug)]
pub struct AuditRecord {
    pub operation: AuditOperation,
    pub gateway: String,
    pub target: Option<String>,
    pub hostname: Option<String>,
    pub account: Option<String>,
    /// The other user in whose shell it ran.
    pub run_as: Option<String>,
    /// Why the caller said that it wanted this.
    pub reason: Option<String>,
    pub cwd: Option<String>,
    /// Already redacted, as every other text here must be.
    pub command: Option<String>,
    /// Without one, the risk is written as `READ`.
    pub verdict: Option<Verdict>,
    pub classifier_version: Option<u32>,
    pub actor: AuditActor,
    pub approval_required: bool,
    pub approval_result: ApprovalResult,
    pub approved_by: Option<String>,
    /// The person who approved, denied, granted or revoked.
    pub decided_by: Option<String>,
    /// What that person said.
    pub comment: Option<String>,
    /// The grant or kept rule that was given, used or revoked.
    pub grant_id: Option<String>,
    /// Ties a call that had to wait for an approval to the answer.
    pub approval_id: Option<String>,
    pub risk_judge: Option<String>,
    pub refusal_reason: Option<String>,
    pub error_code: Option<String>,
    pub tool_call_id: Option<String>,
    pub batch_id: Option<String>,
    pub task_id: Option<String>,
    /// Ties a record whose operation is `intent` to its result. Unique across processes.
    pub intent_id: Option<String>,
    pub delivery: Option<String>,
    pub conversation: Option<String>,
    pub token_name: Option<String>,
    /// The id of a named shell.
    pub shell: Option<String>,
    pub batch_index: Option<u32>,
    pub permission_mode: String,
    pub result: AuditResult,
    pub exit_code: Option<i32>,
    pub duration_ms: Option<u64>,
    /// In the record that marks a gap, how many are missing.
    pub lost_records: Option<u64>,
    /// As they were verified, whatever `target` calls them.
    pub hosts: Vec<RecordedHost>,
    /// The shell's user, if that is neither the account nor `run_as`, as when the bastion switches users.
    pub user: Option<String>,
    pub tool: Option<String>,
    pub client: Option<String>,
    pub folder: Option<String>,
    /// A line of Castellan's own, or a survey's probe.
    pub internal: bool,
    /// Its call waits for an approval, where others end and are repeated.
    pub waits: bool,
    /// For an internal line, what its request asked for.
    pub asked: Option<String>,
    /// The change that this one takes back.
    pub undoes: Option<String>,
    pub stopped_by: Option<String>,
    /// The same in all records of one call. Unique across processes, as the conversation's key is.
    pub request_id: Option<String>,
    pub conversation_key: Option<String>,
    pub output: Output,
}

#[derive(Default, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedHost {
    pub name: String,
    pub address: String,
    /// Of a change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
}

#[derive(Default, Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum AuditActor {
    #[default]
    Agent,
    Human,
}

#[derive(Default, Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalResult {
    #[default]
    None,
    Approved,
    Denied,
    Pending,
}

impl AuditRecord {
    /// The record's JSON up to the chain's fields: an object that is not closed yet.
    pub(crate) fn body(&self, at: Timestamp, sequence: u64) -> Vec<u8> {
        let command = self.command.as_deref().map(|command| shorten(command, MAX_COMMAND_BYTES));
        let normalized = command.as_deref().map(|command| command.split_whitespace().collect::<Vec<_>>().join(" "));
        let verdict = self.verdict.as_ref();

        let mut object = OpenObject(Vec::with_capacity(1024));
        object.field("timestamp", format!("{at:.3}"));
        object.field("operation", text(self.operation.as_str()));
        object.field("gateway", text(&self.gateway));
        object.field("target", self.target.as_deref().map(text));
        object.field("hostname", self.hostname.as_deref().map(text));
        object.field("command", &command);
        object.optional("redactedCommand", command.as_ref());
        object.optional("normalizedRedactedCommand", normalized.as_ref());
        object.field("actor", self.actor);
        object.field("risk", verdict.map_or(Risk::Read, |verdict| verdict.risk));
        object.optional("riskReason", verdict.map(|verdict| text(&verdict.reason)));
        object.optional("riskRuleId", verdict.map(|verdict| text(&verdict.rule_id)));
        object.optional("riskConfidence", verdict.map(Verdict::confidence));
        object.optional("classifierVersion", self.classifier_version);
        object.optional("normalizedCommand", normalized.as_ref());
        object.field("approvalRequired", self.approval_required);
        object.field("approvalResult", self.approval_result);
        object.optional_text("riskJudge", &self.risk_judge);
        object.optional_text("refusalReason", &self.refusal_reason);
        object.optional_text("toolCallId", &self.tool_call_id);
        object.optional_text("batchId", &self.batch_id);
        object.optional_text("taskId", &self.task_id);
        object.field("sequence", sequence);
        object.optional("batchIndex", self.batch_index);
        object.field("permissionMode", text(&self.permission_mode));
        object.field("result", text(self.result.as_str()));
        object.field("exitCode", self.exit_code);
        object.field("durationMs", self.duration_ms);
        object.optional_text("account", &self.account);
        object.optional_text("cwd", &self.cwd);
        object.optional_text("approvedBy", &self.approved_by);
        object.optional_text("errorCode", &self.error_code);
        object.optional_text("intentId", &self.intent_id);
        object.optional_text("shell", &self.shell);
        object.optional_text("delivery", &self.delivery);
        object.optional_text("conversation", &self.conversation);
        object.optional_text("tokenName", &self.token_name);
        object.optional_text("approvalId", &self.approval_id);
        object.optional_text("runAs", &self.run_as);
        object.optional_text("reason", &self.reason);
        object.optional_text("decidedBy", &self.decided_by);
        object.optional_text("comment", &self.comment);
        object.optional_text("grantId", &self.grant_id);
        object.optional("lostRecords", self.lost_records);
        object.optional("hosts", self.hosts.chunks(MAX_HOSTS).next());
        object.optional_text("user", &self.user);
        object.optional_text("tool", &self.tool);
        object.optional_text("client", &self.client);
        object.optional_text("folder", &self.folder);
        object.optional("internal", self.internal.then_some(true));
        object
            .optional("waits", (self.waits && (self.approval_required || self.approved_by.is_some())).then_some(true));
        object.optional_text("asked", &self.asked);
        object.optional_text("undoes", &self.undoes);
        object.optional_text("stoppedBy", &self.stopped_by);
        // From here on come random digits, which a search of the JSON leaves out.
        object.optional_text("requestId", &self.request_id);
        object.optional_text("conversationKey", &self.conversation_key);
        match &self.output {
            Output::Kept(output) => object.field("output", output),
            Output::Lost(why) => object.field("outputError", text(why)),
            Output::None | Output::Packed(_) => {}
        }
        object.0
    }
}

pub(super) struct OpenObject(pub Vec<u8>);

impl OpenObject {
    pub fn field(&mut self, name: &str, value: impl Serialize) {
        self.0.extend_from_slice(if self.0.is_empty() { b"{\"" } else { b",\"" });
        self.0.extend_from_slice(name.as_bytes());
        self.0.extend_from_slice(b"\":");
        // Strings, numbers and unit variants cannot fail to serialise into memory.
        let _ = serde_json::to_writer(&mut self.0, &value);
    }

    pub fn optional(&mut self, name: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.field(name, value);
        }
    }

    fn optional_text(&mut self, name: &str, value: &Option<String>) {
        self.optional(name, value.as_deref().map(text));
    }
}

fn text(text: &str) -> Cow<'_, str> {
    shorten(text, MAX_TEXT_BYTES)
}

fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    match text.split_at(text.floor_char_boundary(limit)) {
        (whole, "") => whole.into(),
        (kept, cut) => format!("{kept} [{} more bytes not recorded]", cut.len()).into(),
    }
}
