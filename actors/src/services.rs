//! What every part of the tree shares. It lives outside the actors, so that it outlives their restarts.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use castellan_system::pacer::Pacer;
use castellan_terminal::koko::{MenuKind, Opening};
use tokio_util::task::TaskTracker;

use crate::actor_registry::ActorRegistry;
use crate::address::Slot;
use crate::auditor::Auditor;
use crate::consent::prompt::PendingApproval;
use crate::events::Events;
use crate::gateway::GatewayMessage;
use crate::host_quirks::HostQuirks;
use crate::output::Spool;
use crate::passwords::Passwords;
use crate::semaphore::SemaphoreMessage;
use crate::settings::Settings;
use crate::ssh_gateways::SshGateways;

pub(crate) struct Services {
    pub settings: Arc<Settings>,
    pub auditor: Auditor,
    pub gateway: Slot<GatewayMessage>,
    pub ssh: Arc<SshGateways>,
    pub semaphore: Slot<SemaphoreMessage>,
    pub spool: Spool,
    pub large_reads: Pacer,
    /// Programs start on the runtime's thread, where no other fork or reaping can come in between.
    pub program_starts: Pacer,
    pub host_quirks: HostQuirks,
    /// The menu that the bastion last showed, and the terminal that it did so on, which is the first to ask for.
    pub last_menu: Mutex<Option<(MenuKind, Opening)>>,
    pub passwords: Passwords,
    pub events: Events,
    pub announce: OnceLock<Box<dyn Fn(PendingApproval) + Send + Sync>>,
    pub actors: ActorRegistry,
    /// The client has gone, so nobody would learn what a command did.
    pub is_abandoned: AtomicBool,
    /// Work that may still write to the audit. Shutdown waits for it.
    pub tasks: TaskTracker,
}
