//! The lines that take, compare, restore and discard checkpoints, and what their failures mean.

use super::{
    Checkpoint, MAX_DEPTH, MAX_ENTRIES, MAX_STORE_MIB, MAX_WORKSPACE_MIB, RestoreList, STALE_AFTER_DAYS, STORES,
    Workspace,
};
use crate::Risk;
use crate::files::{Answer, SEND, path_word, printed, word};
use crate::own_line::{Leave, OwnLine, in_sh, piped};
use crate::risk::verdict;

/// The audit's names for these lines.
const CHECKPOINT: &str = "session-checkpoint";
const RESTORE: &str = "session-restore";

const SCAN: &str = include_str!("scan.sh");
const COMMIT: &str = include_str!("commit.sh");
const COMPARE: &str = include_str!("compare.sh");
const CARRY_OUT: &str = include_str!("restore.sh");
/// In a pipeline, a missing program could pass for an empty list.
const PROLOGUE: &str = r#"
    fail() { echo @failed "$@"; exit 1; }
    for c in git awk sed grep sort cut tr paste xargs stat base64 sha256sum; do command -v $c >/dev/null || fail missing $c; done"#;

/// The caller's patterns come after these, and so can take them back.
const IGNORED_BY_DEFAULT: &str = "node_modules target .venv __pycache__ .mypy_cache dist build";
/// These outrank every other pattern.
const NEVER_KEPT: &str = ".[gG][iI][tT] .cache .ssh .gnupg .aws .netrc .execkit .castellan .castellan-folder \
                          **/.config/castellan **/state/castellan";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("checkpoints need {0} on the host, and it is not installed or not in PATH")]
    Missing(String),
    #[error("the workspace has more than {MAX_ENTRIES} files and folders")]
    TooMany,
    #[error("the workspace's folders nest more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("the workspace's files hold more than {MAX_WORKSPACE_MIB} MiB")]
    TooLarge,
    #[error("this session's checkpoints take more than {MAX_STORE_MIB} MiB; session_destroy frees them")]
    StoreFull,
    #[error("the home directory's disk has less room than the workspace takes")]
    DiskFull,
    #[error("the workspace's path now leads through a link to another folder")]
    Moved,
    #[error("the workspace is in Castellan's own folder on the host")]
    InStore,
    #[error("the workspace's name is not text in the host's character set")]
    Name,
    #[error("the checkpoint is no longer on the host")]
    Gone,
    #[error("files that no checkpoint keeps are in the way: {0}")]
    InTheWay(String),
    #[error("the workspace has changed since the list of files was made")]
    Changed,
    #[error("other output on the terminal damaged the answer")]
    Damaged,
    /// What the host's programs had to say.
    #[error("{0}")]
    Other(String),
}

impl Problem {
    /// For the output of a line that has failed.
    pub fn of(output: &str) -> Self {
        let answer = Answer::of(output);
        match answer.words("failed") {
            ["missing", program] => Self::Missing((*program).to_owned()),
            ["too-many"] => Self::TooMany,
            ["too-deep"] => Self::TooDeep,
            ["too-large"] => Self::TooLarge,
            ["store-full"] => Self::StoreFull,
            ["disk-full"] => Self::DiskFull,
            ["moved"] => Self::Moved,
            ["gone"] => Self::Gone,
            ["changed"] => Self::Changed,
            ["in-the-way"] => Self::InTheWay(answer.complaint()),
            _ if answer.complaint().is_empty() => Self::Damaged,
            _ => Self::Other(answer.complaint()),
        }
    }
}

/// From the output of [`OwnLine::find_workspace`].
pub fn has_stale_stores(output: &str) -> bool {
    !Answer::of(output).words("stale").is_empty()
}

/// From the output of [`Workspace::restore`].
pub fn is_restored(output: &str) -> bool {
    output.lines().any(|line| line.trim() == "@restored")
}

fn find_stale(stores: &str) -> String {
    format!(r#"find "{stores}" -mindepth 1 -maxdepth 1 -type d -mtime +{}"#, STALE_AFTER_DAYS - 1)
}

impl OwnLine {
    /// Prints what [`Workspace::found`] reads.
    pub fn find_workspace(path: &str) -> Self {
        let script = format!(
            r#"{PROLOGUE}
            unset CDPATH; case $1 in /*) w=$1;; *) w=./$1;; esac; ls -d "$w/" >/dev/null && cd -P "$w" || exit
            echo @stale $({} 2>/dev/null | head -n 1)
            x=$(printf "%s\000%s" "$PWD" "${{HOME:?}}" | base64); {SEND}"#,
            find_stale(&format!("$HOME/{STORES}"))
        );
        let statements = in_sh(&script, &[&path_word(path, word)]);
        Self::new(CHECKPOINT, format!("find the workspace {path}"), statements, Leave::AsRead).about(path)
    }

    /// It changes nothing outside a store, so other conversations need not hear of it.
    pub fn only_keeps_checkpoints(&self) -> bool {
        self.operation == CHECKPOINT
    }
}

impl Workspace {
    /// Prints what [`Checkpoint::read`] reads.
    pub fn snapshot(&self) -> OwnLine {
        let description = format!("take a checkpoint of {} in ~/{STORES}", self.folders().join(", "));
        let verdict = verdict(Risk::Modify, "checkpoint.take", "copies the workspace's files to a folder on the host");
        self.scanning(CHECKPOINT, description, Leave::Ruled(verdict), "id= only_hash=", &[COMMIT])
    }

    /// Copies no file. Prints what [`RestoreList::read`] reads.
    pub fn compare(&self, checkpoint: &Checkpoint) -> OwnLine {
        let description = format!("compare {} with checkpoint {:.12}", self.root, checkpoint.id());
        let variables = format!("id={} only_hash=--info-only", checkpoint.id());
        let send = format!(r#"x=$(base64 <"$s/list"); {SEND}"#);
        self.scanning(RESTORE, description, Leave::AsRead, &variables, &[COMPARE, &send])
    }

    /// Makes the list again, and changes nothing unless it is the same. It takes a checkpoint first.
    pub fn restore(&self, list: &RestoreList) -> OwnLine {
        let description = format!("restore {} to checkpoint {:.12}: {list}", self.root, list.checkpoint.id());
        let variables = format!("id={} only_hash=", list.checkpoint.id());
        let check = format!(r#"test "$(sha256sum <"$s/list" | cut -c 1-64)" = {} || fail changed"#, list.digest);
        let leave = Leave::Ruled(list.verdict.clone());
        self.scanning(RESTORE, description, leave, &variables, &[COMPARE, &check, COMMIT, CARRY_OUT])
    }

    /// Removes its store, and the stale ones beside it.
    pub fn discard(&self) -> OwnLine {
        let script = format!(r#"{} -exec rm -rf {{}} + 2>/dev/null; rm -rf "$1""#, find_stale("${1%/*}"));
        let description = format!("remove the checkpoints in {}, and those of long-ended sessions", self.store);
        let verdict = verdict(Risk::Modify, "checkpoint.discard", "removes Castellan's own checkpoints");
        OwnLine::new(CHECKPOINT, description, in_sh(&script, &[&word(&self.store)]), Leave::NoneNeeded(verdict))
    }

    fn scanning(
        &self,
        operation: &'static str,
        description: String,
        leave: Leave,
        variables: &str,
        scripts: &[&str],
    ) -> OwnLine {
        let (max_kib, max_store_kib) = (MAX_WORKSPACE_MIB * 1024, MAX_STORE_MIB * 1024);
        let never: Vec<String> = NEVER_KEPT.split_whitespace().map(|pattern| format!("-x {pattern}")).collect();
        let settings = format!(
            r#"{variables} max_entries={MAX_ENTRIES} max_depth={MAX_DEPTH} max_kib={max_kib} max_store_kib={max_store_kib}
            never="{}""#,
            never.join(" ")
        );
        let scripts = [&[PROLOGUE, &settings, SCAN], scripts].concat().join("\n");
        let script: Vec<&str> = scripts.lines().filter(|line| !line.starts_with('#')).collect();
        let arguments = [&self.store, &self.root].into_iter().chain(&self.selection.paths).map(|text| word(text));
        let shell = in_sh(&script.join("\n"), &[&arguments.collect::<Vec<_>>().join(" ")]);
        let by_default = format!(r#"printf "%s\n" {IGNORED_BY_DEFAULT}"#);
        let chosen = self.selection.ignores.iter().flat_map(|pattern| printed(format!("{pattern}\n").as_bytes(), true));
        let statements = piped([by_default].into_iter().chain(chosen).collect(), shell);
        OwnLine {
            paths: self.folders(),
            takes_folders: true,
            ..OwnLine::new(operation, description, statements, leave)
        }
    }
}
