//! What a session remembers of its checkpoints.

use std::collections::VecDeque;

use super::{RestoreList, Workspace};
use crate::files::{Answer, Digest};

/// Past this the oldest is forgotten.
const MAX_CHECKPOINTS: usize = 1000;
/// As git has it.
const MIN_ID_DIGITS: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Occasion {
    /// With its label.
    Asked(String),
    BeforeCommand,
    BeforeRestore,
}

#[derive(Debug, Clone)]
pub struct Checkpoint {
    /// Only hexadecimal digits, since it becomes part of a script.
    id: String,
    occasion: Occasion,
    /// Seconds since 1970, by the host's clock.
    pub created: u64,
    pub files: u64,
}

impl Checkpoint {
    /// The one that a line's output reports.
    pub fn read(output: &str, occasion: Occasion) -> Option<Self> {
        let [id, created, files] = Answer::of(output).words("checkpoint")[..] else { return None };
        let is_id = id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then_some(Self {
            id: id.to_owned(),
            occasion,
            created: created.parse().ok()?,
            files: files.parse().ok()?,
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn label(&self) -> &str {
        match &self.occasion {
            Occasion::Asked(label) => label,
            Occasion::BeforeCommand => "auto",
            Occasion::BeforeRestore => "before restore",
        }
    }
}

#[derive(Debug)]
pub struct Checkpoints {
    pub workspace: Workspace,
    /// One is taken before each command that may change something.
    pub are_automatic: bool,
    taken: VecDeque<Checkpoint>,
    /// The id as its caller gave it, and the list, of the restore that was last put up for approval.
    shown: Option<(Option<String>, Digest)>,
}

impl Checkpoints {
    pub fn new(workspace: Workspace, are_automatic: bool) -> Self {
        Self { workspace, are_automatic, taken: VecDeque::new(), shown: None }
    }

    pub fn add(&mut self, checkpoint: Checkpoint) {
        self.taken.push_front(checkpoint);
        self.taken.truncate(MAX_CHECKPOINTS);
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &Checkpoint> {
        self.taken.iter()
    }

    /// The only one whose id starts so. With no id it is the newest that no restore took, or repeating a restore would
    /// take it back.
    pub fn find(&self, id: Option<&str>) -> Option<&Checkpoint> {
        let Some(id) = id.map(str::to_ascii_lowercase) else {
            return self.taken.iter().find(|one| one.occasion != Occasion::BeforeRestore);
        };
        let mut matching = self.taken.iter().filter(|one| id.len() >= MIN_ID_DIGITS && one.id.starts_with(&id));
        matching.next().filter(|_| matching.next().is_none())
    }

    pub fn note_shown(&mut self, id: Option<&str>, list: &RestoreList) {
        self.shown = Some((id.map(str::to_owned), list.digest));
    }

    /// Whether the same request was put up for approval with another list. That list is then forgotten.
    pub fn differs_from_shown(&mut self, id: Option<&str>, list: &RestoreList) -> bool {
        self.shown.take_if(|(asked, _)| asked.as_deref() == id).is_some_and(|(_, digest)| digest != list.digest)
    }
}
