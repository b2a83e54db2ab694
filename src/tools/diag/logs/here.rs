//! This machine's logs. Everything here blocks.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use castellan_facts::diag::paths::{self, LogFile};

use super::{FileEnd, Listing, MAX_DEPTH, ReadError, WINDOW_BYTES};
use crate::tools::diag::machine::system;
use crate::tools::diag::text::Text;

const MAX_FILES: usize = 100_000;
const MAX_LINKS: usize = 40;

/// As `readlink -f` does it: only the last component may be missing.
pub fn resolve(path: &str) -> Option<String> {
    let mut path = PathBuf::from(path);
    for _ in 0..MAX_LINKS {
        if let Ok(resolved) = path.canonicalize() {
            return resolved.into_os_string().into_string().ok();
        }
        let parent = path.parent()?.canonicalize().ok()?;
        match fs::read_link(&path) {
            Ok(dangling) => path = parent.join(dangling),
            Err(_) => return parent.join(path.file_name()?).into_os_string().into_string().ok(),
        }
    }
    None
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// `path` is resolved. Whatever it has become since, only a regular file that is still there is read.
pub fn read(path: &str) -> Result<FileEnd, ReadError> {
    // Merely opening a device can set it going.
    if let Some(kind) = paths::irregular_kind(system::mode(path)?) {
        return Err(ReadError::Irregular(kind));
    }
    let (mut file, opened) = system::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || opened != Path::new(path) {
        return Err(ReadError::Replaced);
    }
    let (size_bytes, mut bytes) = (metadata.len(), Vec::new());
    file.seek(SeekFrom::Start(size_bytes.saturating_sub(WINDOW_BYTES)))?;
    file.take(size_bytes.min(WINDOW_BYTES)).read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(ReadError::Binary);
    }
    Ok(FileEnd { size_bytes, text: Text { content: String::from_utf8_lossy(&bytes).into_owned(), has_masks: false } })
}

pub fn list(directories: &[String]) -> Listing {
    let mut listing = Listing::default();
    directories.iter().for_each(|directory| search(Path::new(directory), MAX_DEPTH, &mut listing));
    listing
}

fn search(directory: &Path, depth: usize, listing: &mut Listing) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if listing.files.len() == MAX_FILES {
            listing.is_partial = true;
            return;
        }
        // An entry's own metadata does not follow a link.
        let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else { continue };
        if metadata.is_dir() && depth > 1 {
            search(&path, depth - 1, listing);
        } else if metadata.is_file()
            && let Some(modified) = metadata.modified().ok().and_then(|time| jiff::Timestamp::try_from(time).ok())
        {
            listing.files.push(LogFile {
                path: path.to_string_lossy().into_owned(),
                size_bytes: metadata.len(),
                modified: modified.as_second(),
                readable: path.to_str().is_some() && system::may_read(&path),
            });
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_directory_swapped_for_a_link_after_resolving_is_noticed() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        fs::create_dir(root.join("elsewhere")).unwrap();
        fs::write(root.join("elsewhere/a.log"), "private").unwrap();
        std::os::unix::fs::symlink("elsewhere", root.join("logs")).unwrap();
        assert!(matches!(read(root.join("logs/a.log").to_str().unwrap()), Err(ReadError::Replaced)));
    }
}
