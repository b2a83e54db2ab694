//! The budget of file descriptors. Connections and programs are refused before the last ones go, so that files, the
//! audit log above all, can still be opened.
//!
//! Nothing is counted: the system hands out the lowest free number, so a new descriptor's number shows what is left.

use std::io;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::process::{Child, Command};

pub use self::system::{limit, raise_limit, restore_limit};

/// For files, which are open only for a moment.
const RESERVED: u64 = 32;
/// The most that starting a program takes at once.
const NEEDED: usize = 12;
/// Nothing announces a free descriptor, so they are looked for again and again, for a second.
const RETRIES: usize = 100;
const RETRY_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("Castellan has run out of file descriptors on its own machine, where its limit is {}", limit())]
pub struct Shortage;

impl Shortage {
    pub fn is_cause_of(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>()) || system::is_out_of_descriptors(error)
    }
}

/// Call it just before opening a connection or a terminal, with no wait in between.
pub fn check() -> io::Result<()> {
    if system::has_free(NEEDED, limit().saturating_sub(RESERVED)) { Ok(()) } else { Err(io::Error::other(Shortage)) }
}

/// Waits a little for descriptors that are being closed, and says whether there is room again.
pub async fn room_returns() -> bool {
    for _ in 0..RETRIES {
        if check().is_ok() {
            return true;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    false
}

/// Whether an accepted connection must be closed again. Clients get a little more than [`check`] allows, so that they
/// can still end what uses the rest.
pub fn is_over_budget(stream: &TcpStream) -> bool {
    system::number(stream) >= limit().saturating_sub(RESERVED)
}

/// Starts a program within the budget, and with the limit that this process was given.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    check()?;
    let child = command.spawn()?;
    restore_limit(&child);
    Ok(child)
}

/// Repeats `open` for a while if it finds no descriptor. Blocks.
pub fn with_retries<T>(mut open: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..RETRIES {
        match open() {
            Err(error) if Shortage::is_cause_of(&error) => std::thread::sleep(RETRY_PAUSE),
            result => return result,
        }
    }
    open()
}

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd};
    use std::sync::OnceLock;

    use rustix::io::Errno;
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// macOS refuses more than this, whatever its hard limit says.
    const OPEN_MAX: u64 = 10_240;

    static GIVEN: OnceLock<Rlimit> = OnceLock::new();

    pub fn limit() -> u64 {
        getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
    }

    /// Raises the soft limit to the hard one.
    pub fn raise_limit() {
        let given = *GIVEN.get_or_init(|| getrlimit(Resource::Nofile));
        if setrlimit(Resource::Nofile, Rlimit { current: given.maximum, ..given }).is_err() && limit() < OPEN_MAX {
            let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(OPEN_MAX), ..given });
        }
    }

    /// A program that uses `select` breaks above 1024. Only Linux can set the limit of another process.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn restore_limit(child: &tokio::process::Child) {
        #[cfg(target_os = "linux")]
        if let Some(given) = GIVEN.get()
            && let Some(pid) = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?))
        {
            let _ = rustix::process::prlimit(Some(pid), Resource::Nofile, *given);
        }
    }

    pub fn number(descriptor: &impl AsFd) -> u64 {
        descriptor.as_fd().as_raw_fd().unsigned_abs().into()
    }

    pub fn has_free(count: usize, below: u64) -> bool {
        let take = |_| io::stderr().as_fd().try_clone_to_owned().ok().filter(|taken| number(taken) < below);
        (0..count).map(take).collect::<Option<Vec<_>>>().is_some()
    }

    pub fn is_out_of_descriptors(error: &io::Error) -> bool {
        matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
    }
}

/// Windows has no such limit.
#[cfg(not(unix))]
mod system {
    pub fn limit() -> u64 {
        u64::MAX
    }

    pub fn raise_limit() {}

    pub fn restore_limit(_: &tokio::process::Child) {}

    pub fn number<T>(_: &T) -> u64 {
        0
    }

    pub fn has_free(_: usize, _: u64) -> bool {
        true
    }

    pub fn is_out_of_descriptors(_: &std::io::Error) -> bool {
        false
    }
}
