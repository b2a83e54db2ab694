//! The real tree against the lab bastion, for what a client cannot arrange: panics, and timeouts of milliseconds.

mod cuts;
mod imports;
mod jobs;
mod panics;
mod paused;
mod races;

use std::sync::Arc;
use std::time::Duration;

use castellan_audit::AuditSettings;
use castellan_lab::{Asset, Lab};
use castellan_terminal::shell::Delivery;
use castellan_transport::BastionLogin;
use serde_json::Value;
use tempfile::TempDir;

use crate::test_settings::{PATIENCE, test_settings};
use crate::{
    Call, CallOptions, Command, CommandReport, Conversation, Core, Destination, Ending, Job, Plan, Settings,
    ShellChoice, Step, StepResult,
};

const HOST: &str = "web-1";
const ADDRESS: &str = "203.0.113.1";

/// A conversation on [`HOST`], in a directory that a fresh shell would not start in.
struct Rig {
    conversation: Conversation,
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
            audit: AuditSettings { path: data.path().join("audit.jsonl"), enabled: true, ..Default::default() },
            auto_reconnect,
            ..test_settings()
        };
        let core = Core::start(settings).await.unwrap();
        let rig = Self { conversation: core.conversation("test", None).await.unwrap(), core, lab, data };
        assert_eq!(report(&rig.run("cd work").await.job).exit_code(), Some(0));
        rig
    }

    async fn run(&self, text: &str) -> StepResult {
        self.run_as(&call(&self.conversation), text, PATIENCE).await
    }

    async fn run_as(&self, call: &Call, text: &str, timeout: Duration) -> StepResult {
        let plan = Plan::single(ShellChoice::SwitchTo(host()), Step::Run(command(text, timeout)));
        patiently(self.conversation.run_step(call, plan)).await.unwrap()
    }

    async fn start_job(&self, call: &Call, text: &str, timeout: Duration) -> Job {
        patiently(self.conversation.run_step(call, Plan::background(host(), command(text, timeout)))).await.unwrap().job
    }

    /// The job of the first request that is under way, once there is one.
    async fn job_under_way(&self, is_wanted: impl Fn(&Job) -> bool) -> Job {
        let mut status = self.conversation.0.status.subscribe();
        let find = |status: &crate::conversation::ConversationStatus| {
            status.running.iter().map(|plan| plan.job.clone()).find(|job| is_wanted(job))
        };
        find(&status.wait_for(|status| find(status).is_some()).await.unwrap()).unwrap()
    }

    /// Checks that the next command works where the last one ran, and says whether that took a new shell.
    async fn still_works(&self, context: &str) -> bool {
        let result = self.run("echo \"${PWD##*/}\"").await;
        assert_eq!(result.job.log().excerpt().text, "work\n", "{context}: {:?}", result.ending);
        assert_eq!(report(&result.job).exit_code(), Some(0), "{context}");
        report(&result.job).shell_restarted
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

fn host() -> Destination {
    Destination { target: HOST.into(), account_index: None }
}

fn call(conversation: &Conversation) -> Call {
    conversation.begin_call(CallOptions { confirm: true, ..CallOptions::default() })
}

fn command(text: &str, timeout: Duration) -> Command {
    Command::new(text.to_owned(), timeout, None)
}

#[track_caller]
fn report(work: &Job) -> Arc<CommandReport> {
    match work.ending() {
        Some(Ending::Command(report)) => report,
        other => panic!("no report: {other:?}"),
    }
}

fn delivery(work: &Job) -> Delivery {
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
