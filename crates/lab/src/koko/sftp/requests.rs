//! Answers one channel's SFTP requests: finds the asset, checks the permission and keeps the handles.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use russh_sftp::protocol::{
    Attrs, Data, Extended, File, FileAttributes, Handle, Name, OpenFlags, Packet, StatusCode, Version,
};

use super::asset_session::{AssetSession, BLOCK};
use super::refusal::{Outcome, Refusal};
use super::tree::{Login, Place, Tree, absolute};
use crate::Asset;
use crate::state::Shared;

const POSIX_RENAME: &str = "posix-rename@openssh.com";
const HARD_LINK: &str = "hardlink@openssh.com";
/// KoKo announces these, though none does what its name says.
const EXTENSIONS: [(&str, &str); 3] = [(HARD_LINK, "1"), (POSIX_RENAME, "1"), ("statvfs@openssh.com", "2")];
const NAMES_IN_A_REPLY: usize = 100;
const MOST_HANDLES: usize = 1024;

/// Says whether the user may do something on an asset.
type Permission = fn(&Asset) -> bool;
const CONNECT: Permission = |_| true;
const UPLOAD: Permission = |asset| asset.upload;
const DOWNLOAD: Permission = |asset| asset.download;
const DELETE: Permission = |asset| asset.delete;

enum Opened {
    File {
        login: Login,
        handle_on_asset: String,
        writes: bool,
    },
    /// The entries that have not been sent yet.
    Folder(Vec<File>),
}

pub(super) struct Requests<'a> {
    shared: &'a Arc<Shared>,
    tree: Tree<'a>,
    sessions: HashMap<Login, AssetSession<'a>>,
    /// By handle, with the path that the client gave.
    opened: HashMap<String, (String, Opened)>,
    last_handle: u64,
}

impl<'a> Requests<'a> {
    pub fn new(shared: &'a Arc<Shared>, tree: Tree<'a>) -> Self {
        Self { shared, tree, sessions: HashMap::new(), opened: HashMap::new(), last_handle: 0 }
    }

    pub fn end_sessions(&mut self) {
        self.sessions.values_mut().for_each(AssetSession::end);
    }

    pub fn is_open(&self, handle: &str) -> bool {
        self.opened.contains_key(handle)
    }

    pub async fn answer(&mut self, request: Packet) -> Packet {
        let id = request.get_request_id();
        self.carry_out(id, request).await.unwrap_or_else(|refusal| refusal.into_packet(id))
    }

    async fn carry_out(&mut self, id: u32, request: Packet) -> Outcome<Packet> {
        let name = |path: String| {
            let file = File { filename: path.clone(), longname: path, attrs: FileAttributes::empty() };
            Ok(Name { id, files: vec![file] }.into())
        };
        match request {
            Packet::Init(_) => {
                let extensions = EXTENSIONS.map(|(name, version)| (name.into(), version.into())).into();
                return Ok(Version { extensions, ..Version::new() }.into());
            }
            Packet::RealPath(real) => return name(absolute(&real.path)),
            Packet::ReadLink(link) => {
                if matches!(self.tree.find(&link.path)?, Place::Node(0) | Place::Asset(_)) {
                    return Err(Refusal::Unsupported);
                }
                let (session, path) = self.reach(&link.path, CONNECT).await?;
                return name(session.read_link(path).await?);
            }
            Packet::Stat(stat) => return self.stat(id, &stat.path).await,
            Packet::Lstat(stat) => return self.stat(id, &stat.path).await,
            // By name, so it need not describe the file that is open.
            Packet::Fstat(stat) => return self.stat(id, &self.path_of(&stat.handle)?).await,
            Packet::Open(open) => return self.open(id, open.filename, open.pflags).await,
            Packet::OpenDir(folder) => return self.open_folder(id, folder.path).await,
            Packet::ReadDir(list) => return self.next_names(id, &list.handle),
            Packet::Read(read) => {
                let buffer = vec![0; BLOCK.min(read.len as usize)];
                return self.transfer(id, &read.handle, read.offset, buffer).await;
            }
            Packet::Write(write) => return self.transfer(id, &write.handle, write.offset, write.data).await,
            Packet::Close(close) => {
                // KoKo answers before it closes the file on the asset, so a failure there is not reported.
                if let Ok((session, handle, _)) = self.file(&close.handle) {
                    let _ = session.close(handle).await;
                }
                self.opened.remove(&close.handle).ok_or(Refusal::BadHandle)?;
            }
            Packet::SetStat(_) => {}
            Packet::FSetStat(set) => drop(self.path_of(&set.handle)?),
            Packet::MkDir(folder) => {
                let (session, path) = self.reach(&folder.path, UPLOAD).await?;
                session.make_folder(path).await?;
            }
            Packet::Remove(remove) => {
                let (session, path) = self.reach(&remove.filename, DELETE).await?;
                session.remove(path).await?;
            }
            Packet::RmDir(folder) => {
                let (session, path) = self.reach(&folder.path, DELETE).await?;
                session.remove_folder(path).await?;
            }
            Packet::Rename(rename) => self.rename(&rename.oldpath, &rename.newpath).await?,
            Packet::Symlink(link) => {
                let (session, target, link) = self
                    .reach_both(&link.linkpath, &link.targetpath, Refusal::Forbidden, Refusal::NoSuchAccount)
                    .await?;
                session.symlink(target, link).await?;
            }
            Packet::Extended(Extended { request, data, .. }) if request == POSIX_RENAME => {
                let paths = russh_sftp::de::from_bytes(&mut Bytes::from(data));
                let (old, new): (String, String) = paths.map_err(|error| Refusal::Failed(error.to_string()))?;
                self.rename(&old, &new).await?;
            }
            Packet::Extended(extended) if extended.request == HARD_LINK => {}
            _ => return Err(Refusal::Unsupported),
        }
        Ok(Packet::status(id, StatusCode::Ok, "", ""))
    }

    /// Connects at the first use of an asset and account on this channel.
    async fn session(&mut self, login: Login, is_allowed: Permission) -> Outcome<&mut AssetSession<'a>> {
        if !is_allowed(&self.shared.settings.assets[login.asset]) {
            return Err(Refusal::Forbidden);
        }
        let session = match self.sessions.entry(login) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(AssetSession::connect(self.shared, login).await.ok_or(Refusal::ConnectionLost)?)
            }
        };
        if session.has_ended() { Err(Refusal::ConnectionLost) } else { Ok(session) }
    }

    /// The session that `path` leads to, and the path on its asset.
    async fn reach(&mut self, path: &str, is_allowed: Permission) -> Outcome<(&mut AssetSession<'a>, String)> {
        let (login, relative) = self.tree.find_inside(path)?;
        let session = self.session(login, is_allowed).await?;
        let path = session.real_path(&relative);
        Ok((session, path))
    }

    /// The same for two paths, which must lead to one session.
    async fn reach_both(
        &mut self,
        first: &str,
        second: &str,
        two_assets: Refusal,
        two_accounts: Refusal,
    ) -> Outcome<(&mut AssetSession<'a>, String, String)> {
        match (self.tree.find_inside(first), self.tree.find_inside(second)) {
            (Ok((login, first)), Ok((other, second))) if login == other => {
                let session = self.session(login, UPLOAD).await?;
                let (first, second) = (session.real_path(&first), session.real_path(&second));
                Ok((session, first, second))
            }
            (Ok((login, _)), Ok((other, _))) if login.asset == other.asset => Err(two_accounts),
            _ => Err(two_assets),
        }
    }

    async fn rename(&mut self, old: &str, new: &str) -> Outcome<()> {
        let (session, old, new) = self.reach_both(old, new, Refusal::Unsupported, Refusal::NotFound).await?;
        session.rename(old, new).await
    }

    async fn stat(&mut self, id: u32, path: &str) -> Outcome<Packet> {
        let attrs = match self.tree.find(path)? {
            Place::Node(_) => Tree::node_attributes(),
            Place::Asset(asset) => self.tree.asset_attributes(asset),
            Place::Inside(..) => {
                let (session, path) = self.reach(path, CONNECT).await?;
                session.stat(&path).await?
            }
        };
        Ok(Attrs { id, attrs }.into())
    }

    async fn open(&mut self, id: u32, path: String, flags: OpenFlags) -> Outcome<Packet> {
        let handle = self.next_handle()?;
        let writes = flags.intersects(OpenFlags::WRITE | OpenFlags::APPEND | OpenFlags::CREATE | OpenFlags::TRUNCATE);
        if !writes && !flags.contains(OpenFlags::READ) {
            return Err(Refusal::Failed("bad file flags".into()));
        }
        let (login, _) = self.tree.find_inside(&path)?;
        let (session, real) = self.reach(&path, if writes { UPLOAD } else { DOWNLOAD }).await?;
        let handle_on_asset = if writes { session.create(real).await? } else { session.open(real).await? };
        self.opened.insert(handle.clone(), (path, Opened::File { login, handle_on_asset, writes }));
        Ok(Handle { id, handle }.into())
    }

    async fn open_folder(&mut self, id: u32, path: String) -> Outcome<Packet> {
        let handle = self.next_handle()?;
        let files = match self.tree.find(&path)? {
            Place::Node(node) => self.tree.list_node(node),
            Place::Asset(asset) if self.tree.sole_login(asset).is_none() => self.tree.list_accounts(asset),
            Place::Asset(_) | Place::Inside(..) => {
                let (session, path) = self.reach(&path, CONNECT).await?;
                session.list(&path).await?
            }
        };
        self.opened.insert(handle.clone(), (path, Opened::Folder(files)));
        Ok(Handle { id, handle }.into())
    }

    /// The way in which the file was opened decides between reading and writing, whichever the client asked for.
    /// So a read of a file that is open for writing fills that range with zeros.
    async fn transfer(&mut self, id: u32, handle: &str, offset: u64, data: Vec<u8>) -> Outcome<Packet> {
        let (session, handle, writes) = self.file(handle)?;
        if writes {
            session.write(&handle, offset, &data).await?;
            return Ok(Packet::status(id, StatusCode::Ok, "", ""));
        }
        let data = if data.is_empty() { data } else { session.read(handle, offset, data.len()).await? };
        Ok(Data { id, data }.into())
    }

    /// Handles count up from 1, and an open that fails uses one too.
    fn next_handle(&mut self) -> Outcome<String> {
        if self.opened.len() >= MOST_HANDLES {
            return Err(Refusal::Failed(format!("the lab allows {MOST_HANDLES} open handles")));
        }
        self.last_handle += 1;
        Ok(self.last_handle.to_string())
    }

    fn next_names(&mut self, id: u32, handle: &str) -> Outcome<Packet> {
        let Some((_, Opened::Folder(unsent))) = self.opened.get_mut(handle) else { return Err(Refusal::BadHandle) };
        let files: Vec<File> = unsent.drain(..unsent.len().min(NAMES_IN_A_REPLY)).collect();
        if files.is_empty() { Err(Refusal::EndOfFile) } else { Ok(Name { id, files }.into()) }
    }

    fn path_of(&self, handle: &str) -> Outcome<String> {
        self.opened.get(handle).map(|(path, _)| path.clone()).ok_or(Refusal::BadHandle)
    }

    /// An open file's session, its handle there, and whether it was opened for writing.
    fn file(&mut self, handle: &str) -> Outcome<(&mut AssetSession<'a>, String, bool)> {
        let Some((_, Opened::File { login, handle_on_asset, writes })) = self.opened.get(handle) else {
            return Err(Refusal::BadHandle);
        };
        Ok((self.sessions.get_mut(login).ok_or(Refusal::BadHandle)?, handle_on_asset.clone(), *writes))
    }
}
