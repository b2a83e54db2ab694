//! The control channel as a Unix socket: private, and reachable however long its path.

mod peer;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use castellan_system::folder;
pub use peer::{is_descendant, is_same_user};
use tokio::net::UnixListener;
pub use tokio::net::UnixStream as Stream;

/// A socket address holds 104 bytes on macOS and 108 on Linux.
const MAX_ADDRESS_BYTES: usize = 100;
pub const EXTENSION: &str = "sock";

pub struct Listener(UnixListener);

impl Listener {
    pub fn bind(socket: &Path) -> io::Result<Self> {
        let folder = folder::of(socket);
        let found = fs::symlink_metadata(folder)?;
        if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other(format!("{} is not a folder of this user's own", folder.display())));
        }
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;

        // Until it listens, a socket looks stale, so it gets its real name afterwards.
        let unannounced = socket.with_extension("new");
        let listener = UnixListener::bind(&Address::of(&unannounced)?.path)?;
        fs::set_permissions(&unannounced, Permissions::from_mode(0o600))?;
        fs::rename(&unannounced, socket)?;
        Ok(Self(listener))
    }

    pub async fn accept(&mut self) -> io::Result<Stream> {
        Ok(self.0.accept().await?.0)
    }
}

pub async fn connect(socket: &Path) -> io::Result<Stream> {
    Stream::connect(&Address::of(socket)?.path).await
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
