//! What a JobActor is started with, and what it can be told.

use ractor::ActorRef;
use tokio::sync::oneshot;

use super::machine::{Input, StepRun};
use super::step_output::StepOutput;
use crate::address::Reply;
use crate::call::Call;
use crate::failure::Failure;
use crate::job_view::Job;
use crate::plan::{PlanKind, ShellChoice};
use crate::settings::Settings;
use crate::shell::Turn;

pub(crate) enum JobMessage {
    /// A stop, or the result of an effect.
    Input(Input),
    /// A further step for this task of a survey.
    AddStep(usize, Box<PreparedStep>),
    /// For this task. The JobActor keeps the turn, and tells its machine.
    ShellReady(usize, Result<Turn, Failure>),
    ChannelBorrowed(usize, Result<Option<Turn>, Failure>),
    #[cfg(any(test, feature = "fault-injection"))]
    Panic,
}

pub(crate) struct PreparedStep {
    pub run: StepRun,
    pub output: StepOutput,
}

/// A plan on its way to the Conversation, which finds its shells and starts its JobActor.
pub(crate) struct Submission {
    pub call: Call,
    pub kind: PlanKind,
    /// Its shells are named after this.
    pub name: String,
    /// The one step's job, or else that of the whole batch or survey.
    pub job: Job,
    pub tasks: Vec<(ShellChoice, Vec<PreparedStep>)>,
    /// Closed when a survey's caller has written its report.
    pub result_written: Option<oneshot::Receiver<()>>,
    /// With each task's failure, if none of its steps was taken.
    pub answer: Reply<Vec<Option<Failure>>>,
}

pub(crate) struct Started {
    pub actor: ActorRef<JobMessage>,
    /// The id of the named shell that the plan uses, if any.
    pub named_shell: Option<String>,
}

impl Submission {
    pub fn passes_gate(&mut self, settings: &Settings) -> bool {
        let mut tasks = self.tasks.iter_mut();
        tasks.all(|(shell, steps)| steps.iter_mut().all(|step| step.run.admit(shell.target(), settings).is_ok()))
    }
}

impl PreparedStep {
    /// For a target or shell that only the Conversation knows.
    pub fn set_shell(&mut self, target: Option<&str>, named_shell: Option<&str>) {
        self.run.entry.set_target(target);
        self.run.entry.record.shell = named_shell.map(str::to_owned);
        self.output.job.set_target(self.run.entry.record.target.clone().unwrap_or_default());
        self.output.keep_entry(self.run.entry.clone());
    }
}
