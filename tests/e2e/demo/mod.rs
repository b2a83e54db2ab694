//! The demo: its tour, its simulated hosts, and the manual's worked incident on them.

mod hosts;
mod incident;
mod tour;

use serde_json::{Value, json};

use crate::support::{Answer, Client, Home};

async fn serve(home: &Home, flags: &[&str]) -> Client {
    let client = Client::spawn(home.command(flags));
    client.initialize("2025-11-25", json!({})).await;
    client
}

async fn call(client: &Client, tool: &str, arguments: Value) -> Answer {
    client.request("tools/call", json!({"name": tool, "arguments": arguments})).answer().await
}

/// Fails if `shown` holds a fact of the machine that the tests run on. A fact that the shop has too proves nothing.
fn assert_nothing_of_this_machine(shown: &str, home: &Home) {
    let file = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    let names = rustix::system::uname();
    let mut facts = Vec::from([names.nodename(), names.release()].map(|name| name.to_string_lossy().into_owned()));
    facts.push(castellan_system::user::name().to_owned());
    facts.push(home.path("").file_name().unwrap().to_string_lossy().into_owned());
    facts.extend(["castellan-demo-", "castellan-lab-", env!("CARGO_MANIFEST_DIR")].map(str::to_owned));
    facts.extend(file("/etc/machine-id").lines().map(str::to_owned));
    let system = file("/etc/os-release");
    facts.extend(system.lines().filter_map(|line| line.strip_prefix("PRETTY_NAME=")).map(|name| name.replace('"', "")));
    let memory = file("/proc/meminfo").split_whitespace().nth(1).and_then(|kibibytes| kibibytes.parse::<u64>().ok());
    facts.extend(memory.into_iter().flat_map(|kibibytes| [kibibytes, kibibytes / 1024]).map(|size| size.to_string()));
    facts.extend(file("/etc/passwd").lines().filter(|line| !line.starts_with("root:")).map(str::to_owned));
    facts.extend(file("/proc/self/mountinfo").lines().map(str::to_owned));
    facts.retain(|fact| !["", "root", "ops", "deploy", "localhost", "demo", "shop", "7950"].contains(&fact.as_str()));
    assert!(facts.len() > 4, "{facts:?}");
    for fact in facts {
        let stands_alone = |(at, _): (usize, &str)| {
            let is_word = |c: char| c.is_alphanumeric() && !fact.ends_with('-');
            !shown[..at].ends_with(is_word) && !shown[at + fact.len()..].starts_with(is_word)
        };
        assert!(!shown.match_indices(&fact).any(stands_alone), "{fact} is in {shown}");
    }
}
