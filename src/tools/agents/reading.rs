//! The tools that only look at sessions.

use std::fmt::Write;
use std::path::PathBuf;

use castellan_actors::Failure;
use castellan_agents::{AgentError, Selection, SessionRecord};
use castellan_system::blocking;
use futures::StreamExt;
use futures::future::join_all;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::gate::{Id, SessionArguments, read};
use crate::tools::reply::fields_of;
use crate::tools::{Context, Reply, invalid_arguments};

const TRANSCRIPTS_AT_ONCE: usize = 4;
/// Of a provider's catalogue, so many are named in the text.
const MAX_MODELS_SHOWN: usize = 100;

fn row(session: &SessionRecord) -> String {
    let SessionRecord { harness, id, status, title, cwd, last_activity, .. } = session;
    let mut row = format!("{harness} {id} [{status}] {title:?} in {cwd}, active {last_activity:.0}");
    if let Some(request) = &session.permission_details {
        let _ = write!(row, "\n  waits for permission {}: {:?}", request.id, request.description);
    }
    if let Some(message) = &session.last_message {
        let _ = write!(row, "\n  last: {message:?}");
    }
    row
}

fn rows(sessions: &[SessionRecord]) -> String {
    sessions.iter().map(row).collect::<Vec<_>>().join("\n")
}

fn chosen_harness(harness: Option<&str>) -> Option<&str> {
    harness.filter(|harness| *harness != "all")
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Filters {
    /// opencode, codex, claude, … or all
    harness: Option<Id>,
    #[schemars(extend("enum" = ["all", "running", "idle", "needs_input", "stopped", "error"], "default" = "all"))]
    status: String,
    #[schemars(range(min = 1, max = 100), extend("default" = 50))]
    limit: usize,
    /// Seconds since the last activity
    #[schemars(range(min = 0, max = u32::MAX))]
    max_age: Option<i64>,
    /// Only sessions in or under it
    folder: Option<PathBuf>,
    include_last_message: Option<bool>,
}

pub(super) async fn list_agents(context: Context, filters: Filters) -> Result<Reply, Failure> {
    let (agents, harness) = (context.server.agents()?, chosen_harness(filters.harness.as_deref()));
    let max_age = filters.max_age.filter(|seconds| *seconds > 0).unwrap_or(i64::MAX);
    let folder = filters.folder.map(|folder| match (folder.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder,
    });
    let folders: Vec<PathBuf> = blocking::run(move |_| {
        folder.iter().flat_map(|folder| [Ok(folder.clone()), dunce::canonicalize(folder)]).flatten().collect()
    })
    .await;
    let mut listing = read(&context, agents.list(harness)).await?;
    listing.sessions.retain(|session| {
        (filters.status == "all" || filters.status == session.status.to_string())
            && Timestamp::now().duration_since(session.last_activity).as_secs() <= max_age
            && (folders.is_empty()
                || folders.iter().any(|folder| std::path::Path::new(&session.cwd).starts_with(folder)))
    });
    let total = listing.sessions.len();
    listing.sessions.truncate(filters.limit);
    if filters.include_last_message == Some(true) {
        let additions: Vec<_> = listing.sessions.iter_mut().map(|session| agents.add_last_message(session)).collect();
        tokio::select! {
            () = futures::stream::iter(additions).for_each_concurrent(TRANSCRIPTS_AT_ONCE, |addition| addition) => {}
            () = context.call.must_answer() => {}
        }
    }

    // A harness that could not be asked is listed whatever the filters, since its sessions might match.
    let failed = listing.failures.iter().map(|(harness, error)| {
        json!({"id": "", "harness": harness, "status": "error", "title": error.to_string(), "cwd": "", "needsPermission": false})
    });
    let sessions: Vec<Value> = listing.sessions.iter().map(|session| json!(session)).chain(failed).collect();
    let notes: Vec<String> = listing.failures.iter().map(|(_, error)| error.to_string()).collect();
    let mut shown_filters = context.arguments.clone();
    shown_filters["harness"] = harness.unwrap_or("all").into();
    let reply = Reply::ok(format!("{} of {total} sessions, newest first", listing.sessions.len()))
        .field("sessions", sessions)
        .field("total", total)
        .field("limited", total > filters.limit)
        .field("filters", shown_filters)
        .notes(&notes)
        .output(&rows(&listing.sessions));
    Ok(context.within_limits(reply, "list_agents", "sessions").await)
}

pub(super) async fn agent_info(context: Context, session: SessionArguments) -> Result<Reply, Failure> {
    let (agents, key) = (context.server.agents()?, session.find(&context).await?.key());
    let session = read(&context, agents.info(&key.id, Some(&key.harness))).await?;
    Ok(Reply::ok(row(&session))
        .extend(fields_of(&session))
        .line("model", session.model.as_deref())
        .field("lastMessage", session.last_message.as_deref())
        .line("held", Some(read(&context, agents.is_held(&key)).await?))
        .line("deferredMessages", Some(read(&context, agents.count_deferred(&key)).await?).filter(|count| *count > 0)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TranscriptMode {
    Latest,
    Search,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TranscriptArguments {
    #[serde(flatten)]
    session: SessionArguments,
    mode: Option<TranscriptMode>,
    /// Words
    #[schemars(length(min = 0, max = 500))]
    query: Option<String>,
    /// How many messages, or matches
    #[schemars(range(min = 1, max = 200), extend("default" = 10))]
    latest_messages: usize,
    /// Around each match
    #[schemars(range(min = 0, max = 20), extend("default" = 1))]
    context_messages: usize,
    #[schemars(range(min = 1, max = 100_000), extend("default" = 16_000))]
    max_chars: usize,
}

pub(super) async fn get_transcript(context: Context, arguments: TranscriptArguments) -> Result<Reply, Failure> {
    let TranscriptArguments { session, mode, query, latest_messages, context_messages, max_chars } = arguments;
    let selection = match (mode, query.as_deref().filter(|query| !query.trim().is_empty())) {
        (Some(TranscriptMode::Search), None) => return Err(invalid_arguments("mode search needs `query`")),
        (Some(TranscriptMode::Search) | None, Some(query)) => {
            Selection::Search { query, best: latest_messages, context: context_messages }
        }
        _ => Selection::Latest(latest_messages),
    };
    let key = session.find(&context).await?.key();
    let transcript = read(&context, context.server.agents()?.transcript(&key)).await?;
    let (text, truncated) = transcript.select(selection, max_chars);
    let partial =
        transcript.partial.then(|| "only the end of this transcript was read, or part of it is damaged".to_owned());
    let found = if text.is_empty() { "nothing found in" } else { "from" };
    Ok(Reply::ok(format!("{found} {} messages of {key}", transcript.messages.len()))
        .field("text", text.as_str())
        .field("truncated", truncated)
        .field("partial", transcript.partial)
        .notes(partial.as_slice())
        .output(&text))
}

pub(super) async fn export_transcript(context: Context, session: SessionArguments) -> Result<Reply, Failure> {
    let key = session.find(&context).await?.key();
    let export = read(&context, context.server.agents()?.export(&key)).await?;
    let quoted = castellan_policy::quote::always(&export.path.to_string_lossy());
    Ok(Reply::ok(format!("exported {key} as JSON Lines, redacted"))
        .line("path", Some(export.path.display().to_string()))
        .line("manifestPath", Some(export.manifest.display().to_string()))
        .line("complete", Some(export.complete))
        .line("relatives", Some(export.relatives))
        .line("omitted", Some(export.omitted))
        .text_line("slice", format!("tail -n 20 {quoted}"))
        .text_line("search", format!("grep -n -i WORD {quoted}")))
}

pub(super) async fn find_parent(context: Context, session: SessionArguments) -> Result<Reply, Failure> {
    let (agents, session) = (context.server.agents()?, session.find(&context).await?);
    let (supported, parent) = match &session.parent_id {
        Some(id) => (true, Some(read(&context, agents.find(id, Some(&session.harness))).await?)),
        None => (read(&context, agents.children(&session.key())).await?.is_some(), None),
    };
    let message = parent.as_ref().map_or_else(|| no_relatives(&session, supported, "parent"), row);
    Ok(Reply::ok(message).field("session", json!(session)).field("parent", json!(parent)).field("supported", supported))
}

pub(super) async fn list_children(context: Context, session: SessionArguments) -> Result<Reply, Failure> {
    let session = session.find(&context).await?;
    let children = read(&context, context.server.agents()?.children(&session.key())).await?;
    let (supported, children) = (children.is_some(), children.unwrap_or_default());
    let message = if children.is_empty() { no_relatives(&session, supported, "children") } else { rows(&children) };
    let reply = Reply::ok(message).field("session", json!(session)).field("children", json!(children));
    Ok(context.within_limits(reply.field("supported", supported), "list_children", "children").await)
}

fn no_relatives(session: &SessionRecord, supported: bool, what: &str) -> String {
    match supported {
        true => format!("{} has no {what}", session.key()),
        false => format!("{} does not record which session started which", session.harness),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ModelsArguments {
    harness: Option<Id>,
}

pub(super) async fn list_models(context: Context, arguments: ModelsArguments) -> Result<Reply, Failure> {
    let (agents, chosen) = (context.server.agents()?, chosen_harness(arguments.harness.as_deref()));
    let harnesses = chosen.map_or_else(|| agents.harnesses(), |harness| vec![harness.to_owned()]);
    let lists = async { Ok::<_, AgentError>(join_all(harnesses.iter().map(|harness| agents.models(harness))).await) };
    let (mut reply, mut entries) = (Reply::ok("each harness's models, the default first"), Vec::new());
    for (harness, models) in harnesses.iter().zip(read(&context, lists).await?) {
        let (line, entry) = match models {
            Ok(models) => {
                let more = models.names.len().saturating_sub(MAX_MODELS_SHOWN);
                let shown = models.names[..models.names.len() - more].join(", ");
                (
                    if more > 0 { format!("{shown} and {more} more") } else { shown },
                    json!({"harness": harness, "models": models.names}),
                )
            }
            Err(error) if chosen.is_some() => return Err(super::failure(error)),
            Err(error) => (error.to_string(), json!({"harness": harness, "models": [], "error": error.to_string()})),
        };
        reply = reply.text_line(harness, line);
        entries.push(entry);
    }
    Ok(context.within_limits(reply.field("harnesses", entries), "list_models", "harnesses").await)
}
