//! A command's output on its way from the terminal to its readers: cleaned, redacted, then appended to a log.
//!
//! Only redacted text is stored, so no reader can forget to redact. Readers keep their own cursors and hold nobody up.

mod disk;
mod log;
mod ring;
mod spool;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use disk::SpoolLimits;
pub use log::{Chunk, OutputLog, OutputStats};
pub use spool::Spool;
pub use writer::OutputWriter;
