//! The actor: it passes each message to its machine, and then carries out the effects.

use std::collections::{HashMap, VecDeque};

use castellan_terminal::shell::Delivery;
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};

use super::machine::{Access, Input, PlanRun, StepInput, TaskInput, TaskRun};
use super::messages::{JobMessage, PreparedStep, Submission};
use super::state::{Hold, JobContext, State};
use crate::activity::Part;
use crate::actor_registry::ActorKind;
use crate::address::{Address, ended_child, spawn_for};
use crate::failure::Failure;
use crate::job_view::Stage;
use crate::plan::PlanKind;
use crate::shell::{Reached, Turn};
use crate::target_worker::WorkerMessage;

pub(crate) struct JobActor;

impl Actor for JobActor {
    type Msg = JobMessage;
    type State = State;
    /// With the access of each of the submission's tasks.
    type Arguments = (Submission, Vec<Access>, JobContext);

    /// The first effects are carried out here, inside the Conversation's handler, so that calls join a shell's queue
    /// in the order they came.
    async fn pre_start(
        &self,
        myself: ActorRef<JobMessage>,
        arguments: Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let (Submission { call, kind, name, job, tasks, result_written, answer }, accesses, context) = arguments;
        job.set_actor(Address::of(&myself, |cause| JobMessage::Input(Input::Stop(cause))));
        let (mut task_runs, mut steps) = (Vec::new(), HashMap::new());
        for (index, ((shell, prepared), access)) in tasks.into_iter().zip(accesses).enumerate() {
            let mut step_runs = VecDeque::with_capacity(prepared.len());
            for PreparedStep { run, output } in prepared {
                let id = run.id;
                let stop_step = move |cause| JobMessage::Input(Input::Task(index, TaskInput::StopStep(id, cause)));
                output.job.set_actor(Address::of(&myself, stop_step));
                steps.insert(id, output);
                step_runs.push_back(run);
            }
            let (target, is_open) = (shell.target().map(str::to_owned), matches!(kind, PlanKind::Survey { .. }));
            task_runs.push(TaskRun::new(index, target, access, step_runs, is_open));
        }
        let (services, identity) = (context.services(), &context.shells.connector.identity);
        let mut state = State {
            span: tracing::debug_span!("job", conversation = %identity.id, call = call.number(), job = %name),
            _underway: services.auditor.activity.begin(&call, identity, Part::Plan(job.clone())),
            _registration: services.actors.register(&myself, ActorKind::JobActor, &name),
            _shutdown_waits: services.tasks.token(),
            has_many_hosts: kind.has_many_hosts(),
            is_wave: matches!(kind, PlanKind::Wave { .. }),
            machine: PlanRun::start(
                kind,
                task_runs,
                services.settings.clone(),
                call.claim().confirm,
                context.now(&call),
            ),
            answer: Some(answer),
            shells: HashMap::new(),
            workers: HashMap::new(),
            borrowed: None,
            timer: None,
            waits: Vec::new(),
            myself,
            context,
            call,
            name,
            job,
            steps,
        };
        let ticks = Address::of(&state.myself, |()| JobMessage::Input(Input::Tick));
        state.waits.push(spawn_for(&state.myself, state.call.clone().follow(move || ticks.tell(()))));
        if let Some(written) = result_written {
            state.waits.push(state.input_when_done(written.map(|_| Input::ResultWritten)));
        }
        state.carry_out_effects().await?;
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<JobMessage>,
        message: JobMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            JobMessage::Input(input) => {
                state.show(&input);
                state.feed(input);
            }
            JobMessage::AddStep(task, step) => {
                let PreparedStep { run, output } = *step;
                state.steps.insert(run.id, output);
                state.machine.add_step(task, run, state.context.now(&state.call));
            }
            JobMessage::ShellReady(task, turn) => state.shell_ready(task, turn),
            JobMessage::ChannelBorrowed(task, turn) => {
                let result = turn.as_ref().map(|_| ()).map_err(Failure::clone);
                if let (Ok(Some(turn)), Some(hold)) = (turn, &mut state.borrowed) {
                    *hold = Hold::Held(turn);
                }
                state.feed(Input::ChannelBorrowed(task, result));
            }
            #[cfg(any(test, feature = "fault-injection"))]
            JobMessage::Panic => crate::address::injected_panic(),
        }
        state.carry_out_effects().await
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<JobMessage>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let Some((child, failure)) = ended_child(event) else { return Ok(()) };
        if let Some(reason) = failure {
            tracing::error!("a TargetWorker failed: {reason}");
        }
        let Some((task, _)) = state.workers.extract_if(|_, worker| worker.get_id() == child.get_id()).next() else {
            return Ok(());
        };
        state.shells.remove(&task);
        state.feed(Input::Task(task, TaskInput::WorkerEnded));
        state.carry_out_effects().await
    }
}

impl State {
    fn shell_ready(&mut self, task: usize, turn: Result<Turn, Failure>) {
        // The task may have been stopped meanwhile. The turn is then dropped, which ends it.
        let Some(hold) = self.shells.get_mut(&task) else { return };
        let result = turn.as_ref().map(|_| ()).map_err(Failure::clone);
        if let Ok(turn) = turn {
            *hold = Hold::Held(turn);
        } else {
            self.shells.remove(&task);
            if let Some(worker) = self.workers.remove(&task) {
                let _ = worker.cast(WorkerMessage::Finish);
            }
        }
        self.feed(Input::Task(task, TaskInput::ShellReady(result)));
    }

    /// Lets those who watch a job see what an input says of it.
    fn show(&self, input: &Input) {
        let job_of = |id| self.steps.get(id).map(|step| &step.job);
        match input {
            Input::LoggedIn(result) => {
                self.job.update(|status| status.login_failure = result.clone().err().map(Box::new))
            }
            Input::Task(_, TaskInput::StopStep(id, cause)) => {
                if let Some(job) = job_of(id) {
                    job.update(|status| status.stop = status.stop.or(Some(*cause)));
                }
            }
            Input::Task(_, TaskInput::Step(id, input)) => match (job_of(id), input) {
                (Some(job), StepInput::Reached(Reached::Place(place))) => {
                    job.update(|status| status.place = Some((**place).clone()))
                }
                (Some(job), StepInput::Started) => job.update(|status| status.stage = Stage::Started),
                (Some(job), StepInput::Ran(ran)) if ran.outcome.delivery == Delivery::NotSent => {
                    job.update(|status| status.stage = Stage::Waiting)
                }
                _ => {}
            },
            _ => {}
        }
    }
}
