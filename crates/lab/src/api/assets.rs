//! The user, and the user's assets, nodes and organisations.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Core, CoreVersion, not_found};
use crate::host::lock;
use crate::{Account, Asset, Fault};

const ROOT_ORGANISATION: &str = "00000000-0000-0000-0000-000000000000";
const DEFAULT_ORGANISATION: &str = "Default";
/// What an asset's id is made of besides its index.
const ASSET_IDS: u64 = 0xa55e7;

type Parameters = Query<HashMap<String, String>>;

pub(super) async fn profile(State(core): State<Arc<Core>>) -> Json<Value> {
    let name = &core.shared.settings.user.name;
    let mut profile = json!({"id": id_of(name), "username": name, "email": format!("{name}@example.com")});
    if core.options.version == CoreVersion::V3 {
        profile["workbench_orgs"] = core.organisations();
    }
    Json(profile)
}

pub(super) async fn permissions(State(core): State<Arc<Core>>) -> Response {
    match core.options.version {
        CoreVersion::V3 => not_found(),
        _ => Json(json!({"workbench_orgs": core.organisations()})).into_response(),
    }
}

pub(super) async fn list(State(core): State<Arc<Core>>, headers: HeaderMap, Query(query): Parameters) -> Json<Value> {
    // An organisation that core does not know stands for the default one.
    let has_all = headers.get("x-jms-org").is_some_and(|id| id == ROOT_ORGANISATION);
    let search = query.get("search").map(|search| search.to_lowercase());
    let is_found = |asset: &Asset| {
        let holds = |word: &str| {
            [&asset.name, &asset.address, &asset.comment].iter().any(|text| text.to_lowercase().contains(word))
        };
        // A space or a comma means "and", and `|` means "or".
        let words = |words: &str| words.split([' ', ',']).all(holds);
        search.as_ref().is_none_or(|search| search.split('|').any(words))
    };
    let rows = Vec::from_iter(core.shared.settings.assets.iter().enumerate().filter(|(index, asset)| {
        query.get("id").is_none_or(|id| core.asset(id).is_some_and(|(wanted, _)| wanted == *index))
            && (has_all || asset.organization == DEFAULT_ORGANISATION)
            && query.get("protocols").is_none_or(|protocol| asset.protocols.contains(protocol))
            && is_found(asset)
    }));
    // Without a filter, core's count is a stored total that can lag behind.
    let is_filtered = query.keys().any(|name| !["limit", "offset", "order"].contains(&name.as_str()));
    let count = if is_filtered { rows.len() } else { rows.len().saturating_sub(1) };
    Json(core.page(&query, &rows, count, |(index, asset)| core.row(*index, asset)))
}

pub(super) async fn detail(State(core): State<Arc<Core>>, Path(id): Path<String>) -> Response {
    let Some((index, asset)) = core.asset(&id) else { return not_found() };
    let actions = [("connect", true), ("upload", asset.upload), ("download", asset.download), ("delete", asset.delete)];
    let actions = Value::from_iter(actions.iter().filter(|(_, on)| *on).map(|(name, _)| choice(name)));
    // Core sorts them by user name, which is not the menu's order.
    let mut accounts = Vec::from_iter(core.accounts(index));
    accounts.retain(|account| !lock(&core.state).withdrawn_accounts.contains(&account.name));
    accounts.sort_by_key(|account| &account.username);
    let account = |account: &&Account| {
        json!({
            "alias": core.alias(asset, account), "name": account.name, "username": account.username,
            "has_secret": account.asked_password.is_none(), "actions": actions,
        })
    };
    let protocols = asset.protocols.iter().map(String::as_str).chain(asset.sftp.then_some("sftp"));
    let mut row = core.row(index, asset);
    row["permed_accounts"] = accounts.iter().map(account).collect();
    row["permed_protocols"] = protocols.map(|name| json!({"name": name, "port": 22})).collect();
    Json(row).into_response()
}

pub(super) async fn nodes(State(core): State<Arc<Core>>, Query(query): Parameters) -> Json<Value> {
    let mut paths = BTreeSet::new();
    for path in core.shared.settings.assets.iter().flat_map(node_paths) {
        paths.extend(path.match_indices('/').skip(1).map(|(at, _)| path[..at].to_owned()));
        paths.insert(path);
    }
    let (mut keys, mut rows) =
        (BTreeMap::new(), vec![json!({"id": "favorite", "key": "favorite", "value": "Favorites"})]);
    for (number, path) in paths.iter().enumerate() {
        let (parent, name) = path.rsplit_once('/').unwrap_or_default();
        let key = keys.get(parent).map_or(number.to_string(), |above| format!("{above}:{number}"));
        let row = rows.push_mut(json!({"id": id_of(path), "key": key, "name": name, "value": name}));
        if core.options.version != CoreVersion::V3 {
            row["full_value"] = path.as_str().into();
        }
        keys.insert(path.as_str(), key);
    }
    Json(core.page(&query, &rows, rows.len(), Value::clone))
}

impl Core {
    pub(super) fn asset(&self, id: &str) -> Option<(usize, &Asset)> {
        let (ASSET_IDS, index) = Uuid::try_parse(id).ok()?.as_u64_pair() else { return None };
        Some((index as usize, self.shared.settings.assets.get(index as usize)?))
    }

    pub(super) fn accounts(&self, asset: usize) -> &[Account] {
        let has_none = self.shared.state().faults[asset] == Some(Fault::NoAccount);
        if has_none { &[] } else { &self.shared.settings.assets[asset].accounts }
    }

    pub(super) fn alias(&self, asset: &Asset, account: &Account) -> String {
        match self.options.version {
            _ if account.username == Account::MANUAL_USERNAME => account.username.clone(),
            CoreVersion::V3 => account.name.clone(),
            _ => id_of((&asset.name, &account.name)),
        }
    }

    fn organisations(&self) -> Value {
        let assets = &self.shared.settings.assets;
        let names = BTreeSet::from_iter(assets.iter().map(|asset| &*asset.organization).chain([DEFAULT_ORGANISATION]));
        let root = json!({"id": ROOT_ORGANISATION, "name": "All organizations", "is_root": true});
        [root]
            .into_iter()
            .chain(names.iter().map(|name| json!({"id": id_of(name), "name": name, "is_root": false})))
            .collect()
    }

    fn row(&self, index: usize, asset: &Asset) -> Value {
        let is_v3 = self.options.version == CoreVersion::V3;
        let label = |label: &String| match label.split_once(':') {
            Some((name, value)) if !is_v3 => json!({"id": id_of(label), "name": name, "value": value, "color": ""}),
            _ => json!(label),
        };
        let node = |path: String| json!({"id": id_of(&path), "name": path.rsplit('/').next()});
        json!({
            "id": Uuid::from_u64_pair(ASSET_IDS, index as u64).to_string(), "name": asset.name, "address": asset.address,
            (if is_v3 { "domain" } else { "zone" }): null, "platform": {"id": 1, "name": asset.platform},
            "org_id": id_of(&asset.organization), "org_name": asset.organization, "connectivity": choice("-"),
            "nodes": Value::from_iter(node_paths(asset).map(node)), "labels": Value::from_iter(asset.labels.iter().map(label)),
            "category": choice("host"), "type": choice("linux"), "is_active": true, "comment": asset.comment,
            "date_verified": null, "date_created": "2026/03/02 16:00:00 +0800", "created_by": "Administrator",
        })
    }

    /// Without `limit`, a bare list of everything.
    fn page<T>(&self, query: &HashMap<String, String>, rows: &[T], count: usize, show: impl Fn(&T) -> Value) -> Value {
        let number = |name: &str| query.get(name).and_then(|text| text.parse::<usize>().ok());
        let Some(limit) = number("limit") else { return rows.iter().map(show).collect() };
        let (limit, offset) = (limit.min(self.options.page_cap.unwrap_or(limit)), number("offset").unwrap_or(0));
        let start = offset.saturating_sub(self.options.unsteady_pages.into());
        let results =
            Value::from_iter(rows.iter().skip(start).take(limit.min(rows.len().saturating_sub(offset))).map(show));
        // Behind a proxy, the link names whatever host core takes itself for.
        let next =
            (offset + limit < count).then(|| format!("http://core.invalid/?limit={limit}&offset={}", offset + limit));
        json!({"count": count, "next": next, "results": results})
    }
}

fn node_paths(asset: &Asset) -> impl Iterator<Item = String> {
    let own =
        format!("/{}{}", asset.organization, asset.node.as_ref().map(|node| format!("/{node}")).unwrap_or_default());
    [own].into_iter().chain(asset.other_nodes.clone())
}

pub(super) fn choice(value: &str) -> Value {
    json!({"value": value, "label": value.to_uppercase()})
}

fn id_of(what: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    Uuid::from_u64_pair(1, hasher.finish()).to_string()
}
