//! Each fault that `triage` names is made on a test host, and found.

use serde_json::{Value, json};

use super::column;
use super::control_group::ControlGroup;
use super::real_host::{OPS, ROOT, Surveyed, alerts, clean_host};
use crate::support::test_host::{Route, TestHost};

#[track_caller]
fn assert_starts(text: &Value, start: &str) {
    assert!(text.as_str().is_some_and(|text| text.starts_with(start)), "{text}");
}

fn make_certificate(path: &str, days: i32) -> String {
    format!(
        "mkdir -p $(dirname '{path}')
         openssl req -new -newkey ed25519 -nodes -keyout /root/key -subj /CN=shop -out /root/request
         openssl x509 -req -in /root/request -signkey /root/key -days {days} -out '{path}'\n"
    )
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_healthy_host_raises_no_alert_and_says_what_it_could_not_see() {
    let scene = Surveyed::start().await;
    let harmless = "mkdir /mnt/ro; mount -t tmpfs -o ro none /mnt/ro; echo 'none /mnt/ro tmpfs ro 0 0' >/etc/fstab
        head -c 2M /dev/zero >/tmp/small; exec 3</tmp/small; rm /tmp/small; sleep 600 &>/dev/null &\n";
    scene.host.run(&(make_certificate("/etc/nginx/good.pem", 90) + harmless)).await;

    let root = scene.triage(ROOT).await;
    assert_eq!((alerts(&root), &root["unknown"]), (vec![], &json!({})), "{root}");
    for field in ["zombies", "readOnlyMounts"] {
        assert_eq!(root[field], json!([]), "{field}");
    }
    assert!(matches!(root["certificates"][0]["daysLeft"].as_i64(), Some(89 | 90)), "{}", root["certificates"]);
    assert_eq!(root["clockSkewSeconds"], 0);
    assert_eq!(column(&root["deletedFiles"], "/path"), json!(["/tmp/small"]));
    assert!(root["partial"]["certificates"].is_null(), "{}", root["partial"]);
    assert_starts(&root["partial"]["pressure"], "this container shows no control group");

    let ops = scene.triage(OPS).await;
    assert_eq!((alerts(&ops), &ops["deletedFiles"]), (vec![], &json!([])), "{ops}");
    assert_starts(&ops["partial"]["deletedFiles"], "needs root");
    assert_starts(&ops["partial"]["certificates"], "needs root");
}

#[tokio::test]
#[ignore = "needs root"]
async fn full_disks_and_inodes_read_only_remounts_and_deleted_files_are_found() {
    let scene = Surveyed::start().await;
    let faults = "cd /mnt; mkdir 'full disk' inodes layers overlay remounted broken
        mount -t tmpfs -o size=1M tmpfs 'full disk'; head -c 1M /dev/zero >'full disk/log'
        mount -t tmpfs -o nr_inodes=20 tmpfs inodes; touch inodes/{1..19}
        mount -t tmpfs -o size=2M tmpfs layers; mkdir layers/{upper,work}
        mount -t overlay -o lowerdir=/srv,upperdir=layers/upper,workdir=layers/work overlay overlay
        head -c 1900K /dev/zero >overlay/data; umount --lazy layers
        echo 'tmpfs /mnt/remounted tmpfs defaults 0 0' >/etc/fstab; mount remounted; mount -o remount,ro remounted
        truncate -s 8M /root/disk; mkfs.ext4 -q /root/disk; mount -o loop,errors=remount-ro /root/disk broken
        mount -o remount,abort broken || true
        head -c 40M /dev/zero >/var/log/app.log; exec 3</var/log/app.log; rm /var/log/app.log; sleep 600 &>/dev/null &";
    scene.host.run(faults).await;

    let answer = scene.inspect(ROOT, "triage").await;
    let expected = [
        "/mnt/broken is read-only",
        "/mnt/remounted is read-only",
        "deleted file /var/log/app.log is held open",
        "disk /mnt/full disk at 80% or more",
        "disk /mnt/overlay at 80% or more",
        "inodes of /mnt/inodes at 80% or more",
    ];
    assert_eq!(alerts(&answer["inventories"][0]), expected, "{}", answer.text);
    for shown in ["disks: /mnt/full disk 100% (1.0M of 1.0M)", "is held open (40M by sleep pid "] {
        assert!(answer.text.contains(shown), "{}", answer.text);
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_dead_mount_is_named_and_hides_no_other_disk() {
    let scene = Surveyed::start().await;
    // A server that never answers: nothing reads the requests from the descriptor.
    let faults = "cd /mnt; mkdir dead full; mknod /dev/fuse c 10 229; exec 9<>/dev/fuse
        mount -t tmpfs -o size=1M tmpfs full; head -c 1M /dev/zero >full/log
        mount -ic -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other nas:/export /mnt/dead
        sleep 600 &>/dev/null &";
    scene.host.run(faults).await;
    let host = scene.triage(OPS).await;
    assert_eq!(alerts(&host), ["/mnt/dead does not answer", "disk /mnt/full at 80% or more"], "{host}");
    assert!(host["inodes"][0]["total"].is_u64() && host["kernel"].is_string(), "{host}");
    assert_eq!(host["partial"]["disks"], "some file systems gave no figures: /mnt/dead");
}

#[tokio::test]
#[ignore = "needs root"]
async fn zombies_a_wrong_clock_and_expiring_certificates_are_found() {
    let scene = Surveyed::start().await;
    scene.host.write("/root/clock.c", include_str!("../safeguards/shifted_clock.c")).await;
    let faults = "cc -shared -fPIC -o /usr/lib/clock.so /root/clock.c; echo -630 >/etc/shift
        echo 'export LD_PRELOAD=/usr/lib/clock.so CLOCK_SHIFT=/etc/shift' >/etc/profile.d/clock.sh
        echo 'ssl_certificate /srv/tls/shop.crt;' >/etc/nginx/conf.d/shop.conf
        mkfifo /root/end; sh -c 'cat /root/end & exec sleep 600' &>/dev/null &
        until grep -q sleep /proc/$!/comm; do sleep 0.01; done; : >/root/end
        until grep -qs ') Z ' /proc/[0-9]*/stat; do sleep 0.01; done";
    let certificates = make_certificate("/srv/tls/shop.crt", 5) + &make_certificate("/etc/ssl/old one.pem", -1);
    scene.host.run(&(certificates + faults)).await;

    let host = scene.triage(OPS).await;
    let expected = [
        "certificate /etc/ssl/old one.pem has expired",
        "certificate /srv/tls/shop.crt expires soon",
        "clock skew against this machine",
        "zombie processes",
    ];
    assert_eq!(alerts(&host), expected, "{host}");
    assert_eq!((&host["zombies"][0]["parent"], &host["zombies"][0]["count"]), (&json!("sleep"), &json!(1)));
    assert!((-630..-600).contains(&host["clockSkewSeconds"].as_i64().unwrap()), "{}", host["clockSkewSeconds"]);
}

#[tokio::test]
#[ignore = "needs root"]
async fn failed_and_flapping_units_are_found_and_a_restart_is_a_change() {
    let group = ControlGroup::new();
    let scene = Surveyed::start().await;
    let services = [
        ("steady", "ExecStart=/bin/sleep 600"),
        ("broken", "Type=oneshot\nExecStart=/bin/false"),
        // It crashes three times, and is up when it is looked at.
        (
            "flapping",
            "ExecStart=/bin/sh -c 'echo >>/root/starts; test $(wc -l </root/starts) = 4 && exec sleep 600'\nRestart=always",
        ),
    ];
    scene.start_systemd(&group, &services).await;
    scene.host.run("systemctl start steady").await;
    let sound = scene.triage(ROOT).await;
    assert_eq!((&sound["failedUnits"], &sound["flappingUnits"]), (&json!([]), &json!([])), "{sound}");

    let faults = "systemctl start flapping; systemctl start broken || true
        until [ $(wc -l </root/starts) = 4 ]; do sleep 0.05; done";
    scene.host.run(faults).await;
    let host = scene.triage(ROOT).await;
    // On a busy machine the group may also wait for a processor.
    let found = Vec::from_iter(alerts(&host).into_iter().filter(|what| !what.ends_with("pressure")));
    assert_eq!(found, ["broken.service has failed", "flapping.service keeps restarting"], "{host}");
    assert_eq!(host["flappingUnits"], json!([{"unit": "flapping.service", "restarts": 3}]));
    let changes = scene.inspect(ROOT, "changes").await;
    assert!(changes.text.contains("steady.service ("), "{}", changes.text);

    // This account has no way to that systemd.
    let ops = scene.triage(OPS).await;
    assert!(ops["failedUnits"].is_null() && ops["unknown"]["failedUnits"].is_string(), "{ops}");
}

#[tokio::test]
#[ignore = "needs root"]
async fn an_oom_kill_is_an_alert_only_where_it_is_the_hosts_own() {
    let group = ControlGroup::with_memory_limit("32M");
    let scene = Surveyed::start().await;
    let name = format!("hog{}", std::process::id());
    scene.host.run(&format!("cp /usr/bin/dd /root/{name}")).await;
    group.run(&scene.host, &format!("/root/{name} if=/dev/zero of=/dev/null bs=256M count=1 || [ $? = 137 ]")).await;

    let shared = scene.triage(ROOT).await;
    assert!(column(&shared["oomKills"]["latest"], "/process").as_array().unwrap().contains(&json!(name)), "{shared}");
    assert_eq!((alerts(&shared), &shared["oomKills"]["shared"]), (vec![], &json!(true)));

    group.mount_on(&scene.host).await;
    let own = scene.triage(OPS).await;
    assert!(alerts(&own).contains(&"OOM kills") && own["oomKills"]["count"] == 1, "{own}");
}

#[tokio::test]
#[ignore = "needs root"]
async fn pressure_is_found() {
    let group = ControlGroup::new();
    let scene = Surveyed::start().await;
    group.mount_on(&scene.host).await;
    // Two tasks on one processor, at the lowest priority so that other tests do not feel them.
    let contend = r"first=$(taskset -pc $$ | grep -oP ': \K\d+')
        for _ in 1 2; do taskset -c $first nice -n 19 sh -c 'while :; do :; done' &>/dev/null & done";
    group.run(&scene.host, contend).await;
    scene.host.run(r"until grep -qE 'some avg10=([7-9].|100)\.' /sys/fs/cgroup/cpu.pressure; do sleep 0.2; done").await;
    let host = scene.triage(OPS).await;
    assert!(alerts(&host).contains(&"cpu pressure") && host["pressure"]["shared"] == false, "{host}");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_host_with_only_busybox_shows_its_faults_too() {
    let host = clean_host(TestHost::builder().login_shell("ash")).await;
    let faults = "mkdir /opt/busybox /mnt/inodes; busybox --install -s /opt/busybox; rm /opt/busybox/ps
        echo PATH=/opt/busybox >/home/ops/.profile
        mount -t tmpfs -o nr_inodes=20 tmpfs /mnt/inodes; touch /mnt/inodes/{1..19}
        head -c 40M /dev/zero >/tmp/app.log; exec 3</tmp/app.log; rm /tmp/app.log; mkfifo -m 666 /tmp/end
        cd /; setpriv --reuid ops --regid ops --clear-groups sh -c 'cat /tmp/end & exec sleep 600' &>/dev/null &
        until grep -q sleep /proc/$!/comm; do sleep 0.01; done; : >/tmp/end
        until grep -qs ') Z ' /proc/[0-9]*/stat; do sleep 0.01; done";
    host.run(&(make_certificate("/etc/shop.crt", 5) + faults)).await;
    let access = host.access(Route::Bastion, json!({"replyWithin": 0})).await;
    let answer =
        access.serve().await.call("inspect", json!({"targets": [access.target], "profile": "triage"})).await.ok();
    let found = &answer["inventories"][0];
    let expected =
        ["deleted file /tmp/app.log is held open", "inodes of /mnt/inodes at 80% or more", "zombie processes"];
    assert_eq!(alerts(found), expected, "{}", answer.text);
    assert_eq!(found["unknown"], json!({"certificates": "openssl is not installed"}));
}
