//! A step as it is planned for one host: what is kept of it, what a person is shown, and the bytes that it needs.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use castellan_actors::{Code, Failure};
use castellan_policy::change::{FileAction, ProposedFile, ProposedStep};
use castellan_policy::files::{Access, Attributes, Entry, Inspection, MAX_FILE_BYTES, State};

use super::record::{Action, FileRecord, StepRecord};
use crate::store::backups::Backup;

/// A file that is not read as text comes back with its inspection up to this size, and by SFTP above it.
pub const INLINE_BYTES: u64 = 256 << 10;
pub const TEXT_BYTES: u64 = castellan_edits::MAX_TEXT_BYTES as u64;

#[derive(Clone)]
pub struct PlannedStep {
    pub record: StepRecord,
    pub shown: ProposedStep,
    pub bytes: Bytes,
}

#[derive(Clone, Default)]
pub struct Bytes {
    /// The file's present content, if it has been read.
    pub old: Option<Arc<[u8]>>,
    pub new: Source,
    /// Whether the new content may be typed, where the bastion takes no upload.
    pub may_be_typed: bool,
    pub takes_unicode: bool,
    /// They come from this machine, so the model is not shown them.
    pub is_copy: bool,
}

#[derive(Clone, Default)]
pub enum Source {
    #[default]
    Nothing,
    Memory(Arc<[u8]>),
    Local(PathBuf),
    Backup(Backup),
}

pub type Pieces = Box<dyn Iterator<Item = io::Result<Vec<u8>>> + Send>;

impl Source {
    pub fn in_memory(&self) -> Option<Arc<[u8]>> {
        if let Self::Memory(bytes) = self { Some(bytes.clone()) } else { None }
    }

    /// Blocks, and so does the iterator.
    pub fn open(&self) -> io::Result<Pieces> {
        match self {
            Self::Nothing => Ok(Box::new(std::iter::empty())),
            Self::Memory(bytes) => Ok(Box::new(super::local_files::pieces(io::Cursor::new(bytes.clone())))),
            Self::Local(path) => Ok(Box::new(super::local_files::pieces(std::fs::File::open(path)?))),
            Self::Backup(backup) => Ok(Box::new(backup.pieces()?)),
        }
    }
}

impl PlannedStep {
    pub fn command(command: &str, undo: Option<&str>, seconds: u64) -> Self {
        let (command, undo) = (command.to_owned(), undo.map(str::to_owned));
        Self {
            shown: ProposedStep::Run { command: command.clone(), undo: undo.clone(), note: None },
            record: StepRecord { undoes: None, action: Action::Run { command, undo, seconds } },
            bytes: Bytes::default(),
        }
    }

    pub fn file(file: FileRecord, bytes: Bytes) -> Self {
        let action = match (&file.before, &file.after) {
            _ if file.changes_nothing() => FileAction::Keep,
            (State::Absent, _) => FileAction::Create,
            (_, State::Absent) => FileAction::Remove,
            _ => FileAction::Change,
        };
        let shown = ProposedFile {
            action,
            path: file.path.clone(),
            link: None,
            details: details(&file),
            diff: None,
            validate: None,
            states: [file.before.clone(), file.after.clone()],
        };
        let record = StepRecord { undoes: None, action: Action::File(Box::new(file)) };
        Self { record, shown: ProposedStep::File(Box::new(shown)), bytes }
    }

    pub fn shown_file(&mut self) -> Option<&mut ProposedFile> {
        if let ProposedStep::File(file) = &mut self.shown { Some(file) } else { None }
    }
}

fn details(file: &FileRecord) -> Vec<String> {
    let (old, new) = (&file.old_attributes, &file.new_attributes);
    let from = |old: Option<String>| old.map(|old| format!("{old} to ")).unwrap_or_default();
    let (mode, owner) = (|mode: u32| format!("{mode:04o}"), |(user, group): (u32, u32)| format!("{user}:{group}"));
    let sizes: Vec<String> =
        [&file.before, &file.after].iter().filter_map(|state| Some(state.content()?.size.to_string())).collect();
    let link = [&file.before, &file.after].into_iter().find_map(|state| match state {
        State::Link(target) => Some(format!("a symbolic link to {target}")),
        _ => None,
    });
    let details = [
        link,
        (!file.is_text && !sizes.is_empty()).then(|| format!("{} bytes", sizes.join(" to "))),
        new.mode.map(|new| format!("mode {}{}", from(old.mode.map(mode)), mode(new))),
        new.owner.map(|new| format!("owner {}{}", from(old.owner.map(owner)), owner(new))),
        (file.new_folders > 0 && file.after != State::Absent).then(|| format!("makes {} folder(s)", file.new_folders)),
        (file.in_place && !file.changes_nothing())
            .then(|| "written in place, so a reader could see it half written".to_owned()),
    ];
    details.into_iter().flatten().collect()
}

/// What is there, if a change can work on it.
pub fn state_of(found: &Inspection) -> Result<State, Failure> {
    let unusable = |why: String| Err(Failure::new(Code::FileUnusable, format!("{} {why}", found.path)));
    match &found.entry {
        Entry::Known(state) => Ok(state.clone()),
        Entry::TooLarge(..=MAX_FILE_BYTES) => unusable("has no fixed size, as under /proc; use file_read".to_owned()),
        Entry::TooLarge(size) => unusable(format!("has {size} bytes, and the limit is {} GiB", MAX_FILE_BYTES >> 30)),
        Entry::Directory => unusable("is a directory; name a file".to_owned()),
        Entry::Special => unusable("is a device, pipe or socket".to_owned()),
    }
}

/// How the file that was `found` is to get to `after`, or why it cannot. Of `wanted`, only what differs is set.
pub fn file_record(found: &Inspection, after: State, wanted: Attributes, tag: String) -> Result<FileRecord, Failure> {
    let (before, old, path) = (state_of(found)?, found.attributes.clone(), found.path.clone());
    let Access { is_root, writes_file, writes_folder, keeps_owner, has_other_names, free_bytes, .. } = found.access;
    let is_replacement = before.content().is_some() && after.content().is_some();
    let new_attributes = match (&after, is_replacement) {
        (State::Absent, _) => Attributes::default(),
        (State::Link(_), _) => Attributes { owner: wanted.owner.filter(|_| before != after), ..Attributes::default() },
        (_, false) => wanted,
        (_, true) => Attributes {
            mode: wanted.mode.filter(|_| wanted.mode != old.mode),
            owner: wanted.owner.filter(|_| wanted.owner != old.owner),
            ..Attributes::default()
        },
    };
    let in_place = is_replacement && (has_other_names || !writes_folder || !keeps_owner);
    let file = FileRecord {
        path,
        tag,
        before,
        after,
        old_attributes: old,
        new_attributes,
        is_text: false,
        encoding: None,
        in_place,
        drafts_beside: writes_folder,
        new_folders: found.missing_folders,
    };
    let refuse = |why: &str| Failure::new(Code::FileUnusable, format!("{} {why}", file.path));
    let denied = |why: &str| match is_root {
        true => refuse("cannot be written, even by root: its file system is read-only, or it is immutable"),
        false => refuse(why).next("name a user who may, with `as`"),
    };
    let size = file.after.content().map_or(0, |content| content.size);
    let is_kernels = ["/proc/", "/sys/", "/dev/"].iter().any(|root| file.path.starts_with(root));
    match &file.after {
        _ if file.changes_nothing() => Ok(file),
        _ if is_kernels && !file.path.starts_with("/dev/shm/") => {
            Err(refuse("belongs to the kernel, and has no content to keep").next("use a `run` step with an `undo`"))
        }
        _ if is_replacement && !writes_file && (in_place || is_root) => Err(denied("may not be written by this user")),
        _ if !is_replacement && !writes_folder => Err(denied("is in a folder that this user may not write")),
        _ if !is_root && file.new_attributes.mode.is_some_and(|mode| mode & 0o400 == 0) => {
            Err(denied("could not be read with that mode, and so not be put back"))
        }
        State::Absent if !keeps_owner => Err(denied("could not be put back with its owner by this user")),
        _ if is_replacement && !keeps_owner && file.new_attributes.mode.is_some() => {
            Err(denied("has another owner, who alone may set its mode"))
        }
        _ if let Some(free) = free_bytes.filter(|free| *free < size && writes_folder) => Err(Failure::new(
            Code::WriteFailed,
            format!("{} needs {size} bytes, and its disk has {free} free", file.path),
        )),
        _ => Ok(file),
    }
}
