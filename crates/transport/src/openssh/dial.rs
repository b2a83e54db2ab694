//! From a route to a logged-in [`Link`]: connect, check the host key, and only then authenticate.

use std::sync::Arc;

use castellan_system::blocking;
use jiff::Timestamp;
use russh::Preferred;
use russh::client::{Config, GexParams};
use russh::keys::PublicKeyOrCertificate;
use tokio::io::{AsyncRead, AsyncWrite};

use super::client::OpenSsh;
use super::error::Problem;
use super::local::Local;
use super::login::{Login, LoginEnd};
use super::route::{Route, Way};
use super::trust::{self, Records};
use super::{algorithms, streams};
use crate::asking::Asker;
use crate::link::{SshConnection, Timeouts};
use crate::{BastionLogin, Link, OpenError};

/// The smallest, preferred and largest group of a group exchange. The bounds are OpenSSH's.
const GROUP_BITS: (usize, usize, usize) = (2048, 3072, 8192);

impl OpenSsh {
    /// One attempt, over `jump` if the route has a jump host. Dropping it closes the connection.
    pub async fn dial(&self, route: &Arc<Route>, jump: Option<&Link>, asker: &Asker) -> Result<Link, Problem> {
        let limit = route.connect_timeout.unwrap_or(self.connect_timeout);
        let timed_out = || Problem::TimedOut { address: route.address() };
        // The server may hang up while a person is answering. The answer is kept, and a second connection uses it.
        for _ in 0..2 {
            let connected = tokio::time::timeout(limit, self.trusted_session(route, jump)).await;
            let mut session = connected.map_err(|_| timed_out())??;
            // ConnectTimeout is often a few seconds, too short for an SSH agent that waits for a security key to be
            // touched.
            let patience = limit.max(self.connect_timeout);
            let words = session.words.clone();
            let login = Login::new(self, route, asker, &mut session).run();
            let ended = asker.within(patience, &route.describe(), &words, login).await;
            match ended.map_err(Problem::Unconfirmed)?.ok_or_else(timed_out)? {
                Ok(()) => {
                    let unread = route.keepalive.min(BastionLogin::DEFAULT_KEEPALIVE);
                    return Ok(Link::new(session, Timeouts { open: patience, unread }));
                }
                Err(LoginEnd::Refused(reason)) => {
                    let reason = reason + &words.quoted();
                    return Err(Problem::LoginRefused { user: route.user.clone(), reason });
                }
                Err(LoginEnd::AnsweredTooLate) => {}
            }
        }
        Err(route.network_problem("the server stopped waiting for the person's answer; try again"))
    }

    async fn trusted_session(&self, route: &Route, jump: Option<&Link>) -> Result<SshConnection, Problem> {
        let (local, trust) = (self.local().await, route.trust.clone());
        let records = blocking::run(move |_| Records::read(trust)).await?;
        let offer = route.algorithms.offer(&records.key_types(), records.has_authority());
        let (session, presented) = connect(route, jump, offer, local).await?;
        if let Some(file) = &route.trust.revocation_file {
            trust::check_revocations(file, &presented, local).await?;
        }
        blocking::run(move |_| records.check(&presented, Timestamp::now())).await?;
        Ok(session)
    }
}

/// A session, and what the server has proved that it holds.
type Handshake = (SshConnection, PublicKeyOrCertificate);

async fn connect(route: &Route, jump: Option<&Link>, offer: Preferred, local: &Local) -> Result<Handshake, Problem> {
    match &route.way {
        Way::Direct { ipv4, ipv6 } => {
            let stream = streams::tcp(&route.host, route.port, *ipv4, *ipv6).await;
            handshake(route, offer, stream.map_err(|error| route.network_problem(&error).or_shortage(&error))?).await
        }
        Way::Jump(through) => {
            let failed = |why: &str| route.network_problem(format!("the jump host {} {why}", through.name));
            let channel = jump.ok_or_else(|| failed("is not connected"))?.open_tunnel(&route.host, route.port).await;
            let channel = channel.map_err(|error| match error {
                OpenError::Refused { reason, .. } => failed(&format!("could not forward to it ({reason})")),
                OpenError::Lost => failed("dropped the connection"),
                OpenError::TimedOut => failed("did not reach it in time"),
            })?;
            handshake(route, offer, streams::tunnel(channel)).await
        }
        Way::Command(command) => {
            let (stream, errors) = streams::proxy_command(command, local).map_err(|error| {
                route.network_problem(format!("its ProxyCommand cannot be started ({error})")).or_shortage(&error)
            })?;
            match handshake(route, offer, stream).await {
                Err(Problem::Network { reason, .. }) => Err(route.network_problem(match errors.await {
                    words if words.is_empty() => format!("{reason} over its ProxyCommand"),
                    words => format!("its ProxyCommand failed: {words}"),
                })),
                result => result,
            }
        }
    }
}

async fn handshake(
    route: &Route,
    offer: Preferred,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Handshake, Problem> {
    let config = Config {
        preferred: offer,
        keepalive_interval: Some(route.keepalive),
        keepalive_max: route.keepalive_misses,
        gex: GexParams::new(GROUP_BITS.0, GROUP_BITS.1, GROUP_BITS.2).unwrap_or_default(),
        ..Config::default()
    };
    let (session, proof) = SshConnection::handshake(config, stream).await.map_err(|error| match error {
        russh::Error::NoCommonAlgo { kind, theirs, .. } => algorithms::nothing_in_common(&route.name, &kind, &theirs),
        error => route.network_problem(format!("the SSH handshake failed ({error})")),
    })?;
    Ok((session, proof.ok_or_else(|| route.network_problem("the server presented no host key"))?))
}
