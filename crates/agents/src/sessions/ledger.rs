//! What all of a user's Castellan processes must agree on: stop holds, deferred text, chosen models and names.
//!
//! Each is a file of its own, which appears and disappears in one step, so only names need a lock.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_system::blocking;
use castellan_system::draft::Draft;
use castellan_system::private_file;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Result;
use crate::{AgentError, SessionKey};

/// The name carries the format's version.
const FOLDER: &str = "sessions-v1";
const MAX_DEFERRED: usize = 32;
/// Older text is dropped: it was written for a situation that has passed.
const DEFERRED_LIFETIME: Duration = Duration::from_hours(24);

pub(super) struct Ledger(PathBuf);

/// One short text that is there or not.
pub(super) struct StoredText(PathBuf);

/// Deferred text that has been taken out, and so can be sent by nobody else.
#[derive(Default)]
pub(super) struct DeferredTexts(Vec<(PathBuf, String)>);

impl Ledger {
    pub fn new(directory: &Path) -> Self {
        Self(directory.join(FOLDER))
    }

    fn path(&self, kind: &str, parts: &[&str]) -> PathBuf {
        self.0.join(kind).join(digest(&parts.join("\0")))
    }

    pub fn hold(&self, session: &SessionKey) -> StoredText {
        StoredText(self.path("holds", &[&session.harness, &session.id]))
    }

    /// The model that the session's next turn is to use.
    pub fn next_model(&self, session: &SessionKey) -> StoredText {
        StoredText(self.path("models", &[&session.harness, &session.id]))
    }

    pub fn default_model(&self, harness: &str) -> StoredText {
        StoredText(self.path("models", &[harness]))
    }

    /// The id of the session that was created under a name.
    pub fn name(&self, harness: &str, cwd: &str, name: &str) -> StoredText {
        StoredText(self.path("names", &[harness, cwd, name]))
    }

    fn mailbox(&self, session: &SessionKey) -> PathBuf {
        self.path("deferred", &[&session.harness, &session.id])
    }

    pub async fn defer(&self, session: &SessionKey, text: String) -> Result<()> {
        let (mailbox, session) = (self.mailbox(session), session.clone());
        blocking::run(move |_| {
            if waiting(&mailbox)?.len() >= MAX_DEFERRED {
                return Err(AgentError::Full(format!("{MAX_DEFERRED} messages are already waiting for {session}")));
            }
            let name = format!("{:020}-{:08x}.txt", Timestamp::now().as_nanosecond(), rand::random::<u32>());
            Ok(replace(&mailbox.join(name), text.as_bytes())?)
        })
        .await
    }

    pub async fn count_deferred(&self, session: &SessionKey) -> Result<usize> {
        let mailbox = self.mailbox(session);
        blocking::run(move |_| Ok(waiting(&mailbox)?.len())).await
    }

    pub async fn take_deferred(&self, session: &SessionKey) -> Result<DeferredTexts> {
        let mailbox = self.mailbox(session);
        // Of two processes that read a file, only one can remove it.
        let take = |path: PathBuf| {
            let text = fs::read_to_string(&path).ok()?;
            fs::remove_file(&path).ok().map(|()| (path, text))
        };
        blocking::run(move |_| Ok(DeferredTexts(waiting(&mailbox)?.into_iter().filter_map(take).collect()))).await
    }
}

impl DeferredTexts {
    /// Oldest first.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, text)| text.as_str())
    }

    /// Only for text that is known not to have been sent.
    pub async fn put_back(self) -> Result<()> {
        blocking::run(move |_| Ok(self.0.iter().try_for_each(|(path, text)| replace(path, text.as_bytes()))?)).await
    }
}

impl StoredText {
    pub async fn get(&self) -> Result<Option<String>> {
        Ok(unless_absent(tokio::fs::read_to_string(&self.0).await)?)
    }

    pub async fn set(&self, text: &str) -> Result<()> {
        let (path, text) = (self.0.clone(), text.to_owned());
        blocking::run(move |_| Ok(replace(&path, text.as_bytes())?)).await
    }

    pub async fn clear(&self) -> Result<()> {
        Ok(unless_absent(tokio::fs::remove_file(&self.0).await).map(drop)?)
    }

    /// Keeps every process from this text until the file is dropped.
    pub async fn lock(&self) -> Result<File> {
        let path = self.0.with_extension("lock");
        blocking::run(move |_| {
            let file = private_file::open_for_append(&path)?;
            file.lock()?;
            Ok(file)
        })
        .await
    }
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn waiting(mailbox: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in unless_absent(fs::read_dir(mailbox))?.into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
        if age.is_some_and(|age| age > DEFERRED_LIFETIME) {
            let _ = fs::remove_file(entry.path());
        } else if entry.path().extension().is_some_and(|extension| extension == "txt") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

pub(super) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// Writes a file that only its owner may read, in one step.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Draft::new(path, bytes)
        .and_then(Draft::replace)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn deferred_text_is_bounded_ordered_and_taken_once() {
        let directory = tempfile::tempdir().unwrap();
        let (one, other) = (Ledger::new(directory.path()), Ledger::new(directory.path()));
        let session = SessionKey::new("codex", "../a");
        let texts: Vec<String> = (0..MAX_DEFERRED).map(|n| n.to_string()).collect();
        for text in &texts {
            one.defer(&session, text.clone()).await.unwrap();
        }
        assert!(matches!(other.defer(&session, "more".into()).await, Err(AgentError::Full(_))));

        let (first, second) = tokio::try_join!(one.take_deferred(&session), other.take_deferred(&session)).unwrap();
        assert_eq!(first.texts().count() + second.texts().count(), MAX_DEFERRED);
        tokio::try_join!(second.put_back(), first.put_back()).unwrap();
        assert_eq!(one.take_deferred(&session).await.unwrap().texts().collect::<Vec<_>>(), texts);
    }
}
