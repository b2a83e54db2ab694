//! Sessions that are known by harness, directory and name.

use std::path::Path;

use castellan_system::blocking;

use super::{Agents, Result};
use crate::{AgentError, SessionKey, SessionRecord};

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Name {
    pub harness: String,
    /// Without symbolic links.
    pub cwd: String,
    pub name: String,
}

impl Name {
    pub async fn new(harness: &str, cwd: &str, name: &str) -> Result<Self> {
        let invalid = |problem: &str| AgentError::Invalid(format!("`cwd` {cwd:?} {problem}"));
        if name.trim().is_empty() || name.contains(char::is_control) {
            return Err(AgentError::Invalid("`name` must be one line of text".to_owned()));
        }
        if !Path::new(cwd).is_absolute() {
            return Err(invalid("is not an absolute path"));
        }
        let path = Path::new(cwd).to_owned();
        let real = blocking::run(move |_| dunce::canonicalize(path).map(|real| (real.is_dir(), real))).await;
        let (is_directory, real) = real.map_err(|error| invalid(&format!("cannot be used: {error}")))?;
        let real = real.to_str().filter(|_| is_directory).ok_or_else(|| invalid("is not a directory"))?;
        Ok(Self { harness: harness.to_owned(), cwd: real.to_owned(), name: name.trim().to_owned() })
    }

    fn fits(&self, record: &SessionRecord) -> bool {
        record.title == self.name && dunce::canonicalize(&record.cwd).is_ok_and(|cwd| cwd == Path::new(&self.cwd))
    }
}

#[derive(Debug, Clone)]
pub struct Named {
    pub session: SessionRecord,
    pub created: bool,
}

impl Agents {
    pub async fn find_named(&self, name: &Name) -> Result<Option<SessionRecord>> {
        let harness = self.harness(&name.harness)?;
        let (listed, wanted) = (harness.ask(|adapter| async move { adapter.list().await }).await?, name.clone());
        let mut matches: Vec<_> =
            blocking::run(move |_| listed.into_iter().filter(|record| wanted.fits(record)).collect()).await;
        // Some harnesses keep no names, or list a session only after its first turn.
        if let Some(id) = self.0.ledger.name(&name.harness, &name.cwd, &name.name).get().await?
            && matches.iter().all(|record| record.id != id)
        {
            matches.extend(self.look_up(harness, &id).await?);
        }
        if matches.len() > 1 {
            let matches = matches.iter().map(SessionRecord::key).collect();
            return Err(AgentError::Ambiguous { what: name.name.clone(), matches });
        }
        Ok(matches.pop().map(|record| self.present(record)))
    }

    /// However many calls and processes ask at once, one session is created.
    pub async fn find_or_create(&self, name: &Name) -> Result<Named> {
        let (agents, name) = (self.clone(), name.clone());
        // A task of its own, so that a caller who gives up cannot leave a session whose name was never recorded.
        let task = tokio::spawn(async move { agents.find_or_create_locked(&name).await });
        task.await.map_err(|error| AgentError::Storage(error.to_string()))?
    }

    async fn find_or_create_locked(&self, name: &Name) -> Result<Named> {
        let (harness, entry) = (self.harness(&name.harness)?, self.0.ledger.name(&name.harness, &name.cwd, &name.name));
        // Calls of this process wait here, so that only one of them takes up a thread.
        let _turn = self.lock(&SessionKey::new(&name.harness, format!("{}\0{}", name.cwd, name.name))).await;
        let _lock = entry.lock().await?;
        if let Some(session) = self.find_named(name).await? {
            return Ok(Named { session, created: false });
        }
        let record = harness.ask(|adapter| async move { adapter.create(&name.name, &name.cwd).await }).await?;
        entry.set(&record.id).await?;
        if let Some(model) = self.0.ledger.default_model(&name.harness).get().await? {
            self.0.ledger.next_model(&record.key()).set(&model).await?;
        }
        self.0.observer.changed();
        Ok(Named { session: self.present(record), created: true })
    }
}
