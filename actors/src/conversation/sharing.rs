//! A conversation that several agents share, none of which can know where another has moved it.
//!
//! There, a call may rely on the current host or account only while no other has been asked for. A close forgets
//! nothing, since the other agents do not hear of it.

use std::collections::HashSet;

use castellan_policy::Target;

use crate::failure::{Code, Failure};
use crate::place::{Destination, Place};

/// Past this many, every host counts as used with several accounts.
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
pub(super) struct Sharing {
    pub is_shared: bool,
    /// The target and account number of each `enter` and `run`. A failed one counts, as its agent may not have noticed.
    asked_for: HashSet<(String, Option<u32>)>,
}

impl Sharing {
    pub fn note_asked_for(&mut self, destination: &Destination) {
        if self.asked_for.len() < MAX_REMEMBERED {
            self.asked_for.insert((destination.target.clone(), destination.account_index));
        }
    }

    /// For a command that names no host, and would run at `place`.
    pub fn check_host_is_unambiguous(&self, place: &Place) -> Result<(), Failure> {
        if !self.is_shared || self.asked_for.iter().all(|(target, _)| place.answers_to(target)) {
            return Ok(());
        }
        let message = "`target` is required: agents share this conversation, and it has been used for several hosts; \
                       nothing was sent";
        Err(Failure::new(Code::TargetVerificationFailed, message)
            .next("repeat the call with the `target` that you mean, which need not be the current one shown here"))
    }

    /// For a command on `target` that names no account, and would take the current one.
    pub fn check_account_is_unambiguous(&self, target: &str, current: Option<&Place>) -> Result<(), Failure> {
        let place = current.filter(|place| place.answers_to(target));
        if !self.is_shared {
            return Ok(());
        }
        let is_same_host = |other: &str| {
            Target::parse(other) == Target::parse(target) || place.is_some_and(|place| place.answers_to(other))
        };
        let on_host = self.asked_for.iter().filter(|(other, _)| is_same_host(other));
        let accounts: HashSet<u32> = on_host.filter_map(|(_, index)| *index).collect();
        let may_have_forgotten =
            self.asked_for.len() >= MAX_REMEMBERED && place.is_some_and(|place| place.account.is_some());
        if accounts.len() < 2 && !may_have_forgotten {
            return Ok(());
        }
        let message =
            format!("agents share this conversation, and have used several accounts on {target}; nothing was sent");
        Err(Failure::new(Code::TargetVerificationFailed, message)
            .next("use jumpserver_run with the `accountIndex` that you mean"))
    }
}
