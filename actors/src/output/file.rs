//! The one nameless file that all logs share, divided into slots of one block each. Everything here blocks.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

/// Exists only while some slot is taken.
pub(super) struct SlotFile {
    directory: Option<PathBuf>,
    slot_bytes: u64,
    file: Option<Arc<File>>,
    /// The offset after the last slot.
    end: u64,
    /// Offsets of slots to use again.
    free: BTreeSet<u64>,
    /// Whether some free slots still take up disk space.
    pub has_waste: bool,
}

impl SlotFile {
    pub fn new(directory: Option<PathBuf>, slot_bytes: u64) -> Self {
        Self { directory, slot_bytes, file: None, end: 0, free: BTreeSet::new(), has_waste: false }
    }

    /// Takes a slot for `bytes`, and gives its file and offset.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<(Arc<File>, u64)> {
        let file = self.file.clone().map_or_else(|| self.create(), Ok)?;
        let offset = self.free.first().copied().unwrap_or(self.end);
        write_at(&file, bytes, offset)?;
        self.free.remove(&offset);
        self.end = self.end.max(offset + self.slot_bytes);
        self.file = Some(file.clone());
        Ok((file, offset))
    }

    fn create(&self) -> io::Result<Arc<File>> {
        let file = self.directory.as_ref().map_or_else(tempfile::tempfile, tempfile::tempfile_in)?;
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        Ok(Arc::new(file))
    }

    pub fn release(&mut self, offset: u64) {
        self.free.insert(offset);
        self.has_waste = true;
        if self.free.len() as u64 * self.slot_bytes == self.end {
            // Closing a large file is slow, and a reader on the runtime's thread may be the last to hold this one.
            let _ = self.file.as_ref().map(|file| file.set_len(0));
            *self = Self::new(self.directory.take(), self.slot_bytes);
        }
    }

    /// Gives the space of free slots back. Where that cannot be done, they stay taken until they are used again.
    pub fn trim(&mut self) {
        self.has_waste = false;
        #[cfg(target_os = "linux")]
        if let Some(file) = &self.file {
            use rustix::fs::{FallocateFlags, fallocate};
            let free = Vec::from_iter(self.free.iter().copied());
            for run in free.chunk_by(|offset, next| offset + self.slot_bytes == *next) {
                let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
                let _ = fallocate(file, hole, run[0], run.len() as u64 * self.slot_bytes);
            }
        }
    }
}

fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
    #[cfg(windows)]
    return whole(std::os::windows::fs::FileExt::seek_write(file, bytes, offset)?, bytes.len());
}

pub(super) fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset);
    #[cfg(windows)]
    return whole(std::os::windows::fs::FileExt::seek_read(file, bytes, offset)?, bytes.len());
}

#[cfg(windows)]
fn whole(transferred: usize, wanted: usize) -> io::Result<()> {
    if transferred == wanted { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
