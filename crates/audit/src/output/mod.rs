//! What commands printed, kept in files beside the log. A record names the place of its output and holds its hash.

mod pack;
mod read;
mod segment;
mod store;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use pack::{MAX_KEPT_CHARS, Packed, Packer, Transcript};
pub(crate) use read::OutputReader;
pub use read::OutputState;
pub use segment::output_folder;
pub use store::Keeping;
pub(crate) use store::OutputStore;

/// A record's `output`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputRef {
    pub file: String,
    pub offset: u64,
    pub length: u64,
    pub gzip: bool,
    pub lines: u64,
    /// Of the `length` stored bytes.
    pub sha256: String,
}

/// A record's output on its way to the disk.
#[derive(Debug, Clone, Default)]
pub enum Output {
    #[default]
    None,
    Packed(Packed),
    Kept(OutputRef),
    /// Why it could not be kept.
    Lost(String),
}
