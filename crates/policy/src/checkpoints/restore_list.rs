//! What a restore would do, as a person is shown it, and how much harm that can do.

use std::fmt;

use super::{Checkpoint, Problem, Workspace};
use crate::files::{Content, Digest, read_piece, write_verdict};
use crate::risk::verdict;
use crate::words::Words;
use crate::{Risk, Verdict};

/// Of each kind. The rest are counted.
const MAX_NAMES_SHOWN: usize = 40;
const MAX_NAME_CHARS: usize = 200;

static SYSTEM_FOLDERS: Words = Words::new(
    "/ /bin /boot /dev /etc /home /lib /lib64 /opt /proc /root /run /sbin /srv /sys /usr /usr/bin /usr/lib /usr/lib64
     /usr/local /usr/sbin /usr/share /var /var/lib",
);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Action {
    Change,
    BringBack,
    Delete,
}

#[derive(Debug, Clone)]
struct Item {
    action: Action,
    is_folder: bool,
    /// Relative, and in git's quotes if it is odd.
    name: String,
}

#[derive(Debug, Clone)]
pub struct RestoreList {
    pub(super) checkpoint: Checkpoint,
    /// Of the host's list, which names both states of every file in it.
    pub(super) digest: Digest,
    pub(super) verdict: Verdict,
    /// The dangerous ones first, so that they are among those shown.
    items: Vec<Item>,
}

impl RestoreList {
    /// From the output of [`Workspace::compare`]. `as_text` decodes the host's character set.
    pub fn read(
        output: &str,
        workspace: &Workspace,
        checkpoint: Checkpoint,
        as_text: impl Fn(&[u8]) -> String,
    ) -> Result<Self, Problem> {
        let bytes = read_piece(output).map_err(|_| Problem::of(output))?;
        let lines = bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        let items: Option<Vec<Item>> = lines.map(|line| Item::read(&as_text(line))).collect();
        let judged = |item: Item| (Some(item.verdict(workspace)).filter(|one| one.risk == Risk::Dangerous), item);
        let mut items: Vec<_> = items.ok_or(Problem::Damaged)?.into_iter().map(judged).collect();
        items.sort_by(|(a, one), (b, other)| (a.is_none(), &one.name).cmp(&(b.is_none(), &other.name)));
        let verdict = match items.first() {
            Some((Some(dangerous), _)) => dangerous.clone(),
            _ if let Some(folder) = workspace.folders().iter().find(|folder| SYSTEM_FOLDERS.has(folder)) => {
                verdict(Risk::Dangerous, "checkpoint.system", format!("restores the system folder {folder}"))
            }
            _ => verdict(Risk::Modify, "checkpoint.restore", "overwrites and deletes files, after a new checkpoint"),
        };
        let items = items.into_iter().map(|(_, item)| item).collect();
        Ok(Self { checkpoint, digest: Content::of(&bytes).digest, verdict, items })
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// How many files it changes, brings back and deletes.
    pub fn file_counts(&self) -> [usize; 3] {
        [Action::Change, Action::BringBack, Action::Delete].map(|action| self.names(action, false).count())
    }

    fn names(&self, action: Action, is_folder: bool) -> impl Iterator<Item = &str> {
        let items = self.items.iter().filter(move |item| (item.action, item.is_folder) == (action, is_folder));
        items.map(|item| item.name.as_str())
    }
}

/// It ends with the digest, so that an approval covers no other list.
impl fmt::Display for RestoreList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (action, is_folder, what) in [
            (Action::Change, false, "changed"),
            (Action::BringBack, false, "brought back"),
            (Action::Delete, false, "deleted"),
            (Action::Change, true, "given back mode and owner"),
            (Action::BringBack, true, "brought back"),
            (Action::Delete, true, "removed if empty"),
        ] {
            let count = self.names(action, is_folder).count();
            if count == 0 {
                continue;
            }
            let names: Vec<String> = self.names(action, is_folder).take(MAX_NAMES_SHOWN).map(shown).collect();
            let (noun, plural) = (if is_folder { "folder" } else { "file" }, if count == 1 { "" } else { "s" });
            write!(f, "{count} {noun}{plural} {what} ({}", names.join(", "))?;
            if count > names.len() {
                write!(f, ", and {} more", count - names.len())?;
            }
            f.write_str("); ")?;
        }
        write!(f, "list {:.16}", self.digest.to_string())
    }
}

impl Item {
    fn read(line: &str) -> Option<Self> {
        let mut fields = line.split('\t');
        let (facts, name) = (fields.next()?, fields.next()?);
        let action = match facts.split(' ').next()? {
            "M" => Action::Change,
            "A" => Action::BringBack,
            "D" => Action::Delete,
            _ => return None,
        };
        Some(Self { action, is_folder: facts.ends_with(" folder"), name: name.to_owned() })
    }

    fn verdict(&self, workspace: &Workspace) -> Verdict {
        let name = if self.name == "." { "" } else { self.name.trim_matches('"') };
        let slash = if self.is_folder && !name.is_empty() { "/" } else { "" };
        write_verdict(&workspace.absolute(&format!("{name}{slash}")))
    }
}

/// In quotes if it could pass for several names, or for the list's own words.
fn shown(name: &str) -> String {
    let inner = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    let text = inner.unwrap_or(name);
    let cut = if text.chars().count() > MAX_NAME_CHARS { "…" } else { "" };
    let quote = if inner.is_some() || text.contains([' ', ',', ';', '(', ')']) { "\"" } else { "" };
    format!("{quote}{text:.MAX_NAME_CHARS$}{cut}{quote}")
}
