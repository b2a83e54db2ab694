//! `disk_usage`

use std::collections::HashMap;
use std::time::{Duration, Instant};

use castellan_actors::{Code, Failure};
use castellan_facts::diag::mounts::{self, Mount, Space, Usage};
use dashmap::DashMap;
use futures::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machine::{Machine, STEP_TIMEOUT, Shell, lines_of_words, off_thread, quote, system, unreadable};
use super::{DiagRules, Diagnostic, text};

const MOUNTS: &str = "/proc/self/mounts";
/// A file system that takes longer counts as unreadable.
const MOUNT_TIMEOUT: Duration = Duration::from_secs(5);
const MOUNTS_AT_ONCE: usize = 16;
/// After so many of a target's mounts have hung, the remaining network mounts are not asked.
const MAX_HANGS: usize = 3;

/// This machine's mounts that have been asked and have not answered yet, and since when.
static ASKED: std::sync::LazyLock<DashMap<String, Instant>> = std::sync::LazyLock::new(DashMap::new);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct DiskUsage {
    /// Also proc, sysfs and the like
    #[serde(default)]
    include_pseudo: bool,
}

#[derive(Serialize, JsonSchema)]
struct Filesystem {
    mount: String,
    device: String,
    fstype: String,
    read_only: bool,
    #[serde(flatten)]
    usage: Usage,
}

#[derive(Serialize, JsonSchema)]
pub struct Filesystems {
    filesystems: Vec<Filesystem>,
    unreadable: usize,
}

impl Diagnostic for DiskUsage {
    const NAME: &str = "disk_usage";
    type Output = Filesystems;

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<Filesystems, Failure> {
        let files = machine.files(&[MOUNTS]).await?;
        let mut mounts = mounts::parse(files.get(MOUNTS).ok_or_else(|| unreadable(MOUNTS))?);
        mounts.retain(|mount| self.include_pseudo || !mount.is_pseudo());
        let asked = Vec::from_iter(mounts.iter().filter(|mount| !mount.is_trigger()).cloned());
        let spaces = match machine {
            Machine::Here => spaces_here(asked).await,
            Machine::There(shell) => spaces_there(shell, asked).await?,
        };

        let (mut rows, mut unreadable) = (Vec::new(), 0);
        for mount in mounts {
            let usage = match spaces.get(&mount.point) {
                Some(space) if space.blocks == 0 && !self.include_pseudo => continue,
                Some(space) => space.usage(),
                None if mount.is_trigger() => Usage::default(),
                None => {
                    unreadable += 1;
                    continue;
                }
            };
            rows.push(Filesystem {
                mount: rules.cuts.name(&mount.point, text::MAX_PATH_CHARS),
                device: rules.cuts.name(&mount.device, 200),
                fstype: rules.cuts.name(&mount.fstype, 50),
                read_only: mount.read_only,
                usage,
            });
        }
        Ok(Filesystems { filesystems: rows, unreadable })
    }
}

async fn spaces_here(mounts: Vec<Mount>) -> HashMap<String, Space> {
    let answers = futures::stream::iter(mounts).map(space_here).buffer_unordered(MOUNTS_AT_ONCE);
    answers.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

/// A mount that is known to hang is not asked again until it has answered, since each question would cost a thread.
async fn space_here(Mount { point, .. }: Mount) -> Option<(String, Space)> {
    if ASKED.get(&point).is_some_and(|since| since.elapsed() >= MOUNT_TIMEOUT) {
        return None;
    }
    let ask = move || {
        ASKED.entry(point.clone()).or_insert_with(Instant::now);
        let space = system::space(&point);
        ASKED.remove(&point);
        Some((point, space?))
    };
    off_thread("statvfs", MOUNT_TIMEOUT, ask).await.ok()?
}

async fn spaces_there(shell: &mut Shell, mut mounts: Vec<Mount>) -> Result<HashMap<String, Space>, Failure> {
    mounts.retain(|mount| !mount.point.contains(char::is_control));
    // One that may hang, or whose name a shell's editor may refuse, is asked alone, so that the others still get an answer.
    let (alone, together): (Vec<_>, Vec<_>) =
        mounts.iter().partition(|mount| mount.may_hang() || !mount.point.is_ascii());
    let together = lines_of_words(together.iter().map(|mount| quote(&mount.point)));
    let together = together.into_iter().map(|points| (points, STEP_TIMEOUT));
    let steps = Vec::from_iter(together.chain(alone.iter().map(|mount| (quote(&mount.point), MOUNT_TIMEOUT))));

    let (mut spaces, mut hangs) = (HashMap::new(), 0);
    for (points, limit) in steps {
        match shell.probe(&format!("stat -f -c '{}' -- {points} 2>/dev/null", Space::FORMAT), limit).await {
            Ok(output) => {
                let rows = output.text.content.lines().filter_map(Space::parse);
                spaces.extend(rows.map(|(point, space)| (point.to_owned(), space)));
            }
            Err(failure) if failure.code == Code::CommandTimeout => hangs += 1,
            Err(failure) if failure.code == Code::CommandNotTypeable => {}
            Err(failure) => return Err(failure),
        }
        if hangs == MAX_HANGS {
            break;
        }
    }
    Ok(spaces)
}
