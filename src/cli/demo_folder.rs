//! The folder in which a demo that repairs keeps its shop and its record, when `--data-dir` is given.
//!
//! It lies inside the named directory and is never that directory itself, which may be the one of real hosts. A grant or
//! a kept rule that was given in the demo must not hold for those.

use std::io;
use std::path::Path;

use castellan_system::folder;

use crate::config::Flags;

const FOLDER: &str = "demo";
/// It marks the folder, and keeps commands such as `history` from reading the user's own configuration.
const CONFIG: &str = "demo-config.json";
pub const NO_RECORD: &str =
    "the demo keeps a record only when it is started with --practice and --data-dir; name the same directory here";

/// Makes the folder in a data directory.
#[cfg_attr(not(unix), allow(dead_code))]
pub fn create(data_dir: &Path) -> io::Result<()> {
    let own = data_dir.join(FOLDER);
    folder::create_private(&own)?;
    std::fs::write(own.join(CONFIG), "{\"timeZone\": \"UTC\"}\n")
}

/// The same flags, with the demo's folder as the data directory if the named one has such a folder, or is one.
pub fn enter(flags: Flags) -> Flags {
    let mut candidates = flags.data_dir.iter().flat_map(|named| [named.clone(), named.join(FOLDER)]);
    match candidates.find(|folder| is_own(folder)) {
        Some(own) => Flags { config: flags.config.clone().or(Some(own.join(CONFIG))), data_dir: Some(own), ..flags },
        None => flags,
    }
}

pub fn is_in(flags: &Flags) -> bool {
    flags.data_dir.as_deref().is_some_and(is_own)
}

fn is_own(folder: &Path) -> bool {
    folder.join(CONFIG).is_file()
}
