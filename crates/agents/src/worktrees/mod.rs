//! Which of a repository's worktrees hold uncommitted work, a lock or an agent. Nothing is changed.

mod git;
mod processes;

use std::path::{Path, PathBuf};

use castellan_system::blocking;
use futures::{StreamExt, stream};
use serde::Serialize;

pub use self::git::GitError;
pub use self::processes::AgentProcess;

const MAX_WORKTREES: usize = 200;
const MAX_DIRTY_FILES: usize = 200;
const CONCURRENCY: usize = 4;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Worktree {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    pub head: String,
    /// The first few, each after its two status letters.
    pub dirty_files: Vec<String>,
    pub dirty_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<Lock>,
    pub active_agents: Vec<AgentProcess>,
    /// Why it is not known whether this one is clean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    pub reason: String,
    pub pid: Option<u32>,
    /// `running`, `not_running`, `not_recorded`, or `unknown` where processes cannot be listed.
    pub pid_status: &'static str,
}

#[derive(Debug)]
pub struct Audit {
    pub worktrees: Vec<Worktree>,
    /// Worktrees past the limit, which were not looked at.
    pub omitted: usize,
    pub processes_checked: bool,
}

impl Worktree {
    pub fn needs_attention(&self) -> bool {
        self.dirty_count > 0 || self.lock.is_some() || !self.active_agents.is_empty() || self.error.is_some()
    }
}

pub async fn audit(repository: &Path) -> Result<Audit, GitError> {
    let listing = git::worktree_list(repository).await?;
    let agents = blocking::run(|_| processes::agents()).await;
    let mut worktrees: Vec<Worktree> =
        listing.split("\n\n").filter_map(|record| parse(record, agents.as_deref())).collect();
    let omitted = worktrees.len().saturating_sub(MAX_WORKTREES);
    worktrees.truncate(MAX_WORKTREES);
    let processes_checked = agents.is_some();
    for agent in agents.into_iter().flatten() {
        // Worktrees are often kept inside the main one.
        let around = worktrees.iter_mut().filter(|worktree| Path::new(&agent.cwd).starts_with(&worktree.path));
        if let Some(innermost) = around.max_by_key(|worktree| worktree.path.len()) {
            innermost.active_agents.push(agent);
        }
    }
    let worktrees = stream::iter(worktrees).map(with_status).buffered(CONCURRENCY).collect().await;
    Ok(Audit { worktrees, omitted, processes_checked })
}

/// `None` for a bare repository, which has no files.
fn parse(record: &str, agents: Option<&[AgentProcess]>) -> Option<Worktree> {
    let mut worktree = Worktree::default();
    for line in record.lines() {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("worktree", path) => path.clone_into(&mut worktree.path),
            ("HEAD", head) => head.clone_into(&mut worktree.head),
            ("branch", name) => worktree.branch = Some(name.trim_start_matches("refs/heads/").to_owned()),
            ("locked", reason) => worktree.lock = Some(lock(reason, agents)),
            ("bare", _) => return None,
            _ => {}
        }
    }
    (!worktree.path.is_empty()).then_some(worktree)
}

fn lock(reason: &str, agents: Option<&[AgentProcess]>) -> Lock {
    let words: Vec<&str> = reason.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let pid = words.windows(2).filter(|pair| pair[0].eq_ignore_ascii_case("pid")).find_map(|pair| pair[1].parse().ok());
    let pid_status = match (pid, agents) {
        (None, _) => "not_recorded",
        (Some(_), None) => "unknown",
        (Some(pid), Some(agents)) if agents.iter().any(|agent| agent.pid == pid) => "running",
        (Some(_), Some(_)) => "not_running",
    };
    Lock { reason: reason.to_owned(), pid, pid_status }
}

async fn with_status(mut worktree: Worktree) -> Worktree {
    match git::status(&PathBuf::from(&worktree.path)).await {
        Ok(status) => {
            let entries = status.split_terminator('\0');
            worktree.dirty_count = entries.clone().count();
            worktree.dirty_files = entries.take(MAX_DIRTY_FILES).map(str::to_owned).collect();
        }
        Err(error) => worktree.error = Some(error.to_string()),
    }
    worktree
}
