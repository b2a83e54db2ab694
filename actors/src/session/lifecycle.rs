//! A session's link, its recovery after a loss, and its end.

use std::sync::Arc;
use std::time::Duration;

use castellan_system::clock;
use castellan_terminal::shell::StopCause;
use castellan_transport::{BASTION_TOPIC, ConnectError, Link};
use futures::future::join_all;
use ractor::ActorCell;

use super::{Operation, Session};
use crate::census::Kind;
use crate::conversation::ConversationMessage;
use crate::gateway::GatewayMessage;
use crate::lane::Answers;
use crate::login_failure::{AFTER_UNCONFIRMED, unconfirmed_code};
use crate::pty_owner::Readiness;
use crate::{Call, Code, Failure};

/// Above the longest that stopping a command can take.
pub(super) const STOP_TIMEOUT: Duration = Duration::from_secs(12);
const MIN_IDLE_LIMIT: Duration = Duration::from_secs(1);

impl Session {
    /// The live link, after a login if there is none.
    pub(crate) async fn link(&self) -> Result<Link, Failure> {
        if let Some(link) = self.presence().link.clone().filter(Link::is_alive) {
            return Ok(link);
        }
        self.settings().bastion.login()?;
        self.presence().wants_link = true;
        let login = self.0.services.gateway.ask(GatewayMessage::Connect);
        let asker = self.settings().questions.asker(BASTION_TOPIC);
        let link = self.await_login(&[asker], login).await??.map_err(connect_failure)?;
        self.adopt_link(&link);
        Ok(link)
    }

    fn adopt_link(&self, link: &Link) {
        let mut presence = self.presence();
        let earlier = presence.link.replace(link.clone());
        presence.reconnects += u64::from(earlier.is_some_and(|earlier| earlier.login_number() != link.login_number()));
        self.events().state_changed();
    }

    pub(crate) fn asset_answers(&self, subject: &str) -> Arc<Answers> {
        self.presence()
            .asset_answers
            .entry(subject.to_owned())
            .or_insert_with(|| Arc::new(Answers::new(subject)))
            .clone()
    }

    pub(crate) fn login_number(&self) -> u64 {
        self.presence().link.as_ref().map_or(0, Link::login_number)
    }

    /// Asks the bastion for a sign of life. A link that gives none is ended.
    pub(crate) async fn link_answers(&self) -> bool {
        let link = self.presence().link.clone();
        match link {
            Some(link) => link.answers().await,
            None => false,
        }
    }

    pub(crate) fn note_direct_use(&self) {
        self.presence().used_direct = true;
    }

    /// Whether the session has logged in to the bastion and not been closed since. A lost link does not close it.
    pub(super) fn has_logged_in(&self) -> bool {
        self.presence().link.is_some()
    }

    /// Whether the session has used any route and not been closed since.
    pub(crate) fn is_open(&self) -> bool {
        self.has_logged_in() || self.presence().used_direct
    }

    /// The supervisor's part after a transport loss or a panic: a fresh PtyOwner at the menu. Nothing is run.
    pub(crate) fn replace_shell(&self, ended: &ActorCell, reason: &str) {
        let was_main = self.0.view.lock().shell.as_ref().is_some_and(|shell| shell.is(ended));
        // A direct route has no menu to wait at, so the next command opens its shell.
        if !was_main || self.is_on_direct_route() || !self.settings().auto_reconnect || !self.has_logged_in() {
            return;
        }
        self.census().restarted(Kind::PtyOwner, self.id(), &self.redact(reason));
        let (session, epoch) = (self.clone(), self.presence().epoch.clone());
        tokio::spawn(epoch.run_until_cancelled_owned(async move {
            let Ok(Ok(link)) = session.0.services.gateway.ask(GatewayMessage::Reconnect).await else { return };
            session.adopt_link(&link);
            if let Ok(mut turn) = session.0.lane.try_lock()
                && turn.readiness() == Readiness::Closed
                && let Err(failure) = turn.reopen(&session).await
            {
                tracing::warn!("the shell could not be restarted: {failure}");
            }
        }));
    }

    pub(crate) fn idle_limit(&self) -> Duration {
        self.settings().idle_timeout.max(MIN_IDLE_LIMIT)
    }

    /// Gives the time until it is worth asking again.
    pub(crate) fn close_when_idle(&self) -> Duration {
        let remaining = self.idle_limit().saturating_sub(clock::since(self.presence().last_used));
        if !remaining.is_zero() {
            return remaining;
        }
        let session = self.clone();
        self.spawn(async move { session.apply_expiries().await });
        self.idle_limit()
    }

    /// Ends whatever has been idle for too long. It comes before each call, since timers are late after a suspend.
    pub async fn apply_expiries(&self) {
        let _alone = self.0.expiring.lock().await;
        self.close_idle_shells();
        self.expire_jobs();
        let is_due = clock::since(self.presence().last_used) >= self.idle_limit();
        if is_due && self.is_open() && !self.is_busy() && self.0.lane.try_lock().is_ok() {
            self.end().await;
        }
    }

    /// `close` and `disarm`, under that name in the audit.
    pub async fn close(&self, call: Option<&Call>, operation: &'static str) {
        self.end().await;
        self.attempt(call, Operation::Other(operation)).note("ok").await;
    }

    /// A person's close, from the console.
    pub async fn close_by_person(&self) {
        self.end().await;
        self.attempt(None, Operation::Other("close")).by_person().note("ok").await;
    }

    /// Stops every command, job and worker, closes the channels, and forgets all that was granted.
    pub(crate) async fn end(&self) {
        self.conversation().tell(ConversationMessage::Reset);
        let works: Vec<_> = self.0.active.borrow().iter().map(|activity| activity.work.clone()).collect();
        works.iter().for_each(|work| work.stop(StopCause::Closing));
        std::mem::take(&mut self.presence().epoch).cancel();

        let named = self.take_shells(|_| true);
        let stopped = async {
            let turn = self.0.lane.lock().await;
            join_all(works.iter().map(|work| work.ended())).await;
            turn
        };
        let named_closed = join_all(named.iter().map(|shell| self.end_shell(shell)));
        let (turn, _) = tokio::join!(biased; tokio::time::timeout(STOP_TIMEOUT, stopped), named_closed);
        match turn {
            Ok(mut turn) => {
                turn.forget_place();
                turn.give_up_channel().await;
                self.release_link();
            }
            Err(_) => {
                std::mem::take(&mut *self.0.view.lock()).shell.inspect(|shell| shell.begin_closing());
                self.release_link();
            }
        }
    }

    /// The login is shared, so it ends with the last session that uses it.
    fn release_link(&self) {
        {
            let mut presence = self.presence();
            presence.wants_link = false;
            (presence.link, presence.used_direct, presence.last_used) = (None, false, clock::now());
            presence.asset_answers.clear();
        }
        self.release_ssh();
        self.events().state_changed();
        if !self.0.services.sessions.iter().any(|session| session.has_logged_in() || session.presence().wants_link) {
            self.0.services.gateway.tell(GatewayMessage::Disconnect);
        }
    }
}

fn connect_failure(error: ConnectError) -> Failure {
    let failure = |code| Failure::new(code, error.to_string());
    match &error {
        ConnectError::NoPassword => failure(Code::NotConfigured),
        ConnectError::AuthFailed { reason } => failure(Code::AuthFailed)
            .detail(reason.clone())
            .next("do not retry: failed logins lock the account. Tell the user"),
        ConnectError::LoginsPaused { .. }
        | ConnectError::Key(_)
        | ConnectError::SecondFactorFailed { .. }
        | ConnectError::NoCode { .. }
        | ConnectError::Unanswered(_) => failure(Code::AuthFailed).next("do not retry. Tell the user"),
        ConnectError::Uncounted { .. } => failure(Code::AuthFailed).next("tell the user"),
        ConnectError::Unconfirmed(unconfirmed) => failure(unconfirmed_code(unconfirmed)).next(AFTER_UNCONFIRMED),
        ConnectError::OutOfDescriptors => Failure::out_of_descriptors(),
        ConnectError::TimedOut | ConnectError::OtherLogin => failure(Code::ConnectionTimeout),
        ConnectError::HostKeyMismatch { expected, presented, .. } => failure(Code::HostKeyMismatch)
            .detail(format!("expected={expected} presented={presented}"))
            .next("do not retry. Tell the user, who must confirm the new key with the bastion's administrator"),
        ConnectError::HostKeyStore { .. } | ConnectError::HostKeyUnsaved { .. } => {
            failure(Code::HostKeyStoreUnreadable)
        }
        _ => failure(Code::ConnectionLost),
    }
}
