//! An entry, as every view gets it. Its texts are redacted, and are otherwise as hosts and clients wrote them.

use castellan_policy::Risk;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

/// In rising order of weight: a request stands as the weightiest of its parts.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum EntryStatus {
    #[default]
    Ok,
    /// Of some hosts or steps only: the request has not got as far as these.
    NotRun,
    /// It needed an approval, which never came or was never used.
    Unapproved,
    Waiting,
    Interrupted,
    Blocked,
    Denied,
    Failed,
    Timeout,
    RolledBack,
    /// The link was lost, so its outcome is not known.
    Unknown,
    /// No ending is on record: it still runs, or its process died.
    Unfinished,
    Unreadable,
}

impl EntryStatus {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Timeout | Self::RolledBack | Self::Unknown)
    }

    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Unapproved | Self::Blocked | Self::Denied)
    }
}

/// A request is of the last kind that any of its records has.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum EntryKind {
    #[default]
    Session,
    Control,
    Command,
    Agent,
    File,
    Job,
    Batch,
    Survey,
    Change,
    Damage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum EntryDamage {
    Edited,
    Torn,
    /// It does not follow from the record before it.
    Misplaced,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum StepRole {
    Command,
    Diff,
    /// A line of Castellan's own, or a survey's probe.
    Internal,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct EntryConversation {
    /// Unlike `name`, it is new after a restart.
    pub key: String,
    pub name: String,
    pub client: Option<String>,
    /// The name of the folder that the server was started in.
    pub folder: Option<String>,
    pub token_name: Option<String>,
}

pub(super) fn in_millis<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}

fn by_name<S: Serializer>(risk: &Risk, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(risk.as_str())
}

macro_rules! shown {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
        #[serde(rename_all = "camelCase")]
        #[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
        $item
    )*};
}
pub(super) use shown;

shown! {
    /// One request.
    pub struct Entry {
        pub id: String,
        #[serde(serialize_with = "in_millis")]
        #[cfg_attr(feature = "typescript", ts(as = "String"))]
        pub started_at: Timestamp,
        /// With any wait for a person.
        pub duration_ms: u64,
        pub kind: EntryKind,
        pub operation: String,
        pub tool: Option<String>,
        pub by_person: bool,
        /// Who, for a person's own act.
        pub person: Option<String>,
        pub conversation: Option<EntryConversation>,
        pub what: String,
        pub reason: Option<String>,
        pub hosts: Vec<EntryHost>,
        pub accounts: Vec<String>,
        pub users: Vec<String>,
        #[serde(serialize_with = "by_name")]
        #[cfg_attr(feature = "typescript", ts(as = "String"))]
        pub risk: Risk,
        /// Something that may write was sent.
        pub is_change: bool,
        pub status: EntryStatus,
        pub exit_code: Option<i64>,
        pub error_code: Option<String>,
        /// Why it failed or was refused.
        pub message: Option<String>,
        pub approval: Option<EntryApproval>,
        pub stopped_by: Option<String>,
        pub change_id: Option<String>,
        pub undoes: Option<String>,
        pub job_id: Option<String>,
        pub damage: Option<EntryDamage>,
        pub step_count: usize,
        pub steps: Vec<EntryStep>,
        /// Lines of its output that hold the text that was searched for.
        pub match_count: usize,
        pub matches: Vec<EntryMatch>,
    }

    pub struct EntryHost {
        pub name: String,
        pub address: Option<String>,
        pub status: EntryStatus,
        /// Of a change.
        pub outcome: Option<String>,
    }

    pub struct EntryApproval {
        /// True if any of it was approved, although another part may have been denied.
        pub approved: bool,
        /// Several are separated by commas.
        pub person: Option<String>,
        /// The audit's `approvedBy`.
        pub via: Option<String>,
        pub comment: Option<String>,
        pub grant_id: Option<String>,
    }

    pub struct EntryStep {
        /// The number of its record within the entry.
        pub step: usize,
        pub role: StepRole,
        pub host: Option<String>,
        pub user: Option<String>,
        /// Who approved or denied this step.
        pub approver: Option<String>,
        pub cwd: Option<String>,
        pub command: String,
        pub status: EntryStatus,
        pub exit_code: Option<i64>,
        pub error_code: Option<String>,
        pub message: Option<String>,
        #[serde(serialize_with = "in_millis")]
        #[cfg_attr(feature = "typescript", ts(as = "String"))]
        pub started_at: Timestamp,
        pub duration_ms: Option<u64>,
        /// Null if no output was kept.
        pub output_lines: Option<u64>,
    }

    pub struct EntryMatch {
        pub step: usize,
        pub host: Option<String>,
        /// From 0.
        pub line: usize,
        pub text: String,
    }
}

impl EntryApproval {
    /// The person if one is known, and else the way.
    pub fn approver(&self) -> Option<&str> {
        self.person.as_deref().or(self.via.as_deref())
    }
}

impl EntryStep {
    /// It did not end by itself, as when its host was not reached. For a probe, that alone is a failure.
    pub fn lacks_answer(&self) -> bool {
        self.status != EntryStatus::Ok && self.exit_code.is_none()
    }
}

impl Entry {
    /// Keeps the steps that say most: the diff, then what went wrong, then commands.
    pub fn keep_steps(&mut self, most: usize) {
        let rank = |step: &EntryStep| {
            let is_internal = step.role == StepRole::Internal;
            let is_probe_result = is_internal && step.exit_code.is_some();
            (step.role != StepRole::Diff, step.status == EntryStatus::Ok || is_probe_result, is_internal)
        };
        self.steps.sort_by_key(rank);
        self.steps.truncate(most);
        self.steps.sort_by_key(|step| step.step);
    }
}
