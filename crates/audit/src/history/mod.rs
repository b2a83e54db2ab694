//! The record as people ask about it: one entry for each request, from the log and its archives.
//!
//! Each line becomes a small `Row`, which an index file caches. Rows are grouped into entries, and one function
//! (`progress`) says how an entry stands, for filters, statistics and display alike. Texts are always read from the log.

mod describe;
mod entry;
mod fields;
mod grouping;
mod hosts;
mod index;
mod progress;
mod query;
mod reader;
mod row;
mod search;
mod snapshot;
mod statistics;
#[cfg(test)]
mod tests;

pub use describe::entry_of;
pub use entry::{
    Entry, EntryApproval, EntryConversation, EntryDamage, EntryHost, EntryKind, EntryMatch, EntryStatus, EntryStep,
    StepRole,
};
pub use hosts::Contact;
pub use index::index_folder;
pub use query::{Found, Query};
pub use reader::Reader;
pub use snapshot::{History, Snapshot};
pub use statistics::{ConversationSummary, Statistics, Tally};
