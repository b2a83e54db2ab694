//! The folders that KoKo makes up: nodes, assets and accounts.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{SystemTime, UNIX_EPOCH};

use russh_sftp::protocol::{File, FileAttributes, FileMode};

use super::refusal::{Outcome, Refusal};
use crate::state::Shared;
use crate::token::TokenLogin;
use crate::{Account, Fault};

const NODE_MODE: u32 = 0o444;
const ASSET_MODE: u32 = 0o644;
const ACCOUNT_MODE: u32 = 0o755;

/// An account on an asset, as indices into the lab's assets and that asset's accounts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Login {
    pub asset: usize,
    pub account: usize,
}

#[derive(Clone, Copy)]
enum Folder {
    /// An index into [`Tree::nodes`].
    Node(usize),
    Asset(usize),
}

/// Where a path leads.
pub(super) enum Place {
    Node(usize),
    /// The asset's own folder.
    Asset(usize),
    /// A path relative to the login's SFTP root.
    Inside(Login, String),
}

pub(super) struct Tree<'a> {
    shared: &'a Shared,
    /// The contents of `/`, of `/Default`, and of each node below that.
    nodes: Vec<BTreeMap<String, Folder>>,
    /// The assets that a path has led to. Only then does KoKo ask for their accounts.
    visited: HashSet<usize>,
    /// After a login by token there are no made-up folders: `/` is this login's SFTP root.
    token: Option<Login>,
}

impl<'a> Tree<'a> {
    pub fn new(shared: &'a Shared, token: Option<&TokenLogin>) -> Self {
        let assets = &shared.settings.assets;
        let assets_in = |node: Option<&'a str>| {
            let members =
                assets.iter().enumerate().filter(move |(_, asset)| asset.sftp && asset.node.as_deref() == node);
            members.map(|(index, asset)| (asset.name.as_str(), Folder::Asset(index)))
        };
        let names: BTreeSet<&str> = assets.iter().filter_map(|asset| asset.node.as_deref()).collect();
        let subnodes = names.iter().copied().zip((2..).map(Folder::Node));
        let mut nodes = vec![named([("Default", Folder::Node(1))]), named(subnodes.chain(assets_in(None)))];
        nodes.extend(names.iter().map(|&name| named(assets_in(Some(name)))));
        let token = token.map(|token| Login { asset: token.asset, account: token.account });
        Self { shared, nodes, visited: HashSet::new(), token }
    }

    pub fn find(&mut self, path: &str) -> Outcome<Place> {
        if let Some(login) = self.token {
            let has_sftp = self.shared.settings.assets[login.asset].sftp;
            return has_sftp.then(|| Place::Inside(login, components(path).join("/"))).ok_or(Refusal::NoSuchAsset);
        }
        let mut parts = components(path).into_iter();
        let mut node = 0;
        let asset = loop {
            let Some(name) = parts.next() else { return Ok(Place::Node(node)) };
            match *self.nodes[node].get(name).ok_or(Refusal::NoSuchAsset)? {
                Folder::Node(inner) => node = inner,
                Folder::Asset(asset) => break asset,
            }
        };
        self.visited.insert(asset);
        let (login, rest) = match (parts.as_slice(), self.sole_login(asset)) {
            ([], _) => return Ok(Place::Asset(asset)),
            (rest, Some(login)) => (login, rest),
            ([name, rest @ ..], None) => (*self.logins(asset).get(*name).ok_or(Refusal::NoSuchAccount)?, rest),
        };
        Ok(Place::Inside(login, rest.join("/")))
    }

    /// As [`Self::find`], for a request that only a file or folder on an asset can meet.
    pub fn find_inside(&mut self, path: &str) -> Outcome<(Login, String)> {
        match self.find(path)? {
            Place::Node(0) => Err(Refusal::Forbidden),
            Place::Node(_) => Err(Refusal::NoSuchAsset),
            Place::Asset(asset) => Ok((self.sole_login(asset).ok_or(Refusal::Forbidden)?, String::new())),
            Place::Inside(login, rest) => Ok((login, rest)),
        }
    }

    /// An asset with one account has no account folders.
    pub fn sole_login(&self, asset: usize) -> Option<Login> {
        let logins = self.logins(asset);
        logins.values().next().copied().filter(|_| logins.len() == 1)
    }

    fn logins(&self, asset: usize) -> BTreeMap<String, Login> {
        let has_accounts = self.shared.state().faults[asset] != Some(Fault::NoAccount);
        let accounts = self.shared.settings.assets[asset].accounts.iter().enumerate();
        let usable = accounts.filter(|(_, account)| has_accounts && account.username != Account::MANUAL_USERNAME);
        named(usable.map(|(index, account)| (account.name.as_str(), Login { asset, account: index })))
    }

    /// KoKo lists in no fixed order. Here it is backwards, so that a client cannot count on a sorted list.
    pub fn list_node(&self, node: usize) -> Vec<File> {
        let describe = |(name, folder): (&String, &Folder)| match *folder {
            Folder::Node(_) => File::new(name, Self::node_attributes()),
            Folder::Asset(asset) => File::new(name, self.asset_attributes(asset)),
        };
        self.nodes[node].iter().rev().map(describe).collect()
    }

    pub fn list_accounts(&self, asset: usize) -> Vec<File> {
        self.logins(asset).keys().rev().map(|name| File::new(name, folder_attributes(ACCOUNT_MODE))).collect()
    }

    pub fn node_attributes() -> FileAttributes {
        folder_attributes(NODE_MODE)
    }

    /// Once KoKo knows that an asset has several accounts, its folder looks like a node's.
    pub fn asset_attributes(&self, asset: usize) -> FileAttributes {
        let has_several = self.visited.contains(&asset) && self.logins(asset).len() > 1;
        folder_attributes(if has_several { NODE_MODE } else { ASSET_MODE })
    }
}

/// The names in a path, with `.` and `..` resolved as text.
pub(super) fn components(path: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names
}

pub(super) fn absolute(path: &str) -> String {
    format!("/{}", components(path).join("/"))
}

pub(super) fn unix_time() -> u32 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs() as u32)
}

/// Gives each item its folder name: `/` becomes `_`, and a name that is taken gets `_` appended.
fn named<'a, T>(items: impl IntoIterator<Item = (&'a str, T)>) -> BTreeMap<String, T> {
    let mut folders = BTreeMap::new();
    for (name, item) in items {
        let mut name = name.replace('/', "_");
        while folders.contains_key(&name) {
            name.push('_');
        }
        folders.insert(name, item);
    }
    folders
}

fn folder_attributes(mode: u32) -> FileAttributes {
    let now = Some(unix_time());
    FileAttributes { permissions: Some(FileMode::DIR.bits() | mode), atime: now, mtime: now, ..FileAttributes::dummy() }
}
