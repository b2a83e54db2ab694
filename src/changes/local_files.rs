//! The files of this machine that a copy may read and write. Everything here blocks.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf, Prefix};

use castellan_actors::{Code, Failure};
use castellan_policy::files::{Content, Digest, MAX_FILE_BYTES};
use sha2::{Digest as _, Sha256};

use crate::config::Config;
use crate::machine;

const PIECE_BYTES: u64 = 512 << 10;

/// Where `given` leads, with links followed, if that is inside `transferDirs`. A relative path starts at the first.
pub fn resolve(config: &Config, given: &str) -> Result<PathBuf, Failure> {
    let refuse = |why: String| Failure::new(Code::TransferRefused, why);
    let folders = &config.files.transfer_dirs;
    let Some(first) = folders.first() else {
        return Err(refuse("no folder of this machine is open to copies".to_owned())
            .next(format!("tell the user, who can list some as `transferDirs` in {}", config.file_hint.display())));
    };
    let outside = || {
        let listed = folders.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(", ");
        refuse(format!("{given} leads outside `transferDirs`, which are: {listed}"))
    };
    let home = Path::new(given).strip_prefix("~").ok().zip(std::env::home_dir()).map(|(below, home)| home.join(below));
    let path = home.unwrap_or_else(|| first.join(given));
    // Windows logs in to the machine that `\\host\share` names as soon as the path is looked at.
    if is_off_the_drives(&path) && !folders.iter().any(|folder| path.starts_with(folder)) {
        return Err(outside());
    }
    let path = with_links_followed(&path).map_err(|error| unusable(given, &error))?;
    if !folders.iter().filter_map(|folder| with_links_followed(folder).ok()).any(|folder| path.starts_with(folder)) {
        return Err(outside());
    }
    if machine::is_own_file(config, &path) {
        return Err(refuse(format!("{given} is among Castellan's own files")));
    }
    Ok(dunce::simplified(&path).to_owned())
}

/// A Windows path to a network share or a device.
fn is_off_the_drives(path: &Path) -> bool {
    let is_drive = |prefix| matches!(prefix, Prefix::Disk(_) | Prefix::VerbatimDisk(_));
    matches!(path.components().next(), Some(Component::Prefix(prefix)) if !is_drive(prefix.kind()))
}

/// The end of the path need not exist.
fn with_links_followed(path: &Path) -> io::Result<PathBuf> {
    let existing = path.ancestors().find(|above| above.symlink_metadata().is_ok()).ok_or(io::ErrorKind::NotFound)?;
    let missing = path.strip_prefix(existing).map_err(io::Error::other)?;
    if missing.components().any(|part| part == Component::ParentDir) {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(existing.canonicalize()?.components().chain(missing.components()).collect())
}

pub fn unusable(given: &str, error: &io::Error) -> Failure {
    let code = if error.kind() == io::ErrorKind::NotFound { Code::FileNotFound } else { Code::FileUnusable };
    Failure::new(code, format!("{given}, on this machine: {error}"))
}

pub fn content_of(path: &Path) -> io::Result<Content> {
    match fs::metadata(path)? {
        file if !file.is_file() => return Err(io::Error::other("it is not a plain file")),
        file if file.len() > MAX_FILE_BYTES => {
            return Err(io::Error::other(format!("it is over {} GiB", MAX_FILE_BYTES >> 30)));
        }
        _ => {}
    }
    let mut hashing = Hashing::default();
    pieces(File::open(path)?).try_for_each(|piece| piece.map(|piece| hashing.add(&piece)))?;
    Ok(hashing.content())
}

pub fn pieces(mut reader: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
        let read = (&mut reader).take(PIECE_BYTES).read_to_end(&mut piece);
        read.map(|length| (length > 0).then_some(piece)).transpose()
    })
}

#[derive(Default)]
pub struct Hashing(Sha256, u64);

impl Hashing {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
        self.1 += bytes.len() as u64;
    }

    pub fn content(self) -> Content {
        Content { digest: Digest(self.0.finalize().into()), size: self.1 }
    }
}
