//! The real tree against the lab bastion, for what a client cannot arrange: panics, and timeouts of milliseconds.

mod cuts;
mod jobs;
mod panics;
mod races;

use std::sync::Arc;
use std::time::Duration;

use castellan_audit::AuditSettings;
use castellan_lab::{Asset, Lab};
use castellan_policy::gate::Gate;
use castellan_policy::redact::Redactor;
use castellan_policy::{ApprovalMode, PermissionMode};
use castellan_terminal::shell::Delivery;
use castellan_transport::BastionLogin;
use serde_json::Value;
use tempfile::TempDir;

use super::{Command, CommandResult, Destination};
use crate::{Call, CallOptions, Core, Ending, Report, Session, Settings, Work};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);
const HOST: &str = "web-1";
const ADDRESS: &str = "203.0.113.1";

/// A session on [`HOST`], in a directory that a fresh shell would not start in.
struct Rig {
    session: Session,
    core: Core,
    lab: Lab,
    data: TempDir,
}

impl Rig {
    async fn start(auto_reconnect: bool) -> Self {
        Self::with(Asset::new(HOST, ADDRESS), auto_reconnect).await
    }

    /// Half of the seeds reconnect unasked. A quarter get `sh`, which unlike bash does not announce its commands.
    async fn for_seed(seed: u64) -> Self {
        let asset = Asset::new(HOST, ADDRESS);
        Self::with(if seed % 4 == 3 { asset.shell(["sh"]) } else { asset }, seed.is_multiple_of(2)).await
    }

    async fn with(asset: Asset, auto_reconnect: bool) -> Self {
        let lab = Lab::builder().asset(asset.file("work/.keep", "")).start().await.unwrap();
        let data = TempDir::new().unwrap();
        let login = BastionLogin {
            host: "127.0.0.1".into(),
            port: lab.port(),
            username: lab.username().into(),
            password: Some(lab.password().into()),
            credentials: Default::default(),
            pinned: None,
            known_hosts: data.path().join("known_hosts.json"),
            login_guard: data.path().join("login-guard.json"),
            connect_timeout: PATIENCE,
            keepalive: BastionLogin::DEFAULT_KEEPALIVE,
        };
        let settings = Settings {
            bastion: Ok(login).into(),
            routes: Default::default(),
            gate: Gate { mode: PermissionMode::FullAccess, ..Gate::default() },
            approval: ApprovalMode::Confirm,
            approve_command: String::new(),
            questions: castellan_transport::asking::PendingQuestions::new(Default::default(), String::new()),
            advisor: None,
            change_board: None,
            redactor: Redactor::default(),
            audit: AuditSettings { path: data.path().join("audit.jsonl"), enabled: true },
            ssh: Default::default(),
            require_audit: false,
            require_arm: false,
            auto_reconnect,
            max_sessions: 8,
            connect_timeout: PATIENCE,
            enter_timeout: PATIENCE,
            idle_timeout: 10 * PATIENCE,
            asset_cache_ttl: Duration::ZERO,
            reply_within: None,
        };
        let core = Core::start(settings).await.unwrap();
        let rig = Self { session: core.session("test").await.unwrap(), core, lab, data };
        assert_eq!(report(&rig.run("cd work").await.work).exit_code(), Some(0));
        rig
    }

    async fn run(&self, text: &str) -> CommandResult {
        self.run_as(&call(&self.session), text, PATIENCE).await
    }

    async fn run_as(&self, call: &Call, text: &str, timeout: Duration) -> CommandResult {
        let destination = Destination::Target { target: HOST.into(), account_index: None };
        patiently(self.session.execute(call, destination, command(text, timeout))).await
    }

    async fn start_job(&self, call: &Call, text: &str, timeout: Duration) -> Work {
        patiently(self.session.start_job(call, HOST, None, command(text, timeout))).await.work
    }

    /// Checks that the next command works where the last one ran, and says whether that took a new shell.
    async fn still_works(&self, context: &str) -> bool {
        let result = self.run("echo \"${PWD##*/}\"").await;
        assert_eq!(result.work.log().excerpt().text, "work\n", "{context}: {:?}", result.ending);
        assert_eq!(report(&result.work).exit_code(), Some(0), "{context}");
        report(&result.work).shell_restarted
    }

    /// The lines of a file that commands append to.
    fn lines(&self, file: &str) -> Vec<String> {
        let text = std::fs::read_to_string(self.lab.home(HOST).join(file)).unwrap_or_default();
        text.lines().map(str::to_owned).collect()
    }

    /// Ends every shell, so that nothing more can run.
    async fn shut_down(&self) {
        patiently(self.core.shutdown()).await;
        patiently(self.lab.wait_until(|lab| lab.open_channels() + lab.open_shells() == 0)).await;
    }

    fn audit(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.data.path().join("audit.jsonl")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn call(session: &Session) -> Call {
    session.begin_call(CallOptions { confirm: true, ..CallOptions::default() })
}

fn command(text: &str, timeout: Duration) -> Command {
    Command { text: text.to_owned(), timeout, budget: None }
}

#[track_caller]
fn report(work: &Work) -> Arc<Report> {
    match work.ending() {
        Some(Ending::Command(report)) => report,
        other => panic!("no report: {other:?}"),
    }
}

fn delivery(work: &Work) -> Delivery {
    match work.ending() {
        Some(Ending::Refused(_)) => Delivery::NotSent,
        _ => report(work).outcome.delivery,
    }
}

fn patiently<T>(future: impl Future<Output = T>) -> impl Future<Output = T> {
    let limited = tokio::time::timeout(PATIENCE, Box::pin(future));
    async { limited.await.expect("a hang") }
}

fn full_tier() -> bool {
    std::env::var_os("CASTELLAN_FULL_TESTS").is_some()
}
