//! Sessions and their conversations, in the same form for every harness.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionKey {
    pub harness: String,
    pub id: String,
}

impl SessionKey {
    pub fn new(harness: impl Into<String>, id: impl Into<String>) -> Self {
        Self { harness: harness.into(), id: id.into() }
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} session {}", self.harness, self.id)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "AgentStatus"))]
pub enum Status {
    Running,
    Idle,
    /// An approval or a question is pending.
    NeedsInput,
    /// Not live, but resumable.
    #[default]
    Stopped,
    Error,
}

impl Status {
    /// A turn is under way.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Running | Self::NeedsInput)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "AgentSession", optional_fields))]
pub struct SessionRecord {
    pub id: String,
    pub harness: String,
    pub status: Status,
    pub title: String,
    pub cwd: String,
    #[serde(serialize_with = "iso_time")]
    #[cfg_attr(feature = "typescript", ts(as = "String"))]
    pub last_activity: Timestamp,
    pub needs_permission: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_sec: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_message: Option<String>,
    /// The oldest request that is waiting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission_details: Option<PermissionRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    /// The status comes from the process that runs the session, not from a file or a guess.
    #[serde(skip)]
    pub(crate) first_hand: bool,
    /// The harness's own transcript, if it is one file.
    #[serde(skip)]
    pub(crate) file: Option<PathBuf>,
}

fn iso_time<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}

impl SessionRecord {
    pub fn key(&self) -> SessionKey {
        SessionKey::new(&self.harness, &self.id)
    }

    pub(crate) fn started_at(self, created: Option<Timestamp>) -> Self {
        let seconds = created.map(|created| self.last_activity.duration_since(created).as_secs());
        Self { duration_sec: seconds.and_then(|seconds| seconds.try_into().ok()), ..self }
    }

    pub(crate) fn waits_for(&mut self, request: Option<PermissionRequest>) {
        if request.is_some() {
            self.status = Status::NeedsInput;
            self.needs_permission = true;
            self.permission_details = request;
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "Permission", optional_fields))]
pub struct PermissionRequest {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "AgentRole"))]
pub enum Role {
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "AgentMessage"))]
pub struct Message {
    pub role: Role,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Transcript {
    /// Oldest first.
    pub messages: Vec<Message>,
    /// Earlier messages were left unread, or part of the file could not be understood.
    pub partial: bool,
}

impl Transcript {
    pub(crate) fn push(&mut self, role: Role, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.messages.push(Message { role, text });
        }
    }

    /// The last thing that either side said, tools aside.
    pub fn last_said(&self) -> Option<&Message> {
        self.messages.iter().rfind(|message| message.role != Role::Tool)
    }

    /// Empty unless the agent spoke last.
    pub(crate) fn reply(&self) -> String {
        self.last_said().filter(|last| last.role == Role::Assistant).map(|last| last.text.clone()).unwrap_or_default()
    }
}
