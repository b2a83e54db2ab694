//! Each program's way of running a command on named hosts. None has a connection until its first command.

use std::collections::HashMap;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::Command;

use super::site::Site;
use super::tools;
use crate::peers::contenders::{Arena, call, handshake};
use crate::support::{Client, Home, ReservedPort};

/// Ansible's default of 5 would take minutes for 100 hosts.
pub const ANSIBLE_FORKS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Castellan,
    CastellanThroughBastion,
    Execkit,
    ControlMaster,
    Clush,
    Ansible,
}

impl Program {
    pub const ALL: [Self; 6] = [
        Self::Castellan,
        Self::CastellanThroughBastion,
        Self::Execkit,
        Self::ControlMaster,
        Self::Clush,
        Self::Ansible,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Castellan => "Castellan",
            Self::CastellanThroughBastion => "Castellan, through the bastion",
            Self::Execkit => "execkit-mcp",
            Self::ControlMaster => "OpenSSH ControlMaster",
            Self::Clush => "clush",
            Self::Ansible => "Ansible",
        }
    }
}

pub struct Contender<'a> {
    pub program: Program,
    site: &'a Site,
    /// For the MCP servers.
    client: Option<Client>,
    /// execkit's, by host.
    sessions: HashMap<String, Value>,
    home: Home,
    _console: ReservedPort,
}

impl<'a> Contender<'a> {
    /// Castellan has its default settings, with the audit and the console on.
    pub async fn start(program: Program, site: &'a Site) -> Self {
        let mut home = Home::empty().with_console();
        let console = ReservedPort::take();
        let ssh_config = site.ssh_config(&home);
        let server = match program {
            Program::Castellan => {
                let config = json!({"ssh": {"hosts": ["*"], "configFile": ssh_config}, "auditViewer": {}});
                home.write_config(&console.in_config(config).to_string());
                Some(home.command(&tools::FLAGS))
            }
            Program::CastellanThroughBastion => {
                let lab = &site.lab;
                let config =
                    json!({"host": "127.0.0.1", "port": lab.port(), "username": lab.username(), "auditViewer": {}});
                home.write_config(&console.in_config(config).to_string());
                home.env.push(("JUMPSERVER_PASSWORD".into(), lab.password().into()));
                Some(home.command(&tools::FLAGS))
            }
            Program::Execkit => Some(site.arena.execkit_command(&home)),
            Program::ControlMaster | Program::Clush | Program::Ansible => None,
        };
        let client = match server {
            Some(command) => Some(handshake(command).await),
            None => None,
        };
        Self { program, site, client, sessions: HashMap::new(), home, _console: console }
    }

    /// Each host's output. Only Castellan, clush and Ansible take several hosts.
    pub async fn run(&mut self, hosts: &[String], command: &str) -> Vec<String> {
        match self.program {
            Program::Castellan | Program::CastellanThroughBastion => tools::run(self.client(), hosts, command).await,
            Program::Execkit => vec![self.execkit(&hosts[0], command).await],
            Program::ControlMaster => vec![self.control_master(&hosts[0], command).await],
            Program::Clush => self.clush(hosts, command).await,
            Program::Ansible => self.ansible(hosts, command).await,
        }
    }

    /// For Castellan only.
    pub async fn inspect(&self, hosts: &[String], profile: Option<&str>) {
        tools::inspect(self.client(), hosts, profile).await;
    }

    fn client(&self) -> &Client {
        self.client.as_ref().unwrap()
    }

    /// `ssh` finds its own file by the account's home, so it must always be given ours.
    fn config_option(&self) -> String {
        format!("-F{}", self.home.path("ssh_config").display())
    }

    async fn execkit(&mut self, host: &str, command: &str) -> String {
        if !self.sessions.contains_key(host) {
            let sshd = &self.site.arena.sshd;
            let port = self.site.link.port();
            let ssh = json!({"transport": "ssh", "host": "127.0.0.1", "port": port, "user": sshd.user(), "key_path": sshd.path("id")});
            let created: Value = call(self.client(), "session_create", ssh).await.parse().unwrap();
            self.sessions.insert(host.to_owned(), created["session_id"].clone());
        }
        let arguments = json!({"session_id": self.sessions[host], "command": command});
        let result: Value = call(self.client(), "session_exec", arguments).await.parse().unwrap();
        result["stdout"].as_str().unwrap().to_owned()
    }

    /// The masters, as Ansible's do, end when the link is dropped.
    async fn control_master(&self, host: &str, command: &str) -> String {
        let mut ssh = Command::new("/usr/bin/ssh");
        ssh.env_clear().arg(self.config_option()).arg("-S").arg(self.home.path("%n"));
        ssh.args(["-o", "ControlMaster=auto", "-o", "ControlPersist=10m", host, command]);
        printed_by(ssh).await
    }

    async fn clush(&self, hosts: &[String], command: &str) -> Vec<String> {
        let mut clush = self.site.arena.program("venv/bin/clush", &self.home);
        clush.args(["-o", &self.config_option(), "-w", &hosts.join(","), command]);
        let printed = printed_by(clush).await;
        let output_of = |host: &String| {
            let label = format!("{host}: ");
            printed.split_inclusive('\n').filter_map(|line| line.strip_prefix(&label)).collect()
        };
        hosts.iter().map(output_of).collect()
    }

    async fn ansible(&self, hosts: &[String], command: &str) -> Vec<String> {
        let mut ansible = ansible("ansible", &self.site.arena, &self.home, hosts);
        ansible.args(["all", "-m", "shell", "-a", command]);
        let printed = printed_by(ansible).await;
        let output_of = |host: &String| {
            let heading = format!("{host} | CHANGED | rc=0 >>\n");
            let lines = printed.split_inclusive('\n').skip_while(|line| *line != heading).skip(1);
            lines.take_while(|line| !line.contains(" | ")).collect()
        };
        hosts.iter().map(output_of).collect()
    }
}

/// One of its programs, with the connections that it keeps by default, pipelining and no interpreter discovery.
pub fn ansible(program: &str, arena: &Arena, home: &Home, hosts: &[String]) -> Command {
    let mut ansible = arena.program(&format!("venv/bin/{program}"), home);
    ansible.args(["-i", &(hosts.join(",") + ","), "-f", &ANSIBLE_FORKS.to_string()]);
    ansible.args(["-e", "ansible_python_interpreter=/usr/bin/python3"]);
    let ssh = format!("-F{} -o ControlMaster=auto -o ControlPersist=10m", home.path("ssh_config").display());
    ansible.env("ANSIBLE_SSH_ARGS", ssh).env("ANSIBLE_PIPELINING", "1");
    ansible.env("ANSIBLE_REMOTE_TEMP", arena.sshd.path("home/ansible"));
    ansible
}

pub async fn printed_by(mut command: Command) -> String {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}
