//! What the system says of the process at the other end of a socket.

use std::io;

use tokio::net::UnixStream;

/// Real process trees are a few dozen deep.
const MAX_ANCESTORS: usize = 1024;

pub fn is_same_user(stream: &UnixStream) -> io::Result<bool> {
    Ok(stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw())
}

/// Of this process. Only on Linux is one that has detached itself still recognised.
pub async fn is_descendant(stream: &UnixStream) -> io::Result<bool> {
    let refused = |why: &str| Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
    let Some(mut pid) = stream.peer_cred()?.pid().and_then(|pid| u32::try_from(pid).ok()) else {
        return refused("this system does not say which process is asking");
    };
    for generation in 0..MAX_ANCESTORS {
        // Above the first process, or outside our PID namespace, which no descendant can leave.
        if pid == 0 {
            return Ok(false);
        }
        if pid == std::process::id() {
            return Ok(true);
        }
        match parent_of(pid).await {
            Some(parent) => pid = parent,
            // Other users' processes may be hidden from us.
            None if generation > 0 => return Ok(false),
            None => break,
        }
    }
    refused("the asking process's ancestry could not be read")
}

#[cfg(target_os = "linux")]
async fn parent_of(pid: u32) -> Option<u32> {
    castellan_system::blocking::run(move |_| crate::machine::stat_field(&pid.to_string(), 1)).await
}

#[cfg(not(target_os = "linux"))]
async fn parent_of(pid: u32) -> Option<u32> {
    let mut ps = tokio::process::Command::new("/bin/ps");
    let output = ps.args(["-o", "ppid=", "-p", &pid.to_string()]).stdin(std::process::Stdio::null()).output().await;
    str::from_utf8(&output.ok()?.stdout).ok()?.trim().parse().ok()
}
