//! Which tasks get a TargetWorker, and when.
//!
//! If a server refuses a further channel, work goes on with fewer workers. With one left, the conversation's own
//! channel is borrowed, and last of all idle shells give way.

use std::collections::{HashMap, VecDeque};

use castellan_policy::Target;

use super::protocol::{Context, Effect};
use super::task::TaskRun;
use crate::failure::{Code, Failure};

pub(super) struct Schedule {
    waiting: VecDeque<usize>,
    /// With whether each was started alone.
    running: HashMap<usize, bool>,
    limit: usize,
    needs_permits: bool,
    /// No worker starts during the login, or while the conversation's channel is being borrowed.
    is_paused: bool,
    has_borrowed: bool,
    /// The task that gets its last try, and why the conversation's channel could not be had for it.
    last_try: Option<(usize, Option<Failure>)>,
    /// A failed login must not be tried again for every host.
    no_bastion: Option<Failure>,
}

/// What becomes of the next task in line.
pub(super) enum Start {
    Worker { task: usize, needs_permit: bool, may_free_channels: bool },
    Failure(usize, Failure),
}

impl Schedule {
    pub fn new(tasks: &[TaskRun], limit: usize, needs_permits: bool, cx: &mut Context) -> Self {
        let waiting: VecDeque<usize> = (0..tasks.len()).filter(|index| tasks[*index].needs_worker()).collect();
        let is_paused = waiting.iter().any(|index| needs_bastion(&tasks[*index]));
        cx.effects.extend(is_paused.then_some(Effect::LogIn));
        let (running, limit) = (HashMap::new(), limit.max(1));
        Self {
            waiting,
            running,
            limit,
            needs_permits,
            is_paused,
            has_borrowed: false,
            last_try: None,
            no_bastion: None,
        }
    }

    pub fn logged_in(&mut self, result: Result<(), Failure>) {
        self.is_paused = false;
        self.no_bastion = result.err();
    }

    pub fn channel_borrowed(&mut self, task: usize, result: Result<(), Failure>) {
        self.is_paused = false;
        self.last_try = Some((task, result.err()));
    }

    pub fn next(&mut self, tasks: &[TaskRun]) -> Option<Start> {
        while !self.is_paused && self.running.len() < self.limit {
            let task = self.waiting.pop_front()?;
            if !tasks[task].needs_worker() {
                continue;
            }
            if let Some(failure) = self.no_bastion.clone().filter(|_| needs_bastion(&tasks[task])) {
                return Some(Start::Failure(task, failure));
            }
            self.running.insert(task, self.limit == 1);
            let may_free_channels = self.last_try.as_ref().is_some_and(|(last, _)| *last == task);
            return Some(Start::Worker { task, needs_permit: self.needs_permits, may_free_channels });
        }
        None
    }

    /// The task's worker got no shell. Gives the task's failure, unless it is to be tried again.
    pub fn worker_failed(
        &mut self,
        index: usize,
        task: &TaskRun,
        failure: Failure,
        cx: &mut Context,
    ) -> Option<Failure> {
        let was_alone = self.running.remove(&index).unwrap_or(true);
        if !failure.is_channel_refusal {
            let is_fatal = [Code::AuthFailed, Code::HostKeyMismatch, Code::ConnectionTimeout].contains(&failure.code);
            if is_fatal && needs_bastion(task) {
                self.no_bastion = Some(failure.clone());
            }
            return Some(failure);
        }
        if let Some((_, not_borrowed)) = self.last_try.take_if(|(last, _)| *last == index) {
            return Some(not_borrowed.unwrap_or(failure));
        }
        self.limit = self.running.len().clamp(1, self.limit);
        self.waiting.push_front(index);
        if was_alone {
            self.is_paused = true;
            self.has_borrowed = true;
            cx.effects.push(Effect::BorrowChannel(index));
        }
        None
    }

    pub fn task_is_over(&mut self, index: usize) {
        self.running.remove(&index);
    }

    pub fn all_are_over(&mut self, cx: &mut Context) {
        cx.effects.extend(std::mem::take(&mut self.has_borrowed).then_some(Effect::ReturnChannel));
    }
}

fn needs_bastion(task: &TaskRun) -> bool {
    !task.target.as_deref().is_some_and(|target| Target::parse(target).is_direct())
}
