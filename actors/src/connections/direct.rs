//! The routes besides the bastion: their targets, and how a terminal on one is opened.

use castellan_policy::Target;
use castellan_system::descriptors::Shortage;
use castellan_terminal::koko::Asset;
use castellan_terminal::shell::{LOGIN_COLUMNS, OWN_SHELL, SHELL_ROWS};
use castellan_transport::{Terminal, TerminalSize, local};

use super::connector::Connector;
use super::ssh::{allowed_ssh_host, ssh_hosts};
use super::state::ConnectionMessage;
use crate::failure::{Code, Failure};
use crate::services::Services;
use crate::ssh_gateways::Dialling;

pub(crate) const LOGIN_SIZE: TerminalSize = TerminalSize { columns: LOGIN_COLUMNS, rows: SHELL_ROWS };
/// Without start-up files, which are where people export their secrets, and without a history file.
const LOCAL_SHELL: [&str; 3] = [
    "/bin/sh",
    "-c",
    "export HISTFILE=; unset ENV PS1 PROMPT_COMMAND; command -v bash >/dev/null && exec bash --noprofile --norc; exec sh",
];

/// A host that no bastion stands in front of, before its shell has spoken.
pub(crate) struct Direct {
    pub asset: Asset,
    pub way: String,
    /// It was asked for in place of the login shell.
    pub own_shell: bool,
}

/// The enabled targets that need no bastion, as rows of the asset list, and why the SSH hosts are missing if they are.
pub(crate) async fn direct_assets(services: &Services) -> (Vec<Asset>, Option<Failure>) {
    let routes = &services.settings.routes;
    let local = routes.local.then(|| row(Target::Local, "", Some("this machine")));
    // Arguments may hold secrets, so only the program is shown.
    let spawned = routes.spawn.iter().map(|(name, argv)| row(Target::Spawn(name), "", argv.first().map(|p| &**p)));
    let mut assets: Vec<Asset> = local.into_iter().chain(spawned).collect();
    let hosts = match ssh_hosts(services).await {
        Ok(hosts) => hosts,
        Err(failure) => return (assets, Some(failure)),
    };
    for host in hosts.iter() {
        assets.push(row(Target::Ssh(&host.alias), host.host_name.as_deref().unwrap_or_default(), None));
    }
    (assets, None)
}

impl Connector {
    /// A terminal on which the shell of `target` is starting, and what is known of its host so far. Only an SSH server
    /// can give an `own_shell`, or needs an `own_connection`.
    pub async fn open_direct(
        &self,
        target: &str,
        own_shell: bool,
        own_connection: bool,
    ) -> Result<(Terminal, Direct), Failure> {
        self.until_closes_finish().await;
        let target = Target::parse(target);
        let Target::Ssh(alias) = target else {
            return self.services.program_starts.run(|| self.open_on_this_machine(target)).await;
        };
        let host = allowed_ssh_host(&self.services, alias).await?;
        self.conversation.tell(ConnectionMessage::UsedDirectRoute);
        let dialling = if own_connection { Dialling::Apart } else { Dialling::AtOnce };
        let terminal = self.open_ssh_terminal(&host, LOGIN_SIZE, own_shell.then_some(OWN_SHELL), dialling).await?;
        Ok((terminal, Direct { asset: row(target, host.host_name(), None), way: host.way(), own_shell }))
    }

    fn open_on_this_machine(&self, target: Target<'_>) -> Result<(Terminal, Direct), Failure> {
        let (settings, name) = (self.settings(), target.to_string());
        settings.check_target(&name)?;
        settings.gate().scope.check_asset(&name, "")?;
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
        self.conversation.tell(ConnectionMessage::UsedDirectRoute);
        Ok((terminal, Direct { asset: row(target, "", None), way: String::new(), own_shell: false }))
    }
}

fn row(target: Target<'_>, address: &str, comment: Option<&str>) -> Asset {
    let name = target.to_string();
    let route = name.split(':').next().map(str::to_owned);
    Asset { name, address: address.to_owned(), node: route, comment: comment.map(str::to_owned), ..Asset::default() }
}
