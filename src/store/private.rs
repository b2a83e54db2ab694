//! A private, versioned JSON file that several processes change. Everything here blocks.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_system::private_file::{FileLock, load_json, save_json};
use serde::Serialize;
use serde::de::DeserializeOwned;

const VERSION: u64 = 1;
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("{} cannot be used: {reason}. It was left as it is; repair it or move it away", path.display())]
    Unreadable { path: PathBuf, reason: String },
    #[error("cannot write {}: {reason}", path.display())]
    Unwritable { path: PathBuf, reason: String },
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    content: &'a T,
}

#[derive(Debug, Clone)]
pub struct PrivateFile<T> {
    path: PathBuf,
    content: PhantomData<fn() -> T>,
}

impl<T: Default + Serialize + DeserializeOwned> PrivateFile<T> {
    pub fn at(path: PathBuf) -> Self {
        Self { path, content: PhantomData }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn load(&self) -> Result<Option<T>, StoreError> {
        load_json(&self.path, VERSION).map_err(|reason| StoreError::Unreadable { path: self.path.clone(), reason })
    }

    /// Reads, changes and replaces the file under its lock. One that cannot be read is never replaced.
    pub fn change<R, E: From<StoreError>>(&self, change: impl FnOnce(&mut T) -> Result<R, E>) -> Result<R, E> {
        let unwritable =
            |error: std::io::Error| StoreError::Unwritable { path: self.path.clone(), reason: error.to_string() };
        let lock = FileLock::acquire(&self.path, LOCK_PATIENCE).map_err(unwritable)?;
        let mut content = self.load()?.unwrap_or_default();
        let result = change(&mut content)?;
        save_json(&self.path, &Versioned { version: VERSION, content: &content }, &lock).map_err(unwritable)?;
        Ok(result)
    }
}
