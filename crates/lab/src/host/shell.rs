//! A process on a PTY, or a simulation in its place.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::process::Child;

use crate::koko::terminal::Size;

/// One SSH packet. A PTY gives at most 4 KiB a read, so what is ready is gathered up to this.
const CHUNK: usize = 32 * 1024;
/// More than a PTY holds. It bounds the last reads when a background process outlives the shell and keeps writing.
const LAST_OUTPUT: usize = 256 * 1024;
/// How long a shell may ignore its hang-up before it is killed.
const HANG_UP_GRACE: Duration = Duration::from_secs(2);

/// An asset's terminal and shell, with no process behind them.
pub trait Simulation: fmt::Debug + Send + Sync {
    /// Serves one login on a thread of its own, until `terminal` is closed or the simulated shell ends.
    fn serve(&self, user: &str, terminal: UnixStream) -> io::Result<()>;
}

pub(crate) struct Shell {
    pty: Pty,
    /// A simulation has none. Its end shows as the end of the terminal's output.
    child: Option<Child>,
}

/// The master side.
pub(crate) struct Pty(AsyncFd<OwnedFd>);

impl Shell {
    pub fn spawn(command: pty_process::Command, size: Size) -> io::Result<Self> {
        let (master, slave) = pty_process::open().map_err(io::Error::other)?;
        let pty = Pty::new(master.as_fd().try_clone_to_owned()?)?;
        pty.resize(size);
        Ok(Self { pty, child: Some(command.kill_on_drop(true).spawn(slave).map_err(io::Error::other)?) })
    }

    pub fn simulate(simulation: Arc<dyn Simulation>, user: String) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        std::thread::Builder::new().spawn(move || simulation.serve(&user, theirs))?;
        Ok(Self { pty: Pty::new(ours.into())?, child: None })
    }

    /// `None` once the process has been reaped.
    pub fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.child.as_ref()?.id()?.try_into().ok()?)
    }

    /// The PTY, and a future that ends when the process does.
    pub fn watch(&mut self) -> (&Pty, impl Future) {
        let child = self.child.as_mut();
        let ended = async move {
            match child {
                Some(child) => drop(child.wait().await),
                None => std::future::pending().await,
            }
        };
        (&self.pty, ended)
    }

    /// Hangs the terminal up, as sshd does when its client leaves, and reaps the shell.
    pub async fn hang_up(self) {
        let group = self.pid();
        let Self { pty, child } = self;
        drop(pty);
        let Some((group, mut child)) = group.zip(child) else { return };
        let _ = kill_process_group(group, Signal::HUP);
        if tokio::time::timeout(HANG_UP_GRACE, child.wait()).await.is_err() {
            let _ = kill_process_group(group, Signal::KILL);
            let _ = child.kill().await;
        }
    }
}

impl Pty {
    fn new(master: OwnedFd) -> io::Result<Self> {
        #[expect(deprecated, reason = "the replacement is unsafe, and an OwnedFd already meets its condition")]
        AsyncFd::new(master).map(Self)
    }

    pub fn resize(&self, size: Size) {
        let _ = tcsetwinsize(&self.0, Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 });
    }

    /// The next output, or `None` when no process has the terminal open. Cancel-safe.
    pub async fn read(&self) -> Option<Bytes> {
        let output = self.0.async_io(Interest::READABLE, |_| Ok(self.gather(CHUNK)?)).await;
        output.ok().filter(|bytes| !bytes.is_empty())
    }

    /// What the shell wrote just before it ended.
    pub fn last_output(&self) -> Bytes {
        self.gather(LAST_OUTPUT).unwrap_or_default()
    }

    fn gather(&self, limit: usize) -> Result<Bytes, Errno> {
        let mut buffer = Vec::with_capacity(limit);
        while buffer.len() < limit {
            match rustix::io::read(&self.0, rustix::buffer::spare_capacity(&mut buffer)) {
                Ok(1..) | Err(Errno::INTR) => {}
                Err(error) if buffer.is_empty() => return Err(error),
                Ok(0) | Err(_) => break,
            }
        }
        Ok(buffer.into())
    }

    /// Writes some of `bytes`. Cancel-safe.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.0.async_io(Interest::WRITABLE, |master| Ok(rustix::io::write(master, bytes)?)).await
    }
}
