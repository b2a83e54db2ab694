//! One task: it gets its shell, takes its steps in order, and gives the shell back.

use std::collections::VecDeque;
use std::sync::Arc;

use castellan_terminal::shell::StopCause;
use tokio::time::Instant;

use super::earlier::Hold;
use super::protocol::{Context, Effect, Next, StepEffect, StepId, TaskEffect, TaskInput};
use super::step::{Prelude, StepRun, StepStage};
use crate::address::restarted;
use crate::auditor::AUDIT_PATIENCE;
use crate::call::stopped_unsent;
use crate::failure::{Code, Failure};
use crate::report::Ending;
use crate::shell::Goal;

/// A task's shell, as its Conversation has resolved it.
pub(crate) enum Access {
    None,
    /// One at which calls take turns.
    Shared(Goal),
    /// A TargetWorker's. Without a goal it stays at the bastion's menu.
    Own(Option<Goal>),
    Refused(Failure),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ShellHold {
    None,
    Asked,
    Held,
    Releasing,
}

pub(crate) struct TaskRun {
    index: usize,
    pub(super) target: Option<String>,
    access: Access,
    shell: ShellHold,
    /// The step that has begun, and those after it.
    current: Option<StepRun>,
    later: VecDeque<StepRun>,
    /// The caller may add steps.
    is_open: bool,
    has_begun: bool,
    /// Why it takes no further step.
    given_up: Option<Failure>,
    hold: Option<Hold>,
    /// Steps that have ended, and whose verdicts wait for the audit and for the shell to be given back.
    unpublished: Vec<StepId>,
    unrecorded: usize,
    publish_by: Option<Instant>,
    is_hurried: bool,
}

impl TaskRun {
    pub fn new(index: usize, target: Option<String>, access: Access, steps: VecDeque<StepRun>, is_open: bool) -> Self {
        Self {
            index,
            target,
            access,
            shell: ShellHold::None,
            current: None,
            later: steps,
            is_open,
            has_begun: false,
            given_up: None,
            hold: None,
            unpublished: Vec::new(),
            unrecorded: 0,
            publish_by: None,
            is_hurried: false,
        }
    }

    pub(super) fn needs_worker(&self) -> bool {
        matches!(self.access, Access::Own(_)) && self.given_up.is_none()
    }

    pub(super) fn only_reads(&self) -> bool {
        self.later.iter().all(StepRun::only_reads)
    }

    /// Why none of its steps was taken.
    pub(super) fn failure(&self) -> Option<&Failure> {
        self.given_up.as_ref().filter(|_| !self.has_begun)
    }

    /// It has no step left, and no shell.
    pub(super) fn is_over(&self) -> bool {
        self.has_no_work() && self.shell == ShellHold::None
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_over() && self.unpublished.is_empty()
    }

    /// The step that has been handed over and has not ended.
    pub(super) fn running_step(&self) -> Option<StepId> {
        self.current.as_ref().filter(|step| step.is_handed_over()).map(|step| step.id)
    }

    pub(super) fn is_typing(&self) -> bool {
        self.current.as_ref().is_some_and(|step| matches!(step.stage, StepStage::Typing))
    }

    pub(super) fn has_unpublished_verdicts(&self) -> bool {
        !self.unpublished.is_empty()
    }

    fn has_no_work(&self) -> bool {
        self.current.is_none() && self.later.is_empty() && (!self.is_open || self.given_up.is_some())
    }

    /// If any step is refused, none is taken. Each refusal gets its own record, which names no job.
    pub(super) fn admit(&mut self, cx: &mut Context) {
        if let Access::Refused(failure) = &self.access {
            self.later.iter_mut().for_each(|step| step.entry.record.task_id = None);
            return self.give_up(failure.clone(), cx);
        }
        let target = self.target.as_deref();
        let admitted: Vec<_> = self.later.iter_mut().map(|step| step.admit(target, &cx.settings)).collect();
        self.given_up = admitted.iter().find_map(|result| result.clone().err());
        if self.given_up.is_some() {
            for (mut step, result) in std::mem::take(&mut self.later).into_iter().zip(admitted) {
                step.entry.record.task_id = None;
                match result {
                    Err(failure) => self.record(step, Ending::Refused(failure), cx),
                    Ok(()) => self.emit(TaskEffect::Discard(step.id), cx),
                }
            }
        }
    }

    pub(super) fn add_step(&mut self, mut step: StepRun, cx: &mut Context) {
        match self.given_up.clone().map_or_else(|| step.admit(self.target.as_deref(), &cx.settings), Err) {
            Ok(()) => self.later.push_back(step),
            Err(failure) => self.record(step, Ending::Refused(failure), cx),
        }
    }

    pub(super) fn start_worker(&mut self, needs_permit: bool, may_free_channels: bool, cx: &mut Context) {
        if let Access::Own(goal) = &self.access {
            self.shell = ShellHold::Asked;
            self.emit(TaskEffect::StartWorker { goal: goal.clone(), needs_permit, may_free_channels }, cx);
        }
    }

    /// Its worker got no shell, and has ended.
    pub(super) fn lose_worker(&mut self) {
        self.shell = ShellHold::None;
    }

    pub(super) fn handle(&mut self, input: TaskInput, cx: &mut Context) {
        match input {
            TaskInput::ShellReady(Ok(())) if self.shell == ShellHold::Asked => self.shell = ShellHold::Held,
            TaskInput::ShellReady(Ok(())) => {}
            TaskInput::ShellReady(Err(failure)) => {
                self.shell = ShellHold::None;
                self.give_up(failure, cx);
            }
            TaskInput::WorkerEnded => {
                if std::mem::replace(&mut self.shell, ShellHold::None) != ShellHold::Releasing {
                    self.give_up(restarted(), cx);
                    self.end_current(restarted(), cx);
                }
            }
            TaskInput::Recorded => self.unrecorded -= 1,
            TaskInput::StopStep(id, cause) => {
                // A running command of a batch stops alone. Any other step stops with its task.
                match self.running_step() {
                    Some(running) if running == id => self.interrupt(cause, cx),
                    _ if self.current.iter().chain(&self.later).any(|step| step.id == id) => self.stop(cause, cx),
                    _ => self.is_hurried = true,
                }
            }
            TaskInput::NoMoreSteps => self.is_open = false,
            TaskInput::Acted(report) => {
                if let Some(step) = self.current.take() {
                    self.record(step, Ending::Acted(Arc::new(report)), cx);
                }
            }
            TaskInput::Step(id, input) => {
                if let Some(mut step) = self.current.take_if(|step| step.id == id) {
                    let next = step.advance(input, &self.later, cx);
                    self.follow(step, next, cx);
                }
            }
        }
    }

    pub(super) fn stop(&mut self, cause: StopCause, cx: &mut Context) {
        self.give_up(stopped_unsent(), cx);
        self.interrupt(cause, cx);
    }

    fn interrupt(&mut self, cause: StopCause, cx: &mut Context) {
        self.is_hurried = true;
        if let Some((id, effect)) = self.current.as_mut().and_then(|step| Some((step.id, step.interrupt(cause)?))) {
            self.emit(TaskEffect::Step(id, effect), cx);
        }
    }

    /// Ends every step that has not been handed over, so that none of them ever runs.
    pub(super) fn give_up(&mut self, failure: Failure, cx: &mut Context) {
        if self.has_no_work() {
            return;
        }
        self.given_up.get_or_insert(failure.clone());
        if self.running_step().is_none() {
            self.end_current(failure.clone(), cx);
        }
        for step in std::mem::take(&mut self.later) {
            self.record(step, Ending::Refused(failure.clone()), cx);
        }
    }

    fn end_current(&mut self, failure: Failure, cx: &mut Context) {
        if let Some(mut step) = self.current.take() {
            let ending = step.given_up(failure, cx);
            self.record(step, ending, cx);
        }
    }

    /// Does whatever can be done now. Called after every input.
    pub(super) fn proceed(&mut self, cx: &mut Context) {
        loop {
            if let Some(not_run) = cx.stopped_by_error() {
                self.give_up(not_run, cx);
            }
            if self.has_no_work() {
                self.later.shrink_to_fit();
                self.release_shell(cx);
            }
            if !self.publish(cx) || self.current.is_some() || self.later.is_empty() {
                return;
            }
            let goal = match (&self.access, self.shell) {
                (Access::Shared(goal), ShellHold::Held) => goal.clone(),
                (Access::Own(_), ShellHold::Held) | (Access::None, _) => Goal::Stay,
                (Access::Shared(_), ShellHold::None) => {
                    self.shell = ShellHold::Asked;
                    return self.emit(TaskEffect::TakeTurn, cx);
                }
                _ => return,
            };
            let Some(mut step) = self.later.pop_front() else { return };
            self.has_begun = true;
            step.hold = self.hold.or(cx.stop_on_error.as_ref().and_then(|so_far| so_far.hold));
            step.note_next(self.later.front());
            let next = step.begin(goal, cx);
            self.follow(step, next, cx);
        }
    }

    fn follow(&mut self, mut step: StepRun, next: Result<Next, Failure>, cx: &mut Context) {
        match next {
            Err(failure) => self.record(step, Ending::Refused(failure), cx),
            Ok(Next::End(ending)) => self.record(step, ending, cx),
            Ok(Next::Restart) => match self.given_up.clone() {
                Some(failure) => self.record(step, Ending::Refused(failure), cx),
                None => {
                    step.stage = StepStage::Preparing;
                    self.later.push_front(step);
                }
            },
            Ok(Next::AfterPrelude) => {
                let mut prelude = self.later.pop_front();
                prelude.iter_mut().for_each(|prelude| prelude.prelude = Some(Prelude::Wanted));
                self.follow(step, Ok(Next::Restart), cx);
                prelude.into_iter().for_each(|prelude| self.later.push_front(prelude));
            }
            Ok(Next::Wait) => self.current = Some(step),
            Ok(Next::Do(effect)) => {
                match (&effect, &self.access) {
                    (StepEffect::Type(..), _) => step.stage = StepStage::Typing,
                    (StepEffect::HandToCaller(_) | StepEffect::Arm, _) => step.stage = StepStage::Started,
                    (StepEffect::AskPerson(..), Access::Own(_)) => self.emit(TaskEffect::ReturnPermit, cx),
                    // No request is open while the person thinks, so the shell is not held meanwhile.
                    (StepEffect::AskPerson(question, _), _) if question.ends_request => self.release_shell(cx),
                    _ => {}
                }
                self.emit(TaskEffect::Step(step.id, effect), cx);
                self.current = Some(step);
            }
        }
    }

    fn record(&mut self, step: StepRun, ending: Ending, cx: &mut Context) {
        if step.prelude == Some(Prelude::Unwanted) {
            return self.emit(TaskEffect::Discard(step.id), cx);
        }
        if let Some(unwanted) = self.later.pop_front_if(|next| next.prelude == Some(Prelude::Unwanted)) {
            self.emit(TaskEffect::Discard(unwanted.id), cx);
        }
        let is_failed_prelude = step.prelude.is_some() && ending.failure().is_some();
        if cx.is_batch {
            self.hold = self.hold.max(ending.failure().and_then(|failure| Hold::after(&failure, &step.entry)));
        }
        if let Some(so_far) = &mut cx.stop_on_error {
            so_far.note(&ending, &step.entry);
        }
        self.unpublished.push(step.id);
        self.unrecorded += 1;
        self.emit(TaskEffect::Record(step.id, step.entry, ending), cx);
        if is_failed_prelude {
            self.give_up(Failure::new(Code::BackupFailed, "what had to run first has failed; nothing was sent"), cx);
        }
    }

    /// Says whether every verdict so far is out.
    fn publish(&mut self, cx: &mut Context) -> bool {
        if self.unpublished.is_empty() {
            return true;
        }
        if self.publish_by.is_none() && (self.is_hurried || cx.is_hurried) {
            let publish_by = *self.publish_by.insert(cx.now.time + AUDIT_PATIENCE);
            cx.publish_by.push_back((publish_by, self.index));
        }
        let is_ready = self.unrecorded == 0 && self.shell != ShellHold::Releasing;
        if is_ready || self.publish_by.is_some_and(|publish_by| publish_by <= cx.now.time) {
            self.publish_now(cx);
        }
        self.unpublished.is_empty()
    }

    pub(super) fn publish_now(&mut self, cx: &mut Context) {
        self.publish_by = None;
        for id in std::mem::take(&mut self.unpublished) {
            self.emit(TaskEffect::Publish(id), cx);
        }
    }

    fn release_shell(&mut self, cx: &mut Context) {
        if matches!(self.shell, ShellHold::Asked | ShellHold::Held) {
            self.shell = if matches!(self.access, Access::Own(_)) { ShellHold::Releasing } else { ShellHold::None };
            self.emit(TaskEffect::ReleaseShell, cx);
        }
    }

    fn emit(&self, effect: TaskEffect, cx: &mut Context) {
        cx.effects.push(Effect::Task(self.index, effect));
    }
}
