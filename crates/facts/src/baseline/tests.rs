use serde_json::{Value, json};

use super::*;
use crate::testing::{Fake, HANGS, fixture, inspect, whole};

fn drift(before: Fake, after: Fake, profiles: &str) -> (Value, bool) {
    let saved = Baseline::capture("b", "then", &inspect("full", &[before])).unwrap();
    let loaded = Baseline::load("b", &saved.to_json()).unwrap();
    assert_eq!(loaded, saved);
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
        (host(), host().exits("df", HANGS, ""), "full", "incomplete"),
        (host().exits("df", HANGS, ""), host(), "full", "incomplete"),
        (host(), host().exits("df", 1, "/dev/vda 9G 2G 7G 22% /\ndf: /srv: I/O error\n"), "full", "incomplete"),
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
        (r#"{"version":2}"#, "version 2"),
    ] {
        assert!(Baseline::load("b", file).unwrap_err().to_string().contains(cause), "{file}");
    }
}
