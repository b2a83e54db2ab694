//! Identity, load, memory and disks.

use super::{columns, decimal, name, non_empty};
use crate::inventory::{Disk, Memory, Os};

/// The last line that is a single word; a shell's locale warnings may come before it.
pub fn word(output: &str) -> Option<String> {
    output.lines().map(str::trim).rfind(|line| !line.is_empty() && !line.contains(char::is_whitespace)).map(name)
}

pub fn cores(output: &str) -> Option<u64> {
    word(output)?.parse().ok().filter(|&cores| cores > 0)
}

/// The value of the first line of an `os-release` file that sets one of `keys`.
pub fn os_release_value<'a>(output: &'a str, keys: &[&str]) -> Option<&'a str> {
    let mut pairs = output.lines().filter_map(|line| line.trim_start_matches('\u{feff}').trim().split_once('='));
    let (_, value) = pairs.find(|(key, _)| keys.contains(key))?;
    Some(value.trim_matches(['"', '\''])).filter(|value| !value.is_empty())
}

pub fn os_release(output: &str) -> Option<Os> {
    let value = |keys: &[&str]| os_release_value(output, keys).map(name);
    let id = value(&["ID"]);
    let name = value(&["NAME"]).or_else(|| value(&["PRETTY_NAME"])).or_else(|| id.clone())?;
    Some(Os { id, name, version: value(&["VERSION", "VERSION_ID"]) })
}

/// `CentOS release 6.10 (Final)`
pub fn redhat_release(output: &str) -> Option<Os> {
    let (product, version) = output.lines().find_map(|line| line.trim().split_once(" release "))?;
    let id = if product.starts_with("Red Hat") { Some("rhel") } else { product.split(' ').next() };
    Some(Os { id: id.map(|id| name(&id.to_lowercase())), name: name(product), version: Some(name(version)) })
}

pub fn uptime(output: &str) -> Option<(String, Option<[f64; 3]>)> {
    let (_, rest) = output.lines().find_map(|line| line.split_once(" up "))?;
    let load = rest.rsplit_once(": ").and_then(|(_, load)| load_average(load));
    Some((name(rest.split(',').next()?.trim()), load))
}

/// `/proc/uptime`
pub fn uptime_seconds(output: &str) -> Option<f64> {
    output.lines().find_map(|line| decimal(line.split(' ').next()?))
}

/// `/proc/uptime`, in the words `uptime` would use.
pub fn proc_uptime(output: &str) -> Option<String> {
    let minutes = uptime_seconds(output)? as u64 / 60;
    Some(match (minutes / 1440, minutes / 60) {
        (0, 0) => format!("{minutes} min"),
        (0, hours) => format!("{hours}:{:02}", minutes % 60),
        (1, _) => "1 day".to_owned(),
        (days, _) => format!("{days} days"),
    })
}

pub fn load_average(output: &str) -> Option<[f64; 3]> {
    output.lines().find_map(|line| {
        let [one, five, fifteen] = columns::<3>(line)?.0.map(|word| decimal(word.trim_end_matches(',')));
        Some([one?, five?, fifteen?])
    })
}

/// Goes by the position of rows and columns, since a translated `free` renames them.
pub fn free(output: &str) -> Option<Memory> {
    let numbers = |line: &str| -> Option<Vec<u64>> {
        line.split_once([':', '：'])?.1.split_whitespace().map(|word| word.parse().ok()).collect()
    };
    let row = output.lines().filter_map(numbers).find(|row| row.len() >= 5)?;
    // Older versions count the page cache as used, and correct that on a line of its own.
    let corrected = output.lines().filter(|line| line.starts_with("-/+")).find_map(numbers);
    match (row.as_slice(), corrected.as_deref()) {
        ([total, ..], Some([used, available])) => memory(*total, *used, Some(*available)),
        ([total, used, _, _, _, available], _) => memory(*total, *used, Some(*available)),
        ([total, used, ..], _) => memory(*total, *used, None),
        _ => None,
    }
}

/// The first number after `label` in one of the kernel's tables, such as `MemTotal:` in `/proc/meminfo`.
pub fn labelled_number(output: &str, label: &str) -> Option<u64> {
    output.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}

pub fn meminfo(output: &str) -> Option<Memory> {
    let kib = |label: &str| labelled_number(output, label);
    let total = kib("MemTotal:")?;
    let available = kib("MemAvailable:")
        .or_else(|| kib("MemFree:")?.checked_add(kib("Buffers:")?)?.checked_add(kib("Cached:")?))?;
    memory(total / 1024, total.saturating_sub(available) / 1024, Some(available / 1024))
}

fn memory(total_mb: u64, used_mb: u64, available_mb: Option<u64>) -> Option<Memory> {
    let used_pct = (used_mb as f64 * 100.0 / total_mb as f64).round() as u64;
    (total_mb > 0).then_some(Memory { total_mb, used_mb, available_mb, used_pct })
}

pub fn df(output: &str) -> Option<Vec<Disk>> {
    df_rows(output).map(real_disks)
}

/// Leaves out the kernel's own file systems, and the many small ones of containers and sessions while they have room.
pub fn real_disks(rows: Vec<Disk>) -> Vec<Disk> {
    const KERNELS: [&str; 6] = ["rootfs", "udev", "devtmpfs", "devfs", "efivarfs", "cgroup_root"];
    const CROWDED: [&str; 7] =
        ["/docker/", "/kubelet/", "/containerd/", "/containers/", "/run/user/", "/run/credentials/", "/dev/"];
    let is_real = |disk: &&Disk| {
        if disk.is_device() {
            return true;
        }
        let is_kernels = KERNELS.contains(&disk.fs.as_str())
            || disk.mount == "/dev"
            || ["/proc/", "/sys/"].iter().any(|folder| disk.mount.starts_with(folder));
        // An overlay shows the figures of the file system that it writes to.
        let is_same = |other: &Disk| other.is_device() && (&other.size, &other.used) == (&disk.size, &disk.used);
        let is_repeat = disk.fs == "overlay" && rows.iter().any(is_same);
        let is_crowd = disk.is_transient() && CROWDED.iter().any(|folder| disk.mount.contains(folder));
        disk.use_pct.is_some() && !is_kernels && !is_repeat && (!is_crowd || disk.use_pct >= Some(Disk::FULL_PCT))
    };
    rows.iter().filter(is_real).cloned().collect()
}

pub fn df_rows(output: &str) -> Option<Vec<Disk>> {
    let mut rows = Vec::new();
    let mut wrapped = None;
    for line in output.lines() {
        // A long device name gets a line of its own.
        let joined = wrapped.take().map(|device| format!("{device} {line}"));
        if !line.trim().contains(char::is_whitespace) {
            wrapped = Some(line);
        }
        rows.extend(joined.as_deref().and_then(disk).or_else(|| disk(line)));
    }
    non_empty(rows)
}

fn disk(line: &str) -> Option<Disk> {
    // Both the device and the mount point may contain spaces; the percentage before a `/` anchors the row.
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_share = |word: &str| word == "-" || word.strip_suffix('%').is_some_and(|n| n.parse::<u64>().is_ok());
    let at = words.windows(2).position(|pair| is_share(pair[0]) && pair[1].starts_with('/'))?;
    let ([device @ .., size, used, avail], [share, mount @ ..]) = words.split_at(at) else { return None };
    (!device.is_empty()).then(|| Disk {
        fs: name(&device.join(" ")),
        size: name(size),
        used: name(used),
        avail: name(avail),
        use_pct: share.trim_end_matches('%').parse().ok(),
        mount: name(&mount.join(" ")),
    })
}
