//! The machines behind the bastion: throwaway directories, shells on PTYs and files over SFTP.

mod disk;
mod local_disk;
mod profile;
mod shell;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

pub(crate) use self::disk::{Disk, LONGEST_PACKET};
use self::profile::Profile;
pub use self::shell::Simulation;
pub(crate) use self::shell::{Pty, Shell};
use crate::Asset;
use crate::koko::terminal::Size;

/// Held, across all labs of a process, while a descriptor exists that a concurrent fork must not inherit: a new PTY
/// before it is marked close-on-exec (it would never hang up), or a program being written (it could not be run).
static FORK: Mutex<()> = Mutex::new(());

/// Rounds of killing and deleting at the end, since a process may fork or write a file while it is being found.
const DESTROY_ROUNDS: usize = 5;

#[derive(Default)]
struct Inventory {
    installed: HashSet<usize>,
    /// The session of every shell started. Background processes keep it after their shell has gone.
    sessions: HashSet<i32>,
    destroyed: bool,
}

pub(crate) struct Hosts {
    pub root: PathBuf,
    _directory: TempDir,
    inventory: Mutex<Inventory>,
}

impl Hosts {
    pub fn new(scratch_folder: Option<&Path>) -> io::Result<Self> {
        stop_passing_on_ignored_signals();
        let parent = scratch_folder.map_or_else(std::env::temp_dir, Path::to_owned);
        let directory = tempfile::Builder::new().prefix("castellan-lab-").tempdir_in(parent)?;
        Ok(Self { root: directory.path().canonicalize()?, _directory: directory, inventory: Mutex::default() })
    }

    pub fn home(&self, index: usize, asset: &Asset) -> PathBuf {
        let profile = Profile::new(&self.root, index, asset);
        let _fork = lock(&FORK);
        if let Err(error) = lock(&self.inventory).install(index, &profile) {
            tracing::error!(%error, asset = asset.name, "the lab cannot create a home directory");
        }
        profile.home()
    }

    /// Starts the asset's shell. Blocks.
    pub fn log_in(&self, index: usize, asset: &Asset, user: &str, term: &str, size: Size) -> io::Result<Shell> {
        if let Some(simulation) = &asset.simulation {
            return Shell::simulate(simulation.clone(), user.to_owned());
        }
        let profile = Profile::new(&self.root, index, asset);
        let _fork = lock(&FORK);
        let mut inventory = lock(&self.inventory);
        inventory.install(index, &profile)?;
        let shell = Shell::spawn(profile.command(user, term), size)?;
        inventory.sessions.extend(shell.pid().map(Pid::as_raw_pid));
        Ok(shell)
    }

    /// Opens the asset's files as `user`. Blocks.
    pub fn open_disk(&self, index: usize, asset: &Asset, user: &str) -> io::Result<Disk> {
        if asset.simulation.is_some() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let profile = Profile::new(&self.root, index, asset);
        let _fork = lock(&FORK);
        lock(&self.inventory).install(index, &profile)?;
        match profile.sftp_command(user) {
            Some(mut server) => Disk::served_by(server.spawn()?),
            None => Ok(Disk::local(profile.home())),
        }
    }

    /// Kills what still runs on the assets and removes their files.
    pub fn destroy(&self) {
        let mut inventory = lock(&self.inventory);
        inventory.destroyed = true;
        for _ in 0..DESTROY_ROUNDS {
            let survivors = self.survivors(&inventory.sessions);
            for &pid in &survivors {
                let _ = rustix::process::kill_process(pid, Signal::KILL);
            }
            let _ = fs::remove_dir_all(&self.root);
            if survivors.is_empty() && !self.root.exists() {
                break;
            }
        }
    }

    /// The processes of our shells' sessions. Without `/proc` none are found, and only the hang-up ends them.
    fn survivors(&self, sessions: &HashSet<i32>) -> Vec<Pid> {
        if sessions.is_empty() {
            return Vec::new();
        }
        let ours = |process: fs::DirEntry| {
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let stat = fs::read(process.path().join("stat")).ok()?;
            let session = String::from_utf8_lossy(&stat).rsplit(')').next()?.split_whitespace().nth(3)?.parse().ok()?;
            sessions.get(&session)?;
            // A session's number is reused once it is empty, so the process must also carry this lab's directory.
            // The environment alone will not do: it reads as empty in the middle of an exec.
            if fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(&self.root)) {
                return Some(pid);
            }
            let environment = fs::read(process.path().join("environ")).ok()?;
            memchr::memmem::find(&environment, self.root.as_os_str().as_encoded_bytes()).map(|_| pid)
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(ours).collect()
    }
}

impl Inventory {
    fn install(&mut self, index: usize, profile: &Profile) -> io::Result<()> {
        if self.destroyed {
            return Err(io::Error::other("the lab has stopped"));
        }
        if !self.installed.contains(&index) {
            profile.install()?;
            self.installed.insert(index);
        }
        Ok(())
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Under `nohup` or `&` this process ignores signals, and its shells would inherit that and be deaf to Ctrl+C.
/// A handler that does nothing has the same effect here and is not inherited.
fn stop_passing_on_ignored_signals() {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    for kind in [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()] {
        if mask.is_some_and(|mask| mask & (1 << (kind.as_raw_value() - 1)) != 0) {
            let _ = signal(kind);
        }
    }
}
