//! Changes a file that a person keeps, leaving everything else in it as it was.

mod json;
mod toml;

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use castellan_system::draft::Draft;
use castellan_system::{folder, text};
use jiff::Timestamp;
use serde_json::Value;

pub use self::json::JsonDocument;
pub use self::toml::TomlDocument;

/// Claude Code keeps its history in the same file as its servers.
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_LINKS: usize = 40;

/// A parsed file that remembers its comments and layout. No error quotes the text, which may hold a password.
pub trait Document {
    fn value(&self) -> Value;
    /// Creates the objects on the way. In a list, only the items that differ are touched.
    fn set(&mut self, path: &[&str], value: &Value) -> Result<(), String>;
    fn text(&self) -> String;
}

/// A text file as it was when it was read. One that does not exist is empty.
#[derive(Clone)]
pub struct TextFile {
    path: PathBuf,
    original: Option<String>,
}

impl TextFile {
    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), original: read_unchanged(path)? })
    }

    /// Without its byte order mark.
    pub fn text(&self) -> &str {
        str::from_utf8(text::without_mark(self.original.as_deref().unwrap_or_default().as_bytes())).unwrap_or_default()
    }

    /// Replaces the file in one step and gives the backup, if there was a file. A symbolic link is followed.
    pub fn replace(&self, text: &str) -> io::Result<Option<PathBuf>> {
        let target = follow_links(&self.path)?;
        let Some(original) = &self.original else {
            draft(&target, text, None)?.create()?;
            return Ok(None);
        };
        let metadata = fs::metadata(&target)?;
        if metadata.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        let mark = original.strip_suffix(self.text()).unwrap_or_default();
        let new = draft(&target, &format!("{mark}{}", with_line_ends_of(self.text(), text)), Some(&metadata))?;

        // Beside the link, since its target may be in a repository and the backup may hold a password.
        let mut backup = self.path.clone().into_os_string();
        backup.push(Timestamp::now().strftime(".%Y%m%dT%H%M%S%.6fZ.bak").to_string());
        let backup = PathBuf::from(backup);
        let copy = draft(&backup, original, Some(&metadata))?;
        if read_unchanged(&target)? != self.original {
            return Err(io::Error::other("another program changed it just now; run this again"));
        }
        copy.create()?;
        new.replace()?;
        Ok(Some(backup))
    }
}

/// With its byte order mark, which must be written back. UTF-16 is refused, since the file's own program reads UTF-8.
fn read_unchanged(path: &Path) -> io::Result<Option<String>> {
    match text::read_bytes(path, MAX_FILE_BYTES).map(String::from_utf8) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
        Ok(Ok(text)) if !text.contains('\0') => Ok(Some(text)),
        Ok(_) => Err(io::Error::other("it is not UTF-8 text (UTF-16, perhaps); save it as UTF-8")),
    }
}

/// Unlike `canonicalize`, also follows a link whose target does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = folder::of(&path).join(fs::read_link(&path)?);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// Private, unless it is to have the mode and owner of another file.
fn draft(path: &Path, text: &str, like: Option<&Metadata>) -> io::Result<Draft> {
    let draft = Draft::new(path, text)?;
    if let Some(like) = like {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Keeps the owner when run under sudo. For other users it may fail, which is harmless.
            let _ = fchown(draft.file(), Some(like.uid()), Some(like.gid()));
        }
        draft.file().set_permissions(like.permissions())?;
    }
    draft.durable()
}

/// The unchanged lines at either end keep their own line ends; those between get the file's usual one.
fn with_line_ends_of(old: &str, new: &str) -> String {
    let usual = if old.matches("\r\n").count() * 2 > old.matches('\n').count() { "\r\n" } else { "\n" };
    let (old, new): (Vec<_>, Vec<_>) = (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let content = |line: &'_ str| line.trim_end_matches(['\r', '\n']).len();
    let same = |old: &str, new: &str| old[..content(old)] == new[..content(new)];
    let head = old.iter().zip(&new).take_while(|(old, new)| old.ends_with('\n') && same(old, new)).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| same(old, new)).count();
    let between = new[head..new.len() - tail].iter().flat_map(|line| [&line[..content(line)], usual]);
    old[..head].iter().copied().chain(between).chain(old[old.len() - tail..].iter().copied()).collect()
}

#[cfg(test)]
mod tests {
    use super::with_line_ends_of;

    #[test]
    fn untouched_lines_keep_their_ends() {
        assert_eq!(with_line_ends_of("a\r\nb\nc\r\n", "a\nb\nnew\nc\n"), "a\r\nb\nnew\r\nc\r\n");
        assert_eq!(with_line_ends_of("a\r\nb", "a\nb\nnew\n"), "a\r\nb\r\nnew\r\n");
        assert_eq!(with_line_ends_of("{\n}", "{\nnew\n}"), "{\nnew\n}");
        assert_eq!(with_line_ends_of("", "new\n"), "new\n");
    }
}
