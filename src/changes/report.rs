//! What a change's caller is told.

use std::sync::Arc;

use castellan_actors::{Failure, Job};
use castellan_policy::Risk;
use castellan_policy::change::{FileAction, ProposedFile, ProposedStep};
use castellan_policy::consent::visible;
use indexmap::IndexMap;
use tokio::time::Instant;

use super::Outcome;
use super::step::PlannedStep;

#[derive(Default)]
pub struct Report {
    /// Of a change that has begun.
    pub id: Option<String>,
    /// The change that it takes back.
    pub undoes: Option<String>,
    /// Why the change as a whole was refused or stopped.
    pub failure: Option<Failure>,
    pub notes: Vec<String>,
    /// For a dry run: the change's risk, and what the gate would do.
    pub would: Option<(Risk, String)>,
    pub hosts: Vec<HostReport>,
}

#[derive(Clone)]
pub struct HostReport {
    pub name: String,
    pub outcome: Outcome,
    pub remarks: Remarks,
    /// What is done to its files, or would be. Masked.
    pub diff: Arc<str>,
}

/// What a host's run has to say besides its outcome.
#[derive(Clone, Default)]
pub struct Remarks {
    pub failure: Option<Failure>,
    /// Of the command that failed.
    pub exit_code: Option<i32>,
    /// The commands whose output is shown.
    pub jobs: Vec<Job>,
    pub notes: Vec<String>,
    /// The state that the host was in when it last passed the change's check.
    pub passed_check_as: Option<Outcome>,
    pub(super) timer_fires_at: Option<Instant>,
}

impl Report {
    /// Each distinct diff once, under a line `@ ` that names its hosts.
    pub(super) fn folded_diffs(&self) -> String {
        let mut groups = IndexMap::<&str, Vec<&str>>::new();
        for host in self.hosts.iter().filter(|host| !host.diff.is_empty()) {
            groups.entry(&host.diff).or_default().push(&host.name);
        }
        groups
            .iter()
            .map(|(diff, hosts)| format!("@ {}\n{}\n", visible(&hosts.join(", ")), diff.trim_end_matches('\n')))
            .collect()
    }
}

impl HostReport {
    pub(super) fn untouched(name: &str, failure: Option<Failure>) -> Self {
        Self {
            name: name.to_owned(),
            outcome: Outcome::Untouched,
            remarks: Remarks { failure, ..Remarks::default() },
            diff: "".into(),
        }
    }
}

/// With `lists_commands`, also the steps that are commands.
pub(super) fn describe(steps: &[PlannedStep], lists_commands: bool, redact: impl Fn(&str) -> String) -> String {
    let lines = steps.iter().filter_map(|step| match &step.shown {
        ProposedStep::File(file) if file.action == FileAction::Keep => None,
        ProposedStep::File(file) => {
            Some(heading(file) + file.diff.as_deref().filter(|_| !step.bytes.is_copy).unwrap_or_default())
        }
        ProposedStep::Run { command, .. } => lists_commands.then(|| format!("run {}\n", visible(&redact(command)))),
    });
    lines.collect()
}

pub(super) fn heading(file: &ProposedFile) -> String {
    let link = file.link.iter().map(|link| format!("by the link {link}"));
    let details = link.chain(file.details.iter().cloned()).collect::<Vec<_>>().join(", ");
    let details = if details.is_empty() { details } else { format!(" ({details})") };
    visible(&format!("{} {}{details}", file.action, file.path)) + "\n"
}
