//! Keeps an MFA code from being used twice, and a wrong source of codes from locking the account.
//!
//! JumpServer counts wrong codes apart from wrong passwords, with the same limit. Processes take turns to present a
//! code, and each is counted as wrong before it is sent, so that no crash can lose the count. Everything here blocks.

use std::collections::BTreeMap;

use castellan_system::clock;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::guard_file::{self, AttemptLock, FAILURES_ALLOWED, GuardFile, end_of_pause, time_left};
use super::{BastionLogin, CodeSource, ConnectError};

/// Longer than a bastion accepts any one code: five steps of the longest period.
const CODE_MEMORY_SECONDS: u64 = 10 * 60;

type Store = guard_file::Store<Account>;

#[derive(Default, Serialize, Deserialize)]
struct Account {
    /// When each recent code was sent, by its digest.
    used: BTreeMap<String, i64>,
    /// By the source's tag.
    failures: BTreeMap<String, Failures>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failures {
    count: u32,
    last_at_unix: i64,
}

impl Account {
    fn forget_old(&mut self, now: Timestamp) {
        self.used.retain(|_, at| now.as_second().abs_diff(*at) < CODE_MEMORY_SECONDS);
        self.failures.retain(|_, failures| time_left(failures.last_at_unix, now).is_some());
    }
}

pub(super) struct CodeGuard {
    file: GuardFile,
}

impl CodeGuard {
    pub fn new(login: &BastionLogin) -> Self {
        let path = login.login_guard.with_file_name("mfa-guard.json");
        Self { file: GuardFile::new(login, path, "the record of MFA codes") }
    }

    /// Forgets this account's failures but not its used codes, and replaces a damaged file.
    pub fn reset(&self) -> Result<(), ConnectError> {
        let has_failures =
            |store: Store| store.logins.get(&self.file.account).is_some_and(|own| !own.failures.is_empty());
        if !self.file.load().map_or(true, has_failures) {
            return Ok(());
        }
        let attempt = self.file.lock_attempt()?;
        let mut store: Store = self.file.load().unwrap_or_default();
        store.logins.entry(self.file.account.clone()).or_default().failures.clear();
        self.file.save(&store, &attempt)
    }

    /// Under the lock, since a code that another process is presenting still counts as wrong.
    pub fn check(&self, source: &CodeSource, now: Timestamp) -> Result<(), ConnectError> {
        let _attempt = self.file.lock_attempt()?;
        self.check_failures(self.recent(&mut self.file.load()?, now), source, now)
    }

    /// The right to send `code`, or `None` if it has been sent before. A person's code has no `source`.
    pub fn spend(
        &self,
        code: &str,
        source: Option<&CodeSource>,
        now: Timestamp,
    ) -> Result<Option<AttemptLock>, ConnectError> {
        let attempt = self.file.lock_attempt()?;
        let mut store = self.file.load()?;
        let account = self.recent(&mut store, now);
        if let Some(source) = source {
            self.check_failures(account, source, now)?;
            let failures = account.failures.entry(source.tag()).or_default();
            *failures = Failures { count: failures.count + 1, last_at_unix: now.as_second() };
            clock::note_deadline(end_of_pause(failures.last_at_unix));
        }
        // A word, such as `push` for a RADIUS server, is the same at every login.
        if code.bytes().any(|byte| byte.is_ascii_digit()) {
            let digest = hex::encode(&Sha256::digest(format!("{}\0{code}", self.file.account))[..4]);
            if account.used.insert(digest, now.as_second()).is_some() {
                return Ok(None);
            }
        }
        match self.save(store, &attempt, now) {
            // A person's code may go unrecorded, since nothing retries it automatically.
            Err(error) if source.is_some() => Err(error),
            _ => Ok(Some(attempt)),
        }
    }

    pub fn accepted(&self, attempt: AttemptLock, source: &CodeSource, now: Timestamp) {
        let mut store = self.file.load().unwrap_or_default();
        self.recent(&mut store, now).failures.remove(&source.tag());
        if let Err(error) = self.save(store, &attempt, now) {
            tracing::warn!("{error}");
        }
    }

    fn check_failures(&self, account: &Account, source: &CodeSource, now: Timestamp) -> Result<(), ConnectError> {
        let failures = account.failures.get(&source.tag()).filter(|failures| failures.count >= FAILURES_ALLOWED);
        let Some(Failures { count, last_at_unix }) = failures else { return Ok(()) };
        let what = format!("{count} codes from `{}` failed for {}", source.key(), self.file.account);
        Err(ConnectError::paused(&what, time_left(*last_at_unix, now)))
    }

    fn recent<'a>(&self, store: &'a mut Store, now: Timestamp) -> &'a mut Account {
        let account = store.logins.entry(self.file.account.clone()).or_default();
        account.forget_old(now);
        account
    }

    fn save(&self, mut store: Store, attempt: &AttemptLock, now: Timestamp) -> Result<(), ConnectError> {
        store.logins.values_mut().for_each(|other| other.forget_old(now));
        store.logins.retain(|_, other| !other.used.is_empty() || !other.failures.is_empty());
        self.file.save(&store, attempt)
    }
}
