//! A program of this machine on a terminal of its own.

#[cfg(unix)]
pub use unix::open;

#[cfg(not(unix))]
pub fn open(
    _: &[&str],
    _: &[(std::ffi::OsString, std::ffi::OsString)],
    _: super::TerminalSize,
) -> std::io::Result<super::Terminal> {
    Err(std::io::Error::new(std::io::ErrorKind::Unsupported, "local terminals need a Unix system"))
}

#[cfg(unix)]
mod unix {
    use std::ffi::OsString;
    use std::io;
    use std::sync::Arc;
    use std::time::Duration;

    use castellan_system::descriptors;
    use pty_process::{Command, Pty, ReadPty, Size};
    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::process::Child;
    use tokio::time::{sleep, timeout};

    use crate::socket::ReadControl;
    use crate::terminal::{FarEnd, Input, OutputFeed};
    use crate::{Closure, Terminal, TerminalSize};

    const READ_BYTES: usize = 64 * 1024;
    /// How long output is awaited once the program has ended, since what it left behind may keep the terminal open.
    const LAST_OUTPUT: Duration = Duration::from_millis(500);
    /// How long a program may take to end after the hang-up.
    const HANG_UP_GRACE: Duration = Duration::from_secs(2);

    /// The program leads a new session, with `environment` and the terminal as all that it inherits.
    pub fn open(argv: &[&str], environment: &[(OsString, OsString)], size: TerminalSize) -> io::Result<Terminal> {
        let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        descriptors::check()?;
        let (pty, pts) = pty_process::open().map_err(io::Error::other)?;
        pty.resize(Size::new(size.rows, size.columns)).map_err(io::Error::other)?;
        let command = Command::new(program).args(arguments).env_clear().envs(environment.iter().cloned());
        let child = command.env("TERM", "xterm").spawn(pts).map_err(io::Error::other)?;
        descriptors::restore_limit(&child);
        let read_control = Arc::new(ReadControl::default());
        let (terminal, far) = Terminal::pair(read_control.clone());
        tokio::spawn(attend(pty, child, far, read_control));
        Ok(terminal)
    }

    async fn attend(mut pty: Pty, mut child: Child, mut far: FarEnd, read_control: Arc<ReadControl>) {
        let closure = relay(&mut pty, &mut child, &mut far, &read_control).await;
        far.output.close(closure);
        // Closing our end is the hang-up.
        drop(pty);
        if timeout(HANG_UP_GRACE, child.wait()).await.is_err() {
            if let Some(leader) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
                let _ = kill_process_group(leader, Signal::KILL);
            }
            let _ = child.wait().await;
        }
    }

    async fn relay(pty: &mut Pty, child: &mut Child, far: &mut FarEnd, read_control: &ReadControl) -> Closure {
        let FarEnd { input, hung_up, overflowed, output } = far;
        let (reader, mut writer) = pty.split();
        let write = async {
            while let Some((input, _room)) = input.recv().await {
                // A failed write means a closed terminal. The reader reports it, after the output that did arrive.
                match input {
                    Input::Bytes(bytes) => {
                        let _ = writer.write_all(&bytes).await;
                    }
                    Input::Resize(size) => {
                        let _ = writer.resize(Size::new(size.rows, size.columns));
                    }
                }
            }
        };
        let ended = async {
            let _ = child.wait().await;
            sleep(LAST_OUTPUT).await;
        };
        tokio::select! {
            biased;
            () = write => Closure::ByPeer,
            () = hung_up.cancelled() => Closure::ByPeer,
            () = overflowed.cancelled() => Closure::LinkLost,
            () = read(reader, output, read_control) => Closure::ByPeer,
            () = ended => Closure::ByPeer,
        }
    }

    async fn read(mut reader: ReadPty<'_>, output: &OutputFeed, read_control: &ReadControl) {
        let mut buffer = vec![0; READ_BYTES];
        loop {
            read_control.opened().await;
            // Linux reports the end of a terminal as an error.
            let Ok(length @ 1..) = reader.read(&mut buffer).await else { return };
            output.push(&buffer[..length]);
        }
    }
}
