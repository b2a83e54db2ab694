//! The control channel as a named pipe that only this user can open. An empty file of the same name announces it.

use std::io;
use std::path::Path;
use std::time::Duration;

use castellan_system::private_file;
use castellan_system::windows::{job, pipe};
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer};
use tokio_util::either::Either;

pub const EXTENSION: &str = "pipe";
/// `ERROR_PIPE_BUSY`: a client has taken the free instance, and the server has not yet made the next.
const BUSY: i32 = 231;
/// No event that tokio can wait for says when a pipe is free again, so it is tried for five seconds.
const RETRIES: usize = 500;
const RETRY_PAUSE: Duration = Duration::from_millis(10);

pub type Stream = Either<NamedPipeServer, NamedPipeClient>;

pub struct Listener {
    name: String,
    /// There always is one, or a client would take this server for ended.
    free: NamedPipeServer,
}

impl Listener {
    pub fn bind(file: &Path) -> io::Result<Self> {
        job::track_descendants()?;
        let name = name_of(file);
        let free = pipe::create(&name, true)?;
        private_file::create_new(file)?;
        Ok(Self { name, free })
    }

    pub async fn accept(&mut self) -> io::Result<Stream> {
        let connected = self.free.connect().await;
        let used = std::mem::replace(&mut self.free, pipe::create(&self.name, false)?);
        connected.map(|()| Either::Left(used))
    }
}

fn name_of(file: &Path) -> String {
    format!(r"\\.\pipe\castellan-{}", file.file_stem().unwrap_or_default().display())
}

pub async fn connect(file: &Path) -> io::Result<Stream> {
    let open = || ClientOptions::new().open(name_of(file)).map(Either::Right);
    for _ in 0..RETRIES {
        match open() {
            Err(error) if error.raw_os_error() == Some(BUSY) => tokio::time::sleep(RETRY_PAUSE).await,
            opened => return opened,
        }
    }
    open()
}

pub fn is_same_user(stream: &Stream) -> io::Result<bool> {
    match stream {
        // The pipe's access list has kept every other user out.
        Either::Left(_) => Ok(true),
        Either::Right(client) => pipe::is_own(client),
    }
}

pub async fn is_descendant(stream: &Stream) -> io::Result<bool> {
    match stream {
        Either::Left(server) => job::is_descendant(pipe::client_process(server)?),
        Either::Right(_) => Err(io::Error::other("only the server's end knows which process is asking")),
    }
}
