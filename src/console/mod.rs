//! The console: a page on 127.0.0.1 from which a person watches the agent, stops it and approves it.
//!
//! It only reads logs at its own pace and calls what any client may call, so no viewer can hold up a command.

mod actions;
mod agents;
mod approvals;
mod audit;
mod changes;
mod discovery;
mod error;
mod export;
mod guard;
mod hint;
mod history;
mod http;
mod instances;
mod keys;
mod last_seen;
mod links;
mod page;
mod peers;
mod questions;
mod relay;
mod running;
mod settings;
mod socket;
mod state;
pub mod wire;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::instances::{Binding, Instances, PortRole};
use self::keys::Keyring;
pub use self::keys::{Role, check as check_keys, revoke as revoke_keys};
pub use self::page::MISSING as MISSING_PAGE;
use crate::config::{Config, ConsoleSettings};
use crate::server::Server;

/// Open WebSockets: pages, relayed pages and followers together.
const MAX_SOCKETS: usize = 256;

/// How a route gets the console.
type ConsoleState = axum::extract::State<Arc<Console>>;

pub struct Console {
    server: Server,
    pid: u32,
    boot_id: String,
    started_at: Timestamp,
    keyring: Keyring,
    /// When the model's link stops working.
    view_expiry: watch::Sender<Option<Timestamp>>,
    hints: hint::Hints,
    instances: Instances,
    settings_changed: watch::Sender<()>,
    undos: watch::Sender<Vec<wire::Undo>>,
    /// Held from reading the account store until the login matches it.
    changing_accounts: tokio::sync::Mutex<()>,
    sockets: Arc<Semaphore>,
    /// Each open page of an operator holds a receiver.
    operators: watch::Sender<()>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the console is not running, because it cannot listen on 127.0.0.1:{port}: {cause}; set auditViewer.port to a free port"
)]
pub struct NotListening {
    port: u16,
    cause: io::Error,
}

impl Console {
    /// Only binds a port. Keys, discovery and the search for the port's owner follow in the background.
    pub async fn start(server: &Server) -> Result<Arc<Self>, NotListening> {
        let config = server.config();
        let ConsoleSettings { port, stable_url, port_fallback, token_ttl, .. } = config.console;
        let (listener, port_role) = match bind(port).await {
            Ok(listener) => (Ok(listener), PortRole::Owner),
            Err(_) if stable_url => (bind(0).await, PortRole::Seeking),
            Err(_) if port_fallback => (bind(0).await, PortRole::Alone),
            Err(cause) => (Err(cause), PortRole::Alone),
        };
        let listener = listener.map_err(|cause| NotListening { port, cause })?;
        let port = listener.local_addr().map_err(|cause| NotListening { port, cause })?.port();

        let console = Arc::new(Self {
            server: server.clone(),
            pid: std::process::id(),
            boot_id: format!("{:016x}", rand::random::<u64>()),
            started_at: Timestamp::now(),
            keyring: Keyring::in_directory(config.private_dir(), server.core().settings().redactor.clone()),
            view_expiry: watch::Sender::new(links::expiry_after(token_ttl)),
            hints: hint::Hints::default(),
            instances: Instances::new(Binding { port_role, port }),
            settings_changed: watch::Sender::default(),
            undos: watch::Sender::default(),
            changing_accounts: tokio::sync::Mutex::default(),
            operators: watch::Sender::new(()),
            sockets: Arc::new(Semaphore::new(MAX_SOCKETS)),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        if server.core().settings().has_direct_routes() {
            // So that the keys are masked before any shell can print them.
            console.keyring.current().await;
        }
        console.spawn(http::serve(console.clone(), listener));
        console.spawn(instances::report_changes(console.clone()));
        console.tasks.spawn(discovery::announce(console.clone()));
        console.tasks.spawn(last_seen::keep(console.clone()));
        if port_role == PortRole::Seeking {
            console.spawn(peers::follow_or_take_over(console.clone()));
        }
        Ok(console)
    }

    /// Frees the port for a follower and removes the discovery file.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        // A disk that does not answer must not keep the process alive.
        let _ = tokio::time::timeout(std::time::Duration::from_secs(2), self.tasks.wait()).await;
    }

    fn config(&self) -> &Config {
        self.server.config()
    }

    /// Runs `task` until the console stops.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }
}

async fn bind(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
}

fn time(at: Timestamp) -> String {
    format!("{at:.3}")
}
