//! How conversations learn that another has just changed the same host.

use std::sync::Arc;

use castellan_policy::consent::Claim;
use castellan_policy::gate::Host;
use futures::future::BoxFuture;

use crate::failure::{Code, Failure};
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

impl OtherChanges {
    /// What an approver is told. News is for the caller first, and `advice` is added to what it is to do.
    pub(crate) fn into_warning(self, host: &Host, advice: &str) -> Result<Option<String>, Failure> {
        match self {
            Self::None => Ok(None),
            Self::Known(changes) => Ok(Some(format!("WARNING, this host has just been changed: {changes}"))),
            Self::News(changes) => {
                let message = format!("another conversation has just changed {}; nothing was sent", host.name);
                let next = "check that your change still fits, and tell the user. The same call again goes ahead";
                Err(Failure::new(Code::HostRecentlyChanged, message).detail(changes).next(format!("{next}{advice}")))
            }
        }
    }
}
