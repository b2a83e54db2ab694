//! The one gate: scope, classifier and approval decide whether a command may reach a shell.

use std::net::IpAddr;
use std::sync::Arc;

use serde::Serialize;

use crate::change::Mandate;
use crate::consent::{Action, Approval, Decision, Subject};
use crate::detached::{DetachedJob, Query};
use crate::files::path_word;
use crate::first_answer::FirstAnswer;
use crate::input::unknown_input;
use crate::own_files::OwnFiles;
use crate::own_line::{Leave, OwnLine};
use crate::policies::{ModeInForce, Modes};
use crate::redact::{MASK, holds_mask};
use crate::risk::verdict;
use crate::scope::{Denial, Scope};
use crate::{ApprovalMode, Classifier, Findings, Moment, PermissionMode, Risk, Target, Verdict, quote};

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
    /// Where `policies` give hosts different modes.
    #[error("blocked by READ_ONLY permission mode, from {0}")]
    ReadOnlyHost(String),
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

impl Refusal {
    pub fn is_by_mode(&self) -> bool {
        matches!(self, Self::ReadOnlyMode | Self::ReadOnlyHost(_))
    }
}

/// A command with the classifier's verdict on exactly that text. The mode rules on it later, once its host is known.
#[derive(Debug, Clone)]
pub struct Judged {
    command: String,
    findings: Findings,
    /// Holds in every mode.
    refusal: Option<Refusal>,
    /// It runs only before a command that has been cleared, and so needs no approval of its own.
    is_prelude: bool,
    /// The job as which it is to be started.
    detached: Option<DetachedJob>,
    /// Its approval is to cover a [`FirstAnswer`] too.
    has_first_answer: bool,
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
    fn new(command: String, findings: Findings, refusal: Option<Refusal>) -> Self {
        Self {
            command,
            findings,
            refusal,
            is_prelude: false,
            detached: None,
            has_first_answer: false,
            own: None,
            mandate: None,
        }
    }

    pub fn own_line(&self) -> Option<&OwnLine> {
        self.own.as_deref()
    }

    pub fn mandate(&self) -> Option<&Mandate> {
        self.mandate.as_deref()
    }

    /// As a step of a change. It runs only where the mandate names it. The mode has ruled on the whole change, and
    /// does not on its steps, so that a stricter one cannot stop a rollback.
    pub fn under(self, mandate: Arc<Mandate>) -> Self {
        Self { mandate: Some(mandate), ..self }
    }

    pub fn is_detached(&self) -> bool {
        self.detached.is_some()
    }

    pub fn has_first_answer(&self) -> bool {
        self.has_first_answer
    }

    pub(crate) fn refusal(&self) -> Result<(), Refusal> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// For a command that is to run in another user's shell, where a read is privileged.
    pub fn as_other_user(self) -> Self {
        match self.verdict().risk {
            Risk::Read => self.with_part(other_users_read()),
            _ => self,
        }
    }

    /// For a command that is to be started as `job`.
    pub fn detached(self, job: DetachedJob) -> Self {
        let reason = "runs detached, with no time limit, and keeps its output on the host";
        Self { detached: Some(job), ..self.with_part(verdict(Risk::Modify, "detached.start", reason)) }
    }

    /// For a command whose first question is to be answered under the same approval. It is judged with that line.
    pub fn with_first_answer(self) -> Self {
        Self { has_first_answer: true, ..self.with_part(unknown_input()) }
    }

    fn with_part(mut self, part: Verdict) -> Self {
        self.findings.add(part);
        self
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

    /// For surveys, which run nothing but READ in any mode.
    pub fn read_only(mut self) -> Self {
        if self.verdict().risk != Risk::Read && !self.findings.opens_shell {
            self.refusal = Some(Refusal::NotPlainRead);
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
    decision: Option<Decision>,
    has_first_answer: bool,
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

    pub fn decision(&self) -> Option<&Decision> {
        self.decision.as_ref()
    }

    /// For the command's start, if its approval covers one.
    pub fn first_answer(&self, now: Moment) -> Option<FirstAnswer> {
        let decision = self.decision.clone().filter(|_| self.has_first_answer)?;
        Some(FirstAnswer::new(self.host.clone(), decision, now))
    }
}

/// The rules in force. A change of the configuration makes a new one.
#[derive(Debug, Clone, Default)]
pub struct Gate {
    pub modes: Modes,
    pub approval: ApprovalMode,
    /// Only READ runs while the audit cannot be written.
    pub require_audit: bool,
    pub privileged_read_in_read_only: bool,
    pub scope: Scope,
    pub classifier: Classifier,
    pub machine: Option<Machine>,
}

/// The machine that Castellan runs on, where a shell could reach Castellan itself.
#[derive(Debug, Clone)]
pub struct Machine {
    pub own_files: OwnFiles,
    pub hostname: Option<String>,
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
            Target::Bastion(_) => false,
        }
    }
}

impl Gate {
    pub fn judge(&self, command: &str) -> Judged {
        let findings = self.classifier.examine(command);
        let refusal = match () {
            _ if findings.opens_shell => Some(Refusal::OpensShell),
            _ if findings.verdict.risk > Risk::PrivilegedRead && holds_mask(command) => Some(Refusal::WritesMask),
            () => None,
        };
        Judged::new(command.to_owned(), findings, refusal)
    }

    pub fn judge_own(&self, line: OwnLine) -> Judged {
        let judged = match (&line.leave, line.paths.first()) {
            (Leave::AsRead, path) => self.judge_read(path.map_or("", String::as_str)),
            (Leave::Mandate(verdict) | Leave::NoneNeeded(verdict), _) => self.unasked(String::new(), verdict.clone()),
            (Leave::Ruled(verdict), _) => self.unasked(String::new(), verdict.clone()).with_part(verdict.clone()),
        };
        Judged { command: line.description.clone(), own: Some(Arc::new(line)), ..judged }
    }

    pub fn judge_prelude(&self, line: OwnLine) -> Judged {
        Judged { is_prelude: true, ..self.judge_own(line) }
    }

    pub(crate) fn judge_read(&self, path: &str) -> Judged {
        self.judge(&as_cat(path))
    }

    fn unasked(&self, command: String, verdict: Verdict) -> Judged {
        Judged::new(command, Findings { verdict, ..self.classifier.examine("") }, None)
    }

    /// Reading and stopping a job that the gate has let start need no further leave.
    pub fn query_detached(&self, job: &DetachedJob, query: Query) -> Judged {
        self.unasked(job.line(query), query.verdict())
    }

    pub fn ruling(&self, judged: &Judged, mode: &ModeInForce) -> Result<Ruling, Refusal> {
        let by_mode = match judged.mandate {
            Some(_) => Ok(Ruling::Run),
            None => self.rule_on_all(judged.findings.parts.iter().map(|part| part.risk), mode),
        };
        match &judged.refusal {
            // Leaving the mask out would not help where the mode blocks.
            Some(Refusal::WritesMask) => by_mode.and(Err(Refusal::WritesMask)),
            Some(refusal) => Err(refusal.clone()),
            None => by_mode.map(|ruling| if judged.is_prelude { Ruling::Run } else { ruling }),
        }
    }

    /// The mildest ruling that `judged` can get on `target`, or on any host.
    pub fn best_ruling(&self, judged: &Judged, target: Option<&str>) -> Result<Ruling, Refusal> {
        self.ruling(judged, &self.modes.at_most(target))
    }

    /// The ruling on a verified host, with the refusals that depend on the place.
    pub fn ruling_at(&self, judged: &Judged, host: &Host, cwd: &str) -> Result<Ruling, Refusal> {
        self.check_place(judged, host, cwd)?;
        self.ruling(judged, &self.modes.on(host))
    }

    pub fn rule_on_action(&self, action: &Action) -> Result<Ruling, Refusal> {
        let Some(host) = &action.host else { return self.rule(action.verdict.risk, &self.modes.for_agents()) };
        self.scope.check_asset(&host.name, &host.address)?;
        self.rule(action.verdict.risk, &self.modes.on(host))
    }

    /// A line is blocked if any part is, and asks if any part would.
    pub(crate) fn rule_on_all(
        &self,
        mut risks: impl Iterator<Item = Risk>,
        mode: &ModeInForce,
    ) -> Result<Ruling, Refusal> {
        risks.try_fold(Ruling::Run, |strictest, risk| Ok(strictest.max(self.rule(risk, mode)?)))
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
    pub fn rule(&self, risk: Risk, mode: &ModeInForce) -> Result<Ruling, Refusal> {
        match (mode.mode, risk) {
            (_, Risk::Read) => Ok(Ruling::Run),
            (PermissionMode::ReadOnly, Risk::PrivilegedRead) if self.privileged_read_in_read_only => Ok(Ruling::Run),
            (PermissionMode::ReadOnly, _) if self.modes.policies.is_empty() => Err(Refusal::ReadOnlyMode),
            (PermissionMode::ReadOnly, _) => Err(Refusal::ReadOnlyHost(mode.source.to_string())),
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
        let decision = match (self.ruling_at(judged, host, cwd)?, approval) {
            (Ruling::Run, None) => judged.mandate().and_then(Mandate::decision).cloned(),
            (_, Some(approval)) if approval.covers(&Subject::command(judged, host, cwd)) => {
                Some(approval.decision().clone())
            }
            _ => return Err(Refusal::NotApproved),
        };
        let command = judged.detached.as_ref().map_or_else(|| judged.command.clone(), |job| job.start(&judged.command));
        let (has_first_answer, own) = (judged.has_first_answer, judged.own.clone());
        Ok(Cleared { command, host: host.clone(), cwd: cwd.to_owned(), decision, has_first_answer, own })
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
        Gate { modes: mode.into(), ..Gate::default() }
    }

    fn machine() -> Machine {
        Machine {
            own_files: OwnFiles::new(None, ["/srv/data".to_owned()], crate::Case::Matters),
            hostname: Some("desk".into()),
        }
    }

    #[test]
    fn own_files_are_spared_on_every_shell_that_may_be_of_this_machine() {
        let gate = Gate { machine: Some(machine()), ..Gate::default() };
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
            assert_eq!(
                [ReadOnly, Auto, FullAccess].map(|mode| gate(mode).rule(risk, &gate(mode).modes.general)).each_ref(),
                expected,
                "{risk}"
            );
        }
        assert_eq!(
            Gate { privileged_read_in_read_only: true, ..gate(ReadOnly) }
                .rule(Risk::PrivilegedRead, &ModeInForce::default()),
            run
        );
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
            let gate = Gate { machine: Some(machine()), ..gate(mode) };
            let (local, absolute) = (Host { name: "local".into(), ..host() }, gate.judge("cat /srv/data/audit.jsonl"));
            assert_eq!(gate.clear(&absolute, &local, "/", None).unwrap_err(), Refusal::NamesCastellan);
            let relative = gate.judge("cat data/audit.jsonl");
            assert_eq!(gate.clear(&relative, &local, "/srv", None).unwrap_err(), Refusal::NamesCastellan);
            assert!(gate.clear(&relative, &local, "/opt", None).is_ok());
        }
    }

    #[test]
    fn a_write_may_not_hold_the_mask() {
        let gate = gate(PermissionMode::FullAccess);
        assert_eq!(gate.best_ruling(&gate.judge("echo 'password=******' > app.conf"), None), Err(Refusal::WritesMask));
        assert_eq!(gate.best_ruling(&gate.judge("echo '**********' > banner"), None), Ok(Ruling::Run));
        assert_eq!(gate.best_ruling(&gate.judge("echo '******'"), None), Ok(Ruling::Run));
    }
}
