//! What the tree is started with: validated values, never text to interpret.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use castellan_audit::AuditSettings;
use castellan_policy::consent::Subject;
use castellan_policy::gate::Gate;
use castellan_policy::grant::Holder;
use castellan_policy::redact::Redactor;
use castellan_policy::{ReadRule, Risk, Target, Verdict};
use castellan_terminal::koko::Asset;
use castellan_terminal::shell::Method;
use castellan_transport::api::Api;
use castellan_transport::asking::PendingQuestions;
use castellan_transport::openssh::SshSettings;
use castellan_transport::{BastionLogin, CodeCommand};
use futures::future::BoxFuture;
use secrecy::SecretString;

use crate::change_board::ChangeBoard;
use crate::failure::{Code, Failure};
use crate::rulebook::Rulebook;

pub struct Settings {
    pub bastion: Bastion,
    pub routes: Routes,
    pub rules: Arc<dyn Rulebook>,
    pub other_user: OtherUser,
    /// How a person answers this server from a terminal, such as `castellan approve`.
    pub approve_command: String,
    /// Where logins put their questions to a person.
    pub questions: PendingQuestions,
    pub advisor: Option<Arc<dyn Advisor>>,
    pub change_board: Option<Arc<dyn ChangeBoard>>,
    pub redactor: Redactor,
    pub audit: AuditSettings,
    /// The name of the folder that the server was started in, by which people know its conversation.
    pub folder: Option<String>,
    pub ssh: SshSettings,
    pub require_arm: bool,
    pub auto_reconnect: bool,
    pub max_sessions: usize,
    pub connect_timeout: Duration,
    pub enter_timeout: Duration,
    pub idle_timeout: Duration,
    pub asset_cache_ttl: Duration,
    pub reply_within: Option<Duration>,
}

/// The shells that a program on this machine gives. The default enables none.
#[derive(Clone, Default)]
pub struct Routes {
    pub local: bool,
    /// A program and its arguments, by name.
    pub spawn: BTreeMap<String, Vec<String>>,
    /// All that those programs inherit.
    pub environment: Vec<(OsString, OsString)>,
}

impl Routes {
    /// Whether these, or the hosts of `ssh`, give a target that needs no bastion.
    pub fn has_direct(&self, ssh: &SshSettings) -> bool {
        self.local || !self.spawn.is_empty() || !ssh.hosts.is_empty()
    }
}

/// How a shell of another user is had: the configuration's `become`.
#[derive(Debug, Clone, Default)]
pub struct OtherUser {
    pub method: Method,
    /// Without one, a person is asked.
    pub source: Option<PasswordSource>,
    /// Whether `source` serves hosts behind the bastion.
    pub through_bastion: bool,
}

#[derive(Debug, Clone)]
pub enum PasswordSource {
    Variable(SecretString),
    Command(CodeCommand),
    /// The item of the account that is asked for, and only on the hosts that fit these patterns.
    Keychain {
        hosts: Vec<String>,
    },
}

impl Settings {
    pub fn gate(&self) -> Arc<Gate> {
        self.rules.gate()
    }

    /// Whose grants serve a conversation that this token has opened.
    pub fn holder(&self, token_name: Option<&str>) -> Holder {
        Holder { bastion: self.login_name(), token_name: token_name.map(str::to_owned) }
    }

    /// `user@host:port` of the bastion's login.
    pub(crate) fn login_name(&self) -> Option<String> {
        self.bastion.login().ok().map(|login| format!("{}@{}:{}", login.username, login.host, login.port))
    }

    /// The rule that a person's "this only reads" would keep. It is stored and shown, so it may hold no secret.
    pub fn read_rule(&self, subject: &Subject) -> Option<ReadRule> {
        let [Subject::Command { command, risk: Risk::Unknown, has_first_answer: false, .. }, ..] = subject.parts()
        else {
            return None;
        };
        self.gate().classifier.read_rule(command).filter(|_| self.redactor.redact(command) == *command)
    }

    /// Whether any target can be reached without the bastion.
    pub fn has_direct_routes(&self) -> bool {
        self.routes.has_direct(&self.ssh)
    }

    /// The enabled routes as a person would write them. Runs and reads nothing.
    pub fn direct_routes(&self) -> Vec<String> {
        let spawned = self.routes.spawn.keys().map(|name| Target::Spawn(name));
        let all = self.routes.local.then_some(Target::Local).into_iter().chain(spawned);
        all.chain(self.ssh.hosts.iter().map(|pattern| Target::Ssh(pattern))).map(|target| target.to_string()).collect()
    }

    /// The bastion, if it is on the way to `target`.
    pub fn gateway_to(&self, target: Option<&str>) -> Option<String> {
        self.gateway().filter(|_| !target.is_some_and(|target| Target::parse(target).is_direct()))
    }

    /// The checks on a target that need no connection: its route is enabled, and no deny rule names it.
    pub(crate) fn check_target(&self, target: &str) -> Result<(), Failure> {
        self.gate().scope.check_request(target)?;
        let how = match Target::parse(target) {
            Target::Local if !self.routes.local => "start Castellan with --local, or set `local` to true".to_owned(),
            Target::Spawn(name) if !self.routes.spawn.contains_key(name) => {
                format!("give its command line as `spawn.{name}` in the configuration")
            }
            Target::Ssh(alias) if self.ssh.hosts.is_empty() => {
                format!("start Castellan with --ssh {alias}, or add it to `ssh.hosts`")
            }
            Target::Bastion(name) if let Some(failure) = self.without_bastion(name) => return Err(failure),
            _ => return Ok(()),
        };
        Err(Failure::new(Code::TargetDenied, format!("the target {target} is not enabled; the operator can {how}"))
            .next("tell the user; nothing that you send can enable it"))
    }

    /// The scope's check on a row of the bastion, by both its name and its address.
    pub(crate) fn check_listed_asset(&self, asset: &Asset) -> Result<(), Failure> {
        Ok(self.gate().scope.check_asset(&Target::Bastion(&asset.name).to_string(), &asset.address)?)
    }

    /// For a bare name where only other routes are set up.
    fn without_bastion(&self, name: &str) -> Option<Failure> {
        let missing = self.bastion.login().err().filter(|failure| failure.code == Code::ConfigIncomplete)?;
        let like = if self.ssh.hosts.is_empty() { self.direct_routes().join(", ") } else { format!("ssh:{name}") };
        let message = format!("{name} would be an asset of the bastion, and none is configured; nothing was sent");
        let next = format!("give the target with its route, as in {like}; jumpserver_assets lists them");
        self.has_direct_routes().then(|| Failure { message, ..missing }.next(next))
    }

    pub fn redact(&self, text: &str) -> String {
        self.redactor.redact(text).into_owned()
    }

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

    /// If there is one, it is the way to every asset.
    pub fn api(&self) -> Option<Arc<Api>> {
        self.login().ok()?.credentials.api.clone()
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advice {
    pub allow: bool,
    pub note: String,
}
