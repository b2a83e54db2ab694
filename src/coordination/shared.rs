//! A file that all of a user's servers change, and tell each other about.

use std::path::Path;

use castellan_actors::Failure;
use castellan_system::blocking;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, watch};

use crate::store::private::{PrivateFile, StoreError};
use crate::tools::agents::codes;

/// Half of what can be read back, so that no write can make a file unreadable.
const MAX_BYTES: usize = 8 << 20;

pub(super) struct Shared<T> {
    file: PrivateFile<T>,
    /// This process's writers wait here, so that only one of them at a time competes for the file's lock.
    queue: Mutex<()>,
    changes: watch::Sender<()>,
}

/// Why a change was not written.
enum Unwritten<R> {
    NoChange(R),
    Failed(Failure),
}

impl<R> From<StoreError> for Unwritten<R> {
    fn from(error: StoreError) -> Self {
        Self::Failed(unavailable(error))
    }
}

fn unavailable(error: impl ToString) -> Failure {
    Failure::new(codes::BOARD_UNAVAILABLE, error.to_string())
}

impl<T: Default + Clone + Serialize + DeserializeOwned + 'static> Shared<T> {
    pub fn new(directory: &Path, name: &str, changes: &watch::Sender<()>) -> Self {
        Self { file: PrivateFile::at(directory.join(name)), queue: Mutex::default(), changes: changes.clone() }
    }

    pub async fn read<R: Send + 'static>(
        &self,
        read: impl FnOnce(T) -> Result<R, Failure> + Send + 'static,
    ) -> Result<R, Failure> {
        let file = self.file.clone();
        blocking::run(move |_| read(file.load().map_err(unavailable)?.unwrap_or_default())).await
    }

    pub async fn change<R: Send + 'static>(
        &self,
        change: impl FnOnce(&mut T) -> Result<R, Failure> + Send + 'static,
    ) -> Result<R, Failure> {
        let checked = move |content: &mut T| {
            let text = |content: &T| serde_json::to_vec_pretty(content).unwrap_or_default();
            let before = text(content);
            let result = change(content).map_err(Unwritten::Failed)?;
            match text(content) {
                after if after == before => Err(Unwritten::NoChange(result)),
                after if after.len() > MAX_BYTES.max(before.len()) => {
                    let message = format!("the board would grow past {} MiB", MAX_BYTES >> 20);
                    Err(Unwritten::Failed(Failure::new(codes::BOARD_FULL, message)))
                }
                _ => Ok(result),
            }
        };
        let (file, turn) = (self.file.clone(), self.queue.lock().await);
        let written = blocking::run(move |_| file.change(checked)).await;
        drop(turn);
        match written {
            Ok(result) => {
                self.announce().await;
                Ok(result)
            }
            Err(Unwritten::NoChange(result)) => Ok(result),
            Err(Unwritten::Failed(failure)) => Err(failure),
        }
    }

    async fn announce(&self) {
        self.changes.send_replace(());
        if let Some(directory) = self.file.path().parent() {
            crate::control::hooks::announce_change(directory).await;
        }
    }
}
