//! This machine's clock and files.

pub mod clock;
pub mod private_file;
