//! Checkpoints of a session's workspace, in a git repository of their own on the host: the store.
//!
//! Only git's plumbing is used, and never with the workspace's own repositories.

mod history;
mod lines;
mod restore_list;
#[cfg(test)]
mod tests;

pub use history::{Checkpoint, Checkpoints, Occasion};
pub use lines::{Problem, has_stale_stores, is_restored};
pub use restore_list::RestoreList;

use crate::files::{check_path, read_piece};
use crate::path::components;

/// Files and folders together.
const MAX_ENTRIES: usize = 20_000;
const MAX_DEPTH: usize = 64;
const MAX_WORKSPACE_MIB: u64 = 512;
const MAX_STORE_MIB: u64 = 2048;
const MAX_PATHS: usize = 32;
const MAX_PATTERNS: usize = 100;
/// A store that nothing has used for so long is of a session that ended without removing it.
pub const STALE_AFTER_DAYS: u32 = 7;
/// Under the home directory. The number is the format's version.
const STORES: &str = ".castellan/checkpoints-v1";

/// What is kept of a workspace.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Relative and plain. None stands for the whole workspace.
    paths: Vec<String>,
    ignores: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadSelection {
    #[error("each of `paths` must be relative to the workspace, without `..`")]
    Path,
    #[error("each of `checkpoint_ignores` must be one line, without control characters")]
    Pattern,
    #[error("`paths` may have {MAX_PATHS} entries, and `checkpoint_ignores` {MAX_PATTERNS}")]
    TooMany,
}

impl Selection {
    pub fn new(paths: &[String], ignores: Vec<String>) -> Result<Self, BadSelection> {
        if paths.len() > MAX_PATHS || ignores.len() > MAX_PATTERNS {
            return Err(BadSelection::TooMany);
        }
        let leaves = |path: &str| path.starts_with('/') || path.split('/').any(|part| part == "..");
        if paths.iter().any(|path| check_path(path).is_err() || leaves(path)) {
            return Err(BadSelection::Path);
        }
        if ignores.iter().any(|pattern| pattern.contains(char::is_control)) {
            return Err(BadSelection::Pattern);
        }
        let paths: Vec<String> = paths.iter().map(|path| components(path).join("/")).collect();
        Ok(Self { paths: if paths.iter().any(String::is_empty) { Vec::new() } else { paths }, ignores })
    }
}

/// A folder that its host has confirmed.
#[derive(Debug, Clone)]
pub struct Workspace {
    /// Absolute, with no link in it.
    root: String,
    store: String,
    selection: Selection,
}

impl Workspace {
    /// From the output of [`OwnLine::find_workspace`](crate::OwnLine::find_workspace). `tag` names its store, and
    /// `as_text` decodes a name in the host's character set.
    pub fn found(
        output: &str,
        selection: Selection,
        tag: u128,
        as_text: impl Fn(&[u8]) -> Option<String>,
    ) -> Result<Self, Problem> {
        let names = read_piece(output).map_err(|_| Problem::of(output))?;
        let names = as_text(&names).ok_or(Problem::Name)?;
        let (root, home) = names.split_once('\0').ok_or(Problem::Damaged)?;
        if !root.starts_with('/') || !home.starts_with('/') {
            return Err(Problem::Damaged);
        }
        if components(root).contains(&".castellan") {
            return Err(Problem::InStore);
        }
        let store = format!("{}/{STORES}/{tag:032x}", home.trim_end_matches('/'));
        Ok(Self { root: format!("/{}", components(root).join("/")), store, selection })
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    fn absolute(&self, relative: &str) -> String {
        format!("{}/{relative}", self.root.trim_end_matches('/'))
    }

    /// Everything that is kept lies in one of these.
    fn folders(&self) -> Vec<String> {
        match &self.selection.paths[..] {
            [] => vec![self.root.clone()],
            paths => paths.iter().map(|path| self.absolute(path)).collect(),
        }
    }
}
