use serde_json::json;

use super::*;
use crate::testing::{Fake, HANGS, fixture, gate, inspect, whole};
use crate::{Report, STRUCTURED_LIMIT, SUMMARY_CHARS, Script, Summary};

fn plan(profiles: &str) -> InspectPlan {
    InspectPlan::new(Profiles::parse([profiles]).unwrap(), 1, &gate).unwrap()
}

#[test]
fn a_stuck_df_costs_only_its_field_and_runs_last() {
    let fake = Fake::debian("a").exits("timeout 4 df", HANGS, "");
    let host = &whole(&inspect("full", std::slice::from_ref(&fake)))["inventories"][0];
    assert_eq!((&host["disks"], &host["cores"], &host["services"]), (&json!(null), &json!(4), &json!(null)));
    assert_eq!(host["unknown"], json!({"disks": "`LC_ALL=C timeout 4 df -h`: COMMAND_TIMEOUT: no answer in time"}));
    assert_eq!(host["absent"]["services"], "no service manager is running");
    assert_eq!(host["roles"], json!(["java", "redis", "postgresql"]));
    assert_eq!(host["java"], json!([{"pid": 47, "main": "Shop", "args": "-Xmx32m -Dshop.env=prod"}]));
    assert_eq!(plan("full").probes.last(), Some(&Probe::Disk));
}

#[test]
fn busybox_falls_back_and_unknown_is_never_empty() {
    let fake = Fake::new("a")
        .exits("netstat", 1, fixture!("busybox/netstat-refused"))
        .exits("cat /proc/net/tcp", 1, fixture!("debian/proc-net-tcp"))
        .exits("ps -eo pid,ppid,user,%cpu", 1, fixture!("busybox/ps-refused"))
        .says("ps -eo pid,ppid,user,args", fixture!("busybox/ps"))
        .exits("docker", 1, "permission denied\n");
    let host = &whole(&inspect("full", &[fake]))["inventories"][0];
    assert_eq!(host["listening"].as_array().unwrap().len(), 4);
    assert_eq!((&host["connections"][0]["remotePort"], &host["connections"][0]["count"]), (&json!(6379), &json!(2)));
    assert_eq!((&host["processes"][1]["pid"], &host["processes"][1]["cpu"]), (&json!(13), &json!(null)));
    for field in ["containers", "memory", "cores", "interfaces", "nginx"] {
        assert!(host[field].is_null() && host["unknown"][field].is_string(), "{field}");
    }
    assert!(plan("basic").script().finish().unknown.contains_key("kernel"));
}

#[test]
fn nginx_is_read_from_its_files_when_the_account_cannot_test_it() {
    let dumped = Fake::debian("a")
        .says("ps", "1 0 root 0 0 1:00 nginx: master process nginx\n")
        .says("nginx -T", fixture!("debian/nginx"));
    let read = (dumped.clone().exits("nginx -T", 1, fixture!("debian/nginx-unprivileged")))
        .says("tail -v -n +1 /etc/nginx/nginx.conf", fixture!("debian/tail-main"))
        .says("tail -v -n +1 /etc/nginx/conf.d/*.conf", fixture!("debian/tail-conf-d"))
        .exits("tail -v -n +1 /etc/nginx/sites-enabled/*", 1, fixture!("debian/tail-no-match"))
        .says("tail -v -n +1 /etc/nginx/backends.list", fixture!("busybox/tail-backends"));
    let hosts = inspect("web", &[dumped, read]).inventories;
    assert!(hosts[1].nginx.is_some() && hosts[1].warnings.is_empty());
    assert_eq!(hosts[0].nginx, hosts[1].nginx);
}

#[test]
fn only_plain_paths_from_a_host_reach_a_command() {
    let fake = (Fake::new("a").says("ps", "1 0 root 0 0 1:00 nginx: master process /opt/web/sbin/nginx\n"))
        .says("tail", "==> /opt/web/conf/nginx.conf <==\ninclude \"/x y$(id)\";\n");
    let (host, typed) = fake.run(plan("web").script());
    assert!(typed.len() == 2 && typed[1].contains("; LC_ALL=C tail -v -n +1 /opt/web/conf/nginx.conf; "), "{typed:?}");
    assert!(host.result.unwrap().partial["nginx"].text.contains("was not followed"));
}

#[test]
fn a_large_fleet_is_folded_in_text_and_cut_by_whole_hosts() {
    let mut fleet = Vec::from_iter((0..200).map(|n| Fake::debian(&format!("h{n}"))));
    fleet[150] = Fake::down("dead");
    fleet[160] = Fake::debian("full").says("timeout 4 df", "/dev/sda1 9G 9G 0 97% /\n");
    fleet[170] = Fake::debian("odd").says("uname -r", "5.4\n");
    let report = inspect("full", &fleet);
    let text = report.text();
    let order = ["unreachable, 1 host: dead", "full (97%)", "1 host: odd", "198 hosts"]
        .map(|part| text.find(part).expect(part));
    assert!(order.is_sorted() && text.len() < 2000, "{text}");
    let cut = report.structured();
    assert!(cut.omitted_hosts > 0 && cut.value.to_string().len() <= STRUCTURED_LIMIT);
    assert_eq!(cut.value["inventories"].as_array().unwrap().len() + cut.omitted_hosts, 200);
    assert_eq!((&cut.value["targets"], &cut.value["truncated"]), (&json!(200), &json!(true)));
}

fn alerts(host: Fake) -> Vec<String> {
    let found = &inspect("triage", &[host]).inventories[0];
    found.alerts.iter().map(|alert| alert.after(&alert.what)).collect()
}

#[test]
fn any_real_file_system_can_be_full_but_not_an_image() {
    let df = "Filesystem Size Used Avail Use% Mounted on\n/dev/sda1 9G 1G 8G 11% /\nnas:/export 2.0T 2.0T 9G 99% /mnt/nfs\n\
        tank/db 90G 88G 2G 98% /tank/db\ntmpfs 64M 62M 2M 97% /run/user/7\ntmpfs 64M 0 64M 0% /run/user/8\n\
        overlay 9G 1G 8G 11% /var/lib/docker/overlay2/a/merged\nudev 1G 0 1G 0% /dev\n\
        efivarfs 128K 120K 8K 94% /sys/firmware/efi/efivars\n/dev/loop0 60M 60M 0 100% /snap/core/1\n";
    let host = || Fake::debian("a").says("timeout 4 df -h", df);
    let text = inspect("basic", &[host()]).text();
    let figures = "disks: /mnt/nfs 99% (2.0T of 2.0T), /tank/db 98% (88G of 90G), /run/user/7 97% (62M of 64M), / 11% (1G of 9G)\n";
    assert!(
        text.contains(figures) && text.contains("disk alert: /mnt/nfs 99%, /tank/db 98%, /run/user/7 97%\n"),
        "{text}"
    );
    let image = host().says("cat /proc/self/mountinfo", "2 1 7:0 / /tank/db ro - squashfs /dev/loop1 ro\n");
    assert_eq!(alerts(image), ["disk /mnt/nfs at 80% or more (99%)", "disk /run/user/7 at 80% or more (97%)"]);
}

#[test]
fn a_machines_own_oom_kills_and_pressure_are_alerts() {
    let host = || Fake::debian("a").says("cat /proc/uptime", "200000.00 1.00\n").says("grep oom_kill", "oom_kill 2\n");
    let old = "[  100.5] Out of memory: Killed process 7 (old) total-vm:9kB\n";
    let new = "[199400.0] Memory cgroup out of memory: Killed process 41 (java) total-vm:9kB, anon-rss:1kB\n";
    let denied = "dmesg: read kernel buffer failed: Operation not permitted\n";
    assert_eq!(alerts(host().says("dmesg", old)), [""; 0]);
    assert_eq!(alerts(host().says("dmesg", &format!("{old}{new}"))), ["OOM kills (java pid 41 10 min ago)"]);
    assert_eq!(
        alerts(host().exits("dmesg", 1, denied).says("journalctl", new)),
        ["OOM kills (java pid 41 10 min ago)"]
    );
    assert_eq!(alerts(host().exits("dmesg", 1, denied)), ["OOM kills (2 since it started, time unknown)"]);

    let pressure = "/proc/pressure/cpu:some avg10=9.00 avg60=0\n/proc/pressure/memory:some avg10=31.00 avg60=0\n\
        /proc/pressure/io:some avg10=55.20 avg60=0\n";
    let expected = ["memory pressure (tasks wait 31% of the time)", "io pressure (tasks wait 55% of the time)"];
    assert_eq!(alerts(Fake::debian("a").says("grep -sH some", pressure)), expected);
}

#[test]
fn a_summary_of_a_thousand_hosts_fits_and_leads_with_the_trouble() {
    let mut fleet = Vec::from_iter((0..1000).map(|n| Fake::debian(&format!("h{n}"))));
    fleet[950] = Fake::down("dead");
    fleet[960] = Fake::debian("full").says("timeout 4 df -h", "nas:/x 9G 9G 0 97% /data\n");
    fleet[970] = Fake::debian("odd").says("uname -r", "5.4\n");
    let report = inspect("triage", &fleet);
    let summary = report.summary(SUMMARY_CHARS);
    let text = &summary.text;
    let order = [
        "inspect triage, 1000 hosts: 1 with alerts, 1 not reached, 999 not fully checked\n",
        "!! unreachable (ASSET_UNREACHABLE): dead\n",
        "!! disk /data at 80% or more: full (97%)\n",
        "?? certificates not checked",
        "== alike, 998 hosts: h0, h1",
        "== odd\n",
    ];
    assert!(order.map(|part| text.find(part).expect(text)).is_sorted(), "{text}");
    assert!(summary.is_cut && text.chars().count() <= SUMMARY_CHARS && !text.contains("STOP"));
    let whole = report.summary(usize::MAX);
    assert!(!whole.is_cut && whole.text.contains("== h999\n"));
    assert_eq!(Vec::from_iter(report.hosts().iter().filter(|host| !host.ok).map(|host| host.host)), ["dead", "full"]);
}

#[test]
fn a_summary_of_changes_is_one_timeline_for_all_hosts() {
    let host = |name, edited| {
        (Fake::new(name).says("date", "1798733687 +0800\n").says("find /etc", edited))
            .exits("grep -hE", 2, "grep: /var/log/dpkg.log: No such file or directory\n")
            .says("rpm", "1798730087 nginx 1.24-1\n1500000000 bash 5-1\n")
    };
    let fleet = [
        host("a", "1798733387 /etc/old\n1798733677 /etc/new\n1798733677 /etc/ld.so.cache\n"),
        host("b", "1798733087 /etc/old\n"),
    ];
    let text = inspect("changes", &fleet).summary(SUMMARY_CHARS).text;
    let timeline = "package installed nginx 1.24-1, 2 hosts: a (60 min ago), b (60 min ago)\n\
        edited /etc/new: a (10 s ago)\nedited /etc/old, 2 hosts: a (5 min ago), b (10 min ago)";
    assert!(text.ends_with(timeline), "{text}");
}
