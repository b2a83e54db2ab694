//! A simulated host's files and folders. There are no links, and a file's group is its owner's own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const MAX_FILE_BYTES: usize = 256 * 1024;
const MAX_DISK_BYTES: usize = 1024 * 1024;
const MAX_ENTRIES: usize = 500;
const MAX_PATH_BYTES: usize = 512;

pub const ROOT: &str = "root";
pub const READ: u32 = 4;
pub const WRITE: u32 = 2;

/// In the words of Linux, since Castellan's probes read them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DiskError {
    #[error("No such file or directory")]
    Missing,
    #[error("Permission denied")]
    Denied,
    #[error("Is a directory")]
    IsFolder,
    #[error("Not a directory")]
    NotFolder,
    #[error("Directory not empty")]
    NotEmpty,
    #[error("File exists")]
    Exists,
    #[error("File name too long")]
    LongName,
    #[error("No space left on device")]
    Full,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub is_folder: bool,
    #[serde(with = "as_base64")]
    pub bytes: Vec<u8>,
    pub mode: u32,
    pub owner: String,
    /// In seconds since 1970.
    pub modified: i64,
}

impl Entry {
    pub fn file(owner: &str, modified: i64, bytes: impl Into<Vec<u8>>) -> Self {
        Self { is_folder: false, bytes: bytes.into(), mode: 0o644, owner: owner.to_owned(), modified }
    }

    pub fn folder(owner: &str, modified: i64) -> Self {
        Self { is_folder: true, mode: 0o755, ..Self::file(owner, modified, "") }
    }

    pub fn allows(&self, user: &str, access: u32) -> bool {
        user == ROOT || self.mode & (if self.owner == user { access << 6 } else { access }) != 0
    }
}

/// Its paths are absolute, as [`resolve`] gives them.
#[derive(Default, Serialize, Deserialize)]
pub struct Disk(BTreeMap<String, Entry>);

pub fn resolve(directory: &str, path: &str) -> String {
    let mut names = Vec::new();
    for name in (if path.starts_with('/') { "" } else { directory }).split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Disk {
    /// Puts an entry in place with the folders above it, and checks nothing.
    pub fn install(&mut self, path: &str, entry: Entry) {
        let parent = resolve(path, "..");
        if path != "/" && !self.0.contains_key(&parent) {
            self.install(&parent, Entry::folder(ROOT, entry.modified));
        }
        self.0.insert(path.to_owned(), entry);
    }

    pub fn get(&self, path: &str) -> Result<&Entry, DiskError> {
        self.0.get(path).ok_or(DiskError::Missing)
    }

    /// For changing its mode, owner or time.
    pub fn owned(&mut self, path: &str, user: &str) -> Result<&mut Entry, DiskError> {
        let entry = self.0.get_mut(path).ok_or(DiskError::Missing)?;
        if user == ROOT || entry.owner == user { Ok(entry) } else { Err(DiskError::Denied) }
    }

    pub fn read(&self, path: &str, user: &str) -> Result<&[u8], DiskError> {
        match self.get(path) {
            _ if path == "/dev/null" => Ok(&[]),
            Ok(entry) if !entry.allows(user, READ) => Err(DiskError::Denied),
            Ok(entry) if entry.is_folder => Err(DiskError::IsFolder),
            found => Ok(&found?.bytes),
        }
    }

    /// Everything under a folder, by its path from there, in order.
    pub fn below(&self, folder: &str) -> Vec<(&str, &Entry)> {
        let prefix = format!("{}/", folder.trim_end_matches('/'));
        let all = self.0.iter().filter_map(|(path, entry)| Some((path.strip_prefix(&prefix)?, entry)));
        all.filter(|(path, _)| !path.is_empty()).collect()
    }

    pub fn children(&self, folder: &str) -> Vec<(&str, &Entry)> {
        self.below(folder).into_iter().filter(|(path, _)| !path.contains('/')).collect()
    }

    fn check_parent(&self, path: &str, user: &str) -> Result<(), DiskError> {
        match self.get(&resolve(path, ".."))? {
            parent if !parent.is_folder => Err(DiskError::NotFolder),
            parent if !parent.allows(user, WRITE) => Err(DiskError::Denied),
            _ if path.len() > MAX_PATH_BYTES => Err(DiskError::LongName),
            _ => Ok(()),
        }
    }

    /// Makes an empty file or folder for the entry's owner.
    pub fn create(&mut self, path: &str, entry: Entry) -> Result<(), DiskError> {
        if self.0.contains_key(path) {
            return Err(DiskError::Exists);
        }
        self.check_parent(path, &entry.owner)?;
        if self.0.len() >= MAX_ENTRIES {
            return Err(DiskError::Full);
        }
        self.0.insert(path.to_owned(), entry);
        Ok(())
    }

    pub fn append(&mut self, path: &str, user: &str, now: i64, bytes: &[u8]) -> Result<(), DiskError> {
        if path == "/dev/null" {
            return Ok(());
        }
        if !self.0.contains_key(path) {
            self.create(path, Entry::file(user, now, ""))?;
        }
        let used: usize = self.0.values().map(|entry| entry.bytes.len()).sum();
        let file = self.0.get_mut(path).ok_or(DiskError::Missing)?;
        if file.is_folder {
            return Err(DiskError::IsFolder);
        } else if !file.allows(user, WRITE) {
            return Err(DiskError::Denied);
        } else if file.bytes.len() + bytes.len() > MAX_FILE_BYTES || used + bytes.len() > MAX_DISK_BYTES {
            return Err(DiskError::Full);
        }
        file.bytes.extend(bytes);
        file.modified = now;
        Ok(())
    }

    pub fn write(&mut self, path: &str, user: &str, now: i64, bytes: &[u8]) -> Result<(), DiskError> {
        self.append(path, user, now, &[])?;
        self.0.get_mut(path).into_iter().for_each(|file| file.bytes.clear());
        self.append(path, user, now, bytes)
    }

    pub fn remove(&mut self, path: &str, user: &str) -> Result<Entry, DiskError> {
        self.get(path)?;
        self.check_parent(path, user)?;
        if !self.below(path).is_empty() {
            return Err(DiskError::NotEmpty);
        }
        self.0.remove(path).ok_or(DiskError::Missing)
    }

    pub fn rename(&mut self, from: &str, to: &str, user: &str) -> Result<(), DiskError> {
        if self.get(from)?.is_folder || self.get(to).is_ok_and(|entry| entry.is_folder) {
            return Err(DiskError::IsFolder);
        }
        self.check_parent(to, user)?;
        let file = self.remove(from, user)?;
        self.0.insert(to.to_owned(), file);
        Ok(())
    }
}

mod as_base64 {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map_err(Error::custom)
    }
}
