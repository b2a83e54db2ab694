//! The TargetWorker actor: it gets one task a verified shell, under a permit. That is a kept one, or one of its own,
//! which it closes afterwards.
//!
//! However the actor ends, its own channel closes and its permit returns.

use futures::FutureExt;
use futures::future::OptionFuture;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};

use crate::actor_registry::{ActorKind, Registration};
use crate::address::{Address, Waiting, ended_child, send_when_done};
use crate::call::Call;
use crate::failure::Failure;
use crate::semaphore::{Permit, SemaphoreMessage};
use crate::shell::{Goal, Operation, Shell, ShellContext, ShellRole, Turn};

pub(crate) struct TargetWorker;

pub(crate) struct Assignment {
    /// Names the shell in the terminal mirror.
    pub name: String,
    /// Without one the shell stays at the bastion's menu.
    pub goal: Option<Goal>,
    /// The conversation's, in place of one of its own.
    pub kept: Option<Shell>,
    pub needs_permit: bool,
    /// The permit is only for getting the shell.
    pub returns_permit_early: bool,
    pub may_free_channels: bool,
    pub call: Call,
    pub context: ShellContext,
    /// Gets the turn at the shell, or a failure once the shell has been closed again.
    pub job: Address<Result<Turn, Failure>>,
}

pub(crate) enum WorkerMessage {
    ReturnPermit,
    /// Closes the shell, and then the actor ends.
    Finish,
    /// The rest are results of its own waits.
    Permitted(Result<Permit, Failure>),
    Entered(Result<Turn, Failure>),
    Closed,
    #[cfg(any(test, feature = "fault-injection"))]
    Panic,
}

enum Phase {
    AwaitingPermit,
    Entering,
    Working,
    /// With the failure to report, if it was not told to finish.
    Closing(Option<Failure>),
    Failed,
}

pub(crate) struct State {
    myself: ActorRef<WorkerMessage>,
    assignment: Assignment,
    phase: Phase,
    shell: Shell,
    permit: Option<Permit>,
    waiting: Option<Waiting>,
    _registration: Registration,
}

impl Actor for TargetWorker {
    type Msg = WorkerMessage;
    type State = State;
    type Arguments = Assignment;

    async fn pre_start(
        &self,
        myself: ActorRef<WorkerMessage>,
        assignment: Assignment,
    ) -> Result<State, ActorProcessingErr> {
        let services = assignment.context.connector.services.clone();
        let mut state = State {
            _registration: services.actors.register(&myself, ActorKind::TargetWorker, &assignment.name),
            shell: assignment.kept.clone().unwrap_or_else(|| Shell::new(&assignment.name)),
            phase: Phase::AwaitingPermit,
            permit: None,
            waiting: None,
            myself,
            assignment,
        };
        if state.assignment.needs_permit {
            state.wait_for(services.semaphore.ask(SemaphoreMessage::Acquire).map(WorkerMessage::Permitted));
        } else {
            state.enter().await?;
        }
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<WorkerMessage>,
        message: WorkerMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match (message, &mut state.phase) {
            (WorkerMessage::Permitted(Ok(permit)), Phase::AwaitingPermit) => {
                state.permit = Some(permit);
                state.enter().await?;
            }
            (WorkerMessage::Permitted(Err(failure)), Phase::AwaitingPermit) => state.report(failure),
            (WorkerMessage::Entered(Ok(turn)), Phase::Entering) => {
                state.phase = Phase::Working;
                state.permit.take_if(|_| state.assignment.returns_permit_early);
                state.assignment.job.tell(Ok(turn));
            }
            (WorkerMessage::Entered(Err(failure)), Phase::Entering) => state.close(Some(failure)),
            (WorkerMessage::Permitted(_) | WorkerMessage::Entered(_), _) => {}
            (WorkerMessage::ReturnPermit, _) => state.permit = None,
            (WorkerMessage::Finish, Phase::Entering | Phase::Working) => state.close(None),
            (WorkerMessage::Finish, Phase::Closing(failure)) => *failure = None,
            (WorkerMessage::Closed, Phase::Closing(Some(failure))) => {
                let failure = failure.clone();
                state.report(failure);
            }
            (WorkerMessage::Finish | WorkerMessage::Closed, _) => myself.stop(None),
            #[cfg(any(test, feature = "fault-injection"))]
            (WorkerMessage::Panic, _) => crate::address::injected_panic(),
        }
        Ok(())
    }

    /// A task's shell is not restarted, since nobody knows what its steps had left in it.
    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<WorkerMessage>,
        event: SupervisionEvent,
        _: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match ended_child(event) {
            Some((_, Some(reason))) => Err(format!("its Shell failed: {reason}").into()),
            _ => Ok(()),
        }
    }
}

impl State {
    async fn enter(&mut self) -> Result<(), Failure> {
        let Assignment { goal, kept, may_free_channels, call, context, .. } = &self.assignment;
        if kept.is_none() {
            let role = ShellRole::Own { may_free_channels: *may_free_channels };
            self.shell.start(context, role, self.myself.get_cell()).await?;
        }
        let (turn, operation) =
            (self.shell.take_turn(call, None), goal.clone().map_or(Operation::Connect, Operation::Reach));
        let entering = async {
            let turn = turn.await?;
            turn.perform(operation).await.map(|_| turn)
        };
        self.phase = Phase::Entering;
        self.wait_for(entering.map(WorkerMessage::Entered));
        Ok(())
    }

    fn close(&mut self, failure: Option<Failure>) {
        self.phase = Phase::Closing(failure);
        let ended = OptionFuture::from(self.assignment.kept.is_none().then(|| self.shell.end()));
        self.wait_for(ended.map(|_| WorkerMessage::Closed));
    }

    fn report(&mut self, failure: Failure) {
        self.phase = Phase::Failed;
        self.permit = None;
        self.assignment.job.tell(Err(failure));
    }

    fn wait_for(&mut self, work: impl Future<Output = WorkerMessage> + Send + 'static) {
        self.waiting = Some(send_when_done(&self.myself, work));
    }
}
