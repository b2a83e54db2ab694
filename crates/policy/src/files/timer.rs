//! The timer of `revertAfter`: a process on the host that takes a change back unless it is cancelled.
//!
//! Its folder holds the script `revert`, and empty files whose names are its state. Whoever renames `armed` decides,
//! so the script runs at most once, and never after a cancel.

use super::inspect::Answer;
use super::staging::folder_name;
use super::words::{printed, word};
use super::{FileWrite, READ, WRITE, step_verdict};
use crate::own_line::{Leave, OwnLine, in_sh, piped};
use crate::{Risk, quote};

/// `@now` is when this shell started, in the kernel's ticks.
const STATUS: &str = r#"
    read -r l </proc/$$/stat; set -- "$1" ${l##*) }; echo @now ${21}
    test -O "$1" && cd "$1" && echo @state * || echo @state missing"#;
/// Finds the sshd that serves this shell.
const IS_NEW_LOGIN: &str = r#"
    t=$1 since=$2 p=$$
    while test "$p" -gt 1 && read -r l </proc/$p/stat; do set -- ${l##*) }; case $l in *"(sshd"*) break;; esac; l= p=$2; done 2>/dev/null
    test -z "$l" || test ${20} -ge $since || { echo @state reused; exit; }
    set -- "$t""#;

#[derive(Debug, Clone)]
pub struct Timer(String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TimerState {
    /// With the host's time.
    Armed(u64),
    Cancelled,
    /// It was not cancelled, as the shell came over a connection that was older than the change.
    OldConnection,
    Reverting,
    /// With the step and exit status of each `undo` command that it ran.
    Reverted(Vec<(usize, i32)>),
    /// Its folder is gone, or was never made.
    Missing,
}

impl Timer {
    pub fn new(tag: &str) -> Self {
        Self(format!("/var/tmp/{}-revert", folder_name(tag)))
    }

    pub fn folder(&self) -> &str {
        &self.0
    }

    /// `restores` have sealed drafts already. `undos` are by step, and run for those that have begun, last first.
    pub fn arm(&self, seconds: u64, restores: &[FileWrite], undos: &[(usize, &str)]) -> OwnLine {
        let folder = &self.0;
        let mut revert = vec![
            "trap '' HUP INT PIPE TERM".to_owned(),
            format!("mv {folder}/armed {folder}/fired 2>/dev/null || exit 0"),
            "exec </dev/null >/dev/null 2>&1; shell=$(command -v bash || echo sh)".to_owned(),
        ];
        revert.extend(restores.iter().map(|restore| restore.committing(false).join("; ")));
        revert.extend(undos.iter().rev().map(|(step, command)| {
            let run = format!(r#"(trap - HUP INT PIPE TERM; "$shell" -c {})"#, quote::always(command));
            format!("test -e {folder}/step-{step} && {{ {run}; true >{folder}/undo-{step}-$?; }}")
        }));
        revert.push(format!("mv {folder}/fired {folder}/done\n"));
        // The count starts again with each step.
        let wait = format!(
            r#"n=0; while test $n -le {seconds} && test -e "$0/armed"; do sleep 1; s=$(echo "$0"/step-*); test "$s" = "$o" || n=0; o=$s n=$((n+1)); done; exec sh "$0/revert""#
        );
        let script = format!(
            r#"command -v setsid >/dev/null || {{ echo setsid: not found; exit 1; }}
            mkdir -m 700 "$1" && cat >"$1/revert" && true >"$1/armed" || exit
            trap "" HUP; (unset LC_ALL; setsid sh -c "$2" "$1" </dev/null >/dev/null 2>&1 &)
            {STATUS}"#
        );
        let statements = piped(printed(revert.join("\n").as_bytes(), true), in_sh(&script, &[folder, &word(&wait)]));
        OwnLine {
            paths: restores.iter().map(|restore| restore.path.clone()).collect(),
            commands: undos.iter().map(|(_, command)| (*command).to_owned()).collect(),
            ..self.line(&format!("start a timer of {seconds} s in"), statements)
        }
    }

    /// Comes just before a step changes anything.
    pub fn begin(&self, step: usize) -> OwnLine {
        let script = format!(r#"! test -e "$1/armed" || true >"$1/step-{step}" || exit{STATUS}"#);
        self.line(&format!("announce step {} to the timer in", step + 1), in_sh(&script, &[&self.0]))
    }

    /// With `logged_in_since`, only over an SSH connection that was made after that time of the host's.
    pub fn cancel(&self, logged_in_since: Option<u64>) -> OwnLine {
        let check = if logged_in_since.is_some() { IS_NEW_LOGIN } else { "" };
        let script = format!("{check}\nmv \"$1/armed\" \"$1/cancelled\" 2>/dev/null{STATUS}");
        self.line("cancel the timer in", in_sh(&script, &[&self.0, &logged_in_since.unwrap_or(0).to_string()]))
    }

    /// Reverts now, unless that has been decided already.
    pub fn fire(&self) -> OwnLine {
        let script = format!(r#"test -O "$1" && test -e "$1/armed" && (unset LC_ALL; setsid sh "$1/revert"){STATUS}"#);
        self.line("revert by the timer in", in_sh(&script, &[&self.0]))
    }

    pub fn status(&self) -> OwnLine {
        let leave = Leave::NoneNeeded(step_verdict(Risk::Read));
        OwnLine::new(READ, format!("look at the timer in {}", self.0), in_sh(STATUS, &[&self.0]), leave)
    }

    pub fn clear(&self) -> OwnLine {
        let script = r#"test -O "$1" && ! test -L "$1" || exit 0; for x in "$1"/*; do unlink "$x"; done 2>/dev/null; rmdir "$1""#;
        let line = self.line("remove the timer's folder", in_sh(script, &[&self.0]));
        OwnLine { leave: Leave::NoneNeeded(step_verdict(Risk::Modify)), ..line }
    }

    fn line(&self, doing: &str, statements: Vec<String>) -> OwnLine {
        OwnLine::new(WRITE, format!("{doing} {}", self.0), statements, Leave::Mandate(step_verdict(Risk::Modify)))
    }
}

impl TimerState {
    /// The error is what the host said instead.
    pub fn read(output: &str) -> Result<Self, String> {
        let answer = Answer::of(output);
        let names = answer.words("state");
        let undo = |name: &&str| {
            let (step, status) = name.strip_prefix("undo-")?.split_once('-')?;
            Some((step.parse().ok()?, status.parse().ok()?))
        };
        Ok(match names {
            [] => return Err(answer.complaint()),
            ["reused"] => Self::OldConnection,
            _ if names.contains(&"done") => Self::Reverted(names.iter().filter_map(undo).collect()),
            _ if names.contains(&"fired") => Self::Reverting,
            _ if names.contains(&"cancelled") => Self::Cancelled,
            _ if names.contains(&"armed") => {
                Self::Armed(answer.words("now").first().and_then(|now| now.parse().ok()).unwrap_or(0))
            }
            _ => Self::Missing,
        })
    }
}
