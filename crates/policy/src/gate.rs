//! The one gate: scope, classifier and approval decide whether a command may reach a shell.

use std::net::IpAddr;
use std::sync::Arc;

use serde::Serialize;

use crate::change::Mandate;
use crate::consent::{Approval, Approver, Subject};
use crate::detached::{DetachedJob, Query};
use crate::files::path_word;
use crate::own_files::OwnFiles;
use crate::own_line::{Leave, OwnLine};
use crate::redact::{MASK, holds_mask};
use crate::risk::verdict;
use crate::scope::{Denial, Scope};
use crate::{Classifier, Findings, PermissionMode, Risk, Target, Verdict, quote};

/// A shell's verified identity: the asset as its route names it, and what the shell said of itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Host {
    /// In its shortest spelling as a [`Target`], so it tells the route too.
    pub name: String,
    pub address: String,
    pub account: String,
    pub hostname: String,
    pub user: String,
    /// Port and hops of an SSH route, since two servers can share all the rest. It may hold a ProxyCommand's secrets.
    #[serde(skip)]
    pub way: String,
}

/// Its name, and its address if it has one.
impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.address.as_str() {
            "" => f.write_str(&self.name),
            address => write!(f, "{} ({address})", self.name),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("blocked by READ_ONLY permission mode")]
    ReadOnlyMode,
    #[error("this tool runs plain READ commands only")]
    NotPlainRead,
    #[error("the command holds the mask text {MASK}, and would write it over a real secret")]
    WritesMask,
    #[error("on this machine, a command may not name Castellan's own program, configuration or data")]
    NamesCastellan,
    #[error("later commands would not run in a shell that this one opens for another user")]
    OpensShell,
    #[error("no approval covers this command, host, account and directory")]
    NotApproved,
    #[error(transparent)]
    OutOfScope(#[from] Denial),
}

/// A command with the classifier's verdict on exactly that text.
#[derive(Debug, Clone)]
pub struct Judged {
    command: String,
    findings: Findings,
    ruling: Result<Ruling, Refusal>,
    /// The job as which it is to be started.
    detached: Option<DetachedJob>,
    /// The line that `command` describes.
    own: Option<Arc<OwnLine>>,
    mandate: Option<Arc<Mandate>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Run,
    Ask,
}

impl Judged {
    fn new(command: String, findings: Findings, ruling: Result<Ruling, Refusal>) -> Self {
        Self { command, findings, ruling, detached: None, own: None, mandate: None }
    }

    pub fn own_line(&self) -> Option<&OwnLine> {
        self.own.as_deref()
    }

    pub fn mandate(&self) -> Option<&Mandate> {
        self.mandate.as_deref()
    }

    /// As a step of a change. It then needs no approval of its own, and runs only where the mandate names it.
    pub fn under(self, mandate: Arc<Mandate>) -> Self {
        Self { ruling: self.ruling.map(|_| Ruling::Run), mandate: Some(mandate), ..self }
    }

    pub(crate) fn refuse_unless(&mut self, allowed: Result<(), Refusal>) {
        self.ruling = self.ruling().and_then(|ruling| allowed.map(|()| ruling));
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn verdict(&self) -> &Verdict {
        &self.findings.verdict
    }

    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    pub fn ruling(&self) -> Result<Ruling, Refusal> {
        self.ruling.clone()
    }

    /// For surveys, which run nothing but READ in any mode.
    pub fn read_only(mut self) -> Self {
        if self.verdict().risk != Risk::Read && !self.findings.opens_shell {
            self.ruling = Err(Refusal::NotPlainRead);
        }
        self
    }
}

/// Permission to type one command into one host's shell. Only [`Gate::clear`] makes one.
#[derive(Debug)]
pub struct Cleared {
    command: String,
    host: Host,
    cwd: String,
    approver: Option<Approver>,
    own: Option<Arc<OwnLine>>,
}

impl Cleared {
    /// The command, the lines that start it as a detached job, or the description of a line of Castellan's own.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// What is typed, if [`Self::command`] only describes it.
    pub fn described(&self) -> Option<&OwnLine> {
        self.own.as_deref().filter(|line| line.has_private_output)
    }

    pub fn covers(&self, host: &Host, cwd: &str) -> bool {
        self.host == *host && self.cwd == cwd
    }

    pub fn approver(&self) -> Option<Approver> {
        self.approver
    }
}

#[derive(Debug, Default)]
pub struct Gate {
    pub mode: PermissionMode,
    pub privileged_read_in_read_only: bool,
    pub scope: Scope,
    pub classifier: Classifier,
    pub machine: Option<Machine>,
}

/// The machine that Castellan runs on, where a shell could reach Castellan itself.
#[derive(Debug)]
pub struct Machine {
    pub own_files: OwnFiles,
    pub hostname: Option<String>,
    /// The bastion's assets are shells on it too, as the demo's are.
    pub holds_assets: bool,
}

impl Machine {
    /// Where a spawned program leads cannot be known, and a container may have this machine's files mounted.
    fn may_be(&self, host: &Host) -> bool {
        match Target::parse(&host.name) {
            Target::Local | Target::Spawn(_) => true,
            Target::Ssh(_) => {
                self.hostname.as_ref() == Some(&host.hostname)
                    || host.address.eq_ignore_ascii_case("localhost")
                    || host.address.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
            }
            Target::Bastion(_) => self.holds_assets,
        }
    }
}

impl Gate {
    pub fn judge(&self, command: &str) -> Judged {
        let findings = self.classifier.examine(command);
        let everywhere = self.machine.as_ref().filter(|machine| machine.holds_assets);
        let ruling = match self.rule_on_parts(&findings.parts) {
            _ if everywhere.is_some_and(|machine| machine.own_files.are_named_by(command, findings.reach, None)) => {
                Err(Refusal::NamesCastellan)
            }
            _ if findings.opens_shell => Err(Refusal::OpensShell),
            Ok(_) if findings.verdict.risk > Risk::PrivilegedRead && holds_mask(command) => Err(Refusal::WritesMask),
            ruling => ruling,
        };
        Judged::new(command.to_owned(), findings, ruling)
    }

    pub fn judge_own(&self, line: OwnLine) -> Judged {
        let judged = match (&line.leave, line.paths.first()) {
            (Leave::AsRead, path) => self.judge_read(path.map_or("", String::as_str)),
            (Leave::Mandate(verdict) | Leave::NoneNeeded(verdict), _) => self.unasked(String::new(), verdict.clone()),
            (Leave::Ruled(verdict), _) => self.with_part(self.unasked(String::new(), verdict.clone()), verdict.clone()),
        };
        Judged { command: line.description.clone(), own: Some(Arc::new(line)), ..judged }
    }

    /// For a line that runs only once the command that it precedes has been cleared, and so needs no approval of its own.
    pub fn judge_prelude(&self, line: OwnLine) -> Judged {
        let judged = self.judge_own(line);
        Judged { ruling: judged.ruling().map(|_| Ruling::Run), ..judged }
    }

    pub(crate) fn judge_read(&self, path: &str) -> Judged {
        self.judge(&as_cat(path))
    }

    fn unasked(&self, command: String, verdict: Verdict) -> Judged {
        Judged::new(command, Findings { verdict, ..self.classifier.examine("") }, Ok(Ruling::Run))
    }

    /// For a command that is to run in another user's shell, where a read is privileged.
    pub fn as_other_user(&self, judged: Judged) -> Judged {
        match judged.verdict().risk {
            Risk::Read => self.with_part(judged, other_users_read()),
            _ => judged,
        }
    }

    /// For a command that is to be started as `job`.
    pub fn detached(&self, judged: Judged, job: DetachedJob) -> Judged {
        let reason = "runs detached, with no time limit, and keeps its output on the host";
        Judged { detached: Some(job), ..self.with_part(judged, verdict(Risk::Modify, "detached.start", reason)) }
    }

    /// Reading and stopping a job that the gate has let start need no further leave.
    pub fn query_detached(&self, job: &DetachedJob, query: Query) -> Judged {
        self.unasked(job.line(query), query.verdict())
    }

    fn with_part(&self, mut judged: Judged, part: Verdict) -> Judged {
        self.add_part(&mut judged, part);
        judged
    }

    pub(crate) fn add_part(&self, judged: &mut Judged, part: Verdict) {
        judged.ruling = judged.ruling().and_then(|ruling| Ok(ruling.max(self.rule(part.risk)?)));
        let Findings { verdict, parts, .. } = &mut judged.findings;
        if !parts.contains(&part) {
            parts.insert(parts.partition_point(|other| other.risk >= part.risk), part.clone());
        }
        if part.risk > verdict.risk {
            *verdict = part;
        }
    }

    /// A line is blocked if any part is, and asks if any part would.
    fn rule_on_parts(&self, parts: &[Verdict]) -> Result<Ruling, Refusal> {
        parts.iter().try_fold(Ruling::Run, |strictest, part| Ok(strictest.max(self.rule(part.risk)?)))
    }

    /// The refusals that depend on where a command would run. No approval lifts them, so none should be asked for.
    pub fn check_place(&self, judged: &Judged, host: &Host, cwd: &str) -> Result<(), Refusal> {
        self.scope.check_asset(&host.name, &host.address)?;
        let own_files = self.machine.as_ref().filter(|machine| machine.may_be(host)).map(|machine| &machine.own_files);
        let names_castellan =
            own_files.is_some_and(|own_files| match &judged.own {
                Some(line) if line.takes_folders && line.paths.iter().any(|path| own_files.lie_under(path)) => true,
                Some(line) => line.paths.iter().map(|path| as_cat(path)).any(|command| {
                    own_files.are_named_by(&command, self.classifier.examine(&command).reach, Some(cwd))
                }),
                None => own_files.are_named_by(&judged.command, judged.findings.reach, Some(cwd)),
            });
        let is_covered = match (&judged.mandate, &judged.own) {
            (Some(mandate), Some(line)) => mandate.covers(host, cwd, &line.paths, &line.commands),
            (Some(mandate), None) => mandate.covers(host, cwd, &[], std::slice::from_ref(&judged.command)),
            (None, line) => !line.as_ref().is_some_and(|line| matches!(line.leave, Leave::Mandate(_))),
        };
        match (names_castellan, is_covered) {
            (true, _) => Err(Refusal::NamesCastellan),
            (_, false) => Err(Refusal::NotApproved),
            _ => Ok(()),
        }
    }

    /// The matrix alone.
    pub fn rule(&self, risk: Risk) -> Result<Ruling, Refusal> {
        match (self.mode, risk) {
            (_, Risk::Read) => Ok(Ruling::Run),
            (PermissionMode::ReadOnly, Risk::PrivilegedRead) if self.privileged_read_in_read_only => Ok(Ruling::Run),
            (PermissionMode::ReadOnly, _) => Err(Refusal::ReadOnlyMode),
            (_, Risk::PrivilegedRead) | (PermissionMode::FullAccess, Risk::Modify) => Ok(Ruling::Run),
            (_, Risk::Unknown | Risk::Modify | Risk::Dangerous) => Ok(Ruling::Ask),
        }
    }

    /// Consumes the approval, so that it serves once.
    pub fn clear(
        &self,
        judged: &Judged,
        host: &Host,
        cwd: &str,
        approval: Option<Approval>,
    ) -> Result<Cleared, Refusal> {
        self.check_place(judged, host, cwd)?;
        let approver = match (judged.ruling()?, approval) {
            (Ruling::Run, None) => judged.mandate().and_then(Mandate::approver),
            (_, Some(approval)) if approval.covers(&Subject::command(judged, host, cwd)) => Some(approval.approver()),
            _ => return Err(Refusal::NotApproved),
        };
        let command = judged.detached.as_ref().map_or_else(|| judged.command.clone(), |job| job.start(&judged.command));
        Ok(Cleared { command, host: host.clone(), cwd: cwd.to_owned(), approver, own: judged.own.clone() })
    }
}

/// Only for judging. It is never typed.
fn as_cat(path: &str) -> String {
    format!("cat -- {}", path_word(path, quote::always))
}

pub fn other_users_read() -> Verdict {
    verdict(Risk::PrivilegedRead, "user.other", "reads as another user")
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn host() -> Host {
        let [name, address, account, hostname, user] = ["web-1", "203.0.113.5", "ops", "web1", "ops"].map(String::from);
        Host { name, address, account, hostname, user, way: String::new() }
    }

    fn gate(mode: PermissionMode) -> Gate {
        Gate { mode, ..Gate::default() }
    }

    fn machine(holds_assets: bool) -> Machine {
        Machine {
            own_files: OwnFiles::new(None, ["/srv/data".to_owned()]),
            hostname: Some("desk".into()),
            holds_assets,
        }
    }

    #[test]
    fn own_files_are_spared_on_every_shell_that_may_be_of_this_machine() {
        let gate = Gate { machine: Some(machine(false)), ..Gate::default() };
        for (name, address, hostname, spared) in [
            ("local", "", "desk", true),
            ("spawn:db", "", "4f1c", true),
            ("ssh:me", "::1", "other", true),
            ("ssh:me", "192.0.2.1", "desk", true),
            ("ssh:web", "192.0.2.2", "web", false),
            ("bastion:local", "127.0.0.1", "web", false),
        ] {
            let host = Host { name: name.into(), address: address.into(), hostname: hostname.into(), ..host() };
            assert_eq!(gate.clear(&gate.judge("ls /srv/data"), &host, "/", None).is_err(), spared, "{host:?}");
        }
    }

    #[test]
    fn the_matrix_decides_run_ask_or_block() {
        use PermissionMode::{Auto, FullAccess, ReadOnly};
        let (run, ask, block) = (Ok(Ruling::Run), Ok(Ruling::Ask), Err(Refusal::ReadOnlyMode));
        for (risk, expected) in [
            (Risk::Read, [&run, &run, &run]),
            (Risk::PrivilegedRead, [&block, &run, &run]),
            (Risk::Unknown, [&block, &ask, &ask]),
            (Risk::Modify, [&block, &ask, &run]),
            (Risk::Dangerous, [&block, &ask, &ask]),
        ] {
            assert_eq!([ReadOnly, Auto, FullAccess].map(|mode| gate(mode).rule(risk)).each_ref(), expected, "{risk}");
        }
        assert_eq!(Gate { privileged_read_in_read_only: true, ..gate(ReadOnly) }.rule(Risk::PrivilegedRead), run);
    }

    #[test]
    fn nothing_is_cleared_without_its_approval_or_outside_the_scope() {
        let mut gate = gate(PermissionMode::Auto);
        let unknown = gate.judge("shopctl report");
        assert_eq!(gate.clear(&unknown, &host(), "/", None).unwrap_err(), Refusal::NotApproved);
        let elsewhere = Approval::by_judge(&unknown, &host(), "/srv");
        assert_eq!(gate.clear(&unknown, &host(), "/", elsewhere).unwrap_err(), Refusal::NotApproved);
        assert!(Approval::by_judge(&gate.judge("rm x"), &host(), "/").is_none());

        gate.scope = Scope::new(&["web-1".into()], &["203.0.113.0/24".into()]).unwrap();
        assert!(matches!(gate.clear(&gate.judge("uptime"), &host(), "/", None), Err(Refusal::OutOfScope(_))));
    }

    #[test]
    fn castellans_own_files_are_out_of_reach_in_every_mode() {
        for mode in PermissionMode::ALL {
            let gate = Gate { machine: Some(machine(true)), ..gate(mode) };
            assert_eq!(gate.judge("cat /srv/data/audit.jsonl").ruling(), Err(Refusal::NamesCastellan));
            let relative = gate.judge("cat data/audit.jsonl");
            assert_eq!(gate.clear(&relative, &host(), "/srv", None).unwrap_err(), Refusal::NamesCastellan);
            assert!(gate.clear(&relative, &host(), "/opt", None).is_ok());
        }
    }

    #[test]
    fn a_write_may_not_hold_the_mask() {
        let gate = gate(PermissionMode::FullAccess);
        assert_eq!(gate.judge("echo 'password=******' > app.conf").ruling(), Err(Refusal::WritesMask));
        assert_eq!(gate.judge("echo '**********' > banner").ruling(), Ok(Ruling::Run));
        assert_eq!(gate.judge("echo '******'").ruling(), Ok(Ruling::Run));
    }
}
