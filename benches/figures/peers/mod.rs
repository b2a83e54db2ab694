//! Castellan beside execkit-mcp, ssh-mcp, OpenSSH and Ansible. Within each measure the contenders take turns, so that
//! whatever else the machine does falls on all alike.

mod chart;
pub mod contenders;

use std::time::Duration;

use serde_json::{Value, json};

use self::chart::Panel;
use self::contenders::{Arena, Contender, HOSTS, aliases, handshake};
use crate::measure::{memory_mib, percentile, timed};
use crate::output::LINE;
use crate::support::Home;

const SCALE: usize = if cfg!(debug_assertions) { 10 } else { 1 };
const ECHOES: usize = 300 / SCALE;
const STARTS: usize = 21_usize.div_ceil(SCALE);
const ROUNDS: usize = 5_usize.div_ceil(SCALE);
const OUTPUT_BYTES: usize = 50_000_000 / SCALE;

pub async fn run() {
    let Some(peers) = std::env::var_os("CASTELLAN_PEERS_DIR") else {
        return println!("skipped: scripts/bench installs the peers");
    };
    let arena = Arena::start(peers.into()).await;
    let local = [arena.castellan("local").await, arena.execkit(false).await];
    let remote = [
        arena.castellan("ssh:host-1").await,
        arena.execkit(true).await,
        arena.control_master().await,
        arena.ssh_mcp(false).await,
        arena.ssh_mcp(true).await,
    ];
    let log = arena.sshd.path("home/big.log");
    let lines = format!("{LINE}\n").repeat(OUTPUT_BYTES / (LINE.len() + 1));
    std::fs::write(&log, lines + "password=hunter2secret\n").unwrap();
    let cat = format!("cat {}", log.display());

    let panels = [
        echo("Warm echo hi, local", &local).await,
        echo("Warm echo hi over SSH", &remote).await,
        output("50 MB of output, local", &local, &cat).await,
        // ssh-mcp keeps only a megabyte or two, so it does not do the same work.
        output("50 MB of output over SSH", &remote[..3], &cat).await,
        facts(&arena).await,
        start(&arena).await,
    ];
    if std::env::var_os("CASTELLAN_UPDATE_DOCS").is_some() {
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.svg"), chart::svg(&panels)).unwrap();
    }
}

/// Prints each median, and how Castellan, which comes first, compares with the fastest of the others.
fn report(title: &'static str, mut rows: Vec<(&'static str, Vec<Duration>, String)>) -> Panel {
    println!("{title}:");
    let mut bars = Vec::new();
    for (name, samples, note) in &mut rows {
        let (median, worst) = (percentile(samples, 50), percentile(samples, 99));
        println!("  {name}: median {median:.2?}, p99 {worst:.2?} of {}{note}", samples.len());
        bars.push((*name, median));
    }
    let (rival, best) = bars[1..].iter().min_by_key(|(_, median)| *median).unwrap();
    println!("  => {:.2} times as fast as {rival}", best.div_duration_f64(bars[0].1));
    Panel { title, bars }
}

async fn echo(title: &'static str, contenders: &[Contender]) -> Panel {
    let mut rows = Vec::from_iter(contenders.iter().map(|contender| (contender.name, Vec::new(), String::new())));
    for round in 0..=ECHOES {
        for (contender, (_, samples, _)) in contenders.iter().zip(&mut rows) {
            let (took, text) = timed(contender.run("echo hi")).await;
            assert!(text.replace("echo hi", "").contains("hi"), "{}: {text}", contender.name);
            samples.extend((round > 0).then_some(took));
        }
    }
    report(title, rows)
}

async fn output(title: &'static str, contenders: &[Contender], command: &str) -> Panel {
    let mut rows = Vec::from_iter(contenders.iter().map(|contender| (contender.name, Vec::new(), String::new())));
    for _ in 0..ROUNDS {
        for (contender, (_, samples, note)) in contenders.iter().zip(&mut rows) {
            let (took, text) = timed(contender.run(command)).await;
            assert!(text.contains("password="), "{} did not show the end of the output", contender.name);
            let peak = contender.server_pid().map(|pid| format!("; peak memory {:.1} MiB", memory_mib(pid, "VmHWM")));
            *note = peak.unwrap_or_default() + if text.contains("hunter2secret") { "; not redacted" } else { "" };
            samples.push(took);
        }
    }
    report(title, rows)
}

/// Whole processes, from their start to their exit, with no connection open beforehand.
async fn facts(arena: &Arena) -> Panel {
    let mut rows =
        Vec::from(["Castellan", "Ansible, 5 forks", "Ansible, 20 forks"].map(|name| (name, Vec::new(), String::new())));
    let targets = Vec::from_iter(aliases().iter().map(|alias| format!("ssh:{alias}")));
    for _ in 0..ROUNDS.min(3) {
        let (home, _console) = arena.castellan_home();
        let (took, output) =
            timed(home.cli(&["call", "--json", "inspect", &json!({"targets": targets}).to_string()])).await;
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(result["reachable"], HOSTS, "{result}");
        rows[0].1.push(took);
        for (row, forks) in [(1, 5), (2, HOSTS)] {
            let home = Home::empty();
            let (took, output) = timed(arena.ansible_command(&home, forks).output()).await;
            let printed = String::from_utf8(output.unwrap().stdout).unwrap();
            assert_eq!(printed.matches("| SUCCESS").count(), HOSTS, "{printed}");
            rows[row].1.push(took);
        }
    }
    report("Facts from 20 SSH hosts, cold", rows)
}

async fn start(arena: &Arena) -> Panel {
    let mut rows = Vec::from(["Castellan", "execkit-mcp", "ssh-mcp"].map(|name| (name, Vec::new(), String::new())));
    let ((own, _console), other) = (arena.castellan_home(), Home::empty());
    for _ in 0..STARTS {
        let commands = [own.command(&[]), arena.execkit_command(&other), arena.ssh_mcp_command(&other)];
        for (command, (_, samples, note)) in commands.into_iter().zip(&mut rows) {
            let (took, client) = timed(handshake(command)).await;
            samples.push(took);
            *note = format!("; idle memory {:.1} MiB", memory_mib(client.pid(), "VmRSS"));
            client.finish().await;
        }
    }
    report("Start to tools/list answered", rows)
}
