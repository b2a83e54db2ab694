//! Named sets of probes.

use std::fmt;

use serde::Serialize;
use strum::VariantArray;

use super::Probe;
use crate::ErrorInfo;
use crate::text::{NAMES, line, list};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Profile {
    Basic,
    Network,
    Process,
    Service,
    Web,
    Java,
    Database,
    Container,
}

impl Profile {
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
        let mut profiles = Self { known: Vec::new(), unknown: Vec::new() };
        let mut unknown_count = 0;
        for names in names {
            for name in names.as_ref().split(',').map(str::trim).filter(|name| !name.is_empty()) {
                let full = name.eq_ignore_ascii_case("full");
                let is_named = |profile: &Profile| full || name.eq_ignore_ascii_case(&profile.to_string());
                let named = Vec::from_iter(Profile::VARIANTS.iter().copied().filter(is_named));
                unknown_count += usize::from(named.is_empty());
                if named.is_empty() && profiles.unknown.len() < NAMES {
                    profiles.unknown.push(line(name, 64));
                }
                extend_distinct(&mut profiles.known, named);
            }
        }
        profiles.unknown.extend((unknown_count > NAMES).then(|| format!("(+{} more)", unknown_count - NAMES)));
        if profiles.known.is_empty() {
            let (given, known) = (profiles.unknown.join(", "), list(Profile::VARIANTS, usize::MAX));
            let message = format!("no known profile in \"{given}\"; use {known} or full");
            return Err(ErrorInfo::new("INVALID_ARGUMENT", message));
        }
        Ok(profiles)
    }

    pub(crate) fn probes(&self) -> Vec<Probe> {
        let mut probes = Vec::new();
        extend_distinct(&mut probes, self.known.iter().flat_map(|profile| profile.probes()).copied());
        probes
    }
}

impl fmt::Display for Profiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.known.iter().map(Profile::to_string)).join(","))
    }
}

fn extend_distinct<T: PartialEq>(items: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}
