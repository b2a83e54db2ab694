//! This machine's clock and files.

pub mod clock;
pub mod draft;
pub mod folder;
pub mod private_file;
pub mod text;
