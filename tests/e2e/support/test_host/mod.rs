//! A host that a test may change as root: a throwaway overlay on this machine's programs, with its own mounts,
//! processes, name and network. It runs Debian's sshd, sudo and su. `boot.sh` builds it.
//!
//! Its users are `ops`, who logs in, `app`, who has a home and bash, and `svc`, who has neither.
//! A test that uses it is `#[ignore = "needs root"]`.
#![allow(dead_code, reason = "each test uses a few of the options")]

mod builder;
mod network;
mod routes;

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Output, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub use self::builder::{APP_PASSWORD, OPS_PASSWORD, ROOT_PASSWORD, TestHostBuilder};
pub use self::routes::{Access, Route};
use super::relay::Relay;
use super::{PATIENCE, patiently};

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct TestHost {
    name: String,
    /// The way to sshd.
    pub link: Relay,
    namespaces: Namespaces,
    directory: TempDir,
}

/// The `unshare` whose child is the host's first process. That process ends when its input closes, however the test
/// ends, and the kernel then ends all the others.
struct Namespaces(Child);

/// A process, as root on the host sees it.
#[derive(Debug, Clone)]
pub struct Process {
    pub pid: u32,
    /// Its arguments, with spaces between them.
    pub command_line: String,
    /// `NAME=value`, with spaces between them.
    pub environment: String,
}

impl TestHost {
    pub fn builder() -> TestHostBuilder {
        TestHostBuilder::default()
    }

    /// With the builder's defaults.
    pub async fn start(name: &str) -> Self {
        Self::builder().hostname(name).start().await
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs a bash script as root, which must succeed in every command, and gives its output.
    /// What it leaves running must have its output redirected.
    pub async fn run(&self, script: &str) -> String {
        String::from_utf8(succeeded(script, self.try_run(script).await)).unwrap()
    }

    /// The same for a script that may fail.
    pub async fn try_run(&self, script: &str) -> Output {
        self.as_root(&["bash", "-ec", script], b"").await
    }

    pub async fn read(&self, path: &str) -> String {
        String::from_utf8(self.read_bytes(path).await).unwrap()
    }

    pub async fn read_bytes(&self, path: &str) -> Vec<u8> {
        succeeded(path, self.as_root(&["cat", "--", path], b"").await)
    }

    /// Makes the folders above it too. A new file is root's, with mode 644; an old one keeps its owner and mode.
    pub async fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let script = r#"umask 022; mkdir -p "$(dirname "$0")"; cat >"$0""#;
        succeeded(path, self.as_root(&["sh", "-ec", script, path], contents.as_ref()).await);
    }

    /// The path by which this machine reaches `path` on the host. An absolute link in it would lead astray.
    pub fn outside(&self, path: &str) -> PathBuf {
        self.namespaces.path(&format!("root{path}"))
    }

    /// Every running process. Listing them starts none. An idle host has two: its first process and sshd.
    pub fn processes(&self) -> Vec<Process> {
        let read_process = |entry: fs::DirEntry| {
            let words = |name: &str| {
                let bytes = fs::read(entry.path().join(name)).unwrap_or_default();
                String::from_utf8_lossy(&bytes).replace('\0', " ").trim_end().to_owned()
            };
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let process = Process { pid, command_line: words("cmdline"), environment: words("environ") };
            // One that has ended has no command line.
            (!process.command_line.is_empty()).then_some(process)
        };
        fs::read_dir(self.namespaces.path("root/proc")).unwrap().flatten().filter_map(read_process).collect()
    }

    /// A command line of this machine that runs `words` on the host, as root.
    pub fn argv(&self, words: &[&str]) -> Vec<String> {
        let mut argv = vec!["nsenter".to_owned()];
        for (option, file) in
            [("mount", "mnt"), ("pid", "pid_for_children"), ("uts", "uts"), ("net", "net"), ("ipc", "ipc")]
        {
            argv.push(format!("--{option}={}", self.namespaces.path("ns").join(file).display()));
        }
        argv.push("/opt/test-host/enter".to_owned());
        argv.extend(words.iter().map(ToString::to_string));
        argv
    }

    async fn as_root(&self, words: &[&str], input: &[u8]) -> Output {
        let argv = self.argv(words);
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).env_clear().envs([("PATH", PATH), ("HOME", "/root"), ("LANG", "C.UTF-8")]);
        // In a group of its own, a `kill 0` on the host cannot reach the test.
        command.process_group(0).kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // If the program does not take its input, its exit status says why.
        let feed = async move { stdin.write_all(input).await };
        let (_, output) = tokio::join!(feed, patiently("a program on a test host", child.wait_with_output()));
        output.unwrap()
    }
}

fn succeeded(what: &str, output: Output) -> Vec<u8> {
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{what}: {}\n{}{errors}", output.status, String::from_utf8_lossy(&output.stdout));
    output.stdout
}

impl Namespaces {
    fn path(&self, relative: &str) -> PathBuf {
        format!("/proc/{}/{relative}", self.0.id()).into()
    }
}

impl Drop for Namespaces {
    /// Returns once every process of the host has ended.
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let deadline = Instant::now() + PATIENCE;
        while matches!(self.0.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
