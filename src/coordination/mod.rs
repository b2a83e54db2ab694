//! The board and autopilot at work: their files, which all of a user's servers share, and what hooks ask of them.

pub mod acts;
pub mod autopilot;
pub mod hooks;
mod hosts;
pub mod routes;
mod shared;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use castellan_actors::{Code, Failure};
use castellan_agents::autopilot::Autopilot;
use castellan_agents::board::hosts::HostBoard;
use castellan_agents::board::{Board, BoardError, Time};
use castellan_agents::model::Model;
use castellan_policy::redact::Redactor;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;

use self::shared::Shared;
use crate::config::Config;
use crate::config::coordination::CoordinationSettings;
use crate::tools::Toolset;
use crate::tools::agents::codes;

pub struct Coordination {
    settings: CoordinationSettings,
    redactor: Redactor,
    /// Who this process's anonymous conversation is to the other processes.
    anonymous: OnceLock<hosts::Identity>,
    board: Shared<Board>,
    hosts: Shared<HostBoard>,
    autopilot: Shared<Autopilot>,
    changes: watch::Sender<()>,
    pub summarizer: Option<Model>,
    judge: Option<Model>,
}

pub fn directory(config: &Config) -> PathBuf {
    config.private_dir().join("agents")
}

impl Coordination {
    /// `None` while the toolset is off. Touches no file.
    pub fn of(config: &Config, redactor: &Redactor) -> Option<Arc<Self>> {
        if !config.has(Toolset::Agents) {
            return None;
        }
        let (settings, directory) = (config.agents.coordination.clone(), directory(config));
        let changes = watch::Sender::default();
        Some(Arc::new(Self {
            anonymous: OnceLock::new(),
            board: Shared::new(&directory, "board.json", &changes),
            hosts: Shared::new(&directory, "hosts.json", &changes),
            autopilot: Shared::new(&directory, "autopilot.json", &changes),
            summarizer: settings.summarizer.clone().map(Model::new),
            judge: settings.judge.clone().map(Model::new),
            changes,
            settings,
            redactor: redactor.clone(),
        }))
    }

    /// Fires when any process has written one of the files.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn changed_elsewhere(&self) {
        self.changes.send_replace(());
    }

    /// `read` may block.
    pub async fn read_board<R: Send + 'static>(
        &self,
        read: impl FnOnce(&Board) -> Result<R, BoardError> + Send + 'static,
    ) -> Result<R, Failure> {
        let read = move |mut board: Board| {
            board.prune(Time::now());
            read(&board).map_err(failure)
        };
        self.board.read(read).await
    }

    /// `change` may block. If it fails, nothing is stored.
    pub async fn change_board<R: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Board, Time) -> Result<R, BoardError> + Send + 'static,
    ) -> Result<R, Failure> {
        let change = move |board: &mut Board| {
            let now = Time::now();
            board.prune(now);
            change(board, now).map_err(failure)
        };
        self.board.change(change).await
    }

    pub fn redact(&self, text: &str) -> String {
        self.redactor.redact(text).into_owned()
    }

    /// As JSON with every string redacted, since the process that stored it may not have known this one's secrets.
    pub fn shown(&self, value: impl Serialize) -> Value {
        let mut value = serde_json::to_value(value).unwrap_or_default();
        let mut pending = vec![&mut value];
        while let Some(next) = pending.pop() {
            match next {
                Value::String(text) => *text = self.redact(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
        value
    }
}

fn failure(error: BoardError) -> Failure {
    let (code, next) = match error {
        BoardError::NoSuchNote(_) => (codes::NOTE_NOT_FOUND, Some("coordination_note_list shows the live notes")),
        BoardError::NotTheAuthor => (Code::PermissionDenied, Some("ask the author with send_message")),
        BoardError::Invalid(_) => (Code::InvalidArgument, None),
        BoardError::Full(_) => (codes::BOARD_FULL, Some("delete notes that are no longer needed")),
    };
    Failure { next: next.map(str::to_owned), ..Failure::new(code, error.to_string()) }
}
