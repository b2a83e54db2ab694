//! The listing and the topology to show: this process's own, or else those kept for its login.

use std::sync::Arc;

use castellan_actors::Listed;
use castellan_policy::Target;
use castellan_system::blocking;
use castellan_terminal::koko::{Asset, Listing};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Console, wire};
use crate::store::last_seen::{KeptListing, KeptTopology, listings, topologies};
use crate::store::private::StoreError;

/// What a tab shows, and where it came from.
pub struct Seen<T> {
    pub content: Option<T>,
    pub origin: wire::Origin,
}

impl<T> Seen<T> {
    fn own(content: Option<T>) -> Self {
        Self { content, origin: wire::Origin::default() }
    }

    fn restored(loaded: Result<Option<T>, StoreError>) -> Self {
        let problem = loaded.as_ref().err().map(ToString::to_string);
        let content = loaded.unwrap_or_default();
        Self { origin: wire::Origin { restored: content.is_some(), problem }, content }
    }
}

/// What this process has seen, and under which login.
struct Own {
    login: Option<String>,
    listed: Option<Listed>,
    topology: Option<Arc<Value>>,
}

impl Console {
    /// Waits for a switch of accounts to end, so that nothing is taken for another login's.
    async fn own(&self) -> Own {
        let _settled = self.changing_accounts.lock().await;
        let login = self.server.core().settings().bastion.login().ok();
        Own {
            login: login.map(|login| format!("{}@{}:{}", login.username, login.host.to_lowercase(), login.port)),
            listed: self.server.core().events().listing().borrow().clone(),
            topology: self.server.last_topology().borrow().clone(),
        }
    }

    /// A kept listing follows `direct`, the rows of the routes that are enabled now.
    pub(super) async fn last_listing(&self, direct: Vec<Asset>) -> Seen<Listed> {
        let Own { login, listed, .. } = self.own().await;
        if listed.is_some() || self.server.is_demo() {
            return Seen::own(listed);
        }
        let store = listings(self.config().private_dir());
        let kept = blocking::run(move |_| store.of(login.as_deref())).await;
        let as_listed = |KeptListing { listed_at_unix_ms, reported_total, complete, assets }| {
            let listing =
                Listing { assets: [direct, assets].concat(), reported_total, complete, raw_text: String::new() };
            Some(Listed { listing: Arc::new(listing), at: Timestamp::from_millisecond(listed_at_unix_ms).ok()? })
        };
        Seen::restored(kept.map(|kept| kept.and_then(as_listed)))
    }

    /// As a [`wire::Topology`], which is empty before the first survey.
    pub(super) async fn last_topology(&self) -> Arc<Value> {
        let login = match self.own().await {
            Own { topology: Some(topology), .. } => return topology,
            _ if self.server.is_demo() => return Arc::new(json!(wire::Topology::default())),
            Own { login, .. } => login,
        };
        let store = topologies(self.config().private_dir());
        let Seen { content, origin } = Seen::restored(blocking::run(move |_| store.of(login.as_deref())).await);
        let mut topology = content.map_or_else(|| json!(wire::Topology::default()), |kept| kept.0);
        if let Some(fields) = topology.as_object_mut() {
            fields.insert("origin".to_owned(), json!(origin));
        }
        Arc::new(topology)
    }

    async fn keep_listing(&self) -> Result<(), StoreError> {
        let Own { login: login @ Some(_), listed: Some(Listed { listing, at }), .. } = self.own().await else {
            return Ok(());
        };
        let (store, redactor) = (listings(self.config().private_dir()), self.server.core().settings().redactor.clone());
        blocking::run(move |_| {
            let rows =
                listing.assets.iter().filter(|asset| !Target::parse(&asset.name).is_direct()).map(|asset| Asset {
                    comment: asset.comment.as_ref().map(|comment| redactor.redact_output(comment).into_owned()),
                    ..asset.clone()
                });
            let (assets, Listing { reported_total, complete, .. }) = (Vec::from_iter(rows), &*listing);
            // The bastion did not answer, which says nothing about its hosts.
            if assets.is_empty() && !complete {
                return Ok(());
            }
            let listed_at_unix_ms = at.as_millisecond();
            store.keep(
                login,
                KeptListing { listed_at_unix_ms, reported_total: *reported_total, complete: *complete, assets },
            )
        })
        .await
    }

    async fn keep_topology(&self) -> Result<(), StoreError> {
        let Own { login, topology: Some(topology), .. } = self.own().await else { return Ok(()) };
        let store = topologies(self.config().private_dir());
        blocking::run(move |_| store.keep(login, KeptTopology(Value::clone(&topology)))).await
    }
}

/// Keeps each new listing and topology, also one that comes just before the console stops.
pub fn keep(console: Arc<Console>) -> impl Future<Output = ()> {
    let (mut listed, mut surveyed) = (console.server.core().events().listing(), console.server.last_topology());
    async move {
        while !console.server.is_demo() {
            let kept = tokio::select! {
                biased;
                Ok(()) = listed.changed() => console.keep_listing().await,
                Ok(()) = surveyed.changed() => console.keep_topology().await,
                () = console.stopping.cancelled() => return,
            };
            if let Err(error) = kept {
                tracing::warn!("the console will not show this after a restart: {error}");
            }
        }
    }
}
