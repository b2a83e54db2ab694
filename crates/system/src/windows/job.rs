//! Which processes descend from this one.
//!
//! Windows forgets a process's parent when that ends. A job object is inherited and cannot be left, so it does not.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null;
use std::sync::OnceLock;

use windows_sys::Win32::System::JobObjects::{AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenProcess, PROCESS_QUERY_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION,
};

use super::{check, owned};

static JOB: OnceLock<OwnedHandle> = OnceLock::new();

/// Call it before any program is started. The job sets no limit, and ends nothing when this process ends.
pub fn track_descendants() -> io::Result<()> {
    if JOB.get().is_some() {
        return Ok(());
    }
    // SAFETY: a job needs neither attributes nor a name, and its handle is new.
    let job = unsafe { owned(CreateJobObjectW(null(), null())) }?;
    // SAFETY: both handles are open.
    check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), GetCurrentProcess()) })?;
    JOB.get_or_init(|| job);
    Ok(())
}

pub fn is_descendant(process: u32) -> io::Result<bool> {
    let job = JOB.get().ok_or_else(|| io::Error::other("this process does not track what it starts"))?;
    let mut is_inside = 0;
    // SAFETY: the process's handle is new, and both are open during the call.
    unsafe {
        let open = |access| owned(OpenProcess(access, 0, process));
        // Wine wants the wider right, and an elevated process gives only the narrower one.
        let process = open(PROCESS_QUERY_INFORMATION).or_else(|_| open(PROCESS_QUERY_LIMITED_INFORMATION))?;
        check(IsProcessInJob(process.as_raw_handle(), job.as_raw_handle(), &mut is_inside))?;
    }
    Ok(is_inside != 0)
}
