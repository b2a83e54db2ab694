use serde_json::{Value, json};

use super::*;
use crate::Summary;
use crate::testing::{Fake, HANGS, fixture, inspect, whole};

fn drift(before: Fake, after: Fake, profiles: &str) -> (Value, bool) {
    let saved = Baseline::capture("b", "then", &inspect("full", &[before])).unwrap();
    let loaded = Baseline::load("b", &saved.to_json()).unwrap();
    assert_eq!(loaded.to_json(), saved.to_json());
    let report = loaded.drift(&inspect(profiles, &[after]), "now");
    (whole(&report)["drift"]["hosts"][0].clone(), report.failed())
}

#[test]
fn a_stopped_listener_is_exactly_that_drift() {
    let rest: String =
        fixture!("debian/ss-listen").split_inclusive('\n').filter(|line| !line.contains(":8080")).collect();
    let (host, failed) = drift(Fake::debian("a"), Fake::debian("a").says("ss -lntp", &rest), "full");
    assert_eq!(
        (&host["changes"], failed),
        (&json!([{"field": "removed", "before": "8080=python3", "after": "-"}]), true)
    );
}

#[test]
fn what_is_not_known_is_neither_unchanged_nor_removed() {
    let host = || Fake::debian("a");
    for (before, after, profiles, status) in [
        (host(), host(), "full", "unchanged"),
        (host(), host(), "network", "unchanged"),
        (host(), host().says("ss -lntp", fixture!("debian/ss-listen-unprivileged")), "full", "unchanged"),
        (host(), host().exits("timeout 4 df", HANGS, ""), "full", "incomplete"),
        (host().exits("timeout 4 df", HANGS, ""), host(), "full", "incomplete"),
        (
            host(),
            host().exits("timeout 4 df", 1, "/dev/vda 9G 2G 7G 22% /\ndf: /srv: I/O error\n"),
            "full",
            "incomplete",
        ),
        (host(), host().exits("ss", 1, "broken"), "full", "incomplete"),
        (host(), host().exits("ps", HANGS, ""), "full", "incomplete"),
        (host().says("systemctl", "a.service loaded active running A\n"), host(), "full", "incomplete"),
        (host(), host(), "java", "incomplete"),
    ] {
        let (host, failed) = drift(before, after, profiles);
        assert_eq!(
            (&host["status"], &host["changes"], failed),
            (&json!(status), &json!([]), status != "unchanged"),
            "{host}"
        );
    }
    assert_eq!(drift(Fake::down("a"), Fake::down("a"), "full").0["status"], "unreachable");
    assert_eq!(drift(Fake::down("a"), host(), "full").0["status"], "changed");
}

#[test]
fn an_old_files_quirks_are_not_drift() {
    let old = json!({"profile": "basic,network", "hosts": [{"target": "a", "hostname": "hostname", "kernel": "uname -r", "cores": null,
        "os": "Debian GNU/Linux 11", "disks": [], "memoryUsedPct": 11, "load": [1, 1, 1]}]});
    let baseline = Baseline::load("old", &old.to_string()).unwrap();
    assert_eq!(baseline.targets(), ["a"]);
    let text = baseline.drift(&inspect("basic,network", &[Fake::debian("a")]), "now").text();
    assert!(text.ends_with("== a [changed] ==\n  os: Debian GNU/Linux 11  ->  Debian GNU/Linux 12\n"), "{text}");
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn the_reference_sample_loads() {
    let folder = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let file = std::fs::read_dir(std::path::Path::new(&folder).join("jumpserver-samples/baselines"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let baseline = Baseline::load("sample", &std::fs::read_to_string(file.path()).unwrap()).unwrap();
    assert_eq!(
        (baseline.targets().len(), baseline.profiles().unwrap().probes().len(), &baseline.hosts[1].kernel),
        (3, 20, &None)
    );
    assert!(baseline.hosts.iter().all(|host| host.unknown.is_empty()));
}

#[test]
fn bad_names_and_files_are_refused() {
    assert!(validate_name("A-1.b_").is_ok());
    assert!(["", ".x", "a/b", "a\n", "é", &"a".repeat(65)].iter().all(|name| validate_name(name).is_err()));
    for (file, cause) in [
        ("{", "not valid JSON"),
        ("[]", "\"hosts\""),
        (r#"{"hosts":[1]}"#, "hosts[0]"),
        (r#"{"version":3}"#, "version 3"),
    ] {
        assert!(Baseline::load("b", file).unwrap_err().to_string().contains(cause), "{file}");
    }
}

/// `files` are pairs of a digit that stands for the content, and a path.
fn configured(name: &str, packages: &str, files: &[(char, &str)], complaints: &str) -> Fake {
    let hashes: String =
        files.iter().map(|(digit, path)| format!("{}  {path}\n", digit.to_string().repeat(64))).collect();
    (Fake::debian(name).says("dpkg-query", packages).says("cut -d:", "root:0:0:/root:/bin/sh\n"))
        .says("find /etc", &(hashes + complaints))
}

#[test]
fn load_and_transient_mounts_are_not_drift_and_an_old_file_gains_none() {
    let df = format!("{}nas:/x 9G 1G 8G 11% /mnt/nfs\n", fixture!("debian/df"));
    let host = |df: &str| configured("a", "ii  bash 5\n", &[('1', "/etc/a")], "").says("timeout 4 df -h", df);
    let busy = host(&format!("{df}tmpfs 1G 1M 1G 1% /mnt/scratch\n")).says("cat /proc/loadavg", "7.5 7.0 7.0 1/2 3\n");
    assert_eq!(drift(host(&df), busy, "full").0["status"], "unchanged");

    let saved = Baseline::capture("b", "then", &inspect("full", &[host(fixture!("debian/df"))])).unwrap().to_json();
    let now = inspect("full,config", &[host(&df)]);
    let compare =
        |file: &str| whole(&Baseline::load("b", file).unwrap().drift(&now, "now"))["drift"]["hosts"][0].take();
    assert_eq!(compare(&saved)["changes"], json!([{"field": "added", "before": "-", "after": "/mnt/nfs=11"}]));
    let old = compare(&saved.replace("\"version\": 2", "\"version\": 1"));
    assert_eq!(old["status"], "unchanged");
    assert_eq!(old["notInBaseline"], json!(["users", "groups", "cron", "configFiles", "packages"]));
}

#[test]
fn a_file_that_only_one_account_can_read_is_neither_removed_nor_unchanged() {
    let root =
        configured("a", "ii  bash 5\n", &[('1', "/etc/a"), ('2', "/etc/shadow"), ('3', "/etc/ssl/private/k")], "");
    let denied = "sha256sum: /etc/shadow: Permission denied\nfind: '/etc/ssl/private': Permission denied\n";
    let ops = configured("a", "ii  bash 5\n", &[('1', "/etc/a")], denied);
    for (before, after, status) in [(&root, &ops, "incomplete"), (&ops, &root, "incomplete"), (&ops, &ops, "unchanged")]
    {
        let saved = Baseline::capture("b", "then", &inspect("config", std::slice::from_ref(before))).unwrap();
        let report = whole(&saved.drift(&inspect("config", std::slice::from_ref(after)), "now"));
        assert_eq!(report["drift"]["hosts"][0]["status"], status, "{report}");
    }
}

#[test]
fn shared_entries_are_stored_once_and_equal_drift_is_folded() {
    let fleet = |openssl: &str, odd_file: char| {
        let host = |n: usize| {
            let packages = format!("ii  openssl {openssl}\nrc  gone 1\n{}", if n == 7 { "" } else { "ii  common 1\n" });
            configured(&format!("h{n}"), &packages, &[(if n == 290 { odd_file } else { '1' }, "/etc/app.conf")], "")
        };
        inspect("config", &Vec::from_iter((0..300).map(host)))
    };
    let saved = Baseline::capture("b", "then", &fleet("3.0", '1')).unwrap();
    let (file, loaded) = (saved.to_json(), Baseline::load("b", &saved.to_json()).unwrap());
    assert_eq!((file.matches("openssl").count(), file.matches("gone").count(), &loaded), (1, 0, &saved));
    let text = loaded.drift(&fleet("3.1", '2'), "now").summary(400).text;
    let start = "baseline b of then: 300 changed\n!! configFiles.changed /etc/app.conf: h290\n\
        !! packages.changed openssl=3.0 -> openssl=3.1, 300 hosts: h0, ";
    assert!(text.starts_with(start) && text.ends_with(" (+280 more)"), "{text}");
    assert_eq!(saved.saved("path").summary(400).text, "baseline b saved: 300 of 300 hosts");
}
