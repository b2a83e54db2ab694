//! Files that only their owner may read and that several processes share. Everything here blocks.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_STORE_BYTES: u64 = 16 * 1024 * 1024;
pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Opens `path` for reading and appending, creating it and its directories privately.
pub fn open_for_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let mut directories = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut directories, 0o700);
            directories.recursive(true).create(directory_of(path))?;
            options.open(path)
        }
        opened => opened,
    }
}

/// Makes a creation or a rename durable. Not every file system can, and none of them is worse off for the attempt.
pub fn sync_directory_of(path: &Path) {
    let _ = File::open(directory_of(path)).and_then(|directory| directory.sync_all());
}

/// The right to change a file, held on `<file>.lock` because the file itself gets replaced.
#[derive(Debug)]
pub struct FileLock(File);

impl FileLock {
    /// Fails with `TimedOut` after `patience`, so that a suspended process cannot hang the others.
    pub fn acquire(path: &Path, patience: Duration) -> io::Result<Self> {
        let mut name = path.as_os_str().to_owned();
        name.push(".lock");
        let file = open_for_append(&PathBuf::from(name))?;
        let started = Instant::now();
        let mut pause = Duration::from_micros(50);
        // The operating system offers no lock with a deadline.
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if started.elapsed() >= patience => {
                    return Err(io::Error::new(io::ErrorKind::TimedOut, "another process keeps it locked"));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
            }
            pause = (pause * 2).min(Duration::from_millis(4));
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being spawned still shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Reads a JSON store whose `version` must be `version`. A missing file is `None`; an error says what is wrong.
pub fn load_json<T: DeserializeOwned>(path: &Path, version: u64) -> Result<Option<T>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_STORE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(error.to_string()),
        Ok(length) if length as u64 > MAX_STORE_BYTES => return Err("it is larger than 16 MiB".into()),
        Ok(_) => {}
    }
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
    let value: serde_json::Value =
        serde_json::from_slice(text).map_err(|error| format!("it is not valid UTF-8 JSON: {error}"))?;
    match value.get("version").and_then(serde_json::Value::as_u64) {
        Some(found) if found == version => serde_json::from_slice(text).map(Some).map_err(|error| error.to_string()),
        Some(found) => Err(format!("it has format version {found}, and this program reads version {version}")),
        None => Err("it has no numeric `version`".into()),
    }
}

/// Replaces the store in one step, so that readers need no lock. A symbolic link is followed, not replaced.
pub fn save_json(path: &Path, value: &impl Serialize, _held: &FileLock) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut text = serde_json::to_vec_pretty(value)?;
    text.push(b'\n');
    let mut file = tempfile::NamedTempFile::new_in(directory_of(&path))?;
    file.write_all(&text)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    sync_directory_of(&path);
    Ok(())
}
