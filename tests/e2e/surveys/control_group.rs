//! A control group of a test's own, which a test host sees as a container would. It keeps pressure, an OOM kill or a
//! systemd apart from the rest of this machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use crate::support::patiently;
use crate::support::test_host::TestHost;

/// Make it before its host, so that it is dropped after the host's processes have ended.
pub struct ControlGroup {
    path: PathBuf,
    is_version_1: bool,
}

/// The group that this process is in, in the hierarchy of `controller`. That of version 2 has no name.
fn own_group(controller: &str) -> Option<String> {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap();
    groups.lines().find_map(|line| Some(line.split_once(&format!(":{controller}:/"))?.1.to_owned()))
}

impl ControlGroup {
    pub fn new() -> Self {
        let root = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"].map(Path::new).into_iter().find(|root| root.exists());
        Self::under(&root.unwrap().join(own_group("").unwrap()), false)
    }

    pub fn with_memory_limit(limit: &str) -> Self {
        let (group, limit_file, swap_file) = if let Some(own) = own_group("memory") {
            let group = Self::under(&Path::new("/sys/fs/cgroup/memory").join(own), true);
            (group, "memory.limit_in_bytes", "memory.swappiness")
        } else {
            let own = Path::new("/sys/fs/cgroup").join(own_group("").unwrap());
            let gives_memory = |group: &&Path| {
                fs::read_to_string(group.join("cgroup.subtree_control")).is_ok_and(|all| all.contains("memory"))
            };
            let parent =
                own.ancestors().find(gives_memory).expect("a control group that hands on the memory controller");
            (Self::under(parent, false), "memory.max", "memory.swap.max")
        };
        fs::write(group.path.join(limit_file), limit).unwrap();
        // A kernel without swap has no such file.
        fs::write(group.path.join(swap_file), "0").ok();
        group
    }

    fn under(parent: &Path, is_version_1: bool) -> Self {
        let path = parent.join(format!("castellan-test-{}", uuid::Uuid::new_v4()));
        fs::create_dir(&path).unwrap();
        Self { path, is_version_1 }
    }

    /// Runs a script on `host`, in this group, and in a namespace whose root is this group.
    pub async fn run(&self, host: &TestHost, script: &str) {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec unshare --cgroup "$@""#]).arg(&self.path);
        command.args(host.argv(&["bash", "-ec", script])).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        let output = patiently(script, command.stdin(Stdio::null()).process_group(0).output()).await.unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
    }

    pub async fn mount_on(&self, host: &TestHost) {
        let version_1 =
            "cd /sys/fs; mount -t tmpfs none cgroup; mkdir cgroup/memory; mount -t cgroup -o memory none cgroup/memory";
        self.run(host, if self.is_version_1 { version_1 } else { "mount -t cgroup2 none /sys/fs/cgroup" }).await;
    }
}

impl Drop for ControlGroup {
    fn drop(&mut self) {
        fn remove(group: &Path) {
            let entries = fs::read_dir(group).into_iter().flatten().flatten();
            entries.filter(|entry| entry.path().is_dir()).for_each(|entry| remove(&entry.path()));
            fs::remove_dir(group).ok();
        }
        remove(&self.path);
    }
}
