//! The record, for the tool `history`, the command line and the console: one way to ask, and its forms as text.

pub mod cast;
pub mod csv;
pub mod export;
mod markdown;
mod question;
mod report;
pub mod text;

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use castellan_audit::history::{History, Snapshot};
use castellan_system::blocking::{self, Cancelled};
use castellan_system::lock;
use tokio_util::task::AbortOnDropHandle;

pub use self::question::Question;

/// A large log's rows take much memory, and most servers are seldom asked.
const FORGET_AFTER: Duration = Duration::from_mins(5);

/// A server's view of the log that it shares with others.
#[derive(Clone)]
pub struct Records {
    history: Arc<History>,
    forgetting: Arc<Mutex<Option<AbortOnDropHandle<()>>>>,
}

impl Records {
    pub fn new(log: &Path) -> Self {
        Self { history: Arc::new(History::new(log)), forgetting: Arc::default() }
    }

    /// All that is in the log now. Blocks.
    pub fn snapshot(&self, cancelled: &Cancelled) -> io::Result<Snapshot> {
        let history = self.history.clone();
        let forgetting = tokio::spawn(async move {
            tokio::time::sleep(FORGET_AFTER).await;
            blocking::run(move |_| history.forget()).await;
        });
        *lock(&self.forgetting) = Some(AbortOnDropHandle::new(forgetting));
        self.history.snapshot(cancelled)
    }

    /// Runs `read` with a snapshot, on another thread.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Snapshot, &Cancelled) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let records = self.clone();
        blocking::run(move |cancelled| read(&records.snapshot(cancelled)?, cancelled)).await
    }
}
