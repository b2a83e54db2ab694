//! An entry into an asset that is under way, and its wait for the bastion's reviewer.

use std::mem::Discriminant;
use std::time::Duration;

use castellan_terminal::koko::{Account, Asset, Question};
use castellan_transport::asking::{Ask, Asker, Kind};
use secrecy::SecretString;
use tokio_util::task::AbortOnDropHandle;

use crate::connections::{Connector, input_required};
use crate::failure::Failure;
use crate::pty_owner::{Arrival, Navigation, NavigationError, Pty};

/// KoKo itself waits for ever.
const REVIEW_LIMIT: Duration = Duration::from_secs(3600);

pub(super) type Arrived = Result<Arrival, NavigationError>;

/// One way into an asset, from its account on.
#[derive(Clone)]
pub(super) struct AssetEntry {
    pub target: String,
    pub asset: Asset,
    pub account: Option<Account>,
    pub pty: Pty,
    pub answered: Vec<Discriminant<Question>>,
}

/// An entry that waits for the bastion's reviewer. Dropping it gives the wait up.
pub(super) struct Review {
    pub entry: AssetEntry,
    pub asker: Asker,
    pub verdict: AbortOnDropHandle<Arrived>,
}

impl AssetEntry {
    pub fn new(target: &str, asset: Asset, account: Option<Account>, pty: Pty) -> Self {
        Self { target: target.to_owned(), asset, account, pty, answered: Vec::new() }
    }

    pub fn subject(&self) -> String {
        subject(&self.asset, self.account.as_ref())
    }
}

/// The account and the asset, as a person is told them.
pub(super) fn subject(asset: &Asset, account: Option<&Account>) -> String {
    let account = account.map(|account| format!("{} on ", account.name)).unwrap_or_default();
    format!("{account}{} ({})", asset.name, asset.address)
}

impl Review {
    pub fn open(entry: AssetEntry, asker: Asker, consent: SecretString) -> Self {
        let (pty, notifier, notice) = (entry.pty.clone(), asker.clone(), Ask::new(Kind::Reviewer, &entry.subject()));
        let verdict = tokio::spawn(async move {
            tokio::select! {
                biased;
                arrival = pty.navigate(Navigation::Answer(consent), REVIEW_LIMIT) => return arrival,
                _ = notifier.ask(notice) => {}
            }
            pty.close().await;
            Err(NavigationError::ChannelClosed)
        });
        Self { entry, asker, verdict: AbortOnDropHandle::new(verdict) }
    }
}

/// A shared shell keeps its review for the next call, so this call can answer at once. A task's own shell has to wait.
pub(super) async fn verdict_of<T>(
    verdict: impl Future<Output = T>,
    asker: &Asker,
    connector: &Connector,
    is_shared: bool,
) -> Result<T, Failure> {
    tracing::debug!("waiting for the bastion's reviewer");
    if !is_shared {
        return Ok(verdict.await);
    }
    asker.unless_asked(verdict).await.map_err(|question| input_required(&connector.settings().questions, &question))
}
