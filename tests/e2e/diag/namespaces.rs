//! Machines of the test's own making, where nothing else runs and every figure is known.

use castellan_lab::{Asset, Lab};
use serde_json::json;

use super::{Diag, line, row, rows, scratch, squeezed, text};
use crate::support::Home;

const UNSHARE: [&str; 5] = ["unshare", "-Urmpf", "--mount-proc", "--kill-child", "--"];

/// The server, in new namespaces in which `script` has run.
pub async fn serve_after(script: &str, home: &Home) -> Diag {
    let plain = home.command(&[]);
    let mut command = tokio::process::Command::new(UNSHARE[0]);
    command.args(&UNSHARE[1..]).args(["sh", "-ec", &format!("{script}\nexec \"$0\" --toolsets diag")]);
    command.arg(plain.as_std().get_program()).current_dir(home.path("")).kill_on_drop(true).env_clear();
    command.envs(plain.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    Diag::start(command).await
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn hostile_names_change_no_figure_on_either_route() {
    let (_folder, root) = scratch();
    let point = format!("{}/it's a disk", text(&root));
    // The process takes a name with a false end, an escape sequence, a newline and a secret, then waits for ever.
    let script = format!(
        r#"mkdir -p "{point}"; mount -t tmpfs -o size=3m,nr_inodes=50 none "{point}"
        head -c 1048576 /dev/zero >"{point}/file"
        mkfifo "{point}/named" "{point}/held"
        sh -c 'printf ") R\n\033]pass=\"" >/proc/self/comm; echo $$ >"$0/named"; read x <"$0/held"' "{point}" \
            --password=hunter2hunter2 "$(printf 'a\n1 b')" &
        cat "{point}/named" >{root}/pid; rm "{point}/named"; df -B1 --output=size,used,avail,itotal,iused "{point}" >{root}/df"#,
        root = text(&root)
    );
    let asset = Asset::new("web-1", "203.0.113.1").shell(UNSHARE.into_iter().chain(["bash"])).rc(&script);
    let lab = Lab::builder().asset(asset).start().await.unwrap();
    let home = Home::with_lab(&lab, json!({"replyWithin": 0}));
    let diag = serve_after(&script, &home).await;

    for target in [None, Some("web-1")] {
        let disks = diag.get(target, "disk_usage", json!({})).await;
        let (disk, df) =
            (row(&disks["filesystems"], "mount", point.as_str()), std::fs::read_to_string(root.join("df")).unwrap());
        let figures = line(disk, "total_bytes used_bytes available_bytes inodes_total inodes_used");
        assert_eq!((figures, &disk["used_percent"]), (squeezed(df.lines().last().unwrap()), &json!(33.3)));

        let top =
            diag.get(target, "top_processes", json!({"limit": 50, "sample_ms": 100, "include_cmdline": true})).await;
        let pid: u32 = std::fs::read_to_string(root.join("pid")).unwrap().trim().parse().unwrap();
        let process = row(&top["processes"], "pid", pid);
        assert_eq!(line(process, "name user threads"), ") R  root 1", "{top}");
        assert!(line(process, "cmdline").ends_with(" --password=<secret> a 1 b"), "{process}");
        assert_eq!(top["total_processes"], rows(&top["processes"]).len());
        assert!(!top.to_string().contains("hunter2"), "{top}");
    }
}

#[tokio::test]
#[ignore = "needs FUSE in a user namespace"]
async fn a_mount_that_never_answers_costs_only_its_own_row() {
    let (_folder, point) = scratch();
    // A FUSE file system that nobody serves.
    let options = "fd=7,rootmode=40000,user_id=0,group_id=0";
    let script = format!("exec 7<>/dev/fuse; mount -i -t fuse -o {options} none {}", text(&point));
    let asset = Asset::new("web-1", "203.0.113.1").shell(UNSHARE.into_iter().chain(["bash"])).rc(&script);
    let lab = Lab::builder().asset(asset).start().await.unwrap();
    let home = Home::with_lab(&lab, json!({"replyWithin": 0}));
    let diag = serve_after(&script, &home).await;

    let check = async |target| {
        let disks = diag.get(target, "disk_usage", json!({})).await;
        assert!(row(&disks["filesystems"], "mount", "/")["total_bytes"].is_u64());
        assert!(rows(&disks["filesystems"]).iter().all(|disk| disk["mount"] != text(&point)));
        assert!(disks["unreadable"].as_u64() >= Some(1), "{disks}");
    };
    tokio::join!(check(None), check(Some("web-1")));
    check(None).await;
}
