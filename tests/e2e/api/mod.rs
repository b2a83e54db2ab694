//! JumpServer's API as the way in.

mod access;
mod assets;
mod doctor;
mod entering;
mod login_rules;
mod signature;
mod tls;

use castellan_lab::{ApiOptions, Asset, CoreVersion, Lab, LabApi, LabBuilder};
use serde_json::{Value, json};

use crate::logins::{assert_holds, piped};
use crate::support::{Answer, Client, Home, Scene, merged, two_hosts, unguarded};

const VERSIONS: [CoreVersion; 3] = [CoreVersion::V3, CoreVersion::V4, CoreVersion::Newest];

fn of(version: CoreVersion) -> ApiOptions {
    ApiOptions { version, ..ApiOptions::default() }
}

async fn start(lab: LabBuilder, config: Value) -> (Scene, LabApi) {
    Scene::with_api(lab, ApiOptions::default(), config).await
}

/// The two usual hosts and `db-1`.
fn with(asset: impl FnOnce(Asset) -> Asset) -> LabBuilder {
    two_hosts().asset(asset(Asset::new("db-1", "203.0.113.9")))
}

async fn uptime(client: &Client) -> Answer {
    client.run("web-1", "uptime").await
}

fn entered(lab: &Lab) -> Vec<String> {
    lab.entries().into_iter().map(|entry| format!("{}@{}", entry.account, entry.asset)).collect()
}
