//! Notes, as agents write and read them.

use std::time::Duration;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{Author, Board, BoardError, Place, Time, shortened};

pub const MAX_PATHS: usize = 64;
const MAX_NOTES: usize = 2000;
const MAX_NOTES_OF_ONE_AUTHOR: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "NoteKind"))]
pub enum Kind {
    Avoid,
    Working,
    Handoff,
    Info,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "NoteSource"))]
pub enum Source {
    Manual,
    /// A lease on one file.
    Hook,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
pub struct Note {
    pub id: String,
    pub kind: Kind,
    pub message: String,
    /// The board, to which `paths` are relative.
    pub cwd: String,
    pub paths: Vec<String>,
    pub author_session_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author_harness: Option<String>,
    pub source: Source,
    pub created_at: Time,
    pub updated_at: Time,
    pub expires_at: Time,
}

pub struct Draft {
    pub author: Author,
    pub board: String,
    pub kind: Kind,
    pub message: String,
    pub paths: Vec<Place>,
    pub ttl: Duration,
}

#[derive(Default)]
pub struct Edit {
    pub kind: Option<Kind>,
    pub message: Option<String>,
    pub paths: Option<Vec<Place>>,
    /// Counts from now.
    pub ttl: Option<Duration>,
}

#[derive(Default)]
pub struct Filter {
    pub board: Option<String>,
    pub place: Option<Place>,
    /// A relative path given without a directory, which is tried on every board.
    pub path_on_any_board: Option<String>,
    pub author: Option<String>,
}

impl Note {
    pub(super) fn new(draft: Draft, source: Source, now: Time) -> Result<Self, BoardError> {
        Ok(Self {
            id: uuid::Uuid::new_v4().to_string(),
            kind: draft.kind,
            message: checked(draft.message)?,
            paths: relative(&draft.paths, &draft.board)?,
            cwd: draft.board,
            author_session_id: draft.author.session_id,
            author_harness: draft.author.harness,
            source,
            created_at: now,
            updated_at: now,
            expires_at: now.plus(draft.ttl),
        })
    }

    /// A note without paths conflicts with nothing.
    pub(super) fn conflicts_with(&self, place: &Place) -> bool {
        self.paths.iter().any(|path| place.overlaps(&self.cwd, path))
    }

    fn matches(&self, filter: &Filter) -> bool {
        let covers = |place: &Place| self.conflicts_with(place) || (self.paths.is_empty() && place.board == self.cwd);
        let here = |path: &String| Place { board: self.cwd.clone(), path: path.clone() };
        filter.board.as_ref().is_none_or(|board| *board == self.cwd)
            && filter.author.as_ref().is_none_or(|author| *author == self.author_session_id)
            && filter.place.as_ref().is_none_or(covers)
            && filter.path_on_any_board.as_ref().is_none_or(|path| covers(&here(path)))
    }
}

fn checked(message: String) -> Result<String, BoardError> {
    match message.trim().is_empty() {
        true => Err(BoardError::Invalid("`message` is blank".to_owned())),
        false => Ok(message),
    }
}

fn relative(places: &[Place], board: &str) -> Result<Vec<String>, BoardError> {
    if places.len() > MAX_PATHS {
        return Err(BoardError::Invalid(format!("a note takes up to {MAX_PATHS} paths; name their directory instead")));
    }
    let paths: IndexSet<String> = places.iter().map(|place| place.relative_to(board)).collect::<Result<_, _>>()?;
    Ok(paths.into_iter().collect())
}

impl Board {
    pub fn create(&mut self, draft: Draft, now: Time) -> Result<Note, BoardError> {
        let written = self.notes.iter().filter(|note| note.source == Source::Manual);
        let own = written.clone().filter(|note| note.author_session_id == draft.author.session_id);
        if own.count() >= MAX_NOTES_OF_ONE_AUTHOR {
            return Err(BoardError::Full(format!("this author has {MAX_NOTES_OF_ONE_AUTHOR} live notes already")));
        }
        if written.count() >= MAX_NOTES {
            return Err(BoardError::Full(format!("the boards hold {MAX_NOTES} live notes already")));
        }
        Ok(self.notes.push_mut(Note::new(draft, Source::Manual, now)?).clone())
    }

    /// Soonest expiry first.
    pub fn list(&self, filter: &Filter) -> Vec<&Note> {
        let mut notes: Vec<&Note> = self.notes.iter().filter(|note| note.matches(filter)).collect();
        notes.sort_by_key(|note| note.expires_at);
        notes
    }

    pub fn get(&self, id: &str) -> Result<&Note, BoardError> {
        self.index_of(id).map(|index| &self.notes[index])
    }

    pub fn update(&mut self, id: &str, author: &str, edit: Edit, now: Time) -> Result<Note, BoardError> {
        let index = self.index_of_own(id, author)?;
        let note = &mut self.notes[index];
        let paths = edit.paths.map(|places| relative(&places, &note.cwd)).transpose()?;
        if let Some(message) = edit.message {
            note.message = checked(message)?;
        }
        if let Some(paths) = paths {
            note.paths = paths;
        }
        note.kind = edit.kind.unwrap_or(note.kind);
        note.expires_at = edit.ttl.map_or(note.expires_at, |ttl| now.plus(ttl));
        // Once its holder has edited a lease, hooks no longer renew or remove it.
        note.source = Source::Manual;
        note.updated_at = now;
        Ok(note.clone())
    }

    pub fn delete(&mut self, id: &str, author: &str) -> Result<Note, BoardError> {
        self.index_of_own(id, author).map(|index| self.notes.remove(index))
    }

    fn index_of(&self, id: &str) -> Result<usize, BoardError> {
        self.notes.iter().position(|note| note.id == id).ok_or_else(|| BoardError::NoSuchNote(shortened(id, 40)))
    }

    fn index_of_own(&self, id: &str, author: &str) -> Result<usize, BoardError> {
        let index = self.index_of(id)?;
        (self.notes[index].author_session_id == author).then_some(index).ok_or(BoardError::NotTheAuthor)
    }
}
