//! What the tree is started with: validated values, never text to interpret.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use castellan_audit::AuditSettings;
use castellan_policy::gate::Gate;
use castellan_policy::redact::Redactor;
use castellan_policy::{ApprovalMode, Verdict};
use castellan_transport::BastionLogin;
use castellan_transport::asking::PendingQuestions;
use castellan_transport::openssh::SshSettings;
use futures::future::BoxFuture;

use crate::session::ChangeBoard;
use crate::{Failure, Routes};

pub struct Settings {
    pub bastion: Bastion,
    pub routes: Routes,
    pub gate: Gate,
    pub approval: ApprovalMode,
    /// How a person answers this server from a terminal, such as `castellan approve`.
    pub approve_command: String,
    /// Where logins put their questions to a person.
    pub questions: PendingQuestions,
    pub advisor: Option<Arc<dyn Advisor>>,
    pub change_board: Option<Arc<dyn ChangeBoard>>,
    pub redactor: Redactor,
    pub audit: AuditSettings,
    pub ssh: SshSettings,
    pub require_audit: bool,
    pub require_arm: bool,
    pub auto_reconnect: bool,
    pub max_sessions: usize,
    pub connect_timeout: Duration,
    pub enter_timeout: Duration,
    pub idle_timeout: Duration,
    pub asset_cache_ttl: Duration,
    pub reply_within: Option<Duration>,
}

impl Settings {
    /// `host:port`, as results and the audit name the bastion.
    pub fn gateway(&self) -> Option<String> {
        self.bastion.login().ok().map(|login| format!("{}:{}", login.host, login.port))
    }
}

/// The login, or what to tell a caller who needs one. Only [`Core::switch_login`](crate::Core::switch_login) changes it.
pub struct Bastion(RwLock<Result<Arc<BastionLogin>, Failure>>);

impl From<Result<BastionLogin, Failure>> for Bastion {
    fn from(login: Result<BastionLogin, Failure>) -> Self {
        Self(RwLock::new(login.map(Arc::new)))
    }
}

impl Bastion {
    pub fn login(&self) -> Result<Arc<BastionLogin>, Failure> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn replace(&self, login: Result<BastionLogin, Failure>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = login.map(Arc::new);
    }
}

/// A second opinion on an UNKNOWN command that would otherwise be asked about.
pub trait Advisor: Send + Sync {
    /// `None` on any failure, which leaves the question to a person.
    fn advise<'a>(&'a self, command: &'a str, verdict: &'a Verdict) -> BoxFuture<'a, Option<Advice>>;
}

#[derive(Debug, Clone)]
pub struct Advice {
    pub allow: bool,
    pub note: String,
}
