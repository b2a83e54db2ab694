//! The part of a Conversation's state that is about its logins. What it caches holds for one login only.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use castellan_system::clock::{self, Moment};
use castellan_terminal::koko::Listing;
use castellan_transport::Link;
use tokio::sync::watch;

use super::asset_answers::AssetAnswers;
use crate::address::Reply;

/// How long an unreachable target is refused without being typed.
pub(crate) const COOLDOWN: Duration = Duration::from_secs(120);

pub(crate) enum ConnectionMessage {
    LoggedIn(Link, Reply<()>),
    AcceptedByApi(Reply<()>),
    UsedDirectRoute,
    /// `line` is what the bastion said.
    Unreachable {
        target: String,
        line: String,
    },
    /// Answered with the bastion's line and the time left, if the target is still being refused.
    Cooldown(String, Reply<Option<(String, Duration)>>),
    Listed(Arc<Listing>),
    CachedListing(Reply<Option<Arc<Listing>>>),
    /// For the account and asset in these words.
    AssetAnswers(String, Reply<Arc<AssetAnswers>>),
}

/// What the Conversation publishes of its logins. A close resets all but the counts.
#[derive(Default)]
pub(crate) struct ConnectionStatus {
    /// The last link to the bastion, even if it has been lost.
    pub link: Option<Link>,
    /// The API has accepted the credential. There is no shared link then, as each shell has its own.
    pub uses_api: bool,
    pub used_direct_route: bool,
    pub reconnects: u64,
    pub closes_under_way: usize,
}

impl ConnectionStatus {
    pub fn is_open(&self) -> bool {
        self.has_logged_in() || self.used_direct_route
    }

    pub fn has_logged_in(&self) -> bool {
        self.link.is_some() || self.uses_api
    }
}

pub(crate) struct Connections {
    status: watch::Sender<ConnectionStatus>,
    listing_lifetime: Duration,
    /// With the time at which it lapses.
    listing: Option<(Arc<Listing>, Moment)>,
    /// By target: the bastion's error, and the time until which it is not tried again.
    cooldowns: HashMap<String, (String, Moment)>,
    asset_answers: HashMap<String, Arc<AssetAnswers>>,
}

impl Connections {
    pub fn new(status: watch::Sender<ConnectionStatus>, listing_lifetime: Duration) -> Self {
        // After a restart, no close is under way any more.
        status.send_modify(|status| status.closes_under_way = 0);
        Self { status, listing_lifetime, listing: None, cooldowns: HashMap::new(), asset_answers: HashMap::new() }
    }

    pub fn handle(&mut self, message: ConnectionMessage) {
        let now = clock::now();
        self.cooldowns.retain(|_, (_, until)| *until > now);
        self.listing.take_if(|(_, until)| *until <= now);
        match message {
            ConnectionMessage::LoggedIn(link, reply) => {
                self.adopt(link);
                let _ = reply.send(());
            }
            ConnectionMessage::AcceptedByApi(reply) => {
                self.status.send_modify(|status| status.uses_api = true);
                let _ = reply.send(());
            }
            ConnectionMessage::UsedDirectRoute => self.status.send_modify(|status| status.used_direct_route = true),
            ConnectionMessage::Unreachable { target, line } => {
                self.cooldowns.insert(target, (line, now + COOLDOWN));
            }
            ConnectionMessage::Cooldown(target, reply) => {
                let _ = reply.send(self.cooldowns.get(&target).map(|(line, until)| (line.clone(), until.since(now))));
            }
            ConnectionMessage::Listed(listing) => self.listing = Some((listing, now + self.listing_lifetime)),
            ConnectionMessage::CachedListing(reply) => {
                let _ = reply.send(self.listing.as_ref().map(|(listing, _)| listing.clone()));
            }
            ConnectionMessage::AssetAnswers(subject, reply) => {
                let answers = self.asset_answers.entry(subject).or_insert_with_key(|s| Arc::new(AssetAnswers::new(s)));
                let _ = reply.send(answers.clone());
            }
        }
    }

    fn adopt(&mut self, link: Link) {
        let earlier = self.status.borrow().link.as_ref().map(Link::login_number);
        let is_new = earlier != Some(link.login_number());
        if is_new {
            self.listing = None;
            self.cooldowns.clear();
        }
        self.status.send_modify(|status| {
            status.reconnects += u64::from(is_new && earlier.is_some());
            status.link = Some(link);
        });
    }

    pub fn begin_closing(&mut self) {
        self.status.send_modify(|status| status.closes_under_way += 1);
    }

    pub fn finish_closing(&mut self) {
        self.listing = None;
        self.cooldowns.clear();
        self.asset_answers.clear();
        self.status.send_modify(|status| {
            let (reconnects, closes_under_way) = (status.reconnects, status.closes_under_way.saturating_sub(1));
            *status = ConnectionStatus { reconnects, closes_under_way, ..Default::default() };
        });
    }
}
