//! This machine's clock, files and threads.

pub mod blocking;
pub mod clock;
pub mod descriptors;
pub mod draft;
pub mod folder;
pub mod keyboard;
pub mod pacer;
pub mod private_file;
pub mod program;
pub mod text;
pub mod user;
#[cfg(windows)]
pub mod windows;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even after a holder has panicked, because the process outlives a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
