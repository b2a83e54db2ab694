//! Accounts for the disk space that the logs share.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Debug)]
pub struct SpoolLimits {
    /// Disk space for all logs together.
    pub total_bytes: u64,
    /// How much of each log's newest text stays readable.
    pub log_bytes: u64,
    /// Where the files go; the system's temporary directory by default.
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
    pub used: AtomicU64,
}

/// One log's share of the total, returned on drop.
pub(super) struct Reservation {
    disk: Arc<Disk>,
    bytes: u64,
}

impl Reservation {
    pub fn new(disk: Arc<Disk>) -> Self {
        Self { disk, bytes: 0 }
    }

    /// Whether the share now covers `bytes`.
    pub fn grow_to(&mut self, bytes: u64) -> bool {
        let extra = bytes.saturating_sub(self.bytes);
        let fits = |used: u64| used.checked_add(extra).filter(|&sum| sum <= self.disk.limits.total_bytes);
        let granted = self.disk.used.fetch_update(Relaxed, Relaxed, fits).is_ok();
        if granted {
            self.bytes += extra;
        }
        granted
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.disk.used.fetch_sub(self.bytes, Relaxed);
    }
}
