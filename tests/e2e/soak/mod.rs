//! Many conversations on one shared server while links drop, actors panic and the console reconnects. Afterwards
//! every result is held against what the bastion recorded, the marks on the hosts and the audit log.
//!
//! `scripts/soak` runs these same tests with larger numbers.

mod agent;
mod claim;
mod evidence;
mod faults;
mod world;

use futures::future::join_all;

use self::agent::Agent;
use self::world::{Server, World};
use crate::support::Home;
use crate::support::shared::{Daemon, with_tokens};

/// Each has conversations of its own and ends them, so that what is left after each can be compared.
const ROUNDS: u64 = 10;
const WARM_UP_ROUNDS: usize = 3;
/// With fewer, memory is only reported: it has not settled yet.
const CALLS_TO_JUDGE_MEMORY: u64 = 5_000;

struct Plan {
    seed: u64,
    conversations: u64,
    calls: u64,
}

impl Plan {
    fn from_environment() -> Self {
        let number = |name: &str, default| match std::env::var(format!("CASTELLAN_SOAK_{name}")) {
            Ok(text) => text.parse().unwrap_or_else(|_| panic!("CASTELLAN_SOAK_{name} must be a whole number")),
            Err(_) => default,
        };
        Self { seed: number("SEED", 1), conversations: number("CONVERSATIONS", 4).max(1), calls: number("CALLS", 400) }
    }
}

async fn soak(server: Server) {
    let plan = Plan::from_environment();
    println!("seed {}: {} calls in {} conversations at a time, {server:?}", plan.seed, plan.calls, plan.conversations);
    let world = World::start(server, &plan).await;
    let (mut memory, mut descriptors) = (Vec::new(), None);
    for round in 0..ROUNDS {
        let until = plan.calls * (round + 1) / ROUNDS;
        let numbers = (0..plan.conversations).map(|index| round * plan.conversations + index);
        let agents = numbers.map(async |number| Agent::join(&world, plan.seed, number).await.work_until(until).await);
        tokio::select! {
            _ = join_all(agents) => {}
            () = world.watch_console() => {}
        }
        let open = world.come_to_rest(descriptors).await;
        descriptors.get_or_insert(open);
        memory.push(world.memory_mib());
        println!("round {}: {} calls, {open} descriptors, {:.1} MiB", round + 1, world.calls.get(), world.memory_mib());
    }
    evidence::judge(world).await;

    if plan.calls >= CALLS_TO_JUDGE_MEMORY {
        let peak = |rounds: &[f64]| rounds.iter().copied().fold(0.0, f64::max);
        let (warm, later) = (peak(&memory[..WARM_UP_ROUNDS]), peak(&memory[WARM_UP_ROUNDS..]));
        assert!(later <= warm * 1.15 + 4.0, "memory grew from {warm:.1} MiB after the warm-up to {later:.1} MiB");
    }
}

#[tokio::test]
async fn the_promises_hold_while_links_drop() {
    soak(Server::Shipped).await;
}

#[tokio::test]
async fn the_promises_hold_while_actors_panic_too() {
    match faults::is_the_server() {
        true => faults::serve_and_panic_when_signalled().await,
        false => soak(Server::WithPanics).await,
    }
}

#[tokio::test]
async fn roots_own_failure_ends_the_server_with_a_message() {
    let home = Home::empty().with_token_variables();
    home.write_config(&with_tokens(serde_json::json!({})).to_string());
    let daemon = Daemon::spawn(faults::panicking_server(&home, &Plan::from_environment())).await;
    let (status, log) = daemon.signal_and_wait(rustix::process::Signal::USR2).await;
    assert!(
        !status.success() && log.contains("injected by a test") && log.contains("supervision tree has failed"),
        "{log}"
    );
}

#[test]
fn nothing_in_the_program_injects_a_panic() {
    fn calls_it(path: &std::path::Path) -> bool {
        match std::fs::read_dir(path) {
            Ok(entries) => entries.into_iter().any(|entry| calls_it(&entry.unwrap().path())),
            Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains("inject_panic"),
        }
    }
    assert!(!calls_it(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src")));
}
