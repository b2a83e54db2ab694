//! The top of the tree. It restarts a child that fails. If it cannot, it fails too, which ends the process.

use std::collections::HashMap;
use std::sync::Arc;

use castellan_transport::{BastionLogin, Dialer};
use dashmap::DashMap;
use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, SpawnErr, SupervisionEvent};

use crate::actor_registry::{ActorKind, Registration};
use crate::address::{Reply, Slot, ended_child};
use crate::audit_sink::AuditSink;
use crate::conversation::{Conversation, ConversationActor};
use crate::events::Event;
use crate::failure::Failure;
use crate::gateway::Gateway;
use crate::ids::Identity;
use crate::semaphore::Semaphore;
use crate::services::Services;
use crate::shell::SharedShells;
use crate::ssh_gateways::SshGateway;

pub(crate) type Conversations = Arc<DashMap<String, Conversation>>;

pub(crate) struct Root;

pub(crate) enum RootMessage {
    OpenConversation(Identity, Reply<Conversation>),
    SwitchLogin(Box<Result<BastionLogin, Failure>>, Reply<()>),
    StartSshGateway(Arc<SshGateway>, Reply<()>),
    /// The coding agents' supervisor, which restarts its own children and is not expected to fail.
    AdoptAgents(ActorCell),
    #[cfg(any(test, feature = "fault-injection"))]
    Panic,
}

/// What to start in the place of a child that fails.
#[derive(Clone)]
enum Child {
    AuditSink,
    Semaphore,
    BastionGateway,
    SshGateway(Arc<SshGateway>),
    Conversation(Conversation),
    Agents(ActorCell),
}

pub(crate) struct State {
    myself: ActorRef<RootMessage>,
    services: Arc<Services>,
    conversations: Conversations,
    shared_shells: SharedShells,
    children: HashMap<ActorId, (Child, Registration)>,
}

impl Actor for Root {
    type Msg = RootMessage;
    type State = State;
    type Arguments = (Arc<Services>, Conversations);

    async fn pre_start(
        &self,
        myself: ActorRef<RootMessage>,
        arguments: Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let (services, conversations) = arguments;
        let mut state =
            State { myself, services, conversations, shared_shells: SharedShells::default(), children: HashMap::new() };
        for child in [Child::AuditSink, Child::Semaphore, Child::BastionGateway] {
            state.start(child).await?;
        }
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<RootMessage>,
        message: RootMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            RootMessage::OpenConversation(identity, reply) => {
                let _ = reply.send(state.open_conversation(identity).await?);
            }
            RootMessage::SwitchLogin(login, reply) => {
                // Killed, so that no waiting message can still dial with the old login.
                if let Some(gateway) = state.services.gateway.current() {
                    state.children.remove(&gateway.get_id());
                    gateway.kill();
                }
                state.services.settings.bastion.replace(*login);
                state.start(Child::BastionGateway).await?;
                let _ = reply.send(());
            }
            RootMessage::StartSshGateway(gateway, reply) => {
                state.start(Child::SshGateway(gateway)).await?;
                let _ = reply.send(());
            }
            RootMessage::AdoptAgents(supervisor) => state.start(Child::Agents(supervisor)).await?,
            #[cfg(any(test, feature = "fault-injection"))]
            RootMessage::Panic => crate::address::injected_panic(),
        }
        Ok(())
    }

    /// None of these children does anything unasked, so a restart cannot loop.
    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<RootMessage>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let has_failed = matches!(event, SupervisionEvent::ActorFailed(..));
        let Some((actor, reason)) = ended_child(event) else { return Ok(()) };
        let Some((child, _)) = state.children.remove(&actor.get_id()) else { return Ok(()) };
        let (kind, label) = state.describe(&child);
        let Some(reason) = reason.map(|reason| state.services.settings.redact(&reason)) else { return Ok(()) };
        match child {
            Child::Agents(_) if has_failed => return Err(format!("the agents' supervisor failed: {reason}").into()),
            // These are killed and drained on purpose, at shutdown.
            Child::Agents(_) | Child::AuditSink if !has_failed => return Ok(()),
            Child::Conversation(_) if !state.conversations.contains_key(&label) => return Ok(()),
            _ => {}
        }
        tracing::error!("an actor failed and is being restarted: {reason}");
        state.services.actors.restarted(kind, &label, &reason);
        Ok(state.start(child).await?)
    }
}

impl State {
    async fn open_conversation(&mut self, identity: Identity) -> Result<Conversation, SpawnErr> {
        if let Some(known) = self.conversations.get(&identity.id) {
            return Ok(known.clone());
        }
        let conversation = Conversation::new(identity, self.services.clone(), self.shared_shells.clone());
        self.start(Child::Conversation(conversation.clone())).await?;
        self.conversations.insert(conversation.id().to_owned(), conversation.clone());
        self.services.events.publish(Event::ConversationChanged);
        Ok(conversation)
    }

    async fn start(&mut self, child: Child) -> Result<(), SpawnErr> {
        let (services, settings) = (&self.services, &self.services.settings);
        let actor = match &child {
            Child::AuditSink => {
                let auditor = &services.auditor;
                self.spawn(AuditSink(auditor.losses.clone()), settings.audit.clone(), &auditor.sink).await?
            }
            Child::Semaphore => self.spawn(Semaphore, settings.max_sessions, &services.semaphore).await?,
            Child::BastionGateway => match settings.bastion.login() {
                Ok(login) => self.spawn(Gateway(Dialer::new((*login).clone())), (), &services.gateway).await?,
                Err(_) => return Ok(()),
            },
            Child::SshGateway(gateway) if gateway.needs_actor() => {
                self.spawn(Gateway(gateway.clone()), (), &gateway.actor).await?
            }
            Child::SshGateway(_) => return Ok(()),
            Child::Conversation(conversation) => {
                self.spawn(ConversationActor, conversation.clone(), &conversation.0.actor).await?
            }
            Child::Agents(supervisor) => {
                supervisor.link(self.myself.get_cell());
                supervisor.clone()
            }
        };
        let (kind, label) = self.describe(&child);
        let registration = services.actors.register(&actor, kind, &label);
        self.children.insert(actor.get_id(), (child, registration));
        Ok(())
    }

    async fn spawn<A: Actor>(
        &self,
        actor: A,
        arguments: A::Arguments,
        slot: &Slot<A::Msg>,
    ) -> Result<ActorCell, SpawnErr> {
        let (actor, _) = self.myself.spawn_linked(None, actor, arguments).await?;
        slot.fill(actor.clone());
        Ok(actor.get_cell())
    }

    fn describe(&self, child: &Child) -> (ActorKind, String) {
        let settings = &self.services.settings;
        match child {
            Child::AuditSink => (ActorKind::AuditSink, String::new()),
            Child::Semaphore => (ActorKind::Semaphore, format!("{} permits", settings.max_sessions)),
            Child::BastionGateway => (ActorKind::Gateway, settings.gateway().unwrap_or_default()),
            Child::SshGateway(gateway) => (ActorKind::Gateway, gateway.label()),
            Child::Conversation(conversation) => (ActorKind::Conversation, conversation.id().to_owned()),
            Child::Agents(_) => (ActorKind::Agents, String::new()),
        }
    }
}
