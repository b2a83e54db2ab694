//! The actor: it starts a JobActor for each plan, and restarts a Shell that fails.

use std::collections::HashMap;

use castellan_system::clock;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, SupervisionEvent};

use super::handle::Conversation;
use super::messages::{ConversationMessage, RunningPlan};
use super::state::State;
use crate::actor_registry::ActorKind;
use crate::address::{Address, ended_child, restarted};
use crate::connections::{ConnectionMessage, Connections};
use crate::consent::Consents;
use crate::failure::{Code, Failure};
use crate::gateway::GatewayMessage;
use crate::job::{Access, JobActor, JobContext, Started, Submission};
use crate::plan::{PlanKind, ShellChoice};
use crate::report::Ending;
use crate::shell::ShellRole;

const MAX_RUNNING_JOBS: usize = 8;

pub(crate) struct ConversationActor;

impl Actor for ConversationActor {
    type Msg = ConversationMessage;
    type State = State;
    type Arguments = Conversation;

    async fn pre_start(
        &self,
        myself: ActorRef<Self::Msg>,
        conversation: Conversation,
    ) -> Result<State, ActorProcessingErr> {
        let (services, inner) = (conversation.services().clone(), &conversation.0);
        inner.main_shell.start(&inner.shells, ShellRole::Main, myself.get_cell()).await?;
        let named_shells = inner.status.borrow().named_shells.clone();
        for named in named_shells {
            named.shell.start(&inner.shells, ShellRole::Named, myself.get_cell()).await?;
        }
        let kept_shells: Vec<_> = inner.status.borrow().kept_shells.values().cloned().collect();
        for shell in kept_shells {
            shell.start(&inner.shells, ShellRole::Kept, myself.get_cell()).await?;
        }
        // After a restart, the JobActors in this list have ended with their supervisor.
        inner.status.send_modify(|status| status.running.clear());
        let consent = Address::of(&myself, ConversationMessage::Consent);
        let mut state = State {
            connections: Connections::new(inner.connection.clone(), services.settings.asset_cache_ttl),
            consents: Consents::new(services, conversation.connector().identity.clone(), consent),
            expiring: None,
            expiry_timer: None,
            myself,
            conversation,
        };
        state.expire(None);
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            ConversationMessage::Submit(submission, reply) => {
                let _ = reply.send(state.start_job(*submission).await?);
            }
            ConversationMessage::RunningPlans(reply) => {
                let _ = reply.send(state.status().running.clone());
            }
            ConversationMessage::Consent(message) => state.consents.handle(message),
            ConversationMessage::Connection(message) => {
                if let ConnectionMessage::LoggedIn(..) = message {
                    // A close since the login was asked for has made the Gateway forget this conversation.
                    let conversation = &state.conversation;
                    conversation.services().gateway.tell(GatewayMessage::Join(conversation.id().to_owned()));
                    state.announce_change();
                }
                state.connections.handle(message);
            }
            ConversationMessage::SharedByAgents => state.update(|status| status.sharing.is_shared = true),
            ConversationMessage::Close(reply) => state.close(Some(reply)),
            ConversationMessage::ShellsClosed(_turn, reply) => state.finish_closing(reply),
            ConversationMessage::CloseNamed(id, reply) => {
                match state.close_named(move |named| named.id() == id).pop() {
                    Some((named, closed)) => {
                        tokio::spawn(async move {
                            closed.await;
                            let _ = reply.send(Some(named));
                        });
                    }
                    None => {
                        let _ = reply.send(None);
                    }
                }
            }
            ConversationMessage::Expire(reply) => state.expire(reply),
            #[cfg(any(test, feature = "fault-injection"))]
            ConversationMessage::Panic => crate::address::injected_panic(),
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Self::Msg>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let Some((child, failure)) = ended_child(event) else { return Ok(()) };
        state.job_ended(&child);
        if let Some(reason) = failure {
            tracing::error!("a Shell or JobActor failed: {reason}");
            state.restart_shell(&child, &reason).await?;
        }
        Ok(())
    }
}

impl State {
    async fn start_job(&mut self, mut submission: Submission) -> Result<Started, ActorProcessingErr> {
        let (mut accesses, mut named_shell, mut kept_shells) = (Vec::new(), None, HashMap::new());
        for (task, (choice, steps)) in submission.tasks.iter_mut().enumerate() {
            let (access, shell) =
                self.bind(choice, steps).await.unwrap_or_else(|failure| (Access::Refused(failure), None));
            accesses.push(access);
            match choice {
                ShellChoice::Kept(_) => kept_shells.extend(shell.map(|shell| (task, shell))),
                _ => named_shell = shell.or(named_shell),
            }
        }
        let runs_commands = submission.kind.has_many_hosts()
            || submission.tasks.iter().flat_map(|(_, steps)| steps).any(|step| step.run.is_command());
        let running_jobs = self.status().running.iter().filter(|plan| plan.is_in_background()).count();
        let is_one_too_many =
            submission.kind == PlanKind::Background && runs_commands && running_jobs >= MAX_RUNNING_JOBS;
        // A command that the gate blocks is refused for that reason, however busy the conversation is.
        if is_one_too_many && submission.passes_gate(self.conversation.settings()) {
            let message = format!("{MAX_RUNNING_JOBS} jobs are already running; nothing was sent");
            accesses = vec![Access::Refused(
                Failure::new(Code::SessionBusy, message).next("stop one with jumpserver_job_stop"),
            )];
        }

        let named_id = named_shell.as_ref().map(|shell| shell.name.to_string());
        let opens = named_id.clone().filter(|_| matches!(submission.tasks[..], [(ShellChoice::NewNamed(_), _)]));
        let has_own_shells = accesses.iter().any(|access| matches!(access, Access::Own(_)));
        let context = JobContext {
            shells: self.conversation.0.shells.clone(),
            shared_shell: named_shell.unwrap_or_else(|| self.conversation.0.main_shell.clone()),
            kept_shells,
            consent: Address::of(&self.myself, ConversationMessage::Consent),
            jobs: self.conversation.jobs().clone(),
        };
        let takes_turn = accesses.iter().any(|access| matches!(access, Access::Shared(_)));
        let shared_shell = takes_turn.then(|| context.shared_shell.clone());
        let job = submission.job.clone();
        let (actor, _) =
            JobActor::spawn_linked(None, JobActor, (submission, accesses, context), self.myself.get_cell()).await?;
        self.update(|status| {
            status.running.push(RunningPlan {
                actor: actor.get_id(),
                job,
                runs_commands,
                has_own_shells,
                shared_shell,
                opens,
            });
            status.last_used = clock::now();
        });
        self.announce_change();
        Ok(Started { actor, named_shell: named_id })
    }

    fn job_ended(&mut self, actor: &ActorCell) {
        let Some(plan) =
            self.update(|status| status.running.extract_if(.., |plan| plan.actor == actor.get_id()).next())
        else {
            return;
        };
        self.update(|status| status.last_used = clock::now());
        self.announce_change();
        // A JobActor that panicked has published no ending yet.
        let ending = plan.job.ending().unwrap_or_else(|| Ending::Refused(restarted()));
        let (Some(id), Ending::Refused(failure)) = (plan.opens, ending) else { return };
        let is_in_review = self.update(|status| {
            let named = status.named_shells.iter_mut().find(|named| named.id() == id)?;
            named.is_in_review = failure.code == Code::AssetInputRequired && named.shell.status().awaits_reviewer;
            Some(named.is_in_review)
        });
        if is_in_review == Some(false) {
            for (_, closed) in self.close_named(move |named| named.id() == id) {
                tokio::spawn(closed);
            }
        }
    }

    /// Shells do nothing unasked when they start, so a restart cannot loop.
    async fn restart_shell(&self, failed: &ActorCell, reason: &str) -> Result<(), Failure> {
        let named =
            self.status().named_shells.iter().map(|named| (named.shell.clone(), ShellRole::Named)).collect::<Vec<_>>();
        let kept = self.kept_shells().into_iter().map(|shell| (shell, ShellRole::Kept));
        let mut shells =
            named.into_iter().chain(kept).chain([(self.conversation.0.main_shell.clone(), ShellRole::Main)]);
        let Some((shell, role)) = shells.find(|(shell, _)| shell.is(failed)) else { return Ok(()) };
        let services = self.conversation.services();
        services.actors.restarted(ActorKind::Shell, self.conversation.id(), &services.settings.redact(reason));
        shell.start(&self.conversation.0.shells, role, self.myself.get_cell()).await
    }
}
