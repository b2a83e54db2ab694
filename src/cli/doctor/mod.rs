//! `castellan doctor`: checks the set-up. It prints no secret, and connects to nothing unless told to.

mod allowances;
mod connect;
mod credentials;
mod notifications;
mod scope;

use std::fmt::{self, Display};
use std::io;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::time::Duration;

use castellan_system::private_file::{load_json, open_for_append};
use serde::de::IgnoredAny;

pub use self::connect::try_draft;
use super::{Outcome, exit_code, load_config, print};
use crate::config::{AutoAllow, Config, ConfigError, Flags, Origin, is_bare_host};
use crate::console;
use crate::login::Login;
use crate::rules::listing::Listing;
use crate::server::missing_connection_keys;
use crate::store::accounts::Accounts;
use crate::store::grants::GrantStore;
use crate::store::preferences::Preferences;

const PORT_PROBE: Duration = Duration::from_millis(800);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Ok,
    Warn,
    Fail,
}

struct Check {
    verdict: Verdict,
    name: &'static str,
    detail: String,
    fix: Option<String>,
}

impl Verdict {
    fn of(self, name: &'static str, detail: impl Display) -> Check {
        Check { verdict: self, name, detail: detail.to_string(), fix: None }
    }
}

impl Check {
    fn fix(self, fix: impl Display) -> Self {
        Self { fix: Some(fix.to_string()), ..self }
    }
}

impl Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tag = match self.verdict {
            Verdict::Ok => "OK  ",
            Verdict::Warn => "WARN",
            Verdict::Fail => "FAIL",
        };
        write!(f, "[{tag}] {}: {}", self.name, self.detail)?;
        self.fix.iter().flat_map(|fix| fix.lines()).try_for_each(|fix| write!(f, "\n       {fix}"))
    }
}

/// Prints each check as it is made, since the next may take a while or ask a question.
#[derive(Default)]
pub struct Checklist(Vec<Check>);

impl Checklist {
    fn add(&mut self, check: Check) -> io::Result<()> {
        print(&check)?;
        self.0.push(check);
        Ok(())
    }

    pub fn has_passed(&self) -> bool {
        self.0.iter().all(|check| check.verdict != Verdict::Fail)
    }

    /// Whether the bastion may have counted a failed login.
    pub fn has_failed_login(&self) -> bool {
        self.0.iter().any(|check| check.verdict == Verdict::Fail && check.name == connect::LOGIN_STEP)
    }
}

#[derive(Default, clap::Args)]
pub struct Arguments {
    /// Also log in, step by step, and lift the pause after failed logins
    #[arg(long)]
    connect: bool,
    /// Also send a test notification, to the desktop and the webhook, and try the collector
    #[arg(long)]
    notify: bool,
    /// Targets to open a shell on [default: the enabled ones that need no bastion]
    #[arg(value_name = "TARGET", requires = "connect")]
    targets: Vec<String>,
}

pub async fn doctor(flags: &Flags, Arguments { connect, notify, targets }: Arguments) -> Outcome {
    print(format_args!("castellan {} — self-check", env!("CARGO_PKG_VERSION")))?;
    let mut report = Checklist::default();
    match load_config(flags) {
        Ok(config) => {
            let config = Login::stored(&config).config;
            checks(&config).await.into_iter().try_for_each(|check| report.add(check))?;
            if notify {
                notifications::tried(&config).await.into_iter().try_for_each(|check| report.add(check))?;
            }
            if connect {
                connect::walk(flags, &targets, &mut report).await?;
            } else {
                let scope = scope::without_connecting(&config).await?;
                scope.into_iter().chain(credentials::pause(&config).await).try_for_each(|check| report.add(check))?;
            }
        }
        Err(error) => without_config(&error).into_iter().try_for_each(|check| report.add(check))?,
    }
    let count = |verdict| report.0.iter().filter(|check| check.verdict == verdict).count();
    print(match (count(Verdict::Fail), count(Verdict::Warn)) {
        (0, 0) => "Result: usable".to_owned(),
        (0, 1) => "Result: usable (1 warning)".to_owned(),
        (0, warnings) => format!("Result: usable ({warnings} warnings)"),
        (problems, _) => format!("Result: {problems} problem(s) to fix before Castellan can be used"),
    })?;
    Ok(exit_code(count(Verdict::Fail) == 0))
}

fn without_config(error: &ConfigError) -> Vec<Check> {
    const UNKNOWN: &str = "not evaluated, because the configuration did not load";
    let in_variable = matches!(error, ConfigError::Invalid { origin: Origin::Variable(_), .. });
    vec![
        Verdict::Fail.of(if in_variable { "connector env" } else { "config file" }, error),
        Verdict::Fail.of("connection", UNKNOWN),
        Verdict::Warn.of("credential", UNKNOWN),
        Verdict::Warn.of("effective policy", UNKNOWN),
    ]
}

async fn checks(config: &Config) -> Vec<Check> {
    let mut checks = vec![match &config.file {
        Some(file) => Verdict::Ok.of("config file", file.display()),
        None => Verdict::Ok.of("config file", format!("none at {}, which is fine", config.file_hint.display())),
    }];
    checks.extend(config.warnings.iter().map(|warning| Verdict::Warn.of("configuration", warning)));
    if config.has_no_hosts() && config.needs_hosts() {
        checks.push(no_hosts(config));
    } else if !config.names_a_bastion() {
        checks.push(Verdict::Ok.of("connection", "no bastion is configured, and this set-up needs none"));
    } else {
        checks.push(connection(config));
        checks.push(credentials::first_factor(config).await);
        checks.extend(config.credentials.codes.as_ref().map(credentials::second_factor));
    }
    checks.extend((!config.has_no_hosts()).then(|| credentials::sudo_password(config)));
    checks.extend([risk_judge(config), audit_sink(config)]);
    checks.push(writable("baseline store", &config.baselines_dir));
    // These are the bastion's. The keys of SSH hosts are in OpenSSH's own files, and are not trusted at first sight.
    checks.extend(Some(host_keys(config)).filter(|check| config.names_a_bastion() || check.verdict != Verdict::Ok));
    checks.push(ops_console(config));
    checks.extend(config.console.enabled.then(|| console_page(config)));
    checks.extend(unreadable_stores(config));
    checks.extend(notifications::configured(config));
    checks.extend(notifications::collector(config));
    checks.extend(grants(config));
    checks.push(policy(config));
    checks
}

fn no_hosts(config: &Config) -> Check {
    let fix = config.ways_to_add_hosts().join("\n");
    Verdict::Fail.of("connection", "missing host, username for a bastion, and no SSH host is enabled either").fix(fix)
}

fn connection(config: &Config) -> Check {
    let (Some(host), Some(username)) = (&config.host, &config.username) else {
        let missing = missing_connection_keys(config).join(", ");
        return Verdict::Fail.of("connection", format!("missing {missing}")).fix(format!(
            "run `castellan init`, or set JUMPSERVER_HOST and JUMPSERVER_USERNAME, or put host and username in {}",
            config.file_hint.display()
        ));
    };
    if !is_bare_host(host) {
        return Verdict::Fail
            .of("connection", format!("{host:?} is not a host name or an address"))
            .fix("give `host` without scheme, port or path, and KoKo's SSH port as `port`");
    }
    let sources = ["host", "port", "username"].map(|key| format!("{key} from {}", config.source(key).as_str()));
    let detail = format!("{username}@{host}:{} ({})", config.port, sources.join(", "));
    match config.enabled {
        true => Verdict::Ok.of("connection", detail),
        false => Verdict::Warn.of("connection", detail).fix("the bastion is switched off by `enabled: false`"),
    }
}

fn risk_judge(config: &Config) -> Check {
    let judge = &config.risk_judge;
    let AutoAllow { enabled, min_read_only, min_confidence, min_safe_probability, max_needs_privilege, max_risk_score } =
        judge.auto_allow;
    let auto_allow = match enabled {
        false => "auto-allow off".to_owned(),
        true => format!(
            "auto-allow on (minReadOnly {min_read_only}, minConfidence {min_confidence}, minSafeProbability \
             {min_safe_probability}, maxNeedsPrivilege {max_needs_privilege}, maxRiskScore {max_risk_score})"
        ),
    };
    match (judge.enabled, &judge.api_key) {
        (false, _) => Verdict::Ok.of("risk judge", "off"),
        (true, Some(_)) => Verdict::Ok.of("risk judge", format!("on, model {}; {auto_allow}", judge.model)),
        (true, None) => Verdict::Warn
            .of("risk judge", format!("enabled without a key, so it is never asked; {auto_allow}"))
            .fix("set the variable named by riskJudge.apiKeyEnv, or write the key to riskJudge.apiKeyFile"),
    }
}

fn audit_sink(config: &Config) -> Check {
    let path = &config.audit_path;
    if !config.enable_audit {
        return Verdict::Warn.of("audit sink", "enableAudit is false, so nothing is recorded");
    }
    if let Some(Err(error)) = path.exists().then(|| open_for_append(path)) {
        return Verdict::Fail.of("audit sink", format!("cannot write {}: {error}", path.display()));
    }
    let folder = writable("audit sink", path.parent().unwrap_or(Path::new(".")));
    if folder.verdict == Verdict::Ok { Verdict::Ok.of("audit sink", path.display()) } else { folder }
}

fn writable(name: &'static str, directory: &Path) -> Check {
    let probe = directory.join(format!(".doctor-{}", std::process::id()));
    let written = open_for_append(&probe).and_then(|mut file| std::io::Write::write_all(&mut file, b"probe"));
    match written.and(std::fs::remove_file(&probe)) {
        Ok(()) => Verdict::Ok.of(name, directory.display()),
        Err(error) => Verdict::Fail
            .of(name, format!("cannot write in {}: {error}", directory.display()))
            .fix("correct its permissions, or choose another place with --data-dir"),
    }
}

fn host_keys(config: &Config) -> Check {
    let path = config.known_hosts_path.display();
    let folder = writable("host keys", config.known_hosts_path.parent().unwrap_or(Path::new(".")));
    match (load_json::<IgnoredAny>(&config.known_hosts_path, 1), &config.host_fingerprint) {
        (Err(reason), _) => {
            Verdict::Fail.of("host keys", format!("{path} cannot be used: {reason}")).fix("repair it or move it away")
        }
        (Ok(_), Some(pinned)) => Verdict::Ok.of("host keys", format!("pinned to {pinned}")),
        (Ok(None), None) if folder.verdict != Verdict::Ok => folder,
        (Ok(_), None) => Verdict::Ok.of("host keys", format!("the first key seen is trusted and kept in {path}")),
    }
}

fn ops_console(config: &Config) -> Check {
    let port = config.console.port;
    let detail = if !config.console.enabled {
        "disabled".to_owned()
    } else if TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), PORT_PROBE).is_ok() {
        format!("port {port} is in use, by a running Castellan or another program")
    } else {
        format!("port {port} is free")
    };
    Verdict::Ok.of("ops console", detail)
}

fn console_page(config: &Config) -> Check {
    match (console::MISSING_PAGE, console::check_keys(config.private_dir())) {
        (Some(reason), _) => Verdict::Warn
            .of("console page", format!("missing: when this program was built, {reason}"))
            .fix("install Node.js 22 or later with npm, then build or install Castellan again"),
        (None, Err(error)) => {
            Verdict::Warn.of("console page", format!("built in, but its links will not last: {error}"))
        }
        (None, Ok(())) => Verdict::Ok.of("console page", "built in"),
    }
}

fn unreadable_stores(config: &Config) -> impl Iterator<Item = Check> {
    let errors = [
        ("console preferences", Preferences::in_directory(config.private_dir()).hidden_tabs().err()),
        ("password vault", Accounts::in_directory(config.private_dir()).check_vault().err()),
    ];
    errors.into_iter().filter_map(|(name, error)| Some(Verdict::Warn.of(name, error?)))
}

fn grants(config: &Config) -> Vec<Check> {
    let Listing { grants, rules, problems } = Listing::read(&GrantStore::in_directory(&config.data_dir));
    let counts =
        format!("{} grant(s) and {} kept rule(s) are in force; see `castellan grants`", grants.len(), rules.len());
    let in_force = (grants.len() + rules.len() > 0).then(|| Verdict::Ok.of("grants", counts));
    problems.iter().map(|problem| Verdict::Warn.of("grants", problem)).chain(in_force).collect()
}

fn policy(config: &Config) -> Check {
    let detail = format!(
        "mode={} approval={} requireArm={} maxSessions={} batchConcurrency={} timeZone={} allowedTargets={} \
         deniedTargets={} assetGroups={} runbooks={}",
        config.modes.general.mode,
        config.approval.as_str(),
        config.require_arm,
        config.max_sessions,
        config.batch_concurrency,
        config.time_zone_name,
        config.allowed_targets.len(),
        config.denied_targets.len(),
        config.asset_groups.len(),
        config.runbooks.len(),
    );
    Verdict::Ok.of("effective policy", detail)
}
