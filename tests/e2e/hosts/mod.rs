//! Hosts as people really set them up, each tried through the lab bastion and over real sshd.

mod bastion;
mod logins;
mod multiplexers;
mod output;
mod prompts;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use castellan_lab::{Asset, Lab};
use serde_json::json;

use crate::support::sshd::Sshd;
use crate::support::{Answer, Client, Home, full_tier, merged, unguarded};

/// An account's shell and files.
#[derive(Clone)]
struct Account {
    shell: &'static str,
    /// What its interactive shells run at their start.
    rc: String,
    files: Vec<(&'static str, Vec<u8>)>,
}

fn bash(rc: &str) -> Account {
    Account { shell: "bash", rc: rc.to_owned(), files: Vec::new() }
}

fn shell(shell: &'static str, rc: &str) -> Account {
    Account { shell, ..bash(rc) }
}

#[expect(dead_code, reason = "each serves until it is dropped")]
enum Server {
    Lab(Lab),
    Sshd(Sshd),
}

struct Host {
    client: Client,
    target: &'static str,
    /// The account's home directory.
    directory: PathBuf,
    server: Server,
    _home: Home,
}

impl Account {
    /// Executable, so that one in `bin/` is a program.
    fn file(mut self, path: &'static str, contents: impl AsRef<[u8]>) -> Self {
        self.files.push((path, contents.as_ref().to_vec()));
        self
    }

    /// The same account on each route. Without the full tier there is no sshd.
    async fn hosts(&self) -> Vec<Host> {
        let mut hosts = vec![self.behind_bastion().await];
        if full_tier() {
            hosts.push(self.over_ssh("").await);
        }
        hosts
    }

    async fn behind_bastion(&self) -> Host {
        let asset = Asset::new("web", "203.0.113.1").shell([self.shell]).rc(". ~/.rc");
        let lab = Lab::builder().asset(asset).start().await.unwrap();
        let home = Home::with_lab(&lab, Self::settings());
        self.start(home, "web", lab.home("web"), Server::Lab(lab)).await
    }

    /// `lines` are added to the server's configuration.
    async fn over_ssh(&self, lines: &str) -> Host {
        let (sshd, home) = (Sshd::start().await, Home::empty());
        // The test's user has a login shell of its own, so the server is told which to start.
        let login = format!("ENV=$HOME/.rc exec {}", self.shell);
        let either =
            format!("if [ -n \"$SSH_ORIGINAL_COMMAND\" ]; then eval \"$SSH_ORIGINAL_COMMAND\"; else {login}; fi");
        sshd.configure(&format!("{lines}\nForceCommand cd && export LANG=C.UTF-8 && {either}"));
        home.write_config(&merged(Self::settings(), json!({"ssh": sshd.enable(&home, "web")})).to_string());
        self.start(home, "ssh:web", sshd.path("home"), Server::Sshd(sshd)).await
    }

    /// No refusal may depend on these limits: a test gives up long before them.
    fn settings() -> serde_json::Value {
        merged(unguarded(), json!({"enterTimeout": 300, "commandTimeout": 300, "replyWithin": 0}))
    }

    async fn start(&self, home: Home, target: &'static str, directory: PathBuf, server: Server) -> Host {
        let start_up = [
            (".rc", format!("PATH=$HOME/bin:$PATH\n{}\n", self.rc)),
            (".bashrc", "case $- in *i*) . ~/.rc;; esac\n".to_owned()),
            (".zshrc", ". ~/.rc\n".to_owned()),
        ];
        let start_up = start_up.map(|(path, text)| (path, text.into_bytes()));
        for (path, contents) in start_up.iter().chain(&self.files) {
            let path = directory.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, contents).unwrap();
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
        }
        Host { client: home.serve().await, target, directory, server, _home: home }
    }
}

impl Host {
    async fn run(&self, command: &str) -> Answer {
        self.client.run(self.target, command).await
    }

    /// Runs a command that must succeed, and gives its output.
    async fn output(&self, command: &str) -> String {
        self.run(command).await.ok().output().to_owned()
    }

    /// Empty if there is no such file.
    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.directory.join(path)).unwrap_or_default()
    }

    fn has(&self, path: &str) -> bool {
        self.directory.join(path).exists()
    }

    /// What any usable shell must do.
    async fn works(&self, case: &str) {
        let case = format!("{case} on {}", self.target);
        for (command, status, output) in [
            ("echo a", 0, "a\n"),
            ("kept=yes; printf b; (exit 3)", 3, "b"),
            ("echo $(echo c)\necho \"(d!)\"", 0, "c\n(d!)\n"),
            ("echo $kept", 0, "yes\n"),
        ] {
            let answer = self.run(command).await;
            let got = (&answer["exitCode"], &answer["output"]);
            assert_eq!(got, (&json!(status), &json!(output)), "{case}: {command}\n{}", answer.text);
        }
    }
}

/// Tries each account on each route, a few at a time.
async fn all_work(accounts: impl IntoIterator<Item = Account>) {
    let accounts: Vec<Account> = accounts.into_iter().collect();
    for some in accounts.chunks(4) {
        futures::future::join_all(some.iter().map(async |account| {
            for host in account.hosts().await {
                host.works(&format!("{} with `{}`", account.shell, account.rc)).await;
            }
        }))
        .await;
    }
}
