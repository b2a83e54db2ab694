//! Keeps a wrong password or key from locking the account.
//!
//! JumpServer locks a user out after seven failures, and every conversation may be its own process, so failures are
//! counted in a file and processes take turns to present the password. Everything here blocks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use castellan_system::clock;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::code_guard::CodeGuard;
use super::guard_file::{self, AttemptLock, FAILURES_ALLOWED, GuardFile, end_of_pause, time_left};
use super::{BastionLogin, ConnectError};

/// Different wrong passwords remembered for one account.
const MAX_CREDENTIALS: usize = 8;
/// Unoptimised builds hash a hundred times slower. Each entry stores its own count, so builds can share the file.
const ROUNDS: u32 = if cfg!(debug_assertions) { 1_000 } else { 600_000 };
const MAX_ROUNDS: u32 = 2_000_000;

type Store = guard_file::Store<Account>;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Account {
    failures: Vec<Failures>,
}

/// The failures of one credential.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failures {
    salt: String,
    rounds: u32,
    /// 24 bits of PBKDF2: enough to notice a changed password, too few to confirm a guess at it.
    tag: String,
    count: u32,
    last_at_unix: i64,
}

impl Failures {
    fn none_yet(password: &SecretString) -> Self {
        let salt = hex::encode(rand::random::<[u8; 16]>());
        Self { tag: tag(password, &salt, ROUNDS), salt, rounds: ROUNDS, count: 0, last_at_unix: 0 }
    }

    fn are_of(&self, password: &SecretString) -> bool {
        self.tag == tag(password, &self.salt, self.rounds)
    }
}

fn tag(password: &SecretString, salt: &str, rounds: u32) -> String {
    let (password, rounds) = (password.expose_secret().as_bytes(), rounds.clamp(1, MAX_ROUNDS));
    hex::encode(pbkdf2::pbkdf2_hmac_array::<Sha256, 3>(password, salt.as_bytes(), rounds))
}

/// The count of one account's failed logins.
pub struct LoginGuard {
    file: GuardFile,
    /// The bastion took this gateway's credential last time, so a disk that has filled since does not stop a reconnect.
    has_worked: AtomicBool,
}

impl LoginGuard {
    /// Forgets this account's failures, wrong codes too, and replaces a damaged file. For a person's explicit request only. Blocks.
    pub fn reset(login: &BastionLogin) -> Result<(), ConnectError> {
        CodeGuard::new(login).reset()?;
        let file = Self::new(login).file;
        if file.load().is_ok_and(|store: Store| !store.logins.contains_key(&file.account)) {
            return Ok(());
        }
        let attempt = file.lock_attempt()?;
        let mut store: Store = file.load().unwrap_or_default();
        store.logins.remove(&file.account);
        file.save(&store, &attempt)
    }

    pub(super) fn new(login: &BastionLogin) -> Self {
        let file = GuardFile::new(login, login.login_guard.clone(), "the count of failed logins");
        Self { file, has_worked: AtomicBool::new(false) }
    }

    pub(super) fn check(&self, password: &SecretString, now: Timestamp) -> Result<(), ConnectError> {
        let account = self.recent(&self.file.load()?, now);
        let Some(failures) = account.failures.iter().find(|f| f.count >= FAILURES_ALLOWED && f.are_of(password)) else {
            return Ok(());
        };
        let what = format!("{} logins as {} failed with this credential", failures.count, self.file.account);
        Err(ConnectError::paused(&what, time_left(failures.last_at_unix, now)))
    }

    /// Waits for other processes' attempts to be counted, then checks again.
    pub(super) fn lock_attempt(&self, password: &SecretString, now: Timestamp) -> Result<AttemptLock, ConnectError> {
        let attempt = self.file.lock_attempt()?;
        self.check(password, now)?;
        if !self.has_worked.load(Relaxed) {
            self.file.check_writable(&attempt)?;
        }
        Ok(attempt)
    }

    /// A good password clears the bastion's count, and so ours.
    pub(super) fn accepted(&self, attempt: AttemptLock) {
        self.has_worked.store(true, Relaxed);
        let mut store = self.file.load().unwrap_or_default();
        if store.logins.remove(&self.file.account).is_some() {
            self.save(&store, &attempt);
        }
    }

    pub(super) fn rejected(&self, attempt: AttemptLock, password: &SecretString, now: Timestamp) {
        let mut store = self.file.load().unwrap_or_default();
        let mut account = self.recent(&store, now);
        let mut failures = match account.failures.iter().position(|failures| failures.are_of(password)) {
            Some(index) => account.failures.remove(index),
            None => Failures::none_yet(password),
        };
        failures.count = failures.count.saturating_add(1);
        failures.last_at_unix = now.as_second();
        clock::note_deadline(end_of_pause(failures.last_at_unix));
        account.failures.insert(0, failures);
        account.failures.truncate(MAX_CREDENTIALS);
        store
            .logins
            .retain(|_, other| other.failures.iter().any(|failures| time_left(failures.last_at_unix, now).is_some()));
        store.logins.insert(self.file.account.clone(), account);
        self.has_worked.store(false, Relaxed);
        self.save(&store, &attempt);
    }

    fn recent(&self, store: &Store, now: Timestamp) -> Account {
        let mut account = store.logins.get(&self.file.account).cloned().unwrap_or_default();
        account.failures.retain(|failures| time_left(failures.last_at_unix, now).is_some());
        account.failures.truncate(MAX_CREDENTIALS);
        account
    }

    /// A failure to save is only logged, so that it does not hide the bastion's answer.
    fn save(&self, store: &Store, attempt: &AttemptLock) {
        if let Err(error) = self.file.save(store, attempt) {
            tracing::warn!("{error}");
        }
    }
}
