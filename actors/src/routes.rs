//! The routes besides the bastion: which are enabled, and how a terminal on one is opened.

use std::collections::BTreeMap;
use std::ffi::OsString;

use castellan_policy::Target;
use castellan_system::descriptors::Shortage;
use castellan_terminal::koko::Asset;
use castellan_terminal::shell::{LOGIN_COLUMNS, OWN_SHELL, SHELL_ROWS};
use castellan_transport::{Terminal, TerminalSize, local};
use futures::future::join_all;

use crate::{Code, Failure, Session, Settings, SshHost};

pub(crate) const LOGIN_SIZE: TerminalSize = TerminalSize { columns: LOGIN_COLUMNS, rows: SHELL_ROWS };
/// Finding an alias's host name runs `ssh -G`, so a list gives it for this many.
const MAX_RESOLVED: usize = 256;
const RESOLVED_AT_ONCE: usize = 8;
/// Without start-up files, which are where people export their secrets, and without a history file.
const LOCAL_SHELL: [&str; 3] = [
    "/bin/sh",
    "-c",
    "export HISTFILE=; unset ENV PS1 PROMPT_COMMAND; command -v bash >/dev/null && exec bash --noprofile --norc; exec sh",
];

/// The shells that a program on this machine gives. The default enables none.
#[derive(Clone, Default)]
pub struct Routes {
    pub local: bool,
    /// A program and its arguments, by name.
    pub spawn: BTreeMap<String, Vec<String>>,
    /// All that those programs inherit.
    pub environment: Vec<(OsString, OsString)>,
}

/// A host that no bastion stands in front of, before its shell has spoken.
pub(crate) struct Direct {
    pub asset: Asset,
    pub way: String,
    /// It was asked for in place of the login shell.
    pub own_shell: bool,
    /// Only [`LOCAL_SHELL`] is known to keep none.
    pub keeps_history: bool,
}

impl Settings {
    /// Whether any target can be reached without the bastion.
    pub fn has_direct_routes(&self) -> bool {
        self.routes.local || !self.routes.spawn.is_empty() || !self.ssh.hosts.is_empty()
    }

    /// The enabled routes as a person would write them. Runs and reads nothing.
    pub fn direct_routes(&self) -> Vec<String> {
        let spawned = self.routes.spawn.keys().map(|name| Target::Spawn(name));
        let all = self.routes.local.then_some(Target::Local).into_iter().chain(spawned);
        all.chain(self.ssh.hosts.iter().map(|pattern| Target::Ssh(pattern))).map(|target| target.to_string()).collect()
    }

    /// The bastion, if it is on the way to `target`.
    pub fn gateway_to(&self, target: Option<&str>) -> Option<String> {
        self.gateway().filter(|_| !target.is_some_and(|target| Target::parse(target).is_direct()))
    }

    /// The checks on a target that need no connection: its route is enabled, and no deny rule names it.
    pub(crate) fn check_target(&self, target: &str) -> Result<(), Failure> {
        self.gate.scope.check_request(target)?;
        let how = match Target::parse(target) {
            Target::Local if !self.routes.local => "start Castellan with --local, or set `local` to true".to_owned(),
            Target::Spawn(name) if !self.routes.spawn.contains_key(name) => {
                format!("give its command line as `spawn.{name}` in the configuration")
            }
            Target::Ssh(alias) if self.ssh.hosts.is_empty() => {
                format!("start Castellan with --ssh {alias}, or add it to `ssh.hosts`")
            }
            _ => return Ok(()),
        };
        Err(Failure::new(Code::TargetDenied, format!("the target {target} is not enabled; the operator can {how}"))
            .next("tell the user; nothing that you send can enable it"))
    }
}

impl Session {
    /// The enabled targets that need no bastion, as rows of the asset list, and why the SSH hosts are missing if they are.
    pub async fn direct_assets(&self) -> (Vec<Asset>, Option<Failure>) {
        let routes = &self.settings().routes;
        let local = routes.local.then(|| row(Target::Local, "", Some("this machine")));
        // Arguments may hold secrets, so only the program is shown.
        let spawned = routes.spawn.iter().map(|(name, argv)| row(Target::Spawn(name), "", argv.first().map(|p| &**p)));
        let mut assets: Vec<Asset> = local.into_iter().chain(spawned).collect();
        if self.settings().ssh.hosts.is_empty() {
            return (assets, None);
        }
        let aliases = match self.ssh_aliases().await {
            Ok(aliases) => aliases,
            Err(failure) => return (assets, Some(failure)),
        };
        for (index, batch) in aliases.chunks(RESOLVED_AT_ONCE).enumerate() {
            let resolve = index * RESOLVED_AT_ONCE < MAX_RESOLVED;
            assets.extend(join_all(batch.iter().map(|alias| self.ssh_row(alias, resolve))).await);
        }
        (assets, None)
    }

    async fn ssh_row(&self, alias: &str, resolve: bool) -> Asset {
        let host = if resolve { self.resolve_ssh(alias).await.ok() } else { None };
        row(Target::Ssh(alias), host.as_ref().map_or("", SshHost::host_name), None)
    }

    /// Where `alias` leads, if it is enabled and the scope allows both it and its host name.
    pub async fn allowed_ssh_host(&self, alias: &str) -> Result<SshHost, Failure> {
        let (settings, name) = (self.settings(), Target::Ssh(alias).to_string());
        settings.check_target(&name)?;
        let host = self.resolve_ssh(alias).await?;
        settings.gate.scope.check_asset(&name, host.host_name())?;
        Ok(host)
    }

    /// A terminal on which the shell of `target` is starting, and what is known of its host so far. Only an SSH server
    /// can give an `own_shell`.
    pub(crate) async fn open_direct(&self, target: Target<'_>, own_shell: bool) -> Result<(Terminal, Direct), Failure> {
        let Target::Ssh(alias) = target else { return self.open_on_this_machine(target) };
        let host = self.allowed_ssh_host(alias).await?;
        self.note_direct_use();
        let (terminal, _) = self.open_ssh_terminal(&host, LOGIN_SIZE, own_shell.then_some(OWN_SHELL)).await?;
        Ok((
            terminal,
            Direct { asset: row(target, host.host_name(), None), way: host.way(), own_shell, keeps_history: true },
        ))
    }

    fn open_on_this_machine(&self, target: Target<'_>) -> Result<(Terminal, Direct), Failure> {
        let (settings, name) = (self.settings(), target.to_string());
        settings.check_target(&name)?;
        settings.gate.scope.check_asset(&name, "")?;
        let argv: Vec<&str> = match target {
            Target::Local => LOCAL_SHELL.to_vec(),
            Target::Spawn(name) => settings.routes.spawn.get(name).into_iter().flatten().map(String::as_str).collect(),
            Target::Ssh(_) | Target::Bastion(_) => Vec::new(),
        };
        let terminal = local::open(&argv, &settings.routes.environment, LOGIN_SIZE).map_err(|error| {
            if Shortage::is_cause_of(&error) {
                return Failure::out_of_descriptors();
            }
            let program = argv.first().unwrap_or(&"its program");
            Failure::new(Code::AssetUnreachable, format!("{name}: {program} could not be started: {error}"))
        })?;
        self.note_direct_use();
        let keeps_history = !matches!(target, Target::Local);
        Ok((terminal, Direct { asset: row(target, "", None), way: String::new(), own_shell: false, keeps_history }))
    }
}

fn row(target: Target<'_>, address: &str, comment: Option<&str>) -> Asset {
    let name = target.to_string();
    let route = name.split(':').next().map(str::to_owned);
    Asset { name, address: address.to_owned(), platform: None, node: route, comment: comment.map(str::to_owned) }
}
