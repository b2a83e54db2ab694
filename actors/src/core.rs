//! The running tree, as MCP, the console and the command line reach it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use castellan_audit::{Archived, AuditOperation, Losses};
use castellan_system::lock;
use castellan_terminal::koko::{Asset, MenuKind, Opening};
use castellan_transport::BastionLogin;
use futures::FutureExt;
use futures::future::join_all;
use ractor::{Actor, ActorCell, ActorRef, SpawnErr};
use tokio_util::task::TaskTracker;

use crate::activity::Activity;
use crate::actor_registry::{ActorRegistry, Supervision};
use crate::address::{Address, Slot};
use crate::audit_entry::AuditEntry;
use crate::audit_sink::AuditMessage;
use crate::auditor::{Auditor, Recording};
use crate::connections::{SshHost, allowed_ssh_host, direct_assets};
use crate::consent::PendingApproval;
use crate::conversation::Conversation;
use crate::events::{Event, Events};
use crate::failure::{Code, Failure};
use crate::ids::Identity;
use crate::job_view::Job;
use crate::output::Spool;
use crate::passwords::Passwords;
use crate::report::Ending;
use crate::root::{Conversations, Root, RootMessage};
use crate::services::Services;
use crate::settings::Settings;
use crate::ssh_gateways::SshGateways;

/// How long work that has been told to stop may take to reach the audit.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Core {
    services: Arc<Services>,
    conversations: Conversations,
    pub(crate) root: ActorRef<RootMessage>,
    root_slot: Slot<RootMessage>,
}

impl Core {
    /// Starts the tree. Nothing is dialled or written until a call needs it.
    pub async fn start(settings: Settings) -> Result<Self, SpawnErr> {
        let (events, tasks, root_slot) = (Events::default(), TaskTracker::new(), Slot::default());
        let start_gateway =
            Address::of_slot(&root_slot, |(gateway, reply)| RootMessage::StartSshGateway(gateway, reply));
        let settings = Arc::new(settings);
        let services = Arc::new(Services {
            auditor: Auditor::new(events.clone(), tasks.clone()),
            actors: ActorRegistry::new(events.clone()),
            spool: Spool::new(settings.redactor.clone()),
            ssh: SshGateways::new(&settings, start_gateway),
            passwords: Passwords::new(settings.clone()),
            settings,
            gateway: Slot::default(),
            semaphore: Slot::default(),
            large_reads: Default::default(),
            program_starts: Default::default(),
            host_quirks: Default::default(),
            last_menu: Default::default(),
            announce: Default::default(),
            is_abandoned: false.into(),
            events,
            tasks,
        });
        let conversations = Conversations::default();
        let (root, _) = Actor::spawn(None, Root, (services.clone(), conversations.clone())).await?;
        root_slot.fill(root.clone());
        Ok(Self { services, conversations, root, root_slot })
    }

    pub fn settings(&self) -> &Settings {
        &self.services.settings
    }

    /// The conversation with this id, started if need be.
    pub async fn conversation(&self, id: &str, token_name: Option<&str>) -> Result<Conversation, Failure> {
        if let Some(conversation) = self.conversations.get(id).map(|known| known.clone()) {
            conversation.apply_expiries().await;
            return Ok(conversation);
        }
        let identity = Identity::new(id, token_name, self.settings().folder.clone().filter(|_| token_name.is_none()));
        self.root_slot.ask(|reply| RootMessage::OpenConversation(identity, reply)).await
    }

    /// Ends a conversation for good, and frees it. If it was logged in, the audit names `operation` as the cause.
    pub async fn remove(&self, conversation: &Conversation, operation: AuditOperation) {
        conversation.close(conversation.is_open().then(|| conversation.audit_entry(None, operation))).await;
        self.conversations.remove(conversation.id());
        self.services.actors.forget(conversation.id());
        if let Ok(actor) = conversation.0.actor.running().await {
            actor.stop(None);
        }
        self.services.events.publish(Event::ConversationChanged);
    }

    /// The conversation in which `job` is under way.
    pub fn conversation_of(&self, job: &Job) -> Option<Conversation> {
        let running = self.activity().request_of(job)?;
        self.conversations.get(&running.conversation.id).map(|known| known.clone())
    }

    pub fn has(&self, conversation: &Conversation) -> bool {
        self.conversations.contains_key(conversation.id())
    }

    pub fn conversations(&self) -> Vec<Conversation> {
        self.conversations.iter().map(|entry| entry.value().clone()).collect()
    }

    /// The enabled targets that need no bastion, and why the SSH hosts are missing if they are.
    pub async fn direct_assets(&self) -> (Vec<Asset>, Option<Failure>) {
        direct_assets(&self.services).await
    }

    /// Where `alias` leads, if it is enabled and in scope. Connects to nothing.
    pub async fn ssh_host(&self, alias: &str) -> Result<SshHost, Failure> {
        allowed_ssh_host(&self.services, alias).await
    }

    /// `announce` gets each new request for an approval. It must not wait for anything.
    pub fn on_request(&self, announce: impl Fn(PendingApproval) + Send + Sync + 'static) {
        let _ = self.services.announce.set(Box::new(announce));
    }

    pub fn events(&self) -> &Events {
        &self.services.events
    }

    /// For what happens outside any conversation.
    pub fn audit_entry(&self, operation: AuditOperation) -> AuditEntry {
        let mut entry = AuditEntry::new(&self.services.settings, &Identity::default(), None, operation);
        (entry.record.conversation, entry.record.conversation_key) = (None, None);
        entry
    }

    pub fn record(&self, entry: AuditEntry, ending: Ending) -> Recording {
        self.services.auditor.record(entry, &ending)
    }

    pub fn activity(&self) -> &Activity {
        &self.services.auditor.activity
    }

    pub fn audit_losses(&self) -> &Losses {
        &self.services.auditor.losses
    }

    pub fn supervision(&self) -> Supervision {
        self.services.actors.snapshot(&self.root.get_cell())
    }

    /// Hangs the coding agents' supervisor under Root.
    pub fn adopt_agents(&self, supervisor: ActorCell) {
        self.root_slot.tell(RootMessage::AdoptAgents(supervisor));
    }

    /// The menu that the bastion last showed, and how it was reached.
    pub fn last_menu(&self) -> Option<(MenuKind, Opening)> {
        *lock(&self.services.last_menu)
    }

    /// Closes every conversation, with its approvals and arming, and logs in as `login` from then on.
    pub async fn switch_login(&self, login: Result<BastionLogin, Failure>) -> Result<(), Failure> {
        let conversations = self.conversations();
        let named = || self.settings().login_name().unwrap_or("no login".to_owned());
        let before = named();
        // A call that arrives meanwhile must reach neither bastion.
        let switching = Failure::new(Code::SessionBusy, "a person is switching the bastion account; nothing was sent");
        self.settings().bastion.replace(Err(switching.next("call jumpserver_status to see the new one")));
        join_all(conversations.iter().map(|conversation| conversation.close(None))).await;
        self.root_slot.ask(|reply| RootMessage::SwitchLogin(Box::new(login), reply)).await?;
        self.services.events.listed(None);
        *lock(&self.services.last_menu) = None;
        let what = format!("from {before} to {}", named());
        let mut entry = self.audit_entry(AuditOperation::SwitchAccount).by_person().command(Some(&what));
        entry.record.account = self.settings().bastion.login().ok().map(|login| login.username.clone());
        self.record(entry, Ending::OK).written().await;
        Ok(())
    }

    /// Moves the live audit log aside and starts a new one, which continues its chain.
    pub async fn archive_audit(&self, person: &str) -> Result<Archived, Failure> {
        let archived = self.services.auditor.sink.ask(AuditMessage::Archive).await?;
        let archived = archived.map_err(|error| Failure::new(Code::AuditUnavailable, error.to_string()))?;
        if let Some(file) = &archived.file {
            let entry = self.audit_entry(AuditOperation::Archive).done_by(person).command(Some(file));
            self.record(entry, Ending::OK).written().await;
        }
        Ok(archived)
    }

    /// The client has gone. From now on only READ commands are typed.
    pub fn abandon(&self) {
        self.services.is_abandoned.store(true, Ordering::Relaxed);
    }

    /// Resolves if Root ends, which it does only at shutdown or on a failure. Nothing works without it.
    pub async fn root_ended(&self) -> Failure {
        let _ = self.root.wait(None).await;
        Failure::new(
            Code::Failed,
            "the supervision tree has failed, so Castellan is stopping; the lines above have the cause",
        )
    }

    /// Stops every job, closes every channel, and drains the audit last.
    pub async fn shutdown(&self) {
        let stop_packing = self.services.auditor.stop_packing.clone();
        tokio::spawn(tokio::time::sleep(SHUTDOWN_GRACE / 2).map(move |()| stop_packing.cancel()));
        if self.root_slot.current().is_some() {
            join_all(self.conversations().iter().map(|conversation| conversation.close(None))).await;
        }
        self.services.tasks.close();
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.services.tasks.wait()).await;
        if let Some(audit) = self.services.auditor.sink.current() {
            let _ = audit.drain_and_wait(Some(SHUTDOWN_GRACE)).await;
        }
        let _ = self.root.stop_and_wait(None, Some(SHUTDOWN_GRACE)).await;
        self.conversations.clear();
    }
}
