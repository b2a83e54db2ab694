//! Starts the binary in a throwaway home with a cleared environment.

mod api;
mod browser;
mod client;
pub mod harnesses;
pub mod held_login;
pub mod holding;
pub mod keyring;
pub mod model;
pub mod relay;
pub mod shared;
pub mod sshd;
mod terminal;
#[cfg(target_os = "linux")]
pub mod test_host;

use std::path::PathBuf;
use std::process::Output;
use std::time::Duration;

pub use browser::{Browser, ReservedPort};
use castellan_lab::{Asset, Lab, LabBuilder};
pub use client::{Answer, Client, Pending};
use serde_json::{Value, json};
use tempfile::TempDir;
pub use terminal::{Person, at_terminal, at_terminal_of, at_terminal_until, at_terminal_while};

/// Only a hang takes this long. No test measures time.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// `CASTELLAN_PROGRAM` names another build, so that a benchmark can compare two.
fn castellan() -> String {
    std::env::var("CASTELLAN_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_castellan").into())
}

pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// For a change that nothing announces.
pub async fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let holds = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    patiently(what, holds).await;
}

/// `web-1` and `web-2`.
pub fn two_hosts() -> LabBuilder {
    Lab::builder().assets([Asset::new("web-1", "203.0.113.1"), Asset::new("web-2", "203.0.113.2")])
}

/// Settings under which anything runs, for tests that are not about the gate.
pub fn unguarded() -> Value {
    json!({"permissionMode": "FULL_ACCESS", "approval": "confirm"})
}

pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// One user's home directory, configuration and data, which any number of processes can share.
pub struct Home {
    directory: TempDir,
    pub env: Vec<(String, String)>,
}

impl Home {
    /// With nothing configured.
    pub fn empty() -> Self {
        Self { directory: TempDir::new().unwrap(), env: Vec::new() }
    }

    pub fn with_lab(lab: &Lab, config: Value) -> Self {
        let mut home = Self::empty();
        let base = json!({"host": "127.0.0.1", "port": lab.port(), "username": lab.username(), "auditViewer": {"enabled": false}});
        home.write_config(&merged(base, config).to_string());
        home.env.push(("JUMPSERVER_PASSWORD".into(), lab.password().into()));
        home
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    pub fn write_config(&self, text: &str) {
        std::fs::create_dir_all(self.path(".config/castellan")).unwrap();
        std::fs::write(self.path(".config/castellan/config.json"), text).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> tokio::process::Command {
        self.program(&castellan(), arguments)
    }

    /// The same, started by a shell after it has run `ulimit`.
    pub fn command_under(&self, ulimit: &str, arguments: &[&str]) -> tokio::process::Command {
        let script = format!("set -e; {ulimit}; exec \"$0\" \"$@\"");
        self.program("/bin/sh", &[&["-c", &script, &castellan()], arguments].concat())
    }

    pub fn program(&self, program: &str, arguments: &[&str]) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).current_dir(self.directory.path()).kill_on_drop(true).env_clear();
        command.env("HOME", self.directory.path()).env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command.env("JUMPSERVER_MCP_SESSION", "test").env("XDG_CONFIG_HOME", self.path(".config"));
        // The default port is the user's own, so a test that wants the console turns it on with a free one.
        command.env("CASTELLAN_CONSOLE", "false");
        // So is the desktop.
        command.env("CASTELLAN_NOTIFY_DESKTOP", "false");
        // So are the harnesses' default programs and ports.
        command.envs(["OPENCODE", "CLAUDE", "CODEX", "ZCODE"].map(|name| (format!("ENABLE_{name}"), "false")));
        command.env("CASTELLAN_DATA_DIR", self.path("data")).envs(self.env.clone());
        command
    }

    pub async fn cli(&self, arguments: &[&str]) -> Output {
        patiently("the command line", self.command(arguments).output()).await.unwrap()
    }

    /// A server, past the handshake of a 2025-11-25 client with no dialog.
    pub async fn serve(&self) -> Client {
        let client = Client::spawn(self.command(&[]));
        client.initialize("2025-11-25", json!({})).await;
        client
    }

    pub fn audit(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.path("data/audit.jsonl")).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A lab, a home that points at it, and a client.
pub struct Scene {
    pub client: Client,
    pub home: Home,
    pub lab: Lab,
}

impl Scene {
    pub async fn start(lab: LabBuilder, config: Value) -> Self {
        let lab = lab.start().await.unwrap();
        let home = Home::with_lab(&lab, config);
        Self { client: home.serve().await, home, lab }
    }

    pub async fn until(&self, what: &str, condition: impl FnMut(&Lab) -> bool) {
        patiently(what, self.lab.wait_until(condition)).await;
    }
}

impl std::ops::Deref for Scene {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// Set by `scripts/test`. A test that passes with bash alone then also tries other shells and sshd.
/// One that cannot do without them is `#[ignore]`d instead.
pub fn full_tier() -> bool {
    std::env::var_os("CASTELLAN_FULL_TESTS").is_some()
}
