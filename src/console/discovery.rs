//! `consoles/<pid>.json` beside the audit log: how other programs find running consoles.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use castellan_system::blocking;
use castellan_system::draft::Draft;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::instances::InstanceInfo;
use super::{Console, time};
use crate::config::Config;

/// The file format's own rhythm: readers take a file without a recent heartbeat for a dead process's.
const HEARTBEAT: Duration = Duration::from_secs(5);
const STALE_AFTER: SignedDuration = SignedDuration::from_secs(20);
const MAX_FILE_BYTES: u64 = 64 * 1024;
const MAX_FILES: usize = 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(default)]
    version: u64,
    #[serde(flatten)]
    report: InstanceInfo,
    heartbeat_at: String,
    #[serde(default)]
    token_expires_at: Value,
}

fn folder(config: &Config) -> PathBuf {
    let beside_audit = config.audit_path.parent().unwrap_or(Path::new("."));
    config.isolated_in.as_deref().unwrap_or(beside_audit).join("consoles")
}

fn file(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("{pid}.json"))
}

/// Removes the file if it is stale. Blocks.
fn read(folder: &Path, path: &Path) -> Option<InstanceInfo> {
    let reader = io::BufReader::new(File::open(path).ok()?.take(MAX_FILE_BYTES));
    let entry = serde_json::from_reader(reader).ok().filter(|entry: &Entry| file(folder, entry.report.pid) == path)?;
    if Timestamp::now().duration_since(entry.heartbeat_at.parse().ok()?) > STALE_AFTER {
        let _ = fs::remove_file(path);
        return None;
    }
    Some(entry.report)
}

pub async fn read_all(console: &Console) {
    let folder = folder(console.config());
    let mut living: Vec<InstanceInfo> = blocking::run(move |_| {
        let files = fs::read_dir(&folder).into_iter().flatten().flatten().take(MAX_FILES);
        files.filter_map(|file| read(&folder, &file.path())).collect()
    })
    .await;
    living.sort_by_key(|report| report.pid);
    console.instances.discovered.send_if_modified(|known| std::mem::replace(known, living) != *known);
}

/// Keeps this process's file until the console stops. Never cancelled, so that no write can follow the removal.
pub async fn announce(console: Arc<Console>) {
    let mut binding = console.instances.binding.subscribe();
    let own_file = file(&folder(console.config()), console.pid);
    while !console.stopping.is_cancelled() {
        let (heartbeat_at, token_expires_at) = (time(Timestamp::now()), console.view_expiry.borrow().map(time).into());
        let entry = Entry { version: 1, report: console.refresh_report().await, heartbeat_at, token_expires_at };
        let path = own_file.clone();
        if let Err(error) = blocking::run(move |_| Draft::new(&path, serde_json::to_vec(&entry)?)?.replace()).await {
            tracing::debug!("cannot write the console's discovery file: {error}");
        }
        read_all(&console).await;
        // An instance without peers learns of another's rotation here, and closes the sockets that it ended.
        console.keyring.current().await;
        tokio::select! {
            () = console.stopping.cancelled() => {}
            _ = binding.changed() => {}
            () = tokio::time::sleep(HEARTBEAT) => {}
        }
    }
    let _ = blocking::run(move |_| fs::remove_file(own_file)).await;
}
