//! What has happened: the terminal mirror and the audit log.

use std::fmt::Write;

use castellan_actors::mirror::{MAIN_SHELL, ShellEvent, TerminalRecord};
use castellan_actors::{Code, Failure};
use castellan_audit::{self as audit, SEARCH_LIMIT_BYTES};
use castellan_policy::consent::visible;
use castellan_system::blocking;
use castellan_terminal::output::{MAX_READ_CHARS, first_chars};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Context, Reply, console};

const DEFAULT_SNAPSHOT_CHARS: usize = 8_000;
const DEFAULT_AUDIT_RECORDS: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotArguments {
    /// Only events after this one
    since_seq: Option<f64>,
    /// Default 8000
    max_chars: Option<f64>,
}

pub async fn snapshot(context: Context, arguments: SnapshotArguments) -> Result<Reply, Failure> {
    let SnapshotArguments { since_seq, max_chars } = arguments;
    let max_chars = max_chars.filter(|chars| *chars > 200.0).map_or(DEFAULT_SNAPSHOT_CHARS, |chars| chars as usize);
    let (records, last_seq) = context.conversation.mirror().since(since_seq.unwrap_or(0.0) as u64);

    let (mut body, mut chars_left, mut shell) = (String::new(), max_chars.min(MAX_READ_CHARS), MAIN_SHELL);
    let (mut shown, mut cut_chars) = (0, 0);
    for record in &records {
        let mut piece = if *record.shell == *shell { String::new() } else { format!("[shell] {}\n", record.shell) };
        piece.push_str(&describe(record));
        if piece.starts_with('[') && !body.is_empty() && !body.ends_with('\n') && !is_continued_output(record, shell) {
            piece.insert(0, '\n');
        }
        let length = piece.chars().count();
        // One event larger than the limit is cut, or a reader could never get past it.
        if length > chars_left && shown > 0 {
            break;
        }
        body.push_str(first_chars(&piece, chars_left));
        cut_chars = length.saturating_sub(chars_left);
        chars_left = chars_left.saturating_sub(length);
        shown += 1;
        shell = &record.shell;
    }
    let next_seq = records[..shown].last().map_or(last_seq, |record| record.seq);
    let truncated = shown < records.len() || cut_chars > 0;

    let status = context.conversation.status();
    let (target, hostname) = status.place.map(|place| (place.target, place.host.hostname)).unzip();
    let (state, mode) = (status.state.as_str(), context.mode_here().mode.as_str());
    let mut text = format!(
        "state={state} target={} hostname={} permissionMode={mode}\nlastSeq={last_seq} events={}\n{body}",
        target.as_deref().unwrap_or("none"),
        hostname.as_deref().unwrap_or("?"),
        records.len()
    );
    if truncated {
        let _ =
            write!(text, "\n... truncated ({} events, showing {shown}); go on with sinceSeq={next_seq}", records.len());
        text.extend((cut_chars > 0).then(|| format!("; {cut_chars} characters of the last were cut")));
    }
    let structured = json!({
        "ok": true, "state": state, "target": target, "hostname": hostname, "permissionMode": mode, "lastSeq": last_seq,
        "nextSeq": next_seq, "events": records.len(), "shown": shown, "truncated": truncated, "output": body,
    });
    Ok(Reply::new(text, structured))
}

fn is_continued_output(record: &TerminalRecord, shell: &str) -> bool {
    matches!(record.event, ShellEvent::Output { .. }) && *record.shell == *shell
}

fn describe(record: &TerminalRecord) -> String {
    match &record.event {
        ShellEvent::Output { text } => text.clone(),
        ShellEvent::Input { text } => format!("[input] {text}\n"),
        ShellEvent::State { from, to } => format!("[state] {} -> {}\n", from.as_str(), to.as_str()),
        ShellEvent::Target { target, hostname } => format!("[target] {target} ({hostname})\n"),
        ShellEvent::Error { message } => format!("[error] {message}\n"),
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct AuditArguments {
    /// Default 20
    #[schemars(range(min = 1, max = 200))]
    limit: Option<usize>,
    /// Substring of a record
    filter: Option<String>,
}

pub async fn audit(context: Context, AuditArguments { limit, filter }: AuditArguments) -> Result<Reply, Failure> {
    let (config, filter) = (context.config(), filter.filter(|filter| !filter.trim().is_empty()));
    let (path, filtered) = (config.audit_path.clone(), filter.is_some());
    let (conversation, limit) = (context.conversation.clone(), limit.unwrap_or(DEFAULT_AUDIT_RECORDS));
    let read = move || match conversation.token_name() {
        // On a shared server the other records are other people's.
        Some(_) => audit::tail_of(conversation.id(), path, limit, filter.as_deref()),
        None => audit::tail(path, limit, filter.as_deref()),
    };
    let tail = blocking::run(move |_| read()).await;
    let path = config.audit_path.display();
    let tail =
        tail.map_err(|error| Failure::new(Code::Failed, format!("the audit log {path} could not be read: {error}")))?;

    let entries = tail.total.filter(|_| !filtered).unwrap_or(tail.records.len() as u64);
    let viewer = match console::shown_to(&context.server, &context.conversation) {
        Ok(console) => Some(console.view_link().await.url),
        Err(_) => None,
    };
    let mut text = viewer.as_ref().map(|url| format!("viewer={url}\n")).unwrap_or_default();
    let _ = write!(text, "audit={path}\nentries={entries}{}", if filtered { " (filtered)" } else { "" });
    let _ = write!(text, " showing={} tz={}", tail.records.len(), config.time_zone_name);
    text.extend(
        context.conversation.token_name().map(|_| "\nnote: a shared server shows only this conversation's records"),
    );
    text.extend((!config.enable_audit).then_some("\nnote: enableAudit is false, so nothing new is recorded"));
    text.extend(
        tail.stopped_early.then(|| format!("\nnote: only the newest {} MiB were searched", SEARCH_LIMIT_BYTES >> 20)),
    );
    text.extend(tail.records.iter().map(|record| format!("\n{}", audit_line(record, &config.time_zone))));
    let structured = json!({
        "ok": true, "path": path.to_string(), "total": tail.total, "filtered": filtered, "showing": tail.records.len(),
        "stoppedEarly": tail.stopped_early, "timeZone": config.time_zone_name, "entries": tail.records,
        "viewer": viewer,
    });
    Ok(context.within_limits(Reply::new(text, structured), "audit", "entries").await)
}

/// One line whatever the record holds, so that a command cannot forge the record after it.
fn audit_line(record: &Value, zone: &TimeZone) -> String {
    let field = |name: &str| record[name].as_str().unwrap_or("-");
    let time = field("timestamp").parse::<Timestamp>();
    let time = time.map_or("-".to_owned(), |time| crate::history::text::local(time, zone));
    let why = record["refusalReason"].as_str().map(|reason| format!("why={reason} | ")).unwrap_or_default();
    let [operation, target, risk, result, call, batch, command] =
        ["operation", "target", "risk", "result", "toolCallId", "batchId", "command"].map(field);
    visible(&format!(
        "{time} | {operation} | {target} | [{risk}] | {result} | call={call} | batch={batch} | {why}{command}"
    ))
}
