//! What hooks put on the board: each session as a participant, and a lease for each file it writes.

use std::time::Duration;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{Author, Board, Draft, Kind, Note, Place, Source, Time, Timing};

/// A session that has been silent for longer is left off the roster, since not every session reports its end.
const ACTIVE_FOR: Duration = Duration::from_mins(30);
pub(super) const REMEMBERED_FOR: Duration = Duration::from_hours(24);
/// Past these limits, the oldest entry is dropped.
const MAX_PARTICIPANTS: usize = 1000;
const MAX_LEASES: usize = 2000;
const LEASE_MESSAGE: &str = "editing";

/// One session on one board.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Participant {
    #[serde(flatten)]
    pub author: Author,
    pub board: String,
    pub last_seen: Time,
    pub(super) shown: Option<Shown>,
    /// The conflicts it has been warned of, oldest first.
    pub(super) warned: Vec<Shown>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Shown {
    pub signature: String,
    pub at: Time,
}

impl Board {
    /// The sessions that were active lately.
    pub fn roster(&self, now: Time) -> impl Iterator<Item = &Participant> {
        self.participants.iter().filter(move |participant| now.since(participant.last_seen) < ACTIVE_FOR)
    }

    /// Records that `author` works in `home` and writes `written`. Gives what it has not been told yet.
    pub fn attend(
        &mut self,
        author: &Author,
        home: &str,
        written: &[Place],
        timing: Timing,
        now: Time,
    ) -> Option<String> {
        let mut boards = IndexSet::from([home]);
        boards.extend(written.iter().map(|place| place.board.as_str()));
        for board in &boards {
            self.participant(author, board, now).last_seen = now;
            let is_own = |note: &&mut Note| is_lease_of(note, &author.session_id) && note.cwd == *board;
            for lease in self.notes.iter_mut().filter(is_own) {
                lease.updated_at = now;
                lease.expires_at = now.plus(timing.lease);
            }
        }
        for place in written {
            self.lease(author, place, timing.lease, now);
        }
        self.news(author, &boards, written, timing.reshow, now)
    }

    /// Like `attend`, for a session that is being sent a message. It does not join a board that nobody uses.
    pub fn brief(&mut self, author: &Author, home: &str, timing: Timing, now: Time) -> Option<String> {
        let is_used = self.notes.iter().any(|note| note.cwd == home)
            || self.roster(now).any(|participant| participant.board == home);
        is_used.then(|| self.attend(author, home, &[], timing, now))?
    }

    /// The session has ended. The notes that it wrote itself stay until they expire.
    pub fn leave(&mut self, session_id: &str) {
        self.participants.retain(|participant| participant.author.session_id != session_id);
        self.notes.retain(|note| !is_lease_of(note, session_id));
    }

    pub(super) fn participant(&mut self, author: &Author, board: &str, now: Time) -> &mut Participant {
        let is_own = |participant: &Participant| {
            participant.author.session_id == author.session_id && participant.board == board
        };
        if let Some(index) = self.participants.iter().position(is_own) {
            return &mut self.participants[index];
        }
        if self.participants.len() >= MAX_PARTICIPANTS {
            self.participants.sort_by_key(|participant| participant.last_seen);
            self.participants.remove(0);
        }
        let (author, board) = (author.clone(), board.to_owned());
        self.participants.push_mut(Participant { author, board, last_seen: now, shown: None, warned: Vec::new() })
    }

    fn lease(&mut self, author: &Author, place: &Place, ttl: Duration, now: Time) {
        let is_this = |note: &Note| note.cwd == place.board && note.paths.contains(&place.path);
        if self.notes.iter().any(|note| is_lease_of(note, &author.session_id) && is_this(note)) {
            return;
        }
        let is_lease = |note: &Note| note.source == Source::Hook;
        if self.notes.iter().filter(|note| is_lease(note)).count() >= MAX_LEASES
            && let Some(oldest) = self.notes.iter().position(is_lease)
        {
            self.notes.remove(oldest);
        }
        let (author, board, message) = (author.clone(), place.board.clone(), LEASE_MESSAGE.to_owned());
        let draft = Draft { author, board, kind: Kind::Working, message, paths: vec![place.clone()], ttl };
        self.notes.extend(Note::new(draft, Source::Hook, now));
    }
}

fn is_lease_of(note: &Note, session_id: &str) -> bool {
    note.source == Source::Hook && note.author_session_id == session_id
}
