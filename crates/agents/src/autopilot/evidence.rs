//! What the judge gets to see: the request, the end of the conversation and the last answer, masked and bounded.

use std::io;

use castellan_policy::redact::Redactor;
use serde_json::{Value, json};

use super::Claim;
use crate::adapters::{Lenient, files};
use crate::hooks::HookReport;

/// How much of a transcript is read, however large it is.
const MAX_READ_BYTES: u64 = 512 * 1024;
/// For the request, the transcript and the answer together.
const MAX_EVIDENCE_BYTES: usize = 16 * 1024;
const MAX_REQUEST_BYTES: usize = 4 * 1024;
const MAX_ANSWER_BYTES: usize = 6 * 1024;

/// The end of a transcript in JSON Lines. Only what the user and the agent said is kept, and no tool's output.
#[derive(Debug, Default)]
pub struct Tail {
    /// Of the whole file.
    pub length: u64,
    said: String,
}

impl Tail {
    /// Blocks.
    pub fn read(path: &str) -> io::Result<Self> {
        let start = |length: u64| length.saturating_sub(MAX_READ_BYTES);
        let (bytes, skipped) = files::read(path.as_ref(), MAX_READ_BYTES, start)?;
        // A line that is torn, at either end, is not JSON.
        let entries = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        Ok(Self { length: skipped + bytes.len() as u64, said: entries.filter_map(|entry| said(&entry)).collect() })
    }
}

/// Claude Code keeps a message under `message`, and Codex under `payload`.
fn said(entry: &Value) -> Option<String> {
    let message =
        [&entry["message"], &entry["payload"], entry].into_iter().find(|message| message["role"].is_string())?;
    let role = message["role"].as_str().filter(|role| matches!(*role, "user" | "assistant"))?;
    let text = message["content"].prose();
    (!text.is_empty()).then(|| format!("{role}: {text}\n\n"))
}

pub fn gather(report: &HookReport, claim: &Claim, tail: &Tail, redactor: &Redactor) -> Value {
    let masked_end = |text: &str, max: usize| {
        let text = redactor.redact(text);
        text[text.ceil_char_boundary(text.len().saturating_sub(max))..].to_owned()
    };
    let request = masked_end(claim.request.as_deref().unwrap_or_default(), MAX_REQUEST_BYTES);
    let answer = masked_end(report.text.as_deref().unwrap_or_default(), MAX_ANSWER_BYTES);
    let transcript = masked_end(&tail.said, MAX_EVIDENCE_BYTES - request.len() - answer.len());
    json!({
        "harness": report.author.harness, "cwd": redactor.redact(&report.cwd), "alreadyContinued": report.continued,
        "remainingContinuations": claim.remaining, "request": request, "transcriptTail": transcript, "lastAnswer": answer,
    })
}
