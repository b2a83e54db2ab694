//! Castellan's ways into a test host, each as `ops`.

use std::fs;

use castellan_lab::{Asset, Lab};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::TestHost;
use crate::support::{Client, Home, merged};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Ssh,
    Spawn,
    Bastion,
    Local,
}

impl Route {
    pub const ALL: [Self; 4] = [Self::Ssh, Self::Spawn, Self::Bastion, Self::Local];
}

/// A home whose configuration leads to one test host by one route.
pub struct Access<'a> {
    pub home: Home,
    /// The host's name on this route, such as `ssh:app-1`.
    pub target: String,
    /// The bastion, on that route.
    pub lab: Option<Lab>,
    host: &'a TestHost,
    route: Route,
}

impl Access<'_> {
    /// As [`Home::command`], but on the host for the `local` route.
    pub fn command(&self, arguments: &[&str]) -> Command {
        match self.route {
            Route::Local => self.host.local_command(&self.home, arguments),
            Route::Ssh | Route::Spawn | Route::Bastion => self.home.command(arguments),
        }
    }

    /// As [`Home::serve`].
    pub async fn serve(&self) -> Client {
        let client = Client::spawn(self.command(&[]));
        client.initialize("2025-11-25", json!({})).await;
        client
    }
}

impl TestHost {
    /// `config` has the further settings. For several hosts, build a configuration from the methods below.
    pub async fn access(&self, route: Route, config: Value) -> Access<'_> {
        let name = &self.name;
        let mut lab = None;
        let (home, target) = match route {
            Route::Ssh => {
                let home = Home::empty();
                home.write_config(&merged(json!({"ssh": Self::enable_ssh(&home, [self])}), config).to_string());
                (home, format!("ssh:{name}"))
            }
            Route::Spawn => {
                let home = Home::empty();
                home.write_config(&merged(json!({"spawn": {name: self.spawn_argv()}}), config).to_string());
                (home, format!("spawn:{name}"))
            }
            Route::Bastion => {
                let started = Lab::builder().asset(self.asset("203.0.113.1")).start().await.unwrap();
                (Home::with_lab(lab.insert(started), config), name.clone())
            }
            Route::Local => {
                let home = self.local_home();
                home.write_config(&merged(json!({"local": true}), config).to_string());
                (home, "local".to_owned())
            }
        };
        Access { home, target, lab, host: self, route }
    }

    /// A `Host` block that names no file of the real user's. `lines` win over its own, so `PubkeyAuthentication no`
    /// gives a login by password. On the host, the connection comes from 127.0.0.1 to port 22.
    pub fn host_block(&self, lines: &str) -> String {
        let directory = self.directory.path().display();
        format!(
            "Host {}\n{lines}\nHostName 127.0.0.1\nPort {}\nUser ops\nIdentityFile {directory}/id\n\
             HostKeyAlias test-host\nUserKnownHostsFile {directory}/known_hosts\nGlobalKnownHostsFile /dev/null\n",
            self.name,
            self.link.port()
        )
    }

    /// Writes an SSH configuration with `hosts` into `home`. Gives the value of the key `ssh`.
    pub fn enable_ssh<'a>(home: &Home, hosts: impl IntoIterator<Item = &'a Self>) -> Value {
        let blocks: String = hosts.into_iter().map(|host| host.host_block("")).collect();
        fs::write(home.path("ssh_config"), blocks).unwrap();
        json!({"hosts": ["*"], "configFile": home.path("ssh_config")})
    }

    /// For an entry of `spawn`.
    pub fn spawn_argv(&self) -> Vec<String> {
        self.argv(&["/opt/test-host/log-in", "ops"])
    }

    /// For the lab bastion. The asset's own `rc`, `file`, `program` and `env` have no effect: write to the host.
    /// Its `accounts` may be `ops`, `app` and `root`, for the shell and for SFTP.
    pub fn asset(&self, address: &str) -> Asset {
        let as_account = |program| self.argv(&["sh", "-c", r#"exec "$0" "$USER""#, program]);
        let asset = Asset::new(&self.name, address).shell(as_account("/opt/test-host/log-in"));
        asset.sftp_server(as_account("/opt/test-host/serve-sftp"))
    }

    /// A home that has the same path here and on the host, for [`Self::local_command`].
    pub fn local_home(&self) -> Home {
        Home { directory: TempDir::new_in(self.directory.path().join("shared")).unwrap(), env: Vec::new() }
    }

    /// Castellan itself on the host, as `ops`, who is given the files of `home`.
    /// The child is only its parent: to signal Castellan, find it in [`Self::processes`].
    pub fn local_command(&self, home: &Home, arguments: &[&str]) -> Command {
        let script = r#"chown -R ops: "$HOME" && exec /opt/test-host/as-user ops /opt/test-host/castellan "$@""#;
        let argv = self.argv(&[&["sh", "-c", script, "sh"], arguments].concat());
        let words: Vec<&str> = argv.iter().map(String::as_str).collect();
        home.program(words[0], &words[1..])
    }
}
