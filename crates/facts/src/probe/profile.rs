//! Named sets of probes.

use std::fmt;

use serde::Serialize;
use strum::VariantArray;

use super::Probe;
use crate::ErrorInfo;
use crate::text::{NAMES, capped, distinct, line, list};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display, strum::EnumString, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Profile {
    Basic,
    Network,
    Process,
    Service,
    Web,
    Java,
    Database,
    Container,
    Triage,
    Changes,
    Config,
}

impl Profile {
    /// What `full` stands for: everything that describes a running host.
    const FULL: [Self; 8] = [
        Self::Basic,
        Self::Network,
        Self::Process,
        Self::Service,
        Self::Web,
        Self::Java,
        Self::Database,
        Self::Container,
    ];

    pub(crate) fn probes(self) -> &'static [Probe] {
        use Probe::*;
        match self {
            Self::Basic => &[Hostname, OsRelease, Kernel, Uptime, Loadavg, Nproc, Memory, Disk, Addr, Route],
            Self::Network => &[Listen, Conns, Neigh, Hosts, Resolv],
            Self::Process => &[Ps],
            Self::Service => &[Services],
            Self::Web => &[Ps, NginxConf],
            Self::Java => &[Ps, Jps],
            Self::Database => &[Ps, Listen],
            Self::Container => &[DockerPs, Ps],
            Self::Triage => &[
                Clock,
                Hostname,
                OsRelease,
                Kernel,
                Uptime,
                Loadavg,
                Nproc,
                Memory,
                InContainer,
                Pressure,
                OomKills,
                Zombies,
                FailedUnits,
                FlappingUnits,
                Certificates,
                ReadOnly,
                DeletedFiles,
                Inodes,
                Disk,
            ],
            Self::Changes => &[Installed, Edited, Restarted, Logins],
            Self::Config => &[Packages, Users, Groups, Cron, ConfigFiles],
        }
    }
}

/// The profiles a caller asked for, in order and without repeats. Prints as `basic,network`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profiles {
    pub(crate) known: Vec<Profile>,
    pub(crate) unknown: Vec<String>,
}

impl Profiles {
    /// Takes names in any case, each of which may be a comma-separated list. Fails if none is known.
    pub fn parse<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Result<Self, ErrorInfo> {
        let (mut known, mut unknown) = (Vec::new(), Vec::new());
        for names in names {
            for name in names.as_ref().split(',').map(str::trim).filter(|name| !name.is_empty()) {
                match name.parse::<Profile>() {
                    Ok(profile) => known.push(profile),
                    Err(_) if name.eq_ignore_ascii_case("full") => known.extend(Profile::FULL),
                    Err(_) => unknown.push(line(name, 64)),
                }
            }
        }
        let profiles = Self { known: distinct(known), unknown: capped(unknown, NAMES) };
        if profiles.known.is_empty() {
            let (given, known) = (profiles.unknown.join(", "), list(Profile::VARIANTS, usize::MAX));
            let message = format!("no known profile in \"{given}\"; use {known} or full");
            return Err(ErrorInfo::new("INVALID_ARGUMENT", message));
        }
        Ok(profiles)
    }

    /// For a baseline, `full` also takes in `config`.
    pub fn for_baseline(names: &str) -> Result<Self, ErrorInfo> {
        let is_full = names.split(',').any(|name| name.trim().eq_ignore_ascii_case("full"));
        Self::parse([names, if is_full { "config" } else { "" }])
    }

    pub(crate) fn probes(&self) -> Vec<Probe> {
        distinct(self.known.iter().flat_map(|profile| profile.probes()).copied())
    }
}

impl fmt::Display for Profiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.known.iter().map(Profile::to_string)).join(","))
    }
}
