//! Further shells of a conversation, each with a name and one target for its whole life.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use castellan_system::clock::{self, Moment};
use castellan_terminal::output::CompiledBudget;
use castellan_terminal::shell::StopCause;

use super::lifecycle::STOP_TIMEOUT;
use super::{Attempt, Operation, Session, new_id};
use crate::lane::{Lane, Place, SharedView};
use crate::{Call, Code, Failure};

const MAX_NAMED_SHELLS: usize = 64;

/// What a shell is opened with.
pub struct ShellPlan {
    pub target: String,
    pub account_index: Option<u32>,
    /// How its opener wants it listed.
    pub label: String,
    /// For commands that bring none.
    pub budget: Option<CompiledBudget>,
}

pub struct NamedShell {
    pub id: String,
    pub plan: ShellPlan,
    pub(super) lane: Arc<tokio::sync::Mutex<Lane>>,
    pub(super) queued: AtomicUsize,
    view: SharedView,
    last_used: Mutex<Moment>,
    closed: AtomicBool,
    /// Not open yet: it waits for the bastion's reviewer, and for its opener to ask again.
    in_review: AtomicBool,
}

impl NamedShell {
    fn new(id: String, plan: ShellPlan) -> Self {
        let view = SharedView::default();
        let lane = Arc::new(tokio::sync::Mutex::new(Lane::named(id.clone(), view.clone())));
        Self::on(lane, view, id, plan)
    }

    fn on(lane: Arc<tokio::sync::Mutex<Lane>>, view: SharedView, id: String, plan: ShellPlan) -> Self {
        Self {
            lane,
            id,
            plan,
            queued: AtomicUsize::new(0),
            view,
            last_used: Mutex::new(clock::now()),
            closed: AtomicBool::new(false),
            in_review: AtomicBool::new(false),
        }
    }

    fn is_in_review(&self) -> bool {
        self.in_review.load(Ordering::Relaxed)
    }

    /// Zero while a call or a command has it.
    pub fn idle_for(&self) -> Duration {
        let last_used = self.last_used.lock().unwrap_or_else(PoisonError::into_inner);
        if self.lane.try_lock().is_ok() { clock::since(*last_used) } else { Duration::ZERO }
    }

    pub(super) fn touch(&self) {
        *self.last_used.lock().unwrap_or_else(PoisonError::into_inner) = clock::now();
    }

    /// For whoever has just got its lane.
    pub(super) fn check_usable(&self, lane: &Lane) -> Result<(), Failure> {
        match (self.closed.load(Ordering::Relaxed), lane.place()) {
            (true, _) => Err(gone(format!("session {} was closed; nothing was sent", self.id))),
            (_, None) => Err(gone(format!("session {} lost its shell and could not get its place back", self.id))),
            _ => Ok(()),
        }
    }
}

fn gone(message: String) -> Failure {
    Failure::new(Code::UnknownSession, message).next("see session_list, or open one with session_create")
}

impl Session {
    fn shells(&self) -> MutexGuard<'_, Vec<Arc<NamedShell>>> {
        self.0.named.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Oldest first.
    pub fn named_shells(&self) -> Vec<Arc<NamedShell>> {
        self.shells().iter().filter(|shell| !shell.is_in_review()).cloned().collect()
    }

    pub fn named_shell(&self, id: &str) -> Result<Arc<NamedShell>, Failure> {
        let found = self.shells().iter().find(|shell| shell.id == id).cloned();
        found.ok_or_else(|| gone(format!("this conversation has no session {id:.40}; an idle one ends at idleTimeout")))
    }

    pub async fn open_shell(&self, call: &Call, plan: ShellPlan) -> Result<(Arc<NamedShell>, Place), Failure> {
        let mut attempt = self.attempt(Some(call), Operation::Other("session-create")).on(Some(&plan.target));
        let opened = self.enter_shell(call, plan).await;
        match &opened {
            Ok((shell, place)) => {
                attempt.at(place);
                attempt.in_shell(&shell.id).note("ok").await;
            }
            Err(failure) => attempt.refuse(failure).await,
        }
        opened
    }

    async fn enter_shell(&self, call: &Call, plan: ShellPlan) -> Result<(Arc<NamedShell>, Place), Failure> {
        let shell = self.add_shell(plan)?;
        let (ShellPlan { target, account_index, .. }, mut lane) = (&shell.plan, shell.lane.lock().await);
        let entered = call.bounded(lane.go_to(self, target, (*account_index).into())).await;
        shell.touch();
        if entered.as_ref().is_err_and(|failure| failure.code == Code::AssetInputRequired) && lane.awaits_reviewer() {
            shell.in_review.store(true, Ordering::Relaxed);
        } else if entered.is_err() {
            self.shells().retain(|other| other.id != shell.id);
            lane.close_channel().await;
        }
        Ok((shell.clone(), entered?))
    }

    fn add_shell(&self, plan: ShellPlan) -> Result<Arc<NamedShell>, Failure> {
        self.presence().last_used = clock::now();
        let mut shells = self.shells();
        let is_same = |other: &ShellPlan| (&other.target, other.account_index) == (&plan.target, plan.account_index);
        if let Some(waiting) = shells.iter_mut().find(|shell| shell.is_in_review() && is_same(&shell.plan)) {
            *waiting = Arc::new(NamedShell::on(waiting.lane.clone(), waiting.view.clone(), waiting.id.clone(), plan));
            return Ok(waiting.clone());
        }
        if shells.len() >= MAX_NAMED_SHELLS {
            return Err(Failure::new(Code::SessionBusy, format!("{MAX_NAMED_SHELLS} sessions are open already"))
                .next("end one with session_destroy"));
        }
        let id = std::iter::repeat_with(|| new_id("sess")).find(|id| shells.iter().all(|shell| shell.id != *id));
        let shell = Arc::new(NamedShell::new(id.unwrap_or_default(), plan));
        shells.push(shell.clone());
        Ok(shell)
    }

    /// Says whether there was such a shell.
    pub async fn close_shell(&self, call: &Call, id: &str) -> bool {
        let Some(shell) = self.take_shells(|shell| shell.id == id).pop() else { return false };
        self.end_shell(&shell).await;
        self.closing(Some(call), &shell).note("ok").await;
        true
    }

    /// Gives the time until it is worth asking again.
    pub(crate) fn close_idle_shells(&self) -> Duration {
        let limit = self.idle_limit();
        for shell in self.take_shells(|shell| shell.idle_for() >= limit) {
            let session = self.clone();
            self.spawn(async move {
                session.end_shell(&shell).await;
                session.closing(None, &shell).note("idle").await;
            });
        }
        limit.saturating_sub(self.shells().iter().map(|shell| shell.idle_for()).max().unwrap_or_default())
    }

    fn closing(&self, call: Option<&Call>, shell: &NamedShell) -> Attempt {
        self.attempt(call, Operation::Other("session-destroy")).on(Some(&shell.plan.target)).in_shell(&shell.id)
    }

    /// From now on nothing more is typed into those that are `chosen`.
    pub(super) fn take_shells(&self, chosen: impl Fn(&NamedShell) -> bool) -> Vec<Arc<NamedShell>> {
        let taken: Vec<_> = self.shells().extract_if(.., |shell| chosen(shell)).collect();
        taken.iter().for_each(|shell| shell.closed.store(true, Ordering::Relaxed));
        taken
    }

    pub(super) async fn end_shell(&self, shell: &NamedShell) {
        for activity in self.0.active.borrow().iter().filter(|activity| activity.is_in(Some(shell))) {
            activity.work.stop(StopCause::Closing);
        }
        match tokio::time::timeout(STOP_TIMEOUT, shell.lane.lock()).await {
            Ok(mut lane) => lane.give_up_channel().await,
            Err(_) => drop(std::mem::take(&mut *shell.view.lock()).shell.inspect(|shell| shell.begin_closing())),
        }
    }
}
