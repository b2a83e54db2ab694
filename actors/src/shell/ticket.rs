//! An entry by connection token, and its wait for the bastion's reviewer.

use castellan_terminal::koko::{Account, Asset};
use castellan_transport::api::{ConnectionToken, PendingToken, TokenRequest};
use castellan_transport::asking::{Ask, Asker, Kind};
use tokio_util::task::AbortOnDropHandle;

use super::review::subject;
use crate::connections::api::api_failure;
use crate::failure::{Code, Failure};

/// One account of one asset, both chosen and within scope.
#[derive(Clone)]
pub(super) struct TokenEntry {
    pub target: String,
    pub asset: Asset,
    /// If the asset has several.
    pub account: Option<Account>,
    pub request: TokenRequest,
}

/// An entry whose token waits for the reviewer. Dropping it withdraws the ticket.
pub(super) struct Ticket {
    pub entry: TokenEntry,
    pub asker: Asker,
    pub verdict: AbortOnDropHandle<Result<ConnectionToken, Failure>>,
}

impl TokenEntry {
    pub fn subject(&self) -> String {
        subject(&self.asset, self.account.as_ref())
    }
}

impl Ticket {
    pub fn open(entry: TokenEntry, asker: Asker, token: PendingToken) -> Self {
        let (notifier, notice) = (asker.clone(), Ask::new(Kind::Reviewer, &entry.subject()));
        let verdict = tokio::spawn(async move {
            tokio::select! {
                biased;
                token = token.approved() => token.map_err(api_failure),
                _ = notifier.ask(notice) => Err(Failure::new(Code::BastionRejected, "the wait for the reviewer was given up")),
            }
        });
        Self { entry, asker, verdict: AbortOnDropHandle::new(verdict) }
    }
}
