//! Hosts on the board: the changes of this process's conversations, among those of all the others.

use std::sync::Arc;
use std::time::Duration;

use castellan_actors::{ChangeBoard, Failure, HostChange, OtherChanges};
use castellan_agents::board::hosts::{Asking, Change, HostBoard, OthersChanges};
use castellan_agents::board::{Time, quoted, signature};
use castellan_policy::consent::Claim;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::Coordination;
use crate::server::ANONYMOUS;

#[derive(Clone)]
pub(super) struct Identity {
    key: String,
    label: String,
}

impl Coordination {
    pub fn for_hosts(self: Arc<Self>) -> Option<Arc<dyn ChangeBoard>> {
        self.settings.host_window?;
        Some(self)
    }

    /// Makes all `castellan call` processes one conversation. Otherwise a call that was refused with a warning could
    /// never be repeated.
    pub fn speak_for_the_terminal(&self) {
        self.anonymous.get_or_init(|| Identity { key: "call".to_owned(), label: "`castellan call`".to_owned() });
    }

    /// Newest first.
    pub async fn host_changes(&self, limit: usize) -> Result<Vec<Change>, Failure> {
        let window = self.window();
        let latest = move |mut hosts: HostBoard| {
            hosts.prune(window, Time::now());
            Ok(hosts.changes.iter().rev().take(limit).cloned().collect())
        };
        self.hosts.read(latest).await
    }

    fn window(&self) -> Duration {
        self.settings.host_window.unwrap_or_default()
    }

    fn identity(&self, conversation: &castellan_actors::Identity) -> Identity {
        let of_this_process = || {
            let directory = std::env::current_dir().unwrap_or_default();
            let directory = quoted(&self.redact(&directory.to_string_lossy()));
            let label = format!("the conversation of process {} in {directory}", std::process::id());
            Identity { key: format!("{:016x}", rand::random::<u64>()), label }
        };
        match (conversation.token_name.as_deref(), conversation.id.as_str()) {
            // On a shared server a conversation's id gives access to it, so other conversations must not see it.
            (Some(token), id) => Identity {
                key: signature(&(token, id)),
                label: format!("a conversation of the token {}", quoted(token)),
            },
            (None, ANONYMOUS) => self.anonymous.get_or_init(of_this_process).clone(),
            (None, id) => {
                Identity { key: signature(&id), label: format!("the conversation {}", quoted(&self.redact(id))) }
            }
        }
    }

    fn entry(&self, change: &HostChange) -> Change {
        let Identity { key: conversation, label: who } = self.identity(&change.conversation);
        Change {
            id: change.id.clone(),
            conversation,
            who,
            host: (&change.host).into(),
            account: change.host.account.clone(),
            command: change.command.clone(),
            at: Time::now(),
        }
    }

    /// A board that cannot be used must not keep an engineer from a host, so a failure is only logged.
    async fn with_hosts<R: Send + 'static>(&self, act: impl FnOnce(&mut HostBoard) -> R + Send + 'static) -> Option<R> {
        let window = self.window();
        let acting = self.hosts.change(move |hosts| {
            hosts.prune(window, Time::now());
            Ok(act(hosts))
        });
        acting
            .await
            .map_err(|failure| tracing::warn!("other conversations' changes are unknown: {}", failure.message))
            .ok()
    }
}

impl ChangeBoard for Coordination {
    fn consult<'a>(&'a self, change: &'a HostChange, claim: Claim, imminent: bool) -> BoxFuture<'a, OtherChanges> {
        let wanted = self.entry(change);
        let asking = Asking {
            fingerprint: claim.call,
            arrived: Time::now().minus(castellan_system::clock::since(claim.arrived)),
        };
        let consulting = self.with_hosts(move |hosts| {
            let standing = hosts.consult(&wanted, &asking, Time::now());
            if imminent && !matches!(standing, OthersChanges::News(_)) {
                hosts.post(wanted);
            }
            standing
        });
        Box::pin(async move {
            match consulting.await {
                None | Some(OthersChanges::Undisturbed) => OtherChanges::None,
                Some(OthersChanges::Known(changes)) => OtherChanges::Known(self.redact(&changes)),
                Some(OthersChanges::News(changes)) => OtherChanges::News(self.redact(&changes)),
            }
        })
    }

    fn post<'a>(&'a self, change: &'a HostChange) -> BoxFuture<'a, ()> {
        let change = self.entry(change);
        self.with_hosts(move |hosts| hosts.post(change)).map(drop).boxed()
    }

    fn retract<'a>(&'a self, change: &'a HostChange) -> BoxFuture<'a, ()> {
        let id = change.id.clone();
        self.with_hosts(move |hosts| hosts.retract(&id)).map(drop).boxed()
    }
}
