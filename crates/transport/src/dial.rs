//! From an address to a logged-in [`Link`]: connect, check the host key, and only then authenticate.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use castellan_system::{blocking, descriptors};
use jiff::Timestamp;
use russh::client::Config;
use russh::keys::{Algorithm, HashAlg};
use russh::{Preferred, cipher, kex};
use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::code_guard::CodeGuard;
use super::first_factor::{FirstFactor, Passed};
use super::hang_up::HangUpWatch;
use super::identity::{KeyError, Keyring};
use super::known_hosts::HostTrust;
use super::link::{KEEPALIVE_MISSES, SshConnection, Timeouts};
use super::second_factor::SecondFactor;
use super::{BASTION_TOPIC, BastionLogin, ConnectError, Link, LoginGuard};
use crate::asking::{Ask, Asker, Unanswered, Words};

impl BastionLogin {
    /// Checks the host key as a login would, and gives its fingerprint. No credential is sent.
    pub async fn check_host_key(&self) -> Result<String, ConnectError> {
        let dialer = Dialer::new(self.clone());
        dialer.in_time(dialer.trusted_session()).await?.map(|(_, _, fingerprint)| fingerprint)
    }

    /// Why logins are paused, if they are and no person is needed to tell. Nothing is dialled.
    pub async fn pause(&self) -> Option<ConnectError> {
        let dialer = Dialer::new(self.clone());
        let factor = dialer.first_factor(Cause::Reconnect).await.ok()?;
        dialer.check_guards(&factor).await.err().filter(|error| matches!(error, ConnectError::LoginsPaused { .. }))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Call,
    /// No call waits for this login, so it must not ask a person anything.
    Reconnect,
}

/// Logs in to the bastion, and holds what the steps of a login share: the guards, the person to ask, the time limit.
pub struct Dialer {
    pub(super) login: BastionLogin,
    pub(super) guard: LoginGuard,
    pub(super) codes: CodeGuard,
    trust: HostTrust,
    keyring: Keyring,
    asker: Option<Asker>,
    /// The last login needed a person or the code command, so an automatic reconnect must not try.
    disturbs: AtomicBool,
}

impl Dialer {
    pub fn new(login: BastionLogin) -> Arc<Self> {
        Arc::new(Self {
            trust: HostTrust::new(&login),
            guard: LoginGuard::new(&login),
            codes: CodeGuard::new(&login),
            keyring: Keyring::default(),
            asker: login.credentials.questions.as_ref().map(|questions| questions.asker(BASTION_TOPIC)),
            disturbs: AtomicBool::new(false),
            login,
        })
    }

    /// One attempt, which presents each credential at most once, and may wait for a person. Dropping it closes the socket.
    pub async fn dial(self: &Arc<Self>) -> Result<Link, ConnectError> {
        self.disturbs.store(false, Relaxed);
        let result = self.log_in(Cause::Call).await;
        self.asker.iter().for_each(|asker| asker.conclude(&result));
        result
    }

    /// Like [`Self::dial`], when no call waits: it fails rather than ask anything of a person.
    pub async fn redial(self: &Arc<Self>) -> Result<Link, ConnectError> {
        if self.disturbs.load(Relaxed) { Err(ConnectError::NeedsPerson) } else { self.log_in(Cause::Reconnect).await }
    }

    async fn log_in(self: &Arc<Self>, cause: Cause) -> Result<Link, ConnectError> {
        let factor = self.first_factor(cause).await?;
        self.check_guards(&factor).await?;
        let (mut session, hang_up, _) = self.in_time(self.trusted_session()).await??;
        let passed = async {
            match factor.pass(self, &mut session, cause).await? {
                Passed::LoggedIn => Ok(()),
                Passed::SecondStepIsDue => SecondFactor::pass(self, &mut session, &hang_up, cause).await,
            }
        };
        passed.await.map_err(|error| error.quoting(&session.words))?;
        Ok(self.link(session))
    }

    pub(super) fn link(&self, session: SshConnection) -> Link {
        // Keepalives go unanswered while reading is paused, so a pause must end well before they run out.
        Link::new(session, Timeouts { open: self.login.connect_timeout, unread: self.login.keepalive })
    }

    async fn check_guards(self: &Arc<Self>, factor: &FirstFactor) -> Result<(), ConnectError> {
        let credential = factor.credential();
        let check = move |dialer: &Self| {
            dialer.guard.check(&credential, Timestamp::now())?;
            dialer.login.credentials.codes.iter().try_for_each(|source| dialer.codes.check(source, Timestamp::now()))
        };
        self.on_disk(check).await
    }

    /// Before connecting, so that no connection waits for a passphrase.
    async fn first_factor(&self, cause: Cause) -> Result<FirstFactor, ConnectError> {
        let password = self.password().await;
        let Some(source) = &self.login.credentials.key else { return password.map(FirstFactor::Password) };
        let key = match (self.in_time(source.identity(&self.keyring, None)).await?, cause) {
            (Err(KeyError::Locked(_)), Cause::Call) => source.identity(&self.keyring, self.asker.as_ref()).await?,
            (Err(KeyError::Locked(_)), Cause::Reconnect) => return Err(ConnectError::NeedsPerson),
            (key, _) => key?,
        };
        Ok(FirstFactor::Key(Box::new(key), password.ok()))
    }

    async fn password(&self) -> Result<SecretString, ConnectError> {
        match (&self.login.password, &self.login.credentials.keychain) {
            (Some(password), _) if !password.expose_secret().is_empty() => Ok(password.clone()),
            (_, Some(keychain)) => Ok(keychain.read(&self.login.keychain_slot()).await?),
            (_, None) => Err(ConnectError::NoPassword),
        }
    }

    /// A connection whose host key has been checked, and that key's fingerprint.
    pub(super) async fn trusted_session(
        self: &Arc<Self>,
    ) -> Result<(SshConnection, HangUpWatch, String), ConnectError> {
        let algorithm = self.on_disk(|dialer| dialer.trust.recorded_algorithm()).await?;
        let host = self.login.host.trim_start_matches('[').trim_end_matches(']');
        descriptors::check().map_err(|_| ConnectError::OutOfDescriptors)?;
        let (stream, hang_up) = TcpStream::connect((host, self.login.port))
            .await
            .and_then(|stream| stream.set_nodelay(true).and_then(|()| HangUpWatch::beside(stream)))
            .map_err(|error| self.network_error(format!("{error}; check the host, the port and the network")))?;
        let config = Config {
            preferred: algorithms(algorithm.as_deref()),
            keepalive_interval: Some(self.login.keepalive),
            keepalive_max: KEEPALIVE_MISSES,
            ..Config::default()
        };
        let (session, proof) = SshConnection::handshake(config, stream)
            .await
            .map_err(|error| self.network_error(format!("the SSH handshake failed ({error}); check the port")))?;

        let key = proof.ok_or_else(|| self.network_error("the server presented no host key"))?.public_key();
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        let (algorithm, key) = (key.algorithm(), key.to_bytes().map_err(|error| self.network_error(error))?);
        self.on_disk(move |dialer| dialer.trust.check(algorithm.as_str(), &key)).await?;
        Ok((session, hang_up, fingerprint))
    }

    pub(super) fn may_disturb(&self, cause: Cause) -> Result<(), ConnectError> {
        self.disturbs.store(true, Relaxed);
        if cause == Cause::Call { Ok(()) } else { Err(ConnectError::NeedsPerson) }
    }

    pub(super) async fn ask(&self, cause: Cause, ask: Ask) -> Result<SecretString, ConnectError> {
        self.may_disturb(cause)?;
        self.asker.as_ref().ok_or(ConnectError::NeedsPerson)?.ask(ask).await.map_err(|why| match why {
            Unanswered::Lapsed => self.network_error(why),
            why => why.into(),
        })
    }

    pub(super) async fn in_time<T>(&self, step: impl Future<Output = T>) -> Result<T, ConnectError> {
        timeout(self.login.connect_timeout, step).await.map_err(|_| ConnectError::TimedOut)
    }

    /// The server's answer to a credential, which it may hold back until a person has confirmed a push or a link.
    pub(super) async fn verdict<T>(
        &self,
        cause: Cause,
        words: &Words,
        exchange: impl Future<Output = T>,
    ) -> Result<T, ConnectError> {
        let Some(asker) = self.asker.as_ref().filter(|_| cause == Cause::Call) else {
            return self.in_time(exchange).await;
        };
        words.note_credential();
        let (limit, started) = (self.login.connect_timeout, Instant::now());
        let verdict = asker.within(limit, &self.login.account(), words, exchange).await;
        // A reconnect would send the person a push that they do not expect.
        self.disturbs.fetch_or(started.elapsed() >= limit || words.has_instruction(), Relaxed);
        verdict.map_err(ConnectError::Unconfirmed)?.ok_or(ConnectError::TimedOut)
    }

    pub(super) fn dropped(&self) -> ConnectError {
        self.network_error("the connection closed during the login; try again")
    }

    pub fn network_error(&self, reason: impl Display) -> ConnectError {
        ConnectError::Network { address: self.login.address(), reason: reason.to_string() }
    }

    pub(super) async fn on_disk<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let dialer = Arc::clone(self);
        blocking::run(move |_| work(&dialer)).await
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
