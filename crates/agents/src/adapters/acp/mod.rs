//! Any agent that speaks version 1 of the Agent Client Protocol.

mod events;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::live::{Entry, Live};
use super::peer::Running;
use super::{Lenient, process};
use crate::adapter::{Adapter, AdapterContext, MAX_LISTED, Result, Turn};
use crate::{
    Applied, Decision, HarnessError, Models, PermissionChange, PermissionRequest, Role, SessionRecord, Transcript,
    TurnEnd, lock,
};

const MAX_PAGES: usize = 20;

pub(super) struct Acp {
    agent: Running,
    live: Arc<Live<AcpState>>,
    capabilities: Value,
    /// The protocol names models only as an option of a session, so these are of the last one loaded.
    models: Mutex<Vec<String>>,
    loading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct AcpState {
    /// False while its history is being replayed.
    is_loaded: bool,
    options: Vec<Value>,
    transcript: Transcript,
    kept_bytes: usize,
}

impl AcpState {
    fn option(&self, category: &str) -> Option<&Value> {
        self.options.iter().find(|option| option["category"] == category)
    }
}

fn take_options(entry: &mut Entry<AcpState>, holder: &Value) {
    if let Some(options) = holder["configOptions"].as_array() {
        entry.own.options = options.clone();
        entry.record.model = entry.own.option("model").and_then(|option| option["currentValue"].some_text());
    }
}

/// The current one first. Values may come in groups.
fn values(option: &Value) -> Vec<String> {
    let choices =
        option["options"].items().iter().flat_map(|choice| [choice].into_iter().chain(choice["options"].items()));
    let mut values: Vec<String> = choices.filter_map(|choice| choice["value"].some_text()).collect();
    values.sort_by_key(|value| option["currentValue"] != *value);
    values
}

impl Acp {
    pub async fn start(command: &[String], context: AdapterContext) -> Result<Self> {
        let (command, live) = (process::command(command, &context), Live::new(context));
        let agent = Running::with_lines(command, events::Events(live.clone()))?;
        let hello = agent.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})).await?;
        if hello["protocolVersion"] != 1 {
            return Err(HarnessError::unsupported("speak version 1 of the Agent Client Protocol"));
        }
        let capabilities = hello["agentCapabilities"].clone();
        Ok(Self { agent, live, capabilities, models: Mutex::default(), loading: Default::default() })
    }

    fn offers(&self, capability: &str) -> bool {
        !self.capabilities["sessionCapabilities"][capability].is_null()
    }

    fn loaded(&self, id: &str, answer: &Value) -> Result<()> {
        self.live.update_loaded(id, |entry| {
            take_options(entry, answer);
            entry.own.is_loaded = true;
            *lock(&self.models) = entry.own.option("model").map(values).unwrap_or_default();
            Ok(())
        })
    }

    async fn set_option(&self, session: &SessionRecord, category: &str, value: &str) -> Result<Applied> {
        self.resume(session).await?;
        let option = self.live.read(&session.id, |entry| entry.own.option(category).cloned()).flatten();
        let option = option.ok_or_else(|| HarnessError::Unsupported(format!("change a session's {category}")))?;
        if !values(&option).iter().any(|known| known == value) {
            return Err(HarnessError::Unsupported(format!(
                "use the {category} {value:?}; it has {}",
                values(&option).join(", ")
            )));
        }
        let params = json!({"sessionId": session.id, "configId": option["id"], "value": value});
        let answer = self.agent.call("session/set_config_option", params).await?;
        self.live.update(&session.id, |entry| take_options(entry, &answer));
        Ok(Applied::Now)
    }
}

#[async_trait]
impl Adapter for Acp {
    async fn list(&self) -> Result<Vec<SessionRecord>> {
        let (mut records, mut params) = (Vec::new(), json!({}));
        for _ in (0..MAX_PAGES).filter(|_| self.offers("list")) {
            let page = self.agent.call("session/list", params).await?;
            records.extend(page["sessions"].items().iter().map(|session| SessionRecord {
                title: session["title"].text().to_owned(),
                cwd: session["cwd"].text().to_owned(),
                last_activity: session["updatedAt"].time().unwrap_or_default(),
                ..self.live.context.record(session["sessionId"].text())
            }));
            let Some(cursor) = page["nextCursor"].as_str().filter(|_| records.len() < MAX_LISTED) else { break };
            params = json!({"cursor": cursor});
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
        self.resume(session).await?;
        Ok(self.live.read(&session.id, |entry| entry.own.transcript.clone()).unwrap_or_default())
    }

    async fn create(&self, name: &str, cwd: &str) -> Result<SessionRecord> {
        let answer = self.agent.call("session/new", json!({"cwd": cwd, "mcpServers": []})).await?;
        let id =
            answer["sessionId"].some_text().ok_or_else(|| HarnessError::NoAnswer("it named no session".to_owned()))?;
        let (title, cwd, last_activity) = (name.to_owned(), cwd.to_owned(), Timestamp::now());
        let record = SessionRecord { title, cwd, last_activity, ..self.live.context.record(&id) };
        let record = self.live.insert(record, AcpState::default());
        self.loaded(&id, &answer).map(|()| record)
    }

    async fn resume(&self, session: &SessionRecord) -> Result<()> {
        let is_loaded = || self.live.read(&session.id, |entry| entry.own.is_loaded) == Some(true);
        if is_loaded() {
            return Ok(());
        }
        let _one_at_a_time = self.loading.lock().await;
        let (method, partial) = match self.capabilities["loadSession"] == true {
            _ if is_loaded() => return Ok(()),
            true => ("session/load", false),
            false if self.offers("resume") => ("session/resume", true),
            false => return Err(HarnessError::unsupported("load an earlier session")),
        };
        // First, because the history arrives before the answer.
        let transcript = Transcript { partial, ..Transcript::default() };
        self.live.insert(session.clone(), AcpState { transcript, ..AcpState::default() });
        let answer =
            self.agent.call(method, json!({"sessionId": session.id, "cwd": session.cwd, "mcpServers": []})).await;
        if answer.is_err() {
            self.live.remove(&session.id, "it could not be loaded");
        }
        self.loaded(&session.id, &answer?)
    }

    /// The only answer to a prompt comes at the end of its turn, so being written counts as being accepted.
    async fn prompt(&self, session: &SessionRecord, text: &str, _: Option<&str>) -> Result<Turn> {
        let (live, id) = (self.live.clone(), session.id.clone());
        let (answer, turn) = live.update_loaded(&id, |entry| {
            let answer = self
                .agent
                .begin_call("session/prompt", json!({"sessionId": id, "prompt": [{"type": "text", "text": text}]}))?;
            entry.own.note(Role::User, text, true);
            Ok((answer, entry.begin_turn()))
        })?;
        tokio::spawn(async move {
            let answer = answer.await;
            live.update(&id, |entry| {
                entry.end_turn(match answer.as_ref().map(|answer| answer["stopReason"].text()) {
                    Ok("end_turn") => TurnEnd::Completed { reply: entry.own.transcript.reply() },
                    Ok("cancelled") => TurnEnd::Interrupted,
                    Ok(reason) => TurnEnd::Failed(format!("it stopped for the reason {reason}")),
                    Err(error) => TurnEnd::Failed(format!("it {error}")),
                });
            });
        });
        Ok(turn)
    }

    fn turn(&self, id: &str) -> Option<Turn> {
        self.live.turn(id)
    }

    async fn stop(&self, session: &SessionRecord) -> Result<()> {
        let requests =
            self.live.try_update(&session.id, |entry| entry.withdraw(|_| true)).ok_or(HarnessError::OpenElsewhere)?;
        self.agent.notify("session/cancel", json!({"sessionId": session.id}))?;
        requests.iter().try_for_each(|request| self.agent.reply(&request["id"], events::cancelled()))
    }

    async fn permissions(&self, session: &SessionRecord) -> Result<Vec<PermissionRequest>> {
        Ok(self.live.permissions(&session.id))
    }

    async fn respond(&self, session: &SessionRecord, request: &str, decision: Decision) -> Result<()> {
        self.live
            .respond(&session.id, request, |asked| self.agent.reply(&asked["id"], events::answer(asked, decision)?))
    }

    async fn set_permissions(&self, session: &SessionRecord, change: &PermissionChange) -> Result<Applied> {
        match &change.mode {
            Some(mode) if change.allowed_tools.is_empty() => self.set_option(session, "mode", mode).await,
            _ => Err(HarnessError::unsupported("allow single tools; give a mode instead")),
        }
    }

    async fn models(&self) -> Result<Models> {
        let names = lock(&self.models).clone();
        match names.is_empty() {
            true => Err(HarnessError::unsupported("list models until a session that offers some is loaded")),
            false => Ok(Models { names, complete: true }),
        }
    }

    async fn set_model(&self, session: &SessionRecord, model: &str) -> Result<Applied> {
        self.set_option(session, "model", model).await
    }

    async fn children(&self, _: &SessionRecord) -> Result<Option<Vec<SessionRecord>>> {
        Ok(None)
    }

    async fn closed(&self) -> String {
        self.agent.closed().await
    }
}
