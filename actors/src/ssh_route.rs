//! `ssh:ALIAS` targets as a conversation uses them: which there are, where one leads, and a terminal on it.

use std::sync::Arc;

use castellan_transport::openssh::{Problem, Route, SshError};
use castellan_transport::{Link, OpenError, Terminal, TerminalSize};

use crate::login_failure::{AFTER_UNCONFIRMED, unconfirmed_code};
use crate::ssh_gateways::{Request, SshGateways};
use crate::{Code, Failure, Session};

/// An enabled alias as it was resolved. A terminal opened on it goes there, whatever the files say by then.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshHost(Arc<Route>);

impl SshHost {
    pub fn alias(&self) -> &str {
        &self.0.name
    }

    pub fn host_name(&self) -> &str {
        &self.0.host
    }

    pub fn user(&self) -> &str {
        &self.0.user
    }

    pub fn port(&self) -> u16 {
        self.0.port
    }

    pub(crate) fn way(&self) -> String {
        self.0.way_there()
    }
}

impl Session {
    /// The enabled aliases that are spelled out, in the configuration's order. Runs no program.
    pub async fn ssh_aliases(&self) -> Result<Vec<String>, Failure> {
        let aliases = self.ssh_gateways().client.aliases().await;
        aliases.map_err(|problem| Failure::new(code_of(&problem), problem.to_string()))
    }

    /// Refuses an alias that is not enabled. Connects to nothing.
    pub async fn resolve_ssh(&self, alias: &str) -> Result<SshHost, Failure> {
        let gateways = self.ssh_gateways();
        let route = gateways.with_descriptors(|| gateways.client.resolve(alias)).await;
        route.map(SshHost).map_err(|error| failure(alias, error))
    }

    /// A login shell or else `command`, and the connection that carries it, which is dialled if need be. Cancel-safe.
    pub async fn open_ssh_terminal(
        &self,
        host: &SshHost,
        size: TerminalSize,
        command: Option<&'static str>,
    ) -> Result<(Terminal, Link), Failure> {
        let (gateways, target) = (self.ssh_gateways(), format!("ssh:{}", host.alias()));
        let mut request = Request::Connect;
        loop {
            let leases = gateways.lease_path(&host.0, self.id());
            let link = self.ssh_link(host, request).await?;
            let error = match link.open_terminal_keeping(size, command, leases).await {
                Ok(terminal) => return Ok((terminal, link)),
                Err(error) => error,
            };
            if error.is_final() {
                let message = format!("{target} gives this login no shell on a terminal; see the server's PermitTTY");
                return Err(Failure::new(Code::AssetUnreachable, message).detail(error.to_string()));
            }
            if let OpenError::Refused { reason } = error {
                let refused = Failure::new(Code::SessionBusy, format!("{target} allows no further shell ({reason})"));
                return Err(refused
                    .next("end a job or a session on that host, or ask for a higher MaxSessions")
                    .fact("channelRefused", true));
            }
            // A connection can die unnoticed. Nothing has been typed, so it is safe to go on with another.
            if request == Request::Connect && self.settings().auto_reconnect && !link.answers().await {
                request = Request::Reconnect;
                continue;
            }
            let code = if error == OpenError::TimedOut { Code::ConnectionTimeout } else { Code::ConnectionLost };
            return Err(Failure::new(code, format!("{target}: {error}")).next("try again"));
        }
    }

    /// Each connection that no other conversation has used closes with its last terminal.
    pub fn release_ssh(&self) {
        self.ssh_gateways().release(self.id());
    }

    /// Ends early if the host or one of its jump hosts has a question for a person. The login then goes on.
    async fn ssh_link(&self, host: &SshHost, request: Request) -> Result<Link, Failure> {
        let gateways = self.ssh_gateways();
        let askers: Vec<_> = host.0.path().map(|hop| gateways.asker(hop)).collect();
        let link = self.await_login(&askers, gateways.with_descriptors(|| gateways.link(&host.0, request))).await?;
        link.map_err(|error| failure(host.alias(), error))
    }

    fn ssh_gateways(&self) -> &Arc<SshGateways> {
        &self.services().ssh
    }
}

fn failure(alias: &str, SshError { hop, problem }: SshError) -> Failure {
    let subject = match &problem {
        Problem::NotAnAlias => "this ssh: target is refused".to_owned(),
        _ if hop == alias => format!("ssh:{alias}"),
        _ => format!("ssh:{alias}, at its jump host {hop}"),
    };
    let failure = Failure::new(code_of(&problem), format!("{subject}: {problem}"));
    match problem {
        Problem::NotAnAlias | Problem::Undeclared => failure.next("list the aliases with jumpserver_assets"),
        Problem::Network { .. } | Problem::TimedOut { .. } => failure,
        Problem::OutOfDescriptors => Failure::out_of_descriptors(),
        Problem::Unconfirmed(_) => failure.next(AFTER_UNCONFIRMED),
        Problem::ChangedKey { expected, presented, .. } => failure
            .detail(format!("expected={expected} presented={presented}"))
            .next("do not retry. Tell the user, who must confirm the new key with the host's administrator"),
        _ => failure.next("do not retry. Tell the user"),
    }
}

fn code_of(problem: &Problem) -> Code {
    match problem {
        Problem::NotAnAlias | Problem::NotEnabled | Problem::Undeclared => Code::TargetDenied,
        Problem::NoSshProgram(_) | Problem::Config(_) => Code::SshConfigUnusable,
        Problem::Network { .. } => Code::AssetUnreachable,
        Problem::OutOfDescriptors => Code::OutOfDescriptors,
        Problem::TimedOut { .. } => Code::ConnectionTimeout,
        Problem::NoCommonAlgorithm { .. } => Code::NoCommonAlgorithm,
        Problem::UnknownHost { .. } => Code::HostKeyUnknown,
        Problem::ChangedKey { .. } | Problem::Revoked { .. } | Problem::BadCertificate { .. } => Code::HostKeyMismatch,
        Problem::TrustUnreadable { .. } => Code::HostKeyStoreUnreadable,
        Problem::LoginRefused { .. } => Code::AuthFailed,
        Problem::Unconfirmed(unconfirmed) => unconfirmed_code(unconfirmed),
    }
}
