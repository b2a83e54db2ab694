//! A file in which processes count attempts to log in. Everything here blocks.
//!
//! While the data directory is full or read-only the count is kept in the temporary directory, so that logins neither
//! stop nor go uncounted. That spare copy is the newer one for as long as it exists.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_system::clock;
use castellan_system::folder;
use castellan_system::private_file::{self, FileLock};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{BastionLogin, ConnectError};

const VERSION: u64 = 1;
pub(super) const FAILURES_ALLOWED: u32 = 2;
const PAUSE: Duration = Duration::from_secs(30 * 60);

/// The file's content: an `A` for each account.
#[derive(Serialize, Deserialize)]
pub(super) struct Store<A> {
    version: u64,
    pub logins: BTreeMap<String, A>,
}

impl<A> Default for Store<A> {
    fn default() -> Self {
        Self { version: VERSION, logins: BTreeMap::new() }
    }
}

/// The time until a failure is forgotten. One dated far in the future is forgotten too, or a wrong clock could pause
/// logins for years.
pub(super) fn time_left(failed_at_unix: i64, now: Timestamp) -> Option<Duration> {
    let age = Duration::from_secs(now.as_second().abs_diff(failed_at_unix));
    let left = PAUSE.checked_sub(age)?.min(clock::time_until(end_of_pause(failed_at_unix)));
    (!left.is_zero()).then_some(left)
}

pub(super) fn end_of_pause(failed_at_unix: i64) -> Timestamp {
    Timestamp::from_second(failed_at_unix).and_then(|at| at.checked_add(PAUSE)).unwrap_or(Timestamp::MAX)
}

pub(super) struct GuardFile {
    pub account: String,
    path: PathBuf,
    /// The content, as an error names it.
    what: &'static str,
    patience: Duration,
}

/// Held while a credential is presented, so that processes try one at a time. Holds the error if no lock file can be
/// written.
pub(super) struct AttemptLock(io::Result<FileLock>);

impl GuardFile {
    pub fn new(login: &BastionLogin, path: PathBuf, what: &'static str) -> Self {
        Self { account: login.account(), path, what, patience: login.connect_timeout }
    }

    pub fn lock_attempt(&self) -> Result<AttemptLock, ConnectError> {
        let is_held = |error: &io::Error| error.kind() == io::ErrorKind::TimedOut;
        let lock = FileLock::acquire(&self.path, self.patience).or_else(|error| match is_held(&error) {
            true => Err(error),
            false => match self.spare(true).map(|spare| FileLock::acquire(&spare, self.patience)) {
                Some(lock) if lock.as_ref().err().is_none_or(is_held) => lock,
                _ => Err(error),
            },
        });
        if lock.as_ref().is_err_and(is_held) { Err(ConnectError::OtherLogin) } else { Ok(AttemptLock(lock)) }
    }

    pub fn load<A: DeserializeOwned>(&self) -> Result<Store<A>, ConnectError> {
        for path in self.spare(false).iter().chain([&self.path]) {
            let stored = private_file::load_json(path, VERSION).map_err(|reason| {
                let reason = format!("{} in {} cannot be read ({reason})", self.what, path.display());
                ConnectError::LoginsPaused { reason, retry_after: None }
            })?;
            if let Some(store) = stored {
                return Ok(store);
            }
        }
        Ok(Store::default())
    }

    pub fn save(&self, store: &impl Serialize, attempt: &AttemptLock) -> Result<(), ConnectError> {
        if self.write(attempt, |path, lock| private_file::save_json(path, store, lock))? == self.path
            && let Some(spare) = self.spare(false)
        {
            let _ = std::fs::remove_file(spare);
        }
        Ok(())
    }

    /// Whether a save would work. It does not sync, because it runs before each first login.
    pub fn check_writable(&self, attempt: &AttemptLock) -> Result<(), ConnectError> {
        let probe = |path: &Path, _: &FileLock| tempfile::tempfile_in(folder::of(path))?.write_all(b"0");
        self.write(attempt, probe).map(drop)
    }

    /// Returns the path that was written: the usual one or the spare.
    fn write(
        &self,
        attempt: &AttemptLock,
        write: impl Fn(&Path, &FileLock) -> io::Result<()>,
    ) -> Result<PathBuf, ConnectError> {
        let failed = |error: &io::Error| ConnectError::Uncounted { path: self.path.clone(), reason: error.to_string() };
        let lock = attempt.0.as_ref().map_err(failed)?;
        let Err(error) = write(&self.path, lock) else { return Ok(self.path.clone()) };
        self.spare(true).filter(|spare| write(spare, lock).is_ok()).ok_or_else(|| failed(&error))
    }

    fn spare(&self, create: bool) -> Option<PathBuf> {
        let digest = Sha256::digest(self.path.as_os_str().as_encoded_bytes());
        Some(own_temporary_folder(create)?.join(format!("{}.json", hex::encode(&digest[..16]))))
    }
}

/// `None` unless it is this user's alone, since anyone can make a folder of that name.
#[cfg(unix)]
fn own_temporary_folder(create: bool) -> Option<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("castellan-logins-{user}"));
    if create {
        let _ = std::fs::DirBuilder::new().mode(0o700).create(&folder);
    }
    let found = folder.symlink_metadata().ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then_some(folder)
}

/// Here each user has a temporary directory of their own.
#[cfg(not(unix))]
fn own_temporary_folder(create: bool) -> Option<PathBuf> {
    let folder = std::env::temp_dir().join("castellan-logins");
    if create {
        let _ = folder::create_private(&folder);
    }
    Some(folder)
}
