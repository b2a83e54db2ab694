//! Fast Agent: its session files, and one run of its command for each message.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Lenient;
use super::files::{self, read_files};
use super::live::Live;
use super::process::{self, Process};
use crate::adapter::{Adapter, AdapterContext, MAX_LISTED, Result, Turn};
use crate::{Argv, SessionRecord, Status, Transcript, TurnEnd};

const MAX_RECORD_BYTES: u64 = 1 << 20;
const MAX_REPLY_BYTES: usize = 1 << 20;
/// A run that crashed leaves `running` in its file for ever.
const STILL_RUNNING: SignedDuration = SignedDuration::from_mins(10);

pub(super) struct FastAgent {
    command: Argv,
    home: PathBuf,
    /// Only sessions whose command is running, each with the means to end it.
    live: Arc<Live<CancellationToken>>,
}

impl FastAgent {
    pub fn new(command: Argv, home: PathBuf, context: AdapterContext) -> Self {
        Self { command, home, live: Live::new(context) }
    }

    /// Each record, with its folder.
    async fn stored(&self) -> Result<Vec<(SessionRecord, PathBuf)>> {
        let (sessions, context) = (self.home.join("sessions"), self.live.context.clone());
        read_files(move || {
            let paths = files::walk(&sessions).into_iter().filter(|path| path.ends_with("session.json"));
            let read = |(modified, path): (Timestamp, PathBuf)| {
                let session = files::read_document(&path, MAX_RECORD_BYTES).ok()?;
                Some((record(&context, &session, modified)?, path.parent()?.to_owned()))
            };
            Ok(files::newest(paths, MAX_LISTED).into_iter().filter_map(read).collect())
        })
        .await
    }
}

fn record(context: &AdapterContext, session: &Value, modified: Timestamp) -> Option<SessionRecord> {
    let (metadata, continuation) = (&session["metadata"], &session["continuation"]);
    // Its times may lack a zone.
    let last_activity = session["last_activity"].time().unwrap_or(modified);
    let lineage = &continuation["lineage"];
    Some(SessionRecord {
        title: ["title", "label", "first_user_preview"]
            .iter()
            .find_map(|key| metadata[key].some_text())
            .unwrap_or_default(),
        cwd: continuation["cwd"].text().to_owned(),
        status: match session["execution"]["status"].text() {
            "running" if Timestamp::now().duration_since(modified) < STILL_RUNNING => Status::Running,
            "failed" | "error" => Status::Error,
            _ => Status::Stopped,
        },
        last_activity,
        model: continuation["agents"]
            .as_object()
            .and_then(|agents| agents.values().find_map(|agent| agent["model"].some_text())),
        parent_id: lineage["parent_session_id"].some_text().or_else(|| lineage["forked_from"].some_text()),
        ..context.record(&session["session_id"].some_text()?)
    })
}

/// Of several agents' histories, the one that was written last.
fn history(folder: &Path) -> Option<PathBuf> {
    let is_history =
        |name: &str| name.starts_with("history_") && name.ends_with(".json") && !name.ends_with("_previous.json");
    let paths =
        files::entries(folder).filter(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_history));
    files::newest(paths, 1).pop().map(|(_, path)| path)
}

#[async_trait]
impl Adapter for FastAgent {
    async fn list(&self) -> Result<Vec<SessionRecord>> {
        Ok(self.live.laid_over(self.stored().await?.into_iter().map(|(record, _)| record).collect()))
    }

    async fn get(&self, id: &str) -> Result<Option<SessionRecord>> {
        let Some((stored, folder)) = self.stored().await?.into_iter().find(|(record, _)| record.id == id) else {
            return Ok(None);
        };
        let file = read_files(move || Ok(history(&folder))).await?;
        Ok(Some(SessionRecord { file, ..self.live.get(id).unwrap_or(stored) }))
    }

    async fn transcript(&self, session: &SessionRecord) -> Result<Transcript> {
        let mut transcript = Transcript::default();
        let Some(file) = session.file.clone() else { return Ok(transcript) };
        let history = read_files(move || files::read_document(&file, files::MAX_TRANSCRIPT_BYTES)).await?;
        for message in history["messages"].items() {
            if let Ok(role) = message["role"].text().parse() {
                transcript.push(role, message["content"].prose());
            }
        }
        Ok(transcript)
    }

    async fn prompt(&self, session: &SessionRecord, text: &str, model: Option<&str>) -> Result<Turn> {
        let (live, id, stop) = (self.live.clone(), session.id.clone(), CancellationToken::new());
        let mut command = process::command(&self.command, &live.context);
        command.args(["go", "--home"]).arg(&self.home).args(["--workspace", &session.cwd, "--resume", &id]);
        command.args(["--message", text, "--quiet"]).args(model.into_iter().flat_map(|model| ["--model", model]));
        command.current_dir(&session.cwd);
        let (process, _, output) = Process::start(command)?;
        live.insert(session.clone(), stop.clone());
        let turn = live.update_loaded(&id, |entry| Ok(entry.begin_turn()));
        tokio::spawn(async move {
            let run = async {
                let reply = process::tail(output, MAX_REPLY_BYTES).await.trim().to_owned();
                match process.exit().await {
                    (true, _) => TurnEnd::Completed { reply },
                    (false, why) => TurnEnd::Failed(why),
                }
            };
            let end = stop.run_until_cancelled(run).await.unwrap_or(TurnEnd::Interrupted);
            live.update(&id, |entry| entry.end_turn(end));
            live.remove(&id, "");
        });
        turn
    }

    fn turn(&self, id: &str) -> Option<Turn> {
        self.live.turn(id)
    }

    async fn stop(&self, session: &SessionRecord) -> Result<()> {
        self.live.read(&session.id, |entry| entry.own.cancel());
        self.resume(session).await
    }
}
