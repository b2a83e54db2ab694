//! Reads a baseline file, ours or jumpserver-mcp's.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::tables::{self, Departures, Tables};
use super::{Baseline, Snapshot, VERSION};

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the file is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the file has no \"hosts\" array")]
    NoHosts,
    #[error("hosts[{0}] has no \"target\"")]
    NoTarget(usize),
    #[error("the file's \"commonTables\" is damaged")]
    CommonTables,
    #[error("the file has format version {0}, and this Castellan reads up to {VERSION}; upgrade it")]
    Version(String),
}

impl Baseline {
    /// `name` is the one it was asked for by, which a copied or renamed file may not hold.
    pub fn load(name: &str, json: &str) -> Result<Self, LoadError> {
        let file: Value = serde_json::from_str(json)?;
        let version = match file.get("version") {
            None => 0,
            Some(version) => version
                .as_u64()
                .filter(|&known| known <= VERSION)
                .ok_or_else(|| LoadError::Version(version.to_string()))?,
        };
        let hosts = file.get("hosts").and_then(Value::as_array).ok_or(LoadError::NoHosts)?.iter().enumerate();
        let common =
            if file.get("commonTables").is_some() { field(&file, "commonTables") } else { Some(Tables::new()) };
        let common = common.ok_or(LoadError::CommonTables)?;
        let hosts = hosts.map(|(index, host)| snapshot(host, version, &common).ok_or(LoadError::NoTarget(index)));
        let hosts = hosts.collect::<Result<Vec<_>, _>>()?;
        let targets = field::<Vec<String>>(&file, "targets").filter(|targets| !targets.is_empty());
        Ok(Self {
            version,
            name: name.to_owned(),
            run_as: field(&file, "runAs"),
            created_at: field(&file, "createdAt").unwrap_or_else(|| "?".to_owned()),
            profile: field(&file, "profile").unwrap_or_else(|| "full".to_owned()),
            targets: targets.unwrap_or_else(|| hosts.iter().map(|host| host.target.clone()).collect()),
            hosts,
        })
    }
}

fn field<T: DeserializeOwned>(object: &Value, key: &str) -> Option<T> {
    T::deserialize(object.get(key)?).ok()
}

fn snapshot(saved: &Value, version: u64, common: &Tables) -> Option<Snapshot> {
    let departures = field::<Departures>(saved, "tables");
    let has_damaged_tables = departures.is_none() && saved.get("tables").is_some();
    let mut host = Snapshot {
        target: field(saved, "target")?,
        hostname: field(saved, "hostname"),
        reachable: field(saved, "reachable").unwrap_or(true),
        error: field(saved, "error"),
        os: field(saved, "os"),
        kernel: field(saved, "kernel"),
        cores: field(saved, "cores"),
        memory_total_mb: field(saved, "memoryTotalMb"),
        memory_used_pct: field(saved, "memoryUsedPct"),
        load: field(saved, "load"),
        disks: field(saved, "disks"),
        listening: field(saved, "listening"),
        services: field(saved, "services"),
        roles: field(saved, "roles"),
        unknown: field(saved, "unknown").unwrap_or_default(),
        tables: tables::restored(departures.unwrap_or_default(), common),
        failure: None,
    };
    for (probe, _) in tables::TABLES.iter().filter(|_| has_damaged_tables) {
        host.unknown.insert(probe.field().to_owned(), "\"tables\" in the file has the wrong type".to_owned());
    }
    // A value of the wrong type must not pass for one that was never captured.
    let read = serde_json::to_value(&host).ok()?;
    for (key, _) in
        saved.as_object()?.iter().filter(|(key, value)| !value.is_null() && read.get(key) == Some(&Value::Null))
    {
        let source = if key.starts_with("memory") { "memory" } else { key };
        host.unknown.insert(source.to_owned(), format!("\"{key}\" in the file has the wrong type"));
    }
    if version == 0 {
        // jumpserver-mcp could take the echoed command for its answer, and saved a failed probe as an empty list.
        host.hostname.take_if(|hostname| hostname == "hostname");
        host.kernel.take_if(|kernel| kernel == "uname -r");
        host.disks.take_if(|disks| disks.is_empty());
        host.listening.take_if(|listening| listening.is_empty());
        host.services.take_if(|services| services.is_empty());
        host.roles.take_if(|roles| roles.is_empty());
    }
    Some(host)
}
