//! The top of the tree, and [`Core`], through which every client reaches it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use castellan_audit::{Archived, Losses};
use castellan_terminal::koko::Asset;
use castellan_transport::openssh::SshError;
use castellan_transport::{BastionLogin, Dialer};
use dashmap::DashMap;
use futures::future::join_all;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort, SpawnErr, SupervisionEvent};
use tokio_util::task::TaskTracker;

use crate::audit_sink::{AuditMessage, AuditSink};
use crate::census::{Census, Kind, Supervision};
use crate::conversation::Conversation;
use crate::events::Events;
use crate::gateway::{Gateway, GatewayMessage};
use crate::output::Spool;
use crate::semaphore::{Semaphore, SemaphoreMessage};
use crate::session::Operation;
use crate::slot::{Slot, restarted};
use crate::ssh_gateways::{self, SshGateways};
use crate::{Code, Failure, Session, Settings};

/// How long work that has been told to stop may take to reach the audit.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

/// What every part of the tree shares. It lives outside the actors, so that it outlives their restarts.
pub(crate) struct Services {
    pub settings: Settings,
    pub audit: Slot<AuditMessage>,
    pub audit_losses: Losses,
    pub gateway: Slot<GatewayMessage>,
    pub ssh: Arc<SshGateways>,
    pub semaphore: Slot<SemaphoreMessage>,
    pub spool: Spool,
    pub host_quirks: crate::host_quirks::HostQuirks,
    pub events: Events,
    pub census: Census,
    pub sessions: DashMap<String, Session>,
    /// Nobody is left to learn what a command did.
    pub abandoned: AtomicBool,
    /// Tasks that still owe the audit a record.
    pub tasks: TaskTracker,
}

#[derive(Clone)]
pub struct Core {
    services: Arc<Services>,
    root: ActorRef<RootMessage>,
}

impl Core {
    /// Starts the tree. Nothing is dialled or written until a call needs it.
    pub async fn start(settings: Settings) -> Result<Self, SpawnErr> {
        let events = Events::default();
        let services = Arc::new(Services {
            census: Census::new(events.clone()),
            events,
            spool: Spool::new(settings.redactor.clone()),
            ssh: SshGateways::new(&settings),
            host_quirks: Default::default(),
            settings,
            audit: Slot::default(),
            audit_losses: Losses::default(),
            gateway: Slot::default(),
            semaphore: Slot::default(),
            sessions: DashMap::new(),
            abandoned: AtomicBool::new(false),
            tasks: TaskTracker::new(),
        });
        let (root, _) = Actor::spawn(None, Root, services.clone()).await?;
        services.ssh.root.fill(root.clone());
        Ok(Self { services, root })
    }

    pub fn settings(&self) -> &Settings {
        &self.services.settings
    }

    /// The conversation with this id, started if need be.
    pub async fn session(&self, id: &str) -> Result<Session, Failure> {
        if let Some(session) = self.services.sessions.get(id).map(|session| session.clone()) {
            session.apply_expiries().await;
            return Ok(session);
        }
        crate::slot::ask(&self.root, |reply| RootMessage::Open(id.to_owned(), reply)).await.ok_or_else(restarted)
    }

    /// Ends a conversation for good, and frees it. If it was logged in, the audit names `operation` as the cause.
    pub async fn remove(&self, session: &Session, operation: &'static str) {
        match session.is_open() {
            true => session.close(None, operation).await,
            false => session.end().await,
        }
        self.services.sessions.remove(session.id());
        self.services.census.forget(session.id());
        session.conversation().current().inspect(|conversation| drop(conversation.drain()));
        self.services.events.state_changed();
    }

    pub fn has(&self, session: &Session) -> bool {
        self.services.sessions.contains_key(session.id())
    }

    pub fn sessions(&self) -> Vec<Session> {
        self.services.sessions.iter().map(|entry| entry.value().clone()).collect()
    }

    /// The targets that need no bastion, which can be listed before any conversation has asked.
    pub async fn direct_assets(&self) -> Vec<Asset> {
        Session::new(String::new(), self.services.clone()).direct_assets().await.0
    }

    pub fn events(&self) -> &Events {
        &self.services.events
    }

    pub fn audit_losses(&self) -> &Losses {
        &self.services.audit_losses
    }

    pub fn supervision(&self) -> Supervision {
        self.services.census.take(&self.root.get_cell())
    }

    /// Ends every session, with its approvals and arming, and logs in as `login` from then on.
    pub async fn switch_login(&self, login: Result<BastionLogin, Failure>) -> Result<(), Failure> {
        let sessions = self.sessions();
        let operation = Operation::Other("switch-account");
        let records: Vec<_> = sessions.iter().map(|session| session.attempt(None, operation).by_person()).collect();
        // A call that arrives meanwhile must reach neither bastion.
        let switching = Failure::new(Code::SessionBusy, "a person is switching the bastion account; nothing was sent");
        self.services.settings.bastion.replace(Err(switching.next("call jumpserver_status to see the new one")));
        join_all(sessions.iter().map(Session::end)).await;
        let switch = |reply| RootMessage::SwitchLogin(Box::new(login), reply);
        crate::slot::ask(&self.root, switch).await.ok_or_else(restarted)?;
        self.services.events.listed(None);
        join_all(records.iter().map(|record| record.note("ok"))).await;
        Ok(())
    }

    /// Moves the live audit log aside and starts a new one, which continues its chain.
    pub async fn archive_audit(&self) -> Result<Archived, Failure> {
        let archived = self.services.audit.ask(AuditMessage::Archive).await?;
        self.services.events.audit_written();
        archived.map_err(|error| Failure::new(Code::AuditUnavailable, error.to_string()))
    }

    /// The client has gone. From now on only READ commands are typed.
    pub fn abandon(&self) {
        self.services.abandoned.store(true, Ordering::Relaxed);
    }

    /// Stops every job, closes every channel, and drains the audit last.
    pub async fn shutdown(&self) {
        let sessions = self.sessions();
        join_all(sessions.iter().map(Session::end)).await;
        self.services.tasks.close();
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.services.tasks.wait()).await;
        if let Some(audit) = self.services.audit.current() {
            let _ = audit.drain_and_wait(Some(SHUTDOWN_GRACE)).await;
        }
        let _ = self.root.stop_and_wait(None, Some(SHUTDOWN_GRACE)).await;
        self.services.sessions.clear();
    }
}

struct Root;

pub(crate) enum RootMessage {
    Open(String, RpcReplyPort<Session>),
    SwitchLogin(Box<Result<BastionLogin, Failure>>, RpcReplyPort<()>),
    SshGateway(Arc<ssh_gateways::Entry>, RpcReplyPort<ActorRef<GatewayMessage<SshError>>>),
}

impl Root {
    async fn start_audit(myself: &ActorRef<RootMessage>, services: &Services) -> Result<(), SpawnErr> {
        let (audit, _) = myself
            .spawn_linked(None, AuditSink(services.audit_losses.clone()), services.settings.audit.clone())
            .await?;
        services.census.enrol(audit.get_cell(), Kind::AuditSink, "");
        services.audit.fill(audit);
        Ok(())
    }

    async fn start_semaphore(myself: &ActorRef<RootMessage>, services: &Services) -> Result<(), SpawnErr> {
        let (semaphore, _) = myself.spawn_linked(None, Semaphore, services.settings.max_sessions).await?;
        let permits = format!("{} permits", services.settings.max_sessions);
        services.census.enrol(semaphore.get_cell(), Kind::Semaphore, &permits);
        services.semaphore.fill(semaphore);
        Ok(())
    }

    async fn start_gateway(myself: &ActorRef<RootMessage>, services: &Services) -> Result<(), SpawnErr> {
        if let Ok(login) = services.settings.bastion.login() {
            let (gateway, _) = myself.spawn_linked(None, Gateway(Dialer::new((*login).clone())), ()).await?;
            services.census.enrol(gateway.get_cell(), Kind::Gateway, &services.settings.gateway().unwrap_or_default());
            services.gateway.fill(gateway);
        }
        Ok(())
    }

    async fn start_conversation(myself: &ActorRef<RootMessage>, session: &Session) -> Result<(), SpawnErr> {
        let (conversation, _) = myself.spawn_linked(None, Conversation, session.clone()).await?;
        session.census().enrol(conversation.get_cell(), Kind::Conversation, session.id());
        session.conversation().fill(conversation);
        Ok(())
    }
}

impl Actor for Root {
    type Msg = RootMessage;
    type State = Arc<Services>;
    type Arguments = Arc<Services>;

    async fn pre_start(
        &self,
        myself: ActorRef<Self::Msg>,
        services: Arc<Services>,
    ) -> Result<Self::State, ActorProcessingErr> {
        Self::start_audit(&myself, &services).await?;
        Self::start_semaphore(&myself, &services).await?;
        Self::start_gateway(&myself, &services).await?;
        Ok(services)
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        message: Self::Msg,
        services: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (id, reply) = match message {
            RootMessage::Open(id, reply) => (id, reply),
            RootMessage::SshGateway(entry, reply) => {
                let _ = reply.send(entry.actor(&myself, &services.census).await?);
                return Ok(());
            }
            RootMessage::SwitchLogin(login, reply) => {
                // Killed, so that no waiting message can still dial with the old login.
                services.gateway.current().inspect(|gateway| gateway.kill());
                services.settings.bastion.replace(*login);
                Self::start_gateway(&myself, services).await?;
                let _ = reply.send(());
                return Ok(());
            }
        };
        let known = services.sessions.get(&id).map(|session| session.clone());
        let session = match known {
            Some(session) => session,
            None => {
                let session = Session::new(id.clone(), services.clone());
                Self::start_conversation(&myself, &session).await?;
                services.sessions.insert(id, session.clone());
                services.events.state_changed();
                session
            }
        };
        let _ = reply.send(session);
        Ok(())
    }

    /// None of these children does anything unasked, so a restart cannot loop.
    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Self::Msg>,
        event: SupervisionEvent,
        services: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let SupervisionEvent::ActorFailed(child, error) = event else { return Ok(()) };
        tracing::error!("an actor failed and is being restarted: {error}");
        let session =
            services.sessions.iter().find(|entry| entry.conversation().holds(&child)).map(|entry| entry.clone());
        let reason = services.settings.redactor.redact(&error.to_string()).into_owned();
        if let Some(session) = session {
            services.census.restarted(Kind::Conversation, session.id(), &reason);
            Self::start_conversation(&myself, &session).await?;
        } else if services.audit.holds(&child) {
            services.census.restarted(Kind::AuditSink, "", &reason);
            Self::start_audit(&myself, services).await?;
        } else if services.semaphore.holds(&child) {
            services.census.restarted(Kind::Semaphore, "", &reason);
            Self::start_semaphore(&myself, services).await?;
        } else if services.gateway.holds(&child) {
            services.census.restarted(Kind::Gateway, "", &reason);
            Self::start_gateway(&myself, services).await?;
        } else if let Some(entry) = services.ssh.entry_of(&child) {
            services.census.restarted(Kind::Gateway, &entry.label(), &reason);
            entry.actor(&myself, &services.census).await?;
        }
        Ok(())
    }
}
