//! The helper programs that run on this machine.

use std::ffi::OsStr;

use tokio::process::Command;

/// A program that cannot prompt on the terminal of whatever started Castellan. It leads a process group of its own.
#[cfg(unix)]
pub fn in_background(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.process_group(0);
    command
}

/// A program that cannot prompt on the console of whatever started Castellan, and that opens no window.
#[cfg(windows)]
pub fn in_background(program: impl AsRef<OsStr>) -> Command {
    // By itself `Command` finds only `.exe` files, and npm installs programs as `.cmd` files.
    let found = which::which_global(&program).unwrap_or_else(|_| program.as_ref().into());
    let mut command = Command::new(found);
    command.creation_flags(windows_sys::Win32::System::Threading::CREATE_NO_WINDOW);
    command
}
