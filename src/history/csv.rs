//! CSV that spreadsheets read as text.

use castellan_audit::history::Entry;
use serde_json::{Value, json};

use super::text;

/// Makes spreadsheets read the file as UTF-8.
const BYTE_ORDER_MARK: char = '\u{feff}';

type Column = (&'static str, fn(&Entry) -> Value);

const COLUMNS: &[Column] = &[
    ("id", |entry| json!(entry.id)),
    ("startedAt", |entry| json!(format!("{:.3}", entry.started_at))),
    ("durationMs", |entry| json!(entry.duration_ms)),
    ("kind", |entry| json!(entry.kind)),
    ("operation", |entry| json!(entry.operation)),
    ("tool", |entry| json!(entry.tool)),
    ("conversation", |entry| json!(entry.conversation.as_ref().map(text::conversation))),
    ("hosts", |entry| json!(Vec::from_iter(entry.hosts.iter().map(|host| host.name.as_str())).join(", "))),
    ("addresses", |entry| {
        json!(Vec::from_iter(entry.hosts.iter().filter_map(|host| host.address.as_deref())).join(", "))
    }),
    ("account", |entry| json!(entry.accounts.join(", "))),
    ("user", |entry| json!(entry.users.join(", "))),
    ("what", |entry| json!(entry.what)),
    ("reason", |entry| json!(entry.reason)),
    ("risk", |entry| json!(entry.risk.as_str())),
    ("isChange", |entry| json!(entry.is_change)),
    ("status", |entry| json!(entry.status)),
    ("exitCode", |entry| json!(entry.exit_code)),
    ("errorCode", |entry| json!(entry.error_code)),
    ("message", |entry| json!(entry.message)),
    ("approval", |entry| json!(entry.approval.as_ref().map(text::answer))),
    ("approver", |entry| json!(entry.approval.as_ref().and_then(|approval| approval.approver()))),
    ("approvedBy", |entry| json!(entry.approval.as_ref().map(|approval| &approval.via))),
    ("comment", |entry| json!(entry.approval.as_ref().map(|approval| &approval.comment))),
    ("grantId", |entry| json!(entry.approval.as_ref().map(|approval| &approval.grant_id))),
    ("person", |entry| json!(entry.person)),
    ("stoppedBy", |entry| json!(entry.stopped_by)),
    ("changeId", |entry| json!(entry.change_id)),
    ("undoes", |entry| json!(entry.undoes)),
    ("damage", |entry| json!(entry.damage)),
];

pub fn heading<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!("{BYTE_ORDER_MARK}{}\r\n", Vec::from_iter(names).join(","))
}

pub fn row(values: impl Iterator<Item = Value>) -> String {
    Vec::from_iter(values.map(cell)).join(",") + "\r\n"
}

pub(super) fn entries_heading() -> String {
    heading(COLUMNS.iter().map(|(name, _)| *name))
}

pub(super) fn entry_row(entry: &Entry) -> String {
    row(COLUMNS.iter().map(|(_, value)| value(entry)))
}

/// Text is always quoted, and gets an apostrophe where a spreadsheet would take it for a formula.
fn cell(value: Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::Number(_) | Value::Bool(_) => return value.to_string(),
        Value::String(text) => text,
        Value::Array(_) | Value::Object(_) => value.to_string(),
    };
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let guard = if is_formula || text.starts_with(char::is_control) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
