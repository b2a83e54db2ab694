//! One Gateway for each SSH route in use, jump hosts included: started on demand, and stopped when it has been idle.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use castellan_system::clock::{self, Moment};
use castellan_system::descriptors;
use castellan_system::lock;
use castellan_transport::Link;
use castellan_transport::asking::{Asker, PendingQuestions};
use castellan_transport::openssh::{OpenSsh, Problem, Route, SshError};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::watch;

use crate::address::{Address, Reply, Slot};
use crate::gateway::{Dial, GatewayMessage};
use crate::settings::Settings;

/// Connections kept without a shell. A survey of a thousand hosts must not use up the process's descriptors.
const MAX_IDLE: u64 = 128;
/// How long a jump host's refusal of our login answers for the hosts behind it, which a survey asks for one by one.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(15);

pub(crate) struct SshGateways {
    pub client: OpenSsh,
    /// Starts the Gateway of an entry that has none, and answers when it runs.
    root: Address<(Arc<SshGateway>, Reply<()>)>,
    questions: PendingQuestions,
    idle_timeout: Duration,
    entries: Mutex<HashMap<Arc<Route>, Arc<SshGateway>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialling {
    AtOnce,
    AfterPause,
    /// A connection that nobody shares, which ends with its last channel.
    Apart,
}

/// One route's Gateway, across the restarts of its actor.
pub(crate) struct SshGateway {
    gateways: Weak<SshGateways>,
    route: Arc<Route>,
    asker: Asker,
    pub actor: Slot<GatewayMessage<SshError>>,
    usage: watch::Sender<Usage>,
    /// The last dial's end, if the login was refused.
    refusal: Mutex<Option<(Moment, SshError)>>,
}

struct Usage {
    leases: usize,
    since: Moment,
    /// Those that have used it and not closed since. With none, it is not worth keeping.
    conversations: HashSet<String>,
}

/// Keeps a Gateway from being stopped.
pub(crate) struct Lease(Arc<SshGateway>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.usage.send_modify(|usage| {
            usage.leases -= 1;
            usage.since = clock::now();
        });
    }
}

impl SshGateways {
    pub fn new(settings: &Settings, root: Address<(Arc<SshGateway>, Reply<()>)>) -> Arc<Self> {
        Arc::new(Self {
            client: OpenSsh::new(settings.ssh.clone(), settings.connect_timeout),
            root,
            questions: settings.questions.clone(),
            idle_timeout: settings.ssh.idle_timeout,
            entries: Mutex::default(),
        })
    }

    pub fn asker(&self, route: &Route) -> Asker {
        self.questions.asker(&label(route))
    }

    /// A jump host is in use whenever a host behind it is, so it is never the first to close.
    pub fn lease_path(self: &Arc<Self>, route: &Arc<Route>, conversation: &str) -> Vec<Lease> {
        let leases: Vec<Lease> = route.path().map(|hop| self.lease(hop)).collect();
        for Lease(entry) in &leases {
            entry.usage.send_if_modified(|usage| usage.conversations.insert(conversation.to_owned()));
        }
        leases
    }

    pub fn release(&self, conversation: &str) {
        for entry in lock(&self.entries).values() {
            entry.usage.send_if_modified(|usage| usage.conversations.remove(conversation));
        }
    }

    /// The live link, else the result of one dial that all who ask share.
    pub async fn link(self: &Arc<Self>, route: &Arc<Route>, dialling: Dialling) -> Result<Link, SshError> {
        let lease = self.lease(route);
        let answer = async {
            let message = match dialling {
                Dialling::AtOnce => GatewayMessage::Connect,
                Dialling::AfterPause => GatewayMessage::Reconnect,
                Dialling::Apart => return Some(Arc::clone(&lease.0).connect(true).await),
            };
            if lease.0.actor.current().is_none() {
                self.root.ask(|reply| (Arc::clone(&lease.0), reply)).await.ok()?;
            }
            lease.0.actor.ask(message).await.ok()
        };
        answer.await.ok_or_else(|| lease.0.failure("the SSH client restarted; try again"))?
    }

    /// If `attempt` finds no descriptors, the idle connections give up theirs and it is made once more.
    pub async fn with_descriptors<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, SshError>
    where
        F: Future<Output = Result<T, SshError>>,
    {
        let result = attempt().await;
        if !matches!(&result, Err(SshError { problem: Problem::OutOfDescriptors, .. })) {
            return result;
        }
        release_oldest(&lock(&self.entries), 0);
        if descriptors::room_returns().await { attempt().await } else { result }
    }

    async fn jump_link(self: &Arc<Self>, jump: &Arc<Route>) -> Result<Link, SshError> {
        let refusal = lock(&self.entries).get(jump).and_then(|entry| lock(&entry.refusal).clone());
        match refusal {
            Some((at, error)) if clock::since(at) < REFUSAL_LIFETIME => Err(error),
            _ => self.link(jump, Dialling::AtOnce).await,
        }
    }

    fn lease(self: &Arc<Self>, route: &Arc<Route>) -> Lease {
        let mut entries = lock(&self.entries);
        if entries.len() > max_idle() && !entries.contains_key(route) {
            release_oldest(&entries, max_idle());
        }
        let entry = entries.entry(Arc::clone(route)).or_insert_with(|| {
            let usage = Usage { leases: 0, since: clock::now(), conversations: HashSet::new() };
            let entry = Arc::new(SshGateway {
                gateways: Arc::downgrade(self),
                route: Arc::clone(route),
                asker: self.asker(route),
                actor: Slot::default(),
                usage: watch::Sender::new(usage),
                refusal: Mutex::default(),
            });
            tokio::spawn(retire_when_idle(Arc::downgrade(&entry), entry.usage.subscribe(), self.idle_timeout));
            entry
        });
        entry.usage.send_modify(|usage| usage.leases += 1);
        Lease(Arc::clone(entry))
    }
}

/// Half of the descriptors at most, since a connection over a ProxyCommand takes four.
fn max_idle() -> usize {
    (descriptors::limit() / 8).min(MAX_IDLE) as usize
}

fn release_oldest(entries: &HashMap<Arc<Route>, Arc<SshGateway>>, kept: usize) {
    let kept_since = |entry: &SshGateway| {
        let usage = entry.usage.borrow();
        (usage.leases == 0 && !usage.conversations.is_empty()).then_some(usage.since)
    };
    let mut idle: Vec<_> = entries.values().filter_map(|entry| Some((kept_since(entry)?, entry))).collect();
    idle.sort_by_key(|(since, _)| std::cmp::Reverse(*since));
    for (_, entry) in idle.into_iter().skip(kept) {
        entry.usage.send_modify(|usage| usage.conversations.clear());
    }
}

async fn retire_when_idle(entry: Weak<SshGateway>, mut usage: watch::Receiver<Usage>, idle_timeout: Duration) {
    loop {
        let due = match usage.wait_for(|usage| usage.leases == 0).await {
            Ok(usage) if usage.conversations.is_empty() => usage.since,
            Ok(usage) => usage.since + idle_timeout,
            Err(_) => return,
        };
        if clock::timeout(due.since(clock::now()), usage.changed()).await.is_none()
            && entry.upgrade().is_none_or(|entry| entry.retire())
        {
            return;
        }
    }
}

impl SshGateway {
    pub fn label(&self) -> String {
        label(&self.route)
    }

    /// False also if it was retired while its caller waited, since nothing would stop the actor then.
    pub fn needs_actor(self: &Arc<Self>) -> bool {
        let listed = self.gateways.upgrade().and_then(|gateways| lock(&gateways.entries).get(&self.route).cloned());
        self.actor.current().is_none() && listed.is_some_and(|listed| Arc::ptr_eq(&listed, self))
    }

    /// False if it has been leased again.
    fn retire(&self) -> bool {
        let Some(gateways) = self.gateways.upgrade() else { return true };
        let mut entries = lock(&gateways.entries);
        if self.usage.borrow().leases > 0 {
            return false;
        }
        entries.remove(&self.route);
        if let Some(actor) = self.actor.current() {
            actor.stop(None);
        }
        true
    }
}

impl Dial for SshGateway {
    type Error = SshError;

    /// Only calls ask these gateways for anything, so even a reconnect may ask a person.
    fn connect(self: Arc<Self>, _: bool) -> BoxFuture<'static, Result<Link, SshError>> {
        async move {
            let gateways = self.gateways.upgrade().ok_or_else(|| self.failure("Castellan is shutting down"))?;
            let jump = match self.route.jump() {
                Some(jump) => Some(gateways.jump_link(jump).await?),
                None => None,
            };
            let result = gateways.client.dial(&self.route, jump.as_ref(), &self.asker).await;
            self.asker.conclude(&result);
            // The fault may be a jump connection that died unnoticed, which this ends.
            if let (Err(Problem::TimedOut { .. } | Problem::Unconfirmed(_)), Some(jump)) = (&result, jump) {
                jump.answers().await;
            }
            let result = result.map_err(|problem| problem.at(&self.route.name));
            let refusal = result
                .as_ref()
                .err()
                .filter(|error| matches!(error.problem, Problem::LoginRefused { .. } | Problem::Unconfirmed(_)));
            *lock(&self.refusal) = refusal.map(|error| (clock::now(), error.clone()));
            result
        }
        .boxed()
    }

    fn failure(&self, reason: &str) -> SshError {
        self.route.network_problem(reason).at(&self.route.name)
    }

    fn is_transient(error: &SshError) -> bool {
        matches!(error.problem, Problem::Network { .. } | Problem::Dropped { .. } | Problem::TimedOut { .. })
    }
}

fn label(route: &Route) -> String {
    format!("ssh:{}", route.describe())
}
