//! The lines that read and write a host's files. They need a POSIX shell, and coreutils or BusyBox.
//!
//! New content is written to a draft, sealed once its hash is right, and then committed. `staging` is the folder
//! through which SFTP hands bytes to a shell, and `timer` takes a change back unless it is cancelled.

mod inspect;
mod staging;
mod timer;
mod words;
mod write;

use std::fmt;
use std::ops::Range;

pub use inspect::{Access, Entry, Inspection, Look, MAX_FILE_BYTES, Unreadable, read_piece};
pub(crate) use inspect::{Answer, SEND};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
pub use staging::Staging;
pub use timer::{Timer, TimerState};
pub use words::{PathError, check_path};
pub(crate) use words::{octal, path_word, printed, word};
pub use write::{Data, FileWrite, Refused, Stages, with_path};

use crate::classify::{is_credential, is_vital};
use crate::risk::verdict;
use crate::words::Words;
use crate::{Risk, Verdict};

/// The audit's names for these lines.
const READ: &str = "file-read";
const WRITE: &str = "file-write";

/// Besides those that the classifier knows as vital.
static LOGIN_OR_BOOT: Words = Words::new(
    "/etc/sudoers.d/* /etc/sudo.conf /etc/doas.conf /etc/ssh/sshd_config* /etc/ssh/sshrc /etc/dropbear/* */.ssh/*
     *authorized_keys* *authorized_principals* /etc/security/* /etc/pam.conf /etc/login.defs /etc/nologin /etc/shells
     /etc/securetty /etc/hosts.allow /etc/hosts.deny /etc/hosts.equiv */.rhosts /etc/sssd/* /etc/authselect/*
     /etc/nslcd.conf /etc/krb5.conf /etc/polkit-1/* /etc/selinux/config /etc/default/grub* /etc/grub* /etc/inittab
     /etc/initramfs-tools/* /etc/dracut.conf* /etc/mkinitcpio* /etc/kernel/* /efi/* /etc/systemd/system/default.target
     */systemd/system/ssh.* */systemd/system/sshd.* /etc/default/ssh /etc/sysconfig/sshd /usr/lib/systemd/systemd",
);

/// A SHA-256 hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub [u8; 32]);

/// What a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Content {
    pub digest: Digest,
    pub size: u64,
}

/// What is at a path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Absent,
    File(Content),
    /// With its target.
    Link(String),
}

/// What is `None` is taken from the file that is replaced.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub mode: Option<u32>,
    /// The numbers of its user and group.
    pub owner: Option<(u32, u32)>,
    /// As `setfacl --set` takes it.
    pub acl: Option<String>,
    /// SELinux's.
    pub label: Option<String>,
}

/// Part of a file's new content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece {
    /// These bytes of the old content.
    Keep(Range<usize>),
    Insert(Vec<u8>),
}

impl Content {
    pub fn of(bytes: &[u8]) -> Self {
        Self { digest: Digest(Sha256::digest(bytes).into()), size: bytes.len() as u64 }
    }
}

impl State {
    pub fn content(&self) -> Option<Content> {
        if let Self::File(content) = self { Some(*content) } else { None }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map(|()| Self(bytes))
    }
}

/// For creating, changing or removing the file at an absolute `path`.
pub(crate) fn write_verdict(path: &str) -> Verdict {
    if is_vital(path) || LOGIN_OR_BOOT.matches(path) {
        let reason = format!("writes {path}, on which logging in, booting or a database depends");
        return verdict(Risk::Dangerous, "file.vital", reason);
    }
    verdict(Risk::Modify, "file.write", "writes files")
}

pub(crate) fn download_verdict(path: &str) -> Verdict {
    match is_credential(path) {
        true => verdict(Risk::Dangerous, "file.credential", format!("copies the credentials in {path}, unmasked")),
        false => verdict(Risk::Modify, "file.download", "copies a file to this machine, unmasked"),
    }
}

fn step_verdict(risk: Risk) -> Verdict {
    verdict(risk, "change.step", "is part of a change that the gate has let through")
}
