//! `last-assets.json` and `last-topology.json`: what the console last showed for each bastion login. They are only
//! for showing, and no host is ever chosen from them. Everything here blocks.

use std::path::Path;

use castellan_terminal::koko::Asset;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::private::{PrivateFile, StoreError};

const MAX_LOGINS: usize = 8;
/// For all logins of one file. Nesting at most doubles it, which a reader still accepts.
const MAX_BYTES: usize = 8 * 1024 * 1024;

/// The bastion's own rows of a listing.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptListing {
    pub listed_at_unix_ms: i64,
    pub reported_total: Option<usize>,
    pub complete: bool,
    pub assets: Vec<Asset>,
}

/// As the console's route gives it.
#[derive(Serialize)]
pub struct KeptTopology(pub Value);

impl<'de> Deserialize<'de> for KeptTopology {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let topology = Value::deserialize(deserializer)?;
        let texts = |list: &Value| list.as_array().is_some_and(|list| list.iter().all(Value::is_string));
        let every = |name: &str, fits: &dyn Fn(&Value) -> bool| {
            topology[name].as_array().is_some_and(|list| list.iter().all(fits))
        };
        let is_node = |node: &Value| {
            let lists = ["roles", "ips", "ports", "load"].map(|name| &node[name]);
            node["target"].is_string()
                && (node["error"].is_null() || node["error"].is_string())
                && lists.iter().all(|list| list.is_null() || list.is_array())
        };
        let is_edge =
            |edge: &Value| ["from", "to", "type"].iter().all(|name| edge[name].is_string()) && texts(&edge["evidence"]);
        let is_whole = topology["updatedAt"].is_string()
            && texts(&topology["warnings"])
            && every("nodes", &is_node)
            && every("edges", &is_edge);
        is_whole.then_some(Self(topology)).ok_or_else(|| D::Error::custom("it holds something that is no topology"))
    }
}

#[derive(Serialize, Deserialize)]
struct Content<T> {
    /// Newest first.
    logins: Vec<OfLogin<T>>,
}

impl<T> Default for Content<T> {
    fn default() -> Self {
        Self { logins: Vec::new() }
    }
}

#[derive(Serialize, Deserialize)]
struct OfLogin<T> {
    /// `user@host:port`, or none without a bastion.
    login: Option<String>,
    seen: T,
}

pub struct LastSeen<T>(PrivateFile<Content<T>>);

pub fn listings(directory: &Path) -> LastSeen<KeptListing> {
    LastSeen(PrivateFile::at(directory.join("last-assets.json")))
}

pub fn topologies(directory: &Path) -> LastSeen<KeptTopology> {
    LastSeen(PrivateFile::at(directory.join("last-topology.json")))
}

impl<T: Serialize + DeserializeOwned> LastSeen<T> {
    pub fn of(&self, login: Option<&str>) -> Result<Option<T>, StoreError> {
        let mut logins = self.0.load()?.unwrap_or_default().logins.into_iter();
        Ok(logins.find(|kept| kept.login.as_deref() == login).map(|kept| kept.seen))
    }

    /// Older logins make room. What is too large by itself is not kept, and neither is what it replaces.
    pub fn keep(&self, login: Option<String>, seen: T) -> Result<(), StoreError> {
        self.0.change(|Content { logins }| {
            logins.retain(|kept| kept.login != login);
            logins.insert(0, OfLogin { login, seen });
            let mut room = MAX_BYTES;
            logins.retain(|kept| {
                let left = serde_json::to_vec_pretty(kept).ok().and_then(|text| room.checked_sub(text.len()));
                left.inspect(|left| room = *left).is_some()
            });
            logins.truncate(MAX_LOGINS);
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn topology(warning: &str) -> KeptTopology {
        KeptTopology(json!({"updatedAt": "2026-03-02T08:00:00.000Z", "nodes": [], "edges": [], "warnings": [warning]}))
    }

    #[test]
    fn the_latest_logins_are_kept_within_the_limits() {
        let folder = tempfile::tempdir().unwrap();
        let store = topologies(folder.path());
        let warning = |login: &str| store.of(Some(login)).unwrap().map(|kept| kept.0["warnings"][0].clone());
        for login in 0..=MAX_LOGINS {
            store.keep(Some(login.to_string()), topology(&format!("of {login}"))).unwrap();
        }
        assert_eq!((warning("0"), warning("1")), (None, Some(json!("of 1"))));
        store.keep(Some("1".into()), topology(&"x".repeat(MAX_BYTES))).unwrap();
        assert_eq!((warning("1"), warning("2")), (None, Some(json!("of 2"))));
        assert!(store.of(None).unwrap().is_none());
    }

    #[test]
    fn json_of_another_shape_is_damage() {
        let folder = tempfile::tempdir().unwrap();
        let store = topologies(folder.path());
        for (field, value) in
            [("nodes", json!([{"target": "a", "ips": 1}])), ("edges", json!([7])), ("warnings", json!(0))]
        {
            let mut seen = topology("").0;
            seen[field] = value;
            let file = json!({"version": 1, "logins": [{"login": null, "seen": seen}]});
            std::fs::write(store.0.path(), file.to_string()).unwrap();
            assert!(store.of(None).is_err(), "{field}");
        }
    }
}
