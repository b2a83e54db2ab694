//! Codex, through an app-server that Castellan starts.

mod events;

use std::sync::Arc;

use async_trait::async_trait;
use castellan_system::blocking;
use serde_json::{Map, Value, json};

use super::live::Live;
use super::peer::Running;
use super::{Lenient, process, tool_text};
use crate::adapter::{Adapter, AdapterContext, MAX_LISTED, MidTurn, Result, Turn};
use crate::{
    Applied, Decision, HarnessError, Models, PermissionChange, PermissionRequest, Role, SessionRecord, Status,
    Transcript, TurnEnd, lock,
};

const MAX_TURNS: usize = 50;
const PAGE: usize = 100;
/// The default leaves out `codex exec` and subagents.
const SOURCES: [&str; 6] = ["cli", "vscode", "exec", "appServer", "subAgent", "unknown"];

pub(super) struct Codex {
    server: Running,
    live: Arc<Live<Thread>>,
}

#[derive(Default)]
struct Thread {
    turn_id: Option<String>,
    /// A request to change files names only the item that lists them.
    last_change: Value,
}

fn record(context: &AdapterContext, thread: &Value) -> SessionRecord {
    let record = SessionRecord {
        title: thread["name"].some_text().or_else(|| thread["preview"].some_text()).unwrap_or_default(),
        cwd: thread["cwd"].text().to_owned(),
        last_activity: thread["updatedAt"].time().unwrap_or_default(),
        model: thread["model"].some_text(),
        parent_id: thread["parentThreadId"].some_text().or_else(|| thread["forkedFromId"].some_text()),
        file: thread["path"].as_str().map(Into::into),
        status: if thread["status"]["type"] == "systemError" { Status::Error } else { Status::Stopped },
        ..context.record(thread["id"].text())
    };
    record.started_at(thread["createdAt"].time())
}

impl Codex {
    pub async fn start(command: &[String], context: AdapterContext) -> Result<Self> {
        let (command, live) = (process::command(command, &context), Live::new(context));
        let server = Running::with_lines(command, events::Events(live.clone()))?;
        server
            .call("initialize", json!({"clientInfo": {"name": "castellan", "version": env!("CARGO_PKG_VERSION")}}))
            .await?;
        server.notify("initialized", json!({}))?;
        let config = server.call("config/read", json!({})).await.unwrap_or_default();
        for provider in config["config"]["model_providers"].as_object().into_iter().flat_map(Map::values) {
            let variables = live.context.environment.0.iter();
            let named =
                variables.filter(|(name, _)| name == provider["env_key"].text()).filter_map(|(_, key)| key.to_str());
            named
                .chain([provider["experimental_bearer_token"].text()])
                .for_each(|key| live.context.mask_provider_key(key));
            live.context.mask_provider_headers(&provider["http_headers"]);
        }
        Ok(Self { server, live })
    }

    fn loaded(&self, answer: &Value) -> SessionRecord {
        SessionRecord { model: answer["model"].some_text(), ..record(&self.live.context, &answer["thread"]) }
    }
}

#[async_trait]
impl Adapter for Codex {
    async fn list(&self) -> Result<Vec<SessionRecord>> {
        let (mut records, mut cursor) = (Vec::new(), Value::Null);
        for _ in 0..MAX_LISTED / PAGE {
            let params = json!({"limit": PAGE, "cursor": cursor, "sortKey": "updated_at", "modelProviders": [], "sourceKinds": SOURCES});
            let mut page = self.server.call("thread/list", params).await?;
            records.extend(page["data"].items().iter().map(|thread| record(&self.live.context, thread)));
            let Some(next @ Value::String(_)) = page.get_mut("nextCursor").map(Value::take) else { break };
            cursor = next;
        }
        Ok(self.live.laid_over(records))
    }

    async fn get(&self, id: &str) -> Result<Option<SessionRecord>> {
        if let Some(record) = self.live.get(id) {
            return Ok(Some(record));
        }
        match self.server.call("thread/read", json!({"threadId": id})).await {
            Ok(answer) => Ok(Some(record(&self.live.context, &answer["thread"])).filter(|record| record.id == id)),
            Err(HarnessError::Refused(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn transcript(&self, session: &SessionRecord) -> Result<Transcript> {
        let params = json!({"threadId": session.id, "limit": MAX_TURNS, "itemsView": "full"});
        let file = session.file.clone();
        let is_stored = blocking::run(|_| file.is_some_and(|file| file.exists()));
        let turns = match self.server.call("thread/turns/list", params).await {
            // A thread is stored only with its first turn.
            Err(HarnessError::Refused(why)) => match is_stored.await {
                true => return Err(HarnessError::Refused(why)),
                false => Value::Null,
            },
            turns => turns?,
        };
        let mut transcript = Transcript { partial: turns["nextCursor"].is_string(), ..Transcript::default() };
        for item in turns["data"].items().iter().rev().flat_map(|turn| turn["items"].items()) {
            let (role, text) = match item["type"].text() {
                "userMessage" => (Role::User, item["content"].prose()),
                "agentMessage" | "plan" => (Role::Assistant, item["text"].prose()),
                "commandExecution" => {
                    (Role::Tool, tool_text("command", &item["command"], item["aggregatedOutput"].text()))
                }
                "fileChange" => (Role::Tool, tool_text("patch", &item["changes"], item["status"].text())),
                "mcpToolCall" => {
                    (Role::Tool, tool_text(item["tool"].text(), &item["arguments"], &item["result"]["content"].prose()))
                }
                _ => continue,
            };
            transcript.push(role, text);
        }
        Ok(transcript)
    }

    async fn create(&self, name: &str, cwd: &str) -> Result<SessionRecord> {
        let record = self.loaded(&self.server.call("thread/start", json!({"cwd": cwd})).await?);
        self.server.call("thread/name/set", json!({"threadId": record.id, "name": name})).await?;
        Ok(self.live.insert(SessionRecord { title: name.to_owned(), ..record }, Thread::default()))
    }

    async fn resume(&self, session: &SessionRecord) -> Result<()> {
        if self.live.get(&session.id).is_some() {
            return Ok(());
        }
        let params = json!({"threadId": session.id, "excludeTurns": true});
        let answer = match self.server.call("thread/resume", params).await {
            Err(HarnessError::Refused(why)) if why.contains("active writer") => Err(HarnessError::OpenElsewhere),
            answer => answer,
        };
        self.live.insert(self.loaded(&answer?), Thread::default());
        Ok(())
    }

    async fn prompt(&self, session: &SessionRecord, text: &str, model: Option<&str>) -> Result<Turn> {
        let id = &session.id;
        // Codex takes permissions only with a turn. They go with every one, because one that only steers ignores them.
        let settings = lock(&self.live.context.settings).get(id).cloned().unwrap_or_default();
        let (answer, is_new, turn) = self.live.update_loaded(id, |entry| {
            let mut params = json!({"threadId": id, "input": [{"type": "text", "text": text}], "model": model});
            settings.into_iter().for_each(|(name, value)| params[name] = value);
            Ok((self.server.begin_call("turn/start", params)?, entry.turn().is_none(), entry.begin_turn()))
        })?;
        let answer = answer.await;
        self.live.update(id, |entry| match &answer {
            Ok(answer) => {
                entry.record.model = model.map(str::to_owned).or(entry.record.model.take());
                entry.own.turn_id = entry.turn().and(answer["turn"]["id"].some_text());
            }
            Err(error) if is_new => entry.end_turn(TurnEnd::Failed(error.to_string())),
            Err(_) => {}
        });
        answer.map(|_| turn)
    }

    fn mid_turn(&self) -> MidTurn {
        MidTurn::Steers
    }

    fn turn(&self, id: &str) -> Option<Turn> {
        self.live.turn(id)
    }

    async fn stop(&self, session: &SessionRecord) -> Result<()> {
        let turn_id =
            self.live.read(&session.id, |entry| entry.own.turn_id.clone()).ok_or(HarnessError::OpenElsewhere)?;
        let Some(turn_id) = turn_id else { return Ok(()) };
        match self.server.call("turn/interrupt", json!({"threadId": session.id, "turnId": turn_id})).await {
            Err(HarnessError::Refused(_)) if self.live.turn(&session.id).is_none() => Ok(()),
            answer => answer.map(drop),
        }
    }

    async fn permissions(&self, session: &SessionRecord) -> Result<Vec<PermissionRequest>> {
        Ok(self.live.permissions(&session.id))
    }

    async fn respond(&self, session: &SessionRecord, request: &str, decision: Decision) -> Result<()> {
        self.live
            .respond(&session.id, request, |asked| self.server.reply(&asked["id"], events::answer(asked, decision)?))
    }

    async fn set_permissions(&self, session: &SessionRecord, change: &PermissionChange) -> Result<Applied> {
        if !change.allowed_tools.is_empty() {
            return Err(HarnessError::unsupported("allow single tools; give a mode instead"));
        }
        let (sandbox, approval) = match change.mode.as_deref().unwrap_or_default() {
            "plan" => ("readOnly", None),
            "default" => ("workspaceWrite", Some("on-request")),
            "fullAuto" => ("workspaceWrite", Some("never")),
            mode => return Err(super::unknown_mode(mode, &["default", "plan", "fullAuto"])),
        };
        self.resume(session).await?;
        let mut all = lock(&self.live.context.settings);
        let settings = all.entry(session.id.clone()).or_default();
        settings.insert("sandboxPolicy".to_owned(), json!({"type": sandbox}));
        settings.extend(approval.map(|policy| ("approvalPolicy".to_owned(), policy.into())));
        Ok(Applied::NextTurn)
    }

    /// The catalogue is built in, and says nothing of a custom provider's models.
    async fn models(&self) -> Result<Models> {
        let (catalogue, config) =
            tokio::join!(self.server.call("model/list", json!({})), self.server.call("config/read", json!({})));
        let mut models = catalogue?["data"].items().to_vec();
        models.sort_by_key(|model| model["isDefault"] != true);
        let configured = config.ok().and_then(|config| config["config"]["model"].some_text());
        let others =
            models.iter().filter_map(|model| model["id"].some_text()).filter(|name| Some(name) != configured.as_ref());
        Ok(Models { names: configured.iter().cloned().chain(others).collect(), complete: false })
    }

    async fn closed(&self) -> String {
        self.server.closed().await
    }
}
