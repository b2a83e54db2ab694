//! Mounted file systems and how full they are.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::parse::columns;

const PSEUDO: &str = "proc sysfs devpts cgroup cgroup2 securityfs debugfs tracefs configfs fusectl pstore bpf mqueue \
    hugetlbfs autofs binfmt_misc devtmpfs rpc_pipefs nsfs efivarfs selinuxfs squashfs ramfs";
const SERVED: [&str; 12] =
    ["nfs", "cifs", "smb", "fuse", "ceph", "gluster", "lustre", "9p", "afs", "gpfs", "beegfs", "virtiofs"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub point: String,
    pub device: String,
    pub fstype: String,
    pub read_only: bool,
}

impl Mount {
    pub fn is_pseudo(&self) -> bool {
        PSEUDO.split(' ').any(|name| name == self.fstype)
    }

    /// Asking for its size would mount something.
    pub fn is_trigger(&self) -> bool {
        self.fstype == "autofs"
    }

    /// Its size comes from a server or a daemon, which may never answer.
    pub fn may_hang(&self) -> bool {
        !self.is_pseudo() && SERVED.iter().any(|family| self.fstype.starts_with(family))
    }
}

/// `/proc/self/mounts`, by mount point. The last mount on a point hides the others.
pub fn parse(table: &str) -> Vec<Mount> {
    let rows = table.lines().filter_map(|line| {
        // Only a space separates: a name may hold any other kind of blank, and a device may have no name.
        let mut fields = line.split(' ').map(unescape);
        let (device, point, fstype, options) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
        let read_only = options.split(',').any(|option| option == "ro");
        point.starts_with('/').then(|| (point.clone(), Mount { point, device, fstype, read_only }))
    });
    let mut by_point = BTreeMap::new();
    by_point.extend(rows);
    by_point.into_values().collect()
}

/// The kernel writes a space as `\040`, and likewise a tab, a newline and a backslash.
pub(crate) fn unescape(field: &str) -> String {
    let mut parts = field.split('\\');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let decoded = part.split_at_checked(3).and_then(|(code, rest)| Some((u8::from_str_radix(code, 8).ok()?, rest)));
        let (byte, rest) = decoded.unwrap_or((b'\\', part));
        text.push(byte.into());
        text.push_str(rest);
    }
    text
}

/// What `statvfs` tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub block_bytes: u64,
    pub blocks: u64,
    pub free_blocks: u64,
    pub available_blocks: u64,
    pub inodes: u64,
    pub free_inodes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Usage {
    pub total_bytes: Option<u64>,
    pub used_bytes: Option<u64>,
    pub available_bytes: Option<u64>,
    pub used_percent: Option<f64>,
    pub inodes_total: Option<u64>,
    pub inodes_used: Option<u64>,
}

impl Space {
    /// For `stat -f -c`.
    pub const FORMAT: &str = "%S %b %f %a %c %d %n";

    /// A line in [`Self::FORMAT`], and its mount point.
    pub fn parse(line: &str) -> Option<(&str, Self)> {
        let (numbers, _) = columns::<6>(line)?;
        let [size, blocks, free, available, inodes, free_inodes] = numbers.map(|word| word.parse().ok());
        let space = Self {
            block_bytes: size?,
            blocks: blocks?,
            free_blocks: free?,
            available_blocks: available?,
            inodes: inodes?,
            free_inodes: free_inodes?,
        };
        Some((line.splitn(7, ' ').nth(6)?, space))
    }

    /// As in `df`, the blocks reserved for root count as neither used nor available.
    pub fn usage(self) -> Usage {
        let bytes = |blocks: u64| blocks.checked_mul(self.block_bytes);
        let used = self.blocks.saturating_sub(self.free_blocks);
        Usage {
            total_bytes: bytes(self.blocks),
            used_bytes: bytes(used),
            available_bytes: bytes(self.available_blocks),
            used_percent: super::percent(used as f64, used as f64 + self.available_blocks as f64),
            inodes_total: Some(self.inodes),
            inodes_used: self.inodes.checked_sub(self.free_inodes),
        }
    }
}
