//! A running Castellan: the configuration, the supervision tree built from it, and the tools it offers.

use std::sync::{Arc, OnceLock, PoisonError, RwLock, Weak};

use castellan_actors::{Advisor, Code, Conversation, Core, Failure, PasswordSource, Routes, Settings};
use castellan_audit::AuditSettings;
use castellan_policy::consent::Approver;
use castellan_policy::gate::Machine;
use castellan_policy::quote;
use castellan_policy::redact::Redactor;
use castellan_system::blocking;
use castellan_transport::BastionLogin;
use castellan_transport::asking::PendingQuestions;
use serde_json::Value;
use tokio::sync::watch;

use crate::changes::Changes;
use crate::config::ssh::SshSettings;
use crate::config::{Config, Flags, Source};
use crate::console::{Console, wire};
use crate::coordination::Coordination;
use crate::history::Records;
use crate::judge::Judge;
use crate::login::Login;
use crate::machine;
use crate::notify::Notifier;
use crate::otel::Exporter;
use crate::rules::{Rules, revoking};
use crate::store::accounts::Account;
use crate::tools::ConfiguredTools;

pub const ANONYMOUS: &str = "anonymous";

#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    config: Config,
    tools: ConfiguredTools,
    core: Core,
    rules: Arc<Rules>,
    notifier: Arc<Notifier>,
    changes: Changes,
    records: Records,
    exporter: Option<Arc<Exporter>>,
    is_demo: bool,
    topology: watch::Sender<Option<Arc<Value>>>,
    agents: Option<castellan_agents::Agents>,
    coordination: Option<Arc<Coordination>>,
    login: RwLock<Login>,
    console: OnceLock<Result<Weak<Console>, Failure>>,
}

impl Server {
    pub async fn start(
        config: Config,
        tools: ConfiguredTools,
        redactor: Redactor,
        is_demo: bool,
    ) -> Result<Self, Failure> {
        let login = Login::stored(&config);
        login.config.secrets().iter().for_each(|secret| redactor.add_secret(secret));
        crate::login::mask_saved_passwords(&config, &redactor);
        login.config.warnings.iter().skip(config.warnings.len()).for_each(|warning| tracing::warn!("{warning}"));
        let machine = (!is_demo && config.has_direct_routes())
            .then(|| Machine { own_files: machine::own_files(&config), hostname: machine::hostname() });
        let rules = Rules::new(login.config.clone(), machine);
        let mut settings = settings(&login.config, redactor, rules.clone());
        if is_demo {
            settings.routes = Routes::default();
            settings.ssh.hosts.clear();
            settings.folder = None;
        }
        if settings.has_direct_routes()
            && let Err(error) = machine::guard_against_children()
        {
            tracing::warn!("shells of this machine may be able to read this process or to detach from it: {error}");
        }
        let coordination = Coordination::of(&config, &settings.redactor);
        settings.change_board = coordination.clone().and_then(Coordination::for_hosts);
        let core = Core::start(settings).await;
        let core =
            core.map_err(|error| Failure::new(Code::Failed, format!("the supervision tree did not start: {error}")))?;
        let agents = crate::tools::agents::start(&login.config, &core.settings().redactor).await?;
        if let Some(agents) = &agents {
            core.adopt_agents(agents.supervisor());
        }
        Ok(Self(Arc::new(Inner {
            agents,
            login: RwLock::new(login),
            console: OnceLock::new(),
            coordination,
            changes: Changes::new(&config),
            records: Records::new(&config.audit_path),
            exporter: config.otel.as_ref().filter(|_| !is_demo).map(|otel| Exporter::start(otel, &core)),
            config,
            tools,
            core,
            rules,
            notifier: Arc::default(),
            topology: watch::Sender::new(None),
            is_demo,
        })))
    }

    /// As it was at the start. [`Self::rules`] has the policy keys as they are now.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// For a server that outlives one call: it follows its configuration, and tells people of waiting approvals.
    pub fn start_following(&self, flags: &Flags) {
        let config = self.login().config;
        if config.has_no_hosts() && config.needs_hosts() {
            tracing::warn!("{}", no_hosts_message(&config));
        }
        self.rules().follow(self.config(), flags, self.core().clone());
        let notifier = self.0.notifier.clone();
        notifier.start(self.config());
        self.core().on_request(move |approval| notifier.announce(&approval));
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.0.rules
    }

    pub(crate) fn notifier(&self) -> &Notifier {
        &self.0.notifier
    }

    /// Whether a person is at an operator's page or at `castellan approve --watch`.
    pub(crate) async fn is_watched(&self) -> bool {
        if crate::control::watchers::wake(&self.config().data_dir).await {
            return true;
        }
        self.console().is_ok_and(|console| console.has_operator())
    }

    /// What has gone wrong since the start, and is still wrong.
    pub(crate) fn problems(&self) -> Vec<String> {
        let others = [self.config().notify.problem.clone(), self.0.exporter.as_ref().and_then(|otel| otel.problem())];
        [self.rules().problems(), self.notifier().problems(), others.into_iter().flatten().collect()].concat()
    }

    /// Stops all work, and delivers its last records.
    pub async fn shutdown(&self) {
        self.core().shutdown().await;
        if let Some(exporter) = &self.0.exporter {
            exporter.finish().await;
        }
    }

    /// Lets every console of this data directory show that grants or kept rules have changed.
    pub(crate) async fn announce_grants(&self) {
        self.rules().note_change();
        crate::control::tell_all(&self.config().data_dir, &crate::control::ControlRequest::GrantsChanged).await;
    }

    pub fn tools(&self) -> &ConfiguredTools {
        &self.0.tools
    }

    /// The configuration with the active account, if any, laid over it.
    pub fn login(&self) -> Login {
        self.0.login.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Reads the other saved accounts.
    async fn login_as(&self, account: Option<Account>) -> Login {
        let server = self.clone();
        blocking::run(move |_| Login::new(server.config(), account)).await
    }

    /// Ends every session and every grant. `None` goes back to the environment and the configuration.
    pub async fn switch_account(&self, account: Option<Account>) -> Result<(), Failure> {
        let (login, core) = (self.login_as(account).await, self.core());
        login.config.secrets().iter().for_each(|secret| core.settings().redactor.add_secret(secret));
        core.switch_login(bastion_login(&login.config, Some(self.questions().clone()))).await?;
        self.rules().set_has_bastion(login.config.host.is_some());
        if let Err(failure) = revoking::grants(self, |_| true, Approver::Grant.into(), "ended with the account").await {
            tracing::warn!("grants could not be ended: {}", failure.message);
        }
        // The same names may stand for other hosts there.
        self.0.topology.send_replace(None);
        *self.0.login.write().unwrap_or_else(PoisonError::into_inner) = login;
        Ok(())
    }

    /// Takes in an edit of the account in use. Sessions go on unless the edit changes the login itself.
    pub async fn update_account(&self, account: Account) -> Result<(), Failure> {
        let edited = self.login_as(Some(account.clone())).await;
        if !edited.logs_in_like(&self.login()) {
            return self.switch_account(Some(account)).await;
        }
        *self.0.login.write().unwrap_or_else(PoisonError::into_inner) = edited;
        Ok(())
    }

    /// The caller stops what this gives. A server works without its console, so a failure is only a warning.
    pub async fn start_console(&self) -> Option<Arc<Console>> {
        if !self.config().console.enabled {
            return None;
        }
        let started = Console::start(self).await;
        if let Err(error) = &started {
            tracing::warn!("{error}");
        }
        let reference = started.as_ref().map(Arc::downgrade);
        let _ = self.0.console.set(reference.map_err(|error| Failure::new(Code::Failed, error.to_string())));
        started.ok()
    }

    pub fn console(&self) -> Result<Arc<Console>, Failure> {
        let console = self.0.console.get().cloned().transpose()?.and_then(|console| console.upgrade());
        console.ok_or_else(|| {
            Failure::new(Code::Disabled, "the console is off: it runs only in an MCP server, with auditViewer.enabled, and CASTELLAN_CONSOLE not false")
        })
    }

    pub fn core(&self) -> &Core {
        &self.0.core
    }

    pub(crate) fn changes(&self) -> &Changes {
        &self.0.changes
    }

    pub(crate) fn records(&self) -> &Records {
        &self.0.records
    }

    /// The questions that logins wait on.
    pub fn questions(&self) -> &PendingQuestions {
        &self.core().settings().questions
    }

    pub fn agents(&self) -> Result<&castellan_agents::Agents, Failure> {
        self.0.agents.as_ref().ok_or_else(agents_off)
    }

    pub fn coordination(&self) -> Result<&Coordination, Failure> {
        self.0.coordination.as_deref().ok_or_else(agents_off)
    }

    /// The bastion is the built-in one, whose hosts are simulated.
    pub fn is_demo(&self) -> bool {
        self.0.is_demo
    }

    /// The last topology survey that ran to its end, as a [`wire::Topology`].
    pub fn last_topology(&self) -> watch::Receiver<Option<Arc<Value>>> {
        self.0.topology.subscribe()
    }

    pub(crate) fn keep_topology(&self, topology: &wire::Topology<'_>) {
        self.0.topology.send_replace(Some(Arc::new(serde_json::json!(topology))));
    }

    /// The conversation of this process.
    pub async fn conversation(&self) -> Result<Conversation, Failure> {
        self.0.core.conversation(self.0.config.session_id.as_deref().unwrap_or(ANONYMOUS), None).await
    }
}

fn agents_off() -> Failure {
    Failure::new(Code::Disabled, "the agents toolset is off; add `agents` to --toolsets")
}

pub(crate) fn settings(config: &Config, redactor: Redactor, rules: Arc<Rules>) -> Settings {
    let judge = Judge::new(&config.risk_judge, redactor.clone());
    let questions = PendingQuestions::new(redactor.clone(), terminal_command(config, "approve"));
    questions.set_login_timeout(config.login_timeout);
    let mut other_user = config.other_user.clone();
    if let Some(PasswordSource::Command(command)) = &mut other_user.source {
        command.environment = machine::environment(config);
    }
    Settings {
        other_user,
        bastion: bastion_login(config, Some(questions.clone())).into(),
        routes: Routes { environment: machine::environment(config), ..config.program_routes() },
        rules,
        approve_command: terminal_command(config, "approve"),
        questions,
        advisor: judge.map(|judge| Arc::new(judge) as Arc<dyn Advisor>),
        change_board: None,
        redactor,
        audit: AuditSettings {
            path: config.audit_path.clone(),
            enabled: config.enable_audit,
            keeping: config.keeping(),
        },
        folder: crate::machine::folder_name(),
        ssh: SshSettings { environment: machine::environment(config), ..config.ssh.clone() },
        require_arm: config.require_arm,
        auto_reconnect: config.auto_reconnect,
        max_sessions: config.max_sessions,
        connect_timeout: config.connect_timeout,
        enter_timeout: config.enter_timeout,
        idle_timeout: config.idle_timeout,
        asset_cache_ttl: config.asset_cache_ttl,
        reply_within: config.reply_within,
    }
}

/// The person's terminal does not have the client's flags or environment, so a moved data directory is spelled out.
pub fn terminal_command(config: &Config, command: &str) -> String {
    match config.source("dataDir") {
        Source::Default => format!("castellan {command}"),
        _ => {
            format!("castellan --data-dir {} {command}", quote::always(&config.data_dir.to_string_lossy()))
        }
    }
}

/// Which of host and user name the configuration lacks.
pub fn missing_connection_keys(config: &Config) -> Vec<&'static str> {
    let keys = [("host", &config.host), ("username", &config.username)];
    keys.into_iter().filter(|(_, value)| value.is_none()).map(|(key, _)| key).collect()
}

fn no_hosts_message(config: &Config) -> String {
    format!(
        "no hosts are configured. {} Then restart the server. To try Castellan without any hosts, start it with --demo",
        config.ways_to_add_hosts().join(" ")
    )
}

pub fn bastion_login(config: &Config, questions: Option<PendingQuestions>) -> Result<BastionLogin, Failure> {
    let (Some(host), Some(username)) = (config.host.clone(), config.username.clone()) else {
        let missing = missing_connection_keys(config);
        let message = match config.has_no_hosts() {
            true => no_hosts_message(config),
            false => format!(
                "the bastion is not configured: missing {}. To fix it, run `castellan init`, or put host, port and \
                 username in {}, or set JUMPSERVER_HOST, JUMPSERVER_PORT, JUMPSERVER_USERNAME and JUMPSERVER_PASSWORD \
                 in the MCP client's entry (or its connector form). Then restart the server",
                missing.join(", "),
                config.file_hint.display()
            ),
        };
        return Err(Failure::new(Code::ConfigIncomplete, message).fact("missing", missing));
    };
    if !config.enabled {
        let message = "the bastion is switched off by `enabled: false` in the configuration";
        return Err(Failure::new(Code::Disabled, message));
    }
    Ok(BastionLogin {
        host,
        port: config.port,
        username,
        password: config.password.clone(),
        credentials: crate::login::credentials(config, questions),
        pinned: config.host_fingerprint.clone(),
        known_hosts: config.known_hosts_path.clone(),
        login_guard: config.data_dir.join("login-guard.json"),
        connect_timeout: config.connect_timeout,
        keepalive: BastionLogin::DEFAULT_KEEPALIVE,
    })
}
