//! Named pipes that only this user, on this machine, can open.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};

use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};
use windows_sys::Win32::System::Pipes::GetNamedPipeClientProcessId;

use super::check;
use super::security::{self, OwnerOnly};

/// One instance, which serves one client. The first fails if somebody else already has the name.
pub fn create(name: &str, is_first: bool) -> io::Result<NamedPipeServer> {
    let descriptor = OwnerOnly::pipe()?;
    let (mut attributes, mut options) = (descriptor.attributes(), ServerOptions::new());
    options.first_pipe_instance(is_first).reject_remote_clients(true);
    // SAFETY: `attributes` and the descriptor that it points to outlive the call.
    unsafe { options.create_with_security_attributes_raw(name, (&raw mut attributes).cast()) }
}

/// Whether this user made the pipe. Anybody can take the name of one whose server has ended.
pub fn is_own(pipe: &impl AsHandle) -> io::Result<bool> {
    security::is_own(pipe.as_handle())
}

pub fn client_process(pipe: &NamedPipeServer) -> io::Result<u32> {
    let mut id = 0;
    // SAFETY: the handle is open.
    check(unsafe { GetNamedPipeClientProcessId(pipe.as_raw_handle(), &mut id) })?;
    Ok(id)
}
