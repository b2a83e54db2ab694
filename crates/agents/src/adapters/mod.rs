//! One adapter for each kind of harness, and what they share.

mod acp;
mod claude;
mod codex;
mod fast_agent;
pub(crate) mod files;
mod live;
mod opencode;
mod peer;
mod process;
mod zcode;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::adapter::{Adapter, AdapterContext, Result};
use crate::{HarnessError, HarnessKind, Role, Transcript};

/// The longest line, frame or response that is taken from a harness.
const MAX_WIRE_BYTES: usize = 32 << 20;
/// A transcript that comes over a connection is read back this many messages.
const MAX_MESSAGES: usize = 200;

pub(crate) async fn connect(kind: &HarnessKind, context: AdapterContext) -> Result<Arc<dyn Adapter>> {
    Ok(match kind.clone() {
        HarnessKind::OpenCode { url, password } => Arc::new(opencode::OpenCode::connect(url, password, context).await?),
        HarnessKind::Codex { command } => Arc::new(codex::Codex::start(&command, context).await?),
        HarnessKind::Claude { command, home } => Arc::new(claude::Claude::new(command, &home, context)),
        HarnessKind::Acp { command } => Arc::new(acp::Acp::start(&command, context).await?),
        HarnessKind::FastAgent { command, home } => Arc::new(fast_agent::FastAgent::new(command, home, context)),
        HarnessKind::ZCode { command, workspaces } => {
            Arc::new(zcode::ZCode::start(&command, &workspaces, context).await?)
        }
    })
}

fn unknown_mode(mode: &str, known: &[&str]) -> HarnessError {
    HarnessError::Unsupported(format!("use the mode {mode:?}; its modes are {}", known.join(", ")))
}

/// From the `{info, parts}` messages of OpenCode and ZCode.
fn transcript_of_parts(messages: &[Value]) -> Transcript {
    let mut transcript = Transcript { partial: messages.len() >= MAX_MESSAGES, ..Transcript::default() };
    for message in messages {
        let role = message["info"]["role"].text().parse().unwrap_or(Role::Assistant);
        for part in message["parts"].items() {
            let state = &part["state"];
            match part["type"].text() {
                "text" => transcript.push(role, part["text"].text()),
                "tool" => {
                    let outcome = state["output"].as_str().unwrap_or(state["error"].text());
                    transcript.push(Role::Tool, tool_text(part["tool"].text(), &state["input"], outcome));
                }
                _ => {}
            }
        }
    }
    transcript
}

/// A tool call in a transcript.
fn tool_text(tool: &str, input: &Value, outcome: &str) -> String {
    format!("{tool} {}\n{outcome}", plain(input)).trim().to_owned()
}

/// Arguments without JSON's escapes, behind which the redactor would not recognise a secret.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[ {} ]", items.iter().map(plain).collect::<Vec<_>>().join(" , ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{name}: {}", plain(value)));
            fields.collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}

/// Harnesses add and drop fields from one version to the next, so a missing one reads as empty.
pub(crate) trait Lenient {
    fn text(&self) -> &str;
    /// `None` if empty.
    fn some_text(&self) -> Option<String>;
    fn items(&self) -> &[Value];
    /// From RFC 3339 text, or from seconds or milliseconds since 1970.
    fn time(&self) -> Option<Timestamp>;
    /// A string, or the `text` of a list of blocks.
    fn prose(&self) -> String;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn some_text(&self) -> Option<String> {
        self.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn time(&self) -> Option<Timestamp> {
        /// As seconds this is the year 5138, as milliseconds 1973.
        const FIRST_MILLISECOND: i64 = 100_000_000_000;
        match self {
            Value::String(text) => text.parse().ok(),
            number => match number.as_f64()? as i64 {
                milliseconds @ FIRST_MILLISECOND.. => Timestamp::from_millisecond(milliseconds).ok(),
                seconds => Timestamp::from_second(seconds).ok(),
            },
        }
    }

    fn prose(&self) -> String {
        let blocks = || self.items().iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n");
        self.some_text().unwrap_or_else(blocks)
    }
}
