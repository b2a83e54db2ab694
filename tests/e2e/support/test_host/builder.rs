//! A test host's options, and its start.

use std::fs::{self, File};
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpSocket;
use tokio::process::ChildStdout;

use super::{Namespaces, PATH, TestHost, succeeded};
use crate::support::relay::Relay;
use crate::support::{castellan, patiently};

pub const OPS_PASSWORD: &str = "walnut-Harbour-41";
pub const APP_PASSWORD: &str = "copper-Meadow-52";
pub const ROOT_PASSWORD: &str = "violet-Anchor-63";

const CHINESE_FILES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/zh_CN");
const UNSHARE: [&str; 7] = ["--mount", "--pid", "--uts", "--net", "--ipc", "--fork", "--kill-child"];

#[derive(Clone)]
pub struct TestHostBuilder {
    hostname: String,
    login_shell: String,
    sudoers: String,
    ops_password: String,
    app_password: String,
    root_password: String,
    is_chinese: bool,
    round_trip: Duration,
}

impl Default for TestHostBuilder {
    fn default() -> Self {
        Self {
            hostname: "app-1".into(),
            login_shell: "/bin/bash".into(),
            sudoers: "ops ALL=(ALL:ALL) ALL".into(),
            ops_password: OPS_PASSWORD.into(),
            app_password: APP_PASSWORD.into(),
            root_password: ROOT_PASSWORD.into(),
            is_chinese: false,
            round_trip: Duration::ZERO,
        }
    }
}

impl TestHostBuilder {
    /// Also its SSH alias, spawn name and asset name.
    pub fn hostname(self, name: &str) -> Self {
        Self { hostname: name.into(), ..self }
    }

    /// That of `ops`: `bash`, `dash`, `zsh`, `ksh`, `fish`, `tcsh`, or `ash` for BusyBox.
    pub fn login_shell(self, name: &str) -> Self {
        Self { login_shell: format!("/bin/{name}"), ..self }
    }

    /// What follows Debian's `Defaults` and root's own line. By default `ops` may do everything, with a password.
    pub fn sudoers(self, text: &str) -> Self {
        Self { sudoers: text.into(), ..self }
    }

    pub fn ops_password(self, password: &str) -> Self {
        Self { ops_password: password.into(), ..self }
    }

    pub fn app_password(self, password: &str) -> Self {
        Self { app_password: password.into(), ..self }
    }

    pub fn root_password(self, password: &str) -> Self {
        Self { root_password: password.into(), ..self }
    }

    /// Logins get `LANG=zh_CN.UTF-8` in place of `C.UTF-8`, and sudo, su, bash and coreutils answer in Chinese.
    pub fn chinese(self) -> Self {
        Self { is_chinese: true, ..self }
    }

    /// Delays the link to sshd. The bastion's link has a setting of its own.
    pub fn round_trip(self, round_trip: Duration) -> Self {
        Self { round_trip, ..self }
    }

    pub async fn start(self) -> TestHost {
        let directory = TempDir::new().unwrap();
        fs::create_dir(directory.path().join("layers")).unwrap();
        fs::create_dir(directory.path().join("shared")).unwrap();
        let mut command = Command::new("unshare");
        command.args(UNSHARE).args(["bash", "--norc", "-c", include_str!("boot.sh")]).current_dir("/").env_clear();
        command.env("PATH", PATH).env("DIRECTORY", directory.path()).env("CASTELLAN", castellan());
        command.env("NAME", &self.hostname).env("LOGIN_SHELL", self.login_shell).env("SUDOERS", self.sudoers);
        command.env("OPS_PASSWORD", self.ops_password).env("APP_PASSWORD", self.app_password);
        command.env("ROOT_PASSWORD", self.root_password);
        if self.is_chinese {
            fetch_chinese_files().await;
            command.env("LOCALE", "zh_CN.UTF-8").env("LOCALE_FILES", CHINESE_FILES);
        } else {
            command.env("LOCALE", "C.UTF-8").env("LOCALE_FILES", "");
        }
        let errors = directory.path().join("errors");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&errors).unwrap());
        let mut namespaces = Namespaces(command.process_group(0).spawn().unwrap());

        let mut output = BufReader::new(ChildStdout::from_std(namespaces.0.stdout.take().unwrap()).unwrap());
        let mut line = String::new();
        patiently("a test host", output.read_line(&mut line)).await.unwrap();
        assert_eq!(line, "ready\n", "the test host did not start: {}", fs::read_to_string(errors).unwrap());

        let network = File::open(namespaces.path("ns/net")).unwrap();
        let connect = move || {
            let socket = socket_in(&network);
            async move { socket?.connect((Ipv4Addr::LOCALHOST, 22).into()).await }
        };
        TestHost { name: self.hostname, link: Relay::start(self.round_trip, connect).await, namespaces, directory }
    }
}

/// `scripts/test` has done this already, unless the test was started by hand.
async fn fetch_chinese_files() {
    let mut script = tokio::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/chinese-locale"));
    succeeded("scripts/chinese-locale", script.arg(CHINESE_FILES).output().await.unwrap());
}

/// A socket stays in the network where it was made, so only a short-lived thread needs to go there.
fn socket_in(network: &File) -> io::Result<TcpSocket> {
    let open = || {
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        TcpSocket::new_v4()
    };
    std::thread::scope(|scope| scope.spawn(open).join().unwrap())
}
