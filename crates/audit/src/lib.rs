//! The audit log: JSON Lines under a SHA-256 chain, shared by every process that uses the path.
//!
//! A server has one [`LogWriter`]. The readers block, take no lock, and never load the whole file.

mod adopt;
mod archive;
mod chain;
pub mod history;
mod lines;
mod log;
mod losses;
mod names;
mod output;
mod read;
mod record;
#[cfg(test)]
mod tests;
mod verification;
mod verify;
mod writer;

pub use adopt::{AdoptError, Adopted, adopt};
pub use archive::Archived;
pub use losses::{Losses, Lost};
pub use names::{AuditOperation, AuditResult};
pub use output::{Keeping, MAX_KEPT_CHARS, Output, OutputRef, OutputState, Packed, Packer, Transcript, output_folder};
pub use read::{Cursor, Page, SEARCH_LIMIT_BYTES, Tail, page, tail, tail_of};
pub use record::{ApprovalResult, AuditActor, AuditRecord, CHANGE_ID_PREFIX, RecordedHost};
pub use verification::{Damage, Finding, Location, OpenIntent, OutputCounts, Verification};
pub use verify::{VerifyError, verify, verify_until};
pub use writer::{AuditError, AuditSettings, Durability, LogWriter, WriterStopped};
