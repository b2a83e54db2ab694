//! The assets that the user may reach over ssh, page by page, and one asset's accounts.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use uuid::Uuid;

use super::requests::Request;
use super::{Api, ApiError, Protocol};

const PAGE_ROWS: usize = 1_000;
const PAGES_AT_ONCE: usize = 3;
/// Core needs seconds for a full page.
const PAGE_SLOWNESS: u32 = 4;
/// A longer list is reported as incomplete.
const MAX_ROWS: usize = 100_000;
const MAX_PAGES: usize = 2_000;
/// Core allows a key 64 characters.
const MAX_NODE_DEPTH: usize = 64;

pub struct AssetList {
    pub assets: Vec<ApiAsset>,
    /// As core counted them. With `api.org`, that count is of other organisations' too, so there is none.
    pub total: Option<usize>,
    /// Every asset that core counted was read.
    pub complete: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ApiAsset {
    pub id: Uuid,
    /// The user's private name for it, if there is one.
    pub name: String,
    pub address: String,
    pub comment: Option<String>,
    pub platform: Option<Named>,
    pub org_id: Uuid,
    pub org_name: Option<String>,
    /// Their names are whole paths in the list of all assets, and otherwise only the last part.
    #[serde(default)]
    pub nodes: Vec<Named>,
    /// As `name=value`.
    #[serde(default, deserialize_with = "labels")]
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Named {
    #[serde(default)]
    id: Value,
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct AssetDetail {
    pub address: String,
    permed_protocols: Vec<Named>,
    #[serde(rename = "permed_accounts")]
    pub accounts: Vec<ApiAccount>,
    /// v4.10 renamed `domain` to this.
    #[serde(default, deserialize_with = "is_present")]
    zone: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ApiAccount {
    /// What a request for a token calls it.
    pub alias: String,
    pub name: String,
    pub username: String,
    pub has_secret: bool,
    #[serde(default)]
    actions: Vec<Choice>,
}

/// One of a fixed set of values, with a translated label that is of no use here.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Choice {
    pub value: String,
}

#[derive(Deserialize)]
struct Node {
    id: Value,
    /// Such as `1:0:3`. Each part before a colon is the key of a node above it.
    key: String,
    value: String,
}

#[derive(Deserialize)]
struct Page<T> {
    count: usize,
    results: Vec<T>,
}

impl AssetDetail {
    pub fn allows(&self, protocol: Protocol) -> bool {
        self.permed_protocols.iter().any(|permitted| permitted.name == protocol.name())
    }

    /// Core tells an ordinary user no version, so this is all that can be known of it.
    pub fn release(&self) -> &'static str {
        if self.zone { "v4.10 or later" } else { "v3 to v4.9" }
    }
}

impl ApiAccount {
    /// The person gives the user name at each login.
    pub fn is_manual(&self) -> bool {
        self.alias == "@INPUT"
    }

    /// Such as `connect`, `upload` and `download`.
    pub fn actions(&self) -> impl Iterator<Item = &str> {
        self.actions.iter().map(|action| action.value.as_str())
    }
}

impl Api {
    /// With the whole paths of their nodes.
    pub async fn all_assets(&self) -> Result<AssetList, ApiError> {
        let (mut list, (nodes, counted)) = tokio::try_join!(self.search(""), self.pages::<Node>("nodes/", &[]))?;
        // Without a node, a group that excludes it would take in too much.
        list.complete &= counted == Some(nodes.len());
        let names: HashMap<&str, &str> = nodes.iter().map(|node| (&*node.key, &*node.value)).collect();
        // v3 does not give the paths.
        let path = |key: &str| -> Option<String> {
            let keys = key.match_indices(':').map(|(at, _)| &key[..at]).chain([key]).take(MAX_NODE_DEPTH);
            keys.map(|key| names.get(key).map(|name| format!("/{name}"))).collect()
        };
        let paths: HashMap<&Value, String> =
            nodes.iter().filter_map(|node| Some((&node.id, path(&node.key)?))).collect();
        for node in list.assets.iter_mut().flat_map(|asset| &mut asset.nodes) {
            if let Some(path) = paths.get(&node.id) {
                node.name.clone_from(path);
            }
        }
        Ok(list)
    }

    /// Those whose name, address or comment holds every word of `term`.
    pub async fn search(&self, term: &str) -> Result<AssetList, ApiError> {
        self.filtered(("search", term)).await
    }

    /// Asks only if `text` has the form of an id.
    pub async fn with_id(&self, text: &str) -> Result<Option<ApiAsset>, ApiError> {
        let Some(id) = Uuid::try_parse(text).ok().filter(|id| id.to_string() == text) else { return Ok(None) };
        Ok(self.filtered(("id", text)).await?.assets.into_iter().find(|asset| asset.id == id))
    }

    async fn filtered(&self, filter: (&str, &str)) -> Result<AssetList, ApiError> {
        // Any filter also makes core count the rows. Without one it gives stored totals, and may stop paging too soon.
        let query = [("is_active", "true"), ("protocols", "ssh"), ("order", "name"), filter];
        let query = Vec::from_iter(query.into_iter().filter(|(_, value)| !value.is_empty()));
        let (mut assets, count) = self.pages::<ApiAsset>("assets/", &query).await?;
        // An asset can be on two pages, and another on none, if the list changes meanwhile or two names are the same.
        let mut seen = HashSet::new();
        assets.retain(|asset| seen.insert(asset.id));
        let complete = count == Some(assets.len());
        assets.retain(|asset| {
            self.is_chosen_organisation(&asset.org_id.to_string(), asset.org_name.as_deref().unwrap_or_default())
        });
        Ok(AssetList { assets, total: count.filter(|_| self.settings.org.is_none()), complete })
    }

    /// Its accounts are those that can open a shell, in the order of KoKo's menu. `None` if the user no longer has it.
    pub async fn asset_detail(&self, id: Uuid) -> Result<Option<AssetDetail>, ApiError> {
        let mut detail: AssetDetail = match self.fetch(Request::get(&format!("perms/users/self/assets/{id}/"))).await {
            Err(ApiError::Status { status: 404, .. }) => return Ok(None),
            fetched => fetched?,
        };
        detail.accounts.retain(|account| account.alias != "@ANON");
        detail.accounts.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Some(detail))
    }

    /// All rows, and their count unless that changed meanwhile. The link to the next page is not followed: behind a
    /// proxy it can name another host, which must not get the credential.
    async fn pages<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<(Vec<T>, Option<usize>), ApiError> {
        let path = &format!("perms/users/self/{path}");
        let page = |offset: usize| async move {
            let (limit, offset) = (PAGE_ROWS.to_string(), offset.to_string());
            let query = &[query, &[("limit", &limit), ("offset", &offset)]].concat();
            self.fetch::<Page<T>>(Request { query, slowness: PAGE_SLOWNESS, ..Request::get(path) }).await
        };
        let Page { count, results: mut rows } = page(0).await?;
        // Core may give fewer rows than were asked for.
        let (size, mut is_steady) = (rows.len(), true);
        let offsets = (size..count.min(MAX_ROWS)).step_by(size.max(1)).take(if size == 0 { 0 } else { MAX_PAGES });
        let mut later = stream::iter(offsets).map(page).buffered(PAGES_AT_ONCE);
        while let Some(page) = later.try_next().await? {
            is_steady &= page.count == count;
            rows.extend(page.results.into_iter().take(size));
        }
        Ok((rows, is_steady.then_some(count)))
    }
}

/// v3 gives `name:value`, and v4 an object, or null for a label that is gone.
fn labels<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
    let text = |label: &Value| match label {
        Value::String(text) => Some(text.replacen(':', "=", 1)),
        object => Some(format!("{}={}", object["name"].as_str()?, object["value"].as_str()?)),
    };
    Ok(Vec::<Value>::deserialize(list)?.iter().filter_map(text).collect())
}

fn is_present<'de, D: Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(field).map(|_| true)
}
