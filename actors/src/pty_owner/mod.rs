//! The PtyOwner actor: the sole writer of one channel.

mod actor;
mod capture;
mod commands;
mod handle;
mod messages;
mod navigation;
mod state;

pub(crate) use actor::{Arguments, Start};
pub(crate) use capture::{Capture, PrivateOutput};
pub(crate) use handle::{Pty, RunUnderway};
#[cfg(any(test, feature = "fault-injection"))]
pub(crate) use messages::PtyMessage;
pub(crate) use messages::{Arrival, Navigation, NavigationError, Readiness, RunError, Typed};
