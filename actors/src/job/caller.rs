//! The caller's side of a plan: its results, and the parts of it that the caller itself drives.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use castellan_audit::AuditResult;
use castellan_policy::Target;
use castellan_terminal::shell::Delivery;
use futures::FutureExt;
use futures::future::join_all;
use ractor::ActorRef;

use super::machine::{Input, TaskInput};
use super::messages::JobMessage;
use super::prepare::Preparer;
use crate::call::stopped_unsent;
use crate::failure::{Code, Failure};
use crate::job_view::Job;
use crate::place::{Place, Visit};
use crate::plan::{Command, ShellChoice, Step};
use crate::report::{ActionReport, Ending};

/// What a call has to say about a step. Without an ending it is a command that goes on as a job.
#[derive(Debug, Clone)]
pub struct StepResult {
    pub job: Job,
    pub ending: Option<Ending>,
}

pub struct TaskResult {
    /// Redacted.
    pub target: String,
    /// Why none of the task's steps was taken. There are no results then.
    pub failure: Option<Failure>,
    pub steps: Vec<StepResult>,
}

/// A survey under way, whose steps its caller chooses as it goes.
pub struct Survey {
    pub(crate) actor: ActorRef<JobMessage>,
    pub(crate) preparer: Preparer,
    pub(crate) job: Job,
    /// The job of each task's first step, which enters its host.
    pub(crate) entries: Vec<Job>,
    pub(crate) hosts: usize,
}

/// A verified shell on one host of a survey. Dropping it ends its task.
pub struct OpenHost {
    survey: Arc<Survey>,
    task: usize,
    place: Place,
    steps_taken: usize,
}

impl Survey {
    /// Gives each host's result in input order. A host that cannot be entered costs only its own result. The survey
    /// fails as a whole only if every host is behind the bastion, and that cannot be logged in to.
    pub async fn on_each_host<T, F>(mut self, visit: impl Fn(OpenHost) -> F) -> Result<Vec<Result<T, Failure>>, Failure>
    where
        F: Future<Output = T>,
    {
        let only_bastion = self.entries.iter().all(|entry| !Target::parse(entry.target()).is_direct());
        let entries = std::mem::take(&mut self.entries);
        let (survey, visit) = (&Arc::new(self), &visit);
        let visits = entries.into_iter().enumerate().map(|(task, entry)| async move {
            let place = entry.ended().await.into_place().inspect_err(|_| survey.end_task(task))?;
            // Boxed, so that a thousand waiting hosts do not each hold room for a whole visit.
            let visiting = Box::pin(visit(OpenHost { survey: survey.clone(), task, place, steps_taken: 0 }));
            let crashed = |_| Failure::new(Code::Failed, "this host's part of the survey crashed");
            AssertUnwindSafe(visiting).catch_unwind().await.map_err(crashed)
        });
        let results = join_all(visits).await;

        survey.job.status().login_failure.clone().filter(|_| only_bastion).map_or(Ok(results), |failure| Err(*failure))
    }

    fn end_task(&self, task: usize) {
        let _ = self.actor.cast(JobMessage::Input(Input::Task(task, TaskInput::NoMoreSteps)));
    }
}

impl Drop for Survey {
    fn drop(&mut self) {
        (0..self.hosts).for_each(|task| self.end_task(task));
    }
}

impl OpenHost {
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Why the survey was given up, if it was. Nothing more will run then.
    pub fn given_up(&self) -> Option<Failure> {
        self.survey.job.status().stop.map(|_| stopped_unsent())
    }

    /// Runs one command through the gate, which here lets only plain READ pass. The result always has an ending.
    pub async fn read(&mut self, text: &str, timeout: Duration) -> StepResult {
        self.take_step(text, timeout, false).await
    }

    /// Like [`Self::read`], but leaves a PRIVILEGED_READ to the permission mode.
    pub async fn read_sensitive(&mut self, text: &str, timeout: Duration) -> StepResult {
        self.take_step(text, timeout, true).await
    }

    async fn take_step(&mut self, text: &str, timeout: Duration, or_sensitive: bool) -> StepResult {
        let command = Command::new(text.to_owned(), timeout, None);
        let (target, run_as) = (self.place.target.clone(), self.place.run_as.clone());
        // It only names the host and user here. The step runs in the shell that its task has.
        let shell = ShellChoice::Kept(Visit { target, run_as, ..Visit::default() });
        let step = self.survey.preparer.step(&shell, self.steps_taken, Step::Read { command, or_sensitive });
        self.steps_taken += 1;
        let job = step.output.job.clone();
        let _ = self.survey.actor.cast(JobMessage::AddStep(self.task, Box::new(step)));
        StepResult { ending: Some(job.ended().await), job }
    }
}

impl Drop for OpenHost {
    fn drop(&mut self) {
        self.survey.end_task(self.task);
    }
}

/// An action that the gate has let through, and whose intent is on record. If this is dropped, its outcome is
/// recorded as unknown.
#[must_use]
pub struct PermittedAction {
    pub(crate) actor: ActorRef<JobMessage>,
    pub(crate) job: Job,
    pub(crate) began: Instant,
}

impl PermittedAction {
    pub async fn finish(self, result: AuditResult, delivery: Delivery, failure: Option<&Failure>) {
        self.report(result, delivery, failure.cloned());
        self.job.ended().await;
    }

    /// The machine takes the first report, and ignores any other.
    fn report(&self, result: AuditResult, delivery: Delivery, failure: Option<Failure>) {
        let acted = TaskInput::Acted(ActionReport { result, delivery, duration: self.began.elapsed(), failure });
        let _ = self.actor.cast(JobMessage::Input(Input::Task(0, acted)));
    }
}

impl Drop for PermittedAction {
    fn drop(&mut self) {
        self.report(AuditResult::Error, Delivery::Unknown, None);
    }
}
