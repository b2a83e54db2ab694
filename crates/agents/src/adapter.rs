//! The one interface that every harness is given.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use castellan_policy::redact::Redactor;
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::observer::Observer;
use crate::{Environment, HarnessError, PermissionRequest, SessionRecord, Transcript};

pub(crate) type Result<T, E = HarnessError> = std::result::Result<T, E>;

/// An adapter lists this many of its newest sessions. Older ones are still found by id.
pub(crate) const MAX_LISTED: usize = 500;

/// Resolves when a turn has ended. Dropping it does not stop the turn.
pub(crate) type Turn = BoxFuture<'static, TurnEnd>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TurnEnd {
    Completed {
        reply: String,
    },
    Interrupted,
    Failed(String),
    /// The harness went away, so nobody knows how far the turn got.
    Lost(String),
}

/// What a harness does with a prompt that arrives during a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MidTurn {
    Queues,
    Steers,
    /// It must not be sent one.
    Unsafe,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Allow,
    /// For this and similar requests, for as long as the harness remembers.
    AllowAlways,
    Deny,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PermissionChange {
    pub allowed_tools: Vec<String>,
    pub mode: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Applied {
    Now,
    NextTurn,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Models {
    /// The first is the default.
    pub names: Vec<String>,
    /// The harness takes no other name.
    pub complete: bool,
}

/// What an adapter is given besides its own settings.
#[derive(Clone)]
pub(crate) struct AdapterContext {
    pub harness: String,
    pub observer: Arc<Observer>,
    pub environment: Arc<Environment>,
    pub redactor: Redactor,
    /// What each session's turns are to be started with. It outlives the connection, or a restart would lift a
    /// restriction.
    pub settings: Arc<Mutex<HashMap<String, Map<String, Value>>>>,
}

impl AdapterContext {
    pub fn mask_provider_key(&self, key: &str) {
        if Environment::could_be_a_key(key) {
            self.redactor.add_secret(key);
        }
    }

    /// Of a provider's HTTP headers, those whose names suggest a credential.
    pub fn mask_provider_headers(&self, headers: &Value) {
        for (name, value) in headers.as_object().into_iter().flatten() {
            if ["auth", "key", "token", "secret"].iter().any(|word| name.to_lowercase().contains(word)) {
                self.mask_provider_key(value.as_str().and_then(|value| value.rsplit(' ').next()).unwrap_or_default());
            }
        }
    }

    pub fn record(&self, id: &str) -> SessionRecord {
        SessionRecord { id: id.to_owned(), harness: self.harness.clone(), ..SessionRecord::default() }
    }
}

/// One connection to a harness. Callers set the deadlines, and redact what comes back. No method repeats a request.
#[async_trait]
pub(crate) trait Adapter: Send + Sync {
    async fn list(&self) -> Result<Vec<SessionRecord>>;

    async fn get(&self, id: &str) -> Result<Option<SessionRecord>>;

    async fn transcript(&self, session: &SessionRecord) -> Result<Transcript>;

    /// With the permissions that the harness's own configuration gives, and no more.
    async fn create(&self, _name: &str, _cwd: &str) -> Result<SessionRecord> {
        Err(HarnessError::unsupported("create sessions"))
    }

    /// Makes the session ready for a prompt. Does nothing if it is. The default is for a harness that loads a session
    /// with each prompt.
    async fn resume(&self, session: &SessionRecord) -> Result<()> {
        match session.status.is_busy() && !session.first_hand {
            true => Err(HarnessError::OpenElsewhere),
            false => Ok(()),
        }
    }

    /// Returns once the harness has the text. `model` is one that [`Self::set_model`] left for the next turn.
    async fn prompt(&self, session: &SessionRecord, text: &str, model: Option<&str>) -> Result<Turn>;

    fn mid_turn(&self) -> MidTurn {
        MidTurn::Unsafe
    }

    /// The turn under way, if this connection started it.
    fn turn(&self, id: &str) -> Option<Turn>;

    async fn stop(&self, session: &SessionRecord) -> Result<()>;

    async fn permissions(&self, _session: &SessionRecord) -> Result<Vec<PermissionRequest>> {
        Err(HarnessError::unsupported("answer permission requests"))
    }

    async fn respond(&self, _session: &SessionRecord, _request: &str, _decision: Decision) -> Result<()> {
        Err(HarnessError::unsupported("answer permission requests"))
    }

    async fn set_permissions(&self, _session: &SessionRecord, _change: &PermissionChange) -> Result<Applied> {
        Err(HarnessError::unsupported("change a session's permissions"))
    }

    async fn models(&self) -> Result<Models> {
        Err(HarnessError::unsupported("list models"))
    }

    async fn set_model(&self, _session: &SessionRecord, _model: &str) -> Result<Applied> {
        Ok(Applied::NextTurn)
    }

    /// `None` if the harness does not record which session started which.
    async fn children(&self, session: &SessionRecord) -> Result<Option<Vec<SessionRecord>>> {
        let is_child = |other: &SessionRecord| other.parent_id.as_ref() == Some(&session.id);
        Ok(Some(self.list().await?.into_iter().filter(is_child).collect()))
    }

    /// Resolves, with the reason, when this connection is of no more use.
    async fn closed(&self) -> String {
        std::future::pending().await
    }
}
