//! Which board a path is on. This looks at the file system, and so blocks.

use std::path::{Component, Path, PathBuf};

use super::{BoardError, shortened};

const MAX_PATH_BYTES: usize = 1024;
const WHOLE_BOARD: &str = ".";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The root of the working tree that owns the path. Outside any, a directory stands in for one.
    pub board: String,
    /// Relative to the board.
    pub path: String,
}

impl Place {
    /// `path` is absolute or relative to `cwd`, and need not exist yet.
    pub fn of(cwd: &str, path: &str) -> Result<Self, BoardError> {
        for text in [cwd, path] {
            if text.is_empty() || text.len() > MAX_PATH_BYTES || text.contains('\0') {
                let shown = shortened(text, 40);
                return Err(BoardError::Invalid(format!("{shown:?} is not a path of 1 to {MAX_PATH_BYTES} bytes")));
            }
        }
        if !Path::new(cwd).is_absolute() {
            return Err(BoardError::Invalid(format!("`cwd` must be an absolute path, not {cwd:?}")));
        }
        let cwd = real(Path::new(cwd));
        let path = real(&cwd.join(path));
        let repository = path.ancestors().find(|directory| directory.join(".git").exists());
        let stand_in = || if path.starts_with(&cwd) { &cwd } else { path.parent().unwrap_or(&path) };
        let board = repository.unwrap_or_else(stand_in);
        let relative = path.strip_prefix(board).unwrap_or(&path).to_string_lossy();
        let relative = if relative.is_empty() { WHOLE_BOARD.to_owned() } else { relative.into_owned() };
        Ok(Self { board: board.to_string_lossy().into_owned(), path: relative })
    }

    pub fn board_of(cwd: &str) -> Result<String, BoardError> {
        Self::of(cwd, WHOLE_BOARD).map(|place| place.board)
    }

    /// The same path as `board` names it, if it lies under that.
    pub(super) fn relative_to(&self, board: &str) -> Result<String, BoardError> {
        let absolute = self.absolute();
        match absolute.strip_prefix(board).map(Path::to_string_lossy) {
            Ok(relative) if relative.is_empty() => Ok(WHOLE_BOARD.to_owned()),
            Ok(relative) => Ok(relative.into_owned()),
            Err(_) => Err(BoardError::Invalid(format!(
                "{} is outside {board}; write another note with a `cwd` that holds it",
                absolute.display()
            ))),
        }
    }

    fn absolute(&self) -> PathBuf {
        Path::new(&self.board).join(&self.path)
    }

    /// Whether the two are equal, or one is a directory above the other.
    pub(super) fn overlaps(&self, board: &str, path: &str) -> bool {
        let (one, other) = (self.absolute(), Path::new(board).join(path));
        one.starts_with(&other) || other.starts_with(&one)
    }
}

/// Resolves links as far as the path exists, and `..` in the rest.
fn real(path: &Path) -> PathBuf {
    let existing =
        path.ancestors().find_map(|start| Some((dunce::canonicalize(start).ok()?, path.strip_prefix(start).ok()?)));
    let (mut real, rest) = existing.unwrap_or((PathBuf::new(), path));
    for component in rest.components() {
        match component {
            Component::ParentDir => {
                real.pop();
            }
            Component::CurDir => {}
            named => real.push(named),
        }
    }
    real
}
