//! OpenCode, through the HTTP server that the user runs.

mod client;
mod turn;

use std::collections::BTreeSet;

use async_trait::async_trait;
use client::Client;
use futures::FutureExt;
use futures::future::join_all;
use indexmap::IndexSet;
use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, Url};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use turn::{Signal, Signals, Watch};

use super::{Lenient, MAX_MESSAGES};
use crate::adapter::{Adapter, AdapterContext, MAX_LISTED, MidTurn, Result, Turn};
use crate::{
    Applied, Decision, HarnessError, Models, PermissionChange, PermissionRequest, SessionRecord, Status, Transcript,
};

/// Asking about a directory makes OpenCode load that project, so a listing asks only about recent ones.
const MAX_DIRECTORIES: usize = 16;
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(super) struct OpenCode {
    client: Client,
    context: AdapterContext,
    /// Weak, so that the end of the events closes it.
    signals: broadcast::WeakSender<(String, Signal)>,
    closed: CancellationToken,
    _events: AbortOnDropHandle<()>,
}

/// What is going on in one directory.
struct Activity {
    busy: Value,
    permissions: Value,
    questions: Value,
}

impl Activity {
    fn apply(&self, record: &mut SessionRecord) {
        let is_its = |request: &&Value| request["sessionID"] == record.id;
        let permission = self.permissions.items().iter().find(is_its).map(permission);
        record.first_hand = self.busy.get(&record.id).is_some();
        record.status = match record.first_hand {
            _ if self.questions.items().iter().any(|question| is_its(&question)) => Status::NeedsInput,
            true => Status::Running,
            false => Status::Idle,
        };
        record.waits_for(permission);
    }
}

impl OpenCode {
    pub async fn connect(url: Url, password: Option<SecretString>, context: AdapterContext) -> Result<Self> {
        let (client, closed, sender) =
            (Client::new(url, password)?, CancellationToken::new(), broadcast::Sender::new(256));
        let (signals, guard) = (sender.downgrade(), closed.clone().drop_guard());
        let following = turn::follow(client.events().await?, sender, context.clone());
        let _events = AbortOnDropHandle::new(tokio::spawn(following.map(|()| drop(guard))));
        let opencode = Self { client, context, signals, closed, _events };
        // Learns the providers' keys, so that they are masked in the first transcript too.
        let _ = opencode.models().await;
        Ok(opencode)
    }

    fn signals(&self) -> Result<Signals> {
        let ended = || HarnessError::Unavailable("its stream of events ended".to_owned());
        self.signals.upgrade().map(|sender| sender.subscribe()).ok_or_else(ended)
    }

    fn record(&self, session: &Value) -> SessionRecord {
        let model = &session["model"];
        let record = SessionRecord {
            title: session["title"].text().to_owned(),
            cwd: session["directory"].text().to_owned(),
            last_activity: session["time"]["updated"].time().unwrap_or_default(),
            model: model["id"].as_str().map(|id| format!("{}/{id}", model["providerID"].text())),
            cost_usd: session["cost"].as_f64(),
            parent_id: session["parentID"].some_text(),
            ..self.context.record(session["id"].text())
        };
        record.started_at(session["time"]["created"].time())
    }

    async fn activity(&self, directory: &str) -> Result<Activity> {
        let client = &self.client;
        let (busy, permissions, questions) = tokio::try_join!(
            client.get(&["session", "status"], directory),
            client.get(&["permission"], directory),
            client.fetch(client.request(Method::GET, &["question"], directory)),
        )?;
        Ok(Activity { busy, permissions, questions: questions.unwrap_or_default() })
    }

    /// Sessions of a directory that is not asked about, or cannot be loaded, stay `stopped`.
    async fn records(&self, sessions: &Value) -> Vec<SessionRecord> {
        let mut records: Vec<_> = sessions.items().iter().map(|session| self.record(session)).collect();
        records.sort_by_key(|record| std::cmp::Reverse(record.last_activity));
        let recent = records.iter().filter(|record| Timestamp::now().duration_since(record.last_activity) < RECENT);
        let mut directories: IndexSet<String> = recent.map(|record| record.cwd.clone()).collect();
        directories.truncate(MAX_DIRECTORIES);
        let activities = join_all(directories.iter().map(|directory| self.activity(directory))).await;
        for (directory, activity) in directories.iter().zip(activities) {
            let Ok(activity) = activity else { continue };
            records.iter_mut().filter(|record| record.cwd == *directory).for_each(|record| activity.apply(record));
        }
        records
    }
}

fn permission(request: &Value) -> PermissionRequest {
    let kind = request["permission"].text();
    // The patterns are only the simple commands that OpenCode found in the line.
    let patterns = || request["patterns"].items().iter().map(Value::text).collect::<Vec<_>>().join("; ");
    let subject = request["metadata"]["command"].some_text().unwrap_or_else(patterns);
    let always: Vec<&str> = request["always"].items().iter().map(Value::text).collect();
    let remembered = if always.is_empty() { String::new() } else { format!("\nif remembered: {}", always.join("; ")) };
    PermissionRequest {
        id: request["id"].text().to_owned(),
        kind: kind.to_owned(),
        description: format!("{kind}: {subject}{remembered}"),
        tool_name: Some(kind.to_owned()),
    }
}

#[async_trait]
impl Adapter for OpenCode {
    async fn list(&self) -> Result<Vec<SessionRecord>> {
        let request = self.client.request(Method::GET, &["experimental", "session"], "");
        Ok(self.records(&self.client.expect(request.query(&[("limit", MAX_LISTED)])).await?).await)
    }

    async fn get(&self, id: &str) -> Result<Option<SessionRecord>> {
        // OpenCode rejects any other id as malformed, and `/session/status` is a different route.
        if !id.starts_with("ses") {
            return Ok(None);
        }
        let session = self.client.fetch(self.client.request(Method::GET, &["session", id], "")).await?;
        let Some(mut record) = session.map(|session| self.record(&session)) else { return Ok(None) };
        self.activity(&record.cwd).await?.apply(&mut record);
        Ok(Some(record))
    }

    async fn transcript(&self, session: &SessionRecord) -> Result<Transcript> {
        Ok(super::transcript_of_parts(self.client.messages(session, MAX_MESSAGES).await?.items()))
    }

    async fn create(&self, name: &str, cwd: &str) -> Result<SessionRecord> {
        let session = self.client.post(&["session"], cwd, json!({"title": name})).await?;
        Ok(SessionRecord { status: Status::Idle, ..self.record(&session) })
    }

    async fn prompt(&self, session: &SessionRecord, text: &str, model: Option<&str>) -> Result<Turn> {
        let watch = Watch::begin(&self.client, session, text, self.signals()?);
        let watch = watch.await.map_err(HarnessError::before_sending)?;
        let mut body = json!({"parts": [{"type": "text", "text": text}]});
        if let Some((provider, model)) = model.and_then(|model| model.split_once('/')) {
            body["model"] = json!({"providerID": provider, "modelID": model});
        }
        let signals = self.signals()?;
        self.client.post(&["session", &session.id, "prompt_async"], &session.cwd, body).await?;
        if !session.status.is_busy() {
            turn::started(&session.id, signals).await;
        }
        Ok(watch.end().boxed())
    }

    fn mid_turn(&self) -> MidTurn {
        MidTurn::Queues
    }

    /// No caller needs to wait for a turn: OpenCode queues prompts itself, and an abort returns when the turn is over.
    fn turn(&self, _: &str) -> Option<Turn> {
        None
    }

    async fn stop(&self, session: &SessionRecord) -> Result<()> {
        self.resume(session).await?;
        self.client.post(&["session", &session.id, "abort"], &session.cwd, json!({})).await?;
        if let Some(signals) = self.signals.upgrade() {
            let _ = signals.send((session.id.clone(), Signal::Aborted));
        }
        // An abort leaves the turn's requests listed, and the session would seem to wait for ever.
        let Activity { permissions, questions, .. } = self.activity(&session.cwd).await?;
        for (kind, requests, verb) in [("permission", permissions, "reply"), ("question", questions, "reject")] {
            for request in requests.items().iter().filter(|request| request["sessionID"] == session.id) {
                let reject = self.client.request(Method::POST, &[kind, request["id"].text(), verb], &session.cwd);
                self.client.fetch(reject.json(&json!({"reply": "reject"}))).await?;
            }
        }
        Ok(())
    }

    async fn permissions(&self, session: &SessionRecord) -> Result<Vec<PermissionRequest>> {
        let all = self.client.get(&["permission"], &session.cwd).await?;
        Ok(all.items().iter().filter(|request| request["sessionID"] == session.id).map(permission).collect())
    }

    async fn respond(&self, session: &SessionRecord, request: &str, decision: Decision) -> Result<()> {
        let reply = match decision {
            Decision::Allow => "once",
            Decision::AllowAlways => "always",
            Decision::Deny => "reject",
        };
        self.client.post(&["permission", request, "reply"], &session.cwd, json!({"reply": reply})).await.map(drop)
    }

    async fn set_permissions(&self, session: &SessionRecord, change: &PermissionChange) -> Result<Applied> {
        let (tools, action): (&[&str], _) = match change.mode.as_deref() {
            None => (&[], ""),
            Some("plan") => (&["edit", "bash"], "deny"),
            Some("default") => (&["edit", "bash"], "ask"),
            Some("fullAuto") => (&["*"], "allow"),
            Some(mode) => return Err(super::unknown_mode(mode, &["default", "plan", "fullAuto"])),
        };
        // Rules are added to the session's, and the last that matches wins.
        let rule = |tool: &str, action: &str| json!({"permission": tool, "pattern": "*", "action": action});
        let allowed = change.allowed_tools.iter().map(|tool| rule(&tool.to_lowercase(), "allow"));
        // Rules cannot be removed, so a stricter mode must override each earlier rule that allowed something.
        let current = self.client.get(&["session", &session.id], &session.cwd).await?;
        let earlier = current["permission"].items().iter().filter(|rule| rule["action"] == "allow");
        let granted: BTreeSet<&str> = earlier.map(|rule| rule["permission"].text()).collect();
        let revoked = granted.into_iter().filter(|_| matches!(action, "ask" | "deny")).map(|tool| rule(tool, "ask"));
        let rules: Vec<Value> = revoked.chain(tools.iter().map(|tool| rule(tool, action))).chain(allowed).collect();
        let request = self.client.request(Method::PATCH, &["session", &session.id], &session.cwd);
        self.client.expect(request.json(&json!({"permission": rules}))).await?;
        Ok(Applied::NextTurn)
    }

    /// Both answers hold API keys. Only names are taken from them, and the keys go to the redactor.
    async fn models(&self) -> Result<Models> {
        let (catalogue, config) =
            tokio::try_join!(self.client.get(&["config", "providers"], ""), self.client.get(&["config"], ""))?;
        let mut names = Vec::new();
        for provider in catalogue["providers"].items() {
            let keys = [&provider["key"], &provider["options"]["apiKey"]].map(Value::text);
            keys.into_iter().for_each(|key| self.context.mask_provider_key(key));
            self.context.mask_provider_headers(&provider["options"]["headers"]);
            let models = provider["models"].as_object().into_iter().flat_map(|models| models.keys());
            names.extend(models.map(|model| format!("{}/{model}", provider["id"].text())));
        }
        names.sort_by_key(|name| config["model"] != *name);
        Ok(Models { names, complete: true })
    }

    async fn children(&self, session: &SessionRecord) -> Result<Option<Vec<SessionRecord>>> {
        let children = self.client.get(&["session", &session.id, "children"], &session.cwd).await?;
        Ok(Some(self.records(&children).await))
    }

    async fn closed(&self) -> String {
        self.closed.cancelled().await;
        "its stream of events ended".to_owned()
    }
}
