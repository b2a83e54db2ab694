//! What keeps Castellan's own secrets and authority from the shells that it opens on this machine.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use castellan_policy::{Case, OwnFiles};

use crate::config::Config;

const OWN_PREFIXES: [&str; 2] = ["JUMPSERVER_", "CASTELLAN_"];
/// A shorter secret could be part of an innocent value, such as a path.
const MIN_EMBEDDED_SECRET: usize = 8;

/// This process's environment without Castellan's own variables, and without any other that holds one of its secrets.
pub fn environment(config: &Config) -> Vec<(OsString, OsString)> {
    let secrets = config.secrets();
    let is_own = |name: &OsStr| {
        let name = name.to_string_lossy();
        OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || config.secret_variables.iter().any(|secret| *secret == name)
    };
    let holds_secret = |value: &OsStr| {
        let value = value.to_string_lossy();
        secrets.iter().any(|secret| match secret.len() {
            MIN_EMBEDDED_SECRET.. => value.contains(secret),
            _ => value.trim() == secret.trim(),
        })
    };
    std::env::vars_os().filter(|(name, value)| !is_own(name) && !holds_secret(value)).collect()
}

/// What a shell on this machine must leave alone. Flags can hide the user's usual files, so the environment is asked too.
pub fn own_files(config: &Config) -> OwnFiles {
    let Config { file_hint, data_dir, audit_path, known_hosts_path, baselines_dir, .. } = config;
    let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
    let named = [file_hint, data_dir, audit_path, known_hosts_path, baselines_dir].map(|path| Some(path.clone()));
    let paths = named.into_iter().chain([
        Some(castellan_audit::output_folder(audit_path)),
        Some(castellan_audit::history::index_folder(audit_path)),
        config.file.clone(),
        std::env::current_exe().ok(),
        Some(format!("/proc/{}", std::process::id()).into()),
        variable("JUMPSERVER_MCP_CONFIG"),
        variable("CASTELLAN_DATA_DIR"),
        variable("XDG_CONFIG_HOME").map(|base| base.join("castellan")),
        variable("XDG_STATE_HOME").map(|base| base.join("castellan")),
    ]);
    let spellings = paths.flatten().flat_map(|path| [std::path::absolute(&path), path.canonicalize()]).flatten();
    let case = if cfg!(any(windows, target_os = "macos")) { Case::Ignored } else { Case::Matters };
    OwnFiles::new(std::env::var("HOME").ok(), spellings.map(|path| with_slashes(&path.to_string_lossy())), case)
}

/// For an absolute path with no link in it.
pub fn is_own_file(config: &Config, path: &Path) -> bool {
    own_files(config).include(&with_slashes(&path.to_string_lossy()))
}

/// A Windows path gets forward slashes, and loses the prefix that lifts the limit on its length.
pub fn with_slashes(path: &str) -> String {
    path.trim_start_matches(r"\\?\").replace(std::path::MAIN_SEPARATOR, "/")
}

/// Of the folder that this process was started in. Clients start a server in their project's.
pub fn folder_name() -> Option<String> {
    Some(std::env::current_dir().ok()?.file_name()?.to_string_lossy().into_owned())
}

pub fn hostname() -> Option<String> {
    #[cfg(unix)]
    return Some(rustix::system::uname().nodename().to_string_lossy().into_owned());
    #[cfg(windows)]
    std::env::var("COMPUTERNAME").ok()
}

/// Hides this process's environment and memory from its user's other processes, and keeps whatever its shells start
/// among its descendants, who cannot approve, however they detach themselves.
#[cfg(target_os = "linux")]
pub fn guard_against_children() -> std::io::Result<()> {
    use rustix::process::{DumpableBehavior, WaitOptions, getpid, set_child_subreaper, set_dumpable_behavior, waitpid};
    use tokio::signal::unix::{SignalKind, signal};

    let mut endings = signal(SignalKind::child())?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    set_child_subreaper(Some(getpid()))?;
    tokio::spawn(async move {
        while endings.recv().await.is_some() {
            // Reaped on this thread, so never in the middle of starting a program, which waits for one that fails.
            for child in castellan_system::blocking::run(|_| children_of_other_sessions()).await {
                let _ = waitpid(Some(child), WaitOptions::NOHANG);
            }
        }
    });
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn guard_against_children() -> std::io::Result<()> {
    Ok(())
}

/// A terminal starts a session, so a child in our own session is not from one, and has an owner who waits for it.
#[cfg(target_os = "linux")]
fn children_of_other_sessions() -> Vec<rustix::process::Pid> {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    // Read from `/proc`, since a session that began outside our PID namespace has no id that `getsid` could give.
    let session_of = |process| stat_field(process, 3);
    let own_session = session_of("self");
    let children = lists.split_whitespace().filter(|child| session_of(child) != own_session);
    children.filter_map(|child| rustix::process::Pid::from_raw(child.parse().ok()?)).collect()
}

/// A number from `/proc/<process>/stat`, by its place after the process's name. Blocks.
#[cfg(target_os = "linux")]
pub fn stat_field(process: &str, index: usize) -> Option<u32> {
    // The name may hold any byte.
    let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(index)?.parse().ok()
}
