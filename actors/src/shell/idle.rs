//! Idle shells give way when a host has no channel left. They keep their place, and return to it when next used.

use std::sync::Arc;

use dashmap::DashMap;
use ractor::ActorId;

use super::handle::Shell;
use super::messages::Operation;
use crate::pty_owner::Readiness;

/// The shells of every conversation that stay open between calls.
#[derive(Clone, Default)]
pub(crate) struct SharedShells(pub(super) Arc<DashMap<ActorId, Shell>>);

impl SharedShells {
    /// Closes the channel that has been idle longest on the connection to `target`. Says whether there was one.
    pub(super) async fn free_a_channel(&self, target: Option<&str>) -> bool {
        let can_give_way = |shell: &Shell| {
            let status = shell.status();
            let is_at_prompt = matches!(status.readiness(), Readiness::Menu | Readiness::Shell);
            is_at_prompt && !status.is_in_use && status.shares_link_with(target)
        };
        let mut idle: Vec<Shell> = self.0.iter().map(|shell| shell.clone()).filter(can_give_way).collect();
        // A channel at the menu has no variables to lose, so it goes first.
        idle.sort_by_cached_key(|shell| {
            let status = shell.status();
            (status.readiness() != Readiness::Menu, status.last_used)
        });
        for shell in idle {
            if shell.perform_if_free(Operation::FreeChannel).await {
                return true;
            }
        }
        false
    }
}
