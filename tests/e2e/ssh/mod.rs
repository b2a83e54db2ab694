//! Plain SSH, against OpenSSH.

mod algorithms;
mod configuration;
mod connections;
mod drops;
mod host_keys;
mod listing;
mod logins;

use serde_json::{Value, json};

use crate::support::sshd::Sshd;
use crate::support::{Answer, Client, Home, merged, unguarded};

/// A server, and a user whose SSH configuration has it as `web`.
struct Site {
    sshd: Sshd,
    home: Home,
}

impl Site {
    async fn start() -> Self {
        Self::around(Sshd::start().await)
    }

    fn around(sshd: Sshd) -> Self {
        let site = Self { sshd, home: Home::empty() };
        site.configure(json!({}));
        site.web("");
        site
    }

    /// Castellan's `ssh` keys, besides those that enable every alias.
    fn configure(&self, ssh: Value) {
        let ssh = merged(json!({"hosts": ["*"], "configFile": self.home.path("ssh_config")}), ssh);
        self.home.write_config(&merged(unguarded(), json!({"ssh": ssh})).to_string());
    }

    fn ssh_config(&self, text: &str) {
        std::fs::write(self.home.path("ssh_config"), text).unwrap();
    }

    fn web(&self, lines: &str) {
        self.ssh_config(&self.sshd.host_block("web", lines));
    }

    fn set(&mut self, variable: &str, value: &str) {
        self.home.env.push((variable.into(), value.into()));
    }

    /// A new process's first command on `web`.
    async fn visit(&self) -> Answer {
        self.home.serve().await.run("ssh:web", "true").await
    }

    fn logged(&self, words: &str) -> usize {
        self.sshd.read("log").matches(words).count()
    }
}

/// Runs a command on `alias`, and checks that it was `sshd` that ran it.
async fn assert_reaches(client: &Client, alias: &str, sshd: &Sshd) {
    let answer = client.run(&format!("ssh:{alias}"), "echo $HOME").await.ok();
    assert_eq!(answer.output().trim_end(), sshd.path("home").to_str().unwrap());
}

#[track_caller]
fn assert_says(answer: &Answer, phrases: &[&str]) {
    for phrase in phrases {
        assert!(answer.text.contains(phrase), "no {phrase:?} in {}", answer.text);
    }
}
