//! `ssh:ALIAS` targets as a conversation uses them: which there are, where one leads, and a terminal on it.

use std::sync::Arc;

use castellan_policy::Target;
use castellan_transport::openssh::{ListedHost, Problem, Route, SshError};
use castellan_transport::{Link, OpenError, Sftp, Terminal, TerminalSize};

use super::connector::Connector;
use super::login_failure::{AFTER_UNCONFIRMED, unconfirmed_code};
use crate::failure::{Code, Failure};
use crate::place::Place;
use crate::services::Services;
use crate::ssh_gateways::Dialling;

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

/// The enabled aliases that are spelled out, in the configuration's order.
pub(super) async fn ssh_hosts(services: &Services) -> Result<Arc<[ListedHost]>, Failure> {
    services.ssh.client.list().await.map_err(|problem| Failure::new(code_of(&problem), problem.to_string()))
}

/// Refuses an alias that is not enabled. Connects to nothing.
async fn resolve_ssh(services: &Services, alias: &str) -> Result<SshHost, Failure> {
    services
        .ssh
        .with_descriptors(|| services.ssh.client.resolve(alias))
        .await
        .map(SshHost)
        .map_err(|error| failure(alias, error))
}

/// Where `alias` leads, if it is enabled and the scope allows both it and its host name.
pub(crate) async fn allowed_ssh_host(services: &Services, alias: &str) -> Result<SshHost, Failure> {
    let name = Target::Ssh(alias).to_string();
    services.settings.check_target(&name)?;
    let host = resolve_ssh(services, alias).await?;
    services.settings.gate().scope.check_asset(&name, host.host_name())?;
    Ok(host)
}

impl Connector {
    /// A login shell, or else `command`. The connection is dialled if need be. Cancel-safe.
    pub(super) async fn open_ssh_terminal(
        &self,
        host: &SshHost,
        size: TerminalSize,
        command: Option<&'static str>,
        mut dialling: Dialling,
    ) -> Result<Terminal, Failure> {
        let (gateways, target) = (&self.services.ssh, format!("ssh:{}", host.alias()));
        loop {
            let leases = gateways.lease_path(&host.0, &self.identity.id);
            let link = self.ssh_link(host, dialling).await?;
            let error = match link.open_terminal_keeping(size, command, leases).await {
                Ok(terminal) => return Ok(terminal),
                Err(error) => error,
            };
            if let OpenError::Refused { is_final: true, .. } = error {
                let message = format!("{target} gives this login no shell on a terminal; see the server's PermitTTY");
                return Err(Failure::new(Code::AssetUnreachable, message).detail(error.to_string()));
            }
            if let OpenError::Refused { reason, .. } = error {
                let refused = Failure::new(Code::SessionBusy, format!("{target} allows no further shell ({reason})"));
                return Err(refused
                    .next("end a job or a session on that host, or ask for a higher MaxSessions")
                    .channel_refusal());
            }
            // A connection can die unnoticed. Nothing has been typed, so it is safe to go on with another.
            if dialling == Dialling::AtOnce && self.settings().auto_reconnect && !link.answers().await {
                dialling = Dialling::AfterPause;
                continue;
            }
            let code = if error == OpenError::TimedOut { Code::ConnectionTimeout } else { Code::ConnectionLost };
            return Err(Failure::new(code, format!("{target}: {error}")).next("try again"));
        }
    }

    /// On the login that leads to `place`. `None` if there is none, or its server offers no SFTP.
    pub(crate) async fn open_sftp(&self, place: &Place) -> Result<Option<Sftp>, Failure> {
        let opened = match Target::parse(&place.target) {
            Target::Local | Target::Spawn(_) => return Ok(None),
            Target::Bastion(_)
                if let Some((api, wanted)) = self.settings().bastion.api().zip(place.token_request.as_ref()) =>
            {
                return self.open_sftp_by_token(&api, wanted).await.map(Some);
            }
            Target::Bastion(_) => self.link().await?.open_sftp(()).await,
            Target::Ssh(alias) => {
                let host = allowed_ssh_host(&self.services, alias).await?;
                if host.way() != place.host.way || host.host_name() != place.host.address {
                    let message = format!("{} now leads somewhere else than its shell does", place.target);
                    return Err(Failure::new(Code::TargetVerificationFailed, message));
                }
                let leases = self.services.ssh.lease_path(&host.0, &self.identity.id);
                self.ssh_link(&host, Dialling::AtOnce).await?.open_sftp(leases).await
            }
        };
        match opened {
            Ok(sftp) => Ok(Some(sftp)),
            Err(OpenError::Refused { .. }) => Ok(None),
            Err(error) => Err(Failure::new(Code::ConnectionLost, format!("{}: {error}", place.target))),
        }
    }

    /// Ends early if the host or one of its jump hosts has a question for a person. The login then goes on.
    async fn ssh_link(&self, host: &SshHost, dialling: Dialling) -> Result<Link, Failure> {
        let gateways = &self.services.ssh;
        tracing::debug!("waiting for the SSH login");
        let askers: Vec<_> = host.0.path().map(|hop| gateways.asker(hop)).collect();
        let link = self.await_login(&askers, gateways.with_descriptors(|| gateways.link(&host.0, dialling))).await?;
        link.map_err(|error| failure(host.alias(), error))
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
        Problem::Dropped { .. } | Problem::ProxyCutOff { .. } => {
            failure.next("try again; if it goes on, tell the user")
        }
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
        Problem::Dropped { .. } | Problem::ProxyCutOff { .. } => Code::ConnectionLost,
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
