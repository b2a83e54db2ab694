//! The calls of Windows that neither the standard library nor tokio offers. This is the workspace's only unsafe code.
#![allow(unsafe_code)]

pub(crate) mod console;
pub(crate) mod files;
pub mod job;
pub mod pipe;
pub(crate) mod security;

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{HandleOrNull, OwnedHandle};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::core::BOOL;

fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` is what a call has just returned: null for a failure, or else a new handle that nobody owns.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: the caller's promise.
    unsafe { HandleOrNull::from_raw_handle(handle) }.try_into().map_err(|_| io::Error::last_os_error())
}

/// UTF-16 with a final NUL. One inside the text would cut it short, so it is refused.
fn wide(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let mut units: Vec<u16> = text.as_ref().encode_wide().collect();
    if units.contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the name holds a NUL character"));
    }
    units.push(0);
    Ok(units)
}
