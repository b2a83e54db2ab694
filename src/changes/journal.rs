//! A change's journal while this process works on it.

use std::io;
use std::sync::{Arc, Mutex};

use castellan_actors::{Code, Failure};
use castellan_policy::files::Content;
use castellan_system::{blocking, lock};
use tokio::sync::watch;

use super::Changes;
use super::record::{Entry, Progress, Record, StepState};
use super::summary::{ChangeState, Summary};
use crate::store::backups::Backup;
use crate::store::changes::{ChangeFolder, JournalFile};

/// More than the entries that a host and each of its steps can come to, there and back.
const RESERVE_BYTES_EACH: usize = 512;
const MIN_RESERVE_BYTES: usize = 16 << 10;

/// No other process can work on the change until this is dropped.
pub struct Journal {
    pub(super) record: Record,
    folder: ChangeFolder,
    file: Arc<Mutex<JournalFile>>,
    progress: Mutex<Vec<Progress>>,
    updates: watch::Sender<()>,
}

/// Where one step's state is noted: as a step, as the undoing of one, or both.
pub(super) struct Marks<'a> {
    pub step: Option<(&'a Journal, usize, usize)>,
    pub undo: Option<(&'a Journal, usize, usize)>,
}

impl Journal {
    pub(super) async fn create(changes: &Changes, record: Record) -> Result<Self, Failure> {
        let (store, updates) = (changes.store.clone(), changes.updates.clone());
        let reserve = record.hosts.iter().map(|host| (1 + host.steps.len()) * RESERVE_BYTES_EACH).sum::<usize>();
        blocking::run(move |_| {
            let (folder, file) = store.create(&record.id, &record, reserve + MIN_RESERVE_BYTES).map_err(|error| {
                let message = format!(
                    "the change cannot be recorded in {}: {error}; nothing was changed",
                    store.path().display()
                );
                Failure::new(Code::BackupFailed, message)
            })?;
            Ok(Self { progress: record.progress([]).into(), record, folder, file: Arc::new(file.into()), updates })
        })
        .await
    }

    pub(super) async fn open(changes: &Changes, id: &str) -> Result<Self, Failure> {
        let (store, updates, owned_id) = (changes.store.clone(), changes.updates.clone(), id.to_owned());
        let opened = blocking::run(move |_| {
            let folder = store.open(&owned_id)?;
            let (file, record) = (folder.open_journal()?, folder.plan::<Record>()?);
            let progress = record.progress(folder.entries()?).into();
            Ok(Self { progress, record, folder, file: Arc::new(file.into()), updates })
        });
        opened.await.map_err(|error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => {
                let days = changes.keep.as_secs() / 86_400;
                Failure::new(
                    Code::UnknownChange,
                    format!("no change {id:.40} is on record here; each is kept for {days} days"),
                )
                .next("the user can list them with `castellan undo`")
            }
            io::ErrorKind::TimedOut => Failure::new(Code::SessionBusy, format!("{id} is running, or is being undone"))
                .next("wait for its end, or stop it with job_stop, which rolls it back"),
            _ => Failure::new(Code::BackupFailed, format!("{id} cannot be read: {error}")),
        })
    }

    pub fn summary(&self) -> Summary {
        Summary::new(&self.record, &lock(&self.progress), ChangeState::Running)
    }

    pub(super) fn progress(&self, host: usize) -> Progress {
        lock(&self.progress).get(host).cloned().unwrap_or_default()
    }

    pub(super) fn backup(&self, content: Content) -> Backup {
        self.folder.backup(content, &self.record.salt)
    }

    /// For what is about to happen, and must not if this fails.
    pub(super) async fn announce(&self, entry: Entry) -> Result<(), Failure> {
        self.write(entry.clone()).await.map_err(|error| {
            Failure::new(Code::BackupFailed, format!("the journal of {} cannot be written: {error}", self.record.id))
        })?;
        self.apply(entry);
        Ok(())
    }

    /// For what has happened. If this is lost, a later reader only knows less.
    pub(super) async fn note(&self, entry: Entry) {
        if let Err(error) = self.write(entry.clone()).await {
            tracing::warn!("the journal of {} cannot be written: {error}", self.record.id);
        }
        self.apply(entry);
    }

    /// For a change that never began.
    pub(super) async fn remove(&self) {
        let folder = self.folder.clone();
        blocking::run(move |_| folder.remove()).await;
    }

    async fn write(&self, entry: Entry) -> io::Result<()> {
        let file = self.file.clone();
        blocking::run(move |_| lock(&file).add(&entry, entry.is_durable())).await
    }

    fn apply(&self, entry: Entry) {
        entry.apply_to(&mut lock(&self.progress));
        self.updates.send_replace(());
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.updates.send_replace(());
    }
}

impl<'a> Marks<'a> {
    pub fn of_undo(journal: &'a Journal, host: usize, step: usize) -> Self {
        Self { step: None, undo: Some((journal, host, step)) }
    }

    pub async fn start(&self) -> Result<(), Failure> {
        for (journal, entry) in self.entries(StepState::Started) {
            if let Err(failure) = journal.announce(entry).await {
                self.end(StepState::NotDone).await;
                return Err(failure);
            }
        }
        Ok(())
    }

    pub async fn end(&self, state: StepState) {
        for (journal, entry) in self.entries(state) {
            journal.note(entry).await;
        }
    }

    fn entries(&self, state: StepState) -> Vec<(&'a Journal, Entry)> {
        let step = self.step.map(|(journal, host, step)| (journal, Entry::Step { host, step, state }));
        step.into_iter()
            .chain(self.undo.map(|(journal, host, step)| (journal, Entry::Undo { host, step, state })))
            .collect()
    }
}
