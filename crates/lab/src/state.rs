//! What the bastion's tasks and the [`Lab`](crate::Lab) handle share.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use russh::keys::{PrivateKey, PublicKey};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::host::{Hosts, lock};
use crate::koko::rules::Rules;
use crate::koko::terminal::Event;
use crate::ssh::link::Link;
use crate::ssh::totp::Totp;
use crate::token::Tokens;
use crate::{Direction, Fault, LabBuilder, LabError, Language, ssh};

/// A command as the bastion read it. `account` is the user name on the asset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditEntry {
    pub asset: String,
    pub account: String,
    pub command: String,
    /// The command was kept from the asset: forbidden, declined, cancelled or refused by the reviewer.
    pub rejected: bool,
}

/// An asset that was entered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub asset: String,
    pub account: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileOperation {
    Upload,
    Download,
    Rename,
    Mkdir,
    Rmdir,
    Delete,
    Symlink,
}

/// An SFTP operation that the bastion passed on. `account` is the user name on the asset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileLogEntry {
    pub operation: FileOperation,
    pub asset: String,
    pub account: String,
    /// The path on the asset, or `OLD=>NEW`.
    pub path: String,
    /// For an upload or a download, only that the file could be opened.
    pub success: bool,
}

/// Why the bastion ends a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CutOff {
    Idle,
    Expired,
    MaxTime,
    Admin,
}

#[derive(Default)]
pub(crate) struct State {
    pub language: Language,
    pub prefers_text_mode: bool,
    /// By asset index.
    pub faults: Vec<Option<Fault>>,
    pub audit: Vec<AuditEntry>,
    pub entries: Vec<Entry>,
    pub file_log: Vec<FileLogEntry>,
    pub login_attempts: usize,
    pub failed_logins: usize,
    pub mfa_attempts: usize,
    pub used_totp_steps: Vec<u64>,
    pub connections: usize,
    /// By connection number.
    pub links: HashMap<usize, Arc<Link>>,
    /// Bytes that may still pass in a direction before the link that carries them is cut.
    pub link_budget: Option<(Direction, usize)>,
    /// By channel number, which is also the index into `typed`.
    pub channels: HashMap<usize, mpsc::UnboundedSender<Event>>,
    pub typed: Vec<Vec<u8>>,
    pub interrupts: usize,
    /// Open shells by asset index and user name.
    pub shells: HashMap<(usize, String), usize>,
    pub tokens: Tokens,
    pub locked: bool,
    pub reviews: VecDeque<oneshot::Sender<bool>>,
}

pub(crate) struct Shared {
    pub settings: LabBuilder,
    pub rules: Rules,
    pub authorized_keys: Vec<PublicKey>,
    pub totp: Option<Totp>,
    pub hosts: Hosts,
    pub host_key: Mutex<PrivateKey>,
    pub shutdown: CancellationToken,
    state: Mutex<State>,
    pub changes: watch::Sender<()>,
}

impl Shared {
    pub fn new(settings: LabBuilder) -> Result<Self, LabError> {
        let faults = settings.assets.iter().map(|asset| asset.fault).collect();
        let keys = settings.authorized_keys.iter().map(|line| PublicKey::from_openssh(line.trim()));
        Ok(Self {
            rules: Rules::compile(&settings.rules)?,
            authorized_keys: keys.collect::<Result<_, _>>()?,
            totp: settings.totp.as_deref().map(|secret| Totp::new(secret, settings.totp_step_seconds)).transpose()?,
            hosts: Hosts::new(settings.scratch_folder.as_deref()).map_err(LabError::Directory)?,
            host_key: Mutex::new(ssh::generate_host_key(settings.host_key)?),
            shutdown: CancellationToken::new(),
            state: Mutex::new(State {
                language: settings.language,
                prefers_text_mode: settings.prefers_text_mode,
                faults,
                ..State::default()
            }),
            changes: watch::Sender::new(()),
            settings,
        })
    }

    /// For reading, and for changes that no waiter can observe.
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the state and wakes the waiters.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changes.send_replace(());
        result
    }

    pub fn open_ticket(self: &Arc<Self>) -> Ticket {
        let (sender, verdict) = oneshot::channel();
        self.update(|state| state.reviews.push_back(sender));
        Ticket { shared: self.clone(), verdict }
    }
}

/// A request for review. Dropping it withdraws the request.
pub(crate) struct Ticket {
    shared: Arc<Shared>,
    verdict: oneshot::Receiver<bool>,
}

impl Ticket {
    /// Cancel-safe, but not to be awaited again once it has answered.
    pub async fn approved(&mut self) -> bool {
        (&mut self.verdict).await.unwrap_or(false)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.verdict.close();
        self.shared.update(|state| state.reviews.retain(|review| !review.is_closed()));
    }
}
