//! The folder in which each running server has a file: its socket, or on Windows the name of its pipe.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use castellan_system::blocking;

use super::system::{self, EXTENSION, Listener, Stream};

fn folder(data_dir: &Path) -> PathBuf {
    data_dir.join("control")
}

/// Gives this process's listener, and the file to remove when it ends.
pub fn bind(data_dir: &Path) -> io::Result<(Listener, PathBuf)> {
    let folder = folder(data_dir);
    castellan_system::folder::create_private(&folder)?;
    // Containers that share a data directory can have equal process ids.
    let path = folder.join(format!("{}-{:08x}.{EXTENSION}", std::process::id(), rand::random::<u32>()));
    Ok((Listener::bind(&path)?, path))
}

pub async fn sockets(data_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let data_dir = data_dir.to_owned();
    blocking::run(move |_| list_sockets(&data_dir)).await
}

/// The same, for a server that is starting and has no call to hold up.
pub fn list_sockets(data_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder(data_dir)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    Ok(paths)
}

/// `None` if the socket's server has ended, in which case the socket is removed.
pub async fn connect(socket: &Path) -> io::Result<Option<Stream>> {
    match system::connect(socket).await {
        Err(error) if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound) => {
            let socket = socket.to_owned();
            let _ = blocking::run(|_| fs::remove_file(socket)).await;
            Ok(None)
        }
        connected => connected.map(Some),
    }
}
