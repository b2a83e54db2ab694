//! The results of a search that may still be going.

use castellan_terminal::output::{CompiledBudget, Excerpt, Excerpter};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// What a search has found so far.
#[derive(Clone)]
pub struct Found {
    pub(super) excerpter: Excerpter,
    /// The offset to go on from.
    pub next: u64,
    /// Characters that were no longer stored.
    pub dropped: u64,
}

impl Found {
    pub(super) fn nothing(budget: CompiledBudget, since: u64) -> Self {
        Self { excerpter: Excerpter::new(Some(budget)), next: since, dropped: 0 }
    }

    pub fn excerpt_within(&self, max_chars: usize) -> Excerpt {
        self.excerpter.excerpt_within(max_chars)
    }
}

/// A search that follows a log as it grows, for a budget with a pattern, which may take any time over a line.
pub(super) struct Follower {
    pub found: watch::Receiver<Found>,
    pub stop: CancellationToken,
}

impl Follower {
    /// The follower, and where its search is to report.
    pub fn new(budget: CompiledBudget) -> (Self, watch::Sender<Found>) {
        let (report, found) = watch::channel(Found::nothing(budget, 0));
        (Self { found, stop: CancellationToken::new() }, report)
    }

    /// Whether the search is still going, and has not come to `offset`.
    pub fn is_before(&self, offset: u64) -> bool {
        self.found.has_changed().is_ok() && self.found.borrow().next < offset
    }

    /// Resolves once the search is at `offset`, or has ended.
    pub async fn reached(&self, offset: u64) {
        let _ = self.found.clone().wait_for(|found| found.next >= offset).await;
    }
}
