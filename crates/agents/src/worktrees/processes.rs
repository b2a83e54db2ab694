//! The harnesses' processes on this machine.
//!
//! Blind spots: other users' processes, and a harness whose program has been renamed.

use std::path::Path;

use serde::Serialize;

const INTERPRETERS: [&str; 4] = ["node", "bun", "deno", "python"];
const PROGRAMS: [(&str, &str); 9] = [
    ("opencode", "opencode"),
    ("claude", "claude"),
    ("codex", "codex"),
    ("zcode", "zcode"),
    ("zcode-server", "zcode"),
    ("qoder", "qoder"),
    ("qodercli", "qoder"),
    ("fast-agent", "fast-agent"),
    ("fast-agent-acp", "fast-agent"),
];

#[derive(Debug, Serialize)]
pub struct AgentProcess {
    pub pid: u32,
    pub harness: &'static str,
    pub cwd: String,
    pub command: String,
}

/// `None` if the system does not list its processes. Blocks.
#[cfg(target_os = "linux")]
pub(super) fn agents() -> Option<Vec<AgentProcess>> {
    use std::io::Read;

    const MAX_COMMAND_BYTES: u64 = 4096;
    let read = |entry: std::fs::DirEntry| {
        let (pid, directory) = (entry.file_name().to_str()?.parse().ok()?, entry.path());
        let (cwd, mut bytes) = (std::fs::read_link(directory.join("cwd")).ok()?, Vec::new());
        std::fs::File::open(directory.join("cmdline")).ok()?.take(MAX_COMMAND_BYTES).read_to_end(&mut bytes).ok()?;
        let line = String::from_utf8_lossy(&bytes);
        // A word that the limit has cut is dropped, since half a secret is not recognised as one.
        let words: Vec<&str> = line.rsplit_once('\0').map_or(&*line, |(whole, _)| whole).split('\0').collect();
        agent(pid, &cwd, &words)
    };
    Some(std::fs::read_dir("/proc").ok()?.flatten().filter_map(read).collect())
}

/// On Linux sysinfo would keep a descriptor open for each process, outside our budget for them.
#[cfg(not(target_os = "linux"))]
pub(super) fn agents() -> Option<Vec<AgentProcess>> {
    use sysinfo::{ProcessRefreshKind, RefreshKind, System, UpdateKind};

    let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
    let system = System::new_with_specifics(RefreshKind::nothing().with_processes(wanted)).ok()?;
    let read = |process: &sysinfo::Process| {
        let words: Vec<&str> = process.cmd().iter().filter_map(|word| word.to_str()).collect();
        agent(process.pid().as_u32(), process.cwd()?, &words)
    };
    Some(system.processes().values().filter_map(read).collect())
}

fn agent(pid: u32, cwd: &Path, words: &[&str]) -> Option<AgentProcess> {
    let mut names =
        words.iter().filter(|word| !word.starts_with('-')).filter_map(|word| Path::new(word).file_stem()?.to_str());
    let first = names.next()?;
    let program = if INTERPRETERS.iter().any(|name| first.starts_with(name)) { names.next()? } else { first };
    let (_, harness) = PROGRAMS.iter().find(|(name, _)| *name == program.trim_start_matches('.'))?;
    Some(AgentProcess {
        pid,
        harness,
        cwd: cwd.to_string_lossy().into_owned(),
        command: words.join(" ").trim_end().to_owned(),
    })
}
