//! What one conversation has been allowed and has learnt, and the supervisor of its shells, jobs and workers.
//!
//! All of this state is safe to lose: a restarted Conversation is disarmed and holds no approval.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use castellan_policy::consent::{Answer, Approvals};
use castellan_system::clock::{self, Moment};
use castellan_terminal::koko::Listing;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};
use tokio_util::task::AbortOnDropHandle;

use crate::Session;
use crate::pty_owner::LINK_LOST;

pub const ARMED_FOR: Duration = Duration::from_secs(30 * 60);
/// How long an unreachable target is refused without being typed.
pub(crate) const COOLDOWN: Duration = Duration::from_secs(120);
/// A shell that fails again within this time is left for the next call to start, so that a panic cannot loop.
const RESTART_PAUSE: Duration = Duration::from_secs(10);

pub(crate) struct Conversation;

pub(crate) enum ConversationMessage {
    Arm,
    ArmedFor(RpcReplyPort<Option<Duration>>),
    /// Runs on the approvals, and replies by a port of its own.
    Approvals(Box<dyn FnOnce(&mut Approvals) + Send>),
    Unreachable {
        target: String,
        line: String,
        login: u64,
    },
    Cooldown {
        target: String,
        login: u64,
        reply: RpcReplyPort<Option<Cooldown>>,
    },
    Listed {
        listing: Arc<Listing>,
        login: u64,
    },
    CachedListing {
        login: u64,
        reply: RpcReplyPort<Option<Arc<Listing>>>,
    },
    /// The session was closed: forget arming, approvals, cooldowns and the asset list.
    Reset,
    /// Closes what is idle, and forgets old jobs.
    Tidy,
    #[cfg(test)]
    Panic,
}

#[derive(Debug, Clone)]
pub(crate) struct Cooldown {
    pub line: String,
    until: Moment,
    login: u64,
}

impl Cooldown {
    pub fn remaining(&self) -> Duration {
        self.until.since(clock::now())
    }
}

struct CachedListing {
    listing: Arc<Listing>,
    until: Moment,
    login: u64,
}

pub(crate) struct State {
    session: Session,
    armed_until: Option<Moment>,
    approvals: Approvals,
    cooldowns: HashMap<String, Cooldown>,
    listing: Option<CachedListing>,
    last_failure: Option<Moment>,
    tidy_timer: AbortOnDropHandle<()>,
}

fn tidy_after(wait: Duration, myself: ActorRef<ConversationMessage>) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        clock::sleep(wait).await;
        let _ = myself.cast(ConversationMessage::Tidy);
    }))
}

fn standings(approvals: &Approvals, now: Moment) -> Vec<(String, Option<Answer>)> {
    approvals.requests(now).map(|request| (request.id.clone(), request.answer)).collect()
}

impl Actor for Conversation {
    type Msg = ConversationMessage;
    type State = State;
    type Arguments = Session;

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, session: Session) -> Result<State, ActorProcessingErr> {
        Ok(State {
            armed_until: None,
            approvals: Approvals::new(session.settings().approval),
            cooldowns: HashMap::new(),
            listing: None,
            last_failure: None,
            tidy_timer: tidy_after(session.idle_limit().min(session.expire_jobs()), myself),
            session,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let now = clock::now();
        match message {
            ConversationMessage::Arm => state.armed_until = Some(now + ARMED_FOR),
            ConversationMessage::ArmedFor(reply) => {
                let _ = reply.send(state.armed_until.filter(|until| *until > now).map(|until| until.since(now)));
            }
            ConversationMessage::Approvals(act) => {
                let before = standings(&state.approvals, now);
                act(&mut state.approvals);
                if standings(&state.approvals, now) != before {
                    state.session.events().state_changed();
                }
            }
            ConversationMessage::Unreachable { target, line, login } => {
                state.cooldowns.retain(|_, cooldown| cooldown.until > now);
                state.cooldowns.insert(target, Cooldown { line, until: now + COOLDOWN, login });
            }
            ConversationMessage::Cooldown { target, login, reply } => {
                let cooldown = state.cooldowns.get(&target);
                let _ =
                    reply.send(cooldown.filter(|cooldown| cooldown.login == login && cooldown.until > now).cloned());
            }
            ConversationMessage::Listed { listing, login } => {
                state.listing =
                    Some(CachedListing { listing, until: now + state.session.settings().asset_cache_ttl, login });
            }
            ConversationMessage::CachedListing { login, reply } => {
                let fresh = state.listing.as_ref().filter(|cached| cached.login == login && cached.until > now);
                let _ = reply.send(fresh.map(|cached| cached.listing.clone()));
            }
            ConversationMessage::Reset => {
                (state.armed_until, state.listing) = (None, None);
                state.approvals.revoke();
                state.cooldowns.clear();
                state.session.events().state_changed();
            }
            ConversationMessage::Tidy => {
                let session = &state.session;
                let wait = session.close_idle_shells().min(session.close_when_idle()).min(session.expire_jobs());
                state.tidy_timer = tidy_after(wait, myself);
            }
            #[cfg(test)]
            ConversationMessage::Panic => panic!("injected by a test"),
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Self::Msg>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match event {
            SupervisionEvent::ActorFailed(child, error) => {
                tracing::error!("a shell, job or worker failed: {error}");
                if state.last_failure.replace(clock::now()).is_none_or(|last| clock::since(last) > RESTART_PAUSE) {
                    state.session.replace_shell(&child, &error.to_string());
                }
            }
            SupervisionEvent::ActorTerminated(child, _, Some(reason)) if reason == LINK_LOST => {
                state.session.replace_shell(&child, LINK_LOST);
            }
            _ => {}
        }
        Ok(())
    }
}
