//! The folders that files lie in. Everything here blocks.

use std::fs::{DirBuilder, File};
use std::io;
use std::path::Path;

/// `.` for a bare name.
pub fn of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Creates what is missing of it, for its owner alone.
pub fn create_private(folder: &Path) -> io::Result<()> {
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)
}

/// Makes a creation or a rename durable. Not every file system can, so a failure is ignored.
pub fn sync(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}
