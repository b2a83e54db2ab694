//! Turns terminal bytes into plain text, and a stream of any length into an excerpt with exact counts.
//!
//! Everything here runs in bounded memory and gives the same result however its input is cut.

mod budget;
mod canvas;
mod chars;
mod clean;
mod ends;
mod excerpt;
mod filter;
mod line;
mod pattern;
mod render;
#[cfg(test)]
mod tests;

pub use budget::{Budget, BudgetError, BudgetReport, CompiledBudget, Grep, Keep, KeepMode};
pub use chars::{char_count, first_chars, with_ellipsis};
pub use clean::{Cleaner, Flags};
pub use excerpt::{Excerpt, Excerpter, clip};

/// The most characters a result shows unless its budget asks for more.
pub const INLINE_CHARS: usize = 16_000;
/// The most characters any one result or read returns.
pub const MAX_READ_CHARS: usize = 262_144;
