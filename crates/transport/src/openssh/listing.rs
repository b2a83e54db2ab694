//! The enabled aliases, with their host names.

use std::collections::HashSet;
use std::sync::Arc;

use castellan_system::blocking;
use futures::future::join_all;

use super::OpenSsh;
use super::catalogue::Catalogue;
use super::error::Problem;
use super::options::Hop;
use super::patterns::is_literal;
use super::resolver::check_enabled;

/// How many aliases of one list `ssh -G` is asked about, where the configuration's text does not give the host name.
const MAX_ASKED: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedHost {
    pub alias: String,
    pub host_name: Option<String>,
}

impl OpenSsh {
    /// In the configuration's order. Names that only a wildcard covers are targets too, but cannot be listed.
    /// While the files stay the same, this only reads them and gives the same list again.
    pub async fn list(&self) -> Result<Arc<[ListedHost]>, Problem> {
        if self.settings.hosts.is_empty() {
            return Ok(Arc::default());
        }
        let catalogue = self.catalogue().await?;
        Ok(Arc::clone(catalogue.listing.get_or_init(|| self.make_list(&catalogue)).await))
    }

    async fn make_list(&self, catalogue: &Arc<Catalogue>) -> Arc<[ListedHost]> {
        let (shared, enabled) = (Arc::clone(catalogue), self.settings.hosts.clone());
        let mut hosts = blocking::run(move |_| list_from_text(&shared, &enabled)).await;
        let unknown = hosts.iter_mut().filter(|host| host.host_name.is_none()).take(MAX_ASKED);
        join_all(unknown.map(|host| self.ask_host_name(catalogue, host))).await;
        hosts.into()
    }

    async fn ask_host_name(&self, catalogue: &Catalogue, host: &mut ListedHost) {
        let hop = Hop { name: host.alias.clone(), user: None, port: None };
        let options = self.options(catalogue, &hop).await;
        host.host_name = options.and_then(|options| options.required("hostname")).ok();
    }
}

fn list_from_text(catalogue: &Catalogue, enabled: &[String]) -> Vec<ListedHost> {
    let named = enabled.iter().map(String::as_str).filter(|name| is_literal(name));
    let mut seen = HashSet::new();
    let aliases: Vec<&str> = catalogue
        .names()
        .chain(named)
        .filter(|name| check_enabled(enabled, name).is_ok() && seen.insert(*name))
        .collect();
    let host_names = catalogue.host_names.of(&aliases);
    aliases
        .into_iter()
        .zip(host_names)
        .map(|(alias, host_name)| ListedHost { alias: alias.into(), host_name })
        .collect()
}
