//! OpenSSH's known_hosts files: the lines that are about one host, and adding one. Everything here blocks.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use castellan_system::private_file;
use castellan_system::text::decode_lossy;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

use super::error::{Place, Problem};
use super::patterns::selects;
use super::route::Trust;
use super::text_file;
use crate::Fingerprint;

const HASHED: &str = "|1|";

/// A public key as files spell it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Key {
    pub kind: String,
    /// In SSH's wire encoding.
    pub blob: Vec<u8>,
}

impl Key {
    /// From the words `TYPE BASE64`.
    pub fn parse<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (kind, blob) = (words.next()?, STANDARD.decode(words.next()?).ok()?);
        Some(Self { kind: kind.to_owned(), blob })
    }

    pub fn describe(&self) -> String {
        format!("{} {}", self.kind, Fingerprint::of(&self.blob))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    HostKey,
    Authority,
    Revoked,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub role: Role,
    /// `None` if the line is damaged.
    pub key: Option<Key>,
    pub place: Place,
    /// It names the host without its port. As in `ssh` it can vouch for a key, but another key is no sign of a change.
    pub is_portless: bool,
}

/// The lines that are about the host, those without its port last.
pub(super) fn look_up(trust: &Trust) -> Result<Vec<Entry>, Problem> {
    let listed_name = trust.listed_name();
    let mut found = Vec::new();
    for file in trust.user_files.iter().chain(&trust.global_files) {
        let text = text_file::read(file).map_err(|reason| Problem::TrustUnreadable { file: file.into(), reason })?;
        for (index, line) in text.unwrap_or_default().lines().enumerate() {
            // Where files were joined, any line may start with a byte order mark.
            let line = decode_lossy(line.as_bytes());
            let mut words = line.split_whitespace();
            let (role, hosts) = match words.next() {
                Some("@revoked") => (Role::Revoked, words.next()),
                Some("@cert-authority") => (Role::Authority, words.next()),
                first => (Role::HostKey, first.filter(|word| !word.starts_with(['#', '@']))),
            };
            // The keys of protocol 1 start with their size.
            let is_current = words.clone().next().is_none_or(|kind| kind.parse::<u32>().is_err());
            let Some(hosts) = hosts.filter(|_| is_current) else { continue };
            let is_portless = !is_about(hosts, &listed_name);
            if !is_portless || (trust.port.is_some() && is_about(hosts, &trust.name)) {
                let place = Place { file: file.into(), line: index + 1 };
                found.push(Entry { role, key: Key::parse(words), place, is_portless });
            }
        }
    }
    found.sort_by_key(|entry| entry.is_portless);
    Ok(found)
}

fn is_about(hosts: &str, name: &str) -> bool {
    match hosts.strip_prefix(HASHED) {
        Some(hashed) => {
            let salt = hashed.split_once('|').and_then(|(salt, _)| STANDARD.decode(salt).ok());
            salt.and_then(|salt| hash(name, &salt)).is_some_and(|ours| ours == hosts)
        }
        None => selects(hosts.to_lowercase().split(','), name),
    }
}

fn hash(name: &str, salt: &[u8]) -> Option<String> {
    let digest = Hmac::<Sha1>::new_from_slice(salt).ok()?.chain_update(name).finalize().into_bytes();
    Some(format!("{HASHED}{}|{}", STANDARD.encode(salt), STANDARD.encode(digest)))
}

pub(super) fn add(path: &Path, name: &str, hashed: bool, key: &Key) -> io::Result<()> {
    // Windows' `ssh` takes either name for the null device, which is not a file there.
    if cfg!(windows) && ["/dev/null", "NUL"].iter().any(|null| path.as_os_str().eq_ignore_ascii_case(null)) {
        return Ok(());
    }
    let hosts = hashed.then(|| hash(name, &rand::random::<[u8; 20]>())).flatten().unwrap_or_else(|| name.to_owned());
    let mut file = private_file::open_for_append(path)?;
    let mut last = [b'\n'];
    // An empty file has no last byte.
    let _ = file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last));
    let start = if last == [b'\n'] { "" } else { "\n" };
    let before = file.metadata()?;
    let written = file.write_all(format!("{start}{hosts} {} {}\n", key.kind, STANDARD.encode(&key.blob)).as_bytes());
    if !before.is_file() {
        return written;
    }
    // Half a line, as a full disk leaves it, would read as a damaged entry ever after.
    if written.is_err() {
        let _ = private_file::truncate(path, before.len());
        return written;
    }
    file.sync_data()
}
