use castellan_policy::{Classifier, Risk};
use serde_json::json;

use super::*;
use crate::testing::{Fake, HANGS, fixture, gate, inspect, whole};
use crate::{Report, STRUCTURED_LIMIT, Script};

fn plan(profiles: &str) -> InspectPlan {
    InspectPlan::new(Profiles::parse([profiles]).unwrap(), 1, &gate).unwrap()
}

#[test]
fn every_probe_and_fallback_is_read() {
    let probes = Profiles::parse(["FULL"]).unwrap().probes();
    assert_eq!(probes.len(), 20);
    let classifier = Classifier::default();
    let commands = probes.iter().flat_map(|probe| probe.attempts()).map(|attempt| attempt.command);
    let refused = commands
        .chain(["LC_ALL=C tail -v -n +1 /etc/nginx/conf.d/*.conf"])
        .filter(|command| classifier.classify(command).risk != Risk::Read);
    assert_eq!(Vec::from_iter(refused), [""; 0]);
}

#[test]
fn a_stuck_df_costs_only_its_field_and_runs_last() {
    let fake = Fake::debian("a").exits("df", HANGS, "");
    let host = &whole(&inspect("full", std::slice::from_ref(&fake)))["inventories"][0];
    assert_eq!((&host["disks"], &host["cores"], &host["services"]), (&json!(null), &json!(4), &json!(null)));
    assert_eq!(host["unknown"], json!({"disks": "`LC_ALL=C df -h`: COMMAND_TIMEOUT: no answer in time"}));
    assert_eq!(host["absent"]["services"], "no service manager is running");
    assert_eq!(host["roles"], json!(["java", "redis", "postgresql"]));
    assert_eq!(host["java"], json!([{"pid": 47, "main": "Shop", "args": "-Xmx32m -Dshop.env=prod"}]));
    assert_eq!(fake.run(plan("full").script()).1.last().unwrap(), "LC_ALL=C df -h");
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
    assert_eq!(typed[1..], ["nginx -T", "/usr/sbin/nginx -T", "LC_ALL=C tail -v -n +1 /opt/web/conf/nginx.conf"]);
    assert!(host.result.unwrap().partial["nginx"].text.contains("was not followed"));
}

#[test]
fn a_large_fleet_is_folded_in_text_and_cut_by_whole_hosts() {
    let mut fleet = Vec::from_iter((0..200).map(|n| Fake::debian(&format!("h{n}"))));
    fleet[150] = Fake::down("dead");
    fleet[160] = Fake::debian("full").says("df", "/dev/sda1 9G 9G 0 97% /\n");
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
