//! The board's notes.

use std::time::Duration;

use castellan_actors::{Code, Failure};
use castellan_agents::board::{Author, BoardError, DATA_NOTICE, Draft, Edit, Filter, Kind, MAX_PATHS, Note, Place};
use castellan_policy::consent::visible;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tools::schema::COMMA_SEPARATED;
use crate::tools::{Context, Reply};

const KINDS: [&str; 4] = ["working", "avoid", "handoff", "info"];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreateArguments {
    /// Your own session's id
    #[schemars(length(min = 1, max = 256))]
    author_session_id: String,
    #[schemars(length(min = 1, max = 256))]
    author_harness: Option<String>,
    /// Absolute; picks the repository
    cwd: String,
    #[schemars(length(min = 1, max = 4000))]
    message: String,
    /// Up to 64 files or directories; no globs
    #[schemars(extend("format" = COMMA_SEPARATED, "default" = []))]
    paths: Vec<String>,
    #[schemars(with = "String", extend("enum" = KINDS, "default" = Kind::Working))]
    kind: Kind,
    /// From now
    #[schemars(range(min = 60, max = 604_800), extend("default" = 1800))]
    ttl_seconds: u64,
}

pub async fn create(context: Context, arguments: CreateArguments) -> Result<Reply, Failure> {
    let CreateArguments { author_session_id, author_harness, cwd, message, paths, kind, ttl_seconds } = arguments;
    let coordination = context.server.coordination()?;
    let (author, message) =
        (Author { session_id: author_session_id, harness: author_harness }, coordination.redact(&message));
    let ttl = Duration::from_secs(ttl_seconds);
    let created = coordination.change_board(move |board, now| {
        board.create(
            Draft { author, board: Place::board_of(&cwd)?, kind, message, paths: places(&cwd, &paths)?, ttl },
            now,
        )
    });
    one_note(&context, "created", &created.await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListArguments {
    /// Only this directory's repository
    cwd: Option<String>,
    /// Only notes that overlap this, or name no path
    path: Option<String>,
    author_session_id: Option<String>,
}

pub async fn list(context: Context, arguments: ListArguments) -> Result<Reply, Failure> {
    let ListArguments { cwd, path, author_session_id: author } = arguments;
    let [cwd, path, author] = [cwd, path, author].map(|text| text.filter(|text| !text.is_empty()));
    let coordination = context.server.coordination()?;
    let listed = coordination.read_board(move |board| {
        let mut filter = Filter { author, ..Filter::default() };
        match (cwd, path) {
            (Some(cwd), Some(path)) => filter.place = Some(Place::of(&cwd, &path)?),
            (Some(cwd), None) => filter.board = Some(Place::board_of(&cwd)?),
            (None, Some(path)) if std::path::Path::new(&path).is_absolute() => {
                filter.place = Some(Place::of(&path, ".")?)
            }
            (None, path) => filter.path_on_any_board = path,
        }
        Ok(board.list(&filter).into_iter().cloned().collect::<Vec<_>>())
    });
    let notes: Vec<Value> = listed.await?.iter().map(|note| coordination.shown(note)).collect();
    let lines: String = notes.iter().map(|note| format!("\n{}", line(note))).collect();
    let text = if notes.is_empty() {
        "ok\nno live notes".to_owned()
    } else {
        format!("ok\n{} live note(s). {DATA_NOTICE}{lines}", notes.len())
    };
    let structured = json!({"ok": true, "notice": DATA_NOTICE, "total": notes.len(), "notes": notes});
    Ok(context.within_limits(Reply::new(text, structured), "coordination_note_list", "notes").await)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetArguments {
    note_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnNote {
    note_id: String,
    /// Your own session's id
    #[schemars(length(min = 1, max = 256))]
    author_session_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpdateArguments {
    #[serde(flatten)]
    note: OwnNote,
    #[schemars(with = "Option<String>", extend("enum" = KINDS))]
    kind: Option<Kind>,
    #[schemars(length(min = 1, max = 4000))]
    message: Option<String>,
    /// Up to 64 files or directories; no globs
    #[schemars(extend("format" = COMMA_SEPARATED))]
    paths: Option<Vec<String>>,
    /// From now
    #[schemars(range(min = 60, max = 604_800))]
    ttl_seconds: Option<u64>,
}

pub async fn get(context: Context, GetArguments { note_id }: GetArguments) -> Result<Reply, Failure> {
    let note = context.server.coordination()?.read_board(move |board| board.get(&note_id).cloned()).await?;
    one_note(&context, "found", &note)
}

pub async fn update(context: Context, arguments: UpdateArguments) -> Result<Reply, Failure> {
    let UpdateArguments { note, kind, message, paths, ttl_seconds } = arguments;
    if kind.is_none() && message.is_none() && paths.is_none() && ttl_seconds.is_none() {
        return Err(Failure::new(Code::InvalidArgument, "give at least one of kind, message, paths and ttlSeconds"));
    }
    let coordination = context.server.coordination()?;
    let (message, ttl) = (message.map(|message| coordination.redact(&message)), ttl_seconds.map(Duration::from_secs));
    let updated = coordination.change_board(move |board, now| {
        let paths = paths.map(|paths| places(&board.get(&note.note_id)?.cwd, &paths)).transpose()?;
        board.update(&note.note_id, &note.author_session_id, Edit { kind, message, paths, ttl }, now)
    });
    one_note(&context, "updated", &updated.await?)
}

pub async fn delete(context: Context, OwnNote { note_id, author_session_id }: OwnNote) -> Result<Reply, Failure> {
    let deleted =
        context.server.coordination()?.change_board(move |board, _| board.delete(&note_id, &author_session_id));
    one_note(&context, "deleted", &deleted.await?)
}

/// Resolves one path past the limit at most, which is enough for the board to refuse the list.
fn places(cwd: &str, paths: &[String]) -> Result<Vec<Place>, BoardError> {
    paths.iter().take(MAX_PATHS + 1).map(|path| Place::of(cwd, path)).collect()
}

fn one_note(context: &Context, outcome: &str, note: &Note) -> Result<Reply, Failure> {
    let note = context.server.coordination()?.shown(note);
    let text = format!("ok\n{outcome}. {DATA_NOTICE}\n{}", line(&note));
    Ok(Reply::new(text, json!({"ok": true, "notice": DATA_NOTICE, "note": note})))
}

/// One line whatever the note holds, so that it cannot forge the note after it.
fn line(note: &Value) -> String {
    let fields = ["id", "kind", "source", "authorSessionId", "authorHarness", "cwd", "paths", "expiresAt", "message"];
    let present = fields.iter().filter_map(|name| Some(format!("{name}={}", note.get(name)?)));
    visible(&present.collect::<Vec<_>>().join(" "))
}
