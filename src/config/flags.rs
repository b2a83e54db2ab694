//! The flags that every command takes.

use std::path::PathBuf;

use castellan_policy::PermissionMode;
use serde_json::Value;

use super::Origin;
use super::http::HttpFlags;

// Not a doc comment: clap would print it as the description of the command that flattens this.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Flags {
    /// Configuration file [default: $JUMPSERVER_MCP_CONFIG, else castellan/config.json in your config directory]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the audit log, host keys and baselines go [default: $CASTELLAN_DATA_DIR, else your state directory]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// READ_ONLY, AUTO or FULL_ACCESS [default: READ_ONLY]
    #[arg(long, global = true, value_name = "MODE")]
    pub mode: Option<PermissionMode>,
    /// Which tools to offer: fleet, jumpserver, sessions, diag, agents [default: jumpserver]
    #[arg(long, global = true, value_name = "A,B", value_delimiter = ',')]
    pub toolsets: Option<Vec<String>>,
    /// Like --demo, but the shop can be repaired: it has the fleet tools, and the mode AUTO unless --mode gives another
    #[arg(long, global = true)]
    pub practice: bool,
    /// Enable the target `local`, a shell on this machine
    #[arg(long, global = true)]
    pub local: bool,
    /// Make these aliases of your SSH configuration targets, as ssh:ALIAS. May be repeated; !GLOB excludes
    #[arg(long = "ssh", global = true, value_name = "GLOB")]
    pub ssh_hosts: Vec<String>,
    /// The SSH configuration [default: ~/.ssh/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    #[command(flatten)]
    pub http: HttpFlags,
    /// A directory in which the diag tools may read logs; repeatable [default: /var/log]
    #[arg(long, global = true, value_name = "DIR")]
    pub allow_dir: Vec<String>,
    /// Append a line to this file for each call of a diag tool
    #[arg(long = "audit", global = true, value_name = "FILE")]
    pub diag_audit: Option<PathBuf>,
}

impl Flags {
    /// The value of the flag that overrides `key`, if it was given.
    pub(super) fn overriding(&self, key: &str) -> Option<(Value, Origin)> {
        // Only for showing: the path that is used is the flag's own, which need not be text.
        let shown = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into());
        let overrides = [
            ("dataDir", "--data-dir", shown(&self.data_dir)),
            ("permissionMode", "--mode", self.mode.map(|mode| mode.as_str().into())),
            ("toolsets", "--toolsets", self.toolsets.clone().map(Value::from)),
            ("toolsets", "--practice", self.practice.then(|| ["fleet"].into())),
            ("local", "--local", self.local.then_some(true.into())),
            ("ssh.hosts", "--ssh", (!self.ssh_hosts.is_empty()).then(|| self.ssh_hosts.clone().into())),
            ("ssh.configFile", "--ssh-config", shown(&self.ssh_config)),
            ("diagAuditPath", "--audit", shown(&self.diag_audit)),
        ];
        let mut of_key = overrides.into_iter().filter(|(overridden, ..)| *overridden == key);
        of_key.find_map(|(_, flag, value)| Some((value?, Origin::Flag(flag))))
    }
}
