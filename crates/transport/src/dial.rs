//! From an address to a logged-in [`Link`]: connect, check the host key, and only then authenticate.

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use castellan_system::descriptors;
use jiff::Timestamp;
use russh::client::{self, Config};
use russh::keys::{Algorithm, HashAlg};
use russh::{Preferred, cipher, kex};
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::first_factor::{FirstFactor, Passed};
use super::handler::Callbacks;
use super::hang_up::HangUpWatch;
use super::identity::{KeyError, Keyring};
use super::link::{SshConnection, Timeouts};
use super::login_context::{Cause, LoginContext};
use super::second_factor::SecondFactor;
use super::socket::{CloseOnDrop, Socket};
use super::{BastionLogin, ConnectError, Link};
use crate::asking::Words;

const KEEPALIVE_MISSES: usize = 3;
/// Packets between russh and a channel's task, which takes them at once.
const CHANNEL_QUEUE: usize = 16;

impl BastionLogin {
    /// Checks the host key as a login would, and gives its fingerprint. No credential is sent.
    pub async fn check_host_key(&self) -> Result<String, ConnectError> {
        let dialer = Dialer::new(self.clone());
        Ok(dialer.context.in_time(dialer.trusted_session()).await??.fingerprint)
    }

    /// Why logins are paused, if they are and no person is needed to tell. Nothing is dialled.
    pub async fn pause(&self) -> Option<ConnectError> {
        let dialer = Dialer::new(self.clone());
        let factor = dialer.first_factor(Cause::Reconnect).await.ok()?;
        dialer.check_guards(&factor).await.err().filter(|error| matches!(error, ConnectError::LoginsPaused { .. }))
    }
}

/// A connection whose host key has been checked.
struct Trusted {
    session: SshConnection,
    hang_up: HangUpWatch,
    fingerprint: String,
}

pub struct Dialer {
    context: Arc<LoginContext>,
    keyring: Keyring,
}

impl Dialer {
    pub fn new(login: BastionLogin) -> Arc<Self> {
        Arc::new(Self { context: Arc::new(LoginContext::new(login)), keyring: Keyring::default() })
    }

    /// One attempt, which presents each credential at most once, and may wait for a person. Dropping it closes the socket.
    pub async fn dial(&self) -> Result<Link, ConnectError> {
        self.context.disturbs.store(false, Relaxed);
        let result = self.log_in(Cause::Call).await;
        self.context.asker.iter().for_each(|asker| asker.conclude(&result));
        result
    }

    /// Like [`Self::dial`], when no call waits: it fails rather than ask anything of a person.
    pub async fn redial(&self) -> Result<Link, ConnectError> {
        if self.context.disturbs.load(Relaxed) {
            Err(ConnectError::NeedsPerson)
        } else {
            self.log_in(Cause::Reconnect).await
        }
    }

    async fn log_in(&self, cause: Cause) -> Result<Link, ConnectError> {
        let factor = self.first_factor(cause).await?;
        self.check_guards(&factor).await?;
        let Trusted { mut session, hang_up, .. } = self.context.in_time(self.trusted_session()).await??;
        let passed = async {
            match factor.pass(&self.context, &mut session, cause).await? {
                Passed::LoggedIn => Ok(()),
                Passed::SecondStepIsDue => SecondFactor::pass(&self.context, &mut session, &hang_up, cause).await,
            }
        };
        passed.await.map_err(|error| error.quoting(&session.words))?;
        // Keepalives go unanswered while reading is paused, so a pause must end well before they run out.
        Ok(Link::new(session, Timeouts { open: self.context.login.connect_timeout, unread: self.keepalive() }))
    }

    async fn check_guards(&self, factor: &FirstFactor) -> Result<(), ConnectError> {
        let credential = factor.credential();
        let check = move |context: &LoginContext| {
            context.guard.check(&credential, Timestamp::now())?;
            context.login.credentials.codes.iter().try_for_each(|source| context.codes.check(source, Timestamp::now()))
        };
        self.context.on_disk(check).await
    }

    /// Before connecting, so that no connection waits for a passphrase.
    async fn first_factor(&self, cause: Cause) -> Result<FirstFactor, ConnectError> {
        let password = self.context.login.password.clone().filter(|password| !password.expose_secret().is_empty());
        let Some(source) = &self.context.login.credentials.key else {
            return password.map(FirstFactor::Password).ok_or(ConnectError::NoPassword);
        };
        let key = match (self.context.in_time(source.identity(&self.keyring, None)).await?, cause) {
            (Err(KeyError::Locked(_)), Cause::Call) => {
                source.identity(&self.keyring, self.context.asker.as_ref()).await?
            }
            (Err(KeyError::Locked(_)), Cause::Reconnect) => return Err(ConnectError::NeedsPerson),
            (key, _) => key?,
        };
        Ok(FirstFactor::Key(Box::new(key), password))
    }

    pub fn network_error(&self, reason: impl Display) -> ConnectError {
        self.context.network_error(reason)
    }

    async fn trusted_session(&self) -> Result<Trusted, ConnectError> {
        let algorithm = self.context.on_disk(|context| context.trust.recorded_algorithm()).await?;
        let host = self.context.login.host.trim_start_matches('[').trim_end_matches(']');
        descriptors::check().map_err(|_| ConnectError::OutOfDescriptors)?;
        let (stream, hang_up) = TcpStream::connect((host, self.context.login.port))
            .await
            .and_then(|stream| stream.set_nodelay(true).and_then(|()| HangUpWatch::beside(stream)))
            .map_err(|error| self.network_error(format!("{error}; check the host, the port and the network")))?;
        let config = Config {
            preferred: algorithms(algorithm.as_deref()),
            keepalive_interval: Some(self.keepalive()),
            keepalive_max: KEEPALIVE_MISSES,
            channel_buffer_size: CHANNEL_QUEUE,
            ..Config::default()
        };
        let close_on_drop = CloseOnDrop::default();
        let host_key = Arc::new(OnceLock::new());
        let (refused, refusal) = watch::channel(String::new());
        let words = Words::default();
        let callbacks = Callbacks { host_key: Arc::clone(&host_key), refusal: refused, words: words.clone() };
        let handle = client::connect_stream(Arc::new(config), Socket::new(stream, &close_on_drop), callbacks)
            .await
            .map_err(|error| self.network_error(format!("the SSH handshake failed ({error}); check the port")))?;

        let key = host_key.get().ok_or_else(|| self.network_error("the server presented no host key"))?;
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        let (algorithm, key) = (key.algorithm(), key.to_bytes().map_err(|error| self.network_error(error))?);
        self.context.on_disk(move |context| context.trust.check(algorithm.as_str(), &key)).await?;
        Ok(Trusted { session: SshConnection { handle, refusal, close_on_drop, words }, hang_up, fingerprint })
    }

    /// Zero would make russh spin and give up at once.
    fn keepalive(&self) -> Duration {
        if self.context.login.keepalive.is_zero() {
            BastionLogin::DEFAULT_KEEPALIVE
        } else {
            self.context.login.keepalive
        }
    }
}

/// russh's defaults, the sound algorithms that it leaves out, and the recorded type of host key first.
fn algorithms(recorded: Option<&str>) -> Preferred {
    let mut preferred = Preferred::default();
    preferred.kex.to_mut().extend([kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
    preferred.cipher.to_mut().push(cipher::AES_128_GCM);
    if let Some(recorded) = recorded.and_then(|name| Algorithm::new(name).ok()) {
        // One RSA key serves three signature algorithms, which keep their order: SHA-1 last.
        let is_recorded = |offered: &Algorithm| match (offered, &recorded) {
            (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }) => true,
            _ => *offered == recorded,
        };
        preferred.key.to_mut().sort_by_key(|offered| !is_recorded(offered));
    }
    preferred
}
