//! Running a plan, and waiting until its call can be answered.

use std::time::Instant;

use castellan_audit::AuditOperation;
use castellan_policy::consent::Action;
use castellan_system::blocking;
use tokio::sync::{OwnedMutexGuard, oneshot};

use super::changes::OwnResult;
use super::handle::Conversation;
use super::messages::ConversationMessage;
use crate::address::restarted;
use crate::call::Call;
use crate::failure::Failure;
use crate::job::{PermittedAction, PreparedStep, Preparer, Started, StepResult, Submission, Survey, TaskResult};
use crate::job_registry::ResultWriter;
use crate::job_view::Job;
use crate::place::{Destination, Place};
use crate::plan::{Asker, NamedShellOptions, Plan, PlanKind, ShellChoice, StartIn, Step, Task};
use crate::report::Ending;

/// Judging a larger plan would hold up other conversations, so it is done on another thread.
const MAX_STEPS_JUDGED_INLINE: usize = 32;
const MAX_BYTES_JUDGED_INLINE: usize = 128 * 1024;

/// A plan that its Conversation has been sent.
struct Submitted {
    preparer: Preparer,
    started: Result<Started, Failure>,
    /// The jobs of each task's steps.
    tasks: Vec<Vec<Job>>,
    answer: oneshot::Receiver<Vec<Option<Failure>>>,
}

/// A plan that has been started.
pub struct Underway {
    conversation: Conversation,
    call: Call,
    submitted: Submitted,
}

impl Underway {
    /// The job of each task's first step.
    pub fn jobs(&self) -> Vec<Job> {
        self.submitted.tasks.iter().filter_map(|steps| steps.first().cloned()).collect()
    }

    /// Gives each task's result when the call must be answered.
    pub async fn results(self) -> Vec<TaskResult> {
        let Submitted { tasks, answer, .. } = self.submitted;
        let failures = answered(answer, &tasks).await;
        let mut results = Vec::new();
        for (jobs, failure) in tasks.into_iter().zip(failures) {
            let (target, mut steps) = (jobs.first().map_or("", Job::target).to_owned(), Vec::new());
            for job in jobs.into_iter().filter(|_| failure.is_none()) {
                steps.push(self.conversation.result_of(job, &self.call).await);
                tokio::task::coop::consume_budget().await;
            }
            results.push(TaskResult { target, failure, steps });
        }
        results
    }
}

impl Conversation {
    /// Gives each task's result when the call must be answered. A command that is running by then goes on as a job,
    /// and one that has not been typed never will be.
    pub async fn run(&self, call: &Call, plan: Plan) -> Vec<TaskResult> {
        self.start(call, plan).await.results().await
    }

    /// Like [`Self::run`], for a caller who watches the jobs meanwhile.
    pub async fn start(&self, call: &Call, plan: Plan) -> Underway {
        Underway { conversation: self.clone(), call: call.clone(), submitted: self.submit(call, plan, None).await }
    }

    /// Like [`Self::run`], for a plan of one step.
    pub async fn run_step(&self, call: &Call, plan: Plan) -> Result<StepResult, Failure> {
        Ok(self.run_first_step(call, plan).await?.1)
    }

    /// The same for a command that a [`Step::Prelude`] may follow. Also gives that one's result, if it has ended.
    pub async fn run_with_prelude(&self, call: &Call, plan: Plan) -> Result<(StepResult, Option<OwnResult>), Failure> {
        let Submitted { tasks, answer, .. } = self.submit(call, plan, None).await;
        answered(answer, &tasks).await;
        let mut jobs = tasks.into_iter().flatten();
        let command = jobs.next().ok_or_else(restarted)?;
        let prelude = jobs.next().and_then(|job| job.ending().map(|ending| OwnResult::new(job, ending)));
        Ok((self.result_of(command, call).await, prelude))
    }

    /// For a step that types no command. A refusal is the error.
    pub async fn perform(&self, call: &Call, plan: Plan) -> Result<Ending, Failure> {
        let ending = self.run_step(call, plan).await?.job.ended().await;
        ending.failure().map_or(Ok(ending), Err)
    }

    /// Gives the new shell's id.
    pub async fn open_named_shell(&self, call: &Call, options: NamedShellOptions) -> Result<(String, Place), Failure> {
        let (started, result) =
            self.run_first_step(call, Plan::single(ShellChoice::NewNamed(options), Step::Enter)).await?;
        let place = result.job.ended().await.into_place()?;
        Ok((started?.named_shell.unwrap_or_default(), place))
    }

    /// Gets consent for exactly this action, once, unless `asker` says that it needs none.
    pub async fn permit(
        &self,
        call: &Call,
        operation: AuditOperation,
        action: Action,
        asker: Asker,
    ) -> Result<PermittedAction, Failure> {
        let plan = Plan::single(ShellChoice::None, Step::Act(operation, action));
        let plan = Plan { kind: PlanKind::Background, asker, ..plan };
        let Submitted { started, tasks, answer, .. } = self.submit(call, plan, None).await;
        let job = tasks.iter().flatten().next().ok_or_else(restarted)?.clone();
        // Made before the wait, so that the step ends also if the caller goes away meanwhile.
        let mut action = PermittedAction { actor: started?.actor, job, began: Instant::now() };
        answered(answer, &tasks).await;
        action.began = Instant::now();
        match action.job.ending() {
            None => Ok(action),
            Some(ending) => Err(ending.failure().unwrap_or_else(restarted)),
        }
    }

    /// Starts entering `hosts`. The survey's job ends when `result` is dropped. The future resolves then, or when the
    /// call must be answered and the survey has become a job.
    pub async fn survey(
        &self,
        call: &Call,
        kind: PlanKind,
        hosts: &[Destination],
        result: &mut ResultWriter,
    ) -> Result<(Survey, impl Future<Output = ()> + use<>), Failure> {
        let shells = hosts.iter().map(|host| ShellChoice::Own(host.clone(), StartIn::Home)).collect();
        self.survey_in(call, kind, shells, result).await
    }

    /// The same, in these shells.
    pub async fn survey_in(
        &self,
        call: &Call,
        kind: PlanKind,
        shells: Vec<ShellChoice>,
        result: &mut ResultWriter,
    ) -> Result<(Survey, impl Future<Output = ()> + use<>), Failure> {
        let hosts = shells.len();
        call.request().set_asked(result.job().command());
        let plan = Plan::new(kind, shells.into_iter().map(|shell| Task { shell, steps: vec![Step::Enter] }).collect());
        let Submitted { preparer, started, tasks, answer } = self.submit(call, plan, Some(result)).await;
        let survey =
            Survey { actor: started?.actor, preparer, job: result.job().clone(), entries: tasks.concat(), hosts };
        Ok((survey, async { answer.await.map_or((), drop) }))
    }

    /// Runs slow `work` that a plan needs on another thread. Later calls' plans wait until `call` has submitted its own.
    pub async fn before_plan<T: Send + 'static>(&self, call: &Call, work: impl FnOnce() -> T + Send + 'static) -> T {
        let first_in_line = self.first_in_line(call).await;
        let result = blocking::run(|_| work()).await;
        *call.first_in_line() = Some(first_in_line);
        result
    }

    async fn run_first_step(&self, call: &Call, plan: Plan) -> Result<(Result<Started, Failure>, StepResult), Failure> {
        let Submitted { started, tasks, answer, .. } = self.submit(call, plan, None).await;
        answered(answer, &tasks).await;
        let job = tasks.into_iter().flatten().next().ok_or_else(restarted)?;
        Ok((started, self.result_of(job, call).await))
    }

    async fn submit(&self, call: &Call, plan: Plan, result: Option<&mut ResultWriter>) -> Submitted {
        let preparer = Preparer::new(self.services(), &self.connector().identity, call, &plan);
        call.note_hosts(plan.tasks.iter().filter_map(|task| task.shell.target()));
        let (is_small, for_tasks) = (is_small(&plan.tasks), preparer.clone());
        let prepare = move || plan.tasks.into_iter().map(|task| for_tasks.task(task)).collect::<Vec<_>>();
        let first_in_line = self.first_in_line(call).await;
        let tasks = if is_small { prepare() } else { blocking::run(|_| prepare()).await };
        let jobs_of = |steps: &[PreparedStep]| steps.iter().map(|step| step.output.job.clone()).collect();
        let jobs: Vec<Vec<Job>> = tasks.iter().map(|(_, steps)| jobs_of(steps)).collect();
        let (job, result_written) = match (result, jobs.iter().flatten().next()) {
            (Some(result), _) => (result.job().clone(), Some(result.until_finished())),
            (None, Some(only)) if !plan.kind.has_many_hosts() => (only.clone(), None),
            (None, _) => (self.jobs().writer(&format!("{} target(s)", tasks.len()), "batch").job().clone(), None),
        };
        let name = preparer
            .batch_id
            .clone()
            .or(job.id().map(str::to_owned))
            .unwrap_or_else(|| format!("call-{}", call.number()));
        let (answer, answered) = oneshot::channel();
        let submission = Submission { call: call.clone(), kind: plan.kind, name, job, tasks, result_written, answer };
        let started = self.0.actor.ask(|reply| ConversationMessage::Submit(Box::new(submission), reply));
        drop(first_in_line);
        Submitted { preparer, started: started.await, tasks: jobs, answer: answered }
    }

    async fn first_in_line(&self, call: &Call) -> OwnedMutexGuard<()> {
        let held = call.first_in_line().take();
        match held {
            Some(held) => held,
            None => self.0.submitting.clone().lock_owned().await,
        }
    }

    /// Keeps a job whose output was cut, or which got its id at the start and has run.
    async fn result_of(&self, job: Job, call: &Call) -> StepResult {
        let ending = job.ending();
        job.finish_excerpts(call).await;
        let has_run_under_id = job.id().is_some() && !ending.as_ref().is_some_and(Ending::nothing_was_sent);
        if !call.is_patient() && (job.is_cut() || has_run_under_id) {
            self.jobs().keep(&job);
        }
        StepResult { job, ending }
    }
}

fn is_small(tasks: &[Task]) -> bool {
    let steps = || tasks.iter().flat_map(|task| &task.steps);
    steps().count() <= MAX_STEPS_JUDGED_INLINE
        && steps().map(Step::text_bytes).sum::<usize>() <= MAX_BYTES_JUDGED_INLINE
}

/// Gives each task's failure, if none of its steps was taken.
async fn answered(answer: oneshot::Receiver<Vec<Option<Failure>>>, tasks: &[Vec<Job>]) -> Vec<Option<Failure>> {
    if let Ok(failures) = answer.await {
        return failures;
    }
    // The JobActor has failed. Each step still gets its verdict.
    for job in tasks.iter().flatten() {
        job.ended().await;
    }
    vec![None; tasks.len()]
}
