//! Runs git so that it writes nothing, and runs no program that a repository's own configuration names.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use castellan_system::{descriptors, program};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::board::shortened;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 8 << 20;
/// What git needs to be found, and to find the user's own configuration. `GIT_DIR` and its kin must not get through.
const INHERITED: [&str; 5] = ["PATH", "HOME", "XDG_CONFIG_HOME", "USERPROFILE", "SYSTEMROOT"];

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git cannot be run: {0}")]
    Io(#[from] std::io::Error),
    #[error("git said: {0}")]
    Refused(String),
    #[error("git did not finish in {} s", TIMEOUT.as_secs())]
    Timeout,
    #[error("git printed more than {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooLong,
    #[error("the repository configures a filter whose name does not allow switching it off")]
    OddFilter,
}

pub(super) async fn worktree_list(repository: &Path) -> Result<String, GitError> {
    run(repository, &[], &["worktree", "list", "--porcelain"]).await
}

/// Entries that each end in NUL. A submodule counts by its commit alone: looking inside would obey its configuration.
pub(super) async fn status(worktree: &Path) -> Result<String, GitError> {
    let keys = run(worktree, &[], &["config", "--list", "--name-only", "--null"]).await?;
    let filters = keys.split('\0').filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0));
    let mut overrides = Vec::new();
    // To compare a file with the index, git pipes it through its filter.
    for name in filters.collect::<BTreeSet<_>>() {
        if name.contains(['=', char::REPLACEMENT_CHARACTER]) {
            return Err(GitError::OddFilter);
        }
        overrides.extend(["clean=", "smudge=", "process=", "required=false"].map(|off| format!("filter.{name}.{off}")));
    }
    let status =
        ["status", "--porcelain=v1", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"];
    run(worktree, &overrides, &status).await
}

async fn run(directory: &Path, overrides: &[String], arguments: &[&str]) -> Result<String, GitError> {
    let mut git = program::in_background("git");
    git.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    // A partial clone would fetch what it lacks, through a transport that the repository chooses.
    git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none"), ("LC_ALL", "C")]);
    git.args(["--no-pager", "--no-optional-locks", "-C"]).arg(directory);
    for setting in
        ["core.fsmonitor=", "core.hooksPath=/dev/null"].into_iter().chain(overrides.iter().map(String::as_str))
    {
        git.args(["-c", setting]);
    }
    git.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = descriptors::spawn(&mut git)?;
    let finished = async {
        let (output, complaint) = tokio::try_join!(bounded(child.stdout.take()), bounded(child.stderr.take()))?;
        match child.wait().await?.success() {
            true => Ok(output),
            false => Err(GitError::Refused(shortened(complaint.lines().next().unwrap_or("nothing"), 1000))),
        }
    };
    tokio::time::timeout(TIMEOUT, finished).await.unwrap_or(Err(GitError::Timeout))
}

async fn bounded(pipe: Option<impl AsyncRead + Unpin>) -> Result<String, GitError> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes).await?;
    }
    match bytes.len() as u64 > MAX_OUTPUT_BYTES {
        true => Err(GitError::TooLong),
        false => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}
