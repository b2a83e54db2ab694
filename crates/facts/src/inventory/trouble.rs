//! What the `triage` and `changes` profiles find.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Alert {
    pub kind: &'static str,
    /// The same on every host that has this trouble.
    pub what: String,
    /// This host's own figures. May be empty.
    pub detail: String,
    #[serde(skip)]
    pub(crate) severity: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Triage {
    pub inodes: Option<Vec<InodeUse>>,
    pub read_only_mounts: Option<Vec<String>>,
    pub deleted_files: Option<Vec<DeletedFile>>,
    pub in_container: Option<bool>,
    pub oom_kills: Option<OomKills>,
    pub pressure: Option<Pressure>,
    pub failed_units: Option<Vec<String>>,
    pub flapping_units: Option<Vec<FlappingUnit>>,
    pub zombies: Option<Vec<Zombies>>,
    /// How far the host's clock is at least ahead of this machine's, or behind it if negative.
    pub clock_skew_seconds: Option<i64>,
    pub certificates: Option<Vec<Certificate>>,
    /// Mount points of file systems that are made full, such as squashfs.
    #[serde(skip)]
    pub(crate) images: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InodeUse {
    pub mount: String,
    pub total: u64,
    pub used: u64,
    pub use_pct: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeletedFile {
    pub path: String,
    pub bytes: u64,
    pub pid: u32,
    pub process: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OomKills {
    /// Since the machine or the container started.
    pub count: Option<u64>,
    /// Those that the kernel's log still names, newest first.
    pub latest: Vec<OomKill>,
    /// The figures are those of the machine that this container shares.
    pub shared: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OomKill {
    pub pid: u32,
    pub process: String,
    pub seconds_ago: Option<u64>,
}

/// The percentage of the last ten seconds in which some task waited for each resource.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Pressure {
    pub cpu: f64,
    pub memory: f64,
    pub io: f64,
    /// The figures are those of the machine that this container shares.
    pub shared: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct FlappingUnit {
    pub unit: String,
    pub restarts: Option<u64>,
}

/// The ended children that one process has not collected.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Zombies {
    pub parent_pid: u32,
    pub parent: Option<String>,
    pub count: usize,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    pub path: String,
    pub subject: Option<String>,
    pub not_after: String,
    /// Negative once it has expired.
    pub days_left: i64,
}

/// Each list is newest first.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Changes {
    pub installed: Option<Vec<Event>>,
    pub edited: Option<Vec<Event>>,
    pub restarted: Option<Vec<Event>>,
    pub logins: Option<Vec<Event>>,
}

impl Changes {
    /// Each list's field, what a report calls it, and the list.
    pub(crate) fn lists(&self) -> [(&'static str, &'static str, &Option<Vec<Event>>); 4] {
        [
            ("installed", "package", &self.installed),
            ("edited", "edited", &self.edited),
            ("restarted", "started", &self.restarted),
            ("logins", "login", &self.logins),
        ]
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// ISO 8601 in UTC, by the host's clock.
    pub at: String,
    pub seconds_ago: u64,
    pub what: String,
}
