//! A request as data: which steps to take, in which shells. A JobActor runs it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use castellan_audit::AuditOperation;
use castellan_policy::OwnLine;
use castellan_policy::change::{JudgedProposal, Mandate};
use castellan_policy::checkpoints::Checkpoints;
use castellan_policy::consent::Action;
use castellan_policy::detached::{DetachedJob, Query};
use castellan_terminal::output::CompiledBudget;

use crate::place::{Destination, Visit};
use crate::report::Rehearsal;

pub struct Plan {
    pub kind: PlanKind,
    pub tasks: Vec<Task>,
    pub asker: Asker,
}

/// Who wants the plan run. Only the model's actions need an approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Model,
    Person,
    /// Castellan itself, under a switch that a person has set.
    Autopilot,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PlanKind {
    /// One task. The call is answered when it ends. At `replyWithin`, what has not been typed never will be.
    Single,
    /// The same, but the call is answered as soon as the command runs.
    Background,
    /// Tasks on several hosts, so many at once if all only read, and otherwise in order. With `stop_on_error` they
    /// always go in order, and nothing begins after a failure.
    Batch { concurrency: usize, stop_on_error: bool },
    /// Tasks on different hosts, all at once up to this many. Only logging in takes a permit.
    Wave { id: String, concurrency: usize },
    /// Tasks that take further steps from the caller, and that go on as a job past `replyWithin`.
    Survey { id: String, concurrency: usize },
}

/// Steps that are taken in order, in one shell.
pub struct Task {
    pub shell: ShellChoice,
    pub steps: Vec<Step>,
}

pub enum ShellChoice {
    None,
    /// The conversation's shell, wherever it is.
    Main,
    /// The conversation's shell, on the target that is current now. That must be `expected` if one is given.
    Current {
        expected: Option<String>,
    },
    /// The conversation's shell, which moves there.
    SwitchTo(Destination),
    /// The same, but only from the bastion's menu.
    EnterFromMenu(Destination),
    /// Any shell at the bastion's menu, without disturbing the current target.
    AtMenu,
    Named(String),
    NewNamed(NamedShellOptions),
    /// A shell for this task alone.
    Own(Destination, StartIn),
    /// The shell that the conversation keeps for this host and user.
    Kept(Visit),
    /// A shell for this task alone, which starts in the kept one's directory.
    BesideKept(Visit),
    /// A shell for this task alone. Over SSH it has a connection of its own, which shows that logging in still works.
    NewLogin(Visit),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StartIn {
    Home,
    /// The conversation's directory if it is on the same host and account, so that relative paths mean the same.
    ConversationDirectory,
}

#[derive(Clone)]
pub struct NamedShellOptions {
    pub destination: Destination,
    /// How its opener wants it listed.
    pub label: String,
    /// For commands that bring none.
    pub budget: Option<CompiledBudget>,
    /// Its opener sets this once the host has confirmed the workspace.
    pub checkpoints: Arc<Mutex<Option<Checkpoints>>>,
}

pub enum Step {
    Run(Command),
    /// A command that may only be a plain READ, in any mode. With `or_sensitive`, the mode rules on a PRIVILEGED_READ.
    Read {
        command: Command,
        or_sensitive: bool,
    },
    /// Takes a command up to the point at which it would be approved or typed, and ends as [`Rehearsal`].
    Rehearse(Command),
    /// Gets one approval for these commands, which a patient call keeps for its later plans. The text follows what
    /// the person is told of their risk.
    Approve(Vec<Rehearsal>, String),
    /// The same for a change, with what its approver is told of its risk.
    Propose(Box<JudgedProposal>, String),
    /// A command of a change.
    RunUnder(Arc<Mandate>, Command),
    /// A line of Castellan's own, with its time limit.
    Own(Box<OwnLine>, Duration, Option<Arc<Mandate>>),
    /// A line that is listed after a command and runs just before it: once that is cleared, and only if it is no read.
    /// If the line fails, the command does not run.
    Prelude(Box<OwnLine>, Duration),
    QueryDetached(DetachedJob, Query, Option<CompiledBudget>),
    /// Verifies a shell on the task's host, and runs nothing.
    Enter,
    Leave,
    /// Logs in and waits for the bastion's menu.
    Connect,
    /// `description` is the audit's command text.
    ListAssets {
        description: String,
    },
    Arm,
    /// Something that the caller does itself, once the gate has let it and its intent is on record.
    Act(AuditOperation, Action),
}

#[derive(Clone)]
pub struct Command {
    pub text: String,
    pub timeout: Duration,
    pub budget: Option<CompiledBudget>,
    pub manner: Manner,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Manner {
    #[default]
    Plain,
    /// It can be given lines while it runs. Its shell ends with it. With `has_first_answer`, its approval covers a
    /// first line of yes or no.
    TakesInput { has_first_answer: bool },
    /// It is only started, and goes on by itself on the host.
    Detached(DetachedJob),
}

impl Command {
    pub fn new(text: String, timeout: Duration, budget: Option<CompiledBudget>) -> Self {
        Self { text, timeout, budget, manner: Manner::Plain }
    }
}

impl Plan {
    pub fn new(kind: PlanKind, tasks: Vec<Task>) -> Self {
        Self { kind, tasks, asker: Asker::Model }
    }

    pub fn single(shell: ShellChoice, step: Step) -> Self {
        Self::new(PlanKind::Single, vec![Task { shell, steps: vec![step] }])
    }

    pub fn background(destination: Destination, command: Command) -> Self {
        let shell = ShellChoice::Own(destination, StartIn::ConversationDirectory);
        Self { kind: PlanKind::Background, ..Self::single(shell, Step::Run(command)) }
    }
}

impl Step {
    pub(crate) fn text_bytes(&self) -> usize {
        match self {
            Self::Run(command) | Self::Rehearse(command) | Self::Read { command, .. } => command.text.len(),
            Self::RunUnder(_, command) => command.text.len(),
            Self::Act(_, action) => action.text.len(),
            _ => 0,
        }
    }

    pub(crate) fn mandate(&self) -> Option<&Mandate> {
        if let Self::RunUnder(mandate, _) | Self::Own(.., Some(mandate)) = self { Some(mandate) } else { None }
    }
}

impl PlanKind {
    pub(crate) fn has_many_hosts(&self) -> bool {
        matches!(self, Self::Batch { .. } | Self::Wave { .. } | Self::Survey { .. })
    }
}

impl ShellChoice {
    /// The target that the caller named, if any.
    pub(crate) fn target(&self) -> Option<&str> {
        match self {
            Self::SwitchTo(destination)
            | Self::EnterFromMenu(destination)
            | Self::Own(destination, _)
            | Self::NewNamed(NamedShellOptions { destination, .. }) => Some(&destination.target),
            Self::Kept(visit) | Self::BesideKept(visit) | Self::NewLogin(visit) => Some(&visit.target),
            Self::None | Self::Main | Self::Current { .. } | Self::AtMenu | Self::Named(_) => None,
        }
    }

    pub(crate) fn run_as(&self) -> Option<&str> {
        if let Self::Kept(visit) | Self::BesideKept(visit) | Self::NewLogin(visit) = self {
            visit.run_as.as_deref()
        } else {
            None
        }
    }
}
