//! Files and folders that are private from the moment they exist. Everything here blocks.

use std::fs::File;
use std::io;
use std::os::windows::io::{HandleOrInvalid, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_SHARE_WRITE,
};

use super::security::OwnerOnly;
use super::{check, wide};

pub fn create_new(path: &Path) -> io::Result<File> {
    let (name, descriptor) = (long_name(path)?, OwnerOnly::file()?);
    let (access, sharing) = (GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE);
    // SAFETY: `name` ends in NUL, `descriptor` outlives the call, and the handle is new.
    let handle = unsafe {
        HandleOrInvalid::from_raw_handle(CreateFileW(
            name.as_ptr(),
            access,
            sharing,
            &descriptor.attributes(),
            CREATE_NEW,
            FILE_ATTRIBUTE_NORMAL,
            null_mut(),
        ))
    };
    OwnedHandle::try_from(handle).map(File::from).map_err(|_| io::Error::last_os_error())
}

/// Creates what is missing of it.
pub fn create_folders(folder: &Path) -> io::Result<()> {
    let (folder, descriptor) = (std::path::absolute(folder)?, OwnerOnly::folder()?);
    let missing: Vec<&Path> = folder.ancestors().take_while(|above| !above.is_dir()).collect();
    missing.into_iter().rev().try_for_each(|folder| {
        // SAFETY: the name ends in NUL, and it and `descriptor` outlive the call.
        let created = check(unsafe { CreateDirectoryW(long_name(folder)?.as_ptr(), &descriptor.attributes()) });
        // Another process may have been quicker.
        if folder.is_dir() { Ok(()) } else { created }
    })
}

/// The `\\?\` form, which has no limit of 260 characters. The folder must exist.
fn long_name(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
    wide(folder.canonicalize()?.join(name))
}
