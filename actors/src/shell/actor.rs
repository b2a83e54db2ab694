//! The actor: it gives out turns, lends its Navigator to one operation at a time, and supervises its PtyOwner.

use std::collections::VecDeque;
use std::time::Duration;

use super::variables::Variables;
use crate::call::Call;
use castellan_system::clock::{self, Moment};
use castellan_terminal::shell::{StopCause, Token, may_ask_sudo};
use futures::FutureExt;
use futures::future::BoxFuture;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use tracing::Span;

use super::failures;
use super::handle::Shell;
use super::messages::{CommandToRun, Operation, ShellMessage, Turn};
use super::navigator::{Navigator, ShellContext};
use crate::actor_registry::{ActorKind, Registration};
use crate::address::{Reply, Waiting, ended_child, restarted, spawn_for};
use crate::failure::{Code, Failure};
use crate::job_view::Job;
use crate::pty_owner::Typed;

const MAX_QUEUED_CALLS: usize = 256;
/// A PtyOwner that panics again within this time is left for the next call to replace, so that this cannot loop.
const RESTART_PAUSE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ShellRole {
    /// The conversation's own shell. It returns to the bastion's menu unasked after a loss.
    Main,
    Named,
    Kept,
    /// For one task. Only with `may_free_channels` do idle shells give way to it.
    Own {
        may_free_channels: bool,
    },
}

impl Shell {
    /// Starts or restarts the actor, at the place that was last published.
    pub async fn start(&self, context: &ShellContext, role: ShellRole, supervisor: ActorCell) -> Result<(), Failure> {
        let arguments = (self.clone(), context.clone(), role);
        let spawned = ShellActor::spawn_linked(None, ShellActor, arguments, supervisor).await;
        self.actor.fill(spawned.map_err(|_| restarted())?.0);
        Ok(())
    }
}

struct ShellActor;

/// Who has the turn, or waits for it. Without a call it is Castellan's own housekeeping.
#[derive(Default)]
struct User {
    call: Option<Call>,
    job: Option<Job>,
}

struct State {
    myself: ActorRef<ShellMessage>,
    shell: Shell,
    context: ShellContext,
    role: ShellRole,
    holder: Option<User>,
    queue: VecDeque<(User, Reply<Result<Turn, Failure>>)>,
    /// `None` while an operation has it.
    navigator: Option<Box<Navigator>>,
    operation: Option<(Waiting, oneshot::Receiver<Box<Navigator>>)>,
    reconnecting: Option<Waiting>,
    /// From a close until the next call's turn. A link that is lost meanwhile must not bring the shell back.
    is_closed: bool,
    last_panic: Option<Moment>,
    _registration: Registration,
}

impl Actor for ShellActor {
    type Msg = ShellMessage;
    type State = State;
    type Arguments = (Shell, ShellContext, ShellRole);

    async fn pre_start(
        &self,
        myself: ActorRef<ShellMessage>,
        arguments: Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let (shell, context, role) = arguments;
        let is_shared = !matches!(role, ShellRole::Own { .. });
        if is_shared {
            context.shared_shells.0.insert(myself.get_id(), shell.clone());
        }
        shell.status.send_modify(|status| (status.pty, status.is_kept) = (None, role == ShellRole::Kept));
        let navigator = Navigator {
            shell: shell.clone(),
            actor: myself.get_cell(),
            context: context.clone(),
            is_shared,
            may_free_channels: role != ShellRole::Own { may_free_channels: false },
            account_prompt: None,
            review: None,
            is_verified: false,
            was_restarted: false,
            variables: Variables::default(),
            may_have_children: false,
            has_own_connection: false,
            token_link: None,
            ticket: None,
        };
        let mut state = State {
            _registration: context.connector.services.actors.register(&myself, ActorKind::Shell, &shell.name),
            myself,
            shell,
            context,
            role,
            holder: None,
            queue: VecDeque::new(),
            navigator: Some(Box::new(navigator)),
            operation: None,
            reconnecting: None,
            is_closed: false,
            last_panic: None,
        };
        state.give_next_turn();
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<ShellMessage>,
        message: ShellMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            ShellMessage::TakeTurn(call, job, reply) => state.enqueue(User { call: Some(call), job }, reply),
            ShellMessage::TakeTurnIfFree(reply) => {
                if !state.shell.status().is_in_use {
                    state.queue.push_back((User::default(), reply));
                }
            }
            ShellMessage::TakeTurnToClose(reply) => state.begin_closing(reply),
            ShellMessage::Holder(reply) => {
                let _ = reply.send(state.holder.as_ref().and_then(|holder| holder.job.clone()));
            }
            ShellMessage::Perform(operation, reply) => {
                state.lend_navigator(reply, false, |navigator| navigator.perform(operation).boxed())
            }
            ShellMessage::Run(command) => state.run(*command),
            ShellMessage::Stop(cause) => {
                if let Some(pty) = &state.shell.status().pty {
                    pty.stop(cause);
                }
            }
            ShellMessage::Input(line) => {
                if let Some(pty) = &state.shell.status().pty {
                    pty.type_input(line);
                }
            }
            ShellMessage::HolderBecameJob => {
                if let Some(failure) = state.held_by_job() {
                    state.refuse_waiting_calls(&failure);
                }
            }
            ShellMessage::EndTurn => {
                if state.holder.take().is_some_and(|holder| holder.call.is_some()) {
                    state.shell.status.send_modify(|status| status.last_used = clock::now());
                }
            }
            ShellMessage::OperationEnded => {
                let (_, mut returned) = state.operation.take().ok_or("no operation was under way")?;
                state.navigator = Some(returned.try_recv()?);
            }
            #[cfg(any(test, feature = "fault-injection"))]
            ShellMessage::Panic => crate::address::injected_panic(),
        }
        state.give_next_turn();
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<ShellMessage>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(_, error) = &event {
            tracing::error!("a PtyOwner failed: {error}");
            if state.last_panic.replace(clock::now()).is_some_and(|last| clock::since(last) <= RESTART_PAUSE) {
                return Ok(());
            }
        }
        if let Some((child, Some(reason))) = ended_child(event) {
            state.replace_pty(&child, &reason);
        }
        Ok(())
    }
}

impl State {
    fn enqueue(&mut self, user: User, reply: Reply<Result<Turn, Failure>>) {
        self.queue.retain(|(_, reply)| !reply.is_closed());
        let full =
            || Failure::new(Code::SessionBusy, format!("{MAX_QUEUED_CALLS} calls are already waiting for this shell"));
        match self.held_by_job().or_else(|| (self.queue.len() >= MAX_QUEUED_CALLS).then(full)) {
            Some(failure) => {
                let _ = reply.send(Err(failure));
            }
            None => self.queue.push_back((user, reply)),
        }
    }

    fn held_by_job(&self) -> Option<Failure> {
        let is_closing = self.queue.iter().any(|(user, _)| user.call.is_none());
        let id = self.holder.as_ref()?.job.as_ref()?.id().filter(|_| !is_closing)?;
        let failure = Failure::new(Code::SessionBusy, format!("job {id} is using this shell; nothing was sent"));
        Some(
            failure
                .next("follow it with jumpserver_job_read, or end it with jumpserver_job_stop")
                .fact("busyJobId", id),
        )
    }

    fn refuse_waiting_calls(&mut self, failure: &Failure) {
        for (user, reply) in std::mem::take(&mut self.queue) {
            if user.call.is_some() {
                let _ = reply.send(Err(failure.clone()));
            } else {
                self.queue.push_back((user, reply));
            }
        }
    }

    fn begin_closing(&mut self, reply: Reply<Result<Turn, Failure>>) {
        self.reconnecting = None;
        self.is_closed = true;
        if let Some(job) = self.holder.as_ref().and_then(|holder| holder.job.as_ref()) {
            job.begin_stopping(StopCause::Closing);
        }
        self.refuse_waiting_calls(&failures::shell_closed(&self.shell.name));
        self.queue.push_back((User::default(), reply));
    }

    fn give_next_turn(&mut self) {
        if let (None, Some(navigator)) = (&self.holder, &mut self.navigator) {
            let (user, reply) = self.queue.pop_front().unzip();
            navigator.context.connector.call = user.as_ref().and_then(|user| user.call.clone());
            self.is_closed &= navigator.context.connector.call.is_none();
            self.holder = user;
            if let Some(reply) = reply {
                // If the asker has gone, the turn is dropped, which ends it.
                let _ = reply.send(Ok(Turn { shell: self.myself.clone(), shell_name: self.shell.name.clone() }));
            }
        }
        self.shell.status.send_modify(|status| {
            status.call = self.holder.as_ref().and_then(|holder| holder.call.clone());
            status.is_in_use = self.holder.is_some() || self.navigator.is_none();
            if let Some(navigator) = &self.navigator {
                status.awaits_reviewer = navigator.review.is_some() || navigator.ticket.is_some();
            }
        });
    }

    fn run(&mut self, command: CommandToRun) {
        let CommandToRun { cleared, mut limits, output, started, finished } = command;
        let pty = self.shell.status().pty.clone();
        let (Some(pty), Some(place), Some(navigator)) = (pty, self.shell.place(), &mut self.navigator) else {
            let _ = finished.send(Err(failures::link_lost()));
            return;
        };
        // A call that has waited for a person cannot know of a restart meanwhile, and `rm -r $DIR/x` must not lose its `DIR`.
        let command = if cleared.described().is_some() { "" } else { cleared.command() };
        let may_have_waited = navigator.connector().call.as_ref().is_some_and(Call::is_patient);
        if navigator.was_restarted
            && may_have_waited
            && let Some(name) = navigator.variables.needed_by(command)
        {
            let _ = finished.send(Err(failures::lost_variable(&place.target, name)));
            return;
        }
        navigator.variables.note(command);
        navigator.may_have_children |= command.contains('&');
        let (connector, has_sudo) = (navigator.connector(), may_ask_sudo(command));
        let answers_sudo = has_sudo && connector.services.passwords.can_answer(&place, connector.call.as_ref());
        limits.sudo = answers_sudo.then(|| Token::new(rand::random()));
        // Sent from the handler, so that a stop cannot overtake it.
        let run = pty.run(Typed::Command(cleared), limits, output, started);
        self.lend_navigator(finished, true, move |navigator| {
            navigator.follow(run, place, has_sudo && !answers_sudo).boxed()
        });
    }

    /// Runs `work` in a task, which gives it up if nobody waits for `reply` any more.
    fn lend_navigator<T: Send + 'static>(
        &mut self,
        mut reply: Reply<T>,
        is_command: bool,
        work: impl FnOnce(&mut Navigator) -> BoxFuture<'_, T> + Send + 'static,
    ) {
        let Some(mut navigator) = self.navigator.take() else { return };
        let (give_back, returned) = oneshot::channel();
        let (myself, _entered) = (self.myself.clone(), self.span().entered());
        let task = spawn_for(&self.myself, async move {
            let result = tokio::select! {
                biased;
                () = reply.closed() => None,
                result = work(&mut navigator) => Some(result),
            };
            if is_command && result.is_none() {
                // Its JobActor has failed, and has reported the command as lost.
                navigator.close_channel().await;
            }
            let _ = give_back.send(navigator);
            // The Shell must have its Navigator back before the caller can ask for the next operation.
            let _ = myself.cast(ShellMessage::OperationEnded);
            if let Some(result) = result {
                let _ = reply.send(result);
            }
        });
        self.operation = Some((task, returned));
    }

    fn span(&self) -> Span {
        let conversation = &self.context.connector.identity.id;
        let call = self.holder.as_ref().and_then(|holder| holder.call.as_ref()).map(Call::number);
        tracing::debug_span!("shell", %conversation, call, name = %self.shell.name)
    }

    /// After a transport loss or a panic: a fresh PtyOwner at the menu. Nothing is run.
    fn replace_pty(&mut self, ended: &ActorCell, reason: &str) {
        let (shell, connector) = (self.shell.clone(), self.context.connector.clone());
        let status = self.shell.status();
        let was_current = status.pty.as_ref().is_some_and(|pty| pty.is(ended));
        // A direct route and the API have no menu to wait at, so the next command opens its shell.
        if self.role != ShellRole::Main
            || !was_current
            || self.is_closed
            || status.is_on_direct_route()
            || connector.settings().bastion.api().is_some()
            || !connector.settings().auto_reconnect
        {
            return;
        }
        let reason = connector.settings().redact(reason);
        connector.services.actors.restarted(ActorKind::PtyOwner, &connector.identity.id, &reason);
        self.reconnecting = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            if connector.reconnect().await.is_ok() {
                shell.perform_if_free(Operation::Reopen).await;
            }
        })));
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.context.shared_shells.0.remove(&self.myself.get_id());
    }
}
