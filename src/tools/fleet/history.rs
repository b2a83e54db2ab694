//! `history`: what has been asked, by any server of this data directory, and how it went.

use std::io::{self, Write};

use castellan_actors::{Code, Failure};
use castellan_audit::history::{Found, Reader};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::answer::Limit;
use crate::history::{Question, text};
use crate::tools::schema::COMMA_SEPARATED;
use crate::tools::{Context, Permission, Reply, invalid_arguments};

const DEFAULT_ENTRIES: usize = 30;
const MAX_ENTRIES: usize = 500;
const MAX_LISTED_STEPS: usize = 8;
const MAX_STEPS: usize = 100;
/// Of a list's entries as JSON. Past it the older ones are left out.
const MAX_JSON_BYTES: usize = 256 << 10;
/// Of one entry. What does not fit the reply is read as a job.
const MAX_OUTPUT_BYTES: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    #[schemars(extend("format" = COMMA_SEPARATED))]
    hosts: Option<Vec<String>>,
    since: Option<String>,
    until: Option<String>,
    changes_only: Option<bool>,
    refused_only: Option<bool>,
    failed_only: Option<bool>,
    text: Option<String>,
    id: Option<String>,
    #[schemars(range(min = 1, max = MAX_ENTRIES))]
    limit: Option<usize>,
}

pub async fn history(context: Context, arguments: Arguments) -> Result<Reply, Failure> {
    let Arguments { hosts, since, until, changes_only, refused_only, failed_only, text, id, limit } = arguments;
    let [changes_only, refused_only, failed_only] =
        [changes_only, refused_only, failed_only].map(Option::unwrap_or_default);
    let hosts = hosts.map(|hosts| hosts.join(","));
    let question =
        Question { hosts, since, until, changes_only, refused_only, failed_only, text, id, ..Question::default() };
    let mut query =
        question.query(&context.config().time_zone).map_err(|error| invalid_arguments(&error.to_string()))?;
    // On a shared server the other entries are other people's.
    query.token_name = context.conversation.token_name().map(str::to_owned);

    let (server, call) = (context.server.clone(), context.call.clone());
    let reading = server.records().read(move |snapshot, cancelled| {
        // Kept output must not show this caller what it could not get by asking the host now.
        let (gate, may_run) = (context.conversation.settings().gate(), context.grants.holds(Permission::Execute));
        let mut reader = snapshot
            .reader()
            .withholding(move |name, address| !may_run || gate.scope.check_asset(name, address).is_err());
        let found = reader.find(&query, &context.config().time_zone, cancelled)?;
        let reply = match &query.id {
            Some(_) if found.is_empty() => {
                return Ok(Err(invalid_arguments("no entry has that `id` and fits the other arguments")));
            }
            Some(_) => whole(&mut reader, &found)?,
            None => list(&context, &mut reader, &found, limit.unwrap_or(DEFAULT_ENTRIES))?,
        };
        let is_off =
            (!context.config().enable_audit).then(|| "enableAudit is false, so nothing new is recorded".to_owned());
        Ok(Ok(text::remarks(&found).into_iter().chain(is_off).fold(reply, |reply, note| reply.text_line("note", note))))
    });
    let unreadable = |error| Failure::new(Code::AuditUnavailable, format!("the audit log could not be read: {error}"));
    call.bounded(async { reading.await.map_err(unreadable)? }).await
}

/// A job or a change can have later entries, such as its input or its undo. Those are only listed.
fn whole(reader: &mut Reader<'_>, found: &Found<'_>) -> io::Result<Reply> {
    let mut text = Vec::new();
    text::write_whole(&mut text, (reader, found, 0), found.zone(), MAX_OUTPUT_BYTES)?;
    for index in found.len().saturating_sub(DEFAULT_ENTRIES).max(1)..found.len() {
        writeln!(text, "later: {}", text::listed(&reader.entry(found, index)?, found.zone()))?;
    }
    let mut entry = reader.entry(found, 0)?;
    entry.keep_steps(MAX_STEPS);
    let structure = json!({"ok": true, "hosts": [], "total": found.len(), "entries": [entry]});
    Ok(Reply::new(String::from_utf8_lossy(&text).trim_end().to_owned(), structure))
}

/// The newest entries that fit the reply, oldest first.
fn list(context: &Context, reader: &mut Reader<'_>, found: &Found<'_>, most: usize) -> io::Result<Reply> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for index in (0..found.len()).rev().take(most) {
        let mut entry = reader.entry(found, index)?;
        entry.keep_steps(MAX_LISTED_STEPS);
        bytes += serde_json::to_vec(&entry)?.len();
        if bytes > MAX_JSON_BYTES && !entries.is_empty() {
            break;
        }
        entries.push(entry);
    }
    entries.reverse();
    let (total, zone) = (found.total(), &context.config().time_zone_name);
    let lines: Vec<String> = entries.iter().map(|entry| format!("\n{}", text::listed(entry, found.zone()))).collect();
    let (_, text) = Limit::of(context).largest(lines.len(), |shown| {
        let cut = if shown < found.len() {
            format!("; the newest {shown} follow, `until` gives earlier ones")
        } else {
            String::new()
        };
        format!("{}{cut}. Times are {zone}{}", text::totals(&total), lines[lines.len() - shown..].concat())
    });
    let structure = json!({
        "ok": true, "hosts": [], "total": total.requests, "changes": total.changes, "failed": total.failed,
        "refused": total.refused, "entries": entries,
    });
    Ok(Reply::new(text, structure))
}
