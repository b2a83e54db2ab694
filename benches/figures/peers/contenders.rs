//! Each program under comparison, set up as its own manual says, against one sshd.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::sshd::Sshd;
use crate::support::{Client, Home, ReservedPort, merged};

pub const HOSTS: usize = 20;

/// What every contender shares.
pub struct Arena {
    pub peers: PathBuf,
    pub sshd: Sshd,
}

pub struct Contender {
    pub name: &'static str,
    way: Way,
    _home: Home,
    _console: Option<ReservedPort>,
}

enum Way {
    Mcp { client: Client, tool: &'static str, arguments: Value },
    Multiplexed { config: PathBuf, socket: PathBuf, _master: Child },
}

pub fn aliases() -> Vec<String> {
    (1..=HOSTS).map(|number| format!("host-{number}")).collect()
}

pub async fn call(client: &Client, tool: &str, arguments: Value) -> String {
    let request = client.request("tools/call", json!({"name": tool, "arguments": arguments}));
    let answer = request.answer_however_late().await;
    assert!(!answer.is_error, "{tool}: {}", answer.text);
    answer.text
}

pub async fn handshake(command: Command) -> Client {
    let client = Client::spawn(command);
    client.initialize("2025-11-25", json!({})).await;
    client.request("tools/list", json!({})).response().await;
    client
}

impl Arena {
    pub async fn start(peers: PathBuf) -> Self {
        let sshd = Sshd::start().await;
        sshd.configure("ForceCommand none\nLogLevel ERROR");
        Self { peers, sshd }
    }

    /// With the audit and the console on.
    pub fn castellan_home(&self) -> (Home, ReservedPort) {
        let (home, port) = (Home::empty().with_console(), ReservedPort::take());
        let ssh = self.sshd.enable(&home, &aliases().join(" "));
        home.write_config(&port.in_config(json!({"local": true, "ssh": ssh, "auditViewer": {}})).to_string());
        (home, port)
    }

    pub fn program(&self, path: &str, home: &Home) -> Command {
        let mut command = Command::new(self.peers.join(path));
        command.current_dir(home.path("")).kill_on_drop(true).env_clear().env("HOME", home.path(""));
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("LC_ALL", "C.UTF-8");
        command
    }

    pub fn execkit_command(&self, home: &Home) -> Command {
        let mut command = self.program("cargo/bin/execkit-mcp", home);
        command.env("EXECKIT_MCP_KEY_DIR", self.sshd.path("")).env("EXECKIT_MCP_KNOWN_HOSTS", home.path("known_hosts"));
        command
    }

    pub fn ssh_mcp_command(&self, home: &Home) -> Command {
        let (port, user, key) = (self.sshd.port(), self.sshd.user(), self.sshd.path("id"));
        let profile = format!(
            "[defaults]\ndefaultProfile = 'dev'\n[[profiles]]\nname = 'dev'\nhost = '127.0.0.1'\nport = {port}\n\
             user = '{user}'\nauth = 'key'\nkeyRef = {key:?}\nrole = 'admin'\napprovalPolicy = 'auto'\n"
        );
        let (folder, file) = (home.path(".config/ssh-mcp"), home.path(".config/ssh-mcp/config.toml"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(&file, profile).unwrap();
        for (path, mode) in [(folder, 0o700), (file, 0o600)] {
            std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
        }
        self.program("npm/node_modules/.bin/ssh-mcp", home)
    }

    /// Minimal facts, pipelining and no interpreter discovery: the fastest that Ansible gets.
    pub fn ansible_command(&self, home: &Home, forks: usize) -> Command {
        self.sshd.enable(home, &aliases().join(" "));
        let mut command = self.program("venv/bin/ansible", home);
        command.args(["all", "-i", &aliases().join(","), "-m", "setup", "-a", "gather_subset=!all"]);
        command.args(["-f", &forks.to_string(), "-e", "ansible_python_interpreter=/usr/bin/python3"]);
        command.env("ANSIBLE_SSH_ARGS", format!("-F {} -o ControlMaster=no", home.path("ssh_config").display()));
        command.env("ANSIBLE_PIPELINING", "1").env("ANSIBLE_REMOTE_TEMP", self.sshd.path("home/ansible"));
        command.stdin(Stdio::null());
        command
    }

    pub async fn castellan(&self, target: &str) -> Contender {
        let (home, port) = self.castellan_home();
        let client = handshake(home.command(&[])).await;
        let way = Way::Mcp { client, tool: "jumpserver_run", arguments: json!({"target": target}) };
        Contender { name: "Castellan", way, _home: home, _console: Some(port) }
    }

    pub async fn execkit(&self, over_ssh: bool) -> Contender {
        let (home, sshd) = (Home::empty(), &self.sshd);
        let client = handshake(self.execkit_command(&home)).await;
        let ssh = json!({"transport": "ssh", "host": "127.0.0.1", "port": sshd.port(), "user": sshd.user(), "key_path": sshd.path("id")});
        let created = call(&client, "session_create", if over_ssh { ssh } else { json!({"transport": "local"}) }).await;
        let arguments = json!({"session_id": created.parse::<Value>().unwrap()["session_id"]});
        Contender {
            name: "execkit-mcp",
            way: Way::Mcp { client, tool: "session_exec", arguments },
            _home: home,
            _console: None,
        }
    }

    pub async fn ssh_mcp(&self, in_session: bool) -> Contender {
        let home = Home::empty();
        let client = handshake(self.ssh_mcp_command(&home)).await;
        if in_session {
            call(&client, "open-session", json!({"name": "bench", "type": "interactive"})).await;
        }
        let (name, arguments) = if in_session {
            ("ssh-mcp, session", json!({"session": "bench"}))
        } else {
            ("ssh-mcp, one-shot", json!({}))
        };
        Contender { name, way: Way::Mcp { client, tool: "run-command", arguments }, _home: home, _console: None }
    }

    pub async fn control_master(&self) -> Contender {
        let home = Home::empty();
        self.sshd.enable(&home, "host-1");
        let (config, socket) = (home.path("ssh_config"), home.path("master"));
        let mut command = ssh(&config, &socket);
        command.args(["-M", "-N", "-o", "PermitLocalCommand=yes", "-o", "LocalCommand=echo ready", "host-1"]);
        let mut master = command.stdout(Stdio::piped()).spawn().unwrap();
        let ready = BufReader::new(master.stdout.take().unwrap()).lines().next_line().await.unwrap();
        assert_eq!(ready.as_deref(), Some("ready"));
        let way = Way::Multiplexed { config, socket, _master: master };
        Contender { name: "OpenSSH ControlMaster", way, _home: home, _console: None }
    }
}

fn ssh(config: &Path, socket: &Path) -> Command {
    let mut command = Command::new("/usr/bin/ssh");
    command.arg("-F").arg(config).arg("-S").arg(socket).env_clear().stdin(Stdio::null()).kill_on_drop(true);
    command
}

impl Contender {
    /// The text that its user gets.
    pub async fn run(&self, command: &str) -> String {
        match &self.way {
            Way::Mcp { client, tool, arguments } => {
                call(client, tool, merged(arguments.clone(), json!({"command": command}))).await
            }
            Way::Multiplexed { config, socket, .. } => {
                String::from_utf8(ssh(config, socket).args(["host-1", command]).output().await.unwrap().stdout).unwrap()
            }
        }
    }

    pub fn server_pid(&self) -> Option<u32> {
        if let Way::Mcp { client, .. } = &self.way { Some(client.pid()) } else { None }
    }
}
