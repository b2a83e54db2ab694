//! Finding a transfer folder in the bastion's SFTP tree.
//!
//! The tree names assets but not their addresses, so a name proves nothing. What proves the host is that its verified
//! shell has just made the folder.

use std::collections::HashMap;
use std::sync::Mutex;

use castellan_actors::Place;
use castellan_policy::Target;
use castellan_policy::files::Staging;
use castellan_system::lock;
use castellan_transport::{Sftp, SftpError};
use futures::future::join_all;

/// The permissions that KoKo shows for a node. Looking into anything else would log in to an asset.
const NODE_MODE: u32 = 0o444;
const MAX_NODES: usize = 5_000;
/// Each listing is a request to JumpServer's core.
const NODES_AT_ONCE: usize = 16;
const MAX_KNOWN: usize = 4_096;

/// The folders that stood for an asset of some name when last seen.
#[derive(Default)]
pub struct Known(Mutex<HashMap<String, Vec<String>>>);

pub struct Finder<'a> {
    sftp: &'a Sftp,
    place: &'a Place,
    known: &'a Known,
    /// As the tree writes it.
    name: String,
}

impl<'a> Finder<'a> {
    pub fn new(sftp: &'a Sftp, place: &'a Place, known: &'a Known) -> Self {
        let name = if let Target::Bastion(name) = Target::parse(&place.host.name) { name } else { &place.host.name };
        Self { sftp, place, known, name: plain(name) }
    }

    /// The folders of the assets that have this host's name. With `may_recall`, those of the last walk will do.
    pub async fn assets(&self, may_recall: bool) -> Result<Vec<String>, SftpError> {
        // A token's login has no tree: `/` is the asset's own folder.
        if self.place.was_entered_by_token() {
            return Ok(vec![String::new()]);
        }
        if let Some(folders) = lock(&self.known.0).get(&self.name).filter(|_| may_recall) {
            return Ok(folders.clone());
        }
        let (mut nodes, mut listed, mut seen) = (vec![String::new()], 0, HashMap::<String, Vec<String>>::new());
        while listed < nodes.len().min(MAX_NODES) {
            let next = nodes[listed..nodes.len().min(listed + NODES_AT_ONCE)].to_vec();
            listed += next.len();
            let listings =
                join_all(next.iter().map(|node| async move { self.sftp.list(&format!("{node}/")).await })).await;
            for (node, listing) in next.iter().zip(listings) {
                let entries = listing
                    .or_else(|error| if matches!(error, SftpError::Lost) { Err(error) } else { Ok(Vec::new()) })?;
                for (name, mode) in entries.into_iter().filter(|(name, _)| name != "." && name != "..") {
                    // An asset with several accounts also looks like a node, once a path has led through it.
                    let (path, is_node) = (format!("{node}/{name}"), mode & 0o777 == NODE_MODE);
                    nodes.extend(is_node.then(|| path.clone()));
                    if !is_node || (!may_recall && plain(&name) == self.name) {
                        seen.entry(plain(&name)).or_default().push(path);
                    }
                }
            }
            // The first of that name is nearly always the one. If not, the caller asks again for all of them.
            if may_recall && seen.contains_key(&self.name) {
                break;
            }
        }
        let (folders, mut known) = (seen.get(&self.name).cloned().unwrap_or_default(), lock(&self.known.0));
        if known.len() + seen.len() > MAX_KNOWN {
            known.clear();
        }
        known.extend(seen.into_iter().take(MAX_KNOWN));
        Ok(folders)
    }

    /// The path by which SFTP reaches the file of `staging`, if one of `assets` has its folder.
    pub async fn locate(&self, assets: &[String], staging: &Staging) -> Result<Option<String>, SftpError> {
        let account = self.place.account_name().filter(|_| !self.place.was_entered_by_token());
        let account = account.map(|name| format!("/{}", name.replace('/', "_")));
        // The account has a folder only if several of the asset's accounts can use SFTP.
        let accounts = Vec::from_iter(account.into_iter().chain([String::new()]));
        let roots = Vec::from_iter([""].into_iter().chain(Some(staging.root()).filter(|root| root.starts_with('/'))));
        for asset in assets {
            let below = |account| roots.iter().map(move |root| format!("{asset}{account}{root}/{}", staging.folder()));
            let paths: Vec<String> = accounts.iter().flat_map(below).collect();
            for path in paths {
                match self.sftp.exists(&path).await {
                    Ok(()) => return Ok(Some(format!("{path}/{}", staging.name()))),
                    Err(SftpError::Lost) => return Err(SftpError::Lost),
                    Err(_) => {}
                }
            }
        }
        Ok(None)
    }
}

/// The tree writes `_` for `/`, and adds some to a name that it has already. The menu writes `_` for a space.
fn plain(name: &str) -> String {
    name.replace(['/', ' '], "_").trim_end_matches('_').to_owned()
}
