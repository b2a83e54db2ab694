//! Files that only their owner may read and that several processes share. Everything here blocks.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::draft::Draft;
use crate::folder;
use crate::text::read_text;

const MAX_STORE_BYTES: u64 = 16 * 1024 * 1024;

/// Opens it for reading and writing. Fails with `AlreadyExists` if there is such a file.
pub fn create_new(path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    return private().read(true).write(true).create_new(true).open(path);
    #[cfg(windows)]
    crate::windows::files::create_new(path)
}

/// Opens `path` for reading and appending, creating it and its directories privately.
pub fn open_for_append(path: &Path) -> io::Result<File> {
    let open = || private().read(true).append(true).create(cfg!(unix)).open(path);
    match open() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            folder::create_private(folder::of(path))?;
            match create_new(path) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
                _ => open(),
            }
        }
        opened => opened,
    }
}

/// On Windows these options cannot make a file private, so there only [`create_new`] may create one.
fn private() -> OpenOptions {
    #[cfg(unix)]
    return std::os::unix::fs::OpenOptionsExt::mode(&mut OpenOptions::new(), 0o600).clone();
    #[cfg(windows)]
    OpenOptions::new()
}

/// Cuts a file short. It is opened anew, because Windows does not let one that is open for appending be cut.
pub fn truncate(path: &Path, length: u64) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(length)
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
    let text = match read_text(path, MAX_STORE_BYTES) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        text => text.map_err(|error| error.to_string())?,
    };
    let value: serde_json::Value =
        serde_json::from_str(&text).map_err(|error| format!("it is not valid UTF-8 JSON: {error}"))?;
    match value.get("version").and_then(serde_json::Value::as_u64) {
        Some(found) if found == version => serde_json::from_str(&text).map(Some).map_err(|error| error.to_string()),
        Some(found) => Err(format!("it has format version {found}, and this program reads version {version}")),
        None => Err("it has no numeric `version`".into()),
    }
}

/// Replaces the store in one step, so that readers need no lock. A symbolic link is followed, not replaced.
pub fn save_json(path: &Path, value: &impl Serialize, _held: &FileLock) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut text = serde_json::to_vec_pretty(value)?;
    text.push(b'\n');
    Draft::new(&path, text)?.durable()?.replace()
}
