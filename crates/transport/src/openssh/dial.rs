//! From a route to a logged-in [`Link`]: connect, check the host key, and only then authenticate.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use castellan_system::blocking;
use jiff::Timestamp;
use russh::Preferred;
use russh::client::{Config, GexParams};
use russh::keys::PublicKeyOrCertificate;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::client::OpenSsh;
use super::error::Problem;
use super::local::Local;
use super::login::{Login, LoginEnd};
use super::route::{Route, Way};
use super::streams::ProxyEnd;
use super::trust::{self, Records};
use super::{algorithms, streams};
use crate::asking::Asker;
use crate::link::{SshConnection, Timeouts};
use crate::{BastionLogin, Link, OpenError};

/// The smallest, preferred and largest group of a group exchange. The bounds are OpenSSH's.
const GROUP_BITS: (usize, usize, usize) = (2048, 3072, 8192);
/// Before each new try at a server that drops connections. Each varies by half, so that those dropped together spread out.
const PAUSES_AFTER_DROP_MS: [u64; 5] = [125, 250, 500, 1000, 2000];
/// A proxy that takes longer has most likely logged in and waits for a host that is down, so it holds up no other.
const PROXY_TURN: Duration = Duration::from_secs(3);
/// How `ssh` begins to say that its server hung up before greeting it.
const NEVER_GREETED: [&str; 2] = ["kex_exchange_identification:", "ssh_exchange_identification:"];
/// Recent versions say only this, whether the server hung up before the login or during it.
const CLOSED_AT_ANY_STAGE: &str = "Connection closed by ";

impl OpenSsh {
    /// One login, over `jump` if the route has a jump host. Dropping it closes the connection.
    pub async fn dial(&self, route: &Arc<Route>, jump: Option<&Link>, asker: &Asker) -> Result<Link, Problem> {
        let attempt = || async {
            let login = self.log_in(route, jump, asker);
            if route.proxy_logs_in() { in_turn(&self.proxy_logins, login).await } else { login.await }
        };
        for pause in PAUSES_AFTER_DROP_MS {
            match attempt().await {
                Err(Problem::Dropped { reason, .. }) => tracing::debug!(reason, "an SSH connection was dropped"),
                result => return result,
            }
            sleep(Duration::from_millis(pause).mul_f64(rand::random_range(0.5..1.5))).await;
        }
        attempt().await
    }

    async fn log_in(&self, route: &Arc<Route>, jump: Option<&Link>, asker: &Asker) -> Result<Link, Problem> {
        let limit = route.connect_timeout.unwrap_or(self.connect_timeout);
        let timed_out = || Problem::TimedOut { address: route.address() };
        // The server may hang up while a person is answering. The answer is kept, and a second connection uses it.
        for _ in 0..2 {
            let connected = timeout(limit, self.trusted_session(route, jump)).await;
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

/// Keeps many proxies from logging in to their gateway at once. One that it dropped could not always be started again,
/// since `ssh -q` does not say why it failed.
async fn in_turn<T>(turns: &Semaphore, login: impl Future<Output = T>) -> T {
    let mut login = pin!(login);
    let turn = turns.acquire().await;
    if let Ok(ended) = timeout(PROXY_TURN, &mut login).await {
        return ended;
    }
    drop(turn);
    login.await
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
            let (stream, end) = streams::proxy_command(command, local).map_err(|error| {
                route.network_problem(format!("its ProxyCommand cannot be started ({error})")).or_shortage(&error)
            })?;
            match handshake(route, offer, stream).await {
                Err(Problem::Network { reason, .. }) => Err(route.network_problem(proxy_reason(&reason, &end.await))),
                Err(Problem::Dropped { reason, .. }) => Err(why_proxy_closed(route, &reason, end.await)),
                result => result,
            }
        }
    }
}

/// A proxy that failed may have had its own login rejected, which must not be repeated. So it counts as dropped only
/// where it shows that this did not happen.
fn why_proxy_closed(route: &Route, reason: &str, end: ProxyEnd) -> Problem {
    let was_never_greeted = NEVER_GREETED.iter().any(|start| end.words.starts_with(start));
    // A wrapper script can complain and still exit with 0. What a successful `ssh` prints is its gateway's banner.
    let only_host_closed = end.succeeded && (end.words.is_empty() || route.proxy_logs_in());
    if was_never_greeted || only_host_closed {
        route.dropped(proxy_reason(reason, &end))
    } else if end.words.starts_with(CLOSED_AT_ANY_STAGE) {
        Problem::ProxyCutOff { address: route.address(), words: end.words }
    } else {
        route.network_problem(proxy_reason(reason, &end))
    }
}

fn proxy_reason(reason: &str, end: &ProxyEnd) -> String {
    match end.words.as_str() {
        "" => format!("{reason} over its ProxyCommand"),
        words => format!("its ProxyCommand failed: {words}"),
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
        error @ (russh::Error::Disconnect | russh::Error::HUP | russh::Error::IO(_)) => {
            route.dropped(format!("the SSH handshake failed: {error}"))
        }
        error => route.network_problem(format!("the SSH handshake failed ({error})")),
    })?;
    Ok((session, proof.ok_or_else(|| route.network_problem("the server presented no host key"))?))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::future::pending;

    use futures::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn logins_take_turns_and_one_that_hangs_gives_up_its_turn() {
        let turns = Semaphore::new(2);
        let started = Cell::new(0);
        let hanging = || async {
            started.set(started.get() + 1);
            pending::<()>().await;
        };
        let mut logins = pin!(join_all((0..5).map(|_| in_turn(&turns, hanging()))));
        assert!(timeout(PROXY_TURN / 2, &mut logins).await.is_err());
        assert_eq!(started.get(), 2);
        assert!(timeout(PROXY_TURN, &mut logins).await.is_err());
        assert_eq!(started.get(), 4);
    }
}
