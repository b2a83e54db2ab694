//! Idle shells give way when a host has no channel left, or too many are open. They keep their place, and return to it
//! when next used.

use std::sync::Arc;

use dashmap::DashMap;
use ractor::ActorId;

use super::handle::{Shell, ShellStatus};
use crate::pty_owner::Readiness;

/// Of the whole process. Each is a session on a host, and perhaps on the bastion.
const MAX_OPEN_KEPT_SHELLS: usize = 128;

/// The shells of every conversation that stay open between calls.
#[derive(Clone, Default)]
pub(crate) struct SharedShells(pub(super) Arc<DashMap<ActorId, Shell>>);

impl SharedShells {
    /// Comes before a kept shell opens a channel.
    pub(super) async fn make_room_for_kept(&self) {
        let is_open = |status: &ShellStatus| status.is_kept && status.readiness() != Readiness::Closed;
        if self.0.iter().filter(|shell| is_open(&shell.status())).count() >= MAX_OPEN_KEPT_SHELLS {
            self.free_a_channel(|status| status.is_kept).await;
        }
    }

    /// Closes the channel that has been idle longest of those that are `chosen`. Says whether there was one.
    pub(super) async fn free_a_channel(&self, chosen: impl Fn(&ShellStatus) -> bool) -> bool {
        let can_give_way = |shell: &Shell| {
            let status = shell.status();
            let is_at_prompt = matches!(status.readiness(), Readiness::Menu | Readiness::Shell);
            is_at_prompt && !status.is_in_use && chosen(&status)
        };
        let mut idle: Vec<Shell> = self.0.iter().map(|shell| shell.clone()).filter(can_give_way).collect();
        // A channel at the menu has no variables to lose, so it goes first.
        idle.sort_by_cached_key(|shell| {
            let status = shell.status();
            (status.readiness() != Readiness::Menu, status.last_used)
        });
        for shell in idle {
            if shell.free_channel().await {
                return true;
            }
        }
        false
    }
}
