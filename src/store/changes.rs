//! `changes/`: a folder for each change, with its encrypted plan, its journal and its backups. Everything here blocks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use castellan_audit::CHANGE_ID_PREFIX;
use castellan_policy::files::Content;
use castellan_system::draft::Draft;
use castellan_system::folder;
use castellan_system::private_file::{FileLock, open_for_append, truncate};
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;

use super::backups::Backup;
use super::vault::{Cipher, Vault};

const ID_DIGITS: usize = 12;
/// The plan's first line.
const FORMAT: &[u8] = b"castellan change 1\n";
const PLAN: &str = "plan";
const JOURNAL: &str = "journal.jsonl";
/// It is there until the change ends. It also holds disk space, which the journal gets if the disk fills up.
const UNFINISHED: &str = "unfinished";
/// Another process that only looks at a change holds its lock for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct ChangeStore(PathBuf);

/// One change's folder.
#[derive(Clone)]
pub struct ChangeFolder {
    id: String,
    path: PathBuf,
    cipher: Arc<Cipher>,
}

/// The right to add to a change's journal, which one process has at a time.
pub struct JournalFile {
    file: File,
    reserve: PathBuf,
    /// The last line may be torn.
    needs_line_break: bool,
    _lock: FileLock,
}

pub fn new_change_id() -> String {
    format!("{CHANGE_ID_PREFIX}{:0ID_DIGITS$x}", rand::random::<u64>() >> (64 - 4 * ID_DIGITS))
}

fn is_change_id(id: &str) -> bool {
    id.strip_prefix(CHANGE_ID_PREFIX)
        .is_some_and(|digits| digits.len() == ID_DIGITS && digits.bytes().all(|b| b.is_ascii_hexdigit()))
}

impl ChangeStore {
    pub fn in_directory(directory: &Path) -> Self {
        Self(directory.to_owned())
    }

    pub fn path(&self) -> PathBuf {
        self.0.join("changes")
    }

    /// Newest first, with the time at which each began.
    pub fn ids(&self) -> Vec<(String, SystemTime)> {
        let names = fs::read_dir(self.path()).into_iter().flatten().flatten();
        let dated = names.filter_map(|entry| {
            let began = fs::metadata(entry.path().join(PLAN)).or_else(|_| entry.metadata()).ok()?.modified().ok()?;
            Some((entry.file_name().into_string().ok().filter(|id| is_change_id(id))?, began))
        });
        let mut ids: Vec<_> = dated.collect();
        ids.sort_by_key(|(_, began)| std::cmp::Reverse(*began));
        ids
    }

    /// Those that no process is working on, and that have not ended.
    pub fn unfinished(&self) -> Vec<String> {
        let is_unfinished =
            |id: &String| self.path().join(id).join(UNFINISHED).exists() && !is_locked(&self.path().join(id));
        self.ids().into_iter().map(|(id, _)| id).filter(is_unfinished).collect()
    }

    /// Removes the changes that are older than `keep`, and gives the bytes that the others take.
    pub fn prune(&self, keep: Duration) -> u64 {
        let size = |(id, began): (String, SystemTime)| {
            let path = self.path().join(id);
            if began.elapsed().is_ok_and(|age| age > keep) && !is_locked(&path) {
                let _ = fs::remove_dir_all(&path);
            }
            let files = fs::read_dir(path).into_iter().flatten().flatten();
            files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>()
        };
        self.ids().into_iter().map(size).sum()
    }

    /// `reserve` bytes are set aside for its journal.
    pub fn create(&self, id: &str, plan: &impl Serialize, reserve: usize) -> io::Result<(ChangeFolder, JournalFile)> {
        let cipher = Arc::new(Vault::in_directory(&self.0).cipher_for_writing().map_err(io::Error::other)?);
        let change = ChangeFolder { id: id.to_owned(), path: self.path().join(id), cipher };
        let create = || {
            let journal = change.open_journal()?;
            // Random, since a file system that compresses would set nothing aside for zeros.
            let mut filling = vec![0; reserve];
            aws_lc_rs::rand::fill(&mut filling).map_err(io::Error::other)?;
            open_for_append(&journal.reserve)?.write_all(&filling)?;
            let sealed = change.cipher.seal(&serde_json::to_vec(plan)?, id)?;
            Draft::new(&change.path.join(PLAN), [FORMAT, &sealed].concat())?.durable()?.create()?;
            folder::sync(&self.path());
            Ok(journal)
        };
        create().inspect_err(|_| change.remove()).map(|journal| (change.clone(), journal))
    }

    /// `NotFound` if there is no such change.
    pub fn open(&self, id: &str) -> io::Result<ChangeFolder> {
        let path = self.path().join(id);
        if !is_change_id(id) || !path.is_dir() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let cipher = Vault::in_directory(&self.0).cipher().map_err(io::Error::other)?;
        let cipher = cipher.ok_or_else(|| io::Error::other("vault.key, under which it is encrypted, is gone"))?;
        Ok(ChangeFolder { id: id.to_owned(), path, cipher: Arc::new(cipher) })
    }

    /// It is no longer reported as unfinished.
    pub fn finish(&self, id: &str) {
        let _ = fs::remove_file(self.path().join(id).join(UNFINISHED));
    }
}

fn is_locked(folder: &Path) -> bool {
    File::open(folder.join(format!("{JOURNAL}.lock")))
        .is_ok_and(|file| file.try_lock_shared().is_err() || file.unlock().is_err())
}

impl ChangeFolder {
    pub fn is_running(&self) -> bool {
        is_locked(&self.path)
    }

    pub fn has_ended(&self) -> bool {
        !self.path.join(UNFINISHED).exists()
    }

    pub fn plan<T: DeserializeOwned>(&self) -> io::Result<T> {
        let bytes = fs::read(self.path.join(PLAN))?;
        let sealed =
            bytes.strip_prefix(FORMAT).ok_or_else(|| io::Error::other("its plan is of another format version"))?;
        let plan = self.cipher.open(sealed, &self.id);
        Ok(serde_json::from_slice(
            &plan.ok_or_else(|| io::Error::other("its plan is damaged, or vault.key is another"))?,
        )?)
    }

    /// A torn line is left out. What it announced never began.
    pub fn entries<T: DeserializeOwned>(&self) -> io::Result<Vec<T>> {
        let bytes = fs::read(self.path.join(JOURNAL))?;
        Ok(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// `TimedOut` if another has it.
    pub fn open_journal(&self) -> io::Result<JournalFile> {
        let lock = FileLock::acquire(&self.path.join(JOURNAL), LOCK_PATIENCE)?;
        let file = open_for_append(&self.path.join(JOURNAL))?;
        Ok(JournalFile {
            needs_line_break: file.metadata()?.len() > 0,
            file,
            reserve: self.path.join(UNFINISHED),
            _lock: lock,
        })
    }

    /// `salt` is in the encrypted plan, so that the file's name does not give the content's hash away.
    pub fn backup(&self, content: Content, salt: &str) -> Backup {
        let name =
            Hmac::<Sha256>::new_from_slice(salt.as_bytes()).map(|mac| mac.chain_update(content.digest.0).finalize());
        let name = name.map(|name| hex::encode(&name.into_bytes()[..12])).unwrap_or_default();
        Backup { path: self.path.join(format!("backup-{name}")), content, cipher: self.cipher.clone() }
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

impl JournalFile {
    /// With `is_durable`, the entry survives a power cut once this returns.
    pub fn add(&mut self, entry: &impl Serialize, is_durable: bool) -> io::Result<()> {
        let line = serde_json::to_string(entry)?;
        self.write(&line, is_durable).or_else(|error| {
            truncate(&self.reserve, 0).or(Err(error))?;
            self.write(&line, is_durable)
        })
    }

    fn write(&mut self, line: &str, is_durable: bool) -> io::Result<()> {
        let start = if std::mem::replace(&mut self.needs_line_break, true) { "\n" } else { "" };
        self.file.write_all(format!("{start}{line}\n").as_bytes())?;
        self.needs_line_break = false;
        if is_durable { self.file.sync_data() } else { Ok(()) }
    }
}
