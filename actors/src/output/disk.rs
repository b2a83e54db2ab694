//! The disk space that all logs share, and the thread that writes to it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use tokio::sync::watch;

use super::file::{SlotFile, read_at};

/// The unit of writing, indexing and dropping.
const BLOCK_BYTES: u64 = 64 << 10;
/// Leaves room for four blocks of a few characters.
const MIN_LOG_BYTES: u64 = 64;
/// Blocks of all logs that may wait for the disk before their terminals are left unread.
const MAX_QUEUED_BLOCKS: usize = 32;
/// A free slot is mostly taken again at once, so its space is given back only after this long without work.
const TRIM_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct SpoolLimits {
    /// Disk space for all logs together.
    pub total_bytes: u64,
    /// How much of each log's newest text stays readable.
    pub log_bytes: u64,
    /// Where the file goes; the system's temporary directory by default.
    pub directory: Option<PathBuf>,
}

impl Default for SpoolLimits {
    fn default() -> Self {
        Self { total_bytes: 1 << 30, log_bytes: 256 << 20, directory: None }
    }
}

#[derive(Debug)]
pub(super) struct Disk {
    pub limits: SpoolLimits,
    /// The bytes of all taken slots.
    pub used: AtomicU64,
    /// Blocks that wait to be written.
    pub queued: watch::Sender<usize>,
    /// The thread starts with the first chore.
    chores: OnceLock<mpsc::Sender<Chore>>,
}

/// Puts one block on the disk.
pub(super) type WriteBlock<'a> = &'a mut dyn FnMut(&str) -> io::Result<Slot>;

enum Chore {
    Spill(Box<dyn FnOnce(WriteBlock<'_>) + Send>, Queued),
    Release(u64),
}

/// Counts one block as queued until it is dropped.
struct Queued(Arc<Disk>);

impl Drop for Queued {
    fn drop(&mut self) {
        self.0.queued.send_modify(|queued| *queued -= 1);
    }
}

impl Disk {
    pub fn new(mut limits: SpoolLimits) -> Self {
        limits.log_bytes = limits.log_bytes.max(MIN_LOG_BYTES);
        Self { limits, used: AtomicU64::new(0), queued: watch::Sender::new(0), chores: OnceLock::new() }
    }

    pub fn block_bytes(&self) -> usize {
        BLOCK_BYTES.min(self.limits.log_bytes / 4) as usize
    }

    pub fn is_behind(&self) -> bool {
        *self.queued.borrow() > MAX_QUEUED_BLOCKS
    }

    pub async fn caught_up(&self) {
        let _ = self.queued.subscribe().wait_for(|&queued| queued <= MAX_QUEUED_BLOCKS / 2).await;
    }

    /// Has the thread run `spill`, which writes at most one block. False if there is no thread.
    pub fn queue_spill(self: &Arc<Self>, spill: impl FnOnce(WriteBlock<'_>) + Send + 'static) -> bool {
        self.queued.send_modify(|queued| *queued += 1);
        self.send(Chore::Spill(Box::new(spill), Queued(self.clone())))
    }

    fn send(&self, chore: Chore) -> bool {
        let start = || {
            let (sender, chores) = mpsc::channel();
            let file = SlotFile::new(self.limits.directory.clone(), self.block_bytes() as u64);
            if let Err(error) = std::thread::Builder::new().name("spool".into()).spawn(|| do_chores(chores, file)) {
                tracing::warn!(%error, "cannot start the thread that stores output");
            }
            sender
        };
        self.chores.get_or_init(start).send(chore).is_ok()
    }

    fn write(self: &Arc<Self>, file: &mut SlotFile, text: &str) -> io::Result<Slot> {
        let slot_bytes = self.block_bytes() as u64;
        if self.used.load(Relaxed) + slot_bytes > self.limits.total_bytes {
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, "stored outputs have reached their total cap"));
        }
        let (file, offset) = file.write(text.as_bytes())?;
        self.used.fetch_add(slot_bytes, Relaxed);
        Ok(Slot { disk: self.clone(), file, offset, len: text.len() })
    }
}

fn do_chores(chores: mpsc::Receiver<Chore>, mut file: SlotFile) {
    loop {
        match chores.recv_timeout(if file.has_waste { TRIM_AFTER } else { Duration::MAX }) {
            Ok(Chore::Spill(spill, queued)) => spill(&mut |text| queued.0.write(&mut file, text)),
            Ok(Chore::Release(offset)) => file.release(offset),
            Err(mpsc::RecvTimeoutError::Timeout) => file.trim(),
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// One block on the disk. Its place is not used again while anybody holds it.
pub(super) struct Slot {
    disk: Arc<Disk>,
    file: Arc<File>,
    offset: u64,
    len: usize,
}

impl Slot {
    /// Blocks.
    pub fn read(&self) -> io::Result<String> {
        let mut bytes = vec![0; self.len];
        read_at(&self.file, &mut bytes, self.offset)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.disk.used.fetch_sub(self.disk.block_bytes() as u64, Relaxed);
        self.disk.send(Chore::Release(self.offset));
    }
}
