//! Debian's real sshd on a loopback port, with its own keys and a throwaway home for its shells.
//!
//! The test owns the port and starts `sshd -i` for each connection. So no port is raced for, every process is the
//! test's own child, and a change to the server's files applies to the next connection.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::process::Child;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;

use super::Home;

const SSHD: &str = "/usr/sbin/sshd";

/// Needs openssh-server and openssh-client, so a test that uses it is `#[ignore = "needs sshd"]`.
pub struct Sshd {
    directory: TempDir,
    port: u16,
    user: String,
    connections: Arc<Mutex<Vec<Child>>>,
    listener: JoinHandle<()>,
}

impl Sshd {
    /// Takes the key `id`, and presents the key `host`, which `known_hosts` lists.
    pub async fn start() -> Self {
        // sshd gives each terminal to the group `tty`, if there is one. An ordinary user cannot, and needs to only
        // where terminals do not start out in it, as in some containers.
        let mounts = fs::read_to_string("/proc/mounts").unwrap_or_default();
        let is_ungrouped =
            mounts.lines().rfind(|line| line.contains(" /dev/pts ")).is_some_and(|line| !line.contains("gid="));
        if is_ungrouped && !rustix::process::geteuid().is_root() {
            let without_groups = "mount --bind /dev/null /etc/group && exec \"$@\"";
            return Self::start_under(&["unshare", "-cm", "--keep-caps", "sh", "-c", without_groups, "sh"]).await;
        }
        Self::start_under(&[]).await
    }

    /// `wrapper` is a command that runs its further arguments, in the server's directory.
    pub async fn start_under(wrapper: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        if rustix::process::geteuid().is_root() {
            // As root, sshd insists on the empty directory that its service unit would create.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let (config, log) = (directory.path().join("sshd_config"), directory.path().join("log"));
        let server = [SSHD, "-i", "-f", config.to_str().unwrap(), "-E", log.to_str().unwrap()];
        let words = wrapper.iter().chain(&server).map(ToString::to_string).collect();
        let connections = Arc::<Mutex<_>>::default();
        let listener = tokio::spawn(serve(listener, words, directory.path().to_owned(), Arc::clone(&connections)));
        let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap().trim().into();
        let sshd = Self { directory, port, user, connections, listener };
        fs::create_dir(sshd.path("home")).unwrap();
        sshd.write("authorized_keys", &sshd.new_key("id", &[]));
        sshd.write("known_hosts", &format!("[127.0.0.1]:{port} {}", sshd.new_key("host", &[])));
        sshd.configure("");
        sshd
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    /// `home` is where shells start, and `log` is the server's.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `$DIR` stands for the server's directory.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), self.expand(text)).unwrap();
    }

    /// Lines of sshd_config that win over the defaults, from the next connection on.
    pub fn configure(&self, lines: &str) {
        let shell = "ForceCommand cd && exec bash --noprofile --norc";
        let defaults = "HostKey $DIR/host\nAuthorizedKeysFile $DIR/authorized_keys\nStrictModes no\nUsePAM no\n\
                        PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitRootLogin yes\n\
                        PermitUserRC no\nPrintMotd no\nPrintLastLog no\nMaxSessions 64\nLogLevel VERBOSE\n\
                        SetEnv HOME=$DIR/home ZDOTDIR=$DIR/home HISTFILE=/dev/null";
        self.write("sshd_config", &format!("{lines}\n{shell}\n{defaults}\n"));
    }

    pub fn keygen(&self, arguments: &[&str]) {
        let mut keygen = Command::new("ssh-keygen");
        let output = keygen.arg("-q").args(arguments).current_dir(self.path("")).stdin(Stdio::null()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Makes or replaces a key, Ed25519 without a passphrase unless `options` differ, and gives its public line.
    pub fn new_key(&self, name: &str, options: &[&str]) -> String {
        let _ = fs::remove_file(self.path(name));
        self.keygen(&[&["-t", "ed25519", "-N", "", "-C", "test", "-f", name], options].concat());
        self.read(&format!("{name}.pub"))
    }

    /// A `Host` block for `aliases` that leads here and names no file of the real user's. `lines` win over its own.
    pub fn host_block(&self, aliases: &str, lines: &str) -> String {
        let identity = if lines.contains("IdentityFile") { "" } else { "IdentityFile $DIR/id\n" };
        let (port, user) = (self.port, &self.user);
        self.expand(&format!(
            "Host {aliases}\n{lines}\nHostName 127.0.0.1\nPort {port}\nUser {user}\n{identity}\
             UserKnownHostsFile $DIR/known_hosts\nGlobalKnownHostsFile /dev/null\n"
        ))
    }

    /// Writes an SSH configuration with `aliases` (separated by spaces) into `home`. Gives the value of the key `ssh`.
    pub fn enable(&self, home: &Home, aliases: &str) -> serde_json::Value {
        fs::write(home.path("ssh_config"), self.host_block(aliases, "")).unwrap();
        serde_json::json!({"hosts": ["*"], "configFile": home.path("ssh_config")})
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.lock().unwrap().len()
    }

    /// Kills the processes that serve every open connection. New connections are still served.
    pub fn kill(&self) {
        for connection in self.connections.lock().unwrap().iter_mut() {
            let is_running = matches!(connection.try_wait(), Ok(None));
            let leader = connection.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()));
            if let Some(leader) = leader.filter(|_| is_running) {
                let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
            }
        }
    }

    fn expand(&self, text: &str) -> String {
        text.replace("$DIR", self.directory.path().to_str().unwrap())
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.listener.abort();
        self.kill();
    }
}

async fn serve(listener: TcpListener, words: Vec<String>, directory: PathBuf, connections: Arc<Mutex<Vec<Child>>>) {
    let mut child_ended = signal(SignalKind::child()).unwrap();
    loop {
        let stream = tokio::select! {
            Ok((stream, _)) = listener.accept() => stream,
            // As a real sshd does. A survey of this machine would otherwise find zombies.
            _ = child_ended.recv() => {
                connections.lock().unwrap().iter_mut().for_each(|connection| drop(connection.try_wait()));
                continue;
            }
        };
        stream.set_nodelay(true).unwrap();
        let stream = stream.into_std().unwrap();
        stream.set_nonblocking(false).unwrap();
        let (input, output) = (OwnedFd::from(stream.try_clone().unwrap()), OwnedFd::from(stream));
        let mut command = tokio::process::Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&directory).env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
        connections.lock().unwrap().push(command.stdin(input).stdout(output).stderr(Stdio::null()).spawn().unwrap());
    }
}
