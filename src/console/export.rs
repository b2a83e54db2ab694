//! The audit log as a download, streamed a page at a time.

use std::io;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use castellan_audit::{self as audit, Cursor};
use castellan_system::blocking;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::ConsoleState;
use super::audit::unreadable;
use super::error::{ApiError, Asked};

const RECORDS_PER_CHUNK: usize = 500;
const CSV_HEADER: &str = "timestamp,operation,actor,target,hostname,risk,result,exitCode,durationMs,toolCallId,\
                          batchId,taskId,riskJudge,refusalReason,redactedCommand";

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Jsonl,
    Csv,
}

#[derive(Clone, Deserialize)]
pub struct Export {
    #[serde(default)]
    format: Format,
    filter: Option<String>,
}

pub async fn export(console: ConsoleState, Asked(export): Asked<Export>) -> Result<Response, ApiError> {
    let (extension, media_type, mut start) = match export.format {
        Format::Jsonl => ("jsonl", "application/x-ndjson; charset=utf-8", String::new()),
        // The byte order mark makes spreadsheets read it as UTF-8.
        Format::Csv => ("csv", "text/csv; charset=utf-8", format!("\u{feff}{CSV_HEADER}\r\n")),
    };
    let first = chunk(console.clone(), export.clone(), 0).await.map_err(|error| unreadable(&console, &error))?;
    let (text, offset) = first.unwrap_or_default();
    start.push_str(&text);
    let rest = stream::try_unfold(offset, move |offset| chunk(console.clone(), export.clone(), offset));
    let body = Body::from_stream(stream::iter([Ok(start)]).chain(rest));
    let name =
        format!("attachment; filename=\"castellan-audit-{}.{extension}\"", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"));
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &name)], body).into_response())
}

/// The text from `offset` on and where it ends, or `None` at the end of the log.
async fn chunk(console: ConsoleState, export: Export, offset: u64) -> io::Result<Option<(String, u64)>> {
    blocking::run(move |_| {
        let path = &console.config().audit_path;
        let page = audit::page(path, Cursor::After(offset), RECORDS_PER_CHUNK, export.filter.as_deref())?;
        if page.restarted {
            // A broken download is better than a file that silently lacks records.
            return Err(io::Error::other("the log was archived during the export"));
        }
        let lines = page.records.iter().map(|record| match export.format {
            Format::Jsonl => format!("{record}\n"),
            Format::Csv => row(record),
        });
        Ok((page.after > offset).then(|| (lines.collect(), page.after)))
    })
    .await
}

fn row(record: &Value) -> String {
    let value = |column| match (column, &record[column]) {
        ("redactedCommand", Value::Null) => &record["command"],
        (_, value) => value,
    };
    CSV_HEADER.split(',').map(|column| cell(value(column))).collect::<Vec<_>>().join(",") + "\r\n"
}

/// Text is always quoted, and gets an apostrophe where a spreadsheet would take it for a formula.
fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::Number(_) | Value::Bool(_) => return value.to_string(),
        Value::String(text) => text.clone(),
        Value::Array(_) | Value::Object(_) => value.to_string(),
    };
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let guard = if is_formula || text.starts_with(char::is_control) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
