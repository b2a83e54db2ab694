//! `audit_worktrees`.

use std::path::PathBuf;

use castellan_actors::{Code, Failure};
use castellan_agents::worktrees::{self, Audit, GitError, Worktree};
use castellan_policy::consent::visible;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::tools::{Context, Reply};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    /// Absolute
    repo_path: PathBuf,
    #[serde(default)]
    include_clean: bool,
}

pub async fn audit(context: Context, Arguments { repo_path, include_clean }: Arguments) -> Result<Reply, Failure> {
    if !repo_path.is_absolute() {
        return Err(Failure::new(Code::InvalidArgument, "`repoPath` must be an absolute path"));
    }
    let auditing = async {
        worktrees::audit(&repo_path).await.map_err(|error| {
            let code = if let GitError::Refused(_) = error { Code::InvalidArgument } else { Code::Failed };
            Failure::new(code, format!("the worktrees of {} cannot be listed: {error}", repo_path.display()))
        })
    };
    let Audit { mut worktrees, omitted, processes_checked } = context.call.bounded(auditing).await?;
    let total = worktrees.len();
    worktrees.retain(|worktree| include_clean || worktree.needs_attention());

    let attention = worktrees.iter().filter(|worktree| worktree.needs_attention()).count();
    let mut lines = vec!["ok".to_owned(), format!("{attention} of {total} worktree(s) dirty, locked or occupied")];
    lines.extend((omitted > 0).then(|| format!("note: {omitted} more were not looked at")));
    lines.extend(
        (!processes_checked)
            .then(|| "note: this system does not list its processes, so no agent was looked for".to_owned()),
    );
    let coordination = context.server.coordination()?;
    lines.extend(worktrees.iter().flat_map(describe).map(|line| visible(&coordination.redact(&line))));
    let structured = json!({
        "ok": true, "total": total, "omitted": omitted, "processesChecked": processes_checked,
        "worktrees": coordination.shown(&worktrees),
    });
    Ok(context.within_limits(Reply::new(lines.join("\n"), structured), "audit_worktrees", "worktrees").await)
}

fn describe(worktree: &Worktree) -> Vec<String> {
    let Worktree { path, branch, head, dirty_files, dirty_count, lock, active_agents, error } = worktree;
    let mut lines = vec![format!("{path} [{}] {head:.12}", branch.as_deref().unwrap_or("detached"))];
    lines.extend(error.iter().map(|error| format!("  not checked: {error}")));
    lines.extend(lock.iter().map(|lock| format!("  locked (pid {}): {}", lock.pid_status, lock.reason)));
    lines.extend(active_agents.iter().map(|agent| format!("  {} pid {}: {}", agent.harness, agent.pid, agent.command)));
    lines.extend(dirty_files.iter().map(|file| format!("  {file}")));
    lines.extend((*dirty_count > dirty_files.len()).then(|| format!("  and {} more", dirty_count - dirty_files.len())));
    lines
}
