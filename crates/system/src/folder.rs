//! The folders that files lie in. Everything here blocks.

use std::fs::File;
use std::io;
use std::path::Path;

/// `.` for a bare name.
pub fn of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Creates what is missing of it, for its owner alone.
pub fn create_private(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700)
        .recursive(true)
        .create(folder);
    #[cfg(windows)]
    crate::windows::files::create_folders(folder)
}

/// Makes a creation or a rename durable. Not every file system can, so a failure is ignored.
pub fn sync(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}
