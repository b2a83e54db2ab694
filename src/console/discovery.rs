//! `consoles/<pid>.json` beside the audit log: how other programs find running consoles.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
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

#[derive(Clone)]
pub struct Discovery(PathBuf);

impl Discovery {
    pub fn new(config: &Config) -> Self {
        let beside_audit = config.audit_path.parent().unwrap_or(Path::new("."));
        Self(config.isolated_in.as_deref().unwrap_or(beside_audit).join("consoles"))
    }

    fn file(&self, pid: u32) -> PathBuf {
        self.0.join(format!("{pid}.json"))
    }

    fn write(&self, entry: &Entry) -> io::Result<()> {
        Draft::new(&self.file(entry.report.pid), serde_json::to_vec(entry)?)?.replace()
    }

    /// Removes the stale files on the way.
    fn living(&self) -> Vec<InstanceInfo> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten().take(MAX_FILES);
        let mut reports: Vec<InstanceInfo> = files.filter_map(|file| self.read(&file.path())).collect();
        reports.sort_by_key(|report| report.pid);
        reports
    }

    fn read(&self, path: &Path) -> Option<InstanceInfo> {
        let reader = io::BufReader::new(File::open(path).ok()?.take(MAX_FILE_BYTES));
        let entry = serde_json::from_reader(reader).ok().filter(|entry: &Entry| self.file(entry.report.pid) == path)?;
        if Timestamp::now().duration_since(entry.heartbeat_at.parse().ok()?) > STALE_AFTER {
            let _ = fs::remove_file(path);
            return None;
        }
        Some(entry.report)
    }
}

pub async fn look_around(console: &Console) {
    let discovery = console.discovery.clone();
    let living = blocking::run(move |_| discovery.living()).await;
    console.instances.discovered.send_if_modified(|known| std::mem::replace(known, living) != *known);
}

/// Keeps this process's file until the console stops. Never cancelled, so that no write can follow the removal.
pub async fn announce(console: Arc<Console>) {
    let mut binding = console.instances.binding.subscribe();
    while !console.stopping.is_cancelled() {
        let expires = *console.view_expiry.lock().unwrap_or_else(PoisonError::into_inner);
        let (heartbeat_at, token_expires_at) = (time(Timestamp::now()), expires.map(time).into());
        let entry = Entry { version: 1, report: console.refresh_report().await, heartbeat_at, token_expires_at };
        let discovery = console.discovery.clone();
        if let Err(error) = blocking::run(move |_| discovery.write(&entry)).await {
            tracing::debug!("cannot write the console's discovery file: {error}");
        }
        look_around(&console).await;
        // An instance without peers learns of another's rotation here, and closes the sockets that it ended.
        console.keyring.current().await;
        tokio::select! {
            () = console.stopping.cancelled() => {}
            _ = binding.changed() => {}
            () = tokio::time::sleep(HEARTBEAT) => {}
        }
    }
    let file = console.discovery.file(console.pid);
    let _ = blocking::run(move |_| fs::remove_file(file)).await;
}
