//! A folder in which SFTP, which works as the account that logged in, and a shell of any user hand each other one file.

use super::words::word;
use super::{WRITE, step_verdict};
use crate::Risk;
use crate::own_line::{Leave, OwnLine};

const MAX_NAME_CHARS: usize = 60;

#[derive(Debug, Clone)]
pub struct Staging {
    /// An absolute path, or `~USER`.
    root: String,
    folder: String,
    /// Other users cannot list the folder, and no running process has this name as an argument.
    name: String,
    /// The shell's user is not the one that SFTP works as.
    is_shared: bool,
}

impl Staging {
    /// `tag` tells it from every other. The name ends like `path`, which a bastion's file log then shows.
    pub fn new(root: &str, tag: &str, secret: u128, path: &str, is_shared: bool) -> Self {
        let ending = path.rsplit('/').next().unwrap_or_default().chars().filter(is_plain).take(MAX_NAME_CHARS);
        let name = format!("{secret:032x}-{}", String::from_iter(ending));
        Self { root: root.trim_end_matches('/').to_owned(), folder: folder_name(tag), name, is_shared }
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn folder(&self) -> &str {
        &self.folder
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn folder_word(&self) -> String {
        folder_word(&self.root, &self.folder)
    }

    pub fn open(&self) -> OwnLine {
        let mode = if self.is_shared { "733" } else { "700" };
        self.line("make", vec![format!("mkdir -m {mode} {}", self.folder_word())])
    }

    /// Copies the first `size` bytes of `path` into it.
    pub fn fill(&self, path: &str, size: u64) -> OwnLine {
        let copy = format!("(umask 022; set -C; head -c {size} <{} >{}/{})", word(path), self.folder_word(), self.name);
        self.line(&format!("copy {path} into"), vec![copy]).about(path)
    }

    pub fn clear(&self) -> OwnLine {
        self.line("remove", self.clearing())
    }

    /// Prints the file, and removes it.
    pub(super) fn hand_over(&self) -> Vec<String> {
        [format!("cat <{}/{}", self.folder_word(), self.name)].into_iter().chain(self.clearing()).collect()
    }

    fn clearing(&self) -> Vec<String> {
        let folder = self.folder_word();
        vec![format!("unlink {folder}/{} 2>/dev/null", self.name), format!("rmdir {folder}")]
    }

    fn line(&self, doing: &str, statements: Vec<String>) -> OwnLine {
        let description = format!("{doing} the transfer folder {}/{}", self.root, self.folder);
        OwnLine::new(WRITE, description, statements, Leave::Mandate(step_verdict(Risk::Modify)))
    }
}

pub(super) fn is_plain(c: &char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(*c)
}

pub(super) fn folder_name(tag: &str) -> String {
    format!("castellan-{}", String::from_iter(tag.chars().filter(is_plain)))
}

pub(super) fn folder_word(root: &str, folder: &str) -> String {
    match root.strip_prefix('~').filter(|user| user.chars().all(|c| is_plain(&c))) {
        Some(user) => format!("~{user}/{folder}"),
        None => word(&format!("{root}/{folder}")),
    }
}
