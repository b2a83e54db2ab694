//! A whole plan: its one way to stop, its deadline, and when its call is answered.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use castellan_policy::Target;
use castellan_terminal::shell::StopCause;
use tokio::time::Instant;

use super::earlier::StopOnError;
use super::protocol::{Context, Effect, Input, Now, TaskEffect, TaskInput};
use super::schedule::{Schedule, Start};
use super::step::StepRun;
use super::task::TaskRun;
use crate::call::out_of_time;
use crate::plan::PlanKind;
use crate::settings::Settings;

/// Past the deadline, time for a half-typed command or a review to be cancelled and the shell verified.
const CANCELLATION_GRACE: Duration = Duration::from_secs(7);

pub(crate) struct PlanRun {
    kind: PlanKind,
    tasks: Vec<TaskRun>,
    schedule: Schedule,
    cx: Context,
    /// Tasks that have steps or a shell.
    at_work: BTreeSet<usize>,
    /// Tasks that are at work, or whose verdicts have not been published.
    unfinished: BTreeSet<usize>,
    stop: Option<StopCause>,
    /// The deadline, once it has passed.
    missed: Option<Instant>,
    awaits_result: bool,
    is_answered: bool,
    is_finished: bool,
}

impl PlanRun {
    pub fn start(kind: PlanKind, mut tasks: Vec<TaskRun>, settings: Arc<Settings>, confirm: bool, now: Now) -> Self {
        let mut cx = Context {
            settings,
            now,
            confirm,
            submit_by: None,
            is_background: kind == PlanKind::Background,
            is_batch: matches!(kind, PlanKind::Batch { .. }),
            stop_on_error: matches!(kind, PlanKind::Batch { stop_on_error: true, .. }).then(StopOnError::default),
            is_hurried: false,
            already_asked: HashSet::new(),
            publish_by: VecDeque::new(),
            effects: Vec::new(),
        };
        for task in &mut tasks {
            task.admit(&mut cx);
            if let Some(cause) = now.call_stopped {
                task.stop(cause, &mut cx);
            }
        }
        if let Some(not_run) = cx.stopped_by_error() {
            tasks.iter_mut().for_each(|task| task.give_up(not_run.clone(), &mut cx));
        }
        let limit = match kind {
            PlanKind::Batch { concurrency, stop_on_error: false } if may_run_in_parallel(&tasks) => concurrency,
            PlanKind::Wave { concurrency, .. } | PlanKind::Survey { concurrency, .. } => concurrency,
            _ => 1,
        };
        let mut run = Self {
            schedule: Schedule::new(&tasks, limit, kind.has_many_hosts(), &mut cx),
            at_work: (0..tasks.len()).collect(),
            unfinished: (0..tasks.len()).collect(),
            awaits_result: matches!(kind, PlanKind::Survey { .. }),
            kind,
            tasks,
            cx,
            stop: None,
            missed: None,
            is_answered: false,
            is_finished: false,
        };
        run.report_progress(|total| format!("0 of {total} targets"));
        run.notice(now);
        run.with_each_task(|_, _| {});
        run.proceed();
        run
    }

    pub fn handle(&mut self, input: Input, now: Now) {
        self.notice(now);
        match input {
            Input::Tick => {}
            Input::Stop(cause) => self.stop(cause),
            Input::LoggedIn(result) => self.schedule.logged_in(result),
            Input::ChannelBorrowed(task, result) => self.schedule.channel_borrowed(task, result),
            Input::ResultWritten => self.awaits_result = false,
            Input::Task(index, TaskInput::ShellReady(Err(failure))) if self.tasks[index].needs_worker() => {
                let task = &mut self.tasks[index];
                task.lose_worker();
                if let Some(failure) = self.schedule.worker_failed(index, task, failure, &mut self.cx) {
                    self.with_task(index, |task, cx| task.give_up(failure, cx));
                }
            }
            Input::Task(index, input) => self.with_task(index, |task, cx| task.handle(input, cx)),
        }
        self.proceed();
    }

    pub fn add_step(&mut self, task: usize, step: StepRun, now: Now) {
        self.notice(now);
        self.with_task(task, |task, cx| task.add_step(step, cx));
        self.proceed();
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.cx.effects)
    }

    /// As the caller named it.
    pub fn target_of(&self, task: usize) -> Option<&str> {
        self.tasks.get(task)?.target.as_deref()
    }

    pub fn stop_cause(&self) -> Option<StopCause> {
        self.stop
    }

    /// When an [`Input::Tick`] is next needed.
    pub fn wake_at(&self) -> Option<Instant> {
        let for_answer = self.missed.map(|missed| missed + CANCELLATION_GRACE).or(self.cx.now.reply_by);
        for_answer.filter(|_| !self.is_answered).into_iter().chain(self.cx.publish_by.front().map(|(at, _)| *at)).min()
    }

    /// Comes before every input, so that nothing is typed for a call that is cancelled or late.
    fn notice(&mut self, now: Now) {
        let is_survey = matches!(self.kind, PlanKind::Survey { .. });
        self.cx.now = now;
        self.cx.submit_by = self.missed.or(now.reply_by).filter(|_| !is_survey);
        if let Some(cause) = now.call_stopped {
            self.stop(cause);
        }
        if self.missed.is_none() && !self.is_answered {
            self.missed = now.reply_by.filter(|deadline| *deadline <= now.time);
            if self.cx.is_late() {
                self.cx.is_hurried = true;
                self.with_each_task(|task, cx| task.give_up(out_of_time(), cx));
            }
        }
        while let Some((_, index)) = self.cx.publish_by.pop_front_if(|(at, _)| *at <= now.time) {
            self.with_task(index, |_, _| {});
        }
    }

    /// The one way to stop, whoever asks. The first cause stands.
    fn stop(&mut self, cause: StopCause) {
        if self.stop.is_none() {
            self.stop = Some(cause);
            self.cx.is_hurried = true;
            self.with_each_task(|task, cx| task.stop(cause, cx));
        }
    }

    fn with_each_task(&mut self, change: impl Fn(&mut TaskRun, &mut Context)) {
        for index in self.unfinished.clone() {
            self.with_task(index, &change);
        }
    }

    fn with_task(&mut self, index: usize, change: impl FnOnce(&mut TaskRun, &mut Context)) {
        let Some(task) = self.tasks.get_mut(index) else { return };
        change(task, &mut self.cx);
        task.proceed(&mut self.cx);
        if task.is_finished() {
            self.unfinished.remove(&index);
        } else {
            self.unfinished.insert(index);
        }
        if task.is_over() && self.at_work.remove(&index) {
            self.schedule.task_is_over(index);
            let outcome = task.failure().map_or("done", |failure| failure.code.as_str());
            let message = format!("{}: {outcome}", task.target.as_deref().unwrap_or_default());
            self.report_progress(|_| message);
        }
    }

    fn report_progress(&mut self, message: impl FnOnce(usize) -> String) {
        if self.kind.has_many_hosts() {
            let total = self.tasks.len();
            self.cx.effects.push(Effect::Progress { done: total - self.at_work.len(), total, message: message(total) });
        }
    }

    fn proceed(&mut self) {
        while let Some(start) = self.schedule.next(&self.tasks) {
            match start {
                Start::Worker { task, .. } if let Some(not_run) = self.cx.stopped_by_error() => {
                    self.with_task(task, |task, cx| task.give_up(not_run, cx));
                }
                Start::Worker { task, needs_permit, may_free_channels } => {
                    self.with_task(task, |task, cx| task.start_worker(needs_permit, may_free_channels, cx));
                }
                Start::Failure(task, failure) => self.with_task(task, |task, cx| task.give_up(failure, cx)),
            }
        }
        if self.at_work.is_empty() {
            self.schedule.all_are_over(&mut self.cx);
        }
        let is_done = self.unfinished.is_empty() && !self.awaits_result;
        if is_done && !std::mem::replace(&mut self.is_finished, true) {
            self.cx.effects.push(Effect::Finish);
        }
        if !self.is_answered && (is_done || self.can_answer_early()) {
            self.answer(is_done);
        }
    }

    fn can_answer_early(&self) -> bool {
        let mut tasks = self.unfinished.iter().map(|index| &self.tasks[*index]);
        match (&self.kind, self.missed) {
            (PlanKind::Survey { .. }, missed) => missed.is_some(),
            (_, Some(missed)) if missed + CANCELLATION_GRACE <= self.cx.now.time => true,
            (_, Some(_)) => tasks.all(|task| !task.has_unpublished_verdicts() && !task.is_typing()),
            (PlanKind::Background, None) => tasks.all(|task| task.running_step().is_some() && !task.is_typing()),
            (_, None) => false,
        }
    }

    fn answer(&mut self, is_done: bool) {
        self.is_answered = true;
        let whole = !is_done && matches!(self.kind, PlanKind::Survey { .. });
        let mut outliving = Vec::new();
        for &index in self.unfinished.iter().filter(|_| !whole) {
            let task = &mut self.tasks[index];
            task.publish_now(&mut self.cx);
            if let Some(step) = task.running_step() {
                outliving.push(step);
                self.cx.effects.push(Effect::Task(index, TaskEffect::ReturnPermit));
            }
        }
        let task_failures = self.tasks.iter().map(|task| task.failure().cloned()).collect();
        self.cx.effects.push(Effect::Answer { task_failures, outliving, whole });
    }
}

/// Only if every command is READ, and no host comes twice.
fn may_run_in_parallel(tasks: &[TaskRun]) -> bool {
    let mut hosts = HashSet::new();
    let mut admitted = tasks.iter().filter(|task| task.needs_worker());
    admitted.all(|task| task.only_reads() && hosts.insert(task.target.as_deref().map(Target::parse)))
}
