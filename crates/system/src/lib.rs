//! This machine's clock, files and threads.

pub mod blocking;
pub mod clock;
pub mod descriptors;
pub mod draft;
pub mod folder;
pub mod private_file;
pub mod text;
