//! Carries out what the machine asks for a plan and its tasks. Whatever takes time comes back as a message.

use std::sync::Arc;

use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr};
use tracing::Instrument;

use super::machine::{Effect, Input, StepId, TaskEffect, TaskInput};
use super::messages::JobMessage;
use super::state::{Hold, State};
use crate::address::{Address, send_when_done};
use crate::events::{Event, Progress};
use crate::pty_owner::Readiness;
use crate::report::Ending;
use crate::shell::Operation;
use crate::target_worker::{Assignment, TargetWorker, WorkerMessage};

/// Stopping a batch of 10,000 commands has as many effects, and other conversations must get their turns meanwhile.
const EFFECTS_BETWEEN_YIELDS: usize = 64;

impl State {
    /// Waits for no I/O.
    pub(super) async fn carry_out_effects(&mut self) -> Result<(), ActorProcessingErr> {
        self.show_stop();
        for (effect, number) in self.machine.take_effects().into_iter().zip(1..) {
            if number % EFFECTS_BETWEEN_YIELDS == 0 {
                tokio::task::yield_now().await;
            }
            let span = self.span_of(&effect);
            if let Some((task, assignment)) = span.in_scope(|| self.carry_out(effect)) {
                let spawning = TargetWorker::spawn_linked(None, TargetWorker, assignment, self.myself.get_cell());
                self.workers.insert(task, spawning.instrument(span).await?.0);
            }
        }
        let is_held = |hold: &Hold| matches!(hold, Hold::Held(_));
        let has_turn =
            self.borrowed.iter().any(is_held) || (self.workers.is_empty() && self.shells.values().any(is_held));
        if self.job.status().has_turn != has_turn {
            self.job.update(|status| status.has_turn = has_turn);
        }
        let wake_at = self.machine.wake_at();
        if self.timer.as_ref().map(|(at, _)| *at) != wake_at {
            self.timer =
                wake_at.map(|at| (at, self.input_when_done(tokio::time::sleep_until(at).map(|()| Input::Tick))));
        }
        Ok(())
    }

    fn span_of(&self, effect: &Effect) -> tracing::Span {
        let Effect::Task(task, _) = effect else { return self.span.clone() };
        let named = || self.machine.target_of(*task).unwrap_or(self.job.target());
        tracing::debug_span!(parent: &self.span, "task", host = %self.context.services().settings.redact(named()))
    }

    fn show_stop(&self) {
        let Some(cause) = self.machine.stop_cause().filter(|_| self.job.status().stop.is_none()) else { return };
        for job in self.steps.values().map(|step| &step.job).chain([&self.job]) {
            job.update(|status| status.stop = status.stop.or(Some(cause)));
        }
        self.jobs_changed();
    }

    /// Gives a task's worker if one is to be started.
    fn carry_out(&mut self, effect: Effect) -> Option<(usize, Assignment)> {
        match effect {
            Effect::LogIn => {
                let connector = self.context.shells.connector.for_call(&self.call);
                self.waits.push(self.input_when_done(async move { Input::LoggedIn(connector.log_in().await) }));
            }
            Effect::BorrowChannel(task) => self.borrow_channel(task),
            Effect::ReturnChannel => self.borrowed = None,
            Effect::Progress { done, total, message } => {
                let progress = Arc::new(Progress { call: self.call.number(), done, total, message });
                self.job.update(|status| status.progress = Some(progress.clone()));
                self.context.services().events.publish(Event::Progress(progress));
            }
            Effect::Answer { task_failures, outliving, whole } => {
                self.keep_as_jobs(&outliving, whole);
                let _ = self.answer.take()?.send(task_failures);
            }
            Effect::Finish => {
                tracing::debug!("finished");
                if self.has_many_hosts {
                    self.job.end(Ending::OK);
                }
                self.myself.stop(None);
            }
            Effect::Task(task, effect) => return Some((task, self.carry_out_for_task(task, effect)?)),
        }
        None
    }

    fn carry_out_for_task(&mut self, task: usize, effect: TaskEffect) -> Option<Assignment> {
        match effect {
            TaskEffect::TakeTurn => {
                tracing::debug!("waiting for its turn at the shell {}", self.context.shared_shell.name);
                let turn = self.context.shared_shell.take_turn(&self.call, Some(&self.job));
                let waiting = send_when_done(&self.myself, turn.map(move |turn| JobMessage::ShellReady(task, turn)));
                self.shells.insert(task, Hold::Asked { _waiting: Some(waiting) });
            }
            TaskEffect::StartWorker { goal, needs_permit, may_free_channels } => {
                tracing::debug!(
                    "waiting for {}a shell of its own",
                    if needs_permit { "a permit, and then " } else { "" }
                );
                self.shells.insert(task, Hold::Asked { _waiting: None });
                let name = match self.machine.target_of(task).filter(|_| self.has_many_hosts) {
                    Some(target) => self.context.services().settings.redact(&format!("{} {target}", self.name)),
                    None if goal.is_none() => "assets".to_owned(),
                    None => self.name.clone(),
                };
                let job = Address::of(&self.myself, move |turn| JobMessage::ShellReady(task, turn));
                let (call, context) = (self.call.clone(), self.context.shells.clone());
                let (kept, returns_permit_early) = (self.context.kept_shells.get(&task).cloned(), self.is_wave);
                let is_open = kept.as_ref().is_some_and(|shell| shell.status().readiness() == Readiness::Shell);
                let needs_permit = needs_permit && !(is_open && returns_permit_early);
                return Some(Assignment {
                    name,
                    goal,
                    kept,
                    needs_permit,
                    returns_permit_early,
                    may_free_channels,
                    call,
                    context,
                    job,
                });
            }
            TaskEffect::ReturnPermit => self.tell_worker(task, WorkerMessage::ReturnPermit),
            TaskEffect::ReleaseShell => {
                self.shells.remove(&task);
                self.tell_worker(task, WorkerMessage::Finish);
            }
            TaskEffect::Record(id, entry, ending) => {
                tracing::debug!("waiting for its record to reach the audit log");
                let recorded = self.steps.get_mut(&id)?.record(entry, ending);
                // Not given up with the step, since the machine counts its records.
                self.input_when_done(recorded.map(move |()| Input::Task(task, TaskInput::Recorded))).detach();
            }
            TaskEffect::Discard(id) => self.steps.remove(&id)?.discard(),
            TaskEffect::Publish(id) => {
                self.steps.remove(&id);
            }
            TaskEffect::Step(id, effect) => {
                tracing::debug!("{}", effect.describe());
                self.carry_out_for_step(task, id, effect);
            }
        }
        None
    }

    fn tell_worker(&self, task: usize, message: WorkerMessage) {
        if let Some(worker) = self.workers.get(&task) {
            let _ = worker.cast(message);
        }
    }

    /// The conversation keeps its place, and its next command restores it.
    fn borrow_channel(&mut self, task: usize) {
        let shell = &self.context.shared_shell;
        let is_held = matches!(self.borrowed, Some(Hold::Held(_)));
        if is_held || !shell.status().shares_link_with(self.machine.target_of(task)) {
            let _ = self.myself.cast(JobMessage::ChannelBorrowed(task, Ok(None)));
            return;
        }
        tracing::debug!("waiting for the conversation's channel, as the server allows no other");
        let turn = shell.take_turn(&self.call, Some(&self.job));
        let shell = shell.clone();
        let borrowing = async move {
            let turn = turn.await?;
            // With no channel to free, keeping the turn would only block the conversation's other calls.
            if shell.status().readiness() == Readiness::Closed {
                return Ok(None);
            }
            turn.perform(Operation::FreeChannel).await.map(|_| Some(turn))
        };
        let waiting = send_when_done(&self.myself, borrowing.map(move |turn| JobMessage::ChannelBorrowed(task, turn)));
        self.borrowed = Some(Hold::Asked { _waiting: Some(waiting) });
    }

    fn keep_as_jobs(&self, outliving: &[StepId], whole: bool) {
        // Work is one job, whatever plans it has.
        if self.call.is_patient() {
            return;
        }
        let commands = outliving.iter().filter_map(|id| self.steps.get(id)).filter(|step| step.is_command());
        for job in commands.map(|step| &step.job).chain(whole.then_some(&self.job)) {
            self.context.jobs.keep(job);
        }
        for turn in self.shells.values().chain(&self.borrowed).filter_map(Hold::turn) {
            turn.holder_became_job();
        }
    }
}
