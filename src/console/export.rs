//! The live log's own records as a download, streamed a page at a time.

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
use crate::history::{csv, export};

const RECORDS_PER_CHUNK: usize = 500;
const CSV_HEADER: &str = "timestamp,operation,actor,target,hostname,risk,result,exitCode,durationMs,toolCallId,\
                          batchId,taskId,riskJudge,refusalReason,redactedCommand,account,runAs,approvedBy,decidedBy";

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
    let (file_type, mut start) = match export.format {
        Format::Jsonl => (export::Format::Jsonl.file_type(), String::new()),
        Format::Csv => (export::Format::Csv.file_type(), csv::heading(CSV_HEADER.split(','))),
    };
    let first = chunk(console.clone(), export.clone(), 0).await.map_err(|error| unreadable(&console, &error))?;
    let (text, offset) = first.unwrap_or_default();
    start.push_str(&text);
    let rest = stream::try_unfold(offset, move |offset| chunk(console.clone(), export.clone(), offset));
    let body = Body::from_stream(stream::iter([Ok(start)]).chain(rest));
    Ok(download("audit", file_type, body))
}

pub fn download(what: &str, (extension, media_type): (&str, &str), body: Body) -> Response {
    let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    let name = format!("attachment; filename=\"castellan-{what}-{time}.{extension}\"");
    ([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &name)], body).into_response()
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
    csv::row(CSV_HEADER.split(',').map(|column| value(column).clone()))
}
