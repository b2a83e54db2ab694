//! A proposed change as a person sees it: equal steps folded, secrets masked, hidden characters spelled out.

use castellan_policy::Risk;
use castellan_policy::change::{FileAction, Proposal, ProposedFile, ProposedHost, ProposedStep, Purpose};
use castellan_policy::consent::{ApprovalRequest, visible};
use castellan_policy::gate::Host;
use serde::{Deserialize, Serialize};

use super::folding::{Folded, fold};
use crate::settings::Settings;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct ShownChange {
    /// The id of the change that this one takes back.
    pub undoes: Option<String>,
    /// It only fetches files.
    pub is_download: bool,
    /// In the caller's own words.
    pub stated_reason: Option<String>,
    pub risk_reason: String,
    /// In the order in which they are changed.
    pub hosts: Vec<ShownHost>,
    /// How many hosts each wave has.
    pub waves: Vec<usize>,
    /// In order. A step comes once for each set of hosts on which it is the same.
    pub steps: Vec<ShownStep>,
    /// Unified hunks, each distinct text once.
    pub diffs: Vec<String>,
    pub check: Option<String>,
    /// Otherwise hosts stay as they are after a failure.
    pub rolls_back: bool,
    pub revert_after_seconds: Option<u64>,
    /// A mask in one of its commands covers shell syntax, so more may run than is shown.
    pub masks_shell_syntax: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct ShownHost {
    pub name: String,
    /// The name with the address and the hostname.
    pub label: String,
    pub account: String,
    pub cwd: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct ShownStep {
    /// From 1.
    pub number: usize,
    /// Indexes into the change's hosts.
    pub hosts: Vec<usize>,
    pub deed: Deed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum Deed {
    File {
        #[cfg_attr(feature = "typescript", ts(type = "'create' | 'change' | 'remove' | 'keep' | 'download'"))]
        action: String,
        path: String,
        /// The symbolic link that leads to `path`.
        link: Option<String>,
        details: Vec<String>,
        /// An index into the change's diffs. Null if the content is not shown.
        diff: Option<usize>,
        /// The diff has the line numbers of the first host, and others have the same lines elsewhere.
        line_numbers_differ: bool,
        validate: Option<String>,
    },
    Run {
        command: String,
        undo: Option<String>,
        note: Option<String>,
        /// It is a plain READ, so it needs no undo.
        only_reads: bool,
    },
}

impl Deed {
    pub fn has_no_undo(&self) -> bool {
        match self {
            Self::File { action, .. } => *action == FileAction::Download.to_string(),
            Self::Run { undo, only_reads, .. } => undo.is_none() && !only_reads,
        }
    }
}

impl ShownChange {
    pub(super) fn new(proposal: &Proposal, request: &ApprovalRequest, settings: &Settings) -> Self {
        let safe = |text: &str| safe(settings, text);
        let host = |ProposedHost { host, cwd, .. }: &ProposedHost| ShownHost {
            name: visible(&host.name),
            label: visible(&host_of(host)),
            account: visible(&account_of(host)),
            cwd: safe(cwd),
        };
        let (folded, diffs) = fold(&proposal.hosts);
        let commands = folded.iter().flat_map(|Folded { step, .. }| match step {
            ProposedStep::File(file) => [file.validate.as_ref(), None],
            ProposedStep::Run { command, undo, .. } => [Some(command), undo.as_ref()],
        });
        let mut commands = commands.flatten().chain(&proposal.check);
        Self {
            undoes: if let Purpose::Undo(id) = &proposal.purpose { Some(visible(id)) } else { None },
            is_download: proposal.purpose == Purpose::Download,
            stated_reason: request.stated_reason.as_deref().map(safe),
            risk_reason: safe(&request.reason),
            hosts: proposal.hosts.iter().map(host).collect(),
            waves: proposal.waves.clone(),
            check: proposal.check.as_deref().map(safe),
            rolls_back: proposal.rolls_back,
            revert_after_seconds: proposal.revert_after,
            masks_shell_syntax: commands.any(|command| settings.redactor.hides_shell_syntax(command)),
            diffs: diffs.into_iter().map(visible_diff).collect(),
            steps: folded.iter().map(|folded| folded.show(settings)).collect(),
        }
    }
}

impl Folded<'_> {
    fn show(&self, settings: &Settings) -> ShownStep {
        let safe = |text: &str| safe(settings, text);
        let deed = match self.step {
            ProposedStep::Run { command, undo, note } => Deed::Run {
                command: safe(command),
                undo: undo.as_deref().map(safe),
                note: note.as_deref().map(safe),
                only_reads: settings.gate().judge(command).verdict().risk == Risk::Read,
            },
            ProposedStep::File(file) => {
                let ProposedFile { action, path, link, details, diff: _, validate, states: _ } = &**file;
                Deed::File {
                    action: action.to_string(),
                    path: safe(path),
                    link: link.as_deref().map(safe),
                    details: details.iter().map(|detail| safe(detail)).collect(),
                    diff: self.diff,
                    line_numbers_differ: self.line_numbers_differ,
                    validate: validate.as_deref().map(safe),
                }
            }
        };
        ShownStep { number: self.index + 1, hosts: self.hosts.clone(), deed }
    }
}

fn visible_diff(diff: &str) -> String {
    castellan_policy::consent::visible_lines(diff.strip_suffix('\n').unwrap_or(diff))
}

pub(super) fn safe(settings: &Settings, text: &str) -> String {
    visible(&settings.redact(text))
}

pub(super) fn host_of(host: &Host) -> String {
    format!("{host}, hostname {}", host.hostname)
}

pub(super) fn account_of(host: &Host) -> String {
    if host.user == host.account { host.account.clone() } else { format!("{} (runs as {})", host.account, host.user) }
}
