//! Space, inodes and read-only file systems.
//!
//! One dead network mount keeps `df` from printing anything. Each server's mounts are then asked about apart.

use super::Fact;
use super::answers::{Answers, Resolved, Wanted, commands_over, found, is_typeable_path, unknown};
use super::fallbacks::all_failed;
use crate::diag::mounts::{self, Mount, Space};
use crate::inventory::{Disk, InodeUse};
use crate::parse::{columns, system};
use crate::text::{NAMES, group, line, list, other_lines, size};
use crate::{Ran, Reason};

/// The others are for hosts without `timeout`, and without `-h`.
pub const SPACE: [&str; 3] = ["LC_ALL=C timeout 4 df -h", "LC_ALL=C df -h", "LC_ALL=C df"];
pub const INODES: &str = "LC_ALL=C timeout 4 df -Pi";
pub const MOUNTS: &str = "cat /proc/self/mountinfo";
const FSTAB: &str = "LC_ALL=C cat /etc/fstab";
/// Of the commands that ask about mounts apart.
const MAX_COMMANDS: usize = 12;
/// File systems that the kernel makes read-only after an error.
const WRITABLE_TYPES: [&str; 9] = ["ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "vfat", "jfs", "ocfs2"];
/// These are full from the day they are made.
const IMAGE_TYPES: [&str; 5] = ["squashfs", "erofs", "iso9660", "udf", "cramfs"];

pub fn space(answers: &Answers) -> Resolved {
    let mut tried = Vec::new();
    for command in SPACE {
        let ran = answers.get(command)?;
        if ran.timed_out() {
            let Some(Apart { sizes, stuck, gap }) = ask_apart(answers)? else { return unknown(ran) };
            let disks = system::real_disks(sizes.iter().map(|(mount, space)| disk(mount, *space)).collect());
            let gap = gap.unwrap_or_else(|| ran.complaint());
            return found(ran, Fact::Disks { disks, stuck }, Some(gap));
        } else if ran.interruption().is_some() {
            return unknown(ran);
        } else if let Some(disks) = system::df(&ran.output) {
            return found(ran, Fact::Disks { disks, stuck: stale_mounts(ran) }, complaints(ran));
        }
        tried.push(ran);
    }
    Ok(all_failed(&tried))
}

pub fn inodes(answers: &Answers) -> Resolved {
    let ran = answers.get(INODES)?;
    if ran.interruption().is_some() && !ran.timed_out() {
        return unknown(ran);
    }
    let (rows, gap) = match system::df_rows(&ran.output).filter(|_| !ran.timed_out()) {
        Some(rows) => (rows, complaints(ran)),
        None => {
            let Some(Apart { sizes, gap, .. }) = ask_apart(answers)? else { return unknown(ran) };
            let row = |(mount, space): &(Mount, Space)| {
                let used = space.inodes.saturating_sub(space.free_inodes);
                let use_pct = percent(used, space.free_inodes);
                Disk { size: space.inodes.to_string(), used: used.to_string(), use_pct, ..disk(mount, *space) }
            };
            (sizes.iter().map(row).collect(), gap)
        }
    };
    let uses = system::real_disks(rows).into_iter().filter(|row| !row.is_image()).filter_map(|row| {
        Some(InodeUse {
            total: row.size.parse().ok()?,
            used: row.used.parse().ok()?,
            use_pct: row.use_pct?,
            mount: row.mount,
        })
    });
    found(ran, Fact::Inodes(uses.collect()), gap)
}

fn complaints(ran: &Ran) -> Option<Reason> {
    let complaints = Vec::from_iter(ran.output.lines().filter(|line| line.starts_with("df:")));
    let text = line(complaints.first().unwrap_or(&"df failed"), 200) + &other_lines(complaints.len());
    (ran.exit_code != Some(0)).then(|| Reason { text, cause: "df".to_owned() })
}

/// The mounts for which `df` got an error from a server or a disk.
fn stale_mounts(ran: &Ran) -> Vec<String> {
    let errors = ["Stale file handle", "Transport endpoint is not connected", "Input/output error", "Host is down"];
    let complaints = ran.output.lines().filter_map(|row| row.strip_prefix("df: ")?.rsplit_once(": "));
    complaints
        .filter(|(_, error)| errors.contains(error))
        .map(|(mount, _)| line(mount.trim_matches('\''), 255))
        .collect()
}

struct Apart {
    sizes: Vec<(Mount, Space)>,
    stuck: Vec<String>,
    gap: Option<Reason>,
}

/// `None` if that gives nothing either.
fn ask_apart(answers: &Answers) -> Result<Option<Apart>, Wanted> {
    let mut mounts = Vec::from_iter(mount_table(&answers.get(MOUNTS)?.output).into_iter().map(|row| row.mount));
    mounts.retain(|mount| !mount.is_pseudo() && !IMAGE_TYPES.contains(&mount.fstype.as_str()));
    // Where there are too many, those of containers are the ones to leave out.
    mounts.sort_by_key(|mount| mount.point.len());
    let typeable = mounts.iter().filter(|mount| is_typeable_path(&mount.point));
    let servers = group(typeable.map(|mount| {
        let server = mount.may_hang().then(|| mount.device.split_once(':').map_or(&*mount.point, |(server, _)| server));
        (server, mount.point.as_str())
    }));
    let stat = format!("LC_ALL=C timeout 2 stat -f -c '{}'", Space::FORMAT);
    let commands = servers.iter().flat_map(|(server, points)| {
        let commands = commands_over(&stat, points.iter().copied(), "");
        commands.into_iter().take(MAX_COMMANDS / 4).map(move |command| (command, (server.is_some(), points)))
    });
    let (commands, asked): (Vec<_>, Vec<_>) = commands.take(MAX_COMMANDS).unzip();
    let (mut sizes, mut stuck) = (Vec::<(Mount, Space)>::new(), Vec::new());
    for (ran, (is_served, points)) in answers.all(&commands)?.into_iter().zip(asked) {
        for (point, space) in ran.output.lines().filter_map(Space::parse) {
            sizes.extend(mounts.iter().find(|mount| mount.point == point).map(|mount| (mount.clone(), space)));
        }
        // `stat` answers in order, so the first mount without an answer is the one that it waited for.
        // A local disk that is late only shows that the host is busy.
        let is_silent = |point: &&&str| {
            !ran.output.contains(&format!("{point}'")) && !sizes.iter().any(|(mount, _)| mount.point == **point)
        };
        stuck.extend(
            points.iter().find(is_silent).filter(|_| is_served && ran.timed_out()).map(|point| line(point, 255)),
        );
    }
    let missed = mounts.iter().filter(|mount| !sizes.iter().any(|(known, _)| known.point == mount.point));
    let missed = list(missed.map(|mount| line(&mount.point, 255)), NAMES);
    let gap = (!missed.is_empty()).then(|| Reason::new("some file systems gave no figures".to_owned(), &missed));
    Ok((!sizes.is_empty()).then_some(Apart { sizes, stuck, gap }))
}

/// Rounded up, as by `df`.
fn percent(used: u64, free: u64) -> Option<u64> {
    let total = u128::from(used) + u128::from(free);
    (total > 0).then(|| (u128::from(used) * 100).div_ceil(total) as u64)
}

fn disk(mount: &Mount, space: Space) -> Disk {
    let bytes = |blocks: u64| size(blocks.saturating_mul(space.block_bytes));
    let used = space.blocks.saturating_sub(space.free_blocks);
    Disk {
        fs: line(&mount.device, 255),
        size: bytes(space.blocks),
        used: bytes(used),
        avail: bytes(space.available_blocks),
        use_pct: percent(used, space.available_blocks),
        mount: line(&mount.point, 255),
    }
}

struct MountRow {
    mount: Mount,
    /// The file system itself takes no writes, wherever it is mounted.
    is_locked: bool,
}

/// `/proc/self/mountinfo`. The last mount on a point hides the others.
fn mount_table(output: &str) -> Vec<MountRow> {
    let rows = output.lines().filter_map(|row| {
        let (own, shared) = row.split_once(" - ")?;
        let ([_, _, _, _, point, own_options], _) = columns(own)?;
        let ([fstype, device, options], _) = columns(shared)?;
        // After an error, newer kernels leave `rw` in place and add `emergency_ro`.
        let is_locked = options.split(',').any(|option| matches!(option, "ro" | "emergency_ro"));
        let read_only = is_locked || own_options.split(',').any(|option| option == "ro");
        let (point, device) = (mounts::unescape(point), mounts::unescape(device));
        Some((
            point.clone(),
            MountRow { mount: Mount { point, device, fstype: fstype.to_owned(), read_only }, is_locked },
        ))
    });
    group(rows).into_iter().filter_map(|(_, mut rows)| rows.pop()).collect()
}

/// Mounts that take no writes although `/etc/fstab` says they should, and such disks that it does not list.
pub fn read_only(answers: &Answers) -> Resolved {
    let [table, fstab] = answers.each([MOUNTS, FSTAB])?;
    let rows = mount_table(&table.output);
    if rows.is_empty() {
        return unknown(table);
    }
    let entries = fstab.output.lines().filter(|row| !row.trim_start().starts_with('#')).filter_map(columns);
    let entries = Vec::from_iter(entries.map(|([_, point, _, options], _)| (mounts::unescape(point), options)));
    let is_image = |row: &MountRow| IMAGE_TYPES.contains(&row.mount.fstype.as_str());
    let is_unexpected = |row: &&MountRow| {
        let point = row.mount.point.trim_end_matches('/');
        match entries.iter().rfind(|(listed, _)| listed.trim_end_matches('/') == point) {
            Some((_, options)) => !options.split(',').any(|option| option == "ro") && !is_image(row),
            None => row.is_locked && WRITABLE_TYPES.contains(&row.mount.fstype.as_str()),
        }
    };
    let points = |rows: Vec<&MountRow>| rows.into_iter().map(|row| line(&row.mount.point, 255)).collect();
    let unexpected = points(rows.iter().filter(|row| row.mount.read_only).filter(is_unexpected).collect());
    let images = points(rows.iter().filter(|row| is_image(row)).collect());
    let is_read = fstab.exit_code == Some(0) || fstab.output.contains("No such file");
    found(table, Fact::ReadOnly { unexpected, images }, (!is_read).then(|| fstab.complaint()))
}
