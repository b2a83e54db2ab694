//! The handle through which a test watches and disturbs the bastion.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use russh::keys::HashAlg;

use crate::host::lock;
use crate::koko::terminal::Event;
use crate::state::Shared;
use crate::{AuditEntry, CutOff, Direction, Entry, Fault, FileLogEntry, LabBuilder, ssh};

/// A running bastion. Dropping it closes its links, ends its processes and removes its directories.
pub struct Lab {
    pub(crate) shared: Arc<Shared>,
    pub(crate) port: u16,
}

impl Lab {
    pub fn builder() -> LabBuilder {
        LabBuilder::default()
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn username(&self) -> &str {
        &self.shared.settings.user.name
    }

    pub fn password(&self) -> &str {
        &self.shared.settings.user.password
    }

    /// The current host key's fingerprint, as `SHA256:…`.
    pub fn fingerprint(&self) -> String {
        lock(&self.shared.host_key).fingerprint(HashAlg::Sha256).to_string()
    }

    /// The code that an authenticator shows now, if the lab demands one.
    pub fn totp_code(&self) -> Option<String> {
        self.shared.totp.as_ref().map(ssh::totp::Totp::current_code)
    }

    /// The asset's home directory, created if need be. For an unknown name, a path that does not exist.
    pub fn home(&self, asset: impl AsRef<str>) -> PathBuf {
        match self.shared.settings.assets.iter().position(|known| known.name == asset.as_ref()) {
            Some(index) => self.shared.hosts.home(index, &self.shared.settings.assets[index]),
            None => self.shared.hosts.root.join("no-such-asset"),
        }
    }

    /// The commands that the bastion saw, oldest first.
    pub fn audit(&self) -> Vec<AuditEntry> {
        self.shared.state().audit.clone()
    }

    /// The assets entered so far, oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        self.shared.state().entries.clone()
    }

    /// v5's stored preference, which the key `t` changes in either mode.
    pub fn prefers_text_mode(&self) -> bool {
        self.shared.state().prefers_text_mode
    }

    /// The SFTP operations so far, oldest first. What the user has no permission for is not among them.
    pub fn file_log(&self) -> Vec<FileLogEntry> {
        self.shared.state().file_log.clone()
    }

    /// Passwords and keys tried so far, right or wrong. Seven failures in a row lock the user out.
    pub fn login_attempts(&self) -> usize {
        self.shared.state().login_attempts
    }

    /// MFA codes tried so far, right or wrong.
    pub fn mfa_attempts(&self) -> usize {
        self.shared.state().mfa_attempts
    }

    /// TCP connections accepted so far, including those that have closed.
    pub fn connections(&self) -> usize {
        self.shared.state().connections
    }

    pub fn open_connections(&self) -> usize {
        self.shared.state().links.len()
    }

    /// Channels that are open, or whose shell has not been reaped yet.
    pub fn open_channels(&self) -> usize {
        self.shared.state().channels.len()
    }

    /// Shells that have been started and not yet reaped.
    pub fn open_shells(&self) -> usize {
        self.shared.state().shells.values().sum()
    }

    /// The 0x03 bytes received on all channels but those for SFTP.
    pub fn interrupts(&self) -> usize {
        self.shared.state().interrupts
    }

    /// The first 256 KiB received on each channel, in the order in which the channels were opened.
    /// An SFTP channel's entry is empty.
    pub fn typed(&self) -> Vec<Vec<u8>> {
        self.shared.state().typed.clone()
    }

    /// Closes every TCP connection without an SSH goodbye.
    pub fn drop_links(&self) {
        self.shared.state().links.values().for_each(|link| link.closed.cancel());
    }

    /// Makes the current connections half-open: nothing more passes either way. New connections work.
    pub fn freeze_links(&self) {
        self.shared.state().links.values().for_each(|link| link.frozen.store(true, Ordering::SeqCst));
    }

    /// Lets `bytes` more bytes of TCP payload pass in one direction, then closes the link that carried the last.
    pub fn drop_link_after(&self, direction: Direction, bytes: usize) {
        self.shared.state().link_budget = Some((direction, bytes));
    }

    /// Withdraws a [`drop_link_after`](Self::drop_link_after), and says whether it was still waiting.
    pub fn keep_links(&self) -> bool {
        self.shared.state().link_budget.take().is_some()
    }

    /// Sends every asset session back to the menu. [`CutOff::Idle`] also closes channels that are at the menu.
    /// An SFTP channel stays open, and from then on answers "connection lost" for the assets that it has used.
    pub fn cut_off(&self, reason: CutOff) {
        for channel in self.shared.state().channels.values() {
            let _ = channel.send(Event::CutOff(reason));
        }
    }

    /// While locked, input to assets is dropped without a word and their output still flows.
    pub fn lock_sessions(&self, locked: bool) {
        self.shared.state().locked = locked;
    }

    /// How many commands and logins wait for a reviewer.
    pub fn pending_reviews(&self) -> usize {
        self.shared.state().reviews.len()
    }

    /// Decides the oldest pending review, and says whether there was one.
    pub fn decide_review(&self, approve: bool) -> bool {
        self.shared.update(|state| state.reviews.pop_front()).is_some_and(|review| review.send(approve).is_ok())
    }

    /// New connections get a new key of the same kind.
    pub fn rotate_host_key(&self) {
        match ssh::generate_host_key(self.shared.settings.host_key) {
            Ok(key) => self.shared.update(|_| *lock(&self.shared.host_key) = key),
            Err(error) => tracing::error!(%error, "the lab keeps its host key"),
        }
    }

    /// Changes what later attempts to enter the asset meet, and says whether there is such an asset.
    pub fn set_fault(&self, asset: impl AsRef<str>, fault: Option<Fault>) -> bool {
        let index = self.shared.settings.assets.iter().position(|known| known.name == asset.as_ref());
        index.map(|index| self.shared.state().faults[index] = fault).is_some()
    }

    /// Returns once `condition` holds. It is checked again whenever something that this handle reports changes;
    /// files in a home directory are not watched.
    pub async fn wait_until(&self, mut condition: impl FnMut(&Lab) -> bool) {
        let mut changes = self.shared.changes.subscribe();
        while !condition(self) && changes.changed().await.is_ok() {}
    }
}

impl fmt::Debug for Lab {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Lab").field("port", &self.port).finish_non_exhaustive()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.shared.shutdown.cancel();
        self.shared.hosts.destroy();
    }
}
