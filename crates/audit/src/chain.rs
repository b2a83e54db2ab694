//! The hash chain, without I/O. Writer and verifier follow it with the same [`Chain`].
//!
//! A chained line ends in `,"position":N,"prevHash":"…","hash":"…"}`, where `hash` covers every byte before
//! `,"hash"`. Any other line (an older program's record, a torn write) is loose, and the next chained line covers it.

use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use super::record::OpenObject;

const FORMAT_VERSION: u32 = 1;
const HASH_DIGITS: usize = 64;

pub(super) type Hash = [u8; 32];

/// The end of a chained line.
pub(super) struct Seal<'a> {
    /// Counts the records of its file from 1, loose ones included.
    pub position: u64,
    pub previous: Hash,
    pub hash: Hash,
    /// The line before these three fields.
    pub content: &'a [u8],
    covered: &'a [u8],
}

impl<'a> Seal<'a> {
    /// `None` for a line without chain fields. Text inside a field cannot imitate them, because its quotes are escaped.
    pub fn of(line: &'a [u8]) -> Option<Self> {
        let (covered, hash) = split_hash(line.strip_suffix(b"}")?, b",\"hash\":\"")?;
        let (rest, previous) = split_hash(covered, b",\"prevHash\":\"")?;
        let (rest, digits) = rest.split_at(rest.iter().rposition(|byte| !byte.is_ascii_digit())? + 1);
        let position = str::from_utf8(digits).ok()?.parse().ok()?;
        Some(Self { position, previous, hash, content: rest.strip_suffix(b",\"position\":")?, covered })
    }

    pub fn matches_line(&self) -> bool {
        Sha256::digest(self.covered)[..] == self.hash
    }
}

fn split_hash<'a>(text: &'a [u8], key: &[u8]) -> Option<(&'a [u8], Hash)> {
    let text = text.strip_suffix(b"\"")?;
    let (rest, digits) = text.split_at(text.len().checked_sub(HASH_DIGITS)?);
    let rest = rest.strip_suffix(key)?;
    let mut hash = Hash::default();
    hex::decode_to_slice(digits, &mut hash).ok()?;
    Some((rest, hash))
}

/// Whether a loose line is a whole record rather than a fragment.
pub(super) fn is_record(line: &[u8]) -> bool {
    line.starts_with(b"{") && line.ends_with(b"}") && serde_json::from_slice::<IgnoredAny>(line).is_ok()
}

/// Whether the line was chained, and has been changed or reformatted since.
pub(super) fn is_edited(line: &[u8]) -> bool {
    let was_chained = || memchr::memmem::find(line, b"\"prevHash\":").is_some() && is_record(line);
    Seal::of(line).map_or_else(was_chained, |seal| !seal.matches_line())
}

/// A place in one file's chain.
#[derive(Default)]
pub(super) struct Chain {
    /// The last chained line's hash. Before the first: the previous archive's head, or zeros.
    pub anchor: Hash,
    pub records: u64,
    loose: Option<Sha256>,
}

impl Chain {
    pub fn after(seal: &Seal<'_>) -> Self {
        Self { anchor: seal.hash, records: seal.position, loose: None }
    }

    /// Takes in a loose line, and says whether it was a record.
    pub fn absorb(&mut self, line: &[u8]) -> bool {
        let loose = self.loose.get_or_insert_default();
        loose.update(line);
        loose.update(b"\n");
        let is_record = is_record(line);
        self.records = self.records.saturating_add(is_record.into());
        is_record
    }

    /// The hash of everything so far, which is the next line's `prevHash`.
    pub fn head(&self) -> Hash {
        match self.loose.clone() {
            None => self.anchor,
            Some(loose) => Sha256::new().chain_update(self.anchor).chain_update(loose.finalize()).finalize().into(),
        }
    }

    /// Closes `body` as the next line, without its line end.
    pub fn seal(&mut self, body: Vec<u8>, previous_file: Option<String>) -> Vec<u8> {
        let position = self.records.saturating_add(1);
        let mut object = OpenObject(body);
        object.field("formatVersion", FORMAT_VERSION);
        object.optional("previousFile", previous_file);
        object.field("position", position);
        object.field("prevHash", hex::encode(self.head()));
        let hash: Hash = Sha256::digest(&object.0).into();
        object.field("hash", hex::encode(hash));
        object.0.push(b'}');
        *self = Self { anchor: hash, records: position, loose: None };
        object.0
    }
}
