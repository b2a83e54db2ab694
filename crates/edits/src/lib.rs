//! Works out edits of text files, exact to the byte, without I/O.
//!
//! The model sees a file decoded, masked, and with `\n` for every line end. An edit is matched against that text, and
//! then made in the file's own bytes.
//!
//! A file that is valid UTF-8, or starts with its byte order mark, is UTF-8. Any other is read in the `encoding` that
//! the caller names. Bytes that do not decode show as U+FFFD, and are carried over as they are.

mod compare;
mod decode;
mod diff;
mod document;
mod edit;
mod error;
mod recipe;
#[cfg(test)]
mod tests;

pub use diff::diff;
pub use document::{View, view};
pub use edit::{overwrite, replace};
pub use error::EditError;
pub use recipe::recipe;

/// The largest file that is shown, edited or compared as text.
pub const MAX_TEXT_BYTES: usize = 8 << 20;
