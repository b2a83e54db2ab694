//! Claude Code: every session through its files, and those that Castellan drives through a process each.

mod store;
mod stream;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::json;
use store::{SUBAGENT, Store};
use stream::{Events, StreamState, control};

use super::files::read_files;
use super::live::Live;
use super::peer::Running;
use super::process;
use crate::adapter::{Adapter, AdapterContext, Result, Turn};
use crate::{
    Applied, Argv, Decision, HarnessError, Models, PermissionChange, PermissionRequest, SessionRecord, Status,
    Transcript, lock,
};

/// Past this the process that has been idle longest is ended. Its session can be resumed.
const MAX_PROCESSES: usize = 16;
const STREAM_JSON: &str =
    "-p --input-format stream-json --output-format stream-json --verbose --permission-prompt-tool stdio";
const MODES: [&str; 6] = ["default", "acceptEdits", "plan", "bypassPermissions", "dontAsk", "auto"];
/// It takes full model names too.
const MODEL_ALIASES: [&str; 4] = ["default", "sonnet", "opus", "haiku"];

pub(super) struct Claude {
    command: Argv,
    store: Arc<Store>,
    live: Arc<Live<StreamState>>,
    sessions: Mutex<HashMap<String, OwnedSession>>,
}

#[derive(Default)]
struct OwnedSession {
    process: Option<Arc<Running>>,
    /// What was changed, as flags and their values for the session's next process.
    flags: HashMap<&'static str, String>,
}

impl Claude {
    pub fn new(command: Argv, home: &Path, context: AdapterContext) -> Self {
        let store = Arc::new(Store::new(home, context.clone()));
        Self { command, store, live: Live::new(context), sessions: Mutex::default() }
    }

    fn process(&self, id: &str) -> Result<Arc<Running>> {
        let process = lock(&self.sessions).get(id).and_then(|driven| driven.process.clone());
        process
            .filter(|process| !process.has_ended())
            .ok_or_else(|| HarnessError::Unavailable("its process has ended".to_owned()))
    }

    fn flags(&self, id: &str) -> HashMap<&'static str, String> {
        lock(&self.sessions).get(id).map(|driven| driven.flags.clone()).unwrap_or_default()
    }

    fn keep_flag(&self, id: &str, flag: &'static str, value: &str) {
        lock(&self.sessions).entry(id.to_owned()).or_default().flags.insert(flag, value.to_owned());
    }

    fn make_room(&self) -> Result<()> {
        let mut sessions = lock(&self.sessions);
        for driven in sessions.values_mut() {
            driven.process.take_if(|process| process.has_ended());
        }
        sessions.retain(|_, driven| driven.process.is_some() || !driven.flags.is_empty());
        if sessions.values().filter(|driven| driven.process.is_some()).count() >= MAX_PROCESSES {
            let busy = || HarnessError::Unavailable(format!("{MAX_PROCESSES} of its sessions are at work already"));
            let idle = self.live.longest_idle().ok_or_else(busy)?;
            self.live.remove(&idle, "");
            sessions.entry(idle).or_default().process = None;
        }
        Ok(())
    }

    /// Replaces the session's process, if it has one.
    async fn launch(&self, session: &SessionRecord) -> Result<SessionRecord> {
        let id = &session.id;
        if id.contains(SUBAGENT) {
            return Err(HarnessError::unsupported("drive a subagent; address its parent"));
        }
        if self.live.get(id).is_none() && session.status != Status::Stopped {
            return Err(HarnessError::OpenElsewhere);
        }
        self.make_room()?;
        let (store, stored_id) = (self.store.clone(), id.clone());
        let file = read_files(move || Ok(store.file_of(&stored_id))).await?;
        let mut command = process::command(&self.command, &self.live.context);
        let how = if file.is_some() { "--resume" } else { "--session-id" };
        command.args(STREAM_JSON.split(' ')).arg(format!("{how}={id}")).current_dir(&session.cwd);
        command.args(self.flags(id).iter().map(|(flag, value)| format!("{flag}={value}")));

        let turns = StreamState { process: rand::random(), is_stopping: false };
        let process =
            Running::with_lines(command, Events { live: self.live.clone(), id: id.clone(), process: turns.process })?;
        control(&process, json!({"subtype": "initialize"})).await?;
        let record = self.live.insert(SessionRecord { file, ..session.clone() }, turns);
        lock(&self.sessions).entry(id.clone()).or_default().process = Some(Arc::new(process));
        Ok(record)
    }
}

#[async_trait]
impl Adapter for Claude {
    async fn list(&self) -> Result<Vec<SessionRecord>> {
        let store = self.store.clone();
        Ok(self.live.laid_over(read_files(move || Ok(store.list())).await?))
    }

    async fn get(&self, id: &str) -> Result<Option<SessionRecord>> {
        let (store, stored_id) = (self.store.clone(), id.to_owned());
        let stored = read_files(move || Ok(store.get(&stored_id))).await?;
        let file = stored.as_ref().and_then(|stored| stored.file.clone());
        Ok(self.live.get(id).map(|live| SessionRecord { file, ..live }).or(stored))
    }

    async fn transcript(&self, session: &SessionRecord) -> Result<Transcript> {
        let (Some(file), is_subagent) = (session.file.clone(), session.id.contains(SUBAGENT)) else {
            return Ok(Transcript::default());
        };
        read_files(move || store::transcript(&file, is_subagent)).await
    }

    async fn create(&self, name: &str, cwd: &str) -> Result<SessionRecord> {
        let (title, cwd, last_activity) = (name.to_owned(), cwd.to_owned(), Timestamp::now());
        let id = uuid::Uuid::new_v4().to_string();
        self.launch(&SessionRecord { title, cwd, last_activity, ..self.live.context.record(&id) }).await
    }

    async fn resume(&self, session: &SessionRecord) -> Result<()> {
        match self.process(&session.id) {
            Ok(_) => Ok(()),
            Err(_) => self.launch(session).await.map(drop),
        }
    }

    async fn prompt(&self, session: &SessionRecord, text: &str, _: Option<&str>) -> Result<Turn> {
        let process = self.process(&session.id)?;
        self.live.update_loaded(&session.id, |entry| {
            process.input.write_line(&stream::prompt(text)).map(|()| entry.begin_turn())
        })
    }

    fn turn(&self, id: &str) -> Option<Turn> {
        self.live.turn(id)
    }

    async fn stop(&self, session: &SessionRecord) -> Result<()> {
        self.live
            .try_update(&session.id, |entry| entry.own.is_stopping = entry.turn().is_some())
            .ok_or(HarnessError::OpenElsewhere)?;
        control(&*self.process(&session.id)?, json!({"subtype": "interrupt"})).await.map(drop)
    }

    async fn permissions(&self, session: &SessionRecord) -> Result<Vec<PermissionRequest>> {
        Ok(self.live.permissions(&session.id))
    }

    async fn respond(&self, session: &SessionRecord, request: &str, decision: Decision) -> Result<()> {
        let process = self.process(&session.id)?;
        self.live.respond(&session.id, request, |asked| process.input.write_line(&stream::answer(asked, decision)))
    }

    async fn set_permissions(&self, session: &SessionRecord, change: &PermissionChange) -> Result<Applied> {
        let mode = change.mode.as_deref().map(|mode| if mode == "fullAuto" { "bypassPermissions" } else { mode });
        if let Some(mode) = mode.filter(|mode| !MODES.contains(mode)) {
            return Err(super::unknown_mode(mode, &MODES));
        }
        if let (Some(mode), Ok(process), []) = (mode, self.process(&session.id), change.allowed_tools.as_slice())
            && mode != "bypassPermissions"
        {
            control(&process, json!({"subtype": "set_permission_mode", "mode": mode})).await?;
            self.keep_flag(&session.id, "--permission-mode", mode);
            return Ok(Applied::Now);
        }
        if self.live.turn(&session.id).is_some() {
            return Err(HarnessError::unsupported("widen this during a turn, because it takes a new process"));
        }
        let earlier = self.flags(&session.id);
        if let Some(mode) = mode {
            self.keep_flag(&session.id, "--permission-mode", mode);
        }
        if !change.allowed_tools.is_empty() {
            self.keep_flag(&session.id, "--allowedTools", &change.allowed_tools.join(","));
        }
        // A change that was reported as failed must not take effect later.
        let launched = self.launch(session).await;
        if launched.is_err() {
            lock(&self.sessions).entry(session.id.clone()).or_default().flags = earlier;
        }
        launched.map(|_| Applied::Now)
    }

    async fn models(&self) -> Result<Models> {
        Ok(Models { names: MODEL_ALIASES.map(str::to_owned).into(), complete: false })
    }

    async fn set_model(&self, session: &SessionRecord, model: &str) -> Result<Applied> {
        let Ok(process) = self.process(&session.id) else { return Ok(Applied::NextTurn) };
        control(&process, json!({"subtype": "set_model", "model": model})).await?;
        self.keep_flag(&session.id, "--model", model);
        self.live.update(&session.id, |entry| entry.record.model = Some(model.to_owned()));
        Ok(Applied::Now)
    }

    async fn children(&self, session: &SessionRecord) -> Result<Option<Vec<SessionRecord>>> {
        let (store, session) = (self.store.clone(), session.clone());
        read_files(move || Ok(Some(store.children(&session)))).await
    }
}
