//! This machine's files, served as OpenSSH's `sftp-server` would serve them, so that a plain asset needs no package.

use std::collections::HashMap;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::PathBuf;
use std::{fs, io};

use russh_sftp::protocol::{Attrs, Data, File, FileAttributes, Handle, Name, Packet, StatusCode, Version};
use rustix::fs::OFlags;
use rustix::io::Errno;

enum Opened {
    File(fs::File),
    /// The entries that have not been sent yet.
    Folder(Vec<File>),
}

pub(super) struct LocalDisk {
    home: PathBuf,
    opened: HashMap<String, Opened>,
    last_handle: u64,
}

impl LocalDisk {
    pub fn new(home: PathBuf) -> Self {
        Self { home, opened: HashMap::new(), last_handle: 0 }
    }

    /// Knows only the requests that the bastion sends, whose paths are absolute.
    pub fn answer(&mut self, request: Packet) -> Packet {
        let id = request.get_request_id();
        self.carry_out(id, request).unwrap_or_else(|error| Packet::error(id, status_code(&error)))
    }

    fn carry_out(&mut self, id: u32, request: Packet) -> io::Result<Packet> {
        let status = |code| Packet::error(id, code);
        let done = |()| status(StatusCode::Ok);
        let path = |path: PathBuf| Packet::Name(Name { id, files: vec![File::dummy(path.to_string_lossy())] });
        Ok(match request {
            Packet::Init(_) => Version::new().into(),
            Packet::RealPath(real) => path(self.home.join(real.path).canonicalize()?),
            Packet::ReadLink(link) => path(fs::read_link(link.path)?),
            Packet::Stat(stat) => Attrs { id, attrs: attributes(&fs::metadata(stat.path)?) }.into(),
            Packet::Open(open) => {
                // Opening a FIFO must not stop the runtime's thread.
                let at_once = OFlags::NONBLOCK.bits().cast_signed();
                let file = fs::OpenOptions::from(open.pflags).custom_flags(at_once).open(open.filename)?;
                self.keep(id, Opened::File(file))
            }
            Packet::OpenDir(folder) => {
                let describe = |entry: fs::DirEntry| {
                    Some(File::new(entry.file_name().to_string_lossy(), attributes(&entry.metadata().ok()?)))
                };
                self.keep(id, Opened::Folder(fs::read_dir(folder.path)?.flatten().filter_map(describe).collect()))
            }
            Packet::ReadDir(list) => match self.opened.get_mut(&list.handle) {
                Some(Opened::Folder(files)) if !files.is_empty() => Name { id, files: std::mem::take(files) }.into(),
                _ => status(StatusCode::Eof),
            },
            Packet::Read(read) => {
                let mut data = vec![0; read.len as usize];
                let count = self.file(&read.handle)?.read_at(&mut data, read.offset)?;
                data.truncate(count);
                if count == 0 { status(StatusCode::Eof) } else { Data { id, data }.into() }
            }
            Packet::Write(write) => self.file(&write.handle)?.write_all_at(&write.data, write.offset).map(done)?,
            Packet::Close(close) => self.opened.remove(&close.handle).map(drop).map(done).ok_or(Errno::BADF)?,
            Packet::Remove(remove) => fs::remove_file(remove.filename).map(done)?,
            Packet::MkDir(folder) => fs::create_dir(folder.path).map(done)?,
            Packet::RmDir(folder) => fs::remove_dir(folder.path).map(done)?,
            Packet::Rename(rename) => {
                fs::symlink_metadata(&rename.oldpath)?;
                if fs::symlink_metadata(&rename.newpath).is_ok() {
                    return Err(Errno::EXIST.into());
                }
                fs::rename(rename.oldpath, rename.newpath).map(done)?
            }
            // OpenSSH takes the target first, against the fields' names.
            Packet::Symlink(link) => symlink(link.linkpath, link.targetpath).map(done)?,
            _ => status(StatusCode::OpUnsupported),
        })
    }

    fn keep(&mut self, id: u32, opened: Opened) -> Packet {
        self.last_handle += 1;
        let handle = self.last_handle.to_string();
        self.opened.insert(handle.clone(), opened);
        Handle { id, handle }.into()
    }

    fn file(&self, handle: &str) -> io::Result<&fs::File> {
        match self.opened.get(handle) {
            Some(Opened::File(file)) => Ok(file),
            _ => Err(Errno::BADF.into()),
        }
    }
}

/// The library's own conversion marks whatever is not a folder as a regular file.
fn attributes(metadata: &fs::Metadata) -> FileAttributes {
    FileAttributes { permissions: Some(metadata.mode()), ..metadata.into() }
}

fn status_code(error: &io::Error) -> StatusCode {
    match Errno::from_io_error(error) {
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => StatusCode::NoSuchFile,
        Some(Errno::PERM | Errno::ACCESS) => StatusCode::PermissionDenied,
        Some(Errno::NAMETOOLONG | Errno::INVAL) => StatusCode::BadMessage,
        _ => StatusCode::Failure,
    }
}
