//! The writer of the log. Callers only queue; a thread of its own does the writing, in batches.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use super::log::{self, Appended};
use super::{Archived, AuditRecord, Keeping, Losses, Output};
use crate::output::OutputStore;

/// Records waiting for the disk, past which new ones are refused.
const MAX_WAITING: usize = 65_536;
const MAX_BATCH: usize = 256;

#[derive(Debug, Clone, Default)]
pub struct AuditSettings {
    pub path: PathBuf,
    /// When false nothing is written, and every record is answered with success.
    pub enabled: bool,
    pub keeping: Keeping,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AuditError {
    #[error("cannot write the audit log {}: {reason}", path.display())]
    Write { path: PathBuf, reason: String },
    #[error("the audit log is {MAX_WAITING} records behind; check that its disk responds")]
    Backlog,
}

/// The writer's thread has panicked.
#[derive(Debug, thiserror::Error)]
#[error("the audit log's writer has stopped")]
pub struct WriterStopped;

/// When a record counts as written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Once it is in the file, where it survives this process but not a power cut.
    InFile,
    OnDisk,
}

type Reply<T> = Box<dyn FnOnce(Result<T, AuditError>) + Send>;

/// Even if this is dropped, the thread finishes its queue.
pub struct LogWriter {
    queue: mpsc::Sender<Task>,
    finished: oneshot::Receiver<()>,
    losses: Losses,
    sequence: u64,
}

enum Task {
    Append(Entry),
    Archive(Reply<Archived>),
    ExpireOutput,
}

struct Entry {
    record: Box<AuditRecord>,
    at: Timestamp,
    sequence: u64,
    durability: Durability,
    reply: Reply<()>,
}

impl LogWriter {
    pub fn start(path: PathBuf, keeping: Keeping, losses: Losses) -> io::Result<Self> {
        let (queue, queued) = mpsc::channel(MAX_WAITING);
        let (finish, finished) = oneshot::channel();
        let writer = Self { queue, finished, losses: losses.clone(), sequence: 0 };
        std::thread::Builder::new().name("audit".into()).spawn(move || {
            serve(&path, OutputStore::new(&path, keeping), queued, &losses);
            let _ = finish.send(());
        })?;
        Ok(writer)
    }

    /// `reply` must not block: it runs on the writer's thread.
    pub fn append(
        &mut self,
        record: Box<AuditRecord>,
        durability: Durability,
        reply: impl FnOnce(Result<(), AuditError>) + Send + 'static,
    ) -> Result<(), WriterStopped> {
        self.sequence += 1;
        let entry = Entry { record, at: Timestamp::now(), sequence: self.sequence, durability, reply: Box::new(reply) };
        self.enqueue(Task::Append(entry))
    }

    /// Archives everything queued before it.
    pub fn archive(
        &self,
        reply: impl FnOnce(Result<Archived, AuditError>) + Send + 'static,
    ) -> Result<(), WriterStopped> {
        self.enqueue(Task::Archive(Box::new(reply)))
    }

    /// Removes kept output that is too old.
    pub fn expire_output(&self) -> Result<(), WriterStopped> {
        self.enqueue(Task::ExpireOutput)
    }

    /// Waits until everything queued has been written.
    pub async fn finish(self) -> Result<(), WriterStopped> {
        drop(self.queue);
        self.finished.await.map_err(|_| WriterStopped)
    }

    fn enqueue(&self, task: Task) -> Result<(), WriterStopped> {
        let refused = match self.queue.try_send(task) {
            Ok(()) => return Ok(()),
            Err(TrySendError::Closed(_)) => return Err(WriterStopped),
            Err(TrySendError::Full(task)) => task,
        };
        tracing::error!("{}", AuditError::Backlog);
        match refused {
            Task::Append(entry) => {
                self.losses.add(1, &AuditError::Backlog);
                (entry.reply)(Err(AuditError::Backlog));
            }
            Task::Archive(reply) => reply(Err(AuditError::Backlog)),
            Task::ExpireOutput => {}
        }
        Ok(())
    }
}

fn serve(path: &Path, mut outputs: OutputStore, mut queued: mpsc::Receiver<Task>, losses: &Losses) {
    let mut batch = Vec::new();
    let mut entries = Vec::new();
    while queued.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
        for task in batch.drain(..) {
            match task {
                Task::Append(mut entry) => {
                    // The output goes first, so that no record names what is not there.
                    if let Output::Packed(packed) = &entry.record.output {
                        let kept = outputs.keep(packed, entry.at);
                        entry.record.output = kept.map_or_else(|error| Output::Lost(error.to_string()), Output::Kept);
                    }
                    entries.push(entry);
                }
                Task::ExpireOutput => {
                    if let Err(error) = outputs.expire(Timestamp::now()) {
                        tracing::warn!("old output could not be removed: {error}");
                    }
                }
                Task::Archive(reply) => {
                    write(path, &mut entries, losses);
                    reply(log::archive(path).map_err(|error| failure(path, &error)));
                }
            }
        }
        write(path, &mut entries, losses);
    }
    // The last chance to note a gap.
    write(path, &mut entries, losses);
}

/// Writes and answers all of `entries`, after the note of any gap, with one write and at most one sync.
fn write(path: &Path, entries: &mut Vec<Entry>, losses: &Losses) {
    let gap = losses.gap();
    if entries.is_empty() && gap.is_none() {
        return;
    }
    let refuse = |entries: Vec<Entry>, error: &io::Error| {
        let error = failure(path, error);
        losses.add(entries.len(), &error);
        entries.into_iter().for_each(|entry| (entry.reply)(Err(error.clone())));
    };
    // The note takes no number of its own, so the numbers still show which records are missing.
    let note = gap.iter().map(|gap| gap.body(entries.first().map_or_else(Timestamp::now, |first| first.at), 0));
    let bodies = note.chain(entries.iter().map(|entry| entry.record.body(entry.at, entry.sequence))).collect();
    let Appended { mut written, error, file } = match log::append(path, bodies) {
        Ok(appended) => appended,
        Err(error) => return refuse(std::mem::take(entries), &error),
    };
    if let Some(gap) = gap.filter(|_| written > 0) {
        losses.gap_written(&gap);
        written -= 1;
    }
    if let Some(error) = error {
        refuse(entries.split_off(written), &error);
    }
    entries.extract_if(.., |entry| entry.durability == Durability::InFile).for_each(|entry| (entry.reply)(Ok(())));
    if !entries.is_empty() {
        match file.sync_data() {
            Ok(()) => entries.drain(..).for_each(|entry| (entry.reply)(Ok(()))),
            // A network file system may report a full disk only at the sync.
            Err(error) => refuse(std::mem::take(entries), &error),
        }
    }
}

fn failure(path: &Path, error: &io::Error) -> AuditError {
    let error = AuditError::Write { path: path.to_owned(), reason: error.to_string() };
    tracing::error!("{error}");
    error
}
