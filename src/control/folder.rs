//! The folder of sockets: private, reachable however long its path, and free of those that dead servers left.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use castellan_system::blocking;
use tokio::net::{UnixListener, UnixStream};

/// A socket address holds 104 bytes on macOS and 108 on Linux.
const MAX_ADDRESS_BYTES: usize = 100;
const EXTENSION: &str = "sock";

fn folder(data_dir: &Path) -> PathBuf {
    data_dir.join("control")
}

/// Gives this process's listener, and the file to remove when it ends.
pub fn bind(data_dir: &Path) -> io::Result<(UnixListener, PathBuf)> {
    let folder = folder(data_dir);
    castellan_system::folder::create_private(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other(format!("{} is not a folder of this user's own", folder.display())));
    }
    fs::set_permissions(&folder, Permissions::from_mode(0o700))?;

    // Containers that share a data directory can have equal process ids.
    let path = folder.join(format!("{}-{:08x}.{EXTENSION}", std::process::id(), rand::random::<u32>()));
    // Until it listens, a socket looks stale, so it gets its real name afterwards.
    let unannounced = path.with_extension("new");
    let listener = UnixListener::bind(&Address::of(&unannounced)?.path)?;
    fs::set_permissions(&unannounced, Permissions::from_mode(0o600))?;
    fs::rename(&unannounced, &path)?;
    Ok((listener, path))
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
pub async fn connect(socket: &Path) -> io::Result<Option<UnixStream>> {
    let address = Address::of(socket)?;
    match UnixStream::connect(&address.path).await {
        Err(error) if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound) => {
            let socket = socket.to_owned();
            let _ = blocking::run(|_| fs::remove_file(socket)).await;
            Ok(None)
        }
        connected => connected.map(Some),
    }
}

/// A path to a socket that fits a socket address, for as long as this lives.
struct Address {
    path: PathBuf,
    _shortcut: Option<tempfile::TempDir>,
}

impl Address {
    fn of(socket: &Path) -> io::Result<Self> {
        let too_long = socket.as_os_str().len() > MAX_ADDRESS_BYTES;
        let Some((folder, name)) = socket.parent().zip(socket.file_name()).filter(|_| too_long) else {
            return Ok(Self { path: socket.to_owned(), _shortcut: None });
        };
        // TMPDIR may be too long itself.
        let shortcut = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp")?;
        let link = shortcut.path().join("c");
        std::os::unix::fs::symlink(folder, &link)?;
        Ok(Self { path: link.join(name), _shortcut: Some(shortcut) })
    }
}
