//! The coordination board: who works on which files, and who has just changed which host.
//!
//! These are plain values that are fed the time. Whoever holds them stores them, and redacts what goes in.

mod context;
pub mod hosts;
mod notes;
mod participants;
mod place;
#[cfg(test)]
mod tests;
mod time;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::context::{DATA_NOTICE, quoted};
pub use self::notes::{Draft, Edit, Filter, Kind, MAX_PATHS, Note, Source};
pub use self::participants::Participant;
pub use self::place::Place;
pub use self::time::Time;
use crate::SessionKey;

const MAX_NAME_CHARS: usize = 256;

/// The boards of all repositories. Each note and participant names its own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Board {
    notes: Vec<Note>,
    #[serde(rename = "seats")]
    participants: Vec<Participant>,
}

/// A session as it identifies itself. This is not authenticated.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Author {
    pub session_id: String,
    pub harness: Option<String>,
}

impl From<&SessionKey> for Author {
    fn from(session: &SessionKey) -> Self {
        Self { session_id: session.id.clone(), harness: Some(session.harness.clone()) }
    }
}

impl Author {
    pub fn new(session_id: String, harness: Option<String>) -> Result<Self, BoardError> {
        let mut names = std::iter::once(&session_id).chain(&harness);
        match names.all(|name| (1..=MAX_NAME_CHARS).contains(&name.chars().count())) {
            true => Ok(Self { session_id, harness }),
            false => {
                Err(BoardError::Invalid(format!("a session's id and harness have 1 to {MAX_NAME_CHARS} characters")))
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub lease: Duration,
    /// After this long, unchanged context is shown again.
    pub reshow: Duration,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BoardError {
    #[error("there is no note {0:?}: it has expired or was deleted")]
    NoSuchNote(String),
    #[error("only its author may change or delete a note")]
    NotTheAuthor,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Full(String),
}

impl Board {
    /// Forgets what has expired.
    pub fn prune(&mut self, now: Time) {
        self.notes.retain(|note| note.expires_at > now);
        self.participants.retain(|participant| now.since(participant.last_seen) < participants::REMEMBERED_FOR);
    }
}

/// At most `max` characters, and a mark if there were more.
pub fn shortened(text: &str, max: usize) -> String {
    match text.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A short name for a value, by which a later one is known to be the same.
pub fn signature(value: &impl Serialize) -> String {
    let digest = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
    hex::encode(&digest[..12])
}
