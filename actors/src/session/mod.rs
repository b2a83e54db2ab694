//! A conversation as its clients use it. Each operation is an async function that waits its turn and talks to the
//! actors, so no handler ever waits for I/O.

mod attempt;
mod batch;
mod command;
mod consent;
mod jobs;
mod lifecycle;
mod login_wait;
mod named;
mod navigation;
mod neighbours;
mod sharing;
mod survey;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod trial;
mod turn;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

pub use attempt::{Attempt, Operation, millis};
pub use batch::{BatchTask, TaskResult};
use castellan_system::clock::{self, Moment};
use castellan_transport::Link;
pub use command::{Command, CommandResult, Destination};
pub use consent::{PendingApproval, Underway};
use dashmap::DashMap;
pub use jobs::{Interruption, TextWork};
pub use named::{NamedShell, ShellPlan};
pub use navigation::Assets;
pub use neighbours::{ChangeBoard, HostChange, Neighbours};
pub use survey::{Survey, Visit, Visitor};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::call::WeakCall;
use crate::census::Census;
use crate::conversation::ConversationMessage;
use crate::events::Events;
use crate::lane::{Answers, Lane, Place, SharedView};
use crate::mirror::{Mirror, SessionState};
use crate::output::Spool;
use crate::root::Services;
use crate::slot::Slot;
use crate::work::Work;
use crate::{Call, CallOptions, Settings};

#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    id: String,
    token_name: OnceLock<String>,
    services: Arc<Services>,
    conversation: Slot<ConversationMessage>,
    mirror: Mirror,
    /// The conversation's own shell. Tokio's mutex is fair, which makes it the first-in, first-out queue of calls.
    lane: Arc<tokio::sync::Mutex<Lane>>,
    view: SharedView,
    queued: AtomicUsize,
    named: Mutex<Vec<Arc<NamedShell>>>,
    /// Work that `interrupt` and `close` can reach. Signalled also when one of them becomes a job.
    active: watch::Sender<Vec<Activity>>,
    jobs: DashMap<String, Work>,
    /// Signalled whenever a person answers an approval.
    answers: watch::Sender<()>,
    presence: Mutex<Presence>,
    sharing: Mutex<sharing::Sharing>,
    /// Held while an idle session is being closed, so that a call which arrives meanwhile starts after that.
    expiring: tokio::sync::Mutex<()>,
    /// Those that have not ended, for telling them what a login waits for.
    calls: Mutex<Vec<WeakCall>>,
    /// How many of the audit's lost records this conversation knows of.
    losses_told: AtomicU64,
}

#[derive(Clone)]
struct Activity {
    work: Work,
    holds_turn: bool,
    /// Whose turn it holds, if not that of the conversation's own shell.
    shell: Option<Arc<NamedShell>>,
}

impl Activity {
    fn is_in(&self, shell: Option<&NamedShell>) -> bool {
        self.holds_turn && self.shell.as_ref().map(|own| &own.id) == shell.map(|shell| &shell.id)
    }
}

struct Presence {
    /// The last link used. `None` until the first login and after a close.
    link: Option<Link>,
    /// It has asked for the bastion's login since the last close, and may still be waiting for it.
    wants_link: bool,
    /// A shell on a direct route has been opened since the last close.
    used_direct: bool,
    /// By account and asset.
    asset_answers: HashMap<String, Arc<Answers>>,
    reconnects: u64,
    last_used: Moment,
    /// Cancelled by a close, and with it every call made before.
    epoch: CancellationToken,
}

#[derive(Debug, Clone)]
pub struct Status {
    pub state: SessionState,
    pub place: Option<Place>,
    pub reconnects: u64,
    pub idle_for: Duration,
}

impl Session {
    pub(crate) fn new(id: String, services: Arc<Services>) -> Self {
        let view = SharedView::default();
        Self(Arc::new(Inner {
            id,
            token_name: OnceLock::new(),
            expiring: Default::default(),
            calls: Mutex::default(),
            losses_told: services.audit_losses.now().noted.into(),
            services,
            conversation: Slot::default(),
            mirror: Mirror::default(),
            lane: Arc::new(tokio::sync::Mutex::new(Lane::main(view.clone()))),
            view,
            queued: AtomicUsize::new(0),
            named: Mutex::default(),
            active: watch::Sender::default(),
            jobs: DashMap::new(),
            answers: watch::Sender::default(),
            sharing: Mutex::default(),
            presence: Mutex::new(Presence {
                link: None,
                wants_link: false,
                used_direct: false,
                asset_answers: HashMap::new(),
                reconnects: 0,
                last_used: clock::now(),
                epoch: CancellationToken::new(),
            }),
        }))
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// On a shared server, the name of the bearer token that opened this conversation.
    pub fn token_name(&self) -> Option<&str> {
        self.0.token_name.get().map(String::as_str)
    }

    pub fn set_token_name(&self, name: &str) {
        self.0.token_name.get_or_init(|| name.to_owned());
    }

    pub fn settings(&self) -> &Settings {
        &self.0.services.settings
    }

    pub fn mirror(&self) -> &Mirror {
        &self.0.mirror
    }

    pub fn begin_call(&self, options: CallOptions) -> Call {
        let call = Call::new(options, self.settings().reply_within, self.presence().epoch.child_token());
        self.calls().push(call.downgrade());
        call
    }

    fn calls(&self) -> MutexGuard<'_, Vec<WeakCall>> {
        let mut calls = self.0.calls.lock().unwrap_or_else(PoisonError::into_inner);
        calls.retain(WeakCall::is_alive);
        calls
    }

    pub fn status(&self) -> Status {
        let view = self.0.view.lock().clone();
        let presence = self.presence();
        let state = match view.readiness().state() {
            // A channel is opened when one is needed, so a live link is as good as the menu.
            SessionState::Disconnected if presence.link.as_ref().is_some_and(Link::is_alive) => {
                SessionState::JumpserverMenu
            }
            state => state,
        };
        Status { state, place: view.place, reconnects: presence.reconnects, idle_for: clock::since(presence.last_used) }
    }

    pub(crate) fn conversation(&self) -> &Slot<ConversationMessage> {
        &self.0.conversation
    }

    /// Whether `interrupt` would find something to stop.
    pub fn is_busy(&self) -> bool {
        !self.0.active.borrow().is_empty()
    }

    /// Resolves once no command, job or survey is at work.
    pub async fn until_idle(&self) {
        let _ = self.0.active.subscribe().wait_for(Vec::is_empty).await;
    }

    pub(crate) fn events(&self) -> &Events {
        &self.0.services.events
    }

    pub(crate) fn services(&self) -> &Services {
        &self.0.services
    }

    pub(crate) fn census(&self) -> &Census {
        &self.0.services.census
    }

    pub(crate) fn spool(&self) -> &Spool {
        &self.0.services.spool
    }

    /// Shutdown waits for these tasks before it drains the audit.
    pub fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.0.services.tasks.spawn(task)
    }

    fn presence(&self) -> MutexGuard<'_, Presence> {
        self.0.presence.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn redact(&self, text: &str) -> String {
        self.settings().redactor.redact(text).into_owned()
    }

    /// Lists `work` as active until the guard is dropped.
    fn activate(&self, work: &Work, holds_turn: bool) -> Active {
        self.list_as_active(Activity { work: work.clone(), holds_turn, shell: None })
    }

    fn list_as_active(&self, activity: Activity) -> Active {
        self.0.active.send_modify(|active| active.push(activity.clone()));
        self.events().state_changed();
        Active { session: self.clone(), activity }
    }
}

struct Active {
    session: Session,
    activity: Activity,
}

impl Drop for Active {
    fn drop(&mut self) {
        self.session.presence().last_used = clock::now();
        let Activity { work, holds_turn, shell } = &self.activity;
        shell.as_deref().inspect(|shell| shell.touch());
        let is_this = |activity: &Activity| activity.work == *work && activity.holds_turn == *holds_turn;
        self.session.0.active.send_modify(|active| active.retain(|activity| !is_this(activity)));
        self.session.events().state_changed();
    }
}

/// A prefix and six upper-case hex digits, as ids are written in results and the audit.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:06X}", rand::random::<u32>() >> 8)
}

/// Counts one waiting call.
struct Queued<'a>(&'a AtomicUsize);

impl<'a> Queued<'a> {
    fn join(count: &'a AtomicUsize, limit: usize) -> Option<Self> {
        let place = Self(count);
        (count.fetch_add(1, Ordering::Relaxed) < limit).then_some(place)
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
