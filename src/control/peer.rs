//! Who is at the other end of a connection.

use std::io;

use tokio::net::UnixStream;

/// Real process trees are a few dozen deep.
const MAX_ANCESTORS: usize = 1024;

pub fn require_same_user(stream: &UnixStream) -> io::Result<()> {
    match stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw() {
        true => Ok(()),
        false => Err(io::Error::new(io::ErrorKind::PermissionDenied, "the other end belongs to another user")),
    }
}

/// Fails unless the peer is known not to descend from this process. One that has detached itself is not recognised.
pub async fn require_outsider(stream: &UnixStream) -> io::Result<()> {
    let refused = |why: &str| Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
    let Some(mut pid) = stream.peer_cred()?.pid().and_then(|pid| u32::try_from(pid).ok()) else {
        return refused("this system does not say which process is asking");
    };
    for generation in 0..MAX_ANCESTORS {
        // Above the first process, or outside our PID namespace, which no descendant can leave.
        if pid == 0 {
            return Ok(());
        }
        if pid == std::process::id() {
            return refused("a process that this server started may not answer for a person; use your own terminal");
        }
        match parent_of(pid).await {
            Some(parent) => pid = parent,
            // Other users' processes may be hidden from us.
            None if generation > 0 => return Ok(()),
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
