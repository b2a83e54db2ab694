//! What is left after many sessions, and many channels of one login, have been opened and closed.

use std::path::Path;
use std::time::Duration;

use castellan_actors::{CallOptions, Command, Core, Destination, JobState, Plan, Settings, ShellChoice, Step};
use castellan_audit::AuditSettings;
use castellan_lab::Lab;
use castellan_transport::BastionLogin;
use serde_json::json;

use crate::measure::memory_mib;
use crate::support::{PATIENCE, Scene, two_hosts};

const CYCLES: usize = if cfg!(debug_assertions) { 20 } else { 1_000 };
/// Enough to fill the list of finished jobs, which is capped and so no leak.
const WARM_UP: usize = CYCLES / 4;
/// Longer than a closing channel or link lingers.
const SETTLE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
enum Cycle {
    /// Log in, run a command, close.
    Sessions,
    /// Run a job to its end, on a login that stays.
    Channels,
}

pub async fn run() {
    for cycle in [Cycle::Sessions, Cycle::Channels] {
        println!("{cycle:?}, after {WARM_UP} cycles and after {CYCLES} more:");
        of_the_process(cycle).await;
        let lab = two_hosts().start().await.unwrap();
        // On a runtime of its own, so that the lab's tasks are not counted.
        let counting = tokio::task::spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            (runtime.block_on(live_tasks(&lab, cycle)), lab)
        });
        let ([before, after], _lab) = counting.await.unwrap();
        println!("  live tasks {before}, then {after}");
    }
}

async fn of_the_process(cycle: Cycle) {
    let scene = Scene::start(two_hosts(), json!({})).await;
    let count = |kind: &str| std::fs::read_dir(format!("/proc/{}/{kind}", scene.pid())).unwrap().count();
    for cycles in [WARM_UP, CYCLES] {
        for _ in 0..cycles {
            match cycle {
                Cycle::Sessions => {
                    scene.run("web-1", "echo hi").await.ok();
                    scene.call("close", json!({})).await.ok();
                }
                Cycle::Channels => {
                    assert_eq!(scene.job_end(&scene.start_job("web-1", "echo hi").await).await.output(), "hi\n");
                }
            }
        }
        tokio::time::sleep(SETTLE).await;
        println!(
            "  bastion: {} channels, {} shells, {} connections; server: {} descriptors, {} threads, {:.1} MiB",
            scene.lab.open_channels(),
            scene.lab.open_shells(),
            scene.lab.open_connections(),
            count("fd"),
            count("task"),
            memory_mib(scene.pid(), "VmRSS"),
        );
    }
}

async fn live_tasks(lab: &Lab, cycle: Cycle) -> [usize; 2] {
    let data = tempfile::tempdir().unwrap();
    let core = Core::start(settings(lab, data.path())).await.unwrap();
    let conversation = core.conversation("leaks", None).await.unwrap();
    let mut counts = [0; 2];
    for (count, cycles) in counts.iter_mut().zip([WARM_UP, CYCLES]) {
        for _ in 0..cycles {
            let call = conversation.begin_call(CallOptions::default());
            let command = Command::new("echo hi".into(), PATIENCE, None);
            let destination = Destination { target: "web-1".into(), account_index: None };
            let plan = match cycle {
                Cycle::Sessions => Plan::single(ShellChoice::SwitchTo(destination), Step::Run(command)),
                Cycle::Channels => Plan::background(destination, command),
            };
            let result = conversation.run_step(&call, plan).await.unwrap();
            result.job.ended().await;
            assert_eq!(result.job.state(), JobState::Exited);
            if let Cycle::Sessions = cycle {
                conversation.close(None).await;
            }
        }
        tokio::time::sleep(SETTLE).await;
        *count = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    }
    core.shutdown().await;
    counts
}

fn settings(lab: &Lab, data: &Path) -> Settings {
    let login = BastionLogin {
        host: "127.0.0.1".into(),
        port: lab.port(),
        username: lab.username().into(),
        password: Some(lab.password().into()),
        credentials: Default::default(),
        pinned: None,
        known_hosts: data.join("known_hosts.json"),
        login_guard: data.join("login-guard.json"),
        connect_timeout: PATIENCE,
        keepalive: BastionLogin::DEFAULT_KEEPALIVE,
    };
    Settings {
        bastion: Ok(login).into(),
        routes: Default::default(),
        rules: std::sync::Arc::new(castellan_policy::gate::Gate::default()),
        other_user: Default::default(),
        approve_command: String::new(),
        questions: castellan_transport::asking::PendingQuestions::new(Default::default(), String::new()),
        advisor: None,
        change_board: None,
        redactor: Default::default(),
        audit: AuditSettings { path: data.join("audit.jsonl"), enabled: true, ..Default::default() },
        folder: None,
        ssh: Default::default(),
        require_arm: false,
        auto_reconnect: true,
        max_sessions: 8,
        connect_timeout: PATIENCE,
        enter_timeout: PATIENCE,
        idle_timeout: PATIENCE,
        asset_cache_ttl: Duration::ZERO,
        reply_within: None,
    }
}
