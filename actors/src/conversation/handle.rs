//! A conversation as its clients hold it. This outlives the actor's restarts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use castellan_audit::{AuditOperation, AuditResult, Lost};
use castellan_system::clock;
use castellan_terminal::output::first_chars;
use castellan_terminal::shell::Delivery;
use castellan_transport::Link;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;

use super::messages::{ConversationMessage, ConversationStatus, NamedShell, RunningPlan};
use crate::activity::{Part, PartGuard};
use crate::address::{Address, Slot};
use crate::audit_entry::AuditEntry;
use crate::auditor::Recording;
use crate::call::{Call, CallOptions};
use crate::connections::{ConnectionStatus, Connector};
use crate::events::Event;
use crate::failure::{Code, Failure};
use crate::ids::Identity;
use crate::job_registry::JobRegistry;
use crate::mirror::{MAIN_SHELL, Mirror, ShellState};
use crate::place::Place;
use crate::report::Ending;
use crate::services::Services;
use crate::settings::Settings;
use crate::shell::{SharedShells, Shell, ShellContext, unknown_session};

const MAX_CLIENT_CHARS: usize = 80;

#[derive(Clone)]
pub struct Conversation(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub actor: Slot<ConversationMessage>,
    pub status: watch::Sender<ConversationStatus>,
    pub connection: watch::Sender<ConnectionStatus>,
    pub main_shell: Shell,
    pub shells: ShellContext,
    /// Held by the call that is preparing a plan until it has submitted it, so that no later call overtakes it.
    pub(super) submitting: Arc<Mutex<()>>,
    jobs: JobRegistry,
    /// How many of the audit's lost records this conversation has been told of.
    losses_told: AtomicU64,
    /// What people have done that the model has not been told of.
    pub(super) news: std::sync::Mutex<Vec<String>>,
}

#[derive(Debug, Clone)]
pub struct Status {
    pub state: ShellState,
    pub place: Option<Place>,
    pub reconnects: u64,
    pub idle_for: Duration,
}

impl Conversation {
    pub(crate) fn new(identity: Identity, services: Arc<Services>, shared_shells: SharedShells) -> Self {
        let (actor, connection) = (Slot::default(), watch::Sender::default());
        let connector = Connector {
            services: services.clone(),
            identity: Arc::new(identity),
            conversation: Address::of_slot(&actor, ConversationMessage::Connection),
            status: connection.subscribe(),
            call: None,
        };
        Self(Arc::new(Inner {
            actor,
            status: watch::Sender::new(ConversationStatus { last_used: clock::now(), ..Default::default() }),
            connection,
            main_shell: Shell::new(MAIN_SHELL),
            shells: ShellContext { connector, mirror: Mirror::default(), shared_shells },
            submitting: Arc::default(),
            jobs: JobRegistry::new(services.spool.clone(), services.events.clone()),
            losses_told: services.auditor.losses.now().noted.into(),
            news: Default::default(),
        }))
    }

    pub fn id(&self) -> &str {
        &self.connector().identity.id
    }

    /// On a shared server, the name of the bearer token that opened this conversation.
    pub fn token_name(&self) -> Option<&str> {
        self.connector().identity.token_name.as_deref()
    }

    pub fn identity(&self) -> &Identity {
        &self.connector().identity
    }

    /// The first name stands.
    pub fn set_client(&self, name: &str) {
        let (client, redacted) =
            (&self.identity().client, || self.settings().redact(first_chars(name, MAX_CLIENT_CHARS)));
        if client.get().is_none() && client.set(redacted()).is_ok() {
            self.services().events.publish(Event::ConversationChanged);
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.services().settings
    }

    pub fn mirror(&self) -> &Mirror {
        &self.0.shells.mirror
    }

    pub fn jobs(&self) -> &JobRegistry {
        &self.0.jobs
    }

    pub fn status(&self) -> Status {
        let (shell, connection) = (self.0.main_shell.status(), self.0.connection.borrow());
        let state = match shell.readiness().state() {
            // A channel is opened when one is needed, so a live link is as good as the menu.
            ShellState::Disconnected if connection.uses_api || connection.link.as_ref().is_some_and(Link::is_alive) => {
                ShellState::JumpserverMenu
            }
            state => state,
        };
        let idle_for = clock::since(self.0.status.borrow().last_used);
        Status { state, place: shell.place.clone(), reconnects: connection.reconnects, idle_for }
    }

    /// Whether `interrupt` would find something to stop.
    pub fn is_busy(&self) -> bool {
        self.0.status.borrow().running.iter().any(RunningPlan::is_at_work)
    }

    /// Resolves once no request is under way.
    pub async fn until_idle(&self) {
        let _ = self.0.status.subscribe().wait_for(|status| status.running.is_empty()).await;
    }

    /// Oldest first.
    pub fn named_shells(&self) -> Vec<NamedShell> {
        self.0.status.borrow().named_shells.iter().filter(|named| !named.is_in_review).cloned().collect()
    }

    pub fn named_shell(&self, id: &str) -> Result<NamedShell, Failure> {
        let found = self.0.status.borrow().named_shells.iter().find(|named| named.id() == id).cloned();
        found.ok_or_else(|| {
            unknown_session(format!("this conversation has no session {id:.40}; an idle one ends at idleTimeout"))
        })
    }

    pub fn begin_call(&self, options: CallOptions) -> Call {
        Call::new(options, self.settings().reply_within, self.0.status.borrow().closed.clone())
    }

    /// The call's request is not over until this is dropped.
    pub fn begin_part(&self, call: &Call, part: Part) -> PartGuard {
        self.services().auditor.activity.begin(call, &self.connector().identity, part)
    }

    /// Records why a call has failed, unless one of its records says so already. `about` is its hosts and its command.
    pub async fn record_failure(
        &self,
        call: &Call,
        operation: AuditOperation,
        about: [Option<&str>; 2],
        code: Option<&str>,
        message: &str,
    ) {
        let (request, [target, command]) = (call.request(), about);
        // Without hosts to reach, nothing was asked of any.
        let had_no_hosts = code == Some(Code::ConfigIncomplete.as_str()) && !request.has_host_on_record();
        if request.has_setback_on_record() || had_no_hosts {
            return;
        }
        let target = target.filter(|_| !request.has_host_on_record());
        let mut entry = self.audit_entry(Some(call), operation).target(target).command(command);
        entry.record.error_code = code.map(str::to_owned);
        entry.record.refusal_reason = Some(self.settings().redact(message));
        entry.record.delivery = Some(Delivery::NotSent.as_str().to_owned());
        self.record(entry, Ending::Done(AuditResult::Error)).written_or_late().await;
    }

    /// For a request that needs no plan: one that is refused before it has one, or that touches no host.
    pub fn audit_entry(&self, call: Option<&Call>, operation: AuditOperation) -> AuditEntry {
        AuditEntry::new(&self.services().settings, &self.connector().identity, call, operation)
    }

    pub fn record(&self, entry: AuditEntry, ending: Ending) -> Recording {
        self.services().auditor.record(entry, &ending)
    }

    /// The audit's losses, if there are any that this conversation has not been told of. It now counts as told.
    pub fn take_news_of_losses(&self) -> Option<Lost> {
        let lost = self.services().auditor.losses.now();
        (self.0.losses_told.fetch_max(lost.records, Ordering::Relaxed) < lost.records).then_some(lost)
    }

    /// Shutdown waits for these tasks before it drains the audit.
    pub fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.services().tasks.spawn(task)
    }

    /// Whether it has used any route since it was last closed.
    pub(crate) fn is_open(&self) -> bool {
        self.0.connection.borrow().is_open()
    }

    pub(super) fn connector(&self) -> &Connector {
        &self.0.shells.connector
    }

    pub(super) fn services(&self) -> &Arc<Services> {
        &self.connector().services
    }
}
