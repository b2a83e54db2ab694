//! KoKo's SFTP connection to one account of one asset, and what it makes of each operation there.

use std::sync::Arc;

use russh_sftp::protocol::{
    Close, File, FileAttributes, FileType, Init, MkDir, Open, OpenDir, OpenFlags, Packet, Read, ReadDir, ReadLink,
    RealPath, Remove, Rename, RmDir, Stat, Symlink, Write,
};

use super::refusal::{Outcome, Refusal};
use super::tree::{Login, absolute, components, unix_time};
use crate::host::Disk;
use crate::koko::entry::dial_wait;
use crate::state::Shared;
use crate::{Account, Asset, Fault, FileLogEntry, FileOperation};

/// The most that KoKo reads or writes with one request. A longer read is answered short.
pub(super) const BLOCK: usize = 32 * 1024;

pub(super) struct AssetSession<'a> {
    shared: &'a Shared,
    asset: &'a Asset,
    account: &'a Account,
    root: String,
    /// `None` once the session has ended. KoKo does not connect again on the same channel.
    disk: Option<Disk>,
}

impl<'a> AssetSession<'a> {
    /// KoKo tells the client nothing of why this failed.
    pub async fn connect(shared: &'a Arc<Shared>, login: Login) -> Option<Self> {
        let asset = &shared.settings.assets[login.asset];
        let account = &asset.accounts[login.account];
        let fault = shared.state().faults[login.asset];
        if asset.login_review || fault == Some(Fault::AclReject) {
            return None;
        }
        dial_wait(&shared.settings, fault).await;
        if fault.is_some() || account.asked_password.is_some() {
            return None;
        }
        let (lab, user) = (shared.clone(), account.username.clone());
        let open = move || lab.hosts.open_disk(login.asset, &lab.settings.assets[login.asset], &user);
        let disk = tokio::task::spawn_blocking(open).await.ok()?.ok()?;
        let mut session = Self { shared, asset, account, root: String::new(), disk: Some(disk) };
        session.ask(Packet::Init(Init::default())).await.ok()?;
        let home = session.ask_name(Packet::RealPath(RealPath { id: 0, path: ".".into() })).await.ok()?;
        session.root = absolute(&match asset.sftp_root.to_lowercase().as_str() {
            "" | "~" | "home" => home,
            _ => {
                let root = asset.sftp_root.replace("${ACCOUNT}", &account.username);
                root.replace("${USER}", &shared.settings.user.name).replace("${HOME}", &home)
            }
        });
        Some(session)
    }

    pub fn end(&mut self) {
        self.disk = None;
    }

    pub fn has_ended(&self) -> bool {
        self.disk.is_none()
    }

    pub fn real_path(&self, relative: &str) -> String {
        absolute(&format!("{}/{relative}", self.root))
    }

    async fn ask(&mut self, request: Packet) -> Outcome<Packet> {
        let reply = self.disk.as_mut().ok_or(Refusal::ConnectionLost)?.ask(request).await;
        Refusal::check(reply.inspect_err(|_| self.end()).or(Err(Refusal::ConnectionLost))?)
    }

    async fn ask_handle(&mut self, request: Packet) -> Outcome<String> {
        let Packet::Handle(reply) = self.ask(request).await? else { return Err(Refusal::ConnectionLost) };
        Ok(reply.handle)
    }

    async fn ask_name(&mut self, request: Packet) -> Outcome<String> {
        let Packet::Name(mut reply) = self.ask(request).await? else { return Err(Refusal::ConnectionLost) };
        reply.files.pop().map(|file| file.filename).ok_or(Refusal::ConnectionLost)
    }

    fn log<T>(&self, operation: FileOperation, path: String, outcome: Outcome<T>) -> Outcome<T> {
        let (asset, account) = (self.asset.name.clone(), self.account.username.clone());
        let entry = FileLogEntry { operation, asset, account, path, success: outcome.is_ok() };
        self.shared.update(|state| state.file_log.push(entry));
        outcome
    }

    /// Follows symbolic links.
    pub async fn stat(&mut self, path: &str) -> Outcome<FileAttributes> {
        let reply = self.ask(Packet::Stat(Stat { id: 0, path: path.into() })).await?;
        let Packet::Attrs(reply) = reply else { return Err(Refusal::ConnectionLost) };
        Ok(self.shown(reply.attrs))
    }

    /// KoKo shows the modification time for both times, and tells root that every folder is open to all.
    fn shown(&self, attrs: FileAttributes) -> FileAttributes {
        let added = if self.account.username == "root" && attrs.file_type() == FileType::Dir { 0o777 } else { 0 };
        FileAttributes { permissions: attrs.permissions.map(|mode| mode | added), atime: attrs.mtime, ..attrs }
    }

    async fn entries(&mut self, path: &str) -> Outcome<Vec<File>> {
        let handle = self.ask_handle(Packet::OpenDir(OpenDir { id: 0, path: path.into() })).await?;
        let mut files = Vec::new();
        while let Ok(Packet::Name(batch)) = self.ask(Packet::ReadDir(ReadDir { id: 0, handle: handle.clone() })).await {
            files.extend(batch.files.into_iter().filter(|file| !matches!(file.filename.as_str(), "." | "..")));
        }
        self.close(handle).await.map(|()| files)
    }

    /// Shows a symbolic link as what it leads to, under that name, and leaves out a broken one.
    pub async fn list(&mut self, path: &str) -> Outcome<Vec<File>> {
        let mut listed = Vec::new();
        for File { filename, attrs, .. } in self.entries(path).await? {
            if filename.starts_with('.') && !self.shared.settings.lists_dot_files {
                continue;
            }
            let attrs = match attrs.file_type() {
                FileType::Symlink => self.stat(&format!("{path}/{filename}")).await.ok(),
                _ => Some(self.shown(attrs)),
            };
            listed.extend(attrs.map(|attrs| File::new(filename, attrs)));
        }
        Ok(listed)
    }

    pub async fn read_link(&mut self, path: String) -> Outcome<String> {
        self.ask_name(Packet::ReadLink(ReadLink { id: 0, path })).await
    }

    pub async fn open(&mut self, path: String) -> Outcome<String> {
        self.open_logged(FileOperation::Download, path, OpenFlags::READ).await
    }

    /// Truncates, whatever the client asked for.
    pub async fn create(&mut self, mut path: String) -> Outcome<String> {
        while self.must_avoid(&path).await {
            let extension = path.rfind(['.', '/']).filter(|&at| path[at..].starts_with('.'));
            path.insert_str(extension.unwrap_or(path.len()), &format!("_duplicate_{}", unix_time()));
        }
        let flags = OpenFlags::READ | OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::TRUNCATE;
        self.open_logged(FileOperation::Upload, path, flags).await
    }

    async fn must_avoid(&mut self, path: &str) -> bool {
        self.shared.settings.renames_duplicates && self.stat(path).await.is_ok()
    }

    async fn open_logged(&mut self, operation: FileOperation, path: String, pflags: OpenFlags) -> Outcome<String> {
        let open = Open { id: 0, filename: path.clone(), pflags, attrs: FileAttributes::empty() };
        let outcome = self.ask_handle(Packet::Open(open)).await;
        self.log(operation, path, outcome)
    }

    pub async fn read(&mut self, handle: String, offset: u64, length: usize) -> Outcome<Vec<u8>> {
        let reply = self.ask(Packet::Read(Read { id: 0, handle, offset, len: length.min(BLOCK) as u32 })).await?;
        let Packet::Data(reply) = reply else { return Err(Refusal::ConnectionLost) };
        Ok(reply.data)
    }

    pub async fn write(&mut self, handle: &str, mut offset: u64, data: &[u8]) -> Outcome<()> {
        for block in data.chunks(BLOCK) {
            self.ask(Packet::Write(Write { id: 0, handle: handle.into(), offset, data: block.into() })).await?;
            offset = offset.saturating_add(block.len() as u64);
        }
        Ok(())
    }

    pub async fn close(&mut self, handle: String) -> Outcome<()> {
        self.ask(Packet::Close(Close { id: 0, handle })).await.map(drop)
    }

    /// Makes the parents too, and succeeds on a folder that exists.
    pub async fn make_folder(&mut self, mut path: String) -> Outcome<()> {
        while self.must_avoid(&path).await {
            path += &format!("_duplicate__{}", unix_time());
        }
        let outcome = self.make_each_folder(&path).await;
        self.log(FileOperation::Mkdir, path, outcome)
    }

    async fn make_each_folder(&mut self, path: &str) -> Outcome<()> {
        let mut folder = String::new();
        for name in components(path) {
            folder = format!("{folder}/{name}");
            match self.stat(&folder).await {
                Ok(attrs) if attrs.file_type() == FileType::Dir => {}
                Ok(_) => return Err(Refusal::Failed(format!("mkdir {folder}: not a directory"))),
                Err(_) => {
                    let request = MkDir { id: 0, path: folder.clone(), attrs: FileAttributes::empty() };
                    self.ask(Packet::MkDir(request)).await?;
                }
            }
        }
        Ok(())
    }

    /// Also removes an empty folder.
    pub async fn remove(&mut self, path: String) -> Outcome<()> {
        let mut outcome = self.ask(Packet::Remove(Remove { id: 0, filename: path.clone() })).await;
        if outcome.is_err() && self.stat(&path).await.is_ok_and(|attrs| attrs.file_type() == FileType::Dir) {
            outcome = self.ask(Packet::RmDir(RmDir { id: 0, path: path.clone() })).await;
        }
        self.log(FileOperation::Delete, path, outcome.map(drop))
    }

    /// Removes the contents too.
    pub async fn remove_folder(&mut self, path: String) -> Outcome<()> {
        if path == self.root {
            return Err(Refusal::Forbidden);
        }
        let outcome = self.remove_tree(&path).await;
        self.log(FileOperation::Rmdir, path, outcome)
    }

    async fn remove_tree(&mut self, top: &str) -> Outcome<()> {
        let (mut unread, mut emptied) = (vec![top.to_owned()], Vec::new());
        while let Some(folder) = unread.pop() {
            for entry in self.entries(&folder).await? {
                let path = format!("{folder}/{}", entry.filename);
                match entry.attrs.file_type() {
                    FileType::Dir => unread.push(path),
                    _ => drop(self.ask(Packet::Remove(Remove { id: 0, filename: path })).await?),
                }
            }
            emptied.push(folder);
        }
        for path in emptied.into_iter().rev() {
            self.ask(Packet::RmDir(RmDir { id: 0, path })).await?;
        }
        Ok(())
    }

    /// Fails if the new name is taken.
    pub async fn rename(&mut self, oldpath: String, newpath: String) -> Outcome<()> {
        let both = format!("{oldpath}=>{newpath}");
        let outcome = self.ask(Packet::Rename(Rename { id: 0, oldpath, newpath })).await;
        self.log(FileOperation::Rename, both, outcome.map(drop))
    }

    pub async fn symlink(&mut self, target: String, link: String) -> Outcome<()> {
        let both = format!("{target}=>{link}");
        // OpenSSH takes the target first, against the fields' names.
        let outcome = self.ask(Packet::Symlink(Symlink { id: 0, linkpath: target, targetpath: link })).await;
        self.log(FileOperation::Symlink, both, outcome.map(drop))
    }
}
