//! How conversations learn that another has just changed the same host.

use std::sync::Arc;

use castellan_policy::consent::Claim;
use castellan_policy::gate::Host;
use futures::future::BoxFuture;

use crate::ids::Identity;

/// Remembers who has just changed which host. It only advises, so it deals with its own failures.
pub trait ChangeBoard: Send + Sync {
    /// With `imminent`, a change that may go ahead is posted in the same step, so that of two made at the same moment
    /// one is warned.
    fn consult<'a>(&'a self, change: &'a HostChange, claim: Claim, imminent: bool) -> BoxFuture<'a, OtherChanges>;
    /// Says that the change is being made now. May be repeated.
    fn post<'a>(&'a self, change: &'a HostChange) -> BoxFuture<'a, ()>;
    fn retract<'a>(&'a self, change: &'a HostChange) -> BoxFuture<'a, ()>;
}

pub struct HostChange {
    pub id: String,
    pub conversation: Arc<Identity>,
    pub host: Host,
    /// Redacted.
    pub command: String,
}

/// What other conversations have just done to a host, in words.
pub enum OtherChanges {
    None,
    /// This conversation has been told of it.
    Known(String),
    News(String),
}
