//! A command's output on its way from the terminal to its readers: cleaned, redacted, then appended to a log.
//!
//! Only redacted text is stored, so no reader can forget to redact. Readers keep their own cursors and hold nobody up.
//! Appending touches only memory: the disk is written, and patterns are matched, on other threads.

mod disk;
mod file;
mod found;
mod log;
mod search;
mod spool;
mod store;
#[cfg(test)]
mod tests;
mod timeline;
mod writer;

pub use disk::SpoolLimits;
pub use found::Found;
pub use log::{Chunk, OutputLog, OutputStats};
pub use search::SEARCH_GRACE;
pub use spool::Spool;
pub use timeline::Timeline;
pub use writer::OutputWriter;
