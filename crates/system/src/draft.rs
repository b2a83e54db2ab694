//! Writes a file in one step, so that a reader sees all of it or none. Everything here blocks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{folder, private_file};

/// A file's new content, in a private temporary file beside it. Dropping it leaves nothing behind.
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
    is_durable: bool,
}

impl Draft {
    /// Creates missing folders privately.
    pub fn new(path: &Path, content: impl AsRef<[u8]>) -> io::Result<Self> {
        folder::create_private(folder::of(path))?;
        let mut file = tempfile::Builder::new().make_in(folder::of(path), private_file::create_new)?;
        file.write_all(content.as_ref())?;
        Ok(Self { file, path: path.to_owned(), is_durable: false })
    }

    /// For setting its mode or owner.
    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Makes the file survive a power cut, at the cost of waiting for the disk.
    pub fn durable(self) -> io::Result<Self> {
        self.file().sync_all()?;
        Ok(Self { is_durable: true, ..self })
    }

    pub fn replace(self) -> io::Result<()> {
        self.publish(true)
    }

    /// Fails with `AlreadyExists` if there is such a file, so only one of several writers succeeds.
    pub fn create(self) -> io::Result<()> {
        self.publish(false)
    }

    fn publish(mut self, overwrite: bool) -> io::Result<()> {
        if overwrite {
            // Not `persist`, which fails on Windows while another process reads the old file.
            fs::rename(&self.file, &self.path)?;
            self.file.disable_cleanup(true);
        } else {
            self.file.persist_noclobber(&self.path)?;
        }
        if self.is_durable {
            folder::sync(folder::of(&self.path));
        }
        Ok(())
    }
}
