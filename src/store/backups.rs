//! The old content of a file, encrypted in pieces so that it can be streamed. Everything here blocks.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use castellan_policy::files::Content;
use castellan_system::draft::Draft;

use super::vault::{Cipher, SEAL_BYTES};

const PIECE_BYTES: usize = 1 << 20;

/// Where the backup of some content is, or will be.
#[derive(Clone)]
pub struct Backup {
    pub(super) path: PathBuf,
    pub(super) content: Content,
    pub(super) cipher: Arc<Cipher>,
}

/// Dropped without [`Self::finish`], it leaves nothing.
pub struct BackupWriter {
    backup: Backup,
    draft: Draft,
    pending: Vec<u8>,
    pieces: u64,
}

impl Backup {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn writer(&self) -> io::Result<BackupWriter> {
        Ok(BackupWriter { backup: self.clone(), draft: Draft::new(&self.path, "")?, pending: Vec::new(), pieces: 0 })
    }

    /// The content, in pieces.
    pub fn pieces(&self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
        let (backup, mut file) = (self.clone(), File::open(&self.path)?);
        Ok((0..self.content.size.div_ceil(PIECE_BYTES as u64)).map(move |number| {
            let mut sealed = Vec::new();
            (&mut file).take((PIECE_BYTES + SEAL_BYTES) as u64).read_to_end(&mut sealed)?;
            backup.cipher.open(&sealed, &backup.owner(number)).ok_or_else(|| io::Error::other("it is damaged"))
        }))
    }

    /// A piece opens only at its place in its file.
    fn owner(&self, piece: u64) -> String {
        format!("{} {piece}", self.content.digest)
    }
}

impl BackupWriter {
    pub fn finish(mut self) -> io::Result<()> {
        self.seal(self.pending.len())?;
        self.draft.durable()?.replace()
    }

    fn seal(&mut self, length: usize) -> io::Result<()> {
        for piece in self.pending[..length].chunks(PIECE_BYTES) {
            self.draft.file().write_all(&self.backup.cipher.seal(piece, &self.backup.owner(self.pieces))?)?;
            self.pieces += 1;
        }
        self.pending.drain(..length);
        Ok(())
    }
}

impl Write for BackupWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        self.seal(self.pending.len() / PIECE_BYTES * PIECE_BYTES)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
