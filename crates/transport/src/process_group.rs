//! Ends a helper program with whatever it started.

/// The leader of a process group. Once it has been reaped its id may be another's, and is left alone.
pub(super) struct KillOnDrop(pub tokio::process::Child);

#[cfg(unix)]
impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}
