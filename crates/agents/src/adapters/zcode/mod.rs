//! ZCode, through a server that Castellan starts. Every call names a workspace.

mod events;
mod wire;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use events::{CALL, Events, SUBSCRIBE};
use futures::{FutureExt, TryStreamExt};
use serde_json::{Value, json};
use tokio_util::codec::FramedRead;

use super::live::Live;
use super::peer::Running;
use super::process::{self, Process};
use super::{Lenient, MAX_MESSAGES};
use crate::adapter::{Adapter, AdapterContext, MAX_LISTED, Result, Turn};
use crate::{
    Applied, Decision, HarnessError, Models, PermissionRequest, SessionRecord, Status, Transcript, TurnEnd, lock,
};

const AGENT: &str = "zcode-agent";
const TASK: &str = "zcode-task";

pub(super) struct ZCode {
    server: Arc<Running>,
    live: Arc<Live<()>>,
    /// The configured ones, and those in which a session has been created since.
    workspaces: Mutex<BTreeSet<String>>,
}

fn in_workspace(cwd: &str, mut arguments: Value) -> Value {
    for key in ["workspacePath", "workspaceIdentity", "workspaceKey"] {
        arguments[key] = cwd.into();
    }
    arguments
}

async fn call(server: &Running, channel: &str, method: &str, cwd: &str, arguments: Value) -> Result<Value> {
    let arguments = json!([in_workspace(cwd, arguments)]);
    server.request(|id| wire::frame(&json!([CALL, id, channel, method]), &arguments))?.await
}

/// A list comes bare or under its name.
fn list_in<'a>(answer: &'a Value, name: &str) -> &'a [Value] {
    answer.get(name).unwrap_or(answer).items()
}

fn model_name(model: &Value) -> Option<String> {
    let model = model.get("ref").unwrap_or(model);
    model.some_text().or_else(|| Some(format!("{}/{}", model["providerId"].as_str()?, model["modelId"].as_str()?)))
}

async fn read_messages(server: &Running, session: &SessionRecord) -> Result<Transcript> {
    let arguments = json!({"sessionId": session.id, "limit": MAX_MESSAGES});
    let answer = call(server, AGENT, "readSessionMessages", &session.cwd, arguments).await?;
    Ok(super::transcript_of_parts(list_in(&answer, "messages")))
}

impl ZCode {
    pub async fn start(command: &[String], workspaces: &[PathBuf], context: AdapterContext) -> Result<Self> {
        let (process, input, output) = Process::start(process::command(command, &context))?;
        let (live, (ready, is_ready)) = (Live::new(context), tokio::sync::oneshot::channel());
        let frames = FramedRead::new(output, wire::Frames::default()).map_err(|error| error.to_string());
        let server = Arc::new(Running::new(process, input, frames, Events { live: live.clone(), ready: Some(ready) }));
        if is_ready.await.is_err() {
            return Err(HarnessError::Unavailable(server.closed().await));
        }
        let workspaces: BTreeSet<String> = workspaces.iter().map(|path| path.display().to_string()).collect();
        for workspace in &workspaces {
            call(&server, AGENT, "initialize", workspace, json!({})).await?;
        }
        Ok(Self { server, live, workspaces: workspaces.into() })
    }

    fn record(&self, answer: &Value, workspace: &str) -> SessionRecord {
        let session = answer.get("session").unwrap_or(answer);
        let record = SessionRecord {
            title: session["title"].text().to_owned(),
            cwd: session["workspace"]["workspacePath"].as_str().unwrap_or(workspace).to_owned(),
            status: match session["status"].text() {
                "running" => Status::Running,
                "waiting" => Status::NeedsInput,
                "error" => Status::Error,
                _ => Status::Stopped,
            },
            last_activity: session["updatedAt"].time().or_else(|| session["createdAt"].time()).unwrap_or_default(),
            model: model_name(&session["model"]),
            parent_id: session["parentSessionId"].some_text(),
            ..self.live.context.record(session["sessionId"].text())
        };
        record.started_at(session["createdAt"].time())
    }

    fn follow(&self, record: SessionRecord) -> Result<SessionRecord> {
        let arguments = json!({"sessionId": record.id, "deliveryKind": "desktop-continuous", "includeSnapshot": false});
        let arguments = in_workspace(&record.cwd, arguments);
        // A subscription is answered only by events, so no reply is awaited.
        drop(
            self.server
                .request(|id| wire::frame(&json!([SUBSCRIBE, id, AGENT, "onDynamicSessionEvent"]), &arguments))?,
        );
        Ok(self.live.insert(record, ()))
    }
}

#[async_trait]
impl Adapter for ZCode {
    async fn list(&self) -> Result<Vec<SessionRecord>> {
        let (workspaces, mut records) = (lock(&self.workspaces).clone(), Vec::new());
        for workspace in workspaces {
            let arguments = json!({"includeArchived": false, "limit": MAX_LISTED});
            let answer = call(&self.server, AGENT, "listSessions", &workspace, arguments).await?;
            records.extend(list_in(&answer, "sessions").iter().map(|session| self.record(session, &workspace)));
        }
        Ok(self.live.laid_over(records))
    }

    async fn get(&self, id: &str) -> Result<Option<SessionRecord>> {
        match self.live.get(id) {
            Some(record) => Ok(Some(record)),
            None => Ok(self.list().await?.into_iter().find(|record| record.id == id)),
        }
    }

    async fn transcript(&self, session: &SessionRecord) -> Result<Transcript> {
        read_messages(&self.server, session).await
    }

    async fn create(&self, name: &str, cwd: &str) -> Result<SessionRecord> {
        let arguments =
            json!({"sessionTraceId": uuid::Uuid::new_v4().to_string(), "mode": "build", "persistence": "persistent"});
        let record = self.record(&call(&self.server, AGENT, "createSession", cwd, arguments).await?, cwd);
        lock(&self.workspaces).insert(cwd.to_owned());
        self.follow(SessionRecord { title: name.to_owned(), ..record })
    }

    async fn resume(&self, session: &SessionRecord) -> Result<()> {
        if self.live.get(&session.id).is_some() {
            return Ok(());
        }
        if session.status.is_busy() {
            return Err(HarnessError::OpenElsewhere);
        }
        call(&self.server, AGENT, "resumeSession", &session.cwd, json!({"sessionId": session.id})).await?;
        self.follow(session.clone()).map(drop)
    }

    async fn prompt(&self, session: &SessionRecord, text: &str, _: Option<&str>) -> Result<Turn> {
        let turn = self.live.update_loaded(&session.id, |entry| Ok(entry.begin_turn()))?;
        let arguments = json!({"sessionId": session.id, "inputId": uuid::Uuid::new_v4().to_string(), "content": text});
        if let Err(error) = call(&self.server, AGENT, "sendPrompt", &session.cwd, arguments).await {
            self.live.update(&session.id, |entry| entry.end_turn(TurnEnd::Failed(error.to_string())));
            return Err(error);
        }
        let (server, session) = (self.server.clone(), session.clone());
        let with_reply = async move {
            match turn.await {
                TurnEnd::Completed { .. } => {
                    TurnEnd::Completed { reply: read_messages(&server, &session).await.unwrap_or_default().reply() }
                }
                end => end,
            }
        };
        Ok(with_reply.boxed())
    }

    fn turn(&self, id: &str) -> Option<Turn> {
        self.live.turn(id)
    }

    async fn stop(&self, session: &SessionRecord) -> Result<()> {
        self.live.get(&session.id).ok_or(HarnessError::OpenElsewhere)?;
        call(&self.server, TASK, "stopGeneration", &session.cwd, json!({"taskId": session.id})).await.map(drop)
    }

    async fn permissions(&self, session: &SessionRecord) -> Result<Vec<PermissionRequest>> {
        Ok(self.live.permissions(&session.id))
    }

    async fn respond(&self, session: &SessionRecord, request: &str, decision: Decision) -> Result<()> {
        let option = match decision {
            Decision::Allow => "allowOnce",
            Decision::AllowAlways => "allowAlways",
            Decision::Deny => "deny",
        };
        let mut arguments = json!({"taskId": session.id, "optionId": option});
        self.live.respond(&session.id, request, |asked| {
            arguments["requestId"] = asked["requestId"].clone();
            Ok(())
        })?;
        call(&self.server, TASK, "respondPermission", &session.cwd, arguments).await.map(drop)
    }

    async fn models(&self) -> Result<Models> {
        let workspace = lock(&self.workspaces)
            .first()
            .cloned()
            .ok_or_else(|| HarnessError::unsupported("list models without a workspace"))?;
        let state = call(&self.server, AGENT, "readWorkspaceState", &workspace, json!({})).await?;
        let (setting, current) = (&state["settings"]["model"], model_name(&state["settings"]["model"]["current"]));
        let mut names: Vec<String> = setting["available"].items().iter().filter_map(model_name).collect();
        names.sort_by_key(|name| Some(name) != current.as_ref());
        Ok(Models { names, complete: false })
    }

    async fn set_model(&self, session: &SessionRecord, model: &str) -> Result<Applied> {
        let (provider, name) = model
            .split_once('/')
            .ok_or_else(|| HarnessError::unsupported("use a model that is not written PROVIDER/MODEL"))?;
        self.resume(session).await?;
        let arguments = json!({"sessionId": session.id, "model": {"providerId": provider, "modelId": name}});
        call(&self.server, AGENT, "setModel", &session.cwd, arguments).await?;
        self.live.update(&session.id, |entry| entry.record.model = Some(model.to_owned()));
        Ok(Applied::Now)
    }

    async fn closed(&self) -> String {
        self.server.closed().await
    }
}
