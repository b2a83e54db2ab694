//! The hook protocol that Claude Code, Codex and ZCode share: one JSON object in, one out.

mod shell;
mod writes;

use castellan_system::text::without_mark;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::board::{Author, BoardError, signature};

const MAX_WRITTEN_PATHS: usize = 32;
/// A longer prompt or answer is left out: cutting it before it is redacted could split a secret.
const MAX_TEXT_BYTES: usize = 512 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    Stop,
    SessionEnd,
}

impl Event {
    pub const ALL: [Self; 6] =
        [Self::SessionStart, Self::UserPromptSubmit, Self::PreToolUse, Self::PostToolUse, Self::Stop, Self::SessionEnd];
}

/// The parts of a hook's input that are needed. File contents and commands are left out.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookReport {
    pub event: Event,
    pub author: Author,
    pub cwd: String,
    /// The files that a tool writes, as it names them.
    pub written: Vec<String>,
    pub turn_id: Option<String>,
    pub transcript_path: Option<String>,
    /// The user's prompt, or at a stop the agent's last answer.
    pub text: Option<String>,
    /// This stop ends work that a stop hook had asked for.
    pub continued: bool,
    /// The turn was cut short, which only our plugin for OpenCode reports as a stop.
    pub interrupted: bool,
    /// The same for the same input.
    pub fingerprint: String,
}

#[derive(Debug, thiserror::Error)]
pub enum BadInput {
    #[error("the input is not a hook's: {0}")]
    Shape(#[from] serde_json::Error),
    #[error(transparent)]
    Author(#[from] BoardError),
}

#[derive(Deserialize)]
struct Input {
    hook_event_name: Event,
    session_id: String,
    cwd: String,
    turn_id: Option<String>,
    transcript_path: Option<String>,
    prompt: Option<String>,
    tool_name: Option<String>,
    stop_hook_active: Option<bool>,
    interrupted: Option<bool>,
    last_assistant_message: Option<String>,
}

impl HookReport {
    pub fn parse(input: &[u8], harness: Option<String>) -> Result<Self, BadInput> {
        let whole: Value = serde_json::from_slice(without_mark(input))?;
        let input = Input::deserialize(&whole)?;
        let tool = input.tool_name.unwrap_or_default();
        Ok(Self {
            written: writes::written_paths(&tool, &whole["tool_input"]),
            turn_id: input.turn_id.map(|id| signature(&id)),
            transcript_path: input.transcript_path,
            text: input.prompt.or(input.last_assistant_message).filter(|text| text.len() <= MAX_TEXT_BYTES),
            continued: input.stop_hook_active == Some(true),
            interrupted: input.interrupted == Some(true),
            fingerprint: if input.hook_event_name == Event::Stop { signature(&whole) } else { String::new() },
            ..Self::new(input.hook_event_name, Author::new(input.session_id, harness)?, input.cwd, Vec::new())
        })
    }

    pub fn new(event: Event, author: Author, cwd: String, written: Vec<String>) -> Self {
        Self {
            event,
            author,
            cwd,
            written: writes::real_files(written),
            turn_id: None,
            transcript_path: None,
            text: None,
            continued: false,
            interrupted: false,
            fingerprint: String::new(),
        }
    }
}

/// What a hook answers. The default does nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    /// For the model.
    pub context: Vec<String>,
    /// At a stop: the next prompt.
    pub continue_with: Option<String>,
    /// For the person at the harness.
    pub notice: Option<String>,
}

impl Output {
    pub fn to_json(&self, event: Event) -> Value {
        let mut output = json!({});
        // After these two events the model does not get to read what the hook adds.
        if !matches!(event, Event::Stop | Event::SessionEnd) && !self.context.is_empty() {
            output["hookSpecificOutput"] =
                json!({"hookEventName": event, "additionalContext": self.context.join("\n\n")});
        }
        if let (Event::Stop, Some(goal)) = (event, &self.continue_with) {
            output["decision"] = "block".into();
            output["reason"] = goal.as_str().into();
        }
        if let Some(notice) = &self.notice {
            output["systemMessage"] = notice.as_str().into();
        }
        output
    }
}
